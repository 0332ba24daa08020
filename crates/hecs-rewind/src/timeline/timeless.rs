//! Tracks timeless entities across seeks, which do not restore them.
//!
//! A seek may need a timeless entity's id for an entity that it revives, and then gives the timeless one a new handle.
//! Frames from before that still have the old handle. The pair of handles is an *alias*.

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};

use crate::column::{bits, entity};
use crate::snapshot::{Snapshot, WorldScan};
use crate::{Frame, Timeless, frame};

/// What records and seeks have noted about timeless entities. Only seeks read it.
#[derive(Default)]
pub(super) struct TimelessLog {
    /// The timeless entities that the last seek kept under their handles. The current frame may lack them, and yet they
    /// were not spawned since.
    carried: AHashSet<u64>,
    /// By the handle that a timeless entity had to give up: what became of it.
    moved: AHashMap<Entity, HandleMove>,
}

/// A seek has given a timeless entity a new handle.
#[derive(Clone, Copy)]
struct HandleMove {
    /// Its handle now, after any later moves too.
    now: Entity,
    /// When it moved, for [`Frame::is_before`].
    moment: u64,
    /// The frame that the seek left, in which the old handle meant this entity.
    seen_in: Frame,
}

impl TimelessLog {
    /// The live entities that were spawned since the last record or seek. Their handles can be those of quite other
    /// entities in a later frame.
    pub fn unrecorded(&self, scan: &WorldScan, current: &Snapshot) -> AHashSet<u64> {
        // The candidates are the handles that the frame does not have in the same table and row.
        let mut unrecorded = AHashSet::default();
        let mut live_by_table: Vec<&[u64]> = vec![&[]; current.tables.len()];
        for (_, archetype) in scan.occupied() {
            if let Some(table) = archetype.table {
                live_by_table[table as usize] = &archetype.handles;
            }
            let rows = archetype.rows_unlike_table(current).into_iter();
            unrecorded.extend(rows.map_while(|row| archetype.handles.get(row as usize).copied()));
        }
        // Some of those have only changed their row or archetype, or were carried here by a seek.
        if !unrecorded.is_empty() {
            let recorded_elsewhere = current
                .tables
                .iter()
                .zip(live_by_table)
                .flat_map(|(table, live)| out_of_place(&table.handles, live));
            for handle in recorded_elsewhere.chain(self.carried.iter().copied()) {
                unrecorded.remove(&handle);
            }
        }
        unrecorded
    }

    /// Each handle that was given up, with a frame in which it meant the timeless entity.
    pub fn old_handles(&self) -> impl Iterator<Item = (Entity, Frame)> {
        self.moved.iter().map(|(old, moved)| (*old, moved.seen_in))
    }

    /// The entities of `frame` that live on as timeless ones under other handles: from the frame's handle to the live
    /// one.
    pub fn aliases(
        &self,
        world: &World,
        frame: Frame,
        snapshot: &Snapshot,
        reused_across_forks: &AHashSet<(Entity, Frame)>,
    ) -> AHashMap<Entity, Entity> {
        // In a frame recorded since the move, the old handle may be another entity's.
        let valid = self.moved.iter().filter(|(old, moved)| {
            frame.is_before(moved.moment)
                && !reused_across_forks.contains(&(**old, moved.seen_in))
                && world.satisfies::<&Timeless>(moved.now)
        });
        let moved: AHashMap<Entity, Entity> = valid.map(|(old, moved)| (*old, moved.now)).collect();
        // Usually nothing has moved, and the frame's handles are not read.
        let handles = snapshot
            .ordered()
            .filter(|_| !moved.is_empty())
            .flat_map(|table| table.handles.iter());
        handles
            .filter_map(|&old| Some((entity(old), *moved.get(&entity(old))?)))
            .collect()
    }

    /// Notes a seek from the frame `seen_in`. `moved` has the old and the new handle of each timeless entity that it
    /// moved.
    pub fn sought(
        &mut self,
        world: &World,
        is_reused: impl Fn(u64) -> bool,
        moved: &[(Entity, Entity)],
        seen_in: Frame,
    ) {
        let moved: AHashMap<Entity, Entity> = moved.iter().copied().collect();
        // An entity that had moved before may have moved again.
        for earlier in self.moved.values_mut() {
            if let Some(&new) = moved.get(&earlier.now) {
                earlier.now = new;
            }
        }
        // A reused handle means another entity in the frame, so it is no alias of this one.
        for (&old, &now) in moved.iter().filter(|(old, _)| !is_reused(bits(**old))) {
            let moment = frame::unique();
            self.moved.insert(
                old,
                HandleMove {
                    now,
                    moment,
                    seen_in,
                },
            );
        }
        let new_handles: AHashSet<Entity> = moved.into_values().collect();
        let mut timeless = world.query::<Entity>().with::<&Timeless>();
        self.carried = timeless
            .iter()
            .filter(|entity| !new_handles.contains(entity))
            .map(bits)
            .filter(|handle| !is_reused(*handle))
            .collect();
    }

    /// Notes a record, and forgets the moves that no seek can need any more.
    ///
    /// `oldest` is the frame that was recorded first of all that are kept, if that is known.
    pub fn recorded(&mut self, world: &World, oldest: Option<Frame>) {
        // The new frame has every live timeless entity.
        self.carried.clear();
        self.moved.retain(|_, moved| {
            world.contains(moved.now) && oldest.is_none_or(|oldest| oldest.is_before(moved.moment))
        });
    }
}

/// The handles of `rows` that `other` does not have in the same row.
fn out_of_place<'a>(rows: &'a [u64], other: &'a [u64]) -> impl Iterator<Item = u64> + 'a {
    // Most tables are unchanged, which one comparison of the slices shows quickly.
    let rows = if rows == other { &[] } else { rows };
    rows.iter()
        .enumerate()
        .filter(|(row, handle)| other.get(*row) != Some(handle))
        .map(|(_, handle)| *handle)
}
