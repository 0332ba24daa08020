//! A file, and the saves within it. A run holds one for each level and traveller.

use std::cell::Cell;
use std::fmt::{self, Display};
use std::io::Read;

use hecs_rewind_format::index::{RAW_PREFIX, Role};
use hecs_rewind_format::run::{Holder, Manifest, Notes};
use hecs_rewind_format::values::{Decoder, Tree, Value, ValueError};
use hecs_rewind_format::{Archive, Column, Escaped, FormatError, Limits, replay};

/// What went wrong, and where.
pub struct Failure {
    pub place: String,
    pub cause: String,
}

pub type Done<T> = Result<T, Failure>;

impl Failure {
    pub fn new(place: impl Display, cause: impl Display) -> Self {
        Self {
            place: place.to_string(),
            cause: cause.to_string(),
        }
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.cause)
    }
}

pub struct File {
    name: String,
    bytes: usize,
    archive: Archive<'static>,
}

/// Refuses a file of more than `most` bytes before it reads any.
pub fn read_bytes(path: &std::path::Path, most: u64) -> Done<Vec<u8>> {
    let (mut limits, mut bytes) = (Limits::default(), Vec::new());
    limits.file_bytes = most;
    let check = |len| limits.check(len, 0, 0).map_err(std::io::Error::other);
    let read = std::fs::File::open(path).and_then(|file| {
        check(file.metadata()?.len())?;
        check(file.take(most.saturating_add(1)).read_to_end(&mut bytes)? as u64)
    });
    read.map(|()| bytes)
        .map_err(|error| Failure::new(path.display(), error))
}

impl File {
    pub fn read(path: &std::path::Path, limits: &Limits) -> Done<Self> {
        if crate::frames::is_recording(path) {
            return Err(Failure::new(
                path.display(),
                "it is a recording, from which `frame FILE AT --output NEW` takes a save",
            ));
        }
        Self::new(
            path.display().to_string(),
            read_bytes(path, limits.file_bytes)?,
            limits,
        )
    }

    pub fn new(name: String, bytes: Vec<u8>, limits: &Limits) -> Done<Self> {
        let len = bytes.len();
        let archive = Archive::open(bytes, limits).map_err(|error| Failure::new(&name, error))?;
        Ok(Self {
            name,
            bytes: len,
            archive,
        })
    }

    /// Checks the saves within it as the file itself was checked.
    pub fn open(&self) -> Done<Save<'_>> {
        let container = self.archive.container();
        let in_file = |error| Failure::new(&self.name, error);
        let manifest = Manifest::read(container).map_err(in_file)?;
        let notes = manifest
            .as_ref()
            .map(|manifest| Notes::read(container, manifest, &self.archive.limits));
        let notes = notes.transpose().map_err(in_file)?.unwrap_or_default();
        let inner = manifest.iter().flat_map(|run| run.parts(&notes));
        let inner = inner.map(|part| {
            let (title, is_dead) = match part.holder {
                Holder::Level(name) => (format!("level {name}"), false),
                Holder::Transfer(name) => (format!("transfer to level {name}"), false),
                Holder::Traveller(it) => (format!("traveller {}", it.path), it.is_dead),
            };
            let failure = |cause: &dyn Display| {
                Failure::new(&self.name, format_args!("in the {title}: {cause}"))
            };
            let bytes = container
                .section(&part.section)
                .ok_or_else(|| failure(&"its section is missing"))?
                .bytes();
            let archive =
                Archive::open_part(bytes, &self.archive.limits).map_err(|error| failure(&error))?;
            Ok(Inner {
                traveller: match part.holder {
                    Holder::Traveller(it) => Some(it.path.clone()),
                    _ => None,
                },
                section: part.section,
                title,
                is_dead,
                archive,
            })
        });
        Ok(Save {
            name: &self.name,
            bytes: self.bytes,
            top: &self.archive,
            inner: inner.collect::<Done<_>>()?,
        })
    }
}

struct Inner<'a> {
    title: String,
    section: String,
    traveller: Option<String>,
    is_dead: bool,
    archive: Archive<'a>,
}

pub struct Save<'a> {
    pub name: &'a str,
    pub bytes: usize,
    pub top: &'a Archive<'a>,
    inner: Vec<Inner<'a>>,
}

/// The file's own save, or one within it.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub file: &'a str,
    /// Which level or traveller it is.
    pub title: Option<&'a str>,
    /// The section of the run that holds it.
    pub section: Option<&'a str>,
    /// The path of the traveller whose record it is.
    pub traveller: Option<&'a str>,
    pub is_dead: bool,
    pub archive: &'a Archive<'a>,
}

impl Save<'_> {
    pub fn top_part(&self) -> Part<'_> {
        Part {
            file: self.name,
            title: None,
            section: None,
            traveller: None,
            is_dead: false,
            archive: self.top,
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = Part<'_>> + Clone {
        let inner = self.inner.iter();
        let inner = inner.map(|it| Part {
            file: self.name,
            title: Some(&it.title),
            section: Some(&it.section),
            traveller: it.traveller.as_deref(),
            is_dead: it.is_dead,
            archive: &it.archive,
        });
        [self.top_part()].into_iter().chain(inner)
    }

    /// The frames before this one, if the file is a replay.
    pub fn replay(&self) -> Done<Option<replay::Reader>> {
        match replay::Reader::open(self.top) {
            Err(FormatError::NoReplay) => Ok(None),
            other => other
                .map(Some)
                .map_err(|error| Failure::new(self.name, error)),
        }
    }

    /// The game's own metadata.
    pub fn details(&self) -> Done<Option<Value>> {
        let details = self.top.metadata.details.as_ref();
        let details = details
            .map(|(encoding, bytes)| Decoder::new(encoding, bytes, |_| None).value(&|_| None));
        details.transpose().map_err(|error| {
            Failure::new(self.name, format_args!("in the header's details: {error}"))
        })
    }

    /// The sections that hold no objects or values: the game's own, a replay's, and any that this tool does not know.
    pub fn opaque_sections(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let is_read = |name: &str| {
            let folder = name.split_once('/').map_or(name, |(folder, _)| folder);
            ["world", "rkyv", "campaign"].contains(&folder)
                || Role::ALL.iter().any(|role| role.word() == folder)
        };
        let sections = self.top.container().sections();
        sections
            .filter(move |(name, _)| name.starts_with(RAW_PREFIX) || !is_read(name))
            .map(|(n, it)| (n, it.bytes()))
    }
}

impl<'a> Part<'a> {
    pub fn columns(self) -> impl Iterator<Item = Rows<'a>> {
        (0..self.archive.index().columns.len()).map(move |at| self.rows(at))
    }

    pub fn rows(self, column: usize) -> Rows<'a> {
        let column = self.archive.column(column);
        Rows {
            part: self,
            column,
            decoder: column.stored().decoder(),
            row: 0,
        }
    }

    /// The resources or the providers, by name.
    pub fn singles(self, role: Role) -> Done<Vec<(&'a str, Value)>> {
        let columns = self
            .columns()
            .filter(|rows| rows.column.entry.role == role && rows.column.entry.rows > 0);
        columns
            .map(|mut rows| Ok((rows.name(), rows.value(0)?)))
            .collect()
    }
}

/// Reads one column forwards.
pub struct Rows<'a> {
    part: Part<'a>,
    pub column: Column<'a>,
    decoder: Decoder<'a>,
    row: usize,
}

impl<'a> Rows<'a> {
    pub fn name(&self) -> &'a str {
        &self.column.entry.name
    }

    fn failure(&self, error: ValueError) -> Failure {
        let within = self
            .part
            .title
            .map(|title| format!(" of the {title}"))
            .unwrap_or_default();
        let (role, name) = (
            self.column.entry.role.to_native().word(),
            Escaped(self.name()),
        );
        Failure::new(
            self.part.file,
            format_args!("the {role} `{name}`{within} cannot be read: {error}"),
        )
    }

    /// A row that is not before the last one read.
    pub fn value(&mut self, row: usize) -> Done<Value> {
        let (archive, is_broken) = (self.part.archive, Cell::new(false));
        let path = |reference| {
            is_broken.set(is_broken.get() || archive.index().target(reference).is_none());
            archive.target_path(reference)
        };
        let value = (self.row..row)
            .try_for_each(|_| self.decoder.skip())
            .and_then(|()| self.decoder.value(&path));
        self.row = row + 1;
        let value = if is_broken.get() {
            Err(ValueError::new("a reference leads out of the save"))
        } else {
            value
        };
        value.map_err(|error| self.failure(error))
    }

    pub fn next(&mut self) -> Done<Value> {
        self.value(self.row)
    }

    /// The next row, in a form that can be written back.
    pub fn tree(&mut self) -> Done<Tree> {
        self.row += 1;
        self.decoder.tree().map_err(|error| self.failure(error))
    }

    pub fn trees(mut self) -> Done<Vec<Tree>> {
        (0..self.column.entry.rows.to_native())
            .map(|_| self.tree())
            .collect()
    }

    /// Reads every row, and checks that nothing is left over.
    pub fn check(mut self) -> Done<()> {
        (0..self.column.entry.rows.to_native()).try_for_each(|_| self.next().map(drop))?;
        self.decoder.finish().map_err(|error| self.failure(error))
    }
}
