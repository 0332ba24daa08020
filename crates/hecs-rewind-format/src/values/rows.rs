//! A column's stored values, together with all that is needed to read them.

use super::{Decoder, Encoding};
use crate::index::ArchivedIndex;

/// The stored values of one column, whether in a file or rewritten by a migration.
#[derive(Clone, Copy)]
pub struct StoredRows<'a> {
    /// How they are stored.
    pub encoding: &'a Encoding,
    /// Their bytes.
    pub bytes: &'a [u8],
    /// How many there are.
    pub rows: usize,
    /// The index that their references are numbered by.
    pub index: &'a ArchivedIndex,
}

impl<'a> StoredRows<'a> {
    /// Reads the values in order. References come out as the handles that were saved.
    pub fn decoder(self) -> Decoder<'a> {
        Decoder::new(self.encoding, self.bytes, move |reference| {
            self.index.target(reference)
        })
    }

    /// Whether the bytes are an array of the type that has this [`raw_encoding`](super::raw_encoding) and size.
    pub fn is_array_of(self, encoding: &Encoding, size: usize) -> bool {
        self.encoding == encoding && self.rows.checked_mul(size) == Some(self.bytes.len())
    }
}
