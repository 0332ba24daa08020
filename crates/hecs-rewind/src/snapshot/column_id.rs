//! Names for the columns of a snapshot, and for the sections of a delta's script.

use super::Snapshot;
use crate::column::AnyColumn;

/// One column of a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum ColumnId {
    /// [`Snapshot::order`].
    Order,
    /// [`Snapshot::free`].
    Free,
    /// A resource, by its index in the registry.
    Resource(u32),
    /// The handles of a table.
    Handles { table: u32 },
    /// The values of a table. `column` counts within the table.
    Column { table: u32, column: u32 },
}

/// What the columns of many tables have in common: they hold the handles, or the same component.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ColumnKind {
    Handles,
    Component(u32),
}

/// One section of a delta's script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ScriptSection {
    /// Which rows came, went or moved.
    RowMoves,
    /// The values that went and came with them.
    Whole(ColumnKind),
    /// The changes within the rows of a column.
    Rows(ColumnId),
}

/// A section's key holds a kind and an index. From the lowest bit up, it has this many low bits of the kind, the 32
/// bits of the index, and the rest of the kind. That keeps nearly all keys small, and a script stores small keys in
/// less room.
const LOW_KIND_BITS: u32 = 10;
const LOW_KIND: u64 = (1 << LOW_KIND_BITS) - 1;

/// The kind of each table's column 0. Its other columns follow.
const FIRST_COLUMN: u32 = 7;

impl ScriptSection {
    /// The number by which a script knows this section.
    #[inline]
    pub fn key(self) -> u64 {
        let (kind, at) = match self {
            Self::RowMoves => (0, 0),
            Self::Whole(ColumnKind::Handles) => (1, 0),
            Self::Whole(ColumnKind::Component(at)) => (2, at),
            Self::Rows(ColumnId::Order) => (3, 0),
            Self::Rows(ColumnId::Free) => (4, 0),
            Self::Rows(ColumnId::Resource(at)) => (5, at),
            Self::Rows(ColumnId::Handles { table }) => (6, table),
            Self::Rows(ColumnId::Column { table, column }) => (FIRST_COLUMN + column, table),
        };
        let kind = u64::from(kind);
        kind & LOW_KIND | u64::from(at) << LOW_KIND_BITS | (kind & !LOW_KIND) << u32::BITS
    }

    /// The inverse of [`key`](Self::key).
    pub fn from_key(key: u64) -> Self {
        let at = (key >> LOW_KIND_BITS) as u32;
        match (key & LOW_KIND | key >> u32::BITS & !LOW_KIND) as u32 {
            0 => Self::RowMoves,
            1 => Self::Whole(ColumnKind::Handles),
            2 => Self::Whole(ColumnKind::Component(at)),
            3 => Self::Rows(ColumnId::Order),
            4 => Self::Rows(ColumnId::Free),
            5 => Self::Rows(ColumnId::Resource(at)),
            6 => Self::Rows(ColumnId::Handles { table: at }),
            kind => Self::Rows(ColumnId::Column {
                table: at,
                column: kind - FIRST_COLUMN,
            }),
        }
    }
}

impl ColumnId {
    /// The table that the column belongs to, if any.
    pub fn table(self) -> Option<u32> {
        match self {
            Self::Handles { table } | Self::Column { table, .. } => Some(table),
            Self::Order | Self::Free | Self::Resource(_) => None,
        }
    }
}

impl Snapshot {
    /// The ids of all its columns, ascending.
    pub fn targets(&self) -> impl Iterator<Item = ColumnId> + use<> {
        let resources = (0..self.resources.len() as u32).map(ColumnId::Resource);
        let handles = (0..self.tables.len() as u32).map(|table| ColumnId::Handles { table });
        // Collected, so that the iterator does not borrow the snapshot and the caller may change it.
        let widths: Vec<u32> = self
            .tables
            .iter()
            .map(|table| table.columns.len() as u32)
            .collect();
        let columns = (0..).zip(widths).flat_map(|(table, width)| {
            (0..width).map(move |column| ColumnId::Column { table, column })
        });
        [ColumnId::Order, ColumnId::Free]
            .into_iter()
            .chain(resources)
            .chain(handles)
            .chain(columns)
    }

    /// What a column holds, if it is one of a table.
    pub fn content_of(&self, id: ColumnId) -> Option<ColumnKind> {
        match id {
            ColumnId::Handles { .. } => Some(ColumnKind::Handles),
            ColumnId::Column { table, column } => {
                let component = self.tables[table as usize].layout.components[column as usize];
                Some(ColumnKind::Component(component as u32))
            }
            ColumnId::Order | ColumnId::Free | ColumnId::Resource(_) => None,
        }
    }

    pub fn column(&self, id: ColumnId) -> &dyn AnyColumn {
        match id {
            ColumnId::Order => &self.order,
            ColumnId::Free => &self.free,
            ColumnId::Resource(at) => &*self.resources[at as usize],
            ColumnId::Handles { table } => &self.tables[table as usize].handles,
            ColumnId::Column { table, column } => {
                &*self.tables[table as usize].columns[column as usize]
            }
        }
    }

    pub(super) fn column_mut(&mut self, id: ColumnId) -> &mut dyn AnyColumn {
        match id {
            ColumnId::Order => &mut self.order,
            ColumnId::Free => &mut self.free,
            ColumnId::Resource(at) => &mut *self.resources[at as usize],
            ColumnId::Handles { table } => &mut self.tables[table as usize].handles,
            ColumnId::Column { table, column } => {
                &mut *self.tables[table as usize].columns[column as usize]
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_leads_back_to_its_section() {
        let columns = [0, 1016, 1017, 70_000].into_iter().flat_map(|column| {
            [0, 5, u32::MAX].map(|table| ScriptSection::Rows(ColumnId::Column { table, column }))
        });
        let others = [
            ScriptSection::RowMoves,
            ScriptSection::Whole(ColumnKind::Handles),
            ScriptSection::Whole(ColumnKind::Component(9)),
            ScriptSection::Rows(ColumnId::Order),
            ScriptSection::Rows(ColumnId::Free),
            ScriptSection::Rows(ColumnId::Resource(2)),
            ScriptSection::Rows(ColumnId::Handles { table: 3 }),
        ];
        for section in columns.chain(others) {
            assert_eq!(ScriptSection::from_key(section.key()), section);
        }
    }
}
