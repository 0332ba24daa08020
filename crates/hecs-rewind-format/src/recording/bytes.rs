//! Numbers and text within a recording.

use super::{Done, malformed};
use crate::{Path, primitive};

pub fn put_number(out: &mut Vec<u8>, number: impl Into<u64>) {
    primitive::write(out, number.into(), false);
}

pub fn put_text(out: &mut Vec<u8>, text: &str) {
    put_number(out, text.len() as u64);
    out.extend_from_slice(text.as_bytes());
}

/// What is left to read.
#[derive(Clone, Copy, Default)]
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline]
    pub fn byte(&mut self) -> Done<u8> {
        self.0.split_off_first().copied().ok_or_else(malformed)
    }

    #[inline]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Done<T> {
        let number: u64 = primitive::read(&mut self.0, false).map_err(|_| malformed())?;
        number.try_into().map_err(|_| malformed())
    }

    pub fn take(&mut self, len: usize) -> Done<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(malformed)
    }

    pub fn text(&mut self) -> Done<&'a str> {
        let len = self.number()?;
        str::from_utf8(self.take(len)?).map_err(|_| malformed())
    }

    /// An empty text stands for none.
    pub fn optional_text(&mut self) -> Done<Option<&'a str>> {
        Ok(Some(self.text()?).filter(|it| !it.is_empty()))
    }

    pub fn path(&mut self) -> Done<Option<Path>> {
        self.optional_text()?
            .map(|text| text.parse().map_err(|_| malformed()))
            .transpose()
    }

    /// A count, and so many items, each of which takes a byte or more.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Done<T>) -> Done<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..self.number::<u32>()? {
            items.push(item(self)?);
        }
        Ok(items)
    }
}
