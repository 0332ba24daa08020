//! Figures about a snapshot that hold until the columns behind them change.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ahash::AHashMap;

use super::{Delta, Snapshot, Target};
use crate::column::Change;

#[derive(Default)]
pub(crate) struct Memo {
    /// Each column's part of the checksum.
    sums: Mutex<AHashMap<Target, u64>>,
    /// Each table's size, or 0 if it is not known.
    sizes: Vec<usize>,
}

impl Memo {
    pub fn sums(&self) -> MutexGuard<'_, AHashMap<Target, u64>> {
        self.sums.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The same as [`Snapshot::bytes`], without a visit to every column.
    pub fn size_of(&mut self, snapshot: &Snapshot) -> usize {
        self.sizes.resize(snapshot.tables.len(), 0);
        let unknown = self
            .sizes
            .iter_mut()
            .zip(&snapshot.tables)
            .filter(|(size, _)| **size == 0);
        unknown.for_each(|(size, table)| *size = table.bytes());
        snapshot.bytes_beside_tables() + self.sizes.iter().sum::<usize>()
    }

    /// Forgets what a delta has changed.
    pub fn forget(&mut self, delta: &Delta, snapshot: &Snapshot) {
        let sums = self.sums.get_mut().unwrap_or_else(PoisonError::into_inner);
        for (target, change) in &delta.changes {
            if let Target::Handles { table } | Target::Column { table, .. } = *target
                && !matches!(change, Change::Plain { before, after, .. } if before == after)
                && let Some(size) = self.sizes.get_mut(table as usize)
            {
                *size = 0;
            }
            if sums.is_empty() {
                continue;
            }
            sums.remove(target);
            // A row is hashed with its handle.
            if let Target::Handles { table } = *target {
                let columns = 0..snapshot.tables[table as usize].columns.len() as u32;
                columns.for_each(|column| _ = sums.remove(&Target::Column { table, column }));
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.sums().capacity() * size_of::<(Target, u64)>()
            + self.sizes.capacity() * size_of::<usize>()
    }
}
