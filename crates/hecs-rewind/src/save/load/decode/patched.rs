//! Lists for the report the untouched values that a patch has changed in the level.
//!
//! A load takes those from the level, and need not read the saved ones. It reads them here only to compare, and only
//! for a component whose values in the level are not all what they were.

use hecs::Entity;
use hecs_rewind_format::index::bit;

use super::Decoder;
use crate::Report;
use crate::column::AnyColumn;
use crate::registry::{Codec, Loading};
use crate::save::columns::SavedColumn;

/// Answers a codec's questions for rows that are read only to be compared. It links nothing and reports nothing.
struct Comparing<'a> {
    /// Each wanted row of the save, ascending, and the level's row for its object.
    rows: &'a [(u32, usize)],
    level: &'a dyn AnyColumn,
}

impl Loading for Comparing<'_> {
    fn wanted(&self) -> Vec<u32> {
        self.rows.iter().map(|(row, _)| *row).collect()
    }

    fn base(&mut self, row: usize) -> Option<Box<dyn AnyColumn>> {
        let (_, at) = self.rows[self
            .rows
            .partition_point(|(saved, _)| (*saved as usize) < row)];
        Some(self.level.slice(at..at + 1))
    }

    fn link(&mut self, _: usize, saved: Entity) -> Entity {
        saved
    }

    fn lose(&mut self, _: usize) {}

    fn leave_blank(&mut self, _: usize, _: &'static str) {}

    fn ignore(&mut self, _: &str) {}
}

impl Decoder<'_, '_> {
    /// Reports the objects with slots whose untouched value of this component the level now builds otherwise, or not at
    /// all.
    pub(super) fn report_patched(
        self,
        component: usize,
        codec: &dyn Codec,
        column: &SavedColumn<'_>,
        report: &mut Report,
    ) {
        let baseline = &self.load.level.baseline;
        if baseline.slots.is_empty() || column.level_hash == Some(baseline.hashes[component]) {
            return;
        }
        let level = &baseline.objects.columns[component];
        let subject = |row: u32| column.subject(self.matching.path(column.owners.of(row as usize)));
        let mut rows = Vec::new();
        for (row, object) in (0..).zip(column.owners.iter()) {
            let slot = self.matching.objects[object as usize].slot;
            let Some(slot) = slot.filter(|_| bit(&column.untouched, row as usize)) else {
                continue;
            };
            match level.members.row_of(slot) {
                // The level no longer gives the object this component.
                None => report.patched.push(subject(row)),
                // Handles differ from one build of a level to the next, and a conversion may do more than read.
                Some(at)
                    if refers(&*level.values, at) || codec.hash(&*level.values, at).is_none() => {}
                Some(at) => rows.push((row, at)),
            }
        }
        if rows.is_empty() {
            return;
        }
        let level = &*level.values;
        let comparing = &mut Comparing { rows: &rows, level };
        match codec.decode(column.stored(), comparing, self.context) {
            Ok(saved) if saved.len() == rows.len() => {
                let pairs = rows.iter().enumerate();
                let differing = pairs
                    .filter(|(read, (_, at))| codec.hash(&*saved, *read) != codec.hash(level, *at));
                report
                    .patched
                    .extend(differing.map(|(_, (row, _))| subject(*row)));
            }
            // Some value no longer fits its type, which is no error since nobody needs it.
            _ => report.patched.push(column.subject(None)),
        }
    }
}

/// Whether a value holds any reference.
pub(super) fn refers(column: &dyn AnyColumn, row: usize) -> bool {
    let mut found = false;
    column.visit_entities(row, &mut |_| found = true);
    found
}
