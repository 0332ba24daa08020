//! The kept frames: the changes from each to the next, and now and then a keyframe.

mod frames;
mod keyframes;
mod packing;
mod pieces;
mod stretch;

use std::collections::VecDeque;

use self::frames::Frames;
use self::keyframes::{Keyframe, Keyframes};
pub(super) use self::packing::Budget;
use self::packing::Packing;
use self::pieces::{Body, Pieces};
use super::Capacity;
use super::events::EventLog;
use crate::Frame;
use crate::rewind::Direction;
use crate::snapshot::{Delta, Section, Snapshot};

/// A keyframe is taken when the deltas since the last one outweigh this many snapshots. That bounds any seek, for at
/// most half as much memory again.
const KEYFRAME_SPACING: u64 = 2;

/// Copying a byte of a keyframe costs about this many times less than applying a byte of a delta. It is nearer 1 if the
/// changes are dense, and nearer 4 if they are scattered.
const COPY_ADVANTAGE: u64 = 2;

/// And applying a byte costs about this many times less than unpacking it.
const LOOSE_ADVANTAGE: u64 = 8;

/// When memory is short, the keyframes of packed frames are thinned until all keyframes take this part of the room.
const KEYFRAMES_PART_OF_ROOM: usize = 10;

pub(super) struct Ring {
    pub frames: Frames,
    pieces: Pieces,
    keyframes: Keyframes,
    packing: Option<Box<Packing>>,
    /// No later frame is packed.
    packed_up_to: u64,
    /// The last frame of which a keyframe was taken, though packing may have dropped it.
    last_keyframe: u64,
}

/// Gives back the memory of a list that has become much shorter.
pub(super) fn trim<T>(list: &mut VecDeque<T>) {
    if list.capacity() > 2 * list.len() + 8 {
        list.shrink_to(list.len() + list.len() / 8);
    }
}

impl Ring {
    pub fn new() -> Self {
        let (frames, pieces, keyframes) = Default::default();
        Self {
            frames,
            pieces,
            keyframes,
            packing: None,
            packed_up_to: 0,
            last_keyframe: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        let packing = self.packing.as_ref().map_or(0, |packing| packing.bytes());
        self.frames.bytes() + self.pieces.bytes() + self.keyframes.bytes() + packing
    }

    /// Tells what most of [`bytes`](Self::bytes) is spent on.
    pub fn shares(&self, mut add: impl FnMut(Section, usize)) {
        for piece in self.pieces.iter() {
            match &piece.body {
                Body::Loose(delta) => delta.shares(&mut add),
                Body::Packed(stretch) => stretch
                    .shares()
                    .for_each(|(section, bytes)| add(section, bytes)),
            }
        }
        self.keyframes
            .shares(|target, bytes| add(Section::Rows(target), bytes));
    }

    /// How many of the kept frames are reached by unpacking.
    pub fn packed_frames(&self) -> u64 {
        let packed = self.pieces.iter().filter(|piece| piece.loose().is_none());
        packed
            .map(|piece| piece.last - (piece.first - 1).max(self.frames.oldest()))
            .sum()
    }

    /// Drops the frames after `number`, which `snapshot` holds.
    pub fn drop_after(&mut self, number: u64, snapshot: &Snapshot) {
        if number < self.frames.newest() {
            self.pack_nothing_after(number, snapshot);
            self.frames.drop_after(number);
            self.pieces.drop_after(number);
            self.keyframes.drop_after(number);
            if self.last_keyframe > number {
                self.last_keyframe = self
                    .keyframes
                    .list()
                    .back()
                    .map_or(0, |keyframe| keyframe.number);
            }
        }
    }

    /// Adds the frame that `snapshot` holds.
    pub fn push(
        &mut self,
        delta: Option<Delta>,
        cleared: bool,
        snapshot: &Snapshot,
        snapshot_bytes: usize,
    ) -> Frame {
        let frame = self.frames.push(cleared);
        if let Some(delta) = delta.filter(|delta| !delta.is_empty()) {
            self.pieces.push(frame.number(), delta);
            let since = self.pieces.weight(frame.number()) - self.pieces.weight(self.last_keyframe);
            if since > KEYFRAME_SPACING * snapshot_bytes as u64 {
                self.keyframes.push(frame.number(), snapshot);
                self.last_keyframe = frame.number();
            }
        }
        frame
    }

    /// Drops the oldest frames until the rest are few enough, and fit into `room` together with their events.
    pub fn evict(&mut self, capacity: Capacity, room: usize, events: &mut EventLog) {
        let newest = self.frames.newest();
        let mut oldest = (newest + 1)
            .saturating_sub(capacity.frames as u64)
            .clamp(self.frames.oldest(), newest);
        loop {
            if oldest > self.frames.oldest() {
                self.pack_nothing_before(oldest);
                self.frames.drop_before(oldest);
                self.pieces.drop_before(oldest);
                self.keyframes.drop_before(oldest);
            }
            events.confirm(oldest);
            if self.bytes() + events.history_bytes() <= room {
                return;
            }
            if self.keyframes.drop_spare() || self.thin_keyframes(room) {
                continue;
            }
            if oldest == newest && !self.drop_packing() {
                return;
            }
            let frees = [
                self.pieces.after(oldest).map(|piece| piece.last),
                self.frames.next_run(),
                events.oldest(),
            ];
            oldest = frees.into_iter().flatten().fold(newest, u64::min);
        }
    }

    /// Keyframes only make seeks faster. So before a byte limit costs any frame, they give way down to their part of
    /// the room. Drops the one among packed frames that is missed least, and returns false if none has to go.
    fn thin_keyframes(&mut self, room: usize) -> bool {
        if self.keyframes.bytes() <= room / KEYFRAMES_PART_OF_ROOM {
            return false;
        }
        let list = self.keyframes.list();
        let weight_at = |position: Option<usize>, otherwise| {
            self.pieces.weight(
                position
                    .and_then(|at| list.get(at))
                    .map_or(otherwise, |keyframe| keyframe.number),
            )
        };
        let gap = |&at: &usize| {
            weight_at(Some(at + 1), self.frames.newest())
                - weight_at(at.checked_sub(1), self.frames.oldest())
        };
        let least_missed = (0..self.keyframes.from(self.packed_up_to)).min_by_key(gap);
        least_missed
            .inspect(|&at| self.keyframes.retire(at))
            .is_some()
    }

    /// A keyframe, if the way from there to `to` is cheaper than that from `from`.
    pub fn shortcut(&self, from: u64, to: u64) -> Option<&Keyframe> {
        let target = self.pieces.weight(to);
        let cost = |from: u64| {
            let factor = if self.pieces.is_packed(from.min(to)) {
                LOOSE_ADVANTAGE
            } else {
                1
            };
            factor * self.pieces.weight(from).abs_diff(target)
        };
        let (list, after) = (self.keyframes.list(), self.keyframes.from(to));
        let nearby = list.range(after.saturating_sub(1)..list.len().min(after + 1));
        let routes = nearby.map(|keyframe| {
            (
                keyframe.bytes as u64 / COPY_ADVANTAGE + cost(keyframe.number),
                keyframe,
            )
        });
        let (_, keyframe) = routes
            .min_by_key(|route| route.0)
            .filter(|route| route.0 < cost(from))?;
        Some(keyframe)
    }

    /// Turns the snapshot of the frame `from` into that of the frame `to`, by the cheapest way.
    pub fn travel(&self, snapshot: &mut Snapshot, mut from: u64, to: u64) {
        if let Some(keyframe) = self.shortcut(from, to) {
            snapshot.copy_columns(&|target| keyframe.column(target));
            from = keyframe.number;
        }
        self.walk(from, to, |deltas, direction| {
            snapshot.apply(deltas, direction, None)
        });
    }

    /// Visits the deltas that lead from one frame to another, some at a time.
    pub fn walk(&self, from: u64, to: u64, visit: impl FnMut(&[&Delta], Direction)) {
        self.pieces.walk(from, to, visit);
    }
}
