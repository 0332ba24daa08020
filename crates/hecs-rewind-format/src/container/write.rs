//! Puts a file together.

use std::ops::Range;

use bytemuck::Zeroable;
use rkyv::rancor;
use xxhash_rust::xxh3::xxh3_64;

use super::{
    ALIGNMENT, CHECKED_HEADER, Entry, HEADER, Header, LZ4, MAGIC, PLAIN, VERSION, checksum,
};
use crate::{index, run};

/// The sections without which no others can be read.
const ESSENTIAL: [&str; 4] = [index::SECTION, index::NOTES, run::SECTION, run::NOTES];

/// Builds a file in memory, one section after another.
pub struct Writer<'a> {
    bytes: Vec<u8>,
    metadata_len: usize,
    entries: Vec<Entry>,
    /// It is the newest unless it is changed.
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
        bytes.resize(HEADER, 0);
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

    fn add_entry(&mut self, name: &str, start: usize, unpacked_len: u64, compression: u8) {
        let (stored, name) = (&self.bytes[start..], name.to_owned());
        self.entries.push(Entry {
            len: stored.len() as u64,
            unpacked_len,
            checksum: xxh3_64(stored),
            name,
            compression,
        });
    }

    /// The size of the sections so far, unpacked.
    pub fn unpacked_len(&self) -> u64 {
        self.entries.iter().map(|entry| entry.unpacked_len).sum()
    }

    fn align(&mut self) -> usize {
        self.bytes
            .resize(self.bytes.len().next_multiple_of(ALIGNMENT), 0);
        self.bytes.len()
    }

    /// Puts the essential sections first, after room for a copy of the directory. Returns the directory.
    fn guard(&mut self) -> Vec<u8> {
        let (first, end) = (
            (HEADER + self.metadata_len).next_multiple_of(ALIGNMENT),
            self.align(),
        );
        let mut next = first;
        let located = std::mem::take(&mut self.entries).into_iter().map(|entry| {
            let start = next;
            next += (entry.len as usize).next_multiple_of(ALIGNMENT);
            (entry, start..next)
        });
        let (essential, others): (Vec<_>, Vec<_>) =
            located.partition(|(entry, _)| ESSENTIAL.contains(&&*entry.name));
        let front: Vec<&[u8]> = essential
            .iter()
            .map(|(_, place)| &self.bytes[place.clone()])
            .collect();
        let front = front.concat();
        let places: Vec<Range<usize>> = others.iter().map(|(_, place)| place.clone()).collect();
        self.entries = essential
            .into_iter()
            .chain(others)
            .map(|(entry, _)| entry)
            .collect();

        let directory = self.directory();
        let room = directory.len().next_multiple_of(ALIGNMENT);
        self.bytes.resize(end + room, 0);
        // Each moves towards the end, so the last goes first.
        let mut next = end + room;
        for place in places.into_iter().rev() {
            next -= place.len();
            self.bytes.copy_within(place, next);
        }
        self.bytes[first..first + room].fill(0);
        self.bytes[first..][..directory.len()].copy_from_slice(&directory);
        self.bytes[first + room..next].copy_from_slice(&front);
        directory
    }

    fn directory(&self) -> Vec<u8> {
        rkyv::to_bytes::<rancor::Error>(&self.entries)
            .expect("section names stay under 2 GiB")
            .to_vec()
    }

    /// Adds the directory and fills in the header.
    pub fn finish(mut self) -> Vec<u8> {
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
            metadata_checksum: checksum(&self.bytes[HEADER..][..self.metadata_len]),
            directory_checksum: checksum(&directory),
            has_spare: u64::from(is_guarded).to_le_bytes(),
            ..Header::zeroed()
        };
        header.checksum = checksum(&bytemuck::bytes_of(&header)[..CHECKED_HEADER]);
        self.bytes[..HEADER].copy_from_slice(bytemuck::bytes_of(&header));
        self.bytes
    }
}
