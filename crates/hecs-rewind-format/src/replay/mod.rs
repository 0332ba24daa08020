//! Consecutive frames, each a whole save, stored as differences in the sections of another save.
//!
//! Each section holds a *group* of frames. A frame's *record* is its epoch and a *patch*, which makes its bytes out of
//! those of the frame before. The first patch of a group starts from nothing, so a group can be read by itself.
//!
//! It uses `container` to find a frame's sections, `archive` to open a frame, and `primitive` for numbers. It decodes
//! no values, runs none of the game's code and does no I/O.

mod diff;
mod patch;
mod read;
mod write;

pub use read::Reader;
pub use write::Writer;

use crate::section_names;

/// What the names of a replay's sections start with.
pub const PREFIX: &str = section_names::REPLAY_PREFIX;

/// The section that holds the number of frames.
const COUNT: &str = "replay/frames";

/// The section that makes the frames a save's history, which a load brings back. It holds the number of earlier frames
/// that could not be stored, and then why not.
pub const HISTORY: &str = "replay/history";

/// The most frames in a group, which bounds the patches that lead to any one.
const LONGEST_GROUP: usize = 256;

/// The name of the section that holds the group at this position.
fn group_section(group: usize) -> String {
    format!("{PREFIX}{group}")
}

/// The length that a frame may have if its record ends this far into its group. A patch can copy the same bytes many
/// times, so without this rule a small file could ask for much memory.
fn longest_frame(record_end: usize) -> usize {
    record_end.saturating_mul(2)
}
