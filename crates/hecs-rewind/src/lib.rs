//! Time rewind, rollback and save games for [`hecs`].
//!
//! Register components in a [`Registry`], record each frame into a [`Timeline`], and seek to any frame that it keeps.
//! A [`Save`] is a copy of one frame; its bytes open as an [`Archive`], which loads through the same code as a seek.
//! A [`Scene`] gives objects the paths by which a load finds them again.
//!
//! ```
//! use hecs_rewind::{Archive, Capacity, Registry, Rewind, Timeline};
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Clone, Serialize, Deserialize, Rewind)]
//! struct Health(u32);
//!
//! let registry = Registry::builder().component::<Health>("health").build()?;
//! let mut timeline = Timeline::new(&registry, Capacity::frames(600));
//! let mut world = hecs::World::new();
//! let hero = world.spawn((Health(100),));
//!
//! let frame = timeline.record(&mut world);
//! world.get::<&mut Health>(hero)?.0 = 0;
//! timeline.seek(&mut world, frame)?;
//! assert_eq!(world.get::<&Health>(hero)?.0, 100);
//!
//! let bytes = timeline.save()?.to_bytes()?;
//! world.clear();
//! timeline.load(&mut world, &Archive::open(&bytes)?)?;
//! assert_eq!(world.get::<&Health>(hero)?.0, 100);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![deny(unsafe_code)]

// The derive names this crate, and is used within it.
extern crate self as hecs_rewind;

mod allocator;
pub mod assets;
pub mod campaign;
pub mod check;
mod column;
mod context;
pub mod desync;
mod difference;
mod error;
mod frame;
#[cfg(feature = "ggrs")]
pub mod ggrs;
mod identity;
pub mod recording;
mod registry;
#[expect(
    missing_docs,
    reason = "its public items besides the traits serve only the derive"
)]
mod rewind;
mod save;
mod scene;
#[cfg(feature = "slots")]
pub mod slots;
mod snapshot;
mod timeline;

pub use context::Context;
pub use error::{BoxError, Error, RegistryError, Subject};
pub use frame::Frame;
pub use hecs;
pub use hecs_rewind_derive::Rewind;
pub use hecs_rewind_format::{FormatError, Limits, ParsePathError, Path, SaveKind};
pub use identity::{AlwaysSaved, Key, Name, Parent, Timeless};
pub use registry::{Capture, Node, Provider, Registry, RegistryBuilder, Rule};
pub use rewind::{Rewind, Savable};
pub use rkyv;
pub use save::{Archive, Header, Replay, Report, Save};
pub use scene::Scene;
pub use timeline::{Branch, Capacity, Changes, End, Playback, Timeline};

/// Side effects that are tied to frames. Start from [`Timeline::emit`].
pub mod events {
    pub use crate::timeline::{Emitted, Events};
}

/// Optional promises that spare a record or a seek from reading what has not changed.
pub mod hints {
    pub use crate::identity::Still;
    pub use crate::rewind::Tracked;
    pub use crate::snapshot::BrokenPromise;
}

/// Reading an [`Archive`] with no world, in place or with none of the game's types.
pub mod inspect {
    pub use hecs_rewind_format::values::Value;

    pub use crate::registry::{Archivable, EntityAsBits};
    pub use crate::save::{Column, Object, Statistics};
}

/// The details that a [`Report`], [`Changes`], [`Timeline::recall`], [`Registry::undeclared`] and [`Timeline::usage`] give.
pub mod report {
    pub use crate::registry::{Undeclared, UndeclaredType};
    pub use crate::save::{Blank, Conflict, Entry, Migrated, Unresolved};
    pub use crate::snapshot::restore::Lost;
    pub use crate::timeline::{Recalled, Usage};
}

/// Keeping old saves loadable as a game changes. Start from [`RegistryBuilder::versions`].
pub mod updates {
    pub use crate::registry::{Item, Versions};
}

/// For the derive's output only.
#[doc(hidden)]
pub mod __private {
    pub use core;

    pub use bytemuck::Pod;
    pub use hecs::Entity;
    pub use serde;

    pub use crate::__saved_as_itself as saved_as_itself;
    pub use crate::rewind::{
        Adapter, Blanks, ByAdapter, ByBits, ByClone, ByEquality, BySerde, ChangeReader,
        ChangeWriter, Cloned, Contents, Differences, Digest, Fingerprint, Kept, Plain, Probe,
        Unsupported, ValueReader, ValueWriter, Via, field, missing, tiers,
    };
}
