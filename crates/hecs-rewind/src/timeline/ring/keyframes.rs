//! Whole snapshots of some frames, where a long seek can start.

use std::collections::VecDeque;

use crate::snapshot::Snapshot;

pub(super) struct Keyframe {
    pub number: u64,
    pub snapshot: Snapshot,
    pub bytes: usize,
}

#[derive(Default)]
pub(super) struct Keyframes {
    list: VecDeque<Keyframe>,
    /// A dropped keyframe, whose memory the next one reuses.
    spare: Option<Keyframe>,
    bytes: usize,
}

impl Keyframes {
    pub fn list(&self) -> &VecDeque<Keyframe> {
        &self.list
    }

    /// The position of the first keyframe at or after a frame.
    pub fn from(&self, number: u64) -> usize {
        self.list
            .partition_point(|keyframe| keyframe.number < number)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
            + self.list.capacity() * size_of::<Keyframe>()
            + self.spare.as_ref().map_or(0, |spare| spare.bytes)
    }

    pub fn push(&mut self, number: u64, snapshot: &Snapshot) {
        let mut copy = self
            .spare
            .take()
            .map(|spare| spare.snapshot)
            .unwrap_or_default();
        copy.copy_from(snapshot);
        let bytes = copy.bytes();
        self.bytes += bytes;
        self.list.push_back(Keyframe {
            number,
            snapshot: copy,
            bytes,
        });
    }

    pub fn take(&mut self, position: usize) -> Option<Keyframe> {
        self.list
            .remove(position)
            .inspect(|keyframe| self.bytes -= keyframe.bytes)
    }

    pub fn retire(&mut self, position: usize) {
        self.spare = self.take(position);
    }

    /// Returns false if there was none.
    pub fn drop_spare(&mut self) -> bool {
        self.spare.take().is_some()
    }

    pub fn drop_after(&mut self, number: u64) {
        while self
            .list
            .back()
            .is_some_and(|keyframe| keyframe.number > number)
        {
            self.retire(self.list.len() - 1);
        }
    }

    pub fn drop_before(&mut self, number: u64) {
        while self
            .list
            .front()
            .is_some_and(|keyframe| keyframe.number < number)
        {
            self.retire(0);
        }
    }
}
