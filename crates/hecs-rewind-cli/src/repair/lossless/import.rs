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
use crate::failure::{Failure, Result};
use crate::repair::column::ColumnEditor;
use crate::repair::{Repaired, finish, finish_edited, rewrite};
use crate::save::{File, Part, Save};
use crate::typed::{Json, References};

/// The largest JSON file that is read without `--unlimited`.
pub const MOST_BYTES: u64 = 1 << 30;

/// Values by name, still as text. A name that stands twice is refused.
#[derive(Deserialize)]
struct Named<'j>(
    #[serde(borrow, with = "As::<MapPreventDuplicates<Same, Same>>")] HashMap<String, &'j RawValue>,
);

/// Read first and alone, since the rest of a newer export may have another form.
#[derive(Deserialize)]
struct Version {
    lossless: Option<u32>,
}

/// The whole document. serde's messages show the names of these types, so they are part of the tool's output.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Export<'j> {
    #[serde(rename = "lossless")]
    _version: u32,
    #[serde(borrow)]
    parts: Vec<Values<'j>>,
    structure: String,
}

/// All values of one part.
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

/// One object with its components.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Object<'j> {
    path: String,
    #[serde(borrow)]
    components: Named<'j>,
}

/// Makes a save from the bytes of an export. `name` is what errors call the file.
pub fn import(name: &str, bytes: &[u8], limits: &Limits) -> Result<Repaired> {
    // An editor may have saved it as UTF-16. `decode` goes by the byte order mark, if there is one.
    let (text, encoding, has_errors) = encoding_rs::UTF_8.decode(bytes);
    if has_errors {
        return Err(Failure::new(
            name,
            format_args!("it is not valid {}; save it as UTF-8", encoding.name()),
        ));
    }
    let export = parse(name, &text)?;
    let file = open_structure(name, &export.structure, limits)?;
    let save = file.open()?;
    let titles = save.parts().map(|part| part.title);
    if !titles.eq(export.parts.iter().map(|values| values.part.as_deref())) {
        return Err(Failure::new(
            name,
            "its `parts` must stay as they were exported, in the same order",
        ));
    }

    let mut parts = export.parts.into_iter();
    let mut is_edited = false;
    let document = rewrite(&save, |part, document| {
        let texts = sort_into_columns(part, parts.next().expect("they have been counted"))?;
        is_edited |= fill_columns(&save, part, texts, document)?;
        Ok(())
    })?;
    if is_edited {
        finish_edited(&save, document)
    } else {
        finish(&save, document)
    }
}

/// Parses the document down to its values, which stay text.
fn parse<'j>(name: &str, text: &'j str) -> Result<Export<'j>> {
    let version: Version = serde_json::from_str(text).map_err(|error| Failure::new(name, error))?;
    match version.lossless {
        Some(VERSION) => serde_json::from_str(text).map_err(|error| Failure::new(name, error)),
        Some(_) => Err(Failure::new(
            name,
            "a newer version of this tool exported it",
        )),
        None => Err(Failure::new(
            name,
            "it does not come from `export --lossless`",
        )),
    }
}

/// Opens the save that the document carries, which has a hash in place of each value.
fn open_structure(name: &str, base64: &str, limits: &Limits) -> Result<File> {
    let changed = |cause: &dyn Display| {
        Failure::new(
            name,
            format_args!("its `structure` has been changed: {cause}"),
        )
    };
    let bytes = STANDARD.decode(base64).map_err(|error| changed(&error))?;
    File::new(name.to_owned(), bytes, limits).map_err(|failure| changed(&failure.cause))
}

/// The text of each row of each column.
type TextColumns<'j> = Vec<Vec<&'j RawValue>>;

/// Turns values by object into values by column. The JSON must have just the objects and names that the part has.
fn sort_into_columns<'j>(part: Part<'_>, values: Values<'j>) -> Result<TextColumns<'j>> {
    let entries = &part.archive.index().columns;
    let mut texts_by_column: TextColumns<'j> = vec![Vec::new(); entries.len()];
    let refuse = |cause: String| Failure::new(part.file, cause);
    // Moves one owner's values to the ends of the `wanted` columns.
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
            texts_by_column[column].push(named.remove(name).ok_or_else(missing)?);
        }
        // What is left has no column. The least name is reported, so that the message is the same each time.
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
    for (path, locations) in objects(part) {
        let object = listed
            .next()
            .filter(|object| object.path == path.to_string());
        let missing = || {
            refuse(format!(
                "{path} is not where it was exported; objects keep their paths and order, and `remove` takes one out"
            ))
        };
        take(
            &path,
            object.ok_or_else(missing)?.components,
            &mut locations.into_iter().map(|at| at.column),
        )?;
    }
    if let Some(extra) = listed.next() {
        return Err(refuse(format!(
            "{}: the save does not have it, and it cannot be added",
            extra.path
        )));
    }
    // So far a prefab's column has one text, the list of all its instances' parameters. Each becomes a row.
    for (column, name) in columns(part, Role::Prefab) {
        texts_by_column[column] = serde_json::from_str(texts_by_column[column][0].get())
            .map_err(|_| refuse(format!("prefab {name}: it must be a list")))?;
    }
    Ok(texts_by_column)
}

/// Reads each text by its column's shapes, and stores the columns in `document`. Returns whether any value has been
/// edited.
fn fill_columns<'a>(
    save: &'a Save<'a>,
    part: Part<'a>,
    texts_by_column: TextColumns<'_>,
    document: &mut Document,
) -> Result<bool> {
    let mut references = References::new(save, part);
    let mut is_edited = false;
    for (at, texts) in texts_by_column.into_iter().enumerate() {
        let column = part.archive.column(at);
        // `cause` follows the column's name, so it starts with a field or a colon.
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
        // In the structure, a column's section holds eight bytes of hash for each row.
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
        let mut editor = ColumnEditor::new(save, part, at);
        let mut rows = Vec::new();
        let mut changed = Vec::new();
        for (row, (text, hash)) in texts.into_iter().zip(hashes).enumerate() {
            let json = Json::parse(text.get())
                .map_err(|error| refuse(row, &format_args!(": {error} of the value")))?;
            let tree = editor
                .read(&json, None, &mut references)
                .map_err(|mismatch| refuse(row, &mismatch))?;
            if tree.hash() != u64::from_le_bytes(*hash) {
                changed.push(row);
            }
            rows.push(tree);
        }
        is_edited |= !changed.is_empty();
        editor
            .store(&rows, &changed, document)
            .map_err(|broken| refuse(broken.row, &format_args!(": {}", broken.rule)))?;
    }
    references.finish(document);
    Ok(is_edited)
}
