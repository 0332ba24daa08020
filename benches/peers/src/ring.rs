//! The ring of the peers that bring none of their own.

use crate::measure::{BACK, SHORT_RING};

/// Frames that are written over in turn, so that their buffers are reused.
#[derive(Default)]
pub struct Ring<T> {
    frames: [T; SHORT_RING],
    newest: usize,
}

impl<T> Ring<T> {
    /// Makes the oldest frame the newest, for the caller to fill.
    pub fn advance(&mut self) -> &mut T {
        self.newest = (self.newest + 1) % SHORT_RING;
        &mut self.frames[self.newest]
    }

    /// Makes the frame that is [`BACK`] before the newest the newest.
    pub fn back(&mut self) -> &T {
        self.newest = (self.newest + SHORT_RING - BACK) % SHORT_RING;
        &self.frames[self.newest]
    }
}
