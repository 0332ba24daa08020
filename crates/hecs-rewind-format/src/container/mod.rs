//! The outer layer of a file: a header, slot metadata, named sections and their directory, each with a checksum.

mod remains;
mod write;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use ahash::AHashMap;
use bytemuck::{Pod, Zeroable};
use rkyv::api::high::{HighDeserializer, HighValidator};
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor;
use xxhash_rust::xxh3::xxh3_64;

pub(crate) use self::remains::{Remains, Survivor};
pub use self::write::Writer;
use crate::error::{damaged, ensure};
use crate::limits::within;
use crate::{FormatError, Limits, metadata};

/// The format version that this build writes. It reads all from 1 on.
pub const VERSION: u32 = 2;

/// The high byte and the line ends show when a transfer has treated the file as text.
const MAGIC: [u8; 8] = *b"\x89HRW\r\n\x1a\n";
const HEADER: usize = size_of::<Header>();
const CHECKED_HEADER: usize = HEADER - 8;

/// Sections start at multiples of this, and it is the largest alignment of a type that is read in place.
pub const ALIGNMENT: usize = 64;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: [u8; 4],
    metadata_len: [u8; 4],
    file_len: [u8; 8],
    directory_len: [u8; 8],
    metadata_checksum: [u8; 8],
    directory_checksum: [u8; 8],
    /// From version 2 on, 1 if a copy of the directory follows the metadata.
    has_spare: [u8; 8],
    checksum: [u8; 8],
}

impl Header {
    fn has_spare_directory(&self) -> bool {
        u32::from_le_bytes(self.version) >= 2 && u64::from_le_bytes(self.has_spare) == 1
    }
}

/// The values of an entry's `compression`.
const PLAIN: u8 = 0;
const LZ4: u8 = 1;

#[derive(rkyv::Archive, rkyv::Serialize)]
struct Entry {
    len: u64,
    unpacked_len: u64,
    checksum: u64,
    name: String,
    compression: u8,
}

fn checksum(bytes: &[u8]) -> [u8; 8] {
    xxh3_64(bytes).to_le_bytes()
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; ALIGNMENT]);

/// The checked and unpacked content of one section.
#[derive(Clone, Copy)]
pub struct Section<'a> {
    bytes: &'a [u8],
    copy: &'a OnceLock<Vec<Line>>,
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
            .copy
            .get_or_init(|| bytemuck::pod_collect_to_vec(self.bytes));
        &bytemuck::cast_slice(copy)[..self.bytes.len()]
    }

    /// The content.
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }
}

struct Part {
    name: String,
    stored: Range<usize>,
    unpacked: Option<Vec<u8>>,
    copy: OnceLock<Vec<Line>>,
}

/// A file in which every byte has been checked.
pub struct Container<'a> {
    bytes: Cow<'a, [u8]>,
    metadata: Range<usize>,
    parts: Vec<Part>,
    by_name: AHashMap<String, usize>,
}

impl<'a> Container<'a> {
    /// Checks the header, the directory and every section, and unpacks those that are compressed.
    ///
    /// # Errors
    /// Any [`FormatError`].
    pub fn open(bytes: impl Into<Cow<'a, [u8]>>, limits: &Limits) -> Result<Self, FormatError> {
        Self::open_as(bytes.into(), limits, false)
    }

    /// If it `is_nested` in another file, only that one may compress. Each layer could multiply the size by 255.
    pub(crate) fn open_as(
        bytes: Cow<'a, [u8]>,
        limits: &Limits,
        is_nested: bool,
    ) -> Result<Self, FormatError> {
        let header = read_header(&bytes, bytes.len() as u64, limits)?;
        let mut body = Body {
            bytes: &bytes,
            at: HEADER,
        };
        let metadata = body.metadata(&header)?;
        let directory_len = u64::from_le_bytes(header.directory_len);
        let directory_at = (bytes.len() as u64).saturating_sub(directory_len) as usize;
        let directory = Body {
            bytes: &bytes,
            at: directory_at,
        }
        .take(
            directory_len,
            header.directory_checksum,
            "the section directory",
        )?;
        if header.has_spare_directory() {
            body.skip_padding()?;
            body.take(
                directory_len,
                header.directory_checksum,
                "the spare directory",
            )?;
        }
        let directory = Section {
            bytes: &bytes[directory],
            copy: &OnceLock::new(),
        };
        let entries =
            rkyv::access::<rkyv::Archived<Vec<Entry>>, rancor::Failure>(directory.aligned(8))
                .map_err(|_| FormatError::invalid("its section directory is malformed"))?;
        let packs_again = is_nested && entries.iter().any(|entry| entry.compression == LZ4);
        ensure(
            !packs_again,
            "a section of a save within a save is compressed",
        )?;
        let unpacked = entries
            .iter()
            .map(|entry| entry.unpacked_len.to_native())
            .fold(0, u64::saturating_add);
        within("unpacked_bytes", unpacked, limits.unpacked_bytes)?;

        let (mut parts, mut by_name) = (Vec::new(), AHashMap::new());
        for entry in entries.iter() {
            body.skip_padding()?;
            let part = format!("section `{}`", entry.name);
            let stored = body.take(
                entry.len.to_native(),
                entry.checksum.to_native().to_le_bytes(),
                &part,
            )?;
            let unpacked = unpack(entry, &bytes[stored.clone()], &part)?;
            ensure(
                by_name
                    .insert(entry.name.to_string(), parts.len())
                    .is_none(),
                "two sections have one name",
            )?;
            parts.push(Part {
                name: entry.name.to_string(),
                stored,
                unpacked,
                copy: OnceLock::new(),
            });
        }
        body.skip_padding()?;
        ensure(
            body.at == directory_at,
            "its sections do not end where its directory starts",
        )?;
        Ok(Self {
            bytes,
            metadata,
            parts,
            by_name,
        })
    }

    /// The file's format version.
    pub fn version(&self) -> u32 {
        version_of(&self.bytes)
    }

    /// Whether it was written by a writer that [is guarded](Writer::is_guarded).
    pub fn is_guarded(&self) -> bool {
        bytemuck::pod_read_unaligned::<Header>(&self.bytes[..HEADER]).has_spare_directory()
    }

    /// Whether the section of this name is compressed.
    pub fn is_packed(&self, name: &str) -> bool {
        self.by_name
            .get(name)
            .is_some_and(|&at| self.parts[at].unpacked.is_some())
    }

    /// The stored [`Metadata`](crate::Metadata).
    pub fn metadata(&self) -> &[u8] {
        &self.bytes[self.metadata.clone()]
    }

    /// The section of this name.
    pub fn section(&self, name: &str) -> Option<Section<'_>> {
        self.by_name.get(name).map(|&at| self.view(&self.parts[at]))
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
        self.parts
            .iter()
            .map(|part| (part.name.as_str(), self.view(part)))
    }

    /// How many bytes of the file each of the [`sections`](Self::sections) takes.
    pub fn stored_lens(&self) -> impl Iterator<Item = usize> {
        self.parts.iter().map(|part| part.stored.len())
    }

    fn view<'s>(&'s self, part: &'s Part) -> Section<'s> {
        Section {
            bytes: part
                .unpacked
                .as_deref()
                .unwrap_or(&self.bytes[part.stored.clone()]),
            copy: &part.copy,
        }
    }

    /// The same file with other metadata.
    pub fn with_metadata(&self, metadata: &[u8]) -> Vec<u8> {
        let mut writer = Writer::new(metadata, self.bytes.len());
        (writer.version, writer.is_guarded) = (self.version(), self.is_guarded());
        for Part {
            name,
            stored,
            unpacked,
            ..
        } in &self.parts
        {
            match unpacked {
                Some(unpacked) => {
                    writer.packed_section(name, &self.bytes[stored.clone()], unpacked.len() as u64)
                }
                None => writer.section(name, |out| {
                    out.extend_from_slice(&self.bytes[stored.clone()])
                }),
            }
        }
        writer.finish()
    }
}

/// Gives nothing if the section is stored plain.
fn unpack(
    entry: &ArchivedEntry,
    stored: &[u8],
    part: &str,
) -> Result<Option<Vec<u8>>, FormatError> {
    // No LZ4 block grows by more than this, so a small file cannot ask for much memory.
    const BEST_RATIO: usize = 255;
    let wrong = || FormatError::invalid(format!("{part} cannot be unpacked"));
    let len = usize::try_from(entry.unpacked_len.to_native()).map_err(|_| wrong())?;
    match entry.compression {
        PLAIN if len == stored.len() => Ok(None),
        LZ4 if len / BEST_RATIO <= stored.len() => {
            let mut unpacked =
                bytemuck::try_zeroed_vec(len).map_err(|()| FormatError::OutOfMemory {
                    bytes: len,
                    file: None,
                })?;
            let written = lz4_flex::block::decompress_into(stored, &mut unpacked).ok();
            (written == Some(len))
                .then_some(Some(unpacked))
                .ok_or_else(wrong)
        }
        _ => Err(wrong()),
    }
}

/// Checks the header and metadata of a file of `file_len` bytes, given its start.
///
/// Gives the stored [`Metadata`](crate::Metadata), or else how many bytes of the start are needed.
///
/// # Errors
/// Any [`FormatError`] that those parts or the length show.
pub fn read_metadata<'a>(
    start: &'a [u8],
    file_len: u64,
    limits: &Limits,
) -> Result<Result<&'a [u8], u64>, FormatError> {
    let header = read_header(start, file_len, limits)?;
    let needed = HEADER as u64 + u64::from(u32::from_le_bytes(header.metadata_len));
    if (start.len() as u64) < needed && needed <= file_len {
        return Ok(Err(needed));
    }
    Ok(Ok(&start[Body {
        bytes: start,
        at: HEADER,
    }
    .metadata(&header)?]))
}

/// How many bytes of a file's start [`read_sequence`] looks at.
pub const SEQUENCE_BYTES: u64 = (HEADER + metadata::SUMMARY) as u64;

/// A file's sequence number, unless it has no summary and all its metadata must be read for that.
///
/// # Errors
/// Any [`FormatError`] that the header or the length shows.
pub fn read_sequence(
    start: &[u8],
    file_len: u64,
    limits: &Limits,
) -> Result<Option<u64>, FormatError> {
    read_header(start, file_len, limits)?;
    Ok(metadata::read_summary(&start[HEADER..]).map(|(sequence, _)| sequence))
}

/// Whether a file starts as a save does.
pub fn has_signature(start: &[u8]) -> bool {
    start.starts_with(&MAGIC)
}

/// The format version of a file whose start has passed [`read_metadata`].
pub fn version_of(start: &[u8]) -> u32 {
    u32::from_le_bytes(bytemuck::pod_read_unaligned::<Header>(&start[..HEADER]).version)
}

fn read_header(bytes: &[u8], found: u64, limits: &Limits) -> Result<Header, FormatError> {
    if !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
        return Err(FormatError::NotASave);
    }
    let header = bytes.get(..HEADER).ok_or(FormatError::Truncated {
        expected: HEADER as u64,
        found,
        file: None,
    })?;
    let header: Header = bytemuck::pod_read_unaligned(header);
    if header.checksum != checksum(&bytes[..CHECKED_HEADER]) {
        return Err(damaged("the header"));
    }
    let version = u32::from_le_bytes(header.version);
    if !(1..=VERSION).contains(&version) {
        return Err(FormatError::UnknownVersion {
            found: version,
            supported: VERSION,
            file: None,
        });
    }
    match u64::from_le_bytes(header.file_len) {
        expected if found < expected => Err(FormatError::Truncated {
            expected,
            found,
            file: None,
        }),
        expected if found > expected => Err(damaged(&format!(
            "its length ({found} bytes, not {expected})"
        ))),
        _ => within("file_bytes", found, limits.file_bytes).map(|()| header),
    }
}

struct Body<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Body<'_> {
    fn metadata(&mut self, header: &Header) -> Result<Range<usize>, FormatError> {
        self.take(
            u32::from_le_bytes(header.metadata_len).into(),
            header.metadata_checksum,
            "the metadata",
        )
    }

    fn take(
        &mut self,
        len: u64,
        expected: [u8; 8],
        part: &str,
    ) -> Result<Range<usize>, FormatError> {
        let content = usize::try_from(len)
            .ok()
            .and_then(|len| self.bytes[self.at..].get(..len));
        let content =
            content.ok_or_else(|| FormatError::invalid(format!("{part} reaches past the end")))?;
        self.at += content.len();
        if checksum(content) == expected {
            Ok(self.at - content.len()..self.at)
        } else {
            Err(damaged(part))
        }
    }

    fn skip_padding(&mut self) -> Result<(), FormatError> {
        let end = self.at.next_multiple_of(ALIGNMENT).min(self.bytes.len());
        let padding = &self.bytes[std::mem::replace(&mut self.at, end)..end];
        if padding.iter().all(|&byte| byte == 0) {
            Ok(())
        } else {
            Err(damaged("the padding between sections"))
        }
    }
}
