use hecs_rewind_delta::Patches;

use super::Snapshot;
use crate::column::{Change, Column, Direction};

/// The difference between two snapshots in a row.
pub(crate) struct Delta {
    pub changes: Box<[(Target, Change)]>,
    pub patches: Patches,
}

/// One column of a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Target {
    Order,
    Free,
    Resource(u32),
    Handles { table: u32 },
    Column { table: u32, column: u32 },
}

impl Target {
    /// A number that stands for it alone.
    pub fn key(self) -> u64 {
        let (kind, at) = match self {
            Self::Order => (0, 0),
            Self::Free => (1, 0),
            Self::Resource(at) => (2, at),
            Self::Handles { table } => (3, table),
            Self::Column { table, column } => (4 + column, table),
        };
        u64::from(at) << 32 | u64::from(kind)
    }

    pub fn from_key(key: u64) -> Self {
        let at = (key >> 32) as u32;
        match key as u32 {
            0 => Self::Order,
            1 => Self::Free,
            2 => Self::Resource(at),
            3 => Self::Handles { table: at },
            kind => Self::Column {
                table: at,
                column: kind - 4,
            },
        }
    }
}

impl Snapshot {
    pub fn column(&self, target: Target) -> &dyn Column {
        match target {
            Target::Order => &self.order,
            Target::Free => &self.free,
            Target::Resource(at) => &*self.resources[at as usize],
            Target::Handles { table } => &self.tables[table as usize].handles,
            Target::Column { table, column } => {
                &*self.tables[table as usize].columns[column as usize]
            }
        }
    }

    fn column_mut(&mut self, target: Target) -> &mut dyn Column {
        match target {
            Target::Order => &mut self.order,
            Target::Free => &mut self.free,
            Target::Resource(at) => &mut *self.resources[at as usize],
            Target::Handles { table } => &mut self.tables[table as usize].handles,
            Target::Column { table, column } => {
                &mut *self.tables[table as usize].columns[column as usize]
            }
        }
    }

    /// Tells the size of each column.
    pub fn shares(&self, add: &mut impl FnMut(Target, usize)) {
        let tables = (0..).zip(&self.tables).flat_map(|(table, it)| {
            let columns =
                (0..it.columns.len() as u32).map(move |column| Target::Column { table, column });
            columns.chain([Target::Handles { table }])
        });
        let resources = (0..self.resources.len() as u32).map(Target::Resource);
        tables
            .chain(resources)
            .chain([Target::Free])
            .for_each(|target| add(target, self.column(target).bytes()));
    }
}

impl Delta {
    pub fn heap_bytes(&self) -> usize {
        self.plain_bytes()
            + self
                .changes
                .iter()
                .map(|(_, change)| change.heap_bytes())
                .sum::<usize>()
    }

    /// The size of all but the old and new values.
    pub fn plain_bytes(&self) -> usize {
        size_of_val(&*self.changes) + self.patches.heap_bytes()
    }

    /// Tells the size of each column's change.
    pub fn shares(&self, add: &mut impl FnMut(Target, usize)) {
        for (target, change) in &self.changes {
            let patch = if let Change::Plain { span, .. } = change {
                self.patches.bytes_of(*span)
            } else {
                0
            };
            add(
                *target,
                size_of::<(Target, Change)>() + patch + change.heap_bytes(),
            );
        }
    }

    /// Applies the deltas one after another, a column at a time.
    pub fn apply_all(deltas: &[&Self], snapshot: &mut Snapshot, direction: Direction) {
        let changes = deltas.iter().flat_map(|delta| {
            delta
                .changes
                .iter()
                .map(|(at, it)| (*at, (it, &delta.patches)))
        });
        let mut changes: Vec<_> = changes.collect();
        changes.sort_by_key(|(target, _)| target.key());
        let mut own = Vec::new();
        for group in changes.chunk_by(|a, b| a.0 == b.0) {
            own.clear();
            own.extend(group.iter().map(|(_, change)| *change));
            snapshot.column_mut(group[0].0).apply(&own, direction);
        }
    }

    /// Moves the plain columns forward, and leaves the others.
    pub fn apply_plain(&self, snapshot: &mut Snapshot) {
        for (target, change) in self
            .changes
            .iter()
            .filter(|(_, change)| matches!(change, Change::Plain { .. }))
        {
            snapshot
                .column_mut(*target)
                .apply(&[(change, &self.patches)], Direction::Forward);
        }
    }
}
