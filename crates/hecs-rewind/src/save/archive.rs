use std::any::type_name;
use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroUsize;

use bytemuck::Pod;
use hecs::Entity;
use hecs_rewind_format::index::{Kind, RAW_PREFIX, Role};
use hecs_rewind_format::{Column, Path, in_place};
use rkyv::api::high::HighValidator;
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor::BoxedError;
use rkyv::validation::{Validator, archive::ArchiveValidator, shared::SharedValidator};
use serde::Serialize;

use crate::column::entity;
use crate::registry::fingerprint;
use crate::{Error, Header, Limits, Rewind, Subject};

/// A save that has been checked and is read in place, with no world and no registry.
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
pub struct Archive<'a>(pub(crate) hecs_rewind_format::Archive<'a>);

/// One object of an [`Archive`].
#[derive(Clone, Copy)]
pub struct Object<'a> {
    archive: &'a hecs_rewind_format::Archive<'a>,
    at: u32,
}

impl<'a> Archive<'a> {
    /// Checks every byte of a save. The bytes may lie at any address; only if it is unsuitable is a section copied.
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
        Ok(Self(hecs_rewind_format::Archive::open(bytes, limits)?))
    }

    /// What a menu shows.
    pub fn header(&self) -> Header {
        Header::from_stored(self.0.metadata.clone())
    }

    /// A [raw section](crate::Save::section). A slice is an [`io::Read`](std::io::Read).
    pub fn section(&self, name: &str) -> Option<&[u8]> {
        self.0
            .container()
            .section(&format!("{RAW_PREFIX}{name}"))
            .map(|section| section.bytes())
    }

    /// The object with this path.
    pub fn find(&self, path: &Path) -> Option<Object<'_>> {
        self.0.find(path).map(|at| Object {
            archive: &self.0,
            at,
        })
    }

    /// All objects, in the order in which a query met them.
    pub fn objects(&self) -> impl Iterator<Item = Object<'_>> {
        let kinds = (0..).zip(self.0.index().kinds.iter());
        kinds
            .filter(|(_, kind)| **kind != Kind::Root)
            .map(|(at, _)| Object {
                archive: &self.0,
                at,
            })
    }

    /// The paths of the placed objects that had been destroyed.
    pub fn destroyed(&self) -> impl Iterator<Item = &Path> {
        self.0
            .index()
            .destroyed
            .iter()
            .filter_map(|gone| self.0.shared_path(gone.path.to_native()))
    }
}

impl<'a> Object<'a> {
    /// The object's path. For an entity that had none it is made from the id, as in `/17#`.
    pub fn path(&self) -> Path {
        self.archive
            .path(&self.archive.index().segments[self.at as usize])
    }

    /// The handle that it had when it was saved.
    pub fn entity(&self) -> Entity {
        entity(self.archive.index().handle(self.at as usize))
    }

    /// Whether a level built it.
    pub fn is_placed(&self) -> bool {
        self.archive.index().kinds[self.at as usize] == Kind::Placed
    }

    /// The name of the prefab that built it.
    pub fn prefab(&self) -> Option<&'a str> {
        let index = self.archive.index();
        let instance = &index.instances[index.instance_of(self.at)?];
        Some(&index.columns[instance.column.to_native() as usize].name)
    }

    /// Borrows a plain component from the save's bytes, if the object has one of this name.
    ///
    /// # Errors
    /// [`Error::WrongType`] unless the component was stored raw, with exactly `T`'s fields.
    pub fn get<T: Pod + Serialize>(&self, component: &str) -> Result<Option<&'a T>, Error> {
        let Some((column, row)) = self.row(component) else {
            return Ok(None);
        };
        Ok(Some(
            &column
                .as_slice()
                .ok_or_else(|| self.wrong_type::<T>(component))?[row],
        ))
    }

    /// Borrows a component that was saved with [`Rule::archived`](crate::Rule::archived), heap data and all, if the
    /// object has one of this name.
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
            .archive
            .container()
            .section(&Role::Component.in_place_section(component));
        let fits = column
            .entry
            .fingerprint
            .as_ref()
            .is_some_and(|saved| fingerprint::<T>() == Ok(saved.to_native()));
        let section = section
            .filter(|_| fits)
            .ok_or_else(|| self.wrong_type::<T>(component))?;
        let bytes = in_place::read(section, column.stored().rows, row).unwrap_or_default();
        let depth = NonZeroUsize::new(self.archive.limits.nesting.max(1) as usize);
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

    fn row(&self, component: &str) -> Option<(Column<'a>, usize)> {
        let column = self.archive.find_column(Role::Component, component)?;
        Some((
            self.archive.column(column),
            self.archive.row_of(column, self.at)?,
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
