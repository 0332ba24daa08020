//! Remembers the loads that are steps in the history. Each starts an epoch, as a clear does, but some entities live
//! through it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ahash::AHashSet;

/// The loads, by the epoch that each starts. An epoch with no entry counts as started by a clear.
#[derive(Default)]
pub(super) struct LoadLog(BTreeMap<u64, LoadRecord>);

/// One load that was recorded as a step.
struct LoadRecord {
    /// The epoch that the load ended.
    epoch_before: u64,
    /// The handles that mean the same entity in both epochs.
    survivors: Arc<AHashSet<u64>>,
}

/// The entities that live through all that lies between two epochs.
///
/// It has one set of handles for each load between them, and so none within one epoch. It is `None` if a clear lies
/// between.
pub(in crate::timeline) struct Survivors(Option<Vec<Arc<AHashSet<u64>>>>);

impl Survivors {
    pub const NONE: Self = Self(None);

    pub fn are_all(&self) -> bool {
        self.0.as_ref().is_some_and(Vec::is_empty)
    }

    pub fn are_none(&self) -> bool {
        self.0.is_none()
    }

    pub fn include(&self, handle: u64) -> bool {
        self.0
            .as_ref()
            .is_some_and(|loads| loads.iter().all(|survivors| survivors.contains(&handle)))
    }

    /// The entities that are in both.
    pub fn and(self, other: Self) -> Self {
        Self(self.0.zip(other.0).map(|(a, b)| [a, b].concat()))
    }
}

impl LoadLog {
    /// Notes a load that ends the epoch `before` and starts `after`.
    pub fn add(&mut self, before: u64, after: u64, survivors: AHashSet<u64>) {
        let load = LoadRecord {
            epoch_before: before,
            survivors: survivors.into(),
        };
        self.0.insert(after, load);
    }

    /// The entities that are the same in the epochs `a` and `b`, which may be on different lines.
    pub fn between(&self, mut a: u64, mut b: u64) -> Survivors {
        let mut loads = Vec::new();
        // An epoch has a higher number than those that it comes from. So stepping back from the higher of the two
        // reaches the epoch that they have in common.
        while a != b {
            let Some(load) = self.0.get(&a.max(b)) else {
                return Survivors::NONE;
            };
            loads.push(load.survivors.clone());
            a = a.min(b);
            b = load.epoch_before;
        }
        Survivors(Some(loads))
    }

    /// Forgets the loads that lie between no two of these epochs.
    pub fn keep_only_between(&mut self, epochs: impl Iterator<Item = u64>) {
        let mut open: BTreeSet<u64> = epochs.collect();
        let mut kept = BTreeMap::new();
        // This is the walk of `between`, for all the epochs at once. It ends when only one is left.
        while let Some(latest) = open.pop_last().filter(|_| !open.is_empty()) {
            if let Some(load) = self.0.remove(&latest) {
                open.insert(load.epoch_before);
                kept.insert(latest, load);
            }
        }
        self.0 = kept;
    }

    pub fn bytes(&self) -> usize {
        // A hash table has a byte of its own for each entry, and is at most seven eighths full.
        self.0
            .values()
            .map(|load| 128 + load.survivors.capacity() * 9 * 8 / 7)
            .sum()
    }
}
