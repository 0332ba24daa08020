//! Frames that are kept beside the line that the game is on.

use std::sync::Arc;

use super::{Frames, Keyframe, Pieces};
use crate::Frame;
use crate::snapshot::{Births, Snapshot};
use crate::timeline::events::StoredEvents;

/// A branch or a checkpoint.
#[derive(Default)]
pub(super) struct SideLine {
    /// The frame before its first. With none, no changes lead to it, and it is reached through a keyframe.
    pub fork: Option<Frame>,
    /// With no fork: a frame that it shares with the line's past. Nothing if it lies wholly in that past.
    pub parting: Option<Arc<Parting>>,
    pub frames: Frames,
    pub pieces: Pieces,
    pub keyframes: Vec<Keyframe>,
    pub events: StoredEvents,
}

/// What must be known of a frame at which two lines of play part, even once it is no longer kept.
pub(in crate::timeline) struct Parting {
    pub number: u64,
    pub epoch: u64,
    pub births: Births,
}

impl Parting {
    pub fn new(number: u64, epoch: u64, snapshot: &Snapshot) -> Arc<Self> {
        Arc::new(Self {
            number,
            epoch,
            births: Births::of(snapshot),
        })
    }
}

impl SideLine {
    /// Its keyframes are counted with all others, and of a parting that it shares only its share.
    pub fn bytes(&self) -> usize {
        let parting = self.parting.as_ref().map_or(0, |it| {
            (size_of::<Parting>() + it.births.bytes()).div_ceil(Arc::strong_count(it))
        });
        // The list that holds it may be half empty.
        let lists = 2 * size_of::<Self>() + self.keyframes.capacity() * size_of::<Keyframe>();
        lists + parting + self.frames.bytes() + self.pieces.bytes() + self.events.bytes()
    }

    pub fn bytes_with_keyframes(&self) -> usize {
        self.bytes() + self.keyframes.iter().map(|it| it.bytes).sum::<usize>()
    }

    /// How many frames it must lose for some memory to be freed.
    pub fn frames_of_a_piece(&self) -> u64 {
        self.pieces
            .iter()
            .next_back()
            .map_or(self.frames.len(), |last| {
                (self.frames.newest() + 1 - last.first).max(1)
            })
    }

    pub fn nearest_keyframe(&self, number: u64) -> &Keyframe {
        self.keyframes
            .iter()
            .min_by_key(|it| it.number.abs_diff(number))
            .expect("a line with no fork has one")
    }

    /// Whether what it has in common with the line would change, if the line took another way after this frame.
    pub fn parts_later_than(&self, number: u64) -> bool {
        self.fork.is_none()
            && self
                .parting
                .as_ref()
                .map_or(self.frames.newest(), |it| it.number)
                > number
    }
}
