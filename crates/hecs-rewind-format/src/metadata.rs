//! What a menu shows of a save. It lies right after the header, so that nothing else needs to be read.

use rkyv::{Archive, Deserialize, Serialize, rancor};

use crate::error::ensure;
use crate::index::Encoding;
use crate::values::ValueError;
use crate::{FormatError, Limits};

/// An rkyv archive.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Metadata {
    /// Milliseconds since 1970 began, in UTC.
    pub saved_at: u64,
    /// Higher in a later save, even if the clock was set back.
    pub sequence: u64,
    /// Milliseconds of play.
    pub play_time: u64,
    /// The name of the slot that it was saved to.
    pub slot: String,
    /// Any text.
    pub game_version: String,
    /// The name of the level that the world held, if it held one.
    pub level: Option<String>,
    /// An image in any format.
    pub thumbnail: Vec<u8>,
    /// One value of the game's own type.
    pub details: Option<(Encoding, Vec<u8>)>,
    /// Whether a world was saved, and not only providers.
    pub has_world: bool,
}

impl Metadata {
    /// The stored form.
    ///
    /// # Errors
    /// If it would take 2 GiB or more.
    pub fn to_bytes(&self) -> Result<Vec<u8>, ValueError> {
        rkyv::to_bytes::<rancor::BoxedError>(self)
            .map(|bytes| bytes.to_vec())
            .map_err(ValueError::new)
    }

    /// Reads the stored form, at any alignment.
    ///
    /// # Errors
    /// If it is malformed, or its details nest too deeply.
    pub fn from_bytes(bytes: &[u8], limits: &Limits) -> Result<Self, FormatError> {
        const MALFORMED: &str = "its metadata is malformed";
        let mut aligned = rkyv::util::AlignedVec::<16>::new();
        aligned.extend_from_slice(bytes);
        let metadata = rkyv::from_bytes::<Self, rancor::Failure>(&aligned)
            .map_err(|_| FormatError::invalid(MALFORMED))?;
        metadata
            .details
            .iter()
            .try_for_each(|(encoding, _)| encoding.check(limits))?;
        // Some platforms cannot hold a later time.
        ensure(metadata.saved_at < 1 << 48, MALFORMED)?;
        Ok(metadata)
    }
}
