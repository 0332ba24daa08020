//! A whole play session in one file that only grows.
//!
//! A save's bytes shift whenever an object comes, goes or moves. So each frame is [split](State::of) into *cells* that keep
//! their keys from frame to frame, such as one for each component of each object. The file stores how the cells change, in
//! *blocks* that are checked one by one. A *group* of blocks starts with a frame that is stored whole.

mod block;
mod bytes;
mod cells;
mod join;
mod patch;
mod read;
mod split;
mod state;
mod steps;
mod write;

pub use block::{Cause, FILE_HEADER, Mark, Moment, is_a_recording};
pub use read::Reader;
pub use state::{ObjectInfo, State};
pub use write::{Block, Writer};

use crate::FormatError;

type Done<T> = Result<T, FormatError>;

#[cold]
fn malformed() -> FormatError {
    FormatError::bad_recording("a frame in it is malformed")
}
