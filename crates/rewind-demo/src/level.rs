//! A chamber, and how it is built into a world.

use glam::Vec2;
use hecs::{Entity, World};
use hecs_rewind::{Error, Scene};
use serde::Deserialize;

use crate::Position;
use crate::level_file::Point;
use crate::prefabs::Fighter;

/// A room and what stands in it, as a designer types it in RON.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Level {
    name: String,
    pub(crate) size: Point,
    entrance: Option<Point>,
    exit: Option<Point>,
    #[serde(default)]
    heroes: Vec<Placed>,
    #[serde(default)]
    enemies: Vec<Placed>,
    #[serde(default)]
    crates: Vec<Point>,
    #[serde(default)]
    chests: Vec<PlacedChest>,
    #[serde(default)]
    levers: Vec<Point>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Placed {
    name: String,
    at: Point,
    health: std::num::NonZeroU32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct PlacedChest {
    at: Point,
    item: String,
}

impl Level {
    /// The first of the chambers.
    pub fn gatehouse() -> Self {
        Self::chambers().swap_remove(0)
    }

    /// The three chambers that ship with the game, in the order in which they lie. Only the first has heroes.
    pub fn chambers() -> Vec<Self> {
        let files = [
            ("gatehouse.ron", include_str!("../levels/gatehouse.ron")),
            ("armoury.ron", include_str!("../levels/armoury.ron")),
            ("crypt.ron", include_str!("../levels/crypt.ron")),
        ];
        files
            .map(|(file, text)| Self::parse(file, text).expect("the tests play this level"))
            .into()
    }

    /// The room's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The room's width and height.
    pub fn size(&self) -> Vec2 {
        self.size.at
    }

    /// The number of heroes, which is also the number of inputs in a frame.
    pub fn players(&self) -> usize {
        self.heroes.len()
    }

    /// The entrance and the exit.
    pub(crate) fn doors(&self) -> [Option<Vec2>; 2] {
        [self.entrance, self.exit].map(|door| Some(door?.at))
    }

    pub(crate) fn contains(&self, at: Vec2) -> bool {
        at.cmpge(Vec2::ZERO).all() && at.cmple(self.size()).all()
    }

    /// All that has a place, with a word for it.
    pub(crate) fn places(&self) -> impl Iterator<Item = (&str, Point)> {
        let fighters = self
            .heroes
            .iter()
            .chain(&self.enemies)
            .map(|it| (&*it.name, it.at));
        fighters
            .chain(self.crates.iter().map(|&at| ("a crate", at)))
            .chain(self.chests.iter().map(|it| ("a chest", it.at)))
            .chain(self.levers.iter().map(|&at| ("a lever", at)))
            .chain(
                self.entrance
                    .into_iter()
                    .chain(self.exit)
                    .map(|at| ("a door", at)),
            )
    }

    pub(crate) fn build(&self, scene: &Scene, world: &mut World) -> Result<(), Error> {
        let room = scene.spawn(world, None, &self.name, ())?;
        self.fill(scene, world, Some(room))?;
        scene.mark_placed(world, &self.name);
        Ok(())
    }

    pub(crate) fn fill(
        &self,
        scene: &Scene,
        world: &mut World,
        room: Option<Entity>,
    ) -> Result<(), Error> {
        let fighter = |it: &Placed| Fighter {
            name: it.name.clone(),
            at: it.at.at,
            health: it.health.get(),
        };
        let squad = Some(scene.spawn(world, room, "Squad", ())?);
        for (player, hero) in (0_u32..).zip(&self.heroes) {
            scene.instantiate(world, squad, "hero", (fighter(hero), player))?;
        }
        for enemy in &self.enemies {
            scene.instantiate(world, room, "enemy", fighter(enemy))?;
        }
        let props = Some(scene.spawn(world, room, "Props", ())?);
        for point in &self.crates {
            scene.instantiate(world, props, "crate", Position(point.at))?;
        }
        for chest in &self.chests {
            scene.instantiate(
                world,
                props,
                "chest",
                (Position(chest.at.at), chest.item.clone()),
            )?;
        }
        for point in &self.levers {
            scene.instantiate(world, props, "lever", Position(point.at))?;
        }
        Ok(())
    }
}
