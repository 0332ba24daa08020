//! What the moves mean for a single row. A [`ValueTracker`](crate::snapshot::Follower) asks this in place of making them.

use super::{RowMoves, Side, TableRows};
use crate::snapshot::TableRow;

impl Side {
    /// The position of a row, if it is on this side.
    fn position_of(&self, table_row: TableRow) -> Option<usize> {
        let group = self
            .groups
            .iter()
            .find(|group| group.table == table_row.table)?;
        let within = self.rows[group.positions.clone()]
            .binary_search(&table_row.row)
            .ok()?;
        Some(group.positions.start + within)
    }

    /// The group that has this position. [`NOWHERE`](super::NOWHERE) has none.
    fn group_of(&self, position: usize) -> Option<&TableRows> {
        self.groups.get(
            self.groups
                .partition_point(|group| group.positions.end <= position),
        )
    }
}

impl RowMoves {
    /// Where the entity of a row is afterwards, if anywhere.
    pub fn destination(&self, from: TableRow) -> Option<TableRow> {
        let Some(leaving) = self.leaving.position_of(from) else {
            // The moves do not touch that row.
            return Some(from);
        };
        let coming = self
            .origins
            .iter()
            .position(|&origin| origin as usize == leaving)?;
        Some(TableRow {
            table: self.coming.group_of(coming)?.table,
            row: self.coming.rows[coming],
        })
    }

    /// The rows that get a new value of one kind of column, in the order in which those values are stored.
    ///
    /// `takes_part` is given a table and its `moves_plain`, and says whether the table has such a column and moves it.
    pub fn arrivals(&self, takes_part: impl Fn(u32, bool) -> bool) -> Vec<TableRow> {
        let takes_part = |group: &TableRows| takes_part(group.table, group.moves_plain);
        let brings_its_value = |position: usize| {
            self.leaving
                .group_of(self.origins[position] as usize)
                .is_some_and(takes_part)
        };
        let groups = self.coming.groups.iter().filter(|group| takes_part(group));
        let table_rows = groups.flat_map(|group| {
            let new = group
                .positions
                .clone()
                .filter(|&position| !brings_its_value(position));
            new.map(|position| TableRow {
                table: group.table,
                row: self.coming.rows[position],
            })
        });
        table_rows.collect()
    }
}
