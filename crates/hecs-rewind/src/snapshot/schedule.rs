//! The columns that a record compares and a seek writes, in the order in which they do.
//!
//! The lists are renewed only when the archetypes change.

use super::{Snapshot, WorldScan};
use crate::Registry;
use crate::column::{Footprint, trim};
use crate::registry::is_bookkeeping;

/// A query looks at every archetype, but one look costs about this many times less than borrowing a column.
const QUERY_ADVANTAGE: usize = 12;

/// A column's memory is prefetched this many columns before its turn.
const LOOK_AHEAD: usize = 6;

/// The `column` of an archetype that is timeless, or has no table.
const NO_COLUMN: u32 = u32::MAX;

/// Which columns of an archetype one record or seek goes through. Each makes a list of these, by position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Coverage {
    /// None: it has no rows, so queries leave it out.
    Empty,
    /// None, though it has rows, so a query must step over it.
    Skipped,
    /// Only the library's own. The game's values are known to match, as in a [`Still`](crate::hints::Still) archetype
    /// whose rows have stayed.
    Bookkeeping,
    /// Every column.
    All,
}

impl Coverage {
    pub fn includes(self, component: usize) -> bool {
        self == Self::All || self == Self::Bookkeeping && is_bookkeeping(component)
    }
}

/// One component of one archetype, and where the snapshot keeps its values.
#[derive(Clone, Copy)]
pub(super) struct ScheduledColumn {
    /// Among the world's archetypes.
    pub position: u32,
    pub component: u32,
    pub table: u32,
    /// Within the table, or [`NO_COLUMN`].
    pub column: u32,
}

impl ScheduledColumn {
    /// Whether it is to be compared or written this time.
    #[inline]
    pub fn is_due(&self, coverage: &[Coverage]) -> bool {
        self.column != NO_COLUMN
            && coverage[self.position as usize].includes(self.component as usize)
    }
}

/// Columns that are gone through together, by ascending position.
#[derive(Default)]
pub(super) struct ColumnList {
    pub columns: Vec<ScheduledColumn>,
    /// For each column, the memory to prefetch. They are kept apart, so that those of empty archetypes are never read.
    footprints: Vec<Footprint>,
}

impl ColumnList {
    /// Whether one query over a world of this many archetypes is faster than borrowing each column.
    pub fn is_worth_a_query(&self, archetypes: usize) -> bool {
        self.columns.len() * QUERY_ADVANTAGE > archetypes
    }

    /// Calls `call` for each column that has rows: with the column if that is due, and otherwise with `None`. So the
    /// calls keep in step with the batches of a query.
    #[inline]
    pub fn walk(
        &mut self,
        coverage: &[Coverage],
        mut call: impl FnMut(Option<(ScheduledColumn, &mut Footprint)>),
    ) {
        // Whether the next archetype is empty cannot be predicted, so they are sorted out with no branch.
        let mut occupied = vec![0_u32; self.columns.len()];
        let mut count = 0;
        for (at, scheduled) in (0..).zip(&self.columns) {
            occupied[count] = at;
            count += usize::from(coverage[scheduled.position as usize] != Coverage::Empty);
        }
        let occupied = &occupied[..count];

        let (first, later) = occupied.split_at(count.min(LOOK_AHEAD));
        for &at in first {
            self.footprints[at as usize].prefetch();
        }
        let mut later = later.iter();
        for &at in occupied {
            if let Some(&later) = later.next() {
                self.footprints[later as usize].prefetch();
            }
            let scheduled = self.columns[at as usize];
            let footprint = &mut self.footprints[at as usize];
            if scheduled.is_due(coverage) {
                call(Some((scheduled, footprint)));
            } else {
                // It will most likely be skipped next time too, so its memory is not prefetched again.
                *footprint = Footprint::default();
                call(None);
            }
        }
    }

    fn push(&mut self, scheduled: ScheduledColumn) {
        self.columns.push(scheduled);
        self.footprints.push(Footprint::default());
    }

    /// Drops the columns of the archetypes from `position` on.
    fn drop_from(&mut self, position: usize) {
        let len = self
            .columns
            .partition_point(|scheduled| (scheduled.position as usize) < position);
        self.columns.truncate(len);
        self.footprints.truncate(len);
        trim(&mut self.columns);
        trim(&mut self.footprints);
    }

    fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.columns.capacity() * size_of::<ScheduledColumn>()
            + self.footprints.capacity() * size_of::<Footprint>()
    }
}

/// The rewound columns of a world. The [`Recorder`](super::Recorder) keeps it, and lends it to each seek.
#[derive(Default)]
pub(crate) struct ColumnSchedule {
    /// The serial and the table of each archetype that it was made for.
    archetypes: Vec<(u64, Option<u32>)>,
    /// The columns that no query can give. Each is borrowed from its archetype, so those of one archetype come
    /// together.
    pub(super) by_archetype: ColumnList,
    /// For each registered component, its other columns. Going through one component keeps the processor in one short
    /// loop, where it can wait for several columns' memory at once.
    pub(super) by_component: Vec<ColumnList>,
}

impl ColumnSchedule {
    /// Brings the lists up to the archetypes of the scan, each of which has its table.
    pub(super) fn renew(&mut self, registry: &Registry, snapshot: &Snapshot, scan: &WorldScan) {
        self.by_component
            .resize_with(registry.components().len(), ColumnList::default);
        // New archetypes come at the end, and a seek takes them away there. So the start of each list usually stays.
        let pairs = self.archetypes.iter().zip(&scan.archetypes);
        let unchanged = pairs
            .take_while(|(old, scanned)| **old == (scanned.serial, scanned.table))
            .count();
        if unchanged < self.archetypes.len() {
            self.archetypes.truncate(unchanged);
            trim(&mut self.archetypes);
            for list in self.by_component.iter_mut().chain([&mut self.by_archetype]) {
                list.drop_from(unchanged);
            }
        }
        for position in unchanged..scan.archetypes.len() {
            self.add_archetype(registry, snapshot, scan, position);
        }
    }

    fn add_archetype(
        &mut self,
        registry: &Registry,
        snapshot: &Snapshot,
        scan: &WorldScan,
        position: usize,
    ) {
        let scanned = &scan.archetypes[position];
        let recorded = scanned.table.map_or(&[][..], |table| {
            &snapshot.tables[table as usize].layout.components
        });
        // hecs orders types differently in each build, and a script must not depend on that.
        let mut components: Vec<_> = scan
            .types(scanned)
            .iter()
            .filter_map(|id| registry.component_of(*id))
            .collect();
        components.sort_unstable_by_key(|(at, _)| *at);
        for (at, component) in components {
            if !component.storage.rewound {
                continue;
            }
            // An archetype with no column is listed all the same, since a query gives a batch for it.
            let scheduled = ScheduledColumn {
                position: position as u32,
                component: at as u32,
                table: scanned.table.unwrap_or(0),
                column: recorded
                    .binary_search(&at)
                    .map_or(NO_COLUMN, |column| column as u32),
            };
            // A marker has no value to compare or write.
            let is_marker = registry.declared()[at].info.layout().size() == 0;
            if !component.access.has_query() {
                self.by_archetype.push(scheduled);
            } else if !is_marker {
                self.by_component[at].push(scheduled);
            }
        }
        self.archetypes.push((scanned.serial, scanned.table));
    }

    pub(super) fn bytes(&self) -> usize {
        self.by_component
            .iter()
            .map(ColumnList::bytes)
            .sum::<usize>()
            + self.by_archetype.bytes()
            + self.archetypes.capacity() * size_of::<(u64, Option<u32>)>()
    }
}
