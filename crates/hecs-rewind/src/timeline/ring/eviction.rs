//! Keeps the ring within its capacity.
//!
//! While the branches take more than half of it, the least recently visited gives way, from its far end. Otherwise the
//! oldest frames do, and with them each branch that forks there.

use super::{Ring, SideLine};
use crate::Capacity;
use crate::timeline::events::EventLog;

/// When memory is short, the keyframes of packed frames are thinned until all keyframes take this part of the room.
const KEYFRAMES_PART_OF_ROOM: usize = 10;

impl Ring {
    /// Drops frames until the rest are few enough, and fit into `room` together with their events. `current` stays.
    pub fn evict(&mut self, capacity: Capacity, room: usize, current: u64, events: &mut EventLog) {
        let most = capacity.frames as u64;
        self.limit_branches(
            (most / 2).max(most.saturating_sub(self.frames.len())),
            events,
        );
        let mut oldest = (self.frames.newest() + 1 + self.frames_in_branches())
            .saturating_sub(most)
            .clamp(self.frames.oldest(), current);
        loop {
            if oldest > self.frames.oldest() {
                self.drop_before(oldest, events);
            }
            events.confirm(oldest);
            if self.bytes() + events.history_bytes() <= room {
                return;
            }
            if self.keyframes.drop_spare() || self.thin_keyframes(room) {
                continue;
            }
            let in_branches: usize = self
                .branches
                .iter()
                .map(SideLine::bytes_with_keyframes)
                .sum();
            if in_branches > room / 2 || oldest == current && in_branches > 0 {
                self.shorten_first_branch(self.branches[0].frames_of_a_piece(), events);
                continue;
            }
            if oldest == current && !self.drop_packing() && !self.drop_a_keyframe() {
                return;
            }
            let frees = [
                self.pieces.after(oldest).map(|piece| piece.last),
                self.frames.next_run(),
                events.oldest(),
            ];
            oldest = frees.into_iter().flatten().fold(current, u64::min);
        }
    }

    fn drop_before(&mut self, oldest: u64, events: &mut EventLog) {
        let epoch = self.frames.epoch(self.frames.oldest());
        self.pack_nothing_before(oldest);
        self.frames.drop_before(oldest);
        self.pieces.drop_before(oldest);
        self.keyframes.drop_before(oldest);
        if self
            .branches
            .iter()
            .any(|it| it.fork.is_some_and(|fork| fork.number() < oldest))
        {
            self.drop_stranded_branches(events);
        }
        if epoch != self.frames.epoch(oldest) {
            self.forget_unused_loads();
        }
    }

    /// Returns false if the line has none.
    fn drop_a_keyframe(&mut self) -> bool {
        let has_one = !self.keyframes.list().is_empty();
        self.keyframes.retire(0);
        has_one
    }

    fn frames_in_branches(&self) -> u64 {
        self.branches.iter().map(|branch| branch.frames.len()).sum()
    }

    fn limit_branches(&mut self, most: u64, events: &mut EventLog) {
        while let Some(surplus @ 1..) = self.frames_in_branches().checked_sub(most) {
            self.shorten_first_branch(surplus, events);
        }
    }

    /// Takes so many frames from it, or drops it. No other branch forks from this one.
    fn shorten_first_branch(&mut self, frames: u64, events: &mut EventLog) {
        let branch = &mut self.branches[0];
        let (oldest, newest) = (branch.frames.oldest(), branch.frames.newest());
        if frames >= branch.frames.len() {
            let branch = self.branches.remove(0);
            return self.discard(branch, events);
        }
        // With no fork it is a line of its own, whose oldest frames go first. It must keep a keyframe to be reached by.
        let spare_at_the_start = match (branch.fork, branch.keyframes.last()) {
            (None, Some(keyframe)) => keyframe.number - oldest,
            _ => 0,
        };
        let first = oldest + frames.min(spare_at_the_start);
        let last = newest - (frames - (first - oldest));
        branch.frames.drop_after(last);
        branch.pieces.drop_after(last);
        branch
            .keyframes
            .extract_if(.., |it| !(first..=last).contains(&it.number))
            .for_each(|it| self.keyframes.release(it));
        events.cancel(branch.events.split_off_after(last));
        if first > oldest {
            branch.frames.drop_before(first);
            branch.pieces.drop_before(first);
            let later = branch.events.split_off_after(first);
            events.cancel(std::mem::replace(&mut branch.events, later));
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
}
