//! A stretch of frames, each a whole save, stored as differences in the sections of another save.

mod diff;
mod patch;
mod read;
mod write;

pub use read::Reader;
pub use write::Writer;

/// What the names of a replay's sections start with.
pub const PREFIX: &str = "replay/";

/// The section that holds the number of frames.
const COUNT: &str = "replay/frames";

/// The section that makes the frames a save's history, which a load brings back. It holds the number of earlier frames that
/// could not be stored, and then why not.
pub const HISTORY: &str = "replay/history";

/// The most frames in a group, which bounds the patches that lead to any one.
const LONGEST_GROUP: usize = 256;

fn group_section(group: usize) -> String {
    format!("{PREFIX}{group}")
}

/// The length that a frame may have if its record ends this far into its group. A patch can copy the same bytes many
/// times, so without this rule a small file could ask for much memory.
fn longest_frame(record_end: usize) -> usize {
    record_end.saturating_mul(2)
}
