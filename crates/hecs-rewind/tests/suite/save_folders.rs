//! A folder that other programs use too, and what Continue picks from it.

use std::fs;

use hecs_rewind::slots::{Files, SlotError, Slots, Status};
use hecs_rewind::{Context, SaveKind};

use crate::common::*;
use crate::slots::{ask, game_at, list, load, save, turn_of};

fn folder() -> (tempfile::TempDir, Slots) {
    let folder = tempfile::tempdir().unwrap();
    let slots = Slots::new(Files::new(folder.path()));
    (folder, slots)
}

fn names(slots: &mut Slots) -> Vec<String> {
    list(slots).into_iter().map(|slot| slot.name).collect()
}

fn newest(slots: &mut Slots) -> u32 {
    turn_of(ask(slots, Slots::load_newest)).0
}

#[test]
fn what_other_programs_leave_is_no_slot_blocks_nothing_and_is_never_deleted() {
    let (folder, mut slots) = folder();
    let real = game_at(9).to_bytes().unwrap();
    let files: [(&str, &[u8]); 9] = [
        ("._a.save", b"\0\x05\x16\x07"),
        (".DS_Store", b"x"),
        ("desktop.ini", b"x"),
        ("steam_autocloud.vdf", b"x"),
        (".a.save.icloud", b"bplist"),
        (".syncthing.a.save.tmp", &real),
        ("~syncthing~a.save.tmp", &real),
        ("My Notes.save", b"not a save"),
        ("My Notes.save.old", b"not a save"),
    ];
    files
        .iter()
        .for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    let folders = ["__MACOSX", "b.save", "a.save.old", ".lock", ".unfinished"];
    folders
        .iter()
        .for_each(|name| fs::create_dir(folder.path().join(name)).unwrap());

    [("a", 1), ("a", 2), ("b", 3)]
        .into_iter()
        .for_each(|(slot, turn)| save(&mut slots, slot, turn));
    assert_eq!(names(&mut slots), ["b", "a"]);
    assert_eq!((load(&mut slots, "a"), newest(&mut slots)), (2, 3));
    assert!(
        matches!(ask(&mut slots, Slots::delete_all), Status::Deleted)
            && names(&mut slots).is_empty()
    );
    assert!(
        files
            .iter()
            .all(|(name, bytes)| fs::read(folder.path().join(name)).unwrap() == *bytes)
    );
    assert!(folders.iter().all(|name| folder.path().join(name).is_dir()));
}

#[test]
fn a_conflicted_copy_is_found_loaded_and_kept() {
    for copy in [
        "a (Kim's conflicted copy 2026-01-02).save",
        "a.sync-conflict-20260102-101500-ABC.save",
        "a 2.save",
        "a-DESKTOP-7.save",
    ] {
        let (folder, mut slots) = folder();
        save(&mut slots, "a", 1);
        fs::copy(folder.path().join("a.save"), folder.path().join(copy)).unwrap();
        save(&mut slots, "a", 2);
        let listed = list(&mut slots);
        assert_eq!(
            [&listed[0].copy_of, &listed[1].copy_of],
            [&None, &Some("a".to_owned())]
        );
        assert_eq!(
            (
                &*listed[1].file,
                load(&mut slots, &listed[1].name),
                newest(&mut slots)
            ),
            (copy, 1, 2)
        );
        fs::write(
            folder.path().join("b (conflicted copy).save"),
            &game_at(1).to_bytes().unwrap()[..99],
        )
        .unwrap();
        ask(&mut slots, Slots::delete_all);
        assert_eq!(list(&mut slots).len(), 2);
    }
}

#[test]
fn every_error_names_its_file() {
    let whole = game_at(1).to_bytes().unwrap();
    let flipped = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
    for bytes in [
        Vec::new(),
        whole[..500].to_vec(),
        flipped(0),
        flipped(20),
        flipped(70),
        flipped(whole.len() - 1),
    ] {
        let (folder, mut slots) = folder();
        fs::write(folder.path().join("mine.save"), bytes).unwrap();
        for status in [
            ask(&mut slots, |slots| slots.load("mine")),
            ask(&mut slots, Slots::load_newest),
        ] {
            let Status::Failed(error) = status else {
                panic!("{status:?}")
            };
            assert!(
                error.is_damage() && error.to_string().contains("mine.save"),
                "{error}"
            );
        }
    }
}

#[test]
fn a_new_game_overwrites_no_autosave_of_another() {
    let (folder, mut slots) = folder();
    fs::write(folder.path().join("quicksave%20%28%43leo%29.save"), []).unwrap();
    for (hero, turns) in [("Ayla", 1..5), ("Bram", 11..19)] {
        slots.set_playthrough(hero);
        assert!(matches!(
            ask(&mut slots, Slots::load_newest),
            Status::Failed(SlotError::NoSaves)
        ));
        slots.quick_save(game_at(turns.start));
        turns.for_each(|turn| _ = slots.autosave(2, game_at(turn)));
    }
    assert_eq!(names(&mut slots).len(), 7);
    slots.set_playthrough("Ayla");
    assert_eq!(
        (
            newest(&mut slots),
            turn_of(ask(&mut slots, Slots::quick_load)).0
        ),
        (4, 1)
    );
    slots.set_playthrough("");
    let (turn, loaded) = turn_of(ask(&mut slots, Slots::load_newest));
    assert_eq!((turn, loaded.archive.header().playthrough()), (18, "Bram"));
}

#[test]
fn continue_passes_over_a_clip_but_not_a_replay_that_is_the_save() {
    let ((_folder, mut slots), mut game) = (folder(), Game::new());
    game.world.extend([(Health(0),); 200]);
    let frames: Vec<_> = (1..4)
        .map(|turn| {
            game.world
                .query_mut::<&mut Health>()
                .into_iter()
                .for_each(|it| it.0 = turn);
            game.record()
        })
        .collect();
    let replay = |last: usize| {
        game.timeline
            .save_replay(frames[0]..=frames[last], &Context::new())
            .unwrap()
    };
    save(&mut slots, "a", 9);
    let mut report = replay(2);
    report.mark_as_clip();
    slots.quick_save(report);
    assert_eq!(newest(&mut slots), 9);
    slots.save("undo", replay(1));
    assert_eq!(newest(&mut slots), 2);
    let kinds = list(&mut slots)
        .into_iter()
        .map(|slot| slot.header.unwrap().kind().unwrap());
    assert!(kinds.eq([SaveKind::Replay, SaveKind::Clip, SaveKind::World]));
}

/// As a virus scanner does, just after each write.
#[test]
#[cfg(windows)]
fn a_file_that_is_held_for_a_moment_is_waited_for_and_is_never_taken_for_damaged() {
    use std::os::windows::fs::OpenOptionsExt;
    let (folder, mut slots) = folder();
    let hold = || {
        fs::File::options()
            .read(true)
            .share_mode(0)
            .open(folder.path().join("a.save"))
            .unwrap()
    };
    let hold_briefly = || {
        let file = hold();
        std::thread::spawn(move || {
            std::thread::sleep(std::time::Duration::from_millis(100));
            drop(file);
        })
    };
    save(&mut slots, "a", 1);
    hold_briefly();
    save(&mut slots, "a", 2);
    hold_briefly();
    assert_eq!(load(&mut slots, "a"), 2);
    let _held = hold();
    assert!(
        matches!(ask(&mut slots, Slots::load_newest), Status::Failed(error) if !error.is_damage())
    );
}
