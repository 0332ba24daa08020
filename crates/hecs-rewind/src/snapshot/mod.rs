//! The state of a world at one frame: how it is taken, compared, moved through time, and put back.
//!
//! | To do this | Start at |
//! |---|---|
//! | Read a world's archetypes and handles | [`WorldScan`] |
//! | Bring a [`Snapshot`] up to a world, and get the [`Delta`] | [`Recorder`] |
//! | Move a snapshot to another frame | [`Snapshot::apply`] |
//! | Make a world match a snapshot | [`restore`] |
//! | Lay a snapshot out for a save | [`FlatSnapshot`] |
//!
//! Throughout, a *position* is an archetype's index in the world, a *table* is its counterpart in a snapshot, and a
//! *handle* is the bits of an `Entity`. A component is named by its index in the registry.
//!
//! It uses `rewind`, `column`, `allocator`, `identity`, `registry`, `frame`, `context`, `difference` and `error`, and
//! does no I/O. Only [`restore`] and [`interrupted`] change the game's world, apart from the paths that
//! [`OutsideReferences`] notes on the scene's root. Recording reads it, though it flushes reserved entities, and may
//! take one entity out and put it back (see [`KnownTypes`](restore::KnownTypes)). Whatever compares, copies or drops
//! values runs the game's `Rewind`, `Clone` and `Drop`. Only a restore runs prefabs and hooks.

mod apply;
mod audit;
mod births;
mod column_cache;
mod column_id;
mod compare;
mod component_copy;
mod delta;
mod flat;
mod follower;
mod handles;
pub(crate) mod interrupted;
mod layout;
mod moves;
mod outside;
mod present;
mod recorder;
pub(crate) mod restore;
mod scan;
mod scanned_world;
mod schedule;
mod scope;
mod unchanged_tables;
mod update;

use std::any::TypeId;
use std::sync::Arc;

use ahash::AHashMap;

pub(crate) use audit::Audit;
pub use audit::BrokenPromise;
pub(crate) use births::Births;
pub(crate) use column_cache::ColumnCache;
pub(crate) use column_id::{ColumnId, ColumnKind, ScriptSection};
pub(crate) use component_copy::ComponentCopy;
pub(crate) use delta::Delta;
pub(crate) use flat::FlatSnapshot;
pub(crate) use follower::ValueTracker;
pub(crate) use layout::Layout;
pub(crate) use outside::{OutsideReferences, Redirection};
pub(crate) use present::PresentValues;
pub(crate) use recorder::{Recorder, WorldEvents};
pub(crate) use scan::{ClearEvidence, ScannedArchetype, WorldScan};
pub(crate) use scanned_world::ScannedWorld;
pub(crate) use schedule::ColumnSchedule;
pub(crate) use unchanged_tables::UnchangedTables;

use crate::Registry;
use crate::column::{AnyColumn, Rows};
use crate::identity::Identity;
use crate::registry::{IDENTITY, STILL};

/// A world's rewound state, laid out as the world is: one table for each archetype, with the same rows.
#[derive(Default)]
pub(crate) struct Snapshot {
    /// One for each layout ever seen. A table is never removed, so that deltas can name it by index.
    pub tables: Vec<Table>,
    /// The first table with each list of types, among those whose layout is complete.
    by_types: AHashMap<Box<[TypeId]>, u32>,
    /// The table of each of the world's archetypes, in the world's order.
    pub order: Rows<u32>,
    /// hecs' freelist: the handles that it gives out next, last one first.
    pub free: Rows<u64>,
    /// One for each registered resource. It has one row, or none if the resource is not part of this snapshot.
    pub resources: Vec<Box<dyn AnyColumn>>,
}

/// One row of one table of a snapshot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TableRow {
    pub table: u32,
    pub row: u32,
}

/// The recorded entities and values of one archetype.
pub(crate) struct Table {
    pub layout: Arc<Layout>,
    /// Whether its entities are recorded and [`Still`](crate::hints::Still).
    pub is_still: bool,
    /// The entity of each row.
    pub handles: Rows<u64>,
    /// One for each of the layout's components.
    pub columns: Vec<Box<dyn AnyColumn>>,
}

impl Table {
    /// The values of a component, if the table records it.
    pub fn column(&self, component: usize) -> Option<&dyn AnyColumn> {
        self.layout
            .components
            .binary_search(&component)
            .ok()
            .map(|at| &*self.columns[at])
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.layout.bytes()
            + size_of_val(&*self.columns)
            + self.handles.bytes()
            + self
                .columns
                .iter()
                .map(|column| column.bytes())
                .sum::<usize>()
    }

    /// The identity of each row, if its entities are objects of a scene.
    pub fn identities(&self) -> Option<&[Identity]> {
        self.column(IDENTITY).map(|column| &**column.rows())
    }
}

impl Snapshot {
    /// A snapshot with no tables, and an empty column for each resource.
    pub fn new(registry: &Registry) -> Self {
        Self {
            resources: registry
                .resources()
                .iter()
                .map(|resource| resource.access.empty())
                .collect(),
            ..Self::default()
        }
    }

    /// Adds a table with no rows, and returns its index.
    pub fn add_table(&mut self, registry: &Registry, layout: Layout) -> usize {
        let at = self.tables.len();
        if layout.is_complete() {
            self.by_types
                .entry(layout.types.clone())
                .or_insert(at as u32);
        }
        let columns = layout
            .components
            .iter()
            .map(|&component| registry.components()[component].access.empty())
            .collect();
        self.tables.push(Table {
            is_still: layout.components.contains(&STILL),
            layout: Arc::new(layout),
            handles: Rows::default(),
            columns,
        });
        at
    }

    /// The table for the world's archetype at `position`, which has these types.
    fn table_of(&self, position: usize, types: &[TypeId]) -> Option<u32> {
        // Archetypes seldom change places, so the table that was at this position saves hashing the types.
        let likely = self.order.get(position).copied();
        likely
            .filter(|&table| self.tables[table as usize].layout.matches(types))
            .or_else(|| self.by_types.get(types).copied())
    }

    /// Whether this is the table that a lookup of its types finds. A save can have several tables with the same types.
    pub fn is_first_of_its_types(&self, table: usize) -> bool {
        self.by_types.get(&self.tables[table].layout.types) == Some(&(table as u32))
    }

    /// The tables that the world had, in its order.
    pub fn ordered(&self) -> impl Iterator<Item = &Table> + Clone {
        self.order.iter().map(|&table| &self.tables[table as usize])
    }

    /// How many ids the world had, live and free.
    pub fn ids(&self) -> usize {
        self.free.len()
            + self
                .ordered()
                .map(|table| table.handles.len())
                .sum::<usize>()
    }

    pub fn bytes(&self) -> usize {
        self.bytes_beside_tables() + self.tables.iter().map(Table::bytes).sum::<usize>()
    }

    fn bytes_beside_tables(&self) -> usize {
        self.order.bytes()
            + self.free.bytes()
            + self
                .resources
                .iter()
                .map(|column| column.bytes())
                .sum::<usize>()
    }

    /// A snapshot of the same history that has no rows.
    pub fn empty(&self) -> Self {
        let resources = self.resources.iter().map(|column| column.empty()).collect();
        let mut empty = Self {
            resources,
            ..Self::default()
        };
        empty.add_tables_of(self);
        empty
    }

    /// An exact copy that shares the columns which have settled.
    pub fn share(&self) -> Self {
        let share_all = |columns: &[Box<dyn AnyColumn>]| {
            columns
                .iter()
                .map(|column| column.share_exactly())
                .collect()
        };
        let tables = self.tables.iter().map(|table| Table {
            layout: table.layout.clone(),
            is_still: table.is_still,
            handles: table.handles.to_vec().into(),
            columns: share_all(&table.columns),
        });
        Self {
            tables: tables.collect(),
            // No world is recorded into the copy, so it needs no lookup by types.
            by_types: AHashMap::default(),
            order: self.order.to_vec().into(),
            free: self.free.to_vec().into(),
            resources: share_all(&self.resources),
        }
    }

    /// Copies of the tables from `first` on, with no rows.
    pub fn empty_tables_from(&self, first: usize) -> Vec<Table> {
        let tables = self.tables.iter().skip(first).map(|table| Table {
            layout: table.layout.clone(),
            is_still: table.is_still,
            handles: Rows::default(),
            columns: table.columns.iter().map(|column| column.empty()).collect(),
        });
        tables.collect()
    }

    /// Adds an empty copy of each table that `other`, a snapshot of the same history, has and this one lacks.
    pub fn add_tables_of(&mut self, other: &Self) {
        self.tables
            .extend(other.empty_tables_from(self.tables.len()));
    }

    /// Takes the state of another frame of the same history, reusing its own memory. A column that `source` does not
    /// give had no rows.
    pub fn copy_columns<'a>(&mut self, source: &dyn Fn(ColumnId) -> Option<&'a dyn AnyColumn>) {
        for id in self.targets() {
            match source(id) {
                Some(from) => self.column_mut(id).copy_from(from),
                None => self.column_mut(id).truncate(0),
            }
        }
    }

    /// Takes the state of a snapshot that has the same tables, or more.
    pub fn copy_from(&mut self, other: &Self) {
        self.add_tables_of(other);
        self.copy_columns(&|id| Some(other.column(id)));
    }
}
