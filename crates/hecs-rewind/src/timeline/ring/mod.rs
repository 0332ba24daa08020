//! The kept frames: the changes from each to the next, and now and then a keyframe.
//!
//! The ring is one *line* of frames, which the game is on. Branches and checkpoints lie beside it as [`SideLine`]s.

mod eviction;
mod frames;
mod keyframes;
mod lineage;
mod loads;
mod packing;
mod pieces;
mod side_line;
mod stretch;
mod switch;

use std::collections::VecDeque;

use std::sync::Arc;

pub(super) use self::frames::Frames;
use self::keyframes::{Keyframe, Keyframes};
pub(super) use self::lineage::Lineage;
use self::loads::Loads;
pub(super) use self::loads::Survivors;
pub(super) use self::packing::Budget;
use self::packing::Packing;
use self::pieces::Body;
pub(super) use self::pieces::Pieces;
pub(super) use self::side_line::Parting;
use self::side_line::SideLine;
use crate::Frame;
use crate::snapshot::{Delta, ScriptSection, Snapshot};

/// A keyframe is taken when the deltas since the last one outweigh this many snapshots. That bounds any seek, for at
/// most half as much memory again.
const KEYFRAME_SPACING: u64 = 2;

/// Copying a byte of a keyframe costs about this many times less than applying a byte of a delta. It is nearer 1 if the
/// changes are dense, and nearer 4 if they are scattered.
const COPY_ADVANTAGE: u64 = 2;

/// And applying a byte costs about this many times less than unpacking it.
const LOOSE_ADVANTAGE: u64 = 8;

/// How a frame follows from the one before.
pub(super) enum Link {
    /// Each handle keeps its meaning.
    Same,
    /// None does.
    Cleared,
    /// Only these do.
    Loaded(ahash::AHashSet<u64>),
}

pub(super) struct Ring {
    pub frames: Frames,
    pieces: Pieces,
    keyframes: Keyframes,
    packing: Option<Box<Packing>>,
    /// No later frame is packed.
    packed_up_to: u64,
    /// The last frame of which a keyframe was taken, though packing may have dropped it.
    last_keyframe: u64,
    /// The least recently visited first. So each comes before the one that it forks from.
    branches: Vec<SideLine>,
    /// Each has one frame and its keyframe.
    checkpoints: Vec<SideLine>,
    loads: Loads,
    last_epoch: u64,
    /// Whether any frame has ever been kept beside the line.
    pub has_forked: bool,
}

/// Gives back the memory of a list that has become much shorter.
pub(super) fn trim<T>(list: &mut VecDeque<T>) {
    if list.capacity() > 2 * list.len() + 8 {
        list.shrink_to(list.len() + list.len() / 8);
    }
}

impl Ring {
    pub fn new() -> Self {
        let (frames, pieces, keyframes, branches, checkpoints, loads) = Default::default();
        Self {
            frames,
            pieces,
            keyframes,
            packing: None,
            packed_up_to: 0,
            last_keyframe: 0,
            branches,
            checkpoints,
            loads,
            last_epoch: 0,
            has_forked: false,
        }
    }

    pub fn bytes(&self) -> usize {
        let packing = self.packing.as_ref().map_or(0, |packing| packing.bytes());
        let beside: usize = self
            .branches
            .iter()
            .chain(&self.checkpoints)
            .map(SideLine::bytes)
            .sum();
        self.frames.bytes()
            + self.pieces.bytes()
            + self.keyframes.bytes()
            + packing
            + beside
            + self.loads.bytes()
    }

    /// Tells what most of [`bytes`](Self::bytes) is spent on.
    pub fn shares(&self, mut add: impl FnMut(ScriptSection, usize)) {
        let beside = self.branches.iter().flat_map(|branch| branch.pieces.iter());
        for piece in self.pieces.iter().chain(beside) {
            match &piece.body {
                Body::Loose(delta) => delta.shares(&mut add),
                Body::Packed(stretch) => stretch
                    .shares()
                    .for_each(|(section, bytes)| add(section, bytes)),
            }
        }
        let beside = self
            .branches
            .iter()
            .chain(&self.checkpoints)
            .flat_map(|it| &it.keyframes);
        self.keyframes.shares(beside, |target, bytes| {
            add(ScriptSection::Rows(target), bytes)
        });
    }

    /// How many of the kept frames are reached by unpacking.
    pub fn packed_frames(&self) -> u64 {
        let packed = self.pieces.iter().filter(|piece| piece.loose().is_none());
        packed
            .map(|piece| piece.last - (piece.first - 1).max(self.frames.oldest()))
            .sum()
    }

    /// Drops the frames after `number`, which `snapshot` holds.
    fn drop_after(&mut self, number: u64, snapshot: &Snapshot) {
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
        delta: Option<Arc<Delta>>,
        link: Link,
        snapshot: &Snapshot,
        snapshot_bytes: usize,
    ) -> Frame {
        let new_epoch = self.begin_epoch(link);
        let frame = self.frames.push(new_epoch);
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

    fn begin_epoch(&mut self, link: Link) -> Option<u64> {
        let epoch = self.last_epoch + 1;
        match link {
            Link::Same => return None,
            Link::Loaded(survivors) if !self.frames.is_empty() => {
                self.forget_unused_loads();
                self.loads
                    .add(self.frames.epoch(self.frames.newest()), epoch, survivors);
            }
            Link::Cleared | Link::Loaded(_) => {}
        }
        self.last_epoch = epoch;
        Some(epoch)
    }

    fn forget_unused_loads(&mut self) {
        let beside = self
            .branches
            .iter()
            .chain(&self.checkpoints)
            .flat_map(|it| it.frames.epochs());
        self.loads
            .keep_only_between(self.frames.epochs().chain(beside));
    }

    /// The entities that are the same in two epochs.
    pub fn survivors(&self, a: u64, b: u64) -> Survivors {
        self.loads.between(a, b)
    }

    /// Shares what leads from one frame of the line to a later one.
    pub fn changes(&self, from: u64, to: u64) -> Pieces {
        self.pieces.slice(from, to)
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
        self.pieces.walk(from, to, |deltas, direction| {
            snapshot.apply(deltas, direction, None)
        });
    }
}
