//! Changes to types that the game declares: versions, renames, splits, merges and discards.

use hecs::Entity;
use hecs_rewind::updates::{Item, Versions};
use hecs_rewind::{Context, Node, Registry, RegistryBuilder, Rewind, Timeless};
use serde::{Deserialize, Serialize};

use crate::changed_types::{Saved, everywhere, load, save, types};
use crate::common::*;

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
