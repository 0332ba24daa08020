//! The changes from frame to frame, loose or packed. A frame in which nothing changed has no piece.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::stretch::{Stretch, Unpacked};
use crate::rewind::Direction;
use crate::snapshot::Delta;

/// A delta without what it owns, and the counts of its `Arc`.
const ARC_OF_A_DELTA: usize = size_of::<Delta>() + 2 * size_of::<usize>();

/// A save that is being written, and a branch that starts within a stretch, can share it.
#[derive(Clone)]
pub(super) enum Body {
    Loose(Arc<Delta>),
    Packed(Arc<Stretch>),
}

/// The changes that lead to the frames `first` to `last`, each from the frame before.
#[derive(Clone)]
pub(super) struct Piece {
    pub first: u64,
    pub last: u64,
    /// The loose size of all changes before these, from the start of the history.
    weight: u64,
    bytes: usize,
    pub body: Body,
}

#[derive(Default)]
pub(in crate::timeline) struct Pieces {
    list: VecDeque<Piece>,
    weight: u64,
    bytes: usize,
    stretches: usize,
    unpacked: Unpacked,
    /// What unpacking the largest stretch takes.
    reserve: usize,
}

impl Pieces {
    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = &Piece> {
        self.list.iter()
    }

    /// The position of the first piece that leads to a frame after `number`.
    fn past(&self, number: u64) -> usize {
        self.list.partition_point(|piece| piece.last <= number)
    }

    pub(super) fn after(&self, number: u64) -> Option<&Piece> {
        self.list.get(self.past(number))
    }

    pub fn is_packed(&self, number: u64) -> bool {
        self.stretches > 0
            && self
                .after(number)
                .is_some_and(|piece| matches!(piece.body, Body::Packed(_)))
    }

    /// The loose size of all changes up to a frame. Within a stretch it is an estimate.
    pub fn weight(&self, number: u64) -> u64 {
        let at = self.past(number);
        let Some(piece) = self.list.get(at) else {
            return self.weight;
        };
        let own = self
            .list
            .get(at + 1)
            .map_or(self.weight, |next| next.weight)
            - piece.weight;
        piece.weight
            + own / (piece.last + 1 - piece.first) * (number + 1).saturating_sub(piece.first)
    }

    /// The memory held, with the room for one unpacked stretch whether or not it is in use.
    pub fn bytes(&self) -> usize {
        self.bytes + self.list.capacity() * size_of::<Piece>() + self.reserve
    }

    pub fn push(&mut self, number: u64, delta: Arc<Delta>) {
        let bytes = ARC_OF_A_DELTA + delta.heap_bytes();
        if self.list.len() == self.list.capacity() {
            self.list.reserve_exact(self.list.len() / 8 + 4);
        }
        self.list.push_back(Piece {
            first: number,
            last: number,
            weight: self.weight,
            bytes,
            body: Body::Loose(delta),
        });
        self.weight += bytes as u64;
        self.bytes += bytes;
    }

    /// Replaces the loose pieces from `first` to `last` with the stretch that was made of them. Returns its size.
    pub(super) fn pack(&mut self, first: u64, last: u64, stretch: Stretch) -> usize {
        let range = self.past(first - 1)..self.past(last);
        let (at, weight) = (range.start, self.list[range.start].weight);
        self.forget(range.clone());
        self.list.drain(range);
        let stretch = Arc::new(stretch);
        let bytes = stretch.bytes();
        (self.bytes, self.stretches) = (self.bytes + bytes, self.stretches + 1);
        self.reserve = self.reserve.max(stretch.unpacked_bytes());
        self.list.insert(
            at,
            Piece {
                first,
                last,
                weight,
                bytes,
                body: Body::Packed(stretch),
            },
        );
        bytes
    }

    /// Takes pieces out of the accounts.
    fn forget(&mut self, range: Range<usize>) {
        for piece in self.list.range(range) {
            self.bytes -= piece.bytes;
            if let Body::Packed(stretch) = &piece.body {
                self.stretches -= 1;
                self.unpacked.forget(stretch);
            }
        }
    }

    /// Shares what leads from the frame `from` to the frame `to`.
    pub fn slice(&self, from: u64, to: u64) -> Self {
        let end = self.list.partition_point(|piece| piece.first <= to);
        let mut slice = Self {
            weight: self.weight(to),
            ..Self::default()
        };
        slice
            .list
            .reserve_exact(end.saturating_sub(self.past(from)));
        for piece in self.list.range(self.past(from).min(end)..end) {
            let weight = if piece.first <= from {
                self.weight(from)
            } else {
                piece.weight
            };
            slice.add(Piece {
                first: piece.first.max(from + 1),
                last: piece.last.min(to),
                weight,
                ..piece.clone()
            });
        }
        slice
    }

    /// `later` was [sliced](Self::slice) off at the newest frame.
    pub fn append(&mut self, later: Self) {
        self.list.reserve_exact(later.list.len());
        later.list.into_iter().for_each(|piece| self.add(piece));
        self.weight = self.weight.max(later.weight);
    }

    fn add(&mut self, piece: Piece) {
        self.bytes += piece.bytes;
        if let Body::Packed(stretch) = &piece.body {
            self.stretches += 1;
            self.reserve = self.reserve.max(stretch.unpacked_bytes());
        }
        self.list.push_back(piece);
    }

    /// The last frame that is reached by unpacking.
    pub fn last_packed(&self) -> Option<u64> {
        self.list
            .iter()
            .rev()
            .find(|piece| piece.loose().is_none())
            .map(|piece| piece.last)
    }

    pub fn drop_after(&mut self, number: u64) {
        self.weight = self.weight(number);
        let kept = self.list.partition_point(|piece| piece.first <= number);
        self.forget(kept..self.list.len());
        self.list.truncate(kept);
        super::trim(&mut self.list);
        if let Some(Piece {
            last,
            bytes,
            body: Body::Packed(stretch),
            ..
        }) = self.list.back_mut()
            && *last > number
        {
            if let Some(unshared) = Arc::get_mut(stretch) {
                unshared.drop_after(number);
            }
            self.unpacked.forget(stretch);
            self.bytes -= *bytes - stretch.bytes();
            (*last, *bytes) = (number, stretch.bytes());
        }
    }

    /// Drops what is not needed to reach the frames from `number` on.
    pub fn drop_before(&mut self, number: u64) {
        let gone = self.past(number);
        self.forget(0..gone);
        self.list.drain(..gone);
        super::trim(&mut self.list);
        if self.stretches == 0 && self.reserve > 0 {
            (self.unpacked, self.reserve) = (Unpacked::default(), 0);
        }
    }

    /// Visits the deltas that lead from one frame to another, some at a time.
    pub fn walk(&self, from: u64, to: u64, mut visit: impl FnMut(&[&Delta], Direction)) {
        let (low, high) = (from.min(to), from.max(to));
        let direction = if to < from {
            Direction::Back
        } else {
            Direction::Forward
        };
        let end = self.list.partition_point(|piece| piece.first <= high);
        let pieces: Vec<&Piece> = self
            .list
            .range(self.past(low).min(end)..end)
            .filter(|_| low < high)
            .collect();
        let mut visit_all = |deltas: &mut dyn DoubleEndedIterator<Item = &Delta>| {
            let deltas: Vec<&Delta> = if to < from {
                deltas.rev().collect()
            } else {
                deltas.collect()
            };
            visit(&deltas, direction);
        };
        let mut groups: Vec<&[&Piece]> = pieces
            .chunk_by(|a, b| a.loose().is_some() && b.loose().is_some())
            .collect();
        if to < from {
            groups.reverse();
        }
        for group in groups {
            let Body::Packed(stretch) = &group[0].body else {
                visit_all(&mut group.iter().filter_map(|piece| piece.loose()));
                continue;
            };
            let wanted = group[0].first.max(low + 1)..=high.min(group[0].last);
            let deltas = self.unpacked.of(stretch);
            visit_all(
                &mut deltas
                    .iter()
                    .filter(|(number, _)| wanted.contains(number))
                    .map(|(_, delta)| delta),
            );
        }
    }
}

impl Piece {
    pub fn loose(&self) -> Option<&Delta> {
        match &self.body {
            Body::Loose(delta) => Some(delta),
            Body::Packed(_) => None,
        }
    }
}
