//! Which frames are kept. Frames that were recorded one after another share an entry.

use std::collections::VecDeque;

use crate::Frame;
use crate::frame::unique;

struct Run {
    first: u64,
    stamp: u64,
    epoch: u64,
}

#[derive(Default)]
pub(in crate::timeline) struct Frames {
    runs: VecDeque<Run>,
    oldest: u64,
    /// The number that the next frame gets.
    end: u64,
    is_interrupted: bool,
}

impl Frames {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn oldest(&self) -> u64 {
        self.oldest
    }

    /// There must be a frame.
    pub fn newest(&self) -> u64 {
        self.end - 1
    }

    fn run(&self, number: u64) -> &Run {
        &self.runs[self.runs.partition_point(|run| run.first <= number) - 1]
    }

    pub fn get(&self, number: u64) -> Option<Frame> {
        (self.oldest..self.end)
            .contains(&number)
            .then(|| Frame::new(number, self.run(number).stamp))
    }

    /// A number for a kept frame that changes whenever the world was cleared.
    pub fn epoch(&self, number: u64) -> u64 {
        self.run(number).epoch
    }

    /// Makes the frames from now on differ from any that had their numbers, and count as later than this moment.
    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
    }

    pub(super) fn push(&mut self, cleared: bool) -> Frame {
        if std::mem::take(&mut self.is_interrupted) || cleared || self.is_empty() {
            let epoch = self.runs.back().map_or(0, |run| run.epoch) + u64::from(cleared);
            self.runs.push_back(Run {
                first: self.end,
                stamp: unique(),
                epoch,
            });
        }
        self.end += 1;
        Frame::new(self.newest(), self.run(self.newest()).stamp)
    }

    pub(super) fn drop_after(&mut self, number: u64) {
        self.runs
            .truncate(self.runs.partition_point(|run| run.first <= number));
        self.end = number + 1;
        self.interrupt();
    }

    pub(super) fn drop_before(&mut self, number: u64) {
        self.runs
            .drain(..self.runs.partition_point(|run| run.first <= number) - 1);
        self.oldest = number;
        super::trim(&mut self.runs);
    }

    /// The frame that would have to be the oldest for an entry to be freed.
    pub(super) fn next_run(&self) -> Option<u64> {
        self.runs.get(1).map(|run| run.first)
    }

    pub(super) fn bytes(&self) -> usize {
        self.runs.capacity() * size_of::<Run>()
    }
}
