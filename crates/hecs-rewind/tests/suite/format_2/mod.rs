//! The files in `tests/format-2` stand for players' saves and testers' recordings. They are never written again, and every
//! release must open them. This file has the game that made them; its saved types and names must not change either.
//!
//! They have what version 2 adds. The samples of version 1 cover the shapes and sections that both have.

mod runs;
mod worlds;

use std::sync::Arc;

use hecs::{Entity, World};
use hecs_rewind::assets::{SavedAsKey, SavedOnce};
use hecs_rewind::campaign::Traveller;
use hecs_rewind::hints::{Still, Tracked};
use hecs_rewind::{
    Archive, BoxError, Context, Limits, Node, Provider, Registry, RegistryBuilder, Rewind,
    SaveKind, Scene,
};
use hecs_rewind_format::container::Container;
use serde::{Deserialize, Serialize};

use crate::common::{Game, Sprite};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-2");

/// Each with its kind and the hash of its bytes.
const SAVES: [(&str, SaveKind, u64); 7] = [
    ("world.save", SaveKind::World, 0xafa1a8b276447b70),
    ("history.save", SaveKind::World, 0x53078260e04ccc3f),
    ("salvaged.save", SaveKind::World, 0x723294ef9f77b8f6),
    ("replay.save", SaveKind::Replay, 0x31cda9b4d204f007),
    ("clip.save", SaveKind::Clip, 0x8d4162c80f2650e6),
    ("settings.save", SaveKind::Providers, 0xe77b889dac5a0614),
    ("run.save", SaveKind::Run, 0x9d709718a94f1c1f),
];
const RECORDINGS: [(&str, u64); 2] = [
    ("play.recording", 0xa1869e0f3971914c),
    ("run.recording", 0x2e6c24b512301dc1),
];

fn file(name: &str) -> String {
    format!("{FOLDER}/{name}")
}

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(file(name)).unwrap()
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Life(u32);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Speed(f32);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Watches(Entity);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Diary(Tracked<Vec<String>>);

/// As from an engine.
#[derive(Clone, Debug, PartialEq)]
struct Texture(String);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Look {
    #[serde(with = "SavedAsKey::<Texture>")]
    texture: Texture,
    #[serde(with = "SavedOnce")]
    clip: Arc<Vec<u16>>,
}

fn look(texture: &str) -> Look {
    Look {
        texture: Texture(texture.to_owned()),
        clip: Arc::new(vec![1, 2, 300]),
    }
}

struct Volume(u8);

impl Provider for Volume {
    type Data = u8;

    fn save(&self) -> Result<u8, BoxError> {
        Ok(self.0)
    }

    fn load(&mut self, volume: u8) {
        self.0 = volume;
    }
}

/// The samples were made with wolves that have a life of 30 and a speed of 1.
fn game_with_wolves(life: u32, speed: f32) -> RegistryBuilder {
    Registry::builder()
        .component::<Life>("life")
        .component::<Speed>("speed")
        .component::<Watches>("watches")
        .component::<Diary>("diary")
        .component::<Look>("look")
        .ignore::<Sprite>()
        .asset(
            |texture: &Texture, (): &()| Some(texture.0.clone()),
            |key, ()| Some(Texture(key.to_owned())),
        )
        .prefab("wolf", move |(): &(), _| {
            Ok(Node::new(
                "Wolf",
                (Life(life), Speed(speed), Sprite("wolf")),
            ))
        })
}

fn game() -> RegistryBuilder {
    game_with_wolves(30, 1.0)
}

/// The one level of the plain samples.
fn yard(registry: RegistryBuilder) -> Game {
    let mut game = Game::with(registry);
    game.spawn(
        None,
        "Hero",
        (Life(100), Speed(0.0), Diary(Tracked::new(Vec::new()))),
    );
    game.spawn(None, "Rock", (Still, look("rock.png")));
    game.spawn(None, "Tree", (look("tree.png"),));
    game.spawn(None, "Coin", (Life(1),));
    game.mark_placed();
    game
}

/// The levels of the runs.
fn build(scene: &Scene, level: &str, world: &mut World) -> Result<(), BoxError> {
    scene.spawn(world, None, "Coin", (Life(1),))?;
    if level == "Village" {
        scene.spawn(world, None, "Well", (Life(5),))?;
        scene.spawn(world, None, "Hero", (Traveller, Life(100)))?;
        scene.spawn(world, None, "Page", (Traveller, Life(40)))?;
    }
    Ok(())
}

#[test]
fn the_samples_are_as_they_were_first_written() {
    for (name, hash) in SAVES
        .map(|(name, _, hash)| (name, hash))
        .into_iter()
        .chain(RECORDINGS)
    {
        assert_eq!(xxhash_rust::xxh3::xxh3_64(&sample(name)), hash, "{name}");
    }
}

#[test]
fn each_save_says_its_kind_and_together_they_have_every_new_section() {
    let mut sections = Vec::new();
    for (name, kind, _) in SAVES {
        let bytes = sample(name);
        assert_eq!(bytes[8..12], 2_u32.to_le_bytes(), "{name}");
        assert_eq!(
            Archive::open(&bytes).unwrap().header().kind(),
            Some(kind),
            "{name}"
        );
        let container = Container::open(bytes, &Limits::default()).unwrap();
        sections.extend(container.sections().map(|(name, _)| name.to_owned()));
    }
    for new in [
        "world/notes",
        "campaign/notes",
        "campaign/transfer/0",
        "replay/history",
    ] {
        assert!(sections.iter().any(|name| name == new), "{new}");
    }
}

#[test]
fn settings_load_with_no_world() {
    let registry = Registry::builder()
        .provider::<Volume>("volume")
        .build()
        .unwrap();
    let (bytes, mut volume) = (sample("settings.save"), Volume(0));
    registry
        .load_providers(
            &Archive::open(&bytes).unwrap(),
            &Context::new().with_mut(&mut volume),
        )
        .unwrap();
    assert_eq!(volume.0, 7);
}
