//! Finds what is still whole in a damaged file.

use std::sync::OnceLock;

use rkyv::rancor;

use super::{
    ALIGNMENT, ArchivedEntry, CHECKED_HEADER, Entry, HEADER, Header, LZ4, Section, VERSION,
    checksum, unpack,
};
use crate::limits::within;
use crate::{FormatError, Limits};

pub(crate) struct Remains<'a> {
    pub version: u32,
    /// If it is whole.
    pub metadata: Option<&'a [u8]>,
    pub sections: Vec<Survivor>,
}

/// One section.
pub(crate) struct Survivor {
    pub name: String,
    /// Unpacked. If it is not whole, they are of use only where they have checksums of their own.
    pub bytes: Vec<u8>,
    pub is_whole: bool,
    pub is_packed: bool,
}

/// The part of `bytes` that is there of a range.
fn clipped(bytes: &[u8], start: u64, len: u64) -> &[u8] {
    let clip = |at: u64| at.min(bytes.len() as u64) as usize;
    &bytes[clip(start)..clip(start.saturating_add(len))]
}

fn padded(len: u64) -> u64 {
    len.checked_next_multiple_of(ALIGNMENT as u64)
        .unwrap_or(u64::MAX)
}

impl<'a> Remains<'a> {
    /// # Errors
    /// If the file has a newer version or is past a limit, or if no directory can be found in it.
    pub fn find(bytes: &'a [u8], limits: &Limits, is_nested: bool) -> Result<Self, FormatError> {
        within("file_bytes", bytes.len() as u64, limits.file_bytes)?;
        let header: Header =
            bytemuck::pod_read_unaligned(bytes.get(..HEADER).ok_or_else(no_directory)?);
        let is_header_whole = header.checksum == checksum(&bytes[..CHECKED_HEADER]);
        let version = match u32::from_le_bytes(header.version) {
            known @ 1..=VERSION if is_header_whole => known,
            found if is_header_whole => {
                return Err(FormatError::UnknownVersion {
                    found,
                    supported: VERSION,
                    file: None,
                });
            }
            _ => VERSION,
        };
        // Even a damaged header may be right in a field, and the checksums show where it is.
        let metadata_len = u32::from_le_bytes(header.metadata_len).into();
        let metadata = Some(clipped(bytes, HEADER as u64, metadata_len))
            .filter(|it| checksum(it) == header.metadata_checksum);
        let sections = match is_header_whole {
            true => by_header(bytes, &header, limits, is_nested)?,
            false => from_the_end(bytes, limits, is_nested)?,
        };
        Ok(Self {
            version,
            metadata,
            sections,
        })
    }
}

fn no_directory() -> FormatError {
    FormatError::invalid("nothing in it can be salvaged, as no list of its sections is whole")
}

fn with_entries<R>(
    directory: &[u8],
    read: impl FnOnce(&[ArchivedEntry], &[u8]) -> Result<R, FormatError>,
) -> Result<R, FormatError> {
    let copy = OnceLock::new();
    let directory = Section {
        bytes: directory,
        copy: &copy,
    }
    .aligned(8);
    read(
        rkyv::access::<rkyv::Archived<Vec<Entry>>, rancor::Failure>(directory)
            .map_err(|_| no_directory())?,
        directory,
    )
}

fn by_header(
    bytes: &[u8],
    header: &Header,
    limits: &Limits,
    is_nested: bool,
) -> Result<Vec<Survivor>, FormatError> {
    let [file_len, len] = [header.file_len, header.directory_len].map(u64::from_le_bytes);
    let after_metadata = padded(HEADER as u64 + u64::from(u32::from_le_bytes(header.metadata_len)));
    let copies =
        [file_len.saturating_sub(len), after_metadata].map(|start| clipped(bytes, start, len));
    let directory = copies
        .into_iter()
        .find(|it| checksum(it) == header.directory_checksum);
    let first = after_metadata.saturating_add(if header.has_spare_directory() {
        padded(len)
    } else {
        0
    });
    with_entries(directory.ok_or_else(no_directory)?, |entries, _| {
        survivors(bytes, first, entries, limits, is_nested)
    })
}

/// The directory ends the file and is read from its end, so it can be found with no header. Each entry is believed only
/// as far as its own checksum holds.
fn from_the_end(
    bytes: &[u8],
    limits: &Limits,
    is_nested: bool,
) -> Result<Vec<Survivor>, FormatError> {
    with_entries(bytes, |entries, all| {
        // Its long names come before its entries.
        let starts = entries
            .iter()
            .map(|entry| entry.name.as_ptr().addr())
            .chain([entries.as_ptr().addr()]);
        let start = starts
            .min()
            .unwrap_or(0)
            .saturating_sub(all.as_ptr().addr()) as u64;
        let sections = entries
            .iter()
            .map(|entry| padded(entry.len.to_native()))
            .fold(0, u64::saturating_add);
        survivors(
            bytes,
            start.checked_sub(sections).ok_or_else(no_directory)?,
            entries,
            limits,
            is_nested,
        )
    })
}

fn survivors(
    bytes: &[u8],
    mut start: u64,
    entries: &[ArchivedEntry],
    limits: &Limits,
    is_nested: bool,
) -> Result<Vec<Survivor>, FormatError> {
    let unpacked = entries
        .iter()
        .map(|entry| entry.unpacked_len.to_native())
        .fold(0, u64::saturating_add);
    within("unpacked_bytes", unpacked, limits.unpacked_bytes)?;
    let sections = entries.iter().map(|entry| {
        let stored = clipped(bytes, start, entry.len.to_native());
        start = start.saturating_add(padded(entry.len.to_native()));
        let is_packed = entry.compression == LZ4;
        let content = match is_packed {
            // Only the outermost file may compress.
            true => (!is_nested)
                .then(|| unpack(entry, stored, "").ok()?)
                .flatten(),
            false => Some(stored.to_vec()),
        };
        let is_whole =
            content.is_some() && checksum(stored) == entry.checksum.to_native().to_le_bytes();
        Survivor {
            name: entry.name.to_string(),
            bytes: content.unwrap_or_default(),
            is_whole,
            is_packed,
        }
    });
    Ok(sections.collect())
}
