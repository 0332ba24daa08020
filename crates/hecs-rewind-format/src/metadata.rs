//! What a menu shows of a save. It lies right after the header, so that nothing else needs to be read.
//!
//! An rkyv archive is read from its end. So what version 2 adds goes in front, where a reader of version 1 never looks:
//! a summary of 32 bytes that can be checked by itself, and then the [`Extras`].
//!
//! It uses `values` for the shapes of the game's details, which it keeps as bytes. It runs none of the game's code and
//! does no I/O.

use rkyv::util::AlignedVec;
use rkyv::{Archive, Deserialize, Serialize, rancor};
use xxhash_rust::xxh3::xxh3_64;

use crate::error::ensure;
use crate::values::{Encoding, ValueError};
use crate::{FormatError, Limits};

/// What a menu shows of a save. It is stored as an rkyv archive.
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
    /// What version 2 adds.
    #[rkyv(with = rkyv::with::Skip)]
    pub extras: Extras,
}

/// What version 2 adds to the [`Metadata`], as an rkyv archive of its own. A file that lacks it reads as the default.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct Extras {
    /// What the file holds. It is `None` in version 1, and in a save that lies within another.
    pub kind: Option<SaveKind>,
    /// The profile or playthrough that it belongs to, or empty.
    pub playthrough: String,
    /// If it was salvaged from a damaged save: what was lost.
    pub salvaged: Option<Vec<String>>,
}

/// What a file holds.
///
/// ```
/// # use hecs_rewind_format::SaveKind;
/// fn belongs_in_the_load_menu(kind: SaveKind) -> bool {
///     matches!(kind, SaveKind::World | SaveKind::Run | SaveKind::Replay)
/// }
/// assert!(belongs_in_the_load_menu(SaveKind::Run));
/// assert!(!belongs_in_the_load_menu(SaveKind::Clip));
/// ```
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[non_exhaustive]
pub enum SaveKind {
    /// One world.
    World,
    /// A campaign's whole run.
    Run,
    /// Providers and no world, as for settings.
    Providers,
    /// A world, and the frames that led to it.
    Replay,
    /// A replay that is for looking at, such as a bug report, and that no game continues from.
    Clip,
}

/// The first word of a summary. It is not valid UTF-8, so the text that starts a version 1 archive is never taken for
/// it.
const SUMMARY_TAG: u64 = u64::from_le_bytes(*b"\xffsummary");

/// The size of a stored summary: the tag, the two fields of a [`Summary`], and a checksum of those.
pub(crate) const SUMMARY_LEN: usize = 32;

/// The start of version 2's metadata. It lets saves be ordered without reading their thumbnails.
pub(crate) struct Summary {
    /// A copy of [`Metadata::sequence`].
    pub sequence: u64,
    /// The length of the archive of the [`Extras`], which follows the summary.
    pub extras_len: u64,
}

/// The summary that `bytes` start with, if they start with a whole one.
pub(crate) fn read_summary(bytes: &[u8]) -> Option<Summary> {
    let summary = bytes.first_chunk::<SUMMARY_LEN>()?;
    let [tag, sequence, extras_len, checksum] =
        bytemuck::cast::<_, [u64; 4]>(*summary).map(u64::from_le);
    (tag == SUMMARY_TAG && checksum == xxh3_64(&summary[..SUMMARY_LEN - 8])).then_some(Summary {
        sequence,
        extras_len,
    })
}

/// A copy of `bytes` at an address that is aligned for rkyv.
pub(crate) fn aligned(bytes: &[u8]) -> AlignedVec<16> {
    let mut aligned = AlignedVec::new();
    aligned.extend_from_slice(bytes);
    aligned
}

impl Metadata {
    /// The stored form.
    ///
    /// # Errors
    /// If it would take 2 GiB or more.
    pub fn to_bytes(&self) -> Result<Vec<u8>, ValueError> {
        let mut bytes = Vec::new();
        if self.extras != Extras::default() {
            let extras =
                rkyv::to_bytes::<rancor::BoxedError>(&self.extras).map_err(ValueError::new)?;
            bytes.extend(
                [SUMMARY_TAG, self.sequence, extras.len() as u64]
                    .map(u64::to_le_bytes)
                    .as_flattened(),
            );
            bytes.extend(xxh3_64(&bytes).to_le_bytes());
            bytes.extend_from_slice(&extras);
            // The main archive follows, and must stay aligned.
            bytes.resize(bytes.len().next_multiple_of(8), 0);
        }
        bytes.extend_from_slice(
            &rkyv::to_bytes::<rancor::BoxedError>(self).map_err(ValueError::new)?,
        );
        Ok(bytes)
    }

    /// Reads the stored form, at any alignment.
    ///
    /// # Errors
    /// If it is malformed, or its details nest too deeply.
    pub fn from_bytes(bytes: &[u8], limits: &Limits) -> Result<Self, FormatError> {
        const MALFORMED: &str = "its metadata is malformed";
        let malformed = |_| FormatError::invalid(MALFORMED);
        let mut metadata =
            rkyv::from_bytes::<Self, rancor::Failure>(&aligned(bytes)).map_err(malformed)?;
        if let Some(summary) = read_summary(bytes) {
            let after_summary = &bytes[SUMMARY_LEN..];
            ensure(
                summary.sequence == metadata.sequence
                    && summary.extras_len <= after_summary.len() as u64,
                MALFORMED,
            )?;
            let extras = &after_summary[..summary.extras_len as usize];
            metadata.extras = rkyv::from_bytes(&aligned(extras)).map_err(malformed)?;
        }
        if let Some((encoding, _)) = &metadata.details {
            encoding.check(limits)?;
        }
        // Some platforms cannot hold a later time.
        ensure(metadata.saved_at < 1 << 48, MALFORMED)?;
        Ok(metadata)
    }
}
