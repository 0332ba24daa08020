//! Moves a snapshot through time.

use ahash::AHashSet;
use hecs_rewind_delta::Patches;

use super::moves::{Exchange, RowMoves};
use super::{ColumnId, ColumnKind, Delta, ScriptSection, Snapshot};
use crate::column::PlainChange;
use crate::rewind::{ChangeReader, Direction, ValueReader};

impl Snapshot {
    /// Applies deltas one after another. With `only`, it moves nothing but the handles and that component.
    pub fn apply(&mut self, deltas: &[&Delta], direction: Direction, only: Option<usize>) {
        let mut journey = Journey::new(self, direction, only);
        for delta in deltas {
            journey.apply(
                delta,
                &mut ChangeReader::new(&delta.script, &delta.clones, direction),
            );
        }
        journey.patch_plain_columns();
    }

    /// Applies one delta forward, and returns what each word of its script became.
    pub fn advance(&mut self, delta: &Delta) -> Vec<u32> {
        let mut input = ChangeReader::new(&delta.script, &delta.clones, Direction::Forward);
        input.script.note_values();
        let mut journey = Journey::new(self, Direction::Forward, None);
        journey.apply(delta, &mut input);
        journey.patch_plain_columns();
        input.script.into_values()
    }
}

/// The moves of one delta, and the values that come with them.
#[derive(Default)]
pub(super) struct Structure<'d> {
    pub moves: RowMoves,
    /// Ascending.
    pub coming: Vec<(ColumnKind, ValueReader<'d>)>,
}

impl<'d> Structure<'d> {
    /// Reads the sections that a script starts with. Also returns the one after them.
    pub fn read(input: &mut ChangeReader<'d>) -> (Self, Option<ScriptSection>) {
        let mut structure = Self::default();
        loop {
            match input.next_section().map(ScriptSection::from_key) {
                Some(ScriptSection::RowMoves) => {
                    input.script.next_item();
                    let moves = RowMoves::read(&mut input.data());
                    structure.moves = if input.direction == Direction::Back {
                        moves.undone()
                    } else {
                        moves
                    };
                }
                Some(ScriptSection::Whole(content)) => {
                    input.script.next_item();
                    let (gone, new) = (input.data(), input.data());
                    structure.coming.push((
                        content,
                        if input.direction == Direction::Back {
                            gone
                        } else {
                            new
                        },
                    ));
                }
                other => return (structure, other),
            }
        }
    }
}

struct Journey<'s, 'd> {
    snapshot: &'s mut Snapshot,
    direction: Direction,
    only: Option<usize>,
    /// The patches of large plain columns wait, so that each column goes through the cache once for many frames.
    waiting: Vec<(ColumnId, PlainChange, &'d Patches)>,
    /// The targets of the first `indexed` of those. Many seeks never ask.
    waiting_targets: AHashSet<ColumnId>,
    indexed: usize,
}

fn is_wanted(only: Option<usize>, content: Option<ColumnKind>) -> bool {
    only.is_none_or(|only| {
        content == Some(ColumnKind::Handles) || content == Some(ColumnKind::Component(only as u32))
    })
}

impl<'s, 'd> Journey<'s, 'd> {
    fn new(snapshot: &'s mut Snapshot, direction: Direction, only: Option<usize>) -> Self {
        Self {
            snapshot,
            direction,
            only,
            waiting: Vec::new(),
            waiting_targets: AHashSet::new(),
            indexed: 0,
        }
    }

    fn wants(&self, target: ColumnId) -> bool {
        self.only.is_none() || is_wanted(self.only, self.snapshot.content_of(target))
    }

    /// Changes within rows go by the rows of the later frame. So they come after the moves, and are undone before them.
    fn apply(&mut self, delta: &'d Delta, input: &mut ChangeReader<'d>) {
        let (mut structure, first_rows) = Structure::read(input);
        if self.direction == Direction::Forward {
            self.move_rows(&mut structure);
        }
        let mut next = first_rows;
        while let Some(ScriptSection::Rows(target)) = next {
            if self.wants(target) {
                self.catch_up(target);
                self.snapshot.column_mut(target).apply(input);
            }
            next = input.next_section().map(ScriptSection::from_key);
        }
        for &(target, change) in &delta.plain {
            if self.wants(target) {
                self.waiting.push((target, change, &delta.patches));
            }
        }
        if self.direction == Direction::Back {
            self.move_rows(&mut structure);
        }
    }

    fn move_rows(&mut self, Structure { moves, coming }: &mut Structure<'d>) {
        if moves.is_empty() {
            return;
        }
        for table in moves.plain_tables() {
            self.catch_up(ColumnId::Handles { table });
            let columns = 0..self.snapshot.tables[table as usize].columns.len() as u32;
            columns.for_each(|column| self.catch_up(ColumnId::Column { table, column }));
        }
        let only = self.only;
        let mut read_new = |Exchange {
                                content,
                                transit,
                                new,
                                ..
                            }: Exchange<'_>| {
            // Values that take no bytes, such as markers, leave no section.
            let at = coming.binary_search_by_key(&content, |(content, _)| *content);
            let mut nothing = ValueReader::empty();
            transit.read_whole(new.len(), at.map_or(&mut nothing, |at| &mut coming[at].1));
        };
        moves.carry_out(
            self.snapshot,
            &|content| is_wanted(only, Some(content)),
            &mut read_new,
        );
    }

    /// A column that is about to be changed in another way must first have the patches that wait for it.
    fn catch_up(&mut self, target: ColumnId) {
        if self.waiting.is_empty() {
            return;
        }
        self.waiting_targets.extend(
            self.waiting[self.indexed..]
                .iter()
                .map(|(target, ..)| *target),
        );
        self.indexed = self.waiting.len();
        if self.waiting_targets.contains(&target) {
            self.patch_plain_columns();
        }
    }

    fn patch_plain_columns(&mut self) {
        self.waiting.sort_by_key(|(target, ..)| *target);
        for (target, change, patches) in self.waiting.drain(..) {
            self.snapshot
                .column_mut(target)
                .apply_plain(change, patches, self.direction);
        }
        self.waiting_targets.clear();
        self.indexed = 0;
    }
}
