//! Which components and resources a seek restores, and which a load does.

use std::any::TypeId;

use crate::Registry;
use crate::registry::{StoragePolicy, is_bookkeeping};

/// The kind of a restore. It decides which types the restore *manages*: adds, removes and overwrites. The others stay
/// as they are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    /// Manages what is rewound.
    Seek,
    /// Manages what is saved.
    Load,
}

impl Scope {
    /// Whether a component or resource with this policy is restored.
    pub fn covers(self, storage: &StoragePolicy) -> bool {
        match self {
            Self::Seek => storage.rewound,
            Self::Load => storage.codec.is_some(),
        }
    }

    /// Whether the declared type with this index is restored. The library's own bookkeeping always is.
    pub fn manages(self, registry: &Registry, declared: usize) -> bool {
        // Ignored types are declared after the components, so `get` finds nothing for them.
        let component = registry.components().get(declared);
        is_bookkeeping(declared)
            || component.is_some_and(|component| self.covers(&component.storage))
    }

    /// Whether `types` has the same managed components as `declared`, which has no repeats.
    pub fn has_just(
        self,
        registry: &Registry,
        types: impl Iterator<Item = TypeId>,
        declared: &[usize],
    ) -> bool {
        let is_managed = |at: &usize| self.manages(registry, *at);
        let wanted = declared.iter().filter(|at| is_managed(at)).count();
        let mut found = 0;
        for component in types
            .filter_map(|id| registry.position(id))
            .filter(is_managed)
        {
            if !declared.contains(&component) {
                return false;
            }
            found += 1;
        }
        found == wanted
    }
}
