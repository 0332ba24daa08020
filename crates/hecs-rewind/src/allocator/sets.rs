//! Sets and maps of handles that go by id, with no hashing.

use ahash::AHashMap;

use super::generation;

/// A set of ids, addressed by whole handles.
#[derive(Clone, Default)]
pub(crate) struct IdSet {
    words: Vec<u64>,
}

impl IdSet {
    #[inline]
    pub fn insert(&mut self, handle: u64) {
        let id = handle as u32 as usize;
        if id / 64 >= self.words.len() {
            self.words.resize(id / 64 + 1, 0);
        }
        self.words[id / 64] |= 1 << (id % 64);
    }

    #[inline]
    pub fn contains(&self, handle: u64) -> bool {
        let id = handle as u32 as usize;
        self.words
            .get(id / 64)
            .is_some_and(|word| word >> (id % 64) & 1 == 1)
    }

    /// One more than the highest id.
    pub fn end(&self) -> usize {
        self.words.last().map_or(0, |last| {
            self.words.len() * 64 - last.leading_zeros() as usize
        })
    }
}

impl Extend<u64> for IdSet {
    fn extend<I: IntoIterator<Item = u64>>(&mut self, handles: I) {
        handles.into_iter().for_each(|handle| self.insert(handle));
    }
}

impl FromIterator<u64> for IdSet {
    fn from_iter<I: IntoIterator<Item = u64>>(handles: I) -> Self {
        let mut set = Self::default();
        set.extend(handles);
        set
    }
}

/// Finds the position of a handle in a list of handles with distinct ids.
#[derive(Default)]
pub(crate) struct ById {
    /// The generation, which is 0 for an unused id, and the position.
    slots: Vec<(u32, u32)>,
    /// The same for ids so high that a slot for each below would dwarf the list, as in a part of a large world.
    far: AHashMap<u32, (u32, u32)>,
}

impl ById {
    pub fn new(handles: &[u64]) -> Self {
        let end = handles.iter().map(|&handle| handle as u32).max();
        let near = end.map_or(0, |id| (id as usize).min(16 * handles.len()) + 1);
        let (mut slots, mut far) = (vec![(0, 0); near], AHashMap::default());
        for (at, &handle) in (0..).zip(handles) {
            let found = (generation(handle), at);
            match slots.get_mut(handle as u32 as usize) {
                Some(slot) => *slot = found,
                None => _ = far.insert(handle as u32, found),
            }
        }
        Self { slots, far }
    }

    #[inline]
    fn slot(&self, handle: u64) -> Option<&(u32, u32)> {
        let near = self.slots.get(handle as u32 as usize);
        near.or_else(|| self.far.get(&(handle as u32)))
    }

    #[inline]
    pub fn get(&self, handle: u64) -> Option<u32> {
        self.slot(handle)
            .filter(|slot| slot.0 == generation(handle))
            .map(|slot| slot.1)
    }

    /// Whether the list has a later generation of the handle's id, so that the handle will not be given out again.
    pub fn has_moved_on(&self, handle: u64) -> bool {
        self.generation(handle)
            .is_some_and(|now| now > generation(handle))
    }

    /// The generation that the list has for the handle's id.
    pub fn generation(&self, handle: u64) -> Option<u32> {
        self.slot(handle)
            .map(|slot| slot.0)
            .filter(|generation| *generation != 0)
    }
}
