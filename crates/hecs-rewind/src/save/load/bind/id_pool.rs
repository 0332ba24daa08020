//! The handles that the parts of a run may take on their way into a world.

use std::sync::Arc;

use crate::allocator::{self, ById, IdSet};
use crate::column::bits;

/// The ids of the game's world, as they will be once the parts so far have moved in.
pub(crate) struct IdPool {
    pub live: IdSet,
    /// In the order of hecs' freelist. It may still list ids that have become live.
    pub free: Vec<u64>,
    /// How many there are, live and free.
    pub ids: usize,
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
        let free = self.free.iter().rev().copied();
        free.filter(|&handle| !self.live.contains(handle))
            .chain(new)
    }

    pub fn is_free(&self, handle: u64) -> bool {
        (handle as u32 as usize) < self.ids && !self.live.contains(handle)
    }

    pub(super) fn may_keep(&self, handle: u64) -> bool {
        self.is_free(handle)
            && self
                .saved
                .as_ref()
                .is_some_and(|it| it.get(handle).is_some())
    }

    pub fn spend(&mut self, handles: impl Iterator<Item = u64>) {
        self.live.extend(handles);
        self.ids = self.ids.max(self.live.end());
        while self
            .free
            .pop_if(|handle| self.live.contains(*handle))
            .is_some()
        {}
    }

    pub fn into_freelist(mut self) -> Vec<u64> {
        self.free.retain(|&handle| !self.live.contains(handle));
        self.free
    }
}
