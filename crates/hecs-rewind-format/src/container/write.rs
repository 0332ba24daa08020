//! Puts a file together in memory.

use std::ops::Range;

use bytemuck::Zeroable;
use rkyv::rancor;
use xxhash_rust::xxh3::xxh3_64;

use super::cursor::checksum;
use super::directory::{Entry, LZ4, PLAIN};
use super::header::{HEADER_LEN, Header, MAGIC};
use super::{ALIGNMENT, VERSION};
use crate::section_names::{INDEX, INDEX_NOTES, RUN_MANIFEST, RUN_NOTES};

/// The sections without which no others can be read. A guarded file has them first.
const ESSENTIAL: [&str; 4] = [INDEX, INDEX_NOTES, RUN_MANIFEST, RUN_NOTES];

/// Builds a file in memory, one section after another.
pub struct Writer<'a> {
    /// The file so far. Its header is all zeros until `finish`.
    bytes: Vec<u8>,
    metadata_len: usize,
    entries: Vec<Entry>,
    /// The format version to write. It starts as [`VERSION`].
    pub version: u32,
    /// Whether the file starts with a copy of its directory and with its index, so that what is left of it can be
    /// salvaged if its end is lost. Only version 2 can.
    pub is_guarded: bool,
    /// Picks the sections to compress, by name.
    pub compress: &'a dyn Fn(&str) -> bool,
}

impl Writer<'_> {
    /// Starts a file that is expected to take about `capacity` bytes. The metadata must be under 4 GiB.
    pub fn new(metadata: &[u8], capacity: usize) -> Self {
        let mut bytes = Vec::with_capacity(capacity);
        bytes.resize(HEADER_LEN, 0);
        bytes.extend_from_slice(metadata);
        Self {
            bytes,
            metadata_len: metadata.len(),
            entries: Vec::new(),
            version: VERSION,
            is_guarded: false,
            compress: &|_| false,
        }
    }

    /// Adds a section whose content is what `write` appends to the buffer.
    pub fn section<R>(&mut self, name: &str, write: impl FnOnce(&mut Vec<u8>) -> R) -> R {
        let start = self.align();
        let result = write(&mut self.bytes);
        let unpacked_len = self.bytes.len() - start;
        let packed = (self.compress)(name).then(|| lz4_flex::block::compress(&self.bytes[start..]));
        // A section that compression does not shrink is stored plain.
        match packed.filter(|packed| packed.len() < unpacked_len) {
            Some(packed) => {
                self.bytes.truncate(start);
                self.packed_section(name, &packed, unpacked_len as u64);
            }
            None => self.add_entry(name, start, unpacked_len as u64, PLAIN),
        }
        result
    }

    /// Adds a section that is already an LZ4 block.
    pub fn packed_section(&mut self, name: &str, packed: &[u8], unpacked_len: u64) {
        let start = self.align();
        self.bytes.extend_from_slice(packed);
        self.add_entry(name, start, unpacked_len, LZ4);
    }

    /// Lists the bytes from `start` to the end of the buffer as a section.
    fn add_entry(&mut self, name: &str, start: usize, unpacked_len: u64, compression: u8) {
        let stored = &self.bytes[start..];
        self.entries.push(Entry {
            len: stored.len() as u64,
            unpacked_len,
            checksum: xxh3_64(stored),
            name: name.to_owned(),
            compression,
        });
    }

    /// The size of the sections so far, unpacked.
    pub fn unpacked_len(&self) -> u64 {
        self.entries.iter().map(|entry| entry.unpacked_len).sum()
    }

    /// Pads the buffer to where the next section can start, and returns that position.
    fn align(&mut self) -> usize {
        self.bytes
            .resize(self.bytes.len().next_multiple_of(ALIGNMENT), 0);
        self.bytes.len()
    }

    /// Rearranges the file so that a copy of the directory and the essential sections come first. Returns the
    /// directory.
    fn guard(&mut self) -> Vec<u8> {
        let start = (HEADER_LEN + self.metadata_len).next_multiple_of(ALIGNMENT);
        let end = self.align();
        let (essential, other_ranges) = self.list_essential_first(start);

        let directory = self.directory();
        let room = directory.len().next_multiple_of(ALIGNMENT);
        self.bytes.resize(end + room, 0);
        // The other sections all move towards the end. The last goes first, so that none overwrites one that has yet to
        // move.
        let mut others_start = end + room;
        for range in other_ranges.into_iter().rev() {
            others_start -= range.len();
            self.bytes.copy_within(range, others_start);
        }
        // The padding after the spare directory must be zero, and sections used to lie there.
        self.bytes[start..start + room].fill(0);
        self.bytes[start..][..directory.len()].copy_from_slice(&directory);
        self.bytes[start + room..others_start].copy_from_slice(&essential);
        directory
    }

    /// Moves the entries of the essential sections to the front, and leaves the bytes where they are, from `start` on.
    ///
    /// Returns a copy of those sections, and where each of the others lies. Both include the padding.
    fn list_essential_first(&mut self, mut start: usize) -> (Vec<u8>, Vec<Range<usize>>) {
        let located = std::mem::take(&mut self.entries).into_iter().map(|entry| {
            let range = start..start + (entry.len as usize).next_multiple_of(ALIGNMENT);
            start = range.end;
            (entry, range)
        });
        let (essential, others): (Vec<_>, Vec<_>) =
            located.partition(|(entry, _)| ESSENTIAL.contains(&&*entry.name));
        let essential_bytes: Vec<&[u8]> = essential
            .iter()
            .map(|(_, range)| &self.bytes[range.clone()])
            .collect();
        let other_ranges = others.iter().map(|(_, range)| range.clone()).collect();
        self.entries = essential
            .into_iter()
            .chain(others)
            .map(|(entry, _)| entry)
            .collect();
        (essential_bytes.concat(), other_ranges)
    }

    /// The stored form of the entries.
    fn directory(&self) -> Vec<u8> {
        rkyv::to_bytes::<rancor::Error>(&self.entries)
            .expect("section names stay under 2 GiB")
            .to_vec()
    }

    /// Adds the directory and fills in the header.
    pub fn finish(mut self) -> Vec<u8> {
        // A reader of version 1 would take the spare directory for the first section.
        let is_guarded = self.is_guarded && self.version >= 2;
        let directory = if is_guarded {
            self.guard()
        } else {
            self.directory()
        };
        self.align();
        self.bytes.extend_from_slice(&directory);
        let mut header = Header {
            magic: MAGIC,
            version: self.version.to_le_bytes(),
            metadata_len: u32::try_from(self.metadata_len)
                .expect("metadata stays under 4 GiB")
                .to_le_bytes(),
            file_len: (self.bytes.len() as u64).to_le_bytes(),
            directory_len: (directory.len() as u64).to_le_bytes(),
            metadata_checksum: checksum(&self.bytes[HEADER_LEN..][..self.metadata_len]),
            directory_checksum: checksum(&directory),
            has_spare: u64::from(is_guarded).to_le_bytes(),
            ..Header::zeroed()
        };
        // This comes last, since it covers the other fields.
        header.checksum = header.expected_checksum();
        self.bytes[..HEADER_LEN].copy_from_slice(bytemuck::bytes_of(&header));
        self.bytes
    }
}
