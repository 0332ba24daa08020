//! Changes a save with no game code: its values, its objects, and what is left of it after damage.

mod remove;
mod run;
mod salvage;

use ahash::AHashMap;
use rkyv::rancor;

pub use self::salvage::salvage;
use crate::container::Writer;
use crate::index::{self, Encoding, Index, Label, NO_PATH, Notes, Outsider, Segment};
use crate::values::ValueError;
use crate::{Archive, FormatError, Metadata, Path, SaveKind, replay};

const FRAMES: &str = "the earlier frames that were stored with it";

/// One save, held so that it can be changed. The saves within a run are sections like any others.
pub struct Document {
    version: u32,
    is_guarded: bool,
    metadata: Metadata,
    index: Index,
    notes: Notes,
    /// All but the index and its notes.
    sections: Vec<Section>,
    /// By name: the position of each of those.
    positions: AHashMap<String, usize>,
    /// What the changes have cost besides, in words.
    pub lost: Vec<String>,
}

struct Section {
    name: String,
    /// Nothing once it has been removed.
    bytes: Option<Vec<u8>>,
    is_packed: bool,
}

fn archives_of(name: &str) -> String {
    format!("the copy of `{name}` that is read in place, which a load does not need")
}

fn unwritable(error: ValueError) -> FormatError {
    FormatError::invalid(error.to_string())
}

impl Document {
    fn empty(version: u32, metadata: Metadata) -> Self {
        let (index, notes, sections, positions, lost) = Default::default();
        Self {
            version,
            is_guarded: false,
            metadata,
            index,
            notes,
            sections,
            positions,
            lost,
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

    fn add_section(&mut self, name: &str, bytes: Vec<u8>, is_packed: bool) {
        if name != index::SECTION && name != index::NOTES {
            self.positions.insert(name.to_owned(), self.sections.len());
            self.sections.push(Section {
                name: name.to_owned(),
                bytes: Some(bytes),
                is_packed,
            });
        }
    }

    fn section(&self, name: &str) -> Option<&[u8]> {
        self.sections[*self.positions.get(name)?].bytes.as_deref()
    }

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

    /// Returns whether there was any section whose name starts so.
    fn remove_folder(&mut self, prefix: &str) -> bool {
        let within = self
            .sections
            .iter_mut()
            .filter(|it| it.name.starts_with(prefix));
        within.filter_map(|it| it.bytes.take()).count() > 0
    }

    /// Leaves only the save's own frame.
    pub fn forget_frames(&mut self) {
        self.metadata
            .extras
            .kind
            .take_if(|kind| *kind == SaveKind::Replay);
        if self.remove_folder(replay::PREFIX) {
            self.lost.push(FRAMES.to_owned());
        }
    }

    /// Only the game's own type could write a column's archives anew.
    fn forget_archives(&mut self, column: usize) {
        let entry = &self.index.columns[column];
        let (section, lost) = (
            entry.role.in_place_section(&entry.name),
            archives_of(&entry.name),
        );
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
            if let Some(marks) = entry.untouched.get_mut(row / 8) {
                *marks &= !(1 << (row % 8));
            }
        }
        let section = entry.role.section(&entry.name);
        self.set_section(&section, bytes);
        if !changed.is_empty() {
            self.forget_archives(column);
        }
    }

    /// Makes room for references to objects of other parts of the run, or with no path to nothing. They get the next numbers.
    pub fn add_outsiders(&mut self, paths: &[Option<Path>]) {
        // The highest handle is hecs' own for nothing, and those just below it are never live.
        let made_up = self
            .index
            .outsiders
            .iter()
            .map(|it| it.handle)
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

    fn add_path(&mut self, path: &Path) -> u32 {
        let steps: Vec<&Path> = path.ancestors().collect();
        steps.into_iter().rev().fold(NO_PATH, |parent, step| {
            let (label, paths) = (step.label(), &mut self.index.paths);
            self.index.labels.push(Label {
                text: label.text.to_string(),
                generated: label.generated,
            });
            paths.push(Segment {
                parent,
                label: self.index.labels.len() as u32 - 1,
                number: step.number(),
            });
            paths.len() as u32 - 1
        })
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
        let mut writer = Writer::new(&self.metadata.to_bytes().map_err(unwritable)?, 0);
        (writer.version, writer.is_guarded, writer.compress) =
            (self.version, self.is_guarded, &is_packed);
        for Section { name, bytes, .. } in &self.sections {
            bytes
                .iter()
                .for_each(|bytes| writer.section(name, |out| out.extend_from_slice(bytes)));
        }
        self.notes
            .write(&mut writer)
            .and_then(|()| self.index.write(&mut writer))
            .map_err(unwritable)?;
        Ok(writer.finish())
    }
}
