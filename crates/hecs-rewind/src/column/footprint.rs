use hecs_rewind_delta::prefetch;

const LINE: usize = 64;

/// Of a longer run of memory only this many lines are asked for. The processor then follows by itself.
const MOST_LINES: usize = 8;

/// Where the memory lay that comparing a column read: the column itself, its rows and the live ones.
///
/// A world of many small archetypes lies scattered, and comparing it is mostly waiting for one cache line after another.
/// But each record reads nearly what the one before read, so it can ask for that a little ahead of its turn. An address
/// that has gone stale is harmless.
#[derive(Clone, Copy, Default)]
pub(crate) struct Footprint {
    /// The address of each run's first line, plus the number of its lines.
    runs: [usize; 3],
    /// The address of the pointer to the column.
    pointer: usize,
}

impl Footprint {
    /// `rows` and `live` are the first of the two lists, which each take `bytes`.
    #[inline]
    pub(super) fn new(column: usize, rows: usize, live: usize, bytes: usize) -> Self {
        let run = |address: usize, len: usize| {
            address - address % LINE + (address % LINE + len).div_ceil(LINE).min(MOST_LINES)
        };
        Self {
            runs: [
                run(column, size_of::<super::Rows<()>>()),
                run(rows, bytes),
                run(live, bytes),
            ],
            pointer: 0,
        }
    }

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
        for run in self.runs {
            let (first, lines) = (run - run % LINE, run % LINE);
            (0..lines).for_each(|line| prefetch(first + line * LINE));
        }
    }
}
