use hecs_rewind_delta::Patches;

use super::{Delta, Snapshot, Target};
use crate::column::{Change, Column, Direction, Rows};

/// One component of a snapshot, copied so that it can be moved through time by itself.
pub(crate) struct Extract {
    /// By table, for those that have the component.
    tables: Vec<Option<Part>>,
}

struct Part {
    /// The position of the component's column in its table.
    position: usize,
    handles: Rows<u64>,
    values: Box<dyn Column>,
}

impl Extract {
    /// Copies from `source`. The tables are those of `current`, as a keyframe lacks any that came after it.
    pub fn new(current: &Snapshot, source: &Snapshot, component: usize) -> Self {
        let tables = current.tables.iter().enumerate().map(|(at, table)| {
            let position = table.layout.components.binary_search(&component).ok()?;
            let mut part = Part {
                position,
                handles: Rows::default(),
                values: table.columns[position].empty(),
            };
            if let Some(source) = source.tables.get(at) {
                part.handles.copy_from(&source.handles);
                part.values.copy_from(&*source.columns[position]);
            }
            Some(part)
        });
        Self {
            tables: tables.collect(),
        }
    }

    pub fn apply(&mut self, deltas: &[&Delta], direction: Direction) {
        for Delta { changes, patches } in deltas {
            changes
                .iter()
                .for_each(|(target, change)| self.apply_one(*target, change, patches, direction));
        }
    }

    fn apply_one(
        &mut self,
        target: Target,
        change: &Change,
        patches: &Patches,
        direction: Direction,
    ) {
        let (Target::Handles { table } | Target::Column { table, .. }) = target else {
            return;
        };
        let Some(part) = &mut self.tables[table as usize] else {
            return;
        };
        match target {
            Target::Column { column, .. } if column as usize == part.position => {
                part.values.apply(&[(change, patches)], direction)
            }
            Target::Handles { .. } => part.handles.apply(&[(change, patches)], direction),
            _ => {}
        }
    }

    /// The handles and values of each table.
    pub fn parts(&self) -> impl Iterator<Item = (&[u64], &dyn Column)> + Clone {
        self.tables
            .iter()
            .flatten()
            .map(|part| (&*part.handles, &*part.values))
    }
}
