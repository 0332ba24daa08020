//! Moves one component of one entity through time, and copies nothing else.

use super::apply::Structure;
use super::restore::Spot;
use super::{ColumnId, ColumnKind, Delta, ScriptSection, Snapshot};
use crate::column::{Column, Rows};
use crate::rewind::{ChangeReader, Direction, ValueReader};

pub(crate) struct Follower<'a> {
    /// Any snapshot of the history, for the layouts of its tables.
    layouts: &'a Snapshot,
    handle: u64,
    component: usize,
    /// Nothing while the entity is not alive.
    spot: Option<Spot>,
    /// One row, or none while it lacks the component.
    value: Box<dyn Column>,
    /// In a large table, a birth or death is stored as the XOR of two entities' handles and values. That cannot be read
    /// without the other entity.
    has_lost_track: bool,
}

impl<'a> Follower<'a> {
    /// `source` gives the columns of the frame that it starts in, where the entity is at `spot`. `value` is empty.
    pub fn new<'s>(
        layouts: &'a Snapshot,
        source: &dyn Fn(ColumnId) -> Option<&'s dyn Column>,
        (handle, spot): (u64, Option<Spot>),
        (component, value): (usize, Box<dyn Column>),
    ) -> Self {
        let mut follower = Self {
            layouts,
            handle,
            component,
            spot,
            value,
            has_lost_track: false,
        };
        if let Some((column, row)) = follower
            .cell()
            .and_then(|(target, row)| Some((source(target)?, row as usize)))
        {
            // Changes apply only to an exact copy, which a hand-written `Clone` may not give.
            follower.value.copy_row(column, row);
        }
        follower
    }

    /// The value, in a column that is empty if there is none. Nothing if it cannot tell.
    pub fn value(&self) -> Option<&dyn Column> {
        (!self.has_lost_track).then_some(&*self.value)
    }

    fn column_in(&self, table: u32) -> Option<ColumnId> {
        let column = self.layouts.tables[table as usize]
            .layout
            .components
            .binary_search(&self.component)
            .ok()? as u32;
        Some(ColumnId::Column { table, column })
    }

    fn cell(&self) -> Option<(ColumnId, u32)> {
        let spot = self.spot?;
        Some((self.column_in(spot.table)?, spot.row))
    }

    pub fn apply(&mut self, deltas: &[&Delta], direction: Direction) {
        for delta in deltas {
            self.has_lost_track = self.has_lost_track || self.may_be_patched_over(delta);
            if self.has_lost_track {
                return;
            }
            let input = &mut ChangeReader::new(&delta.script, &delta.clones, direction);
            let (mut structure, first_rows) = Structure::read(input);
            if direction == Direction::Forward {
                self.follow_moves(&mut structure);
            }
            self.change_value(delta, input, first_rows);
            if direction == Direction::Back {
                self.follow_moves(&mut structure);
            }
        }
    }

    fn may_be_patched_over(&self, delta: &Delta) -> bool {
        delta
            .plain
            .iter()
            .any(|(target, change)| match (*target, self.spot) {
                (ColumnId::Handles { .. }, None) => true,
                (ColumnId::Handles { table }, Some(spot)) if table == spot.table => {
                    let mut xor = [0; size_of::<u64>()];
                    delta.patches.apply_within(
                        change.span,
                        spot.row as usize * xor.len(),
                        &mut xor,
                    );
                    xor != [0; _]
                }
                _ => false,
            })
    }

    fn follow_moves(&mut self, structure: &mut Structure<'_>) {
        self.spot = self.spot.and_then(|spot| structure.moves.destination(spot));
        if self.spot.is_none() {
            self.value.truncate(0);
            // After a clear, all entities leave and come anew.
            let (arrivals, mut handles) = (
                structure.moves.arrivals(|_, moves_plain| moves_plain),
                Rows::<u64>::default(),
            );
            read_new(structure, ColumnKind::Handles, arrivals.len(), &mut handles);
            self.spot = handles
                .iter()
                .position(|it| *it == self.handle)
                .map(|at| arrivals[at]);
        }
        if self.cell().is_none() {
            self.value.truncate(0);
        } else if self.value.len() == 0 {
            let is_plain = self.value.as_bytes().is_some();
            let arrivals = structure.moves.arrivals(|table, moves_plain| {
                self.column_in(table).is_some() && (moves_plain || !is_plain)
            });
            let at = arrivals
                .iter()
                .position(|it| Some(*it) == self.spot)
                .expect("a value that was not brought along is new");
            let mut values = self.value.empty();
            read_new(
                structure,
                ColumnKind::Component(self.component as u32),
                at + 1,
                &mut *values,
            );
            self.value.copy_row(&*values, at);
        }
    }

    fn change_value(
        &mut self,
        delta: &Delta,
        input: &mut ChangeReader<'_>,
        mut section: Option<ScriptSection>,
    ) {
        let Some((target, row)) = self.cell() else {
            return;
        };
        let patch = delta.plain.iter().find(|(patched, _)| *patched == target);
        if let Some(((_, change), bytes)) = patch.zip(self.value.as_bytes_mut()) {
            return delta
                .patches
                .apply_within(change.span, row as usize * bytes.len(), bytes);
        }
        while section.is_some_and(|it| it != ScriptSection::Rows(target)) {
            section = input.next_section().map(ScriptSection::from_key);
        }
        match self.value.as_bytes_mut() {
            _ if section.is_none() => {}
            Some(bytes) => input
                .script
                .blocks_within(row as usize * bytes.len(), bytes),
            None if input.script.skip_to_item(row) => self.value.apply_item(input),
            None => {}
        }
    }
}

/// Reads the first of the values that come with the moves. Values that take no bytes, such as markers, leave no section.
fn read_new(
    structure: &mut Structure<'_>,
    content: ColumnKind,
    count: usize,
    into: &mut dyn Column,
) {
    match structure.coming.iter_mut().find(|(it, _)| *it == content) {
        Some((_, values)) => into.read_whole(count, values),
        None => into.read_whole(count, &mut ValueReader::empty()),
    }
}
