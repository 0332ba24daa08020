//! Puts the rows of each archetype in the snapshot's order.
//!
//! Components that a restore leaves alone can put an entity in another archetype than its table's. Then the others keep
//! their rows, and the gaps are filled from the end, as a removal would have done.
//!
//! Taking an entity out and putting it back swaps it with the last row, which is enough for any order.

use crate::snapshot::ScannedWorld;
use hecs::{EntityBuilder, World};

use super::Restore;
use crate::allocator::{self, ById, IdSet};
use crate::column::entity;
use crate::snapshot::handles::differing_rows;
use crate::snapshot::{ScannedArchetype, Snapshot, WorldScan};

/// In place of a goal or a position: there is none.
const NONE: u32 = u32::MAX;

/// Consecutive rows of a table that are consecutive rows of an archetype. Values are written range by range.
pub(super) struct RowRange {
    pub table: u32,
    /// The first row in the table.
    pub table_row: u32,
    /// The archetype's position.
    pub archetype: u32,
    /// The first row in the archetype.
    pub archetype_row: u32,
    pub len: u32,
}

/// One range for each table that an archetype matches. `matching` gives that archetype, by table.
pub(super) fn matching_ranges(snapshot: &Snapshot, matching: &[Option<u32>]) -> Vec<RowRange> {
    let tables = (0..).zip(matching.iter().zip(&snapshot.tables));
    let ranges = tables.filter_map(|(at, (archetype, table))| {
        Some(RowRange {
            table: at,
            table_row: 0,
            archetype: (*archetype)?,
            archetype_row: 0,
            len: table.handles.len() as u32,
        })
    });
    ranges.collect()
}

impl Restore<'_, '_> {
    /// Orders the rows, and says where each table's entities are. Each move is made in the scan too.
    pub(super) fn arrange(
        &self,
        world: &mut ScannedWorld<'_>,
        scan: &mut WorldScan,
        outside: &IdSet,
    ) -> Vec<RowRange> {
        let Comparison {
            matching,
            homes,
            mut unordered,
        } = Comparison::of(scan, self.snapshot);
        let mut ranges = matching_ranges(self.snapshot, &matching);
        if unordered.is_empty() {
            return ranges;
        }

        let misplaced = MisplacedEntities::new(scan, &unordered, outside);
        let tables = unmatched_tables(self.snapshot, &matching, homes);
        for table in &tables {
            table.assign_goals(&misplaced, &mut unordered);
        }

        let world = world.keeping_scan_fresh();
        let mut has_moved = false;
        let mut builder = EntityBuilder::new();
        for archetype in &mut unordered {
            archetype.fill_gaps();
            let scanned = &mut scan.archetypes[archetype.position];
            has_moved |= archetype.permute(world, &mut builder, scanned);
        }
        // Each move has replaced the world's freelist.
        if has_moved {
            allocator::set_free(world, &scan.free);
        }

        for table in &tables {
            table.add_ranges(&misplaced, &unordered, &mut ranges);
        }
        ranges
    }
}

/// How the world's archetypes compare with their tables.
struct Comparison {
    /// By table: the archetype that has exactly its rows.
    matching: Vec<Option<u32>>,
    /// By table: the archetype that has its types but other rows.
    homes: Vec<Option<Home>>,
    unordered: Vec<UnorderedArchetype>,
}

/// The archetype that has a table's types.
#[derive(Clone)]
struct Home {
    position: u32,
    /// The ascending rows in which the two differ.
    wrong_rows: Vec<u32>,
}

impl Comparison {
    fn of(scan: &WorldScan, snapshot: &Snapshot) -> Self {
        let mut matching = vec![None; snapshot.tables.len()];
        let mut homes = vec![None; snapshot.tables.len()];
        let mut unordered = Vec::new();
        for (position, scanned) in scan.occupied() {
            let table = scanned.table.map(|table| table as usize);
            let wrong_rows = scanned.rows_unlike_table(snapshot);
            match table {
                // Timeless entities stay in the order that they have.
                Some(table) if snapshot.tables[table].layout.timeless => {}
                Some(table) if wrong_rows.is_empty() => matching[table] = Some(position as u32),
                _ => {
                    let is_live = |row: &u32| (*row as usize) < scanned.handles.len();
                    let rows: Vec<u32> = wrong_rows.iter().copied().take_while(is_live).collect();
                    unordered.push(UnorderedArchetype {
                        position,
                        table,
                        goals: vec![NONE; rows.len()],
                        is_taken: vec![false; rows.len()],
                        rows,
                    });
                    if let Some(table) = table {
                        let position = position as u32;
                        homes[table] = Some(Home {
                            position,
                            wrong_rows,
                        });
                    }
                }
            }
        }
        Self {
            matching,
            homes,
            unordered,
        }
    }
}

/// An archetype that does not match a table. Its misplaced entities change places among themselves.
///
/// A *slot* is an index into its three lists.
struct UnorderedArchetype {
    position: usize,
    /// The table whose order it follows. If it has none of its own, that is the first with an entity in it.
    table: Option<usize>,
    /// The ascending rows that do not hold that table's entity.
    rows: Vec<u32>,
    /// The slot that each of those entities is to go to.
    goals: Vec<u32>,
    /// Whether each slot is the row that the table has for one of those entities.
    is_taken: Vec<bool>,
}

impl UnorderedArchetype {
    /// Gives the slots that are left to the entities that have no goal yet, both in order.
    fn fill_gaps(&mut self) {
        let mut gaps = (0..)
            .zip(&self.is_taken)
            .filter(|(_, is_taken)| !**is_taken);
        for goal in self.goals.iter_mut().filter(|goal| **goal == NONE) {
            *goal = gaps.next().expect("there are as many rows as entities").0;
        }
    }

    /// Moves each entity to its goal, in the world and in the scan. Returns whether any had to move.
    ///
    /// Taking an entity out and putting it back swaps it with the last row. That is enough to make any order, with at
    /// most three moves for every two rows that are wrong.
    fn permute(
        &self,
        world: &mut World,
        builder: &mut EntityBuilder,
        scanned: &mut ScannedArchetype,
    ) -> bool {
        let mut rows = self.rows.clone();
        let mut goals = self.goals.clone();
        // Every swap involves the last row, so that needs a slot even if its entity is in the right place.
        let last_row = scanned.handles.len() as u32 - 1;
        if rows.last() != Some(&last_row) {
            goals.push(rows.len() as u32);
            rows.push(last_row);
        }
        let last = rows.len() - 1;
        let mut has_moved = false;
        for slot in 0..last {
            while goals[slot] as usize != slot {
                // Send the last row's entity to its goal. If it is there already, start on the cycle that `slot` is in.
                let goal_of_last = goals[last] as usize;
                let swapped = if goal_of_last == last {
                    slot
                } else {
                    goal_of_last
                };
                let row = rows[swapped] as usize;
                allocator::swap_with_last(world, builder, entity(scanned.handles[row]));
                scanned.swap_with_last(row);
                goals.swap(swapped, last);
                has_moved = true;
            }
        }
        has_moved
    }
}

/// Where a misplaced entity was before any was moved.
#[derive(Clone, Copy)]
struct Location {
    /// An index into the unordered archetypes.
    archetype: usize,
    slot: usize,
}

/// Finds the misplaced entities of all unordered archetypes by handle.
struct MisplacedEntities<'a> {
    locations: Vec<Location>,
    by_id: ById,
    outside: &'a IdSet,
}

impl<'a> MisplacedEntities<'a> {
    fn new(scan: &WorldScan, unordered: &[UnorderedArchetype], outside: &'a IdSet) -> Self {
        let locations = unordered
            .iter()
            .enumerate()
            .flat_map(|(archetype, unordered)| {
                (0..unordered.rows.len()).map(move |slot| Location { archetype, slot })
            });
        let locations: Vec<Location> = locations.collect();
        let handles = locations.iter().map(|location| {
            let archetype = &unordered[location.archetype];
            scan.of(archetype.position)[archetype.rows[location.slot] as usize]
        });
        let by_id = ById::new(&handles.collect::<Vec<_>>());
        Self {
            locations,
            by_id,
            outside,
        }
    }

    /// An entity that the restore leaves alone is not found, so it gets neither a table's row nor its values.
    #[inline]
    fn find(&self, handle: u64) -> Option<Location> {
        let at = self.by_id.get(handle)?;
        (!self.outside.contains(handle)).then(|| self.locations[at as usize])
    }
}

/// A recorded table that no archetype matches.
struct UnmatchedTable<'a> {
    table: usize,
    handles: &'a [u64],
    /// The archetype that has its other rows. It is [`NONE`] only if all its rows are wrong.
    home: u32,
    /// The ascending rows whose entity is not in that row of `home`.
    wrong_rows: Vec<u32>,
}

fn unmatched_tables<'a>(
    snapshot: &'a Snapshot,
    matching: &[Option<u32>],
    homes: Vec<Option<Home>>,
) -> Vec<UnmatchedTable<'a>> {
    let mut unmatched = Vec::new();
    for (at, (table, home)) in snapshot.tables.iter().zip(homes).enumerate() {
        if matching[at].is_some() || table.layout.timeless {
            continue;
        }
        let mut home = home.unwrap_or_else(|| Home {
            position: NONE,
            wrong_rows: differing_rows(&[], &table.handles),
        });
        home.wrong_rows
            .retain(|&row| (row as usize) < table.handles.len());
        unmatched.push(UnmatchedTable {
            table: at,
            handles: &table.handles,
            home: home.position,
            wrong_rows: home.wrong_rows,
        });
    }
    unmatched
}

impl UnmatchedTable<'_> {
    /// Gives each of its misplaced entities the table's row as its goal, if that entity's archetype follows this table
    /// and has a slot for the row.
    fn assign_goals(
        &self,
        misplaced: &MisplacedEntities<'_>,
        unordered: &mut [UnorderedArchetype],
    ) {
        for (at, row) in self.wrong_rows.iter().enumerate() {
            let Some(location) = misplaced.find(self.handles[*row as usize]) else {
                continue;
            };
            let archetype = &mut unordered[location.archetype];
            let follows_table = *archetype.table.get_or_insert(self.table) == self.table;
            // In the table's own archetype both lists have the same rows, which saves the search.
            let goal = if archetype.rows.get(at) == Some(row) {
                Some(at)
            } else {
                archetype.rows.binary_search(row).ok()
            };
            if follows_table && let Some(goal) = goal {
                archetype.is_taken[goal] = true;
                archetype.goals[location.slot] = goal as u32;
            }
        }
    }

    /// Adds the ranges in which its entities lie, once each is at its goal.
    fn add_ranges(
        &self,
        misplaced: &MisplacedEntities<'_>,
        unordered: &[UnorderedArchetype],
        ranges: &mut Vec<RowRange>,
    ) {
        let table = self.table as u32;
        // The rows between two wrong ones were right all along.
        let right_rows = |start: u32, end: u32| RowRange {
            table,
            table_row: start,
            archetype: self.home,
            archetype_row: start,
            len: end - start,
        };
        let mut next = 0;
        for &row in &self.wrong_rows {
            push_or_merge(ranges, right_rows(next, row));
            if let Some(location) = misplaced.find(self.handles[row as usize]) {
                let archetype = &unordered[location.archetype];
                let goal = archetype.goals[location.slot];
                let moved = RowRange {
                    table,
                    table_row: row,
                    archetype: archetype.position as u32,
                    archetype_row: archetype.rows[goal as usize],
                    len: 1,
                };
                push_or_merge(ranges, moved);
            }
            next = row + 1;
        }
        push_or_merge(ranges, right_rows(next, self.handles.len() as u32));
    }
}

impl RowRange {
    /// Whether `next` starts where this ends, in both the table and the archetype.
    fn is_continued_by(&self, next: &Self) -> bool {
        self.table == next.table
            && self.archetype == next.archetype
            && self.table_row + self.len == next.table_row
            && self.archetype_row + self.len == next.archetype_row
    }
}

/// Adds a range, unless it is empty. One that continues the last becomes part of that.
fn push_or_merge(ranges: &mut Vec<RowRange>, next: RowRange) {
    match ranges.last_mut() {
        _ if next.len == 0 => {}
        Some(last) if last.is_continued_by(&next) => last.len += next.len,
        _ => ranges.push(next),
    }
}
