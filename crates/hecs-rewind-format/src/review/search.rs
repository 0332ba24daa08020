//! Finds the nearest frame in which something changes.

use super::{Frame, FrameFile, fields};
use crate::FormatError;
use crate::values::Value;

/// Which way to search.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Towards the start.
    Earlier,
    /// Towards the end.
    Later,
}

/// The nearest position before or after `from` at which `probe` gives another value than at the one before. The search
/// gives up with nothing once `is_wanted` is false.
///
/// # Errors
/// If a frame on the way cannot be read.
pub fn find_change(
    file: &mut FrameFile,
    (from, direction): (usize, Direction),
    mut probe: impl FnMut(Frame<'_>) -> Result<Option<Value>, FormatError>,
    is_wanted: impl Fn() -> bool,
) -> Result<Option<usize>, FormatError> {
    // Finds the change in a range that is nearest to `from`: the first one when searching later, and otherwise the
    // last.
    let mut nearest_change = |file: &mut FrameFile, positions: std::ops::Range<usize>| {
        let mut before = probe(file.frame(positions.start)?)?;
        let mut found = None;
        for at in positions.skip(1).take_while(|_| is_wanted()) {
            let now = probe(file.frame(at)?)?;
            if !fields::are_same([before.as_ref(), now.as_ref()]) {
                found = Some(at);
                if direction == Direction::Later {
                    break;
                }
            }
            before = now;
        }
        Ok::<_, FormatError>(found)
    };
    if direction == Direction::Later {
        return nearest_change(file, from..file.moments().len());
    }
    // Frames can only be read forwards, so it goes back a group at a time.
    let mut end = from.min(file.moments().len());
    while end > 1 && is_wanted() {
        let start = file.start_of_group(end - 2);
        if let Some(found) = nearest_change(file, start..end)? {
            return Ok(Some(found));
        }
        // The ranges overlap by one frame, so that a change at the start of a group is seen.
        end = start + 1;
    }
    Ok(None)
}
