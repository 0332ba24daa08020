//! Types that show themselves only to serde, and do so in their own ways.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashSet};
use std::fmt::{self, Debug};
use std::num::{NonZeroU64, Wrapping};
use std::sync::Arc;

use hecs::{Component, Entity, World};
use hecs_rewind::{Registry, RegistryBuilder, Rewind, Rule, Savable};
use serde::de::{Error, MapAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::common::Game;

fn registered<T: Component + Clone + Savable>() -> RegistryBuilder {
    Registry::builder()
        .component_with("it", Rule::<T>::serde())
        .verify_saves(true)
}

fn assert_round_trip<T: Component + Clone + Savable + Debug + PartialEq>(value: T) {
    let [mut first, mut later] = [(); 2].map(|()| Game::with(registered::<T>()));
    let entity = first.world.spawn((value.clone(),));
    later.load(&first.save());
    assert_eq!(*later.world.get::<&T>(entity).unwrap(), value);
}

/// Defines a type around one value, with its own way to write and to read that.
macro_rules! custom {
    ($name:ident($inner:ty), |$value:ident, $to:ident| $write:expr, |$from:ident| $read:expr) => {
        #[derive(Clone, Debug, PartialEq)]
        pub struct $name(pub $inner);

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, $to: S) -> Result<S::Ok, S::Error> {
                let $value = &self.0;
                $write
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>($from: D) -> Result<Self, D::Error> {
                $read.map(Self)
            }
        }
    };
}

// A set that passes for a list, and a map whose order matters.
custom!(
    Bag(HashSet<u32>),
    |set, to| {
        let mut list = to.serialize_seq(Some(set.len()))?;
        set.iter().try_for_each(|it| list.serialize_element(it))?;
        list.end()
    },
    |from| HashSet::deserialize(from)
);
custom!(
    Queue(Vec<(String, u8)>),
    |entries, to| to.collect_map(entries.iter().cloned()),
    |from| from.deserialize_map(Entries)
);

/// It borrows the keys.
struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vec<(String, u8)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry::<&str, u8>().transpose());
        entries
            .map(|entry| entry.map(|(key, value)| (key.to_owned(), value)))
            .collect()
    }
}

#[test]
fn text_can_be_borrowed() {
    #[derive(Serialize)]
    struct Named {
        size: u8,
    }

    custom!(Id(String), |text, to| text.serialize(to), |from| {
        <&str>::deserialize(from).map(str::to_owned)
    });
    custom!(
        Fields(Vec<(String, u8)>),
        |all, to| Named { size: all[0].1 }.serialize(to),
        |from| from.deserialize_map(Entries)
    );
    assert_round_trip(Id("sword".into()));
    assert_round_trip(Queue(vec![("b".into(), 1), ("a".into(), 2)]));
    assert_round_trip(Fields(vec![("size".into(), 7)]));
}

#[test]
fn bytes_are_read_in_either_form() {
    custom!(FromList(Vec<u8>), |bytes, to| bytes.serialize(to), |from| {
        <&[u8]>::deserialize(from).map(<[u8]>::to_vec)
    });
    custom!(
        ToList(Vec<u8>),
        |bytes, to| to.serialize_bytes(bytes),
        |from| Vec::deserialize(from)
    );
    custom!(
        Both(Vec<u8>),
        |bytes, to| to.serialize_bytes(bytes),
        |from| <&[u8]>::deserialize(from).map(<[u8]>::to_vec)
    );
    for bytes in [vec![], (0..=255).chain([7; 300]).collect::<Vec<u8>>()] {
        assert_round_trip((FromList(bytes.clone()), ToList(bytes.clone()), Both(bytes)));
    }
}

#[test]
fn a_small_wide_number_is_given_as_wide() {
    struct OnlyWide;

    impl Visitor<'_> for OnlyWide {
        type Value = u128;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("128 bits")
        }

        fn visit_u128<E: Error>(self, number: u128) -> Result<u128, E> {
            Ok(number)
        }
    }

    custom!(Wide(u128), |number, to| number.serialize(to), |from| from
        .deserialize_u128(OnlyWide));
    assert_round_trip(Wide(5));
}

#[test]
fn a_game_says_in_one_line_whether_an_order_matters() {
    fn have_one_checksum<T: Component>(
        builder: impl Fn() -> RegistryBuilder,
        values: [T; 2],
    ) -> bool {
        let [a, b] = values.map(|value| {
            let mut game = Game::with(builder());
            game.world.spawn((value,));
            game.record();
            game.timeline.checksum()
        });
        a == b
    }

    let bags = || [(); 2].map(|()| vec![Bag((0..40).collect())]);
    assert_round_trip(Bag((0..40).collect()));
    assert!(!have_one_checksum(registered::<Vec<Bag>>, bags()));
    assert!(have_one_checksum(
        || registered::<Vec<Bag>>().unordered::<Bag>(),
        bags()
    ));

    let queues =
        || [["a", "b"], ["b", "a"]].map(|keys| Queue(keys.map(|key| (key.to_owned(), 0)).into()));
    assert!(have_one_checksum(registered::<Queue>, queues()));
    assert!(!have_one_checksum(
        || registered::<Queue>().ordered::<Queue>(),
        queues()
    ));
}

#[test]
fn a_seek_restores_what_the_serialized_form_hides() {
    #[derive(Clone, Default, Serialize, Deserialize)]
    struct Pool {
        used: Vec<u8>,
        #[serde(skip)]
        next_key: u32,
    }

    #[derive(Clone, Default, Serialize, Deserialize, Rewind)]
    struct Buffs(Pool, Vec<Pool>);

    let mut game = Game::with(registered::<Pool>().component::<Buffs>("buffs"));
    let hero = game.world.spawn((
        Pool::default(),
        Buffs(Pool::default(), vec![Pool::default()]),
    ));
    let start = game.record();
    for used in [vec![1], vec![]] {
        let pool = Pool { used, next_key: 1 };
        game.world
            .insert(hero, (pool.clone(), Buffs(pool.clone(), vec![pool])))
            .unwrap();
        game.record();
    }
    game.seek(start);
    let (pool, buffs) = game.world.query_one_mut::<(&Pool, &Buffs)>(hero).unwrap();
    assert_eq!(
        [pool.next_key, buffs.0.next_key, buffs.1[0].next_key],
        [0; 3]
    );
}

#[test]
fn an_entity_is_found_behind_every_wrapper_and_a_number_is_not() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(transparent)]
    struct Through<T>(T);

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Loose {
        Name(String),
        Target(Entity),
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    enum Order {
        Pair(Entity, u64),
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
    struct Foreign {
        shared: Arc<Entity>,
        borrowed: Cow<'static, Entity>,
        nested: Vec<Through<Box<Reverse<Entity>>>>,
        loose: Loose,
        #[serde(flatten)]
        buffered: Order,
        numbers: (Wrapping<u64>, Through<u64>, NonZeroU64),
    }

    #[derive(Clone, Rewind)]
    struct Holder(Foreign, Reverse<Entity>, BinaryHeap<Reverse<(u32, Entity)>>);

    let holder = |of: &[Entity]| {
        let number = of[8].to_bits();
        let foreign = Foreign {
            shared: of[0].into(),
            borrowed: Cow::Owned(of[1]),
            nested: vec![Through(Reverse(of[2]).into())],
            loose: Loose::Target(of[3]),
            buffered: Order::Pair(of[4], of[7].to_bits().get()),
            numbers: (Wrapping(number.get()), Through(number.get()), number),
        };
        Holder(foreign, Reverse(of[5]), [Reverse((1, of[6]))].into())
    };
    let mut world = World::new();
    let all: Vec<Entity> = (0..18).map(|_| world.spawn(())).collect();
    let expected = holder(&[&all[9..16], &all[7..9]].concat());
    // The second time, the wrappers are known.
    for _ in 0..2 {
        let mut mapped = holder(&all);
        mapped.map_entities(&mut |entity| all[entity.id() as usize + 9]);
        assert_eq!(
            (&mapped.0, mapped.1, mapped.2.peek()),
            (&expected.0, expected.1, expected.2.peek())
        );
    }
}
