//! Takes levels and travellers out of a run.

use rkyv::rancor;

use super::Document;
use crate::FormatError;
use crate::metadata::aligned;
use crate::run::{self, Manifest, RunNotes};

impl Document {
    /// The manifest and the notes of a run. Returns `None` if the save is no run or its manifest is malformed. Notes
    /// that are missing or malformed count as empty.
    pub(super) fn manifest_and_notes(&self) -> Option<(Manifest, RunNotes)> {
        let manifest =
            rkyv::from_bytes::<_, rancor::Failure>(&aligned(self.section(run::SECTION)?)).ok()?;
        Some((manifest, self.run_notes().unwrap_or_default()))
    }

    /// The notes of a run, unless they are missing or malformed.
    pub(super) fn run_notes(&self) -> Option<RunNotes> {
        rkyv::from_bytes::<_, rancor::Failure>(&aligned(self.section(run::NOTES)?)).ok()
    }

    /// Removes the parts of a run that have these sections. A level is then as if it had been reset.
    ///
    /// # Errors
    /// If it is no run.
    pub fn remove_parts(&mut self, sections: &[String]) -> Result<(), FormatError> {
        let (mut manifest, mut notes) = self.manifest_and_notes().ok_or_else(run::malformed)?;
        for name in sections {
            self.take_section(name);
        }
        // A level stays in the manifest even with no section. Travellers and transfers are taken out of their lists.
        for (at, level) in manifest.levels.iter_mut().enumerate() {
            if self.section(&Manifest::level_section(at)).is_none() {
                level.moves = None;
            }
        }
        self.close_gaps(&mut manifest.travellers, Manifest::traveller_section);
        self.close_gaps(&mut notes.transfers, Manifest::transfer_section);
        self.set_section(run::SECTION, manifest.to_bytes()?);
        if self.section(run::NOTES).is_some() {
            self.set_section(run::NOTES, notes.to_bytes()?);
        }
        Ok(())
    }

    /// Keeps the items that have a section, and renames those sections to match the items' new positions.
    fn close_gaps<T>(&mut self, items: &mut Vec<T>, section_name: fn(usize) -> String) {
        let mut old = 0;
        let mut new = 0;
        items.retain(|_| {
            let bytes = self.take_section(&section_name(old));
            old += 1;
            let Some(bytes) = bytes else {
                return false;
            };
            // Sections only move down, so this never overwrites one that has yet to move.
            self.set_section(&section_name(new), bytes);
            new += 1;
            true
        });
    }
}
