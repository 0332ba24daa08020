//! The outer layer of a file: a header, slot metadata, named sections and their directory, each with a checksum.
//!
//! ```text
//! header | metadata | spare directory, if guarded | section | section | ... | directory
//! ```
//!
//! Everything after the metadata starts at a multiple of [`ALIGNMENT`], after zero padding. [`Writer`] builds a file,
//! and [`Container`] checks and reads one.
//!
//! This layer treats sections as plain bytes. It uses `metadata` only for the summary, and `section_names` to know
//! which sections go first. It runs none of the game's code and does no I/O.

mod cursor;
mod damaged;
mod directory;
mod header;
mod write;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use ahash::AHashMap;
use bytemuck::{Pod, Zeroable};
use rkyv::api::high::{HighDeserializer, HighValidator};
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor;

use self::cursor::Cursor;
pub(crate) use self::damaged::{DamagedFile, FoundSection};
use self::directory::{ArchivedEntry, LZ4};
use self::header::{HEADER_LEN, Header};
pub use self::header::{SEQUENCE_BYTES, has_signature, read_metadata, read_sequence, version_of};
pub use self::write::Writer;
use crate::error::ensure;
use crate::{FormatError, Limits};

/// The format version that this build writes. It reads all from 1 on.
pub const VERSION: u32 = 2;

/// Sections start at multiples of this, and it is the largest alignment of a type that is read in place.
pub const ALIGNMENT: usize = 64;

/// Whether a file stands by itself or lies within another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Layer {
    /// A file of its own, whose sections may be compressed.
    Outermost,
    /// A part of a run or a frame of a replay. It may not compress, since each layer could multiply the size by 255.
    Nested,
}

/// The element of a buffer that starts at a multiple of [`ALIGNMENT`].
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct AlignedChunk([u8; ALIGNMENT]);

/// The checked and unpacked content of one section.
#[derive(Clone, Copy)]
pub struct Section<'a> {
    bytes: &'a [u8],
    /// Filled by the first call of `aligned` that finds `bytes` misaligned.
    aligned_copy: &'a OnceLock<Vec<AlignedChunk>>,
}

impl<'a> Section<'a> {
    /// The content at the given alignment, which is at most [`ALIGNMENT`].
    ///
    /// It is copied, once, only if the file's own bytes lie at an unsuitable address.
    pub fn aligned(self, alignment: usize) -> &'a [u8] {
        if self.bytes.as_ptr().addr().is_multiple_of(alignment) {
            return self.bytes;
        }
        let copy = self
            .aligned_copy
            .get_or_init(|| bytemuck::pod_collect_to_vec(self.bytes));
        &bytemuck::cast_slice(copy)[..self.bytes.len()]
    }

    /// The content.
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }
}

/// What a [`Container`] keeps of one section. A [`Section`] borrows from it.
struct StoredSection {
    name: String,
    /// Where its bytes lie in the file.
    range: Range<usize>,
    /// Its content, if those bytes are compressed.
    unpacked: Option<Vec<u8>>,
    aligned_copy: OnceLock<Vec<AlignedChunk>>,
}

/// A file in which every byte has been checked.
pub struct Container<'a> {
    bytes: Cow<'a, [u8]>,
    /// Where the metadata lies in `bytes`.
    metadata: Range<usize>,
    /// In file order.
    sections: Vec<StoredSection>,
    /// Each section's position in `sections`.
    by_name: AHashMap<String, usize>,
}

impl<'a> Container<'a> {
    /// Checks the header, the directory and every section, and unpacks those that are compressed.
    ///
    /// # Errors
    /// Any [`FormatError`].
    pub fn open(bytes: impl Into<Cow<'a, [u8]>>, limits: &Limits) -> Result<Self, FormatError> {
        Self::open_as(bytes.into(), limits, Layer::Outermost)
    }

    /// As [`open`](Self::open), for a file that may lie within another.
    pub(crate) fn open_as(
        bytes: Cow<'a, [u8]>,
        limits: &Limits,
        layer: Layer,
    ) -> Result<Self, FormatError> {
        let header = Header::read(&bytes, bytes.len() as u64, limits)?;
        // The cursor passes over everything between the header and the directory, so no byte goes unchecked.
        let mut cursor = Cursor::new(&bytes, HEADER_LEN);
        let metadata = header.take_metadata(&mut cursor)?;
        let directory_range = locate_directory(&bytes, &header, &mut cursor)?;

        let directory = Section {
            bytes: &bytes[directory_range.clone()],
            aligned_copy: &OnceLock::new(),
        };
        let entries = directory::entries(directory.aligned(8))
            .ok_or_else(|| FormatError::invalid("its section directory is malformed"))?;
        let packs_again =
            layer == Layer::Nested && entries.iter().any(|entry| entry.compression == LZ4);
        ensure(
            !packs_again,
            "a section of a save within a save is compressed",
        )?;
        // The total is checked before any section is unpacked.
        directory::check_unpacked_len(entries, limits)?;

        let mut sections = Vec::new();
        let mut by_name = AHashMap::new();
        for entry in entries {
            let section = StoredSection::read(&bytes, entry, &mut cursor)?;
            ensure(
                by_name
                    .insert(section.name.clone(), sections.len())
                    .is_none(),
                "two sections have one name",
            )?;
            sections.push(section);
        }
        cursor.skip_padding()?;
        ensure(
            cursor.position() == directory_range.start,
            "its sections do not end where its directory starts",
        )?;
        Ok(Self {
            bytes,
            metadata,
            sections,
            by_name,
        })
    }

    /// The file's format version.
    pub fn version(&self) -> u32 {
        version_of(&self.bytes)
    }

    /// Whether it was written by a writer that [is guarded](Writer::is_guarded).
    pub fn is_guarded(&self) -> bool {
        Header::of_checked(&self.bytes).has_spare_directory()
    }

    /// Whether the section of this name is compressed.
    pub fn is_packed(&self, name: &str) -> bool {
        self.by_name
            .get(name)
            .is_some_and(|&at| self.sections[at].unpacked.is_some())
    }

    /// The stored [`Metadata`](crate::Metadata).
    pub fn metadata(&self) -> &[u8] {
        &self.bytes[self.metadata.clone()]
    }

    /// The section of this name.
    pub fn section(&self, name: &str) -> Option<Section<'_>> {
        self.by_name
            .get(name)
            .map(|&at| self.view(&self.sections[at]))
    }

    /// Reads a section that version 2 added, which is an archive of a `T`. A file without it gives the default.
    pub(crate) fn notes<T>(&self, name: &str) -> Result<T, FormatError>
    where
        T: Default + rkyv::Archive,
        T::Archived: for<'v> CheckBytes<HighValidator<'v, rancor::Failure>>
            + rkyv::Deserialize<T, HighDeserializer<rancor::Failure>>,
    {
        match self.section(name).filter(|_| self.version() >= 2) {
            Some(section) => rkyv::from_bytes(section.aligned(8))
                .map_err(|_| FormatError::invalid(format!("section `{name}` is malformed"))),
            None => Ok(T::default()),
        }
    }

    /// All sections with their names, in file order.
    pub fn sections(&self) -> impl Iterator<Item = (&str, Section<'_>)> {
        self.sections
            .iter()
            .map(|stored| (stored.name.as_str(), self.view(stored)))
    }

    /// How many bytes of the file each of the [`sections`](Self::sections) takes.
    pub fn stored_lens(&self) -> impl Iterator<Item = usize> {
        self.sections.iter().map(|stored| stored.range.len())
    }

    /// A section's content: unpacked if it is compressed, and otherwise in place.
    fn view<'s>(&'s self, stored: &'s StoredSection) -> Section<'s> {
        Section {
            bytes: stored
                .unpacked
                .as_deref()
                .unwrap_or(&self.bytes[stored.range.clone()]),
            aligned_copy: &stored.aligned_copy,
        }
    }

    /// The same file with other metadata.
    pub fn with_metadata(&self, metadata: &[u8]) -> Vec<u8> {
        let mut writer = Writer::new(metadata, self.bytes.len());
        writer.version = self.version();
        writer.is_guarded = self.is_guarded();
        for stored in &self.sections {
            // A compressed section is copied as it is, and not compressed again.
            let bytes = &self.bytes[stored.range.clone()];
            match &stored.unpacked {
                Some(unpacked) => writer.packed_section(&stored.name, bytes, unpacked.len() as u64),
                None => writer.section(&stored.name, |out| out.extend_from_slice(bytes)),
            }
        }
        writer.finish()
    }
}

/// Checks the directory's checksum, and returns where it lies. If the file has a spare directory, `cursor` checks that
/// too and moves past it.
fn locate_directory(
    file: &[u8],
    header: &Header,
    cursor: &mut Cursor<'_>,
) -> Result<Range<usize>, FormatError> {
    let len = u64::from_le_bytes(header.directory_len);
    let checksum = header.directory_checksum;
    // The directory ends the file. If it claims to be longer than the file, `take` refuses it.
    let start = (file.len() as u64).saturating_sub(len) as usize;
    let range = Cursor::new(file, start).take(len, checksum, "the section directory")?;
    if header.has_spare_directory() {
        cursor.skip_padding()?;
        cursor.take(len, checksum, "the spare directory")?;
    }
    Ok(range)
}

impl StoredSection {
    /// Checks and unpacks the next section of `file`, and moves `cursor` past it.
    fn read(
        file: &[u8],
        entry: &ArchivedEntry,
        cursor: &mut Cursor<'_>,
    ) -> Result<Self, FormatError> {
        cursor.skip_padding()?;
        let what = format!("section `{}`", entry.name);
        let checksum = entry.checksum.to_native().to_le_bytes();
        let range = cursor.take(entry.len.to_native(), checksum, &what)?;
        let unpacked = entry.unpack(&file[range.clone()], &what)?;
        Ok(Self {
            name: entry.name.to_string(),
            range,
            unpacked,
            aligned_copy: OnceLock::new(),
        })
    }
}
