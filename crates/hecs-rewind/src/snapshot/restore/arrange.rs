//! Puts the rows of each archetype in the snapshot's order.

use hecs::World;

use crate::column::entity;
use crate::snapshot::allocator::{self, IdSet};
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
        Some(Run { table, row: 0, archetype: (*archetype)?, at: 0, len: rows.handles.len() as u32 })
    });
    runs.collect()
}

/// Orders the rows, and says where each table's entities are. It needs a fresh survey, and spoils the freelist.
///
/// Unregistered components can put an entity in another archetype than its table's. Then the others keep their rows,
/// and the gaps are filled from the end, as a removal would have done.
pub(super) fn arrange(
    world: &mut World,
    stage: &mut World,
    survey: &Survey,
    snapshot: &Snapshot,
    outside: &IdSet,
) -> Vec<Run> {
    let mut whole = vec![None; snapshot.tables.len()];
    // The table whose rows an archetype follows, for those that are not whole.
    let mut unsettled: Vec<(usize, Option<usize>)> = Vec::new();
    for (position, archetype) in world.archetypes().enumerate().filter(|(_, archetype)| !archetype.is_empty()) {
        match snapshot.table_of(position, archetype) {
            Some(table) if snapshot.tables[table].layout.timeless => {}
            Some(table) if *snapshot.tables[table].handles == *survey.of(position) => {
                whole[table] = Some(position as u32)
            }
            table => unsettled.push((position, table)),
        }
    }
    let mut runs = whole_runs(snapshot, &whole);
    let handles = || unsettled.iter().flat_map(|(position, _)| survey.of(*position));
    let ids = handles().map(|&handle| handle as u32 as usize + 1).max().unwrap_or(0);
    // By id: the generation, the entry of `unsettled`, and the row to go to.
    let mut places = vec![(0, NONE, NONE); ids];
    for (group, (position, _)) in (0..).zip(&unsettled) {
        survey
            .of(*position)
            .iter()
            .for_each(|&handle| places[handle as u32 as usize] = ((handle >> 32) as u32, group, NONE));
    }

    let tables =
        snapshot.tables.iter().enumerate().filter(|(at, table)| whole[*at].is_none() && !table.layout.timeless);
    let wanted =
        tables.flat_map(|(at, table)| (0..).zip(table.handles.iter()).map(move |(row, &handle)| (at, row, handle)));
    let mut taken: Vec<Vec<bool>> =
        unsettled.iter().map(|(position, _)| vec![false; survey.of(*position).len()]).collect();
    let place_of = |places: &[(u32, u32, u32)], handle: u64| {
        let id = handle as u32 as usize;
        places.get(id).is_some_and(|place| place.0 == (handle >> 32) as u32 && !outside.contains(handle)).then_some(id)
    };
    wanted.clone().for_each(|(table, row, handle)| {
        let Some(id) = place_of(&places, handle) else { return };
        let group = places[id].1 as usize;
        let follows_table = *unsettled[group].1.get_or_insert(table) == table;
        if let Some(taken) = taken[group].get_mut(row as usize).filter(|_| follows_table) {
            (*taken, places[id].2) = (true, row);
        }
    });
    for ((position, _), taken) in unsettled.iter().zip(&taken) {
        let handles = survey.of(*position);
        let mut gaps = (0..).zip(taken).filter(|(_, taken)| !**taken).map(|(row, _)| row);
        for &handle in handles {
            let row = &mut places[handle as u32 as usize].2;
            if *row == NONE {
                *row = gaps.next().expect("there are as many rows as entities");
            }
        }
        permute(world, stage, handles.to_vec(), |handle| places[handle as u32 as usize].2 as usize);
    }
    wanted.for_each(|(table, row, handle)| {
        let Some(id) = place_of(&places, handle) else { return };
        let (table, archetype, at) = (table as u32, unsettled[places[id].1 as usize].0 as u32, places[id].2);
        match runs.last_mut() {
            Some(run)
                if (run.table, run.row + run.len, run.archetype, run.at + run.len) == (table, row, archetype, at) =>
            {
                run.len += 1
            }
            _ => runs.push(Run { table, row, archetype, at, len: 1 }),
        }
    });
    runs
}

/// Taking an entity out and putting it back swaps it with the last row. That is enough to make any order, with at
/// most three moves for every two rows that are wrong.
fn permute(world: &mut World, stage: &mut World, mut rows: Vec<u64>, goal: impl Fn(u64) -> usize) {
    let last = rows.len() - 1;
    for row in 0..last {
        while goal(rows[row]) != row {
            let swapped = Some(goal(rows[last])).filter(|goal| *goal != last).unwrap_or(row);
            let handle = entity(rows[swapped]);
            let staged = allocator::take_out(world, stage, handle);
            allocator::put_back(world, stage, staged, handle);
            rows.swap(swapped, last);
        }
    }
}
