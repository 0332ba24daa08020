//! Keeps track of who is who among entities that a seek does not restore.

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};

use crate::column::{bits, entity};
use crate::snapshot::{Snapshot, Survey};
use crate::{Frame, Timeless, frame};

#[derive(Default)]
pub(super) struct TimelessLog {
    /// Timeless entities that the history knows, though the current frame may not.
    carried: AHashSet<u64>,
    /// From a handle that a timeless entity had to give up, to the one that it has now and the moment of the move.
    moved: AHashMap<Entity, (Entity, u64)>,
}

impl TimelessLog {
    /// The live entities that were spawned since the last record or seek. Their handles can be those of quite other
    /// entities in a later frame.
    pub fn newcomers(&self, survey: &Survey, current: &Snapshot) -> AHashSet<u64> {
        let mut newcomers = AHashSet::default();
        let mut rows_now: Vec<&[u64]> = vec![&[]; current.tables.len()];
        for (_, seen) in survey.occupied() {
            seen.table
                .inspect(|&table| rows_now[table as usize] = &seen.handles);
            let rows = seen.rows_unlike_table(current).into_iter();
            newcomers.extend(rows.map_while(|row| seen.handles.get(row as usize).copied()));
        }
        if !newcomers.is_empty() {
            let elsewhere = current
                .tables
                .iter()
                .zip(rows_now)
                .flat_map(|(table, now)| out_of_place(&table.handles, now));
            elsewhere
                .chain(self.carried.iter().copied())
                .for_each(|handle| _ = newcomers.remove(&handle));
        }
        newcomers
    }

    /// The frame's entities that live on as timeless ones under other handles.
    pub fn aliases(
        &self,
        world: &World,
        frame: Frame,
        snapshot: &Snapshot,
    ) -> AHashMap<Entity, Entity> {
        // In a frame recorded since the move, the old handle may be somebody else's.
        let moved = self.moved.iter().filter(|(_, (now, moment))| {
            frame.is_before(*moment) && world.satisfies::<&Timeless>(*now)
        });
        let moved: AHashMap<Entity, Entity> = moved.map(|(old, (now, _))| (*old, *now)).collect();
        let handles = snapshot
            .ordered()
            .filter(|_| !moved.is_empty())
            .flat_map(|table| table.handles.iter());
        handles
            .filter_map(|&old| Some((entity(old), *moved.get(&entity(old))?)))
            .collect()
    }

    pub fn sought(
        &mut self,
        world: &World,
        is_stranger: impl Fn(u64) -> bool,
        moved: &[(Entity, Entity)],
    ) {
        let moved: AHashMap<Entity, Entity> = moved.iter().copied().collect();
        self.moved
            .values_mut()
            .for_each(|(now, _)| *now = moved.get(now).copied().unwrap_or(*now));
        self.moved.extend(
            moved
                .iter()
                .filter(|(old, _)| !is_stranger(bits(**old)))
                .map(|(old, new)| (*old, (*new, frame::unique()))),
        );
        let new: AHashSet<Entity> = moved.into_values().collect();
        let mut timeless = world.query::<Entity>().with::<&Timeless>();
        self.carried = timeless
            .iter()
            .filter(|it| !new.contains(it))
            .map(bits)
            .filter(|it| !is_stranger(*it))
            .collect();
    }

    pub fn recorded(&mut self, world: &World, oldest: Frame) {
        self.carried.clear();
        self.moved
            .retain(|_, (now, moment)| world.contains(*now) && oldest.is_before(*moment));
    }
}

/// The handles of `rows` that `other` does not have in the same row.
fn out_of_place<'a>(rows: &'a [u64], other: &'a [u64]) -> impl Iterator<Item = u64> + 'a {
    let rows = if rows == other { &[] } else { rows };
    rows.iter()
        .enumerate()
        .filter(|(row, handle)| other.get(*row) != Some(handle))
        .map(|(_, handle)| *handle)
}
