//! A whole play session in one file that only grows.
//!
//! A save's bytes shift whenever an object comes, goes or moves. So each frame is [split](State::of) into *cells* that
//! keep their keys from frame to frame, such as one for each component of each object. The file stores how the cells
//! change, in *blocks* that are checked one by one. A *group* of blocks starts with a frame that is stored whole.
//!
//! ```text
//!         split           patch           block
//! save  -------->  cells  <----->  lanes  <----->  bytes
//!       <--------
//!          join
//! ```
//!
//! It uses `archive` to take saves apart, `container` and `index` to put them together, and `values` to find the ends
//! of rows and their references. It runs none of the game's code. [`Reader`] reads the file that it is given, and
//! [`Writer`] only hands out bytes.

mod block;
mod bytes;
mod cells;
mod join;
mod moment;
mod patch;
mod read;
mod split;
mod state;
mod steps;
mod write;

pub use block::{FILE_HEADER, is_a_recording};
pub use moment::{Cause, Mark, Moment};
pub use read::Reader;
pub use state::{ObjectInfo, State};
pub use write::{Block, Writer};

use crate::FormatError;

/// The result of reading or making a frame.
type FormatResult<T> = Result<T, FormatError>;

/// The error for lanes or cells that break the format's rules.
#[cold]
fn malformed() -> FormatError {
    FormatError::bad_recording("a frame in it is malformed")
}
