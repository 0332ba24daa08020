//! `rewind-save` opens any game's save, with no game code.

mod diff;
mod export;
mod frames;
mod info;
mod json;
mod object;
mod output;
mod repair;
mod save;
mod tree;
mod typed;
mod verify;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Args, Parser, Subcommand};
use hecs_rewind_format::review::Subject;
use hecs_rewind_format::{Escaped, Limits, Path};

use crate::frames::Frames;
use crate::output::Output;
use crate::repair::set::Owner;
use crate::repair::{Repaired, lossless, remove};
use crate::save::{Done, File, read_bytes};

/// Reads and repairs any game's hecs-rewind save, and reads its recordings. It never changes a file: a repair writes a new one.
#[derive(Parser)]
#[command(name = "rewind-save", version)]
#[command(
    after_help = "Exit status: 0 on success, 1 if a file is not whole, lacks the object or refuses the value, 2 for wrong usage, 3 if first-difference finds one."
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
        /// Print it in the form that `import` reads
        #[arg(long)]
        lossless: bool,
    },
    /// Make a save from what `export --lossless` printed, with its values as edited
    Import {
        /// The JSON
        json_file: PathBuf,
        #[command(flatten)]
        new: NewFile,
    },
    /// Copy a save with another value for one component
    Set {
        /// The save
        file: PathBuf,
        /// The object, or the word `resource` or `provider`
        path: Owner,
        /// The name of the component, resource or provider
        component: String,
        /// The value, in the form that `show --json` prints
        #[arg(value_name = "JSON", allow_hyphen_values = true)]
        value: String,
        #[command(flatten)]
        new: NewFile,
    },
    /// Copy a save without an object and its children, or without one of its components
    Remove {
        /// The save
        file: PathBuf,
        /// The object
        path: Path,
        /// The component. With none, the object is removed.
        component: Option<String>,
        #[command(flatten)]
        new: NewFile,
    },
    /// Copy all that is still whole in a damaged save, and list what is lost
    Salvage {
        /// The damaged save
        file: PathBuf,
        #[command(flatten)]
        new: NewFile,
    },
    /// List where a recording has its starts, seeks, marks and events
    Frames {
        /// The recording or replay
        file: PathBuf,
    },
    /// Show the values of one frame, or write it as a save
    Frame {
        /// The recording or replay
        file: PathBuf,
        /// The frame's position in the file, from 0 on
        at: usize,
        /// Only this object, or the word `resources`
        #[arg(value_parser = frames::subject)]
        path: Option<Subject>,
        /// Write the frame to this save, which must not exist
        #[arg(short, long, value_name = "NEW", conflicts_with = "path")]
        output: Option<PathBuf>,
    },
    /// List each value that one field takes
    History {
        /// The recording or replay
        file: PathBuf,
        /// The object, or the word `resources`
        #[arg(value_parser = frames::subject)]
        path: Subject,
        /// A component or a field of it, such as `health` or `bag.items[2]`
        field: String,
        /// The first position to look at
        #[arg(long, value_name = "AT", default_value_t = 0)]
        from: usize,
        /// The last position to look at
        #[arg(long, value_name = "AT")]
        to: Option<usize>,
    },
    /// Name the first frame, object and field in which two recordings or desync reports differ
    FirstDifference {
        /// One recording, report or replay
        a: PathBuf,
        /// The other
        b: PathBuf,
    },
}

#[derive(Args)]
struct NewFile {
    /// The file to write, which must not exist
    #[arg(short, long, value_name = "NEW")]
    output: PathBuf,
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
    let write =
        |repaired: Repaired, new: NewFile| out.print(&repaired.write(&new.output, &limits)?);
    let open = |file: &PathBuf| Frames::open(file, &limits).map(Frames::warning_of_damage);
    match command {
        Command::Info { file } if frames::is_recording(&file) => {
            out.print(&frames::list::of(&open(&file)?))
        }
        Command::Frames { file } => out.print(&frames::list::of(&open(&file)?)),
        Command::Frame {
            file,
            at,
            path,
            output: None,
        } => out.print(&frames::values::of(open(&file)?, at, path)?),
        Command::Frame {
            file,
            at,
            output: Some(output),
            ..
        } => write(
            Repaired::unchanged(open(&file)?.save(at, &limits)?),
            NewFile { output },
        ),
        Command::History {
            file,
            path,
            field,
            from,
            to,
        } => out.print(&frames::history::of(
            open(&file)?,
            path,
            &field,
            from..=to.unwrap_or(usize::MAX),
        )?),
        Command::FirstDifference { a, b } => {
            let outcome = frames::difference::first(open(&a)?, open(&b)?)?;
            out.print(&outcome)?;
            return Ok(ExitCode::from(if outcome.is_a_difference() {
                3
            } else {
                0
            }));
        }
        Command::Info { file } => out.print(&info::of(&read(&file)?.open()?)?),
        Command::Tree { file } => out.print(&tree::of(&read(&file)?.open()?)),
        Command::Show { file, path } => out.print(&object::find(&read(&file)?.open()?, &path)?),
        Command::Diff { a, b } => {
            out.print(&diff::between(&read(&a)?.open()?, &read(&b)?.open()?)?)
        }
        Command::Export {
            file,
            lossless: false,
        } => output::print_json(&export::of(&read(&file)?.open()?)?),
        Command::Export {
            file,
            lossless: true,
        } => out.print_for_editing(&lossless::export(&read(&file)?.open()?)?),
        Command::Import { json_file, new } => {
            let bytes = read_bytes(
                &json_file,
                if unlimited {
                    u64::MAX
                } else {
                    lossless::MOST_BYTES
                },
            )?;
            write(
                lossless::import(&json_file.display().to_string(), &bytes, &limits)?,
                new,
            )
        }
        Command::Set {
            file,
            path,
            component,
            value,
            new,
        } => write(
            repair::set::set(&read(&file)?.open()?, &path, &component, &value)?,
            new,
        ),
        Command::Remove {
            file,
            path,
            component: None,
            new,
        } => write(remove::object(&read(&file)?.open()?, &path)?, new),
        Command::Remove {
            file,
            path,
            component: Some(name),
            new,
        } => write(remove::component(&read(&file)?.open()?, &path, &name)?, new),
        Command::Salvage { file, new } => {
            let bytes = read_bytes(&file, limits.file_bytes)?;
            write(
                repair::salvage(&file.display().to_string(), &bytes, &limits)?,
                new,
            )
        }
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
    // The deepest values need more stack than Windows gives a program's first thread.
    let arguments = Arguments::parse();
    let worker = std::thread::Builder::new()
        .stack_size(64 << 20)
        .spawn(|| run(arguments));
    let outcome = worker.expect("the system can start a thread").join();
    outcome
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        .unwrap_or_else(|failure| {
            _ = writeln!(
                io::stderr(),
                "rewind-save: {}",
                Escaped(&failure.to_string())
            );
            ExitCode::FAILURE
        })
}
