//! Writes a snapshot's values into a world that has its entities.

use hecs::World;

use super::arrange::RowRange;
use super::rebuild::Rebuild;
use super::{Restore, Scope};
use crate::column::Update;
use crate::registry::{ColumnTask, IDENTITY, NextColumn, PARENT};
use crate::rewind::DistrustSerde;
use crate::snapshot::schedule::Coverage;
use crate::snapshot::{ColumnSchedule, WorldScan};

/// Where the values go.
pub(super) struct Destination<'a> {
    /// Where each table's entities are in the world.
    pub ranges: &'a [RowRange],
    /// A fresh scan.
    pub scan: &'a WorldScan,
    /// The tables whose values the world has already.
    pub untouched: &'a [u32],
    /// The rebuild that follows, if any. It writes some plain columns itself.
    pub rebuild: Option<&'a Rebuild>,
}

/// How far the writing of one component has got.
#[derive(Clone, Copy, Default)]
struct ComponentProgress {
    /// Whether a query has written it, in every archetype that is not skipped.
    is_queried: bool,
    /// Whether any of its values differed.
    has_changed: bool,
}

impl Restore<'_, '_> {
    /// For a seek, a guard under which values that only serde can compare are always written back. History has whole
    /// clones of them, which may differ in what serde does not show. A save has only what serde shows.
    pub(super) fn distrust_serde(&self) -> Option<DistrustSerde> {
        (self.scope == Scope::Seek).then(DistrustSerde::new)
    }

    /// Writes each resource that the snapshot has a value for.
    pub(super) fn overwrite_resources(&self) {
        let _distrust = self.distrust_serde();
        for (resource, column) in self
            .registry
            .resources()
            .iter()
            .zip(&self.snapshot.resources)
        {
            if column.len() == 1 {
                resource.access.overwrite(self.context, &**column);
            }
        }
    }

    /// Writes the components. Returns whether a path or a parent may have changed.
    pub(super) fn overwrite(
        &self,
        world: &mut World,
        to: &Destination<'_>,
        schedule: Option<&mut ColumnSchedule>,
    ) -> bool {
        let _distrust = self.distrust_serde();
        let coverage = self.coverage(to);
        let mut progress = vec![ComponentProgress::default(); self.registry.components().len()];
        if let Some(schedule) = schedule {
            schedule.renew(self.registry, self.snapshot, to.scan);
            self.overwrite_by_query(world, schedule, &coverage, &mut progress);
        }
        self.overwrite_by_range(world, to, &coverage, &mut progress);
        progress[IDENTITY].has_changed || progress[PARENT].has_changed
    }

    /// Writes the components that many archetypes have, with one query for each.
    fn overwrite_by_query(
        &self,
        world: &mut World,
        schedule: &mut ColumnSchedule,
        coverage: &[Coverage],
        progress: &mut [ComponentProgress],
    ) {
        for (at, list) in schedule.by_component.iter_mut().enumerate() {
            if !list.is_worth_a_query(coverage.len()) {
                continue;
            }
            let progress = &mut progress[at];
            let mut drive = |next: NextColumn<'_>| {
                list.walk(coverage, |due| {
                    let task = due.map_or(ColumnTask::Pass, |(scheduled, _)| {
                        let table = &self.snapshot.tables[scheduled.table as usize];
                        ColumnTask::Overwrite(&*table.columns[scheduled.column as usize])
                    });
                    progress.has_changed |= !matches!(next(task), Update::Unchanged);
                })
            };
            self.registry.components()[at]
                .access
                .by_query(world, &mut drive);
            progress.is_queried = true;
        }
    }

    /// Writes whatever no query has written, and the rebuild will not.
    fn overwrite_by_range(
        &self,
        world: &World,
        to: &Destination<'_>,
        coverage: &[Coverage],
        progress: &mut [ComponentProgress],
    ) {
        let archetypes: Vec<_> = world.archetypes().collect();
        for range in to.ranges {
            let table = &self.snapshot.tables[range.table as usize];
            let archetype = archetypes[range.archetype as usize];
            let coverage = coverage[range.archetype as usize];
            let is_rebuilt = to
                .rebuild
                .is_some_and(|rebuild| rebuild.writes_plain_columns_of(range.archetype));
            for (&at, column) in table.layout.components.iter().zip(&table.columns) {
                let access = &self.registry.components()[at].access;
                let is_left = coverage == Coverage::Skipped
                    || coverage.includes(at) && !progress[at].is_queried;
                if is_left && !(is_rebuilt && access.is_plain(&**column)) {
                    let first = range.archetype_row as usize;
                    let rows = first..first + range.len as usize;
                    progress[at].has_changed |=
                        access.overwrite(archetype, rows, &**column, range.table_row as usize);
                }
            }
        }
    }

    /// What a query may write of each archetype.
    ///
    /// It writes whole columns, so it serves only an archetype whose rows are its table's. The others are skipped, and
    /// written range by range.
    fn coverage(&self, to: &Destination<'_>) -> Vec<Coverage> {
        let mut coverage = vec![Coverage::Empty; to.scan.archetypes.len()];
        for (position, _) in to.scan.occupied() {
            coverage[position] = Coverage::Skipped;
        }
        let mut by_table = vec![Coverage::All; self.snapshot.tables.len()];
        for &table in to.untouched {
            by_table[table as usize] = Coverage::Bookkeeping;
        }
        for range in to.ranges {
            let scanned = &to.scan.archetypes[range.archetype as usize];
            if scanned.table == Some(range.table)
                && range.table_row == 0
                && range.len as usize == scanned.handles.len()
            {
                coverage[range.archetype as usize] = by_table[range.table as usize];
            }
        }
        coverage
    }
}
