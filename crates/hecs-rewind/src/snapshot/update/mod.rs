//! Brings a snapshot up to a world, and writes the delta between them.
//!
//! First the rows are moved to where the world has their entities. Then the values are compared, row with row.
//!
//! It uses the rest of `snapshot`, `column`, `registry` and `rewind`. It only reads the world, though it borrows that
//! mutably for hecs' faster queries. It runs the game's `Rewind`, `Clone` and `Drop`, for a large world on several
//! threads, and does no I/O.

mod new_rows;
mod parallel;

use hecs::World;

use self::new_rows::LiveValues;
use super::moves::{EqualHandles, RearrangedTable, RowMoves};
use super::scan::archetype_at;
use super::schedule::{ColumnList, ColumnSchedule, Coverage, ScheduledColumn};
use super::{Audit, ColumnCache, ColumnId, Delta, ScriptSection, Snapshot, WorldScan};
use crate::column::{Output, PlainChange, Update};
use crate::registry::{ColumnTask, NextColumn};
use crate::{Context, Registry};

/// About how many bytes a record reads for an entity. It only decides whether threads are worth asking for.
const BYTES_OF_AN_ENTITY: usize = 64;

/// Does the work of one record. [`Recorder::update`](super::Recorder::update) makes it from its own fields.
pub(super) struct Updater<'a> {
    pub registry: &'a Registry,
    pub scan: &'a mut WorldScan,
    /// The table of each of the world's archetypes.
    pub order: &'a [u32],
    pub snapshot: &'a mut Snapshot,
    pub column_cache: &'a mut ColumnCache,
    /// Without an audit, still entities are compared like any others.
    pub audit: Option<&'a mut Audit>,
    pub delta: DeltaBuilder<'a>,
}

/// Collects what differs, column by column, and makes a [`Delta`] of it.
pub(super) struct DeltaBuilder<'a> {
    out: &'a mut Output,
    plain: Vec<(ColumnId, PlainChange)>,
    changed: Vec<ChangedColumn>,
}

/// A column of which the [`ColumnCache`] must be told.
struct ChangedColumn {
    id: ColumnId,
    /// Whether its size may have changed too.
    has_resized: bool,
}

impl<'a> DeltaBuilder<'a> {
    pub fn new(out: &'a mut Output) -> Self {
        Self {
            out,
            plain: Vec::new(),
            changed: Vec::new(),
        }
    }

    /// Starts a column's section of the script, and lets `compare` bring that column up to date.
    #[inline]
    fn column(&mut self, id: ColumnId, compare: impl FnOnce(&mut Output) -> Update) {
        self.out.fields.section(ScriptSection::Rows(id).key());
        match compare(self.out) {
            Update::Unchanged => {}
            Update::Written => {
                let has_resized = self.out.fields.has_resized;
                self.changed.push(ChangedColumn { id, has_resized });
            }
            Update::Plain(change) => {
                let has_resized = change.before != change.after;
                self.changed.push(ChangedColumn { id, has_resized });
                self.plain.push((id, change));
            }
        }
    }

    /// Makes the delta, and has the cache forget the columns that changed.
    fn finish(self, column_cache: &mut ColumnCache) -> Delta {
        for ChangedColumn { id, has_resized } in self.changed {
            if has_resized {
                column_cache.forget_size(id);
            }
            column_cache.forget_sum(id);
        }
        let (script, clones) = self.out.fields.finish();
        Delta {
            script,
            clones,
            plain: self.plain.into(),
            patches: self.out.encoder.finish(),
        }
    }
}

impl Updater<'_> {
    /// Makes the snapshot equal to the world, and returns the difference.
    pub fn update(
        mut self,
        schedule: &mut ColumnSchedule,
        world: &mut World,
        context: &Context<'_>,
        equal_handles: EqualHandles,
    ) -> Delta {
        let mut coverage = self.follow_rows(world, equal_handles);
        // The audit comes before the comparison, so that a change which it finds is recorded in this very frame.
        if let Some(audit) = &mut self.audit {
            audit.check_next_slice(
                self.registry,
                world,
                self.scan,
                self.snapshot,
                &mut coverage,
            );
        }
        let bytes = BYTES_OF_AN_ENTITY * self.scan.entities();
        match self.delta.out.encoder.threads.parts(bytes) {
            1 => self.compare_components(schedule, world, &coverage),
            _ => self.compare_on_threads(schedule, world, &coverage),
        }
        self.compare_order_and_freelist();
        self.compare_resources(context);
        self.delta.finish(self.column_cache)
    }

    /// The tables of archetypes that the world no longer has, as after it was replaced by another.
    fn dropped_tables(&self) -> Vec<u32> {
        // Within one world hecs only ever adds archetypes, at the end.
        if self.order.starts_with(&self.snapshot.order) {
            return Vec::new();
        }
        let mut remains = vec![false; self.snapshot.tables.len()];
        for &table in self.order {
            remains[table as usize] = true;
        }
        let old_order = self.snapshot.order.iter().copied();
        old_order
            .filter(|&table| !remains[table as usize])
            .collect()
    }

    /// Puts each entity's values into the row that it has in the world. Returns what to compare in each archetype.
    fn follow_rows(&mut self, world: &World, equal_handles: EqualHandles) -> Vec<Coverage> {
        // Find the tables whose rows differ from the world's.
        let mut tables = Vec::new();
        let mut coverage = Vec::with_capacity(self.order.len());
        for (scanned, &at) in self.scan.archetypes.iter().zip(self.order) {
            let table = &self.snapshot.tables[at as usize];
            let rearranged = RearrangedTable::of(at, &table.handles, Some(scanned), equal_handles);
            let is_trusted = table.is_still && rearranged.is_none() && self.audit.is_some();
            coverage.push(if scanned.handles.is_empty() {
                Coverage::Empty
            } else if is_trusted {
                Coverage::Bookkeeping
            } else {
                Coverage::All
            });
            tables.extend(rearranged);
        }
        for at in self.dropped_tables() {
            let handles = &self.snapshot.tables[at as usize].handles;
            tables.extend(RearrangedTable::of(at, handles, None, equal_handles));
        }

        // Move their rows. This must be the first thing in the script, where a seek looks for it.
        let moves = RowMoves::find(self.snapshot, &mut tables, equal_handles);
        if !moves.is_empty() {
            let live = LiveValues {
                registry: self.registry,
                scan: self.scan,
                order: self.order,
                archetypes: world.archetypes().collect(),
            };
            live.record_moves(&moves, self.snapshot, self.delta.out);
        }

        // Handles that took no part in the moves are patched like any plain column.
        for rearranged in tables {
            let table = rearranged.table;
            self.column_cache.forget_table(table, self.snapshot);
            if !rearranged.moves_plain {
                let kept = &mut self.snapshot.tables[table as usize].handles;
                self.delta.column(ColumnId::Handles { table }, |out| {
                    kept.update_at(rearranged.handles, &rearranged.rows, out)
                });
            }
        }
        for (scanned, &table) in self.scan.archetypes.iter_mut().zip(self.order) {
            scanned.note_match(&self.snapshot.tables[table as usize].handles);
        }
        coverage
    }

    /// Compares the columns of all tables, on this thread.
    fn compare_components(
        &mut self,
        schedule: &mut ColumnSchedule,
        world: &mut World,
        coverage: &[Coverage],
    ) {
        self.compare_borrowed(&mut schedule.by_archetype, world, coverage);
        let components = self.registry.components();
        for (component, list) in components.iter().zip(&mut schedule.by_component) {
            if list.is_worth_a_query(coverage.len()) {
                let mut drive =
                    |next: NextColumn<'_>| self.compare(list, coverage, |_, task| next(task));
                component.access.by_query(world, &mut drive);
            } else if !list.columns.is_empty() {
                self.compare_borrowed(list, world, coverage);
            }
        }
    }

    /// Compares a list of columns by borrowing each from its archetype.
    fn compare_borrowed(&mut self, list: &mut ColumnList, world: &World, coverage: &[Coverage]) {
        let components = self.registry.components();
        self.compare(list, coverage, |scheduled, task| {
            // With no query to keep in step, a column that is not due needs nothing.
            let (Some(scheduled), ColumnTask::Record(column, out)) = (scheduled, task) else {
                return Update::Unchanged;
            };
            let archetype = archetype_at(world, scheduled.position as usize);
            components[scheduled.component as usize]
                .access
                .update(archetype, column, out)
        });
    }

    /// Calls `update` for each of the list's columns that has rows. One that is not due gets `None` and `ColumnTask::Pass`.
    fn compare(
        &mut self,
        list: &mut ColumnList,
        coverage: &[Coverage],
        mut update: impl FnMut(Option<ScheduledColumn>, ColumnTask<'_>) -> Update,
    ) {
        let components = self.registry.components();
        list.walk(coverage, |due| {
            let Some((scheduled, footprint)) = due else {
                _ = update(None, ColumnTask::Pass);
                return;
            };
            let ScheduledColumn { table, column, .. } = scheduled;
            let storage = &components[scheduled.component as usize].storage;
            self.delta.out.fields.has_kept_elements = storage.contents.has_kept_elements;
            let values = &mut self.snapshot.tables[table as usize].columns[column as usize];
            self.delta
                .column(ColumnId::Column { table, column }, |out| {
                    update(Some(scheduled), ColumnTask::Record(&mut **values, out))
                });
            // The next record prefetches what this one has read.
            *footprint = self.delta.out.footprint.reached_through(values);
        });
    }

    fn compare_order_and_freelist(&mut self) {
        let Snapshot { order, free, .. } = self.snapshot;
        self.delta
            .column(ColumnId::Order, |out| order.update(self.order, out));
        self.delta
            .column(ColumnId::Free, |out| free.update(&self.scan.free, out));
    }

    fn compare_resources(&mut self, context: &Context<'_>) {
        let resources = self.registry.resources().iter();
        for (at, (resource, values)) in (0..).zip(resources.zip(&mut self.snapshot.resources)) {
            if resource.storage.rewound {
                self.delta.column(ColumnId::Resource(at), |out| {
                    out.fields.has_kept_elements = resource.storage.contents.has_kept_elements;
                    resource.access.update(context, &mut **values, out)
                });
            }
        }
    }
}
