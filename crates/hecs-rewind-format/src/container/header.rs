//! The first 64 bytes of a file, and what a menu can learn from a file's start without reading the rest.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::VERSION;
use super::cursor::{Cursor, checksum};
use crate::error::damaged;
use crate::limits::within;
use crate::{FormatError, Limits, metadata};

/// The signature. Its high byte and its line ends show when a transfer has treated the file as text.
pub(super) const MAGIC: [u8; 8] = *b"\x89HRW\r\n\x1a\n";

pub(super) const HEADER_LEN: usize = size_of::<Header>();

/// The header as it is stored. Its numbers are little-endian bytes, so its layout is the same on every platform.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Header {
    pub magic: [u8; 8],
    pub version: [u8; 4],
    pub metadata_len: [u8; 4],
    pub file_len: [u8; 8],
    pub directory_len: [u8; 8],
    pub metadata_checksum: [u8; 8],
    pub directory_checksum: [u8; 8],
    /// From version 2 on, 1 if a copy of the directory follows the metadata.
    pub has_spare: [u8; 8],
    /// The checksum of the fields above.
    pub checksum: [u8; 8],
}

impl Header {
    /// Reads and checks the header of a file of `file_len` bytes, given its start.
    pub fn read(start: &[u8], file_len: u64, limits: &Limits) -> Result<Self, FormatError> {
        let truncated = |expected| FormatError::Truncated {
            expected,
            found: file_len,
            file: None,
        };
        // A file that ends within the signature is a save that was cut short, and not some other file.
        if !MAGIC.starts_with(&start[..start.len().min(MAGIC.len())]) {
            return Err(FormatError::NotASave);
        }
        let bytes = start
            .get(..HEADER_LEN)
            .ok_or_else(|| truncated(HEADER_LEN as u64))?;
        let header: Self = bytemuck::pod_read_unaligned(bytes);
        // The checksum comes before the version, so that damage is not reported as a newer format.
        if !header.is_whole() {
            return Err(damaged("the header"));
        }
        header.known_version()?;
        let expected = u64::from_le_bytes(header.file_len);
        if file_len < expected {
            return Err(truncated(expected));
        }
        if file_len > expected {
            return Err(damaged(&format!(
                "its length ({file_len} bytes, not {expected})"
            )));
        }
        within("file_bytes", file_len, limits.file_bytes)?;
        Ok(header)
    }

    /// The header of a file whose start has already passed [`read`](Self::read).
    pub fn of_checked(start: &[u8]) -> Self {
        bytemuck::pod_read_unaligned(&start[..HEADER_LEN])
    }

    /// What the `checksum` field should hold.
    pub fn expected_checksum(&self) -> [u8; 8] {
        checksum(&bytemuck::bytes_of(self)[..HEADER_LEN - 8])
    }

    /// Whether it matches its own checksum.
    pub fn is_whole(&self) -> bool {
        self.checksum == self.expected_checksum()
    }

    /// The format version, if this build can read it.
    pub fn known_version(&self) -> Result<u32, FormatError> {
        match u32::from_le_bytes(self.version) {
            known @ 1..=VERSION => Ok(known),
            found => Err(FormatError::UnknownVersion {
                found,
                supported: VERSION,
                file: None,
            }),
        }
    }

    pub fn metadata_len(&self) -> u64 {
        u32::from_le_bytes(self.metadata_len).into()
    }

    /// Whether a copy of the directory follows the metadata. Version 1 ignores that field.
    pub fn has_spare_directory(&self) -> bool {
        u32::from_le_bytes(self.version) >= 2 && u64::from_le_bytes(self.has_spare) == 1
    }

    /// Checks the metadata, at which `cursor` must stand, and returns where it lies.
    pub fn take_metadata(&self, cursor: &mut Cursor<'_>) -> Result<Range<usize>, FormatError> {
        cursor.take(self.metadata_len(), self.metadata_checksum, "the metadata")
    }
}

/// Checks the header and metadata of a file of `file_len` bytes, given its start.
///
/// Gives the stored [`Metadata`](crate::Metadata), or else how many bytes of the start are needed.
///
/// # Errors
/// Any [`FormatError`] that the header, the metadata or the length shows.
pub fn read_metadata<'a>(
    start: &'a [u8],
    file_len: u64,
    limits: &Limits,
) -> Result<Result<&'a [u8], u64>, FormatError> {
    let header = Header::read(start, file_len, limits)?;
    let needed = HEADER_LEN as u64 + header.metadata_len();
    // If the whole file is too short, reading more cannot help, and `take_metadata` reports the error.
    if (start.len() as u64) < needed && needed <= file_len {
        return Ok(Err(needed));
    }
    let range = header.take_metadata(&mut Cursor::new(start, HEADER_LEN))?;
    Ok(Ok(&start[range]))
}

/// How many bytes of a file's start [`read_sequence`] looks at.
pub const SEQUENCE_BYTES: u64 = (HEADER_LEN + metadata::SUMMARY_LEN) as u64;

/// A file's sequence number, from its summary. If it has no summary, all its metadata must be read for the number.
///
/// # Errors
/// Any [`FormatError`] that the header or the length shows.
pub fn read_sequence(
    start: &[u8],
    file_len: u64,
    limits: &Limits,
) -> Result<Option<u64>, FormatError> {
    Header::read(start, file_len, limits)?;
    Ok(metadata::read_summary(&start[HEADER_LEN..]).map(|summary| summary.sequence))
}

/// Whether a file starts as a save does.
pub fn has_signature(start: &[u8]) -> bool {
    start.starts_with(&MAGIC)
}

/// The format version of a file whose start has passed [`read_metadata`].
pub fn version_of(start: &[u8]) -> u32 {
    u32::from_le_bytes(Header::of_checked(start).version)
}
