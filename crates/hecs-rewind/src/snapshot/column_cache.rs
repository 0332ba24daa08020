//! Figures about a snapshot that hold until the columns behind them change.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ahash::AHashMap;

use super::{ColumnId, Snapshot};

#[derive(Default)]
pub(crate) struct ColumnCache {
    /// Each column's part of the checksum.
    sums: Mutex<AHashMap<ColumnId, u64>>,
    /// Each table's size, or 0 if it is not known.
    sizes: Vec<usize>,
}

impl ColumnCache {
    pub fn sums(&self) -> MutexGuard<'_, AHashMap<ColumnId, u64>> {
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

    /// Forgets what held for a column whose values have changed.
    #[inline]
    pub fn forget(&mut self, target: ColumnId, has_resized: bool) {
        if has_resized
            && let Some(size) = target
                .table()
                .and_then(|table| self.sizes.get_mut(table as usize))
        {
            *size = 0;
        }
        let sums = self.sums.get_mut().unwrap_or_else(PoisonError::into_inner);
        if !sums.is_empty() {
            sums.remove(&target);
        }
    }

    /// Forgets what held for a table whose rows have changed. A row is hashed with its handle.
    pub fn forget_table(&mut self, table: u32, snapshot: &Snapshot) {
        self.forget(ColumnId::Handles { table }, true);
        for column in 0..snapshot.tables[table as usize].columns.len() as u32 {
            self.forget(ColumnId::Column { table, column }, false);
        }
    }

    pub fn bytes(&self) -> usize {
        self.sums().capacity() * size_of::<(ColumnId, u64)>()
            + self.sizes.capacity() * size_of::<usize>()
    }
}
