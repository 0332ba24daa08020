//! Finds the slot of a claim by its path.

use ahash::AHashMap;
use hecs_rewind_format::PathKey;

use super::claims::{Claim, Claimant};
use super::paths::SavedPaths;
use crate::identity::Identity;
use crate::scene::Level;

/// Looks paths up in the baseline. It is quickest when asked in the level's own order, since it first tries the slot
/// after the last one that it found.
pub(super) struct SlotFinder<'a> {
    by_path: &'a AHashMap<PathKey, u32>,
    /// By slot. It is empty if two slots have one path, since only the first of those may be found.
    in_order: &'a [Identity],
    /// The slot to try first.
    next: u32,
}

impl<'a> SlotFinder<'a> {
    pub fn new(level: &'a Level) -> Self {
        let by_path = &level.baseline.slots;
        let identities = level.baseline.identities();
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

    /// The slot that has the claim's path, whether or not another claim has taken it.
    #[inline]
    pub fn find(&mut self, claim: &Claim, paths: &SavedPaths<'_>) -> Option<u32> {
        let is_next = match (claim.claimant, self.in_order.get(self.next as usize)) {
            (Claimant::Object(object), Some(next)) => paths.is(object, &next.path),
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
