//! Recordings. This file has the game that the tests play.

mod comparing;
mod writing;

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
