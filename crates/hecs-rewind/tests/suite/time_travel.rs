//! Branches, checkpoints, amending and recall, case by case. `model/time_travel.rs` mixes them at random.

use hecs::Entity;
use hecs_rewind::hints::Still;
use hecs_rewind::{Archive, Capacity, Context, Error, Frame, Timeless, Timeline};

use crate::common::*;

fn game(capacity: Capacity) -> Game {
    let mut game = Game::new();
    game.timeline = Timeline::new(&game.registry, capacity);
    game.timeline.keep_branches(true);
    game
}

/// Plays so many frames from an earlier one, and returns the last.
fn play_from(game: &mut Game, from: Frame, counter: Entity, values: std::ops::Range<u32>) -> Frame {
    game.seek(from);
    values
        .map(|value| {
            game.set(counter, Health(value));
            game.timeline.emit(value);
            game.record()
        })
        .last()
        .unwrap()
}

fn numbers(events: hecs_rewind::events::Events) -> Vec<u32> {
    events.of().map(|(_, it)| *it).collect()
}

#[test]
fn the_least_recently_visited_branch_goes_first_and_its_events_are_cancelled() {
    let mut game = game(Capacity::frames(12));
    let (counter, fork) = (game.world.spawn(()), game.record());
    let [a, b, c] = [10, 20, 30].map(|first| play_from(&mut game, fork, counter, first..first + 3));
    let changes = game.seek(a);
    assert_eq!(
        (numbers(changes.undone), numbers(changes.redone)),
        (vec![32, 31, 30], vec![10, 11, 12])
    );
    assert_eq!(numbers(game.timeline.events()), [10, 11, 12]);

    play_from(&mut game, fork, counter, 40..45);
    assert_eq!(
        [a, b, c].map(|it| game.timeline.is_kept(it)),
        [true, false, true]
    );
    assert_eq!(numbers(game.timeline.take_cancelled()), [22, 21, 20]);
    assert!(
        game.timeline.drop_branch(c)
            && !game.timeline.is_kept(c)
            && game.timeline.branches().len() == 1
    );
}

#[test]
fn one_handle_on_two_branches_is_two_entities() {
    let mut game = game(Capacity::frames(60));
    let (camera, fork) = (game.world.spawn((Timeless, Target(None))), game.record());
    let (wolf, with_wolf) = (game.world.spawn((Health(1), Sprite("wolf"))), game.record());
    game.seek(fork);
    let (bear, with_bear) = (game.world.spawn((Health(2), Sprite("bear"))), game.record());
    game.set(camera, Target(Some(bear)));
    assert_eq!(wolf, bear);

    let changes = game.seek(with_wolf);
    assert_eq!(
        (changes.removed, changes.revived, game.get::<Sprite>(wolf)),
        (vec![bear], vec![wolf], None)
    );
    game.seek(with_wolf);
    assert!(
        !game
            .world
            .contains(game.get::<Target>(camera).unwrap().0.unwrap())
    );
    game.seek(with_bear);
    assert_eq!(game.get(camera), Some(Target(Some(bear))));
}

#[test]
fn a_checkpoint_keeps_the_level_and_costs_only_what_has_changed() {
    let mut game = game(Capacity::frames(5));
    let walls: Vec<Entity> = game
        .world
        .spawn_batch((0..5000).map(|x| (at(x as f32), Sprite("wall"))))
        .collect();
    let (counter, start) = (game.world.spawn(()), game.record());
    game.timeline.pin(start).unwrap();
    let (later, before) = (
        play_from(&mut game, start, counter, 0..20),
        game.timeline.bytes(),
    );
    game.timeline.pin(later).unwrap();
    assert!(game.timeline.bytes() - before < 5000);

    play_from(&mut game, later, counter, 20..40);
    for (frame, health) in [(start, None), (later, Some(Health(19))), (start, None)] {
        assert!(game.seek(frame).revived.is_empty());
        assert_eq!(
            (game.get(counter), game.get(walls[7])),
            (health, Some(Sprite("wall")))
        );
        play_from(&mut game, frame, counter, 50..70);
    }
    assert!(game.timeline.unpin(later) && !game.timeline.is_kept(later));
}

#[test]
fn a_checkpoint_that_the_limit_has_no_room_for_is_refused() {
    let mut game = game(Capacity::bytes(1 << 20));
    game.world.extend((0..10_000).map(|x| (at(x as f32),)));
    let results = [(); 20].map(|()| {
        game.world
            .query_mut::<&mut Position>()
            .into_iter()
            .for_each(|it| it.y += 1.0);
        let frame = game.record();
        let pinned = game.timeline.pin(frame);
        assert!(
            game.timeline.bytes() <= 1 << 20,
            "{:?} {pinned:?}",
            game.timeline.usage()
        );
        pinned
    });
    assert!(results[0].is_ok() && matches!(results[19], Err(Error::NoRoomForCheckpoint { .. })));
}

#[test]
fn a_recall_takes_the_children_of_then_and_now_and_is_rewound_as_any_change() {
    let mut game = Game::new();
    let chest = game.spawn(None, "Chest", (Health(9), Still));
    let (gem, coin) = (
        game.spawn(Some(chest), "Gem", (Health(1),)),
        game.spawn(None, "Coin", (Health(2),)),
    );
    let (hero, then) = (
        game.spawn(None, "Hero", (Target(Some(gem)),)),
        game.record(),
    );
    game.world.despawn(gem).unwrap();
    game.world.remove_one::<Still>(chest).unwrap();
    game.world.insert(chest, (Health(0), Burning)).unwrap();
    game.scene
        .set_parent(&mut game.world, coin, Some(chest))
        .unwrap();
    let (flame, now) = (game.spawn(Some(chest), "Flame", ()), game.record());
    assert_eq!(flame.id(), gem.id());

    let recalled = game
        .timeline
        .recall(&mut game.world, &[chest], then)
        .unwrap();
    let new_gem = game.find("/0.Chest/0.Gem").unwrap();
    assert_eq!(
        (recalled.removed, recalled.moved),
        (vec![flame], vec![(gem, new_gem)])
    );
    assert_eq!(
        (game.get(chest), game.count::<Burning>()),
        (Some(Health(9)), 0)
    );
    assert_eq!(
        (game.scene.children(&game.world, chest), game.get(hero)),
        (vec![new_gem], Some(Target(Some(new_gem))))
    );
    let second_flame = game.spawn(Some(chest), "Flame", ());
    assert_eq!(game.path(second_flame), "/0.Chest/1.Flame");

    game.record();
    game.seek(now);
    assert!(
        game.world.contains(flame)
            && game.find("/0.Chest/0.Gem").is_none()
            && game.timeline.take_broken_promises().is_empty()
    );
}

#[test]
fn a_second_recall_makes_no_copy_and_dead_targets_are_reported() {
    let mut game = Game::new();
    let prey = game.world.spawn(());
    let (wolf, then) = (
        game.world.spawn((Health(5), Target(Some(prey)))),
        game.record(),
    );
    game.world.despawn(wolf).unwrap();
    assert_eq!(
        game.timeline
            .recall(&mut game.world, &[wolf], then)
            .unwrap()
            .revived,
        [wolf]
    );
    game.record();
    assert!(!game.seek(then).crossed_clear);

    [prey, wolf]
        .into_iter()
        .for_each(|it| game.world.despawn(it).unwrap());
    let stranger = game.world.spawn((Health(1),));
    let recalled = game
        .timeline
        .recall(&mut game.world, &[wolf], then)
        .unwrap();
    let new_wolf = recalled.revived[0];
    assert_eq!(
        (recalled.dangling, game.get(stranger)),
        (vec![(new_wolf, prey)], Some(Health(1)))
    );
    for handle in [wolf, new_wolf] {
        game.record();
        assert_eq!(
            game.timeline
                .recall(&mut game.world, &[handle], then)
                .unwrap()
                .restored,
            [new_wolf]
        );
    }
}

#[test]
fn what_cannot_be_recalled_is_an_error_that_changes_nothing() {
    let mut game = game(Capacity::frames(2));
    let (rock, camera) = (
        game.world.spawn((Health(1),)),
        game.world.spawn((Timeless,)),
    );
    let (gone, _, kept) = (game.record(), game.record(), game.record());
    game.set(rock, Health(2));
    let before = dump(&game.world);
    assert!(matches!(
        game.timeline.recall(&mut game.world, &[rock], gone),
        Err(Error::FrameNotKept { .. })
    ));
    assert!(matches!(
        game.timeline.pin(gone),
        Err(Error::FrameNotKept { .. })
    ));
    for other in [camera, Entity::DANGLING] {
        assert!(matches!(
            game.timeline.recall(&mut game.world, &[rock, other], kept),
            Err(Error::CannotRecall { .. })
        ));
    }
    assert_eq!(dump(&game.world), before);
}

#[test]
fn undoing_a_load_keeps_the_level_and_brings_back_what_the_load_removed() {
    let mut game = Game::new();
    let wall = game.spawn(None, "Wall", (Health(9), Sprite("wall")));
    game.mark_placed();
    let bytes = game.save();
    game.set(wall, Health(1));
    let (rat, before) = (game.world.spawn((Health(3),)), game.record());
    game.timeline
        .load_as_step(
            &mut game.world,
            &Archive::open(&bytes).unwrap(),
            &Context::new(),
        )
        .unwrap();
    let bat = game.world.spawn((Health(4), Sprite("bat")));
    game.record();

    let changes = game.seek(before);
    assert_eq!(
        (changes.removed, changes.revived, changes.crossed_clear),
        (vec![bat], vec![rat], false)
    );
    assert_eq!(
        (game.get(wall), game.get(wall), game.get::<Sprite>(rat)),
        (Some(Health(1)), Some(Sprite("wall")), None)
    );
}

#[test]
fn a_record_with_no_change_keeps_the_future_and_an_amended_frame_keeps_its_events() {
    let mut game = Game::new();
    let (counter, start) = (game.world.spawn(()), game.record());
    let last = play_from(&mut game, start, counter, 0..3);
    game.timeline.seek_by(&mut game.world, -1).unwrap();
    assert_eq!(
        game.timeline
            .record_if_changed(&mut game.world, &Context::new())
            .unwrap(),
        None
    );
    assert!(game.timeline.is_kept(last));

    game.timeline.emit(7_u32);
    let amended = game.timeline.amend(&mut game.world).unwrap();
    assert_eq!(game.timeline.kept(), Some(start..=amended));
    assert_eq!(
        Vec::from_iter(game.timeline.events().of::<u32>()),
        [(1, &0), (2, &1), (2, &7)]
    );
    assert_eq!(numbers(game.timeline.take_cancelled()), [2]);
}

#[test]
fn a_full_line_is_kept_when_the_game_leaves_it_for_a_checkpoint() {
    let mut game = game(Capacity::frames(20));
    let (counter, start) = (game.world.spawn(()), game.record());
    game.timeline.pin(start).unwrap();
    let last = play_from(&mut game, start, counter, 0..50);
    play_from(&mut game, start, counter, 70..75);
    assert_eq!(game.timeline.branches()[0].first.number(), 37);
    game.seek(last);
    assert_eq!(game.get(counter), Some(Health(49)));
}

#[test]
fn a_recall_from_another_branch_can_be_repeated_and_its_paths_are_not_given_out_again() {
    let mut game = game(Capacity::frames(20));
    game.spawn(None, "Floor", ());
    let fork = game.record();
    let (bat, nest) = (game.world.spawn((Health(1),)), game.spawn(None, "Nest", ()));
    let (egg, then) = (game.spawn(Some(nest), "Egg", ()), game.record());
    game.seek(fork);
    game.record();
    let revived = game
        .timeline
        .recall(&mut game.world, &[bat, egg], then)
        .unwrap()
        .revived;
    assert_eq!(
        game.timeline
            .recall(&mut game.world, &revived, then)
            .unwrap()
            .restored,
        revived
    );
    let nest = game.spawn(None, "Nest", ());
    assert_eq!(game.path(nest), "/1.Nest");
}
