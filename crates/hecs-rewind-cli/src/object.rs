//! Objects with their values.

use std::collections::HashSet;
use std::fmt::{self, Display};

use hecs_rewind_format::index::{Kind, Role};
use hecs_rewind_format::values::Value;
use hecs_rewind_format::{Escaped, Path};
use serde::Serialize;

use crate::json;
use crate::save::{Done, Failure, Part, Save};

/// How an object came to be, or that it is gone.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Placed,
    Spawned,
    Unnamed,
    Destroyed,
    Dead,
}

impl Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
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
    /// Nothing for the library's own entity.
    fn entry(self, object: u32) -> Option<Entry<'a>> {
        let index = self.archive.index();
        let state = match index.kinds[object as usize].to_native() {
            Kind::Root => return None,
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

    fn entries(self) -> impl Iterator<Item = Entry<'a>> {
        (0..self.archive.index().ids.len() as u32)
            .filter_map(move |object| self.entry(object))
            .chain(self.destroyed())
    }

    /// The column and row of each instance's parameters.
    fn parameter_rows(self) -> Vec<(usize, usize)> {
        let index = self.archive.index();
        let mut counts = vec![0; index.columns.len()];
        let rows = index.instances.iter().map(|instance| {
            let column = instance.column.to_native() as usize;
            counts[column] += 1;
            (column, counts[column] - 1)
        });
        rows.collect()
    }

    /// The instance whose top object this is.
    fn instance_at(self, object: u32, path: &Path) -> Option<usize> {
        let index = self.archive.index();
        index.instance_of(object).filter(|&at| {
            self.archive
                .shared_path(index.instances[at].path.to_native())
                == Some(path)
        })
    }

    /// Decodes one object at a time, the destroyed ones last.
    fn objects(self) -> Done<impl Iterator<Item = Done<Object<'a>>>> {
        let mut columns: Vec<_> = self.columns().collect();
        let rows = self
            .parameter_rows()
            .into_iter()
            .map(|(column, _)| columns[column].next().map(Some));
        let mut parameters: Vec<Option<Value>> = rows.collect::<Done<_>>()?;
        let mut owned = vec![Vec::new(); self.archive.index().ids.len()];
        for (at, rows) in columns
            .iter()
            .enumerate()
            .filter(|(_, rows)| rows.column.entry.role == Role::Component)
        {
            rows.column
                .entry
                .owners()
                .enumerate()
                .for_each(|(row, object)| owned[object as usize].push((at, row)));
        }
        let alive = (0..).zip(owned).filter_map(move |(object, cells)| {
            let entry = self.entry(object)?;
            let parameters = self
                .instance_at(object, &entry.path)
                .and_then(|at| parameters[at].take());
            let values = cells
                .into_iter()
                .map(|(at, row)| Ok((columns[at].name(), columns[at].value(row)?)));
            Some(values.collect::<Done<_>>().map(|components| Object {
                entry,
                parameters,
                components,
            }))
        });
        Ok(alive.chain(self.destroyed().map(|entry| Ok(Object::from(entry)))))
    }

    fn find(self, path: &Path) -> Done<Option<Object<'a>>> {
        let Some((object, entry)) = self
            .archive
            .find(path)
            .and_then(|at| Some((at, self.entry(at)?)))
        else {
            return Ok(None);
        };
        let parameters = self
            .instance_at(object, path)
            .map(|at| self.parameter_rows()[at]);
        let parameters = parameters
            .map(|(column, row)| self.rows(column).value(row))
            .transpose()?;
        let values = self.columns().enumerate().filter_map(|(column, mut rows)| {
            let row = self.archive.row_of(column, object)?;
            Some(rows.value(row).map(|value| (rows.name(), value)))
        });
        Ok(Some(Object {
            entry,
            parameters,
            components: values.collect::<Done<_>>()?,
        }))
    }
}

impl Save<'_> {
    /// A test that leaves out what only seems destroyed. In a run, a level lists what has travelled out of it as such.
    fn is_shown(&self) -> impl Fn(&Entry<'_>) -> bool + use<> {
        let living = self
            .parts()
            .flat_map(Part::entries)
            .filter(|it| it.state != State::Destroyed);
        let living: HashSet<Path> = living.map(|it| it.path).collect();
        move |entry| entry.state != State::Destroyed || !living.contains(&entry.path)
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.parts().flat_map(Part::entries).filter(self.is_shown())
    }

    pub fn objects(&self) -> impl Iterator<Item = Done<Object<'_>>> {
        let all = self.parts().flat_map(|part| {
            let (objects, failure) = part
                .objects()
                .map_or_else(|it| (None, Some(Err(it))), |it| (Some(it), None));
            objects.into_iter().flatten().chain(failure)
        });
        let is_shown = self.is_shown();
        all.filter(move |object| object.as_ref().map_or(true, |it| is_shown(&it.entry)))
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

/// The living are sought first, since one part of a run may list another's object as destroyed.
pub fn find<'a>(save: &'a Save<'_>, path: &Path) -> Done<Object<'a>> {
    let alive = save.parts().find_map(|part| part.find(path).transpose());
    let gone = || {
        save.parts()
            .flat_map(Part::destroyed)
            .find(|entry| entry.path == *path)
            .map(|it| Ok(it.into()))
    };
    let missing = || {
        Err(Failure::new(
            save.name,
            format_args!(
                "there is no object {path}; in `tree`, each object has its state in brackets"
            ),
        ))
    };
    alive.or_else(gone).unwrap_or_else(missing)
}

impl Entry<'_> {
    /// All but the path.
    pub fn notes(&self) -> impl Display {
        fmt::from_fn(|f| {
            write!(f, "{}", self.state)?;
            self.prefab
                .iter()
                .try_for_each(|prefab| write!(f, ", prefab {}", Escaped(prefab)))
        })
    }
}

impl Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}  ({})", self.entry.path, self.entry.notes())?;
        self.parameters
            .iter()
            .try_for_each(|value| writeln!(f, "  prefab parameters: {value}"))?;
        self.components
            .iter()
            .try_for_each(|(name, value)| writeln!(f, "  {}: {value}", Escaped(name)))
    }
}
