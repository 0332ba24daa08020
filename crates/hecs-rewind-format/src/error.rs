use crate::Escaped;

/// Why bytes could not be read as a save.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// The bytes do not start as a save does.
    #[error("this is not a hecs-rewind save: it does not start with the save signature")]
    NotASave,
    /// The file has a format version that this build does not know.
    #[error(
        "the save has format version {found}, and this build reads up to version {supported}; update the game"
    )]
    #[non_exhaustive]
    UnknownVersion {
        /// The file's version.
        found: u32,
        /// The newest version that this build reads.
        supported: u32,
    },
    /// The end of the file is missing.
    #[error("the save is cut short: it has {found} of {expected} bytes; load an earlier save")]
    #[non_exhaustive]
    Truncated {
        /// The length that it should have.
        expected: u64,
        /// The length that it has.
        found: u64,
    },
    /// Bytes have changed since the file was written.
    #[error("the save is damaged: {} is not as it was written; load an earlier save", Escaped(.part))]
    #[non_exhaustive]
    Damaged {
        /// The section, or other part of the file, that failed its check.
        part: String,
    },
    /// The save is past one of the [`Limits`](crate::Limits).
    #[error(
        "the save is past the limit on `{limit}`: it has {found}, and the most is {most}; if it is genuine, raise the limit"
    )]
    #[non_exhaustive]
    TooLarge {
        /// The name of the limit's field.
        limit: &'static str,
        /// What the save has.
        found: u64,
        /// The limit.
        most: u64,
    },
    /// The save is within its limits, but this machine cannot hold it.
    #[error("there is not enough memory to unpack {bytes} bytes of the save")]
    #[non_exhaustive]
    OutOfMemory {
        /// The size of the section.
        bytes: usize,
    },
    /// The checksums are right, but the content breaks the format's rules.
    #[error("the save is not valid: {}; load an earlier save", Escaped(.reason))]
    #[non_exhaustive]
    Invalid {
        /// The rule that is broken.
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
        }
    }
}

pub(crate) fn ensure(holds: bool, reason: &str) -> Result<(), FormatError> {
    if holds {
        Ok(())
    } else {
        Err(FormatError::invalid(reason))
    }
}
