//! The limits that a game sets on a timeline. `ring::eviction` enforces them.

/// How much history a [`Timeline`](crate::Timeline) keeps. When either limit is passed, the oldest frames go.
///
/// The current frame is always kept, even if it alone is over the limit.
///
/// ```
/// use hecs_rewind::Capacity;
///
/// let ten_seconds = Capacity::frames(600);
/// let at_most_64_mib = ten_seconds.and_bytes(64 << 20);
/// assert_ne!(at_most_64_mib, Capacity::bytes(64 << 20));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capacity {
    pub(super) frames: usize,
    pub(super) bytes: usize,
}

impl Capacity {
    /// At most this many frames, the current one included.
    pub const fn frames(frames: usize) -> Self {
        Self {
            frames,
            bytes: usize::MAX,
        }
    }

    /// As many frames as fit into this much memory, which counts the whole snapshot and the working buffers too. Old
    /// frames are packed to make it last.
    ///
    /// It does not count what is shared with the world: the content of an `Arc` that has other owners, the level's
    /// baseline, and the scene's counter for each name that has ever been used. Nor does it count the events that wait
    /// to be taken, or what an event owns on the heap. It cannot see into a value that can only be cloned, or what a
    /// serde-only value skips: [`Timeline::usage`](crate::Timeline::usage) names those types.
    pub const fn bytes(bytes: usize) -> Self {
        Self {
            frames: usize::MAX,
            bytes,
        }
    }

    /// Adds a limit of bytes to a limit of frames.
    #[must_use]
    pub const fn and_bytes(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }
}
