use crate::FormatError;

/// The most that a save may hold. One that is past a limit is refused before any memory is set aside for it.
///
/// The defaults are far above real use: a million entities take about 100 MB.
///
/// ```
/// # use hecs_rewind_format::Limits;
/// let mut limits = Limits::default();
/// limits.unpacked_bytes = 64 << 20;
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The size of the file. The default is 1 GiB.
    pub file_bytes: u64,
    /// The size of all sections once unpacked. The default is 1 GiB.
    pub unpacked_bytes: u64,
    /// The number of entity ids, live and free. The default is 16,777,216.
    pub objects: u64,
    /// How deeply a value nests. Each struct, newtype, variant, `Some`, tuple, sequence and map is a level, and takes
    /// stack to read. The default is 256.
    pub nesting: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { file_bytes: 1 << 30, unpacked_bytes: 1 << 30, objects: 1 << 24, nesting: 256 }
    }
}

impl Limits {
    /// Checks the sizes of a save that has just been written.
    #[doc(hidden)]
    pub fn check(&self, file_bytes: u64, unpacked_bytes: u64, objects: u64) -> Result<(), FormatError> {
        within("file_bytes", file_bytes, self.file_bytes)?;
        within("unpacked_bytes", unpacked_bytes, self.unpacked_bytes)?;
        within("objects", objects, self.objects)
    }
}

pub(crate) fn within(limit: &'static str, found: u64, most: u64) -> Result<(), FormatError> {
    if found <= most { Ok(()) } else { Err(FormatError::TooLarge { limit, found, most }) }
}
