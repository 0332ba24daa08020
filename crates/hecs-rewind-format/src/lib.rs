//! The save file format of `hecs-rewind`. It needs neither hecs nor a game's types.
//!
//! Games use `hecs-rewind`, which names an exact version of this crate. The bytes are stable; this interface is not.
//!
//! A file is a [`container`] of named sections. One holds the [`index`] of objects and columns, and each column's
//! [`values`] fill another. [`Archive`] checks all of it and then reads it in place.

#![forbid(unsafe_code)]

mod archive;
pub mod arrangement;
pub mod container;
mod error;
pub mod in_place;
pub mod index;
mod limits;
mod metadata;
mod moves;
mod path;
mod path_memo;
mod primitive;
pub mod recording;
pub mod repair;
pub mod replay;
pub mod review;
pub mod run;
mod text;
mod validate;
pub mod values;

pub use archive::{Archive, Column};
pub use error::FormatError;
pub use limits::{LONGEST_NAME, Limits};
pub use metadata::{Extras, Metadata, SaveKind};
pub use moves::Moves;
pub use path::{Label, ParsePathError, Path, PathKey};
pub use path_memo::PathMemo;
pub use text::Escaped;
