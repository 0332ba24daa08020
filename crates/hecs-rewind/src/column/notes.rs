use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::frame::unique;

const UNKNOWN_SIZE: usize = usize::MAX;
const NO_STAMP: u64 = u64::MAX;

/// What has been found out about a column, and holds until it is changed.
pub(crate) struct Notes {
    /// The memory that its values own.
    heap_bytes: AtomicUsize,
    /// Columns that have the same stamp have the same rows.
    stamp: AtomicU64,
}

impl Default for Notes {
    fn default() -> Self {
        Self {
            heap_bytes: UNKNOWN_SIZE.into(),
            stamp: NO_STAMP.into(),
        }
    }
}

impl Notes {
    pub(super) fn heap_bytes(&self, measure: &dyn Fn() -> usize) -> usize {
        if self.heap_bytes.load(Relaxed) == UNKNOWN_SIZE {
            self.heap_bytes.store(measure(), Relaxed);
        }
        self.heap_bytes.load(Relaxed)
    }

    pub(super) fn known_heap_bytes(&self) -> Option<usize> {
        Some(self.heap_bytes.load(Relaxed)).filter(|&bytes| bytes != UNKNOWN_SIZE)
    }

    pub(super) fn set_heap_bytes(&mut self, bytes: Option<usize>) {
        *self.heap_bytes.get_mut() = bytes.unwrap_or(UNKNOWN_SIZE);
    }

    /// The rows have changed. Most changes leave the size of what they own alone.
    #[inline]
    pub(super) fn changed(&mut self, has_resized: bool) {
        *self.stamp.get_mut() = NO_STAMP;
        if has_resized {
            *self.heap_bytes.get_mut() = UNKNOWN_SIZE;
        }
    }

    /// Whether one column is a copy of the other, and neither has changed since.
    pub fn is_copy_of(&self, other: &Self) -> bool {
        let stamp = self.stamp.load(Relaxed);
        stamp != NO_STAMP && stamp == other.stamp.load(Relaxed)
    }

    /// A number that stands for the rows as they are now.
    #[inline]
    pub fn stamp(&self) -> u64 {
        if self.stamp.load(Relaxed) == NO_STAMP {
            _ = self
                .stamp
                .compare_exchange(NO_STAMP, unique(), Relaxed, Relaxed);
        }
        self.stamp.load(Relaxed)
    }

    #[inline]
    pub fn has_stamp(&self, stamp: u64) -> bool {
        self.stamp.load(Relaxed) == stamp
    }

    /// Notes that this column has just been made a copy of another.
    pub(super) fn copied(&self, from: &Self) {
        self.stamp.store(from.stamp(), Relaxed);
    }
}
