//! `rewind-save` opens any game's save, with no game code.

mod diff;
mod export;
mod info;
mod json;
mod object;
mod output;
mod save;
mod tree;
mod verify;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use hecs_rewind_format::{Escaped, Limits, Path};

use crate::output::Output;
use crate::save::{Done, File};

/// Reads any game's hecs-rewind save. It never changes a file.
#[derive(Parser)]
#[command(name = "rewind-save", version)]
#[command(
    after_help = "Exit status: 0 on success, 1 if a file is not whole or lacks the object, 2 for wrong usage."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print JSON in place of text
    #[arg(long, global = true)]
    json: bool,
    /// Lift the limits on a file's size and number of objects
    #[arg(long, global = true)]
    unlimited: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Show the header, the versions, and the sizes by section and component
    Info {
        /// The save
        file: PathBuf,
    },
    /// List the objects by path, with prefabs and destroyed ones
    Tree {
        /// The save
        file: PathBuf,
    },
    /// Show an object's values, with references as paths
    Show {
        /// The save
        file: PathBuf,
        /// The object, such as /0.Level/2.Crate
        path: Path,
    },
    /// List the differences between two saves, field by field
    Diff {
        /// The earlier save
        a: PathBuf,
        /// The later save
        b: PathBuf,
    },
    /// Check every byte and value of each file
    Verify {
        /// The saves
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Print all of a save as JSON
    Export {
        /// The save
        file: PathBuf,
    },
}

fn run(
    Arguments {
        command,
        json,
        unlimited,
    }: Arguments,
) -> Done<ExitCode> {
    let mut limits = Limits::default();
    if unlimited {
        (limits.file_bytes, limits.unpacked_bytes, limits.objects) = (u64::MAX, u64::MAX, u64::MAX);
    }
    let (read, out) = (|file: &PathBuf| File::read(file, &limits), Output { json });
    match command {
        Command::Info { file } => out.print(&info::of(&read(&file)?.open()?)?),
        Command::Tree { file } => out.print(&tree::of(&read(&file)?.open()?)),
        Command::Show { file, path } => out.print(&object::find(&read(&file)?.open()?, &path)?),
        Command::Diff { a, b } => {
            out.print(&diff::between(&read(&a)?.open()?, &read(&b)?.open()?)?)
        }
        Command::Export { file } => output::print_json(&export::of(&read(&file)?.open()?)?),
        Command::Verify { files } => {
            let verdicts = verify::all(&files, &limits);
            out.print(&verdicts)?;
            return Ok(if verdicts.are_whole() {
                ExitCode::SUCCESS
            } else {
                ExitCode::FAILURE
            });
        }
    }?;
    Ok(ExitCode::SUCCESS)
}

fn main() -> ExitCode {
    run(Arguments::parse()).unwrap_or_else(|failure| {
        _ = writeln!(
            io::stderr(),
            "rewind-save: {}",
            Escaped(&failure.to_string())
        );
        ExitCode::FAILURE
    })
}
