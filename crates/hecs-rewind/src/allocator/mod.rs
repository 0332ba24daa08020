//! All dealings with hecs' id allocator, and with the bits of a handle.
//!
//! `spawn_at` scans the freelist, and corrupts the world if given an id that is neither live nor free. So it is never
//! used. Instead the freelist is set to just the handles wanted, and an ordinary spawn takes them. While that goes on
//! other free ids are in no list at all; [`set_free`] must end it.

mod assumptions;
mod sets;

use hecs::{ColumnBatch, DynamicBundle, Entity, EntityBuilder, TypeInfo, World};

pub(crate) use self::assumptions::check_hecs;
pub(crate) use self::sets::{ById, IdSet};
use crate::column::{bits, entity};
use crate::frame;

/// Ids from here up are beyond any real world, and make handles that are never live.
const FIRST_UNREAL_ID: u32 = 1 << 31;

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

/// The component types of an entity. hecs shows them only while it is being moved, so it must be the last of its
/// archetype, or another would take its row. The caller sets the freelist again.
pub(crate) fn types_of_last(world: &mut World, last: Entity) -> Vec<TypeInfo> {
    let mut scratch = World::new();
    let taken = world.take(last).expect("only live entities are moved");
    let types = taken.type_info();
    let staged = scratch.spawn(taken);
    put_back(world, &mut scratch, staged, last);
    types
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

/// The low half of a handle's bits is its id.
#[inline]
pub(crate) fn generation(handle_bits: u64) -> u32 {
    (handle_bits >> 32) as u32
}

pub(crate) fn is_never_live(handle: Entity) -> bool {
    handle.id() >= FIRST_UNREAL_ID
}

/// Whether [`next_tombstone`] could have made it.
pub(crate) fn is_tombstone(handle_bits: u64) -> bool {
    generation(handle_bits) == u32::MAX && handle_bits as u32 >= FIRST_UNREAL_ID
}

/// A handle that is never live, is no tombstone, and has not been made before in this process.
pub(crate) fn placeholder() -> Entity {
    let number = frame::unique();
    handle(
        FIRST_UNREAL_ID | number as u32,
        FIRST_UNREAL_ID + (number >> 31) as u32,
    )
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
        generation(handle_bits).wrapping_add(1),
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
