//! The commands that look at frames: those of a recording or a replay, or the one of a save.

pub mod difference;
pub mod history;
pub mod list;
pub mod values;

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use hecs_rewind_format::recording::{Moment, is_a_recording};
use hecs_rewind_format::review::{Frame, FrameFile, Subject};
use hecs_rewind_format::{FormatError, Limits};
use serde::Serialize;

use crate::save::{Done, Failure};

/// An open file, with its name for errors.
pub struct Frames {
    file: PathBuf,
    film: FrameFile,
}

/// Which frame something is about.
#[derive(Clone, Copy, Serialize)]
pub struct Place {
    /// Its position in the file.
    at: usize,
    /// Its number in the game's timeline, which seeks and loads repeat.
    frame: u64,
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "at {} (frame {})", self.at, self.frame)
    }
}

/// Reads an object's path, or the word `resources`.
pub fn subject(text: &str) -> Result<Subject, String> {
    match text {
        "resources" => Ok(Subject::default()),
        path => path
            .parse::<hecs_rewind_format::Path>()
            .map(Subject::from)
            .map_err(|error| error.to_string()),
    }
}

/// False too if the file cannot be read, which whoever opens it next will tell.
pub fn is_recording(file: &Path) -> bool {
    let mut start = [0; 8];
    file.is_file()
        && std::fs::File::open(file)
            .and_then(|mut it| it.read_exact(&mut start))
            .is_ok()
        && is_a_recording(&start)
}

impl Frames {
    pub fn open(file: &Path, limits: &Limits) -> Done<Self> {
        let film =
            FrameFile::open(file, limits).map_err(|error| Failure::new(file.display(), error))?;
        Ok(Self {
            file: file.to_owned(),
            film,
        })
    }

    /// Tells on standard error if the file has more than can be read, as an answer may then be incomplete.
    pub fn warning_of_damage(self) -> Self {
        if let unread @ 1.. = self.film.unread_bytes() {
            let warning = self.failure(format_args!(
                "only its first {} frames are whole, and {unread} bytes after them are not read",
                self.film.moments().len()
            ));
            _ = writeln!(
                std::io::stderr(),
                "rewind-save: {}",
                hecs_rewind_format::Escaped(&warning.to_string())
            );
        }
        self
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::new(self.file.display(), cause)
    }

    fn place(&self, at: usize) -> Place {
        let Moment { number, .. } = self.film.moments()[at];
        Place { at, frame: number }
    }

    fn read<T>(
        &mut self,
        at: usize,
        look: impl FnOnce(Frame<'_>) -> Result<T, FormatError>,
    ) -> Done<T> {
        let found = self.film.frame(at).and_then(look);
        found.map_err(|error| self.failure(format_args!("at {at}: {error}")))
    }

    /// The bytes of a save of one frame.
    pub fn save(&mut self, at: usize, limits: &Limits) -> Done<Vec<u8>> {
        self.read(at, |frame| frame.to_save(limits))
    }

    /// Rebuilds each frame of a recording, and checks the last of each group as a save.
    pub fn verify(mut self, limits: &Limits) -> Done<()> {
        let count = self.film.moments().len();
        for at in 0..count {
            self.read(at, |_| Ok(()))?;
            if at + 1 == count || self.film.start_of_group(at + 1) == at + 1 {
                let save = crate::save::File::new(
                    self.file.display().to_string(),
                    self.save(at, limits)?,
                    limits,
                )?;
                crate::verify::whole(&save)?;
            }
        }
        match self.film.unread_bytes() {
            unread @ 1.. => Err(self.failure(format_args!("{count} frames are whole, and the {unread} bytes after them are cut short or damaged"))),
            _ => Ok(()),
        }
    }
}
