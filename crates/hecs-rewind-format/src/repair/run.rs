//! Takes levels and travellers out of a run.

use rkyv::rancor;

use super::Document;
use crate::FormatError;
use crate::metadata::aligned;
use crate::run::{self, Manifest, Notes};

impl Document {
    /// Nothing if it is no run, or its manifest is malformed.
    pub(super) fn lists(&self) -> Option<(Manifest, Notes)> {
        let manifest =
            rkyv::from_bytes::<_, rancor::Failure>(&aligned(self.section(run::SECTION)?)).ok()?;
        let notes = self
            .section(run::NOTES)
            .and_then(|it| rkyv::from_bytes::<_, rancor::Failure>(&aligned(it)).ok());
        Some((manifest, notes.unwrap_or_default()))
    }

    /// Removes the parts of a run that have these sections. A level is then as if it had been reset.
    ///
    /// # Errors
    /// If it is no run.
    pub fn remove_parts(&mut self, sections: &[String]) -> Result<(), FormatError> {
        let (mut manifest, mut notes) = self.lists().ok_or_else(run::malformed)?;
        sections
            .iter()
            .for_each(|name| drop(self.take_section(name)));
        for (at, level) in manifest.levels.iter_mut().enumerate() {
            level
                .moves
                .take_if(|_| self.section(&Manifest::level_section(at)).is_none());
        }
        self.close_gaps(&mut manifest.travellers, Manifest::traveller_section);
        self.close_gaps(&mut notes.transfers, Manifest::transfer_section);
        self.set_section(run::SECTION, manifest.to_bytes()?);
        if self.section(run::NOTES).is_some() {
            self.set_section(run::NOTES, notes.to_bytes()?);
        }
        Ok(())
    }

    /// Keeps the items that have a section, and numbers those sections anew.
    fn close_gaps<T>(&mut self, items: &mut Vec<T>, section: fn(usize) -> String) {
        let (mut old, mut new) = (0.., 0..);
        items.retain(|_| {
            let bytes = old.next().and_then(|at| self.take_section(&section(at)));
            bytes
                .and_then(|bytes| new.next().map(|at| self.set_section(&section(at), bytes)))
                .is_some()
        });
    }
}
