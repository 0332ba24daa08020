//! The save file format of `hecs-rewind`. It needs neither hecs nor a game's types.
//!
//! Games use `hecs-rewind`, which names an exact version of this crate. The bytes are stable; this interface is not.
//! `docs/format.md` in the repository specifies the bytes.
//!
//! A file is a [`container`] of named sections. One holds the [`index`] of objects and columns, and each column's
//! [`values`] fill another. [`Archive`] checks all of it and then reads it in place. The other modules build on those:
//!
//! | Module | Job |
//! |---|---|
//! | [`run`], [`arrangement`] | The sections that a campaign's run adds to a save |
//! | [`replay`] | Earlier frames, stored in the sections of a save |
//! | [`recording`] | The flight recorder's file, which is not a container |
//! | [`repair`] | Edits a save, or salvages a damaged one |
//! | [`review`] | Queries and compares frames, for the tool and the viewer |
//!
//! All input is untrusted: a reader checks it against the format's rules and the [`Limits`] before it relies on it.
//! The crate never sees a world. Only [`values`] runs a game's code, through serde, and only [`recording::Reader`] and
//! [`review::FrameFile`] do I/O, which is all reading.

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
mod section_names;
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
