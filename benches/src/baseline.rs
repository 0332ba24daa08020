//! `clone`: what a careful hecs user does without the library.

use std::collections::VecDeque;

use hecs::{Archetype, ColumnBatchBuilder, ColumnBatchType, Component, Entity, World};

use crate::cases::{Case, timed};
use crate::workload::Workload;

const RING: usize = 60;

/// Copies the columns of one component type.
pub(crate) struct Copier {
    declare: fn(&Archetype, &mut ColumnBatchType),
    copy: fn(&Archetype, &ColumnBatchBuilder),
}

impl Copier {
    pub fn of<T: Component + Clone>() -> Self {
        Self {
            declare: |archetype, types| {
                if archetype.has::<T>() {
                    types.add::<T>();
                }
            },
            copy: |archetype, batch| {
                if let Some(values) = archetype.get::<&T>() {
                    let mut writer = batch.writer::<T>().expect("it was declared");
                    values
                        .iter()
                        .for_each(|value| _ = writer.push(value.clone()));
                }
            },
        }
    }
}

/// Copies the whole world through column batches, with its handles and freelist.
pub(crate) fn copy_world(world: &World, copiers: &[Copier]) -> World {
    let mut copied = World::new();
    // With every id live from the start, hecs has no freelist to scan for each handle.
    copied.reserve_entities(world.len() + world.freelist().len() as u32);
    copied.flush();
    let mut query = world.query::<Entity>();
    let archetypes = world.archetypes().filter(|it| !it.is_empty());
    for (archetype, handles) in archetypes.zip(query.iter_batched(u32::MAX)) {
        let mut types = ColumnBatchType::new();
        copiers
            .iter()
            .for_each(|it| (it.declare)(archetype, &mut types));
        let batch = types.into_batch(archetype.len());
        copiers.iter().for_each(|it| (it.copy)(archetype, &batch));
        let batch = batch.build().expect("every column was copied");
        copied.spawn_column_batch_at(&handles.collect::<Vec<_>>(), batch);
    }
    let free: Vec<Entity> = world.freelist().collect();
    for spare in &free {
        let reserved =
            Entity::from_bits(1 << 32 | u64::from(spare.id())).expect("it has a generation");
        copied.despawn(reserved).expect("it was reserved");
    }
    copied.set_freelist(&free);
    copied
}

/// One frame of a ring of sixty worlds: copy the newest, drop the oldest.
///
/// It first plays `frames` frames, to reach the world that the case beside it starts from. That also gets past the
/// first few hundred copies, which are slowed by the allocator asking the system for fresh pages.
pub fn clone(mut workload: impl Workload, frames: usize) -> Case {
    let mut ring: VecDeque<World> = (0..RING).map(|_| workload.copy_world()).collect();
    let expected = workload.fingerprint();
    std::mem::swap(workload.world(), &mut ring[0]);
    assert_eq!(workload.fingerprint(), expected, "the copy differs");
    std::mem::swap(workload.world(), &mut ring[0]);
    let mut case = Case::new(move || {
        workload.step();
        let ((), time) = timed(|| {
            ring.push_back(workload.copy_world());
            ring.pop_front();
        });
        (time, 0)
    });
    (0..frames).for_each(|_| _ = case.sample());
    case
}
