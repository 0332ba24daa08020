//! The name of a recorded frame, and the counter that gives out unique numbers for the whole crate.
//!
//! It uses no other module, touches no world and does no I/O.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

/// One recorded state of one timeline.
///
/// Frames are numbered from 0 and ordered by number. When a timeline records from the past it uses the same numbers
/// again, but the new frames do not equal the dropped ones, so an old `Frame` never leads to some other state.
///
/// ```
/// use hecs_rewind::{Capacity, Registry, Timeline};
///
/// let mut timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(60));
/// let mut world = hecs::World::new();
/// let start = timeline.record(&mut world);
/// let dropped = timeline.record(&mut world);
/// timeline.seek(&mut world, start)?;
/// let replayed = timeline.record(&mut world);
/// assert_eq!(replayed.number(), dropped.number());
/// assert_ne!(replayed, dropped);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame {
    number: u64,
    /// Tells apart the frames that have had the same number.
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

/// A number that this process has not given out before. Each is higher than the last, so they also serve as a clock.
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
