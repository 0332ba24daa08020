//! The kept frames: a delta for each, and now and then a keyframe.

use std::collections::VecDeque;

use super::Capacity;
use crate::Frame;
use crate::column::Direction;
use crate::snapshot::{Delta, Snapshot};

/// A keyframe is taken when the deltas since the last one outweigh this many snapshots. That bounds any seek, for at
/// most half as much memory again.
const KEYFRAME_SPACING: u64 = 2;

/// Copying a byte of a keyframe costs about this many times less than applying a byte of a delta.
const COPY_ADVANTAGE: u64 = 8;

pub(super) struct Entry {
    pub frame: Frame,
    /// Changes whenever the world was cleared.
    pub epoch: u64,
    /// Leads from the frame before. The oldest frame has none, nor has one in which nothing changed.
    pub delta: Option<Delta>,
    /// The size of all deltas from the start of the history up to and including this one.
    weight: u64,
}

struct Keyframe {
    number: u64,
    snapshot: Snapshot,
    bytes: usize,
}

#[derive(Default)]
pub(super) struct Ring {
    entries: VecDeque<Entry>,
    keyframes: VecDeque<Keyframe>,
    /// An evicted keyframe, whose memory the next one reuses.
    spare: Option<Keyframe>,
    keyframe_bytes: usize,
}

impl Ring {
    pub fn entries(&self) -> &VecDeque<Entry> {
        &self.entries
    }

    pub fn position(&self, number: u64) -> Option<usize> {
        let position = number.checked_sub(self.entries.front()?.frame.number())?;
        usize::try_from(position).ok().filter(|&position| position < self.entries.len())
    }

    pub fn bytes(&self) -> usize {
        let deltas =
            self.entries.back().zip(self.entries.front()).map_or(0, |(last, first)| last.weight - first.weight);
        let lists = self.entries.capacity() * size_of::<Entry>() + self.keyframes.capacity() * size_of::<Keyframe>();
        deltas as usize + lists + self.keyframe_bytes + self.spare.as_ref().map_or(0, |spare| spare.bytes)
    }

    /// Drops the frames after the one at `position`.
    pub fn truncate(&mut self, position: usize) {
        self.entries.truncate(position + 1);
        let newest = self.entries[position].frame.number();
        while let Some(keyframe) = self.keyframes.pop_back_if(|keyframe| keyframe.number > newest) {
            self.retire(keyframe);
        }
    }

    /// Adds the frame that `snapshot` holds.
    pub fn push(&mut self, delta: Option<Delta>, cleared: bool, snapshot: &Snapshot, snapshot_bytes: usize) -> Frame {
        let delta = delta.filter(|delta| !delta.changes.is_empty());
        let (number, epoch, weight) =
            self.entries.back().map_or((0, 0, 0), |last| (last.frame.number() + 1, last.epoch, last.weight));
        let weight = weight + delta.as_ref().map_or(0, Delta::heap_bytes) as u64;
        let frame = Frame::new(number);
        if self.entries.len() == self.entries.capacity() {
            self.entries.reserve_exact(self.entries.len() / 8 + 4);
        }
        self.entries.push_back(Entry { frame, epoch: epoch + u64::from(cleared), delta, weight });

        let since = self.keyframes.back().and_then(|keyframe| self.position(keyframe.number)).unwrap_or(0);
        if weight - self.entries[since].weight > KEYFRAME_SPACING * snapshot_bytes as u64 {
            let mut copy = self.spare.take().map(|spare| spare.snapshot).unwrap_or_default();
            copy.copy_from(snapshot);
            let bytes = copy.bytes();
            self.keyframe_bytes += bytes;
            self.keyframes.push_back(Keyframe { number, snapshot: copy, bytes });
        }
        frame
    }

    /// Drops the oldest frames until the ring fits, together with what `other_bytes` says is kept beside it from a
    /// frame number on.
    pub fn evict(&mut self, capacity: Capacity, mut other_bytes: impl FnMut(u64) -> usize) {
        loop {
            let is_too_big = self.bytes().saturating_add(other_bytes(self.entries[0].frame.number())) > capacity.bytes;
            if is_too_big && self.spare.take().is_some() {
                continue;
            }
            if self.entries.len() <= 1 || !is_too_big && self.entries.len() <= capacity.frames {
                return;
            }
            self.entries.pop_front();
            self.entries[0].delta = None;
            let oldest = self.entries[0].frame.number();
            if let Some(keyframe) = self.keyframes.pop_front_if(|keyframe| keyframe.number < oldest) {
                self.retire(keyframe);
            }
            if self.entries.capacity() > 2 * self.entries.len() + 8 {
                self.entries.shrink_to_fit();
            }
        }
    }

    fn retire(&mut self, keyframe: Keyframe) {
        self.keyframe_bytes -= keyframe.bytes;
        self.spare = Some(keyframe);
    }

    /// A keyframe and its position, if the way from there to `to` is cheaper than that from `from`.
    pub fn shortcut(&self, from: usize, to: usize) -> Option<(&Snapshot, usize)> {
        let cost = |from: usize| self.entries[from].weight.abs_diff(self.entries[to].weight);
        let after = self.keyframes.partition_point(|keyframe| keyframe.number < self.entries[to].frame.number());
        let nearby = self.keyframes.range(after.saturating_sub(1)..self.keyframes.len().min(after + 1));
        let routes = nearby.filter_map(|keyframe| {
            let position = self.position(keyframe.number)?;
            Some((keyframe.bytes as u64 / COPY_ADVANTAGE + cost(position), (&keyframe.snapshot, position)))
        });
        routes.min_by_key(|route| route.0).filter(|route| route.0 < cost(from)).map(|route| route.1)
    }

    /// Turns the snapshot of the frame at `from` into that of the frame at `to`, by the cheapest way.
    pub fn travel(&self, snapshot: &mut Snapshot, mut from: usize, to: usize) {
        if let Some((keyframe, position)) = self.shortcut(from, to) {
            snapshot.copy_from(keyframe);
            from = position;
        }
        self.deltas(from, to).for_each(|(delta, direction)| delta.apply(snapshot, direction));
    }

    /// The deltas that lead from one position to another, in order.
    pub fn deltas(&self, from: usize, to: usize) -> impl Iterator<Item = (&Delta, Direction)> {
        let back = self.entries.range(to.min(from) + 1..from + 1).rev().map(|entry| (entry, Direction::Back));
        let forward = self.entries.range(from + 1..to.max(from) + 1).map(|entry| (entry, Direction::Forward));
        back.chain(forward).filter_map(|(entry, direction)| Some((entry.delta.as_ref()?, direction)))
    }
}
