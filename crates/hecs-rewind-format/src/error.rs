//! The error that every reader of a file returns.
//!
//! It uses only `text`, to escape what a message quotes from the file, and does no I/O.

use crate::Escaped;

/// Why bytes could not be read as a save.
///
/// ```
/// # use hecs_rewind_format::{Archive, FormatError, Limits};
/// # fn open(bytes: &[u8]) -> Result<(), FormatError> { Archive::open(bytes, &Limits::default()).map(drop) }
/// assert_eq!(open(b"some other file"), Err(FormatError::NotASave));
///
/// let start_of_a_save = b"\x89HRW";
/// assert!(matches!(open(start_of_a_save), Err(FormatError::Truncated { found: 4, .. })));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// The bytes do not start as a save does.
    #[error("this is not a hecs-rewind save: it does not start with the save signature")]
    NotASave,
    /// The file has a format version that this build does not know.
    #[error("{}the save has format version {found}, and this build reads up to version {supported}; update the game", InFile(.file))]
    #[non_exhaustive]
    UnknownVersion {
        /// The file's version.
        found: u32,
        /// The newest version that this build reads.
        supported: u32,
        /// The file, if it was read from a slot.
        file: Option<String>,
    },
    /// The end of the file is missing.
    #[error("{}the save is cut short: it has {found} of {expected} bytes; load an earlier save", InFile(.file))]
    #[non_exhaustive]
    Truncated {
        /// The length that it should have.
        expected: u64,
        /// The length that it has.
        found: u64,
        /// The file, if it was read from a slot.
        file: Option<String>,
    },
    /// Bytes have changed since the file was written.
    #[error("{}the save is damaged: {} is not as it was written; load an earlier save", InFile(.file), Escaped(.part))]
    #[non_exhaustive]
    Damaged {
        /// The section, or other part of the file, that failed its check.
        part: String,
        /// The file, if it was read from a slot.
        file: Option<String>,
    },
    /// The save is past one of the [`Limits`](crate::Limits).
    #[error("{}the save is past the limit on `{limit}`: it has {found}, and the most is {most}; if it is genuine, raise the limit", InFile(.file))]
    #[non_exhaustive]
    TooLarge {
        /// The name of the limit's field.
        limit: &'static str,
        /// What the save has.
        found: u64,
        /// The limit.
        most: u64,
        /// The file, if it was read from a slot.
        file: Option<String>,
    },
    /// The save is within its limits, but this machine cannot hold it.
    #[error("{}there is not enough memory to unpack {bytes} bytes of the save", InFile(.file))]
    #[non_exhaustive]
    OutOfMemory {
        /// The size of the section.
        bytes: usize,
        /// The file, if it was read from a slot.
        file: Option<String>,
    },
    /// The checksums are right, but the content breaks the format's rules.
    #[error("{}the save is not valid: {}; load an earlier save", InFile(.file), Escaped(.reason))]
    #[non_exhaustive]
    Invalid {
        /// The rule that is broken.
        reason: String,
        /// The file, if it was read from a slot.
        file: Option<String>,
    },
    /// The system could not open or read the file.
    #[error("{}", Escaped(.reason))]
    #[non_exhaustive]
    Unreadable {
        /// The system's message.
        reason: String,
    },
    /// A recording, or a frame of it, cannot be read.
    #[error("the recording cannot be read: {}", Escaped(.reason))]
    #[non_exhaustive]
    BadRecording {
        /// Why not.
        reason: String,
    },
    /// The save was not made as a replay.
    #[error("this save holds no replay; make one with `Timeline::save_replay`")]
    NoReplay,
    /// A frame past the end of a replay was asked for.
    #[error("the replay has no frame {frame}: it has {frames}, numbered from 0")]
    #[non_exhaustive]
    NoSuchFrame {
        /// The frame that was asked for.
        frame: usize,
        /// How many there are.
        frames: usize,
    },
    /// One frame of a replay cannot be read.
    #[error("in frame {frame} of the replay, {cause}")]
    #[non_exhaustive]
    InFrame {
        /// Its number, from 0.
        frame: usize,
        /// What is wrong with it.
        cause: Box<FormatError>,
    },
}

impl FormatError {
    /// An [`Invalid`](Self::Invalid) that names no file.
    #[doc(hidden)]
    pub fn invalid(reason: impl Into<String>) -> Self {
        Self::Invalid {
            reason: reason.into(),
            file: None,
        }
    }

    /// A [`BadRecording`](Self::BadRecording).
    #[doc(hidden)]
    pub fn bad_recording(reason: impl ToString) -> Self {
        Self::BadRecording {
            reason: reason.to_string(),
        }
    }

    /// The same error, naming the slot's file that it is about.
    #[doc(hidden)]
    #[must_use]
    pub fn in_file(mut self, name: &str) -> Self {
        match &mut self {
            // A slot's file was written as a save, so it must have lost its signature since.
            Self::NotASave => return damaged("its signature").in_file(name),
            Self::UnknownVersion { file, .. }
            | Self::Truncated { file, .. }
            | Self::Damaged { file, .. }
            | Self::TooLarge { file, .. }
            | Self::OutOfMemory { file, .. }
            | Self::Invalid { file, .. } => *file = Some(name.to_owned()),
            Self::Unreadable { .. }
            | Self::BadRecording { .. }
            | Self::NoReplay
            | Self::NoSuchFrame { .. }
            | Self::InFrame { .. } => {}
        }
        self
    }
}

/// Fails with [`FormatError::Invalid`] unless a rule of the format `holds`.
pub(crate) fn ensure(holds: bool, reason: &str) -> Result<(), FormatError> {
    if holds {
        Ok(())
    } else {
        Err(FormatError::invalid(reason))
    }
}

/// A [`FormatError::Damaged`] that names no file. `part` is as the message has it, such as "the header".
pub(crate) fn damaged(part: &str) -> FormatError {
    FormatError::Damaged {
        part: part.to_owned(),
        file: None,
    }
}

/// Prints the file's name and a colon at the start of a message, or nothing if there is no name.
struct InFile<'a>(&'a Option<String>);

impl std::fmt::Display for InFile<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            Some(file) => write!(f, "`{}`: ", Escaped(file)),
            None => Ok(()),
        }
    }
}
