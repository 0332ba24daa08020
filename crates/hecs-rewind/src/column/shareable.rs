//! The list that holds a column's values, and lets a save share them instead of copying them.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::Stored;
use crate::rewind::mend_clones;

/// A `Vec` that can be shared while nobody changes it.
///
/// Changing shared values means cloning them all. So only *settled* ones are shared, which are unlikely to change in
/// the few frames for which a save holds them.
pub(super) struct ShareableVec<S> {
    /// The values, unless they have settled.
    own: Vec<S>,
    /// The values, once they have settled. `own` is then empty.
    settled: Option<Arc<Vec<S>>>,
    /// For how many records in a row the values have not changed.
    still_frames: u8,
}

impl<S> ShareableVec<S> {
    const FRAMES_TO_SETTLE: u8 = 120;

    /// Counts a record that found no change, and settles after enough of them.
    pub fn note_still_frame(&mut self) {
        self.still_frames = self.still_frames.saturating_add(1);
        if self.still_frames == Self::FRAMES_TO_SETTLE {
            self.settle();
        }
    }

    /// Puts the values behind an `Arc`, so that a clone shares them. The next mutable borrow undoes that.
    pub fn settle(&mut self) {
        if !self.own.is_empty() {
            self.settled = Some(Arc::new(std::mem::take(&mut self.own)));
        }
    }
}

impl<S> From<Vec<S>> for ShareableVec<S> {
    fn from(own: Vec<S>) -> Self {
        Self {
            own,
            settled: None,
            still_frames: 0,
        }
    }
}

impl<S: Clone> Clone for ShareableVec<S> {
    fn clone(&self) -> Self {
        Self {
            own: self.own.clone(),
            settled: self.settled.clone(),
            still_frames: 0,
        }
    }
}

impl<S> Deref for ShareableVec<S> {
    type Target = Vec<S>;

    #[inline]
    fn deref(&self) -> &Vec<S> {
        self.settled.as_deref().unwrap_or(&self.own)
    }
}

impl<S: Stored> DerefMut for ShareableVec<S> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Vec<S> {
        if let Some(settled) = self.settled.take() {
            self.own = take_back(settled);
        }
        self.still_frames = 0;
        &mut self.own
    }
}

/// Takes the values out of their `Arc`, or makes exact copies if they are still shared.
#[cold]
fn take_back<S: Stored>(settled: Arc<Vec<S>>) -> Vec<S> {
    Arc::try_unwrap(settled).unwrap_or_else(|shared| {
        let mut clones = shared.to_vec();
        mend_clones(&mut clones, &shared);
        clones
    })
}
