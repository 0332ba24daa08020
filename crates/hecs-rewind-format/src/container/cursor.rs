//! Walks through a file, and checks each stored checksum and each byte of padding on the way.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::ALIGNMENT;
use crate::FormatError;
use crate::error::damaged;

/// The checksum of `bytes`, as a file stores it.
pub(super) fn checksum(bytes: &[u8]) -> [u8; 8] {
    xxh3_64(bytes).to_le_bytes()
}

/// A position in a file, which only moves forward.
pub(super) struct Cursor<'a> {
    file: &'a [u8],
    position: usize,
}

impl<'a> Cursor<'a> {
    /// `position` must not be past the end of `file`.
    pub fn new(file: &'a [u8], position: usize) -> Self {
        Self { file, position }
    }

    pub fn position(&self) -> usize {
        self.position
    }

    /// Moves past the next `len` bytes, which must have the `expected` checksum, and returns where they lie. `what`
    /// names them in an error.
    pub fn take(
        &mut self,
        len: u64,
        expected: [u8; 8],
        what: &str,
    ) -> Result<Range<usize>, FormatError> {
        let start = self.position;
        let content = usize::try_from(len)
            .ok()
            .and_then(|len| self.file[start..].get(..len))
            .ok_or_else(|| FormatError::invalid(format!("{what} reaches past the end")))?;
        self.position += content.len();
        if checksum(content) == expected {
            Ok(start..self.position)
        } else {
            Err(damaged(what))
        }
    }

    /// Moves to the next multiple of [`ALIGNMENT`], or to the end of the file.
    pub fn skip_padding(&mut self) -> Result<(), FormatError> {
        let start = self.position;
        self.position = start.next_multiple_of(ALIGNMENT).min(self.file.len());
        // No checksum covers the padding, so it must be zero for damage there to show.
        if self.file[start..self.position]
            .iter()
            .all(|&byte| byte == 0)
        {
            Ok(())
        } else {
            Err(damaged("the padding between sections"))
        }
    }
}
