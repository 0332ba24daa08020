//! Replaces one value.

use std::str::FromStr;

use hecs_rewind_format::index::Role;
use hecs_rewind_format::{ParsePathError, Path};

use super::column::NewRows;
use super::{Repaired, finish, locate, locate_component, rewrite};
use crate::save::{Done, Failure, Part, Save};
use crate::typed::{Json, References};

/// Whose value it is.
#[derive(Clone)]
pub enum Owner {
    Object(Path),
    /// A resource or a provider.
    Single(Role),
}

impl FromStr for Owner {
    type Err = ParsePathError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match [Role::Resource, Role::Provider]
            .into_iter()
            .find(|role| role.word() == text)
        {
            Some(role) => Ok(Self::Single(role)),
            None => text.parse().map(Self::Object),
        }
    }
}

impl Owner {
    /// The part, column and row of a value, and how a message names its owner.
    fn locate<'a>(&self, save: &'a Save<'_>, name: &str) -> Done<(Part<'a>, usize, usize, String)> {
        match self {
            Self::Object(path) => {
                let (part, object) = locate(save, path)?;
                let (column, row) = locate_component(part, object, path, name)?;
                Ok((part, column, row, path.to_string()))
            }
            Self::Single(role) => {
                let column = save
                    .top
                    .find_column(*role, name)
                    .filter(|&at| save.top.column(at).entry.rows > 0);
                let missing = || {
                    Failure::new(
                        save.name,
                        format_args!("there is no {} `{name}`; `info` lists them", role.word()),
                    )
                };
                Ok((
                    save.top_part(),
                    column.ok_or_else(missing)?,
                    0,
                    role.word().to_owned(),
                ))
            }
        }
    }
}

pub fn set<'a>(save: &'a Save<'a>, owner: &Owner, name: &str, json: &str) -> Done<Repaired> {
    let (part, column, row, owner) = owner.locate(save, name)?;
    let json = Json::parse(json).map_err(|error| {
        Failure::new(
            save.name,
            format_args!("{owner} {name}: the value is not JSON: {error}"),
        )
    })?;
    let (mut new_rows, mut references) = (
        NewRows::new(save, part, column),
        References::new(save, part),
    );
    let mut rows = part.rows(column).trees()?;
    let value = new_rows.read(&json, Some(&rows[row]), &mut references);
    rows[row] = value
        .map_err(|mismatch| Failure::new(save.name, format_args!("{owner} {name}{mismatch}")))?;

    let mut change = Some((new_rows, references));
    let document = rewrite(save, |other, document| {
        if let Some((new_rows, references)) = change.take_if(|_| other.section == part.section) {
            new_rows
                .store(&rows, &[row], document)
                .map_err(|(_, rule)| {
                    Failure::new(save.name, format_args!("{owner} {name}: {rule}"))
                })?;
            references.finish(document);
        }
        Ok(())
    })?;
    finish(save, document, true)
}
