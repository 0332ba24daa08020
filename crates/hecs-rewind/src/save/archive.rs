//! The public face of an opened save: [`Archive`], and the [`Object`]s in it.
//!
//! The format crate checks and parses the bytes. This file adds what needs hecs or a game's types, and shows the parts
//! of a run as if they were one save. It touches no world.

use std::any::type_name;
use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::OnceLock;

use ahash::AHashSet;
use bytemuck::Pod;
use hecs::Entity;
use hecs_rewind_format::index::{Kind, RAW_PREFIX, Role};
use hecs_rewind_format::{Column, FormatError, Path, in_place};
use rkyv::api::high::HighValidator;
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor::BoxedError;
use rkyv::validation::{Validator, archive::ArchiveValidator, shared::SharedValidator};
use serde::Serialize;

use super::view::{OpenedPart, View, open_parts};
use crate::column::entity;
use crate::registry::fingerprint;
use crate::{Error, Header, Limits, Rewind, Subject};

/// A save that has been checked and is read in place, with no world and no registry.
///
/// For a saved [run](crate::campaign) it shows every level and traveller. Those are copied and parsed when they are
/// first wanted. If one is malformed, none is shown, and [`statistics`](Self::statistics) gives the error.
///
/// ```
/// use hecs_rewind::{Archive, Registry, Scene};
///
/// let registry = Registry::builder().component::<[f32; 2]>("position").build()?;
/// let mut world = hecs::World::new();
/// Scene::new(&registry).spawn(&mut world, None, "Hero", ([1.0_f32, 2.0],))?;
/// let bytes = registry.save(&mut world)?.to_bytes()?;
///
/// let archive = Archive::open(&bytes)?;
/// let hero = archive.find(&"/0.Hero".parse()?).unwrap();
/// assert_eq!(hero.get::<[f32; 2]>("position")?, Some(&[1.0, 2.0]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Archive<'a>(
    pub(crate) hecs_rewind_format::Archive<'a>,
    /// The parts of a run, opened on first use. A plain save has none.
    OnceLock<Result<Vec<OpenedPart>, FormatError>>,
);

/// One object of an [`Archive`].
///
/// ```
/// use hecs_rewind::{Archive, Registry, Scene};
///
/// let registry = Registry::builder().build()?;
/// let (scene, mut world) = (Scene::new(&registry), hecs::World::new());
/// let door = scene.spawn(&mut world, None, "Door", ())?;
/// let coin = scene.spawn(&mut world, None, "Coin", ())?;
/// scene.mark_placed(&mut world, "Cave");
/// world.despawn(coin)?;
/// let bytes = registry.save(&mut world)?.to_bytes()?;
///
/// let archive = Archive::open(&bytes)?;
/// let object = archive.objects().next().unwrap();
/// assert_eq!(object.path().to_string(), "/0.Door");
/// assert_eq!((object.entity(), object.level(), object.is_placed()), (door, Some("Cave"), true));
/// assert_eq!(archive.destroyed().next().unwrap().to_string(), "/0.Coin");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
pub struct Object<'a> {
    view: View<'a>,
    /// Its number within that view.
    at: u32,
}

impl<'a> Archive<'a> {
    /// Checks every byte of a save. The bytes may lie at any address; only if it is unsuitable is a section copied.
    ///
    /// [`Archive`] has an example.
    ///
    /// # Errors
    /// [`Error::Format`] if the bytes are damaged, cut short, too new, past the default [`Limits`], or no save.
    pub fn open(bytes: &'a [u8]) -> Result<Self, Error> {
        Self::open_with_limits(bytes, &Limits::default())
    }

    /// Like [`open`](Self::open), with other limits. Given a `Vec`, the archive owns it.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    pub fn open_with_limits(
        bytes: impl Into<Cow<'a, [u8]>>,
        limits: &Limits,
    ) -> Result<Self, Error> {
        Ok(Self::new(hecs_rewind_format::Archive::open(bytes, limits)?))
    }

    /// Makes a whole save of all that is still whole in a damaged one.
    ///
    /// No value is guessed. [`Header::salvaged`] lists what was left out, and so does
    /// [`Report::salvaged`](crate::Report::salvaged) after a load of the result. An object that has lost a component
    /// gets it from its level or prefab, if either builds one.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Limits, Registry};
    ///
    /// let registry = Registry::builder().component::<u32>("gold").component::<String>("motto").build()?;
    /// let mut world = hecs::World::new();
    /// let hero = world.spawn((12_u32, "Onward".to_owned()));
    /// let mut bytes = registry.save(&mut world)?.to_bytes()?;
    /// let motto = bytes.windows(6).position(|it| it == b"Onward").unwrap();
    /// bytes[motto] = 0;
    ///
    /// let salvaged = Archive::salvage(&bytes, &Limits::default())?;
    /// let report = registry.load(&mut world, &Archive::open(&salvaged)?)?;
    /// assert_eq!(report.salvaged.unwrap(), ["the component `motto`: 1 value"]);
    /// assert_eq!(*world.get::<&u32>(hero)?, 12);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # What is lost
    ///
    /// - Each section that fails its checksum is dropped. That is all values of one type, within one level if the save
    ///   is a run.
    /// - If the index of objects is damaged, only raw sections and the other parts of a run are left.
    /// - If a run's list of parts is damaged, none of its parts is left.
    /// - A save that has lost its header has no date or playthrough, so load it by its slot and not with Continue.
    ///
    /// A save of format version 2 has a spare directory, so it also survives the loss of its end.
    ///
    /// # Errors
    /// [`Error::Format`] if nothing can be salvaged, or the save is too new or past the limits.
    pub fn salvage(damaged: &[u8], limits: &Limits) -> Result<Vec<u8>, Error> {
        Ok(hecs_rewind_format::repair::salvage(damaged, limits)?)
    }

    pub(crate) fn new(archive: hecs_rewind_format::Archive<'a>) -> Self {
        Self(archive, OnceLock::new())
    }

    /// The parts of a run, or the error of the first that is malformed.
    pub(super) fn parts(&self) -> &Result<Vec<OpenedPart>, FormatError> {
        self.1.get_or_init(|| open_parts(&self.0))
    }

    /// A view of the file's own save, and then one of each part. If any part is malformed, there is only the first.
    pub(super) fn views(&self) -> impl Iterator<Item = View<'_>> + Clone {
        View::all(&self.0, self.parts().as_deref().unwrap_or_default())
    }

    /// What a menu shows. [`Header`] has an example.
    pub fn header(&self) -> Header {
        let mut header = Header::from_stored(self.0.metadata.clone(), self.0.container().version());
        // The header of an old file, or of a save within another, has no kind. The sections show it then.
        header.extras.kind = Some(self.0.kind());
        header
    }

    /// A raw section. A slice is an [`io::Read`](std::io::Read). [`Save::section`](crate::Save::section) has an
    /// example.
    pub fn section(&self, name: &str) -> Option<&[u8]> {
        self.0
            .container()
            .section(&format!("{RAW_PREFIX}{name}"))
            .map(|section| section.bytes())
    }

    /// The object with this path. [`Archive`] has an example.
    pub fn find(&self, path: &Path) -> Option<Object<'_>> {
        self.views().find_map(|view| {
            Some(Object {
                view,
                at: view.find(path)?,
            })
        })
    }

    /// All objects, in the order in which a query met them. A run gives its own, then each level's, then the travellers'.
    ///
    /// [`Object`] has an example.
    pub fn objects(&self) -> impl Iterator<Item = Object<'_>> {
        self.views()
            .flat_map(|view| view.objects().map(move |at| Object { view, at }))
    }

    /// The paths of the placed objects that had been destroyed. [`Object`] has an example.
    pub fn destroyed(&self) -> impl Iterator<Item = &Path> {
        // A level also lists as destroyed what has left it. Such an object is alive in another part.
        let others = self.views().skip(1).filter(|view| !view.is_dead());
        let alive: AHashSet<Path> = others
            .flat_map(|view| view.objects().map(move |at| view.path(at)))
            .collect();
        let listed = self.views().flat_map(|view| {
            let destroyed = view.archive.index().destroyed.iter();
            destroyed.filter_map(move |gone| view.shared_path(gone.path.to_native()))
        });
        listed.filter(move |path| !alive.contains(*path))
    }
}

impl<'a> Object<'a> {
    /// The object's path. For an entity that had none it is made from the id, as in `/17#`.
    pub fn path(&self) -> Path {
        self.view.path(self.at)
    }

    /// The level that it is in. A run's travellers and its own objects have none.
    pub fn level(&self) -> Option<&'a str> {
        self.view.level()
    }

    /// Whether it is only the last record of a traveller who has died.
    pub fn is_dead(&self) -> bool {
        self.view.is_dead()
    }

    /// The handle that it had when it was saved, or when its level was left.
    pub fn entity(&self) -> Entity {
        entity(self.view.archive.index().handle(self.at as usize))
    }

    /// Whether a level built it.
    pub fn is_placed(&self) -> bool {
        self.view.archive.index().kinds[self.at as usize] == Kind::Placed
    }

    /// The name of the prefab that built it.
    pub fn prefab(&self) -> Option<&'a str> {
        let index = self.view.archive.index();
        let instance = &index.instances[index.instance_of(self.at)?];
        Some(&index.columns[instance.column.to_native() as usize].name)
    }

    /// Borrows a plain component from the save's bytes, if the object has one of this name.
    ///
    /// [`Archive`] has an example.
    ///
    /// # Errors
    /// [`Error::WrongType`] unless the component was stored raw, with exactly `T`'s fields.
    pub fn get<T: Pod + Serialize>(&self, component: &str) -> Result<Option<&'a T>, Error> {
        let Some((column, row)) = self.row(component) else {
            return Ok(None);
        };
        let values: &[T] = column
            .as_slice()
            .ok_or_else(|| self.wrong_type::<T>(component))?;
        Ok(Some(&values[row]))
    }

    /// Borrows a component that was saved with [`Rule::archived`](crate::Rule::archived), heap data and all, if the
    /// object has one of this name.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Registry, Rewind, Rule};
    ///
    /// #[derive(Clone, serde::Serialize, serde::Deserialize, Rewind, rkyv::Archive, rkyv::Serialize)]
    /// struct Route { stops: Vec<u32> }
    ///
    /// let registry = Registry::builder().component_with("route", Rule::<Route>::archived()).build()?;
    /// let mut world = hecs::World::new();
    /// world.spawn((Route { stops: vec![4, 8, 15] },));
    /// let bytes = registry.save(&mut world)?.to_bytes()?;
    ///
    /// let archive = Archive::open(&bytes)?;
    /// let bus = archive.objects().next().unwrap();
    /// assert_eq!(bus.archived::<Route>("route")?.unwrap().stops.len(), 3);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::WrongType`] unless it was archived with exactly `T`'s layout, and [`Error::Decode`] if rkyv finds the
    /// archive malformed.
    pub fn archived<T>(&self, component: &str) -> Result<Option<&'a T::Archived>, Error>
    where
        T: Rewind + rkyv::Archive<Archived: for<'v> CheckBytes<HighValidator<'v, BoxedError>>>,
    {
        let Some((column, row)) = self.row(component) else {
            return Ok(None);
        };
        let section = self
            .view
            .archive
            .container()
            .section(&Role::Component.in_place_section(component));
        // rkyv's bytes do not describe themselves. Only the fingerprint tells `T` from a type of another layout.
        let fits = column
            .entry
            .fingerprint
            .as_ref()
            .is_some_and(|saved| fingerprint::<T>() == Ok(saved.to_native()));
        let section = section
            .filter(|_| fits)
            .ok_or_else(|| self.wrong_type::<T>(component))?;
        let bytes = in_place::read(section, column.stored().rows, row).unwrap_or_default();
        // The bytes come from outside, so rkyv's recursion is held to the save's nesting limit.
        let depth = NonZeroUsize::new(self.view.archive.limits.nesting.max(1) as usize);
        let validator = &mut Validator::new(
            ArchiveValidator::with_max_depth(bytes, depth),
            SharedValidator::new(),
        );
        let archived =
            rkyv::api::access_with_context::<T::Archived, _, BoxedError>(bytes, validator);
        archived.map(Some).map_err(|cause| Error::Decode {
            subject: self.subject(component),
            cause: cause.into(),
        })
    }

    fn subject(&self, component: &str) -> Subject {
        Subject::new(Role::Component, component, Some(self.path()))
    }

    fn wrong_type<T>(&self, component: &str) -> Error {
        let reason = "it is not stored with that layout, so it cannot be read in place".to_owned();
        Error::WrongType {
            subject: self.subject(component),
            given: type_name::<T>(),
            reason,
        }
    }

    /// The component's column and this object's row in it, if it has one.
    fn row(&self, component: &str) -> Option<(Column<'a>, usize)> {
        let column = self.view.archive.find_column(Role::Component, component)?;
        Some((
            self.view.archive.column(column),
            self.view.archive.row_of(column, self.at)?,
        ))
    }
}

impl fmt::Debug for Archive<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Archive")
            .field("objects", &self.objects().count())
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Object").field(&self.path()).finish()
    }
}
