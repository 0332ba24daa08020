//! Numbers the entities that saved values refer to. A file stores that number in place of a handle.

use ahash::AHashMap;
use hecs::Entity;

use crate::allocator::ById;
use crate::column::bits;

/// Gives each target of a reference the number that is stored for it. Objects have their own numbers, and outsiders get
/// the following ones as they are met.
pub(super) struct ReferenceNumbers<'a> {
    /// The handles of the objects.
    objects: &'a [u64],
    /// Finds an object by its handle.
    pub by_id: &'a ById,
    /// The handles of the outsiders so far, in the order of their numbers.
    pub outsiders: Vec<u64>,
    outsider_numbers: AHashMap<u64, u32>,
}

impl<'a> ReferenceNumbers<'a> {
    pub fn new(objects: &'a [u64], by_id: &'a ById) -> Self {
        Self {
            objects,
            by_id,
            outsiders: Vec::new(),
            outsider_numbers: AHashMap::default(),
        }
    }

    /// The number to store for a reference. An outsider gets one on first use.
    #[inline]
    pub fn number(&mut self, target: Entity) -> u32 {
        self.by_id.get(bits(target)).unwrap_or_else(|| {
            *self
                .outsider_numbers
                .entry(bits(target))
                .or_insert_with(|| {
                    self.outsiders.push(bits(target));
                    (self.objects.len() + self.outsiders.len() - 1) as u32
                })
        })
    }

    /// The handle behind a number, for reading a column back to verify it.
    pub fn target(&self, number: u32) -> Option<u64> {
        let outsider = || self.outsiders.get(number as usize - self.objects.len());
        self.objects.get(number as usize).or_else(outsider).copied()
    }
}
