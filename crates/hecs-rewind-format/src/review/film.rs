//! A recording, a replay or a save, as a row of frames.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::Frame;
use crate::recording::{self, Cause, Mark, Moment, State, is_a_recording};
use crate::run::{Manifest, Notes};
use crate::{Archive, FormatError, Limits, replay};

/// Any file of this format. A save has one frame.
pub struct FrameFile {
    path: PathBuf,
    limits: Limits,
    source: Source,
    /// When the file that was opened had last been written.
    modified: Option<SystemTime>,
    reopenings: u64,
}

enum Source {
    Recording(Box<recording::Reader<File>>),
    Replay(Box<(replay::Reader, State)>, Vec<Moment>),
    /// Its own objects, and in a run those of each level and traveller.
    Save(Vec<State>, [Moment; 1]),
}

fn unreadable(error: std::io::Error) -> FormatError {
    FormatError::Unreadable {
        reason: error.to_string(),
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|it| it.modified()).ok()
}

impl FrameFile {
    /// # Errors
    /// If the file cannot be read, or is not whole.
    pub fn open(path: &Path, limits: &Limits) -> Result<Self, FormatError> {
        let (mut file, mut bytes) = (File::open(path).map_err(unreadable)?, Vec::new());
        let modified = modified(path);
        file.by_ref()
            .take(8)
            .read_to_end(&mut bytes)
            .map_err(unreadable)?;
        let source = if is_a_recording(&bytes) {
            Source::Recording(recording::Reader::open(file, limits)?.into())
        } else {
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
        let Source::Recording(reader) = &mut self.source else {
            return if modified(&self.path) == self.modified {
                Ok(())
            } else {
                self.reopen()
            };
        };
        let len = File::open(&self.path)
            .and_then(|mut it| it.seek(std::io::SeekFrom::End(0)))
            .map_err(unreadable)?;
        let before = reader.bytes().0;
        reader.read_on()?;
        // The file that is open has not grown into the one that now has its name.
        if !(before..=reader.bytes().0).contains(&len) {
            self.reopen()?;
        }
        Ok(())
    }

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

    /// One for each frame.
    pub fn moments(&self) -> &[Moment] {
        match &self.source {
            Source::Recording(reader) => reader.moments(),
            Source::Replay(_, moments) => moments,
            Source::Save(_, moments) => moments,
        }
    }

    /// Only a recording has any.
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
        self.recording().map_or(0, |it| it.bytes().1)
    }

    fn recording(&self) -> Option<&recording::Reader<File>> {
        match &self.source {
            Source::Recording(reader) => Some(reader),
            _ => None,
        }
    }

    /// The frame from which going on to this one is about as quick as going straight there.
    pub fn start_of_group(&self, at: usize) -> usize {
        self.recording()
            .map_or(at - at % 64, |it| it.start_of_group(at))
    }

    /// The frame at a position.
    ///
    /// # Errors
    /// If there is none, or it is damaged.
    pub fn frame(&mut self, at: usize) -> Result<Frame<'_>, FormatError> {
        Ok(Frame::new(match &mut self.source {
            Source::Recording(reader) => std::slice::from_ref(reader.frame(at)?),
            Source::Replay(replay, _) => {
                let (reader, state) = &mut **replay;
                state.update_to(&reader.frame(at)?.0)?;
                std::slice::from_ref(state)
            }
            Source::Save(parts, _) if at == 0 => parts,
            Source::Save(..) => {
                return Err(FormatError::NoSuchFrame {
                    frame: at,
                    frames: 1,
                });
            }
        }))
    }
}

impl Source {
    fn of_save(save: &Archive<'_>) -> Result<Self, FormatError> {
        let (container, mut parts) = (save.container(), Vec::new());
        let manifest = Manifest::read(container)?;
        match replay::Reader::open(save) {
            Ok(reader) => {
                let cause = |number| {
                    if number == 0 {
                        Cause::Start
                    } else {
                        Cause::Record
                    }
                };
                let moments = (0..reader.frames() as u64)
                    .map(|number| Moment::new(number, cause(number)))
                    .collect();
                return Ok(Self::Replay((reader, State::default()).into(), moments));
            }
            Err(FormatError::NoReplay) => parts.push(State::of(save)?),
            Err(error) => return Err(error),
        }
        if let Some(manifest) = manifest {
            for part in manifest.parts(&Notes::read(container, &manifest, &save.limits)?) {
                let section = container
                    .section(&part.section)
                    .ok_or_else(crate::run::malformed)?;
                parts.push(State::of(&Archive::open_part(
                    section.bytes(),
                    &save.limits,
                )?)?);
            }
        }
        Ok(Self::Save(parts, [Moment::new(0, Cause::Start)]))
    }
}
