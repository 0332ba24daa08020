//! Finds the [`Still`](crate::hints::Still) tables whose values a seek need not write.

use super::{Snapshot, Table, WorldScan};
use crate::column::Column;

/// The still tables that hold just what their archetypes hold, each with the stamps that its columns have now.
#[derive(Default)]
pub(crate) struct UnchangedTables(Vec<(u32, Vec<u64>)>);

fn stamps(table: &Table) -> impl Iterator<Item = u64> {
    let columns = table.columns.iter().map(|column| column.notes().stamp());
    columns.chain([table.handles.notes().stamp()])
}

impl UnchangedTables {
    /// `snapshot` holds the frame that the surveyed world was last recorded as, or restored to.
    pub fn find(scan: &WorldScan, snapshot: &Snapshot) -> Self {
        let resting = scan.occupied().filter_map(|(_, seen)| {
            let table = &snapshot.tables[seen.table? as usize];
            let rests = table.is_still && seen.differing_rows(&table.handles).is_empty();
            seen.table
                .filter(|_| rests)
                .map(|at| (at, stamps(table).collect()))
        });
        Self(resting.collect())
    }

    /// Those that are the same in the frame that the snapshot has moved to since.
    pub fn untouched(self, snapshot: &Snapshot) -> Vec<u32> {
        let tables = self.0.into_iter();
        let untouched = tables.filter(|(at, before)| {
            stamps(&snapshot.tables[*at as usize]).eq(before.iter().copied())
        });
        untouched.map(|(at, _)| at).collect()
    }
}
