//! The frames that are kept beside the line that the game is on: branches and checkpoints.

use std::sync::Arc;

use super::{DeltaList, Frames, Keyframe};
use crate::Frame;
use crate::snapshot::{Births, Snapshot};
use crate::timeline::events::DetachedEvents;

/// A branch or a checkpoint.
#[derive(Default)]
pub(super) struct SideLine {
    /// The frame before its first. If there is none, no deltas lead to it, and it is reached through a keyframe.
    pub fork: Option<Frame>,
    /// Only for a side line with no fork: the last frame that it has in common with the line. It is `None` if the whole
    /// side line is, or once was, on the line.
    pub ancestor: Option<Arc<CommonAncestor>>,
    pub frames: Frames,
    pub deltas: DeltaList,
    /// They are made by the ring's `Keyframes`, and must be released there.
    pub keyframes: Vec<Keyframe>,
    pub events: DetachedEvents,
}

/// The last frame that two lines of play have in common. It holds what a seek between them must know, so that the frame
/// itself can be evicted.
pub(in crate::timeline) struct CommonAncestor {
    pub number: u64,
    pub epoch: u64,
    /// The handles that were given out by then. Only those mean the same on both lines.
    pub births: Births,
}

impl CommonAncestor {
    pub fn new(number: u64, epoch: u64, snapshot: &Snapshot) -> Arc<Self> {
        Arc::new(Self {
            number,
            epoch,
            births: Births::of(snapshot),
        })
    }
}

impl SideLine {
    /// Its memory without the keyframes' columns, which the ring's `Keyframes` counts. A shared ancestor is divided
    /// among its owners.
    pub fn bytes(&self) -> usize {
        let ancestor = self.ancestor.as_ref().map_or(0, |ancestor| {
            (size_of::<CommonAncestor>() + ancestor.births.bytes())
                .div_ceil(Arc::strong_count(ancestor))
        });
        // The list that holds it may be half empty.
        let lists = 2 * size_of::<Self>() + self.keyframes.capacity() * size_of::<Keyframe>();
        lists + ancestor + self.frames.bytes() + self.deltas.bytes() + self.events.bytes()
    }

    /// Its memory with its keyframes in full, even where they share columns with others.
    pub fn bytes_with_keyframes(&self) -> usize {
        self.bytes() + self.keyframes.iter().map(|it| it.bytes).sum::<usize>()
    }

    /// How many frames it must lose at its end for its last delta or stretch to be freed.
    pub fn frames_of_last_entry(&self) -> u64 {
        self.deltas
            .iter()
            .next_back()
            .map_or(self.frames.len(), |last| {
                (self.frames.newest() + 1 - last.first).max(1)
            })
    }

    /// Only for a side line with no fork, which always has a keyframe.
    pub fn nearest_keyframe(&self, number: u64) -> &Keyframe {
        self.keyframes
            .iter()
            .min_by_key(|keyframe| keyframe.number.abs_diff(number))
            .expect("a line with no fork has one")
    }

    /// Whether it has no fork, and has frames after `number` in common with the line. If the line takes another way
    /// after `number`, that frame becomes their common ancestor.
    pub fn diverges_after(&self, number: u64) -> bool {
        self.fork.is_none()
            && self
                .ancestor
                .as_ref()
                .map_or(self.frames.newest(), |ancestor| ancestor.number)
                > number
    }
}
