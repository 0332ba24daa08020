//! Checksums of snapshots, and the differences between two. Differences cover all that checksums do, and also the
//! fields that are stored as clones.

use hecs_rewind_format::index::Role;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{ColumnCache, ColumnId, Snapshot, Table};
use crate::Registry;
use crate::allocator::ById;
use crate::column::{Column, entity};
use crate::difference::{Change, Difference};
use crate::registry::StoragePolicy;
use crate::rewind::{Digest, Sight, View};

fn hash_column(
    role: Role,
    name: &str,
    storage: &StoragePolicy,
    column: &dyn Column,
    seeds: &[u64],
    view: &View,
) -> u64 {
    let salt = xxh3_64_with_seed(name.as_bytes(), role as u64);
    column.hash_rows(
        seeds,
        salt,
        storage.codec.as_ref().is_some_and(|codec| codec.is_raw()),
        &mut Digest::new(view),
    )
}

impl Table {
    fn is_recorded(&self) -> bool {
        !self.layout.timeless && !self.handles.is_empty()
    }
}

impl Snapshot {
    /// The tables that have values.
    pub fn recorded(&self) -> impl Iterator<Item = &Table> {
        self.ordered().filter(|table| table.is_recorded())
    }

    /// A sum over entities and values, so that no order can show in it. Only what `column_cache` lacks is hashed.
    pub fn checksum(&self, registry: &Registry, column_cache: &ColumnCache) -> u64 {
        let mut known = column_cache.sums();
        let (mut sum, view) = (0_u64, &registry.view(Sight::Checksum));
        let mut add = |target, hash: &dyn Fn() -> u64| {
            sum = sum.wrapping_add(*known.entry(target).or_insert_with(hash))
        };
        for &table in self
            .order
            .iter()
            .filter(|&&table| self.tables[table as usize].is_recorded())
        {
            let Table {
                layout,
                handles,
                columns,
                ..
            } = &self.tables[table as usize];
            let hashes = handles.iter().map(|handle| xxh3_64(&handle.to_le_bytes()));
            add(ColumnId::Handles { table }, &|| {
                hashes.clone().fold(0, u64::wrapping_add)
            });
            for (column, (&at, values)) in (0..).zip(layout.components.iter().zip(columns)) {
                let it = &registry.components()[at];
                let hash = || {
                    hash_column(
                        Role::Component,
                        &it.name,
                        &it.storage,
                        &**values,
                        handles,
                        view,
                    )
                };
                add(ColumnId::Column { table, column }, &hash);
            }
        }
        for (at, (it, values)) in (0..).zip(registry.resources().iter().zip(&self.resources)) {
            add(ColumnId::Resource(at), &|| {
                hash_column(Role::Resource, &it.name, &it.storage, &**values, &[0], view)
            });
        }
        sum
    }

    /// Resources come first, and then entities by handle.
    pub fn differences(&self, registry: &Registry, other: &Self, sight: Sight) -> Vec<Difference> {
        let (mut found, view) = (Vec::new(), &registry.view(sight));
        for (resource, (a, b)) in registry
            .resources()
            .iter()
            .zip(self.resources.iter().zip(&other.resources))
        {
            let fields = if a.len() == 1 && b.len() == 1 {
                a.differences(0, &**b, 0, view)
            } else {
                Vec::new()
            };
            let name = Some(resource.name.clone());
            let difference = |field| Difference {
                entity: None,
                path: None,
                name: name.clone(),
                change: Change::Field(field),
            };
            found.extend(fields.into_iter().map(difference));
        }
        let [(first, first_by_id), (second, second_by_id)] = [self, other].map(|snapshot| {
            let rows: Vec<Row<'_>> = snapshot
                .recorded()
                .flat_map(|table| (0..table.handles.len()).map(move |at| Row { table, at }))
                .collect();
            let by_id = ById::new(&rows.iter().map(Row::handle).collect::<Vec<_>>());
            (rows, by_id)
        });
        for row in &first {
            match second_by_id.get(row.handle()) {
                Some(other) => row.compare(registry, &second[other as usize], view, &mut found),
                None => found.push(row.difference(None, Change::Removed)),
            }
        }
        let added = second
            .iter()
            .filter(|row| first_by_id.get(row.handle()).is_none());
        found.extend(added.map(|row| row.difference(None, Change::Added)));
        found.sort_by(|a, b| (a.entity, &a.name).cmp(&(b.entity, &b.name)));
        found
    }
}

struct Row<'a> {
    table: &'a Table,
    at: usize,
}

impl Row<'_> {
    fn handle(&self) -> u64 {
        self.table.handles[self.at]
    }

    fn difference(&self, name: Option<&String>, change: Change) -> Difference {
        let path = self
            .table
            .identities()
            .map(|identities| identities[self.at].path.clone());
        Difference {
            entity: Some(entity(self.handle())),
            path,
            name: name.cloned(),
            change,
        }
    }

    fn compare(&self, registry: &Registry, other: &Self, view: &View, found: &mut Vec<Difference>) {
        let difference = |component: usize, change| {
            self.difference(Some(&registry.components()[component].name), change)
        };
        for (&component, column) in self.table.layout.components.iter().zip(&self.table.columns) {
            match other.table.column(component) {
                Some(theirs) => {
                    let fields = column.differences(self.at, theirs, other.at, view);
                    found.extend(
                        fields
                            .into_iter()
                            .map(|field| difference(component, Change::Field(field))),
                    );
                }
                None => found.push(difference(component, Change::Removed)),
            }
        }
        let added = other
            .table
            .layout
            .components
            .iter()
            .filter(|&&component| self.table.column(component).is_none());
        found.extend(added.map(|&component| difference(component, Change::Added)));
    }
}
