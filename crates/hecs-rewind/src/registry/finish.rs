//! The steps of `RegistryBuilder::build`, which check the registrations and make the look-up tables.

use std::any::TypeId;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use hecs::TypeInfo;
use hecs_rewind_format::LONGEST_NAME;
use hecs_rewind_format::index::Role;

use super::{Declared, Registrations, StoragePolicy};
use crate::assets::Assets;
use crate::{RegistryError, Subject};

impl Registrations {
    /// Each name must fit in a save, and be the only one of its role.
    pub(super) fn check_names(&self) -> Result<(), RegistryError> {
        check_names_of(Role::Component, self.components.iter().map(|it| &it.name))?;
        check_names_of(Role::Resource, self.resources.iter().map(|it| &it.name))?;
        check_names_of(Role::Prefab, self.prefabs.iter().map(|it| &it.name))?;
        check_names_of(Role::Provider, self.providers.iter().map(|it| &it.name))
    }

    fn has_component(&self, id: TypeId) -> bool {
        self.components
            .iter()
            .any(|component| component.live.0 == id)
    }

    /// The types that the game has named and does not record, each once.
    pub(super) fn unrecorded_types(
        &self,
        ignored: Vec<Declared>,
        supplied: Vec<Declared>,
    ) -> Vec<Declared> {
        let mut unrecorded = ignored;
        // A registered type may be supplied too. One that is ignored too stays in the list, so that `check_types` refuses it.
        unrecorded.extend(
            supplied
                .into_iter()
                .filter(|declared| !self.has_component(declared.info.id())),
        );
        let mut seen = AHashSet::new();
        unrecorded.retain(|declared| seen.insert(declared.info.id()));
        unrecorded
    }

    /// No type may be registered twice in one role, and those for names and parents must be components.
    pub(super) fn check_types(&self, unrecorded: &[Declared]) -> Result<(), RegistryError> {
        check_unique(self.providers.iter().map(|it| (it.live, &*it.name)))?;
        let components = self.components.iter().map(|it| (it.live, &*it.name));
        // An error takes the Rust name from the earlier of the two registrations, so these need none.
        let unrecorded = unrecorded.iter().map(|it| ((it.info.id(), ""), "ignored"));
        check_unique(components.chain(unrecorded))?;
        check_unique(self.resources.iter().map(|it| (it.live, &*it.name)))?;

        for ((id, type_name), purpose) in [
            (self.names.component, "names"),
            (self.parents.component, "parents"),
        ] {
            if !self.has_component(id) {
                return Err(RegistryError::NotRegistered { type_name, purpose });
            }
        }
        Ok(())
    }

    /// Completes `declared`, which so far has only the components, and fills `by_type`.
    pub(super) fn index_types(&mut self, unrecorded: Vec<Declared>, waived: Vec<TypeInfo>) {
        self.declared.extend(unrecorded);
        self.by_type = self
            .declared
            .iter()
            .enumerate()
            .map(|(at, declared)| (declared.info.id(), at))
            .collect();
        let first_waived = self.declared.len();
        for info in waived {
            // `waive` finds every type in its scratch world, and so also those that are declared already.
            if self.by_type.contains_key(&info.id()) {
                continue;
            }
            let at = self.declared.len();
            self.by_type.insert(info.id(), at);
            self.declared.push(Declared {
                name: format!("waived type {}", at - first_waived),
                info,
                // hecs does not tell, and this is the safe answer.
                needs_drop: true,
                remove: None,
            });
        }
    }

    pub(super) fn index_prefabs(&mut self) {
        self.prefab_by_name = self
            .prefabs
            .iter()
            .enumerate()
            .map(|(at, prefab)| (prefab.name.clone(), at))
            .collect();
    }

    /// Lets the codec of each component and resource that holds assets reach them.
    pub(super) fn lend_assets(&mut self, assets: Assets) {
        let assets = Arc::new(assets);
        let verifies = self.updates.verifies();
        for component in &mut self.components {
            component.storage.lend_assets(&assets, verifies);
        }
        for resource in &mut self.resources {
            resource.storage.lend_assets(&assets, verifies);
        }
    }

    /// The whole layout of an archived type must be visible, or it could change unnoticed.
    pub(super) fn check_layouts(&self) -> Result<(), RegistryError> {
        for component in &self.components {
            check_layout(Role::Component, &component.name, &component.storage)?;
        }
        for resource in &self.resources {
            check_layout(Role::Resource, &resource.name, &resource.storage)?;
        }
        Ok(())
    }
}

fn check_names_of<'a>(
    role: Role,
    names: impl Iterator<Item = &'a String>,
) -> Result<(), RegistryError> {
    let mut seen = AHashSet::new();
    for name in names {
        let subject = Subject::new(role, name, None);
        if name.len() > LONGEST_NAME {
            return Err(RegistryError::LongName { subject });
        }
        if !seen.insert(name) {
            return Err(RegistryError::RepeatedName { subject });
        }
    }
    Ok(())
}

/// Fails at the first type that comes twice. Each item is a type's id and Rust name, and the name that the game gave it.
fn check_unique<'a>(
    types: impl Iterator<Item = ((TypeId, &'static str), &'a str)>,
) -> Result<(), RegistryError> {
    let mut seen = AHashMap::new();
    for ((id, type_name), name) in types {
        if let Some((type_name, first)) = seen.insert(id, (type_name, name)) {
            return Err(RegistryError::RepeatedType {
                type_name,
                first: first.to_owned(),
                second: name.to_owned(),
            });
        }
    }
    Ok(())
}

fn check_layout(role: Role, name: &str, storage: &StoragePolicy) -> Result<(), RegistryError> {
    if let Some(in_place) = &storage.in_place
        && let Err(type_name) = in_place.fingerprint
    {
        return Err(RegistryError::OpaqueLayout {
            subject: Subject::new(role, name, None),
            type_name,
        });
    }
    Ok(())
}
