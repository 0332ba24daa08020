//! Keeps the ring within its capacity.
//!
//! While the branches take more than half of it, the least recently visited gives way, from its far end. Otherwise the
//! oldest frames do, and with them each branch that forks there.

use super::{Ring, SideLine};
use crate::Capacity;
use crate::timeline::events::EventLog;

/// When memory is short, the keyframes of packed frames are thinned until all keyframes take 1/10 of the room.
const KEYFRAME_ROOM_DIVISOR: usize = 10;

impl Ring {
    /// Drops frames until the rest are few enough, and fit into `room` together with their events. `current` stays.
    pub fn evict(&mut self, capacity: Capacity, room: usize, current: u64, events: &mut EventLog) {
        let most = capacity.frames as u64;
        // First the limit of frames. Branches may have half of it, or more if the line does not need the rest.
        self.limit_branches(
            (most / 2).max(most.saturating_sub(self.frames.len())),
            events,
        );
        let mut oldest = (self.frames.newest() + 1 + self.frames_in_branches())
            .saturating_sub(most)
            .clamp(self.frames.oldest(), current);
        // Then the limit of bytes. Each round frees one thing, starting with what is missed least.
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
                self.shorten_first_branch(self.branches[0].frames_of_last_entry(), events);
                continue;
            }
            // Only frames that must stay are left. If nothing else can be freed, the ring stays over its limit.
            if oldest == current && !self.drop_packing() && !self.drop_a_keyframe() {
                return;
            }
            // Dropping a frame frees nothing by itself, so go on to the first at which some memory is freed.
            let freeing_frames = [
                self.deltas.after(oldest).map(|entry| entry.last),
                self.frames.second_range_start(),
                events.oldest(),
            ];
            oldest = freeing_frames.into_iter().flatten().fold(current, u64::min);
        }
    }

    /// Evicts the line's frames before `oldest`, with the branches that fork from them.
    fn drop_before(&mut self, oldest: u64, events: &mut EventLog) {
        let epoch = self.frames.epoch(self.frames.oldest());
        self.pack_nothing_before(oldest);
        self.frames.drop_before(oldest);
        self.deltas.drop_before(oldest);
        self.keyframes.drop_before(oldest);
        if self
            .branches
            .iter()
            .any(|branch| branch.fork.is_some_and(|fork| fork.number() < oldest))
        {
            self.drop_stranded_branches(events);
        }
        if epoch != self.frames.epoch(oldest) {
            self.forget_unused_loads();
        }
    }

    /// Drops the line's oldest keyframe. Returns false if it has none.
    fn drop_a_keyframe(&mut self) -> bool {
        let has_one = !self.keyframes.list().is_empty();
        self.keyframes.retire(0);
        has_one
    }

    fn frames_in_branches(&self) -> u64 {
        self.branches.iter().map(|branch| branch.frames.len()).sum()
    }

    /// Shortens branches until they have at most `most` frames together.
    fn limit_branches(&mut self, most: u64, events: &mut EventLog) {
        while let Some(surplus @ 1..) = self.frames_in_branches().checked_sub(most) {
            self.shorten_first_branch(surplus, events);
        }
    }

    /// Takes this many frames from the least recently visited branch, or drops it. No other branch forks from that one.
    fn shorten_first_branch(&mut self, frames: u64, events: &mut EventLog) {
        let branch = &mut self.branches[0];
        let oldest = branch.frames.oldest();
        let newest = branch.frames.newest();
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
        // What cannot be taken from its start is taken from its end.
        let last = newest - (frames - (first - oldest));
        branch.frames.drop_after(last);
        branch.deltas.drop_after(last);
        let kept = first..=last;
        for keyframe in branch
            .keyframes
            .extract_if(.., |keyframe| !kept.contains(&keyframe.number))
        {
            self.keyframes.release(keyframe);
        }
        events.cancel(branch.events.split_off_after(last));
        if first > oldest {
            branch.frames.drop_before(first);
            branch.deltas.drop_before(first);
            let later = branch.events.split_off_after(first);
            events.cancel(std::mem::replace(&mut branch.events, later));
        }
    }

    /// Drops the keyframe among packed frames that is missed least. Returns false if none has to go.
    ///
    /// Keyframes only make seeks faster. So before a byte limit costs any frame, they give way down to their share of
    /// the room.
    fn thin_keyframes(&mut self, room: usize) -> bool {
        if self.keyframes.bytes() <= room / KEYFRAME_ROOM_DIVISOR {
            return false;
        }
        let list = self.keyframes.list();
        let weight_at = |position: Option<usize>, otherwise| {
            self.deltas.weight(
                position
                    .and_then(|at| list.get(at))
                    .map_or(otherwise, |keyframe| keyframe.number),
            )
        };
        // The weight of the deltas between a keyframe's two neighbours, which would have no keyframe if it went.
        let gap = |&at: &usize| {
            weight_at(Some(at + 1), self.frames.newest())
                - weight_at(at.checked_sub(1), self.frames.oldest())
        };
        let among_packed = 0..self.keyframes.position_from(self.packed_up_to);
        let Some(least_missed) = among_packed.min_by_key(gap) else {
            return false;
        };
        self.keyframes.retire(least_missed);
        true
    }
}
