//! Plays the tour in the terminal.

mod crossing;
mod map;
mod tour;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use rewind_demo::Level;

/// Plays a short game, rewinds it, saves it and loads it in a new process, and then crosses three chambers,
/// checking each step.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Play this RON level in place of the built-in ones
    #[arg(long, value_name = "FILE")]
    level: Option<PathBuf>,
    /// The tour's second process: load this save, and compare with the states written beside it
    #[arg(long, value_name = "FILE", hide = true)]
    resume: Option<PathBuf>,
    /// The same for the run across the chambers
    #[arg(long, value_name = "FILE", hide = true)]
    resume_run: Option<PathBuf>,
}

fn run(arguments: &Arguments) -> tour::Outcome {
    let level = arguments.level.as_deref().map_or_else(|| Ok(Level::gatehouse()), Level::read)?;
    let out = &mut std::io::stdout();
    match (&arguments.resume, &arguments.resume_run) {
        (Some(save), _) => tour::resume(out, level, save),
        (_, Some(save)) => crossing::resume(out, save),
        (None, None) => {
            tour::play(out, level, arguments.level.as_deref())?;
            if arguments.level.is_none() {
                crossing::play(out)?;
            }
            Ok(writeln!(out, "\nEvery state matched.")?)
        }
    }
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("rewind-demo: {error}");
            ExitCode::FAILURE
        }
    }
}
