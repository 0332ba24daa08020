//! Time rewind, rollback and save games for [`hecs`].
//!
//! Register components in a [`Registry`], record each frame into a [`Timeline`], and seek to any frame that it keeps.
//! A [`Save`] is a copy of one frame; its bytes open as an [`Archive`], which loads through the same code as a seek.
//! A [`Scene`] gives objects the paths by which a load finds them again. For just a rewind key and a quick save,
//! start from the `quick` module.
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
//!
//! # Panics in a game's own code
//!
//! A panic in a game's own code, such as a `Clone`, serde code, a prefab or a hook, passes through the library. A game
//! that catches it is never given a wrong frame, and no save holds a half-changed world.
//!
//! | The panic came in | What is left | To go on |
//! |---|---|---|
//! | Saving, reading kept frames, or a prefab, conversion or migration | All as it was | Nothing is needed |
//! | `record`, or a seek's work on the history | A whole world, and no frames | `record` starts a new history |
//! | A seek's work on the world, hooks included | A half-changed world, and the frames | Seek again, or load |
//! | A load's or a replay's work on the world, hooks included | A half-changed world | Load, or show a frame |
//! | A campaign's change of levels or load | A half-changed world and run | [`Campaign::load`](crate::campaign::Campaign::load) |
//! | A provider's `load` | Some providers loaded and some not, which nothing marks | Load again before saving them |
//! | The slots worker | A `Failed` event, and the slot's old save | Nothing is needed |
//!
//! A half-changed world holds one extra entity that marks it. Until a seek, a load or `world.clear()` removes that
//! entity, saving the world, `record_with` and a campaign's calls give [`Error::Interrupted`], and `record` panics.
//! Entities that were coming or going have been despawned with no hook, and a timeless one may have a new handle that
//! nothing reports.
//!
//! hecs cannot use a world again after a `Drop` has panicked in a despawn. In that case the library empties the world,
//! timeless entities included, and the game must build its level and load.
//!
//! # The `parallel` feature
//!
//! With the `parallel` feature, large work is shared out over the current rayon pool: the global one, or the game's own
//! inside its `ThreadPool::install`. History and saves are the same bytes with any number of threads. The work mostly
//! waits for memory, so on two cores a record gains little and a save nothing. Measure it in your game.
//!
//! | Work | Shared out | How |
//! |---|---|---|
//! | `record` | From 32,768 entities, or 2 MB in one `Pod` column | By column, and a long `Pod` column in parts |
//! | Packing | From 8 KB of changes in a frame | One thread packs old frames while the new one is compared |
//! | [`Save::to_bytes`] | From 2 MB | Values, paths and the comparison with the level, on up to three threads |
//!
//! Smaller work never touches the pool. Nor does a seek, or a save through `Slots`, which has a thread of its own and
//! would keep a frame's short jobs waiting. A component's `Clone` and serde code can run on any thread of the pool.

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
#[cfg(feature = "slots")]
pub mod quick;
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
///
/// [`Object::get`](crate::inspect::Object::get) borrows a plain component straight from a save's bytes.
///
/// For a type with heap data, derive rkyv's `Archive` and `Serialize` too, and register it with [`Rule::archived`].
/// [`Object::archived`](crate::inspect::Object::archived) then borrows it. Mark an `Entity` field
/// `#[rkyv(with = EntityAsBits)]`. Such a type is stored twice, and every type within it must derive `Rewind` or be
/// `Pod`.
///
/// [`Archive::columns`] reads any saved value with its field and variant names, and needs no type at all.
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
///
/// What the player changed stays, and the rest follows the patch. The lists that are named below are fields of the
/// load's [`Report`].
///
/// # Changes to types
///
/// | Change | What happens | What to write |
/// |---|---|---|
/// | A field is added | It gets its default. Without one the load fails. | `#[serde(default)]` |
/// | A field is removed | It is skipped, and listed in `ignored_fields`. | Nothing |
/// | Fields or variants are reordered | They are read by name. | Nothing |
/// | A field or variant is renamed | It is read under its old name. | `#[serde(alias = "old")]` |
/// | A variant is added | Nothing | Nothing |
/// | A variant is removed | A save that holds it fails to load. | An alias on another variant, or a version |
/// | A number is widened | It is converted. | Nothing |
/// | A number is narrowed, or becomes a float | It loads if it fits exactly, and fails if not. | Nothing, or a version |
/// | A value is wrapped in `Option` or a newtype, or leaves a newtype | It is converted. | Nothing |
/// | A tuple struct or variant gains a last field | It gets its default. | `#[serde(default)]` |
/// | A tuple loses a field | The load fails, as nothing says which one went. | A version |
/// | Unnamed fields of one type swap places, or a unit changes | It cannot be seen, and is misread. | A version |
/// | The Rust type is renamed or moved | Nothing | Nothing |
/// | The registered name changes | The old column is loaded under the new name. | [`rename`](crate::RegistryBuilder::rename) |
/// | A component is split, or two are merged | The new ones are made from the old. | [`split`](crate::RegistryBuilder::split) for each part, or [`merge`](crate::RegistryBuilder::merge) |
/// | Something is no longer used | It is reported as unknown and carried along. | [`discard`](crate::RegistryBuilder::discard) to drop it |
/// | A component is new | The level or the prefab supplies it. | Nothing |
/// | A resource is new | It keeps its value, and is listed in `missing`. | [`resource_default`](crate::RegistryBuilder::resource_default) to reset it |
/// | The layout of a `Rule::archived()` type changes | The load fails. | A version; its migration may return its argument |
/// | The save has a newer version than the game | The load fails and names the type. | |
///
/// # Changes to levels
///
/// | Change | What happens | What to write |
/// |---|---|---|
/// | The level is renamed | Old saves are refused, since they are of another level. | Go on giving `mark_placed` the old name |
/// | An object is added | It stays, and is listed in `added`, unless the player has destroyed its parent. | Nothing |
/// | An object is removed | It is respawned from the save, and listed in `unplaced`. | [`retire`](crate::RegistryBuilder::retire) or [`retire_removed_objects`](crate::RegistryBuilder::retire_removed_objects) to leave it out |
/// | An object or subtree is renamed or moved | With no help, the old one is respawned beside the new, and the report lists both. | A [`Key`] on it from the start, or [`redirect`](crate::RegistryBuilder::redirect) |
/// | A sibling of the same name is inserted or removed before others | Their numbers shift, so each would get its neighbour's state. | A `Key` on each, or redirects |
/// | A value is changed | It reaches the player's game unless the player changed that component. | Nothing |
/// | A component is added to or removed from an object | The change reaches the player's game unless the player changed that component. | Nothing |
/// | All unnamed objects of one kind gain or lose components | They are matched if at least half of the components are the same and no other kind is as alike. | Nothing |
/// | Only some unnamed objects of one kind gain or lose components | The rest shift their numbers, and get their neighbours' state. | Names or keys |
/// | A prefab is renamed | Its objects are built by the new one. | `rename(Item::Prefab("old"), "new")` |
/// | A path now holds another prefab or key, or the level uses a path that a spawned object had | The level's object stays as built. The saved one is respawned, and listed in `conflicts`. A spawned one gets a new number, and a placed one a path like `/0#displaced.Crate`. | [`retire`](crate::RegistryBuilder::retire) to drop a placed one |
/// | Two objects have one key | They are matched by path, and show in `conflicts`. | Mend the level |
///
/// Keys and redirects also move what was born under the object, the references to it, and its place among the
/// destroyed. Retiring a path drops the objects that were placed under it, but not those that were spawned there. A
/// redirect that matches nothing is listed in `unused_redirects`.
///
/// # Changes to prefabs
///
/// | The prefab | An object that it built earlier |
/// |---|---|
/// | Gives another value | Gets it, unless the player changed that component |
/// | Gains a component | Gets it. Once the player has removed it, it stays off. |
/// | Loses a component | Loses it, unless the player changed or added it |
/// | Gains a child | Gets it, listed in `added`, unless the game had already spawned one of that name there |
/// | Loses a child | Loses it, listed in `retired`, unless the player changed it |
///
/// A prefab that reads a clock or rolls dice builds something else each time, and that is no patch. So a prefab that
/// takes anything from its `Context` is not followed, and a load lists it in `held_back` if it now builds something
/// else. If it borrows only assets and the like, say so with
/// [`follow_patches`](crate::RegistryBuilder::follow_patches).
///
/// Dice or counters that come from elsewhere, such as a thread's own generator, cannot be seen. Such values show in
/// `patched`, and need [`keep_saved`](crate::RegistryBuilder::keep_saved).
///
/// A save of format 1 does not say what prefabs built, so its spawned objects count as changed in every component that
/// they have. A [`Replay`] shows what happened, and follows no prefab's patch.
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
