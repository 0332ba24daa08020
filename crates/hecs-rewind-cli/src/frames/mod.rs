//! The commands that look at frames: those of a recording or a replay, or the one of a save.
//!
//! They use `failure`, `json` and the format crate's `review`. They read the file as they go, and may warn on standard
//! error.

pub mod difference;
pub mod history;
pub mod list;
pub mod values;

use std::io::Write;
use std::path::{Path, PathBuf};

use hecs_rewind_format::review::{Frame, FrameFile, Subject};
use hecs_rewind_format::{FormatError, Limits};
use serde::Serialize;

use crate::failure::{Failure, Result};

/// An open file, with its name for errors.
pub struct Frames {
    path: PathBuf,
    file: FrameFile,
}

/// Which frame something is about.
#[derive(Clone, Copy, Serialize)]
pub struct FramePosition {
    /// Its position in the file.
    at: usize,
    /// Its number in the game's timeline, which seeks and loads repeat.
    frame: u64,
}

impl std::fmt::Display for FramePosition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "at {} (frame {})", self.at, self.frame)
    }
}

/// Parses an argument that is an object's path, or the word `resources`.
pub fn subject(text: &str) -> Result<Subject, String> {
    match text {
        "resources" => Ok(Subject::default()),
        path => path
            .parse::<hecs_rewind_format::Path>()
            .map(Subject::from)
            .map_err(|error| error.to_string()),
    }
}

impl Frames {
    pub fn open(path: &Path, limits: &Limits) -> Result<Self> {
        let file =
            FrameFile::open(path, limits).map_err(|error| Failure::new(path.display(), error))?;
        Ok(Self {
            path: path.to_owned(),
            file,
        })
    }

    /// How many whole frames it has.
    pub fn count(&self) -> usize {
        self.file.moments().len()
    }

    /// How many bytes follow the last whole block.
    pub fn unread_bytes(&self) -> u64 {
        self.file.unread_bytes()
    }

    /// Whether the next frame, if there is one, starts a new group.
    pub fn is_last_of_group(&self, at: usize) -> bool {
        at + 1 == self.count() || self.file.start_of_group(at + 1) == at + 1
    }

    /// Tells on standard error if the file has more than can be read, as an answer may then be incomplete.
    pub fn warn_of_damage(&self) {
        let unread = self.unread_bytes();
        if unread > 0 {
            let warning = self.failure(format_args!(
                "only its first {} frames are whole, and {unread} bytes after them are not read",
                self.count()
            ));
            _ = writeln!(
                std::io::stderr(),
                "rewind-save: {}",
                hecs_rewind_format::Escaped(&warning.to_string())
            );
        }
    }

    /// An error that names this file.
    pub fn failure(&self, cause: impl std::fmt::Display) -> Failure {
        Failure::new(self.path.display(), cause)
    }

    fn position(&self, at: usize) -> FramePosition {
        FramePosition {
            at,
            frame: self.file.moments()[at].number,
        }
    }

    /// Rebuilds the frame at a position, and calls `look` with it. An error from either names that position.
    pub fn read<T>(
        &mut self,
        at: usize,
        look: impl FnOnce(Frame<'_>) -> Result<T, FormatError>,
    ) -> Result<T> {
        let found = self.file.frame(at).and_then(look);
        found.map_err(|error| self.failure(format_args!("at {at}: {error}")))
    }

    /// The bytes of a save of one frame.
    pub fn save(&mut self, at: usize, limits: &Limits) -> Result<Vec<u8>> {
        self.read(at, |frame| frame.to_save(limits))
    }
}
