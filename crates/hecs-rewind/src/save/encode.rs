//! Writes a [`Save`] as a file.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::BTreeMap;

use ahash::AHashMap;
use hecs::Entity;
use hecs_rewind_delta::{Job, Threads};
use hecs_rewind_format::Path;
use hecs_rewind_format::container::Writer;
use hecs_rewind_format::index::{
    self, Counter, Index, Notes, ObjectRange, Outsider, Role, set_bit,
};
use hecs_rewind_format::replay;
use hecs_rewind_format::values::Decoder;

use super::header::Content;
use super::listing::{Listing, Parent};
use super::marks::{ColumnMarks, Marks};
use super::paths::PathTable;
use super::{Save, Section, encode_error};
use crate::allocator::ById;
use crate::column::{Column, bits, entity};
use crate::identity::{CarriedValue, Identity, Instance, Root};
use crate::registry::{Codec, IDENTITY, LEVEL_TAG, ROOT, RowError, STILL, StoragePolicy};
use crate::scene::Level;
use crate::{Error, Limits, Subject};

pub(super) struct File<'a> {
    pub save: &'a Save,
    nesting: u32,
    pub writer: Writer<'a>,
    pub index: Index,
    notes: Notes,
    pub references: References<'a>,
    paths: PathTable,
}

/// Numbers the targets of references: objects first, and then the outsiders as they are met.
pub(super) struct References<'a> {
    objects: &'a [u64],
    by_id: &'a ById,
    outsiders: Vec<u64>,
    numbers: AHashMap<u64, u32>,
}

impl References<'_> {
    #[inline]
    pub fn number(&mut self, target: Entity) -> u32 {
        self.by_id.get(bits(target)).unwrap_or_else(|| {
            *self.numbers.entry(bits(target)).or_insert_with(|| {
                self.outsiders.push(bits(target));
                (self.objects.len() + self.outsiders.len() - 1) as u32
            })
        })
    }

    fn target(&self, number: u32) -> Option<u64> {
        let outsider = || self.outsiders.get(number as usize - self.objects.len());
        self.objects.get(number as usize).or_else(outsider).copied()
    }
}

impl Save {
    /// Encodes the save. [`Archive::open`](crate::Archive::open) reads the result.
    ///
    /// # Errors
    /// [`Error::Encode`] if a value's serde code fails, or the value nests too deeply or fails
    /// [verification](crate::RegistryBuilder::verify_saves). [`Error::Format`] if the save is past its other limits.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        self.encode(&self.limits, Threads::default(), &|_| ())
    }

    /// `progress` is told the share of the components that is done.
    pub(crate) fn encode(
        &self,
        limits: &Limits,
        threads: Threads,
        progress: &dyn Fn(f32),
    ) -> Result<Vec<u8>, Error> {
        let kind = self.content.kind.filter(|_| !self.is_nested);
        let metadata = self
            .header
            .clone()
            .of(Content {
                kind,
                ..self.content.clone()
            })
            .to_bytes()?;
        // The details were encoded before the limits were known.
        hecs_rewind_format::Metadata::from_bytes(&metadata, limits)?;
        let mut writer = Writer::new(&metadata, self.estimate());
        let compress = |name: &str| {
            (self.compress)(name) || self.history.is_some() && name.starts_with(replay::PREFIX)
        };
        (writer.compress, writer.is_guarded) = (&compress, kind.is_some());
        let objects = ById::new(&self.objects.handles);
        let mut file = File {
            save: self,
            nesting: limits.nesting,
            writer,
            index: Index::default(),
            notes: Notes::default(),
            paths: PathTable::default(),
            references: References {
                objects: &self.objects.handles,
                by_id: &objects,
                outsiders: Vec::new(),
                numbers: AHashMap::default(),
            },
        };
        if self.sections.contains_key(index::SECTION) {
            // It is a copy of another file.
            file.sections(limits, threads)?;
        } else {
            file.world(limits, threads, progress)?;
            file.write_index(limits)?;
        }
        let ids = file.index.ids.len() + file.index.free.len() + file.index.unsaved.len();
        let unpacked = file.writer.unpacked_len();
        let bytes = file.writer.finish();
        limits.check(bytes.len() as u64, unpacked, ids as u64)?;
        Ok(bytes)
    }

    /// The components that get a column, and the names of those that are only listed as unused. Both are by name, so
    /// that the order of registration does not show in the file.
    ///
    /// [`Still`](crate::hints::Still) is in neither unless it is used, so that a game without hints writes nothing of it.
    fn sort_components(&self, level: &Level) -> (Vec<(usize, &dyn Codec)>, Vec<String>) {
        let is_used = LazyCell::new(|| {
            let mut is_used = vec![false; self.registry.declared().len()];
            let layouts = self.objects.groups.iter().map(|(layout, _)| layout);
            layouts
                .flat_map(|it| &it.declared)
                .for_each(|&at| is_used[at] = true);
            for (at, column) in level.baseline.objects.columns.iter().enumerate() {
                is_used[at] |= column.len() > 0;
            }
            for (_, identities) in self.objects.columns[IDENTITY].slices::<Identity>() {
                let records = identities.iter().filter_map(|it| it.as_built.as_deref());
                records
                    .flat_map(|it| &it.components)
                    .for_each(|it| is_used[it.0 as usize] = true);
            }
            is_used
        });
        let (mut written, mut unused) = (Vec::new(), Vec::new());
        for (at, component) in by_name(self.registry.components(), |component| &component.name) {
            match component
                .storage
                .codec
                .as_deref()
                .filter(|_| self.content.has_world)
            {
                Some(codec) if !self.is_nested && at != STILL || is_used[at] => {
                    written.push((at, codec))
                }
                Some(_) if at != STILL => unused.push(component.name.clone()),
                _ => {}
            }
        }
        (written, unused)
    }

    /// A little over the size of most files, as a buffer that grows is copied.
    fn estimate(&self) -> usize {
        const INDEX_PER_OBJECT: usize = 24;
        let columns = self.objects.columns.iter().zip(self.registry.components());
        let stored = columns.filter(|(_, component)| component.storage.codec.is_some());
        let values: usize = stored
            .flat_map(|(column, _)| column.pieces())
            .map(Column::bytes)
            .sum();
        values + INDEX_PER_OBJECT * self.objects.handles.len()
    }
}

impl<'a> File<'a> {
    /// Writes all but the index.
    fn world(
        &mut self,
        limits: &Limits,
        threads: Threads,
        progress: &dyn Fn(f32),
    ) -> Result<(), Error> {
        let (save, objects) = (self.save, self.references.by_id);
        let root = save.objects.columns[ROOT].iter::<Root>().next();
        let level = Level::of(&save.registry, root.map(|(_, root)| root));
        let (written, unused) = save.sort_components(&level);

        // The three need nothing of each other, and take about equally long.
        let (mut listing, mut marked) = (None, None);
        let jobs: [Job<'_>; 2] = [
            Box::new(|| listing = Some(Listing::new(save, root))),
            Box::new(|| {
                let marks = Marks::new(save, objects, &level);
                let of_columns = written
                    .iter()
                    .map(|(at, codec)| marks.of_column(*at, *codec));
                let of_columns = of_columns.collect();
                marked = Some((marks, of_columns));
            }),
        ];
        let columns = threads.run(save.estimate(), jobs, || {
            self.components(&written, progress)
        })?;
        let (listing, (mut marks, of_columns)) = listing.zip(marked).expect("both jobs have run");
        let (instances, parents) = self.take_in(listing, of_columns);
        let hashes = written
            .iter()
            .filter_map(|(at, _)| level.baseline.hashes.get(*at));
        self.notes = Notes {
            level_hashes: hashes.copied().collect(),
            unused,
            ..std::mem::take(&mut marks.notes)
        };

        if save.content.has_world {
            self.tables(&columns);
            self.carried_components();
            self.prefabs(&instances)?;
            self.resources()?;
        }
        self.providers()?;
        self.sections(limits, threads)?;
        self.index.updates = save.registry.updates().hashes();
        root.inspect(|(_, root)| self.unknown_data(&root.unknown_data));
        for gone in marks.destroyed() {
            let (key, prefab) = (gone.key.map(str::to_owned), gone.prefab.map(str::to_owned));
            let path = self.paths.path(Some(gone.path));
            self.index
                .destroyed
                .push(index::Destroyed { path, key, prefab });
        }
        self.name_outsiders(&marks, root.map(|(_, root)| root));
        self.counters(&parents);
        Ok(())
    }

    fn sections(&mut self, limits: &Limits, threads: Threads) -> Result<(), Error> {
        for (name, section) in &self.save.sections {
            let bytes: Cow<'_, [u8]> = match section {
                Section::Bytes(bytes) => bytes.into(),
                Section::Shared(bytes) => (**bytes).into(),
                Section::Save(save) => save.encode(limits, threads, &|_| ())?.into(),
            };
            self.writer
                .section(name, |out| out.extend_from_slice(&bytes));
        }
        if let Some(history) = &self.save.history {
            let used = self.writer.unpacked_len() + self.save.estimate() as u64;
            for (name, bytes) in history.sections(&self.save.registry, limits, used) {
                self.writer.section(&name, |out| out.extend(bytes));
            }
        }
        Ok(())
    }

    /// It comes after every path, since a game can choose to forget the names that none of them has.
    fn counters(&mut self, parents: &[Parent<'_>]) {
        let forgets = self.save.registry.choices().forgets_names;
        for parent in parents {
            for (label, next) in parent.counters.iter() {
                let is_used = || {
                    let whole = self.save.whole.as_ref();
                    self.paths.has_label(label) || whole.is_some_and(|it| it.labels.contains(label))
                };
                if !forgets || parent.has_record || label.generated || is_used() {
                    let (object, label) = (parent.object, self.paths.label(label));
                    self.index.counters.push(Counter {
                        object,
                        label,
                        next,
                    });
                }
            }
        }
    }

    fn write_index(&mut self, limits: &Limits) -> Result<(), Error> {
        let paths = std::mem::take(&mut self.paths);
        (self.index.labels, self.index.paths) = (paths.labels, paths.paths);
        self.index.check_labels(limits)?;
        let written = self.notes.write(&mut self.writer);
        written
            .and_then(|()| self.index.write(&mut self.writer))
            .map_err(|error| Error::Encode {
                subject: Subject::section(index::SECTION),
                cause: error.into(),
            })
    }

    /// Joins the columns that are written with their marks and the listing. Returns the rest of the listing.
    fn take_in(
        &mut self,
        listing: Listing<'a>,
        marks: Vec<ColumnMarks>,
    ) -> (Vec<&'a Instance>, Vec<Parent<'a>>) {
        let mut columns = std::mem::take(&mut self.index.columns);
        for (column, marks) in columns.iter_mut().zip(marks) {
            (column.untouched, column.added, column.removed) =
                (marks.untouched, marks.added, marks.removed);
        }
        self.index = Index {
            columns,
            ..listing.index
        };
        self.paths = listing.paths;
        (listing.instances, listing.parents)
    }

    /// Writes a column's section, and adds its entry to the directory.
    fn column(
        &mut self,
        role: Role,
        name: &str,
        codec: &dyn Codec,
        storage: Option<&StoragePolicy>,
        values: &[&dyn Column],
    ) -> Result<&mut index::Column, RowError> {
        let updates = self.save.registry.updates();
        let encoding = self.writer.section(&role.section(name), |out| {
            let start = out.len();
            let encoding = codec.encode(values, out, self.nesting, &mut |target| {
                self.references.number(target)
            })?;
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

    /// Returns each component's position in the directory.
    fn components(
        &mut self,
        written: &[(usize, &dyn Codec)],
        progress: &dyn Fn(f32),
    ) -> Result<Vec<Option<u32>>, Error> {
        let save = self.save;
        let (mut done, rows) = (
            0,
            save.objects
                .columns
                .iter()
                .map(|column| column.len())
                .sum::<usize>(),
        );
        let mut positions = vec![None; save.converted.len()];
        for &(at, codec) in written {
            let component = &save.registry.components()[at];
            positions[at] = Some(self.index.columns.len() as u32);
            let recorded = &save.objects.columns[at];
            let values: Vec<&dyn Column> = match &save.converted[at] {
                Some(converted) => vec![&**converted],
                None => recorded.pieces().collect(),
            };
            let entry = self.column(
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
                .map(|run| ObjectRange {
                    start: run.start,
                    len: run.len() as u32,
                })
                .collect();

            if recorded.len() > 0 {
                done += recorded.len();
                progress(done as f32 / rows as f32);
            }
        }
        Ok(positions)
    }

    fn tables(&mut self, columns: &[Option<u32>]) {
        for (layout, len) in &self.save.objects.groups {
            let mut table = index::Table {
                len: *len as u32,
                undeclared: layout.undeclared as u32,
                ..Default::default()
            };
            for &at in layout.declared.iter().filter(|at| **at != LEVEL_TAG) {
                match columns.get(at).copied().flatten() {
                    Some(column) => table.columns.push(column),
                    None => table
                        .unsaved
                        .push(self.save.registry.declared()[at].name.clone()),
                }
            }
            // A run says by itself what the objects of its parts belong to.
            if layout.declared.contains(&LEVEL_TAG) && self.save.whole.is_none() {
                set_bit(&mut self.notes.assigned, self.index.tables.len());
            }
            table.columns.sort_unstable();
            table.unsaved.sort_unstable();
            self.index.tables.push(table);
        }
    }

    fn prefabs(&mut self, instances: &[&Instance]) -> Result<(), Error> {
        let registry = &self.save.registry;
        let mut by_prefab: BTreeMap<&str, Vec<&Instance>> = BTreeMap::new();
        instances.iter().for_each(|instance| {
            by_prefab
                .entry(instance.name(registry))
                .or_default()
                .push(instance)
        });
        let mut columns = AHashMap::new();
        for (name, instances) in by_prefab {
            columns.insert(name, self.index.columns.len() as u32);
            let Some(prefab) = instances[0]
                .prefab
                .map(|prefab| &registry.prefabs()[prefab])
            else {
                self.carried_column(
                    instances
                        .iter()
                        .map(|instance| &instance.parameters.rows::<CarriedValue>()[0]),
                );
                continue;
            };
            let mut parameters = instances[0].parameters.empty();
            instances
                .iter()
                .for_each(|instance| parameters.extend_from(&*instance.parameters, 0..1));
            self.column(Role::Prefab, name, &*prefab.codec, None, &[&*parameters])
                .map_err(|error| {
                    encode_error(
                        Role::Prefab,
                        name,
                        error.0.map(|row| instances[row].path.clone()),
                        error,
                    )
                })?;
        }
        for instance in instances {
            let path = self.paths.path(Some(&instance.path));
            self.index.instances.push(index::Instance {
                column: columns[instance.name(registry)],
                path,
            });
        }
        Ok(())
    }

    fn resources(&mut self) -> Result<(), Error> {
        for (at, resource) in by_name(self.save.registry.resources(), |resource| &resource.name) {
            if let Some((codec, value)) = resource
                .storage
                .codec
                .as_ref()
                .zip(self.save.resources.get(at).and_then(Option::as_ref))
            {
                let written = self.column(
                    Role::Resource,
                    &resource.name,
                    &**codec,
                    Some(&resource.storage),
                    &[&**value],
                );
                written
                    .map_err(|error| encode_error(Role::Resource, &resource.name, None, error))?;
            }
        }
        Ok(())
    }

    fn providers(&mut self) -> Result<(), Error> {
        for (at, provider) in by_name(
            &self.save.registry.providers()[..self.save.providers.len()],
            |provider| &provider.name,
        ) {
            let written = self.column(
                Role::Provider,
                &provider.name,
                &*provider.codec,
                None,
                &[&*self.save.providers[at]],
            );
            written.map_err(|error| encode_error(Role::Provider, &provider.name, None, error))?;
        }
        Ok(())
    }

    fn name_outsiders(&mut self, marks: &Marks<'_>, root: Option<&Root>) {
        if self.references.outsiders.is_empty() {
            return;
        }
        let destroyed = marks
            .destroyed()
            .filter_map(|gone| Some((gone.handle?, gone.path)));
        let timeless = self
            .save
            .timeless
            .iter()
            .map(|(handle, identity)| (*handle, &identity.path));
        let known: AHashMap<u64, &Path> = destroyed.chain(timeless).collect();
        let remembered = root.and_then(|root| root.remembered.as_deref());
        for &handle in &self.references.outsiders {
            let path = remembered
                .and_then(|paths| paths.get(&entity(handle)))
                .or(known.get(&handle).copied());
            let path = self
                .save
                .whole
                .as_ref()
                .and_then(|whole| whole.path_of(handle))
                .or(path);
            self.index.outsiders.push(Outsider {
                handle,
                path: self.paths.path(path),
            });
        }
    }
}

fn by_name<T>(items: &[T], name: impl Fn(&T) -> &String) -> impl Iterator<Item = (usize, &T)> {
    let mut items: Vec<_> = items.iter().enumerate().collect();
    items.sort_by(|a, b| name(a.1).cmp(name(b.1)));
    items.into_iter()
}
