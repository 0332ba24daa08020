//! The flight recorder: what a file holds, whatever the game and the disk do.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use hecs::Entity;
use hecs_rewind::recording::{Cause, FlightRecorder, Recording};
use hecs_rewind::{Capacity, Error, Limits, Timeline};
use hecs_rewind_format::review::{Direction, FrameFile, Subject, find_change, first_difference};

use crate::common::*;

fn level() -> Game {
    let mut game = Game::new();
    game.spawn(
        None,
        "Hero",
        (at(0.0), Health(0), Target(None), Bag(Vec::new())),
    );
    for _ in 0..5 {
        game.spawn(None, "Crate", (Health(9),));
    }
    game.mark_placed();
    game
}

/// Changes values, objects and archetypes. What it does follows from the world alone.
fn step(game: &mut Game) {
    let hero = game.find("/0.Hero").unwrap();
    let turn = game.get::<Health>(hero).unwrap().0 + 1;
    let mut random = fastrand::Rng::with_seed(turn.into());
    game.set(hero, Health(turn));
    game.world
        .query_mut::<&mut Position>()
        .into_iter()
        .for_each(|it| it.x += 0.25);
    let others: Vec<Entity> = game
        .world
        .query_mut::<Entity>()
        .with::<&Health>()
        .without::<&Bag>()
        .into_iter()
        .collect();
    match (random.u8(..8), random.choice(others)) {
        (0, _) => _ = game.instantiate(None, "goblin", turn),
        (1, _) => _ = game.world.spawn((at(turn as f32), Health(1))),
        (2 | 3, Some(other)) => game.world.despawn(other).unwrap(),
        (4, Some(other)) => game.set(other, Burning),
        (5, other) => game.set(hero, Target(other)),
        (6, _) => game.set(
            hero,
            Bag(vec!["é".repeat(random.usize(..9)); random.usize(..4)]),
        ),
        _ => {}
    }
}

fn play(game: &mut Game) -> Vec<String> {
    step(game);
    game.record();
    dump(&game.world)
}

fn state_at(recording: &mut Recording, at: usize) -> Vec<String> {
    let mut game = level();
    let report = game.load(&recording.save(at).unwrap());
    assert!(report.exact, "{report}");
    dump(&game.world)
}

fn new_file() -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("play.recording");
    (folder, file)
}

/// Returns the state at each frame.
fn record(recorder: &FlightRecorder, frames: usize) -> Vec<Vec<String>> {
    let mut game = level();
    game.timeline.stream_to(recorder);
    (0..frames).map(|_| play(&mut game)).collect()
}

#[test]
fn each_frame_is_what_the_game_showed_through_seeks_loads_branches_and_new_timelines() {
    for seed in 0..4 {
        let ((_folder, file), mut game, mut random) =
            (new_file(), level(), fastrand::Rng::with_seed(seed));
        let (recorder, start) = (FlightRecorder::create(&file).unwrap(), game.save());
        game.timeline.keep_branches(seed % 2 == 1);
        game.timeline.stream_to(&recorder);
        let (mut shown, mut frames) = (vec![(Cause::Start, play(&mut game))], Vec::new());
        for _ in 0..400 {
            frames.retain(|frame| game.timeline.is_kept(*frame));
            frames.extend(game.timeline.current());
            let cause = match random.u8(..100) {
                0 => {
                    game.load(&start);
                    Cause::Start
                }
                1 => {
                    game.timeline = Timeline::new(&game.registry, Capacity::frames(3));
                    game.timeline.stream_to(&recorder);
                    frames.clear();
                    game.record();
                    Cause::Start
                }
                2..12 => {
                    game.seek(*random.choice(&frames).unwrap());
                    Cause::Seek
                }
                12..15 => {
                    step(&mut game);
                    game.timeline.amend(&mut game.world).unwrap();
                    Cause::Record
                }
                _ => {
                    play(&mut game);
                    Cause::Record
                }
            };
            shown.push((cause, dump(&game.world)));
        }
        recorder.flush().unwrap();
        let mut recording = Recording::open(&file).unwrap();
        assert_eq!(
            recording
                .moments()
                .iter()
                .map(|it| it.cause)
                .collect::<Vec<_>>(),
            shown.iter().map(|it| it.0).collect::<Vec<_>>()
        );
        for at in (0..shown.len()).chain([300, 7, 200]) {
            assert_eq!(
                state_at(&mut recording, at),
                shown[at].1,
                "seed {seed}, at {at}"
            );
        }
    }
}

#[test]
fn a_game_plays_on_from_any_frame_as_it_did() {
    let (_folder, file) = new_file();
    let states = record(&FlightRecorder::create(&file).unwrap(), 1400);
    let mut game = level();
    game.load(&Recording::open(&file).unwrap().save(1250).unwrap());
    states[1251..]
        .iter()
        .for_each(|state| assert_eq!(&play(&mut game), state));
}

#[test]
fn marks_and_events_stay_with_their_frames() {
    let ((_folder, file), mut game) = (new_file(), level());
    let recorder = FlightRecorder::options()
        .describe::<u8>()
        .create(&file)
        .unwrap();
    game.timeline.stream_to(&recorder);
    game.record();
    recorder.mark("boss");
    game.timeline.emit(7_u8);
    game.timeline.emit(7_u16);
    game.record();
    recorder.mark("after the last frame");
    recorder.flush().unwrap();
    let recording = Recording::open(&file).unwrap();
    let marks: Vec<_> = recording
        .marks()
        .iter()
        .map(|it| (it.at, &*it.text, it.is_event))
        .collect();
    assert_eq!(
        marks,
        [
            (1, "boss", false),
            (1, "7", true),
            (1, "u16", true),
            (2, "after the last frame", false)
        ]
    );
}

#[test]
fn a_cap_keeps_the_newest_frames() {
    let (_folder, file) = new_file();
    let states = record(
        &FlightRecorder::options()
            .keep_newest(20_000)
            .create(&file)
            .unwrap(),
        3000,
    );
    let mut recording = Recording::open(&file).unwrap();
    let count = recording.moments().len();
    assert!(
        file.metadata().unwrap().len() <= 20_000 && (50..2000).contains(&count),
        "{count} frames"
    );
    for at in [0, count - 1] {
        assert_eq!(state_at(&mut recording, at), states[3000 - count + at]);
    }
}

#[test]
fn one_frame_in_several_can_be_stored() {
    let (_folder, file) = new_file();
    let states = record(
        &FlightRecorder::options().every(10).create(&file).unwrap(),
        95,
    );
    let mut recording = Recording::open(&file).unwrap();
    assert_eq!(
        (recording.moments().len(), &state_at(&mut recording, 9)),
        (10, &states[90])
    );
}

#[test]
fn a_file_that_is_cut_or_changed_anywhere_gives_true_frames_or_an_error() {
    let (_folder, file) = new_file();
    let states = record(&FlightRecorder::create(&file).unwrap(), 300);
    let (bytes, mut refused) = (std::fs::read(&file).unwrap(), 0);
    for at in (16..bytes.len()).step_by(53) {
        let mut changed = bytes.clone();
        changed[at] ^= 4;
        for (damaged, is_cut) in [(&bytes[..at], true), (&changed, false)] {
            std::fs::write(&file, damaged).unwrap();
            let mut recording = Recording::open(&file).unwrap();
            let Some(last) = recording.moments().len().checked_sub(1) else {
                continue;
            };
            match recording.save(last) {
                Ok(_) => assert_eq!(
                    state_at(&mut recording, last),
                    states[recording.moments()[last].number as usize]
                ),
                Err(error) => {
                    assert!(!is_cut && error.to_string().contains("damaged"), "{error}");
                    refused += 1
                }
            }
        }
    }
    assert!(refused > 0);
}

#[test]
fn a_failing_disk_is_reported_and_the_game_goes_on() {
    let (_folder, file) = new_file();
    assert!(matches!(
        FlightRecorder::create(file.join("nowhere")),
        Err(Error::File { .. })
    ));
    // With a folder in the way, no room can be made under the cap.
    let obstacle = file.with_extension("recording.unfinished");
    std::fs::create_dir(&obstacle).unwrap();
    let (recorder, mut game) = (
        FlightRecorder::options()
            .keep_newest(10_000)
            .create(&file)
            .unwrap(),
        level(),
    );
    game.timeline.stream_to(&recorder);
    let states: Vec<_> = (0..1500).map(|_| play(&mut game)).collect();
    assert!(
        recorder
            .flush()
            .unwrap_err()
            .to_string()
            .contains("play.recording")
    );
    assert_eq!(state_at(&mut Recording::open(&file).unwrap(), 5), states[5]);

    std::fs::remove_dir(&obstacle).unwrap();
    let last = play(&mut game);
    recorder.flush().unwrap();
    let mut recording = Recording::open(&file).unwrap();
    let count = recording.moments().len();
    assert_eq!(state_at(&mut recording, count - 1), last);
}

#[test]
fn a_panic_loses_no_frame_and_the_next_start_keeps_the_file() {
    let (_folder, file) = new_file();
    let crash = std::panic::catch_unwind(|| {
        let mut game = level();
        game.timeline
            .stream_to(&FlightRecorder::create(&file).unwrap());
        (0..20).for_each(|_| drop(play(&mut game)));
        panic!("the game's own fault");
    });
    drop(FlightRecorder::create(&file).unwrap());
    assert!(
        crash.is_err()
            && Recording::open(file.with_extension("recording.old"))
                .unwrap()
                .moments()
                .len()
                == 20
    );
}

#[test]
fn frames_reach_the_file_with_no_flush_while_the_game_stands_still() {
    let ((_folder, file), mut game) = (new_file(), level());
    game.timeline
        .stream_to(&FlightRecorder::create(&file).unwrap());
    let (mut film, start) = (
        FrameFile::open(&file, &Limits::default()).unwrap(),
        Instant::now(),
    );
    game.record();
    while film.moments().is_empty() {
        assert!(start.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(20));
        film.refresh().unwrap();
    }
}

#[test]
fn a_process_killed_while_recording_leaves_frames_that_match_the_play() {
    const FILE: &str = "REWIND_TEST_RECORDING";
    if let Some(file) = std::env::var_os(FILE) {
        // The cap is so small that kills also come while the start is being dropped.
        let (recorder, mut game) = (
            FlightRecorder::options()
                .keep_newest(8000)
                .create(file)
                .unwrap(),
            level(),
        );
        game.timeline.stream_to(&recorder);
        for frame in 0..100_000 {
            play(&mut game);
            if frame % 25 == 0 {
                recorder.flush().unwrap();
                println!("\nwritten {frame}");
            }
        }
        return;
    }
    let (mut random, mut game, mut states, mut capped) =
        (fastrand::Rng::with_seed(1), level(), Vec::new(), 0);
    for _ in 0..100 {
        let (_folder, file) = new_file();
        let mut command = Command::new(std::env::current_exe().unwrap());
        let mut child = command
            .args(["a_process_killed_while_recording", "--nocapture"])
            .env(FILE, &file)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut written =
            lines.filter_map(|line| line.ok()?.strip_prefix("written ")?.parse::<u64>().ok());
        let promised = written.nth(random.usize(..12)).unwrap();
        std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
        child.kill().unwrap();
        child.wait().unwrap();

        let mut recording = Recording::open(&file).unwrap();
        let numbers: Vec<u64> = recording.moments().iter().map(|it| it.number).collect();
        let last = numbers.len() - 1;
        assert!(
            numbers[last] >= written.last().unwrap_or(promised)
                && numbers[0] + last as u64 == numbers[last]
        );
        while states.len() <= numbers[last] as usize {
            states.push(play(&mut game));
        }
        for at in [0, random.usize(..=last), last] {
            assert_eq!(state_at(&mut recording, at), states[numbers[at] as usize]);
        }
        capped += usize::from(numbers[0] > 0);
    }
    assert!(capped > 0);
}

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
    let (mut film, mut hero) = (
        FrameFile::open(&file, &Limits::default()).unwrap(),
        Subject::from(path("/0.Hero")),
    );
    let mut find = |from, direction| {
        find_change(
            &mut film,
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
    let mut films = [&a, &b].map(|it| FrameFile::open(&it.1, &Limits::default()).unwrap());
    let found = first_difference(films.each_mut(), 10, || true).unwrap();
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
        let mut films = files
            .each_ref()
            .map(|it| FrameFile::open(&it.1, &Limits::default()).unwrap());
        let found = first_difference(films.each_mut(), 10, || true)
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
    let mut films = files
        .each_ref()
        .map(|it| FrameFile::open(&it.1, &Limits::default()).unwrap());
    let found = first_difference(films.each_mut(), 10, || true).unwrap();
    (
        found.at.map(|at| films[0].moments()[at[0]].number),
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
