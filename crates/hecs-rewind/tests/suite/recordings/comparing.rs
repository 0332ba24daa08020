//! Finding changes within a recording, and the first difference of two.

use super::*;

#[test]
fn changes_are_found_across_groups_in_both_directions() {
    let ((_folder, file), mut game) = (new_file(), level());
    game.timeline
        .stream_to(&FlightRecorder::create(&file).unwrap());
    for frame in 0..2500 {
        game.set(
            game.find("/0.Hero").unwrap(),
            Health([3, 1200, 2450].partition_point(|it| *it <= frame) as u32),
        );
        game.record();
    }
    drop(game);
    let (mut frame_file, mut hero) = (
        FrameFile::open(&file, &Limits::default()).unwrap(),
        Subject::from(path("/0.Hero")),
    );
    let mut find = |from, direction| {
        find_change(
            &mut frame_file,
            (from, direction),
            |frame| frame.field(&mut hero, "health"),
            || true,
        )
        .unwrap()
    };
    assert_eq!(
        [0, 3, 1200, 2450].map(|from| find(from, Direction::Later)),
        [Some(3), Some(1200), Some(2450), None]
    );
    assert_eq!(
        [3, 1200, 2450, 2499].map(|from| find(from, Direction::Earlier)),
        [None, Some(3), Some(1200), Some(2450)]
    );
}

#[test]
fn a_prediction_that_was_rolled_back_is_no_difference() {
    let [a, b] = [false, true].map(|is_faulty| {
        let ((folder, file), mut game) = (new_file(), level());
        game.timeline
            .stream_to(&FlightRecorder::create(&file).unwrap());
        for frame in 0..50 {
            if let Some(confirmed) = game
                .timeline
                .current()
                .filter(|_| is_faulty && frame % 7 == 0)
            {
                game.world.spawn((Burning,));
                play(&mut game);
                game.seek(confirmed);
            }
            if is_faulty && frame == 40 {
                game.world
                    .get::<&mut Position>(game.find("/0.Hero").unwrap())
                    .unwrap()
                    .y = 1.0;
            }
            play(&mut game);
        }
        (folder, file)
    });
    let mut frame_files = [&a, &b].map(|it| FrameFile::open(&it.1, &Limits::default()).unwrap());
    let found = first_difference(frame_files.each_mut(), 10, || true).unwrap();
    let fields: Vec<_> = found
        .differences
        .iter()
        .map(|it| format!("{} {}", it.subject, it.field))
        .collect();
    assert_eq!(
        (found.equal_frames, found.at, &*fields),
        (40, Some([40, 50]), &["/0.Hero position.y".to_owned()][..])
    );
}

#[test]
fn a_difference_in_nothing_but_a_handle_or_a_counter_is_named() {
    let first_field = |meddle: fn(&mut Game)| {
        let files = [|_: &mut Game| (), meddle].map(|prepare| {
            let ((folder, file), mut game) = (new_file(), level());
            prepare(&mut game);
            game.spawn(None, "Bat", ());
            game.record();
            game.timeline
                .write_recording(&file, &hecs_rewind::Context::new())
                .unwrap();
            (folder, file)
        });
        let mut frame_files = files
            .each_ref()
            .map(|it| FrameFile::open(&it.1, &Limits::default()).unwrap());
        let found = first_difference(frame_files.each_mut(), 10, || true)
            .unwrap()
            .differences;
        found
            .last()
            .map(|it| format!("{} {}", it.subject, it.field))
    };
    let uses_a_handle = |game: &mut Game| {
        let entity = game.world.spawn(());
        game.world.despawn(entity).unwrap();
    };
    let uses_a_number = |game: &mut Game| {
        let entity = game.spawn(None, "Crate", ());
        game.world.despawn(entity).unwrap();
    };
    assert_eq!(first_field(|_| ()), None);
    assert_eq!(first_field(uses_a_handle).unwrap(), "/0.Bat rewind:handle");
    assert_eq!(
        first_field(uses_a_number).unwrap(),
        r#"resources rewind:next-numbers["Crate"]"#
    );
}

/// Records `play` twice, the second time with `true`. Gives the first frame that differs with its fields, and how many are equal.
fn compared(
    builder: fn() -> hecs_rewind::RegistryBuilder,
    options: [hecs_rewind::recording::Options; 2],
    play: impl Fn(&mut Game, bool),
) -> (Option<u64>, Vec<String>, usize) {
    let files = [false, true].map(|is_second| {
        let ((folder, file), mut game) = (new_file(), Game::with(builder()));
        game.timeline.stream_to(
            &options[usize::from(is_second)]
                .clone()
                .create(&file)
                .unwrap(),
        );
        play(&mut game, is_second);
        (folder, file)
    });
    let mut frame_files = files
        .each_ref()
        .map(|it| FrameFile::open(&it.1, &Limits::default()).unwrap());
    let found = first_difference(frame_files.each_mut(), 10, || true).unwrap();
    (
        found.at.map(|at| frame_files[0].moments()[at[0]].number),
        found.differences.into_iter().map(|it| it.field).collect(),
        found.equal_frames,
    )
}

#[test]
fn what_no_checksum_covers_hides_no_difference_and_what_no_save_holds_is_still_one() {
    let builder = || builder().component_with::<u8>("unsaved", hecs_rewind::Rule::unsaved());
    for (is_unsaved, expected) in [
        (false, &["health"][..]),
        (true, &["rewind:checksum", "position.x"]),
    ] {
        let (frame, fields, _) = compared(
            builder,
            [(); 2].map(|()| FlightRecorder::options()),
            |game, is_second| {
                game.spawn(
                    None,
                    "Camera",
                    (
                        hecs_rewind::Timeless,
                        hecs_rewind::AlwaysSaved,
                        at(f32::from(is_second)),
                    ),
                );
                let hero = game.spawn(None, "Hero", ());
                for frame in 0..9 {
                    let is_wrong = is_second && frame == 6;
                    game.set(hero, Health(u32::from(is_wrong && !is_unsaved)));
                    game.set(hero, u8::from(is_wrong && is_unsaved));
                    game.record();
                }
            },
        );
        assert!(
            frame == Some(6) && fields == expected,
            "{frame:?} {fields:?}"
        );
    }
}

#[test]
fn caps_rollbacks_between_stored_frames_and_abandoned_branches_make_no_difference() {
    let whole = FlightRecorder::options();
    for (options, plays_again) in [
        (whole.clone(), false),
        (whole.clone().every(3), true),
        (whole.clone().keep_newest(30_000), false),
    ] {
        let (frame, fields, equal) =
            compared(builder, [whole.clone(), options], |game, is_second| {
                game.timeline.keep_branches(true);
                let counter = game.world.spawn(());
                for count in 0..3000 {
                    if count % 500 == 0 {
                        game.timeline.reset();
                    }
                    game.set(counter, Health(count * count));
                    let now = game.record();
                    if is_second && count % 50 == 20 {
                        game.timeline.seek_by(&mut game.world, -5).unwrap();
                        game.set(counter, Burning);
                        (0..7).for_each(|_| _ = game.record());
                        if plays_again {
                            game.timeline.seek_by(&mut game.world, -7).unwrap();
                            for count in count - 4..=count {
                                game.set(counter, Health(count * count));
                                game.record();
                            }
                        } else {
                            game.seek(now);
                        }
                    }
                }
            });
        assert!(
            frame.is_none() && equal > 100,
            "{frame:?} {fields:?} {equal}"
        );
    }
}
