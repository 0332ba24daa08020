//! Keeps the references from outside history from meaning strangers.
//!
//! A seek to before an entity's birth frees its handle for whoever is spawned next. So each reference to it that does not
//! rewind is *parked*: it gets a placeholder, which is never live. A seek back into that entity's time undoes this.
//!
//! A handle whose entity has died needs nothing, since hecs never gives it out again.

use super::kinship::Kinship;
use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};

use crate::allocator::{self, IdSet, generation};
use crate::column::bits;
use crate::snapshot::Snapshot;
use crate::{Frame, Timeless, frame};

/// By placeholder.
#[derive(Default)]
pub(super) struct Parked(AHashMap<Entity, Original>);

#[derive(Clone, Copy)]
struct Original {
    handle: Entity,
    /// Frames of another epoch lie across a clear, and give its handle to another entity.
    epoch: u64,
    /// So may the frames that were recorded after this moment.
    moment: u64,
    /// The frame that the seek left.
    seen_in: Frame,
}

/// The references of a seek, sorted while the snapshot is still at the frame that it leaves.
pub(super) struct Departure {
    /// Those whose entities were spawned since the last record, and so are in no frame.
    unrecorded: Vec<Entity>,
    recorded: Vec<Entity>,
    frame: Frame,
    epoch: u64,
}

/// Where a seek goes.
pub(super) struct Arrival<'a> {
    pub frame: Frame,
    pub epoch: u64,
    pub snapshot: &'a Snapshot,
    /// The live entities that are not in it.
    pub removed: &'a [Entity],
    pub kinship: &'a Kinship,
    /// Those of [`Parked::originals`] whose handles may mean others there.
    pub estranged: &'a AHashSet<(Entity, Frame)>,
}

impl Departure {
    /// `is_newcomer` tells the live entities that `current` lacks.
    pub fn new(
        handles: &[Entity],
        world: &World,
        (current, frame, epoch): (&Snapshot, Frame, u64),
        was_cleared: bool,
        is_newcomer: impl Fn(u64) -> bool,
    ) -> Self {
        let may_go = |handle: &Entity| {
            !allocator::is_never_live(*handle) && !world.satisfies::<&Timeless>(*handle)
        };
        let handles = handles.iter().copied().filter(may_go);
        let unborn = unborn_in(current, handles.clone().filter(|&it| !world.contains(it)));
        let (unrecorded, recorded) =
            handles.partition(|it| was_cleared || is_newcomer(bits(*it)) || unborn.contains(it));
        Self {
            unrecorded,
            recorded,
            frame,
            epoch,
        }
    }
}

impl Parked {
    /// Each entity that a placeholder stands for, and a frame that knew it.
    pub fn originals(&self) -> impl Iterator<Item = (Entity, Frame)> {
        self.0.values().map(|it| (it.handle, it.seen_in))
    }

    /// The new handle for each of the ascending `handles` that must change.
    pub fn sought(
        &mut self,
        handles: &[Entity],
        world: &World,
        from: Departure,
        to: &Arrival<'_>,
    ) -> AHashMap<Entity, Entity> {
        self.0
            .retain(|placeholder, _| handles.binary_search(placeholder).is_ok());
        if handles.is_empty() {
            return AHashMap::default();
        }
        let in_reach = self
            .0
            .iter()
            .filter(|(_, it)| it.epoch == to.epoch && to.frame.is_before(it.moment))
            .filter(|(_, it)| !to.estranged.contains(&(it.handle, it.seen_in)));
        let mut follow: AHashMap<Entity, Entity> = in_reach
            .map(|(placeholder, it)| (*placeholder, it.handle))
            .collect();

        let removed: IdSet = to.removed.iter().copied().map(bits).collect();
        let mut gone = from.recorded;
        gone.retain(|&it| !world.contains(it) || removed.contains(bits(it)));
        let unborn = unborn_in(to.snapshot, follow.values().chain(&gone).copied());
        follow.retain(|_, original| !unborn.contains(original));

        let (epoch, moment) = (from.epoch, frame::unique());
        for handle in gone
            .into_iter()
            .filter(|it| !to.kinship.includes(bits(*it)) || unborn.contains(it))
        {
            let placeholder = allocator::placeholder();
            self.0.insert(
                placeholder,
                Original {
                    handle,
                    epoch,
                    moment,
                    seen_in: from.frame,
                },
            );
            follow.insert(handle, placeholder);
        }
        follow.extend(
            from.unrecorded
                .into_iter()
                .map(|it| (it, allocator::placeholder())),
        );
        follow
    }
}

/// Those of `handles` that hecs has yet to give out in this frame.
fn unborn_in(snapshot: &Snapshot, handles: impl Iterator<Item = Entity>) -> AHashSet<Entity> {
    let mut handles: AHashSet<Entity> = handles.collect();
    if handles.is_empty() {
        return handles;
    }
    let ids = snapshot.ids();
    let asked: IdSet = handles
        .iter()
        .filter(|it| (it.id() as usize) < ids)
        .copied()
        .map(bits)
        .collect();
    let live = snapshot
        .ordered()
        .flat_map(|table| table.handles.iter())
        .copied();
    let after_live = live
        .filter(|&it| asked.contains(it))
        .map(allocator::successor);
    let next = after_live.chain(
        snapshot
            .free
            .iter()
            .copied()
            .filter(|&it| asked.contains(it)),
    );
    let next: AHashMap<u32, u32> = next.map(|it| (it as u32, generation(it))).collect();
    handles.retain(|it| {
        next.get(&it.id())
            .is_none_or(|&next| next <= generation(bits(*it)))
    });
    handles
}
