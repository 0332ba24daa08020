//! Puts the rows of each archetype in the snapshot's order.

use hecs::{EntityBuilder, World};

use super::plan::differing_rows;
use crate::allocator::{self, ById, IdSet};
use crate::column::entity;
use crate::snapshot::{ScannedArchetype, Snapshot, WorldScan};

const NONE: u32 = u32::MAX;

/// Consecutive rows of a table that are consecutive rows of an archetype.
pub(super) struct RowRange {
    pub table: u32,
    pub row: u32,
    pub archetype: u32,
    pub at: u32,
    pub len: u32,
}

pub(super) fn whole_runs(snapshot: &Snapshot, whole: &[Option<u32>]) -> Vec<RowRange> {
    let tables = (0..).zip(whole.iter().zip(&snapshot.tables));
    let runs = tables.filter_map(|(table, (archetype, rows))| {
        Some(RowRange {
            table,
            row: 0,
            archetype: (*archetype)?,
            at: 0,
            len: rows.handles.len() as u32,
        })
    });
    runs.collect()
}

/// An archetype that is not just its table.
struct Unsettled {
    position: usize,
    /// The table whose rows it follows.
    table: Option<usize>,
    /// The rows that do not hold that table's entity.
    loose: Vec<u32>,
    /// For each of those: the position among them of the row to go to.
    goals: Vec<u32>,
    /// For each of those: whether it is some entity's goal.
    taken: Vec<bool>,
}

/// Orders the rows, and says where each table's entities are. It needs a fresh survey. It keeps that fresh, and says
/// whether any entity moved, which spoils the freelist.
///
/// Unregistered components can put an entity in another archetype than its table's. Then the others keep their rows,
/// and the gaps are filled from the end, as a removal would have done.
pub(super) fn arrange(
    world: &mut World,
    scan: &mut WorldScan,
    snapshot: &Snapshot,
    outside: &IdSet,
) -> (Vec<RowRange>, bool) {
    let mut whole = vec![None; snapshot.tables.len()];
    // By table: the archetype that follows it, and the rows in which the two differ.
    let mut homes = vec![None; snapshot.tables.len()];
    let mut groups = Vec::new();
    for (position, seen) in scan.occupied() {
        let (table, live) = (seen.table.map(|table| table as usize), &seen.handles);
        let wrong = seen.rows_unlike_table(snapshot);
        match table {
            Some(table) if snapshot.tables[table].layout.timeless => {}
            Some(table) if wrong.is_empty() => whole[table] = Some(position as u32),
            _ => {
                let loose: Vec<u32> = wrong
                    .iter()
                    .copied()
                    .take_while(|&row| (row as usize) < live.len())
                    .collect();
                groups.push(Unsettled {
                    position,
                    table,
                    goals: vec![NONE; loose.len()],
                    taken: vec![false; loose.len()],
                    loose,
                });
                table
                    .into_iter()
                    .zip([wrong])
                    .for_each(|(table, wrong)| homes[table] = Some((position as u32, wrong)));
            }
        }
    }
    let mut runs = whole_runs(snapshot, &whole);
    if groups.is_empty() {
        return (runs, false);
    }

    // Each loose entity's group, and its position among that group's loose rows.
    let loose = (0..)
        .zip(&groups)
        .flat_map(|(at, group)| (0..group.loose.len()).map(move |now| (at, now)));
    let loose: Vec<(usize, usize)> = loose.collect();
    let handle =
        |&(at, now): &(usize, usize)| scan.of(groups[at].position)[groups[at].loose[now] as usize];
    let handles: Vec<u64> = loose.iter().map(handle).collect();
    let by_id = ById::new(&handles);
    let find = |handle| {
        by_id
            .get(handle)
            .filter(|_| !outside.contains(handle))
            .map(|at| loose[at as usize])
    };
    let tables = snapshot
        .tables
        .iter()
        .enumerate()
        .filter(|(at, table)| whole[*at].is_none() && !table.layout.timeless);
    let tables = tables.map(|(at, table)| {
        let (home, mut wrong) = homes[at]
            .take()
            .unwrap_or_else(|| (NONE, differing_rows(&[], &table.handles)));
        wrong.retain(|&row| (row as usize) < table.handles.len());
        (at, &*table.handles, home, wrong)
    });
    let tables: Vec<_> = tables.collect();

    for (table, handles, _, wrong) in &tables {
        for (at, row) in wrong.iter().enumerate() {
            let Some((group, now)) = find(handles[*row as usize]) else {
                continue;
            };
            let group = &mut groups[group];
            let follows_table = *group.table.get_or_insert(*table) == *table;
            // In its own archetype, the table's wrong rows are the loose ones.
            let goal = match group.loose.get(at) == Some(row) {
                true => Some(at),
                false => group.loose.binary_search(row).ok(),
            };
            if let Some(goal) = goal.filter(|_| follows_table) {
                (group.taken[goal], group.goals[now]) = (true, goal as u32);
            }
        }
    }
    let (mut has_moved, mut builder) = (false, EntityBuilder::new());
    for group in &mut groups {
        let mut gaps = (0..).zip(&group.taken).filter(|(_, taken)| !**taken);
        for goal in group.goals.iter_mut().filter(|goal| **goal == NONE) {
            *goal = gaps.next().expect("there are as many rows as entities").0;
        }
        has_moved |= permute(
            world,
            &mut builder,
            &mut scan.archetypes[group.position],
            group,
        );
    }
    for (table, handles, home, wrong) in tables {
        let (table, mut next) = (table as u32, 0);
        for row in wrong {
            extend(
                &mut runs,
                RowRange {
                    table,
                    row: next,
                    archetype: home,
                    at: next,
                    len: row - next,
                },
            );
            if let Some((group, now)) = find(handles[row as usize]) {
                let (archetype, at) = (
                    groups[group].position as u32,
                    groups[group].loose[groups[group].goals[now] as usize],
                );
                extend(
                    &mut runs,
                    RowRange {
                        table,
                        row,
                        archetype,
                        at,
                        len: 1,
                    },
                );
            }
            next = row + 1;
        }
        extend(
            &mut runs,
            RowRange {
                table,
                row: next,
                archetype: home,
                at: next,
                len: handles.len() as u32 - next,
            },
        );
    }
    (runs, has_moved)
}

fn extend(runs: &mut Vec<RowRange>, next: RowRange) {
    match runs.last_mut() {
        _ if next.len == 0 => {}
        Some(run)
            if (
                run.table,
                run.row + run.len,
                run.archetype,
                run.at + run.len,
            ) == (next.table, next.row, next.archetype, next.at) =>
        {
            run.len += next.len
        }
        _ => runs.push(next),
    }
}

/// Taking an entity out and putting it back swaps it with the last row. That is enough to make any order, with at
/// most three moves for every two rows that are wrong. Returns whether it made any.
fn permute(
    world: &mut World,
    builder: &mut EntityBuilder,
    seen: &mut ScannedArchetype,
    group: &Unsettled,
) -> bool {
    let (mut rows, mut goals) = (group.loose.clone(), group.goals.clone());
    let last_row = seen.handles.len() as u32 - 1;
    if rows.last() != Some(&last_row) {
        goals.push(rows.len() as u32);
        rows.push(last_row);
    }
    let (last, mut has_moved) = (rows.len() - 1, false);
    for at in 0..last {
        while goals[at] as usize != at {
            let swapped = Some(goals[last] as usize)
                .filter(|goal| *goal != last)
                .unwrap_or(at);
            let row = rows[swapped] as usize;
            allocator::swap_with_last(world, builder, entity(seen.handles[row]));
            seen.swap_with_last(row);
            goals.swap(swapped, last);
            has_moved = true;
        }
    }
    has_moved
}
