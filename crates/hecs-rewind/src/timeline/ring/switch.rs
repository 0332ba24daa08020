//! Moves frames between the line and the side lines: it cuts off branches, switches to them, and keeps checkpoints.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{CommonAncestor, DeltaList, Frames, Keyframe, Ring, SideLine};
use crate::Frame;
use crate::snapshot::Snapshot;
use crate::timeline::events::EventLog;

/// What becomes of the frames that are cut off the line.
#[derive(Clone, Copy)]
pub(in crate::timeline) enum CutFrames {
    KeepAsBranch,
    Drop,
}

impl Ring {
    /// Ends the line at the frame `number`, which `snapshot` holds. The later frames become a branch, or are dropped.
    pub fn end_at(
        &mut self,
        number: u64,
        snapshot: &Snapshot,
        later_frames: CutFrames,
        events: &mut EventLog,
    ) {
        if number == self.frames.newest() {
            return;
        }
        // A side line with no fork may share frames with the end that is cut off. From now on it leaves the line here.
        if self.side_lines().any(|side| side.diverges_after(number)) {
            self.note_ancestor(&CommonAncestor::new(
                number,
                self.frames.epoch(number),
                snapshot,
            ));
        }
        match later_frames {
            CutFrames::KeepAsBranch => self.branch_off(number, snapshot, events),
            CutFrames::Drop => self.drop_after(number, snapshot),
        }
    }

    /// Notes that the line takes another way after `ancestor`, in each side line that had later frames in common with
    /// it.
    fn note_ancestor(&mut self, ancestor: &Arc<CommonAncestor>) {
        for side in self.branches.iter_mut().chain(&mut self.checkpoints) {
            if side.diverges_after(ancestor.number) {
                side.ancestor = Some(ancestor.clone());
            }
        }
    }

    /// The position of the branch that has this frame.
    fn branch_with(&self, frame: Frame) -> Option<usize> {
        self.branches
            .iter()
            .position(|branch| branch.frames.has(frame))
    }

    /// A keyframe for a side line. It shares what it can with the last checkpoint's, and with the line's last.
    fn make_side_keyframe(&mut self, number: u64, snapshot: &Snapshot) -> Keyframe {
        let like = self
            .checkpoints
            .last()
            .map(|checkpoint| &checkpoint.keyframes[0]);
        self.keyframes.make(number, snapshot, like)
    }

    /// Makes the frames after `number` a branch. `snapshot` must hold the frame `number` if packing has passed that.
    fn branch_off(&mut self, number: u64, snapshot: &Snapshot, events: &mut EventLog) {
        let newest = self.frames.newest();
        if number == newest {
            return;
        }
        self.pack_nothing_after(number, snapshot);
        self.branches.push(SideLine {
            fork: self.frames.get(number),
            ancestor: None,
            frames: self.frames.slice(number + 1, newest),
            deltas: self.deltas.slice(number, newest),
            keyframes: self.keyframes.split_off(number + 1),
            events: events.split_off_from(number + 1),
        });
        self.has_forked = true;
        self.drop_after(number, snapshot);
    }

    /// Makes a side line the end of the line, or all of it if that is empty.
    fn graft(&mut self, side: SideLine, events: &mut EventLog) {
        if let Some(last) = side.deltas.last_packed() {
            // Packing can only pass unpacked deltas, so it must start again after these stretches.
            self.drop_packing();
            self.packed_up_to = last;
        }
        if self.frames.is_empty() {
            self.frames = Frames::starting_in(0, side.frames.oldest());
            self.last_keyframe = side.frames.oldest();
        }
        self.frames.append(side.frames);
        self.deltas.append(side.deltas);
        self.last_keyframe = side
            .keyframes
            .last()
            .map_or(self.last_keyframe, |keyframe| keyframe.number);
        self.keyframes.append(side.keyframes);
        events.append(side.events);
    }

    /// Empties the line, and returns all that it had as a side line with no fork. `snapshot` holds its frame `current`.
    fn take_line(&mut self, current: u64, snapshot: &Snapshot, events: &mut EventLog) -> SideLine {
        self.drop_packing();
        let at = self.keyframes.position_from(current);
        // A side line with no fork can only be reached through a keyframe, so the current frame gets one.
        let is_missing = self
            .keyframes
            .list()
            .get(at)
            .is_none_or(|keyframe| keyframe.number != current);
        let new_keyframe = is_missing.then(|| self.make_side_keyframe(current, snapshot));
        let mut keyframes = self.keyframes.split_off(0);
        keyframes.splice(at..at, new_keyframe);
        self.packed_up_to = 0;
        self.has_forked = true;
        SideLine {
            frames: std::mem::take(&mut self.frames),
            deltas: std::mem::take(&mut self.deltas),
            keyframes,
            events: events.split_off_from(0),
            ..SideLine::default()
        }
    }

    /// Brings the snapshot from the line's frame `current` to any kept frame, and makes the line run through that.
    ///
    /// `ancestor` is the last frame that the line and `frame` have in common. It is `None` if `frame` is on the line.
    pub fn go_to(
        &mut self,
        frame: Frame,
        current: u64,
        snapshot: &mut Snapshot,
        ancestor: Option<&Arc<CommonAncestor>>,
        events: &mut EventLog,
    ) {
        let Some(ancestor) = ancestor else {
            return self.travel(snapshot, current, frame.number());
        };
        let leg_ends = self.lineage(frame).expect("it is kept").leg_ends();
        let first_end = leg_ends[0];
        // If the lineage does not start on the line, the side line that it starts on replaces the whole line.
        let from = if self.frames.has(first_end) {
            current
        } else {
            self.exchange_line(first_end, current, snapshot, ancestor, events)
        };
        self.note_ancestor(ancestor);
        self.travel(snapshot, from, first_end.number());
        // At each fork, cut the line and put the lineage's next branch in the place of what was cut off.
        for pair in leg_ends.windows(2) {
            let fork = pair[0];
            let next_end = pair[1];
            self.branch_off(fork.number(), snapshot, events);
            let at = self.branch_with(next_end).expect("it is kept");
            let branch = self.branches.remove(at);
            self.graft(branch, events);
        }
        self.travel(snapshot, first_end.number(), frame.number());
        // A checkpoint that is on the line again has no point at which it leaves it.
        for checkpoint in &mut self.checkpoints {
            let pinned = checkpoint.frames.get(checkpoint.frames.oldest());
            if pinned.is_some_and(|pinned| self.frames.has(pinned)) {
                checkpoint.ancestor = None;
            }
        }
    }

    /// Sets the whole line aside, and puts in its place the side line with no fork that has `frame`. It moves the
    /// snapshot to one of that line's keyframes, and returns the number of that frame.
    fn exchange_line(
        &mut self,
        frame: Frame,
        current: u64,
        snapshot: &mut Snapshot,
        ancestor: &Arc<CommonAncestor>,
        events: &mut EventLog,
    ) -> u64 {
        let new = match self.branch_with(frame) {
            Some(at) => self.branches.remove(at),
            None => {
                // A checkpoint stays pinned, so the new line is a copy of it.
                let checkpoint = self
                    .checkpoints
                    .iter()
                    .find(|checkpoint| checkpoint.frames.has(frame))
                    .expect("it is kept");
                SideLine {
                    frames: checkpoint.frames.clone(),
                    keyframes: vec![self.keyframes.duplicate(&checkpoint.keyframes[0])],
                    ..SideLine::default()
                }
            }
        };
        // A line that is only a checkpoint's frame needs no branch, or each retry from a checkpoint could leave one.
        let only_frame = self.frames.get(current).filter(|_| self.frames.len() == 1);
        let is_just_a_checkpoint =
            only_frame.is_some_and(|only| self.is_pinned(only) && !self.is_a_fork(only));
        let old = SideLine {
            ancestor: Some(ancestor.clone()),
            ..self.take_line(current, snapshot, events)
        };
        if is_just_a_checkpoint {
            self.discard(old, events);
        } else {
            self.branches.push(old);
        }
        let start = new.nearest_keyframe(frame.number());
        snapshot.copy_columns(&|id| start.column(id));
        let number = start.number;
        self.graft(new, events);
        number
    }

    /// Empties the line, so that an amend can give its oldest frame's number to a new one. `snapshot` holds that frame.
    pub fn start_again(
        &mut self,
        snapshot: &Snapshot,
        old_frames: CutFrames,
        events: &mut EventLog,
    ) {
        let number = self.frames.oldest();
        // The new frame comes from the old one's world, so the two share the entities that were born by then.
        let ancestor = CommonAncestor::new(number, self.frames.epoch(number), snapshot);
        self.note_ancestor(&ancestor);
        match old_frames {
            CutFrames::KeepAsBranch => {
                let old = SideLine {
                    ancestor: Some(ancestor.clone()),
                    ..self.take_line(number, snapshot, events)
                };
                self.branches.push(old);
            }
            CutFrames::Drop => {
                self.drop_after(number, snapshot);
                self.drop_packing();
                for keyframe in self.keyframes.split_off(0) {
                    self.keyframes.release(keyframe);
                }
                self.deltas = DeltaList::default();
            }
        }
        self.frames = Frames::starting_in(ancestor.epoch, number);
        self.last_keyframe = number;
    }

    /// Whether the line or a branch has this frame. Checkpoints do not count.
    pub fn is_on_any_line(&self, frame: Frame) -> bool {
        self.frames.has(frame) || self.branches.iter().any(|it| it.frames.has(frame))
    }

    /// Whether a branch starts just after this frame.
    pub fn is_a_fork(&self, frame: Frame) -> bool {
        self.branches.iter().any(|it| it.fork == Some(frame))
    }

    /// The fork and the frames of each branch, the most recently visited first.
    pub fn branches(&self) -> impl Iterator<Item = (Option<Frame>, RangeInclusive<Frame>)> {
        let branches = self.branches.iter().rev();
        branches.filter_map(|SideLine { fork, frames, .. }| {
            Some((
                *fork,
                frames.get(frames.oldest())?..=frames.get(frames.newest())?,
            ))
        })
    }

    /// Drops the branch that has this frame, and those that fork from it. Returns false if there is none.
    pub fn drop_branch(&mut self, frame: Frame, events: &mut EventLog) -> bool {
        let Some(at) = self.branch_with(frame) else {
            return false;
        };
        let branch = self.branches.remove(at);
        self.discard(branch, events);
        self.drop_stranded_branches(events);
        true
    }

    #[inline]
    pub fn drop_branches(&mut self, events: &mut EventLog) {
        for branch in std::mem::take(&mut self.branches) {
            self.discard(branch, events);
        }
    }

    /// Drops each branch whose fork is gone.
    pub(super) fn drop_stranded_branches(&mut self, events: &mut EventLog) {
        // A branch comes before the one that it forks from. So going backwards drops a whole chain in one pass.
        for at in (0..self.branches.len()).rev() {
            let is_kept = |fork| {
                self.frames.has(fork)
                    || self.branches[at + 1..].iter().any(|it| it.frames.has(fork))
            };
            if !self.branches[at].fork.is_none_or(is_kept) {
                let branch = self.branches.remove(at);
                self.discard(branch, events);
            }
        }
    }

    /// Frees a side line that has been taken out of its list, and cancels its events.
    pub(super) fn discard(&mut self, side: SideLine, events: &mut EventLog) {
        for keyframe in side.keyframes {
            self.keyframes.release(keyframe);
        }
        self.keyframes.drop_spare();
        events.cancel(side.events);
        crate::column::trim(&mut self.branches);
    }

    pub fn is_pinned(&self, frame: Frame) -> bool {
        self.checkpoints.iter().any(|it| it.frames.has(frame))
    }

    pub fn has_checkpoints(&self) -> bool {
        !self.checkpoints.is_empty()
    }

    /// Makes a checkpoint of the frame that `snapshot` holds. `ancestor` is the last frame that it has in common with
    /// the line, unless it is on the line.
    pub fn pin(
        &mut self,
        frame: Frame,
        epoch: u64,
        snapshot: &Snapshot,
        ancestor: Option<Arc<CommonAncestor>>,
    ) {
        let keyframe = self.make_side_keyframe(frame.number(), snapshot);
        self.checkpoints.push(SideLine {
            ancestor,
            frames: Frames::only(frame, epoch),
            keyframes: vec![keyframe],
            ..SideLine::default()
        });
    }

    /// Returns false if the frame was not a checkpoint.
    pub fn unpin(&mut self, frame: Frame, events: &mut EventLog) -> bool {
        let Some(at) = self.checkpoints.iter().position(|it| it.frames.has(frame)) else {
            return false;
        };
        let checkpoint = self.checkpoints.remove(at);
        self.discard(checkpoint, events);
        true
    }

    /// The memory of the checkpoints, which no eviction can free.
    pub fn bytes_of_checkpoints(&self) -> usize {
        let own: usize = self.checkpoints.iter().map(SideLine::bytes).sum();
        own + super::keyframes::bytes_of(self.checkpoints.iter().flat_map(|it| &it.keyframes))
    }
}
