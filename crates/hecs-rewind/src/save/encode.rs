//! Writes a [`Save`] as a file.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ahash::AHashMap;
use hecs::Entity;
use hecs_rewind_delta::{Job, Threads};
use hecs_rewind_format::Path;
use hecs_rewind_format::container::Writer;
use hecs_rewind_format::index::{self, Index, Outsider, Role, Run};
use hecs_rewind_format::values::Decoder;

use super::listing::Listing;
use super::marks::{ColumnMarks, Marks};
use super::paths::PathTable;
use super::{Save, Section, encode_error};
use crate::column::{Column, bits, entity};
use crate::identity::{CarriedValue, Instance, Root};
use crate::registry::{Codec, RESIDENT, ROOT, RowError, STILL, Storage};
use crate::scene::Level;
use crate::snapshot::allocator::ById;
use crate::{Error, Limits, Subject};

pub(super) struct File<'a> {
    pub save: &'a Save,
    nesting: u32,
    pub writer: Writer<'a>,
    pub index: Index,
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
        let root = self.objects.columns[ROOT].iter::<Root>().next();
        let level = Level::of(&self.registry, root.map(|(_, root)| root));
        let objects = ById::new(&self.objects.handles);
        let estimate = self.estimate();
        let metadata = self.header.clone().of(self.content.clone()).to_bytes()?;
        // The details were encoded before the limits were known.
        hecs_rewind_format::Metadata::from_bytes(&metadata, limits)?;
        let mut file = File {
            save: self,
            nesting: limits.nesting,
            writer: Writer::new(&metadata, estimate),
            index: Index::default(),
            paths: PathTable::default(),
            references: References {
                objects: &self.objects.handles,
                by_id: &objects,
                outsiders: Vec::new(),
                numbers: AHashMap::default(),
            },
        };
        file.writer.compress = &*self.compress;

        // The three need nothing of each other, and take about equally long.
        let (mut listing, mut marked) = (None, None);
        let jobs: [Job<'_>; 2] = [
            Box::new(|| listing = Some(Listing::new(self, root))),
            Box::new(|| {
                let marks = Marks::new(self, &objects, &level);
                let of_columns = self
                    .written_components()
                    .map(|(at, _)| marks.of_column(at))
                    .collect();
                marked = Some((marks, of_columns));
            }),
        ];
        let columns = threads.run(estimate, jobs, || file.components(progress))?;
        let (listing, (marks, of_columns)) = listing.zip(marked).expect("both jobs have run");
        let instances = file.take_in(listing, of_columns);
        if self.content.has_world {
            file.tables(&columns);
            file.carried_components();
            file.prefabs(&instances)?;
            file.resources()?;
        }
        file.providers()?;
        for (name, section) in &self.sections {
            let bytes: Cow<'_, [u8]> = match section {
                Section::Bytes(bytes) => bytes.into(),
                Section::Shared(bytes) => (**bytes).into(),
                Section::Save(save) => save.encode(limits, threads, &|_| ())?.into(),
            };
            file.writer
                .section(name, |out| out.extend_from_slice(&bytes));
        }
        file.index.updates = self
            .registry
            .updates()
            .steps
            .iter()
            .map(|(hash, _)| *hash)
            .collect();
        root.inspect(|(_, root)| file.leftovers(&root.leftovers));
        for gone in marks.destroyed() {
            let (key, prefab) = (gone.key.map(str::to_owned), gone.prefab.map(str::to_owned));
            file.index.destroyed.push(index::Destroyed {
                path: file.paths.path(Some(gone.path)),
                key,
                prefab,
            });
        }
        file.name_outsiders(&marks, root.map(|(_, root)| root));

        let File {
            mut writer,
            mut index,
            paths,
            ..
        } = file;
        (index.labels, index.paths) = (paths.labels, paths.paths);
        index.check_labels(limits)?;
        let subject = || Subject::section(index::SECTION);
        index.write(&mut writer).map_err(|error| Error::Encode {
            subject: subject(),
            cause: error.into(),
        })?;
        let unpacked = writer.unpacked_len();
        let bytes = writer.finish();
        limits.check(
            bytes.len() as u64,
            unpacked,
            (index.ids.len() + index.free.len() + index.unsaved.len()) as u64,
        )?;
        Ok(bytes)
    }

    /// The components that get a column, by name, so that the order of registration does not show in the file.
    ///
    /// [`Still`](crate::hints::Still) gets one only where it matters, so that a game without hints writes none.
    fn written_components(&self) -> impl Iterator<Item = (usize, &dyn Codec)> {
        let uses_hints = || {
            let root = self.objects.columns[ROOT].iter::<Root>().next();
            let level = Level::of(&self.registry, root.map(|(_, root)| root));
            let mut layouts = self.objects.groups.iter().map(|(layout, _)| layout);
            layouts.any(|it| it.declared.contains(&STILL))
                || level.baseline.objects.columns[STILL].len() > 0
        };
        by_name(self.registry.components(), |component| &component.name)
            .filter(move |(at, _)| self.content.has_world && (*at != STILL || uses_hints()))
            .filter_map(|(at, component)| Some((at, component.storage.codec.as_deref()?)))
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
    /// Joins the columns that are written with their marks and the listing. Returns the listing's instances.
    fn take_in(&mut self, listing: Listing<'a>, marks: Vec<ColumnMarks>) -> Vec<&'a Instance> {
        let mut columns = std::mem::take(&mut self.index.columns);
        for (column, marks) in columns.iter_mut().zip(marks) {
            (column.untouched, column.added, column.removed) =
                (marks.untouched, marks.added, marks.removed);
        }
        (self.index, self.paths) = (
            Index {
                columns,
                ..listing.index
            },
            listing.paths,
        );
        listing.instances
    }

    /// Writes a column's section, and adds its entry to the directory.
    fn column(
        &mut self,
        role: Role,
        name: &str,
        codec: &dyn Codec,
        storage: Option<&Storage>,
        values: &[&dyn Column],
    ) -> Result<&mut index::Column, RowError> {
        let updates = self.save.registry.updates();
        let encoding = self.writer.section(&role.section(name), |out| {
            let start = out.len();
            let encoding = codec.encode(values, out, self.nesting, &mut |target| {
                self.references.number(target)
            })?;
            if updates.verifies.unwrap_or(cfg!(debug_assertions)) && !encoding.is_raw() {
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
            fingerprint: storage.and_then(Storage::fingerprint),
            ..entry
        }))
    }

    /// Returns each component's position in the directory.
    fn components(&mut self, progress: &dyn Fn(f32)) -> Result<Vec<Option<u32>>, Error> {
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
        for (at, codec) in save.written_components() {
            let component = &save.registry.components()[at];
            positions[at] = Some(self.index.columns.len() as u32);
            let recorded = &save.objects.columns[at];
            let values: Vec<&dyn Column> = match &save.converted[at][..] {
                [] => recorded.pieces().collect(),
                converted => converted.iter().map(|piece| &**piece).collect(),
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
                .map(|run| Run {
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
            for &at in layout.declared.iter().filter(|at| **at != RESIDENT) {
                match columns.get(at).copied().flatten() {
                    Some(column) => table.columns.push(column),
                    None => table
                        .unsaved
                        .push(self.save.registry.declared()[at].name.clone()),
                }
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
