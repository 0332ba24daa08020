use hecs_rewind_delta::Patches;

use super::Snapshot;
use crate::column::{Change, Column, Direction};

/// The difference between two snapshots in a row.
pub(crate) struct Delta {
    pub changes: Box<[(Target, Change)]>,
    pub patches: Patches,
}

/// One column of a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Order,
    Free,
    Resource(u32),
    Handles { table: u32 },
    Column { table: u32, column: u32 },
}

impl Delta {
    pub fn heap_bytes(&self) -> usize {
        let values: usize = self.changes.iter().map(|(_, change)| change.heap_bytes()).sum();
        size_of_val(&*self.changes) + values + self.patches.heap_bytes()
    }

    pub fn apply(&self, snapshot: &mut Snapshot, direction: Direction) {
        for (target, change) in &self.changes {
            let column: &mut dyn Column = match *target {
                Target::Order => &mut snapshot.order,
                Target::Free => &mut snapshot.free,
                Target::Resource(at) => &mut *snapshot.resources[at as usize],
                Target::Handles { table } => &mut snapshot.tables[table as usize].handles,
                Target::Column { table, column } => &mut *snapshot.tables[table as usize].columns[column as usize],
            };
            column.apply(change, &self.patches, direction);
        }
    }
}
