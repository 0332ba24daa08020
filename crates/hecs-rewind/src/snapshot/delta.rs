//! The difference between two consecutive frames, as history stores it.

use hecs_rewind_delta::{Patches, Script};

use super::{ColumnId, ScriptSection};
use crate::column::PlainChange;
use crate::rewind::Clones;

/// The difference between two consecutive snapshots. [`Recorder::update`](super::Recorder::update) makes it, and
/// [`Snapshot::apply`](super::Snapshot::apply) applies it, in either direction. It never changes once it is made.
pub(crate) struct Delta {
    /// The moves, then the values that went and came with them, and then the changes within rows.
    pub script: Script,
    /// The fields that the script has no bytes for.
    pub clones: Clones,
    /// The changes within large plain columns.
    pub plain: Box<[(ColumnId, PlainChange)]>,
    /// The bytes of those changes. Each entry of `plain` has its span.
    pub patches: Patches,
}

impl Delta {
    pub fn is_empty(&self) -> bool {
        self.script.is_empty() && self.plain.is_empty()
    }

    pub fn heap_bytes(&self) -> usize {
        self.packable_bytes() + self.clones.heap_bytes()
    }

    /// The size of all but the clones.
    pub fn packable_bytes(&self) -> usize {
        self.script.heap_bytes() + size_of_val(&*self.plain) + self.patches.heap_bytes()
    }

    /// Calls `add` with the bytes that each section takes, for statistics. It may name a section more than once.
    pub fn shares(&self, add: &mut impl FnMut(ScriptSection, usize)) {
        self.script
            .shares(|key, bytes| add(ScriptSection::from_key(key), bytes));
        for (key, bytes) in self.clones.shares() {
            add(ScriptSection::from_key(key), bytes);
        }
        for (id, change) in &self.plain {
            add(
                ScriptSection::Rows(*id),
                size_of::<(ColumnId, PlainChange)>() + self.patches.bytes_of(change.span),
            );
        }
    }
}
