//! Compares a large world on several threads.
//!
//! Each takes a run of the agenda and writes a script of its own. Joined in order, they are the script that one thread
//! would have written. The plain columns stay on the calling thread, whose encoder shares each long one out by itself.

use hecs::World;
use hecs_rewind_delta::Job;

use super::{DeltaNotes, Updating};
use crate::Registry;
use crate::column::{Column, Output};
use crate::snapshot::ColumnId;
use crate::snapshot::schedule::{ColumnSchedule, Turn, Visit};

/// Reaching a column costs about as much as reading this many bytes.
const BYTES_OF_A_VISIT: usize = 512;

/// The runs are not equally slow, so there are this many for each thread, and an idle one takes the next.
const RUNS_FOR_A_THREAD: usize = 2;

struct Task<'a> {
    visit: Visit,
    column: &'a mut dyn Column,
    /// About how many bytes it reads.
    bytes: usize,
}

impl Updating<'_> {
    pub(super) fn compare_on_threads(
        &mut self,
        schedule: &ColumnSchedule,
        world: &World,
        turns: &[Turn],
    ) {
        let (registry, encoder) = (self.registry, &self.notes.out.encoder);
        let (kernel, threads) = (encoder.kernel(), encoder.threads);
        let tables = self.snapshot.tables.iter_mut();
        let mut columns: Vec<Vec<_>> = tables
            .map(|table| table.columns.iter_mut().map(Some).collect())
            .collect();
        let mut task = |visit: &Visit| {
            let column = &mut columns[visit.table as usize][visit.column as usize];
            let column = &mut **column.take().expect("each column is visited once");
            let size = registry.declared()[visit.component as usize]
                .info
                .layout()
                .size();
            Task {
                visit: *visit,
                bytes: BYTES_OF_A_VISIT + size * column.len(),
                column,
            }
        };
        let is_due = |visit: &&Visit| visit.is_due(turns);
        let mut own: Vec<Task<'_>> = schedule
            .by_archetype
            .visits
            .iter()
            .filter(is_due)
            .map(&mut task)
            .collect();
        let others = schedule.by_component.iter().flat_map(|round| &round.visits);
        let mut others: Vec<Task<'_>> = others.filter(is_due).map(task).collect();

        let bytes = own.iter().chain(&others).map(|task| task.bytes).sum();
        let runs = cut(&mut others, RUNS_FOR_A_THREAD * threads.parts(bytes));
        let mut outputs: Vec<Output> = runs.iter().map(|_| Output::new(kernel)).collect();
        let mut notes: Vec<DeltaNotes<'_>> = outputs.iter_mut().map(DeltaNotes::new).collect();
        let jobs = runs
            .into_iter()
            .zip(&mut notes)
            .map(|(run, notes)| Box::new(move || compare(registry, world, run, notes)) as Job<'_>);
        threads.run(bytes, jobs, || {
            compare(registry, world, &mut own, &mut self.notes)
        });
        for DeltaNotes {
            out,
            plain,
            changed,
        } in notes
        {
            debug_assert!(plain.is_empty(), "no query gives a plain column");
            self.notes.out.fields.append(&mut out.fields);
            self.notes.changed.extend(changed);
        }
    }
}

/// Cuts the tasks into at most `count` runs of about the same size.
fn cut<'t, 'a>(mut tasks: &'t mut [Task<'a>], count: usize) -> Vec<&'t mut [Task<'a>]> {
    let share = tasks
        .iter()
        .map(|task| task.bytes)
        .sum::<usize>()
        .div_ceil(count);
    let mut runs = Vec::new();
    while !tasks.is_empty() {
        let mut bytes = 0;
        let last = tasks.iter().position(|task| {
            bytes += task.bytes;
            bytes >= share
        });
        let (len, run);
        len = last.map_or(tasks.len(), |last| last + 1);
        (run, tasks) = tasks.split_at_mut(len);
        runs.push(run);
    }
    runs
}

fn compare(registry: &Registry, world: &World, tasks: &mut [Task<'_>], notes: &mut DeltaNotes<'_>) {
    for Task { visit, column, .. } in tasks {
        let component = &registry.components()[visit.component as usize];
        let archetype = world
            .archetypes()
            .nth(visit.position as usize)
            .expect("the survey is fresh");
        notes.out.fields.has_kept_elements = component.storage.contents.has_kept_elements;
        let target = ColumnId::Column {
            table: visit.table,
            column: visit.column,
        };
        notes.column(target, |out| {
            component.access.update(archetype, &mut **column, out)
        });
    }
}
