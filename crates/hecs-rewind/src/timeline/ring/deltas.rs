//! The deltas of one line, packed or not. A frame in which nothing changed has no entry.
//!
//! The *weight* of some deltas is their size when unpacked. It stands for the time that applying them takes, and
//! decides where keyframes are taken and which way a seek goes.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::stretch::{Stretch, StretchCache};
use crate::rewind::Direction;
use crate::snapshot::Delta;
use crate::timeline::deque::trim;

/// The size of a delta and of the two counts of its `Arc`, without what the delta owns.
const ARC_OF_A_DELTA: usize = size_of::<Delta>() + 2 * size_of::<usize>();

/// What an entry holds. It is in an `Arc`, because a save that is being written, a flight recorder, and a branch that
/// starts within a stretch can all share it.
#[derive(Clone)]
pub(super) enum Payload {
    Unpacked(Arc<Delta>),
    Packed(Arc<Stretch>),
}

/// One delta, or one stretch. It leads to the frames `first` to `last`, each from the frame before.
///
/// A stretch may hold more frames than these, if the line was cut within it.
#[derive(Clone)]
pub(super) struct DeltaEntry {
    pub first: u64,
    pub last: u64,
    /// The weight of all deltas before these, from the start of the history.
    weight: u64,
    bytes: usize,
    pub payload: Payload,
}

/// The deltas of the line, of a branch, or of a slice that is handed to another thread.
#[derive(Default)]
pub(in crate::timeline) struct DeltaList {
    /// In order of frames.
    list: VecDeque<DeltaEntry>,
    /// The weight of all deltas up to the newest, evicted ones included.
    weight: u64,
    /// The sum of the entries' sizes.
    bytes: usize,
    /// How many entries are packed.
    stretches: usize,
    cache: StretchCache,
    /// The memory that is set aside for the cache: the unpacked size of the largest stretch so far.
    reserve: usize,
}

impl DeltaList {
    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = &DeltaEntry> {
        self.list.iter()
    }

    /// The position of the first entry that leads to a frame after `number`.
    fn position_after(&self, number: u64) -> usize {
        self.list.partition_point(|entry| entry.last <= number)
    }

    /// How many entries lead to a frame up to `number`.
    fn count_up_to(&self, number: u64) -> usize {
        self.list.partition_point(|entry| entry.first <= number)
    }

    /// The first entry that leads to a frame after `number`.
    pub(super) fn after(&self, number: u64) -> Option<&DeltaEntry> {
        self.list.get(self.position_after(number))
    }

    /// Whether the first delta after this frame is packed.
    pub fn is_packed(&self, number: u64) -> bool {
        self.stretches > 0
            && self
                .after(number)
                .is_some_and(|entry| matches!(entry.payload, Payload::Packed(_)))
    }

    /// The weight of all deltas up to a frame. Within a stretch it is an estimate.
    pub fn weight(&self, number: u64) -> u64 {
        let at = self.position_after(number);
        let Some(entry) = self.list.get(at) else {
            return self.weight;
        };
        let weight_after = self
            .list
            .get(at + 1)
            .map_or(self.weight, |next| next.weight);
        // The frames of a stretch are taken to weigh the same.
        let per_frame = (weight_after - entry.weight) / (entry.last + 1 - entry.first);
        entry.weight + per_frame * (number + 1).saturating_sub(entry.first)
    }

    /// The memory held, with the room for one unpacked stretch whether or not it is in use.
    pub fn bytes(&self) -> usize {
        self.bytes + self.list.capacity() * size_of::<DeltaEntry>() + self.reserve
    }

    /// Adds the delta that leads to the frame `number`.
    pub fn push(&mut self, number: u64, delta: Arc<Delta>) {
        let bytes = ARC_OF_A_DELTA + delta.heap_bytes();
        // Spare room counts against the byte limit, so the list grows by an eighth and does not double.
        if self.list.len() == self.list.capacity() {
            self.list.reserve_exact(self.list.len() / 8 + 4);
        }
        self.list.push_back(DeltaEntry {
            first: number,
            last: number,
            weight: self.weight,
            bytes,
            payload: Payload::Unpacked(delta),
        });
        self.weight += bytes as u64;
        self.bytes += bytes;
    }

    /// Replaces the unpacked entries from `first` to `last` with the stretch that was made of them. Returns its size.
    pub(super) fn pack(&mut self, first: u64, last: u64, stretch: Stretch) -> usize {
        let range = self.position_after(first - 1)..self.position_after(last);
        let at = range.start;
        let weight = self.list[at].weight;
        self.subtract(range.clone());
        self.list.drain(range);
        let stretch = Arc::new(stretch);
        let bytes = stretch.bytes();
        self.bytes += bytes;
        self.stretches += 1;
        self.reserve = self.reserve.max(stretch.unpacked_bytes());
        self.list.insert(
            at,
            DeltaEntry {
                first,
                last,
                weight,
                bytes,
                payload: Payload::Packed(stretch),
            },
        );
        bytes
    }

    /// Subtracts entries that are about to be removed from the totals, and drops them from the cache.
    fn subtract(&mut self, range: Range<usize>) {
        for entry in self.list.range(range) {
            self.bytes -= entry.bytes;
            if let Payload::Packed(stretch) = &entry.payload {
                self.stretches -= 1;
                self.cache.forget(stretch);
            }
        }
    }

    /// The entries that lead from the frame `from` to the later frame `to`. Their payloads are shared, not copied.
    pub fn slice(&self, from: u64, to: u64) -> Self {
        let end = self.count_up_to(to);
        let mut slice = Self {
            weight: self.weight(to),
            ..Self::default()
        };
        slice
            .list
            .reserve_exact(end.saturating_sub(self.position_after(from)));
        for entry in self.list.range(self.position_after(from).min(end)..end) {
            // A stretch that the slice starts or ends in is shared whole, and only its entry is narrowed.
            let weight = if entry.first <= from {
                self.weight(from)
            } else {
                entry.weight
            };
            slice.add(DeltaEntry {
                first: entry.first.max(from + 1),
                last: entry.last.min(to),
                weight,
                ..entry.clone()
            });
        }
        slice
    }

    /// Adds a list that was [sliced](Self::slice) off at this one's newest frame.
    pub fn append(&mut self, later: Self) {
        self.list.reserve_exact(later.list.len());
        for entry in later.list {
            self.add(entry);
        }
        self.weight = self.weight.max(later.weight);
    }

    /// Pushes an entry that has its weight already, and adds it to the other totals.
    fn add(&mut self, entry: DeltaEntry) {
        self.bytes += entry.bytes;
        if let Payload::Packed(stretch) = &entry.payload {
            self.stretches += 1;
            self.reserve = self.reserve.max(stretch.unpacked_bytes());
        }
        self.list.push_back(entry);
    }

    /// The last frame that is reached by unpacking.
    pub fn last_packed(&self) -> Option<u64> {
        self.list
            .iter()
            .rev()
            .find(|entry| entry.unpacked().is_none())
            .map(|entry| entry.last)
    }

    /// Drops the deltas that lead to frames after `number`.
    pub fn drop_after(&mut self, number: u64) {
        self.weight = self.weight(number);
        let kept = self.count_up_to(number);
        self.subtract(kept..self.list.len());
        self.list.truncate(kept);
        trim(&mut self.list);
        // If the cut is within a stretch, that stays. Its later clones can be freed unless it is shared.
        if let Some(DeltaEntry {
            last,
            bytes,
            payload: Payload::Packed(stretch),
            ..
        }) = self.list.back_mut()
            && *last > number
        {
            if let Some(unshared) = Arc::get_mut(stretch) {
                unshared.drop_after(number);
            }
            self.cache.forget(stretch);
            self.bytes -= *bytes - stretch.bytes();
            *last = number;
            *bytes = stretch.bytes();
        }
    }

    /// Drops what is not needed to reach the frames from `number` on.
    pub fn drop_before(&mut self, number: u64) {
        let gone = self.position_after(number);
        self.subtract(0..gone);
        self.list.drain(..gone);
        trim(&mut self.list);
        if self.stretches == 0 && self.reserve > 0 {
            self.cache = StretchCache::default();
            self.reserve = 0;
        }
    }

    /// Visits the deltas that lead from one frame to another, in the order in which they apply. Each call of `visit`
    /// gets consecutive unpacked deltas, or those of one stretch.
    pub fn walk(&self, from: u64, to: u64, mut visit: impl FnMut(&[&Delta], Direction)) {
        let low = from.min(to);
        let high = from.max(to);
        let direction = if to < from {
            Direction::Back
        } else {
            Direction::Forward
        };
        let end = self.count_up_to(high);
        let entries: Vec<&DeltaEntry> = self
            .list
            .range(self.position_after(low).min(end)..end)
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
        // Each stretch is a group of its own, so that only one is unpacked at a time.
        let mut groups: Vec<&[&DeltaEntry]> = entries
            .chunk_by(|a, b| a.unpacked().is_some() && b.unpacked().is_some())
            .collect();
        if to < from {
            groups.reverse();
        }
        for group in groups {
            let Payload::Packed(stretch) = &group[0].payload else {
                visit_all(&mut group.iter().filter_map(|entry| entry.unpacked()));
                continue;
            };
            let wanted = group[0].first.max(low + 1)..=high.min(group[0].last);
            let deltas = self.cache.unpack(stretch);
            visit_all(
                &mut deltas
                    .iter()
                    .filter(|(number, _)| wanted.contains(number))
                    .map(|(_, delta)| delta),
            );
        }
    }
}

impl DeltaEntry {
    /// Its delta, unless it is a stretch.
    pub fn unpacked(&self) -> Option<&Delta> {
        match &self.payload {
            Payload::Unpacked(delta) => Some(delta),
            Payload::Packed(_) => None,
        }
    }
}
