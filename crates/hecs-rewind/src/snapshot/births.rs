//! Which handles hecs has given out by one frame.
//!
//! After a fork, hecs gives out the same handles on both sides. Only those that it gave out before mean the same
//! entity on both.

use super::Snapshot;
use crate::allocator::{generation, successor};

/// For each id, the generation that hecs gives out next.
pub(crate) struct Births(Vec<u32>);

impl Births {
    pub fn of(snapshot: &Snapshot) -> Self {
        let mut next = vec![0; snapshot.ids()];
        let live = snapshot
            .ordered()
            .flat_map(|table| table.handles.iter().copied());
        // The freelist holds each free id with the generation that it will get.
        for handle in live.map(successor).chain(snapshot.free.iter().copied()) {
            if let Some(next) = next.get_mut(handle as u32 as usize) {
                *next = generation(handle);
            }
        }
        Self(next)
    }

    /// Whether the entity is alive in that frame, or has been before it.
    pub fn includes(&self, handle: u64) -> bool {
        self.0
            .get(handle as u32 as usize)
            .is_some_and(|&next| generation(handle) < next)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}
