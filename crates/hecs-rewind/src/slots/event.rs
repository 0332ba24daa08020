//! What the worker tells the game: the progress and the result of each request.

use std::io;

use hecs_rewind_format::Escaped;

use crate::{Archive, Error, FormatError, Header};

/// Tells the events of one request from those of others.
///
/// The example of [`Slots::save`](super::Slots::save) uses one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Request(pub(super) u64);

/// The kind of a request.
///
/// The example of [`Slots::save`](super::Slots::save) reads one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Operation {
    /// A save, a quick save or an autosave.
    Save,
    /// A load of a slot or of the newest.
    Load,
    /// A listing.
    List,
    /// A copy. The event's slot is the destination.
    Copy,
    /// A deletion of one slot or of all.
    Delete,
}

/// News of a request.
///
/// The example of [`Slots::save`](super::Slots::save) reads one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Event {
    /// The request.
    pub request: Request,
    /// What was asked for.
    pub operation: Operation,
    /// The slot, if there is one and it is known by now.
    pub slot: Option<String>,
    /// How it stands.
    pub status: Status,
}

/// How a request stands. Each starts, may make progress, and ends with one of the others.
///
/// The example of the [module](crate::slots) matches on it.
#[derive(Debug)]
#[non_exhaustive]
pub enum Status {
    /// The worker has begun.
    Started,
    /// About this much is done, between 0 and 1.
    Progress(f32),
    /// The save is in storage. It would survive a loss of power, as far as the storage promises that.
    Saved,
    /// The save is read and checked. The game can now load it into its world.
    Loaded(Box<Loaded>),
    /// The slots.
    Listed(Vec<Slot>),
    /// The copy is in storage.
    Copied,
    /// The slot is gone. If the event names none, all are.
    Deleted,
    /// It failed. A slot that was being written holds its whole old save or the whole new one.
    Failed(SlotError),
}

impl Status {
    /// Whether this is the request's last event.
    pub fn is_final(&self) -> bool {
        !matches!(self, Self::Started | Self::Progress(_))
    }
}

/// A save that is ready to be loaded.
///
/// The example of the [module](crate::slots) loads one into a world.
#[derive(Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// The save.
    pub archive: Archive<'static>,
    /// Whether this is the slot's previous save, because its newest is damaged. Tell the player.
    pub is_previous: bool,
    /// The slots whose newest save was passed over, and why.
    pub passed_over: Vec<(String, SlotError)>,
}

/// One line of a listing.
///
/// The example of [`Slots::list`](super::Slots::list) reads one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Slot {
    /// Its name.
    pub name: String,
    /// Its header, or why that could not be read. Damage further on shows only when it is loaded.
    pub header: Result<Header, SlotError>,
    /// Its key in the storage, which for files is the name of one.
    pub file: String,
    /// The slot that another program has copied it from, as a sync client does in a conflict. Let the player choose.
    pub copy_of: Option<String>,
}

/// Why a request failed.
///
/// ```
/// use hecs_rewind::slots::{Memory, SlotError, Slots};
///
/// let error = Slots::new(Memory::new()).load_now("Chapter 1").unwrap_err();
/// assert!(matches!(error, SlotError::NoSuchSlot(_)) && !error.is_damage());
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SlotError {
    /// There is no slot of this name.
    #[error("there is no slot named `{}`", Escaped(.0))]
    NoSuchSlot(String),
    /// No slot holds a world.
    #[error("there is no saved game to continue")]
    NoSaves,
    /// The disk or the browser's quota is full.
    #[error("the storage is full ({0}); free some space or delete a save, and try again")]
    Full(io::Error),
    /// The storage failed in some other way.
    #[error("the storage failed: {0}")]
    Storage(io::Error),
    /// The save could not be encoded, or its bytes are not a whole save.
    #[error(transparent)]
    Save(#[from] Error),
    /// The game's serde code or the storage panicked. The worker goes on with the next request.
    #[error("the save worker panicked: {}", Escaped(.0))]
    Panicked(String),
}

impl SlotError {
    /// Whether the file is broken, as opposed to being unreachable, too new or too large.
    pub fn is_damage(&self) -> bool {
        use FormatError::*;
        matches!(
            self,
            Self::Save(Error::Format(
                NotASave | Truncated { .. } | Damaged { .. } | Invalid { .. }
            ))
        )
    }
}

impl From<io::Error> for SlotError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::Full(error),
            _ => Self::Storage(error),
        }
    }
}

impl From<FormatError> for SlotError {
    fn from(error: FormatError) -> Self {
        Self::Save(error.into())
    }
}
