//! Whatever serde can write and read back, a save can.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Debug;

use hecs_rewind::{Archive, Registry, Rewind, Rule, Savable};
use serde::{Deserialize, Serialize};

use crate::common::*;

fn save<T: Clone + Savable + Send + Sync + 'static>(
    values: &[T],
    verify: bool,
) -> Result<Vec<u8>, String> {
    let registry = Registry::builder()
        .component_with("it", Rule::<T>::serde())
        .verify_saves(verify)
        .build()
        .unwrap();
    let mut world = values.iter().map(|value| (value.clone(),)).collect();
    registry
        .save(&mut world)
        .unwrap()
        .to_bytes()
        .map_err(|error| error.to_string())
}

/// Checks the round trip, and returns the values as a tool would show them.
fn round_trip<T: Clone + Savable + Debug + Send + Sync + 'static>(values: &[T]) -> Vec<String> {
    let bytes = save(values, true).unwrap();
    let mut game = Game::with(Registry::builder().component_with("it", Rule::<T>::serde()));
    assert_eq!(game.load(&bytes).ignored_fields, []);
    let loaded: Vec<&T> = game.world.query_mut::<&T>().into_iter().collect();
    assert_eq!(format!("{loaded:?}"), format!("{values:?}"));
    let archive = Archive::open(&bytes).unwrap();
    archive
        .columns()
        .flat_map(|column| column.values())
        .map(|value| value.unwrap().1.to_string())
        .collect()
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Sparse {
    #[serde(skip)]
    _cache: u8,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    a: Option<u8>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    b: Vec<Sparse>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Plain {
    Unit,
    Newtype(Meters),
    Tuple(u8, char),
    Struct { x: f32 },
    Empty {},
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Meters(f32);

fn plains() -> Vec<Plain> {
    vec![
        Plain::Unit,
        Plain::Newtype(Meters(1.0)),
        Plain::Tuple(1, 'ß'),
        Plain::Struct { x: 2.0 },
        Plain::Empty {},
    ]
}

#[test]
fn skipped_fields_and_recursion() {
    let full = Sparse {
        a: Some(1),
        b: vec![
            Sparse::default(),
            Sparse {
                a: Some(2),
                ..Default::default()
            },
        ],
        _cache: 0,
    };
    assert_eq!(
        round_trip(&[Sparse::default(), full]),
        ["{}", "{a: Some(1), b: [{}, {a: Some(2)}]}"]
    );
}

#[test]
fn variants_keep_their_names() {
    assert_eq!(
        round_trip(&plains()),
        [
            "Unit",
            "Newtype(1.0)",
            "Tuple([1, \"ß\"])",
            "Struct({x: 2.0})",
            "Empty({})"
        ]
    );
}

#[test]
fn flatten() {
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Inner {
        plains: Vec<Plain>,
        address: std::net::IpAddr,
        keys: BTreeMap<(u8, bool), Option<()>>,
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    struct Outer {
        id: u8,
        #[serde(flatten)]
        inner: Inner,
        #[serde(flatten)]
        rest: BTreeMap<String, u16>,
    }
    let inner = Inner {
        plains: plains(),
        address: [127, 0, 0, 1].into(),
        keys: [((1, true), Some(())), ((2, false), None)].into(),
    };
    round_trip(&[0, 300].map(|count| Outer {
        id: 1,
        inner: inner.clone(),
        rest: (0..count).map(|it| (it.to_string(), it)).collect(),
    }));
}

#[test]
fn tagged_and_untagged_enums() {
    macro_rules! check {
        ($($option:tt)*) => {{
            #[derive(Clone, Debug, Serialize, Deserialize)]
            #[serde($($option)*)]
            enum Shape {
                Nothing,
                Circle { radius: Meters, kinds: Vec<Plain> },
                Group { parts: Vec<Shape> },
                Wrapped(Sparse),
            }
            let simple = [Shape::Nothing, Shape::Circle { radius: Meters(f32::NAN), kinds: plains() }, Shape::Wrapped(Sparse::default())];
            round_trip(&[&simple[..], &[Shape::Group { parts: simple.to_vec() }]].concat())
        }};
    }
    assert_eq!(check!(tag = "kind")[0], "{kind: \"Nothing\"}");
    assert_eq!(check!(tag = "kind", content = "data")[0], "{kind: Nothing}");
    assert_eq!(check!(untagged)[0], "()");
}

#[test]
fn transparent_and_with() {
    mod as_text {
        pub fn serialize<S: serde::Serializer>(
            value: &u8,
            serializer: S,
        ) -> Result<S::Ok, S::Error> {
            serializer.collect_str(value)
        }
        pub fn deserialize<'de, D: serde::Deserializer<'de>>(
            deserializer: D,
        ) -> Result<u8, D::Error> {
            <String as serde::Deserialize>::deserialize(deserializer)?
                .parse()
                .map_err(serde::de::Error::custom)
        }
    }
    #[derive(Clone, Debug, Serialize, Deserialize)]
    #[serde(transparent)]
    struct Level {
        #[serde(with = "as_text")]
        number: u8,
    }
    assert_eq!(round_trip(&[Level { number: 7 }]), ["\"7\""]);
}

#[test]
fn wide_integers_odd_floats_and_odd_keys() {
    round_trip(&[(
        i128::MIN,
        u128::MAX,
        i64::MIN,
        [f32::NAN, f32::NEG_INFINITY, -0.0],
        f64::INFINITY,
        Some(None::<u8>),
    )]);
    round_trip(&[HashMap::from([((1_u8, Some(-2_i16)), vec![(); 3])])]);
    round_trip(&[std::ffi::CString::new("bytes").unwrap()]);
}

#[test]
fn verifying_catches_what_serde_cannot_read_back() {
    #[derive(Clone, Serialize, Deserialize)]
    struct OneWay {
        #[serde(skip_serializing)]
        _secret: u8,
    }
    #[derive(Clone, Serialize, Deserialize)]
    struct Shifted(
        #[serde(default, skip_serializing_if = "Option::is_none")] Option<u8>,
        #[serde(default)] u8,
    );
    #[derive(Clone, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Buffered {
        Wide { value: u128 },
    }
    let error = save(&[OneWay { _secret: 1 }], true).unwrap_err();
    assert!(
        error.starts_with(
            "component `it` of /0# could not be saved: it cannot be read back (missing field"
        ),
        "{error}"
    );
    assert!(
        save(&[Shifted(None, 5)], true)
            .unwrap_err()
            .contains("reads back as another value")
    );
    assert!(save(&[Buffered::Wide { value: 1 }], true).is_err());
    assert!(save(&[OneWay { _secret: 1 }], false).is_ok());

    let registry = Registry::builder()
        .component_with("it", Rule::<OneWay>::serde())
        .build()
        .unwrap();
    let by_default = registry
        .save(&mut [(OneWay { _secret: 1 },)].into_iter().collect())
        .unwrap()
        .to_bytes();
    assert_eq!(by_default.is_err(), cfg!(debug_assertions));
}

#[test]
fn what_is_too_deep_to_load_is_refused_when_saving() {
    #[derive(Clone, Debug, Serialize, Deserialize, Rewind)]
    struct Chain {
        next: Option<Box<Chain>>,
    }
    let chain = |links| {
        (1..links).fold(Chain { next: None }, |next, _| Chain {
            next: Some(next.into()),
        })
    };
    round_trip(&[chain(128)]);
    assert!(
        save(&[chain(129)], false)
            .unwrap_err()
            .contains("nests more than 256 levels")
    );
}
