use bytemuck::{Pod, Zeroable};
use hecs::{Component, Entity, World};
use hecs_rewind::{
    Archive, Capacity, Node, Path, Registry, RegistryBuilder, Report, Rewind, Scene, Timeline,
};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable, Serialize, Deserialize, Rewind)]
#[repr(C)]
pub struct Position {
    pub x: f32,
    pub y: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Rewind)]
pub struct Health(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
pub struct Bag(pub Vec<String>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Rewind)]
pub struct Target(pub Option<Entity>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Rewind)]
pub struct Burning;

/// Never registered.
#[derive(Clone, Debug, PartialEq)]
pub struct Sprite(pub &'static str);

pub fn at(x: f32) -> Position {
    Position { x, y: 0.0 }
}

pub fn builder() -> RegistryBuilder {
    Registry::builder()
        .component::<Position>("position")
        .component::<Health>("health")
        .component::<Bag>("bag")
        .component::<Target>("target")
        .component::<Burning>("burning")
        .prefab("goblin", |health: &u32, _| {
            Ok(Node::new("Goblin", (Health(*health), Sprite("goblin"))))
        })
        .prefab("cart", |(): &(), _| {
            let wheel = || Node::new("Wheel", (Health(10), Sprite("wheel")));
            Ok(Node::new("Cart", (at(0.0), Sprite("cart")))
                .child(wheel())
                .child(wheel()))
        })
}

pub struct Game {
    pub registry: Registry,
    pub scene: Scene,
    pub timeline: Timeline,
    pub world: World,
}

impl Game {
    pub fn new() -> Self {
        Self::with(builder())
    }

    pub fn with(builder: RegistryBuilder) -> Self {
        let registry = builder.build().unwrap();
        let (scene, timeline) = (
            Scene::new(&registry),
            Timeline::new(&registry, Capacity::frames(600)),
        );
        Self {
            registry,
            scene,
            timeline,
            world: World::new(),
        }
    }

    pub fn record(&mut self) -> hecs_rewind::Frame {
        self.timeline.record(&mut self.world)
    }

    pub fn seek(&mut self, frame: hecs_rewind::Frame) -> hecs_rewind::Changes {
        self.timeline.seek(&mut self.world, frame).unwrap()
    }

    pub fn save(&mut self) -> Vec<u8> {
        self.record();
        self.timeline.save().unwrap().to_bytes().unwrap()
    }

    pub fn try_load(&mut self, bytes: &[u8]) -> Result<Report, hecs_rewind::Error> {
        self.timeline.load(&mut self.world, &Archive::open(bytes)?)
    }

    pub fn load(&mut self, bytes: &[u8]) -> Report {
        self.try_load(bytes).unwrap()
    }

    pub fn spawn(
        &mut self,
        parent: Option<Entity>,
        name: &str,
        components: impl hecs::DynamicBundle,
    ) -> Entity {
        self.scene
            .spawn(&mut self.world, parent, name, components)
            .unwrap()
    }

    pub fn instantiate(
        &mut self,
        parent: Option<Entity>,
        prefab: &str,
        parameters: impl Component + Rewind,
    ) -> Entity {
        self.scene
            .instantiate(&mut self.world, parent, prefab, parameters)
            .unwrap()
    }

    pub fn mark_placed(&mut self) {
        self.scene.mark_placed(&mut self.world, "level");
    }

    pub fn find(&self, text: &str) -> Option<Entity> {
        self.scene.find(&self.world, &path(text))
    }

    pub fn path(&self, entity: Entity) -> String {
        self.scene.path(&self.world, entity).unwrap().to_string()
    }

    pub fn get<T: Component + Clone>(&self, entity: Entity) -> Option<T> {
        self.world
            .get::<&T>(entity)
            .ok()
            .map(|value| T::clone(&value))
    }

    /// The component of the object at a path.
    pub fn of<T: Component + Clone>(&self, path: &str) -> Option<T> {
        self.get(
            self.find(path)
                .unwrap_or_else(|| panic!("{path} does not exist")),
        )
    }

    pub fn set<T: Component>(&mut self, entity: Entity, value: T) {
        self.world.insert_one(entity, value).unwrap();
    }

    pub fn count<T: Component>(&self) -> usize {
        self.world.query::<&T>().iter().count()
    }
}

pub fn path(text: &str) -> Path {
    text.parse().unwrap()
}

pub fn paths(entries: &[hecs_rewind::report::Entry]) -> Vec<String> {
    let mut paths: Vec<String> = entries.iter().map(|entry| entry.path.to_string()).collect();
    paths.sort();
    paths
}

/// Every entity and its registered values, in query order.
pub fn dump(world: &World) -> Vec<String> {
    type All<'a> = (
        Option<&'a Position>,
        Option<&'a Health>,
        Option<&'a Bag>,
        Option<&'a Target>,
        Option<&'a Burning>,
    );
    let mut query = world.query::<(
        Entity,
        All<'_>,
        Option<&hecs_rewind::Name>,
        Option<&hecs_rewind::Parent>,
    )>();
    query.iter().map(|values| format!("{values:?}")).collect()
}

pub fn proptest_config(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
