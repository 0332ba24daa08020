use std::collections::{HashMap, HashSet};

use hecs::World;
use hecs_rewind::{Context, Error, Registry, Rewind, Rule, Timeless, desync};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[derive(Clone, Serialize, Deserialize)]
struct Foreign(HashMap<u8, u8>, HashSet<u8>);

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Stats {
    at: Position,
    seen: HashSet<u32>,
    prices: HashMap<String, usize>,
    foreign: Foreign,
    padded: glam::Vec3A,
    #[serde(skip)]
    cache: u64,
}

fn stats(noise: u64) -> Stats {
    let foreign = Foreign((0..40).map(|it| (it, it)).collect(), (0..40).collect());
    let padded = glam::Vec3A::from_vec4(glam::vec4(1.0, 2.0, 3.0, noise as f32));
    Stats {
        at: at(1.0),
        seen: (0..40).collect(),
        prices: (0..40).map(|it| (it.to_string(), it)).collect(),
        foreign,
        padded,
        cache: noise,
    }
}

fn sample(reversed: bool) -> Game {
    let mut game = Game::with(match reversed {
        false => builder().component::<Stats>("stats"),
        true => Registry::builder()
            .component::<Stats>("stats")
            .component::<Target>("target")
            .component::<Position>("position"),
    });
    let hero = game.spawn(None, "Hero", (stats(reversed.into()),));
    let others = [1.0, 2.0].map(|x| game.world.spawn((at(x), Target(Some(hero)))));
    game.world.spawn((Timeless, at(u8::from(reversed).into())));
    if reversed {
        game.set(others[0], Sprite("local"));
    }
    game.record();
    game
}

#[test]
fn the_checksum_ignores_every_order_and_is_the_same_everywhere() {
    assert_eq!(
        [false, true].map(|reversed| sample(reversed).timeline.checksum()),
        [Some(12_088_330_578_861_402_484); 2]
    );
}

#[test]
fn the_checksum_survives_a_seek_and_a_load() {
    let mut game = sample(true);
    let (bytes, checksum) = (game.save(), game.timeline.checksum());
    game.world.spawn(());
    game.record();
    assert_ne!(game.timeline.checksum(), checksum);
    game.timeline.seek_by(&mut game.world, -1).unwrap();
    let mut later = Game::with(builder().component::<Stats>("stats"));
    later.load(&bytes);
    assert_eq!(
        [game.timeline.checksum(), later.timeline.checksum()],
        [checksum; 2]
    );
}

#[test]
fn each_change_shows_in_the_checksum_and_is_named_by_the_diff() {
    fn edit(game: &mut Game, change: fn(&mut Stats)) {
        change(
            &mut game
                .world
                .get::<&mut Stats>(game.find("/0.Hero").unwrap())
                .unwrap(),
        );
    }
    type Case = (fn(&mut Game), &'static [&'static str]);
    let cases: [Case; 9] = [
        (
            |game| edit(game, |it| it.at.y = -0.0),
            &["entity 1v1 /0.Hero `stats` differs in `at.y`"],
        ),
        (
            |game| edit(game, |it| _ = it.seen.insert(99)),
            &["entity 1v1 /0.Hero `stats` differs in `seen`"],
        ),
        (
            |game| edit(game, |it| _ = it.prices.insert("1".into(), 2)),
            &["entity 1v1 /0.Hero `stats` differs in `prices`"],
        ),
        (
            |game| edit(game, |it| _ = it.foreign.1.remove(&3)),
            &["entity 1v1 /0.Hero `stats` differs in `foreign`"],
        ),
        (|game| edit(game, |it| *it = stats(5)), &[]),
        (
            |game| game.set(game.find("/0.Hero").unwrap(), Burning),
            &["entity 1v1 /0.Hero `burning` was added"],
        ),
        (
            |game| {
                _ = game
                    .world
                    .remove_one::<Stats>(game.find("/0.Hero").unwrap())
            },
            &["entity 1v1 /0.Hero `stats` was removed"],
        ),
        (
            |game| {
                game.world
                    .query_mut::<&mut Position>()
                    .with::<&Target>()
                    .into_iter()
                    .for_each(|at| at.x = 3.0 - at.x)
            },
            &[
                "entity 2v1 `position` differs in `x`",
                "entity 3v1 `position` differs in `x`",
            ],
        ),
        (
            |game| {
                game.world.despawn(game.find("/0.Hero").unwrap()).unwrap();
                game.world.spawn(());
            },
            &["entity 1v1 /0.Hero was removed", "entity 1v2 was added"],
        ),
    ];
    for (change, expected) in cases {
        let mut game = sample(false);
        let (first, checksum) = (game.timeline.current().unwrap(), game.timeline.checksum());
        change(&mut game);
        let second = game.record();
        let lines: Vec<String> = game
            .timeline
            .diff(first, second)
            .unwrap()
            .iter()
            .map(ToString::to_string)
            .collect();
        assert_eq!(lines, expected);
        assert_eq!(game.timeline.checksum() == checksum, expected.is_empty());
    }
}

#[test]
fn the_sync_check_names_the_component_that_unrecorded_state_spoils() {
    #[derive(Clone, Rewind)]
    struct Cooldown(u32);
    let run = |builder: hecs_rewind::RegistryBuilder| {
        let mut game = Game::with(builder.resource::<u64>("ticks"));
        game.spawn(None, "Troll", (at(0.0), Health(100), Cooldown(0)));
        let step = |world: &mut World, context: &Context<'_>, frame| {
            *context.get_mut::<u64>().unwrap() += 1;
            world.spawn((at(frame as f32),));
            for (health, cooldown) in world
                .query_mut::<(&mut Health, &mut Cooldown)>()
                .into_iter()
                .filter(|_| frame >= 20)
            {
                cooldown.0 += 1;
                health.0 += cooldown.0;
            }
        };
        let mut ticks = 0_u64;
        desync::check(
            &game.registry,
            &mut game.world,
            &Context::new().with_mut(&mut ticks),
            60,
            7,
            step,
        )
        .map(|()| ticks)
    };
    assert_eq!(
        run(builder().component_with("cooldown", Rule::<Cooldown>::unsaved())).unwrap(),
        60
    );
    let error = run(builder()).unwrap_err();
    assert!(
        error
            .to_string()
            .contains("/0.Troll `health` differs in `0`"),
        "{error}"
    );
    assert!(
        matches!(error, Error::Desync { frame: 20, differences, .. } if differences.len() == 1)
    );
}
