//! Moves one component of one entity through time, and copies nothing else.

use super::apply::DeltaMoves;
use super::{ColumnId, ColumnKind, Delta, ScriptSection, Snapshot, TableRow};
use crate::column::{AnyColumn, Rows};
use crate::rewind::{ChangeReader, Direction};

/// Tracks one entity's row and one of its values through deltas. A timeline uses it to read that value in many frames,
/// and falls back on a [`ComponentCopy`](super::ComponentCopy) if it loses track.
pub(crate) struct ValueTracker<'a> {
    /// Any snapshot of the history, for the layouts of its tables.
    layouts: &'a Snapshot,
    handle: u64,
    component: usize,
    /// The entity's row, or `None` while it is not alive.
    table_row: Option<TableRow>,
    /// One row, or none while it lacks the component.
    value: Box<dyn AnyColumn>,
    /// In a large table, a birth or death is stored as the XOR of two entities' handles and values. That cannot be read
    /// without the other entity.
    has_lost_track: bool,
}

impl<'a> ValueTracker<'a> {
    /// `source` gives the columns of the frame that it starts in, where the entity is at `table_row`. `value` is empty.
    pub fn new<'s>(
        layouts: &'a Snapshot,
        source: &dyn Fn(ColumnId) -> Option<&'s dyn AnyColumn>,
        (handle, table_row): (u64, Option<TableRow>),
        (component, value): (usize, Box<dyn AnyColumn>),
    ) -> Self {
        let mut follower = Self {
            layouts,
            handle,
            component,
            table_row,
            value,
            has_lost_track: false,
        };
        if let Some((id, row)) = follower.cell()
            && let Some(column) = source(id)
        {
            // Changes apply only to an exact copy, which a hand-written `Clone` may not give.
            follower.value.copy_row(column, row as usize);
        }
        follower
    }

    /// The value, in a column that is empty if there is none. `None` once it has lost track.
    pub fn value(&self) -> Option<&dyn AnyColumn> {
        (!self.has_lost_track).then_some(&*self.value)
    }

    /// The component's column in a table, if that has one.
    fn column_in(&self, table: u32) -> Option<ColumnId> {
        let column = self.layouts.tables[table as usize]
            .layout
            .components
            .binary_search(&self.component)
            .ok()? as u32;
        Some(ColumnId::Column { table, column })
    }

    /// The column and the row of the value, if the entity is alive and has the component.
    fn cell(&self) -> Option<(ColumnId, u32)> {
        let table_row = self.table_row?;
        Some((self.column_in(table_row.table)?, table_row.row))
    }

    /// Moves on through consecutive deltas.
    pub fn apply(&mut self, deltas: &[&Delta], direction: Direction) {
        for delta in deltas {
            self.has_lost_track = self.has_lost_track || self.may_be_patched_over(delta);
            if self.has_lost_track {
                return;
            }
            let input = &mut ChangeReader::new(&delta.script, &delta.clones, direction);
            let (mut moves, section) = DeltaMoves::read(input);
            // Changes go by the rows of the later frame, as in `Snapshot::apply`.
            if direction == Direction::Forward {
                self.follow_moves(&mut moves);
            }
            self.change_value(delta, input, section);
            if direction == Direction::Back {
                self.follow_moves(&mut moves);
            }
        }
    }

    /// Whether the delta may bring or take the entity by patching a table's handles, and not by a move.
    fn may_be_patched_over(&self, delta: &Delta) -> bool {
        delta.plain.iter().any(|(id, change)| {
            let ColumnId::Handles { table } = *id else {
                return false;
            };
            // An entity that is not alive could appear in any row.
            let Some(table_row) = self.table_row else {
                return true;
            };
            if table != table_row.table {
                return false;
            }
            // Applied to zeros, the patch gives the XOR of the row's two handles.
            let mut xor = [0; size_of::<u64>()];
            let offset = table_row.row as usize * xor.len();
            delta.patches.apply_within(change.span, offset, &mut xor);
            xor != [0; _]
        })
    }

    /// Follows the entity to its next row, and drops or reads the value if it loses or gains the component.
    fn follow_moves(&mut self, delta_moves: &mut DeltaMoves<'_>) {
        self.table_row = self
            .table_row
            .and_then(|table_row| delta_moves.moves.destination(table_row));
        if self.table_row.is_none() {
            self.value.truncate(0);
            // Even one that has just left can be among the new: after a clear, all entities leave and come anew.
            self.table_row = self.find_among_new(delta_moves);
        }
        if self.cell().is_none() {
            self.value.truncate(0);
        } else if self.value.len() == 0 {
            self.read_new_value(delta_moves);
        }
    }

    /// The entity's row, if it is one of those that the moves bring.
    fn find_among_new(&self, delta_moves: &mut DeltaMoves<'_>) -> Option<TableRow> {
        let DeltaMoves { moves, new_values } = delta_moves;
        let arrivals = moves.arrivals(|_, moves_plain| moves_plain);
        let mut handles = Rows::<u64>::default();
        new_values.read(ColumnKind::Handles, arrivals.len(), &mut handles);
        let at = handles.iter().position(|&handle| handle == self.handle)?;
        Some(arrivals[at])
    }

    /// Reads the value that the moves bring for the entity's row.
    fn read_new_value(&mut self, delta_moves: &mut DeltaMoves<'_>) {
        let DeltaMoves { moves, new_values } = delta_moves;
        let is_plain = self.value.as_bytes().is_some();
        let arrivals = moves.arrivals(|table, moves_plain| {
            self.column_in(table).is_some() && (moves_plain || !is_plain)
        });
        let at = arrivals
            .iter()
            .position(|&table_row| Some(table_row) == self.table_row)
            .expect("a value that was not brought along is new");
        // Values can only be read in order, so those before it are read too.
        let mut values = self.value.empty();
        let kind = ColumnKind::Component(self.component as u32);
        new_values.read(kind, at + 1, &mut *values);
        self.value.copy_row(&*values, at);
    }

    /// Applies the delta's change to the value, if it has one. `section` is the one that `input` is in.
    fn change_value(
        &mut self,
        delta: &Delta,
        input: &mut ChangeReader<'_>,
        mut section: Option<ScriptSection>,
    ) {
        let Some((id, row)) = self.cell() else {
            return;
        };
        // A large plain column has a patch, and no section in the script.
        let patch = delta.plain.iter().find(|(patched, _)| *patched == id);
        if let Some(((_, change), bytes)) = patch.zip(self.value.as_bytes_mut()) {
            let offset = row as usize * bytes.len();
            delta.patches.apply_within(change.span, offset, bytes);
            return;
        }
        while section.is_some_and(|section| section != ScriptSection::Rows(id)) {
            section = input.next_section().map(ScriptSection::from_key);
        }
        match self.value.as_bytes_mut() {
            _ if section.is_none() => {}
            // The items of a small plain column are blocks of bytes. Those of any other column are its rows.
            Some(bytes) => input
                .script
                .blocks_within(row as usize * bytes.len(), bytes),
            None if input.script.skip_to_item(row) => self.value.apply_item(input),
            None => {}
        }
    }
}
