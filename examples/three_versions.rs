//! A game is patched twice. A save from its first version loads in the third, directly and by way of the second.

use hecs::World;
use hecs_rewind::updates::{Item, Versions};
use hecs_rewind::{Archive, Context, Key, Registry, RegistryBuilder, Rewind, Scene};
use serde::{Deserialize, Serialize};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

struct Game {
    registry: Registry,
    scene: Scene,
    world: World,
}

impl Game {
    fn new(
        builder: RegistryBuilder,
        level: impl FnOnce(&Scene, &mut World) -> Outcome<()>,
    ) -> Outcome<Self> {
        let (registry, mut world) = (builder.build()?, World::new());
        let scene = Scene::new(&registry);
        level(&scene, &mut world)?;
        scene.mark_placed(&mut world, "yard");
        Ok(Self {
            registry,
            scene,
            world,
        })
    }

    fn find(&self, path: &str) -> Outcome<hecs::Entity> {
        Ok(self
            .scene
            .find(&self.world, &path.parse()?)
            .ok_or(format!("{path} is missing"))?)
    }

    fn save(&mut self) -> Outcome<Vec<u8>> {
        Ok(self.registry.save(&mut self.world)?.to_bytes()?)
    }
}

mod v1 {
    use super::*;

    #[derive(Clone, Serialize, Deserialize, Rewind)]
    pub struct Stats {
        pub percent: u8,
        pub gold: u16,
    }

    #[derive(Clone, Serialize, Deserialize, Rewind)]
    pub struct Door {
        pub open: bool,
    }

    pub fn game() -> Outcome<Game> {
        Game::new(
            Registry::builder()
                .component::<Stats>("stats")
                .component::<Door>("door"),
            |scene, world| {
                scene.spawn(
                    world,
                    None,
                    "Hero",
                    (Stats {
                        percent: 100,
                        gold: 0,
                    },),
                )?;
                scene.spawn(
                    world,
                    None,
                    "Guard",
                    (Stats {
                        percent: 100,
                        gold: 5,
                    },),
                )?;
                scene.spawn(world, None, "Door", (Door { open: false },))?;
                scene.spawn(
                    world,
                    None,
                    "Cellar",
                    (Door { open: false }, Key::new("cellar")),
                )?;
                scene.spawn(world, None, "Signpost", ())?;
                Ok(())
            },
        )
    }
}

/// Splits the stats, renames a field and adds one, and renames the door.
mod v2 {
    use super::*;

    #[derive(Clone, Serialize, Deserialize, Rewind)]
    pub struct Health {
        pub percent: u8,
    }

    #[derive(Clone, Serialize, Deserialize, Rewind)]
    pub struct Gold(pub u64);

    #[derive(Clone, Default, Serialize, Deserialize, Rewind)]
    pub struct Door {
        #[serde(default)]
        pub locked: bool,
        #[serde(alias = "open")]
        pub is_open: bool,
    }

    pub fn updates() -> RegistryBuilder {
        Registry::builder()
            .split("stats", "health", |old: v1::Stats| {
                Some(Health {
                    percent: old.percent,
                })
            })
            .split("stats", "gold", |old: v1::Stats| {
                Some(Gold(old.gold.into()))
            })
            .redirect("/0.Door", "/0.Gate")
    }

    pub fn game() -> Outcome<Game> {
        let builder = updates()
            .component::<Health>("health")
            .component::<Gold>("gold")
            .component::<Door>("door");
        Game::new(builder, |scene, world| {
            scene.spawn(world, None, "Hero", (Health { percent: 100 }, Gold(0)))?;
            scene.spawn(world, None, "Guard", (Health { percent: 100 }, Gold(5)))?;
            scene.spawn(world, None, "Gate", (Door::default(),))?;
            scene.spawn(world, None, "Cellar", (Door::default(), Key::new("cellar")))?;
            scene.spawn(world, None, "Signpost", ())?;
            Ok(())
        })
    }
}

/// Counts health in points, strengthens the guard, moves both doors into a keep, and removes the signpost.
mod v3 {
    use super::v2::{Door, Gold};
    use super::*;

    #[derive(Clone, Serialize, Deserialize, Rewind)]
    pub struct Health {
        pub points: u32,
    }

    pub fn game() -> Outcome<Game> {
        let health = Versions::<v2::Health>::first().then(|old| Health {
            points: u32::from(old.percent) * 5,
        });
        let builder = v2::updates()
            .redirect("/0.Gate", "/0.Keep/0.Gate")
            .retire("/0.Signpost")
            .versions(Item::Component("health"), health)
            .component::<Health>("health")
            .component::<Gold>("gold")
            .component::<Door>("door");
        Game::new(builder, |scene, world| {
            let keep = Some(scene.spawn(world, None, "Keep", ())?);
            scene.spawn(world, None, "Hero", (Health { points: 500 }, Gold(0)))?;
            scene.spawn(world, None, "Guard", (Health { points: 900 }, Gold(5)))?;
            scene.spawn(world, keep, "Gate", (Door::default(),))?;
            scene.spawn(
                world,
                keep,
                "Trapdoor",
                (Door::default(), Key::new("cellar")),
            )?;
            Ok(())
        })
    }
}

fn main() -> Outcome<()> {
    let mut first = v1::game()?;
    first.world.insert_one(
        first.find("/0.Hero")?,
        v1::Stats {
            percent: 40,
            gold: 120,
        },
    )?;
    first
        .world
        .query_mut::<&mut v1::Door>()
        .into_iter()
        .for_each(|door| door.open = true);
    let from_first = first.save()?;

    let mut second = v2::game()?;
    second
        .registry
        .load(&mut second.world, &Archive::open(&from_first)?)?;
    let from_second = second.save()?;

    for (version, bytes) in [(1, from_first), (2, from_second)] {
        let (mut game, archive) = (v3::game()?, Archive::open(&bytes)?);
        let foreseen = game
            .registry
            .dry_run(&game.world, &archive, &Context::new())?;
        let report = game.registry.load(&mut game.world, &archive)?;
        println!("A save of version {version} in version 3: {report}\n");
        assert!(report == foreseen && report.respawned.is_empty() && report.unknown.is_empty());

        let (hero, guard) = (game.find("/0.Hero")?, game.find("/0.Guard")?);
        assert_eq!(
            (
                game.world.get::<&v3::Health>(hero)?.points,
                game.world.get::<&v2::Gold>(hero)?.0
            ),
            (200, 120)
        );
        assert_eq!(
            game.world.get::<&v3::Health>(guard)?.points,
            900,
            "the player never touched the guard"
        );
        for door in ["/0.Keep/0.Gate", "/0.Keep/0.Trapdoor"] {
            assert!(game.world.get::<&v2::Door>(game.find(door)?)?.is_open);
        }
        assert!(game.find("/0.Signpost").is_err());
    }
    Ok(())
}
