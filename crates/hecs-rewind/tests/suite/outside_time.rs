//! Timeless entities, values that do not rewind, state outside the world, and hooks.

use hecs::{Entity, World};
use hecs_rewind::{AlwaysSaved, Archive, Context, Error, Parent, Rewind, Rule, Timeless};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, Rewind)]
struct Deaths(u32);

#[test]
fn a_camera_that_took_a_dead_entitys_id_moves_and_references_follow() {
    #[derive(Clone, Serialize, Deserialize, Rewind)]
    struct Viewer(Entity);
    let mut game =
        Game::with(builder().component_with("viewer", Rule::<Viewer>::new().without_rewind()));
    let (hero, victim) = (
        game.world.spawn((Target(None),)),
        game.world.spawn((Health(5),)),
    );
    let before = game.record();
    game.world.despawn(victim).unwrap();
    let camera = game.world.spawn((Timeless, at(7.0), Sprite("lens")));
    assert_eq!(camera.id(), victim.id());
    let menu = game.world.spawn((Timeless, Target(Some(camera))));
    game.world
        .insert(hero, (Target(Some(camera)), Viewer(camera)))
        .unwrap();
    let after = game.record();

    let changes = game.seek(before);
    let [(old, moved)] = changes.moved[..] else {
        panic!("{changes:?}")
    };
    assert_eq!(
        (old, game.get(victim), game.world.contains(camera)),
        (camera, Some(Health(5)), false)
    );
    assert_eq!(
        (game.get(moved), game.get(moved)),
        (Some(at(7.0)), Some(Sprite("lens")))
    );
    assert_eq!(
        (game.get(menu), game.get::<Viewer>(hero).unwrap().0),
        (Some(Target(Some(moved))), moved)
    );

    assert_eq!(game.seek(after).moved, []);
    assert_eq!(game.get(hero), Some(Target(Some(moved))));
    assert_eq!(game.seek(before).moved, []);
}

#[test]
fn timeless_entities_that_keep_moving_do_not_use_up_ids() {
    let mut game = Game::new();
    let victim = game.world.spawn((Health(1),));
    let mut frame = game.record();
    for _ in 0..200 {
        game.world.despawn(victim).unwrap();
        game.world.spawn((Timeless,));
        let [(_, spark)] = game.seek(frame).moved[..] else {
            panic!()
        };
        game.world.despawn(spark).unwrap();
        frame = game.record();
    }
    assert!(game.world.freelist().len() < 70);
}

#[test]
fn a_timeless_entity_does_not_keep_a_handle_that_was_used_on_the_way_forward() {
    let mut game = Game::new();
    let start = game.record();
    let arrow = game.world.spawn((Health(1),));
    let flying = game.record();
    game.world.despawn(arrow).unwrap();
    let landed = game.record();
    game.seek(start);
    assert_eq!(game.world.spawn((Timeless,)), arrow);
    assert_eq!(game.seek(landed).moved.len(), 1);
    game.record();
    game.seek(flying);
    assert_eq!(
        (game.get(arrow), game.count::<Timeless>()),
        (Some(Health(1)), 1)
    );
}

#[test]
fn a_timeless_entity_spawned_in_the_past_is_not_overwritten_by_the_future() {
    let mut game = Game::new();
    let start = game.record();
    let arrow = game.world.spawn((Health(1),));
    let later = game.record();
    game.seek(start);
    assert_eq!(game.world.spawn((Timeless, Health(50))), arrow);
    game.seek(start);
    let moved = game.seek(later).moved[0].1;
    assert_eq!(
        (game.get(arrow), game.get(moved)),
        (Some(Health(1)), Some(Health(50)))
    );
}

#[test]
fn a_timeless_child_whose_parent_is_rewound_away_is_detached() {
    let mut game = Game::new();
    game.spawn(None, "Level", ());
    let start = game.record();
    let torch = game.spawn(None, "Torch", ());
    let spark = game.spawn(Some(torch), "Spark", (Timeless,));
    game.record();
    assert_eq!(game.seek(start).orphaned, [spark]);
    assert_eq!(game.spawn(None, "Torch", ()), torch);
    assert_eq!(
        (
            game.count::<Parent>(),
            game.scene.children(&game.world, torch)
        ),
        (0, vec![])
    );
    let second = game.spawn(Some(torch), "Spark", ());
    assert_eq!(
        (game.find("/0.Torch/0.Spark"), game.find("/0.Torch/1.Spark")),
        (Some(spark), Some(second))
    );
}

#[test]
fn an_entity_can_change_sides_during_play() {
    let mut game = Game::new();
    let unborn = game.record();
    let key = game.world.spawn((at(0.0),));
    let mortal = game.record();
    game.world.insert(key, (Timeless, at(1.0))).unwrap();
    let timeless = game.record();
    for frame in [mortal, unborn, mortal, timeless] {
        game.seek(frame);
        assert_eq!(
            (game.get(key), game.count::<Position>()),
            (Some(at(1.0)), 1)
        );
    }

    game.world.remove_one::<Timeless>(key).unwrap();
    game.set(key, at(2.0));
    game.record();
    game.seek(timeless);
    assert_eq!(
        game.get(key),
        Some(at(2.0)),
        "nothing was recorded of it in that frame"
    );
    game.seek(mortal);
    assert_eq!(game.get(key), Some(at(0.0)));
    assert_eq!(game.seek(unborn).removed, [key]);
}

#[test]
fn a_timeless_puzzle_piece_can_be_saved_while_a_menu_is_left_alone() {
    let level = || {
        let mut game = Game::new();
        let piece = game.spawn(
            None,
            "Piece",
            (Timeless, AlwaysSaved, at(0.0), Sprite("piece")),
        );
        let menu = game.world.spawn((Timeless, at(0.0)));
        game.mark_placed();
        (game, piece, menu)
    };
    let (mut game, piece, menu) = level();
    let start = game.record();
    game.set(piece, at(5.0));
    game.set(menu, at(5.0));
    game.seek(start);
    let bytes = game.timeline.save().unwrap().to_bytes().unwrap();
    let mut later = level().0;
    assert!(later.load(&bytes).exact);
    assert_eq!(
        (later.get(piece), later.get(menu), later.count::<Sprite>()),
        (Some(at(5.0)), Some(at(0.0)), 1)
    );
    let mut empty = Game::new();
    empty.load(&bytes);
    assert_eq!(
        (empty.of("/0.Piece"), empty.count::<Position>()),
        (Some(Timeless), 1)
    );
}

#[test]
fn a_load_points_a_cameras_reference_at_the_replacement_or_at_nothing() {
    let mut game = Game::new();
    let saved = game.spawn(None, "Hero", ());
    let bytes = game.save();
    game.world.despawn(saved).unwrap();
    let mut later = Game::new();
    let (ghost, hero) = (
        later.spawn(None, "Ghost", ()),
        later.spawn(None, "Hero", ()),
    );
    let cameras = [hero, ghost].map(|target| later.world.spawn((Timeless, Target(Some(target)))));
    later.load(&bytes);
    assert_eq!(
        (ghost, later.get(cameras[0])),
        (saved, Some(Target(Some(saved))))
    );
    assert!(
        !later
            .world
            .contains(later.get::<Target>(cameras[1]).unwrap().0.unwrap())
    );
}

#[test]
fn a_component_can_be_saved_but_not_rewound_or_rewound_but_not_saved() {
    #[derive(Clone, Copy, Debug, PartialEq, Rewind)]
    struct Flash(u8);
    let level = || {
        let builder = builder().component_with("deaths", Rule::<Deaths>::new().without_rewind());
        let mut game = Game::with(builder.component_with("flash", Rule::<Flash>::unsaved()));
        let hero = game.world.spawn((Deaths(0), Flash(0)));
        game.mark_placed();
        (game, hero)
    };
    let (mut game, hero) = level();
    game.set(hero, Flash(1));
    let frame = game.record();
    game.world.insert(hero, (Deaths(3), Flash(2))).unwrap();
    game.record();
    game.seek(frame);
    assert_eq!(
        (game.get(hero), game.get(hero)),
        (Some(Deaths(3)), Some(Flash(1)))
    );
    let mut later = level().0;
    later.load(&game.timeline.save().unwrap().to_bytes().unwrap());
    assert_eq!(
        (later.get(hero), later.get(hero)),
        (Some(Deaths(3)), Some(Flash(0)))
    );
}

#[test]
fn a_generator_a_clock_and_a_score_rewind_and_save_with_the_world() {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Rewind)]
    struct Score(u32, Option<Entity>);
    let builder = || {
        let builder = builder()
            .resource::<Score>("score")
            .resource::<std::time::Duration>("clock");
        builder
            .resource_with("deaths", Rule::<Deaths>::new().without_rewind())
            .resource_with("rng", Rule::<fastrand::Rng>::cloned())
    };
    let mut game = Game::with(builder());
    let leader = game.spawn(None, "Leader", ());
    let mut state = (
        fastrand::Rng::with_seed(1),
        std::time::Duration::from_secs(1),
        Score(10, Some(leader)),
        Deaths(0),
    );
    macro_rules! context {
        () => {
            &Context::new()
                .with_mut(&mut state.0)
                .with_mut(&mut state.1)
                .with_mut(&mut state.2)
                .with_mut(&mut state.3)
        };
    }
    let frame = game
        .timeline
        .record_with(&mut game.world, context!())
        .unwrap();
    let roll = state.0.u64(..);
    (state.1, state.2, state.3) = (Default::default(), Score(0, None), Deaths(1));
    game.timeline
        .record_with(&mut game.world, context!())
        .unwrap();
    assert!(matches!(
        game.timeline.seek(&mut game.world, frame),
        Err(Error::MissingContext { mutable: true, .. })
    ));
    game.timeline
        .seek_with(&mut game.world, frame, context!())
        .unwrap();
    assert_eq!(
        (state.0.u64(..), state.1.as_secs(), &state.2, state.3),
        (roll, 1, &Score(10, Some(leader)), Deaths(1))
    );

    let bytes = game.timeline.save().unwrap().to_bytes().unwrap();
    (state.1, state.2, state.3) = (Default::default(), Score(0, None), Deaths(0));
    let mut later = Game::with(builder());
    later.world.spawn_batch([(Timeless,); 4]);
    later
        .timeline
        .load_with(
            &mut later.world,
            &Archive::open(&bytes).unwrap(),
            context!(),
        )
        .unwrap();
    assert_eq!(
        (state.1.as_secs(), state.2, state.3),
        (1, Score(10, later.find("/0.Leader")), Deaths(1))
    );
}

#[test]
#[should_panic(expected = "the context has no `u32`")]
fn the_short_record_will_not_leave_out_a_resource() {
    Game::with(builder().resource::<u32>("score")).record();
}

#[test]
fn hooks_run_in_order_with_the_context_on_a_seek_and_on_a_load() {
    fn note(context: &Context<'_>, what: &str, health: Option<Health>) {
        context.get_mut::<Vec<String>>().unwrap().push(format!(
            "{what} {health:?} {}",
            context.get::<u8>().unwrap()
        ));
    }
    let health = |world: &World, entity| world.get::<&Health>(entity).ok().map(|health| *health);
    let builder = builder()
        .resource::<u8>("round")
        .before_remove(move |world, entity, context| note(context, "remove", health(world, entity)))
        .after_revive(move |world, entity, context| note(context, "revive", health(world, entity)))
        .after_restore(|_, context| note(context, "done", None));
    let mut game = Game::with(builder);
    let (mut log, mut round) = (Vec::<String>::new(), 1_u8);
    let old = game.world.spawn((Health(1),));
    let frame = game
        .timeline
        .record_with(&mut game.world, &Context::new().with(&round))
        .unwrap();
    let bytes = game.timeline.save().unwrap().to_bytes().unwrap();
    for loads in [false, true] {
        game.world.despawn(old).unwrap();
        game.world.spawn((Health(2),));
        round = 2;
        let context = Context::new().with_mut(&mut log).with_mut(&mut round);
        match loads {
            false => drop(
                game.timeline
                    .seek_with(&mut game.world, frame, &context)
                    .unwrap(),
            ),
            true => drop(
                game.timeline
                    .load_with(&mut game.world, &Archive::open(&bytes).unwrap(), &context)
                    .unwrap(),
            ),
        }
        assert_eq!(
            std::mem::take(&mut log),
            [
                "remove Some(Health(2)) 2",
                "revive Some(Health(1)) 1",
                "done None 1"
            ]
        );
    }
}

#[test]
fn a_moved_entity_is_not_doubled_by_a_frame_in_which_it_was_not_timeless_yet() {
    let mut game = Game::new();
    let first = game.world.spawn(());
    let before = game.record();
    game.world.despawn(first).unwrap();
    let piece = game.world.spawn((Health(7),));
    let fan = game.world.spawn((Target(Some(piece)),));
    let mortal = game.record();
    game.set(piece, Timeless);
    game.record();
    let moved = game.seek(before).moved[0].1;
    game.seek(mortal);
    assert_eq!(
        (game.count::<Health>(), game.get(fan)),
        (1, Some(Target(Some(moved))))
    );

    game.seek(before);
    game.world.despawn(first).unwrap();
    assert_eq!(game.world.spawn((Burning,)), piece);
    let other_branch = game.record();
    game.seek(before);
    assert_eq!(game.seek(other_branch).revived, [piece]);
}

#[test]
fn a_reference_follows_a_move_from_an_entity_that_has_changed_sides() {
    let mut game = Game::new();
    let (victim, holder) = (game.world.spawn(()), game.world.spawn((Timeless,)));
    let frame = game.record();
    game.world.despawn(victim).unwrap();
    let camera = game.world.spawn((Timeless,));
    game.world
        .exchange_one::<Timeless, _>(holder, Target(Some(camera)))
        .unwrap();
    let moved = game.seek(frame).moved[0].1;
    assert_eq!(game.get(holder), Some(Target(Some(moved))));
}
