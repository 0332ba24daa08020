//! The checksums and sizes of a snapshot's columns, kept until those change.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ahash::AHashMap;

use super::{ColumnId, Snapshot};

/// It belongs to one snapshot. A record tells it which columns have changed. After any other change to the snapshot,
/// its owner replaces it with an empty one.
#[derive(Default)]
pub(crate) struct ColumnCache {
    /// Each column's term of the checksum. The lock lets a checksum fill it through a shared reference.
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
        for (size, table) in self.sizes.iter_mut().zip(&snapshot.tables) {
            if *size == 0 {
                *size = table.bytes();
            }
        }
        snapshot.bytes_beside_tables() + self.sizes.iter().sum::<usize>()
    }

    /// Forgets the size of the table that a column belongs to, if it belongs to one.
    #[inline]
    pub fn forget_size(&mut self, id: ColumnId) {
        if let Some(table) = id.table()
            && let Some(size) = self.sizes.get_mut(table as usize)
        {
            *size = 0;
        }
    }

    /// Forgets the checksum of a column whose values have changed.
    #[inline]
    pub fn forget_sum(&mut self, id: ColumnId) {
        let sums = self.sums.get_mut().unwrap_or_else(PoisonError::into_inner);
        // A game that takes no checksums need not pay for hashing the key.
        if !sums.is_empty() {
            sums.remove(&id);
        }
    }

    /// Forgets all about a table whose rows have changed.
    pub fn forget_table(&mut self, table: u32, snapshot: &Snapshot) {
        self.forget_size(ColumnId::Handles { table });
        self.forget_sum(ColumnId::Handles { table });
        // Each value is hashed with its handle, so a column's sum changes even if its values do not.
        for column in 0..snapshot.tables[table as usize].columns.len() as u32 {
            self.forget_sum(ColumnId::Column { table, column });
        }
    }

    pub fn bytes(&self) -> usize {
        self.sums().capacity() * size_of::<(ColumnId, u64)>()
            + self.sizes.capacity() * size_of::<usize>()
    }
}
