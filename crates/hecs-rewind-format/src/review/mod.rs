//! Questions about any file's frames, for the tool and the viewer: what an object holds, when that changes, and where
//! two files differ.
//!
//! A [`FrameFile`] opens a recording, a replay or a save, and gives each [`Frame`] in one form: the cells of a
//! recording.
//!
//! It uses `recording`, `replay`, `run` and `archive` to get at frames, and `values` to decode them with no types. It
//! runs none of the game's code. [`FrameFile`] reads from the file system, and nothing here writes to it.

mod compare;
pub mod fields;
mod first_difference;
mod frame;
mod frame_file;
mod search;
mod tree;

pub use compare::Difference;
pub use first_difference::{FirstDifference, counterpart, first_difference};
pub use frame::{Cost, Frame, Subject};
pub use frame_file::FrameFile;
pub use search::{Direction, find_change};
pub use tree::in_order;
