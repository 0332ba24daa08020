//! Opens the game in a window, or plays the tour in the terminal.

mod tour;
mod window;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use hecs_rewind::recording::FlightRecorder;
use hecs_rewind::slots::Files;
use rewind_demo::{Level, Mark};

use crate::window::Start;

/// A small game about rewinding time, made with hecs-rewind.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Play a scripted game in the terminal, which checks each rewind and load
    #[arg(long, conflicts_with_all = ["load", "continues", "stress"])]
    tour: bool,
    /// Start from a saved slot, such as `quicksave`
    #[arg(long, value_name = "SLOT")]
    load: Option<String>,
    /// Start from the newest save, such as the one that quitting makes
    #[arg(long = "continue", conflicts_with_all = ["load", "stress"])]
    continues: bool,
    /// Keep saves in this folder [default: the platform's data folder, or for the tour a temporary one]
    #[arg(long, value_name = "DIR")]
    saves: Option<PathBuf>,
    /// Play this RON level in place of the built-in ones
    #[arg(long, value_name = "FILE")]
    level: Option<PathBuf>,
    /// Fill the room with this many moving bodies, up to 2,000,000
    #[arg(long, value_name = "N", conflicts_with = "load", value_parser = clap::value_parser!(u32).range(..=2_000_000))]
    stress: Option<u32>,
    /// Write all that is played to this recording, for `rewind-view`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// The tour's second process: load this save, and compare with the expected states
    #[arg(long, value_name = "FILE", hide = true, requires = "expect")]
    resume: Option<PathBuf>,
    /// The same for the run across the chambers
    #[arg(long, value_name = "FILE", hide = true, requires = "expect")]
    resume_run: Option<PathBuf>,
    #[arg(long, value_name = "FILE", hide = true)]
    expect: Option<PathBuf>,
}

fn run(
    Arguments {
        tour,
        load,
        continues,
        saves,
        level,
        stress,
        record,
        resume,
        resume_run,
        expect,
    }: Arguments,
) -> tour::Outcome {
    let chambers = level.as_deref().map_or_else(
        || Ok(Level::chambers()),
        |file| Level::read(file).map(|it| vec![it]),
    )?;
    let (first, out) = (chambers[0].clone(), &mut io::stdout());
    match (resume, resume_run, expect) {
        (Some(save), _, Some(expected)) => return tour::resume(out, first, &save, &expected),
        (_, Some(save), Some(expected)) => return tour::crossing::resume(out, &save, &expected),
        _ => {}
    }
    let options = FlightRecorder::options()
        .describe::<Mark>()
        .keep_newest(500 << 20);
    let recorder = record.map(|file| options.create(file)).transpose()?;
    if !tour {
        // Trying out a level must not overwrite the saves of the real game.
        let game = if level.is_some() || stress.is_some() {
            "rewind-demo-trials"
        } else {
            "rewind-demo"
        };
        let files = saves.clone().map_or_else(
            || Files::for_game("hecs-rewind", game),
            |it| Ok(Files::new(it)),
        )?;
        let start = load.map_or(
            if continues {
                Start::Continue
            } else {
                Start::Intro
            },
            Start::Slot,
        );
        let needs_window = start != Start::Intro || stress.is_some();
        let Err(window::NoDisplay) = window::open(window::Play::new(
            chambers,
            files,
            start,
            stress.unwrap_or(0),
            recorder.clone(),
        )?) else {
            return Ok(());
        };
        if needs_window {
            return Err(
                "there is no display to open a window on, which --load, --continue and --stress need".into(),
            );
        }
        writeln!(
            out,
            "There is no display to open a window on, so here is the tour.\n"
        )?;
    }
    let temporary = tempfile::tempdir()?;
    tour::play(
        out,
        first,
        level.as_deref(),
        saves.as_deref().unwrap_or(temporary.path()),
        recorder.as_ref(),
    )?;
    Ok(recorder.map_or(Ok(()), |it| it.flush())?)
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("rewind-demo: {error}");
            ExitCode::FAILURE
        }
    }
}
