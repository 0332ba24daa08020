//! Lists the frames of one line, with the stamp and epoch of each. It holds none of their content.

use std::collections::VecDeque;

use crate::Frame;
use crate::frame::unique;
use crate::timeline::deque::trim;

/// Frames that were recorded one after another, with no seek, clear or load between. It ends where the next range
/// starts.
#[derive(Clone)]
struct FrameRange {
    /// The number of its first frame, which may have been evicted since.
    first: u64,
    /// The stamp of each of its [`Frame`]s.
    stamp: u64,
    epoch: u64,
}

/// The frames of the line or of a side line. Their numbers have no gaps.
#[derive(Clone, Default)]
pub(in crate::timeline) struct Frames {
    ranges: VecDeque<FrameRange>,
    oldest: u64,
    /// The number that the next frame gets.
    end: u64,
    /// Whether the next frame must start a new range.
    is_interrupted: bool,
    /// The epoch that the next frame gets if the list is empty.
    first_epoch: u64,
}

impl Frames {
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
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

    /// The epochs of its frames. One can come more than once.
    pub fn epochs(&self) -> impl Iterator<Item = u64> {
        self.ranges.iter().map(|range| range.epoch)
    }

    /// How many ranges start at or before this frame.
    fn ranges_up_to(&self, number: u64) -> usize {
        self.ranges.partition_point(|range| range.first <= number)
    }

    /// The range that has this frame, which must be kept.
    fn range_of(&self, number: u64) -> &FrameRange {
        &self.ranges[self.ranges_up_to(number) - 1]
    }

    pub fn get(&self, number: u64) -> Option<Frame> {
        (self.oldest..self.end)
            .contains(&number)
            .then(|| Frame::new(number, self.range_of(number).stamp))
    }

    /// The epoch of a kept frame. It changes at each clear and load, where handles lose their meaning.
    pub fn epoch(&self, number: u64) -> u64 {
        self.range_of(number).epoch
    }

    /// Gives the frames from now on a new stamp. So they differ from any that had their numbers, and
    /// [`Frame::is_before`] counts them as later than this moment.
    pub fn interrupt(&mut self) {
        self.is_interrupted = true;
    }

    /// Adds a frame, in the epoch of the last unless it starts another.
    pub(super) fn push(&mut self, new_epoch: Option<u64>) -> Frame {
        if std::mem::take(&mut self.is_interrupted) || new_epoch.is_some() || self.is_empty() {
            let epoch = new_epoch
                .or(self.ranges.back().map(|range| range.epoch))
                .unwrap_or(self.first_epoch);
            self.ranges.push_back(FrameRange {
                first: self.end,
                stamp: unique(),
                epoch,
            });
        }
        self.end += 1;
        Frame::new(self.newest(), self.range_of(self.newest()).stamp)
    }

    /// An empty list, whose first frame will get this epoch and number.
    pub(super) fn starting_in(first_epoch: u64, number: u64) -> Self {
        Self {
            oldest: number,
            end: number,
            first_epoch,
            ..Self::default()
        }
    }

    /// A list of one frame, for a checkpoint.
    pub(super) fn only(frame: Frame, epoch: u64) -> Self {
        let first = frame.number();
        let stamp = frame.stamp();
        Self {
            ranges: [FrameRange {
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

    /// A copy of the list from `first` up to and including `last`.
    pub fn slice(&self, first: u64, last: u64) -> Self {
        Self {
            ranges: self
                .ranges
                .range(self.ranges_up_to(first) - 1..self.ranges_up_to(last))
                .cloned()
                .collect(),
            oldest: first,
            end: last + 1,
            ..Self::default()
        }
    }

    /// Adds frames that start just after the newest.
    pub(super) fn append(&mut self, mut later: Self) {
        // A slice's first range can start before the slice does, which would overlap with this list.
        later.ranges[0].first = later.oldest;
        self.ranges.append(&mut later.ranges);
        self.end = later.end;
        self.interrupt();
    }

    pub(super) fn drop_after(&mut self, number: u64) {
        self.ranges.truncate(self.ranges_up_to(number));
        self.end = number + 1;
        self.interrupt();
    }

    pub(super) fn drop_before(&mut self, number: u64) {
        self.ranges.drain(..self.ranges_up_to(number) - 1);
        self.oldest = number;
        trim(&mut self.ranges);
    }

    /// The first frame of the second range. Evicting up to it frees the first range.
    pub(super) fn second_range_start(&self) -> Option<u64> {
        self.ranges.get(1).map(|range| range.first)
    }

    pub(super) fn bytes(&self) -> usize {
        self.ranges.capacity() * size_of::<FrameRange>()
    }
}
