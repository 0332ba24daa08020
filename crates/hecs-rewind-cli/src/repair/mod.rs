//! The commands that write a save. Each makes a new file, and checks all of it first.
//!
//! A command copies the save into a `Document`, edits that, and returns its bytes as a [`Repaired`]. This module uses
//! `save`, `typed`, `verify` and `json`. Its only I/O is [`Repaired::write`].

mod column;
pub mod lossless;
pub mod remove;
mod rules;
pub mod set;

use std::fmt::{self, Display};
use std::io::{ErrorKind, Write};

use hecs_rewind_format::repair::Document;
use hecs_rewind_format::{Escaped, Limits, Path};
use serde::Serialize;

use crate::failure::{Failure, Result};
use crate::save::{File, Part, Save, ValueAt};
use crate::verify;

/// A save that has yet to be written.
pub struct Repaired {
    pub bytes: Vec<u8>,
    /// What it lacks that the original had.
    pub lost: Vec<String>,
}

/// What a repair prints.
#[derive(Serialize)]
pub struct Written {
    /// The new file's name.
    written: String,
    lost: Vec<String>,
}

impl Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for loss in &self.lost {
            writeln!(f, "lost: {}", Escaped(loss))?;
        }
        writeln!(f, "wrote {}", Escaped(&self.written))
    }
}

impl Repaired {
    /// A save that has lost nothing.
    pub fn unchanged(bytes: Vec<u8>) -> Self {
        Self {
            bytes,
            lost: Vec::new(),
        }
    }

    /// Checks the save, and writes it to a new file. It never replaces a file.
    pub fn write(self, path: &std::path::Path, limits: &Limits) -> Result<Written> {
        let name = path.display().to_string();
        // Nothing is created unless the whole save reads back.
        File::new(
            format!("{name} was not written"),
            self.bytes.clone(),
            limits,
        )
        .and_then(|file| verify::whole(&file))?;
        let mut file = std::fs::File::create_new(path).map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => Failure::new(
                &name,
                "it exists, and this tool replaces no file; choose a new name",
            ),
            _ => Failure::new(&name, error),
        })?;
        if let Err(error) = file.write_all(&self.bytes).and_then(|()| file.flush()) {
            // Half a save is of no use, and would block the name.
            drop(file);
            _ = std::fs::remove_file(path);
            return Err(Failure::new(name, error));
        }
        Ok(Written {
            written: name,
            lost: self.lost,
        })
    }
}

/// Copies all that is whole in a damaged save.
pub fn salvage(name: &str, bytes: &[u8], limits: &Limits) -> Result<Repaired> {
    let bytes = hecs_rewind_format::repair::salvage(bytes, limits)
        .map_err(|error| Failure::new(name, error))?;
    // The new save's header lists what was lost.
    let archive = hecs_rewind_format::Archive::open(&bytes[..], limits)
        .map_err(|error| Failure::new(name, error))?;
    let lost = archive.metadata.extras.salvaged.clone().unwrap_or_default();
    drop(archive);
    Ok(Repaired { bytes, lost })
}

/// Copies a save, and calls `edit` with each of its parts and the copy of that part.
fn rewrite<'a>(
    save: &'a Save<'_>,
    mut edit: impl FnMut(Part<'a>, &mut Document) -> Result<()>,
) -> Result<Document> {
    let mut top = Document::of(save.top);
    for part in save.parts() {
        match part.section {
            None => edit(part, &mut top)?,
            Some(section) => {
                let mut inner = Document::of(part.archive);
                edit(part, &mut inner)?;
                // An inner part is stored as one section of the run.
                top.lost.append(&mut inner.lost);
                top.set_section(
                    section,
                    inner
                        .to_bytes()
                        .map_err(|error| Failure::new(save.name, error))?,
                );
            }
        }
    }
    Ok(top)
}

/// Copies a save, and calls `edit` with the copy of one part.
fn rewrite_part(
    save: &Save<'_>,
    part: Part<'_>,
    edit: impl FnOnce(&mut Document) -> Result<()>,
) -> Result<Document> {
    let mut edit = Some(edit);
    rewrite(save, |other, document| {
        match edit.take_if(|_| other.section == part.section) {
            Some(edit) => edit(document),
            None => Ok(()),
        }
    })
}

/// Encodes a copy that has been edited. It loses the frames of a replay, since they no longer lead to it.
fn finish_edited(save: &Save<'_>, mut document: Document) -> Result<Repaired> {
    document.forget_frames();
    finish(save, document)
}

/// Encodes a copy as it is.
fn finish(save: &Save<'_>, document: Document) -> Result<Repaired> {
    let bytes = document
        .to_bytes()
        .map_err(|error| Failure::new(save.name, error))?;
    Ok(Repaired {
        bytes,
        lost: document.lost,
    })
}

/// Finds the one part that has a living object, and the object's number there.
fn locate<'a>(save: &'a Save<'_>, path: &Path) -> Result<(Part<'a>, u32)> {
    let mut found = save
        .parts()
        .filter_map(|part| Some((part, part.archive.find(path)?)));
    match (found.next(), found.next()) {
        (Some(only), None) => Ok(only),
        (Some(_), Some(_)) => Err(Failure::new(
            save.name,
            format_args!(
                "several parts of the run have an object {path}; use `export --lossless` and `import`"
            ),
        )),
        (None, _) => Err(Failure::new(
            save.name,
            format_args!("there is no living object {path}; `tree` lists them"),
        )),
    }
}

/// Finds an object's component. `path` is for the error, which lists the components that the object has.
fn locate_component(part: Part<'_>, object: u32, path: &Path, name: &str) -> Result<ValueAt> {
    let mut other_names = Vec::new();
    for (column, entry) in part.archive.index().columns.iter().enumerate() {
        if let Some(row) = part.archive.row_of(column, object) {
            if entry.name.as_str() == name {
                return Ok(ValueAt { column, row });
            }
            other_names.push(entry.name.as_str());
        }
    }
    Err(Failure::new(
        part.file,
        format_args!(
            "{path} has no component `{name}`; it has: {}",
            other_names.join(", ")
        ),
    ))
}
