//! Keeps the columns and sections that the registry does not know, such as those of a mod that is switched off.
//!
//! They stay as stored bytes, on their entities or on the scene's root, and the next save writes them out again.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashSet;
use hecs::Entity;
use hecs_rewind_format::index::{self, RAW_PREFIX, Role, bit};
use hecs_rewind_format::replay;

use super::Decoder;
use super::component_values::Batch;
use crate::column::{Rows, entity};
use crate::identity::{Carried, CarriedColumn, CarriedValue, UnknownData};
use crate::save::columns::SavedColumn;
use crate::save::load::Load;
use crate::save::load::bind::{Links, ReferenceSource};
use crate::{Error, Subject};

impl<'a> Load<'a> {
    /// The columns of one role that hold anything, and that nothing is registered to be saved as.
    fn unknown_columns(self, role: Role) -> impl Iterator<Item = &'a SavedColumn<'a>> {
        self.saved.of(role).filter(move |column| {
            !column.is_empty() && self.registry.saved_as(role, &column.name).is_none()
        })
    }

    /// The name and the bytes of each section that belongs neither to the format nor to this game.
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
                .any(|prefix| name.starts_with(prefix))
        };
        // The sections of a run or a replay describe the file that they are in, and would be wrong in any other.
        let describes_this_file = |name: &str| {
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
                && !describes_this_file(name)
        })
    }

    /// Everything unknown, for the report. It is an error if there is any and the game refuses that.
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
        if self.registry.updates().refuses_unknown && !subjects.is_empty() {
            return Err(Error::Unknown { subjects });
        }
        Ok(subjects)
    }
}

impl Decoder<'_, '_> {
    /// Reads a column's rows as they are stored, and links their references. Returns each with its owner. `holder`
    /// describes an owner for the report, or gives nothing if its row is not wanted.
    pub(super) fn carry(
        self,
        column: &SavedColumn<'_>,
        links: &mut Links<'_>,
        holder: impl Fn(u32) -> Option<(Subject, Option<Entity>)>,
    ) -> Result<Vec<(u32, CarriedValue)>, Error> {
        let shared = Arc::new(CarriedColumn {
            role: column.role,
            name: column.name.clone(),
            version: column.version,
            encoding: column.encoding.clone().into_owned(),
            fingerprint: column.fingerprint,
        });
        let mut decoder = column.stored().decoder();
        let mut values = Vec::new();
        for (at, owner) in column.owners.iter().enumerate() {
            // Rows have no fixed length, so even an unwanted one must be read to get past it.
            let (row, targets) = decoder.opaque_row().map_err(|error| {
                self.load
                    .saved
                    .input
                    .decode_error(column, (Some(at), error.into()))
            })?;
            let Some(holder) = holder(owner) else {
                continue;
            };
            let references = targets.into_iter().map(|target| {
                links.link(ReferenceSource::Save, entity(target), &|| holder.clone())
            });
            let value = CarriedValue {
                column: shared.clone(),
                row: Arc::new(Some(row)),
                references: references.collect(),
                untouched: bit(&column.untouched, at),
                added: bit(&column.added, at),
            };
            values.push((owner, value));
        }
        // That an object has lost the component is carried too, or its level would give it back once the type is known
        // again.
        for &owner in &column.removed {
            if column.role == Role::Component && holder(owner).is_some() {
                let value = CarriedValue {
                    column: shared.clone(),
                    row: Arc::new(None),
                    references: Vec::new(),
                    untouched: false,
                    added: false,
                };
                values.push((owner, value));
            }
        }
        Ok(values)
    }

    /// A [`Carried`] for each object that has unknown components and will be in the world.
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

    /// The unknown resources, providers and sections, for the root to hold.
    pub(super) fn unknown_data(self, links: &mut Links<'_>) -> Result<UnknownData, Error> {
        let load = self.load;
        let mut unknown_data = UnknownData::default();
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
        // The next save must list the updates of absent mods too, or they would be applied to their data a second time.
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
