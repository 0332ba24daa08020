//! A small game in which everything that can churn does.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use bytemuck::{Pod, Zeroable};
use fastrand::Rng;
use hecs::{Entity, World};
use hecs_rewind::{Changes, Node, Registry, Rewind, Scene, Timeless};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

#[derive(Clone, Copy, Hash, Pod, Zeroable, Serialize, Deserialize, Rewind)]
#[repr(C)]
struct Position([u32; 2]);

#[derive(Clone, Hash, Serialize, Deserialize, Rewind)]
struct Bag(Vec<String>);

#[derive(Clone, Hash, Serialize, Deserialize, Rewind)]
struct Target(Entity);

#[derive(Clone, Hash, Serialize, Deserialize, Rewind)]
struct Burning;

/// Large enough to be patched.
#[derive(Clone, Hash, Serialize, Deserialize, Rewind)]
struct Tiles(Vec<u32>);

/// Not registered, so the prefab must bring it back.
#[derive(Hash)]
struct Sprite(String);

pub struct Arena {
    pub registry: Registry,
    pub world: World,
    scene: Scene,
    population: usize,
    /// Timeless, oldest first.
    sparks: VecDeque<Entity>,
}

impl Arena {
    pub fn new(population: usize) -> Self {
        let goblin = |x: &u32, _: &hecs_rewind::Context<'_>| {
            let club = Node::new("Club", (Bag(Vec::new()),));
            Ok(Node::new("Goblin", (Position([*x, 0]), Sprite(format!("goblin {x}")))).child(club))
        };
        let registry = Registry::builder()
            .component::<Position>("position")
            .component::<Bag>("bag")
            .component::<Target>("target")
            .component::<Burning>("burning")
            .component::<Tiles>("tiles")
            .prefab("goblin", goblin);
        let registry = registry.build().expect("the names differ");
        let (scene, mut world) = (Scene::new(&registry), World::new());
        scene
            .spawn(&mut world, None, "Floor", (Tiles(vec![0; 600]),))
            .expect("it has no parent");
        scene.mark_placed(&mut world, "Arena");
        Self {
            registry,
            world,
            scene,
            population,
            sparks: VecDeque::new(),
        }
    }

    pub fn step(&mut self, random: &mut Rng) {
        let Self { world, scene, .. } = self;
        let bodies: Vec<Entity> = world
            .query_mut::<Entity>()
            .with::<&Position>()
            .into_iter()
            .collect();
        for position in world.query_mut::<&mut Position>().into_iter().step_by(4) {
            position.0[1] += 3;
        }
        for tiles in world.query_mut::<&mut Tiles>() {
            tiles.0[random.usize(..600)] = random.u32(..);
        }
        if let Some((body, other)) = random
            .choice(&bodies)
            .copied()
            .zip(random.choice(&bodies).copied())
        {
            match random.u8(..4) {
                0 => {
                    _ = world.insert_one(
                        body,
                        Bag(vec!["loot".repeat(random.usize(..9)); random.usize(..4)]),
                    )
                }
                1 => _ = world.insert_one(body, Target(other)),
                2 => _ = world.insert_one(body, Burning),
                _ => _ = world.remove_one::<Burning>(body),
            }
            if bodies.len() >= self.population && random.bool() {
                scene.despawn(world, &[other]).expect("it is alive");
            }
        }
        if bodies.len() < self.population {
            let (x, name) = (
                random.u32(..1000),
                ["Crate", "Coin", "Door"][random.usize(..3)],
            );
            match random.u8(..3) {
                0 => _ = world.spawn((Position([x, 0]),)),
                1 => {
                    _ = scene
                        .spawn(world, None, name, (Position([x, 0]),))
                        .expect("it has no parent")
                }
                _ => {
                    _ = scene
                        .instantiate(world, None, "goblin", x)
                        .expect("it is registered")
                }
            }
        }
        if random.u8(..16) == 0 {
            self.sparks
                .push_back(world.spawn((Timeless, Bag(vec!["spark".into()]))));
            if self.sparks.len() > 6 {
                world
                    .despawn(self.sparks.pop_front().expect("there are some"))
                    .expect("a spark outlives any seek");
            }
        }
    }

    pub fn follow(&mut self, changes: &Changes) {
        for spark in &mut self.sparks {
            *spark = changes
                .moved
                .iter()
                .find(|(old, _)| old == spark)
                .map_or(*spark, |(_, new)| *new);
        }
    }

    /// A load does not list the timeless entities that it moves.
    pub fn find_sparks(&mut self) {
        self.sparks = self
            .world
            .query_mut::<Entity>()
            .with::<&Timeless>()
            .into_iter()
            .collect();
    }

    /// Read from the world, since the timeline's own checksum would not show a wrong restore.
    pub fn checksum(&self) -> u64 {
        type Values<'a> = (
            Option<&'a Position>,
            Option<&'a Bag>,
            Option<&'a Target>,
            Option<&'a Burning>,
        );
        let mut query = self
            .world
            .query::<(Entity, Values<'_>, Option<&Tiles>, Option<&Sprite>)>()
            .without::<&Timeless>();
        let mut hasher = Xxh3Default::new();
        let hashes = query.iter().map(|values| {
            hasher.reset();
            values.hash(&mut hasher);
            hasher.finish()
        });
        hashes.fold(0, u64::wrapping_add)
    }
}
