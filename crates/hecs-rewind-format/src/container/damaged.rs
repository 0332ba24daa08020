//! Finds what is still whole in a damaged file, for `repair::salvage`.
//!
//! Any length in such a file may be wrong, so the arithmetic here saturates and ranges are clipped to the file.

use std::sync::OnceLock;

use super::cursor::checksum;
use super::directory::{self, ArchivedEntry, LZ4};
use super::header::{HEADER_LEN, Header};
use super::{ALIGNMENT, Layer, Section, VERSION};
use crate::limits::within;
use crate::{FormatError, Limits};

/// What could be found in a file that may be damaged or cut short.
pub(crate) struct DamagedFile<'a> {
    /// The format version. If the header is damaged, it is taken to be the newest.
    pub version: u32,
    /// The stored metadata, if it is whole.
    pub metadata: Option<&'a [u8]>,
    /// One for each entry of the directory, whether or not its section is whole.
    pub sections: Vec<FoundSection>,
}

/// What is left of one section.
pub(crate) struct FoundSection {
    pub name: String,
    /// Its content, unpacked. If it is not whole, only a part of a run is of any use, which has checksums of its own.
    pub bytes: Vec<u8>,
    /// Whether it matches its checksum and could be unpacked.
    pub is_whole: bool,
    /// Whether it was stored compressed.
    pub is_packed: bool,
}

impl<'a> DamagedFile<'a> {
    /// Finds a directory in `bytes`, and by that the sections.
    ///
    /// # Errors
    /// If the file has a newer version or is past a limit, or if no directory can be found in it.
    pub fn read(bytes: &'a [u8], limits: &Limits, layer: Layer) -> Result<Self, FormatError> {
        within("file_bytes", bytes.len() as u64, limits.file_bytes)?;
        let header: Header =
            bytemuck::pod_read_unaligned(bytes.get(..HEADER_LEN).ok_or_else(no_directory)?);
        let (version, sections) = if header.is_whole() {
            let version = header.known_version()?;
            (version, sections_by_header(bytes, &header, limits, layer)?)
        } else {
            (VERSION, sections_without_header(bytes, limits, layer)?)
        };
        // Even a damaged header may be right about the metadata, and a matching checksum shows that it is.
        let metadata = clipped(bytes, HEADER_LEN as u64, header.metadata_len());
        Ok(Self {
            version,
            metadata: (checksum(metadata) == header.metadata_checksum).then_some(metadata),
            sections,
        })
    }
}

/// As much of a range as lies within `bytes`.
fn clipped(bytes: &[u8], start: u64, len: u64) -> &[u8] {
    let clip = |at: u64| at.min(bytes.len() as u64) as usize;
    &bytes[clip(start)..clip(start.saturating_add(len))]
}

/// A length with the padding that follows it.
fn padded(len: u64) -> u64 {
    len.checked_next_multiple_of(ALIGNMENT as u64)
        .unwrap_or(u64::MAX)
}

/// The error for a file in which no section can be located.
fn no_directory() -> FormatError {
    FormatError::invalid("nothing in it can be salvaged, as no list of its sections is whole")
}

/// Finds the sections by the directory or its spare copy, whichever matches the checksum in a whole header.
fn sections_by_header(
    file: &[u8],
    header: &Header,
    limits: &Limits,
    layer: Layer,
) -> Result<Vec<FoundSection>, FormatError> {
    // The header's length counts, and not the file's own, which may have lost or gained bytes.
    let file_len = u64::from_le_bytes(header.file_len);
    let directory_len = u64::from_le_bytes(header.directory_len);
    let after_metadata = padded(HEADER_LEN as u64 + header.metadata_len());
    let whole_copy = [file_len.saturating_sub(directory_len), after_metadata]
        .into_iter()
        .map(|start| clipped(file, start, directory_len))
        .find(|copy| checksum(copy) == header.directory_checksum);
    let directory = Section {
        bytes: whole_copy.ok_or_else(no_directory)?,
        aligned_copy: &OnceLock::new(),
    };
    let entries = directory::entries(directory.aligned(8)).ok_or_else(no_directory)?;
    let first_section = if header.has_spare_directory() {
        after_metadata.saturating_add(padded(directory_len))
    } else {
        after_metadata
    };
    read_sections(file, first_section, entries, limits, layer)
}

/// Finds the sections of a file whose header is damaged.
///
/// The directory ends the file, and rkyv reads an archive from its end, so the whole file can be read as the directory.
/// No checksum vouches for it then, but a section still counts as whole only if it matches the checksum in its entry.
fn sections_without_header(
    file: &[u8],
    limits: &Limits,
    layer: Layer,
) -> Result<Vec<FoundSection>, FormatError> {
    let whole_file = Section {
        bytes: file,
        aligned_copy: &OnceLock::new(),
    };
    let aligned = whole_file.aligned(8);
    let entries = directory::entries(aligned).ok_or_else(no_directory)?;
    // rkyv stores long names before the entries, so the directory starts at the lowest of these addresses.
    let addresses = entries
        .iter()
        .map(|entry| entry.name.as_ptr().addr())
        .chain([entries.as_ptr().addr()]);
    let lowest = addresses.min().unwrap_or(0);
    let directory_start = lowest.saturating_sub(aligned.as_ptr().addr()) as u64;
    // The sections end where the directory starts.
    let sections_len = entries
        .iter()
        .map(|entry| padded(entry.len.to_native()))
        .fold(0, u64::saturating_add);
    let first_section = directory_start
        .checked_sub(sections_len)
        .ok_or_else(no_directory)?;
    read_sections(file, first_section, entries, limits, layer)
}

/// Copies what there is of each section. The first one lies at `start`.
fn read_sections(
    file: &[u8],
    mut start: u64,
    entries: &[ArchivedEntry],
    limits: &Limits,
    layer: Layer,
) -> Result<Vec<FoundSection>, FormatError> {
    directory::check_unpacked_len(entries, limits)?;
    let sections = entries.iter().map(|entry| {
        let stored = clipped(file, start, entry.len.to_native());
        start = start.saturating_add(padded(entry.len.to_native()));
        let is_packed = entry.compression == LZ4;
        let content = match layer {
            _ if !is_packed => Some(stored.to_vec()),
            Layer::Outermost => entry.unpack(stored, "").ok().flatten(),
            // Only the outermost file may compress.
            Layer::Nested => None,
        };
        let is_whole =
            content.is_some() && checksum(stored) == entry.checksum.to_native().to_le_bytes();
        FoundSection {
            name: entry.name.to_string(),
            bytes: content.unwrap_or_default(),
            is_whole,
            is_packed,
        }
    });
    Ok(sections.collect())
}
