//! A copy of the Crowd in a bevy world, for the version of bevy that the parent module names.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use hecs_rewind_benches::crowd::{self, Crowd};
use serde::{Deserialize, Serialize};

use super::bevy::prelude::{
    App, Bundle, Component, Reflect, ReflectComponent, ReflectDeserialize, ReflectSerialize,
};
// bevy's derives look for these names when bevy itself is renamed.
use super::bevy::{ecs as bevy_ecs, reflect as bevy_reflect};
use crate::stage::{self, Stage};

// `reflect(Clone)` keeps bevy_save from dropping types that hold arrays. `reflect(Serialize, Deserialize)` spares it a
// walk over the fields, and a short `type_path` keeps its saves small, since they name the type of each value.

/// As [`crowd::Transform`].
#[derive(Component, Clone, Copy, Reflect, Serialize, Deserialize)]
#[reflect(Component, Clone, Serialize, Deserialize)]
#[type_path = "game"]
pub struct Transform {
    position: [f32; 3],
    rotation: [f32; 4],
    scale: [f32; 3],
}

/// As [`crowd::Velocity`].
#[derive(Component, Clone, Copy, Reflect, Serialize, Deserialize)]
#[reflect(Component, Clone, Serialize, Deserialize)]
#[type_path = "game"]
pub struct Velocity([f32; 3]);

/// As [`crowd::Health`].
#[derive(Component, Clone, Copy, Hash, Reflect, Serialize, Deserialize)]
#[reflect(Component, Clone, Serialize, Deserialize)]
#[type_path = "game"]
pub struct Health {
    current: u32,
    most: u32,
}

/// As [`crowd::Inventory`].
#[derive(Component, Hash, Reflect, Serialize, Deserialize)]
#[reflect(Component, Clone, Serialize, Deserialize)]
#[type_path = "game"]
pub struct Inventory {
    items: Vec<u32>,
    label: String,
}

impl Clone for Inventory {
    fn clone(&self) -> Self {
        Self {
            items: self.items.clone(),
            label: self.label.clone(),
        }
    }

    // bevy_ggrs restores through this, and a derived one would allocate.
    fn clone_from(&mut self, source: &Self) {
        self.items.clone_from(&source.items);
        self.label.clone_from(&source.label);
    }
}

/// A bevy app whose entities follow those of a Crowd.
pub struct Mirror {
    /// The app, with the peer's plugins.
    pub app: App,
    crowd: Crowd,
    /// bevy_save gives out new handles, so members are known by their velocities, which are random and never change.
    members: HashMap<[u32; 3], hecs::Entity>,
}

impl Mirror {
    /// Spawns the Crowd in its own order, and gives each entity a `marker` too.
    pub fn new(mut app: App, entities: usize, marker: impl Bundle + Copy) -> Self {
        let (crowd, mut members) = (stage::crowd(entities), HashMap::new());
        for &member in &crowd.members {
            let mut query = crowd.world.query_one::<(
                &crowd::Transform,
                &crowd::Velocity,
                &crowd::Health,
                Option<&crowd::Inventory>,
            )>(member);
            let (
                &crowd::Transform {
                    position,
                    rotation,
                    scale,
                },
                velocity,
                health,
                inventory,
            ) = query.get().expect("alive");
            let health = Health {
                current: health.current,
                most: health.most,
            };
            let plain = (
                Transform {
                    position,
                    rotation,
                    scale,
                },
                Velocity(velocity.0),
                health,
                marker,
            );
            match inventory.cloned() {
                Some(crowd::Inventory { items, label }) => {
                    app.world_mut().spawn((plain, Inventory { items, label }))
                }
                None => app.world_mut().spawn(plain),
            };
            members.insert(velocity.0.map(f32::to_bits), member);
        }
        assert_eq!(
            members.len(),
            entities,
            "two members have the same velocity"
        );
        app.world_mut().flush();
        Self {
            app,
            crowd,
            members,
        }
    }
}

impl Stage for Mirror {
    fn step(&mut self) {
        self.crowd.step();
        let (world, originals) = (
            self.app.world_mut(),
            self.crowd.world.view_mut::<&crowd::Transform>(),
        );
        for (mut transform, velocity) in
            world.query::<(&mut Transform, &Velocity)>().iter_mut(world)
        {
            let original = originals
                .get(self.members[&velocity.0.map(f32::to_bits)])
                .expect("alive");
            if transform.position != original.position {
                transform.position = original.position;
            }
        }
    }

    fn disturb(&mut self, plain_only: bool) {
        let world = self.app.world_mut();
        for (mut velocity, mut health, inventory) in world
            .query::<(&mut Velocity, &mut Health, Option<&mut Inventory>)>()
            .iter_mut(world)
        {
            velocity.0[0] += 1.0;
            health.current += 1;
            if let Some(mut inventory) = inventory.filter(|_| !plain_only) {
                inventory.items.pop();
                inventory.label.pop();
            }
        }
    }

    /// Leaves out handles and order, which neither peer promises to keep.
    fn fingerprint(&mut self) -> u64 {
        let world = self.app.world_mut();
        let mut members = world.query::<(&Transform, &Velocity, &Health, Option<&Inventory>)>();
        members
            .iter(world)
            .fold(0, |sum, (transform, velocity, health, inventory)| {
                let mut hash = DefaultHasher::new();
                let floats = [
                    &transform.position[..],
                    &transform.rotation,
                    &transform.scale,
                    &velocity.0,
                ];
                floats
                    .into_iter()
                    .flatten()
                    .for_each(|float| hash.write_u32(float.to_bits()));
                (health, inventory).hash(&mut hash);
                sum.wrapping_add(hash.finish())
            })
    }
}
