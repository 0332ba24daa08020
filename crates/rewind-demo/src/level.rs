use std::path::Path;

use glam::Vec2;
use hecs::World;
use hecs_rewind::{Error, Scene};
use serde::Deserialize;

use crate::Position;
use crate::prefabs::Fighter;

/// A room and what stands in it, as a designer types it in RON.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Level {
    name: String,
    size: Vec2,
    /// Where heroes from another chamber come in.
    #[serde(default)]
    entrance: Vec2,
    #[serde(default)]
    heroes: Vec<Placed>,
    #[serde(default)]
    enemies: Vec<Placed>,
    #[serde(default)]
    crates: Vec<Vec2>,
    #[serde(default)]
    chests: Vec<PlacedChest>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Placed {
    name: String,
    at: Vec2,
    health: std::num::NonZeroU32,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct PlacedChest {
    at: Vec2,
    item: String,
}

/// A level file that cannot be used. It prints as the file, the line if it has one, and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{file}{place}: {}", .cause.replace(char::is_control, "\u{fffd}"))]
pub struct LevelError {
    file: String,
    place: String,
    cause: String,
}

const LONGEST_SIDE: f32 = 200.0;

impl Level {
    /// The level that ships with the game.
    pub fn gatehouse() -> Self {
        Self::parse("gatehouse.ron", include_str!("../levels/gatehouse.ron")).expect("the tests play this level")
    }

    /// The three chambers, in the order in which they lie. Only the first has heroes.
    pub fn chambers() -> [Self; 3] {
        let parse = |file, text| Self::parse(file, text).expect("the tests play this level");
        [
            Self::gatehouse(),
            parse("armoury.ron", include_str!("../levels/armoury.ron")),
            parse("crypt.ron", include_str!("../levels/crypt.ron")),
        ]
    }

    /// Reads a UTF-8 level file.
    ///
    /// # Errors
    /// If it cannot be read, is not a level, or puts something outside the room.
    pub fn read(path: &Path) -> Result<Self, LevelError> {
        let file = path.display().to_string();
        match std::fs::read_to_string(path) {
            Ok(text) => match Self::parse(&file, text.trim_start_matches('\u{feff}'))? {
                level if level.heroes.is_empty() => {
                    Err(LevelError { file, place: String::new(), cause: "the level has no hero".to_owned() })
                }
                level => Ok(level),
            },
            Err(error) => Err(LevelError { file, place: String::new(), cause: error.to_string() }),
        }
    }

    fn parse(file: &str, text: &str) -> Result<Self, LevelError> {
        let error = |place, cause| LevelError { file: file.to_owned(), place, cause };
        let level: Self =
            ron::from_str(text).map_err(|it| error(format!(":{}", it.span.start), it.code.to_string()))?;
        level.check().map_err(|cause| error(String::new(), cause))?;
        Ok(level)
    }

    fn check(&self) -> Result<(), String> {
        if !self.size.to_array().iter().all(|side| (1.0..=LONGEST_SIDE).contains(side)) {
            return Err(format!("the room's size is {}, but each side must be from 1 to {LONGEST_SIDE}", self.size));
        }
        let fighters = self.heroes.iter().chain(&self.enemies).map(|it| (&*it.name, it.at));
        let mut all = fighters
            .chain(self.crates.iter().map(|&at| ("a crate", at)))
            .chain(self.chests.iter().map(|it| ("a chest", it.at)));
        let outside = all.find(|(_, at)| !self.contains(*at));
        outside.map_or(Ok(()), |(name, at)| {
            Err(format!("{name} at {at} is outside the room, whose size is {}", self.size))
        })
    }

    /// The room's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn entrance(&self) -> Vec2 {
        self.entrance
    }

    /// The room's width and height.
    pub fn size(&self) -> Vec2 {
        self.size
    }

    /// The number of heroes, which is also the number of inputs in a frame.
    pub fn players(&self) -> usize {
        self.heroes.len()
    }

    pub(crate) fn contains(&self, at: Vec2) -> bool {
        at.cmpge(Vec2::ZERO).all() && at.cmple(self.size).all()
    }

    pub(crate) fn build(&self, scene: &Scene, world: &mut World) -> Result<(), Error> {
        let room = scene.spawn(world, None, &self.name, ())?;
        self.fill(scene, world, Some(room))?;
        scene.mark_placed(world);
        Ok(())
    }

    pub(crate) fn fill(&self, scene: &Scene, world: &mut World, room: Option<hecs::Entity>) -> Result<(), Error> {
        let fighter = |it: &Placed| Fighter { name: it.name.clone(), at: it.at, health: it.health.get() };
        let squad = Some(scene.spawn(world, room, "Squad", ())?);
        for (player, hero) in (0_u32..).zip(&self.heroes) {
            scene.instantiate(world, squad, "hero", (fighter(hero), player))?;
        }
        for enemy in &self.enemies {
            scene.instantiate(world, room, "enemy", fighter(enemy))?;
        }
        let props = Some(scene.spawn(world, room, "Props", ())?);
        for &at in &self.crates {
            scene.instantiate(world, props, "crate", Position(at))?;
        }
        for chest in &self.chests {
            scene.instantiate(world, props, "chest", (Position(chest.at), chest.item.clone()))?;
        }
        Ok(())
    }
}
