//! Tries the two things that the library needs of hecs, and that hecs does not promise.
//!
//! They are the layout of a handle's bits, and that spawns take just the handles which `set_freelist` was given.
//! Building a registry tries both in worlds of its own, so that a hecs which has changed gives an error and not a
//! corrupt world.

use hecs::{ColumnBatchType, Entity, World};

use super::{generation, handle, id_of};
use crate::RegistryError;
use crate::column::bits;

/// Gives a world some free handles, and returns those that it spawns next, in the order that they were given.
type Respawn = fn(&mut World, &[Entity]) -> Vec<Entity>;

pub(crate) fn check_hecs() -> Result<(), RegistryError> {
    check(bits, [one_by_one, in_a_batch])
        .map_err(|behaviour| RegistryError::UnsupportedHecs { behaviour })
}

/// Returns the behaviour that has changed, if any. A test passes functions that act as a changed hecs would.
fn check(to_bits: fn(Entity) -> u64, ways: [Respawn; 2]) -> Result<(), &'static str> {
    if !has_id_below_generation(to_bits) {
        return Err(
            "`Entity::to_bits` no longer gives a generation that counts from 1, above the id",
        );
    }
    // One id has been used, and the other lies past the world's end. No list that hecs gave out had either.
    let wanted = [handle(0, 7), handle(5, 3)];
    for respawn in ways {
        let mut world = World::new();
        let [first, survivor] = [(), ()].map(|()| world.spawn(()));
        _ = world.despawn(first);
        let is_as_asked = respawn(&mut world, &wanted) == wanted
            && wanted.iter().all(|&handle| world.contains(handle))
            && world.contains(survivor);
        if !is_as_asked {
            return Err(
                "spawning no longer hands out the handles that `World::set_freelist` was given",
            );
        }
    }
    Ok(())
}

/// Whether the low half of a handle's bits is its id, and the high half a generation that counts from 1.
fn has_id_below_generation(to_bits: fn(Entity) -> u64) -> bool {
    let mut world = World::new();
    let [_, first] = [(), ()].map(|()| world.spawn(()));
    _ = world.despawn(first);
    // Both have id 1, in its first and its second generation.
    let second = world.spawn(());
    let halves = [first, second]
        .map(to_bits)
        .map(|bits| (id_of(bits), generation(bits)));
    halves == [(1, 1), (1, 2)]
}

/// Spawns as [`spawn_as`](super::spawn_as) does.
fn one_by_one(world: &mut World, handles: &[Entity]) -> Vec<Entity> {
    let spawned = handles.iter().map(|&handle| {
        world.set_freelist(&[handle]);
        world.spawn(())
    });
    spawned.collect()
}

/// Spawns as [`spawn_batch_as`](super::spawn_batch_as) does.
fn in_a_batch(world: &mut World, handles: &[Entity]) -> Vec<Entity> {
    world.set_freelist(handles);
    let batch = ColumnBatchType::new()
        .into_batch(handles.len() as u32)
        .build();
    world
        .spawn_column_batch(batch.expect("it has no columns"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_change_in_hecs_is_named() {
        assert_eq!(check_hecs(), Ok(()));

        let halves_swapped = check(
            |entity| bits(entity).rotate_left(32),
            [one_by_one, in_a_batch],
        );
        assert!(halves_swapped.unwrap_err().contains("to_bits"));

        let ignores_the_list: Respawn =
            |world, handles| handles.iter().map(|_| world.spawn(())).collect();
        let reverses_it: Respawn =
            |world, handles| in_a_batch(world, handles).into_iter().rev().collect();
        for ways in [[ignores_the_list, in_a_batch], [one_by_one, reverses_it]] {
            assert!(check(bits, ways).unwrap_err().contains("set_freelist"));
        }
    }
}
