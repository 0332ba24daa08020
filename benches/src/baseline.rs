//! `clone`: what a careful hecs user does without the library.

use std::collections::VecDeque;
use std::time::Duration;

use hecs::{Archetype, ColumnBatchBuilder, ColumnBatchType, Component, Entity, World};

use crate::cases::{Case, timed};
use crate::crowd::{Crowd, Health, Inventory, Transform, Variant, Velocity, fingerprint};

const RING: usize = 60;

/// Copies the whole world through column batches, with its handles and freelist.
fn clone_world(world: &World) -> World {
    fn add<T: Component>(archetype: &Archetype, types: &mut ColumnBatchType) {
        if archetype.has::<T>() {
            types.add::<T>();
        }
    }
    fn copy<T: Component + Clone>(archetype: &Archetype, batch: &ColumnBatchBuilder) {
        if let Some((values, mut writer)) = archetype.get::<&T>().zip(batch.writer::<T>()) {
            values
                .iter()
                .for_each(|value| _ = writer.push(value.clone()));
        }
    }
    let mut copied = World::new();
    // With every id live from the start, hecs has no freelist to scan for each handle.
    copied.reserve_entities(world.len() + world.freelist().len() as u32);
    copied.flush();
    let mut query = world.query::<Entity>();
    for (archetype, handles) in world
        .archetypes()
        .filter(|it| !it.is_empty())
        .zip(query.iter_batched(u32::MAX))
    {
        let mut types = ColumnBatchType::new();
        [
            add::<Transform>,
            add::<Velocity>,
            add::<Health>,
            add::<Inventory>,
        ]
        .iter()
        .for_each(|add| add(archetype, &mut types));
        let batch = types.into_batch(archetype.len());
        [
            copy::<Transform>,
            copy::<Velocity>,
            copy::<Health>,
            copy::<Inventory>,
        ]
        .iter()
        .for_each(|copy| copy(archetype, &batch));
        copied.spawn_column_batch_at(
            &handles.collect::<Vec<_>>(),
            batch.build().expect("every column was copied"),
        );
    }
    let free: Vec<Entity> = world.freelist().collect();
    for spare in &free {
        copied
            .despawn(
                Entity::from_bits(1 << 32 | u64::from(spare.id())).expect("it has a generation"),
            )
            .expect("it was reserved");
    }
    copied.set_freelist(&free);
    copied
}

/// One frame of a ring of sixty worlds: copy the newest, drop the oldest.
pub fn clone(entities: usize) -> Case {
    let mut crowd = Crowd::new(entities, 10, Variant::Plain);
    let mut ring: VecDeque<World> = (0..RING).map(|_| clone_world(&crowd.world)).collect();
    assert_eq!(fingerprint(&ring[0]), fingerprint(&crowd.world));
    Case::new(move || -> (Duration, usize) {
        crowd.step();
        let ((), time) = timed(|| {
            ring.push_back(clone_world(&crowd.world));
            ring.pop_front();
        });
        (time, 0)
    })
}
