//! Moves frames between the line and the side lines.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{Frames, Parting, Ring, SideLine};
use crate::Frame;
use crate::snapshot::Snapshot;
use crate::timeline::events::EventLog;

impl Ring {
    /// Ends the line at the frame `number`, which `snapshot` holds. The later frames become a branch, or are dropped.
    pub fn end_at(
        &mut self,
        number: u64,
        snapshot: &Snapshot,
        keeps_them: bool,
        events: &mut EventLog,
    ) {
        if number == self.frames.newest() {
            return;
        }
        if self.side_lines().any(|it| it.parts_later_than(number)) {
            self.note_parting(&Parting::new(number, self.frames.epoch(number), snapshot));
        }
        match keeps_them {
            true => self.branch_off(number, snapshot, events),
            false => self.drop_after(number, snapshot),
        }
    }

    fn side_lines(&mut self) -> impl Iterator<Item = &mut SideLine> {
        self.branches.iter_mut().chain(&mut self.checkpoints)
    }

    fn note_parting(&mut self, parting: &Arc<Parting>) {
        let affected = self
            .side_lines()
            .filter(|it| it.parts_later_than(parting.number));
        affected.for_each(|it| it.parting = Some(parting.clone()));
    }

    /// `snapshot` must hold the frame `number` if packing has passed that.
    fn branch_off(&mut self, number: u64, snapshot: &Snapshot, events: &mut EventLog) {
        let newest = self.frames.newest();
        if number == newest {
            return;
        }
        self.pack_nothing_after(number, snapshot);
        self.branches.push(SideLine {
            fork: self.frames.get(number),
            parting: None,
            frames: self.frames.slice(number + 1, newest),
            pieces: self.pieces.slice(number, newest),
            keyframes: self.keyframes.split_off(number + 1),
            events: events.split_off_from(number + 1),
        });
        self.has_forked = true;
        self.drop_after(number, snapshot);
    }

    /// Makes a side line the end of the line, or all of it if that is empty.
    fn graft(&mut self, side: SideLine, events: &mut EventLog) {
        if let Some(last) = side.pieces.last_packed() {
            // What lies ahead of packing must be loose.
            self.drop_packing();
            self.packed_up_to = last;
        }
        if self.frames.is_empty() {
            self.frames = Frames::starting_in(0, side.frames.oldest());
            self.last_keyframe = side.frames.oldest();
        }
        self.frames.append(side.frames);
        self.pieces.append(side.pieces);
        self.last_keyframe = side
            .keyframes
            .last()
            .map_or(self.last_keyframe, |it| it.number);
        self.keyframes.append(side.keyframes);
        events.append(side.events);
    }

    /// Empties the line. `snapshot` holds its frame `current`.
    fn take_line(&mut self, current: u64, snapshot: &Snapshot, events: &mut EventLog) -> SideLine {
        self.drop_packing();
        let at = self.keyframes.from(current);
        let is_missing = self
            .keyframes
            .list()
            .get(at)
            .is_none_or(|it| it.number != current);
        let anchor = is_missing.then(|| {
            self.keyframes.make(
                current,
                snapshot,
                self.checkpoints.last().map(|it| &it.keyframes[0]),
            )
        });
        let mut keyframes = self.keyframes.split_off(0);
        keyframes.splice(at..at, anchor);
        (self.packed_up_to, self.has_forked) = (0, true);
        SideLine {
            frames: std::mem::take(&mut self.frames),
            pieces: std::mem::take(&mut self.pieces),
            keyframes,
            events: events.split_off_from(0),
            ..SideLine::default()
        }
    }

    /// Brings the snapshot from the line's frame `current` to any kept frame, and makes the line run through that.
    ///
    /// `parting` is where the two part, unless the frame is on the line already.
    pub fn go_to(
        &mut self,
        frame: Frame,
        current: u64,
        snapshot: &mut Snapshot,
        parting: Option<&Arc<Parting>>,
        events: &mut EventLog,
    ) {
        let Some(parting) = parting else {
            return self.travel(snapshot, current, frame.number());
        };
        let stations = self.lineage(frame).expect("it is kept").stations();
        let from = match self.frames.has(stations[0]) {
            true => current,
            false => self.exchange_line(stations[0], current, snapshot, parting, events),
        };
        self.note_parting(parting);
        self.travel(snapshot, from, stations[0].number());
        for pair in stations.windows(2) {
            self.branch_off(pair[0].number(), snapshot, events);
            let at = self.branches.iter().position(|it| it.frames.has(pair[1]));
            let branch = self.branches.remove(at.expect("it is kept"));
            self.graft(branch, events);
        }
        self.travel(snapshot, stations[0].number(), frame.number());
        for checkpoint in &mut self.checkpoints {
            let own = checkpoint.frames.get(checkpoint.frames.oldest());
            checkpoint
                .parting
                .take_if(|_| own.is_some_and(|it| self.frames.has(it)));
        }
    }

    /// Sets the whole line aside, for the side line with no fork that has `frame`. Returns the frame that the snapshot is at.
    fn exchange_line(
        &mut self,
        frame: Frame,
        current: u64,
        snapshot: &mut Snapshot,
        parting: &Arc<Parting>,
        events: &mut EventLog,
    ) -> u64 {
        let new = match self.branches.iter().position(|it| it.frames.has(frame)) {
            Some(at) => self.branches.remove(at),
            None => {
                let checkpoint = self
                    .checkpoints
                    .iter()
                    .find(|it| it.frames.has(frame))
                    .expect("it is kept");
                SideLine {
                    frames: checkpoint.frames.clone(),
                    keyframes: vec![self.keyframes.duplicate(&checkpoint.keyframes[0])],
                    ..SideLine::default()
                }
            }
        };
        let only_frame = self.frames.get(current).filter(|_| self.frames.len() == 1);
        let is_just_a_checkpoint =
            only_frame.is_some_and(|it| self.is_pinned(it) && !self.is_a_fork(it));
        let old = SideLine {
            parting: Some(parting.clone()),
            ..self.take_line(current, snapshot, events)
        };
        match is_just_a_checkpoint {
            true => self.discard(old, events),
            false => self.branches.push(old),
        }
        let start = new.nearest_keyframe(frame.number());
        snapshot.copy_columns(&|target| start.column(target));
        let number = start.number;
        self.graft(new, events);
        number
    }

    /// Empties the line, whose oldest frame `snapshot` holds, so that another can take that frame's number. With
    /// `keeps_it` the line becomes a branch.
    pub fn start_again(&mut self, snapshot: &Snapshot, keeps_it: bool, events: &mut EventLog) {
        let number = self.frames.oldest();
        let parting = Parting::new(number, self.frames.epoch(number), snapshot);
        self.note_parting(&parting);
        if keeps_it {
            let old = SideLine {
                parting: Some(parting.clone()),
                ..self.take_line(number, snapshot, events)
            };
            self.branches.push(old);
        } else {
            self.drop_after(number, snapshot);
            self.drop_packing();
            self.keyframes
                .split_off(0)
                .into_iter()
                .for_each(|it| self.keyframes.release(it));
            self.pieces = super::Pieces::default();
        }
        (self.frames, self.last_keyframe) = (Frames::starting_in(parting.epoch, number), number);
    }

    /// Whether the line or a branch has it.
    pub fn is_on_any_line(&self, frame: Frame) -> bool {
        self.frames.has(frame) || self.branches.iter().any(|it| it.frames.has(frame))
    }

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
        let Some(at) = self.branches.iter().position(|it| it.frames.has(frame)) else {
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

    pub(super) fn discard(&mut self, side: SideLine, events: &mut EventLog) {
        side.keyframes
            .into_iter()
            .for_each(|it| self.keyframes.release(it));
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

    /// Makes a checkpoint of the frame that `snapshot` holds. `parting` is where that parts from the line, if it does.
    pub fn pin(
        &mut self,
        frame: Frame,
        epoch: u64,
        snapshot: &Snapshot,
        parting: Option<Arc<Parting>>,
    ) {
        let keyframe = self.keyframes.make(
            frame.number(),
            snapshot,
            self.checkpoints.last().map(|it| &it.keyframes[0]),
        );
        self.checkpoints.push(SideLine {
            parting,
            frames: Frames::only(frame, epoch),
            keyframes: vec![keyframe],
            ..SideLine::default()
        });
    }

    pub fn unpin(&mut self, frame: Frame, events: &mut EventLog) -> bool {
        let at = self.checkpoints.iter().position(|it| it.frames.has(frame));
        at.map(|at| self.checkpoints.remove(at))
            .map(|it| self.discard(it, events))
            .is_some()
    }

    /// The memory that no eviction can free.
    pub fn bytes_of_checkpoints(&self) -> usize {
        let own: usize = self.checkpoints.iter().map(SideLine::bytes).sum();
        own + super::keyframes::bytes_of(self.checkpoints.iter().flat_map(|it| &it.keyframes))
    }
}
