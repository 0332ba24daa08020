//! Brings a save's columns up to date: renamed, split, merged and migrated.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ahash::AHashMap;
use hecs_rewind_format::index::{ArchivedIndex, Encoding, Role, bit, set_bit};
use hecs_rewind_format::values::{Shapes, StoredRows};
use hecs_rewind_format::{Archive, Path};

use super::runs::Owners;
use crate::registry::{Combine, Erased, Form, KEY, RowError, Step};
use crate::save::Migrated;
use crate::{Error, Registry, Report, Subject};

/// A save, and the game that reads it.
#[derive(Clone, Copy)]
pub(super) struct Input<'a> {
    pub registry: &'a Registry,
    pub archive: &'a Archive<'a>,
}

/// A column as today's game would have saved it.
pub(super) struct SavedColumn<'a> {
    pub role: Role,
    pub name: String,
    pub version: u32,
    pub fingerprint: Option<u64>,
    pub encoding: Cow<'a, Encoding>,
    bytes: Cow<'a, [u8]>,
    index: &'a ArchivedIndex,
    /// For each row its object, or for a prefab its instance. A resource or provider has one row, and 0 for that.
    pub owners: Owners,
    pub untouched: Vec<u8>,
    pub added: Vec<u8>,
    pub removed: Vec<u32>,
    /// Of the values that the level gave this component when the save was made.
    pub level_hash: Option<u64>,
}

impl<'a> SavedColumn<'a> {
    /// That of a component.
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

    pub fn is_empty(&self) -> bool {
        self.owners.is_empty() && self.removed.is_empty()
    }
}

pub(super) struct SavedColumns<'a> {
    /// By the word of their role and their name, so that reports come out in one order.
    columns: BTreeMap<(&'static str, String), SavedColumn<'a>>,
    /// The updates that the save does not reflect yet, with their positions among all.
    pub steps: Vec<(usize, &'a Step)>,
    pub input: Input<'a>,
    /// What the updates did, as the start of a load's report.
    pub report: Report,
}

impl<'a> SavedColumns<'a> {
    /// Takes the columns of the given roles.
    pub fn new(input: Input<'a>, roles: &[Role]) -> Result<Self, Error> {
        Self::picking(input, |column| roles.contains(&column.role))
    }

    /// Takes only what tells objects apart.
    pub fn only_keys(input: Input<'a>) -> Result<Self, Error> {
        let name = &input.registry.components()[KEY].name;
        Self::picking(input, |it| it.role == Role::Component && it.name == *name)
    }

    fn picking(input: Input<'a>, pick: impl Fn(&SavedColumn<'_>) -> bool) -> Result<Self, Error> {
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
        let mut inputs: Vec<&str> = Vec::new();
        for (at, step) in saved.steps.clone() {
            match step {
                Step::Rename { role, from, to } => {
                    let was_used_up = *role == Role::Component
                        && inputs.extract_if(.., |name| name == to).count() > 0;
                    saved.rename(*role, from, to, was_used_up)?;
                }
                Step::Discard { role, name } => saved
                    .columns
                    .retain(|_, it| (it.role, &it.name) != (*role, name)),
                Step::Combine(combine) => {
                    inputs.extend(saved.combine(input, at, combine, &mut report)?)
                }
                _ => {}
            }
        }
        for name in inputs
            .into_iter()
            .filter(|name| input.registry.saved_as(Role::Component, name).is_none())
        {
            saved
                .columns
                .remove(&(Role::Component.word(), name.to_owned()));
        }
        for column in saved
            .columns
            .values_mut()
            .filter(|column| !column.owners.is_empty())
        {
            input.migrate(column, &mut report)?;
        }
        Ok(Self { report, ..saved })
    }

    /// By object: whether the player has changed, added or removed any of its components.
    pub fn touched(&self) -> Vec<bool> {
        let mut touched = vec![false; self.input.archive.index().ids.len()];
        for column in self.of(Role::Component) {
            let rows = column.owners.iter().enumerate();
            let changed = rows.filter(|(row, _)| !bit(&column.untouched, *row));
            let objects = changed.map(|(_, object)| object);
            objects
                .chain(column.removed.iter().copied())
                .for_each(|object| touched[object as usize] = true);
        }
        touched
    }

    fn read_directory(&mut self, input: Input<'a>) {
        let (index, notes) = (input.archive.index(), &input.archive.notes);
        for name in &notes.unused {
            self.insert(SavedColumn::without_rows(name, index));
        }
        for at in 0..index.columns.len() {
            let column = input.archive.column(at);
            let (entry, role) = (column.entry, column.entry.role.to_native());
            self.insert(SavedColumn {
                role,
                name: entry.name.to_string(),
                version: entry.version.to_native(),
                fingerprint: entry.fingerprint.as_ref().map(|hash| hash.to_native()),
                encoding: Cow::Borrowed(column.encoding),
                bytes: Cow::Borrowed(column.section.bytes()),
                index,
                owners: match role {
                    Role::Component => Owners::from_runs(entry.objects.iter().map(|run| {
                        run.start.to_native()..run.start.to_native() + run.len.to_native()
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

    fn rename(&mut self, role: Role, from: &str, to: &str, may_replace: bool) -> Result<(), Error> {
        let is_taken = !may_replace && self.get(role, to).is_some_and(|column| !column.is_empty());
        if role == Role::Prefab {
            // Two prefabs can become one. Their columns are only ever iterated, so each keeps its own place.
            self.columns
                .values_mut()
                .filter(|it| it.role == role && it.name == from)
                .for_each(|it| to.clone_into(&mut it.name));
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

    /// A discarded prefab keeps its name here, so that it is not taken for whatever the level has in its place.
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
        crate::registry::Updates::name_after(self.steps.iter().map(|(_, step)| *step), role, name)
    }

    /// Returns the names of the columns that were used.
    fn combine(
        &mut self,
        input: Input<'a>,
        step: usize,
        combine: &'a Combine,
        report: &mut Report,
    ) -> Result<Vec<&'a str>, Error> {
        let (name, form) = &combine.output;
        let inputs: Vec<_> = combine
            .inputs
            .iter()
            .map(|(name, form)| Some((self.get(Role::Component, name)?, *form)))
            .collect();
        let replaces_input = combine.inputs.iter().any(|(input, _)| input == name);
        let exists = !replaces_input
            && self
                .get(Role::Component, name)
                .is_some_and(|column| !column.is_empty());
        if exists || inputs.iter().all(Option::is_none) {
            return Ok(Vec::new());
        }
        // By object: its inputs, whether all are as the level made them, and whether the level made none.
        let mut objects: BTreeMap<u32, (Vec<Option<Erased>>, bool, bool)> = BTreeMap::new();
        let mut removed = BTreeSet::new();
        for (at, (column, form)) in inputs
            .iter()
            .enumerate()
            .filter_map(|(at, input)| Some((at, (*input)?)))
        {
            let values = input.read_as(column, form, step, report)?;
            for (row, (object, value)) in column.owners.iter().zip(values).enumerate() {
                let entry = objects
                    .entry(object)
                    .or_insert_with(|| (inputs.iter().map(|_| None).collect(), true, true));
                entry.0[at] = Some(value);
                entry.1 &= bit(&column.untouched, row);
                entry.2 &= bit(&column.added, row);
            }
            removed.extend(&column.removed);
        }
        let (mut owners, mut values, mut untouched_bits, mut added_bits) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for (object, (inputs, untouched, added)) in objects {
            let was_removed = removed.remove(&object);
            let Some(value) = (combine.make)(inputs) else {
                removed.extend((was_removed || !untouched && !added).then_some(object));
                continue;
            };
            for (_, bits) in [(untouched, &mut untouched_bits), (added, &mut added_bits)]
                .into_iter()
                .filter(|it| it.0 && !was_removed)
            {
                set_bit(bits, owners.len());
            }
            owners.push(object);
            values.push(value);
        }
        let subject = || Subject::new(Role::Component, name, None);
        let (encoding, bytes) = form.write(&values).map_err(|(_, cause)| Error::Decode {
            subject: subject(),
            cause,
        })?;
        self.insert(SavedColumn {
            version: input.version_of(name, *form, step),
            encoding: Cow::Owned(encoding),
            bytes: Cow::Owned(bytes),
            owners: Owners::from_iter(owners),
            untouched: untouched_bits,
            added: added_bits,
            removed: removed.into_iter().collect(),
            ..SavedColumn::without_rows(name, input.archive.index())
        });
        Ok(combine.inputs.iter().map(|(name, _)| &**name).collect())
    }
}

impl Input<'_> {
    fn version_of(&self, component: &str, form: Form, step: usize) -> u32 {
        let chain = self
            .registry
            .updates()
            .chain(Role::Component, component, step);
        chain
            .and_then(|chain| chain.version_of(form.id))
            .unwrap_or(1)
    }

    fn read_as(
        &self,
        column: &SavedColumn<'_>,
        form: Form,
        step: usize,
        report: &mut Report,
    ) -> Result<Vec<Erased>, Error> {
        if column.owners.is_empty() {
            return Ok(Vec::new());
        }
        let chain = self
            .registry
            .updates()
            .chain(column.role, &column.name, step);
        let wanted = self.version_of(&column.name, form, step);
        check_version(
            column,
            chain.map_or(1, |chain| *chain.versions().start())..=wanted,
        )?;
        // A part leaves out the other parts' fields on purpose, so ignored fields are not reported.
        let values = match chain {
            Some(chain) => chain.migrate(column.stored(), column.version, wanted, &mut Vec::new()),
            None => form.read(column.stored(), &mut Vec::new()),
        };
        report.note_migration(column, wanted);
        values.map_err(|error| self.decode_error(column, error))
    }

    /// Brings a column to the version of its registered type, if it has one.
    fn migrate(&self, column: &mut SavedColumn<'_>, report: &mut Report) -> Result<(), Error> {
        let Some(saved_as) = self.registry.saved_as(column.role, &column.name) else {
            return Ok(());
        };
        let versions = self.registry.updates().versions(column.role, &column.name);
        check_version(column, versions.clone())?;
        let chain = self
            .registry
            .updates()
            .chain(column.role, &column.name, usize::MAX);
        let Some(chain) = chain.filter(|_| column.version < *versions.end()) else {
            let has_changed = column
                .fingerprint
                .zip(saved_as.fingerprint)
                .is_some_and(|(then, now)| then != now);
            return if has_changed {
                Err(Error::LayoutChanged {
                    subject: column.subject(None),
                    version: column.version,
                })
            } else {
                Ok(())
            };
        };
        let mut ignored = Vec::new();
        let values = chain.migrate(
            column.stored(),
            column.version,
            *versions.end(),
            &mut ignored,
        );
        let written = values.and_then(|values| chain.form(*versions.end()).write(&values));
        let (encoding, bytes) = written.map_err(|error| self.decode_error(column, error))?;
        report.ignored_fields.extend(
            ignored
                .into_iter()
                .map(|field| (column.subject(None), field)),
        );
        report.note_migration(column, *versions.end());
        (column.version, column.encoding, column.bytes) =
            (*versions.end(), Cow::Owned(encoding), Cow::Owned(bytes));
        Ok(())
    }

    /// The path in the error is the one in the save.
    pub(super) fn decode_error(&self, column: &SavedColumn<'_>, (row, cause): RowError) -> Error {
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

fn check_version(
    column: &SavedColumn<'_>,
    supported: std::ops::RangeInclusive<u32>,
) -> Result<(), Error> {
    match supported.contains(&column.version) {
        true => Ok(()),
        false => Err(Error::UnknownVersion {
            subject: column.subject(None),
            found: column.version,
            supported,
        }),
    }
}

impl Report {
    fn note_migration(&mut self, column: &SavedColumn<'_>, to: u32) {
        let migrated = Migrated {
            subject: column.subject(None),
            from: column.version,
            to,
        };
        if column.version != to && !self.migrated.contains(&migrated) {
            self.migrated.push(migrated);
        }
    }
}
