//! What the moves mean for a single row.

use super::{Group, RowMoves, Side};
use crate::snapshot::restore::Spot;

impl Side {
    fn group_of(&self, position: usize) -> Option<&Group> {
        self.groups.get(
            self.groups
                .partition_point(|group| group.positions.end <= position),
        )
    }
}

impl RowMoves {
    /// Where the entity of a row is afterwards, if anywhere.
    pub fn destination(&self, from: Spot) -> Option<Spot> {
        let group = self
            .leaving
            .groups
            .iter()
            .find(|group| group.table == from.table);
        let leaving = group.and_then(|group| {
            Some(
                group.positions.start
                    + self.leaving.rows[group.positions.clone()]
                        .binary_search(&from.row)
                        .ok()?,
            )
        });
        let Some(leaving) = leaving else {
            return Some(from);
        };
        let coming = self
            .origins
            .iter()
            .position(|&origin| origin as usize == leaving)?;
        Some(Spot {
            table: self.coming.group_of(coming)?.table,
            row: self.coming.rows[coming],
        })
    }

    /// The rows that get a new value of some column, in the order in which those are stored.
    ///
    /// `takes_part` is given a table and whether its plain columns are moved, and says whether it has that column to move.
    pub fn arrivals(&self, takes_part: impl Fn(u32, bool) -> bool) -> Vec<Spot> {
        let takes_part = |group: &Group| takes_part(group.table, group.moves_plain);
        let brings_its_value = |position: usize| {
            self.leaving
                .group_of(self.origins[position] as usize)
                .is_some_and(takes_part)
        };
        let groups = self.coming.groups.iter().filter(|group| takes_part(group));
        let spots = groups.flat_map(|group| {
            let new = group
                .positions
                .clone()
                .filter(|&position| !brings_its_value(position));
            new.map(|position| Spot {
                table: group.table,
                row: self.coming.rows[position],
            })
        });
        spots.collect()
    }
}
