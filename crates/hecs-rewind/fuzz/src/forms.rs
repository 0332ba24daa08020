//! Types that between them use every form of serde.

use std::collections::BTreeMap;

use hecs_rewind::hecs::Entity;
use hecs_rewind::inspect::EntityAsBits;
use hecs_rewind::{Path, Rewind};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable, Serialize, Deserialize, Rewind)]
#[repr(C)]
pub struct Position {
    pub x: f32,
    pub y: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, Rewind, rkyv::Archive, rkyv::Serialize)]
#[rkyv(derive(Debug))]
pub struct Chart {
    pub title: String,
    pub marks: Vec<Option<u32>>,
    #[rkyv(with = EntityAsBits)]
    pub owner: Entity,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Numbers(
    bool,
    i8,
    i16,
    i32,
    i64,
    i128,
    u8,
    u16,
    u32,
    u64,
    u128,
    f32,
    f64,
    char,
    Unit,
    Empty,
);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Unit;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Empty {}

/// It can wrap itself without reading a byte.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chain(Option<Box<Chain>>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Tree {
    Leaf,
    Link(Box<Tree>),
    Pair(Option<Entity>, String),
    Fork {
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        branches: Vec<Tree>,
        named: BTreeMap<(u8, bool), Path>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind")]
pub enum Tagged {
    Nothing,
    Flat {
        id: u8,
        #[serde(flatten)]
        rest: BTreeMap<String, Untagged>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Untagged {
    Number(u16),
    Adjacent(Adjacent),
    List(Vec<String>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "t", content = "c")]
pub enum Adjacent {
    Off,
    On(std::ffi::CString),
}

pub fn chart(owner: Entity) -> Chart {
    Chart {
        title: "A title too long to be inline".into(),
        marks: vec![Some(7), None],
        owner,
    }
}

pub fn numbers() -> Vec<Numbers> {
    let (least, most) = (i128::MIN, u128::MAX);
    vec![Numbers(
        true,
        -1,
        300,
        -70_000,
        1 << 40,
        least,
        1,
        2,
        3,
        4,
        most,
        0.5,
        0.1,
        'ß',
        Unit,
        Empty {},
    )]
}

pub fn chains() -> Vec<Chain> {
    vec![
        Chain(None),
        Chain(Some(Chain(Some(Chain(None).into())).into())),
    ]
}

pub fn trees(target: Entity) -> Vec<Tree> {
    let simple = vec![
        Tree::Link(Tree::Leaf.into()),
        Tree::Pair(Some(target), "text".into()),
    ];
    let named = [((1, true), r"/0.A/1#b\/c".parse().unwrap())].into();
    vec![
        Tree::Fork {
            branches: Vec::new(),
            named,
        },
        Tree::Fork {
            branches: simple,
            named: BTreeMap::new(),
        },
    ]
}

pub fn untagged() -> Vec<Untagged> {
    let [off, on] = [Adjacent::Off, Adjacent::On(c"bytes".into())].map(Untagged::Adjacent);
    vec![
        Untagged::Number(300),
        off,
        on,
        Untagged::List(vec!["a".into()]),
    ]
}

pub fn tagged() -> Vec<Tagged> {
    vec![
        Tagged::Nothing,
        Tagged::Flat {
            id: 1,
            rest: ["a", "b", "c", "d"]
                .map(String::from)
                .into_iter()
                .zip(untagged())
                .collect(),
        },
    ]
}
