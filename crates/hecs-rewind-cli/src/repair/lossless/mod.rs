//! A save as JSON that can be edited and turned back into a save.
//!
//! The JSON lists every value. All else is in its `structure`: the save itself, with a hash in place of each value. So
//! an import knows the shapes that the values must have, and which of them were edited.
//!
//! It uses the rest of `repair`, and `save`, `typed`, `verify` and `json`. It does no I/O.

mod export;
mod import;

use hecs_rewind_format::Path;
use hecs_rewind_format::index::{Kind, Role};

pub use self::export::export;
pub use self::import::{MOST_BYTES, import};
use crate::save::{Part, ValueAt};

/// The version of this form.
const VERSION: u32 = 1;

/// The objects of a part in the order of the JSON, each with its path and the locations of its components.
fn objects(part: Part<'_>) -> impl Iterator<Item = (Path, Vec<ValueAt>)> {
    let index = part.archive.index();
    // The scene's root is the library's own entity, and is listed only if it has values.
    let listed =
        part.components_by_object()
            .into_iter()
            .enumerate()
            .filter(|(object, components)| {
                index.kinds[*object] != Kind::Root || !components.is_empty()
            });
    listed.map(move |(object, components)| (part.archive.path(&index.segments[object]), components))
}

/// The position and name of each column of a role that has rows.
fn columns(part: Part<'_>, role: Role) -> impl Iterator<Item = (usize, &str)> {
    let columns = part.archive.index().columns.iter().enumerate();
    columns
        .filter(move |(_, column)| column.role == role && column.rows > 0)
        .map(|(at, column)| (at, column.name.as_str()))
}
