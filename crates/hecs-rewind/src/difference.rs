//! The public description of how two frames differ. `snapshot` makes it, and `desync`, `check` and errors pass it on.
//!
//! It is plain data: it uses no other module, touches no world and does no I/O.

use std::fmt;

use hecs::Entity;
use hecs_rewind_format::{Escaped, Path};

/// One way in which two frames differ. It prints as a line for people.
///
/// See [`Timeline::diff`](crate::Timeline::diff) for an example.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The entity, unless this is about a resource.
    pub entity: Option<Entity>,
    /// The entity's path, if it has one.
    pub path: Option<Path>,
    /// The registered name of the component or resource, unless this is about the whole entity.
    pub name: Option<String>,
    /// What differs.
    pub change: Change,
}

/// What became of an entity, component or resource from the first frame to the second.
///
/// See [`Timeline::diff`](crate::Timeline::diff) for an example.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub enum Change {
    /// Only the second frame has it.
    Added,
    /// Only the first frame has it.
    Removed,
    /// This field differs, as in `stats.speed`. It is empty if the value has no fields that the derive knows.
    Field(String),
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.entity {
            Some(entity) => write!(f, "entity {entity:?}"),
            None => f.write_str("resource"),
        }?;
        if let Some(path) = &self.path {
            write!(f, " {path}")?;
        }
        if let Some(name) = &self.name {
            write!(f, " `{}`", Escaped(name))?;
        }
        match &self.change {
            Change::Added => f.write_str(" was added"),
            Change::Removed => f.write_str(" was removed"),
            Change::Field(field) if field.is_empty() => f.write_str(" differs"),
            Change::Field(field) => write!(f, " differs in `{field}`"),
        }
    }
}
