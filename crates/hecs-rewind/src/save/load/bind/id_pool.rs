//! The handles that the parts of a run may take on their way into a world.

use std::sync::Arc;

use crate::allocator::{self, ById, IdSet};
use crate::column::bits;

/// The ids of the game's world, as they will be once the parts so far have moved in. A campaign makes it, and each
/// part's load spends from it.
pub(crate) struct IdPool {
    pub live: IdSet,
    /// The free handles, in the order of hecs' freelist. It may still list ids that have become live.
    pub free: Vec<u64>,
    /// How many ids there are, live and free.
    pub ids: usize,
    /// The id of the last handle that was made up for a dead reference. Such ids count down.
    pub last_tombstone: u32,
    /// While a run is being resumed: the live handles of the world that was saved, which its objects get back.
    pub saved: Option<Arc<ById>>,
}

impl IdPool {
    /// For parts that will not move into any world.
    pub fn empty() -> Self {
        Self {
            live: IdSet::default(),
            free: Vec::new(),
            ids: 0,
            last_tombstone: u32::MAX,
            saved: None,
        }
    }

    /// The handles that spawning would give, in order. None can equal one that the game still holds.
    pub fn unused(&self) -> impl Iterator<Item = u64> {
        let new = (self.ids as u32..).map(|id| bits(allocator::handle(id, 1)));
        // hecs takes from the end of its freelist, and makes new ids once that is empty.
        let free = self.free.iter().rev().copied();
        free.filter(|&handle| !self.live.contains(handle))
            .chain(new)
    }

    /// Whether the handle's id exists and is not live.
    pub fn is_free(&self, handle: u64) -> bool {
        (handle as u32 as usize) < self.ids && !self.live.contains(handle)
    }

    /// Whether an object may have the handle that it was saved under. That is so only while its run is being resumed.
    pub(super) fn may_keep(&self, handle: u64) -> bool {
        self.is_free(handle)
            && self
                .saved
                .as_ref()
                .is_some_and(|saved| saved.get(handle).is_some())
    }

    /// Counts these handles as live.
    pub fn spend(&mut self, handles: impl Iterator<Item = u64>) {
        self.live.extend(handles);
        self.ids = self.ids.max(self.live.end());
        // Spent handles are mostly at the end. Any others stay listed, and are passed over when the list is read.
        while self
            .free
            .pop_if(|handle| self.live.contains(*handle))
            .is_some()
        {}
    }

    /// The freelist for the world that the parts have moved into.
    pub fn into_freelist(mut self) -> Vec<u64> {
        self.free.retain(|&handle| !self.live.contains(handle));
        self.free
    }
}
