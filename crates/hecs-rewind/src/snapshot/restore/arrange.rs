//! Puts the rows of each archetype in the snapshot's order.

use hecs::World;

use super::plan::differing_rows;
use crate::column::entity;
use crate::snapshot::allocator::{self, ById, IdSet};
use crate::snapshot::{Snapshot, Survey};

const NONE: u32 = u32::MAX;

/// Consecutive rows of a table that are consecutive rows of an archetype.
pub(super) struct Run {
    pub table: u32,
    pub row: u32,
    pub archetype: u32,
    pub at: u32,
    pub len: u32,
}

pub(super) fn whole_runs(snapshot: &Snapshot, whole: &[Option<u32>]) -> Vec<Run> {
    let tables = (0..).zip(whole.iter().zip(&snapshot.tables));
    let runs = tables.filter_map(|(table, (archetype, rows))| {
        Some(Run {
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
    /// By row: the row to go to.
    goals: Vec<u32>,
    taken: Vec<bool>,
}

/// Orders the rows, and says where each table's entities are. It needs a fresh survey. It also says whether any entity
/// moved, which spoils the survey and the freelist.
///
/// Unregistered components can put an entity in another archetype than its table's. Then the others keep their rows,
/// and the gaps are filled from the end, as a removal would have done.
pub(super) fn arrange(
    world: &mut World,
    stage: &mut World,
    survey: &Survey,
    snapshot: &Snapshot,
    outside: &IdSet,
) -> (Vec<Run>, bool) {
    let mut whole = vec![None; snapshot.tables.len()];
    // By table: the archetype that follows it, and the rows in which the two differ.
    let mut homes = vec![None; snapshot.tables.len()];
    let mut groups = Vec::new();
    for (position, archetype) in world
        .archetypes()
        .enumerate()
        .filter(|(_, archetype)| !archetype.is_empty())
    {
        let (table, live) = (snapshot.table_of(position, archetype), survey.of(position));
        let wrong = differing_rows(
            live,
            table.map_or(&[], |table| &snapshot.tables[table].handles),
        );
        match table {
            Some(table) if snapshot.tables[table].layout.timeless => {}
            Some(table) if wrong.is_empty() => whole[table] = Some(position as u32),
            _ => {
                let loose: Vec<u32> = wrong
                    .iter()
                    .copied()
                    .take_while(|&row| (row as usize) < live.len())
                    .collect();
                let mut goals: Vec<u32> = (0..live.len() as u32).collect();
                loose.iter().for_each(|&row| goals[row as usize] = NONE);
                groups.push(Unsettled {
                    position,
                    table,
                    loose,
                    goals,
                    taken: vec![false; live.len()],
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

    let loose = (0..)
        .zip(&groups)
        .flat_map(|(at, group)| group.loose.iter().map(move |&row| (at, row)));
    let loose: Vec<(usize, u32)> = loose.collect();
    let handles: Vec<u64> = loose
        .iter()
        .map(|&(at, row)| survey.of(groups[at].position)[row as usize])
        .collect();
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
        for (row, (group, now)) in wrong
            .iter()
            .filter_map(|&row| Some((row, find(handles[row as usize])?)))
        {
            let group = &mut groups[group];
            let follows_table = *group.table.get_or_insert(*table) == *table;
            if let Some(taken) = group.taken.get_mut(row as usize).filter(|_| follows_table) {
                (*taken, group.goals[now as usize]) = (true, row);
            }
        }
    }
    let mut has_moved = false;
    for Unsettled {
        position,
        loose,
        goals,
        taken,
        ..
    } in &mut groups
    {
        let mut gaps = loose.iter().filter(|&&row| !taken[row as usize]);
        for &row in &*loose {
            if goals[row as usize] == NONE {
                goals[row as usize] = *gaps.next().expect("there are as many rows as entities");
            }
        }
        has_moved |= permute(world, stage, survey.of(*position).to_vec(), goals.clone());
    }
    for (table, handles, home, wrong) in tables {
        let (table, mut next) = (table as u32, 0);
        for row in wrong {
            extend(
                &mut runs,
                Run {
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
                    groups[group].goals[now as usize],
                );
                extend(
                    &mut runs,
                    Run {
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
            Run {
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

fn extend(runs: &mut Vec<Run>, next: Run) {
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
fn permute(world: &mut World, stage: &mut World, mut rows: Vec<u64>, mut goals: Vec<u32>) -> bool {
    let (last, mut has_moved) = (rows.len() - 1, false);
    for row in 0..last {
        while goals[row] as usize != row {
            let swapped = Some(goals[last] as usize)
                .filter(|goal| *goal != last)
                .unwrap_or(row);
            let handle = entity(rows[swapped]);
            let staged = allocator::take_out(world, stage, handle);
            allocator::put_back(world, stage, staged, handle);
            rows.swap(swapped, last);
            goals.swap(swapped, last);
            has_moved = true;
        }
    }
    has_moved
}
