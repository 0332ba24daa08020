//! `rewind-save` opens any game's save, with no game code.
//!
//! This file parses the arguments and calls the command's module. A command returns a value that is both `Display` and
//! `Serialize`, which `output` prints as text or as JSON. The tool uses the format crate alone. It reads the files that
//! it is given, and writes only new ones.
//!
//! The fuzzer compiles the modules by their paths, so a new one must also be listed in `hecs-rewind/fuzz/src/tool.rs`.

mod diff;
mod export;
mod failure;
mod frames;
mod info;
mod input;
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

use crate::failure::Result;
use crate::frames::Frames;
use crate::input::{is_recording, read_bytes};
use crate::output::Output;
use crate::repair::set::Owner;
use crate::repair::{Repaired, lossless, remove};
use crate::save::File;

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

// clap prints the doc comments here as the tool's help.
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

// The option that all repairs share.
#[derive(Args)]
struct NewFile {
    /// The file to write, which must not exist
    #[arg(short, long, value_name = "NEW")]
    output: PathBuf,
}

/// The exit status when `first-difference` finds one.
const FILES_DIFFER: u8 = 3;

/// The deepest values need more stack than Windows gives a program's first thread.
const STACK_BYTES: usize = 64 << 20;

/// What the global options mean for every command.
struct Tool {
    limits: Limits,
    /// The largest file that `import` reads.
    most_json_bytes: u64,
    out: Output,
}

impl Tool {
    fn new(arguments: &Arguments) -> Self {
        let mut limits = Limits::default();
        let mut most_json_bytes = lossless::MOST_BYTES;
        if arguments.unlimited {
            limits.file_bytes = u64::MAX;
            limits.unpacked_bytes = u64::MAX;
            limits.objects = u64::MAX;
            most_json_bytes = u64::MAX;
        }
        Self {
            limits,
            most_json_bytes,
            out: Output {
                json: arguments.json,
            },
        }
    }

    fn read(&self, file: &std::path::Path) -> Result<File> {
        File::read(file, &self.limits)
    }

    fn open_frames(&self, file: &std::path::Path) -> Result<Frames> {
        let frames = Frames::open(file, &self.limits)?;
        frames.warn_of_damage();
        Ok(frames)
    }

    /// Writes a new save, and prints what it has lost.
    fn write(&self, repaired: Repaired, file: &std::path::Path) -> Result<()> {
        self.out.print(&repaired.write(file, &self.limits)?)
    }

    fn run(&self, command: Command) -> Result<ExitCode> {
        let Self { limits, out, .. } = self;
        match command {
            // Reading saves.
            Command::Info { file } if is_recording(&file) => {
                out.print(&frames::list::of(&self.open_frames(&file)?))?
            }
            Command::Info { file } => out.print(&info::of(&self.read(&file)?.open()?)?)?,
            Command::Tree { file } => out.print(&tree::of(&self.read(&file)?.open()?))?,
            Command::Show { file, path } => {
                out.print(&object::find(&self.read(&file)?.open()?, &path)?)?
            }
            Command::Diff { a, b } => out.print(&diff::between(
                &self.read(&a)?.open()?,
                &self.read(&b)?.open()?,
            )?)?,
            Command::Verify { files } => {
                let verdicts = verify::all(&files, limits);
                out.print(&verdicts)?;
                if !verdicts.are_whole() {
                    return Ok(ExitCode::FAILURE);
                }
            }
            Command::Export { file, lossless } => {
                let file = self.read(&file)?;
                let save = file.open()?;
                if lossless {
                    out.print_for_editing(&lossless::export(&save)?)?;
                } else {
                    output::print_json(&export::of(&save)?)?;
                }
            }

            // Repairs.
            Command::Import { json_file, new } => {
                let bytes = read_bytes(&json_file, self.most_json_bytes)?;
                let repaired = lossless::import(&json_file.display().to_string(), &bytes, limits)?;
                self.write(repaired, &new.output)?;
            }
            Command::Set {
                file,
                path,
                component,
                value,
                new,
            } => {
                let repaired =
                    repair::set::set(&self.read(&file)?.open()?, &path, &component, &value)?;
                self.write(repaired, &new.output)?;
            }
            Command::Remove {
                file,
                path,
                component,
                new,
            } => {
                let file = self.read(&file)?;
                let save = file.open()?;
                let repaired = match component {
                    Some(name) => remove::component(&save, &path, &name)?,
                    None => remove::object(&save, &path)?,
                };
                self.write(repaired, &new.output)?;
            }
            Command::Salvage { file, new } => {
                let bytes = read_bytes(&file, limits.file_bytes)?;
                let repaired = repair::salvage(&file.display().to_string(), &bytes, limits)?;
                self.write(repaired, &new.output)?;
            }

            // Reading frames.
            Command::Frames { file } => out.print(&frames::list::of(&self.open_frames(&file)?))?,
            Command::Frame {
                file,
                at,
                path,
                output,
            } => {
                let mut frames = self.open_frames(&file)?;
                match output {
                    Some(output) => {
                        self.write(Repaired::unchanged(frames.save(at, limits)?), &output)?
                    }
                    None => out.print(&frames::values::of(frames, at, path)?)?,
                }
            }
            Command::History {
                file,
                path,
                field,
                from,
                to,
            } => {
                let positions = from..=to.unwrap_or(usize::MAX);
                out.print(&frames::history::of(
                    self.open_frames(&file)?,
                    path,
                    &field,
                    positions,
                )?)?;
            }
            Command::FirstDifference { a, b } => {
                let comparison =
                    frames::difference::first(self.open_frames(&a)?, self.open_frames(&b)?)?;
                out.print(&comparison)?;
                if comparison.is_a_difference() {
                    return Ok(ExitCode::from(FILES_DIFFER));
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    // The command runs on a thread of its own only for the sake of its stack.
    let worker = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(|| Tool::new(&arguments).run(arguments.command));
    match worker.expect("the system can start a thread").join() {
        Ok(Ok(status)) => status,
        Ok(Err(failure)) => {
            // The message can quote a file's contents, which must not steer the terminal.
            _ = writeln!(
                io::stderr(),
                "rewind-save: {}",
                Escaped(&failure.to_string())
            );
            ExitCode::FAILURE
        }
        Err(panic) => std::panic::resume_unwind(panic),
    }
}
