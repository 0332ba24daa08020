//! Compares a large world on several threads.
//!
//! Each job takes a batch of consecutive columns of the schedule, and writes a script of its own. Joined in order, they
//! are the script that one thread would have written. The plain columns stay on the calling thread, whose encoder
//! shares each long one out by itself.
//!
//! For the bytes to be equal, each section of a script numbers its own clones, and a buffer's spare room follows from
//! its last length alone.

use hecs::World;
use hecs_rewind_delta::Job;

use super::{DeltaBuilder, Updater};
use crate::Registry;
use crate::column::{AnyColumn, Output};
use crate::snapshot::ColumnId;
use crate::snapshot::scan::archetype_at;
use crate::snapshot::schedule::{ColumnSchedule, Coverage, ScheduledColumn};

/// Reaching a column costs about as much as reading this many bytes.
const BYTES_TO_REACH_A_COLUMN: usize = 512;

/// The batches are not equally slow, so there are this many for each thread, and an idle one takes the next.
const BATCHES_FOR_A_THREAD: usize = 2;

/// One column to compare, borrowed from the snapshot so that any thread can take it.
struct ColumnTask<'a> {
    scheduled: ScheduledColumn,
    column: &'a mut dyn AnyColumn,
    /// About how many bytes it reads.
    bytes: usize,
}

impl Updater<'_> {
    /// Compares the columns of all tables, with the same result as [`compare_components`](Self::compare_components).
    pub(super) fn compare_on_threads(
        &mut self,
        schedule: &ColumnSchedule,
        world: &World,
        coverage: &[Coverage],
    ) {
        let registry = self.registry;
        let kernel = self.delta.out.encoder.kernel();
        let threads = self.delta.out.encoder.threads;

        // Each task takes its column's borrow out of this list, which shows the compiler that no two tasks share one.
        let tables = self.snapshot.tables.iter_mut();
        let mut columns: Vec<Vec<_>> = tables
            .map(|table| table.columns.iter_mut().map(Some).collect())
            .collect();
        let mut task = |scheduled: &ScheduledColumn| {
            let column = &mut columns[scheduled.table as usize][scheduled.column as usize];
            let column = &mut **column.take().expect("each column is visited once");
            let info = registry.declared()[scheduled.component as usize].info;
            ColumnTask {
                scheduled: *scheduled,
                bytes: BYTES_TO_REACH_A_COLUMN + info.layout().size() * column.len(),
                column,
            }
        };
        let is_due = |scheduled: &&ScheduledColumn| scheduled.is_due(coverage);
        let own = schedule.by_archetype.columns.iter();
        let mut own: Vec<ColumnTask<'_>> = own.filter(is_due).map(&mut task).collect();
        let others = schedule.by_component.iter().flat_map(|list| &list.columns);
        let mut others: Vec<ColumnTask<'_>> = others.filter(is_due).map(task).collect();

        let bytes = own.iter().chain(&others).map(|task| task.bytes).sum();
        let batches = split_evenly(&mut others, BATCHES_FOR_A_THREAD * threads.parts(bytes));
        let mut outputs: Vec<Output> = batches.iter().map(|_| Output::new(kernel)).collect();
        let mut deltas: Vec<DeltaBuilder<'_>> = outputs.iter_mut().map(DeltaBuilder::new).collect();
        let jobs = batches.into_iter().zip(&mut deltas).map(|(batch, delta)| {
            Box::new(move || compare(registry, world, batch, delta)) as Job<'_>
        });
        threads.run(bytes, jobs, || {
            compare(registry, world, &mut own, &mut self.delta)
        });

        // This thread's sections come first, and the others follow in the order of the schedule.
        for delta in deltas {
            debug_assert!(delta.plain.is_empty(), "no query gives a plain column");
            self.delta.out.fields.append(&mut delta.out.fields);
            self.delta.changed.extend(delta.changed);
        }
    }
}

/// Cuts the tasks into at most `count` batches of about the same size.
fn split_evenly<'t, 'a>(
    mut tasks: &'t mut [ColumnTask<'a>],
    count: usize,
) -> Vec<&'t mut [ColumnTask<'a>]> {
    let total: usize = tasks.iter().map(|task| task.bytes).sum();
    let share = total.div_ceil(count);
    let mut batches = Vec::new();
    while !tasks.is_empty() {
        let mut bytes = 0;
        let last = tasks.iter().position(|task| {
            bytes += task.bytes;
            bytes >= share
        });
        let len = last.map_or(tasks.len(), |last| last + 1);
        let (batch, rest) = tasks.split_at_mut(len);
        batches.push(batch);
        tasks = rest;
    }
    batches
}

/// One thread's work. It borrows each column, since the faster query needs the world to itself.
fn compare(
    registry: &Registry,
    world: &World,
    tasks: &mut [ColumnTask<'_>],
    delta: &mut DeltaBuilder<'_>,
) {
    for ColumnTask {
        scheduled, column, ..
    } in tasks
    {
        let component = &registry.components()[scheduled.component as usize];
        let archetype = archetype_at(world, scheduled.position as usize);
        delta.out.fields.has_kept_elements = component.storage.contents.has_kept_elements;
        let id = ColumnId::Column {
            table: scheduled.table,
            column: scheduled.column,
        };
        delta.column(id, |out| {
            component.access.update(archetype, &mut **column, out)
        });
    }
}
