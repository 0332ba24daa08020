use hecs::World;
use hecs_rewind::{Capacity, End, Error, Registry, Rewind, Rule, Timeline};

use crate::common::*;

#[test]
fn a_despawned_entity_comes_back_under_its_own_handle_though_its_id_was_reused() {
    let mut game = Game::new();
    let b = game.world.spawn((Health(5),));
    let a = game.world.spawn((Target(Some(b)),));
    let frame = game.record();
    game.world.despawn(b).unwrap();
    let stranger = game.world.spawn((Health(9),));
    assert_eq!(stranger.id(), b.id());
    game.record();

    let changes = game.seek(frame);
    assert_eq!(
        (changes.revived, changes.removed),
        (vec![b], vec![stranger])
    );
    assert_eq!(
        (game.get(a), game.get(b)),
        (Some(Target(Some(b))), Some(Health(5)))
    );
    assert!(!game.world.contains(stranger));
}

#[test]
fn path_and_spawn_metadata_survive_repeated_deaths_rewinds_and_a_load() {
    let mut game = Game::new();
    let goblin = game.instantiate(None, "goblin", 30_u32);
    let check = |game: &Game| {
        assert_eq!(
            (
                game.find("/0.Goblin"),
                game.scene.prefab(&game.world, goblin)
            ),
            (Some(goblin), Some("goblin"))
        );
        assert_eq!(game.get(goblin), Some(Sprite("goblin")));
    };
    for health in [20, 10] {
        game.set(goblin, Health(health));
        let frame = game.record();
        game.world.despawn(goblin).unwrap();
        game.record();
        assert_eq!(game.find("/0.Goblin"), None);
        game.seek(frame);
        check(&game);
    }
    let bytes = game.timeline.save().unwrap().to_bytes().unwrap();
    let mut later = Game::new();
    later.load(&bytes);
    check(&later);
    assert_eq!(later.get(goblin), Some(Health(10)));
}

#[test]
fn one_changed_value_reports_no_spawn_and_runs_no_hook() {
    let mut game = Game::with(
        builder()
            .after_revive(|_, _, _| panic!("revived"))
            .before_remove(|_, _, _| panic!("removed")),
    );
    let all: Vec<_> = (0..1000)
        .map(|x| game.world.spawn((at(x as f32), Sprite("live"))))
        .collect();
    let frame = game.record();
    game.set(all[500], at(-1.0));
    game.record();
    let changes = game.seek(frame);
    assert!(changes.revived.is_empty() && changes.removed.is_empty() && changes.lost.is_empty());
    assert_eq!(
        (game.get(all[500]), game.count::<Sprite>()),
        (Some(at(500.0)), 1000)
    );
}

#[test]
fn a_value_set_once_outlives_three_wraps_of_the_ring() {
    let mut game = Game::new();
    game.timeline = Timeline::new(&game.registry, Capacity::frames(10));
    let entity = game.world.spawn((at(0.0), Burning));
    game.record();
    game.set(entity, Bag(vec!["key".into()]));
    game.world.remove_one::<Burning>(entity).unwrap();
    for x in 1..=35 {
        game.set(entity, at(x as f32));
        game.record();
    }
    let kept = game.timeline.kept().unwrap();
    assert_eq!((kept.start().number(), kept.end().number()), (26, 35));
    game.seek(*kept.start());
    assert_eq!(
        (game.get(entity), game.get(entity)),
        (Some(Bag(vec!["key".into()])), Some(at(26.0)))
    );
    assert_eq!(game.get::<Burning>(entity), None);
}

#[test]
fn the_future_is_dropped_only_on_resuming_and_both_ends_are_reported() {
    let mut game = Game::new();
    let entity = game.world.spawn(());
    let frames: Vec<_> = (0..=150)
        .map(|health| {
            game.set(entity, Health(health));
            game.record()
        })
        .collect();
    for (by, health, end) in [
        (-100, 50, None),
        (-51, 0, Some(End::Oldest)),
        (i64::MAX, 150, Some(End::Newest)),
        (-100, 50, None),
        (40, 90, None),
    ] {
        let changes = game.timeline.seek_by(&mut game.world, by).unwrap();
        assert_eq!(
            (game.get(entity), changes.stopped_at, changes.frame),
            (Some(Health(health)), end, frames[health as usize])
        );
        assert_eq!(game.timeline.kept(), Some(frames[0]..=frames[150]));
    }
    let resumed = game.record();
    assert_eq!(
        (resumed.number(), game.timeline.kept()),
        (91, Some(frames[0]..=resumed))
    );
    let error = game.timeline.seek(&mut game.world, frames[91]).unwrap_err();
    assert!(error.to_string().contains("dropped future"), "{error}");
}

#[test]
fn a_frame_that_is_not_kept_gives_the_range_and_changes_nothing() {
    let mut game = Game::new();
    assert!(matches!(
        game.timeline.seek_by(&mut game.world, -1),
        Err(Error::NothingRecorded)
    ));
    assert!(matches!(game.timeline.save(), Err(Error::NothingRecorded)));
    game.timeline = Timeline::new(&game.registry, Capacity::frames(2));
    let frames = [game.record(), game.record(), game.record()];
    let unrecorded = game.world.spawn((Health(1),));
    let error = game.timeline.seek(&mut game.world, frames[0]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "frame 0 is not kept: the timeline holds frames 1 to 2"
    );
    assert!(game.world.contains(unrecorded));

    game.timeline.reset();
    assert_eq!(game.timeline.kept(), None);
    let [first, ..] = [game.record(), game.record(), game.record()];
    assert_eq!(first.number(), 0);
    assert!(game.timeline.seek(&mut game.world, frames[2]).is_err());
}

#[test]
fn memory_per_frame_does_not_grow_with_the_dead() {
    let mut game = Game::new();
    game.timeline = Timeline::new(&game.registry, Capacity::frames(20));
    let mut live: std::collections::VecDeque<_> = (0..1000)
        .map(|x| game.world.spawn((at(x as f32),)))
        .collect();
    let mut sizes = Vec::new();
    for frame in 0..1000 {
        for _ in 0..100 {
            game.world.despawn(live.pop_front().unwrap()).unwrap();
            live.push_back(game.world.spawn((at(frame as f32),)));
        }
        game.record();
        sizes.push(game.timeline.bytes());
    }
    let peak = |sizes: &[usize]| *sizes.iter().max().unwrap();
    assert!(
        peak(&sizes[900..]) <= peak(&sizes[..200]) * 11 / 10,
        "{} then {}",
        peak(&sizes[..200]),
        peak(&sizes[900..])
    );
}

#[test]
fn a_byte_limit_holds_and_counts_heap_data() {
    let mut game = Game::new();
    game.timeline = Timeline::new(&game.registry, Capacity::frames(1000).and_bytes(300_000));
    let entity = game.world.spawn(());
    for frame in 0..200 {
        game.set(entity, Bag(vec![format!("{frame:04}").repeat(2500)]));
        game.record();
        assert!(game.timeline.bytes() <= 300_000);
    }
    let oldest = *game.timeline.kept().unwrap().start();
    assert!((150..196).contains(&oldest.number()), "{oldest}");
    game.seek(oldest);
    assert_eq!(
        game.get::<Bag>(entity).unwrap().0[0],
        format!("{:04}", oldest.number()).repeat(2500)
    );
}

#[test]
fn a_frame_in_which_nothing_changes_stores_no_values() {
    let mut game = Game::new();
    (0..5000).for_each(|x| _ = game.world.spawn((at(x as f32), Bag(vec!["still".into()]))));
    game.record();
    let before = game.timeline.bytes();
    (0..100).for_each(|_| _ = game.record());
    assert!(game.timeline.bytes() - before < 100 * 150);
}

fn check_seek_across_clear(
    prepare: impl Fn(&mut Game),
    clear: impl Fn(&mut Game),
    new_entities: usize,
) {
    let mut game = Game::new();
    let old = [
        game.world.spawn((Health(1),)),
        game.world.spawn((Health(2),)),
    ];
    prepare(&mut game);
    let before = dump(&game.world);
    let frame = game.record();
    for is_recorded in [true, false] {
        clear(&mut game);
        let new: Vec<_> = (0..new_entities)
            .map(|_| game.world.spawn((Health(1), Burning, Sprite("new"))))
            .collect();
        assert_eq!(new[0], old[0]);
        if is_recorded {
            game.record();
        }
        let changes = game.seek(frame);
        assert!(changes.removed.contains(&new[0]) && changes.revived.contains(&old[0]));
        assert_eq!(
            (dump(&game.world), game.count::<Sprite>()),
            (before.clone(), 0)
        );
    }
}

#[test]
fn nothing_of_a_new_level_clings_to_the_old_one_after_a_clear() {
    let clear = |game: &mut Game| game.world.clear();
    check_seek_across_clear(Game::mark_placed, clear, 5);
    check_seek_across_clear(
        |game| game.world.spawn_batch([(); 2]).last().map_or((), drop),
        clear,
        2,
    );
    check_seek_across_clear(
        |game| {
            let shot = game.world.spawn(());
            game.world.despawn(shot).unwrap()
        },
        clear,
        5,
    );
    check_seek_across_clear(|_| (), |game| game.timeline.clear_world(&mut game.world), 2);
}

#[test]
fn a_repeated_handle_inherits_no_path() {
    let mut game = Game::new();
    let door = game.spawn(None, "Door", ());
    let frame = game.record();
    game.world.clear();
    assert_eq!(game.spawn(None, "Window", (Sprite("glass"),)), door);
    let later = game.record();
    game.seek(frame);
    assert_eq!(
        (
            game.find("/0.Door"),
            game.find("/0.Window"),
            game.count::<Sprite>()
        ),
        (Some(door), None, 0)
    );
    game.seek(later);
    assert_eq!(
        (game.find("/0.Door"), game.find("/0.Window")),
        (None, Some(door))
    );
}

#[test]
fn an_unrecorded_entity_is_not_taken_for_a_later_one_with_its_handle() {
    let mut game = Game::new();
    let start = game.record();
    let real = game.world.spawn((Health(1),));
    let later = game.record();
    game.seek(start);
    assert_eq!(game.world.spawn((Sprite("impostor"),)), real);
    game.seek(later);
    assert_eq!(
        (game.get(real), game.count::<Sprite>()),
        (Some(Health(1)), 0)
    );
}

#[test]
fn worlds_that_share_a_registry_keep_their_own_histories() {
    let registry = builder().build().unwrap();
    let mut games = [1, 2].map(|health| {
        let (mut world, mut timeline) =
            (World::new(), Timeline::new(&registry, Capacity::frames(9)));
        let entity = world.spawn((Health(health),));
        let frame = timeline.record(&mut world);
        world.despawn(entity).unwrap();
        (world, timeline, frame, entity)
    });
    let foreign = games[1].2;
    let (world, timeline, frame, entity) = &mut games[0];
    assert!(timeline.seek(world, foreign).is_err());
    timeline.seek(world, *frame).unwrap();
    assert_eq!(*world.get::<&Health>(*entity).unwrap(), Health(1));
    assert!(games[1].0.is_empty());
}

#[test]
fn a_panic_in_a_clone_ends_the_history_instead_of_corrupting_it() {
    #[derive(Clone, Rewind)]
    struct Fragile(#[rewind(clone)] Glass);
    struct Glass(u32);
    impl Clone for Glass {
        fn clone(&self) -> Self {
            assert_ne!(self.0, 13);
            Self(self.0)
        }
    }
    let mut game =
        Game::with(Registry::builder().component_with("fragile", Rule::<Fragile>::unsaved()));
    let entity = game.world.spawn((Fragile(Glass(1)),));
    let frame = game.record();
    game.set(entity, Fragile(Glass(13)));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| game.record())).is_err());
    assert!(matches!(
        game.timeline.seek(&mut game.world, frame),
        Err(Error::NothingRecorded)
    ));
    game.set(entity, Fragile(Glass(2)));
    assert_eq!(game.record().number(), 0);
}

#[test]
fn a_byte_limit_counts_the_parameters_of_dead_objects() {
    let mut game = Game::with(builder().prefab("scroll", |_: &Vec<u8>, _| {
        Ok(hecs_rewind::Node::new("Scroll", ()))
    }));
    game.timeline = Timeline::new(&game.registry, Capacity::bytes(1 << 20));
    for _ in 0..300 {
        let scroll = game.instantiate(None, "scroll", vec![0_u8; 16 << 10]);
        game.record();
        game.world.despawn(scroll).unwrap();
    }
    assert!(game.timeline.kept().unwrap().start().number() > 300 - 64);
}

#[test]
fn a_save_shares_what_has_long_been_still_and_never_sees_later_frames() {
    thread_local!(static CLONES: std::cell::Cell<usize> = const { std::cell::Cell::new(0) });
    #[derive(serde::Serialize, serde::Deserialize, Rewind)]
    struct Counted(u32);
    impl Clone for Counted {
        fn clone(&self) -> Self {
            CLONES.set(CLONES.get() + 1);
            Self(self.0)
        }
    }
    let mut game = Game::with(builder().component::<Counted>("counted"));
    let [first, ..] = [1, 2, 3].map(|number| game.world.spawn((Counted(number),)));
    game.world.spawn((Counted(4), Burning));
    let mut saves = Vec::new();
    for (number, frames, clones) in [(1, 1, 0), (5, 10, 3), (6, 200, 0), (7, 1, 3)] {
        game.set(first, Counted(number));
        (0..frames).for_each(|_| _ = game.record());
        CLONES.set(0);
        saves.push((number, game.timeline.save().unwrap()));
        assert_eq!(CLONES.get(), clones);
    }
    for (number, save) in saves {
        game.load(&save.to_bytes().unwrap());
        assert!(
            game.world
                .query_mut::<&Counted>()
                .into_iter()
                .map(|it| it.0)
                .eq([number, 2, 3, 4])
        );
    }
}

#[test]
fn a_save_tells_untouched_from_changed_whether_or_not_rows_were_shuffled() {
    let build = |health: u32| {
        let mut game = Game::new();
        let props: Vec<_> = (0..60)
            .map(|number| game.spawn(None, "Prop", (Health(health + number), at(0.0))))
            .collect();
        props
            .iter()
            .step_by(4)
            .for_each(|&prop| game.set(prop, Burning));
        game.mark_placed();
        (game, props)
    };
    let play = |(game, props): &mut (Game, Vec<hecs::Entity>), shuffles: bool| {
        props
            .iter()
            .step_by(5)
            .for_each(|&prop| game.set(prop, Health(7)));
        if !shuffles {
            return;
        }
        props
            .iter()
            .step_by(7)
            .for_each(|&prop| game.set(prop, Target(None)));
        props
            .iter()
            .step_by(9)
            .for_each(|&prop| _ = game.world.remove_one::<Health>(prop));
        props
            .iter()
            .step_by(13)
            .for_each(|&prop| game.world.despawn(prop).unwrap());
    };
    for shuffles in [false, true] {
        let (mut old, mut patched, mut loaded) = (build(100), build(200), build(200).0);
        play(&mut old, shuffles);
        play(&mut patched, shuffles);
        loaded.load(&old.0.save());
        assert_eq!(dump(&loaded.world), dump(&patched.0.world));
    }
}
