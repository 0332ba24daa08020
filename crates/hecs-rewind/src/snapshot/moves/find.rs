//! Finds the moves by comparing handles.

use ahash::AHashMap;

use super::{NOWHERE, RowMoves};
use crate::column::Rows;
use crate::snapshot::{ScannedArchetype, Snapshot};

/// In a table of this many rows the kernels patch plain columns faster than their rows can be moved, and in about as
/// many bytes. They are left to it, unless an entity comes from another table or goes to one, or the table is emptied.
const MANY_ROWS: usize = 256;

/// A table whose rows do not all hold the entities that they held.
pub(in crate::snapshot) struct Rearranged<'a> {
    pub table: u32,
    /// Its handles now.
    pub handles: &'a [u64],
    /// Whether its handles and plain columns take part in the moves.
    pub moves_plain: bool,
    /// The rows that differ, ascending.
    pub rows: Vec<u32>,
    old_len: usize,
}

impl<'a> Rearranged<'a> {
    /// `cleared` says that no row holds the entity that it held, whatever its handle.
    #[inline]
    pub fn of(
        table: u32,
        old: &Rows<u64>,
        archetype: Option<&'a ScannedArchetype>,
        cleared: bool,
    ) -> Option<Self> {
        let handles = archetype.map_or(&[][..], |seen| &seen.handles);
        let most = old.len().max(handles.len());
        let rows = match archetype {
            _ if most == 0 => return None,
            Some(seen) if !cleared => seen.differing_rows(old),
            _ => (0..most as u32).collect(),
        };
        if rows.is_empty() {
            return None;
        }
        Some(Self {
            table,
            handles,
            moves_plain: most < MANY_ROWS || handles.is_empty(),
            rows,
            old_len: old.len(),
        })
    }

    fn rows_below(&self, len: usize) -> &[u32] {
        &self.rows[..self.rows.partition_point(|&row| (row as usize) < len)]
    }

    fn leaving(&self) -> &[u32] {
        self.rows_below(self.old_len)
    }

    fn coming(&self) -> &[u32] {
        self.rows_below(self.handles.len())
    }
}

/// A leaving row: the position of its table among the rearranged ones, and its own among that table's leaving rows.
type Origin = (u32, u32);

/// For each table, the origin of each of its coming rows.
fn origins(
    snapshot: &Snapshot,
    tables: &[Rearranged<'_>],
    cleared: bool,
) -> Vec<Vec<Option<Origin>>> {
    let mut left: AHashMap<u64, Origin> = AHashMap::new();
    if !cleared {
        left.reserve(tables.iter().map(|table| table.leaving().len()).sum());
        for (at, table) in (0..).zip(tables) {
            let old = &snapshot.tables[table.table as usize].handles;
            left.extend(
                (0..)
                    .zip(table.leaving())
                    .map(|(position, &row)| (old[row as usize], (at, position))),
            );
        }
    }
    let of_table = |table: &Rearranged<'_>| {
        table
            .coming()
            .iter()
            .map(|&row| left.get(&table.handles[row as usize]).copied())
            .collect()
    };
    tables.iter().map(of_table).collect()
}

impl RowMoves {
    /// Also settles each table's `moves_plain`.
    pub fn find(snapshot: &Snapshot, tables: &mut [Rearranged<'_>], cleared: bool) -> Self {
        let origins = origins(snapshot, tables, cleared);
        for (to, origins) in origins.iter().enumerate() {
            for &(from, _) in origins
                .iter()
                .flatten()
                .filter(|(from, _)| *from as usize != to)
            {
                tables[from as usize].moves_plain = true;
                tables[to].moves_plain = true;
            }
        }
        let takes_part = |table: &Rearranged<'_>| {
            let columns = &snapshot.tables[table.table as usize].columns;
            table.moves_plain || columns.iter().any(|column| column.as_bytes().is_none())
        };

        let mut moves = Self::default();
        let mut first_leaving = Vec::with_capacity(tables.len());
        for table in &*tables {
            first_leaving.push(moves.leaving.rows.len() as u32);
            if takes_part(table) {
                moves
                    .leaving
                    .add(table.table, table.moves_plain, table.leaving());
            }
        }
        for (table, origins) in tables
            .iter()
            .zip(origins)
            .filter(|(table, _)| takes_part(table))
        {
            moves
                .coming
                .add(table.table, table.moves_plain, table.coming());
            let position = |(from, position): Origin| first_leaving[from as usize] + position;
            moves.origins.extend(
                origins
                    .into_iter()
                    .map(|origin| origin.map_or(NOWHERE, position)),
            );
        }
        moves
    }
}
