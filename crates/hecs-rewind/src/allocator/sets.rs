//! Sets and maps of handles that go by id, with no hashing.

use ahash::AHashMap;

use super::{generation, id_of};

/// A set of ids. Its methods take the bits of a handle, and ignore the generation.
#[derive(Clone, Default)]
pub(crate) struct IdSet {
    /// A bit for each id. The last word is never 0.
    words: Vec<u64>,
}

impl IdSet {
    #[inline]
    pub fn insert(&mut self, handle: u64) {
        let id = id_of(handle) as usize;
        if id / 64 >= self.words.len() {
            self.words.resize(id / 64 + 1, 0);
        }
        self.words[id / 64] |= 1 << (id % 64);
    }

    #[inline]
    pub fn contains(&self, handle: u64) -> bool {
        let id = id_of(handle) as usize;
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
        // Unlike a `for` loop, this lets an iterator over several tables run as one plain loop for each.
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

/// The generation that a list has for an id, and its position there. Generation 0 says that the list lacks the id.
///
/// It is a tuple so that a `Vec` of empty ones can be had as zeroed memory.
type IdEntry = (u32, u32);

/// Finds the position of a handle in a list of handles with distinct ids.
#[derive(Default)]
pub(crate) struct ById {
    /// The entries of the low ids, by id.
    entries: Vec<IdEntry>,
    /// Those of ids so high that an entry for each below would dwarf the list, as when it has a few entities of a large
    /// world.
    far: AHashMap<u32, IdEntry>,
}

impl ById {
    pub fn new(handles: &[u64]) -> Self {
        let highest_id = handles.iter().map(|&handle| id_of(handle)).max();
        let near_ids = highest_id.map_or(0, |id| (id as usize).min(16 * handles.len()) + 1);
        let mut entries = vec![(0, 0); near_ids];
        let mut far = AHashMap::default();
        for (at, &handle) in (0..).zip(handles) {
            let found = (generation(handle), at);
            match entries.get_mut(id_of(handle) as usize) {
                Some(entry) => *entry = found,
                None => _ = far.insert(id_of(handle), found),
            }
        }
        Self { entries, far }
    }

    #[inline]
    fn entry(&self, handle: u64) -> Option<&IdEntry> {
        let near = self.entries.get(id_of(handle) as usize);
        near.or_else(|| self.far.get(&id_of(handle)))
    }

    /// The position of this very handle, with its generation.
    #[inline]
    pub fn get(&self, handle: u64) -> Option<u32> {
        self.entry(handle)
            .filter(|&&(listed, _)| listed == generation(handle))
            .map(|&(_, position)| position)
    }

    /// Whether the list has a later generation of the handle's id, so that the handle will not be given out again.
    pub fn has_moved_on(&self, handle: u64) -> bool {
        self.generation(handle)
            .is_some_and(|now| now > generation(handle))
    }

    /// The generation that the list has for the handle's id.
    pub fn generation(&self, handle: u64) -> Option<u32> {
        self.entry(handle)
            .map(|&(generation, _)| generation)
            .filter(|generation| *generation != 0)
    }
}
