//! The limits on what a file may hold, which keep a small hostile file from asking for much memory or time.
//!
//! It uses only `error` and does no I/O.

use crate::FormatError;

/// The most bytes in the name of a column, a field or a variant. A name is stored once, but a reader may copy it for
/// each row, and a row can be one byte.
pub const LONGEST_NAME: usize = 256;

/// The most that a save may hold. One that is past a limit is refused before any memory is set aside for it.
///
/// The defaults are far above real use: a million entities take about 100 MB.
///
/// ```
/// # use hecs_rewind_format::{Archive, FormatError, Limits, container::Writer};
/// # fn open(bytes: &[u8], limits: &Limits) -> Result<(), FormatError> { Archive::open(bytes, limits).map(drop) }
/// # let large_save = Writer::new(&[0; 2000], 0).finish();
/// let mut limits = Limits::default();
/// limits.file_bytes = 1000;
/// let error = open(&large_save, &limits).unwrap_err();
/// assert!(matches!(error, FormatError::TooLarge { limit: "file_bytes", most: 1000, .. }));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The size of the file. The default is 1 GiB.
    pub file_bytes: u64,
    /// The size of all sections once unpacked, and also that of the names in paths, each counted as often as it is
    /// used. The default is 1 GiB.
    pub unpacked_bytes: u64,
    /// The number of entity ids, live and free. The default is 16,777,216.
    pub objects: u64,
    /// How deeply a value nests. Each struct, newtype, variant, `Some`, tuple, sequence and map is a level, and takes
    /// stack to read. The default is 256.
    pub nesting: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            file_bytes: 1 << 30,
            unpacked_bytes: 1 << 30,
            objects: 1 << 24,
            nesting: 256,
        }
    }
}

impl Limits {
    /// Checks the sizes of a save that has just been written.
    #[doc(hidden)]
    pub fn check(
        &self,
        file_bytes: u64,
        unpacked_bytes: u64,
        objects: u64,
    ) -> Result<(), FormatError> {
        within("file_bytes", file_bytes, self.file_bytes)?;
        within("unpacked_bytes", unpacked_bytes, self.unpacked_bytes)?;
        within("objects", objects, self.objects)
    }

    /// Checks the total length of the labels, each counted as often as it is used, against `unpacked_bytes`.
    ///
    /// A label is stored once, but is hashed, compared and printed at each use. So sharing it counts as compression.
    /// `lens` has the length of each label, and `uses` the label of each segment and counter.
    pub(crate) fn check_labels(
        &self,
        lens: &[usize],
        uses: impl Iterator<Item = u32>,
    ) -> Result<(), FormatError> {
        let longest = lens.iter().copied().max().unwrap_or(0) as u64;
        // Most saves would pass even if every use were of the longest label, which spares a pass over the uses.
        let most_uses = uses.size_hint().1;
        if most_uses.is_some_and(|uses| longest.saturating_mul(uses as u64) <= self.unpacked_bytes)
        {
            return Ok(());
        }
        let spelled_out = uses
            .map(|label| lens[label as usize] as u64)
            .fold(0, u64::saturating_add);
        within("unpacked_bytes", spelled_out, self.unpacked_bytes)
    }
}

/// Fails with [`FormatError::TooLarge`] if `found` is above `most`. `limit` is the name of a field of [`Limits`].
pub(crate) fn within(limit: &'static str, found: u64, most: u64) -> Result<(), FormatError> {
    if found <= most {
        Ok(())
    } else {
        Err(FormatError::TooLarge {
            limit,
            found,
            most,
            file: None,
        })
    }
}
