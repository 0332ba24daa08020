//! A game with each fault that the check claims to find, and the same game once its remedy is followed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use hecs::{Component, Entity, World};
use hecs_rewind::assets::SavedOnce;
use hecs_rewind::check::{Cause, Check, Fault};
use hecs_rewind::hints::Still;
use hecs_rewind::{Context, Provider, RegistryBuilder, Rewind, Rule, Scene, Timeless};
use serde::{Deserialize, Serialize};

use crate::common::{Burning, Health, Position, Sprite, at, builder};
use crate::foreign_serde::{Bag, Queue};

struct Combo(u32);

impl Provider for Combo {
    type Data = u32;

    fn save(&self) -> Result<u32, hecs_rewind::BoxError> {
        Ok(self.0)
    }

    fn load(&mut self, data: u32) {
        self.0 = data;
    }
}

struct Game {
    world: World,
    hero: Entity,
    combo: Combo,
}

impl Game {
    fn walk(&mut self, by: u32) {
        self.world.get::<&mut Position>(self.hero).unwrap().x += by as f32;
    }

    fn own<T: Component>(&self) -> hecs::RefMut<'_, T> {
        self.world.get::<&mut T>(self.hero).unwrap()
    }
}

/// The level has a hero, and whatever `build` adds.
fn run(
    builder: RegistryBuilder,
    choose: fn(Check) -> Check,
    build: impl Fn(&mut World, Entity),
    step: impl FnMut(&mut Game, u64),
) -> Result<(), Fault> {
    let registry = builder.build().unwrap();
    let set_up = || {
        let (scene, mut world) = (Scene::new(&registry), World::new());
        let hero = scene.spawn(&mut world, None, "Hero", (at(0.0),)).unwrap();
        build(&mut world, hero);
        scene.mark_placed(&mut world, "level");
        Game {
            world,
            hero,
            combo: Combo(0),
        }
    };
    choose(Check::new(&registry, 24).may_lose::<Combo>()).run(
        set_up,
        |game| (&mut game.world, Context::new().with_mut(&mut game.combo)),
        step,
    )
}

fn check(
    builder: RegistryBuilder,
    build: impl Fn(&mut World, Entity),
    step: impl FnMut(&mut Game, u64),
) -> Result<(), Fault> {
    run(builder, |check| check, build, step)
}

fn give<T: Component>(make: impl Fn() -> T) -> impl Fn(&mut World, Entity) {
    move |world, hero| world.insert_one(hero, make()).unwrap()
}

fn nothing(_: &mut World, _: Entity) {}

#[track_caller]
fn assert_names(result: Result<(), Fault>, cause: Cause, words: &[&str]) {
    let fault = result.unwrap_err();
    assert_eq!(fault.cause, cause, "{fault}");
    for word in words {
        assert!(
            format!("{fault:?}").contains(word),
            "no {word:?} in: {fault}"
        );
    }
}

/// Something lives for one frame, between two of the regular saves.
fn brief<T: Component>(make: impl Fn() -> T) -> impl FnMut(&mut Game, u64) {
    move |game, frame| {
        let old: Vec<Entity> = game
            .world
            .query_mut::<Entity>()
            .with::<&Burning>()
            .into_iter()
            .collect();
        old.into_iter()
            .for_each(|it| game.world.despawn(it).unwrap());
        if frame == 6 {
            game.world.spawn((Burning, make()));
        }
    }
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "hecs has no names")]
fn forgotten_types_are_all_named() {
    struct Shield;

    let result = check(builder(), give(|| Shield), brief(|| Sprite("spark")));
    assert_names(
        result,
        Cause::ForgottenType,
        &[
            "::Shield` of entity 1v1",
            "`suite::common::Sprite`",
            "`component`",
        ],
    );
}

#[test]
fn state_outside_the_world() {
    fn step(game: &mut Game, _: u64) {
        game.combo.0 += 1;
        game.walk(game.combo.0);
    }

    let words = [
        "frame 1 ",
        "entity 1v1 /0.Hero `position` differs in `x`",
        "`suite::checking::Combo` is lent, but is not registered",
    ];
    assert_names(check(builder(), nothing, step), Cause::OutsideState, &words);
    check(
        builder().resource_with("combo", Rule::via(|it: &Combo| it.0, Combo)),
        nothing,
        step,
    )
    .unwrap();

    assert_names(
        check(builder().provider::<Combo>("combo"), nothing, step),
        Cause::OutsideState,
        &["is a provider"],
    );
    run(
        builder().provider::<Combo>("combo"),
        Check::saves_only,
        nothing,
        step,
    )
    .unwrap();
    assert_names(
        run(builder(), Check::saves_only, nothing, step),
        Cause::OutsideState,
        &["into a used world"],
    );
}

#[test]
fn state_that_only_a_fresh_world_lacks() {
    let step = |game: &mut Game, frame| {
        game.combo.0 |= u32::from(frame == 1);
        game.walk(game.combo.0);
    };
    assert_names(
        check(builder(), nothing, step),
        Cause::OutsideState,
        &["into a fresh world", "Combo` is lent"],
    );
}

#[test]
fn state_that_is_not_saved() {
    #[derive(Clone, Default, Serialize, Deserialize, Rewind)]
    struct Dash {
        #[serde(skip)]
        charge: u32,
    }

    let step = |game: &mut Game, _| {
        game.own::<Dash>().charge += 1;
        let charge = game.own::<Dash>().charge;
        game.walk(charge);
    };
    let result = check(
        builder().component::<Dash>("dash"),
        give(Dash::default),
        step,
    );
    assert_names(
        result,
        Cause::UnsavedState,
        &[
            "`position` differs in `x`",
            "`dash` differs in `charge`: it is skipped by serde",
        ],
    );

    let step = |game: &mut Game, _| {
        *game.own::<u32>() += 1;
        let charge = *game.own::<u32>();
        game.walk(charge);
    };
    let result = check(
        builder().component_with("charge", Rule::<u32>::unsaved()),
        give(|| 0_u32),
        step,
    );
    assert_names(
        result,
        Cause::UnsavedState,
        &["`charge` differs: it is not saved"],
    );
}

#[test]
fn a_level_that_is_rolled_anew() {
    let rolls = std::cell::Cell::new(0);
    let chest = || Health(rolls.replace(rolls.get() + 1));
    assert_names(
        check(builder(), give(chest), |_, _| ()),
        Cause::UnsavedState,
        &["`health` differs", "keep_saved"],
    );
    check(builder().keep_saved("health"), give(chest), |_, _| ()).unwrap();
}

#[test]
fn a_blank_kept_field() {
    #[derive(Clone, Rewind)]
    struct Spark {
        #[rewind(keep)]
        texture: u32,
    }

    let (builder, step) = (
        || builder().component::<Spark>("spark"),
        || brief(|| Spark { texture: 7 }),
    );
    assert_names(
        check(builder(), nothing, step()),
        Cause::BlankField,
        &[
            "`Spark.texture` in component `spark`",
            "entity 2v1",
            "SavedAsKey",
        ],
    );
    run(builder(), Check::may_lose::<Spark>, nothing, step()).unwrap();
}

#[test]
fn a_lost_sprite() {
    let step = || brief(|| Sprite("spark"));
    let words = [
        "after a rewind",
        "entity 2v1 lost `suite::common::Sprite`",
        "supply",
    ];
    assert_names(
        check(builder().ignore::<Sprite>(), nothing, step()),
        Cause::LostComponents,
        &words,
    );
    run(
        builder().ignore::<Sprite>(),
        Check::may_lose::<Sprite>,
        nothing,
        step(),
    )
    .unwrap();
    check(
        builder().supply(|it, (): &()| it.has::<Burning>().then_some(Sprite("spark"))),
        nothing,
        step(),
    )
    .unwrap();
}

#[test]
fn a_lost_unregistered_entity_is_named_before_the_game_can_panic() {
    struct AudioStore;

    let run = |is_timeless: bool| {
        let set_up = || {
            let mut world = World::new();
            let store = world.spawn((AudioStore,));
            if is_timeless {
                world.insert_one(store, Timeless).unwrap();
            }
            world
        };
        let step = |world: &mut World, _| {
            assert_eq!(world.query_mut::<&AudioStore>().into_iter().count(), 1)
        };
        Check::new(&builder().ignore::<AudioStore>().build().unwrap(), 5).run(
            set_up,
            |world| (world, Context::new()),
            step,
        )
    };
    assert_names(
        run(false),
        Cause::LostComponents,
        &["AudioStore`, and has nothing left", "`Timeless`"],
    );
    run(true).unwrap();
}

#[test]
fn the_hash_set_whose_order_matters_is_told_from_a_map_whose_order_does_not() {
    #[derive(Clone, Serialize, Deserialize, Rewind)]
    struct Harmless(HashMap<u32, u32>);

    #[derive(Clone, Serialize, Deserialize, Rewind)]
    struct Threats<Set> {
        seen: Set,
    }

    fn run<Set>() -> Result<(), Fault>
    where
        Set: Component
            + Rewind
            + hecs_rewind::Savable
            + Default
            + Extend<u32>
            + IntoIterator<Item = u32>,
    {
        let build = |world: &mut World, hero| {
            let mut seen = Set::default();
            seen.extend(100..164);
            world
                .insert(
                    hero,
                    (Harmless((0..40).zip(0..).collect()), Threats { seen }),
                )
                .unwrap();
        };
        let builder = builder()
            .component::<Harmless>("harmless")
            .component::<Threats<Set>>("threats");
        check(builder, build, |game, frame| {
            game.own::<Threats<Set>>().seen.extend([frame as u32]);
            let seen = game.own::<Threats<Set>>().seen.clone();
            game.walk(seen.into_iter().take(8).sum());
        })
    }

    let result = run::<HashSet<u32>>();
    assert!(!result.clone().unwrap_err().to_string().contains("harmless"));
    assert_names(
        result,
        Cause::Order,
        &[
            "`position` differs in `x`",
            "`threats` differs in `seen`: it is in another order",
            "BTreeSet",
        ],
    );
    run::<BTreeSet<u32>>().unwrap();
}

#[test]
fn a_foreign_collection_whose_order_is_guessed() {
    let (bags, bag) = (
        || builder().component_with("bag of ids", Rule::<Bag>::serde()),
        || Bag((0..40).collect()),
    );
    assert_names(
        check(bags(), give(bag), |_, _| ()),
        Cause::Order,
        &["`bag of ids` differs", "RegistryBuilder::unordered"],
    );
    check(bags().unordered::<Bag>(), give(bag), |_, _| ()).unwrap();

    let (queues, queue) = (
        || builder().component_with("queue", Rule::<Queue>::serde()),
        || Queue(vec![]),
    );
    assert_names(
        check(queues(), give(queue), |_, _| ()),
        Cause::Order,
        &["`suite::foreign_serde::Queue` in `queue`", "ordered"],
    );
    check(queues().ordered::<Queue>(), give(queue), |_, _| ()).unwrap();
}

#[test]
fn query_order_that_an_ignored_component_changes() {
    let build = |world: &mut World, _| (1..4).for_each(|health| _ = world.spawn((Health(health),)));
    let step = |game: &mut Game, frame| {
        let (first, health) = game
            .world
            .query_mut::<(Entity, &Health)>()
            .into_iter()
            .map(|(e, it)| (e, it.0))
            .next()
            .unwrap();
        game.walk(health);
        if frame == 3 {
            game.world.insert_one(first, Sprite("flash")).unwrap();
        }
    };
    assert_names(
        check(builder().ignore::<Sprite>(), build, step),
        Cause::Order,
        &["Queries visit the entities in another order"],
    );
}

#[test]
fn timeless_entities_that_come_in_play() {
    let step = |game: &mut Game, _| {
        _ = (
            game.world.spawn((Timeless,)),
            game.world.spawn((Health(1),)),
        )
    };
    assert_names(
        check(builder(), nothing, step),
        Cause::Order,
        &["Timeless entities are spawned"],
    );
}

#[test]
fn sharing_that_a_load_loses() {
    #[derive(Clone, Serialize, Deserialize, Rewind)]
    struct Copied(Arc<Vec<u64>>);

    #[derive(Clone, Serialize, Deserialize, Rewind)]
    struct Shared(#[serde(with = "SavedOnce")] Arc<Vec<u64>>);

    let (clip, builder) = (Arc::new(vec![7; 200]), || {
        builder()
            .component::<Copied>("copied")
            .component::<Shared>("shared")
    });
    let result = check(builder(), nothing, |game, _| {
        _ = game.world.spawn((Copied(clip.clone()),))
    });
    assert_names(result, Cause::LostSharing, &["`copied`", "SavedOnce"]);
    check(builder(), nothing, |game, _| {
        _ = game.world.spawn((Shared(clip.clone()),))
    })
    .unwrap();
}

#[test]
fn a_broken_promise_and_a_plain_error() {
    assert_names(
        check(builder(), give(|| Still), |game, _| game.walk(1)),
        Cause::BrokenPromise,
        &["position"],
    );
    assert_names(
        check(builder().resource::<u8>("unlent"), nothing, |_, _| ()),
        Cause::Failed,
        &["the context has no `u8`"],
    );
}

#[test]
fn a_lent_score_that_nothing_reads() {
    let run = |builder: RegistryBuilder| {
        let check = Check::new(&builder.build().unwrap(), 5);
        check.run(
            || (World::new(), 0_u32),
            |(world, score)| (world, Context::new().with_mut(score)),
            |game, _| game.1 += 1,
        )
    };
    assert_names(
        run(builder()),
        Cause::OutsideState,
        &["lent mutably", "`u32`"],
    );
    run(builder().resource::<u32>("score")).unwrap();
}

#[test]
fn a_reference_to_a_timeless_entity_with_no_name() {
    let step = |game: &mut Game, _| {
        let store = game
            .world
            .query_mut::<Entity>()
            .with::<&Timeless>()
            .into_iter()
            .next();
        game.world
            .insert_one(game.hero, crate::common::Target(store))
            .unwrap();
    };
    assert_names(
        check(builder(), |world, _| _ = world.spawn((Timeless,)), step),
        Cause::UnsavedState,
        &["`target` differs", "`Name`"],
    );
    check(
        builder(),
        |world, _| _ = world.spawn((Timeless, hecs_rewind::Name::new("Audio"))),
        step,
    )
    .unwrap();
}
