//! Checks, a slice at a time, that [`Still`](crate::hints::Still) entities are so.

use std::fmt;
use std::ops::Range;

use hecs::{Archetype, Entity, World};

use super::scan::archetype_at;
use super::schedule::Coverage;
use super::{ScannedArchetype, Snapshot, Table, WorldScan};
use crate::Registry;
use crate::column::entity;
use crate::rewind::ComparisonMode;

/// Each still entity is audited about once in this many records.
const RECORDS_IN_A_ROUND: usize = 256;

/// A record audits at least this many entities.
const SMALLEST_SLICE: usize = 32;

/// No more than this many reports wait to be taken.
const MOST_REPORTS: usize = 256;

/// A component that changed while its entity was [`Still`](crate::hints::Still).
///
/// It is recorded from the frame in which it was found. The frames between the change and that one have the old value.
///
/// ```
/// use hecs_rewind::{Capacity, Registry, Timeline, hints::Still};
///
/// let registry = Registry::builder().component::<f32>("height").build()?;
/// let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(60)));
/// let tree = world.spawn((2.0_f32, Still));
/// timeline.record(&mut world);
///
/// *world.get::<&mut f32>(tree)? = 3.0;
/// timeline.record(&mut world);
/// let broken = timeline.take_broken_promises();
/// assert_eq!(broken[0].entity, tree);
/// assert_eq!(broken[0].component, "height");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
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

/// The progress and the findings of the audit. Each record checks one slice.
#[derive(Default)]
pub(crate) struct Audit {
    /// Where the next slice starts, among the rows of all still archetypes. Those that are compared anyway count too,
    /// or their coming and going could keep it from ever reaching the last.
    next: usize,
    /// What has been found, until the game takes it from the timeline.
    pub broken: Vec<BrokenPromise>,
}

/// An archetype and its table, which have the same rows.
struct AuditedArchetype<'a> {
    registry: &'a Registry,
    world: &'a World,
    archetype: &'a Archetype,
    table: &'a Table,
}

impl Audit {
    /// Audits the next slice of the archetypes that a record would skip. Where a value may have changed, it has the
    /// record compare the whole archetype.
    pub(super) fn check_next_slice(
        &mut self,
        registry: &Registry,
        world: &World,
        scan: &WorldScan,
        snapshot: &Snapshot,
        coverage: &mut [Coverage],
    ) {
        let is_still = |scanned: &ScannedArchetype| {
            scanned
                .table
                .is_some_and(|table| snapshot.tables[table as usize].is_still)
        };
        let still: Vec<_> = scan
            .occupied()
            .filter(|(_, scanned)| is_still(scanned))
            .collect();
        let total: usize = still.iter().map(|(_, scanned)| scanned.handles.len()).sum();
        let start = if self.next < total { self.next } else { 0 };
        self.next = start + total.div_ceil(RECORDS_IN_A_ROUND).max(SMALLEST_SLICE);
        // How many still rows lie before the current archetype.
        let mut first = 0;
        for (position, scanned) in still {
            let len = scanned.handles.len();
            // The rows of the slice that lie in this archetype.
            let rows = start.saturating_sub(first)..self.next.saturating_sub(first).min(len);
            first += len;
            if rows.is_empty() || coverage[position] != Coverage::Bookkeeping {
                continue;
            }
            let audited = AuditedArchetype {
                registry,
                world,
                archetype: archetype_at(world, position),
                table: &snapshot.tables[scanned.table.expect("a still archetype has one") as usize],
            };
            if audited.doubtful_columns(rows.clone()).next().is_none() {
                continue;
            }
            coverage[position] = Coverage::All;
            // A value that can only be cloned never compares equal, so a doubtful column need not have changed.
            if audited.broken_promises(rows).next().is_some() {
                // The record is about to take in the changes of all rows, so this is the last chance to report any of
                // them.
                let room = MOST_REPORTS - self.broken.len();
                self.broken
                    .extend(audited.broken_promises(0..len).take(room));
            }
        }
    }
}

impl AuditedArchetype<'_> {
    /// The game's columns that do not compare equal in these rows.
    fn doubtful_columns(&self, rows: Range<usize>) -> impl Iterator<Item = usize> {
        (0..self.table.columns.len()).filter(move |&at| {
            let component = self.table.layout.components[at];
            let access = &self.registry.components()[component].access;
            !Coverage::Bookkeeping.includes(component)
                && !access.holds(
                    self.archetype,
                    rows.clone(),
                    &*self.table.columns[at],
                    rows.start,
                )
        })
    }

    /// The values in these rows in which a field can be shown to differ.
    fn broken_promises(&self, rows: Range<usize>) -> impl Iterator<Item = BrokenPromise> {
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
                &self.registry.view(ComparisonMode::Difference),
            );
            (!differences.is_empty()).then(|| BrokenPromise {
                entity,
                component: component.name.clone(),
            })
        })
    }
}
