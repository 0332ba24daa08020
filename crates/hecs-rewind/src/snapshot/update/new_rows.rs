//! Makes a record's moves in the snapshot, and fills the rows that they leave open with values from the world.

use hecs::Archetype;

use crate::Registry;
use crate::column::{AnyColumn, Output};
use crate::rewind::ValueWriter;
use crate::snapshot::moves::{RowMoves, ValueExchange};
use crate::snapshot::{ColumnKind, ScriptSection, Snapshot, WorldScan};

/// The world's handles and values, which new rows are read from.
pub(super) struct LiveValues<'a> {
    pub registry: &'a Registry,
    pub scan: &'a WorldScan,
    /// The table of each archetype.
    pub order: &'a [u32],
    pub archetypes: Vec<&'a Archetype>,
}

impl LiveValues<'_> {
    /// Makes the moves, and writes them to the script with the values that go and come.
    /// [`DeltaMoves::read`](crate::snapshot::apply::DeltaMoves::read) reads that back.
    pub fn record_moves(&self, moves: &RowMoves, snapshot: &mut Snapshot, out: &mut Output) {
        let out = &mut out.fields;
        let mut position_of = vec![0; snapshot.tables.len()];
        for (position, &table) in self.order.iter().enumerate() {
            position_of[table as usize] = position;
        }
        out.section(ScriptSection::RowMoves.key());
        out.data(&mut |out| moves.write(out));
        let mut write_values = |exchange: ValueExchange<'_>| {
            let ValueExchange {
                kind,
                transit,
                gone,
                new,
            } = exchange;
            // A seek back needs the values that went, and a seek forward those that came.
            out.section(ScriptSection::Whole(kind).key());
            out.data(&mut |out| transit.write_whole(gone, out));
            transit.reserve(new.len());
            out.data(&mut |out| {
                for of_table in new.chunk_by(|a, b| a.table == b.table) {
                    let position = position_of[of_table[0].table as usize];
                    let rows: Vec<u32> = of_table.iter().map(|table_row| table_row.row).collect();
                    self.take_in(kind, position, &rows, transit, out);
                }
            });
        };
        moves.apply(snapshot, &|_| true, &mut write_values);
    }

    /// Appends some rows of the archetype at `position` to `transit`, and writes them whole.
    fn take_in(
        &self,
        kind: ColumnKind,
        position: usize,
        rows: &[u32],
        transit: &mut dyn AnyColumn,
        out: &mut ValueWriter,
    ) {
        match kind {
            ColumnKind::Handles => transit
                .rows_mut()
                .take_in(self.scan.of(position), rows, out),
            ColumnKind::Component(at) => {
                let access = &self.registry.components()[at as usize].access;
                access.take_in(self.archetypes[position], rows, transit, out);
            }
        }
    }
}
