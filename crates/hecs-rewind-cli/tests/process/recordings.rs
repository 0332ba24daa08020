//! The commands for frames.

use hecs_rewind::recording::FlightRecorder;

use super::*;

/// The hero loses health from frame 3 on, the barrel breaks in frame 4, and the game goes back to frame 1.
fn record(folder: &Folder, name: &str, last_gold: u64) {
    let (registry, mut world) = (registry(), World::new());
    let (_, hero, barrel) = build_yard(&Scene::new(&registry), &mut world);
    let (mut timeline, mut gold) = (Timeline::new(&registry, Capacity::frames(10)), 0_u64);
    let recorder = FlightRecorder::create(folder.0.path().join(name)).unwrap();
    timeline.stream_to(&recorder);
    for frame in 0..6_u32 {
        world
            .insert_one(hero, 100 - frame.saturating_sub(2))
            .unwrap();
        if frame == 4 {
            world.despawn(barrel).unwrap();
            recorder.mark("broke \u{1b}[2J");
            gold = last_gold;
        }
        timeline
            .record_with(&mut world, &Context::new().with(&gold))
            .unwrap();
    }
    timeline
        .seek_with(
            &mut world,
            timeline.frame(1).unwrap(),
            &Context::new().with_mut(&mut gold),
        )
        .unwrap();
}

fn recorded() -> Folder {
    let folder = Folder::new();
    record(&folder, "a", 1);
    record(&folder, "b", 2);
    folder
}

#[test]
fn it_lists_marks_shows_a_frame_and_follows_a_field() {
    let folder = recorded();
    let list = folder.text("frames a");
    assert!(
        list.starts_with("frames: 7\nat 0 (frame 0): start\nat 4 (frame 4): mark broke ")
            && list.ends_with("at 6 (frame 1): seek\n"),
        "{list}"
    );
    assert!(!list.contains('\u{1b}') && folder.text("info a") == list);
    assert_eq!(
        folder.json("frame a 3 /0.Level/0.Hero --json")["objects"][0]["components"]["health"],
        99
    );
    assert_eq!(
        folder.text("frame a 4 resources"),
        "at 4 (frame 4)\nresources\n  gold: 1\n"
    );
    assert!(
        folder.text("frame a 3").contains("Barrel") && !folder.text("frame a 4").contains("Barrel")
    );
    assert_eq!(
        folder.text("history a /0.Level/0.Barrel health"),
        "at 0 (frame 0): 5\nat 4 (frame 4) is without it\nat 6 (frame 1): 5\n"
    );
    assert_eq!(
        folder.json("history a /0.Level/0.Hero health --from 4 --to 4 --json"),
        json!([{"at": 4, "frame": 4, "present": true, "value": 98}])
    );
    assert_eq!(
        folder.text("history a /0.Level/0.Hero mind.stock[1][0]"),
        "at 0 (frame 0): 5\n"
    );
}

#[test]
fn a_frame_becomes_a_save_for_the_other_commands() {
    let folder = recorded();
    assert!(folder.run("tree a").1.contains("it is a recording"));
    folder.text("frame a 5 -o five");
    assert!(
        folder
            .text("show five /0.Level/0.Hero")
            .contains("health: 97")
    );
}

#[test]
fn the_first_difference_has_its_own_exit_status() {
    let folder = recorded();
    assert_eq!(
        folder.run("first-difference a a"),
        (0, "the 6 frames that both have are equal\n".to_owned())
    );
    let (status, text) = folder.run("first-difference a b");
    assert!(
        status == 3
            && text.starts_with("frame 4 differs")
            && text.ends_with("resources gold: 1 | 2\n"),
        "{text}"
    );
}

#[test]
fn what_is_not_there_is_named() {
    let folder = recorded();
    let bytes = folder.read("a");
    folder.write("cut", [&bytes[..], &bytes[16..30]].concat());
    assert_eq!(folder.text("verify a"), "a: whole\n");
    assert!(
        folder
            .text("first-difference a cut")
            .contains("cut: only its first 7 frames are whole")
    );
    for (line, cause) in [
        ("frame a 7", "no frame at 7"),
        ("frame a 4 /0.Level/0.Barrel", "no object"),
        ("history a /0.Nobody health", "no frame has"),
        ("history a resources gild", "never has a field `gild`"),
        ("history a resources gold --from 9", "range"),
        ("verify cut", "7 frames are whole, and the 14 bytes"),
    ] {
        let (status, text) = folder.run(line);
        assert!(status == 1 && text.contains(cause), "{line}: {text}");
    }
}
