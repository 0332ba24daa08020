//! What is done with an input, and what must hold afterwards.

mod bytes;
mod level;
mod load;
mod recording;
mod repair;
mod replay;
mod run;
mod values;

use hecs_rewind::Archive;
use hecs_rewind_format::container::Container;
use hecs_rewind_format::{Limits, Metadata};

use crate::game::{Build, Game};

pub struct Target {
    pub name: &'static str,
    pub seeds: fn() -> Vec<Vec<u8>>,
    pub check: fn(&[u8]),
    /// Whether each input is a save file, which the mutator keeps whole.
    pub takes_saves: bool,
}

pub static ALL: [Target; 9] = [
    Target {
        name: "bytes",
        seeds: bytes::seeds,
        check: bytes::check,
        takes_saves: false,
    },
    Target {
        name: "values",
        seeds: values::seeds,
        check: values::check,
        takes_saves: true,
    },
    Target {
        name: "load",
        seeds: load::seeds,
        check: load::check,
        takes_saves: true,
    },
    Target {
        name: "replay",
        seeds: replay::seeds,
        check: replay::check,
        takes_saves: true,
    },
    Target {
        name: "run",
        seeds: run::seeds,
        check: run::check,
        takes_saves: true,
    },
    Target {
        name: "level",
        seeds: level::seeds,
        check: level::check,
        takes_saves: false,
    },
    Target {
        name: "import",
        seeds: repair::exports,
        check: repair::check_import,
        takes_saves: false,
    },
    Target {
        name: "salvage",
        seeds: repair::saves,
        check: repair::check_salvage,
        takes_saves: false,
    },
    Target {
        name: "recording",
        seeds: recording::seeds,
        check: recording::check,
        takes_saves: false,
    },
];

const CIRCUMSTANCES: u64 = 9;

/// Opens a save, and makes the game that is to load it: one of the builds, with an empty world, a level, or a level
/// that has been played. The header's sequence number chooses, so that an input is nothing but a save.
fn open(input: &[u8]) -> Option<(Archive<'_>, Game)> {
    let archive = Archive::open(input)
        .inspect_err(|error| drop(error.to_string()))
        .ok()?;
    crate::tally::reached("opened");
    let stored =
        hecs_rewind_format::container::read_metadata(input, input.len() as u64, &Limits::default());
    let choice = Metadata::from_bytes(stored.unwrap().unwrap(), &Limits::default())
        .unwrap()
        .sequence
        % CIRCUMSTANCES;
    let build = Build::ALL[choice as usize % 3];
    let mut game = if choice < 3 {
        Game::new(build)
    } else {
        Game::in_a_room(build)
    };
    if choice >= 6 {
        game.play();
    }
    Some((archive, game))
}

fn in_all_circumstances(saves: impl IntoIterator<Item = Vec<u8>>) -> Vec<Vec<u8>> {
    let copies = saves.into_iter().flat_map(|save| {
        (0..CIRCUMSTANCES).map(move |sequence| {
            let container = Container::open(&save, &Limits::default()).unwrap();
            let metadata = Metadata::from_bytes(container.metadata(), &Limits::default()).unwrap();
            container.with_metadata(
                &Metadata {
                    sequence,
                    ..metadata
                }
                .to_bytes()
                .unwrap(),
            )
        })
    });
    copies.collect()
}

/// Runs something that must either succeed or leave the game as it was.
fn attempt<T, E: std::fmt::Display>(
    game: &mut Game,
    action: impl FnOnce(&mut Game) -> Result<T, E>,
) -> Option<T> {
    let before = game.describe();
    action(game)
        .inspect_err(|error| assert_eq!(game.describe(), before, "after the error: {error}"))
        .ok()
}
