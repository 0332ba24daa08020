//! Moves a snapshot's rows, one component at a time.
//!
//! The leaving values of a component are lifted out of their tables into one list, the *transit*. Those that have a
//! place to go to are put there. The others have gone, and the places that are left get new values.

use super::{NOWHERE, RowMoves, TableRows};
use crate::column::{AnyColumn, RowTransfer};
use crate::snapshot::{ColumnId, ColumnKind, Snapshot, TableRow};

/// The values of one component that go and come. A record writes both down, and a seek reads those that come.
pub(in crate::snapshot) struct ValueExchange<'a> {
    pub kind: ColumnKind,
    /// The new values are to be added at its end.
    pub transit: &'a mut dyn AnyColumn,
    /// The rows of `transit` that have gone.
    pub gone: &'a [u32],
    /// Where each new value goes.
    pub new: &'a [TableRow],
}

/// A column that loses rows, or one that gains them. A column that does both has two of these.
#[derive(Clone, Copy)]
struct MovedColumn<'a> {
    kind: ColumnKind,
    id: ColumnId,
    is_coming: bool,
    group: &'a TableRows,
}

/// Working lists, which each kind of column uses in turn.
#[derive(Default)]
struct Buffers {
    /// For each leaving row, the row of the transit to which its value was lifted, until that is claimed.
    lifted_to: Vec<u32>,
    /// For each coming value in turn, its row of the transit.
    claims: Vec<u32>,
    /// See [`ValueExchange`].
    gone: Vec<u32>,
    new: Vec<TableRow>,
    transfers: Vec<RowTransfer>,
}

impl RowMoves {
    /// Moves the rows of the `wanted` kinds of column. For each kind that loses or gains values, `exchange` must add
    /// the new ones.
    pub fn apply(
        &self,
        snapshot: &mut Snapshot,
        wanted: &dyn Fn(ColumnKind) -> bool,
        exchange: &mut dyn FnMut(ValueExchange<'_>),
    ) {
        let mut columns = self.moved_columns(snapshot);
        columns.retain(|moved| wanted(moved.kind));
        // The sort is stable, so within each kind the leaving columns stay before the coming ones.
        columns.sort_by_key(|moved| moved.kind);
        let mut buffers = Buffers {
            lifted_to: vec![NOWHERE; self.leaving.rows.len()],
            ..Buffers::default()
        };
        for of_kind in columns.chunk_by(|a, b| a.kind == b.kind) {
            let (leaving, coming) =
                of_kind.split_at(of_kind.partition_point(|moved| !moved.is_coming));
            let mut transit = snapshot.column(of_kind[0].id).empty();
            self.lift(leaving, snapshot, &mut *transit, &mut buffers);
            self.claim(leaving, coming, transit.len(), &mut buffers);
            if !buffers.gone.is_empty() || !buffers.new.is_empty() {
                let Buffers { gone, new, .. } = &buffers;
                exchange(ValueExchange {
                    kind: of_kind[0].kind,
                    transit: &mut *transit,
                    gone,
                    new,
                });
            }
            self.put(coming, snapshot, &mut *transit, &mut buffers);
            // Only now, since a column that has lost rows has often gained as many.
            for moved in leaving {
                snapshot.column_mut(moved.id).trim();
            }
        }
    }

    /// All columns that are moved: first those that lose rows, and then those that gain them.
    fn moved_columns(&self, snapshot: &Snapshot) -> Vec<MovedColumn<'_>> {
        let mut columns = Vec::new();
        for (side, is_coming) in [(&self.leaving, false), (&self.coming, true)] {
            for group in &side.groups {
                let table = group.table;
                let width = snapshot.tables[table as usize].columns.len() as u32;
                let ids = (0..width)
                    .map(|column| ColumnId::Column { table, column })
                    .chain([ColumnId::Handles { table }]);
                let is_moved =
                    |&id: &ColumnId| group.moves_plain || snapshot.column(id).as_bytes().is_none();
                for id in ids.filter(is_moved) {
                    let kind = snapshot.content_of(id).expect("it is a column of a table");
                    columns.push(MovedColumn {
                        kind,
                        id,
                        is_coming,
                        group,
                    });
                }
            }
        }
        columns
    }

    /// Takes the leaving rows into the transit, last first. Each leaves its place to the table's last row, which
    /// [`put`](Self::put) undoes.
    fn lift(
        &self,
        leaving: &[MovedColumn<'_>],
        snapshot: &mut Snapshot,
        transit: &mut dyn AnyColumn,
        buffers: &mut Buffers,
    ) {
        transit.reserve(
            leaving
                .iter()
                .map(|moved| moved.group.positions.len())
                .sum(),
        );
        for moved in leaving {
            buffers.transfers.clear();
            for (to, position) in (transit.len() as u32..).zip(moved.group.positions.clone().rev())
            {
                buffers.transfers.push(RowTransfer {
                    from: self.leaving.rows[position],
                    to,
                });
                buffers.lifted_to[position] = to;
            }
            transit.take_from(snapshot.column_mut(moved.id), &buffers.transfers);
        }
    }

    /// Gives each coming row its entity's value, or a new one if the entity had none. What is not claimed has gone.
    fn claim(
        &self,
        leaving: &[MovedColumn<'_>],
        coming: &[MovedColumn<'_>],
        lifted: usize,
        buffers: &mut Buffers,
    ) {
        let Buffers {
            lifted_to,
            claims,
            gone,
            new,
            ..
        } = buffers;
        // Finds nothing for a new entity, whose origin is `NOWHERE`, or for one whose old table lacks this column.
        let mut take = |position: usize| {
            let row = std::mem::replace(lifted_to.get_mut(position)?, NOWHERE);
            (row != NOWHERE).then_some(row)
        };
        claims.clear();
        new.clear();
        for moved in coming {
            for position in moved.group.positions.clone() {
                let claim = take(self.origins[position] as usize).unwrap_or_else(|| {
                    new.push(TableRow {
                        table: moved.group.table,
                        row: self.coming.rows[position],
                    });
                    // The new values will follow the lifted ones in the transit.
                    (lifted + new.len() - 1) as u32
                });
                claims.push(claim);
            }
        }
        gone.clear();
        gone.extend(
            leaving
                .iter()
                .flat_map(|moved| moved.group.positions.clone())
                .filter_map(take),
        );
    }

    /// Moves the claimed values from the transit to their rows. The values that have gone stay behind in it.
    fn put(
        &self,
        coming: &[MovedColumn<'_>],
        snapshot: &mut Snapshot,
        transit: &mut dyn AnyColumn,
        buffers: &mut Buffers,
    ) {
        // Each value that is taken leaves its place to the transit's last. These two follow where each value is.
        let mut value_in: Vec<u32> = (0..transit.len() as u32).collect();
        let mut place_of = value_in.clone();
        let mut claims = buffers.claims.iter();
        for moved in coming {
            buffers.transfers.clear();
            for (&to, &value) in self.coming.rows[moved.group.positions.clone()]
                .iter()
                .zip(&mut claims)
            {
                let from = place_of[value as usize];
                let last = *value_in.last().expect("the value is in transit");
                value_in.swap_remove(from as usize);
                place_of[last as usize] = from;
                buffers.transfers.push(RowTransfer { from, to });
            }
            snapshot
                .column_mut(moved.id)
                .take_from(transit, &buffers.transfers);
        }
    }
}
