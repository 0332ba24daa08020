//! The directory of sections, which is an rkyv archive of a list of entries.
//!
//! An entry has no offset. The sections follow one another in the order of their entries.

use rkyv::rancor;

use crate::limits::within;
use crate::{FormatError, Limits};

/// An entry's `compression` if the section is stored as it is.
pub(super) const PLAIN: u8 = 0;
/// An entry's `compression` if the section is one LZ4 block.
pub(super) const LZ4: u8 = 1;

/// Describes one section. The order of the fields is part of the file format.
#[derive(rkyv::Archive, rkyv::Serialize)]
pub(super) struct Entry {
    /// How many bytes of the file it takes, without padding.
    pub len: u64,
    /// Equal to `len` unless it is compressed.
    pub unpacked_len: u64,
    /// The checksum of the stored bytes, before any unpacking.
    pub checksum: u64,
    pub name: String,
    /// [`PLAIN`] or [`LZ4`].
    pub compression: u8,
}

/// The entries of the directory that ends `bytes`, which must be aligned to 8. Returns `None` if it is malformed.
pub(super) fn entries(bytes: &[u8]) -> Option<&[ArchivedEntry]> {
    let entries = rkyv::access::<rkyv::Archived<Vec<Entry>>, rancor::Failure>(bytes).ok()?;
    Some(entries.as_slice())
}

/// Checks the size that all sections together claim to have once they are unpacked.
pub(super) fn check_unpacked_len(
    entries: &[ArchivedEntry],
    limits: &Limits,
) -> Result<(), FormatError> {
    let unpacked = entries
        .iter()
        .map(|entry| entry.unpacked_len.to_native())
        .fold(0, u64::saturating_add);
    within("unpacked_bytes", unpacked, limits.unpacked_bytes)
}

impl ArchivedEntry {
    /// Decompresses the section's `stored` bytes, or returns `None` if they are not compressed. `what` names the
    /// section in an error.
    pub(super) fn unpack(&self, stored: &[u8], what: &str) -> Result<Option<Vec<u8>>, FormatError> {
        // No LZ4 block grows by more than this, so a small file cannot ask for much memory.
        const BEST_RATIO: usize = 255;
        let wrong = || FormatError::invalid(format!("{what} cannot be unpacked"));
        let len = usize::try_from(self.unpacked_len.to_native()).map_err(|_| wrong())?;
        match self.compression {
            PLAIN if len == stored.len() => Ok(None),
            LZ4 if len / BEST_RATIO <= stored.len() => {
                // `vec!` would abort the process if there were not enough memory.
                let mut unpacked =
                    bytemuck::try_zeroed_vec(len).map_err(|()| FormatError::OutOfMemory {
                        bytes: len,
                        file: None,
                    })?;
                match lz4_flex::block::decompress_into(stored, &mut unpacked) {
                    Ok(written) if written == len => Ok(Some(unpacked)),
                    _ => Err(wrong()),
                }
            }
            _ => Err(wrong()),
        }
    }
}
