//! Moves a snapshot's rows, one component at a time.
//!
//! The leaving values of a component are lifted out of their tables into one list, the *transit*. Those that have a
//! place to go to are put there. The others have gone, and the places that are left get new values.

use super::{Group, NOWHERE, RowMoves};
use crate::column::{Column, Transfer};
use crate::snapshot::{ColumnId, ColumnKind, Snapshot};

/// The values of one component that go and come. A record writes both down, and a seek reads those that come.
pub(in crate::snapshot) struct Exchange<'a> {
    pub content: ColumnKind,
    /// The new values are to be added at its end.
    pub transit: &'a mut dyn Column,
    /// The rows of `transit` that have gone.
    pub gone: &'a [u32],
    /// The table and row of each new value.
    pub new: &'a [(u32, u32)],
}

/// One column's part in the moves.
#[derive(Clone, Copy)]
struct Part<'a> {
    content: ColumnKind,
    target: ColumnId,
    is_coming: bool,
    group: &'a Group,
}

/// Lists that each component uses in turn.
#[derive(Default)]
struct Scratch {
    /// For each leaving row, the row of the transit to which its value was lifted, until that is claimed.
    lifted_to: Vec<u32>,
    /// For each coming value in turn, its row of the transit.
    claims: Vec<u32>,
    gone: Vec<u32>,
    new: Vec<(u32, u32)>,
    transfers: Vec<Transfer>,
}

impl RowMoves {
    /// Moves the columns whose content is `wanted`.
    pub fn carry_out(
        &self,
        snapshot: &mut Snapshot,
        wanted: &dyn Fn(ColumnKind) -> bool,
        exchange: &mut dyn FnMut(Exchange<'_>),
    ) {
        let mut parts = self.parts(snapshot);
        parts.retain(|part| wanted(part.content));
        // The sort is stable, so the leaving parts of a content stay before its coming ones.
        parts.sort_by_key(|part| part.content);
        let mut scratch = Scratch {
            lifted_to: vec![NOWHERE; self.leaving.rows.len()],
            ..Scratch::default()
        };
        for parts in parts.chunk_by(|a, b| a.content == b.content) {
            let (leaving, coming) = parts.split_at(parts.partition_point(|part| !part.is_coming));
            let mut transit = snapshot.column(parts[0].target).empty();
            self.lift(leaving, snapshot, &mut *transit, &mut scratch);
            self.claim(leaving, coming, transit.len(), &mut scratch);
            if !scratch.gone.is_empty() || !scratch.new.is_empty() {
                let Scratch { gone, new, .. } = &scratch;
                exchange(Exchange {
                    content: parts[0].content,
                    transit: &mut *transit,
                    gone,
                    new,
                });
            }
            self.put(coming, snapshot, &mut *transit, &mut scratch);
            leaving
                .iter()
                .for_each(|part| snapshot.column_mut(part.target).trim());
        }
    }

    fn parts(&self, snapshot: &Snapshot) -> Vec<Part<'_>> {
        let mut parts = Vec::new();
        for (side, is_coming) in [(&self.leaving, false), (&self.coming, true)] {
            for group in &side.groups {
                let table = group.table;
                let columns = 0..snapshot.tables[table as usize].columns.len() as u32;
                let targets = columns
                    .map(|column| ColumnId::Column { table, column })
                    .chain([ColumnId::Handles { table }]);
                for target in targets
                    .filter(|&it| group.moves_plain || snapshot.column(it).as_bytes().is_none())
                {
                    let content = snapshot
                        .content_of(target)
                        .expect("it is a column of a table");
                    parts.push(Part {
                        content,
                        target,
                        is_coming,
                        group,
                    });
                }
            }
        }
        parts
    }

    /// Takes the rows out last first. Each leaves its place to the table's last row, which [`put`](Self::put) undoes.
    fn lift(
        &self,
        leaving: &[Part<'_>],
        snapshot: &mut Snapshot,
        transit: &mut dyn Column,
        scratch: &mut Scratch,
    ) {
        transit.reserve(leaving.iter().map(|part| part.group.positions.len()).sum());
        for part in leaving {
            scratch.transfers.clear();
            for (to, position) in (transit.len() as u32..).zip(part.group.positions.clone().rev()) {
                scratch.transfers.push(Transfer {
                    from: self.leaving.rows[position],
                    to,
                });
                scratch.lifted_to[position] = to;
            }
            transit.take_from(snapshot.column_mut(part.target), &scratch.transfers);
        }
    }

    /// Gives each coming row its entity's value, or a new one if the entity had none. What is not claimed has gone.
    fn claim(
        &self,
        leaving: &[Part<'_>],
        coming: &[Part<'_>],
        lifted: usize,
        scratch: &mut Scratch,
    ) {
        let Scratch {
            lifted_to,
            claims,
            gone,
            new,
            ..
        } = scratch;
        let mut take = |position: usize| {
            let row = std::mem::replace(lifted_to.get_mut(position)?, NOWHERE);
            (row != NOWHERE).then_some(row)
        };
        claims.clear();
        new.clear();
        for part in coming {
            for position in part.group.positions.clone() {
                claims.push(take(self.origins[position] as usize).unwrap_or_else(|| {
                    new.push((part.group.table, self.coming.rows[position]));
                    (lifted + new.len() - 1) as u32
                }));
            }
        }
        gone.clear();
        gone.extend(
            leaving
                .iter()
                .flat_map(|part| part.group.positions.clone())
                .filter_map(take),
        );
    }

    fn put(
        &self,
        coming: &[Part<'_>],
        snapshot: &mut Snapshot,
        transit: &mut dyn Column,
        scratch: &mut Scratch,
    ) {
        // Each value that is taken leaves its place to the transit's last. These two follow where each value is.
        let mut value_in: Vec<u32> = (0..transit.len() as u32).collect();
        let mut place_of = value_in.clone();
        let mut claims = scratch.claims.iter();
        for part in coming {
            scratch.transfers.clear();
            for (&to, &value) in self.coming.rows[part.group.positions.clone()]
                .iter()
                .zip(&mut claims)
            {
                let from = place_of[value as usize];
                let last = *value_in.last().expect("the value is in transit");
                value_in.swap_remove(from as usize);
                place_of[last as usize] = from;
                scratch.transfers.push(Transfer { from, to });
            }
            snapshot
                .column_mut(part.target)
                .take_from(transit, &scratch.transfers);
        }
    }
}
