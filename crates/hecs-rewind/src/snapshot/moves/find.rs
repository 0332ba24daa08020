//! Finds the moves by comparing handles.

use ahash::AHashMap;

use super::{NOWHERE, RowMoves};
use crate::column::Rows;
use crate::snapshot::{ScannedArchetype, Snapshot};

/// In a table of this many rows the kernels patch plain columns faster than their rows can be moved, and in about as
/// many bytes. So such columns take no part in the moves, unless an entity comes from another table or goes to one, or
/// the table is emptied.
const MANY_ROWS: usize = 256;

/// What it means if the snapshot and the world have the same handle.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::snapshot) enum EqualHandles {
    /// They mean one entity, as is usual.
    SameEntity,
    /// The world was cleared, so the handle has been reused for another entity.
    Reused,
}

/// A table whose rows do not all hold the entities that they held.
pub(in crate::snapshot) struct RearrangedTable<'a> {
    pub table: u32,
    /// Its handles now.
    pub handles: &'a [u64],
    /// Whether its handles and plain columns take part in the moves.
    pub moves_plain: bool,
    /// The rows that differ, ascending.
    pub rows: Vec<u32>,
    old_len: usize,
}

impl<'a> RearrangedTable<'a> {
    /// Compares a table's `old` handles with its archetype, if the world still has that. Gives nothing if they agree.
    #[inline]
    pub fn of(
        table: u32,
        old: &Rows<u64>,
        archetype: Option<&'a ScannedArchetype>,
        equal_handles: EqualHandles,
    ) -> Option<Self> {
        let handles = archetype.map_or(&[][..], |scanned| &scanned.handles);
        let longer_len = old.len().max(handles.len());
        let rows = match archetype {
            _ if longer_len == 0 => return None,
            Some(scanned) if equal_handles == EqualHandles::SameEntity => {
                scanned.differing_rows(old)
            }
            _ => (0..longer_len as u32).collect(),
        };
        if rows.is_empty() {
            return None;
        }
        Some(Self {
            table,
            handles,
            moves_plain: longer_len < MANY_ROWS || handles.is_empty(),
            rows,
            old_len: old.len(),
        })
    }

    fn rows_below(&self, len: usize) -> &[u32] {
        &self.rows[..self.rows.partition_point(|&row| (row as usize) < len)]
    }

    /// The differing rows that the table had.
    fn leaving(&self) -> &[u32] {
        self.rows_below(self.old_len)
    }

    /// The differing rows that the table has now.
    fn coming(&self) -> &[u32] {
        self.rows_below(self.handles.len())
    }
}

/// Where a coming row's entity was before.
#[derive(Clone, Copy)]
struct Origin {
    /// An index into the rearranged tables.
    table: u32,
    /// An index into that table's leaving rows.
    leaving: u32,
}

/// For each table, the origin of each of its coming rows. A new entity has none.
fn origins(
    snapshot: &Snapshot,
    tables: &[RearrangedTable<'_>],
    equal_handles: EqualHandles,
) -> Vec<Vec<Option<Origin>>> {
    let mut left: AHashMap<u64, Origin> = AHashMap::new();
    // After a clear the map stays empty, so that every entity counts as new.
    if equal_handles == EqualHandles::SameEntity {
        left.reserve(tables.iter().map(|table| table.leaving().len()).sum());
        for (at, table) in (0..).zip(tables) {
            let old = &snapshot.tables[table.table as usize].handles;
            let rows = (0..).zip(table.leaving());
            left.extend(
                rows.map(|(leaving, &row)| (old[row as usize], Origin { table: at, leaving })),
            );
        }
    }
    let of_table = |table: &RearrangedTable<'_>| {
        table
            .coming()
            .iter()
            .map(|&row| left.get(&table.handles[row as usize]).copied())
            .collect()
    };
    tables.iter().map(of_table).collect()
}

impl RowMoves {
    /// Finds the moves, and sets `moves_plain` for each table that an entity leaves for another, or enters from one.
    pub fn find(
        snapshot: &Snapshot,
        tables: &mut [RearrangedTable<'_>],
        equal_handles: EqualHandles,
    ) -> Self {
        let origins = origins(snapshot, tables, equal_handles);
        // A patch cannot take a value from one table to another.
        for (to, origins) in origins.iter().enumerate() {
            for origin in origins.iter().flatten() {
                let from = origin.table as usize;
                if from != to {
                    tables[from].moves_plain = true;
                    tables[to].moves_plain = true;
                }
            }
        }
        // A table whose columns are all patched has nothing to move.
        let takes_part = |table: &RearrangedTable<'_>| {
            let columns = &snapshot.tables[table.table as usize].columns;
            table.moves_plain || columns.iter().any(|column| column.as_bytes().is_none())
        };

        let mut moves = Self::default();
        // For each table, the position of its first leaving row.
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
            let position = |origin: Origin| first_leaving[origin.table as usize] + origin.leaving;
            moves.origins.extend(
                origins
                    .into_iter()
                    .map(|origin| origin.map_or(NOWHERE, position)),
            );
        }
        moves
    }
}
