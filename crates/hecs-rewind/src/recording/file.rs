//! Opens a recording for the game, and writes a short one in one go. Both do their I/O on the calling thread.

use std::fmt;
use std::fs::File;
use std::path::Path;

use hecs_rewind_format::recording::{Reader, Writer};

use super::disk::BlockFile;
use super::{Mark, Moment};
use crate::{Error, Limits};

/// A recording's file, from which the game can take any frame as a save. See the [module](super) for an example.
pub struct Recording(Reader<File>);

impl Recording {
    /// Finds the frames and marks, up to the last whole block. No frame is read yet.
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be opened, and [`Error::Format`] if it is no recording.
    pub fn open(file: impl AsRef<Path>) -> Result<Self, Error> {
        let opened = File::open(&file).map_err(Error::in_file(file.as_ref()))?;
        Ok(Self(Reader::open(opened, &Limits::default())?))
    }

    /// One for each frame, in the order in which the game showed them. A frame's *position* is its place in this list.
    pub fn moments(&self) -> &[Moment] {
        self.0.moments()
    }

    /// The marks and events, in order.
    pub fn marks(&self) -> &[Mark] {
        self.0.marks()
    }

    /// The frame at a position, as the bytes of a save. It has no providers.
    ///
    /// # Errors
    /// [`Error::Format`] if there is no such frame, or it is damaged.
    pub fn save(&mut self, at: usize) -> Result<Vec<u8>, Error> {
        Ok(self.0.frame(at)?.to_save(&Limits::default())?)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording")
            .field("frames", &self.moments().len())
            .finish_non_exhaustive()
    }
}

/// A recording that is built in memory and then written whole. `Timeline::write_recording` uses it.
#[derive(Default)]
pub(crate) struct ShortRecording(Writer);

impl ShortRecording {
    /// Adds a frame, which is given as the bytes of a save.
    pub fn push(&mut self, save: &[u8], moment: Moment) -> Result<(), Error> {
        Ok(self.0.push(
            &hecs_rewind_format::Archive::open_nested(save, &Limits::default())?,
            moment,
            &[],
        )?)
    }

    /// Writes the file. An existing one is renamed, with `.old` added.
    pub fn write(mut self, file: &Path) -> Result<(), Error> {
        self.0.end_block();
        let written = BlockFile::create(file, u64::MAX).and_then(|mut disk| {
            self.0
                .take_blocks()
                .iter()
                .try_for_each(|block| disk.append(block))
        });
        written.map_err(Error::in_file(file))
    }
}
