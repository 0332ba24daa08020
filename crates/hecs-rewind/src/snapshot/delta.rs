use hecs_rewind_delta::{Patches, Script};

use super::{ColumnId, ScriptSection};
use crate::column::PlainChange;
use crate::rewind::Clones;

/// The difference between two snapshots in a row. It never changes once it is made, and applies in both directions.
pub(crate) struct Delta {
    /// The moves, then the values that went and came with them, and then the changes within rows.
    pub script: Script,
    /// The fields that the script has no bytes for.
    pub clones: Clones,
    /// The changes within large plain columns.
    pub plain: Box<[(ColumnId, PlainChange)]>,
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

    /// Tells the size of each part.
    pub fn shares(&self, add: &mut impl FnMut(ScriptSection, usize)) {
        self.script
            .shares(|key, bytes| add(ScriptSection::from_key(key), bytes));
        self.clones
            .shares()
            .for_each(|(key, bytes)| add(ScriptSection::from_key(key), bytes));
        for (target, change) in &self.plain {
            add(
                ScriptSection::Rows(*target),
                size_of::<(ColumnId, PlainChange)>() + self.patches.bytes_of(change.span),
            );
        }
    }
}
