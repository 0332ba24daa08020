//! All dealings with hecs' id allocator, and with the bits of a handle.
//!
//! A handle is an *id* and a *generation*. The *freelist* has the next handle of each id that is not live, and a single
//! spawn takes its last entry.
//!
//! `spawn_at` scans the freelist, and corrupts the world if given an id that is neither live nor free. So it is never
//! used. Instead the freelist is set to just the handles wanted, and an ordinary spawn takes them. While that goes on
//! other free ids are in no list at all, so the caller must end with [`set_free`].
//!
//! This module uses `column`, `frame` and `error`. It changes the worlds that it is given: it spawns and moves
//! entities, and sets the freelist. It runs none of the game's code and does no I/O.

mod assumptions;
mod sets;

use hecs::{ColumnBatch, DynamicBundle, Entity, EntityBuilder, TypeInfo, World};

pub(crate) use self::assumptions::check_hecs;
pub(crate) use self::sets::{ById, IdSet};
use crate::column::{bits, entity};
use crate::frame;

/// Ids from here up are beyond any real world, and make handles that are never live.
const FIRST_UNREAL_ID: u32 = 1 << 31;

const NOT_LIVE: &str = "only live entities are moved";

const NOT_AS_ASKED: &str = "hecs no longer hands out its freelist as hecs-rewind expects";

/// Spawns under a handle whose id is not live.
pub(crate) fn spawn_as(world: &mut World, handle: Entity, components: impl DynamicBundle) {
    world.set_freelist(&[handle]);
    assert_eq!(world.spawn(components), handle, "{NOT_AS_ASKED}");
}

/// Spawns a batch under handles whose ids are not live. Unlike single spawns, a batch takes them from first to last.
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
    scratch.spawn(world.take(handle).expect(NOT_LIVE))
}

/// Moves the entity `in_scratch` from `scratch` to the end of its archetype in `world`, where it gets `handle`.
pub(crate) fn put_back(world: &mut World, scratch: &mut World, in_scratch: Entity, handle: Entity) {
    spawn_as(world, handle, scratch.take(in_scratch).expect(NOT_LIVE));
}

/// Moves a live entity to the end of its archetype, and the last one there into its row.
pub(crate) fn swap_with_last(world: &mut World, builder: &mut EntityBuilder, handle: Entity) {
    // A taken entity borrows its world, so the builder holds the components until they are spawned again.
    builder.add_bundle(world.take(handle).expect(NOT_LIVE));
    spawn_as(world, handle, builder.build());
}

/// The component types of an entity. hecs shows them only while it is being moved, so it must be the last of its
/// archetype, or another would take its row. The caller sets the freelist again.
pub(crate) fn types_of_last(world: &mut World, last: Entity) -> Vec<TypeInfo> {
    let mut scratch = World::new();
    let taken = world.take(last).expect(NOT_LIVE);
    let types = taken.type_info();
    let in_scratch = scratch.spawn(taken);
    put_back(world, &mut scratch, in_scratch, last);
    types
}

/// The handles that these ids would get if they were new, in the order of a freelist that gives the lowest first.
pub(crate) fn unused(ids: std::ops::Range<usize>) -> impl Iterator<Item = u64> {
    ids.rev().map(|id| bits(handle(id as u32, 1)))
}

/// Gives a world its freelist. No id in it may be live.
pub(crate) fn set_free(world: &mut World, free: &[u64]) {
    world.set_freelist(&free.iter().copied().map(entity).collect::<Vec<_>>());
}

/// The handle with this id and generation. hecs has no generation 0, so that becomes 1.
pub(crate) fn handle(id: u32, generation: u32) -> Entity {
    entity(u64::from(generation.max(1)) << 32 | u64::from(id))
}

/// The low half of a handle's bits.
#[inline]
fn id_of(handle_bits: u64) -> u32 {
    handle_bits as u32
}

/// The high half of a handle's bits.
#[inline]
pub(crate) fn generation(handle_bits: u64) -> u32 {
    (handle_bits >> 32) as u32
}

/// Whether its id is beyond any real world, as that of a tombstone or a placeholder is.
pub(crate) fn is_never_live(handle: Entity) -> bool {
    handle.id() >= FIRST_UNREAL_ID
}

/// Whether [`next_tombstone`] could have made it.
pub(crate) fn is_tombstone(handle_bits: u64) -> bool {
    generation(handle_bits) == u32::MAX && id_of(handle_bits) >= FIRST_UNREAL_ID
}

/// A handle that is never live, is no tombstone, and has not been made before in this process. It stands in for a
/// reference whose own handle could come to mean another entity.
pub(crate) fn placeholder() -> Entity {
    // The number's low 31 bits go into the id, and the rest into the generation.
    let number = frame::unique();
    handle(
        FIRST_UNREAL_ID | number as u32,
        FIRST_UNREAL_ID + (number >> 31) as u32,
    )
}

/// Makes a *tombstone*: a handle that is never live, for a reference whose target is not in the world. Their ids count
/// down from the top, and `last` is the lowest so far.
pub(crate) fn next_tombstone(last: &mut u32) -> Entity {
    *last -= 1;
    handle(*last, u32::MAX)
}

/// The handle that an id has after its entity is despawned.
pub(crate) fn successor(handle_bits: u64) -> u64 {
    bits(handle(
        id_of(handle_bits),
        generation(handle_bits).wrapping_add(1),
    ))
}

/// A freelist under which each of the first `ids` ids is either in `live` or free.
///
/// The handles of `preferred` that are not live come last, in their order, so that hecs gives them out first. Any other
/// id comes before those, highest first, as if it were new. Such an id continues from its latest handle in `spent`.
pub(crate) fn complete_freelist(
    preferred: &[u64],
    live: &IdSet,
    ids: usize,
    spent: impl Iterator<Item = u64>,
) -> Vec<u64> {
    let mut next_by_id: Vec<u64> = (0..ids as u32).map(|id| bits(handle(id, 1))).collect();
    for handle in spent {
        if let Some(next) = next_by_id.get_mut(id_of(handle) as usize) {
            // The generation is the high half, so of two handles with one id the later is the greater.
            *next = successor(handle).max(*next);
        }
    }
    let listed: IdSet = preferred.iter().copied().collect();
    let others = next_by_id
        .into_iter()
        .rev()
        .filter(|handle| !listed.contains(*handle));
    others
        .chain(preferred.iter().copied())
        .filter(|handle| !live.contains(*handle))
        .collect()
}
