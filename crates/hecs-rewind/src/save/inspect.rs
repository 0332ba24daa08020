//! Reads a save's values with none of the game's types, by the shapes that are stored with each column. It touches no
//! world.

use std::fmt;

use hecs_rewind_format::Path;
use hecs_rewind_format::index::Role;
use hecs_rewind_format::values::Value;

use super::Archive;
use super::view::View;
use crate::{Error, Subject};

/// All saved values of one component, resource, prefab or provider.
///
/// [`Archive::columns`] has an example.
#[derive(Clone, Copy)]
pub struct Column<'a> {
    view: View<'a>,
    /// Its position among that view's columns.
    at: usize,
}

impl Archive<'_> {
    /// Every column, for tools and for looking into a save before loading it. A run has one for each of its parts that
    /// holds a type, and their versions can differ.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Registry, Rewind, Scene};
    ///
    /// #[derive(Clone, serde::Serialize, serde::Deserialize, Rewind)]
    /// enum Mood { Angry { at: hecs::Entity } }
    ///
    /// let registry = Registry::builder().component::<Mood>("mood").build()?;
    /// let mut world = hecs::World::new();
    /// let hero = Scene::new(&registry).spawn(&mut world, None, "Hero", ())?;
    /// world.spawn((Mood::Angry { at: hero },));
    /// let bytes = registry.save(&mut world)?.to_bytes()?;
    ///
    /// let archive = Archive::open(&bytes)?;
    /// let moods = archive.columns().find(|column| column.subject().name == "mood").unwrap();
    /// let (_path, value) = moods.values().next().unwrap()?;
    /// assert_eq!(value.to_string(), "Angry({at: -> /0.Hero})");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn columns(&self) -> impl Iterator<Item = Column<'_>> {
        self.views().flat_map(|view| {
            (0..view.archive.index().columns.len()).map(move |at| Column { view, at })
        })
    }
}

impl<'a> Column<'a> {
    /// What it holds.
    pub fn subject(&self) -> Subject {
        let entry = &self.view.archive.index().columns[self.at];
        Subject::new(entry.role.to_native(), &entry.name, None)
    }

    /// The game's version of the type.
    pub fn version(&self) -> u32 {
        self.view.archive.index().columns[self.at]
            .version
            .to_native()
    }

    /// Each value, with the path of its object or instance. A resource or provider has no path.
    ///
    /// An item is [`Error::Decode`] if the bytes do not fit their own description, and is then the last.
    pub fn values(self) -> impl Iterator<Item = Result<(Option<Path>, Value), Error>> + 'a {
        let view = self.view;
        let archive = self.view.archive;
        let column = archive.column(self.at);
        let index = archive.index();
        let role = column.entry.role.to_native();
        let objects = column
            .entry
            .owners()
            .map(move |object| Some(view.path(object)));
        let instances = archive
            .instances(self.at)
            .iter()
            .map(|&at| index.instances[at as usize].path);
        let instances = instances.map(move |path| view.shared_path(path.to_native()).cloned());
        // Only one of the three has any items, depending on the column's role.
        let paths = objects
            .chain(instances)
            .chain(matches!(role, Role::Resource | Role::Provider).then_some(None));
        let mut decoder = Some(column.stored().decoder());
        paths.map_while(move |path| {
            match decoder
                .as_mut()?
                .value(&|reference| view.target_path(reference))
            {
                Ok(value) => Some(Ok((path, value))),
                Err(error) => {
                    // Rows have no fixed length, so nothing after a bad one can be found.
                    decoder = None;
                    Some(Err(Error::Decode {
                        subject: Subject {
                            path,
                            ..self.subject()
                        },
                        cause: error.into(),
                    }))
                }
            }
        })
    }
}

impl fmt::Debug for Column<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Column").field(&self.subject()).finish()
    }
}
