//! Changes a save with no game code: its values, its objects, and what is left of it after damage.
//!
//! A [`Document`] is an owned copy of a save. `remove` takes objects and columns out of one, `run` takes out the parts
//! of a run, and `salvage` builds one from a damaged file.
//!
//! It uses `archive` and `container` to read and write, the types of `index` and `run`, and `values` to find the ends
//! of rows and their references. It works on bytes in memory, runs none of the game's code and does no I/O.

mod remove;
mod run;
mod salvage;

use ahash::AHashMap;
use rkyv::rancor;

pub use self::salvage::salvage;
use crate::container::Writer;
use crate::index::{self, Encoding, Index, IndexNotes, Label, NO_PATH, Outsider, Segment};
use crate::values::ValueError;
use crate::{Archive, FormatError, Metadata, Path, SaveKind, replay};

/// How a list of losses names a save's replay or history.
const LOST_FRAMES: &str = "the earlier frames that were stored with it";

/// One save, held so that it can be changed. The saves within a run are sections like any others.
pub struct Document {
    version: u32,
    /// Whether it is written [guarded](Writer::is_guarded).
    is_guarded: bool,
    metadata: Metadata,
    index: Index,
    notes: IndexNotes,
    /// All sections but the index and its notes, in file order.
    sections: Vec<OwnedSection>,
    /// Each section's position in `sections`, by its name.
    positions: AHashMap<String, usize>,
    /// What the changes have made it drop besides, in words for the user.
    pub lost: Vec<String>,
}

/// One section of a [`Document`].
struct OwnedSection {
    name: String,
    /// Its content, unpacked. It is `None` once the section has been removed, so that the others keep their positions.
    bytes: Option<Vec<u8>>,
    /// Whether it is to be compressed again when it is written.
    is_packed: bool,
}

/// How a list of losses names the rkyv archives of the column `name`.
fn lost_archives(name: &str) -> String {
    format!("the copy of `{name}` that is read in place, which a load does not need")
}

/// Turns an error in reading or writing values into one about the save.
fn invalid_value(error: ValueError) -> FormatError {
    FormatError::invalid(error.to_string())
}

impl Document {
    /// A document with an empty index and no sections.
    fn empty(version: u32, metadata: Metadata) -> Self {
        Self {
            version,
            is_guarded: false,
            metadata,
            index: Index::default(),
            notes: IndexNotes::default(),
            sections: Vec::new(),
            positions: AHashMap::default(),
            lost: Vec::new(),
        }
    }

    /// Copies a save.
    pub fn of(archive: &Archive<'_>) -> Self {
        let container = archive.container();
        let mut document = Self {
            is_guarded: container.is_guarded(),
            index: rkyv::deserialize::<_, rancor::Failure>(archive.index())
                .expect("it has been checked"),
            notes: archive.notes.clone(),
            ..Self::empty(container.version(), archive.metadata.clone())
        };
        for (name, section) in container.sections() {
            document.add_section(name, section.bytes().to_vec(), container.is_packed(name));
        }
        document
    }

    /// Adds a section whose name is new. The index and its notes are left out, since `to_bytes` writes those from their
    /// fields.
    fn add_section(&mut self, name: &str, bytes: Vec<u8>, is_packed: bool) {
        if name != index::SECTION && name != index::NOTES {
            self.positions.insert(name.to_owned(), self.sections.len());
            self.sections.push(OwnedSection {
                name: name.to_owned(),
                bytes: Some(bytes),
                is_packed,
            });
        }
    }

    /// The content of a section, unless it is missing or has been removed.
    fn section(&self, name: &str) -> Option<&[u8]> {
        self.sections[*self.positions.get(name)?].bytes.as_deref()
    }

    /// Removes a section, and gives its content.
    fn take_section(&mut self, name: &str) -> Option<Vec<u8>> {
        self.sections[*self.positions.get(name)?].bytes.take()
    }

    /// Replaces or adds a section.
    pub fn set_section(&mut self, name: &str, bytes: Vec<u8>) {
        match self.positions.get(name) {
            Some(&at) => self.sections[at].bytes = Some(bytes),
            None => self.add_section(name, bytes, false),
        }
    }

    /// Removes all sections whose names start with `prefix`. Returns whether there were any.
    fn remove_folder(&mut self, prefix: &str) -> bool {
        let mut had_any = false;
        for section in &mut self.sections {
            if section.name.starts_with(prefix) {
                had_any |= section.bytes.take().is_some();
            }
        }
        had_any
    }

    /// Drops the save's replay or history, and leaves only its own frame.
    pub fn forget_frames(&mut self) {
        // With no kind in the metadata, a reader tells it from the sections.
        if self.metadata.extras.kind == Some(SaveKind::Replay) {
            self.metadata.extras.kind = None;
        }
        if self.remove_folder(replay::PREFIX) {
            self.lost.push(LOST_FRAMES.to_owned());
        }
    }

    /// Drops the rkyv archives of a column whose rows have changed. Only the game's own type could write them anew.
    fn forget_archives(&mut self, column: usize) {
        let entry = &self.index.columns[column];
        let section = entry.role.in_place_section(&entry.name);
        let lost = lost_archives(&entry.name);
        if self.take_section(&section).is_some() {
            self.lost.push(lost);
        }
    }

    /// Gives a column other bytes for as many rows as it has. Those in `changed` no longer hold what the level or the
    /// prefab built, so a load will take them as they are.
    pub fn set_rows(
        &mut self,
        column: usize,
        (encoding, bytes): (Encoding, Vec<u8>),
        changed: &[usize],
    ) {
        let entry = &mut self.index.columns[column];
        entry.encoding = encoding;
        for row in changed {
            // Bits past the end of the list are clear already.
            if let Some(bits) = entry.untouched.get_mut(row / 8) {
                *bits &= !(1 << (row % 8));
            }
        }
        let section = entry.role.section(&entry.name);
        self.set_section(&section, bytes);
        if !changed.is_empty() {
            self.forget_archives(column);
        }
    }

    /// Adds targets for new references, which get the next numbers in order. A path stands for an object in another
    /// part of the run, and `None` for a reference to nothing.
    pub fn add_outsiders(&mut self, paths: &[Option<Path>]) {
        // Each path needs a handle that no other outsider has. The highest handle is hecs' own for nothing, and those
        // just below it are never live, so they are given out downwards.
        let made_up = self
            .index
            .outsiders
            .iter()
            .map(|outsider| outsider.handle)
            .filter(|handle| *handle >= u64::MAX << 31);
        let lowest = made_up.fold(u64::MAX, u64::min);
        for (path, step) in paths.iter().zip(1..) {
            let outsider = match path {
                Some(path) => Outsider {
                    handle: lowest - step,
                    path: self.add_path(path),
                },
                None => Outsider {
                    handle: u64::MAX,
                    path: NO_PATH,
                },
            };
            self.index.outsiders.push(outsider);
        }
    }

    /// Adds a path and all its ancestors to the index, even if it has them already. Returns the path's number.
    fn add_path(&mut self, path: &Path) -> u32 {
        let steps: Vec<&Path> = path.ancestors().collect();
        let mut parent = NO_PATH;
        // From the top down, since a parent must come before its children.
        for step in steps.into_iter().rev() {
            let label = step.label();
            self.index.labels.push(Label {
                text: label.text.to_string(),
                generated: label.generated,
            });
            self.index.paths.push(Segment {
                parent,
                label: self.index.labels.len() as u32 - 1,
                number: step.number(),
            });
            parent = self.index.paths.len() as u32 - 1;
        }
        parent
    }

    /// The file, in the format version that it had.
    ///
    /// # Errors
    /// If its header or index would take 2 GiB or more.
    pub fn to_bytes(&self) -> Result<Vec<u8>, FormatError> {
        let is_packed = |name: &str| {
            self.positions
                .get(name)
                .is_some_and(|&at| self.sections[at].is_packed)
        };
        let mut writer = Writer::new(&self.metadata.to_bytes().map_err(invalid_value)?, 0);
        writer.version = self.version;
        writer.is_guarded = self.is_guarded;
        writer.compress = &is_packed;
        for section in &self.sections {
            if let Some(bytes) = &section.bytes {
                writer.section(&section.name, |out| out.extend_from_slice(bytes));
            }
        }
        self.notes
            .write(&mut writer)
            .and_then(|()| self.index.write(&mut writer))
            .map_err(invalid_value)?;
        Ok(writer.finish())
    }
}
