//! A save's [`Header`], and its conversion to and from the format crate's `Metadata`. It touches no world.

use std::time::{Duration, SystemTime};

use hecs_rewind_format::index::Encoding;
use hecs_rewind_format::values::{self, Decoder};
use hecs_rewind_format::{Extras, Limits, Metadata, SaveKind, container};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Subject};

/// What a menu shows of a save. It is stored first, so that it can be read without the rest.
///
/// Times are kept to the millisecond.
///
/// ```
/// use std::time::Duration;
///
/// use hecs_rewind::{Archive, Registry};
///
/// let mut save = Registry::builder().build()?.save(&mut hecs::World::new())?;
/// save.header.game_version = "1.2".to_owned();
/// save.header.play_time = Duration::from_secs(90);
/// let bytes = save.to_bytes()?;
///
/// let header = Archive::open(&bytes)?.header();
/// assert_eq!((header.game_version.as_str(), header.play_time.as_secs()), ("1.2", 90));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Header {
    /// The game's own version, in any form.
    pub game_version: String,
    /// When it was saved. Saving to a slot sets this; otherwise it is the start of 1970.
    pub saved_at: SystemTime,
    /// How long the player had played.
    pub play_time: Duration,
    /// An image, in whatever format the game likes.
    pub thumbnail: Vec<u8>,
    level: Option<String>,
    /// The game's own metadata, encoded as one row.
    details: Option<(Encoding, Vec<u8>)>,
    has_world: bool,
    format_version: u32,
    /// The slot that it was saved to, or empty.
    pub(crate) slot: String,
    /// Higher in a later save of the same storage, whatever the clock says.
    pub(crate) sequence: u64,
    pub(crate) extras: Extras,
}

/// The fields of a header that follow from what the save holds. A `Save` keeps them apart from its public header, so
/// that a game which puts another save's header in cannot change them.
#[derive(Clone)]
pub(super) struct Content {
    pub level: Option<String>,
    pub has_world: bool,
    /// Nothing if it will lie within another save.
    pub kind: Option<SaveKind>,
}

impl Content {
    /// For a save of a world, which was built from `level` if it has one.
    pub fn world(level: Option<String>) -> Self {
        Self {
            level,
            has_world: true,
            kind: Some(SaveKind::World),
        }
    }

    /// For a save of providers alone.
    pub fn providers() -> Self {
        Self {
            level: None,
            has_world: false,
            kind: Some(SaveKind::Providers),
        }
    }
}

/// What an error in the game's own metadata is about.
fn details_subject() -> Subject {
    Subject {
        kind: "header",
        name: "details".to_owned(),
        path: None,
    }
}

impl Header {
    /// The same header, for a new save of that content. The new save is in today's format, and was not salvaged.
    pub(super) fn with_content(self, content: Content) -> Self {
        let Content {
            level,
            has_world,
            kind,
        } = content;
        Self {
            extras: Extras {
                kind,
                salvaged: None,
                ..self.extras
            },
            level,
            has_world,
            format_version: container::VERSION,
            ..self
        }
    }

    pub(crate) fn from_stored(stored: Metadata, format_version: u32) -> Self {
        let Metadata {
            saved_at,
            sequence,
            play_time,
            slot,
            game_version,
            level,
            thumbnail,
            details,
            has_world,
            extras,
        } = stored;
        let saved_at = SystemTime::UNIX_EPOCH + Duration::from_millis(saved_at);
        let play_time = Duration::from_millis(play_time);
        Self {
            game_version,
            saved_at,
            play_time,
            level,
            thumbnail,
            details,
            has_world,
            format_version,
            slot,
            sequence,
            extras,
        }
    }

    /// The metadata at the start of a file.
    pub(crate) fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let Self {
            game_version,
            saved_at,
            play_time,
            level,
            thumbnail,
            details,
            has_world,
            slot,
            sequence,
            extras,
            format_version: _,
        } = self.clone();
        // The format has no times before 1970.
        let saved_at = saved_at
            .duration_since(SystemTime::UNIX_EPOCH)
            .map_or(0, |since| since.as_millis() as u64);
        let play_time = u64::try_from(play_time.as_millis()).unwrap_or(u64::MAX);
        let stored = Metadata {
            saved_at,
            sequence,
            play_time,
            slot,
            game_version,
            level,
            thumbnail,
            details,
            has_world,
            extras,
        };
        stored.to_bytes().map_err(|error| Error::Encode {
            subject: details_subject(),
            cause: error.into(),
        })
    }

    /// The version of the file format.
    pub fn format_version(&self) -> u32 {
        self.format_version
    }

    /// The level to build before loading: the name that [`Scene::mark_placed`](crate::Scene::mark_placed) was given. A
    /// saved [run](crate::campaign) has none, and lists its levels itself.
    pub fn level(&self) -> Option<&str> {
        self.level.as_deref()
    }

    /// What kind of file it is. A listing gives nothing for a save of format version 1, whose header does not say, but
    /// [`Archive::header`](crate::Archive::header) always knows.
    pub fn kind(&self) -> Option<SaveKind> {
        self.extras.kind
    }

    /// The playthrough that the slots were set to when it was saved. It is empty if there was none.
    pub fn playthrough(&self) -> &str {
        &self.extras.playthrough
    }

    /// If the save was [salvaged](crate::Archive::salvage) from a damaged one: what was lost, in words for people.
    pub fn salvaged(&self) -> Option<&[String]> {
        self.extras.salvaged.as_deref()
    }

    /// Whether the save holds a world, and not only providers.
    pub fn has_world(&self) -> bool {
        self.has_world
    }

    /// Stores the game's own metadata, such as the chapter and the squad. It is read back by field name, as a component
    /// is, and should hold no entity.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Registry};
    ///
    /// #[derive(serde::Serialize, serde::Deserialize)]
    /// struct Progress { chapter: u32 }
    ///
    /// let mut save = Registry::builder().build()?.save(&mut hecs::World::new())?;
    /// save.header.set_details(&Progress { chapter: 3 })?;
    /// let bytes = save.to_bytes()?;
    ///
    /// let progress = Archive::open(&bytes)?.header().details::<Progress>()?.unwrap();
    /// assert_eq!(progress.chapter, 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Encode`] if it fails to serialize.
    pub fn set_details<T: Serialize>(&mut self, details: &T) -> Result<(), Error> {
        let mut bytes = Vec::new();
        let encoding = values::encode(&mut bytes, Limits::default().nesting, |encoder| {
            encoder.row(details, [])
        });
        let encoding = encoding.map_err(|error| Error::Encode {
            subject: details_subject(),
            cause: error.into(),
        })?;
        self.details = Some((encoding, bytes));
        Ok(())
    }

    /// The game's own metadata, if it stored any.
    ///
    /// [`set_details`](Self::set_details) has an example.
    ///
    /// # Errors
    /// [`Error::Decode`] if it does not fit `T`.
    pub fn details<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        let details = self
            .details
            .as_ref()
            .map(|(encoding, bytes)| Decoder::new(encoding, bytes, |_| None).row());
        details.transpose().map_err(|error| Error::Decode {
            subject: details_subject(),
            cause: error.into(),
        })
    }
}
