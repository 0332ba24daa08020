//! The errors of a campaign.

use hecs_rewind_format::{Escaped, Path};

use crate::{BoxError, Error};

/// Why a campaign could not do something. The campaign and the world are as they were.
///
/// ```
/// use hecs_rewind::campaign::{Campaign, CampaignError};
/// use hecs_rewind::{Context, Registry};
///
/// let mut campaign = Campaign::new(&Registry::builder().build()?);
/// let result = campaign.leave(&mut hecs::World::new(), "Cave", &Context::new());
/// assert!(matches!(result, Err(CampaignError::NotLoaded(level)) if level == "Cave"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CampaignError {
    /// The world is not the one that the loaded levels are in.
    #[error("the world was cleared or replaced while level `{}` was loaded; call `Campaign::leave` first", Escaped(.0))]
    WorldCleared(String),
    /// Another campaign has used the world, or this one has moved on in another.
    #[error(
        "the world holds another run, or an earlier time of this one; clear it, or use a new world"
    )]
    OtherRun,
    /// A plain load has replaced a campaign's world, or has brought in what was saved from one.
    #[error(
        "a plain load cannot restore a run; save with `Campaign::save`, and resume with `Campaign::load`"
    )]
    PlainLoad,
    /// The level is loaded, and must not be.
    #[error("level `{}` is loaded; leave it first", Escaped(.0))]
    Loaded(String),
    /// The level is not loaded, and must be.
    #[error("level `{}` is not loaded", Escaped(.0))]
    NotLoaded(String),
    /// No level is loaded, and one must be.
    #[error("no level is loaded; enter one first")]
    NoLevel,
    /// The function that builds the level failed.
    #[error("level `{}` could not be built: {cause}", Escaped(.level))]
    #[non_exhaustive]
    Build {
        /// Its name.
        level: String,
        /// The function's error.
        cause: BoxError,
    },
    /// What the run remembers of the level does not load.
    #[error("in level `{}`: {cause}", Escaped(.level))]
    #[non_exhaustive]
    BadLevel {
        /// Its name.
        level: String,
        /// The error of loading it.
        cause: Box<Error>,
    },
    /// The traveller's record does not load.
    #[error("in the record of {traveller}: {cause}")]
    #[non_exhaustive]
    BadRecord {
        /// Whose it is.
        traveller: Path,
        /// The error of loading it.
        cause: Box<Error>,
    },
    /// The roster has no such traveller.
    #[error("{0} is not in the roster")]
    NoSuchTraveller(Path),
    /// The traveller is dead, or is in the world.
    #[error(
        "{0} is not resting; change the entity of one who is in a level, and leave the dead as they are"
    )]
    NotResting(Path),
    /// The save was not made by [`Campaign::save`](super::Campaign::save). For [`resume`](super::Campaign::resume), nor is it a
    /// frame that [`Campaign::record`](super::Campaign::record) gave to a recording.
    #[error("this save holds no run; load it with `Registry::load`")]
    NotARun,
    /// The run was only [opened](super::Campaign::open), and then used with a world that held other things. A save would
    /// lack its resources and its own objects.
    #[error(
        "this run was opened and not loaded, so a save would lose its resources and its own objects; use `Campaign::load`, or an empty world"
    )]
    OnlyOpened,
    /// Saving or loading failed.
    #[error(transparent)]
    Other(#[from] Error),
}

impl CampaignError {
    /// For `map_err`: says which level's part did not load.
    pub(super) fn in_level(level: &str) -> impl FnOnce(Error) -> Self {
        move |cause| Self::BadLevel {
            level: level.to_owned(),
            cause: cause.into(),
        }
    }

    /// For `map_err`: says whose record did not load.
    pub(super) fn in_record(path: &Path) -> impl FnOnce(Error) -> Self {
        move |cause| Self::BadRecord {
            traveller: path.clone(),
            cause: cause.into(),
        }
    }
}
