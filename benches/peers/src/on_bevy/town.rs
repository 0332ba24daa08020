//! A copy of Town in a bevy world, for the version of bevy that the parent module names.

use std::collections::HashMap;
use std::fmt::Write;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use hecs_rewind_benches::each_town_component;
use hecs_rewind_benches::town::{Town, components};
use hecs_rewind_benches::workload::Workload;
use serde::{Deserialize, Serialize};

use super::bevy::prelude::{
    App, Component, Entity, Reflect, ReflectComponent, ReflectDeserialize, ReflectSerialize, World,
};
// bevy's derives look for these names when bevy itself is renamed.
use super::bevy::{ecs as bevy_ecs, reflect as bevy_reflect};
use crate::stage::{Original, Stage};

/// The handle in Town. References hold the same, so neither peer has to map them to the new handles that it gives out.
#[derive(Component, Clone, Copy, Reflect, Serialize, Deserialize)]
#[reflect(Component, Clone, Serialize, Deserialize)]
#[type_path = "game"]
pub struct Id(u64);

// An opaque type goes straight through `Clone` and serde, which spares bevy_save a walk over its fields.
macro_rules! wrap {
    ($($ty:ident)*) => {$(
        /// Town's component of the same name.
        #[derive(Component, Clone, Reflect, Serialize, Deserialize)]
        #[reflect(opaque)]
        #[reflect(Component, Clone, Serialize, Deserialize)]
        #[type_path = "game"]
        pub struct $ty(components::$ty);
    )*};
}
each_town_component!(wrap);

/// A bevy app whose entities follow those of a Town.
pub struct Mirror {
    /// The app, with the peer's plugins.
    pub app: App,
    town: Town,
    /// Spawns an entity with whatever marker the peer needs.
    spawn: fn(&mut World, Id) -> Entity,
}

impl Mirror {
    /// With no entities, the bevy world is left empty.
    pub fn new(app: App, entities: usize, spawn: fn(&mut World, Id) -> Entity) -> Self {
        let mut mirror = Self {
            app,
            town: Town::build(entities),
            spawn,
        };
        if entities > 0 {
            mirror.follow();
        }
        mirror
    }

    /// Makes the same spawns, despawns and changes as Town has.
    fn follow(&mut self) {
        let world = self.app.world_mut();
        let mut ids = world.query::<(&Id, Entity)>();
        let mut unseen: HashMap<u64, Entity> =
            ids.iter(world).map(|(id, entity)| (id.0, entity)).collect();
        for original in self.town.world().iter() {
            let id = original.entity().to_bits().get();
            let copy = unseen
                .remove(&id)
                .unwrap_or_else(|| (self.spawn)(world, Id(id)));
            let mut copy = world.entity_mut(copy);
            macro_rules! follow {
                ($($ty:ident)*) => {$(
                    match (original.get::<&components::$ty>(), copy.get::<$ty>()) {
                        (Some(value), Some(old)) if *value == old.0 => {}
                        (Some(value), _) => _ = copy.insert($ty((*value).clone())),
                        (None, Some(_)) => _ = copy.remove::<$ty>(),
                        (None, None) => {}
                    }
                )*};
            }
            each_town_component!(follow);
        }
        unseen
            .into_values()
            .for_each(|gone| _ = world.despawn(gone));
        world.flush();
    }
}

impl Stage for Mirror {
    fn step(&mut self) {
        Workload::step(&mut self.town);
        self.follow();
    }

    fn disturb(&mut self, plain_only: bool) {
        self.town.disturb(plain_only);
        self.follow();
    }

    /// Leaves out bevy's handles and order, which neither peer promises to keep.
    fn fingerprint(&mut self) -> u64 {
        let world = self.app.world_mut();
        let mut ids = world.query::<(&Id, Entity)>();
        let hashes = ids.iter(world).map(|(id, entity)| {
            let mut text = id.0.to_string();
            macro_rules! print_each {
                ($($ty:ident)*) => {$(
                    write!(text, "{:?}", world.get::<$ty>(entity).map(|it| &it.0)).expect("a string takes any text");
                )*};
            }
            each_town_component!(print_each);
            BuildHasherDefault::<DefaultHasher>::default().hash_one(text)
        });
        hashes.fold(0, u64::wrapping_add)
    }
}
