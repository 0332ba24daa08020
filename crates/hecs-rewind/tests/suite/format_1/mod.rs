//! The files in `tests/format-1` stand for players' saves. They are never written again, and every release must load
//! them. This file has the game that made them; its saved types and names must not change either.

mod replay;
mod run;
mod world;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::ffi::CString;
use std::marker::PhantomData;
use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use hecs::Entity;
use hecs_rewind::inspect::EntityAsBits;
use hecs_rewind::updates::{Item, Versions};
use hecs_rewind::{
    BoxError, Context, Limits, Node, Provider, Registry, RegistryBuilder, Rewind, Rule,
};
use hecs_rewind_format::container::Container;
use serde::{Deserialize, Serialize};

use crate::common::{Game, Sprite, path, paths};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format-1");

/// The slot `Chapter 1`.
const WORLD: &str = "%43hapter%201.save";

fn sample(file: &str) -> Vec<u8> {
    std::fs::read(format!("{FOLDER}/{file}")).unwrap()
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Pod,
    Zeroable,
    Serialize,
    Deserialize,
    Rewind,
    rkyv::Archive,
    rkyv::Serialize,
)]
#[repr(C)]
struct Tile {
    column: i32,
    height: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Life(u32);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Watches(Entity);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
enum Order {
    Rest,
    Follow(Entity),
    Walk(i8, i8),
    Say { words: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Empty {}

/// It has every shape of the format, and every width of varint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Mind {
    is_awake: bool,
    signed: (i8, i16, i32, i64, i128),
    unsigned: (u8, u16, u32, u64, u128),
    floats: (f32, f64),
    initial: char,
    bytes: CString,
    nothing: ((), [u8; 0], Empty),
    guesses: Vec<Option<Life>>,
    friends: BTreeMap<String, Entity>,
    orders: Vec<Order>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

fn mind(friend: Entity, secret: Option<&str>) -> Mind {
    Mind {
        is_awake: true,
        signed: (-1, -300, 70_000, i64::MIN, i128::MIN),
        unsigned: (255, 250, 251, u64::MAX, u128::MAX),
        floats: (0.1, f64::NEG_INFINITY),
        initial: '狼',
        bytes: c"\xff\x01".into(),
        nothing: ((), [], Empty {}),
        guesses: vec![Some(Life(3)), None],
        friends: BTreeMap::from([("Åsa".into(), friend)]),
        orders: vec![
            Order::Rest,
            Order::Follow(friend),
            Order::Walk(-1, 2),
            Order::Say {
                words: "Halt".into(),
            },
        ],
        secret: secret.map(str::to_owned),
    }
}

/// As from another crate: it does not derive `Rewind`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Pod,
    Zeroable,
    Serialize,
    Deserialize,
    rkyv::Archive,
    rkyv::Serialize,
)]
#[repr(C)]
struct Colour {
    channels: [u8; 4],
}

#[derive(
    Clone, Debug, PartialEq, Serialize, Deserialize, Rewind, rkyv::Archive, rkyv::Serialize,
)]
enum Weather {
    Clear,
    Storm { name: String },
}

#[derive(
    Clone, Debug, Default, PartialEq, Serialize, Deserialize, Rewind, rkyv::Archive, rkyv::Serialize,
)]
#[expect(clippy::type_complexity, reason = "it is a list of types")]
struct Legend {
    signed: (i8, i16, i32, i64, i128, isize),
    unsigned: (u8, u16, u32, u64, u128, usize),
    others: (f32, f64, bool, char, (), PhantomData<u8>, Duration),
    texts: (Box<str>, Arc<str>),
    lists: (Box<[u8]>, Arc<[u8]>, VecDeque<u8>, [String; 2]),
    sets: (BTreeSet<u8>, HashSet<u8>),
    maps: (BTreeMap<u8, u8>, HashMap<u8, u8>),
    boxes: (Box<u8>, Arc<u8>, Option<Result<NonZeroU16, Weather>>),
}

/// Its fingerprint is made of what each kind of field gives, so the save opens only while none of that changes.
#[derive(
    Clone, Debug, PartialEq, Serialize, Deserialize, Rewind, rkyv::Archive, rkyv::Serialize,
)]
struct Chart {
    title: String,
    tiles: Vec<Tile>,
    ink: Colour,
    legend: Legend,
    #[rkyv(with = EntityAsBits)]
    owner: Entity,
}

fn chart(owner: Entity) -> Chart {
    let (tiles, ink) = (
        vec![
            Tile {
                column: 1,
                height: 2.0
            };
            2
        ],
        Colour {
            channels: [1, 2, 3, 4],
        },
    );
    // Empty `Arc`s share one address, and rkyv cannot read that back as two types.
    let legend = Legend {
        texts: ("North".into(), "South".into()),
        ..Legend::default()
    };
    Chart {
        title: "The way through the northern marshes".into(),
        tiles,
        ink,
        legend,
        owner,
    }
}

#[derive(Debug, Default, PartialEq)]
struct Quests(Vec<(String, Option<Entity>)>);

impl Provider for Quests {
    type Data = Vec<(String, Option<Entity>)>;

    fn save(&self) -> Result<Self::Data, BoxError> {
        Ok(self.0.clone())
    }

    fn load(&mut self, quests: Self::Data) {
        self.0 = quests;
    }
}

/// The state outside the world.
#[derive(Debug, PartialEq)]
struct Outside {
    gold: u64,
    weather: Weather,
    quests: Quests,
}

impl Outside {
    fn new() -> Self {
        Self {
            gold: 0,
            weather: Weather::Clear,
            quests: Quests::default(),
        }
    }

    fn lend(&mut self) -> Context<'_> {
        Context::new()
            .with_mut(&mut self.gold)
            .with_mut(&mut self.weather)
            .with_mut(&mut self.quests)
    }
}

/// What the run and the replay have.
fn basics() -> RegistryBuilder {
    Registry::builder()
        .component::<Tile>("tile")
        .component::<Life>("life")
        .component::<Watches>("watches")
        .ignore::<Sprite>()
        .resource::<u64>("gold")
        .prefab("wolf", |life: &u32, _| {
            Ok(Node::new("Wolf", (Life(*life), Sprite("wolf")))
                .child(Node::new("Tail", (Sprite("tail"),))))
        })
}

fn everything() -> RegistryBuilder {
    basics()
        .component::<Mind>("mind")
        .component::<[u16; 2]>("span")
        .component_with("chart", Rule::<Chart>::archived())
        .resource_with("weather", Rule::<Weather>::archived())
        .provider::<Quests>("quests")
        .section("terrain")
        .versions(
            Item::Component("life"),
            Versions::<u8>::first().then(|tenths| Life(u32::from(tenths) * 10)),
        )
        .rename(Item::Component("hp"), "life")
        .discard(Item::Prefab("bear"))
        .split("body", "tile", |(tile, _mass): (Tile, f32)| Some(tile))
        .merge(
            ["wounds", "armour"],
            "life",
            |wounds: Option<u32>, _: Option<u32>| wounds.map(Life),
        )
        .redirect("/0.Court", "/0.Yard")
        .redirect("/0.Yard", "/0.Court")
        .redirect("/0.Court", "/0.Yard")
}

#[test]
fn the_samples_are_as_they_were_first_written() {
    let hashes = [WORLD, "settings.save", "run.save", "replay.save"]
        .map(|it| xxhash_rust::xxh3::xxh3_64(&sample(it)));
    assert_eq!(
        hashes,
        [
            0x246e94c933328ef5,
            0x0cbb24cf53d6d5bf,
            0xb4add2fe69331f51,
            0xf7b9227e4546a26d
        ]
    );
}

#[test]
fn the_samples_have_every_kind_of_section() {
    let (mut names, mut compressed) = (Vec::new(), 0);
    for file in [WORLD, "run.save", "replay.save"] {
        let container = Container::open(sample(file), &Limits::default()).unwrap();
        for ((name, section), stored) in container.sections().zip(container.stored_lens()) {
            names.push(name.to_owned());
            compressed += usize::from(stored < section.bytes().len());
        }
    }
    let expected = "world component/tile resource/gold prefab/wolf provider/quests rkyv/component/chart \
        rkyv/resource/weather raw/terrain campaign/run campaign/level/0 campaign/traveller/1 replay/frames replay/1 \
        elsewhere/note";
    expected
        .split(' ')
        .for_each(|name| assert!(names.iter().any(|it| it == name), "{name}"));
    assert!(compressed > 0 && compressed < names.len());
}

#[test]
fn settings_load_with_no_world() {
    let (registry, mut quests) = (
        Registry::builder()
            .provider::<Quests>("quests")
            .build()
            .unwrap(),
        Quests::default(),
    );
    let bytes = sample("settings.save");
    let archive = hecs_rewind::Archive::open(&bytes).unwrap();
    registry
        .load_providers(&archive, &Context::new().with_mut(&mut quests))
        .unwrap();
    assert_eq!(
        (archive.header().has_world(), quests),
        (false, Quests(vec![("Learn to walk".into(), None)]))
    );
}
