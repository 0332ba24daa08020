//! Finds the level's objects by path.

use ahash::AHashMap;
use hecs_rewind_format::PathKey;

use super::claims::{Claim, Who};
use super::paths::Paths;
use crate::identity::Identity;
use crate::scene::Level;

/// It is quickest when asked in the level's own order, since it tries the slot after the last one that it found.
pub(super) struct Slots<'a> {
    by_path: &'a AHashMap<PathKey, u32>,
    /// Empty if two objects have one path, of which only the first may be found.
    in_order: &'a [Identity],
    next: u32,
}

impl<'a> Slots<'a> {
    pub fn new(level: &'a Level) -> Self {
        let (by_path, identities) = (&level.baseline.slots, level.baseline.identities());
        Self {
            by_path,
            in_order: if by_path.len() == identities.len() {
                identities
            } else {
                &[]
            },
            next: 0,
        }
    }

    #[inline]
    pub fn find(&mut self, claim: &Claim, paths: &Paths<'_>) -> Option<u32> {
        let is_next = match (claim.who, self.in_order.get(self.next as usize)) {
            (Who::Object(object), Some(next)) => paths.is(object, &next.path),
            _ => false,
        };
        let slot = if is_next {
            self.next
        } else {
            *self.by_path.get(&claim.path_key(paths))?
        };
        self.next = slot + 1;
        Some(slot)
    }
}
