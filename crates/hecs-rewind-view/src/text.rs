//! Text from files, made fit for one line.

use std::fmt::{self, Display, Write};

use hecs_rewind_format::Escaped;

const LONGEST_LINE: usize = 200;

/// Stops the formatter once it is full, so that a huge value costs no more than a small one.
struct Line(String);

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let end = text.floor_char_boundary(LONGEST_LINE - self.0.len());
        self.0.push_str(&text[..end]);
        if end < text.len() {
            Err(fmt::Error)
        } else {
            Ok(())
        }
    }
}

/// For values and paths, which escape their own text.
pub fn short(value: impl Display) -> String {
    let mut line = Line(String::new());
    if write!(line, "{value}").is_err() {
        line.0.push('…');
    }
    line.0
}

/// For names and marks, whose control characters become visible.
pub fn name(text: &str) -> String {
    short(Escaped(text))
}
