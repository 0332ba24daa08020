//! Gives one column new rows.

use hecs_rewind_format::index::{Encoding, Role};
use hecs_rewind_format::repair::Document;
use hecs_rewind_format::values::{Tree, TreeWriter};

use super::rules;
use crate::save::{Part, Save};
use crate::typed::{Json, Mismatch, Reader, References};

/// A row whose value has the right shape, but is not allowed.
pub struct BrokenRule {
    pub row: usize,
    /// What is wrong, for the message.
    pub rule: &'static str,
}

/// Reads edited values for one column, and then stores all its rows anew. `set` and `import` use it.
///
/// A column knows only the shapes that its own rows had. A value may need one that the same type has elsewhere in the
/// run, so the column's shapes are widened if a value does not fit.
pub struct ColumnEditor<'a> {
    save: &'a Save<'a>,
    part: Part<'a>,
    column: usize,
    /// The column's shapes together with those of the other parts. It is made when the first value needs it.
    widened: Option<Encoding>,
}

impl<'a> ColumnEditor<'a> {
    pub fn new(save: &'a Save<'a>, part: Part<'a>, column: usize) -> Self {
        Self {
            save,
            part,
            column,
            widened: None,
        }
    }

    /// Turns JSON into a row. `old` is the row that it replaces, if that is known.
    pub fn read(
        &mut self,
        json: &Json,
        old: Option<&Tree>,
        references: &mut References<'_>,
    ) -> Result<Tree, Mismatch> {
        let own = self.part.archive.column(self.column).encoding;
        match Reader::row(own.shapes().places(), references, json, old) {
            // A raw column has one fixed layout, which cannot be widened.
            Err(_) if !own.is_raw() => {
                let widened = self
                    .widened
                    .get_or_insert_with(|| widen(self.save, self.part, self.column));
                Reader::row(widened.shapes().places(), references, json, old)
            }
            result => result,
        }
    }

    /// Replaces the column in `document`, the copy of its part. `changed` lists the rows that differ from the
    /// original's, and only those are checked.
    pub fn store(
        self,
        rows: &[Tree],
        changed: &[usize],
        document: &mut Document,
    ) -> Result<(), BrokenRule> {
        let own = self.part.archive.column(self.column);
        let encoding = self.widened.unwrap_or_else(|| own.encoding.clone());
        if let Some(&row) = changed
            .iter()
            .find(|&&row| rules::repeats_a_key(encoding.shapes().places(), 0, &rows[row]))
        {
            return Err(BrokenRule {
                row,
                rule: "a map in it has one key twice",
            });
        }
        if own.entry.role == Role::Component
            && own.entry.name == "rewind:parent"
            && let Some(row) =
                rules::row_in_parent_circle(&Vec::from_iter(own.entry.owners()), rows, changed)
        {
            return Err(BrokenRule {
                row,
                rule: "the parents would form a circle",
            });
        }
        let mut writer = TreeWriter::new(encoding);
        for row in rows {
            writer.push(row);
        }
        document.set_rows(self.column, writer.finish(), changed);
        Ok(())
    }
}

/// A column's encoding, with the shapes added that the same type and version has in any part.
fn widen(save: &Save<'_>, part: Part<'_>, column: usize) -> Encoding {
    let own = part.archive.column(column);
    let others = save.parts().filter_map(|other_part| {
        let at = other_part
            .archive
            .find_column(own.entry.role.to_native(), &own.entry.name)?;
        let other = other_part.archive.column(at);
        (other.entry.version == own.entry.version).then(|| other.encoding.shapes())
    });
    let mut encoding = own.encoding.clone();
    encoding.shapes_mut().widen(others);
    encoding
}
