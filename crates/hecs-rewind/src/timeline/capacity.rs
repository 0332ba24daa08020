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
///
/// # What a byte limit counts
///
/// The byte limit covers the snapshot, the changes, keyframes, the events of kept frames and working buffers, and each
/// `record` enforces it. The standard collections count with all their nodes and spare room, and a serde-only value
/// with the full size of each element that it shows. Outside the limit are:
///
/// - What clone-only values own on the heap and what serde-only values skip or hold as a hash table's spare room,
///   unless [you give their size](trait@crate::Rewind). [`Usage::uncounted`](crate::report::Usage::uncounted) and
///   [`estimated`](crate::report::Usage::estimated) name those types.
/// - The content of an `Arc` that has a second owner when it is recorded, or that lies in another `Arc`, a `HashSet`, a
///   `LinkedList` or a type with its own `Drop`. `estimated` names each `Arc`.
/// - The level's baseline and the scene's counter for each name that has ever been used, which are shared with the
///   world.
/// - What events own on the heap.
/// - Events that wait to be taken, since dropping frames would not free them.
///   [`Usage::waiting_events`](crate::report::Usage::waiting_events) is their size.
///
/// # Packing
///
/// Old frames are packed without loss, a little in each `record`. Smooth motion and timers shrink about tenfold, and
/// scattered changes by about half.
///
/// - **When.** Packing starts when there is room for more than 1,200 frames, or when 75% of a byte limit is used. The
///   newest frames stay unpacked, so that short rewinds stay fast: 600 of them, or when a byte limit is running out, a
///   sixteenth of the limit and at least 16 frames. Packing needs a snapshot of its own, so it waits until the changes
///   outweigh two snapshots.
/// - **What.** Everything but the fields that are stored as clones.
/// - **What stays unpacked.** A frame whose changes outweigh both 512 KB and an eighth of the snapshot, since packing
///   it would slow the frame. A frame whose changed fields outweigh a hundredth of the byte limit, since packing it
///   would take too much of that limit. And all frames, if the byte limit is under about five snapshots.
/// - **The price.** A seek into packed frames unpacks up to 256 of them at once, which takes some milliseconds. A far
///   jump goes through all frames from the nearest keyframe, and when a byte limit is full those can be thousands.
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
    /// [`Capacity`] lists what the limit does not count, and says when frames are packed.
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
