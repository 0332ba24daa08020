//! A section of rkyv archives, one for each row, so that reading one does not mean checking them all.
//!
//! The section starts with a table that has the end of each archive as a `u64`. Each archive starts at the next
//! multiple of 16.
//!
//! It uses only `container`, treats the archives as plain bytes and does no I/O.

use crate::container::Section;

/// Each archive starts at a multiple of this, counted from the start of the section.
const ALIGNMENT: usize = 16;

/// Appends such a section to `out`, which must be at the section's start.
///
/// # Errors
/// The first error of `archives`.
pub fn write<A: AsRef<[u8]>, E>(
    out: &mut Vec<u8>,
    archives: impl ExactSizeIterator<Item = Result<A, E>>,
) -> Result<(), E> {
    let start = out.len();
    // Room for the table of ends, which is filled in as each archive is written.
    out.resize(start + 8 * archives.len(), 0);
    for (row, archive) in archives.enumerate() {
        out.resize(start + (out.len() - start).next_multiple_of(ALIGNMENT), 0);
        out.extend_from_slice(archive?.as_ref());
        let end = (out.len() - start) as u64;
        out[start + 8 * row..][..8].copy_from_slice(&end.to_le_bytes());
    }
    Ok(())
}

/// The bytes of one row's archive, if the section has them.
pub fn read<'a>(section: Section<'a>, rows: usize, row: usize) -> Option<&'a [u8]> {
    let bytes = section.aligned(ALIGNMENT);
    let end = |row: usize| {
        usize::try_from(u64::from_le_bytes(
            *bytes.get(row.checked_mul(8)?..)?.first_chunk()?,
        ))
        .ok()
    };
    let previous_end = match row.checked_sub(1) {
        Some(previous) => end(previous)?,
        // The first archive follows the table of ends.
        None => rows.checked_mul(8)?,
    };
    let start = previous_end.checked_next_multiple_of(ALIGNMENT)?;
    bytes.get(start..end(row)?)
}
