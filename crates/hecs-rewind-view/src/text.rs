//! Text from files, made fit for one line. It uses no other module, and does no I/O.

use std::fmt::{self, Display, Write};

use hecs_rewind_format::Escaped;

/// In bytes.
const LONGEST_LINE: usize = 200;

/// A string that fails once it is full. That stops the formatter, so a huge value costs no more than a small one.
struct BoundedLine(String);

impl Write for BoundedLine {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // The cut must not fall within a character.
        let end = text.floor_char_boundary(LONGEST_LINE - self.0.len());
        self.0.push_str(&text[..end]);
        if end < text.len() {
            Err(fmt::Error)
        } else {
            Ok(())
        }
    }
}

/// Prints a value or a path, cut off if it is long. It escapes nothing, since those escape their own text.
pub fn short(value: impl Display) -> String {
    let mut line = BoundedLine(String::new());
    if write!(line, "{value}").is_err() {
        line.0.push('…');
    }
    line.0
}

/// Prints a name or a mark, cut off if it is long, and with its control characters made visible.
pub fn name(text: &str) -> String {
    short(Escaped(text))
}
