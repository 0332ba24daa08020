//! Changes to a type that a load follows by itself, or refuses.

use bytemuck::{Pod, Zeroable};
use hecs::Component;
use hecs_rewind::{
    Archive, Context, Error, Node, Registry, RegistryBuilder, Report, Rewind, Savable,
};
use serde::{Deserialize, Serialize};

use crate::common::*;

macro_rules! types {
    ($($item:item)*) => {$(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)] $item)*};
}
pub(crate) use types;

pub trait Saved: Component + Rewind<Saved: Savable> + PartialEq + std::fmt::Debug {}
impl<T: Component + Rewind<Saved: Savable> + PartialEq + std::fmt::Debug> Saved for T {}

/// The same name for a component, a resource and a prefab's parameters.
pub fn everywhere<T: Saved>() -> RegistryBuilder {
    let prefab = |parameters: &T, _: &Context<'_>| Ok(Node::new("Built", ((parameters.clone(),),)));
    Registry::builder()
        .component::<T>("it")
        .resource::<T>("it")
        .prefab("it", prefab)
}

pub fn save<T: Saved>(builder: RegistryBuilder, value: T) -> Vec<u8> {
    let mut game = Game::with(builder);
    game.spawn(None, "Holder", (value.clone(),));
    game.instantiate(None, "it", value.clone());
    game.registry
        .save_with(&mut game.world, &Context::new().with(&value))
        .unwrap()
        .to_bytes()
        .unwrap()
}

/// Checks that all three load as `expected`. The resource starts out as `other`.
pub fn load<T: Saved>(
    builder: RegistryBuilder,
    bytes: &[u8],
    expected: &T,
    mut other: T,
) -> Result<Report, Error> {
    let mut game = Game::with(builder);
    let report = game.registry.load_with(
        &mut game.world,
        &Archive::open(bytes)?,
        &Context::new().with_mut(&mut other),
    )?;
    let loaded = [
        game.of::<T>("/0.Holder").unwrap(),
        game.of::<(T,)>("/0.Built").unwrap().0,
        other,
    ];
    assert_eq!(loaded.each_ref(), [expected; 3]);
    Ok(report)
}

fn becomes<Old: Saved, New: Saved>(old: Old, new: New) -> Report {
    load(
        everywhere::<New>(),
        &save(everywhere::<Old>(), old),
        &new,
        new.clone(),
    )
    .unwrap()
}

fn refusal<Old: Saved, New: Saved>(old: Old, any: New) -> String {
    load(
        everywhere::<New>(),
        &save(everywhere::<Old>(), old),
        &any,
        any.clone(),
    )
    .unwrap_err()
    .to_string()
}

#[test]
fn fields_are_added_removed_reordered_renamed_and_widened() {
    types! {
        struct Old { hp: u8, name: String, luck: i8, speed: f32, tags: Vec<u16> }
        struct New { tags: Vec<u64>, speed: f64, #[serde(default)] mana: u32, #[serde(alias = "hp")] health: i128, name: Option<String> }
    }
    let old = Old {
        hp: 200,
        name: "Ayla".into(),
        luck: -1,
        speed: 0.5,
        tags: vec![300],
    };
    let report = becomes(
        old,
        New {
            tags: vec![300],
            speed: 0.5,
            mana: 0,
            health: 200,
            name: Some("Ayla".into()),
        },
    );
    assert!(
        report
            .to_string()
            .contains("ignored fields:\n  `luck` of prefab `it`\n  `luck` of component `it`"),
        "{report}"
    );
}

#[test]
fn plain_types_change_in_the_same_ways() {
    types! {
        #[derive(Copy, Pod, Zeroable)] #[repr(C)] struct Old { x: f32, y: f32, id: u32 }
        #[derive(Copy, Pod, Zeroable)] #[repr(C)] struct Swapped { y: f32, x: f32, id: u32 }
        #[derive(Copy, Pod, Zeroable)] #[repr(C)] struct Grown { id: u64, #[serde(alias = "x")] east: f32, #[serde(default)] z: f32 }
        #[derive(Copy, Pod, Zeroable)] #[repr(C)] struct Retyped { x: u32, y: f32, id: u32 }
    }
    let old = Old {
        x: 1.5,
        y: 2.0,
        id: 3,
    };
    becomes(
        old,
        Swapped {
            x: 1.5,
            y: 2.0,
            id: 3,
        },
    );
    becomes(
        old,
        Grown {
            id: 3,
            east: 1.5,
            z: 0.0,
        },
    );
    assert!(refusal(old, Retyped::zeroed()).contains("in `x`: invalid type: floating point"));

    let bytes = save(everywhere::<Old>(), old);
    let archive = Archive::open(&bytes).unwrap();
    let holder = archive.find(&path("/0.Holder")).unwrap();
    assert_eq!(holder.get("it").unwrap(), Some(&old));
    assert!(holder.get::<Swapped>("it").is_err());
}

#[test]
fn variants_are_added_removed_reordered_and_renamed() {
    types! {
        enum Old { Idle, Walk { speed: u8 }, Gone, Wait(u8), Sleep, Cast(u8) }
        enum New { Fresh, Wait(u8, #[serde(default)] bool), #[serde(alias = "Walk")] Move { speed: u32 }, Idle, Sleep { #[serde(default)] depth: u8 }, Cast }
    }
    let old = vec![
        Old::Idle,
        Old::Walk { speed: 2 },
        Old::Wait(3),
        Old::Sleep,
        Old::Cast(1),
    ];
    let report = becomes(
        old,
        vec![
            New::Idle,
            New::Move { speed: 2 },
            New::Wait(3, false),
            New::Sleep { depth: 0 },
            New::Cast,
        ],
    );
    assert_eq!(report.ignored_fields[0].1, "Cast");
    assert!(refusal(Old::Gone, New::Fresh).contains("unknown variant `Gone`"));
}

#[test]
fn newtypes_come_and_go_and_tuples_grow() {
    types! {
        struct Meters(f32);
        struct Longer(f32, #[serde(default)] u8);
        struct Marker;
        struct Filled { #[serde(default)] level: u8 }
    }
    becomes(1.0_f32, Meters(1.0));
    becomes(Meters(1.0), 1.0_f64);
    becomes(Meters(1.0), Longer(1.0, 0));
    becomes(Marker, Filled { level: 0 });
    becomes(Filled { level: 1 }, Marker);
    becomes([1_u8, 2], vec![1_u16, 2]);
}

#[test]
fn what_would_be_misread_is_refused() {
    types! {
        struct Needy { a: u8, b: u8 }
        struct Small { a: u8 }
        struct Endless(Option<Box<Endless>>);
    }
    assert!(refusal(Small { a: 1 }, Needy { a: 0, b: 0 }).contains("missing field `b`"));
    assert!(refusal(300_u32, 0_u8).contains("invalid value: integer `300`"));
    assert!(refusal(0.1_f64, 0.0_f32).contains("0.1 would be rounded"));
    assert!(refusal(16_777_217_u32, 0.0_f32).contains("would be rounded"));
    assert!(refusal((1_u8, 2_u8, 3_u8), (0_u8, 0_u8)).contains("1 more elements"));
    assert!(refusal(1_u8, Endless(None)).contains("nests more than"));
}

#[test]
fn a_field_with_an_alias_is_not_taken_for_two_fields() {
    types! {
        struct Old { a: u8, b: u8 }
        struct New { #[serde(alias = "a")] b: u8 }
    }
    let error = refusal(Old { a: 1, b: 2 }, New { b: 0 });
    assert!(error.contains("duplicate field"), "{error}");
}

#[test]
fn a_struct_that_takes_only_a_map_is_given_one_even_if_its_owner_hides_errors() {
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Rewind)]
    struct Picky {
        value: u32,
    }
    struct OnlyMaps;
    impl<'de> serde::de::Visitor<'de> for OnlyMaps {
        type Value = Picky;
        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a map")
        }
        fn visit_map<A: serde::de::MapAccess<'de>>(self, mut map: A) -> Result<Picky, A::Error> {
            let (_, value): (String, u32) = map.next_entry()?.expect("it has a field");
            Ok(Picky { value })
        }
    }
    impl<'de> Deserialize<'de> for Picky {
        fn deserialize<D: serde::Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
            let read = input.deserialize_struct("Picky", &["value"], OnlyMaps);
            Ok(read.unwrap_or_default())
        }
    }
    becomes(Picky { value: 7 }, Picky { value: 7 });
}
