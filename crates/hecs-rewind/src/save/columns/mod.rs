//! The first stage of a load: brings a save's columns up to date with the game's updates.
//!
//! Renames and discards happen here, splits and merges in `combine`, and new versions in `migrate`. Each ends in an
//! ordinary column of stored bytes, so the later stages need not know what happened.
//!
//! It uses `registry` and the format crate. It runs the game's migrations and serde code, touches no world, and does no
//! I/O.

mod combine;
mod migrate;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;
use hecs_rewind_format::index::{ArchivedIndex, Encoding, Role, bit};
use hecs_rewind_format::values::{Shapes, StoredRows};
use hecs_rewind_format::{Archive, Path};

use super::ranges::Owners;
use crate::registry::{KEY, RowError, Step, Updates};
use crate::{Error, Registry, Report, Subject};

/// A save, and the game that reads it.
#[derive(Clone, Copy)]
pub(super) struct LoadInput<'a> {
    pub registry: &'a Registry,
    pub archive: &'a Archive<'a>,
}

/// A column as today's game would have saved it. It borrows from the archive unless an update has rewritten it.
pub(super) struct SavedColumn<'a> {
    pub role: Role,
    pub name: String,
    pub version: u32,
    /// For a type that has its own rkyv archive, a hash of the layout that it was saved with.
    pub fingerprint: Option<u64>,
    pub encoding: Cow<'a, Encoding>,
    bytes: Cow<'a, [u8]>,
    /// It gives the handles behind stored references.
    index: &'a ArchivedIndex,
    /// For each row its object, or for a prefab its instance. A resource or provider has one row, and 0 for that.
    pub owners: Owners,
    /// A bit for each row whose value the player left as it was built.
    pub untouched: Vec<u8>,
    /// A bit for each row whose object was built without the component.
    pub added: Vec<u8>,
    /// The objects that were built with the component, and have lost it.
    pub removed: Vec<u32>,
    /// A hash of the values that the level gave this component when the save was made.
    pub level_hash: Option<u64>,
}

impl<'a> SavedColumn<'a> {
    /// The column of a component that no object has.
    fn without_rows(name: &str, index: &'a ArchivedIndex) -> Self {
        Self {
            role: Role::Component,
            name: name.to_owned(),
            version: 1,
            fingerprint: None,
            encoding: Cow::Owned(Encoding::Shaped(Shapes::default())),
            bytes: Cow::Borrowed(&[]),
            index,
            owners: Owners::default(),
            untouched: Vec::new(),
            added: Vec::new(),
            removed: Vec::new(),
            level_hash: None,
        }
    }

    /// The rows, ready for a codec to read.
    pub fn stored(&self) -> StoredRows<'_> {
        StoredRows {
            encoding: &self.encoding,
            bytes: &self.bytes,
            rows: self.owners.len(),
            index: self.index,
        }
    }

    pub fn subject(&self, path: Option<Path>) -> Subject {
        Subject::new(self.role, &self.name, path)
    }

    /// Whether it says nothing at all: it has no rows, and no object has lost the component.
    pub fn is_empty(&self) -> bool {
        self.owners.is_empty() && self.removed.is_empty()
    }
}

/// A save's columns after all updates. Every later stage of a load reads values from here, and not from the archive.
pub(super) struct SavedColumns<'a> {
    /// By the word of their role and their name, so that reports come out in one order.
    columns: BTreeMap<(&'static str, String), SavedColumn<'a>>,
    /// The updates that the save does not reflect yet, with their positions among all.
    pub steps: Vec<(usize, &'a Step)>,
    pub input: LoadInput<'a>,
    /// What the updates did, as the start of a load's report.
    pub report: Report,
}

/// What a rename does if the save has data under the new name too.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OnClash {
    Replace,
    /// It is an error, unless the renamed column is empty.
    Fail,
}

impl<'a> SavedColumns<'a> {
    /// Takes the columns of the given roles.
    pub fn new(input: LoadInput<'a>, roles: &[Role]) -> Result<Self, Error> {
        Self::picking(input, |column| roles.contains(&column.role))
    }

    /// Takes only the column of [`Key`](crate::Key)s, which is all that is needed to tell objects apart.
    pub fn only_keys(input: LoadInput<'a>) -> Result<Self, Error> {
        let name = &input.registry.components()[KEY].name;
        Self::picking(input, |column| {
            column.role == Role::Component && column.name == *name
        })
    }

    /// Takes the columns that `pick` chooses by their saved names, and brings them up to date.
    fn picking(
        input: LoadInput<'a>,
        pick: impl Fn(&SavedColumn<'_>) -> bool,
    ) -> Result<Self, Error> {
        let reflected = input.archive.index().updates.iter();
        let updates = input.registry.updates();
        let mut saved = Self {
            columns: BTreeMap::new(),
            steps: updates.pending(reflected.map(|hash| hash.to_native())),
            input,
            report: Report::default(),
        };
        let mut report = Report::default();
        saved.read_directory(input);
        saved.columns.retain(|_, column| pick(column));
        saved.apply_steps(&mut report)?;
        // Versions come last, since they are registered under today's names.
        for column in saved.columns.values_mut() {
            if !column.owners.is_empty() {
                input.migrate(column, &mut report)?;
            }
        }
        Ok(Self { report, ..saved })
    }

    /// Applies the pending renames, discards, splits and merges, in the order in which the game declared them.
    fn apply_steps(&mut self, report: &mut Report) -> Result<(), Error> {
        let input = self.input;
        // The components that a split or a merge has read. They stay until the end, as several steps can read one.
        let mut consumed: Vec<&str> = Vec::new();
        for (at, step) in self.steps.clone() {
            match step {
                Step::Rename { role, from, to } => {
                    // The name of a consumed component is free to be used again. The column that gets it must then not
                    // be removed below.
                    let was_consumed = *role == Role::Component
                        && consumed.extract_if(.., |name| name == to).count() > 0;
                    let on_clash = if was_consumed {
                        OnClash::Replace
                    } else {
                        OnClash::Fail
                    };
                    self.rename(*role, from, to, on_clash)?;
                }
                Step::Discard { role, name } => self
                    .columns
                    .retain(|_, column| (column.role, &column.name) != (*role, name)),
                Step::Combine(combine) => consumed.extend(self.combine(at, combine, report)?),
                // These are about paths, and are left to the matching.
                Step::Redirect { .. } => {}
            }
        }
        // One that is still registered is loaded as well. Any other must not be carried along as unknown.
        for name in consumed {
            if input.registry.saved_as(Role::Component, name).is_none() {
                self.columns
                    .remove(&(Role::Component.word(), name.to_owned()));
            }
        }
        Ok(())
    }

    /// By object: whether the player has changed, added or removed any of its components.
    pub fn touched(&self) -> Vec<bool> {
        let mut touched = vec![false; self.input.archive.index().ids.len()];
        for column in self.of(Role::Component) {
            for (objects, first_row) in column.owners.ranges() {
                for (row, object) in (first_row..).zip(objects) {
                    if !bit(&column.untouched, row) {
                        touched[object as usize] = true;
                    }
                }
            }
            for &object in &column.removed {
                touched[object as usize] = true;
            }
        }
        touched
    }

    /// Adds every column as it is stored.
    fn read_directory(&mut self, input: LoadInput<'a>) {
        let index = input.archive.index();
        let notes = &input.archive.notes;
        // A part of a run only names the components that nobody had.
        for name in &notes.unused {
            self.insert(SavedColumn::without_rows(name, index));
        }
        for at in 0..index.columns.len() {
            let column = input.archive.column(at);
            let entry = column.entry;
            let role = column.entry.role.to_native();
            self.insert(SavedColumn {
                role,
                name: entry.name.to_string(),
                version: entry.version.to_native(),
                fingerprint: entry.fingerprint.as_ref().map(|hash| hash.to_native()),
                encoding: Cow::Borrowed(column.encoding),
                bytes: Cow::Borrowed(column.section.bytes()),
                index,
                owners: match role {
                    Role::Component => Owners::from_ranges(entry.objects.iter().map(|range| {
                        let start = range.start.to_native();
                        start..start + range.len.to_native()
                    })),
                    Role::Resource | Role::Provider => Owners::from_iter([0]),
                    Role::Prefab => input.archive.instances(at).iter().copied().collect(),
                },
                untouched: entry.untouched.to_vec(),
                added: entry.added.to_vec(),
                removed: entry
                    .removed
                    .iter()
                    .map(|object| object.to_native())
                    .collect(),
                level_hash: notes.level_hashes.get(at).copied(),
            });
        }
    }

    fn insert(&mut self, column: SavedColumn<'a>) {
        self.columns
            .insert((column.role.word(), column.name.clone()), column);
    }

    fn rename(&mut self, role: Role, from: &str, to: &str, on_clash: OnClash) -> Result<(), Error> {
        let is_taken = on_clash == OnClash::Fail
            && self.get(role, to).is_some_and(|column| !column.is_empty());
        if role == Role::Prefab {
            // Two prefabs can become one. Their columns are only ever iterated, so each keeps its own place.
            for column in self.columns.values_mut() {
                if column.role == role && column.name == from {
                    to.clone_into(&mut column.name);
                }
            }
        } else if let Some(column) = self.columns.remove(&(role.word(), from.to_owned())) {
            if !is_taken {
                self.insert(SavedColumn {
                    name: to.to_owned(),
                    ..column
                });
            } else if !column.is_empty() {
                let cause = format!(
                    "it is renamed to `{to}`, which the save holds too; discard or merge one of them"
                );
                return Err(Error::Decode {
                    subject: column.subject(None),
                    cause: cause.into(),
                });
            }
        }
        Ok(())
    }

    /// The column with this name today. It is not for prefabs, whose columns stay under their saved names; use
    /// [`of`](Self::of).
    pub fn get(&self, role: Role, name: &str) -> Option<&SavedColumn<'a>> {
        self.columns.get(&(role.word(), name.to_owned()))
    }

    pub fn of(&self, role: Role) -> impl Iterator<Item = &SavedColumn<'a>> {
        self.columns
            .values()
            .filter(move |column| column.role == role)
    }

    /// The [`Key`](crate::Key) of each object that has one.
    pub fn keys(&self) -> Result<AHashMap<u32, Arc<str>>, Error> {
        let name = &self.input.registry.components()[KEY].name;
        let Some(column) = self.get(Role::Component, name) else {
            return Ok(AHashMap::default());
        };
        let mut decoder = column.stored().decoder();
        let keys = column
            .owners
            .iter()
            .enumerate()
            .map(|(row, object)| match decoder.row() {
                Ok(key) => Ok((object, key)),
                Err(error) => Err(self.input.decode_error(column, (Some(row), error.into()))),
            });
        keys.collect()
    }

    /// Today's name for a prefab in the save. A discarded one keeps its name here, so that it is not taken for whatever
    /// the level has in its place.
    pub fn prefab_now<'n>(&'n self, name: &'n str) -> &'n str {
        self.name_now(Role::Prefab, name).unwrap_or(name)
    }

    /// [`prefab_now`](Self::prefab_now) for each column of the index.
    pub fn prefab_names(&self) -> Vec<&str> {
        let columns = self.input.archive.index().columns.iter();
        columns
            .map(|column| self.prefab_now(&column.name))
            .collect()
    }

    /// Today's name for a name in the save, or nothing if it has been discarded.
    pub fn name_now<'n>(&'n self, role: Role, name: &'n str) -> Option<&'n str> {
        Updates::name_after(self.steps.iter().map(|(_, step)| *step), role, name)
    }
}

impl LoadInput<'_> {
    /// The error for a value that could not be read. Its path is the one in the save, before any redirect.
    pub(super) fn decode_error(&self, column: &SavedColumn<'_>, error: RowError) -> Error {
        let (row, cause) = error;
        let index = self.archive.index();
        let path = row
            .map(|row| column.owners.of(row) as usize)
            .and_then(|owner| match column.role {
                Role::Component => Some(self.archive.path(&index.segments[owner])),
                Role::Prefab => self
                    .archive
                    .shared_path(index.instances[owner].path.to_native())
                    .cloned(),
                Role::Resource | Role::Provider => None,
            });
        Error::Decode {
            subject: column.subject(path),
            cause,
        }
    }
}
