//! The columns that a record compares, by component.
//!
//! Going through one component in all archetypes keeps the processor in one short loop, where it can wait for several
//! columns' memory at once. The list is renewed when the archetypes change.

use super::Snapshot;
use crate::Registry;
use crate::column::{Footprint, trim};

/// One archetype that has a component.
pub(super) struct Visit {
    /// Among the world's archetypes.
    pub position: u32,
    pub table: u32,
    /// A timeless archetype has none.
    pub column: Option<u32>,
    pub footprint: Footprint,
}

#[derive(Default)]
pub(super) struct Agenda {
    /// The tables of the archetypes that it was made for.
    order: Vec<u32>,
    /// For each registered component, in the world's order.
    pub visits: Vec<Vec<Visit>>,
}

impl Agenda {
    /// `order` has the table of each of the world's archetypes.
    pub fn renew(&mut self, registry: &Registry, snapshot: &Snapshot, order: &[u32]) {
        self.visits
            .resize_with(registry.components().len(), Vec::new);
        // Archetypes come at the end, and a seek takes them away there.
        let unchanged = self
            .order
            .iter()
            .zip(order)
            .take_while(|(old, new)| old == new)
            .count();
        if unchanged < self.order.len() {
            self.order.truncate(unchanged);
            for visits in &mut self.visits {
                visits.truncate(
                    visits.partition_point(|visit| (visit.position as usize) < unchanged),
                );
                trim(visits);
            }
        }
        for (position, &table) in (0..).zip(order).skip(unchanged) {
            let kept = &snapshot.tables[table as usize];
            for &at in &kept.layout.declared {
                let is_rewound = registry
                    .components()
                    .get(at)
                    .is_some_and(|it| it.storage.rewound);
                let column = kept.layout.components.binary_search(&at).ok();
                // A marker has nothing to compare, but a plain column may have to change its length.
                let is_plain =
                    column.is_some_and(|column| kept.columns[column].as_bytes().is_some());
                if is_rewound && (registry.declared()[at].info.layout().size() > 0 || is_plain) {
                    let column = column.map(|column| column as u32);
                    self.visits[at].push(Visit {
                        position,
                        table,
                        column,
                        footprint: Footprint::default(),
                    });
                }
            }
            self.order.push(table);
        }
    }

    pub fn bytes(&self) -> usize {
        let visits: usize = self.visits.iter().map(Vec::capacity).sum();
        visits * size_of::<Visit>()
            + size_of_val(&*self.visits)
            + self.order.capacity() * size_of::<u32>()
    }
}
