//! A save file, and the saves within it. A run holds one for each level and traveller.
//!
//! A [`File`] owns the bytes. Opening it gives a [`Save`], which lists its [`Part`]s, and each of those has a
//! [`ColumnReader`] for each column. This module uses `failure` and `input`, and reads the file only in [`File::read`].

use std::cell::Cell;
use std::fmt::Display;

use hecs_rewind_format::index::{RAW_PREFIX, Role};
use hecs_rewind_format::run::{Holder, Manifest, RunNotes};
use hecs_rewind_format::values::{Decoder, Tree, Value, ValueError};
use hecs_rewind_format::{Archive, Column, Escaped, FormatError, Limits, replay};

use crate::failure::{Failure, Result};
use crate::input::{is_recording, read_bytes};

/// A file whose checksums and index have passed.
pub struct File {
    /// What errors call it.
    name: String,
    /// Its size as stored.
    bytes: usize,
    archive: Archive<'static>,
}

impl File {
    pub fn read(path: &std::path::Path, limits: &Limits) -> Result<Self> {
        if is_recording(path) {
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

    /// Opens bytes that are already in memory.
    pub fn new(name: String, bytes: Vec<u8>, limits: &Limits) -> Result<Self> {
        let len = bytes.len();
        let archive = Archive::open(bytes, limits).map_err(|error| Failure::new(&name, error))?;
        Ok(Self {
            name,
            bytes: len,
            archive,
        })
    }

    /// Opens the saves within a run, and checks each as the file itself was checked.
    pub fn open(&self) -> Result<Save<'_>> {
        let container = self.archive.container();
        let in_file = |error| Failure::new(&self.name, error);
        let manifest = Manifest::read(container).map_err(in_file)?;
        let notes = manifest
            .as_ref()
            .map(|manifest| RunNotes::read(container, manifest, &self.archive.limits));
        let notes = notes.transpose().map_err(in_file)?.unwrap_or_default();
        let mut inner = Vec::new();
        for part in manifest.iter().flat_map(|run| run.parts(&notes)) {
            let (title, traveller) = match part.holder {
                Holder::Level(name) => (format!("level {name}"), None),
                Holder::Transfer(name) => (format!("transfer to level {name}"), None),
                Holder::Traveller(traveller) => {
                    (format!("traveller {}", traveller.path), Some(traveller))
                }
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
            inner.push(OpenPart {
                title,
                section: part.section,
                traveller: traveller.map(|traveller| traveller.path.clone()),
                is_dead: traveller.is_some_and(|traveller| traveller.is_dead),
                archive,
            });
        }
        Ok(Save {
            name: &self.name,
            bytes: self.bytes,
            top: &self.archive,
            inner,
        })
    }
}

/// Owns what the [`Part`] for one level or traveller borrows.
struct OpenPart<'a> {
    title: String,
    section: String,
    traveller: Option<String>,
    is_dead: bool,
    archive: Archive<'a>,
}

/// A file with all its parts open. The commands take this.
pub struct Save<'a> {
    pub name: &'a str,
    pub bytes: usize,
    /// The file's own save.
    pub top: &'a Archive<'a>,
    /// Empty unless the file is a run.
    inner: Vec<OpenPart<'a>>,
}

/// One level or traveller of a run. The file's own save is treated as one more part, so that the commands need not tell
/// a plain save from a run.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    /// The file's name, for errors.
    pub file: &'a str,
    /// Which level or traveller it is. The file's own save has no title.
    pub title: Option<&'a str>,
    /// The section of the run that holds it. The file's own save has none.
    pub section: Option<&'a str>,
    /// The path of the traveller whose record it is.
    pub traveller: Option<&'a str>,
    /// Whether it is the record of a traveller that has died.
    pub is_dead: bool,
    pub archive: &'a Archive<'a>,
}

impl Save<'_> {
    /// The file's own save, which has the resources and providers.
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

    /// The file's own save, and then those within it.
    pub fn parts(&self) -> impl Iterator<Item = Part<'_>> + Clone {
        let inner = self.inner.iter().map(|part| Part {
            file: self.name,
            title: Some(&part.title),
            section: Some(&part.section),
            traveller: part.traveller.as_deref(),
            is_dead: part.is_dead,
            archive: &part.archive,
        });
        [self.top_part()].into_iter().chain(inner)
    }

    /// The frames before this one, if the file is a replay.
    pub fn replay(&self) -> Result<Option<replay::Reader>> {
        match replay::Reader::open(self.top) {
            Err(FormatError::NoReplay) => Ok(None),
            other => other
                .map(Some)
                .map_err(|error| Failure::new(self.name, error)),
        }
    }

    /// The game's own metadata.
    pub fn details(&self) -> Result<Option<Value>> {
        let details = self.top.metadata.details.as_ref();
        // The header has no objects, so a reference in it has no target.
        let details = details
            .map(|(encoding, bytes)| Decoder::new(encoding, bytes, |_| None).value(&|_| None));
        details.transpose().map_err(|error| {
            Failure::new(self.name, format_args!("in the header's details: {error}"))
        })
    }

    /// The sections that hold no objects or values: the game's own, a replay's, and any that this tool does not know.
    pub fn opaque_sections(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let is_understood = |name: &str| {
            let folder = name.split_once('/').map_or(name, |(folder, _)| folder);
            ["world", "rkyv", "campaign"].contains(&folder)
                || Role::ALL.iter().any(|role| role.word() == folder)
        };
        let sections = self.top.container().sections();
        sections
            .filter(move |(name, _)| name.starts_with(RAW_PREFIX) || !is_understood(name))
            .map(|(name, section)| (name, section.bytes()))
    }
}

/// Where one value is within a part.
#[derive(Clone, Copy)]
pub struct ValueAt {
    pub column: usize,
    pub row: usize,
}

impl<'a> Part<'a> {
    /// Where the components of each object are, by the object's number.
    pub fn components_by_object(self) -> Vec<Vec<ValueAt>> {
        let index = self.archive.index();
        let mut by_object = vec![Vec::new(); index.ids.len()];
        for (column, entry) in index.columns.iter().enumerate() {
            if entry.role == Role::Component {
                for (row, object) in entry.owners().enumerate() {
                    by_object[object as usize].push(ValueAt { column, row });
                }
            }
        }
        by_object
    }

    /// A reader for each column.
    pub fn columns(self) -> impl Iterator<Item = ColumnReader<'a>> {
        (0..self.archive.index().columns.len()).map(move |at| self.reader(at))
    }

    /// A reader at the first row of one column.
    pub fn reader(self, column: usize) -> ColumnReader<'a> {
        let column = self.archive.column(column);
        ColumnReader {
            part: self,
            column,
            decoder: column.stored().decoder(),
            row: 0,
        }
    }

    /// The resources or the providers, by name.
    pub fn globals(self, role: Role) -> Result<Vec<(&'a str, Value)>> {
        let columns = self
            .columns()
            .filter(|reader| reader.column.entry.role == role && reader.column.entry.rows > 0);
        columns
            .map(|mut reader| Ok((reader.name(), reader.value(0)?)))
            .collect()
    }
}

/// Decodes one column's values. It can only go forwards, since where a row starts shows only by reading those before
/// it.
pub struct ColumnReader<'a> {
    part: Part<'a>,
    pub column: Column<'a>,
    decoder: Decoder<'a>,
    /// The row that the decoder stands at.
    row: usize,
}

impl<'a> ColumnReader<'a> {
    pub fn name(&self) -> &'a str {
        &self.column.entry.name
    }

    /// Adds the file, the part and the column to an error.
    fn failure(&self, error: ValueError) -> Failure {
        let within = self
            .part
            .title
            .map(|title| format!(" of the {title}"))
            .unwrap_or_default();
        let role = self.column.entry.role.to_native().word();
        let name = Escaped(self.name());
        Failure::new(
            self.part.file,
            format_args!("the {role} `{name}`{within} cannot be read: {error}"),
        )
    }

    /// Skips to a row and decodes it, with references as paths. It must come after the last row that was read.
    pub fn value(&mut self, row: usize) -> Result<Value> {
        let archive = self.part.archive;
        // To the decoder, a number that means nothing looks like a target with no path. So it is noted here.
        let has_bad_reference = Cell::new(false);
        let path_of = |reference| {
            if archive.index().target(reference).is_none() {
                has_bad_reference.set(true);
            }
            archive.target_path(reference)
        };
        let value = (self.row..row)
            .try_for_each(|_| self.decoder.skip())
            .and_then(|()| self.decoder.value(&path_of));
        self.row = row + 1;
        if has_bad_reference.get() {
            return Err(self.failure(ValueError::new("a reference leads out of the save")));
        }
        value.map_err(|error| self.failure(error))
    }

    pub fn next(&mut self) -> Result<Value> {
        self.value(self.row)
    }

    /// The next row, in a form that can be written back.
    pub fn tree(&mut self) -> Result<Tree> {
        self.row += 1;
        self.decoder.tree().map_err(|error| self.failure(error))
    }

    /// All rows, in a form that can be written back. None may have been read yet.
    pub fn trees(mut self) -> Result<Vec<Tree>> {
        (0..self.column.entry.rows.to_native())
            .map(|_| self.tree())
            .collect()
    }

    /// Reads every row, and checks that nothing is left over.
    pub fn check(mut self) -> Result<()> {
        for _ in 0..self.column.entry.rows.to_native() {
            self.next()?;
        }
        self.decoder.finish().map_err(|error| self.failure(error))
    }
}
