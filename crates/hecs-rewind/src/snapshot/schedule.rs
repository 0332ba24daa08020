//! The columns that a record compares and a seek writes, in the order in which they do.
//!
//! The lists are renewed only when the archetypes change.

use super::{Snapshot, WorldScan};
use crate::Registry;
use crate::column::{Footprint, trim};
use crate::registry::is_bookkeeping;

/// A query looks at every archetype, but one look costs about this many times less than borrowing a column.
const QUERY_ADVANTAGE: usize = 12;

/// A column's memory is asked for this many columns before its turn.
const LOOK_AHEAD: usize = 6;

/// What is to be done with an archetype this time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    /// It has no rows, so queries leave it out.
    Empty,
    /// Nothing.
    Passed,
    /// It is [`Still`](crate::hints::Still) and its rows have stayed, so only the library's own values can differ.
    UnchangedTables,
    Due,
}

/// One archetype that has a component.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    /// Among the world's archetypes.
    pub position: u32,
    pub component: u32,
    pub table: u32,
    /// Within the table, or [`NO_COLUMN`].
    pub column: u32,
}

/// For an archetype that is timeless, or has no table.
const NO_COLUMN: u32 = u32::MAX;

impl Turn {
    pub fn covers(self, component: usize) -> bool {
        self == Self::Due || self == Self::UnchangedTables && is_bookkeeping(component)
    }
}

impl Visit {
    #[inline]
    pub fn is_due(&self, turns: &[Turn]) -> bool {
        self.column != NO_COLUMN && turns[self.position as usize].covers(self.component as usize)
    }
}

/// Visits by ascending position.
#[derive(Default)]
pub(super) struct Round {
    pub visits: Vec<Visit>,
    /// One for each visit. They are kept apart, so that those of empty archetypes are never read.
    footprints: Vec<Footprint>,
}

impl Round {
    pub fn is_worth_a_query(&self, archetypes: usize) -> bool {
        self.visits.len() * QUERY_ADVANTAGE > archetypes
    }

    /// Calls `call` for each archetype that has rows: with its visit if that is due, and otherwise with nothing.
    #[inline]
    pub fn walk(&mut self, turns: &[Turn], mut call: impl FnMut(Option<(Visit, &mut Footprint)>)) {
        // Whether the next archetype is empty cannot be predicted, so they are sorted out with no branch.
        let (mut occupied, mut count) = (vec![0_u32; self.visits.len()], 0);
        for (at, visit) in (0..).zip(&self.visits) {
            occupied[count] = at;
            count += usize::from(turns[visit.position as usize] != Turn::Empty);
        }
        let occupied = &occupied[..count];
        let (first, later) = occupied.split_at(count.min(LOOK_AHEAD));
        first
            .iter()
            .for_each(|&at| self.footprints[at as usize].prefetch());
        let mut later = later.iter();
        for &at in occupied {
            if let Some(&later) = later.next() {
                self.footprints[later as usize].prefetch();
            }
            let (visit, footprint) = (self.visits[at as usize], &mut self.footprints[at as usize]);
            if visit.is_due(turns) {
                call(Some((visit, footprint)));
            } else {
                *footprint = Footprint::default();
                call(None);
            }
        }
    }

    fn push(&mut self, visit: Visit) {
        self.visits.push(visit);
        self.footprints.push(Footprint::default());
    }

    fn drop_from(&mut self, position: usize) {
        let len = self
            .visits
            .partition_point(|visit| (visit.position as usize) < position);
        self.visits.truncate(len);
        self.footprints.truncate(len);
        trim(&mut self.visits);
        trim(&mut self.footprints);
    }

    fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.visits.capacity() * size_of::<Visit>()
            + self.footprints.capacity() * size_of::<Footprint>()
    }
}

#[derive(Default)]
pub(crate) struct ColumnSchedule {
    /// The mark and the table of each archetype that it was made for.
    archetypes: Vec<(u64, Option<u32>)>,
    /// The columns that no query can give. Each is borrowed from its archetype, so those of one archetype come together.
    pub(super) by_archetype: Round,
    /// For each registered component, its other columns. Going through one component keeps the processor in one short
    /// loop, where it can wait for several columns' memory at once.
    pub(super) by_component: Vec<Round>,
}

impl ColumnSchedule {
    /// It needs a fresh survey, with its tables found.
    pub(super) fn renew(&mut self, registry: &Registry, snapshot: &Snapshot, scan: &WorldScan) {
        self.by_component
            .resize_with(registry.components().len(), Round::default);
        // Archetypes come at the end, and a seek takes them away there.
        let pairs = self.archetypes.iter().zip(&scan.archetypes);
        let unchanged = pairs
            .take_while(|(old, seen)| **old == (seen.mark, seen.table))
            .count();
        if unchanged < self.archetypes.len() {
            self.archetypes.truncate(unchanged);
            trim(&mut self.archetypes);
            for round in self.by_component.iter_mut().chain([&mut self.by_archetype]) {
                round.drop_from(unchanged);
            }
        }
        for (position, seen) in scan.archetypes.iter().enumerate().skip(unchanged) {
            let recorded = seen.table.map_or(&[][..], |table| {
                &snapshot.tables[table as usize].layout.components
            });
            // hecs orders types otherwise in each build, and a script must not depend on that.
            let mut components: Vec<_> = scan
                .types(seen)
                .iter()
                .filter_map(|id| registry.component_of(*id))
                .collect();
            components.sort_unstable_by_key(|(at, _)| *at);
            for (at, component) in components.into_iter().filter(|(_, it)| it.storage.rewound) {
                let visit = Visit {
                    position: position as u32,
                    component: at as u32,
                    table: seen.table.unwrap_or(0),
                    column: recorded
                        .binary_search(&at)
                        .map_or(NO_COLUMN, |column| column as u32),
                };
                let is_marker = registry.declared()[at].info.layout().size() == 0;
                if !component.access.has_query() {
                    self.by_archetype.push(visit);
                } else if !is_marker {
                    self.by_component[at].push(visit);
                }
            }
            self.archetypes.push((seen.mark, seen.table));
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.by_component.iter().map(Round::bytes).sum::<usize>()
            + self.by_archetype.bytes()
            + self.archetypes.capacity() * size_of::<(u64, Option<u32>)>()
    }
}
