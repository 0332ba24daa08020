//! Keeps a reference that does not rewind from coming to mean another entity under a reused handle.
//!
//! A seek to before an entity's birth frees its handle for whoever is spawned next. So each reference to it that does
//! not rewind is *parked*: it gets a placeholder, which is never live. A seek back into that entity's time undoes this.
//!
//! A handle whose entity has died needs nothing, since hecs never gives it out again.

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};

use super::shared_handles::SharedHandles;
use crate::allocator::{self, IdSet, generation};
use crate::column::bits;
use crate::snapshot::Snapshot;
use crate::{Frame, Timeless, frame};

/// By placeholder: the entity that it stands for. Each seek reads and updates it.
#[derive(Default)]
pub(super) struct ParkedReferences(AHashMap<Entity, ParkedTarget>);

/// The entity that a parked reference meant.
#[derive(Clone, Copy)]
struct ParkedTarget {
    handle: Entity,
    /// The epoch of `seen_in`. In any other, the handle may be reused.
    epoch: u64,
    /// When it was parked, for [`Frame::is_before`]. In frames that were recorded since, the handle may be reused.
    moment: u64,
    /// The frame that the seek left, in which the handle meant this entity.
    seen_in: Frame,
}

/// The outside references that a seek may have to park. They are classified while the snapshot still holds the frame
/// that the seek leaves, and then given to [`ParkedReferences::sought`].
pub(super) struct ReferencesBeforeSeek {
    /// Those whose entities are in no frame, as they were spawned since the last record or seek.
    unrecorded: Vec<Entity>,
    /// Those whose entities the history knows.
    recorded: Vec<Entity>,
    /// The frame that the seek leaves, and its epoch.
    frame: Frame,
    epoch: u64,
}

/// The frame that a seek goes to, as [`ParkedReferences::sought`] needs it.
pub(super) struct SeekTarget<'a> {
    pub frame: Frame,
    pub epoch: u64,
    pub snapshot: &'a Snapshot,
    /// The live entities that are not in it.
    pub removed: &'a [Entity],
    pub shared: &'a SharedHandles,
    /// Those of [`ParkedReferences::old_handles`] that may mean other entities there.
    pub reused_across_forks: &'a AHashSet<(Entity, Frame)>,
}

impl ReferencesBeforeSeek {
    /// `current` holds `frame`. `is_unrecorded` tells the handles whose entities were spawned since that frame.
    pub fn new(
        handles: &[Entity],
        world: &World,
        current: &Snapshot,
        frame: Frame,
        epoch: u64,
        is_unrecorded: impl Fn(u64) -> bool,
    ) -> Self {
        // A placeholder has no entity, and a seek removes no timeless one.
        let may_go = |handle: &Entity| {
            !allocator::is_never_live(*handle) && !world.satisfies::<&Timeless>(*handle)
        };
        let handles = handles.iter().copied().filter(may_go);
        // These were spawned since the frame, and have already died.
        let unborn = unborn_in(current, handles.clone().filter(|&it| !world.contains(it)));
        let (unrecorded, recorded) =
            handles.partition(|handle| is_unrecorded(bits(*handle)) || unborn.contains(handle));
        Self {
            unrecorded,
            recorded,
            frame,
            epoch,
        }
    }
}

impl ParkedReferences {
    /// Each handle that a placeholder stands for, with a frame in which it meant that entity.
    pub fn old_handles(&self) -> impl Iterator<Item = (Entity, Frame)> {
        self.0
            .values()
            .map(|target| (target.handle, target.seen_in))
    }

    /// Parks and unparks the outside references for a seek. `handles` are all of them, ascending. Returns the new
    /// handle for each that must change.
    pub fn sought(
        &mut self,
        handles: &[Entity],
        world: &World,
        from: ReferencesBeforeSeek,
        to: &SeekTarget<'_>,
    ) -> AHashMap<Entity, Entity> {
        // Forget the placeholders that nothing holds any more.
        self.0
            .retain(|placeholder, _| handles.binary_search(placeholder).is_ok());
        if handles.is_empty() {
            return AHashMap::default();
        }
        // A placeholder gets its handle back if that means the same entity in the target.
        let unparked = self.0.iter().filter(|(_, parked)| {
            parked.epoch == to.epoch
                && to.frame.is_before(parked.moment)
                && !to
                    .reused_across_forks
                    .contains(&(parked.handle, parked.seen_in))
        });
        let mut follow: AHashMap<Entity, Entity> = unparked
            .map(|(placeholder, parked)| (*placeholder, parked.handle))
            .collect();

        let removed: IdSet = to.removed.iter().copied().map(bits).collect();
        let mut gone = from.recorded;
        gone.retain(|&handle| !world.contains(handle) || removed.contains(bits(handle)));
        let unborn = unborn_in(to.snapshot, follow.values().chain(&gone).copied());
        // It stays parked if its entity is not born yet.
        follow.retain(|_, handle| !unborn.contains(handle));

        // Park each reference whose entity is gone, if its handle is reused in the target or could be after it.
        let moment = frame::unique();
        for handle in gone {
            if to.shared.includes(bits(handle)) && !unborn.contains(&handle) {
                continue;
            }
            let placeholder = allocator::placeholder();
            let target = ParkedTarget {
                handle,
                epoch: from.epoch,
                moment,
                seen_in: from.frame,
            };
            self.0.insert(placeholder, target);
            follow.insert(handle, placeholder);
        }
        // No seek can bring back an entity that is in no frame, so these placeholders are not remembered.
        follow.extend(
            from.unrecorded
                .into_iter()
                .map(|handle| (handle, allocator::placeholder())),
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
    // Find the generation that hecs gives out next for each of these ids. An `IdSet` ignores generations.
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
    let next_generations: AHashMap<u32, u32> = next
        .map(|handle| (handle as u32, generation(handle)))
        .collect();
    // An id with no entry is beyond those that the frame has.
    handles.retain(|handle| {
        next_generations
            .get(&handle.id())
            .is_none_or(|&next| next <= generation(bits(*handle)))
    });
    handles
}
