//! The loads that are steps in history. Each starts an epoch, as a clear does, but some entities live through it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ahash::AHashSet;

/// By the epoch that each starts: the epoch before, and the handles that mean the same in both.
#[derive(Default)]
pub(super) struct Loads(BTreeMap<u64, (u64, Arc<AHashSet<u64>>)>);

/// The entities that live through all that lies between two epochs. With no list, a clear does.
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
            .is_some_and(|loads| loads.iter().all(|it| it.contains(&handle)))
    }

    /// Those that are among both.
    pub fn and(self, other: Self) -> Self {
        Self(self.0.zip(other.0).map(|(a, b)| [a, b].concat()))
    }
}

impl Loads {
    pub fn add(&mut self, before: u64, after: u64, survivors: AHashSet<u64>) {
        self.0.insert(after, (before, survivors.into()));
    }

    pub fn between(&self, mut a: u64, mut b: u64) -> Survivors {
        let mut loads = Vec::new();
        // An epoch has a higher number than those that it comes from.
        while a != b {
            let Some((before, survivors)) = self.0.get(&a.max(b)) else {
                return Survivors::NONE;
            };
            loads.push(survivors.clone());
            (a, b) = (a.min(b), *before);
        }
        Survivors(Some(loads))
    }

    /// Forgets the loads that lie between no two of these epochs.
    pub fn keep_only_between(&mut self, epochs: impl Iterator<Item = u64>) {
        let (mut open, mut kept): (BTreeSet<u64>, _) = (epochs.collect(), BTreeMap::new());
        while let Some(latest) = open.pop_last().filter(|_| !open.is_empty()) {
            if let Some(load) = self.0.remove(&latest) {
                open.insert(load.0);
                kept.insert(latest, load);
            }
        }
        self.0 = kept;
    }

    pub fn bytes(&self) -> usize {
        // A hash table has a byte of its own for each entry, and is at most seven eighths full.
        self.0
            .values()
            .map(|(_, survivors)| 128 + survivors.capacity() * 9 * 8 / 7)
            .sum()
    }
}
