//! Fits the entities that a restore leaves alone into the snapshot's ids.
//!
//! Such an entity may hold an id that the snapshot has live, and must then move. Or it may hold one that the snapshot
//! has free, which must then stay off the freelist.

use std::borrow::Cow;

use hecs::{Entity, World};

use super::{Plan, Restore};
use crate::allocator::{self, ById, IdSet};
use crate::column::{bits, entity};
use crate::snapshot::WorldScan;

impl Restore<'_, '_> {
    /// Gives each entity of the plan's `displace` a new handle, and notes that in `moved` and `outside`.
    pub(super) fn displace(
        &self,
        world: &mut World,
        scratch: &mut World,
        plan: &mut Plan,
        scan: &WorldScan,
    ) {
        if plan.displace.is_empty() {
            return;
        }
        let moved: Vec<_> = plan
            .displace
            .iter()
            .copied()
            .zip(self.spare_handles(scan))
            .collect();
        for &(old, new) in &moved {
            let in_scratch = allocator::take_out(world, scratch, old);
            allocator::put_back(world, scratch, in_scratch, new);
        }
        let gone: IdSet = plan.displace.iter().copied().map(bits).collect();
        plan.outside.retain(|&handle| !gone.contains(handle));
        plan.outside.extend(moved.iter().map(|&(_, new)| bits(new)));
        plan.moved = moved;
    }

    /// Handles that the history is unlikely to have used, so that going on rewinding does not move their entities
    /// again.
    ///
    /// A new id is safest, but it stays in every later frame. So once the freelist is long, its far end serves.
    fn spare_handles(&self, scan: &WorldScan) -> impl Iterator<Item = Entity> {
        // hecs gives out the end of the freelist first.
        let in_use_soon = 64 + scan.entities() / 8;
        let far_end = &self.snapshot.free[..self.snapshot.free.len().saturating_sub(in_use_soon)];
        let free_now = ById::new(&scan.free);
        let recycled = far_end.iter().filter_map(move |&then| {
            // The id must be free in the world too. Of its two generations, only the later is unused in both.
            let now = allocator::handle(then as u32, free_now.generation(then)?);
            Some(then.max(bits(now)))
        });
        let new = scan.ids().max(self.snapshot.ids()) as u32..;
        recycled
            .map(entity)
            .chain(new.map(|id| allocator::handle(id, 1)))
    }

    /// The freelist that the restored world must have.
    ///
    /// The world has `world_ids` ids. In loose order it keeps them, and those that the frame lacks are given out last,
    /// as new ones would be.
    pub(super) fn freelist(
        &self,
        plan: &Plan,
        outside: &IdSet,
        world_ids: usize,
    ) -> Cow<'_, [u64]> {
        let kept_ids = if self.has_loose_order() { world_ids } else { 0 };
        let ids = self.snapshot.ids().max(kept_ids);
        if plan.same_outside {
            // The very entities of the frame are live, so its own freelist fits.
            let free = &*self.snapshot.free;
            let spare = self.snapshot.ids()..ids;
            if spare.is_empty() {
                return free.into();
            }
            return allocator::unused(spare)
                .chain(free.iter().copied())
                .collect();
        }
        let tables = self.snapshot.ordered();
        let recorded = tables.clone().filter(|table| !table.layout.timeless);
        let recorded = recorded.flat_map(|table| table.handles.iter().copied());
        let timeless = tables.filter(|table| table.layout.timeless);
        let timeless = timeless.flat_map(|table| table.handles.iter().copied());

        let elsewhere: IdSet = plan.elsewhere.iter().copied().collect();
        let mut live = outside.clone();
        live.extend(recorded.filter(|handle| !elsewhere.contains(*handle)));
        // These were live in the frame and are not revived. Any of their ids that is free goes on at the next
        // generation.
        let spent = timeless.chain(plan.elsewhere.iter().copied());
        allocator::complete_freelist(&self.snapshot.free, &live, ids.max(live.end()), spent).into()
    }
}
