//! Takes out an object with its children, or one component.

use std::collections::HashMap;

use hecs_rewind_format::Path;
use hecs_rewind_format::index::Role;
use hecs_rewind_format::values::{Content, Tree, Value};

use super::{Repaired, finish, locate, locate_component, rewrite};
use crate::save::{Done, Failure, Part, Save};

pub fn component(save: &Save<'_>, path: &Path, name: &str) -> Done<Repaired> {
    let (part, object) = locate(save, path)?;
    let (column, _) = locate_component(part, object, path, name)?;
    if name.starts_with("rewind:") {
        return Err(Failure::new(
            save.name,
            format_args!("{path} {name}: the library's own components cannot be removed"),
        ));
    }
    let document = rewrite(save, |other, document| {
        match other.section == part.section {
            true => document
                .remove_component(column, object)
                .map_err(|error| Failure::new(save.name, error)),
            false => Ok(()),
        }
    })?;
    finish(save, document, true)
}

pub fn object(save: &Save<'_>, path: &Path) -> Done<Repaired> {
    let (part, object) = locate(save, path)?;
    let failure = |error| Failure::new(save.name, error);
    let mut keys = library_values(part, "rewind:key")?;
    let mut key = |object| match keys.remove(&object) {
        Some(Content::Leaf(Value::Text(key))) => Some(key),
        _ => None,
    };
    let gone: Vec<_> = with_descendants(part, object)?
        .into_iter()
        .map(|it| (it, key(it)))
        .collect();
    let mut document = rewrite(save, |other, document| {
        match other.section == part.section {
            true => document.remove_objects(&gone).map_err(failure),
            false => Ok(()),
        }
    })?;
    // A traveller also leaves the roster.
    if let Some(section) = part
        .section
        .filter(|_| part.traveller.is_some_and(|it| it == path.to_string()))
    {
        document
            .remove_parts(&[section.to_owned()])
            .map_err(failure)?;
    }
    finish(save, document, true)
}

/// By object: what one of the library's own components holds.
fn library_values(part: Part<'_>, name: &str) -> Done<HashMap<u32, Content>> {
    let Some(column) = part.archive.find_column(Role::Component, name) else {
        return Ok(HashMap::new());
    };
    let owners = part.archive.column(column).entry.owners();
    Ok(owners
        .zip(part.rows(column).trees()?.into_iter().map(innermost))
        .collect())
}

fn innermost(tree: Tree) -> Content {
    match tree.content {
        Content::Parts(mut parts) if parts.len() == 1 => innermost(parts.remove(0)),
        content => content,
    }
}

fn with_descendants(part: Part<'_>, object: u32) -> Done<Vec<u32>> {
    let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
    for (child, parent) in library_values(part, "rewind:parent")? {
        // Leaving the object itself out ends any circle of parents.
        if let (Content::Reference(parent), true) = (parent, child != object) {
            children.entry(parent).or_default().push(child);
        }
    }
    let (mut found, mut next) = (vec![object], 0);
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(parent).unwrap_or_default());
        next += 1;
    }
    found.sort_unstable();
    Ok(found)
}
