//! The errors of building a registry, and of recording, seeking, saving and loading.
//!
//! It uses `frame`, `difference` and the format crate. It sees no world, runs none of the game's code, and does no I/O.

use std::fmt;
use std::ops::RangeInclusive;

use hecs::Entity;
use hecs_rewind_format::index::Role;
use hecs_rewind_format::{Escaped, FormatError, Path};

use crate::Frame;
use crate::difference::Difference;

/// An error from a game's own prefab, conversion, migration or provider. [`Provider`](crate::Provider) has an example.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why a call failed. The world and the timeline are as they were before it.
///
/// ```
/// use hecs_rewind::{Capacity, Error, Registry, Timeline};
///
/// let timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(60));
/// assert!(matches!(timeline.save(), Err(Error::NothingRecorded)));
/// # Ok::<(), hecs_rewind::RegistryError>(())
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The bytes are not a whole save.
    #[error(transparent)]
    Format(#[from] FormatError),
    /// The frame has left the ring, or belongs to a dropped future or to another history.
    #[error("frame {frame} is not kept: {}", describe_kept(*.frame, .kept))]
    #[non_exhaustive]
    FrameNotKept {
        /// The frame that was asked for.
        frame: Frame,
        /// The frames that are kept.
        kept: RangeInclusive<Frame>,
    },
    /// A [campaign](crate::campaign) has entered or left a level since the last record.
    #[error(
        "the kept frames are from before a change of levels; the next `record` starts a new history"
    )]
    LevelChanged,
    /// The checkpoints and the current frame alone would pass the timeline's byte limit.
    #[error(
        "with this checkpoint the timeline would need {needed} bytes, and its limit is {limit}; unpin another"
    )]
    #[non_exhaustive]
    NoRoomForCheckpoint {
        /// The least that the timeline would hold.
        needed: usize,
        /// Its limit.
        limit: usize,
    },
    /// The entity has no past to be [recalled](crate::Timeline::recall) to.
    #[error("{entity:?} cannot be recalled: {reason}")]
    #[non_exhaustive]
    CannotRecall {
        /// The entity that was asked for.
        entity: Entity,
        /// Why not.
        reason: &'static str,
    },
    /// A recording's file could not be written or opened.
    #[error("{file:?}: {cause}")]
    #[non_exhaustive]
    File {
        /// The file.
        file: std::path::PathBuf,
        /// What the system said.
        cause: std::io::Error,
    },
    /// A plain load was given a saved run, of which it would drop every level and traveller.
    #[error("the save is a whole run; resume it with `Campaign::load`")]
    IsARun,
    /// The world holds another level than the save was made in, so its objects would be taken for the save's.
    #[error("the save was made {}, but the world holds level `{}`; clear the world{}, and load again",
        .saved.as_ref().map_or("with no level".to_owned(), |saved| format!("in level `{}`", Escaped(saved))),
        Escaped(.built), if .saved.is_some() { ", build that level" } else { "" })]
    #[non_exhaustive]
    OtherLevel {
        /// The save's [level](crate::Header::level).
        saved: Option<String>,
        /// The world's.
        built: String,
    },
    /// The game's own code panicked in an earlier call, and left the world half changed.
    #[error(
        "a panic left the world half changed; load a save, or if it came in a seek, seek again"
    )]
    Interrupted,
    /// The timeline holds no frame.
    #[error("the timeline holds no frame; call `record` first")]
    NothingRecorded,
    /// A resource, prefab or hook needs something that the [`Context`](crate::Context) does not offer.
    #[error("the context has no {}`{type_name}`; add it with `Context::{}`, and pass that context, if need be to the method that ends in `_with`",
        if *.mutable { "mutable " } else { "" }, if *.mutable { "with_mut" } else { "with" })]
    #[non_exhaustive]
    MissingContext {
        /// The Rust type.
        type_name: &'static str,
        /// Whether it was needed mutably.
        mutable: bool,
    },
    /// The save holds providers and no world.
    #[error("this save holds no world; load it with `Registry::load_providers`")]
    NoWorld,
    /// The entity is not alive.
    #[error("entity {0:?} does not exist")]
    NoSuchEntity(Entity),
    /// The new parent is the child itself or one of its descendants.
    #[error(
        "{parent:?} cannot be the parent of {child:?}, which is above it or itself; detach it first"
    )]
    #[non_exhaustive]
    Cycle {
        /// The entity that was to be moved.
        child: Entity,
        /// The parent that it was to get.
        parent: Entity,
    },
    /// The name is not registered.
    #[error("{subject} is not registered")]
    #[non_exhaustive]
    NotRegistered {
        /// What was asked for.
        subject: Subject,
    },
    /// The call used another Rust type than the name stands for.
    #[error("{subject} cannot be used as `{given}`: {reason}")]
    #[non_exhaustive]
    WrongType {
        /// The prefab or column.
        subject: Subject,
        /// The type that the call used.
        given: &'static str,
        /// What is wrong with it.
        reason: String,
    },
    /// A prefab returned an error.
    #[error("{subject} failed: {cause}")]
    #[non_exhaustive]
    Prefab {
        /// The prefab.
        subject: Subject,
        /// Its error.
        cause: BoxError,
    },
    /// [`desync::check`](crate::desync::check) replayed a frame and got another result.
    #[error("frame {frame} came out differently when it was replayed: {}{}; some state that it depends on does not rewind",
        .differences[0], if .differences.len() > 1 { format!(", and {} more", .differences.len() - 1) } else { String::new() })]
    #[non_exhaustive]
    Desync {
        /// The frame's number.
        frame: u64,
        /// From the first play to the replay. There is at least one.
        differences: Vec<Difference>,
    },
    /// A value could not be saved.
    #[error("{subject} could not be saved: {cause}")]
    #[non_exhaustive]
    Encode {
        /// The value.
        subject: Subject,
        /// The error of its serde code or conversion.
        cause: BoxError,
    },
    /// The save has a version of a type that this build does not read.
    #[error("{subject} was saved at version {found}, but this build reads versions {} to {}; {}", .supported.start(), .supported.end(),
        if .found > .supported.end() { "update the game" } else { "the save is too old" })]
    #[non_exhaustive]
    UnknownVersion {
        /// The type.
        subject: Subject,
        /// The save's version.
        found: u32,
        /// This build's versions.
        supported: RangeInclusive<u32>,
    },
    /// A type that has its own rkyv archive has changed, and has not been given a new version.
    #[error(
        "the layout of {subject} has changed since it was saved, but it is still at version {version}; add a version with `RegistryBuilder::versions`"
    )]
    #[non_exhaustive]
    LayoutChanged {
        /// The type.
        subject: Subject,
        /// The version that both the save and this build have.
        version: u32,
    },
    /// The save holds things that are not registered, and the registry [refuses](crate::RegistryBuilder::refuse_unknown) those.
    #[error("the save holds what this game does not know: {}; install the mod that it came from",
        .subjects.iter().map(Subject::to_string).collect::<Vec<_>>().join(", "))]
    #[non_exhaustive]
    Unknown {
        /// All of them.
        subjects: Vec<Subject>,
    },
    /// A saved value does not fit today's type.
    #[error("{subject} could not be loaded: {cause}")]
    #[non_exhaustive]
    Decode {
        /// The value.
        subject: Subject,
        /// The error of its serde code or conversion.
        cause: BoxError,
    },
}

impl Error {
    /// A function for `map_err` that adds the file's name to an I/O error.
    pub(crate) fn in_file(file: &std::path::Path) -> impl Fn(std::io::Error) -> Self {
        move |cause| Self::File {
            file: file.to_owned(),
            cause,
        }
    }
}

/// The part of [`Error::FrameNotKept`]'s message that says which frames there are.
fn describe_kept(frame: Frame, kept: &RangeInclusive<Frame>) -> String {
    let range = format!(
        "the timeline holds frames {} to {}",
        kept.start(),
        kept.end()
    );
    // Frame numbers are used again after a seek or a load. The range alone would then seem to contradict the error.
    if (kept.start().number()..=kept.end().number()).contains(&frame.number()) {
        format!("it belongs to a dropped future or another history; {range}")
    } else {
        range
    }
}

/// The component, resource or prefab that an error or a report is about.
///
/// [`RegistryError`] has an example.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Subject {
    /// What it is: `component`, `resource`, `prefab`, `provider`, `section` or `header`. Other words may be added.
    pub kind: &'static str,
    /// The registered name.
    pub name: String,
    /// The object concerned, if there is one.
    pub path: Option<Path>,
}

impl Subject {
    pub(crate) fn new(role: Role, name: &str, path: Option<Path>) -> Self {
        Self {
            kind: role.word(),
            name: name.to_owned(),
            path,
        }
    }

    /// A raw section of a save.
    pub(crate) fn section(name: &str) -> Self {
        Self {
            kind: "section",
            name: name.to_owned(),
            path: None,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.kind, Escaped(&self.name))?;
        if let Some(path) = &self.path {
            write!(f, " of {}", path.brief())?;
        }
        Ok(())
    }
}

/// Why a [`Registry`](crate::Registry) could not be built.
///
/// ```
/// use hecs_rewind::{Registry, RegistryError};
///
/// let result = Registry::builder().component::<u8>("health").component::<u32>("health").build();
/// let Err(RegistryError::RepeatedName { subject, .. }) = result else { panic!() };
/// assert_eq!(subject.to_string(), "component `health`");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RegistryError {
    /// Two components, resources, prefabs or providers have one name.
    #[error("{subject} is registered twice; give each its own name")]
    #[non_exhaustive]
    RepeatedName {
        /// The second of them.
        subject: Subject,
    },
    /// A name is longer than a save can hold.
    #[error(
        "the name of {subject} is longer than {} bytes; shorten it",
        hecs_rewind_format::LONGEST_NAME
    )]
    #[non_exhaustive]
    LongName {
        /// What has the name.
        subject: Subject,
    },
    /// One type is registered twice.
    #[error(
        "type `{type_name}` is registered as `{first}` and again as `{second}`; register it once, or give each value a type of its own"
    )]
    #[non_exhaustive]
    RepeatedType {
        /// The Rust type.
        type_name: &'static str,
        /// The name that it was given first.
        first: String,
        /// The name that it was given next.
        second: String,
    },
    /// A version, rename, split, merge, redirect, retirement or choice about old saves cannot work.
    #[error("{reason}")]
    #[non_exhaustive]
    BadUpdate {
        /// What is wrong.
        reason: String,
    },
    /// A type that is to be [archived](crate::Rule::archived) holds one whose layout could change unnoticed.
    #[error(
        "{subject} cannot be archived, because the layout of `{type_name}` within it cannot be seen; derive `Rewind` for that type, or use a `Pod` one"
    )]
    #[non_exhaustive]
    OpaqueLayout {
        /// The archived type.
        subject: Subject,
        /// The Rust type within it.
        type_name: &'static str,
    },
    /// A type that must be a registered component is not.
    #[error(
        "type `{type_name}` is used for {purpose} but is not registered; register it with `component`"
    )]
    #[non_exhaustive]
    NotRegistered {
        /// The Rust type.
        type_name: &'static str,
        /// What it is used for.
        purpose: &'static str,
    },
    /// The game is built with a release of hecs that differs in something that hecs does not promise.
    #[error(
        "this version of hecs cannot be rewound: {behaviour}; pin hecs to 0.11.2, or update hecs-rewind"
    )]
    #[non_exhaustive]
    UnsupportedHecs {
        /// What has changed.
        behaviour: &'static str,
    },
}
