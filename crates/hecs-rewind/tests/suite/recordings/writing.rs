//! What a file holds, whatever the game and the disk do.

use super::*;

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
    let (mut frame_file, start) = (
        FrameFile::open(&file, &Limits::default()).unwrap(),
        Instant::now(),
    );
    game.record();
    while frame_file.moments().is_empty() {
        assert!(start.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(20));
        frame_file.refresh().unwrap();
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
