//! Which frames are kept. Frames that were recorded one after another share an entry.

use std::collections::VecDeque;

use crate::Frame;
use crate::frame::unique;

#[derive(Clone)]
struct Run {
    first: u64,
    stamp: u64,
    epoch: u64,
}

#[derive(Clone, Default)]
pub(in crate::timeline) struct Frames {
    runs: VecDeque<Run>,
    oldest: u64,
    /// The number that the next frame gets.
    end: u64,
    is_interrupted: bool,
    /// That of the first frame, while there is none.
    first_epoch: u64,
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

    pub fn len(&self) -> u64 {
        self.end - self.oldest
    }

    pub fn has(&self, frame: Frame) -> bool {
        self.get(frame.number()) == Some(frame)
    }

    pub fn epochs(&self) -> impl Iterator<Item = u64> {
        self.runs.iter().map(|run| run.epoch)
    }

    fn run(&self, number: u64) -> &Run {
        &self.runs[self.runs.partition_point(|run| run.first <= number) - 1]
    }

    pub fn get(&self, number: u64) -> Option<Frame> {
        (self.oldest..self.end)
            .contains(&number)
            .then(|| Frame::new(number, self.run(number).stamp))
    }

    /// A number for a kept frame that changes whenever the world was cleared or loaded, and so handles lost their meaning.
    pub fn epoch(&self, number: u64) -> u64 {
        self.run(number).epoch
    }

    /// Makes the frames from now on differ from any that had their numbers, and count as later than this moment.
    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
    }

    /// Adds a frame, in the epoch of the last unless it starts another.
    pub(super) fn push(&mut self, new_epoch: Option<u64>) -> Frame {
        if std::mem::take(&mut self.is_interrupted) || new_epoch.is_some() || self.is_empty() {
            let epoch = new_epoch
                .or(self.runs.back().map(|run| run.epoch))
                .unwrap_or(self.first_epoch);
            self.runs.push_back(Run {
                first: self.end,
                stamp: unique(),
                epoch,
            });
        }
        self.end += 1;
        Frame::new(self.newest(), self.run(self.newest()).stamp)
    }

    /// No frames, of which the first will get this epoch and number.
    pub(super) fn starting_in(first_epoch: u64, number: u64) -> Self {
        Self {
            oldest: number,
            end: number,
            first_epoch,
            ..Self::default()
        }
    }

    pub(super) fn only(frame: Frame, epoch: u64) -> Self {
        let (first, stamp) = (frame.number(), frame.stamp());
        Self {
            runs: [Run {
                first,
                stamp,
                epoch,
            }]
            .into(),
            oldest: first,
            end: first + 1,
            ..Self::default()
        }
    }

    /// A copy of some of the kept frames.
    pub fn slice(&self, first: u64, last: u64) -> Self {
        let past = |number| self.runs.partition_point(|run| run.first <= number);
        Self {
            runs: self
                .runs
                .range(past(first) - 1..past(last))
                .cloned()
                .collect(),
            oldest: first,
            end: last + 1,
            ..Self::default()
        }
    }

    /// `later` starts just after the newest.
    pub(super) fn append(&mut self, mut later: Self) {
        later.runs[0].first = later.oldest;
        self.runs.append(&mut later.runs);
        self.end = later.end;
        self.interrupt();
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
