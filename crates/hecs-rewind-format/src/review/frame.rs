//! The objects and values of one frame.

use std::collections::BTreeMap;
use std::fmt;

use super::fields;
use crate::index::{Kind, Role};
use crate::recording::{ObjectInfo, State};
use crate::values::Value;
use crate::{FormatError, Path};

/// One frame of a [`FrameFile`](super::FrameFile).
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    /// One state, or for a saved run its own and then one for each part.
    pub(super) states: &'a [State],
}

/// One stored value of a subject.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Row<'a> {
    /// The position of its column.
    pub column: usize,
    /// The name of its column.
    pub name: &'a str,
    pub bytes: &'a [u8],
}

/// Where a frame has an object.
#[derive(Clone, Copy, Debug, Default)]
struct Location {
    /// A position in [`Frame::states`].
    state: usize,
    id: u32,
}

/// What has values: an object, or the resources and providers together.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    /// The object's path, or `None` for the resources.
    pub path: Option<Path>,
    /// The generation of an unnamed object. Its path has only its id, which other objects get after it. `None` matches
    /// any.
    generation: Option<u32>,
    /// Where it was last found. That is tried first, which spares a search in most frames.
    last_seen: Location,
}

impl Subject {
    /// The subject that stands for whichever object has this path.
    pub(super) fn of_any_generation(&self) -> Self {
        Self {
            generation: None,
            ..self.clone()
        }
    }
}

impl PartialEq for Subject {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path
            // A subject with no generation stands for any.
            && self
                .generation
                .zip(other.generation)
                .is_none_or(|(a, b)| a == b)
    }
}

impl From<Path> for Subject {
    fn from(path: Path) -> Self {
        Self {
            // The number in an unnamed object's path is its id. For any other this is a guess, which `locate` checks.
            last_seen: Location {
                state: 0,
                id: path.number(),
            },
            path: Some(path),
            generation: None,
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            Some(path) => path.fmt(f),
            None => f.write_str("resources"),
        }
    }
}

/// What the values of one type take in a save of a frame.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cost {
    /// The type's name, after its role if it is no component.
    pub name: String,
    /// How many values there are.
    pub values: usize,
    /// Their size.
    pub bytes: usize,
}

impl<'a> Frame<'a> {
    pub(super) fn new(states: &'a [State]) -> Self {
        Self { states }
    }

    /// The frame as a save.
    ///
    /// # Errors
    /// If it is a whole run, or is malformed.
    pub fn to_save(self, limits: &crate::Limits) -> Result<Vec<u8>, FormatError> {
        match self.states {
            [only] => only.to_save(limits),
            _ => Err(FormatError::invalid(
                "a run is a save already, and has no frames to take out",
            )),
        }
    }

    /// The subject for an object, unless its path is malformed.
    fn subject(location: Location, object: &ObjectInfo<'_>) -> Option<Subject> {
        let generation = (object.kind == Kind::Anonymous).then_some(object.generation);
        Some(Subject {
            path: Some(object.path(location.id).ok()?),
            generation,
            last_seen: location,
        })
    }

    /// The frame's objects, in any order.
    pub fn objects(self) -> impl Iterator<Item = Subject> + 'a {
        self.states.iter().enumerate().flat_map(|(at, state)| {
            state
                .objects()
                .filter_map(move |(id, object)| Self::subject(Location { state: at, id }, &object))
        })
    }

    /// The state that has a subject, and the subject's id in it. The subject remembers where it was found.
    pub(super) fn locate(self, subject: &mut Subject) -> Option<(&'a State, u32)> {
        // Resources lie in the first state, under the id 0.
        let Some(path) = &subject.path else {
            return Some((self.states.first()?, 0));
        };
        let is_unnamed =
            path.parent().is_none() && path.label().generated && path.label().text.is_empty();
        // A cell holds a path as text, and an empty one for an unnamed object.
        let text = if is_unnamed {
            String::new()
        } else {
            path.to_string()
        };
        let is_subject = |object: &ObjectInfo<'_>| {
            object.kind != Kind::Root
                && object.path_text == text
                && subject
                    .generation
                    .is_none_or(|generation| generation == object.generation)
        };
        let is_at = |location: &Location| {
            self.states
                .get(location.state)
                .and_then(|state| state.object(location.id))
                .is_some_and(|object| is_subject(&object))
        };
        let search_in = |(at, state): (usize, &State)| {
            // An unnamed object can only be at the id that its path gives.
            if is_unnamed {
                return Some(Location {
                    state: at,
                    id: path.number(),
                })
                .filter(is_at);
            }
            let (id, _) = state.objects().find(|(_, object)| is_subject(object))?;
            Some(Location { state: at, id })
        };
        if !is_at(&subject.last_seen) {
            subject.last_seen = self.states.iter().enumerate().find_map(search_in)?;
        }
        Some((&self.states[subject.last_seen.state], subject.last_seen.id))
    }

    /// Whether the frame has the subject.
    pub fn has(self, subject: &mut Subject) -> bool {
        self.locate(subject).is_some()
    }

    /// The subject as this frame has it, so that no later object with its id is taken for it.
    pub fn pin(self, mut subject: Subject) -> Subject {
        let found = self.locate(&mut subject).filter(|_| subject.path.is_some());
        found
            .and_then(|(state, id)| Self::subject(subject.last_seen, &state.object(id)?))
            .unwrap_or(subject)
    }

    /// The name of the prefab that built the subject.
    pub fn prefab(self, subject: &mut Subject) -> Option<&'a str> {
        let (state, id) = self.locate(subject).filter(|_| subject.path.is_some())?;
        state.prefab(&state.object(id)?)
    }

    /// The state that has a subject, and each of the subject's stored values.
    pub(super) fn rows(
        self,
        subject: &mut Subject,
    ) -> Option<(&'a State, impl Iterator<Item = Row<'a>> + use<'a>)> {
        let (state, id) = self.locate(subject)?;
        let is_object = subject.path.is_some();
        let columns = state
            .columns()
            .enumerate()
            .filter(move |(_, column)| match column.role {
                Role::Component => is_object,
                Role::Resource | Role::Provider => !is_object,
                Role::Prefab => false,
            });
        let rows = columns.filter_map(move |(at, column)| {
            Some(Row {
                column: at,
                name: &column.name,
                bytes: state.row(at, id)?,
            })
        });
        Some((state, rows))
    }

    /// The names of a subject's values.
    pub fn names(self, subject: &mut Subject) -> Vec<&'a str> {
        self.rows(subject)
            .map(|(_, rows)| rows.map(|row| row.name).collect())
            .unwrap_or_default()
    }

    /// A subject's values by name. Nothing if the frame does not have it.
    ///
    /// # Errors
    /// If one does not fit its shapes.
    pub fn values(
        self,
        subject: &mut Subject,
    ) -> Result<Option<Vec<(String, Value)>>, FormatError> {
        let values = self.rows(subject).map(|(state, rows)| {
            rows.map(|row| Ok((row.name.to_owned(), state.decode(row.column, row.bytes)?)))
                .collect()
        });
        values.transpose()
    }

    /// A subject's values as one struct, with a field for each.
    ///
    /// # Errors
    /// As for [`values`](Self::values).
    pub fn whole(self, subject: &mut Subject) -> Result<Option<Value>, FormatError> {
        let as_field = |(name, value): (String, Value)| (name.into(), value);
        Ok(self
            .values(subject)?
            .map(|values| Value::Struct(values.into_iter().map(as_field).collect())))
    }

    /// One field, such as `inventory.items[2]`, if the subject has it.
    ///
    /// # Errors
    /// If its value does not fit its shapes.
    pub fn field(self, subject: &mut Subject, field: &str) -> Result<Option<Value>, FormatError> {
        let Some((state, rows)) = self.rows(subject) else {
            return Ok(None);
        };
        // A column's name may itself have a dot, so more than one can match the start of `field`.
        for row in rows {
            if let Some(steps) = fields::after(field, row.name)
                && let Some(value) = fields::find(&state.decode(row.column, row.bytes)?, steps)
            {
                return Ok(Some(value.clone()));
            }
        }
        Ok(None)
    }

    /// Two fields of a subject as a point, if both are finite numbers.
    ///
    /// # Errors
    /// As for [`field`](Self::field).
    pub fn point(
        self,
        subject: &mut Subject,
        [x, y]: [&str; 2],
    ) -> Result<Option<[f64; 2]>, FormatError> {
        let [x, y] = [self.field(subject, x)?, self.field(subject, y)?]
            .map(|value| fields::number(&value?).filter(|number| number.is_finite()));
        Ok(x.zip(y).map(<[f64; 2]>::from))
    }

    /// What each type that has values takes in this frame, the largest first.
    pub fn costs(self) -> Vec<Cost> {
        // For each name, the count of values and of bytes. Types of equal size stay in the order of their names.
        let mut sums = BTreeMap::<String, (usize, usize)>::new();
        for state in self.states {
            for (at, column) in state.columns().enumerate() {
                let name = match column.role {
                    Role::Component => column.name.to_string(),
                    other => format!("{} {}", other.word(), column.name),
                };
                let (values, bytes) = sums.entry(name).or_default();
                for (_, row) in state.rows(at) {
                    *values += 1;
                    *bytes += row.len();
                }
            }
        }
        let costs = sums.into_iter().filter(|(_, (values, _))| *values > 0);
        let mut costs: Vec<Cost> = costs
            .map(|(name, (values, bytes))| Cost {
                name,
                values,
                bytes,
            })
            .collect();
        costs.sort_by_key(|cost| std::cmp::Reverse(cost.bytes));
        costs
    }
}
