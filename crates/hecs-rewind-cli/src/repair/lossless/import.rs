//! Puts the values of the JSON back into its structure.

use std::collections::HashMap;
use std::fmt::Display;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hecs_rewind_format::Limits;
use hecs_rewind_format::index::Role;
use hecs_rewind_format::repair::Document;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_with::{As, MapPreventDuplicates, Same};

use super::{VERSION, columns, objects};
use crate::repair::column::NewRows;
use crate::repair::{Repaired, finish, rewrite};
use crate::save::{Done, Failure, File, Part, Save};
use crate::typed::{Json, References};

/// The largest JSON file that is read without `--unlimited`.
pub const MOST_BYTES: u64 = 1 << 30;

/// Values by name, still as text.
#[derive(Deserialize)]
struct Named<'j>(
    #[serde(borrow, with = "As::<MapPreventDuplicates<Same, Same>>")] HashMap<String, &'j RawValue>,
);

#[derive(Deserialize)]
struct Version {
    lossless: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Export<'j> {
    #[serde(rename = "lossless")]
    _version: u32,
    #[serde(borrow)]
    parts: Vec<Values<'j>>,
    structure: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Values<'j> {
    part: Option<String>,
    #[serde(borrow)]
    resources: Named<'j>,
    providers: Named<'j>,
    prefabs: Named<'j>,
    objects: Vec<Object<'j>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Object<'j> {
    path: String,
    #[serde(borrow)]
    components: Named<'j>,
}

pub fn import(name: &str, bytes: &[u8], limits: &Limits) -> Done<Repaired> {
    let failure = |cause: &dyn Display| Failure::new(name, cause);
    let (text, encoding, has_errors) = encoding_rs::UTF_8.decode(bytes);
    if has_errors {
        return Err(failure(&format_args!(
            "it is not valid {}; save it as UTF-8",
            encoding.name()
        )));
    }
    match serde_json::from_str::<Version>(&text)
        .map_err(|error| failure(&error))?
        .lossless
    {
        Some(VERSION) => {}
        Some(_) => return Err(failure(&"a newer version of this tool exported it")),
        None => return Err(failure(&"it does not come from `export --lossless`")),
    }
    let export: Export<'_> = serde_json::from_str(&text).map_err(|error| failure(&error))?;
    let changed_structure =
        |cause: &dyn Display| failure(&format_args!("its `structure` has been changed: {cause}"));
    let structure = STANDARD
        .decode(&export.structure)
        .map_err(|error| changed_structure(&error))?;
    let file = File::new(name.to_owned(), structure, limits)
        .map_err(|error| changed_structure(&error.cause))?;
    let save = file.open()?;
    if !save
        .parts()
        .map(|part| part.title)
        .eq(export.parts.iter().map(|it| it.part.as_deref()))
    {
        return Err(failure(
            &"its `parts` must stay as they were exported, in the same order",
        ));
    }
    let (mut parts, mut is_changed) = (export.parts.into_iter(), false);
    let document = rewrite(&save, |part, document| {
        let cells = sort_into_columns(part, parts.next().expect("they have been counted"))?;
        is_changed |= fill(&save, part, cells, document)?;
        Ok(())
    })?;
    finish(&save, document, is_changed)
}

/// The text of each row of each column.
type Cells<'j> = Vec<Vec<&'j RawValue>>;

fn sort_into_columns<'j>(part: Part<'_>, values: Values<'j>) -> Done<Cells<'j>> {
    let entries = &part.archive.index().columns;
    let mut cells: Cells<'j> = vec![Vec::new(); entries.len()];
    let refuse = |cause: String| Failure::new(part.file, cause);
    let mut take = |owner: &dyn Display,
                    Named(mut named): Named<'j>,
                    wanted: &mut dyn Iterator<Item = usize>| {
        for column in wanted {
            let name = entries[column].name.as_str();
            let missing = || {
                refuse(format!(
                    "{owner} {name}: it is missing; to take a component out, use `remove`"
                ))
            };
            cells[column].push(named.remove(name).ok_or_else(missing)?);
        }
        named.keys().min().map_or(Ok(()), |name| {
            Err(refuse(format!(
                "{owner} {name}: the save does not have it, and it cannot be added"
            )))
        })
    };
    for (role, named) in [
        (Role::Resource, values.resources),
        (Role::Provider, values.providers),
        (Role::Prefab, values.prefabs),
    ] {
        take(
            &role.word(),
            named,
            &mut columns(part, role).map(|(at, _)| at),
        )?;
    }
    let mut listed = values.objects.into_iter();
    for (path, own) in objects(part) {
        let object = listed.next().filter(|it| it.path == path.to_string());
        let missing = || {
            refuse(format!(
                "{path} is not where it was exported; objects keep their paths and order, and `remove` takes one out"
            ))
        };
        take(
            &path,
            object.ok_or_else(missing)?.components,
            &mut own.into_iter().map(|(column, _)| column),
        )?;
    }
    if let Some(extra) = listed.next() {
        return Err(refuse(format!(
            "{}: the save does not have it, and it cannot be added",
            extra.path
        )));
    }
    // So far, all instances of a prefab are in one list.
    for (column, name) in columns(part, Role::Prefab) {
        cells[column] = serde_json::from_str(cells[column][0].get())
            .map_err(|_| refuse(format!("prefab {name}: it must be a list")))?;
    }
    Ok(cells)
}

/// Returns whether any value has been edited.
fn fill<'a>(
    save: &'a Save<'a>,
    part: Part<'a>,
    cells: Cells<'_>,
    document: &mut Document,
) -> Done<bool> {
    let (mut references, mut is_changed) = (References::new(save, part), false);
    for (at, texts) in cells.into_iter().enumerate() {
        let column = part.archive.column(at);
        let refuse = |row: usize, cause: &dyn Display| {
            let path = column
                .entry
                .owners()
                .nth(row)
                .and_then(|object| part.archive.target_path(object));
            let owner = path.map_or_else(
                || column.entry.role.to_native().word().to_owned(),
                |path| path.to_string(),
            );
            Failure::new(
                part.file,
                format_args!("{owner} {}{cause}", column.entry.name),
            )
        };
        let (hashes, _) = column.section.bytes().as_chunks();
        if texts.len() != column.entry.rows.to_native() as usize || texts.len() != hashes.len() {
            return Err(refuse(
                0,
                &format_args!(
                    ": it has {} values, and was exported with {}",
                    texts.len(),
                    hashes.len()
                ),
            ));
        }
        let (mut new_rows, mut rows, mut changed) =
            (NewRows::new(save, part, at), Vec::new(), Vec::new());
        for (row, (text, hash)) in texts.into_iter().zip(hashes).enumerate() {
            let json = Json::parse(text.get())
                .map_err(|error| refuse(row, &format_args!(": {error} of the value")))?;
            let tree = new_rows
                .read(&json, None, &mut references)
                .map_err(|mismatch| refuse(row, &mismatch))?;
            changed.extend((tree.hash() != u64::from_le_bytes(*hash)).then_some(row));
            rows.push(tree);
        }
        is_changed |= !changed.is_empty();
        new_rows
            .store(&rows, &changed, document)
            .map_err(|(row, rule)| refuse(row, &format_args!(": {rule}")))?;
    }
    references.finish(document);
    Ok(is_changed)
}
