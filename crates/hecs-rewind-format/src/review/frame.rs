//! The objects and values of one frame.

use std::collections::BTreeMap;
use std::fmt;

use super::fields;
use crate::index::{Kind, Role};
use crate::recording::{ObjectInfo, State};
use crate::values::Value;
use crate::{FormatError, Path};

/// One frame of a [`FrameFile`](super::Film).
#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub(super) parts: &'a [State],
}

/// One value: the position and name of its column, and its bytes.
type Row<'a> = (usize, &'a str, &'a [u8]);

/// What has values: an object, or the resources and providers together.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    /// Nothing for the resources.
    pub path: Option<Path>,
    /// An unnamed object's path has only its id, which others get after it.
    generation: Option<u32>,
    /// The part and id that it was last found at, which spare a search.
    last_seen: (usize, u32),
}

impl Subject {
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
            && self
                .generation
                .zip(other.generation)
                .is_none_or(|(a, b)| a == b)
    }
}

impl From<Path> for Subject {
    fn from(path: Path) -> Self {
        Self {
            last_seen: (0, path.number()),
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
    pub(super) fn new(parts: &'a [State]) -> Self {
        Self { parts }
    }

    /// The frame as a save.
    ///
    /// # Errors
    /// If it is a whole run, or is malformed.
    pub fn to_save(self, limits: &crate::Limits) -> Result<Vec<u8>, FormatError> {
        match self.parts {
            [only] => only.to_save(limits),
            _ => Err(FormatError::invalid(
                "a run is a save already, and has no frames to take out",
            )),
        }
    }

    fn subject(part: usize, id: u32, object: &ObjectInfo<'_>) -> Option<Subject> {
        let generation = (object.kind == Kind::Anonymous).then_some(object.generation);
        Some(Subject {
            path: Some(object.path(id).ok()?),
            generation,
            last_seen: (part, id),
        })
    }

    /// In any order.
    pub fn objects(self) -> impl Iterator<Item = Subject> + 'a {
        let parts = self.parts.iter().enumerate();
        parts.flat_map(|(part, state)| {
            state
                .objects()
                .filter_map(move |(id, object)| Self::subject(part, id, &object))
        })
    }

    /// The part and id of a subject, if the frame has it. The subject remembers them.
    pub(super) fn locate(self, subject: &mut Subject) -> Option<(&'a State, u32)> {
        let Some(path) = &subject.path else {
            return Some((self.parts.first()?, 0));
        };
        let is_unnamed =
            path.parent().is_none() && path.label().generated && path.label().text.is_empty();
        let text = if is_unnamed {
            String::new()
        } else {
            path.to_string()
        };
        let is_it = |object: &ObjectInfo<'_>| {
            object.kind != Kind::Root
                && object.path_text == text
                && subject.generation.is_none_or(|it| it == object.generation)
        };
        let is_at = |&(part, id): &(usize, u32)| {
            self.parts
                .get(part)
                .and_then(|it| it.object(id))
                .is_some_and(|it| is_it(&it))
        };
        let search = || {
            let mut parts = self.parts.iter().enumerate();
            parts.find_map(|(part, state)| match is_unnamed {
                true => Some((part, path.number())).filter(is_at),
                false => state
                    .objects()
                    .find(|(_, it)| is_it(it))
                    .map(|(id, _)| (part, id)),
            })
        };
        subject.last_seen = Some(subject.last_seen).filter(is_at).or_else(search)?;
        Some((&self.parts[subject.last_seen.0], subject.last_seen.1))
    }

    /// Whether the frame has it.
    pub fn has(self, subject: &mut Subject) -> bool {
        self.locate(subject).is_some()
    }

    /// The subject as this frame has it, so that no later object with its id is taken for it.
    pub fn pin(self, mut subject: Subject) -> Subject {
        let found = self.locate(&mut subject).filter(|_| subject.path.is_some());
        found
            .and_then(|(state, id)| Self::subject(subject.last_seen.0, id, &state.object(id)?))
            .unwrap_or(subject)
    }

    /// The name of the prefab that built it.
    pub fn prefab(self, subject: &mut Subject) -> Option<&'a str> {
        let (state, id) = self.locate(subject).filter(|_| subject.path.is_some())?;
        state.prefab(&state.object(id)?)
    }

    /// Each of a subject's values, and the part that has them.
    pub(super) fn rows(
        self,
        subject: &mut Subject,
    ) -> Option<(&'a State, impl Iterator<Item = Row<'a>> + use<'a>)> {
        let ((state, id), is_object) = (self.locate(subject)?, subject.path.is_some());
        let columns = state.columns().enumerate().filter(move |(_, it)| {
            it.role != Role::Prefab && (it.role == Role::Component) == is_object
        });
        Some((
            state,
            columns.filter_map(move |(at, column)| Some((at, &*column.name, state.row(at, id)?))),
        ))
    }

    /// The names of a subject's values.
    pub fn names(self, subject: &mut Subject) -> Vec<&'a str> {
        self.rows(subject)
            .map(|(_, rows)| rows.map(|(_, name, _)| name).collect())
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
            rows.map(|(at, name, row)| Ok((name.to_owned(), state.decode(at, row)?)))
                .collect()
        });
        values.transpose()
    }

    /// Those values as one struct, with a field for each.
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
        for (at, steps, row) in
            rows.filter_map(|(at, name, row)| Some((at, fields::after(field, name)?, row)))
        {
            if let Some(value) = fields::find(&state.decode(at, row)?, steps) {
                return Ok(Some(value.clone()));
            }
        }
        Ok(None)
    }

    /// Two numbers of a subject.
    ///
    /// # Errors
    /// As for [`field`](Self::field).
    pub fn point(
        self,
        subject: &mut Subject,
        [x, y]: [&str; 2],
    ) -> Result<Option<[f64; 2]>, FormatError> {
        let [x, y] = [self.field(subject, x)?, self.field(subject, y)?]
            .map(|it| fields::number(&it?).filter(|it| it.is_finite()));
        Ok(x.zip(y).map(<[f64; 2]>::from))
    }

    /// By type, the largest first.
    pub fn costs(self) -> Vec<Cost> {
        let mut sums = BTreeMap::<String, (usize, usize)>::new();
        for (state, (at, column)) in self
            .parts
            .iter()
            .flat_map(|state| state.columns().enumerate().map(move |it| (state, it)))
        {
            let name = match column.role {
                Role::Component => column.name.to_string(),
                other => format!("{} {}", other.word(), column.name),
            };
            let sum = sums.entry(name).or_default();
            state
                .rows(at)
                .for_each(|(_, row)| *sum = (sum.0 + 1, sum.1 + row.len()));
        }
        let costs = sums.into_iter().filter(|(_, (values, _))| *values > 0);
        let mut costs: Vec<Cost> = costs
            .map(|(name, (values, bytes))| Cost {
                name,
                values,
                bytes,
            })
            .collect();
        costs.sort_by_key(|it| std::cmp::Reverse(it.bytes));
        costs
    }
}
