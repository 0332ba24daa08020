//! Writes a snapshot's values into a world that has its entities.

use hecs::World;

use super::arrange::RowRange;
use super::rebuild::Rebuild;
use super::{Restore, Scope};
use crate::column::Update;
use crate::registry::{Errand, IDENTITY, NextColumn, PARENT};
use crate::rewind::DistrustSerde;
use crate::snapshot::schedule::Turn;
use crate::snapshot::{ColumnSchedule, WorldScan};

/// Where the values go.
pub(super) struct Destination<'a> {
    pub runs: &'a [RowRange],
    /// It is fresh.
    pub scan: &'a WorldScan,
    /// The tables whose values the world has already.
    pub untouched: &'a [u32],
    pub rebuild: Option<&'a Rebuild>,
}

impl Restore<'_, '_> {
    /// History has whole clones to write back. A save has only what serde shows.
    pub(super) fn distrust_serde(&self) -> Option<DistrustSerde> {
        (self.scope == Scope::Seek).then(DistrustSerde::new)
    }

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
        let turns = self.turns(to);
        // By component: whether any value differed, and whether a query has written it wherever the turn is not passed.
        let mut changed = vec![false; self.registry.components().len()];
        let mut is_queried = changed.clone();
        if let Some(schedule) = schedule {
            schedule.renew(self.registry, self.snapshot, to.scan);
            let rounds = schedule.by_component.iter_mut().enumerate();
            for (at, round) in rounds.filter(|(_, round)| round.is_worth_a_query(turns.len())) {
                let mut drive = |next: NextColumn<'_>| {
                    round.walk(&turns, |due| {
                        let errand = due.map_or(Errand::Pass, |(visit, _)| {
                            Errand::Overwrite(
                                &*self.snapshot.tables[visit.table as usize].columns
                                    [visit.column as usize],
                            )
                        });
                        changed[at] |= !matches!(next(errand), Update::Still);
                    })
                };
                self.registry.components()[at]
                    .access
                    .by_query(world, &mut drive);
                is_queried[at] = true;
            }
        }
        let archetypes: Vec<_> = world.archetypes().collect();
        for run in to.runs {
            let (table, turn) = (
                &self.snapshot.tables[run.table as usize],
                turns[run.archetype as usize],
            );
            let is_rebuilt = to
                .rebuild
                .is_some_and(|it| it.writes_plain_columns_of(run.archetype));
            for (&at, column) in table.layout.components.iter().zip(&table.columns) {
                let access = &self.registry.components()[at].access;
                let is_left = turn == Turn::Passed || turn.covers(at) && !is_queried[at];
                if is_left && !(is_rebuilt && access.is_plain(&**column)) {
                    let rows = run.at as usize..(run.at + run.len) as usize;
                    changed[at] |= access.overwrite(
                        archetypes[run.archetype as usize],
                        rows,
                        &**column,
                        run.row as usize,
                    );
                }
            }
        }
        changed[IDENTITY] || changed[PARENT]
    }

    /// A query serves only the archetypes that are just their tables. The others are passed, and written run by run.
    fn turns(&self, to: &Destination<'_>) -> Vec<Turn> {
        let mut turns = vec![Turn::Empty; to.scan.archetypes.len()];
        to.scan
            .occupied()
            .for_each(|(position, _)| turns[position] = Turn::Passed);
        let mut by_table = vec![Turn::Due; self.snapshot.tables.len()];
        to.untouched
            .iter()
            .for_each(|&table| by_table[table as usize] = Turn::UnchangedTables);
        for run in to.runs {
            let seen = &to.scan.archetypes[run.archetype as usize];
            if seen.table == Some(run.table)
                && run.row == 0
                && run.len as usize == seen.handles.len()
            {
                turns[run.archetype as usize] = by_table[run.table as usize];
            }
        }
        turns
    }
}
