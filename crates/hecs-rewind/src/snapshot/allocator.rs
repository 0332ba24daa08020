//! All dealings with hecs' id allocator.
//!
//! `spawn_at` scans the freelist, and corrupts the world if given an id that is neither live nor free. So it is never
//! used. Instead the freelist is set to just the handles wanted, and an ordinary spawn takes them. While that goes on
//! other free ids are in no list at all; [`set_free`] must end it.

use ahash::AHashMap;
use hecs::{ColumnBatch, DynamicBundle, Entity, EntityBuilder, World};

use crate::column::{bits, entity};

const NOT_AS_ASKED: &str = "hecs no longer hands out its freelist as hecs-rewind expects";

/// Spawns under a handle whose id is not live.
pub(crate) fn spawn_as(world: &mut World, handle: Entity, components: impl DynamicBundle) {
    world.set_freelist(&[handle]);
    assert_eq!(world.spawn(components), handle, "{NOT_AS_ASKED}");
}

/// Spawns a batch under handles whose ids are not live.
pub(crate) fn spawn_batch_as(world: &mut World, handles: &[Entity], batch: ColumnBatch) {
    const CHECKED: usize = 8;
    world.set_freelist(handles);
    let spawned = world.spawn_column_batch(batch);
    // Any other order would show at once, and checking all would add a pass over the ids.
    assert!(
        spawned
            .take(CHECKED)
            .eq(handles.iter().copied().take(CHECKED)),
        "{NOT_AS_ASKED}"
    );
}

/// Moves a live entity to `scratch`, and gives its handle there.
pub(crate) fn take_out(world: &mut World, scratch: &mut World, handle: Entity) -> Entity {
    scratch.spawn(world.take(handle).expect("only live entities are moved"))
}

/// Moves an entity from `scratch` to the end of its archetype in `world`.
pub(crate) fn put_back(world: &mut World, scratch: &mut World, staged: Entity, handle: Entity) {
    spawn_as(
        world,
        handle,
        scratch.take(staged).expect("only live entities are moved"),
    );
}

/// Moves a live entity to the end of its archetype, and the last one there into its row.
pub(crate) fn swap_with_last(world: &mut World, builder: &mut EntityBuilder, handle: Entity) {
    builder.add_bundle(world.take(handle).expect("only live entities are moved"));
    spawn_as(world, handle, builder.build());
}

/// The handles that these ids would get if they were new, in the order of a freelist that gives the lowest first.
pub(crate) fn unused(ids: std::ops::Range<usize>) -> impl Iterator<Item = u64> {
    ids.rev().map(|id| bits(handle(id as u32, 1)))
}

pub(crate) fn set_free(world: &mut World, free: &[u64]) {
    world.set_freelist(&free.iter().copied().map(entity).collect::<Vec<_>>());
}

pub(crate) fn handle(id: u32, generation: u32) -> Entity {
    entity(u64::from(generation.max(1)) << 32 | u64::from(id))
}

/// A handle that is never live, below the one whose id is `last`. Such ids are beyond any real world.
pub(crate) fn next_tombstone(last: &mut u32) -> Entity {
    *last -= 1;
    handle(*last, u32::MAX)
}

/// The handle that an id has after its entity is despawned.
pub(crate) fn successor(handle_bits: u64) -> u64 {
    bits(handle(
        handle_bits as u32,
        ((handle_bits >> 32) as u32).wrapping_add(1),
    ))
}

/// A freelist under which each of the first `ids` ids is either in `live` or free.
///
/// It follows `preferred` as far as that is possible. Any other id goes below those, lowest on top, as if it were new.
/// Such an id continues from its latest handle in `spent`.
pub(crate) fn complete_freelist(
    preferred: &[u64],
    live: &IdSet,
    ids: usize,
    spent: impl Iterator<Item = u64>,
) -> Vec<u64> {
    let mut next: Vec<u64> = (0..ids as u32).map(|id| bits(handle(id, 1))).collect();
    for handle in spent {
        if let Some(next) = next.get_mut(handle as u32 as usize) {
            *next = successor(handle).max(*next);
        }
    }
    let listed: IdSet = preferred.iter().copied().collect();
    let others = next
        .into_iter()
        .rev()
        .filter(|handle| !listed.contains(*handle));
    others
        .chain(preferred.iter().copied())
        .filter(|handle| !live.contains(*handle))
        .collect()
}

/// A set of ids, addressed by whole handles.
#[derive(Clone, Default)]
pub(crate) struct IdSet {
    words: Vec<u64>,
}

impl IdSet {
    #[inline]
    pub fn insert(&mut self, handle: u64) {
        let id = handle as u32 as usize;
        if id / 64 >= self.words.len() {
            self.words.resize(id / 64 + 1, 0);
        }
        self.words[id / 64] |= 1 << (id % 64);
    }

    #[inline]
    pub fn contains(&self, handle: u64) -> bool {
        let id = handle as u32 as usize;
        self.words
            .get(id / 64)
            .is_some_and(|word| word >> (id % 64) & 1 == 1)
    }

    /// One more than the highest id.
    pub fn end(&self) -> usize {
        self.words.last().map_or(0, |last| {
            self.words.len() * 64 - last.leading_zeros() as usize
        })
    }
}

impl Extend<u64> for IdSet {
    fn extend<I: IntoIterator<Item = u64>>(&mut self, handles: I) {
        handles.into_iter().for_each(|handle| self.insert(handle));
    }
}

impl FromIterator<u64> for IdSet {
    fn from_iter<I: IntoIterator<Item = u64>>(handles: I) -> Self {
        let mut set = Self::default();
        set.extend(handles);
        set
    }
}

/// Finds the position of a handle in a list of handles with distinct ids.
#[derive(Default)]
pub(crate) struct ById {
    /// The generation, which is 0 for an unused id, and the position.
    slots: Vec<(u32, u32)>,
    /// The same for ids so high that a slot for each below would dwarf the list, as in a part of a large world.
    far: AHashMap<u32, (u32, u32)>,
}

impl ById {
    pub fn new(handles: &[u64]) -> Self {
        let end = handles.iter().map(|&handle| handle as u32).max();
        let near = end.map_or(0, |id| (id as usize).min(16 * handles.len()) + 1);
        let (mut slots, mut far) = (vec![(0, 0); near], AHashMap::default());
        for (at, &handle) in (0..).zip(handles) {
            let found = ((handle >> 32) as u32, at);
            match slots.get_mut(handle as u32 as usize) {
                Some(slot) => *slot = found,
                None => _ = far.insert(handle as u32, found),
            }
        }
        Self { slots, far }
    }

    #[inline]
    fn slot(&self, handle: u64) -> Option<&(u32, u32)> {
        let near = self.slots.get(handle as u32 as usize);
        near.or_else(|| self.far.get(&(handle as u32)))
    }

    #[inline]
    pub fn get(&self, handle: u64) -> Option<u32> {
        self.slot(handle)
            .filter(|slot| slot.0 == (handle >> 32) as u32)
            .map(|slot| slot.1)
    }

    /// The generation that the list has for the handle's id.
    pub fn generation(&self, handle: u64) -> Option<u32> {
        self.slot(handle)
            .map(|slot| slot.0)
            .filter(|generation| *generation != 0)
    }
}
