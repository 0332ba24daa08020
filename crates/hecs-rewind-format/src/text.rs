//! Makes text from a file safe to print.
//!
//! It uses no other module and does no I/O.

use std::fmt::{self, Display, Write};

/// Shows text from a file with its control characters escaped, so that it cannot steer a terminal.
#[derive(Clone, Copy, Debug)]
pub struct Escaped<'a>(pub &'a str);

impl Escaped<'_> {
    /// Whether a character is one that it escapes: a control character, or one that reorders text.
    pub fn escapes(c: char) -> bool {
        c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    }
}

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| write_char(f, c))
    }
}

/// Writes one character, as in `\u{1b}` if [`Escaped::escapes`] says so.
pub(crate) fn write_char(f: &mut fmt::Formatter<'_>, c: char) -> fmt::Result {
    if Escaped::escapes(c) {
        c.escape_unicode().fmt(f)
    } else {
        f.write_char(c)
    }
}
