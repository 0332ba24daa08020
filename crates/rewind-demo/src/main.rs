//! Plays the tour in the terminal.

mod map;
mod tour;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use rewind_demo::Level;

/// Plays a short game, rewinds it, saves it and loads it in a new process, checking each step.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// Play this RON level in place of the built-in one
    #[arg(long, value_name = "FILE")]
    level: Option<PathBuf>,
    /// The tour's second process: load this save, and compare with the states written beside it
    #[arg(long, value_name = "FILE", hide = true)]
    resume: Option<PathBuf>,
}

fn run(arguments: &Arguments) -> tour::Outcome {
    let level = arguments.level.as_deref().map_or_else(|| Ok(Level::gatehouse()), Level::read)?;
    let out = &mut std::io::stdout();
    match &arguments.resume {
        Some(save) => tour::resume(out, level, save),
        None => tour::play(out, level, arguments.level.as_deref()),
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
