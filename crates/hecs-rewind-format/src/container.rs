//! The outer layer of a file: a header, slot metadata, named sections and their directory, each with a checksum.

use std::sync::OnceLock;

use ahash::AHashMap;
use bytemuck::{Pod, Zeroable};
use rkyv::rancor;
use xxhash_rust::xxh3::xxh3_64;

use crate::FormatError;
use crate::error::ensure;

/// The format version that this build writes.
pub const VERSION: u32 = 1;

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
    reserved: [u8; 8],
    checksum: [u8; 8],
}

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

/// Builds a file in memory, one section after another.
pub struct Writer {
    bytes: Vec<u8>,
    metadata_len: usize,
    entries: Vec<Entry>,
}

impl Writer {
    /// Starts a file that is expected to take about `capacity` bytes. The metadata must be under 4 GiB.
    pub fn new(metadata: &[u8], capacity: usize) -> Self {
        let mut bytes = Vec::with_capacity(capacity);
        bytes.resize(HEADER, 0);
        bytes.extend_from_slice(metadata);
        Self { bytes, metadata_len: metadata.len(), entries: Vec::new() }
    }

    /// Adds a section whose content is what `write` appends to the buffer.
    pub fn section<R>(&mut self, name: &str, write: impl FnOnce(&mut Vec<u8>) -> R) -> R {
        let start = self.align();
        let result = write(&mut self.bytes);
        let content = &self.bytes[start..];
        let len = content.len() as u64;
        let checksum = xxh3_64(content);
        self.entries.push(Entry { len, unpacked_len: len, checksum, name: name.to_owned(), compression: 0 });
        result
    }

    fn align(&mut self) -> usize {
        self.bytes.resize(self.bytes.len().next_multiple_of(ALIGNMENT), 0);
        self.bytes.len()
    }

    /// Adds the directory and fills in the header.
    pub fn finish(mut self) -> Vec<u8> {
        let directory = rkyv::to_bytes::<rancor::Error>(&self.entries).expect("section names stay under 2 GiB");
        self.align();
        self.bytes.extend_from_slice(&directory);
        let mut header = Header {
            magic: MAGIC,
            version: VERSION.to_le_bytes(),
            metadata_len: u32::try_from(self.metadata_len).expect("metadata stays under 4 GiB").to_le_bytes(),
            file_len: (self.bytes.len() as u64).to_le_bytes(),
            directory_len: (directory.len() as u64).to_le_bytes(),
            metadata_checksum: checksum(&self.bytes[HEADER..][..self.metadata_len]),
            directory_checksum: checksum(&directory),
            ..Header::zeroed()
        };
        header.checksum = checksum(&bytemuck::bytes_of(&header)[..CHECKED_HEADER]);
        self.bytes[..HEADER].copy_from_slice(bytemuck::bytes_of(&header));
        self.bytes
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; ALIGNMENT]);

/// The checked content of one section.
pub struct Section<'a> {
    bytes: &'a [u8],
    copy: OnceLock<Vec<Line>>,
}

impl<'a> Section<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, copy: OnceLock::new() }
    }

    /// The content at the given alignment, which is at most [`ALIGNMENT`].
    ///
    /// It is copied, once, only if the file's own bytes lie at an unsuitable address.
    pub fn aligned(&self, alignment: usize) -> &[u8] {
        if self.bytes.as_ptr().addr().is_multiple_of(alignment) {
            return self.bytes;
        }
        let copy = self.copy.get_or_init(|| bytemuck::pod_collect_to_vec(self.bytes));
        &bytemuck::cast_slice(copy)[..self.bytes.len()]
    }

    /// The content as it lies in the file.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }
}

/// A file in which every byte has been checked.
pub struct Container<'a> {
    metadata: &'a [u8],
    sections: Vec<(String, Section<'a>)>,
    by_name: AHashMap<String, usize>,
}

impl<'a> Container<'a> {
    /// Checks the header, the directory and every section.
    ///
    /// # Errors
    /// Any [`FormatError`].
    pub fn open(bytes: &'a [u8]) -> Result<Self, FormatError> {
        let header = read_header(bytes)?;
        let mut body = Body { bytes, at: HEADER };
        let metadata_len = u32::from_le_bytes(header.metadata_len).into();
        let metadata = body.take(metadata_len, header.metadata_checksum, "the metadata")?;
        let directory_len = u64::from_le_bytes(header.directory_len);
        let directory_at = (bytes.len() as u64).saturating_sub(directory_len) as usize;
        let mut end = Body { bytes, at: directory_at };
        let directory = Section::new(end.take(directory_len, header.directory_checksum, "the section directory")?);
        let entries = rkyv::access::<rkyv::Archived<Vec<Entry>>, rancor::Failure>(directory.aligned(8))
            .map_err(|_| FormatError::invalid("its section directory is malformed"))?;

        let mut container = Self { metadata, sections: Vec::new(), by_name: AHashMap::default() };
        for entry in entries.iter() {
            ensure(entry.compression == 0 && entry.len == entry.unpacked_len, "a section's compression is unknown")?;
            body.skip_padding()?;
            let part = format!("section `{}`", entry.name);
            let content = body.take(entry.len.to_native(), entry.checksum.to_native().to_le_bytes(), &part)?;
            let earlier = container.by_name.insert(entry.name.to_string(), container.sections.len());
            ensure(earlier.is_none(), "two sections have one name")?;
            container.sections.push((entry.name.to_string(), Section::new(content)));
        }
        body.skip_padding()?;
        ensure(body.at == directory_at, "its sections do not end where its directory starts")?;
        Ok(container)
    }

    /// The slot metadata, which a menu can read without the rest.
    pub fn metadata(&self) -> &'a [u8] {
        self.metadata
    }

    /// The section of this name.
    pub fn section(&self, name: &str) -> Option<&Section<'a>> {
        self.by_name.get(name).map(|&index| &self.sections[index].1)
    }

    /// All sections with their names, in file order.
    pub fn sections(&self) -> impl Iterator<Item = (&str, &Section<'a>)> {
        self.sections.iter().map(|(name, section)| (name.as_str(), section))
    }
}

fn damaged(part: &str) -> FormatError {
    FormatError::Damaged { part: part.to_owned() }
}

fn read_header(bytes: &[u8]) -> Result<Header, FormatError> {
    if !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
        return Err(FormatError::NotASave);
    }
    let found = bytes.len() as u64;
    let header = bytes.get(..HEADER).ok_or(FormatError::Truncated { expected: HEADER as u64, found })?;
    let header: Header = bytemuck::pod_read_unaligned(header);
    if header.checksum != checksum(&bytes[..CHECKED_HEADER]) {
        return Err(damaged("the header"));
    }
    let version = u32::from_le_bytes(header.version);
    if version != VERSION {
        return Err(FormatError::UnknownVersion { found: version, supported: VERSION });
    }
    match u64::from_le_bytes(header.file_len) {
        expected if found < expected => Err(FormatError::Truncated { expected, found }),
        expected if found > expected => Err(damaged(&format!("its length ({found} bytes, not {expected})"))),
        _ => Ok(header),
    }
}

struct Body<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Body<'a> {
    fn take(&mut self, len: u64, expected: [u8; 8], part: &str) -> Result<&'a [u8], FormatError> {
        let content = usize::try_from(len).ok().and_then(|len| self.bytes[self.at..].get(..len));
        let content = content.ok_or_else(|| FormatError::invalid(format!("{part} reaches past the end")))?;
        self.at += content.len();
        if checksum(content) == expected { Ok(content) } else { Err(damaged(part)) }
    }

    fn skip_padding(&mut self) -> Result<(), FormatError> {
        let end = self.at.next_multiple_of(ALIGNMENT).min(self.bytes.len());
        let padding = &self.bytes[std::mem::replace(&mut self.at, end)..end];
        if padding.iter().all(|&byte| byte == 0) { Ok(()) } else { Err(damaged("the padding between sections")) }
    }
}
