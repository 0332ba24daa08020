//! Writes the values of the registered components, prefabs, resources and providers, one section for each column.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use ahash::AHashMap;
use hecs_rewind_format::index::{self, ObjectRange, Role};
use hecs_rewind_format::values::Decoder;

use super::FileWriter;
use crate::Error;
use crate::column::AnyColumn;
use crate::identity::{CarriedValue, Identity, Instance};
use crate::registry::{Codec, IDENTITY, RowError, STILL, StoragePolicy};
use crate::save::{Save, encode_error};
use crate::scene::Level;

impl Save {
    /// The components that get a column, and the names of those that are only listed as unused. Both are in the order of
    /// their names.
    ///
    /// [`Still`](crate::hints::Still) is in neither unless it is used, so that a game without hints writes nothing of it.
    pub(super) fn choose_components(
        &self,
        level: &Level,
    ) -> (Vec<(usize, &dyn Codec)>, Vec<String>) {
        let is_used = LazyCell::new(|| self.used_types(level));
        let mut written = Vec::new();
        let mut unused = Vec::new();
        for (at, component) in by_name(self.registry.components(), |component| &component.name) {
            let codec = component.storage.codec.as_deref();
            let Some(codec) = codec.filter(|_| self.content.has_world) else {
                continue;
            };
            // A load must tell a component that nobody had from one that did not exist yet. A file of its own says so
            // with an empty column. A run has many parts, so each of those gives only the name.
            let is_always_written = !self.is_nested && at != STILL;
            if is_always_written || is_used[at] {
                written.push((at, codec));
            } else if at != STILL {
                unused.push(component.name.clone());
            }
        }
        (written, unused)
    }

    /// By declared type: whether an archetype has it, or an object was built with it and may have lost it since.
    fn used_types(&self, level: &Level) -> Vec<bool> {
        let mut is_used = vec![false; self.registry.declared().len()];
        for (layout, _) in &self.objects.groups {
            for &at in &layout.declared {
                is_used[at] = true;
            }
        }
        for (at, column) in level.baseline.objects.columns.iter().enumerate() {
            is_used[at] |= column.len() > 0;
        }
        for (_, identities) in self.objects.columns[IDENTITY].slices::<Identity>() {
            for as_built in identities
                .iter()
                .filter_map(|identity| identity.as_built.as_deref())
            {
                for &(component, _) in &as_built.components {
                    is_used[component as usize] = true;
                }
            }
        }
        is_used
    }
}

impl FileWriter<'_> {
    /// Writes a column's section, and adds its entry to the index. `values` are its rows, in consecutive pieces.
    fn write_column(
        &mut self,
        role: Role,
        name: &str,
        codec: &dyn Codec,
        storage: Option<&StoragePolicy>,
        values: &[&dyn AnyColumn],
    ) -> Result<&mut index::Column, RowError> {
        let updates = self.save.registry.updates();
        let encoding = self.writer.section(&role.section(name), |out| {
            // `out` is the whole file so far.
            let start = out.len();
            let encoding = codec.encode(values, out, self.nesting, &mut |target| {
                self.references.number(target)
            })?;
            // A raw column is the values' own bytes, so there is no serde code to distrust.
            if updates.verifies() && !encoding.is_raw() {
                codec.verify(
                    values,
                    Decoder::new(&encoding, &out[start..], |number| {
                        self.references.target(number)
                    }),
                )?;
            }
            Ok::<_, RowError>(encoding)
        })?;
        // A type with its own rkyv archive is stored a second time, in that form.
        if let Some(in_place) = storage.and_then(|storage| storage.in_place.as_ref()) {
            self.writer
                .section(&role.in_place_section(name), |out| {
                    (in_place.write)(values, out)
                })
                .map_err(|error| (None, error))?;
        }
        let rows = values.iter().map(|piece| piece.len() as u32).sum();
        let entry = index::Column::new(
            role,
            name,
            *updates.versions(role, name).end(),
            encoding,
            rows,
        );
        Ok(self.index.columns.push_mut(index::Column {
            fingerprint: storage.and_then(StoragePolicy::fingerprint),
            ..entry
        }))
    }

    /// Writes the columns of the chosen components. Returns, by component, the position of its column if it got one.
    pub(super) fn write_components(
        &mut self,
        written: &[(usize, &dyn Codec)],
        progress: &dyn Fn(f32),
    ) -> Result<Vec<Option<u32>>, Error> {
        let save = self.save;
        let rows: usize = written
            .iter()
            .map(|&(at, _)| save.objects.columns[at].len())
            .sum();
        let mut done = 0;
        let mut positions = vec![None; save.converted.len()];
        for &(at, codec) in written {
            let component = &save.registry.components()[at];
            positions[at] = Some(self.index.columns.len() as u32);
            let recorded = &save.objects.columns[at];
            // A conversion gives one row for each recorded one, so the same objects own them.
            let values: Vec<&dyn AnyColumn> = match &save.converted[at] {
                Some(converted) => vec![&**converted],
                None => recorded.pieces().collect(),
            };
            let entry = self.write_column(
                Role::Component,
                &component.name,
                codec,
                Some(&component.storage),
                &values,
            );
            let entry = entry.map_err(|error| save.component_error(at, error))?;
            entry.objects = recorded
                .members
                .runs()
                .map(|range| ObjectRange {
                    start: range.start,
                    len: range.len() as u32,
                })
                .collect();

            if recorded.len() > 0 {
                done += recorded.len();
                progress(done as f32 / rows as f32);
            }
        }
        Ok(positions)
    }

    /// Writes one column of parameters for each prefab, and lists the instances in the order given.
    pub(super) fn write_prefabs(&mut self, instances: &[&Instance]) -> Result<(), Error> {
        let registry = &self.save.registry;
        let mut by_prefab: BTreeMap<&str, Vec<&Instance>> = BTreeMap::new();
        for &instance in instances {
            by_prefab
                .entry(instance.name(registry))
                .or_default()
                .push(instance);
        }
        let mut positions = AHashMap::new();
        for (name, instances) in by_prefab {
            positions.insert(name, self.index.columns.len() as u32);
            self.write_parameters(name, &instances)?;
        }
        for instance in instances {
            let path = self.paths.path(Some(&instance.path));
            self.index.instances.push(index::Instance {
                column: positions[instance.name(registry)],
                path,
            });
        }
        Ok(())
    }

    /// Writes the column of one prefab, which has at least one instance.
    fn write_parameters(&mut self, name: &str, instances: &[&Instance]) -> Result<(), Error> {
        let Some(prefab) = instances[0].prefab else {
            // The prefab is not registered, so its parameters are still the bytes that a load found.
            let carried = instances
                .iter()
                .map(|instance| &instance.parameters.rows::<CarriedValue>()[0]);
            self.write_carried_column(carried);
            return Ok(());
        };
        let codec = &*self.save.registry.prefabs()[prefab].codec;
        let mut parameters = instances[0].parameters.empty();
        for instance in instances {
            parameters.extend_from(&*instance.parameters, 0..1);
        }
        self.write_column(Role::Prefab, name, codec, None, &[&*parameters])
            .map_err(|error| {
                let path = error.0.map(|row| instances[row].path.clone());
                encode_error(Role::Prefab, name, path, error)
            })?;
        Ok(())
    }

    pub(super) fn write_resources(&mut self) -> Result<(), Error> {
        let save = self.save;
        for (at, resource) in by_name(save.registry.resources(), |resource| &resource.name) {
            // A part of a run has no resources at all.
            let value = save.resources.get(at).and_then(Option::as_deref);
            let storage = &resource.storage;
            if let Some((codec, value)) = storage.codec.as_deref().zip(value) {
                self.write_column(
                    Role::Resource,
                    &resource.name,
                    codec,
                    Some(storage),
                    &[value],
                )
                .map_err(|error| encode_error(Role::Resource, &resource.name, None, error))?;
            }
        }
        Ok(())
    }

    pub(super) fn write_providers(&mut self) -> Result<(), Error> {
        let save = self.save;
        // A save has the data of all providers, or as a frame or a part that of none.
        let providers = &save.registry.providers()[..save.providers.len()];
        for (at, provider) in by_name(providers, |provider| &provider.name) {
            let data = &*save.providers[at];
            self.write_column(
                Role::Provider,
                &provider.name,
                &*provider.codec,
                None,
                &[data],
            )
            .map_err(|error| encode_error(Role::Provider, &provider.name, None, error))?;
        }
        Ok(())
    }
}

/// The items and their positions, sorted by name, so that the order of registration does not show in the file.
fn by_name<T>(items: &[T], name: impl Fn(&T) -> &String) -> impl Iterator<Item = (usize, &T)> {
    let mut items: Vec<_> = items.iter().enumerate().collect();
    items.sort_by(|a, b| name(a.1).cmp(name(b.1)));
    items.into_iter()
}
