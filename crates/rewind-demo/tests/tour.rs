//! The program, run as a user runs it.

use std::fs;
use std::process::Command;

use rewind_demo::{Game, Level, bots};

const GATEHOUSE: &str = include_str!("../levels/gatehouse.ron");

fn run(arguments: &[&std::ffi::OsStr]) -> (bool, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_rewind-demo"))
        .arg("--tour")
        .args(arguments)
        .output()
        .unwrap();
    (
        output.status.success(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

fn run_level(content: impl AsRef<[u8]>) -> (bool, String) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("my level.ron");
    fs::write(&file, content).unwrap();
    run(&["--level".as_ref(), file.as_ref()])
}

#[test]
fn the_tour_shows_a_death_a_rewind_and_respawned_paths() {
    let (succeeded, text) = run(&[]);
    assert!(succeeded, "{text}");
    for expected in [
        "/0.Gatehouse/0.Squad/0.Ayla dies",
        "revived /0.Gatehouse/0.Squad/0.Ayla",
        "2 of 2 heroes",
        "respawned:",
        ".Arrow\n",
        "kills the squad",
        "is still pulled",
        "0.Ayla is dead",
        "0.Brom is alive",
        "The Gatehouse is as it was left",
    ] {
        assert!(text.contains(expected), "{expected:?} is not in\n{text}");
    }
}

#[test]
fn the_tour_leaves_its_saves_and_can_run_there_again() {
    let folder = tempfile::tempdir().unwrap();
    let saves = folder.path().join("not there yet");
    for _ in 0..2 {
        let (succeeded, text) = run(&["--saves".as_ref(), saves.as_ref()]);
        assert!(succeeded, "{text}");
    }
    for name in ["start.save", "fight.save", "run.save"] {
        hecs_rewind::Archive::open(&fs::read(saves.join(name)).unwrap()).unwrap();
    }
}

#[cfg(target_os = "linux")]
#[test]
fn with_no_display_it_says_so_and_plays_the_tour() {
    let folder = tempfile::tempdir().unwrap();
    let mut game = Command::new(env!("CARGO_BIN_EXE_rewind-demo"));
    let output = game
        .env_remove("DISPLAY")
        .arg("--saves")
        .arg(folder.path())
        .output()
        .unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(
        text.starts_with("There is no display") && text.ends_with("Every state matched.\n"),
        "{text}"
    );
    assert_eq!(String::from_utf8(output.stderr).unwrap(), "");
}

#[test]
fn a_level_saved_on_windows_plays_the_same() {
    assert_eq!(
        run_level(format!("\u{feff}{}", GATEHOUSE.replace('\n', "\r\n"))),
        run_level(GATEHOUSE)
    );
}

#[test]
fn other_levels_play() {
    let (succeeded, text) = run_level(GATEHOUSE.replace("Ayla", r"アイラ/\u{1b}"));
    assert!(
        succeeded && text.contains(r"0.アイラ\/\u{1b} dies"),
        "{text}"
    );
    let (succeeded, text) = run_level(
        r#"(name: "Bare", size: (5, 5), heroes: [(name: "Solo", at: (1, 1), health: 1)])"#,
    );
    assert!(
        succeeded && text.contains("nothing in this level kills"),
        "{text}"
    );
}

#[test]
fn a_mistake_in_a_level_is_named() {
    let mistakes = [
        (GATEHOUSE.replace("crates", "crate"), "my level.ron:14:"),
        (
            GATEHOUSE.replace("health: 40", "health: 0"),
            "my level.ron:6:",
        ),
        (
            GATEHOUSE.replace("(14, 6)", "(140, 6)"),
            "my level.ron:10: Goblin at [140, 6] is outside the room",
        ),
        (
            GATEHOUSE.replace("health: 40),", "health: 40)"),
            "my level.ron:6: a comma is missing",
        ),
        (
            GATEHOUSE.replace("Ayla\"", "Ayla"),
            "my level.ron:6: a quote is not closed",
        ),
        (GATEHOUSE.replace("(8, 7)", "(8; 7)"), "my level.ron:14:"),
        (
            GATEHOUSE.replace("(4, 12)", "(4, 12, 1)"),
            "expected two numbers",
        ),
        (
            GATEHOUSE.to_owned() + &" ".repeat(70_000),
            "at most 65536 bytes",
        ),
        (
            GATEHOUSE.replace("(24, 14)", "(NaN, 14)"),
            "my level.ron:4: the room's size",
        ),
    ];
    for (level, expected) in mistakes {
        let (succeeded, text) = run_level(level);
        assert!(!succeeded && text.contains(expected), "{text}");
    }
    let latin_1: Vec<u8> = GATEHOUSE
        .replace("Brom", "Renée")
        .chars()
        .map(|letter| letter as u8)
        .collect();
    assert!(
        run_level(latin_1)
            .1
            .contains("my level.ron:7: this is not UTF-8")
    );
}

#[test]
fn the_tour_fails_on_a_mismatch() {
    let folder = tempfile::tempdir().unwrap();
    let save = folder.path().join("tour.save");
    let mut game = Game::new(Level::gatehouse()).unwrap();
    fs::write(&save, game.timeline.save().unwrap().to_bytes().unwrap()).unwrap();
    game.advance(&bots::reckless(&game)).unwrap();
    let expected = save.with_extension("ron");
    fs::write(
        &expected,
        ron::to_string(&vec![game.describe(), vec![]]).unwrap(),
    )
    .unwrap();
    let (succeeded, text) = run(&[
        "--resume".as_ref(),
        save.as_ref(),
        "--expect".as_ref(),
        expected.as_ref(),
    ]);
    assert!(
        !succeeded && text.contains("mismatch after the load"),
        "{text}"
    );
}

#[test]
fn every_component_of_the_game_is_declared() {
    let mut game = Game::new(Level::gatehouse()).unwrap();
    for _ in 0..300 {
        game.advance(&bots::careful(&game)).unwrap();
        assert_eq!(rewind_demo::registry().undeclared(&game.world), []);
    }
}
