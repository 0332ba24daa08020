//! Numbers and text within a recording. A number is a varint, and a text is its length and then its bytes.

use super::{FormatResult, malformed};
use crate::Path;
use crate::primitive::{self, Width};

/// Appends a varint.
pub fn put_number(out: &mut Vec<u8>, number: impl Into<u64>) {
    primitive::write(out, number.into(), Width::Varint);
}

/// Appends a length, and then the text's bytes.
pub fn put_text(out: &mut Vec<u8>, text: &str) {
    put_number(out, text.len() as u64);
    out.extend_from_slice(text.as_bytes());
}

/// The bytes that are left to read. Each method reads from their start, and fails if they do not hold what it needs.
#[derive(Clone, Copy, Default)]
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline]
    pub fn byte(&mut self) -> FormatResult<u8> {
        self.0.split_off_first().copied().ok_or_else(malformed)
    }

    /// Reads a number, which must fit `T`.
    #[inline]
    pub fn number<T: TryFrom<u64>>(&mut self) -> FormatResult<T> {
        let number: u64 = primitive::read(&mut self.0, Width::Varint).map_err(|_| malformed())?;
        number.try_into().map_err(|_| malformed())
    }

    /// Reads the next `len` bytes.
    pub fn take(&mut self, len: usize) -> FormatResult<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(malformed)
    }

    pub fn text(&mut self) -> FormatResult<&'a str> {
        let len = self.number()?;
        str::from_utf8(self.take(len)?).map_err(|_| malformed())
    }

    /// Reads a text, and gives `None` if it is empty.
    pub fn optional_text(&mut self) -> FormatResult<Option<&'a str>> {
        Ok(Some(self.text()?).filter(|text| !text.is_empty()))
    }

    /// Reads a path in its written form, and gives `None` for an empty text.
    pub fn path(&mut self) -> FormatResult<Option<Path>> {
        self.optional_text()?
            .map(|text| text.parse().map_err(|_| malformed()))
            .transpose()
    }

    /// Reads a count, and that many items. `item` must read a byte or more, so that the input bounds the work.
    pub fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> FormatResult<T>,
    ) -> FormatResult<Vec<T>> {
        // The count is untrusted, so no room is reserved for it.
        let mut items = Vec::new();
        for _ in 0..self.number::<u32>()? {
            items.push(item(self)?);
        }
        Ok(items)
    }
}
