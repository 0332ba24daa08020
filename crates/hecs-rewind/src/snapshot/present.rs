use std::any::TypeId;
use std::sync::Arc;

use ahash::AHashSet;
use hecs::World;

use super::{Layout, Snapshot, WorldScan};
use crate::column::{Column, trim};
use crate::{Context, Registry, Timeless};

/// The current values of what is saved but not rewound. They have no history, and so cannot follow a table's rows.
pub(crate) struct PresentValues {
    /// For each registered component, the entities and their values.
    pub components: Vec<(Vec<u64>, Box<dyn Column>)>,
    pub resources: Vec<Box<dyn Column>>,
    /// The timeless entities, by archetype.
    pub timeless: Vec<(Arc<Layout>, Vec<u64>)>,
}

impl PresentValues {
    pub fn new(registry: &Registry) -> Self {
        Self {
            components: registry
                .components()
                .iter()
                .map(|component| (Vec::new(), component.access.empty()))
                .collect(),
            resources: registry
                .resources()
                .iter()
                .map(|resource| resource.access.empty())
                .collect(),
            timeless: Vec::new(),
        }
    }

    pub fn duplicate(&self) -> Self {
        Self {
            components: self
                .components
                .iter()
                .map(|(handles, values)| (handles.clone(), values.duplicate()))
                .collect(),
            resources: self
                .resources
                .iter()
                .map(|value| value.duplicate())
                .collect(),
            timeless: self.timeless.clone(),
        }
    }

    /// `layouts` has one for each of the world's archetypes.
    pub fn refresh<'a>(
        &mut self,
        registry: &Registry,
        world: &World,
        scan: &WorldScan,
        layouts: impl Iterator<Item = &'a Arc<Layout>>,
        context: &Context<'_>,
    ) {
        self.timeless.clear();
        self.components
            .iter_mut()
            .for_each(|(handles, _)| handles.clear());
        for (position, (archetype, layout)) in world.archetypes().zip(layouts).enumerate() {
            if layout.timeless && !archetype.is_empty() {
                self.timeless
                    .push((layout.clone(), scan.of(position).to_vec()));
            }
            for &component in &layout.present {
                let (handles, column) = &mut self.components[component];
                registry.components()[component].access.write(
                    archetype,
                    &mut **column,
                    handles.len(),
                );
                handles.extend_from_slice(scan.of(position));
            }
        }
        for (handles, column) in &mut self.components {
            column.truncate(handles.len());
            trim(handles);
        }
        for (resource, column) in registry.resources().iter().zip(&mut self.resources) {
            if !resource.storage.rewound && resource.storage.codec.is_some() {
                resource.access.write(context, &mut **column);
            }
        }
    }

    /// What has no history, as far as it fits a kept frame. Today's timeless entities may have had other ids then, or
    /// been within time, or not have existed.
    ///
    /// `is_same` tells the handles that mean the same entity then and now.
    pub fn as_of(
        &self,
        registry: &Registry,
        frame: &Snapshot,
        is_same: &dyn Fn(u64) -> bool,
    ) -> Self {
        let (now, mut then) = (self, Self::new(registry));
        let saved_now = now.timeless.iter().filter(|(layout, _)| layout.saved);
        let saved_now: AHashSet<u64> = saved_now
            .flat_map(|(_, handles)| handles)
            .copied()
            .filter(|handle| is_same(*handle))
            .collect();
        for table in frame
            .ordered()
            .filter(|table| table.layout.timeless && !table.handles.is_empty())
        {
            // Of one that was saved and is gone, no value is known.
            let handles = table
                .handles
                .iter()
                .filter(|handle| !table.layout.saved || saved_now.contains(handle));
            then.timeless
                .push((table.layout.clone(), handles.copied().collect()));
        }
        let timeless: AHashSet<u64> = then
            .timeless
            .iter()
            .flat_map(|(_, handles)| handles)
            .copied()
            .collect();
        let columns = registry
            .components()
            .iter()
            .zip(&now.components)
            .zip(&mut then.components);
        for ((component, (handles, values)), (kept, kept_values)) in columns {
            let is_timeless_marker = component.live.0 == TypeId::of::<Timeless>();
            let has_history = component.storage.rewound || is_timeless_marker;
            for (row, handle) in handles
                .iter()
                .enumerate()
                .filter(|(_, it)| is_same(**it) && (!has_history || timeless.contains(it)))
            {
                kept.push(*handle);
                kept_values.extend_from(&**values, row..row + 1);
            }
        }
        then.resources = now
            .resources
            .iter()
            .map(|value| value.duplicate())
            .collect();
        then
    }

    pub fn bytes(&self) -> usize {
        let components = self
            .components
            .iter()
            .map(|(handles, column)| 8 * handles.capacity() + column.bytes());
        let timeless = self
            .timeless
            .iter()
            .map(|(_, handles)| 8 * handles.capacity());
        components
            .chain(timeless)
            .chain(self.resources.iter().map(|column| column.bytes()))
            .sum()
    }
}
