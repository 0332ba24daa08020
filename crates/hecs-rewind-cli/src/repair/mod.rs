//! The commands that write a save. Each makes a new file, and checks all of it first.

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

use crate::save::{Done, Failure, File, Part, Save};
use crate::verify;

/// A save that has yet to be written.
pub struct Repaired {
    pub bytes: Vec<u8>,
    /// What it lacks that the original had.
    pub lost: Vec<String>,
}

#[derive(Serialize)]
pub struct Written {
    written: String,
    lost: Vec<String>,
}

impl Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lost
            .iter()
            .try_for_each(|it| writeln!(f, "lost: {}", Escaped(it)))?;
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

    /// Refuses to replace a file.
    pub fn write(self, path: &std::path::Path, limits: &Limits) -> Done<Written> {
        let name = path.display().to_string();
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

/// All that is whole in a damaged save.
pub fn salvage(name: &str, bytes: &[u8], limits: &Limits) -> Done<Repaired> {
    let bytes = hecs_rewind_format::repair::salvage(bytes, limits)
        .map_err(|error| Failure::new(name, error))?;
    let archive = hecs_rewind_format::Archive::open(&bytes[..], limits)
        .map_err(|error| Failure::new(name, error))?;
    let lost = archive.metadata.extras.salvaged.clone().unwrap_or_default();
    drop(archive);
    Ok(Repaired { bytes, lost })
}

/// Copies a save, and lets `change` at each of its parts in turn.
fn rewrite<'a>(
    save: &'a Save<'_>,
    mut change: impl FnMut(Part<'a>, &mut Document) -> Done<()>,
) -> Done<Document> {
    let mut top = Document::of(save.top);
    for part in save.parts() {
        match part.section {
            None => change(part, &mut top)?,
            Some(section) => {
                let mut inner = Document::of(part.archive);
                change(part, &mut inner)?;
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

/// If it `is_changed`, the frames of a replay no longer lead to it.
fn finish(save: &Save<'_>, mut document: Document, is_changed: bool) -> Done<Repaired> {
    if is_changed {
        document.forget_frames();
    }
    let bytes = document
        .to_bytes()
        .map_err(|error| Failure::new(save.name, error))?;
    Ok(Repaired {
        bytes,
        lost: document.lost,
    })
}

/// The part that has an object, and its number there.
fn locate<'a>(save: &'a Save<'_>, path: &Path) -> Done<(Part<'a>, u32)> {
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

/// The column and row of an object's component.
fn locate_component(part: Part<'_>, object: u32, path: &Path, name: &str) -> Done<(usize, usize)> {
    let columns = part.archive.index().columns.iter().enumerate();
    let own = columns.filter_map(|(at, column)| {
        Some((column.name.as_str(), at, part.archive.row_of(at, object)?))
    });
    let own: Vec<_> = own.collect();
    own.iter()
        .find(|it| it.0 == name)
        .map(|&(_, column, row)| (column, row))
        .ok_or_else(|| {
            let names: Vec<&str> = own.iter().map(|it| it.0).collect();
            Failure::new(
                part.file,
                format_args!(
                    "{path} has no component `{name}`; it has: {}",
                    names.join(", ")
                ),
            )
        })
}
