//! Asks the processor for a column's memory shortly before a record reads it.

use hecs_rewind_delta::prefetch;

/// The size of a cache line, in bytes.
const CACHE_LINE: usize = 64;

/// Of a longer range of memory only this many lines are asked for. The processor then follows by itself.
const MOST_LINES: usize = 8;

/// Where the memory lay that comparing a column read: the column itself, its rows and the live ones.
///
/// A world of many small archetypes lies scattered, and comparing it is mostly waiting for one cache line after another.
/// But each record reads nearly what the one before read, so it can ask for that a little ahead of its turn. An address
/// that has gone stale is harmless.
#[derive(Clone, Copy, Default)]
pub(crate) struct Footprint {
    /// Each range in one word: the address of its first line, plus the number of its lines. An aligned address leaves
    /// the low bits free for that.
    ranges: [usize; 3],
    /// The address of the pointer to the column.
    pointer: usize,
}

impl Footprint {
    /// `column` is the address of the column, which takes `column_bytes`. `rows` and `live` are those of the recorded
    /// and the live values, which each take `bytes`.
    #[inline]
    pub(super) fn new(
        column: usize,
        column_bytes: usize,
        rows: usize,
        live: usize,
        bytes: usize,
    ) -> Self {
        let range = |address: usize, len: usize| {
            let offset = address % CACHE_LINE;
            let lines = (offset + len).div_ceil(CACHE_LINE).min(MOST_LINES);
            address - offset + lines
        };
        Self {
            ranges: [
                range(column, column_bytes),
                range(rows, bytes),
                range(live, bytes),
            ],
            pointer: 0,
        }
    }

    /// Adds the place of the pointer through which the column was reached, since that is read first.
    #[inline]
    pub fn reached_through<T>(self, pointer: &T) -> Self {
        Self {
            pointer: std::ptr::from_ref(pointer).addr(),
            ..self
        }
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch(self.pointer);
        for range in self.ranges {
            let lines = range % CACHE_LINE;
            let first = range - lines;
            for line in 0..lines {
                prefetch(first + line * CACHE_LINE);
            }
        }
    }
}
