//! From a snapshot to the bytes of a save, and back.

mod archive;
mod carry;
mod columns;
mod encode;
mod frame;
mod header;
mod history;
mod inspect;
mod listing;
mod load;
mod marks;
mod matching;
mod part;
mod paths;
mod replay;
mod report;
mod runs;
mod statistics;
mod view;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, io};

use hecs::World;
use hecs_rewind_format::index::{RAW_PREFIX, Role};
use hecs_rewind_format::{Label, Limits, Path, SaveKind, container};

pub use archive::{Archive, Object};
pub(crate) use frame::{Converted, FrameState, encode_frame, encode_recorded_frame};
pub use header::Header;
pub(crate) use history::{History, StoredHistory};
pub use inspect::Column;
pub(crate) use load::{HistoryLoader, IdPool, LevelCopies, LoadedPart, PartLoader};
pub(crate) use matching::{AbsentObject, Elsewhere, Inventory};
pub(crate) use part::WorldCopy;
pub use replay::Replay;
pub(crate) use replay::ReplayWriter;
pub use report::{Blank, Conflict, Entry, Migrated, Report, Unresolved};
pub use statistics::Statistics;

use self::header::Content;
use crate::column;
use crate::identity::{Identity, Root};
use crate::registry::{IDENTITY, ROOT, RowError};
use crate::scene::Level;
use crate::snapshot::restore::Scope;
use crate::snapshot::{
    FlatSnapshot, OutsideReferences, PresentValues, Recorder, Snapshot, interrupted,
};
use crate::{Context, Error, Registry, Scene, Subject};

/// A copy of one frame's state, ready to be turned into bytes on any thread.
///
/// It comes from [`Timeline::save`](crate::Timeline::save), or from [`Registry::save`] in a game with no rewind.
pub struct Save {
    /// What a menu will show. It may be another save's: the level, and whether there is a world, stay this one's.
    pub header: Header,
    /// Encoding fails if the save is past these, since it could not be opened under them. Slots use their own instead.
    pub limits: Limits,
    content: Content,
    compress: Box<dyn Fn(&str) -> bool + Send + Sync>,
    /// By their names in the file.
    sections: BTreeMap<String, Section>,
    /// By provider.
    providers: Vec<Box<dyn column::Column>>,
    registry: Registry,
    objects: FlatSnapshot,
    /// By component: the values to store, where they are not the recorded ones.
    converted: Vec<Option<Box<dyn column::Column>>>,
    /// By resource: the value to store, if it is saved.
    resources: Vec<Option<Box<dyn column::Column>>>,
    free: Vec<u64>,
    /// The live entities that are not saved.
    unsaved: Vec<u64>,
    /// The identities of timeless entities, saved or not.
    timeless: Vec<(u64, Identity)>,
    /// If this is only a part of a world: all of it, which has the paths of the other objects.
    whole: Option<Arc<WorldCopy>>,
    /// Whether it will lie within another save. It then lists only its own ids, and has no empty columns.
    is_nested: bool,
    history: Option<History>,
    /// Whether its conversions have asked the context for anything, or might in another frame.
    needs_context: bool,
}

/// The content of a section that holds no column.
pub(crate) enum Section {
    Bytes(Vec<u8>),
    Shared(Arc<[u8]>),
    /// Encoded along with the save that holds it.
    Save(Box<Save>),
}

impl Save {
    /// The rewound resources come from `resources`, and all else from `snapshot` and `present`.
    pub(crate) fn new(
        registry: &Registry,
        snapshot: &Snapshot,
        present: &PresentValues,
        resources: &[Box<dyn column::Column>],
        context: &Context<'_>,
    ) -> Result<Self, Error> {
        let objects = FlatSnapshot::sharing(registry, snapshot, present, |at| {
            Scope::Load.manages(registry, at)
        });
        let mut save = Self::around(objects, registry, snapshot, present);
        let (converted, was_asked) = context.watch(|| {
            save.convert(context)?;
            save.add_resources(resources, present, context)
        });
        converted?;
        save.needs_context = was_asked || save.has_untried_conversion(snapshot);
        save.add_providers(context)?;
        Ok(save)
    }

    /// Whether a component that is converted has had objects, and has none now.
    fn has_untried_conversion(&self, snapshot: &Snapshot) -> bool {
        let components = self
            .registry
            .components()
            .iter()
            .zip(&self.objects.columns)
            .enumerate();
        let mut untried = components.filter(|(_, (it, column))| {
            column.len() == 0 && it.storage.codec.as_ref().is_some_and(|it| it.converts())
        });
        untried.any(|(at, _)| {
            snapshot
                .tables
                .iter()
                .any(|table| table.column(at).is_some())
        })
    }

    pub(crate) fn needs_context(&self) -> bool {
        self.needs_context
    }

    fn empty(registry: &Registry, has_world: bool, level: Option<String>) -> Self {
        let kind = Some(if has_world {
            SaveKind::World
        } else {
            SaveKind::Providers
        });
        let content = Content {
            level,
            has_world,
            kind,
        };
        let (sections, providers, converted, resources, free, unsaved, timeless, whole) =
            Default::default();
        Self {
            header: Header::from_stored(Default::default(), container::VERSION).of(content.clone()),
            content,
            limits: Limits::default(),
            compress: Box::new(|_| false),
            registry: registry.clone(),
            objects: FlatSnapshot::empty(registry),
            sections,
            providers,
            converted,
            resources,
            free,
            unsaved,
            timeless,
            whole,
            is_nested: false,
            history: None,
            needs_context: false,
        }
    }

    /// A save of a world with nothing in it.
    pub(crate) fn of_nothing(registry: &Registry) -> Self {
        Self {
            is_nested: true,
            ..Self::empty(registry, true, None)
        }
    }

    /// A save that holds the header and the sections of another, without decoding any.
    pub(crate) fn copy_of(registry: &Registry, archive: &Archive<'_>) -> Self {
        let (header, sections) = (archive.header(), archive.0.container().sections());
        let sections =
            sections.map(|(name, it)| (name.to_owned(), Section::Bytes(it.bytes().to_vec())));
        let empty = Self::empty(
            registry,
            header.has_world(),
            header.level().map(str::to_owned),
        );
        Self {
            header,
            sections: sections.collect(),
            ..empty
        }
    }

    fn of_objects(registry: &Registry, snapshot: &Snapshot, present: &PresentValues) -> Self {
        let objects = FlatSnapshot::new(registry, snapshot, present, |at| {
            Scope::Load.manages(registry, at)
        });
        Self::around(objects, registry, snapshot, present)
    }

    fn around(
        objects: FlatSnapshot,
        registry: &Registry,
        snapshot: &Snapshot,
        present: &PresentValues,
    ) -> Self {
        let (timeless, identities) = &present.components[IDENTITY];
        let unsaved = present.timeless.iter().filter(|(layout, _)| !layout.saved);
        let level = Level::of(
            registry,
            objects.columns[ROOT]
                .iter::<Root>()
                .next()
                .map(|(_, root)| root),
        );
        Self {
            objects,
            free: snapshot.free.to_vec(),
            unsaved: unsaved.flat_map(|(_, handles)| handles).copied().collect(),
            timeless: timeless
                .iter()
                .copied()
                .zip(identities.rows().iter().cloned())
                .collect(),
            ..Self::empty(registry, true, level.name.clone())
        }
    }

    fn convert(&mut self, context: &Context<'_>) -> Result<(), Error> {
        for (at, component) in self.registry.components().iter().enumerate() {
            let codec = component
                .storage
                .codec
                .as_ref()
                .filter(|codec| codec.converts());
            let converted = codec.map(|codec| {
                codec.convert(
                    &self.objects.columns[at].pieces().collect::<Vec<_>>(),
                    context,
                )
            });
            let converted = converted
                .transpose()
                .map_err(|error| self.component_error(at, error))?;
            self.converted.push(converted);
        }
        Ok(())
    }

    fn add_resources(
        &mut self,
        rewound: &[Box<dyn column::Column>],
        present: &PresentValues,
        context: &Context<'_>,
    ) -> Result<(), Error> {
        for (at, resource) in self.registry.resources().iter().enumerate() {
            let value = if resource.storage.rewound {
                &*rewound[at]
            } else {
                &*present.resources[at]
            };
            let stored = resource
                .storage
                .codec
                .as_ref()
                .map(|codec| match codec.converts() {
                    true => codec.convert(&[value], context),
                    false => Ok(value.duplicate()),
                });
            self.resources.push(
                stored
                    .transpose()
                    .map_err(|error| encode_error(Role::Resource, &resource.name, None, error))?,
            );
        }
        Ok(())
    }

    fn add_providers(&mut self, context: &Context<'_>) -> Result<(), Error> {
        for provider in self.registry.providers() {
            let data = provider.access.save(context)?;
            self.providers.push(data.map_err(|cause| {
                encode_error(Role::Provider, &provider.name, None, (None, cause))
            })?);
        }
        Ok(())
    }

    /// Starts a raw section for bulk data, in place of any other of its name. [`Archive::section`] reads it.
    ///
    /// Declare it with [`RegistryBuilder::section`](crate::RegistryBuilder::section), or a load takes it for a mod's.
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
    pub fn mark_as_clip(&mut self) {
        self.set_kind(Some(SaveKind::Clip));
    }

    pub(crate) fn set_kind(&mut self, kind: Option<SaveKind>) {
        (self.content.kind, self.header.extras.kind) = (kind, kind);
    }

    /// Compresses the sections that `pick` chooses, with LZ4. A compressed one is unpacked when the save is opened.
    ///
    /// `pick` gets names such as `world`, `component/position` and `raw/terrain`.
    pub fn compress(&mut self, pick: impl Fn(&str) -> bool + Send + Sync + 'static) {
        self.compress = Box::new(pick);
    }

    fn component_error(&self, component: usize, error: RowError) -> Error {
        let object = error
            .0
            .and_then(|row| self.objects.columns[component].members.iter().nth(row));
        let path =
            object.map(
                |object| match self.objects.columns[IDENTITY].get::<Identity>(object) {
                    Some(identity) => identity.path.clone(),
                    None => Path::from_parts(
                        None,
                        anonymous(),
                        self.objects.handles[object as usize] as u32,
                    ),
                },
            );
        encode_error(
            Role::Component,
            &self.registry.components()[component].name,
            path,
            error,
        )
    }
}

fn encode_error(role: Role, name: &str, path: Option<Path>, (_, cause): RowError) -> Error {
    Error::Encode {
        subject: Subject::new(role, name, path),
        cause,
    }
}

/// The label of an entity with no identity. Its number is its id, so the path holds for one file only.
fn anonymous() -> Label {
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
    /// # Errors
    /// [`Error::MissingContext`] if a provider is not lent, and [`Error::Encode`] if one fails.
    pub fn save_providers(&self, context: &Context<'_>) -> Result<Save, Error> {
        let mut save = Save::empty(self, false, None);
        save.add_providers(context)?;
        Ok(save)
    }

    /// Like [`save`](Self::save), with the resources, the providers and whatever conversions need.
    ///
    /// # Errors
    /// [`Error::MissingContext`] if a saved resource or a provider is not lent, [`Error::Encode`] if a conversion
    /// or a provider fails, and [`Error::Interrupted`] if a panic has left the world half changed.
    pub fn save_with(&self, world: &mut World, context: &Context<'_>) -> Result<Save, Error> {
        self.check_resources(context, false, |storage| storage.codec.is_some())?;
        interrupted::check(world)?;
        Scene::new(self).assign_paths(world);
        OutsideReferences::find(self, world, context, Scope::Load, None).note_targets(world);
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
