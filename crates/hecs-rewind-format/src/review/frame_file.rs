//! Opens a recording, a replay or a save from disk, as a list of frames.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Frame;
use crate::recording::{self, Cause, Mark, Moment, State, is_a_recording};
use crate::run::{Manifest, RunNotes};
use crate::{Archive, FormatError, Limits, replay};

/// Any file of this format. A save has one frame.
pub struct FrameFile {
    path: PathBuf,
    limits: Limits,
    /// Where the frames come from.
    source: Source,
    /// When the file that was opened had last been written.
    modified: Option<SystemTime>,
    reopenings: u64,
}

/// The three kinds of file, each with what it takes to give a frame.
enum Source {
    /// It stays open, and is read as frames are asked for.
    Recording(Box<recording::Reader<File>>),
    Replay(Box<ReplayFrames>),
    Save {
        /// The save's own objects, and then those of each part if it is a run.
        states: Vec<State>,
        moments: [Moment; 1],
    },
}

/// The frames of a replay, which are all in memory.
struct ReplayFrames {
    reader: replay::Reader,
    /// The frame that was last asked for.
    state: State,
    /// A replay stores no moments, so these only number its frames from 0.
    moments: Vec<Moment>,
}

/// The error for a file that the system cannot open or read.
fn unreadable(error: std::io::Error) -> FormatError {
    FormatError::Unreadable {
        reason: error.to_string(),
    }
}

/// When the file at `path` was last written, if the system says.
fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata()
        .and_then(|metadata| metadata.modified())
        .ok()
}

impl FrameFile {
    /// Opens a file of any of the three kinds. A save or a replay is read whole, and a recording as it is needed.
    ///
    /// # Errors
    /// If the file cannot be read, or is not whole.
    pub fn open(path: &Path, limits: &Limits) -> Result<Self, FormatError> {
        let mut file = File::open(path).map_err(unreadable)?;
        let modified = modified(path);
        // The signature tells a recording from a save.
        let mut bytes = Vec::new();
        file.by_ref()
            .take(8)
            .read_to_end(&mut bytes)
            .map_err(unreadable)?;
        let source = if is_a_recording(&bytes) {
            Source::Recording(recording::Reader::open(file, limits)?.into())
        } else {
            // The length is checked first, so that a huge file is never read into memory.
            limits.check(file.metadata().map_err(unreadable)?.len(), 0, 0)?;
            file.take(limits.file_bytes)
                .read_to_end(&mut bytes)
                .map_err(unreadable)?;
            Source::of_save(&Archive::open(bytes, limits)?)?
        };
        Ok(Self {
            path: path.to_owned(),
            limits: *limits,
            source,
            modified,
            reopenings: 0,
        })
    }

    /// Takes in what has been added to a recording since. A size cap may also have cut off its start, and any file may
    /// have been replaced.
    ///
    /// # Errors
    /// If the file cannot be read.
    pub fn refresh(&mut self) -> Result<(), FormatError> {
        // A save or a replay is never appended to, so it has changed only if it has been written again.
        let Source::Recording(reader) = &mut self.source else {
            return if modified(&self.path) == self.modified {
                Ok(())
            } else {
                self.reopen()
            };
        };
        // This opens the path anew, which may lead to another file than the one that the reader holds.
        let len = File::open(&self.path)
            .and_then(|mut file| file.seek(std::io::SeekFrom::End(0)))
            .map_err(unreadable)?;
        let before = reader.bytes().0;
        reader.read_on()?;
        // If the path still leads to the reader's file, its length lies between that file's before and after. Otherwise
        // the file has been replaced.
        if !(before..=reader.bytes().0).contains(&len) {
            self.reopen()?;
        }
        Ok(())
    }

    /// Opens whatever file now has this path.
    fn reopen(&mut self) -> Result<(), FormatError> {
        *self = Self {
            reopenings: self.reopenings + 1,
            ..Self::open(&self.path, &self.limits)?
        };
        Ok(())
    }

    /// How often [`refresh`](Self::refresh) has found another file in its place, so that positions mean other frames.
    pub fn reopenings(&self) -> u64 {
        self.reopenings
    }

    /// One moment for each frame.
    pub fn moments(&self) -> &[Moment] {
        match &self.source {
            Source::Recording(reader) => reader.moments(),
            Source::Replay(replay) => &replay.moments,
            Source::Save { moments, .. } => moments,
        }
    }

    /// The marks and events. Only a recording has any.
    pub fn marks(&self) -> &[Mark] {
        self.recording().map_or(&[], recording::Reader::marks)
    }

    /// How many frames a size cap has taken from the start.
    pub fn frames_dropped(&self) -> u64 {
        self.recording()
            .map_or(0, recording::Reader::frames_dropped)
    }

    /// How many bytes follow the last whole block.
    pub fn unread_bytes(&self) -> u64 {
        self.recording().map_or(0, |reader| reader.bytes().1)
    }

    /// The reader, if the file is a recording.
    fn recording(&self) -> Option<&recording::Reader<File>> {
        match &self.source {
            Source::Recording(reader) => Some(reader),
            _ => None,
        }
    }

    /// The frame from which going on to this one is about as quick as going straight there.
    pub fn start_of_group(&self, at: usize) -> usize {
        self.recording()
            .map_or(at - at % 64, |reader| reader.start_of_group(at))
    }

    /// The frame at a position.
    ///
    /// # Errors
    /// If there is none, or it is damaged.
    pub fn frame(&mut self, at: usize) -> Result<Frame<'_>, FormatError> {
        Ok(Frame::new(match &mut self.source {
            Source::Recording(reader) => std::slice::from_ref(reader.frame(at)?),
            Source::Replay(replay) => {
                let (save, _epoch) = replay.reader.frame(at)?;
                replay.state.update_to(&save)?;
                std::slice::from_ref(&replay.state)
            }
            Source::Save { states, .. } if at == 0 => states,
            Source::Save { .. } => {
                return Err(FormatError::NoSuchFrame {
                    frame: at,
                    frames: 1,
                });
            }
        }))
    }
}

impl Source {
    /// The frames of a save's replay if it has one, and otherwise the save itself as one frame.
    fn of_save(save: &Archive<'_>) -> Result<Self, FormatError> {
        let container = save.container();
        let manifest = Manifest::read(container)?;
        match replay::Reader::open(save) {
            Ok(reader) => return Ok(Self::of_replay(reader)),
            Err(FormatError::NoReplay) => {}
            Err(error) => return Err(error),
        }
        let mut states = vec![State::of(save)?];
        if let Some(manifest) = manifest {
            let notes = RunNotes::read(container, &manifest, &save.limits)?;
            for part in manifest.parts(&notes) {
                let section = container
                    .section(&part.section)
                    .ok_or_else(crate::run::malformed)?;
                let archive = Archive::open_part(section.bytes(), &save.limits)?;
                states.push(State::of(&archive)?);
            }
        }
        Ok(Self::Save {
            states,
            moments: [Moment::new(0, Cause::Start)],
        })
    }

    /// The frames of a replay, as one history that starts at frame 0.
    fn of_replay(reader: replay::Reader) -> Self {
        let moment = |number| match number {
            0 => Moment::new(number, Cause::Start),
            _ => Moment::new(number, Cause::Record),
        };
        Self::Replay(Box::new(ReplayFrames {
            moments: (0..reader.frames() as u64).map(moment).collect(),
            reader,
            state: State::default(),
        }))
    }
}
