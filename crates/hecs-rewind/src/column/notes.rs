//! A column's stamp and the size of its values, which are worked out when they are asked for and kept until it changes.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::frame::unique;

const UNKNOWN_SIZE: usize = usize::MAX;
const NO_STAMP: u64 = u64::MAX;

/// What has been found out about a column, and holds until it is changed. The fields are atomic because they are filled
/// in through a shared reference, and a column must be `Sync`.
pub(crate) struct ColumnNotes {
    /// The memory that its values own.
    heap_bytes: AtomicUsize,
    /// Columns that have the same stamp have the same rows.
    stamp: AtomicU64,
}

impl Default for ColumnNotes {
    fn default() -> Self {
        Self {
            heap_bytes: UNKNOWN_SIZE.into(),
            stamp: NO_STAMP.into(),
        }
    }
}

impl ColumnNotes {
    /// The memory that the values own. `measure` is called only if that is not known.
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

    /// Notes that the rows have changed.
    #[inline]
    pub(super) fn forget_stamp(&mut self) {
        *self.stamp.get_mut() = NO_STAMP;
    }

    /// Notes that the values may own more or less memory than before. Most changes leave that alone.
    #[inline]
    pub(super) fn forget_heap_bytes(&mut self) {
        *self.heap_bytes.get_mut() = UNKNOWN_SIZE;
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
            // If another thread has just given it a stamp, that one stays.
            _ = self
                .stamp
                .compare_exchange(NO_STAMP, unique(), Relaxed, Relaxed);
        }
        self.stamp.load(Relaxed)
    }

    /// Whether the rows are still those for which [`stamp`](Self::stamp) gave this number.
    #[inline]
    pub fn has_stamp(&self, stamp: u64) -> bool {
        self.stamp.load(Relaxed) == stamp
    }

    /// Notes that this column has just been made a copy of another.
    pub(super) fn copied(&self, from: &Self) {
        self.stamp.store(from.stamp(), Relaxed);
    }
}
