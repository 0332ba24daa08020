//! The rows that come, go or move from one frame to the next.
//!
//! Moves are made before values are compared. So an entity that gains or loses a component costs its move and that
//! one component, and the row that hecs swaps into its place costs only a move.
//!
//! A row whose entity changes is *leaving* in the earlier frame and *coming* in the later one. Within this module a
//! *position* is an index into the list of all leaving rows, or of all coming ones.
//!
//! It uses the rest of `snapshot`, `column` and `rewind`. It changes only a snapshot, sees no world, and does no I/O.
//! Of the game's code it runs `Drop` for the values that go, and `Clone` where a column is shared.

mod apply;
mod find;
mod one_row;

use std::ops::Range;

pub(super) use apply::ValueExchange;
pub(super) use find::{EqualHandles, RearrangedTable};

use crate::rewind::{ValueReader, ValueWriter};

/// In place of a position or a row: there is none. It is the origin of an entity that is new.
const NOWHERE: u32 = u32::MAX;

/// All rows whose entity changes between two frames. A record [finds](Self::find) and writes them, and a seek reads
/// them.
#[derive(Default)]
pub(super) struct RowMoves {
    leaving: Side,
    coming: Side,
    /// For each of the coming rows, the position of its entity among the leaving ones, or [`NOWHERE`].
    origins: Vec<u32>,
}

/// All the leaving rows, or all the coming ones, table after table.
#[derive(Default)]
struct Side {
    groups: Vec<TableRows>,
    /// Ascending within each group. They include all rows that the table has only on this side.
    rows: Vec<u32>,
}

/// The rows that one table has in a [`Side`].
struct TableRows {
    table: u32,
    /// Whether the handles and the plain columns take part. Otherwise the kernels patch them.
    moves_plain: bool,
    /// Within the side's rows.
    positions: Range<usize>,
}

impl Side {
    fn add(&mut self, table: u32, moves_plain: bool, rows: &[u32]) {
        if !rows.is_empty() {
            let positions = self.rows.len()..self.rows.len() + rows.len();
            self.groups.push(TableRows {
                table,
                moves_plain,
                positions,
            });
            self.rows.extend_from_slice(rows);
        }
    }

    fn write(&self, out: &mut ValueWriter) {
        out.count(self.groups.len());
        for group in &self.groups {
            out.count(group.table as usize);
            // The flag shares a number with the length, and each row is stored as its distance from the last.
            out.count(group.positions.len() << 1 | usize::from(group.moves_plain));
            let mut last = 0;
            for &row in &self.rows[group.positions.clone()] {
                out.count((row - last) as usize);
                last = row;
            }
        }
    }

    fn read(input: &mut ValueReader<'_>) -> Self {
        let mut side = Self::default();
        for _ in 0..input.count() {
            let table = input.count() as u32;
            let len_and_flag = input.count();
            let positions = side.rows.len()..side.rows.len() + (len_and_flag >> 1);
            let mut row = 0;
            for _ in positions.clone() {
                row += input.count() as u32;
                side.rows.push(row);
            }
            side.groups.push(TableRows {
                table,
                moves_plain: len_and_flag & 1 == 1,
                positions,
            });
        }
        side
    }
}

impl RowMoves {
    pub fn is_empty(&self) -> bool {
        self.leaving.groups.is_empty() && self.coming.groups.is_empty()
    }

    pub fn write(&self, out: &mut ValueWriter) {
        self.leaving.write(out);
        self.coming.write(out);
        // Adding one makes `NOWHERE` the smallest number.
        for origin in &self.origins {
            out.count(origin.wrapping_add(1) as usize);
        }
    }

    pub fn read(input: &mut ValueReader<'_>) -> Self {
        let leaving = Side::read(input);
        let coming = Side::read(input);
        let origins = coming
            .rows
            .iter()
            .map(|_| (input.count() as u32).wrapping_sub(1))
            .collect();
        Self {
            leaving,
            coming,
            origins,
        }
    }

    /// The moves that lead back.
    pub fn reversed(self) -> Self {
        let mut origins = vec![NOWHERE; self.leaving.rows.len()];
        for (position, &origin) in (0..).zip(&self.origins) {
            if origin != NOWHERE {
                origins[origin as usize] = position;
            }
        }
        Self {
            leaving: self.coming,
            coming: self.leaving,
            origins,
        }
    }

    /// The tables whose plain columns take part. One may be named twice.
    pub fn plain_tables(&self) -> impl Iterator<Item = u32> {
        let groups = self.leaving.groups.iter().chain(&self.coming.groups);
        groups
            .filter(|group| group.moves_plain)
            .map(|group| group.table)
    }
}
