//! A save as JSON that can be edited and turned back into a save.
//!
//! The JSON lists every value. All else is in its `structure`: the save itself, with a hash in place of each value. So
//! an import knows the shapes that the values must have, and which of them were edited.

mod export;
mod import;

use hecs_rewind_format::Path;
use hecs_rewind_format::index::{Kind, Role};

pub use self::export::export;
pub use self::import::{MOST_BYTES, import};
use crate::save::Part;

/// The version of this form.
const VERSION: u32 = 1;

/// An object's path, and the column and row of each of its components.
type Listed = (Path, Vec<(usize, usize)>);

/// The objects of a part, as the JSON lists them.
fn objects(part: Part<'_>) -> impl Iterator<Item = Listed> {
    let index = part.archive.index();
    let mut cells = vec![Vec::new(); index.ids.len()];
    for (at, column) in index
        .columns
        .iter()
        .enumerate()
        .filter(|(_, it)| it.role == Role::Component)
    {
        column
            .owners()
            .enumerate()
            .for_each(|(row, object)| cells[object as usize].push((at, row)));
    }
    let shown = cells
        .into_iter()
        .enumerate()
        .filter(|(object, cells)| index.kinds[*object] != Kind::Root || !cells.is_empty());
    shown.map(move |(object, cells)| (part.archive.path(&index.segments[object]), cells))
}

/// The position and name of each column of a role that has rows.
fn columns(part: Part<'_>, role: Role) -> impl Iterator<Item = (usize, &str)> {
    let columns = part.archive.index().columns.iter().enumerate();
    columns
        .filter(move |(_, it)| it.role == role && it.rows > 0)
        .map(|(at, it)| (at, it.name.as_str()))
}
