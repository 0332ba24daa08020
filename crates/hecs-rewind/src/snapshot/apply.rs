//! Moves a snapshot through time, by applying deltas to it.

use ahash::AHashSet;
use hecs_rewind_delta::Patches;

use super::moves::{RowMoves, ValueExchange};
use super::{ColumnId, ColumnKind, Delta, ScriptSection, Snapshot};
use crate::column::{AnyColumn, PlainChange};
use crate::rewind::{ChangeReader, Direction, ValueReader};

impl Snapshot {
    /// Applies deltas one after another. With `only`, it moves nothing but the handles and that component.
    pub fn apply(&mut self, deltas: &[&Delta], direction: Direction, only: Option<usize>) {
        let mut applier = DeltaApplier::new(self, direction, only);
        for delta in deltas {
            let mut input = ChangeReader::new(&delta.script, &delta.clones, direction);
            applier.apply(delta, &mut input);
        }
        applier.flush_patches();
    }

    /// Applies one delta forward, and returns what each word of its script became. Packing needs those values.
    pub fn advance(&mut self, delta: &Delta) -> Vec<u32> {
        let mut input = ChangeReader::new(&delta.script, &delta.clones, Direction::Forward);
        input.script.note_values();
        let mut applier = DeltaApplier::new(self, Direction::Forward, None);
        applier.apply(delta, &mut input);
        applier.flush_patches();
        input.script.into_values()
    }
}

/// The moves of one delta and the values that come with them, both for the direction in which it is read.
#[derive(Default)]
pub(super) struct DeltaMoves<'d> {
    pub moves: RowMoves,
    pub new_values: NewValues<'d>,
}

/// A reader of the values that come with a delta's moves, for each kind of column, ascending.
#[derive(Default)]
pub(super) struct NewValues<'d>(Vec<(ColumnKind, ValueReader<'d>)>);

impl NewValues<'_> {
    /// Appends the next `count` values of one kind to a column.
    pub fn read(&mut self, kind: ColumnKind, count: usize, into: &mut dyn AnyColumn) {
        match self.0.binary_search_by_key(&kind, |(kind, _)| *kind) {
            Ok(at) => into.read_whole(count, &mut self.0[at].1),
            // Values that take no bytes, such as markers, leave no section.
            Err(_) => into.read_whole(count, &mut ValueReader::empty()),
        }
    }
}

impl<'d> DeltaMoves<'d> {
    /// Reads the sections that a script starts with. Also returns the section after them, which `input` has entered.
    pub fn read(input: &mut ChangeReader<'d>) -> (Self, Option<ScriptSection>) {
        let is_back = input.direction == Direction::Back;
        let mut found = Self::default();
        loop {
            match input.next_section().map(ScriptSection::from_key) {
                Some(ScriptSection::RowMoves) => {
                    input.script.next_item();
                    let moves = RowMoves::read(&mut input.data());
                    found.moves = if is_back { moves.reversed() } else { moves };
                }
                Some(ScriptSection::Whole(kind)) => {
                    input.script.next_item();
                    let gone = input.data();
                    let new = input.data();
                    // Going back, the values that went are the ones that come.
                    let coming = if is_back { gone } else { new };
                    found.new_values.0.push((kind, coming));
                }
                other => return (found, other),
            }
        }
    }
}

/// Applies consecutive deltas to a snapshot, which is complete only after [`flush_patches`](Self::flush_patches).
struct DeltaApplier<'s, 'd> {
    snapshot: &'s mut Snapshot,
    direction: Direction,
    /// The one component to move, or `None` for everything.
    only: Option<usize>,
    /// The patches of large plain columns wait, so that each column goes through the cache once for many frames.
    waiting: Vec<(ColumnId, PlainChange, &'d Patches)>,
    /// The columns of the first `indexed` of those. It is filled on demand, since many seeks never ask.
    waiting_columns: AHashSet<ColumnId>,
    indexed: usize,
}

/// Whether a column is moved. One that belongs to no table has no `kind`.
fn is_wanted(only: Option<usize>, kind: Option<ColumnKind>) -> bool {
    only.is_none_or(|only| {
        kind == Some(ColumnKind::Handles) || kind == Some(ColumnKind::Component(only as u32))
    })
}

impl<'s, 'd> DeltaApplier<'s, 'd> {
    fn new(snapshot: &'s mut Snapshot, direction: Direction, only: Option<usize>) -> Self {
        Self {
            snapshot,
            direction,
            only,
            waiting: Vec::new(),
            waiting_columns: AHashSet::new(),
            indexed: 0,
        }
    }

    fn wants(&self, id: ColumnId) -> bool {
        self.only.is_none() || is_wanted(self.only, self.snapshot.content_of(id))
    }

    /// `input` stands at the start of the delta's script.
    fn apply(&mut self, delta: &'d Delta, input: &mut ChangeReader<'d>) {
        let (mut moves, mut section) = DeltaMoves::read(input);
        // Changes within rows go by the rows of the later frame. So they come after the moves, and are undone before
        // them.
        if self.direction == Direction::Forward {
            self.move_rows(&mut moves);
        }
        while let Some(ScriptSection::Rows(id)) = section {
            if self.wants(id) {
                self.catch_up(id);
                self.snapshot.column_mut(id).apply(input);
            }
            section = input.next_section().map(ScriptSection::from_key);
        }
        for &(id, change) in &delta.plain {
            if self.wants(id) {
                self.waiting.push((id, change, &delta.patches));
            }
        }
        if self.direction == Direction::Back {
            self.move_rows(&mut moves);
        }
    }

    fn move_rows(&mut self, delta_moves: &mut DeltaMoves<'d>) {
        let DeltaMoves { moves, new_values } = delta_moves;
        if moves.is_empty() {
            return;
        }
        // A patch goes by row, so it cannot wait while its column's rows move.
        for table in moves.plain_tables() {
            self.catch_up(ColumnId::Handles { table });
            for column in 0..self.snapshot.tables[table as usize].columns.len() as u32 {
                self.catch_up(ColumnId::Column { table, column });
            }
        }
        let only = self.only;
        let mut read_new = |exchange: ValueExchange<'_>| {
            new_values.read(exchange.kind, exchange.new.len(), exchange.transit);
        };
        moves.apply(
            self.snapshot,
            &|kind| is_wanted(only, Some(kind)),
            &mut read_new,
        );
    }

    /// Applies the waiting patches if any is for this column, which is about to be changed in another way.
    fn catch_up(&mut self, id: ColumnId) {
        if self.waiting.is_empty() {
            return;
        }
        let unindexed = self.waiting[self.indexed..].iter();
        self.waiting_columns.extend(unindexed.map(|(id, ..)| *id));
        self.indexed = self.waiting.len();
        if self.waiting_columns.contains(&id) {
            self.flush_patches();
        }
    }

    /// Applies all waiting patches, column by column.
    fn flush_patches(&mut self) {
        // The sort is stable, so each column gets its patches in the order of their frames.
        self.waiting.sort_by_key(|(id, ..)| *id);
        for (id, change, patches) in self.waiting.drain(..) {
            self.snapshot
                .column_mut(id)
                .apply_plain(change, patches, self.direction);
        }
        self.waiting_columns.clear();
        self.indexed = 0;
    }
}
