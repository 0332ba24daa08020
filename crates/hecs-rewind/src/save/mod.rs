//! From a snapshot to the bytes of a save, and back.
//!
//! A [`Save`] is a copy of one frame. `copy` makes it, and `encode` turns it into bytes. An [`Archive`] is such bytes,
//! checked. A load brings its `columns` up to date, pairs its objects with the level's in `matching`, and does the rest
//! in `load`.
//!
//! Some words are used throughout:
//!
//! - An *object* is a saved entity. Objects are numbered from 0, in the order in which a query met them.
//! - The *baseline* is the level as it was built. A *slot* is the position of a placed object in it.
//! - The *marks* of a component say which of its values the player has left untouched, added or removed.
//! - A *part* is one level or traveller of a campaign's run. It is a save of its own, within the run's save.
//! - An *outsider* is the target of a saved reference that is not itself an object of the save.
//!
//! This module uses `rewind`, `column`, `allocator`, `identity`, `registry`, `snapshot` and `scene`, and the format and
//! delta crates. It does no I/O. Copying a world changes it only to assign paths and to note the targets of references,
//! and runs the game's clones, conversions and providers. Encoding needs no world, and runs the game's serde code. Only
//! `load` writes saved state into a world.

mod archive;
mod columns;
mod copy;
mod encode;
mod frame;
mod header;
mod history;
mod inspect;
mod load;
mod matching;
mod part;
mod ranges;
mod replay;
mod report;
mod statistics;
mod summary;
mod view;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, io};

use hecs::World;
use hecs_rewind_format::index::{RAW_PREFIX, Role};
use hecs_rewind_format::{Label, Limits, Path, SaveKind};

pub use archive::{Archive, Object};
pub(crate) use frame::{Converted, FrameState, encode_frame, encode_recorded_frame};
pub use header::Header;
pub(crate) use history::{History, StoredHistory};
pub use inspect::Column;
pub(crate) use load::{HistoryLoader, HistoryStart, IdPool, LevelCopies, LoadedPart, PartLoader};
pub(crate) use matching::{AbsentObject, Elsewhere, Inventory};
pub(crate) use part::WorldCopy;
pub use replay::Replay;
pub(crate) use replay::ReplayWriter;
pub use report::{Blank, Conflict, Entry, Migrated, Report, Unresolved};
pub use statistics::Statistics;

use self::header::Content;
use crate::column;
use crate::identity::Identity;
use crate::registry::{IDENTITY, RowError};
use crate::snapshot::restore::Scope;
use crate::snapshot::{FlatSnapshot, OutsideReferences, Recorder, interrupted};
use crate::{Context, Error, Registry, Scene, Subject};

/// A copy of one frame's state, ready to be turned into bytes on any thread.
///
/// It comes from [`Timeline::save`](crate::Timeline::save), or from [`Registry::save`] in a game with no rewind.
///
/// ```
/// use hecs_rewind::{Archive, Registry};
///
/// let registry = Registry::builder().component::<u32>("gold").build()?;
/// let mut world = hecs::World::new();
/// let purse = world.spawn((12_u32,));
/// let save = registry.save(&mut world)?;
///
/// // The game goes on while another thread encodes the copy.
/// let worker = std::thread::spawn(move || save.to_bytes());
/// world.despawn(purse)?;
/// let bytes = worker.join().unwrap()?;
/// assert_eq!(Archive::open(&bytes)?.objects().count(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Save {
    /// What a menu will show. It may be another save's: the level, and whether there is a world, stay this one's.
    pub header: Header,
    /// Encoding fails if the save is past these, since it could not be opened under them. Slots use their own instead.
    pub limits: Limits,
    /// The fields that encoding writes over those of `header`.
    content: Content,
    /// Picks the sections to compress, by name.
    compress: Box<dyn Fn(&str) -> bool + Send + Sync>,
    /// By their names in the file.
    sections: BTreeMap<String, Section>,
    /// By provider: its data, as one row. A frame or a part has none.
    providers: Vec<Box<dyn column::AnyColumn>>,
    registry: Registry,
    /// The saved entities and their recorded values.
    objects: FlatSnapshot,
    /// By component: the values to store, where they are not the recorded ones.
    converted: Vec<Option<Box<dyn column::AnyColumn>>>,
    /// By resource: the value to store, if it is saved.
    resources: Vec<Option<Box<dyn column::AnyColumn>>>,
    /// hecs' freelist in this frame.
    free: Vec<u64>,
    /// The live entities that are not saved.
    unsaved: Vec<u64>,
    /// The identities of timeless entities, saved or not.
    timeless: Vec<(u64, Identity)>,
    /// If this is only a part of a world: the copy of all of it, which has the paths of the other objects.
    world_copy: Option<Arc<WorldCopy>>,
    /// Whether it will lie within another save. It then lists only its own ids, and has no empty columns.
    is_nested: bool,
    /// The earlier frames that go with it.
    history: Option<History>,
    /// Whether its conversions have asked the context for anything, or might in another frame.
    needs_context: bool,
}

/// The content of a section that holds no column: a game's raw data, the frames of a replay, or a part of a run.
pub(crate) enum Section {
    Bytes(Vec<u8>),
    /// Bytes that their owner goes on using, such as those of a level that is away.
    Shared(Arc<[u8]>),
    /// Encoded along with the save that holds it.
    Save(Box<Save>),
}

impl Save {
    /// Starts a raw section for bulk data, in place of any other of its name. [`Archive::section`] reads it.
    ///
    /// Declare it with [`RegistryBuilder::section`](crate::RegistryBuilder::section), or a load takes it for a mod's.
    ///
    /// ```
    /// use std::io::Write;
    ///
    /// use hecs_rewind::{Archive, Registry};
    ///
    /// let registry = Registry::builder().section("terrain").build()?;
    /// let mut save = registry.save(&mut hecs::World::new())?;
    /// save.section("terrain").write_all(b"hills")?;
    /// let bytes = save.to_bytes()?;
    /// assert_eq!(Archive::open(&bytes)?.section("terrain"), Some(&b"hills"[..]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn section(&mut self, name: &str) -> impl io::Write + use<'_> {
        let entry = self
            .sections
            .entry(format!("{RAW_PREFIX}{name}"))
            .insert_entry(Section::Bytes(Vec::new()));
        let Section::Bytes(bytes) = entry.into_mut() else {
            unreachable!("it was just inserted")
        };
        bytes
    }

    /// Says that this is a bug report or a clip, which Continue (`Slots::load_newest`) must pass over.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Registry, SaveKind};
    ///
    /// let mut save = Registry::builder().build()?.save(&mut hecs::World::new())?;
    /// save.mark_as_clip();
    /// let bytes = save.to_bytes()?;
    /// assert_eq!(Archive::open(&bytes)?.header().kind(), Some(SaveKind::Clip));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn mark_as_clip(&mut self) {
        self.set_kind(Some(SaveKind::Clip));
    }

    /// Sets the kind that the file will have, and shows it in the header. A frame within another file has none.
    pub(crate) fn set_kind(&mut self, kind: Option<SaveKind>) {
        self.content.kind = kind;
        self.header.extras.kind = kind;
    }

    /// Compresses the sections that `pick` chooses, with LZ4. A compressed one is unpacked when the save is opened.
    ///
    /// `pick` gets names such as `world`, `component/position` and `raw/terrain`.
    ///
    /// ```
    /// use std::io::Write;
    ///
    /// use hecs_rewind::Registry;
    ///
    /// let registry = Registry::builder().section("terrain").build()?;
    /// let mut save = registry.save(&mut hecs::World::new())?;
    /// save.section("terrain").write_all(&[0; 100_000])?;
    /// save.compress(|name| name == "raw/terrain");
    /// assert!(save.to_bytes()?.len() < 50_000);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn compress(&mut self, pick: impl Fn(&str) -> bool + Send + Sync + 'static) {
        self.compress = Box::new(pick);
    }

    /// The error for a component's value, with the path of its object if the row is known.
    fn component_error(&self, component: usize, error: RowError) -> Error {
        let members = &self.objects.columns[component].members;
        let object = error.0.and_then(|row| members.iter().nth(row));
        let path =
            object.map(
                |object| match self.objects.columns[IDENTITY].get::<Identity>(object) {
                    Some(identity) => identity.path.clone(),
                    None => anonymous_path(self.objects.handles[object as usize] as u32),
                },
            );
        let name = &self.registry.components()[component].name;
        encode_error(Role::Component, name, path, error)
    }
}

/// The error for a value that could not be converted or encoded. The caller has turned the row into `path`.
fn encode_error(role: Role, name: &str, path: Option<Path>, error: RowError) -> Error {
    let (_row, cause) = error;
    Error::Encode {
        subject: Subject::new(role, name, path),
        cause,
    }
}

/// The path of an entity with no identity, as in `/17#`. It is made from the id, so it holds for one file only.
fn anonymous_path(id: u32) -> Path {
    Path::from_parts(None, anonymous_label(), id)
}

/// The label in an [`anonymous_path`].
fn anonymous_label() -> Label {
    Label {
        generated: true,
        text: "".into(),
    }
}

impl fmt::Debug for Save {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Save")
            .field("objects", &self.objects.handles.len())
            .finish_non_exhaustive()
    }
}

impl Registry {
    /// Copies the world as it is now. A game that wants saves and no rewind needs no timeline.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Registry};
    ///
    /// let registry = Registry::builder().component::<u32>("gold").build()?;
    /// let mut world = hecs::World::new();
    /// let purse = world.spawn((12_u32,));
    /// let bytes = registry.save(&mut world)?.to_bytes()?;
    ///
    /// let mut later = hecs::World::new();
    /// registry.load(&mut later, &Archive::open(&bytes)?)?;
    /// assert_eq!(*later.get::<&u32>(purse)?, 12);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`save_with`](Self::save_with).
    pub fn save(&self, world: &mut World) -> Result<Save, Error> {
        self.save_with(world, &Context::new())
    }

    /// Makes a save that holds the providers and no world, as for settings.
    ///
    /// [`Provider`](crate::Provider) has an example.
    ///
    /// # Errors
    /// [`Error::MissingContext`] if a provider is not lent, and [`Error::Encode`] if one fails.
    pub fn save_providers(&self, context: &Context<'_>) -> Result<Save, Error> {
        let mut save = Save::empty(self, Content::providers());
        save.add_providers(context)?;
        Ok(save)
    }

    /// Like [`save`](Self::save), with the resources, the providers and whatever conversions need.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Context, Registry};
    ///
    /// let registry = Registry::builder().resource::<u64>("score").build()?;
    /// let mut world = hecs::World::new();
    /// let bytes = registry.save_with(&mut world, &Context::new().with(&700_u64))?.to_bytes()?;
    ///
    /// let mut score = 0_u64;
    /// registry.load_with(&mut world, &Archive::open(&bytes)?, &Context::new().with_mut(&mut score))?;
    /// assert_eq!(score, 700);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::MissingContext`] if a saved resource or a provider is not lent, [`Error::Encode`] if a conversion
    /// or a provider fails, and [`Error::Interrupted`] if a panic has left the world half changed.
    pub fn save_with(&self, world: &mut World, context: &Context<'_>) -> Result<Save, Error> {
        // Both checks come first, so that failing one leaves the world as it was.
        self.check_resources(context, false, |storage| storage.codec.is_some())?;
        interrupted::check(world)?;
        Scene::new(self).assign_paths(world);
        // A load must find the targets of the references that it does not replace, even if they have died by then.
        OutsideReferences::find(self, world, context, Scope::Load, None).note_targets(world);
        // With no timeline there is no snapshot to copy, so one is recorded for this save alone.
        let now = Recorder::of(self, world, context);
        Save::new(
            self,
            &now.snapshot,
            &now.present,
            &now.snapshot.resources,
            context,
        )
    }
}
