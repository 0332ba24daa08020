//! Finds the [`Still`](crate::hints::Still) tables whose values a seek need not write.

use super::{Snapshot, Table, WorldScan};
use crate::column::AnyColumn;

/// The still tables that hold just what their archetypes hold, each with the stamps that its columns have now.
///
/// A seek finds them before it moves the snapshot, and asks afterwards which of them the deltas left alone.
#[derive(Default)]
pub(crate) struct UnchangedTables(Vec<(u32, Vec<u64>)>);

/// The stamps of all of a table's columns. A column keeps its stamp until it changes.
fn stamps(table: &Table) -> impl Iterator<Item = u64> {
    let columns = table.columns.iter().map(|column| column.notes().stamp());
    columns.chain([table.handles.notes().stamp()])
}

impl UnchangedTables {
    /// `snapshot` holds the frame that the scanned world was last recorded as, or restored to.
    pub fn find(scan: &WorldScan, snapshot: &Snapshot) -> Self {
        let unchanged = scan.occupied().filter_map(|(_, scanned)| {
            let at = scanned.table?;
            let table = &snapshot.tables[at as usize];
            let is_unchanged = table.is_still && scanned.differing_rows(&table.handles).is_empty();
            is_unchanged.then(|| (at, stamps(table).collect()))
        });
        Self(unchanged.collect())
    }

    /// The tables that are still the same, now that the snapshot has moved to another frame.
    pub fn untouched(self, snapshot: &Snapshot) -> Vec<u32> {
        let tables = self.0.into_iter();
        let untouched = tables.filter(|(at, before)| {
            stamps(&snapshot.tables[*at as usize]).eq(before.iter().copied())
        });
        untouched.map(|(at, _)| at).collect()
    }
}
