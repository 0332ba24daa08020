//! Shares work out over the caller's rayon pool. Without the `parallel` feature all of it stays on one thread.

/// A piece of work that another thread may do.
pub type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Decides whether work is large enough to share out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threads {
    /// The least work that is worth a thread, in bytes read.
    smallest_part: usize,
}

/// Waking a thread costs about as much as reading a few hundred kilobytes.
impl Default for Threads {
    fn default() -> Self {
        Self::for_parts_of(1 << 20)
    }
}

impl Threads {
    /// Never shares work out.
    pub const ONE: Self = Self::for_parts_of(usize::MAX);

    /// Gives no thread less work than reading this many bytes, which must not be 0.
    pub const fn for_parts_of(bytes: usize) -> Self {
        Self {
            smallest_part: bytes,
        }
    }

    /// Into how many parts to cut work that is like reading this many bytes. Small work does not even start a pool.
    #[inline]
    pub fn parts(self, bytes: usize) -> usize {
        match bytes / self.smallest_part {
            #[cfg(feature = "parallel")]
            most @ 2.. => most.min(rayon_core::current_num_threads()),
            _ => 1,
        }
    }

    /// Runs `jobs` and then `here`, or all of them at once if `bytes` of work are enough to share out.
    pub fn run<'a, R>(
        self,
        bytes: usize,
        jobs: impl IntoIterator<Item = Job<'a>>,
        here: impl FnOnce() -> R,
    ) -> R {
        match self.parts(bytes) {
            #[cfg(feature = "parallel")]
            2.. => rayon_core::in_place_scope(|scope| {
                for job in jobs {
                    scope.spawn(|_| job());
                }
                here()
            }),
            _ => {
                for job in jobs {
                    job();
                }
                here()
            }
        }
    }
}
