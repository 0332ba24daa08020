//! A small game that uses every kind of thing that can be saved, in three builds.

use std::cell::RefCell;
use std::sync::LazyLock;

use hecs_rewind::campaign::Traveller;
use hecs_rewind::hecs::{Entity, World};
use hecs_rewind::updates::{Item, Versions};
use hecs_rewind::{
    AlwaysSaved, BoxError, Context, Key, Name, Node, Parent, Provider, Registry, RegistryBuilder,
    Rewind, Rule, Save, Scene, Timeless,
};
use serde::{Deserialize, Serialize};

use crate::forms::{Chart, Position, chart};

#[derive(Clone, Debug, Serialize, Deserialize, Rewind)]
pub struct Health(pub u32);

#[derive(Clone, Debug, Default, Serialize, Deserialize, Rewind)]
pub struct Targets(pub Vec<Entity>);

/// Only the first build knows it, as with a mod.
#[derive(Clone, Debug, Serialize, Deserialize, Rewind)]
enum Curse {
    Faded,
    By(Entity),
}

#[derive(Clone, Debug)]
struct Texture;

#[derive(Clone, Debug, Rewind)]
struct Skin {
    #[rewind(keep)]
    texture: Texture,
    frame: u8,
}

#[derive(Clone, Debug, Rewind)]
struct Sound(u8);

#[derive(Clone, Debug, Rewind)]
struct Glance(Entity);

struct Ignored;
struct Undeclared;

#[derive(Debug, Default)]
struct Quests(Targets);

impl Provider for Quests {
    type Data = Targets;

    fn save(&self) -> Result<Targets, BoxError> {
        Ok(self.0.clone())
    }

    fn check(&self, data: &Targets) -> Result<(), BoxError> {
        if data.0.len() < 5 {
            Ok(())
        } else {
            Err("too many quests".into())
        }
    }

    fn load(&mut self, data: Targets) {
        self.0 = data;
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Build {
    /// The one that made the seeds.
    First,
    /// It has every kind of update, other levels, and no mod.
    Patched,
    /// It knows none of the game's types.
    Bare,
}

fn common() -> RegistryBuilder {
    let from_key = |key: String, _: &Context<'_>| Ok(Sound(key.parse()?));
    Registry::builder()
        .component::<Position>("position")
        .component::<Targets>("targets")
        .component::<Skin>("skin")
        .component_with("chart", Rule::<Chart>::archived())
        .component_with(
            "sound",
            Rule::converted(|sound: &Sound, _| Ok(sound.0.to_string()), from_key),
        )
        .component_with("glance", Rule::<Glance>::unsaved())
        .component_with("deaths", Rule::<u8>::new().without_rewind())
        .ignore::<Ignored>()
        .prefab("turret", |aim: &Entity, _| {
            Ok(Node::new("Turret", (Targets(vec![*aim]), Undeclared)))
        })
        .prefab("cart", |wheels: &u8, _| {
            let wheel = || {
                Node::new(
                    "Wheel",
                    (
                        Health(10),
                        Skin {
                            texture: Texture,
                            frame: 0,
                        },
                        Ignored,
                    ),
                )
            };
            let cart = (0..*wheels)
                .take(4)
                .fold(Node::new("Cart", (Sound(1),)), |cart, _| {
                    cart.child(wheel())
                });
            if *wheels <= 4 {
                Ok(cart)
            } else {
                Err("too many wheels".into())
            }
        })
}

fn imp(health: &u32, _: &Context<'_>) -> Result<Node, BoxError> {
    Ok(Node::new("Imp", (Health(*health),)))
}

static REGISTRIES: LazyLock<[Registry; 3]> = LazyLock::new(|| {
    let first = common()
        .component::<Health>("hp")
        .component::<Curse>("curse")
        .component::<(u16, u16)>("stats")
        .component::<i8>("luck")
        .resource::<Targets>("score")
        .provider::<Quests>("quests")
        .section("terrain")
        .prefab("imp", imp)
        .prefab("ghost", imp)
        .prefab("wisp", imp);
    let patched = common()
        .component::<Health>("health")
        .component::<u16>("strength")
        .component::<i32>("wit")
        .resource::<Targets>("points")
        .provider::<Quests>("quests")
        .prefab("demon", imp)
        .rename(Item::Component("hp"), "health")
        .rename(Item::Resource("score"), "points")
        .rename(Item::Prefab("imp"), "demon")
        .discard(Item::Prefab("ghost"))
        .versions(
            Item::Component("health"),
            Versions::<u32>::first().then(Health),
        )
        .split("stats", "strength", |stats: (u16, u16)| {
            Some(stats.0).filter(|it| *it > 0)
        })
        .merge(
            ["stats", "luck"],
            "wit",
            |stats: Option<(u16, u16)>, luck: Option<i8>| {
                Some(i32::from(stats?.1) + i32::from(luck.unwrap_or(0)))
            },
        )
        .redirect("/0.Room/0.Door", "/0.Room/0.Gate")
        .redirect("/0.Cave", "/0.Mine")
        .retire("/0.Room/0.Cart")
        .before_remove(|_, _, _| {})
        .after_revive(|world, entity, _| _ = world.insert_one(entity, Ignored));
    [first, patched, Registry::builder()].map(|builder| builder.build().unwrap())
});

impl Build {
    pub const ALL: [Self; 3] = [Self::First, Self::Patched, Self::Bare];

    pub fn registry(self) -> &'static Registry {
        &REGISTRIES[self as usize]
    }

    /// Builds a level, at the top or below a parent.
    pub fn level(self, world: &mut World, parent: Option<Entity>) -> Result<(), BoxError> {
        let (scene, is_patched) = (Scene::new(self.registry()), self == Self::Patched);
        let hero = scene.spawn(
            world,
            parent,
            "Hero",
            (Traveller, Key::new("hero"), Health(9), 0_u8),
        )?;
        scene.spawn(
            world,
            Some(hero),
            "Map",
            (chart(hero), (3_u16, 4_u16), 1_i8),
        )?;
        scene.spawn(
            world,
            parent,
            if is_patched { "Gate" } else { "Door" },
            (Targets(vec![hero]), Glance(hero)),
        )?;
        scene.spawn(
            world,
            parent,
            if is_patched { "Box" } else { "Chest" },
            (Key::new("chest"), Curse::Faded),
        )?;
        let unnamed = world.spawn((Position { x: 1.0, y: 2 }, Sound(2)));
        if is_patched {
            world.insert_one(unnamed, 5_u16)?;
            scene.spawn(world, parent, "Imp", (Key::new("imp"),))?;
            scene.instantiate(world, parent, "demon", 3_u32)?;
        } else if self == Self::First {
            scene.instantiate(world, parent, "cart", 2_u8)?;
            scene.instantiate(world, parent, "turret", hero)?;
        }
        Ok(())
    }
}

/// A world, and what lives beside it.
pub struct Game {
    pub build: Build,
    pub scene: Scene,
    pub world: World,
    beside: RefCell<(Targets, Quests)>,
}

impl Game {
    pub fn new(build: Build) -> Self {
        Self {
            build,
            scene: Scene::new(build.registry()),
            world: World::new(),
            beside: RefCell::default(),
        }
    }

    pub fn in_a_room(build: Build) -> Self {
        let mut game = Self::new(build);
        let room = game.scene.spawn(&mut game.world, None, "Room", ()).unwrap();
        build.level(&mut game.world, Some(room)).unwrap();
        game.scene.mark_placed(&mut game.world, "Room");
        game
    }

    pub fn lend<R>(&mut self, action: impl FnOnce(&mut World, &Context<'_>) -> R) -> R {
        let (score, quests) = self.beside.get_mut();
        action(
            &mut self.world,
            &Context::new().with_mut(score).with_mut(quests),
        )
    }

    /// Destroys, spawns, changes and refers to things. It works on any world.
    pub fn play(&mut self) {
        let (scene, world) = (&self.scene, &mut self.world);
        let root = scene.root(world);
        let all: Vec<Entity> = world
            .query_mut::<Entity>()
            .into_iter()
            .filter(|it| Some(*it) != root)
            .collect();
        let (first, last) = (
            all.first().copied(),
            all.last().copied().unwrap_or(Entity::DANGLING),
        );
        let camera = scene
            .spawn(world, first, "Camera", (Timeless, Glance(last)))
            .unwrap();
        world.spawn((Timeless, AlwaysSaved, Targets(vec![camera, last])));
        world.spawn((Position { x: 3.0, y: 4 }, Curse::By(last), Undeclared));
        for prefab in ["imp", "ghost", "wisp", "demon"] {
            _ = scene.instantiate(world, first, prefab, 7_u32);
        }
        _ = scene.instantiate(world, None, "turret", last);
        for (at, &entity) in all.iter().enumerate().skip(1) {
            match at % 5 {
                0 => _ = world.despawn(entity),
                1 => _ = world.remove_one::<Health>(entity),
                2 => _ = world.insert_one(entity, Health(1)),
                _ => {}
            }
        }
        _ = world.despawn(last);
        let targets = Targets(first.into_iter().chain([last]).collect());
        *self.beside.get_mut() = (targets.clone(), Quests(targets));
    }

    pub fn save(&mut self) -> Save {
        let registry = self.build.registry();
        self.lend(|world, context| registry.save_with(world, context))
            .unwrap()
    }

    /// Each entity in query order with its types and values, the freelist, and what lives beside the world.
    pub fn describe(&self) -> String {
        type Values<'a> = (
            Option<&'a Health>,
            Option<&'a Targets>,
            Option<&'a Glance>,
            Option<&'a Name>,
            Option<&'a Parent>,
        );
        let entities = self.world.iter().map(|entity| {
            let (types, values) = (
                entity.component_types().count(),
                format!("{:?}", entity.query::<Values<'_>>().get().ok()),
            );
            (
                entity.entity(),
                self.scene.path(&self.world, entity.entity()),
                types,
                values,
            )
        });
        format!(
            "{:?}",
            (
                Vec::from_iter(entities),
                Vec::from_iter(self.world.freelist()),
                &self.beside
            )
        )
    }
}

/// Adds what only a header and raw sections hold.
pub fn finish(mut save: Save) -> Vec<u8> {
    std::io::Write::write_all(&mut save.section("terrain"), &[1; 40]).unwrap();
    (save.header.game_version, save.header.thumbnail) = ("version one".into(), vec![1, 2, 3]);
    save.header.set_details(&crate::forms::tagged()).unwrap();
    save.to_bytes().unwrap()
}
