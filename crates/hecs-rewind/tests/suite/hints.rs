//! `Tracked` and `Still`: what they spare, and that rewinding stays exact with them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use hecs::{Entity, World};
use hecs_rewind::hints::{Still, Tracked};
use hecs_rewind::{Archive, Node, Registry, Rewind, Rule};
use serde::{Deserialize, Serialize};

use crate::common::*;

static READS: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];

/// Is compared through serde, and counts how often. Each test has its own counter.
#[derive(Clone, Deserialize)]
#[serde(transparent)]
struct Counted<const TEST: usize>(u32);

impl<const TEST: usize> Serialize for Counted<TEST> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        READS[TEST].fetch_add(1, Relaxed);
        self.0.serialize(serializer)
    }
}

fn reads_in<R>(test: usize, work: impl FnOnce() -> R) -> usize {
    let before = READS[test].load(Relaxed);
    work();
    READS[test].load(Relaxed) - before
}

#[test]
fn a_tracked_value_is_read_only_after_a_mutable_borrow() {
    #[derive(Clone, Serialize, Deserialize, Rewind)]
    struct Map {
        timer: u32,
        cells: Tracked<Vec<Counted<0>>>,
    }
    let mut game = Game::with(builder().component::<Map>("map"));
    let map = game.world.spawn((Map {
        timer: 0,
        cells: vec![Counted(0); 50].into(),
    },));
    let edit = |game: &mut Game, edit: fn(&mut Map)| {
        edit(game.world.query_one_mut::<&mut Map>(map).unwrap())
    };
    let first = game.record();

    edit(&mut game, |map| map.timer += 1);
    assert_eq!(reads_in(0, || game.record()), 0);
    assert_eq!(reads_in(0, || game.seek(first)), 0);

    edit(&mut game, |map| map.cells[3].0 = 0);
    assert!(reads_in(0, || game.record()) > 0);
    assert_eq!(
        reads_in(0, || game.record()),
        0,
        "a borrow that changed nothing is compared once"
    );

    edit(&mut game, |map| map.cells[3].0 = 7);
    let changed = game.record();
    edit(&mut game, |map| map.cells[3].0 = 8);
    for (frame, cell) in [(changed, 7), (first, 0), (changed, 7)] {
        game.seek(frame);
        assert_eq!(game.get::<Map>(map).unwrap().cells[3].0, cell);
        assert_eq!(reads_in(0, || game.seek(frame)), 0);
    }
}

#[test]
fn wrapping_a_field_or_a_component_keeps_its_saves_and_its_checksum() {
    #[derive(Clone, Serialize, Deserialize, Rewind)]
    struct Before {
        friends: Vec<Entity>,
        way: Vec<glam::Vec2>,
    }
    #[derive(Clone, Serialize, Deserialize, Rewind)]
    struct After {
        friends: Tracked<Vec<Entity>>,
        way: Tracked<Vec<glam::Vec2>>,
    }
    let mut old = Game::with(
        Registry::builder()
            .component::<Before>("plans")
            .component::<Position>("position"),
    );
    let friend = old.world.spawn((at(3.0),));
    let hero = old.world.spawn((Before {
        friends: vec![friend],
        way: vec![glam::Vec2::X],
    },));
    let bytes = old.save();

    let mut new = Game::with(
        Registry::builder()
            .component::<After>("plans")
            .component::<Tracked<Position>>("position"),
    );
    assert!(new.load(&bytes).exact);
    let plans = new.get::<After>(hero).unwrap();
    assert_eq!((plans.friends[0], plans.way[0]), (friend, glam::Vec2::X));
    assert_eq!(*new.get::<Tracked<Position>>(friend).unwrap(), at(3.0));
    assert_eq!(new.timeline.checksum(), old.timeline.checksum());
    assert!(old.load(&new.save()).exact);
}

#[test]
fn a_tracked_value_whose_clone_leaves_something_out_rewinds_through_keyframes() {
    #[derive(Serialize, Deserialize, Rewind)]
    struct Cached {
        value: u32,
        cache: u32,
    }
    impl Clone for Cached {
        fn clone(&self) -> Self {
            Self {
                value: self.value,
                cache: 0,
            }
        }
    }
    let mut game = Game::with(builder().component::<Tracked<Cached>>("cached"));
    let entity = game
        .world
        .spawn((Tracked::new(Cached { value: 0, cache: 5 }),));
    game.record();
    let first = game.timeline.checksum();
    game.set(entity, Tracked::new(Cached { value: 0, cache: 5 }));
    game.record();
    assert_eq!(game.timeline.checksum(), first);
    let frames: Vec<_> = (1..500)
        .map(|value| {
            game.set(
                entity,
                Tracked::new(Cached {
                    value,
                    cache: !value,
                }),
            );
            (game.record(), game.timeline.checksum(), value)
        })
        .collect();
    for &(frame, checksum, value) in frames.iter().step_by(97) {
        game.seek(frames[498].0);
        game.seek(frame);
        assert_eq!(game.timeline.checksum(), checksum);
        assert_eq!(game.get::<Tracked<Cached>>(entity).unwrap().value, value);
    }
}

fn rocks(world: &mut World, count: u32) -> Vec<Entity> {
    (0..count)
        .map(|number| world.spawn((at(number as f32), Health(number), Still)))
        .collect()
}

#[test]
fn records_and_seeks_read_only_a_slice_of_the_still_entities() {
    let mut game = Game::with(builder().component_with("counted", Rule::<Counted<1>>::serde()));
    let rocks: Vec<Entity> = (0..2000)
        .map(|number| game.world.spawn((Counted::<1>(number), Still)))
        .collect();
    let hero = game.world.spawn((Health(1),));
    let first = game.record();
    game.set(hero, Health(2));
    assert!((1..200).contains(&reads_in(1, || game.record())));
    assert_eq!(reads_in(1, || game.seek(first)), 0);
    assert_eq!(game.get(hero), Some(Health(1)));

    game.world.despawn(rocks[5]).unwrap();
    assert!(
        reads_in(1, || game.record()) >= 1999,
        "the rows have changed"
    );
}

#[test]
fn the_audit_finds_a_broken_promise_records_it_and_reports_it_once() {
    let mut game = Game::new();
    let rocks = rocks(&mut game.world, 10_000);
    let first = game.record();
    game.set(rocks[9_000], Health(1));
    game.set(rocks[9_999], at(-1.0));
    let mut found = Vec::new();
    for record in 0..256 {
        game.record();
        found.extend(game.timeline.take_broken_promises());
        assert!(
            record > 100 || found.is_empty(),
            "a record audits only a slice"
        );
    }
    let broken: Vec<_> = found.iter().map(|it| (it.entity, &*it.component)).collect();
    assert_eq!(
        broken,
        [(rocks[9_000], "health"), (rocks[9_999], "position")]
    );
    assert!(found[0].to_string().contains("\"health\" of entity 9000v1"));

    let last = game.record();
    for (frame, health) in [(first, 9_000), (last, 1)] {
        game.seek(frame);
        assert_eq!(game.get(rocks[9_000]), Some(Health(health)));
    }
}

#[test]
fn the_audit_reaches_the_last_archetype_though_the_first_keeps_changing_its_rows() {
    let mut game = Game::new();
    let rocks = rocks(&mut game.world, 2_000);
    let trees: Vec<Entity> = (0..100)
        .map(|_| game.world.spawn((Health(0), Still)))
        .collect();
    game.record();
    game.set(trees[99], Health(1));
    for (frame, &rock) in rocks[..100].iter().enumerate() {
        if frame % 10 == 0 {
            game.world.despawn(rock).unwrap();
        }
        game.record();
    }
    assert_eq!(game.timeline.take_broken_promises()[0].entity, trees[99]);
}

#[test]
fn a_load_that_the_timeline_is_not_told_of_breaks_no_promise() {
    let mut game = Game::new();
    let place = |game: &mut Game, health| {
        (0..500).for_each(|_| _ = game.world.spawn((Health(health), Still)));
    };
    let mut other = Game::new();
    place(&mut other, 2);
    let (bytes, loaded) = (other.save(), dump(&other.world));
    place(&mut game, 1);
    let (placed, first) = (dump(&game.world), game.record());
    let load = |game: &mut Game| {
        game.registry
            .load(&mut game.world, &Archive::open(&bytes).unwrap())
            .unwrap()
    };

    load(&mut game);
    game.seek(first);
    assert!(dump(&game.world) == placed);
    load(&mut game);
    let second = game.record();
    assert_eq!(game.timeline.take_broken_promises(), []);
    game.seek(first);
    game.seek(second);
    assert!(dump(&game.world) == loaded);
}

#[test]
fn what_cannot_be_compared_and_what_the_library_changes_break_no_promise() {
    let mut game = Game::with(builder().component_with("sprite", Rule::<Sprite>::cloned()));
    (0..300).for_each(|_| _ = game.spawn(None, "Rock", (Still,)));
    let tree = game.spawn(None, "Tree", (Still,));
    game.world.spawn((Sprite("rock"), Still));
    let first = game.record();
    game.spawn(Some(tree), "Apple", ());
    (0..20).for_each(|_| _ = game.record());
    assert_eq!(game.timeline.take_broken_promises(), []);
    game.seek(first);
    let apple = game.spawn(Some(tree), "Apple", ());
    assert_eq!(game.path(apple), "/0.Tree/0.Apple");
}

/// Gives a row to a new entity with the same id, and leaves every other entity where it was.
fn replace_in_row(world: &mut World, rock: Entity, health: u32) -> Entity {
    let rows = |world: &mut World| -> Vec<Entity> {
        world
            .query_mut::<Entity>()
            .with::<&Still>()
            .without::<&Burning>()
            .into_iter()
            .collect()
    };
    let before = rows(world);
    let last = *before.last().unwrap();
    world.despawn(rock).unwrap();
    let new = world.spawn((at(0.0), Health(health), Still));
    if rock != last {
        world.insert_one(last, Burning).unwrap();
        world.remove_one::<Burning>(last).unwrap();
    }
    assert!(
        rows(world)
            .iter()
            .map(|it| it.id())
            .eq(before.iter().map(|it| it.id()))
    );
    new
}

#[test]
fn a_still_entity_that_is_replaced_in_its_row_rewinds() {
    for row in [4_000, 4_999] {
        let mut game = Game::new();
        let old = rocks(&mut game.world, 5_000)[row];
        game.record();
        let (before, first) = (dump(&game.world), game.record());
        let new = replace_in_row(&mut game.world, old, 1);
        let (after, second) = (dump(&game.world), game.record());
        // This one is never recorded.
        replace_in_row(&mut game.world, new, 2);
        for (frame, expected) in [(second, &after), (first, &before), (second, &after)] {
            game.seek(frame);
            assert!(dump(&game.world) == *expected);
        }
        assert_eq!(game.timeline.take_broken_promises(), []);
    }
}

/// One frame's changes, all of which keep the promise.
fn play_among_rocks(world: &mut World, random: &mut Rng) {
    let moving: Vec<Entity> = world
        .query_mut::<Entity>()
        .without::<&Still>()
        .into_iter()
        .collect();
    for entity in moving {
        world.get::<&mut Health>(entity).unwrap().0 += 1;
        if random.u8(..6) == 0 {
            world.insert_one(entity, Still).unwrap();
            return;
        }
    }
    let rocks = world
        .query_mut::<Entity>()
        .with::<&Still>()
        .without::<&Burning>();
    let rock = random
        .choice(rocks.into_iter().collect::<Vec<_>>())
        .unwrap();
    match random.u8(..12) {
        0 => world.despawn(rock).unwrap(),
        1 => _ = self::rocks(world, 2),
        2 => _ = replace_in_row(world, rock, random.u32(..9)),
        3 => world.insert_one(rock, Burning).unwrap(),
        4 | 5 => _ = world.remove_one::<Still>(rock),
        _ => {}
    }
}

#[test]
fn random_play_among_still_entities_rewinds_exactly() {
    for seed in 0..4 {
        let (mut game, mut random) = (Game::new(), Rng::with_seed(seed));
        // From 256 rows on, a table's plain columns are patched and not moved.
        rocks(&mut game.world, 100 + 60 * seed as u32);
        let state = |world: &World| {
            (
                dump(world),
                world
                    .query::<Entity>()
                    .with::<&Still>()
                    .iter()
                    .collect::<Vec<_>>(),
            )
        };
        let mut frames = vec![(game.record(), state(&game.world))];
        for _ in 0..250 {
            play_among_rocks(&mut game.world, &mut random);
            if random.u8(..5) == 0 {
                let back = random.usize(..frames.len().min(12));
                let (frame, expected) = &frames[frames.len() - 1 - back];
                game.seek(*frame);
                assert!(state(&game.world) == *expected, "{frame} of seed {seed}");
            } else {
                let frame = game.record();
                frames.truncate(frame.number() as usize);
                frames.push((frame, state(&game.world)));
            }
        }
        assert_eq!(game.timeline.take_broken_promises(), []);
    }
}

#[test]
fn the_marker_is_saved_and_a_game_without_it_writes_nothing_about_it() {
    let mut game = Game::with(builder().prefab("boulder", |(): &(), _| {
        Ok(Node::new("Boulder", (Health(1), Still)))
    }));
    let rock = game.instantiate(None, "boulder", ());
    let with = game.save();
    game.world.remove_one::<Still>(rock).unwrap();
    let without = game.save();
    let names_the_marker = |bytes: &[u8]| bytes.windows(12).any(|it| it == b"rewind:still");
    assert!(names_the_marker(&with) && !names_the_marker(&Game::new().save()));
    for (bytes, is_still) in [(with, true), (without, false)] {
        let mut world = World::new();
        assert!(
            game.registry
                .load(&mut world, &Archive::open(&bytes).unwrap())
                .unwrap()
                .exact
        );
        assert_eq!(world.satisfies::<&Still>(rock), is_still);
    }
}

#[test]
fn a_patch_can_make_placed_objects_still() {
    let mut old = Game::new();
    let rocks = [1, 2].map(|health| old.world.spawn((Health(health),)));
    old.mark_placed();
    old.set(rocks[0], Health(9));
    let mut new = Game::new();
    let rocks = [1, 2].map(|health| new.world.spawn((Health(health), Still)));
    new.mark_placed();
    assert_eq!(new.load(&old.save()).matched.len(), 2);
    assert_eq!(rocks.map(|it| new.get::<Health>(it).unwrap().0), [9, 2]);
    assert_eq!(new.count::<Still>(), 2);
}
