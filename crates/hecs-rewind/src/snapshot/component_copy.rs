//! Moves one component of all entities through time, without the rest of the snapshot.

use super::{ColumnId, ColumnKind, Delta, Snapshot};
use crate::column::AnyColumn;
use crate::rewind::Direction;

/// One component of a snapshot, copied with the handles so that it can be moved through time by itself.
pub(crate) struct ComponentCopy {
    /// All its other columns are empty.
    snapshot: Snapshot,
    component: usize,
}

impl ComponentCopy {
    /// Copies from `source`, which gives the columns of one frame. The tables are those of `current`, since a keyframe
    /// lacks any that came after it.
    pub fn new<'a>(
        current: &Snapshot,
        source: &dyn Fn(ColumnId) -> Option<&'a dyn AnyColumn>,
        component: usize,
    ) -> Self {
        let wanted = [
            Some(ColumnKind::Handles),
            Some(ColumnKind::Component(component as u32)),
        ];
        let mut snapshot = current.empty();
        snapshot
            .copy_columns(&|id| source(id).filter(|_| wanted.contains(&current.content_of(id))));
        Self {
            snapshot,
            component,
        }
    }

    pub fn apply(&mut self, deltas: &[&Delta], direction: Direction) {
        self.snapshot.apply(deltas, direction, Some(self.component));
    }

    /// The handles and values of each table that has the component.
    pub fn parts(&self) -> impl Iterator<Item = (&[u64], &dyn AnyColumn)> + Clone {
        self.snapshot
            .tables
            .iter()
            .filter_map(|table| Some((&*table.handles, table.column(self.component)?)))
    }
}
