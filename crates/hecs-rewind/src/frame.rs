use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

/// One recorded state of one timeline.
///
/// Frames are numbered from 0 and ordered by number. When a timeline records from the past it uses the same numbers
/// again, but the new frames do not equal the dropped ones, so an old `Frame` never leads to some other state.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    number: u64,
    stamp: u64,
}

impl Frame {
    /// `stamp` is from [`unique`], and shared by frames that were recorded with no seek between them.
    pub(crate) fn new(number: u64, stamp: u64) -> Self {
        Self { number, stamp }
    }

    pub(crate) fn stamp(self) -> u64 {
        self.stamp
    }

    /// Whether it was recorded before the seek in which [`unique`] gave `moment`.
    pub(crate) fn is_before(self, moment: u64) -> bool {
        self.stamp < moment
    }

    /// How many frames came before this one since the history began.
    pub fn number(self) -> u64 {
        self.number
    }
}

/// A number that this process has not given out before.
pub(crate) fn unique() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(f)
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Frame({}v{})", self.number, self.stamp)
    }
}
