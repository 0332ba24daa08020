//! The less common parts of hecs, and of GGRS.

use hecs::{ChangeTracker, Entity, World};
use hecs_rewind::{Parent, RegistryBuilder};

use crate::common::{Burning, Game, Health, Sprite, builder};

#[test]
fn spawn_at_is_no_clear_once_it_is_allowed_and_is_reported_until_then() {
    for is_allowed in [true, false] {
        let builder = builder().ignore::<Sprite>();
        let mut game = Game::with(if is_allowed {
            builder.allow_spawn_at()
        } else {
            builder
        });
        let [bystander, hero] =
            ["rock", "hero"].map(|name| game.world.spawn((Health(1), Sprite(name))));
        game.world.despawn(hero).unwrap();
        let dead = game.record();
        game.world.spawn_at(hero, (Health(5),));
        let alive = game.record();
        assert_eq!(game.seek(dead).crossed_clear, !is_allowed);
        assert_eq!(game.world.satisfies::<&Sprite>(bystander), is_allowed);
        assert!(!game.world.contains(hero));
        game.seek(alive);
        assert_eq!(game.world.get::<&Health>(hero).unwrap().0, 5);
    }
}

#[test]
fn an_object_that_comes_back_through_take_is_found_by_path_and_by_parent() {
    let (mut game, mut parked) = (Game::new(), World::new());
    let hero = game.spawn(None, "Hero", ());
    let mut sword = game.spawn(Some(hero), "Sword", ());
    let path = game.scene.path(&game.world, sword).unwrap();
    for is_looked_for_meanwhile in [false, true] {
        assert_eq!(game.scene.find(&game.world, &path), Some(sword));
        let away = parked.spawn(game.world.take(sword).unwrap());
        if is_looked_for_meanwhile {
            game.record();
            assert_eq!(
                (
                    game.scene.find(&game.world, &path),
                    game.scene.children(&game.world, hero)
                ),
                (None, vec![])
            );
        }
        sword = game.world.spawn(parked.take(away).unwrap());
        game.record();
        assert!(game.world.satisfies::<&Parent>(sword));
        assert_eq!(game.scene.children(&game.world, hero), [sword]);
        assert_eq!(game.scene.find(&game.world, &path), Some(sword));
    }
}

/// What a game sees in one frame: the order of a query, and what its tracker finds added, changed and removed.
fn seen(world: &mut World, tracker: &mut ChangeTracker<Health>) -> [Vec<Entity>; 4] {
    let order = world.query_mut::<Entity>().into_iter().collect();
    let mut changes = tracker.track(world);
    let added = changes.added().map(|it| it.0).collect();
    let changed = changes.changed().map(|it| it.0).collect();
    [
        order,
        added,
        changed,
        changes.removed().map(|it| it.0).collect(),
    ]
}

fn tracked(builder: RegistryBuilder) -> (Game, ChangeTracker<Health>, Vec<Entity>) {
    let (mut game, mut tracker) = (Game::with(builder), ChangeTracker::new());
    let mut all: Vec<Entity> = (0..5)
        .map(|health| game.world.spawn((Health(health),)))
        .collect();
    all.push(game.world.spawn((Burning,)));
    seen(&mut game.world, &mut tracker);
    (game, tracker, all)
}

#[test]
fn a_change_tracker_sees_the_same_after_a_seek_and_after_a_load() {
    let (mut game, mut tracker, all) = tracked(builder().change_tracker(Health(0)));
    let (bytes, start) = (game.save(), game.record());
    let mut play = |game: &mut Game| {
        game.world.despawn(all[1]).unwrap();
        game.world.get::<&mut Health>(all[2]).unwrap().0 += 1;
        game.world.remove_one::<Health>(all[3]).unwrap();
        game.world.insert_one(all[5], Health(9)).unwrap();
        (seen(&mut game.world, &mut tracker), game.record()).0
    };
    let first = play(&mut game);
    assert_eq!(first[1..], [[all[5]], [all[2]], [all[3]]]);
    assert_eq!(game.seek(start).without_waived, []);
    assert_eq!(play(&mut game), first);
    game.load(&bytes);
    assert_eq!(play(&mut game), first);
    assert_eq!(game.registry.undeclared(&game.world), []);
}

#[test]
fn a_tracker_that_is_only_waived_shows_in_the_changes() {
    let (mut game, _, all) = tracked(builder().waive(|world| {
        world.spawn((Health(0),));
        ChangeTracker::<Health>::new().track(world);
    }));
    let start = game.record();
    game.world.despawn(all[1]).unwrap();
    assert_eq!(game.seek(start).without_waived, [all[1]]);
}

#[test]
fn a_forgotten_type_is_named_once_and_the_world_stays_as_it_was() {
    let mut game = Game::new();
    let all: Vec<Entity> = (0..4)
        .map(|health| game.world.spawn((Health(health), Sprite("a"))))
        .collect();
    game.world.spawn((Sprite("b"),));
    game.world.despawn(all[0]).unwrap();
    let state = |world: &World| {
        let order: Vec<Entity> = world.query::<Entity>().iter().collect();
        (
            order,
            world.freelist().collect::<Vec<_>>(),
            world.archetypes().len(),
        )
    };
    let before = state(&game.world);
    let found = game.registry.undeclared_types(&mut game.world);
    let names: Vec<Option<&str>> = found.iter().map(|it| it.name.as_deref()).collect();
    assert_eq!(
        names,
        [cfg!(debug_assertions).then_some("suite::common::Sprite")]
    );
    assert_eq!(state(&game.world), before);
}

#[cfg(feature = "ggrs")]
#[test]
fn a_session_that_never_asks_for_a_save_numbers_its_frames_as_any_other() {
    use hecs_rewind::ggrs::{Rollback, Served};

    struct Setup;

    impl ggrs::Config for Setup {
        type Input = u8;
        type InputPredictor = ggrs::PredictRepeatLast;
        type State = hecs_rewind::Frame;
        type Address = ();
    }

    let [unsaved, saved] = [0, 2].map(|distance| {
        let session = ggrs::SessionBuilder::<Setup>::new()
            .with_num_players(1)
            .unwrap();
        let mut session = session
            .with_check_distance(distance)
            .start_synctest_session()
            .unwrap();
        let (mut game, mut rollback) = (Game::new(), Rollback::new());
        let runner = game.world.spawn((Health(0),));
        for _ in 0..5 {
            session.add_local_input(0, 1).unwrap();
            for request in session.advance_frame().unwrap() {
                let served = rollback.serve(
                    request,
                    &mut game.timeline,
                    &mut game.world,
                    &hecs_rewind::Context::new(),
                );
                if let Served::Advance(_) = served.unwrap() {
                    game.world.get::<&mut Health>(runner).unwrap().0 += 1;
                }
            }
        }
        let trail = game
            .timeline
            .trail::<Health>(runner, game.timeline.kept().unwrap())
            .unwrap();
        trail
            .into_iter()
            .map(|(frame, health)| (frame.number(), health.0))
            .collect::<Vec<_>>()
    });
    assert_eq!(saved, [(0, 0), (1, 1), (2, 2), (3, 3), (4, 4)]);
    assert_eq!(unsaved, saved);
}
