//! Checksums of snapshots, and the differences between two. Differences cover all that checksums do, and also the
//! fields that are stored as clones.

use hecs_rewind_format::index::Role;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{ColumnCache, ColumnId, Snapshot, Table};
use crate::Registry;
use crate::allocator::ById;
use crate::column::{AnyColumn, entity};
use crate::difference::{Change, Difference};
use crate::registry::StoragePolicy;
use crate::rewind::{ComparisonMode, Digest, DigestOptions};

/// The sum of the hashes of a column's rows. `seeds` has one for each row, and ties a value to its entity.
fn hash_column(
    role: Role,
    name: &str,
    storage: &StoragePolicy,
    column: &dyn AnyColumn,
    seeds: &[u64],
    view: &DigestOptions,
) -> u64 {
    // The name keeps equal values of two components apart, and the role a component from a resource of that name.
    let salt = xxh3_64_with_seed(name.as_bytes(), role as u64);
    column.hash_rows(
        seeds,
        salt,
        storage.codec.as_ref().is_some_and(|codec| codec.is_raw()),
        &mut Digest::new(view),
    )
}

impl Table {
    /// Whether it has rows, and they are not timeless.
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
        let view = &registry.view(ComparisonMode::Checksum);
        let mut sum = 0_u64;
        let mut add = |id, hash: &dyn Fn() -> u64| {
            sum = sum.wrapping_add(*known.entry(id).or_insert_with(hash))
        };
        for &table in self.order.iter() {
            let recorded = &self.tables[table as usize];
            if !recorded.is_recorded() {
                continue;
            }
            // The handles count by themselves, so that an entity with no recorded component shows too.
            let handles = &recorded.handles;
            let hashes = handles.iter().map(|handle| xxh3_64(&handle.to_le_bytes()));
            add(ColumnId::Handles { table }, &|| {
                hashes.clone().fold(0, u64::wrapping_add)
            });
            let columns = recorded.layout.components.iter().zip(&recorded.columns);
            for (column, (&at, values)) in (0..).zip(columns) {
                let component = &registry.components()[at];
                let hash = || {
                    hash_column(
                        Role::Component,
                        &component.name,
                        &component.storage,
                        &**values,
                        handles,
                        view,
                    )
                };
                add(ColumnId::Column { table, column }, &hash);
            }
        }
        for (at, (resource, values)) in (0..).zip(registry.resources().iter().zip(&self.resources))
        {
            let hash = || {
                hash_column(
                    Role::Resource,
                    &resource.name,
                    &resource.storage,
                    &**values,
                    &[0],
                    view,
                )
            };
            add(ColumnId::Resource(at), &hash);
        }
        sum
    }

    /// How `other` differs from this snapshot. Resources come first, and then entities by handle.
    pub fn differences(
        &self,
        registry: &Registry,
        other: &Self,
        mode: ComparisonMode,
    ) -> Vec<Difference> {
        let view = &registry.view(mode);
        let mut found = Vec::new();
        self.compare_resources(registry, other, view, &mut found);
        self.compare_entities(registry, other, view, &mut found);
        // The sort is stable, so the fields of one value keep their order.
        found.sort_by(|a, b| (a.entity, &a.name).cmp(&(b.entity, &b.name)));
        found
    }

    fn compare_resources(
        &self,
        registry: &Registry,
        other: &Self,
        view: &DigestOptions,
        found: &mut Vec<Difference>,
    ) {
        let pairs = self.resources.iter().zip(&other.resources);
        for (resource, (a, b)) in registry.resources().iter().zip(pairs) {
            // A resource that either snapshot lacks is not compared.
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
    }

    /// Pairs entities by their handles, whichever tables they are in.
    fn compare_entities(
        &self,
        registry: &Registry,
        other: &Self,
        view: &DigestOptions,
        found: &mut Vec<Difference>,
    ) {
        let (first, first_by_id) = self.entity_rows();
        let (second, second_by_id) = other.entity_rows();
        for row in &first {
            match second_by_id.get(row.handle()) {
                Some(other) => row.compare(registry, &second[other as usize], view, found),
                None => found.push(row.difference(None, Change::Removed)),
            }
        }
        let added = second
            .iter()
            .filter(|row| first_by_id.get(row.handle()).is_none());
        found.extend(added.map(|row| row.difference(None, Change::Added)));
    }

    /// The row of each recorded entity, and an index of that list by handle.
    fn entity_rows(&self) -> (Vec<EntityRow<'_>>, ById) {
        let rows: Vec<EntityRow<'_>> = self
            .recorded()
            .flat_map(|table| (0..table.handles.len()).map(move |at| EntityRow { table, at }))
            .collect();
        let by_id = ById::new(&rows.iter().map(EntityRow::handle).collect::<Vec<_>>());
        (rows, by_id)
    }
}

/// One entity of a snapshot that is being compared.
struct EntityRow<'a> {
    table: &'a Table,
    at: usize,
}

impl EntityRow<'_> {
    fn handle(&self) -> u64 {
        self.table.handles[self.at]
    }

    /// A difference in the named component of this entity, or with no name in the entity as a whole.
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

    /// Adds the components and fields in which the same entity differs in the other snapshot.
    fn compare(
        &self,
        registry: &Registry,
        other: &Self,
        view: &DigestOptions,
        found: &mut Vec<Difference>,
    ) {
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
