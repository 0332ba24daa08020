//! The kept frames: the delta from each to the next, and now and then a keyframe.
//!
//! The ring is one *line* of frames, which the game is on. Branches and checkpoints lie beside it as [`SideLine`]s. A
//! delta is *unpacked* as a record made it, until packing moves it into a *stretch* with its neighbours.
//!
//! It uses `snapshot`, `column`, `rewind` and the timeline's event log. It never sees the world, and does no I/O.
//! Copying or applying to a snapshot clones and drops the game's values, and packing may do that on another thread.

mod deltas;
mod eviction;
mod frames;
mod keyframes;
mod lineage;
mod loads;
mod packing;
mod side_line;
mod stretch;
mod switch;

use std::sync::Arc;

pub(super) use self::deltas::DeltaList;
use self::deltas::Payload;
pub(super) use self::frames::Frames;
use self::keyframes::{Keyframe, Keyframes};
pub(super) use self::lineage::Lineage;
use self::loads::LoadLog;
pub(super) use self::loads::Survivors;
pub(super) use self::packing::Budget;
use self::packing::PackingState;
pub(super) use self::side_line::CommonAncestor;
use self::side_line::SideLine;
pub(super) use self::switch::CutFrames;
use crate::Frame;
use crate::snapshot::{Delta, ScriptSection, Snapshot};

/// A keyframe is taken when the deltas since the last one outweigh this many snapshots. That bounds any seek, for at
/// most half as much memory again.
const KEYFRAME_SPACING: u64 = 2;

/// Copying a byte of a keyframe costs about this many times less than applying a byte of a delta. It is nearer 1 if the
/// changes are dense, and nearer 4 if they are scattered.
const COPY_ADVANTAGE: u64 = 2;

/// A byte of a packed delta costs about this many times more to unpack than to apply.
const UNPACKING_COST: u64 = 8;

/// What becomes of the meaning of handles from one frame to the next. A record tells the ring.
pub(super) enum Transition {
    /// Each handle keeps its meaning.
    Same,
    /// The world was cleared, so none does.
    Cleared,
    /// A save was loaded, and only these handles do.
    Loaded(ahash::AHashSet<u64>),
}

/// A timeline's frames. It holds no snapshot of the current one, so the methods that need that take it as an argument.
pub(super) struct Ring {
    /// Which frames the line has. `deltas` and `keyframes` hold their content.
    pub frames: Frames,
    deltas: DeltaList,
    keyframes: Keyframes,
    /// It is `None` while packing is not under way.
    packing: Option<Box<PackingState>>,
    /// No later frame is packed.
    packed_up_to: u64,
    /// The last frame of which a keyframe was taken, though packing may have dropped it.
    last_keyframe: u64,
    /// The least recently visited first. So each comes before the branch that it forks from.
    branches: Vec<SideLine>,
    /// Each has one frame and its keyframe.
    checkpoints: Vec<SideLine>,
    loads: LoadLog,
    /// The highest epoch that has been given out, on any line.
    last_epoch: u64,
    /// Whether the ring has ever had a branch, or has set its line aside.
    pub has_forked: bool,
}

impl Ring {
    pub fn new() -> Self {
        Self {
            frames: Frames::default(),
            deltas: DeltaList::default(),
            keyframes: Keyframes::default(),
            packing: None,
            packed_up_to: 0,
            last_keyframe: 0,
            branches: Vec::new(),
            checkpoints: Vec::new(),
            loads: LoadLog::default(),
            last_epoch: 0,
            has_forked: false,
        }
    }

    /// The branches, and then the checkpoints.
    fn side_lines(&self) -> impl Iterator<Item = &SideLine> {
        self.branches.iter().chain(&self.checkpoints)
    }

    pub fn bytes(&self) -> usize {
        let packing = self.packing.as_ref().map_or(0, |packing| packing.bytes());
        let beside: usize = self.side_lines().map(SideLine::bytes).sum();
        self.frames.bytes()
            + self.deltas.bytes()
            + self.keyframes.bytes()
            + packing
            + beside
            + self.loads.bytes()
    }

    /// Calls `add` with the size of each section of the deltas and each column of the keyframes. Together they are most
    /// of [`bytes`](Self::bytes).
    pub fn shares(&self, mut add: impl FnMut(ScriptSection, usize)) {
        let of_branches = self.branches.iter().flat_map(|branch| branch.deltas.iter());
        for entry in self.deltas.iter().chain(of_branches) {
            match &entry.payload {
                Payload::Unpacked(delta) => delta.shares(&mut add),
                Payload::Packed(stretch) => {
                    for (section, bytes) in stretch.shares() {
                        add(section, bytes);
                    }
                }
            }
        }
        let of_side_lines = self.side_lines().flat_map(|side| &side.keyframes);
        self.keyframes.shares(of_side_lines, |id, bytes| {
            add(ScriptSection::Rows(id), bytes)
        });
    }

    /// How many of the kept frames are reached by unpacking.
    pub fn packed_frames(&self) -> u64 {
        let packed = self
            .deltas
            .iter()
            .filter(|entry| entry.unpacked().is_none());
        packed
            // The oldest stretch may start with frames that have been evicted.
            .map(|entry| entry.last - (entry.first - 1).max(self.frames.oldest()))
            .sum()
    }

    /// Drops the frames after `number`, which `snapshot` holds.
    fn drop_after(&mut self, number: u64, snapshot: &Snapshot) {
        if number < self.frames.newest() {
            self.pack_nothing_after(number, snapshot);
            self.frames.drop_after(number);
            self.deltas.drop_after(number);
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

    /// Adds the frame that `snapshot` holds. `delta` leads there from the newest frame, if the line has one.
    pub fn push(
        &mut self,
        delta: Option<Arc<Delta>>,
        transition: Transition,
        snapshot: &Snapshot,
        snapshot_bytes: usize,
    ) -> Frame {
        let new_epoch = self.begin_epoch(transition);
        let frame = self.frames.push(new_epoch);
        if let Some(delta) = delta.filter(|delta| !delta.is_empty()) {
            self.deltas.push(frame.number(), delta);
            let since_keyframe =
                self.deltas.weight(frame.number()) - self.deltas.weight(self.last_keyframe);
            if since_keyframe > KEYFRAME_SPACING * snapshot_bytes as u64 {
                self.keyframes.push(frame.number(), snapshot);
                self.last_keyframe = frame.number();
            }
        }
        frame
    }

    /// Starts an epoch if the transition is a clear or a load, and returns its number.
    fn begin_epoch(&mut self, transition: Transition) -> Option<u64> {
        let epoch = self.last_epoch + 1;
        match transition {
            Transition::Same => return None,
            Transition::Loaded(survivors) if !self.frames.is_empty() => {
                self.forget_unused_loads();
                self.loads
                    .add(self.frames.epoch(self.frames.newest()), epoch, survivors);
            }
            // The load log has no entry for these, which means that no entity survives.
            Transition::Cleared | Transition::Loaded(_) => {}
        }
        self.last_epoch = epoch;
        Some(epoch)
    }

    /// Forgets the loads that no seek between kept frames can cross.
    fn forget_unused_loads(&mut self) {
        let side_lines = self.branches.iter().chain(&self.checkpoints);
        let beside = side_lines.flat_map(|side| side.frames.epochs());
        self.loads
            .keep_only_between(self.frames.epochs().chain(beside));
    }

    /// The entities that are the same in two epochs.
    pub fn survivors(&self, a: u64, b: u64) -> Survivors {
        self.loads.between(a, b)
    }

    /// The deltas that lead from one frame of the line to a later one. They are shared, not copied.
    pub fn deltas_between(&self, from: u64, to: u64) -> DeltaList {
        self.deltas.slice(from, to)
    }

    /// A keyframe, if the way from there to `to` is cheaper than that from `from`.
    pub fn shortcut(&self, from: u64, to: u64) -> Option<&Keyframe> {
        let target = self.deltas.weight(to);
        let cost = |from: u64| {
            let factor = if self.deltas.is_packed(from.min(to)) {
                UNPACKING_COST
            } else {
                1
            };
            factor * self.deltas.weight(from).abs_diff(target)
        };
        // Only the last keyframe before the target and the first one from there on are considered.
        let list = self.keyframes.list();
        let after = self.keyframes.position_from(to);
        let nearby = list.range(after.saturating_sub(1)..list.len().min(after + 1));
        let with_costs = nearby.map(|keyframe| {
            let copying = keyframe.bytes as u64 / COPY_ADVANTAGE;
            (copying + cost(keyframe.number), keyframe)
        });
        let (least_cost, keyframe) = with_costs.min_by_key(|(cost, _)| *cost)?;
        (least_cost < cost(from)).then_some(keyframe)
    }

    /// Turns the snapshot of the frame `from` into that of the frame `to`, by the cheapest way.
    pub fn travel(&self, snapshot: &mut Snapshot, mut from: u64, to: u64) {
        if let Some(keyframe) = self.shortcut(from, to) {
            snapshot.copy_columns(&|id| keyframe.column(id));
            from = keyframe.number;
        }
        self.deltas.walk(from, to, |deltas, direction| {
            snapshot.apply(deltas, direction, None)
        });
    }
}
