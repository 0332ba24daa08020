//! Writes a [`Save`] as a file.

use ahash::AHashMap;
use hecs::Entity;
use hecs_rewind_format::Path;
use hecs_rewind_format::container::Writer;
use hecs_rewind_format::index::{self, Counter, Index, Kind, NO_PATH, Origin, Outsider, Role, Run, Segment};

use super::marks::Marks;
use super::paths::PathTable;
use super::{Save, anonymous, encode_error};
use crate::column::{Column, bits, entity};
use crate::identity::{Counters, Identity, Instance, Placement, Root};
use crate::registry::{Codec, IDENTITY, ROOT, RowError};
use crate::scene::Level;
use crate::snapshot::allocator::{self, ById, IdSet};
use crate::{Error, Subject};

struct File<'a> {
    save: &'a Save,
    writer: Writer,
    index: Index,
    paths: PathTable,
    objects: &'a ById,
    /// The handles that are referred to and are no objects, with their stored numbers.
    outsiders: AHashMap<u64, u32>,
}

impl Save {
    /// Encodes the save. [`Archive::open`](crate::Archive::open) reads the result.
    ///
    /// # Errors
    /// [`Error::Encode`] if a value's serde code fails, or the value nests more than 256 levels deep.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let root = self.objects.columns[ROOT].iter::<Root>().next();
        let level = Level::of(&self.registry, root.map(|(_, root)| root));
        let objects = ById::new(&self.objects.handles);
        let marks = Marks::new(self, &objects, &level);
        let estimate = self.objects.columns.iter().map(|column| column.values.bytes()).sum::<usize>();
        let mut file = File {
            save: self,
            writer: Writer::new(&[], estimate + 24 * self.objects.handles.len()),
            index: Index::default(),
            paths: PathTable::default(),
            objects: &objects,
            outsiders: AHashMap::default(),
        };
        file.handles();
        let instances = file.objects(root);
        let columns = file.components(&marks)?;
        file.tables(&columns);
        file.prefabs(&instances)?;
        file.resources()?;
        file.index.destroyed = marks.destroyed().map(|(path, _)| file.paths.path(Some(path))).collect();
        file.name_outsiders(&marks, root.map(|(_, root)| root));

        let File { mut writer, mut index, paths, .. } = file;
        (index.labels, index.paths) = (paths.labels, paths.paths);
        let subject = || Subject { kind: "section", name: index::SECTION.to_owned(), path: None };
        index.write(&mut writer).map_err(|error| Error::Encode { subject: subject(), cause: error.into() })?;
        Ok(writer.finish())
    }
}

impl<'a> File<'a> {
    fn handles(&mut self) {
        let Save { objects, free, unsaved, .. } = self.save;
        self.index.ids = objects.handles.iter().map(|&handle| handle as u32).collect();
        if objects.handles.iter().any(|handle| handle >> 32 != 1) {
            self.index.generations = objects.handles.iter().map(|handle| (handle >> 32) as u32).collect();
        }
        // The frame's freelist does not know of timeless entities that have come or gone since.
        let live: IdSet = objects.handles.iter().chain(unsaved).copied().collect();
        let ids = free.iter().map(|&handle| handle as u32 as usize + 1).fold(live.end(), usize::max);
        self.index.free = allocator::complete_freelist(free, &live, ids, std::iter::empty());
        self.index.unsaved = unsaved.clone();
    }

    /// Writes kinds, paths, counters and origins, and returns the instances in the order of their numbers.
    fn objects(&mut self, root: Option<(u32, &Root)>) -> Vec<&'a Instance> {
        let label = self.paths.label(&anonymous());
        self.index.kinds = vec![Kind::Anonymous; self.index.ids.len()];
        self.index.segments = self.index.ids.iter().map(|&number| Segment { parent: NO_PATH, label, number }).collect();
        let (mut instances, mut numbers) = (Vec::new(), AHashMap::new());
        for (object, identity) in self.save.objects.columns[IDENTITY].iter::<Identity>() {
            let is_spawned = identity.placement == Placement::Spawned;
            self.index.kinds[object as usize] = if is_spawned { Kind::Spawned } else { Kind::Placed };
            self.index.segments[object as usize] = self.paths.segment(&identity.path);
            self.counters(object, &identity.counters);
            if let Some(origin) = identity.origin.as_deref() {
                let instance = *numbers.entry(std::ptr::from_ref(origin)).or_insert_with(|| {
                    instances.push(origin);
                    instances.len() as u32 - 1
                });
                self.index.origins.push(Origin { object, instance });
            }
        }
        if let Some((object, root)) = root {
            self.index.kinds[object as usize] = Kind::Root;
            self.counters(object, &root.counters);
        }
        instances
    }

    fn counters(&mut self, object: u32, counters: &Counters) {
        for (label, next) in counters.iter() {
            self.index.counters.push(Counter { object, label: self.paths.label(label), next });
        }
    }

    /// Writes a column's section, and adds its entry to the directory.
    fn column(
        &mut self,
        role: Role,
        name: &str,
        codec: &dyn Codec,
        values: &dyn Column,
    ) -> Result<&mut index::Column, RowError> {
        let mut number = |target: Entity| {
            self.objects.get(bits(target)).unwrap_or_else(|| {
                *self.outsiders.entry(bits(target)).or_insert_with(|| {
                    self.index.outsiders.push(Outsider { handle: bits(target), path: NO_PATH });
                    (self.index.ids.len() + self.index.outsiders.len() - 1) as u32
                })
            })
        };
        let encoding = self.writer.section(&role.section(name), |out| codec.encode(values, out, &mut number))?;
        Ok(self.index.columns.push_mut(index::Column::new(role, name, 1, encoding, values.len() as u32)))
    }

    /// Returns each component's position in the directory. Components are written by name, so that the order of
    /// registration does not show in the file.
    fn components(&mut self, marks: &Marks<'_>) -> Result<Vec<Option<u32>>, Error> {
        let save = self.save;
        let mut positions = vec![None; save.converted.len()];
        for (at, component) in by_name(save.registry.components(), |component| &component.name) {
            let Some(codec) = &component.storage.codec else { continue };
            positions[at] = Some(self.index.columns.len() as u32);
            let recorded = &save.objects.columns[at];
            let values = save.converted[at].as_deref().unwrap_or(&*recorded.values);
            let entry = self.column(Role::Component, &component.name, &**codec, values);
            let entry = entry.map_err(|error| save.component_error(at, error))?;
            entry.objects =
                recorded.members.runs().map(|run| Run { start: run.start, len: run.len() as u32 }).collect();
            marks.mark(at, entry);
        }
        Ok(positions)
    }

    fn tables(&mut self, columns: &[Option<u32>]) {
        for (layout, len) in &self.save.objects.groups {
            let mut table =
                index::Table { len: *len as u32, undeclared: layout.undeclared as u32, ..Default::default() };
            for &at in &layout.declared {
                match columns.get(at).copied().flatten() {
                    Some(column) => table.columns.push(column),
                    None => table.unsaved.push(self.save.registry.declared()[at].name.clone()),
                }
            }
            table.columns.sort_unstable();
            table.unsaved.sort_unstable();
            self.index.tables.push(table);
        }
    }

    fn prefabs(&mut self, instances: &[&Instance]) -> Result<(), Error> {
        let prefabs = self.save.registry.prefabs();
        let mut parameters: Vec<_> = prefabs.iter().map(|prefab| prefab.empty.empty()).collect();
        instances.iter().for_each(|instance| parameters[instance.prefab].extend_from(&*instance.parameters, 0..1));
        let mut columns = vec![0; prefabs.len()];
        for (at, prefab) in by_name(prefabs, |prefab| &prefab.name).filter(|(at, _)| parameters[*at].len() > 0) {
            columns[at] = self.index.columns.len() as u32;
            self.column(Role::Prefab, &prefab.name, &*prefab.codec, &*parameters[at]).map_err(|error| {
                let instance = error.0.and_then(|row| instances.iter().filter(|it| it.prefab == at).nth(row));
                encode_error(Role::Prefab, &prefab.name, instance.map(|it| it.path.clone()), error)
            })?;
        }
        for instance in instances {
            let path = self.paths.path(Some(&instance.path));
            self.index.instances.push(index::Instance { column: columns[instance.prefab], path });
        }
        Ok(())
    }

    fn resources(&mut self) -> Result<(), Error> {
        for (at, resource) in by_name(self.save.registry.resources(), |resource| &resource.name) {
            if let Some((codec, value)) = resource.storage.codec.as_ref().zip(self.save.resources[at].as_ref()) {
                let written = self.column(Role::Resource, &resource.name, &**codec, &**value);
                written.map_err(|error| encode_error(Role::Resource, &resource.name, None, error))?;
            }
        }
        Ok(())
    }

    fn name_outsiders(&mut self, marks: &Marks<'_>, root: Option<&Root>) {
        if self.index.outsiders.is_empty() {
            return;
        }
        let destroyed = marks.destroyed().filter_map(|(path, handle)| Some((handle?, path)));
        let timeless = self.save.timeless.iter().map(|(handle, identity)| (*handle, &identity.path));
        let known: AHashMap<u64, &Path> = destroyed.chain(timeless).collect();
        let remembered = root.and_then(|root| root.remembered.as_deref());
        for outsider in &mut self.index.outsiders {
            let path = remembered.and_then(|paths| paths.get(&entity(outsider.handle)));
            outsider.path = self.paths.path(path.or(known.get(&outsider.handle).copied()));
        }
    }
}

fn by_name<T>(items: &[T], name: impl Fn(&T) -> &String) -> impl Iterator<Item = (usize, &T)> {
    let mut items: Vec<_> = items.iter().enumerate().collect();
    items.sort_by(|a, b| name(a.1).cmp(name(b.1)));
    items.into_iter()
}
