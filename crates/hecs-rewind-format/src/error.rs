use crate::Escaped;

/// Why bytes could not be read as a save.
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
    #[doc(hidden)]
    pub fn invalid(reason: impl Into<String>) -> Self {
        Self::Invalid {
            reason: reason.into(),
            file: None,
        }
    }

    #[doc(hidden)]
    pub fn bad_recording(reason: impl ToString) -> Self {
        Self::BadRecording {
            reason: reason.to_string(),
        }
    }

    /// The same error about a slot's file. One that has lost its signature is damaged.
    #[doc(hidden)]
    #[must_use]
    pub fn in_file(mut self, name: &str) -> Self {
        match &mut self {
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

pub(crate) fn ensure(holds: bool, reason: &str) -> Result<(), FormatError> {
    if holds {
        Ok(())
    } else {
        Err(FormatError::invalid(reason))
    }
}

pub(crate) fn damaged(part: &str) -> FormatError {
    FormatError::Damaged {
        part: part.to_owned(),
        file: None,
    }
}

/// What a message starts with.
struct InFile<'a>(&'a Option<String>);

impl std::fmt::Display for InFile<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0
            .iter()
            .try_for_each(|file| write!(f, "`{}`: ", Escaped(file)))
    }
}
