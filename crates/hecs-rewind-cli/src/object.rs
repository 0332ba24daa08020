//! The objects of a save, with or without their values, and the `show` command.
//!
//! It uses `save` and `json`, and does no I/O.

use std::collections::HashSet;
use std::fmt::{self, Display};

use hecs_rewind_format::index::Kind;
use hecs_rewind_format::values::Value;
use hecs_rewind_format::{Escaped, Path};
use serde::Serialize;

use crate::failure::{Failure, Result};
use crate::json;
use crate::save::{Part, Save, ValueAt};

/// How an object came to be, or that it is gone.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// A level built it.
    Placed,
    /// It was spawned during play.
    Spawned,
    /// Its path is only made from its id.
    Unnamed,
    /// The save has only its path and prefab.
    Destroyed,
    /// It is in the record of a traveller that has died.
    Dead,
}

impl Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A formatter is a serde serializer, so the text is the word that the JSON has.
        self.serialize(f)
    }
}

/// An object without its values.
#[derive(Serialize)]
pub struct Entry<'a> {
    pub path: Path,
    pub state: State,
    pub prefab: Option<&'a str>,
    /// The level or traveller that holds it, in a run.
    pub part: Option<&'a str>,
}

/// An object with its decoded values.
#[derive(Serialize)]
pub struct Object<'a> {
    #[serde(flatten)]
    pub entry: Entry<'a>,
    /// What its prefab was given, on the prefab's top object.
    #[serde(serialize_with = "json::optional")]
    pub parameters: Option<Value>,
    #[serde(serialize_with = "json::named")]
    pub components: Vec<(&'a str, Value)>,
}

impl<'a> Part<'a> {
    /// The entry for an object's number. The scene's root is the library's own entity, and has none.
    fn entry(self, object: u32) -> Option<Entry<'a>> {
        let index = self.archive.index();
        let state = match index.kinds[object as usize].to_native() {
            Kind::Root => return None,
            // All that a dead traveller's record holds is dead, however it came to be.
            _ if self.is_dead => State::Dead,
            Kind::Placed => State::Placed,
            Kind::Spawned => State::Spawned,
            Kind::Anonymous => State::Unnamed,
        };
        let prefab = index
            .instance_of(object)
            .map(|at| &*index.columns[index.instances[at].column.to_native() as usize].name);
        Some(Entry {
            path: self.archive.path(&index.segments[object as usize]),
            state,
            prefab,
            part: self.title,
        })
    }

    fn destroyed(self) -> impl Iterator<Item = Entry<'a>> {
        self.archive
            .index()
            .destroyed
            .iter()
            .filter_map(move |gone| {
                let path = self.archive.shared_path(gone.path.to_native())?.clone();
                Some(Entry {
                    path,
                    state: State::Destroyed,
                    prefab: gone.prefab.as_deref(),
                    part: self.title,
                })
            })
    }

    /// All objects of the part, the destroyed ones last.
    fn entries(self) -> impl Iterator<Item = Entry<'a>> {
        (0..self.archive.index().ids.len() as u32)
            .filter_map(move |object| self.entry(object))
            .chain(self.destroyed())
    }

    /// Where the parameters of each prefab instance are.
    fn parameters_by_instance(self) -> Vec<ValueAt> {
        let index = self.archive.index();
        // A prefab's column has a row for each of its instances, in their order.
        let mut next_rows = vec![0; index.columns.len()];
        let locations = index.instances.iter().map(|instance| {
            let column = instance.column.to_native() as usize;
            let row = next_rows[column];
            next_rows[column] += 1;
            ValueAt { column, row }
        });
        locations.collect()
    }

    /// The position of the prefab instance whose top object this is, if it is one.
    fn instance_with_top(self, object: u32, path: &Path) -> Option<usize> {
        let index = self.archive.index();
        index.instance_of(object).filter(|&at| {
            self.archive
                .shared_path(index.instances[at].path.to_native())
                == Some(path)
        })
    }

    /// Decodes one object at a time, the destroyed ones last.
    fn objects(self) -> Result<impl Iterator<Item = Result<Object<'a>>>> {
        let mut readers: Vec<_> = self.columns().collect();
        // A reader only goes forwards, and the instances need not be in the order of their objects. So these are read first.
        let mut parameters: Vec<Option<Value>> = self
            .parameters_by_instance()
            .into_iter()
            .map(|at| readers[at.column].next().map(Some))
            .collect::<Result<_>>()?;
        let alive =
            (0..)
                .zip(self.components_by_object())
                .filter_map(move |(object, locations)| {
                    let entry = self.entry(object)?;
                    let parameters = self
                        .instance_with_top(object, &entry.path)
                        .and_then(|instance| parameters[instance].take());
                    let values = locations.into_iter().map(|at| {
                        let reader = &mut readers[at.column];
                        Ok((reader.name(), reader.value(at.row)?))
                    });
                    Some(values.collect::<Result<_>>().map(|components| Object {
                        entry,
                        parameters,
                        components,
                    }))
                });
        Ok(alive.chain(self.destroyed().map(|entry| Ok(Object::from(entry)))))
    }

    /// Decodes the living object that has this path.
    fn find(self, path: &Path) -> Result<Option<Object<'a>>> {
        let Some(object) = self.archive.find(path) else {
            return Ok(None);
        };
        let Some(entry) = self.entry(object) else {
            return Ok(None);
        };
        let parameters = self
            .instance_with_top(object, path)
            .map(|instance| self.parameters_by_instance()[instance])
            .map(|at| self.reader(at.column).value(at.row))
            .transpose()?;
        let values = self
            .columns()
            .enumerate()
            .filter_map(|(column, mut reader)| {
                let row = self.archive.row_of(column, object)?;
                Some(reader.value(row).map(|value| (reader.name(), value)))
            });
        Ok(Some(Object {
            entry,
            parameters,
            components: values.collect::<Result<_>>()?,
        }))
    }
}

impl Save<'_> {
    /// Makes a filter that leaves out what only seems destroyed. In a run, a level lists an object that has travelled
    /// out of it as destroyed.
    fn is_shown(&self) -> impl Fn(&Entry<'_>) -> bool + use<> {
        let living = self
            .parts()
            .flat_map(Part::entries)
            .filter(|entry| entry.state != State::Destroyed);
        let living: HashSet<Path> = living.map(|entry| entry.path).collect();
        move |entry| entry.state != State::Destroyed || !living.contains(&entry.path)
    }

    /// The objects of all parts, without their values.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.parts().flat_map(Part::entries).filter(self.is_shown())
    }

    /// The objects of all parts, each decoded when it is asked for.
    pub fn objects(&self) -> impl Iterator<Item = Result<Object<'_>>> {
        let all = self.parts().flat_map(|part| {
            // A part that cannot be read gives its error as its only item.
            let (objects, failure) = match part.objects() {
                Ok(objects) => (Some(objects), None),
                Err(failure) => (None, Some(Err(failure))),
            };
            objects.into_iter().flatten().chain(failure)
        });
        let is_shown = self.is_shown();
        all.filter(move |object| {
            object
                .as_ref()
                .map_or(true, |object| is_shown(&object.entry))
        })
    }
}

impl<'a> From<Entry<'a>> for Object<'a> {
    fn from(entry: Entry<'a>) -> Self {
        Self {
            entry,
            parameters: None,
            components: Vec::new(),
        }
    }
}

/// The object that has this path, in whichever part.
pub fn find<'a>(save: &'a Save<'_>, path: &Path) -> Result<Object<'a>> {
    // The living are sought first, since one part of a run may list another's object as destroyed.
    for part in save.parts() {
        if let Some(object) = part.find(path)? {
            return Ok(object);
        }
    }
    let mut destroyed = save.parts().flat_map(Part::destroyed);
    match destroyed.find(|entry| entry.path == *path) {
        Some(entry) => Ok(entry.into()),
        None => Err(Failure::new(
            save.name,
            format_args!(
                "there is no object {path}; in `tree`, each object has its state in brackets"
            ),
        )),
    }
}

impl Entry<'_> {
    /// Its state and prefab, as in `placed, prefab cart`.
    pub fn summary(&self) -> impl Display {
        fmt::from_fn(|f| {
            write!(f, "{}", self.state)?;
            if let Some(prefab) = self.prefab {
                write!(f, ", prefab {}", Escaped(prefab))?;
            }
            Ok(())
        })
    }
}

impl Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}  ({})", self.entry.path, self.entry.summary())?;
        if let Some(value) = &self.parameters {
            writeln!(f, "  prefab parameters: {value}")?;
        }
        for (name, value) in &self.components {
            writeln!(f, "  {}: {value}", Escaped(name))?;
        }
        Ok(())
    }
}
