//! Checks, a slice at a time, that [`Still`](crate::hints::Still) entities are so.

use std::fmt;
use std::ops::Range;

use hecs::{Archetype, Entity, World};

use super::schedule::Turn;
use super::{ScannedArchetype, Snapshot, Table, WorldScan};
use crate::Registry;
use crate::column::entity;
use crate::rewind::Sight;

/// Each still entity is audited about once in this many records.
const RECORDS_IN_A_ROUND: usize = 256;

/// A record audits at least this many entities.
const SMALLEST_SLICE: usize = 32;

/// No more than this many reports wait to be taken.
const MOST_REPORTS: usize = 256;

/// A component that changed while its entity was [`Still`](crate::hints::Still).
///
/// It is recorded from the frame in which it was found. The frames between the change and that one have the old value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BrokenPromise {
    /// The entity.
    pub entity: Entity,
    /// The component's registered name.
    pub component: String,
}

impl fmt::Display for BrokenPromise {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { entity, component } = self;
        write!(
            f,
            "{component:?} of entity {entity:?} changed, though it is `Still`; remove the marker first"
        )
    }
}

#[derive(Default)]
pub(crate) struct Audit {
    /// Where the next slice starts, among the rows of all still archetypes. Those that are compared anyway count too,
    /// or their coming and going could keep it from ever reaching the last.
    next: usize,
    pub broken: Vec<BrokenPromise>,
}

/// An archetype and its table, which have the same rows.
struct Pair<'a> {
    registry: &'a Registry,
    world: &'a World,
    archetype: &'a Archetype,
    table: &'a Table,
}

impl Audit {
    /// Audits the next slice of the resting archetypes. Each one in which a value may have changed becomes due.
    pub(super) fn run(
        &mut self,
        (registry, world): (&Registry, &World),
        (scan, snapshot): (&WorldScan, &Snapshot),
        turns: &mut [Turn],
    ) {
        let is_still = |seen: &ScannedArchetype| {
            seen.table
                .is_some_and(|table| snapshot.tables[table as usize].is_still)
        };
        let still: Vec<_> = scan.occupied().filter(|(_, seen)| is_still(seen)).collect();
        let total: usize = still.iter().map(|(_, seen)| seen.handles.len()).sum();
        let start = if self.next < total { self.next } else { 0 };
        self.next = start + total.div_ceil(RECORDS_IN_A_ROUND).max(SMALLEST_SLICE);
        let mut first = 0;
        for (position, seen) in still {
            let len = seen.handles.len();
            let rows = start.saturating_sub(first)..self.next.saturating_sub(first).min(len);
            first += len;
            if rows.is_empty() || turns[position] != Turn::UnchangedTables {
                continue;
            }
            let pair = Pair {
                registry,
                world,
                archetype: world
                    .archetypes()
                    .nth(position)
                    .expect("the survey is fresh"),
                table: &snapshot.tables[seen.table.expect("a resting archetype has one") as usize],
            };
            if pair.doubtful_columns(rows.clone()).next().is_none() {
                continue;
            }
            turns[position] = Turn::Due;
            // A value that can only be cloned is always doubtful, and never an offender.
            if pair.offenders(rows).next().is_some() {
                let room = MOST_REPORTS - self.broken.len();
                self.broken.extend(pair.offenders(0..len).take(room));
            }
        }
    }
}

impl Pair<'_> {
    /// The promised columns that do not compare equal in these rows.
    fn doubtful_columns(&self, rows: Range<usize>) -> impl Iterator<Item = usize> {
        (0..self.table.columns.len()).filter(move |&at| {
            let component = self.table.layout.components[at];
            let access = &self.registry.components()[component].access;
            !Turn::UnchangedTables.covers(component)
                && !access.holds(
                    self.archetype,
                    rows.clone(),
                    &*self.table.columns[at],
                    rows.start,
                )
        })
    }

    fn offenders(&self, rows: Range<usize>) -> impl Iterator<Item = BrokenPromise> {
        let doubtful =
            rows.flat_map(|row| self.doubtful_columns(row..row + 1).map(move |at| (row, at)));
        doubtful.filter_map(|(row, at)| {
            let component = &self.registry.components()[self.table.layout.components[at]];
            let entity = entity(self.table.handles[row]);
            let live = component.access.capture(self.world.entity(entity).ok()?)?;
            let differences = self.table.columns[at].differences(
                row,
                &*live,
                0,
                &self.registry.view(Sight::Difference),
            );
            (!differences.is_empty()).then(|| BrokenPromise {
                entity,
                component: component.name.clone(),
            })
        })
    }
}
