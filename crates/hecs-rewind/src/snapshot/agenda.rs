//! The columns that a record compares, in the order in which it does. The lists are renewed when the archetypes change.

use super::Snapshot;
use crate::Registry;
use crate::column::{Footprint, trim};

/// One archetype that has a component.
pub(super) struct Visit {
    /// Among the world's archetypes.
    pub position: u32,
    pub table: u32,
    pub component: u32,
    /// A timeless archetype has none.
    pub column: Option<u32>,
    pub footprint: Footprint,
}

#[derive(Default)]
pub(super) struct Agenda {
    /// The tables of the archetypes that it was made for.
    order: Vec<u32>,
    /// For each registered component that a query can compare, its archetypes in the world's order. Going through one
    /// component keeps the processor in one short loop, where it can wait for several columns' memory at once.
    pub by_component: Vec<Vec<Visit>>,
    /// The other columns. Each is borrowed from its archetype, so those of one archetype come together.
    pub by_archetype: Vec<Visit>,
}

impl Agenda {
    /// `order` has the table of each of the world's archetypes.
    pub fn renew(&mut self, registry: &Registry, snapshot: &Snapshot, order: &[u32]) {
        self.by_component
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
            for visits in self.by_component.iter_mut().chain([&mut self.by_archetype]) {
                visits.truncate(
                    visits.partition_point(|visit| (visit.position as usize) < unchanged),
                );
                trim(visits);
            }
        }
        for (position, &table) in (0..).zip(order).skip(unchanged) {
            let layout = &snapshot.tables[table as usize].layout;
            for &at in &layout.declared {
                let Some(component) = registry
                    .components()
                    .get(at)
                    .filter(|it| it.storage.rewound)
                else {
                    continue;
                };
                let column = layout
                    .components
                    .binary_search(&at)
                    .ok()
                    .map(|column| column as u32);
                let visit = Visit {
                    position,
                    table,
                    component: at as u32,
                    column,
                    footprint: Footprint::default(),
                };
                let is_marker = registry.declared()[at].info.layout().size() == 0;
                if !component.access.has_query() {
                    self.by_archetype.push(visit);
                } else if !is_marker {
                    self.by_component[at].push(visit);
                }
            }
            self.order.push(table);
        }
    }

    pub fn bytes(&self) -> usize {
        let visits = self.by_component.iter().map(Vec::capacity).sum::<usize>()
            + self.by_archetype.capacity();
        visits * size_of::<Visit>()
            + size_of_val(&*self.by_component)
            + self.order.capacity() * size_of::<u32>()
    }
}
