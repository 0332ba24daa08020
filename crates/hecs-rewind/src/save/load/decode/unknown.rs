//! Keeps what the registry does not know.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashSet;
use hecs::Entity;
use hecs_rewind_format::index::{self, RAW_PREFIX, Role, bit};
use hecs_rewind_format::replay;

use super::Decoder;
use super::pieces::Batch;
use crate::column::{Rows, entity};
use crate::identity::{Carried, CarriedColumn, CarriedValue, UnknownData};
use crate::save::columns::SavedColumn;
use crate::save::load::Load;
use crate::save::load::bind::{Links, Source};
use crate::{Error, Subject};

impl<'a> Load<'a> {
    fn unknown_columns(self, role: Role) -> impl Iterator<Item = &'a SavedColumn<'a>> {
        self.saved.of(role).filter(move |column| {
            !column.is_empty() && self.registry.saved_as(role, &column.name).is_none()
        })
    }

    fn unknown_sections(&self) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        let columns = self
            .archive
            .index()
            .columns
            .iter()
            .map(|column| (column.role.to_native(), &column.name));
        let known: AHashSet<String> = columns
            .flat_map(|(role, name)| [role.section(name), role.in_place_section(name)])
            .collect();
        let sections = self
            .archive
            .container()
            .sections()
            .map(|(name, section)| (name, section.bytes()));
        // A stray section under a column's name would clash with that column in the next save.
        let is_reserved = |name: &str| {
            ["component/", "resource/", "prefab/", "provider/", "rkyv/"]
                .iter()
                .any(|it| name.starts_with(it))
        };
        // These describe the file that they are in, and would be wrong in any other.
        let is_ours = |name: &str| {
            name.starts_with(hecs_rewind_format::run::PREFIX) || name.starts_with(replay::PREFIX)
        };
        let registry = self.registry;
        let is_declared = move |name: &str| {
            name.strip_prefix(RAW_PREFIX)
                .is_some_and(|name| registry.declares_section(name))
        };
        sections.filter(move |(name, _)| {
            !is_declared(name)
                && ![index::SECTION, index::NOTES].contains(name)
                && !known.contains(*name)
                && !is_reserved(name)
                && !is_ours(name)
        })
    }

    /// Everything unknown, for the report.
    pub fn unknown(self) -> Result<Vec<Subject>, Error> {
        let columns = Role::ALL
            .into_iter()
            .flat_map(|role| self.unknown_columns(role));
        let sections = self
            .unknown_sections()
            .map(|(name, _)| Subject::section(name.strip_prefix(RAW_PREFIX).unwrap_or(name)));
        let subjects: Vec<Subject> = columns
            .map(|column| column.subject(None))
            .chain(sections)
            .collect();
        match self.registry.updates().refuses_unknown && !subjects.is_empty() {
            true => Err(Error::Unknown { subjects }),
            false => Ok(subjects),
        }
    }
}

impl Decoder<'_, '_> {
    /// Reads a column's rows as they are stored, and links their references. `holder` describes a row's owner, or says
    /// that the row is not wanted.
    pub(super) fn carry(
        self,
        column: &SavedColumn<'_>,
        links: &mut Links<'_>,
        holder: impl Fn(u32) -> Option<(Subject, Option<Entity>)>,
    ) -> Result<Vec<(u32, CarriedValue)>, Error> {
        let (role, name, version, fingerprint) = (
            column.role,
            column.name.clone(),
            column.version,
            column.fingerprint,
        );
        let shared = Arc::new(CarriedColumn {
            role,
            name,
            version,
            encoding: column.encoding.clone().into_owned(),
            fingerprint,
        });
        let value = |row, references, untouched, added| CarriedValue {
            column: shared.clone(),
            row: Arc::new(row),
            references,
            untouched,
            added,
        };
        let (mut decoder, mut values) = (column.stored().decoder(), Vec::new());
        for (at, owner) in column.owners.iter().enumerate() {
            let (row, targets) = decoder.opaque_row().map_err(|error| {
                self.load
                    .saved
                    .input
                    .decode_error(column, (Some(at), error.into()))
            })?;
            let Some(holder) = holder(owner) else {
                continue;
            };
            let references = targets
                .into_iter()
                .map(|target| links.link(Source::Save, entity(target), &|| holder.clone()));
            values.push((
                owner,
                value(
                    Some(row),
                    references.collect(),
                    bit(&column.untouched, at),
                    bit(&column.added, at),
                ),
            ));
        }
        let removed = column
            .removed
            .iter()
            .filter(|&&owner| role == Role::Component && holder(owner).is_some());
        values.extend(removed.map(|&owner| (owner, value(None, Vec::new(), false, false))));
        Ok(values)
    }

    pub(super) fn carried_components(self, links: &mut Links<'_>) -> Result<Batch, Error> {
        let mut carried: BTreeMap<u32, Carried> = BTreeMap::new();
        for column in self.load.unknown_columns(Role::Component) {
            let holder = |object: u32| {
                let (path, entity) = self.holder(object);
                Some((column.subject(path), Some(entity?)))
            };
            for (object, value) in self.carry(column, links, holder)? {
                carried.entry(object).or_default().0.push(value);
            }
        }
        Ok(Batch {
            objects: carried.keys().copied().collect(),
            values: Rows::boxed(carried.into_values().collect()),
        })
    }

    pub(super) fn unknown_data(self, links: &mut Links<'_>) -> Result<UnknownData, Error> {
        let (load, mut unknown_data) = (self.load, UnknownData::default());
        for column in load
            .unknown_columns(Role::Resource)
            .chain(load.unknown_columns(Role::Provider))
        {
            let values = self.carry(column, links, |_| Some((column.subject(None), None)))?;
            unknown_data
                .values
                .extend(values.into_iter().map(|(_, value)| value));
        }
        unknown_data.sections = Arc::new(
            load.unknown_sections()
                .map(|(name, bytes)| (name.to_owned(), bytes.to_vec()))
                .collect(),
        );
        let ours = AHashSet::from_iter(load.registry.updates().hashes());
        unknown_data.updates = load
            .archive
            .index()
            .updates
            .iter()
            .map(|hash| hash.to_native())
            .filter(|hash| !ours.contains(hash))
            .collect();
        Ok(unknown_data)
    }
}
