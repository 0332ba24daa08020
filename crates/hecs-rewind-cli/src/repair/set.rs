//! The `set` command: replaces one value.

use std::fmt::{self, Display};
use std::str::FromStr;

use hecs_rewind_format::index::Role;
use hecs_rewind_format::{ParsePathError, Path};

use super::column::ColumnEditor;
use super::{Repaired, finish_edited, locate, locate_component, rewrite_part};
use crate::failure::{Failure, Result};
use crate::save::{Part, Save, ValueAt};
use crate::typed::{Json, References};

/// Whose value is to be replaced, as the command line gives it.
#[derive(Clone)]
pub enum Owner {
    Object(Path),
    /// A resource or a provider.
    Global(Role),
}

impl FromStr for Owner {
    type Err = ParsePathError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match [Role::Resource, Role::Provider]
            .into_iter()
            .find(|role| role.word() == text)
        {
            Some(role) => Ok(Self::Global(role)),
            None => text.parse().map(Self::Object),
        }
    }
}

/// How a message names it.
impl Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Object(path) => write!(f, "{path}"),
            Self::Global(role) => f.write_str(role.word()),
        }
    }
}

impl Owner {
    /// Finds its value of this name.
    fn locate<'a>(&self, save: &'a Save<'_>, name: &str) -> Result<(Part<'a>, ValueAt)> {
        match self {
            Self::Object(path) => {
                let (part, object) = locate(save, path)?;
                Ok((part, locate_component(part, object, path, name)?))
            }
            Self::Global(role) => {
                let missing = || {
                    Failure::new(
                        save.name,
                        format_args!("there is no {} `{name}`; `info` lists them", role.word()),
                    )
                };
                let column = save
                    .top
                    .find_column(*role, name)
                    .filter(|&at| save.top.column(at).entry.rows > 0)
                    .ok_or_else(missing)?;
                Ok((save.top_part(), ValueAt { column, row: 0 }))
            }
        }
    }
}

/// Copies a save with `json` as the value that `owner` has under `name`.
pub fn set<'a>(save: &'a Save<'a>, owner: &Owner, name: &str, json: &str) -> Result<Repaired> {
    let (part, ValueAt { column, row }) = owner.locate(save, name)?;
    let json = Json::parse(json).map_err(|error| {
        Failure::new(
            save.name,
            format_args!("{owner} {name}: the value is not JSON: {error}"),
        )
    })?;
    let mut editor = ColumnEditor::new(save, part, column);
    let mut references = References::new(save, part);
    // The new value can change the column's shapes, so every row is decoded and written again.
    let mut rows = part.reader(column).trees()?;
    let value = editor.read(&json, Some(&rows[row]), &mut references);
    rows[row] = value
        .map_err(|mismatch| Failure::new(save.name, format_args!("{owner} {name}{mismatch}")))?;

    let document = rewrite_part(save, part, |document| {
        editor.store(&rows, &[row], document).map_err(|broken| {
            Failure::new(save.name, format_args!("{owner} {name}: {}", broken.rule))
        })?;
        references.finish(document);
        Ok(())
    })?;
    finish_edited(save, document)
}
