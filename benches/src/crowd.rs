//! Crowd: entities with a transform, a velocity and health, of which every tenth has an inventory.

use bytemuck::{Pod, Zeroable};
use hecs::{Entity, EntityBuilder, World};
use hecs_rewind::hints::Still;
use hecs_rewind::{Registry, RegistryBuilder, Rewind, Scene};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::baseline::{Copier, copy_world};
use crate::workload::Workload;

/// 40 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, Serialize, Deserialize, Rewind)]
#[repr(C)]
pub struct Transform {
    /// The only part that changes.
    pub position: [f32; 3],
    /// A quaternion.
    pub rotation: [f32; 4],
    /// By axis.
    pub scale: [f32; 3],
}

/// 12 bytes.
#[derive(Clone, Copy, Pod, Zeroable, Serialize, Deserialize, Rewind)]
#[repr(C)]
pub struct Velocity(pub [f32; 3]);

/// 8 bytes.
#[derive(Clone, Copy, Pod, Zeroable, Serialize, Deserialize, Rewind)]
#[repr(C)]
pub struct Health {
    /// What is left.
    pub current: u32,
    /// When unhurt.
    pub most: u32,
}

/// Two allocations.
#[derive(Clone, Serialize, Deserialize, Rewind)]
pub struct Inventory {
    /// Eight.
    pub items: Vec<u32>,
    /// Twelve letters.
    pub label: String,
}

/// The same data in a type that is not `Pod`.
#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Value<T>(T);

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Tag<const N: u8>;

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct TileMap(Vec<u32>);

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Friend(Entity);

/// A change to the basic workload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    /// None.
    Plain,
    /// No type is `Pod`.
    Value,
    /// 1% despawn and 1% spawn in each frame.
    Churn,
    /// 100 more entities in each frame.
    Growing,
    /// Spread over 1,024 archetypes.
    Fragmented,
    /// One more entity holds 512 × 512 cells, of which one changes in each frame.
    Map,
    /// Placed under paths three deep with repeated names. A tenth hold a reference.
    Named,
    /// All but one in a hundred are `Still`.
    Expanse,
}

/// A world, and the seeded game that changes it.
pub struct Crowd {
    /// The world.
    pub world: World,
    /// Its registry.
    pub registry: Registry,
    /// The entities that can move.
    pub members: Vec<Entity>,
    variant: Variant,
    percent_moving: usize,
    random: fastrand::Rng,
    spawned: usize,
}

macro_rules! each_tag {
    ($apply:ident) => {
        $apply!(0 1 2 3 4 5 6 7 8)
    };
}

fn registry() -> RegistryBuilder {
    let builder = Registry::builder()
        .component::<Transform>("transform")
        .component::<Velocity>("velocity")
        .component::<Health>("health")
        .component::<Inventory>("inventory")
        .component::<Value<Transform>>("value transform")
        .component::<Value<Velocity>>("value velocity")
        .component::<Value<Health>>("value health")
        .component::<TileMap>("tile map")
        .component::<Friend>("friend");
    macro_rules! register {
        ($($n:literal)*) => { builder$(.component::<Tag<$n>>(concat!("tag ", $n)))* };
    }
    each_tag!(register)
}

impl Crowd {
    /// The same arguments give the same world.
    pub fn new(entities: usize, percent_moving: usize, variant: Variant) -> Self {
        let (world, registry) = (
            World::new(),
            registry().build().expect("the names are distinct"),
        );
        let random = fastrand::Rng::with_seed(1);
        let mut crowd = Self {
            world,
            registry,
            members: Vec::new(),
            variant,
            percent_moving,
            random,
            spawned: 0,
        };
        match variant {
            Variant::Named => crowd.place(entities),
            _ => crowd.spawn(entities),
        }
        if variant == Variant::Map {
            let cells = (0..512 * 512).map(|_| crowd.random.u32(..64)).collect();
            crowd.world.spawn((TileMap(cells),));
        }
        crowd
    }

    fn next_member(&mut self, builder: &mut EntityBuilder) {
        let random = &mut self.random;
        let mut within = |range: f32| (random.f32() * 2.0 - 1.0) * range;
        let (position, rotation) = (
            [(); 3].map(|()| within(500.0)),
            [(); 4].map(|()| within(1.0)),
        );
        let (transform, velocity) = (
            Transform {
                position,
                rotation,
                scale: [1.0; 3],
            },
            Velocity([(); 3].map(|()| within(5.0))),
        );
        let health = Health {
            current: random.u32(1..=100),
            most: 100,
        };
        match self.variant {
            Variant::Value => {
                builder.add_bundle((Value(transform), Value(velocity), Value(health)))
            }
            _ => builder.add_bundle((transform, velocity, health)),
        };
        if self.spawned.is_multiple_of(10) {
            let label = (0..12).map(|_| random.lowercase()).collect();
            builder.add(Inventory {
                items: (0..8).map(|_| random.u32(..)).collect(),
                label,
            });
        }
        if self.variant == Variant::Fragmented {
            // Nine tags and the inventory make 1,024 sets.
            let tags = self.spawned / 10;
            macro_rules! add {
                ($($n:literal)*) => { $(if tags >> $n & 1 == 1 { builder.add(Tag::<$n>); })* };
            }
            each_tag!(add);
        }
        self.spawned += 1;
    }

    fn spawn(&mut self, count: usize) {
        let mut builder = EntityBuilder::new();
        for _ in 0..count {
            // One of each hundred moves, and a tenth of those have an inventory too.
            let is_still =
                self.variant == Variant::Expanse && self.spawned % 100 != self.spawned / 100 % 10;
            self.next_member(&mut builder);
            if is_still {
                self.world.spawn(builder.add(Still).build());
            } else {
                self.members.push(self.world.spawn(builder.build()));
            }
        }
    }

    /// Districts of ten houses with a hundred objects each. The districts and houses are members too.
    fn place(&mut self, count: usize) {
        let (scene, mut builder) = (Scene::new(&self.registry), EntityBuilder::new());
        let (mut district, mut house) = (None, None);
        for at in 0..count {
            self.next_member(&mut builder);
            if at % 10 == 5 {
                builder.add(Friend(self.members[self.random.usize(..at)]));
            }
            let (parent, name) = match (at % 1000, at % 100) {
                (0, _) => (None, "District"),
                (_, 1) => (district, "House"),
                _ => (
                    house,
                    ["Crate", "Barrel", "Villager", "Lamp"][self.random.usize(..4)],
                ),
            };
            let entity = scene
                .spawn(&mut self.world, parent, name, builder.build())
                .expect("the parent is alive");
            match name {
                "District" => district = Some(entity),
                "House" => house = Some(entity),
                _ => {}
            }
            self.members.push(entity);
        }
        scene.mark_placed(&mut self.world, "crowd");
    }

    /// Moves a newly drawn choice of members to the front.
    fn draw(&mut self, count: usize) {
        for at in 0..count {
            let other = self.random.usize(at..self.members.len());
            self.members.swap(at, other);
        }
    }

    /// Plays one frame.
    pub fn step(&mut self) {
        let moving = self.members.len() * self.percent_moving / 100;
        if moving < self.members.len() {
            self.draw(moving);
        }
        let advance = |transform: &mut Transform, velocity: &Velocity| {
            (0..3).for_each(|axis| transform.position[axis] += velocity.0[axis] / 60.0);
        };
        if self.variant == Variant::Value {
            let mut view = self
                .world
                .view_mut::<(&mut Value<Transform>, &Value<Velocity>)>();
            self.members[..moving].iter().for_each(|&it| {
                view.get_mut(it)
                    .map(|(a, b)| advance(&mut a.0, &b.0))
                    .expect("alive")
            });
        } else {
            let mut view = self.world.view_mut::<(&mut Transform, &Velocity)>();
            self.members[..moving]
                .iter()
                .for_each(|&it| view.get_mut(it).map(|(a, b)| advance(a, b)).expect("alive"));
        }
        match self.variant {
            Variant::Churn => {
                let count = self.members.len() / 100;
                self.draw(count);
                self.members
                    .drain(..count)
                    .for_each(|member| self.world.despawn(member).expect("alive"));
                self.spawn(count);
            }
            Variant::Growing => self.spawn(100),
            _ => {}
        }
        for map in self.world.query_mut::<&mut TileMap>() {
            map.0[self.random.usize(..512 * 512)] += 1;
        }
    }
}

impl Workload for Crowd {
    fn registry(&self) -> &Registry {
        &self.registry
    }

    fn world(&mut self) -> &mut World {
        &mut self.world
    }

    fn step(&mut self) {
        Crowd::step(self);
    }

    fn fingerprint(&self) -> u64 {
        fingerprint(&self.world)
    }

    /// Only the plain Crowd and the Expanse are ever copied.
    fn copy_world(&self) -> World {
        let copiers = [
            Copier::of::<Transform>(),
            Copier::of::<Velocity>(),
            Copier::of::<Health>(),
            Copier::of::<Inventory>(),
            Copier::of::<Still>(),
        ];
        copy_world(&self.world, &copiers)
    }

    fn recount(&mut self) {
        if matches!(self.variant, Variant::Churn | Variant::Growing) {
            self.members = self
                .world
                .query_mut::<Entity>()
                .with::<&Transform>()
                .into_iter()
                .collect();
        }
    }
}

/// A hash of every handle and value in query order, and of the freelist, made without the library.
pub fn fingerprint(world: &World) -> u64 {
    let mut hash = Xxh3::new();
    let mut entities = world.query::<Entity>();
    let handles: Vec<u64> = entities
        .iter()
        .chain(world.freelist())
        .map(|it| it.to_bits().get())
        .collect();
    hash.update(bytemuck::cast_slice(&handles));
    fn column<T: Pod + Send + Sync>(archetype: &hecs::Archetype, hash: &mut Xxh3) {
        archetype
            .get::<&T>()
            .inspect(|values| hash.update(bytemuck::cast_slice(values)));
        let values = archetype
            .get::<&Value<T>>()
            .map(|values| values.iter().map(|value| value.0).collect::<Vec<T>>());
        values.inspect(|values| hash.update(bytemuck::cast_slice(values)));
    }
    for archetype in world.archetypes() {
        column::<Transform>(archetype, &mut hash);
        column::<Velocity>(archetype, &mut hash);
        column::<Health>(archetype, &mut hash);
    }
    for (inventory, map, friend) in
        &mut world.query::<(Option<&Inventory>, Option<&TileMap>, Option<&Friend>)>()
    {
        inventory.inspect(|it| {
            hash.update(
                &(xxh3_64(bytemuck::cast_slice(&it.items)) ^ xxh3_64(it.label.as_bytes()))
                    .to_le_bytes(),
            )
        });
        map.inspect(|map| hash.update(bytemuck::cast_slice(&map.0)));
        friend.inspect(|friend| hash.update(&friend.0.to_bits().get().to_le_bytes()));
    }
    hash.digest()
}
