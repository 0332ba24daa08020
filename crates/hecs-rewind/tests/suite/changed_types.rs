use bytemuck::{Pod, Zeroable};
use hecs::{Component, Entity};
use hecs_rewind::updates::{Item, Versions};
use hecs_rewind::{
    Archive, Context, Error, Node, Registry, RegistryBuilder, Report, Rewind, Savable, Timeless,
};
use serde::{Deserialize, Serialize};

use crate::common::*;

macro_rules! types {
    ($($item:item)*) => {$(#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)] $item)*};
}

trait Saved: Component + Rewind<Saved: Savable> + PartialEq + std::fmt::Debug {}
impl<T: Component + Rewind<Saved: Savable> + PartialEq + std::fmt::Debug> Saved for T {}

/// The same name for a component, a resource and a prefab's parameters.
fn everywhere<T: Saved>() -> RegistryBuilder {
    let prefab = |parameters: &T, _: &Context<'_>| Ok(Node::new("Built", ((parameters.clone(),),)));
    Registry::builder()
        .component::<T>("it")
        .resource::<T>("it")
        .prefab("it", prefab)
}

fn save<T: Saved>(builder: RegistryBuilder, value: T) -> Vec<u8> {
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
fn load<T: Saved>(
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

types! {
    struct Percent(u8);
    struct Points { points: u32 }
    struct Pool { now: u32, most: u32 }
}

fn with_versions<T: Saved>(versions: impl Fn() -> Versions<T>) -> RegistryBuilder {
    let items = [
        Item::Component("it"),
        Item::Resource("it"),
        Item::Prefab("it"),
    ];
    items.into_iter().fold(everywhere::<T>(), |builder, item| {
        builder.versions(item, versions())
    })
}

fn second() -> Versions<Points> {
    Versions::<Percent>::first().try_then(|old| {
        if old.0 <= 100 {
            Ok(Points {
                points: u32::from(old.0) * 5,
            })
        } else {
            Err("over 100".into())
        }
    })
}

fn third() -> Versions<Pool> {
    second().then(|old| Pool {
        now: old.points,
        most: 500,
    })
}

#[test]
fn migrations_chain_from_any_version() {
    let expected = Pool {
        now: 250,
        most: 500,
    };
    let saves = [
        save(everywhere::<Percent>(), Percent(50)),
        save(with_versions(second), Points { points: 250 }),
        save(with_versions(third), expected.clone()),
    ];
    for (bytes, migrated) in saves.iter().zip([Some(1), Some(2), None]) {
        let report = load(
            with_versions(third),
            bytes,
            &expected,
            Pool { now: 0, most: 0 },
        )
        .unwrap();
        assert_eq!(
            report
                .migrated
                .iter()
                .map(|it| (it.from, it.to))
                .collect::<Vec<_>>(),
            migrated.map_or(vec![], |from| vec![(from, 3); 3])
        );
    }
}

#[test]
fn a_failed_migration_and_a_version_out_of_range_are_refused_by_name() {
    let refusal = |builder, bytes: Vec<u8>| {
        load(builder, &bytes, &Points { points: 0 }, Points { points: 0 })
            .unwrap_err()
            .to_string()
    };
    assert_eq!(
        refusal(
            with_versions(second),
            save(everywhere::<Percent>(), Percent(101))
        ),
        "component `it` of /0.Holder could not be loaded: over 100"
    );
    assert_eq!(
        refusal(
            with_versions(second),
            save(with_versions(third), Pool { now: 0, most: 0 })
        ),
        "component `it` was saved at version 3, but this build reads versions 1 to 2; update the game"
    );
    assert!(
        refusal(
            with_versions(|| Versions::<Points>::starting_at(2)),
            save(everywhere::<Percent>(), Percent(1))
        )
        .ends_with("the save is too old")
    );
}

#[test]
fn references_pass_through_a_migration() {
    types! { struct Foes(Vec<Entity>); }
    let mut game = Game::new();
    let orc = game.spawn(None, "Orc", ());
    game.spawn(None, "Hero", (Target(Some(orc)),));
    let versions = Versions::<Target>::first().then(|old| Foes(Vec::from_iter(old.0)));
    let mut later = Game::with(
        Registry::builder()
            .component::<Foes>("target")
            .versions(Item::Component("target"), versions),
    );
    later.world.spawn_batch([(Timeless,); 5]);
    later.load(&game.save());
    assert_eq!(
        later.of("/0.Hero"),
        Some(Foes(vec![later.find("/0.Orc").unwrap()]))
    );
}

#[test]
fn things_are_renamed_and_the_old_name_can_be_used_again() {
    let items = [
        Item::Component("old"),
        Item::Resource("old"),
        Item::Prefab("old"),
    ];
    let mut game = Game::with(
        Registry::builder()
            .component::<u8>("old")
            .resource::<u8>("old")
            .prefab("old", |_: &u8, _| Ok(Node::new("Built", ()))),
    );
    game.spawn(None, "Holder", (7_u8,));
    game.instantiate(None, "old", 7_u8);
    let bytes = game
        .registry
        .save_with(&mut game.world, &Context::new().with(&7_u8))
        .unwrap()
        .to_bytes()
        .unwrap();
    let renamed = items.into_iter().fold(everywhere::<u8>(), |builder, item| {
        builder.rename(item, "it")
    });
    assert_eq!(load(renamed, &bytes, &7_u8, 0).unwrap().unknown, []);

    let reused = || {
        Registry::builder()
            .component::<u8>("it")
            .component::<bool>("old")
            .rename(Item::Component("old"), "it")
    };
    let mut game = Game::with(reused());
    let entity = game.world.spawn((true,));
    let bytes = game.save();
    game.load(&bytes);
    assert_eq!(
        (game.get(entity), game.get::<u8>(entity)),
        (Some(true), None)
    );
}

types! {
    struct Body { x: f32, health: Option<u32> }
}

#[test]
fn a_component_is_split_and_keeps_its_marks() {
    let mut game = Game::with(Registry::builder().component::<Body>("body"));
    let [_, moved, stripped] = [0.0, 1.0, 2.0].map(|x| {
        game.spawn(
            None,
            "Rock",
            (Body {
                x,
                health: Some(10),
            },),
        )
    });
    game.mark_placed();
    game.set(
        moved,
        Body {
            x: 9.0,
            health: None,
        },
    );
    game.world.remove_one::<Body>(stripped).unwrap();
    let builder = builder()
        .split("body", "position", |old: Body| Some(at(old.x)))
        .split("body", "health", |old: Body| old.health.map(Health));
    let mut later = Game::with(builder);
    let rocks = [0.0, 1.0, 2.0].map(|x| later.spawn(None, "Rock", (at(x), Health(20))));
    later.mark_placed();
    assert_eq!(later.load(&game.save()).unknown, []);
    assert_eq!(
        rocks.map(|rock| (later.get(rock), later.get(rock))),
        [
            (Some(at(0.0)), Some(Health(20))),
            (Some(at(9.0)), None),
            (None, None)
        ]
    );
}

#[test]
fn a_field_is_split_off_a_component_that_stays() {
    types! { struct Place { x: f32 } }
    let mut game = Game::with(Registry::builder().component::<Body>("body"));
    let entity = game.world.spawn((Body {
        x: 1.0,
        health: Some(3),
    },));
    let builder = Registry::builder()
        .component::<Place>("body")
        .component::<Health>("health");
    let mut later = Game::with(builder.split("body", "health", |old: Body| old.health.map(Health)));
    later.load(&game.save());
    let bytes = later.save();
    later.load(&bytes);
    assert_eq!(
        (later.get(entity), later.get(entity)),
        (Some(Place { x: 1.0 }), Some(Health(3)))
    );
}

#[test]
fn components_are_merged_and_then_migrated() {
    let mut game = Game::new();
    let entities = [
        game.world.spawn((at(1.0), Health(2))),
        game.world.spawn((at(3.0),)),
        game.world.spawn((Health(4),)),
    ];
    let merge = |at: Option<Position>, health: Option<Health>| {
        Some(Body {
            x: at?.x,
            health: health.map(|it| it.0),
        })
    };
    let versions = Versions::<Body>::first().then(|old| format!("{} {:?}", old.x, old.health));
    let builder = Registry::builder().component::<String>("body").merge(
        ["position", "health"],
        "body",
        merge,
    );
    let mut later = Game::with(builder.versions(Item::Component("body"), versions));
    assert_eq!(later.load(&game.save()).unknown, []);
    assert_eq!(
        entities.map(|entity| later.get::<String>(entity)),
        [Some("1 Some(2)".into()), Some("3 None".into()), None]
    );
}

#[test]
fn a_discarded_component_or_prefab_is_gone_for_good() {
    let mut game = Game::new();
    game.instantiate(None, "cart", ());
    game.spawn(None, "Rock", (Burning,));
    let mut later = Game::with(
        Registry::builder()
            .discard(Item::Component("burning"))
            .discard(Item::Prefab("cart"))
            .component::<Health>("health")
            .component::<Position>("position"),
    );
    let report = later.load(&game.save());
    assert_eq!(
        (
            report.unknown.len(),
            report.retired.len(),
            paths(&report.respawned)
        ),
        (0, 3, vec!["/0.Rock".to_owned()])
    );
    game.load(&later.save());
    assert_eq!(game.count::<Burning>() + game.count::<Health>(), 0);
}

#[test]
fn a_type_with_a_kept_field_can_be_migrated() {
    #[derive(Clone, Debug, PartialEq, Rewind)]
    struct Animated {
        #[rewind(keep)]
        sprite: Sprite,
        points: u32,
    }
    let mut game = Game::with(Registry::builder().component::<Percent>("it"));
    let entity = game.spawn(None, "Bar", (Percent(1),));
    game.mark_placed();
    game.set(entity, Percent(2));
    let mut later = Game::with(
        Registry::builder()
            .component::<Animated>("it")
            .versions(Item::Component("it"), second()),
    );
    later.spawn(
        None,
        "Bar",
        (Animated {
            sprite: Sprite("bar"),
            points: 0,
        },),
    );
    later.mark_placed();
    later.load(&game.save());
    assert_eq!(
        later.get(entity),
        Some(Animated {
            sprite: Sprite("bar"),
            points: 10
        })
    );
}

#[test]
fn updates_that_cannot_work_are_refused_when_the_registry_is_built() {
    let refusal = |builder: RegistryBuilder| builder.build().unwrap_err().to_string();
    assert!(
        refusal(builder().versions(Item::Component("helth"), second()))
            .contains("`helth` has versions, but is not registered")
    );
    assert!(
        refusal(builder().versions(Item::Component("health"), second()))
            .contains("Points`, which is not its type")
    );
    assert!(
        refusal(with_versions(second).versions(Item::Prefab("it"), second()))
            .contains("versions twice")
    );
    assert!(
        refusal(builder().rename(Item::Component("hp"), "helth"))
            .contains("leads to component `helth`")
    );
    assert!(
        refusal(with_versions(second).split("old", "it", |_: u8| Some(1_u8)))
            .contains("`u8` must be the type of exactly one of the versions")
    );
    assert!(refusal(builder().redirect("/Door", "/0.Gate")).contains("\"/Door\" is not a path"));
}

#[test]
fn a_merge_runs_even_if_the_save_never_knew_its_other_half() {
    let mut game = Game::with(Registry::builder().component::<u32>("health"));
    let entity = game.world.spawn((5_u32,));
    let merge =
        |health: Option<u32>, armour: Option<u32>| Some(health? * 100 + armour.unwrap_or(0));
    let mut later = Game::with(Registry::builder().component::<u32>("health").merge(
        ["health", "armour"],
        "health",
        merge,
    ));
    later.load(&game.save());
    assert_eq!(later.get(entity), Some(500_u32));
}

#[test]
fn a_rename_onto_a_name_in_use_joins_prefabs_and_needs_a_component_out_of_the_way() {
    let mut game = Game::with(builder().prefab("imp", |_: &u32, _| Ok(Node::new("Goblin", ()))));
    let entity = game.world.spawn((Health(5), at(7.0)));
    ["imp", "goblin"]
        .into_iter()
        .for_each(|prefab| _ = game.instantiate(None, prefab, 1_u32));
    let (bytes, mut later) = (
        game.save(),
        Game::with(builder().rename(Item::Prefab("imp"), "goblin")),
    );
    assert_eq!(
        (later.load(&bytes).unknown, later.count::<Sprite>()),
        (vec![], 2)
    );

    let base = || {
        Registry::builder()
            .component::<Position>("health")
            .component::<u32>("points")
    };
    let error = Game::with(base().rename(Item::Component("position"), "health"))
        .try_load(&bytes)
        .unwrap_err();
    assert!(
        error.to_string().contains("which the save holds too"),
        "{error}"
    );
    let mut later = Game::with(
        base()
            .split("health", "points", Some::<u32>)
            .rename(Item::Component("position"), "health"),
    );
    later.load(&bytes);
    assert_eq!(
        (later.get(entity), later.get(entity)),
        (Some(at(7.0)), Some(5_u32))
    );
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
