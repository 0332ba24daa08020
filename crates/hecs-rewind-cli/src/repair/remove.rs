//! The `remove` command: takes out an object with its children, or one component.

use std::collections::HashMap;

use hecs_rewind_format::Path;
use hecs_rewind_format::index::Role;
use hecs_rewind_format::values::{Content, Tree, Value};

use super::{Repaired, finish_edited, locate, locate_component, rewrite_part};
use crate::failure::{Failure, Result};
use crate::save::{Part, Save};

/// Copies a save without one component of an object.
pub fn component(save: &Save<'_>, path: &Path, name: &str) -> Result<Repaired> {
    let (part, object) = locate(save, path)?;
    let column = locate_component(part, object, path, name)?.column;
    if name.starts_with("rewind:") {
        return Err(Failure::new(
            save.name,
            format_args!("{path} {name}: the library's own components cannot be removed"),
        ));
    }
    let document = rewrite_part(save, part, |document| {
        document
            .remove_component(column, object)
            .map_err(|error| Failure::new(save.name, error))
    })?;
    finish_edited(save, document)
}

/// Copies a save without an object and its descendants.
pub fn object(save: &Save<'_>, path: &Path) -> Result<Repaired> {
    let (part, object) = locate(save, path)?;
    let failure = |error| Failure::new(save.name, error);
    // A destroyed object keeps its key, by which a load finds it in a level that has changed.
    let mut keys = library_values(part, "rewind:key")?;
    let mut key_of = |object| match keys.remove(&object) {
        Some(Content::Leaf(Value::Text(key))) => Some(key),
        _ => None,
    };
    let gone: Vec<_> = with_descendants(part, object)?
        .into_iter()
        .map(|object| (object, key_of(object)))
        .collect();
    let mut document = rewrite_part(save, part, |document| {
        document.remove_objects(&gone).map_err(failure)
    })?;
    // A traveller also leaves the roster.
    if let Some(section) = part.section
        && part
            .traveller
            .is_some_and(|traveller| traveller == path.to_string())
    {
        document
            .remove_parts(&[section.to_owned()])
            .map_err(failure)?;
    }
    finish_edited(save, document)
}

/// What one of the library's own components holds, for each object that has it.
fn library_values(part: Part<'_>, name: &str) -> Result<HashMap<u32, Content>> {
    let Some(column) = part.archive.find_column(Role::Component, name) else {
        return Ok(HashMap::new());
    };
    let owners = part.archive.column(column).entry.owners();
    Ok(owners
        .zip(part.reader(column).trees()?.into_iter().map(innermost))
        .collect())
}

/// The content of a value, without the wrappers around it.
fn innermost(tree: Tree) -> Content {
    match tree.content {
        Content::Parts(mut children) if children.len() == 1 => innermost(children.remove(0)),
        content => content,
    }
}

/// An object and all that are now below it, in ascending order.
fn with_descendants(part: Part<'_>, object: u32) -> Result<Vec<u32>> {
    let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
    for (child, parent) in library_values(part, "rewind:parent")? {
        // Leaving the object itself out ends any circle of parents.
        if let Content::Reference(parent) = parent
            && child != object
        {
            children.entry(parent).or_default().push(child);
        }
    }
    // The list is its own queue: the objects from `next` on have yet to add their children.
    let mut found = vec![object];
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(parent).unwrap_or_default());
        next += 1;
    }
    found.sort_unstable();
    Ok(found)
}
