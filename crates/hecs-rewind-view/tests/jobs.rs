//! What a programmer does with the viewer, by clicks and keys.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use hecs_rewind::hecs::{Entity, World};
use hecs_rewind::recording::FlightRecorder;
use hecs_rewind::{Capacity, Context, Registry, Rewind, Scene, Timeline};
use hecs_rewind_view::Panel;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Position {
    x: f32,
    y: f32,
}

#[derive(Clone, Serialize, Deserialize, Rewind)]
struct Target(Option<Entity>);

/// The hero walks along x, and is hurt in frames 20 and 70. A bat lives from frame 30 to frame 59, and is her target.
struct Game {
    world: World,
    scene: Scene,
    timeline: Timeline,
    hero: Entity,
    frame: u32,
    folder: tempfile::TempDir,
}

impl Game {
    fn new() -> Self {
        let builder = Registry::builder()
            .component::<Position>("position")
            .component::<u32>("health")
            .component::<Target>("target");
        let registry = builder.build().unwrap();
        let (scene, mut world) = (Scene::new(&registry), World::new());
        let level = scene.spawn(&mut world, None, "Level", ()).unwrap();
        let hero = scene
            .spawn(
                &mut world,
                Some(level),
                "Hero",
                (Position { x: 0.0, y: 5.0 }, 100_u32, Target(None)),
            )
            .unwrap();
        Self {
            world,
            scene,
            timeline: Timeline::new(&registry, Capacity::frames(200)),
            hero,
            frame: 0,
            folder: tempfile::tempdir().unwrap(),
        }
    }

    fn recorded() -> (Self, FlightRecorder) {
        let mut game = Self::new();
        let recorder = FlightRecorder::create(game.file()).unwrap();
        game.timeline.stream_to(&recorder);
        (game, recorder)
    }

    fn file(&self) -> PathBuf {
        self.folder.path().join("play")
    }

    fn play_to(&mut self, end: u32) {
        for frame in std::mem::replace(&mut self.frame, end)..end {
            let (at, health, target) = self
                .world
                .query_one_mut::<(&mut Position, &mut u32, &Target)>(self.hero)
                .unwrap();
            at.x = frame as f32;
            *health -= 10 * u32::from([20, 70].contains(&frame));
            match (frame, target.0) {
                (30, _) => {
                    let bat = self
                        .scene
                        .spawn(
                            &mut self.world,
                            None,
                            "Bat",
                            (Position { x: 7.0, y: 1.0 }, 3_u32),
                        )
                        .unwrap();
                    self.world.insert_one(self.hero, Target(Some(bat))).unwrap();
                }
                (60, Some(bat)) => self.world.despawn(bat).unwrap(),
                _ => {}
            }
            self.timeline.record(&mut self.world);
        }
    }
}

struct User(Harness<'static, Panel>);

impl User {
    fn of(panel: Panel, width: f32) -> Self {
        Self(
            Harness::builder()
                .with_size([width, 700.0])
                .build_ui_state(|ui, panel: &mut Panel| panel.show(ui), panel),
        )
    }

    fn opens(file: &Path) -> Self {
        Self::of(Panel::open(file), 1200.0)
    }

    /// With a hundred frames, and a mark in frame 40.
    fn with_a_recording(width: f32) -> (Self, Game) {
        let (mut game, recorder) = Game::recorded();
        game.play_to(40);
        recorder.mark("here\n<b>");
        game.timeline.emit(1_u8);
        game.play_to(100);
        recorder.flush().unwrap();
        let mut user = Self::of(Panel::open(game.file()), width);
        user.sees("at 99 of 99");
        (user, game)
    }

    #[track_caller]
    fn waits(&mut self, what: &str, is_there: impl Fn(&Harness<'_, Panel>) -> bool) -> &mut Self {
        let start = Instant::now();
        loop {
            self.0.step();
            if is_there(&self.0) {
                return self;
            }
            assert!(
                start.elapsed() < Duration::from_secs(30),
                "waited in vain for {what}"
            );
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    #[track_caller]
    fn sees(&mut self, text: &str) -> &mut Self {
        self.waits(text, |it| {
            it.query_all_by_label_contains(text).next().is_some()
        })
    }

    #[track_caller]
    fn misses(&mut self, text: &str) -> &mut Self {
        self.waits(text, |it| {
            it.query_all_by_label_contains(text).next().is_none()
        })
    }

    #[track_caller]
    fn clicks(&mut self, label: &str) -> &mut Self {
        self.waits(label, |it| it.query_all_by_label(label).next().is_some());
        self.0
            .get_all_by_label(label)
            .next()
            .unwrap()
            .click_accesskit();
        self.0.run_steps(2);
        self
    }
}

#[test]
fn the_timeline_steps_plays_scrubs_and_goes_to_marks() {
    let (mut user, _game) = User::with_a_recording(1200.0);
    user.clicks("Back")
        .sees("at 98 of")
        .clicks("Start")
        .clicks("Step")
        .sees("at 1 of");
    user.clicks("Play").sees("Pause").sees("at 99 of");
    user.sees("40: u8")
        .clicks(r"40: here\u{a}<b>")
        .sees("at 40 of")
        .clicks("Hide events")
        .misses("40: u8");
    user.0.get_by_label("Timeline").click();
    user.sees("at 50 of");
    user.0.key_press(egui::Key::ArrowLeft);
    user.sees("at 49 of");
}

#[test]
fn the_tree_closes_and_is_searched() {
    let (mut user, _game) = User::with_a_recording(1200.0);
    user.clicks(r"40: here\u{a}<b>")
        .sees("/0.Bat")
        .sees("/0.Hero")
        .clicks("Close /0.Level")
        .misses("/0.Hero");
    user.0.get_by_role(egui::accesskit::Role::TextInput).focus();
    user.0.step();
    user.0
        .get_by_role(egui::accesskit::Role::TextInput)
        .type_text("TARGET her");
    user.misses("/0.Bat").sees("/0.Hero");
}

#[test]
fn changes_are_highlighted_and_found_and_references_are_followed() {
    let (mut user, _game) = User::with_a_recording(1200.0);
    user.clicks("/0.Hero")
        .clicks("health")
        .clicks("Previous change")
        .sees("at 70 of")
        .sees("was 90");
    user.clicks("Previous change")
        .sees("at 20 of")
        .clicks("Previous change")
        .sees("health has no earlier change");
    user.clicks("Step").sees("was 20").misses("was 100");
    user.clicks("target")
        .clicks("Next change")
        .sees("at 30 of")
        .sees("was None");
    user.clicks("Close /0.Level");
    user.0
        .get_all_by_label_contains("/0.Bat")
        .last()
        .unwrap()
        .click_accesskit();
    user.sees("It is new in this frame")
        .clicks("Death")
        .sees("at 60 of")
        .sees("It is gone");
    user.clicks("End")
        .clicks("Birth")
        .sees("at 30 of")
        .clicks("Return")
        .sees("/0.Level/0.Hero");
}

#[test]
fn numbers_are_plotted_mapped_and_weighed_in_a_small_window() {
    let (mut user, _game) = User::with_a_recording(420.0);
    user.clicks(r"40: here\u{a}<b>")
        .clicks("Objects")
        .clicks("/0.Hero");
    user.clicks("health")
        .clicks("Plot it")
        .sees("/0.Level/0.Hero health: from 80 to 100");
    user.clicks("Largest jump")
        .sees("at 70 of")
        .clicks("Marks")
        .clicks(r"40: here\u{a}<b>");
    user.clicks("Values")
        .clicks("x")
        .clicks("Use as x")
        .clicks("y")
        .clicks("Use as y")
        .sees("2 objects by position.x and position.y");
    user.clicks("Sizes").sees("position: 16 B");
}

#[test]
fn two_files_open_at_their_first_difference() {
    let [a, b] = [5.0, 6.5].map(|y| {
        let (mut game, recorder) = Game::recorded();
        game.play_to(45);
        game.world
            .query_one_mut::<&mut Position>(game.hero)
            .unwrap()
            .y = y;
        game.play_to(80);
        recorder.flush().unwrap();
        game
    });
    let mut user = User::of(Panel::compare(a.file(), b.file()), 1200.0);
    user.sees("at 45 of")
        .sees("/0.Level/0.Hero position.y")
        .sees("other file: 6.5")
        .clicks("Back")
        .misses("other file: 6.5");
    User::of(Panel::compare(a.file(), a.file()), 1200.0)
        .sees("The 80 frames that both files have are equal");
}

#[test]
fn it_follows_a_live_timeline_until_it_is_told_to_stay() {
    let mut game = Game::new();
    let mut user = User::of(Panel::live(&mut game.timeline).unwrap(), 1200.0);
    user.sees("no whole frame yet");
    game.play_to(10);
    user.sees("at 9 of 9");
    game.play_to(20);
    user.sees("at 19 of 19").clicks("Back");
    game.play_to(30);
    user.sees("at 18 of 29");
}

#[test]
fn saves_and_replays_open_too() {
    let mut game = Game::new();
    game.play_to(25);
    let replay = game
        .timeline
        .save_replay(game.timeline.kept().unwrap(), &Context::new());
    for (save, end) in [(game.timeline.save(), "at 0 of 0"), (replay, "at 24 of 24")] {
        std::fs::write(game.file(), save.unwrap().to_bytes().unwrap()).unwrap();
        User::opens(&game.file())
            .sees(end)
            .clicks("/0.Hero")
            .sees("90");
    }
}

#[test]
fn a_damaged_file_gives_a_message() {
    let (mut game, recorder) = Game::recorded();
    for end in [10, 20] {
        game.play_to(end);
        recorder.flush().unwrap();
    }
    let (mut bytes, broken) = (
        std::fs::read(game.file()).unwrap(),
        game.folder.path().join("broken"),
    );
    User::opens(&broken).sees("broken: ");
    std::fs::write(&broken, "not a recording").unwrap();
    User::opens(&broken).sees("broken: ");
    std::fs::write(&broken, &bytes[..bytes.len() - 5]).unwrap();
    User::opens(&broken)
        .sees("at 9 of 9")
        .sees("unfinished or damaged");
    bytes[200] ^= 1;
    std::fs::write(&broken, bytes).unwrap();
    User::opens(&broken).sees("this part of it is damaged");
}

#[test]
fn a_file_that_is_replaced_is_shown_anew() {
    let (mut user, old) = User::with_a_recording(1200.0);
    user.clicks("Start").clicks("/0.Hero").sees("100");
    let mut game = Game::new();
    game.world.insert_one(game.hero, 777_u32).unwrap();
    game.timeline
        .stream_to(&FlightRecorder::create(old.file()).unwrap());
    game.play_to(5);
    user.sees("at 0 of 4").sees("777");
}
