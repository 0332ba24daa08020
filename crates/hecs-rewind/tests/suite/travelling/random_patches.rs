//! Random campaigns through random patches, against one rule: what the player changed stays, and the rest follows.

use std::collections::{BTreeMap, BTreeSet};

use hecs_rewind::Node;
use hecs_rewind::updates::{Item, Versions};

use super::*;

const LEVELS: [&str; 4] = ["A", "B", "C", "D"];

#[derive(Clone, Copy, serde::Serialize, serde::Deserialize, hecs_rewind::Rewind)]
struct Id(u32);

/// What a level or the prefab gives an object.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Looks {
    health: u32,
    burns: bool,
    has_collar: bool,
}

#[derive(Clone)]
struct Placement {
    level: &'static str,
    name: String,
    /// Nothing for a wolf, which the prefab builds.
    looks: Option<Looks>,
    travels: bool,
}

impl Placement {
    fn path(&self) -> String {
        format!("/0.{}/0.{}", self.level, self.name)
    }
}

#[derive(Clone)]
enum Update {
    Redirect(String, String),
    Retire(String),
    /// Health is saved under a new name.
    Rename(String, String),
}

/// One version of the game.
#[derive(Clone)]
struct Design {
    placements: BTreeMap<u32, Placement>,
    wolf: Looks,
    health_name: String,
    /// Each version of `Health` counts in halves of the one before.
    health_version: u32,
    updates: Vec<Update>,
}

impl Design {
    fn registry(&self) -> RegistryBuilder {
        let wolf = self.wolf;
        let prefab = move |(id, name): &(u32, String), _: &Context<'_>| {
            let mut node = Node::new(name, (Id(*id), Health(wolf.health)));
            if wolf.burns {
                node = node.with((Burning,));
            }
            if wolf.has_collar {
                node = node.child(Node::new("Collar", ()));
            }
            Ok(node)
        };
        let versions = (1..self.health_version).fold(Versions::<Health>::first(), |versions, _| {
            versions.then(|old| Health(2 * old.0))
        });
        let registry = hecs_rewind::Registry::builder()
            .component::<Id>("id")
            .component::<Health>(&self.health_name)
            .component::<Burning>("burning")
            .prefab("wolf", prefab)
            .versions(Item::Component(&self.health_name), versions)
            .retire_removed_objects();
        self.updates
            .iter()
            .fold(registry, |registry, update| match update {
                Update::Redirect(from, to) => registry.redirect(from, to),
                Update::Retire(path) => registry.retire(path),
                Update::Rename(old, new) => registry.rename(Item::Component(old), new),
            })
    }

    fn build(&self, scene: &Scene, level: &str, world: &mut World) -> Result<(), BoxError> {
        for (&id, placement) in self.placements.iter().filter(|it| it.1.level == level) {
            let entity = match placement.looks {
                None => scene.instantiate(world, None, "wolf", (id, placement.name.clone()))?,
                Some(looks) => {
                    let entity = scene.spawn(
                        world,
                        None,
                        &placement.name,
                        (Id(id), Health(looks.health)),
                    )?;
                    if looks.burns {
                        world.insert_one(entity, Burning)?;
                    }
                    if looks.has_collar {
                        scene.spawn(world, Some(entity), "Collar", ())?;
                    }
                    entity
                }
            };
            if placement.travels {
                world.insert_one(entity, Traveller)?;
            }
        }
        Ok(())
    }
}

/// All that the player has done.
#[derive(Default)]
struct Deeds {
    visited: BTreeSet<&'static str>,
    killed: BTreeSet<u32>,
    healths: BTreeMap<u32, u32>,
    /// Wolves that were spawned in play, each with its level, or none if it travels.
    summoned: BTreeMap<u32, Option<&'static str>>,
}

struct Play {
    design: Design,
    deeds: Deeds,
    level: &'static str,
    game: Game,
    campaign: Campaign,
    random: fastrand::Rng,
    /// A number that no id, name or health has had.
    fresh: u32,
    /// What has happened, for the message of a failure.
    story: Vec<String>,
}

impl Play {
    fn new(seed: u64) -> Self {
        let design = Design {
            placements: BTreeMap::new(),
            wolf: Looks {
                health: 30,
                burns: false,
                has_collar: false,
            },
            health_name: "health".to_owned(),
            health_version: 1,
            updates: Vec::new(),
        };
        let game = Game::with(design.registry());
        let mut play = Self {
            campaign: Campaign::new(&game.registry),
            design,
            deeds: Deeds::default(),
            level: "A",
            game,
            random: fastrand::Rng::with_seed(seed),
            fresh: 0,
            story: vec![format!("seed {seed}")],
        };
        (0..10).for_each(|at| play.place(at < 3));
        play.travel("A");
        play
    }

    fn fresh(&mut self) -> u32 {
        self.fresh += 1;
        self.fresh
    }

    fn some_level(&mut self) -> &'static str {
        LEVELS[self.random.usize(..LEVELS.len())]
    }

    fn some_looks(&mut self) -> Looks {
        Looks {
            health: self.random.u32(1..100),
            burns: self.random.bool(),
            has_collar: self.random.bool(),
        }
    }

    fn place(&mut self, travels: bool) {
        let id = self.fresh();
        let placement = Placement {
            level: self.some_level(),
            name: format!("Thing {id}"),
            looks: self.random.bool().then(|| self.some_looks()),
            travels,
        };
        self.story.push(format!(
            "place {} as {:?}, travels: {travels}",
            placement.path(),
            placement.looks
        ));
        self.design.placements.insert(id, placement);
    }

    fn travel(&mut self, level: &'static str) {
        self.story.push(format!("travel to {level}"));
        let Game { scene, world, .. } = &mut self.game;
        let build = |world: &mut World| self.design.build(scene, level, world);
        self.campaign
            .travel(world, level, &Context::new(), build)
            .unwrap();
        self.level = level;
        self.deeds.visited.insert(level);
    }

    fn here(&self) -> BTreeMap<u32, Entity> {
        let mut query = self.game.world.query::<(&Id, Entity)>();
        query.iter().map(|(id, entity)| (id.0, entity)).collect()
    }

    fn act(&mut self) {
        match (self.random.u8(..6), self.random.choice(self.here())) {
            (0 | 1, Some((id, entity))) => {
                // No design has a health as high, so it is a change whatever later patches do.
                let health = 1_000_000 + self.fresh();
                self.story.push(format!("heal {id}"));
                self.game.set(entity, Health(health));
                self.deeds.healths.insert(id, health);
            }
            (2, Some((id, entity))) => {
                self.story.push(format!("kill {id}"));
                self.game
                    .scene
                    .despawn(&mut self.game.world, &[entity])
                    .unwrap();
                self.deeds.killed.insert(id);
            }
            (3, _) => {
                let (id, travels) = (self.fresh(), self.random.bool());
                self.story.push(format!("summon {id}, travels: {travels}"));
                let wolf = self
                    .game
                    .instantiate(None, "wolf", (id, "Summon".to_owned()));
                if travels {
                    self.game.set(wolf, Traveller);
                }
                self.deeds
                    .summoned
                    .insert(id, (!travels).then_some(self.level));
            }
            _ => {
                let level = self.some_level();
                self.travel(level);
            }
        }
    }

    fn change_design(&mut self) {
        let chosen = self.random.choice(self.design.placements.clone());
        match (self.random.u8(..8), chosen) {
            (0, _) => {
                self.design.wolf = self.some_looks();
                self.story
                    .push(format!("wolves are {:?}", self.design.wolf));
            }
            (1, Some((id, old))) if old.looks.is_some() => {
                let looks = Some(self.some_looks());
                self.story.push(format!("{id} is {looks:?}"));
                self.design
                    .placements
                    .insert(id, Placement { looks, ..old });
            }
            (2 | 3, Some((id, old))) => {
                let new = Placement {
                    // A traveller would otherwise be met twice, or never.
                    level: if old.travels {
                        old.level
                    } else {
                        self.some_level()
                    },
                    name: format!("Thing {id}-{}", self.fresh()),
                    ..old.clone()
                };
                self.story
                    .push(format!("move {} to {}", old.path(), new.path()));
                self.design
                    .updates
                    .push(Update::Redirect(old.path(), new.path()));
                self.design.placements.insert(id, new);
            }
            (4, Some((id, old))) if !old.travels => {
                self.story.push(format!("remove {id}"));
                self.design.placements.remove(&id);
                // One that the player has not touched needs no word from the game.
                if self.deeds.healths.contains_key(&id) {
                    self.design.updates.push(Update::Retire(old.path()));
                }
            }
            (5, _) if self.design.health_version < 8 => {
                self.story.push("health has a new version".to_owned());
                self.design.health_version += 1;
                self.deeds
                    .healths
                    .values_mut()
                    .for_each(|health| *health *= 2);
            }
            (6, _) => {
                let new = format!("health {}", self.fresh());
                self.story.push(format!("health is now `{new}`"));
                let old = std::mem::replace(&mut self.design.health_name, new.clone());
                self.design.updates.push(Update::Rename(old, new));
            }
            _ => self.place(false),
        }
    }

    fn patch(&mut self) {
        let save = self.campaign.save(&mut self.game.world, &Context::new());
        let bytes = save.unwrap().to_bytes().unwrap();
        self.story.push("save".to_owned());
        (0..self.random.u8(..4)).for_each(|_| self.change_design());
        self.game = Game::with(self.design.registry());
        let Game {
            registry,
            scene,
            world,
            ..
        } = &mut self.game;
        let build = |level: &str, world: &mut World| self.design.build(scene, level, world);
        let resumed = Campaign::resume(
            registry,
            world,
            &Archive::open(&bytes).unwrap(),
            &Context::new(),
            build,
        );
        self.campaign = resumed.unwrap().0;
    }

    fn expected(&self) -> Vec<(u32, Looks)> {
        let Self {
            design,
            deeds,
            level,
            ..
        } = self;
        let placed = design.placements.iter().filter_map(|(&id, it)| {
            let is_here = it.level == *level || it.travels && deeds.visited.contains(it.level);
            is_here.then_some((id, it.looks.unwrap_or(design.wolf)))
        });
        let summoned = deeds.summoned.iter().filter_map(|(&id, home)| {
            home.is_none_or(|it| it == *level)
                .then_some((id, design.wolf))
        });
        let living = placed
            .chain(summoned)
            .filter(|(id, _)| !deeds.killed.contains(id));
        let with_deeds = living.map(|(id, looks)| {
            let health = deeds.healths.get(&id).copied().unwrap_or(looks.health);
            (id, Looks { health, ..looks })
        });
        Vec::from_iter(BTreeMap::from_iter(with_deeds))
    }

    fn check(&self) {
        let Game { scene, world, .. } = &self.game;
        let mut query = world.query::<(Entity, &Id, &Health, Option<&Burning>)>();
        let found = query.iter().map(|(entity, id, health, burning)| {
            let has_collar = scene.children(world, entity).len() == 1;
            (
                id.0,
                Looks {
                    health: health.0,
                    burns: burning.is_some(),
                    has_collar,
                },
            )
        });
        let mut found: Vec<_> = found.collect();
        found.sort_by_key(|(id, _)| *id);
        let story = || self.story.join("\n");
        assert_eq!(found, self.expected(), "{}", story());
        let collars = found.iter().filter(|it| it.1.has_collar).count();
        assert_eq!(
            self.game.count::<hecs_rewind::Name>(),
            found.len() + collars,
            "{}",
            story()
        );
    }
}

#[test]
fn what_the_player_changed_stays_and_the_rest_follows_every_patch() {
    for seed in (0..30).chain([68, 458]) {
        let mut play = Play::new(seed);
        for _ in 0..30 {
            if play.random.u8(..3) == 0 {
                play.patch();
            } else {
                play.act();
            }
            play.check();
        }
        for level in LEVELS {
            play.travel(level);
            play.check();
        }
    }
}
