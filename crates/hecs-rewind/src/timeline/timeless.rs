//! Keeps track of who is who among entities that a seek does not restore.

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};

use crate::column::{bits, entity};
use crate::snapshot::{Snapshot, WorldScan};
use crate::{Frame, Timeless, frame};

#[derive(Default)]
pub(super) struct TimelessLog {
    /// Timeless entities that the history knows, though the current frame may not.
    carried: AHashSet<u64>,
    /// From a handle that a timeless entity had to give up, to what became of it.
    moved: AHashMap<Entity, Move>,
}

#[derive(Clone, Copy)]
struct Move {
    now: Entity,
    moment: u64,
    /// The frame that the seek left.
    seen_in: Frame,
}

impl TimelessLog {
    /// The live entities that were spawned since the last record or seek. Their handles can be those of quite other
    /// entities in a later frame.
    pub fn newcomers(&self, scan: &WorldScan, current: &Snapshot) -> AHashSet<u64> {
        let mut newcomers = AHashSet::default();
        let mut rows_now: Vec<&[u64]> = vec![&[]; current.tables.len()];
        for (_, seen) in scan.occupied() {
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

    /// Each old handle, and a frame that knew it.
    pub fn originals(&self) -> impl Iterator<Item = (Entity, Frame)> {
        self.moved.iter().map(|(old, it)| (*old, it.seen_in))
    }

    /// The frame's entities that live on as timeless ones under other handles.
    pub fn aliases(
        &self,
        world: &World,
        frame: Frame,
        snapshot: &Snapshot,
        estranged: &AHashSet<(Entity, Frame)>,
    ) -> AHashMap<Entity, Entity> {
        // In a frame recorded since the move, the old handle may be somebody else's.
        let moved = self.moved.iter().filter(|(old, it)| {
            frame.is_before(it.moment)
                && !estranged.contains(&(**old, it.seen_in))
                && world.satisfies::<&Timeless>(it.now)
        });
        let moved: AHashMap<Entity, Entity> = moved.map(|(old, it)| (*old, it.now)).collect();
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
        is_reused: impl Fn(u64) -> bool,
        moved: &[(Entity, Entity)],
        seen_in: Frame,
    ) {
        let moved: AHashMap<Entity, Entity> = moved.iter().copied().collect();
        self.moved
            .values_mut()
            .for_each(|Move { now, .. }| *now = moved.get(now).copied().unwrap_or(*now));
        self.moved
            .extend(
                moved
                    .iter()
                    .filter(|(old, _)| !is_reused(bits(**old)))
                    .map(|(old, new)| {
                        (
                            *old,
                            Move {
                                now: *new,
                                moment: frame::unique(),
                                seen_in,
                            },
                        )
                    }),
            );
        let new: AHashSet<Entity> = moved.into_values().collect();
        let mut timeless = world.query::<Entity>().with::<&Timeless>();
        self.carried = timeless
            .iter()
            .filter(|it| !new.contains(it))
            .map(bits)
            .filter(|it| !is_reused(*it))
            .collect();
    }

    /// `oldest` is the frame that was recorded first of all that are kept, if that is known.
    pub fn recorded(&mut self, world: &World, oldest: Option<Frame>) {
        self.carried.clear();
        self.moved.retain(|_, it| {
            world.contains(it.now) && oldest.is_none_or(|oldest| oldest.is_before(it.moment))
        });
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
