//! Changes to values that are not arrays of bytes: structs, enums and the lists inside them.
//!
//! A script is a list of *sections*, such as one for each column that changed. A section holds numbered *items*, such
//! as rows, and an item holds numbered *places*, such as fields. Only the places that changed are stored, each as one
//! of:
//!
//! - a *word*, the XOR of the old and the new value
//! - *data*, bytes that mean something to the caller
//! - a nested *level* of items, such as the elements of a list
//!
//! A [`ScriptWriter`] and a [`ScriptReader`] count places as they are called. So the caller must visit the places of an
//! item in the same order for both, and need not number them. A script's bytes are the same on every platform.
//!
//! Of the rest of the crate it uses only the size of a block and a few helpers. It does no I/O, and runs none of a
//! game's code: that code calls it.
//!
//! ```
//! use hecs_rewind_delta::ScriptWriter;
//!
//! let mut writer = ScriptWriter::default();
//! writer.section(7);
//! writer.item(3);
//! writer.word(10, 10);
//! writer.word(20, 21);
//! let script = writer.finish();
//!
//! let mut reader = script.reader();
//! assert_eq!((reader.next_section(), reader.next_item()), (Some(7), Some(3)));
//! assert_eq!([reader.word(10), reader.word(21)], [10, 20]);
//! ```

mod reader;
pub(crate) mod tokens;
mod writer;

pub use reader::{Level, ScriptReader};
pub use writer::ScriptWriter;

use self::tokens::{Token, TokenReader};

/// What a [`ScriptWriter`] wrote.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Script(pub(crate) Box<[u8]>);

impl Script {
    /// A reader that stands before the first section.
    pub fn reader(&self) -> ScriptReader<'_> {
        ScriptReader::new(TokenReader::new(&self.0))
    }

    /// Its bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Whether nothing changed.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Its size.
    pub fn heap_bytes(&self) -> usize {
        self.0.len()
    }

    /// Calls `add` with each section's key and size.
    pub fn shares(&self, mut add: impl FnMut(u64, usize)) {
        let mut tokens = TokenReader::new(&self.0);
        // The section that is being read, and how many bytes were left at its start.
        let mut current = None;
        loop {
            let left = tokens.bytes_left();
            let next = match tokens.next() {
                Token::Section(key) => Some((key, left)),
                Token::End => None,
                _ => continue,
            };
            if let Some((key, left_at_start)) = std::mem::replace(&mut current, next) {
                add(key, left_at_start - left);
            }
            if next.is_none() {
                return;
            }
        }
    }
}
