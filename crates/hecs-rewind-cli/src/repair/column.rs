//! Gives one column new rows.

use hecs_rewind_format::index::{Encoding, Role};
use hecs_rewind_format::repair::Document;
use hecs_rewind_format::values::{Tree, TreeWriter};

use super::rules;
use crate::save::{Part, Save};
use crate::typed::{Json, Mismatch, Reader, References};

/// A column knows only the shapes that its own rows had. A value may need one that the same type has elsewhere in the run.
pub struct NewRows<'a> {
    save: &'a Save<'a>,
    part: Part<'a>,
    column: usize,
    /// Made when the first value needs it.
    widened: Option<Encoding>,
}

impl<'a> NewRows<'a> {
    pub fn new(save: &'a Save<'a>, part: Part<'a>, column: usize) -> Self {
        Self {
            save,
            part,
            column,
            widened: None,
        }
    }

    pub fn read(
        &mut self,
        json: &Json,
        old: Option<&Tree>,
        references: &mut References<'_>,
    ) -> Result<Tree, Mismatch> {
        let own = self.part.archive.column(self.column);
        let mut read = |encoding: &Encoding| {
            Reader {
                places: encoding.shapes().places(),
                references,
                is_in_shared: false,
            }
            .value(0, json, old)
        };
        match read(own.encoding) {
            Err(_) if !own.encoding.is_raw() => read(self.widened.get_or_insert_with(|| {
                let others = self.save.parts().filter_map(|part| {
                    let other = part.archive.column(
                        part.archive
                            .find_column(own.entry.role.to_native(), &own.entry.name)?,
                    );
                    (other.entry.version == own.entry.version).then(|| other.encoding.shapes())
                });
                let mut encoding = own.encoding.clone();
                encoding.shapes_mut().widen(others);
                encoding
            })),
            result => result,
        }
    }

    /// `changed` lists the rows that differ from the original's. The error has one of those, and the rule that it breaks.
    pub fn store(
        self,
        rows: &[Tree],
        changed: &[usize],
        document: &mut Document,
    ) -> Result<(), (usize, &'static str)> {
        let own = self.part.archive.column(self.column);
        let encoding = self.widened.unwrap_or_else(|| own.encoding.clone());
        if let Some(&row) = changed
            .iter()
            .find(|&&row| rules::repeats_a_key(encoding.shapes().places(), 0, &rows[row]))
        {
            return Err((row, "a map in it has one key twice"));
        }
        if own.entry.role == Role::Component
            && own.entry.name == "rewind:parent"
            && let Some(row) =
                rules::row_below_itself(&Vec::from_iter(own.entry.owners()), rows, changed)
        {
            return Err((row, "the parents would form a circle"));
        }
        let mut writer = TreeWriter::new(encoding);
        rows.iter().for_each(|row| writer.push(row));
        document.set_rows(self.column, writer.finish(), changed);
        Ok(())
    }
}
