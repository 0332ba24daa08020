//! Questions about any file's frames, for the tool and the viewer: what an object holds, when that changes, and where two
//! files differ.

mod compare;
pub mod fields;
mod film;
mod first_difference;
mod frame;
mod search;
mod tree;

pub use compare::Difference;
pub use film::FrameFile;
pub use first_difference::{FirstDifference, counterpart, first_difference};
pub use frame::{Cost, Frame, Subject};
pub use search::{Direction, find_change};
pub use tree::in_order;
