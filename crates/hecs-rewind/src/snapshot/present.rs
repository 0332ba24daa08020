//! The current values of what has no history: timeless entities, and types that are saved but not rewound.

use std::any::TypeId;
use std::sync::Arc;

use ahash::AHashSet;
use hecs::World;

use super::{Layout, Snapshot, WorldScan};
use crate::column::{AnyColumn, trim};
use crate::{Context, Registry, Timeless};

/// What a save needs besides the snapshot. The [`Recorder`](super::Recorder) refreshes it after each record and seek.
///
/// These values have no history, and so cannot follow a table's rows. Each is kept with its handle instead.
pub(crate) struct PresentValues {
    /// For each registered component, the entities and their values.
    pub components: Vec<(Vec<u64>, Box<dyn AnyColumn>)>,
    /// One for each registered resource. It has a row only if the resource is saved and not rewound.
    pub resources: Vec<Box<dyn AnyColumn>>,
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

    /// A copy that shares no column.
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

    /// Reads all values anew. `layouts` has one for each of the world's archetypes.
    pub fn refresh<'a>(
        &mut self,
        registry: &Registry,
        world: &World,
        scan: &WorldScan,
        layouts: impl Iterator<Item = &'a Arc<Layout>>,
        context: &Context<'_>,
    ) {
        self.timeless.clear();
        // The columns are not cleared. They are written over, and cut to length below.
        for (handles, _) in &mut self.components {
            handles.clear();
        }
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

    /// These values, as far as they fit an earlier or later `frame`. Today's timeless entities may have had other ids
    /// then, or not have been timeless, or not have existed.
    ///
    /// `is_same` tells whether a handle means the same entity then and now.
    pub fn as_of(
        &self,
        registry: &Registry,
        frame: &Snapshot,
        is_same: &dyn Fn(u64) -> bool,
    ) -> Self {
        let mut then = Self::new(registry);
        then.timeless = self.timeless_in(frame, is_same);
        let timeless_then: AHashSet<u64> = then
            .timeless
            .iter()
            .flat_map(|(_, handles)| handles)
            .copied()
            .collect();
        let components = registry.components().iter().zip(&self.components);
        for ((component, (handles, values)), (kept, kept_values)) in
            components.zip(&mut then.components)
        {
            // For an entity that was not timeless then, the frame itself says whether it had such a component, and its
            // value.
            let is_timeless_marker = component.live.0 == TypeId::of::<Timeless>();
            let has_history = component.storage.rewound || is_timeless_marker;
            for (row, &handle) in handles.iter().enumerate() {
                if is_same(handle) && (!has_history || timeless_then.contains(&handle)) {
                    kept.push(handle);
                    kept_values.extend_from(&**values, row..row + 1);
                }
            }
        }
        then.resources = self
            .resources
            .iter()
            .map(|value| value.duplicate())
            .collect();
        then
    }

    /// The timeless entities of `frame`, by archetype. One that was saved then and is not now is left out, since none
    /// of its values is known.
    fn timeless_in(
        &self,
        frame: &Snapshot,
        is_same: &dyn Fn(u64) -> bool,
    ) -> Vec<(Arc<Layout>, Vec<u64>)> {
        let saved_now = self.timeless.iter().filter(|(layout, _)| layout.saved);
        let saved_now: AHashSet<u64> = saved_now
            .flat_map(|(_, handles)| handles)
            .copied()
            .filter(|handle| is_same(*handle))
            .collect();
        let mut timeless = Vec::new();
        for table in frame.ordered() {
            if table.layout.timeless && !table.handles.is_empty() {
                let handles = table
                    .handles
                    .iter()
                    .filter(|handle| !table.layout.saved || saved_now.contains(handle));
                timeless.push((table.layout.clone(), handles.copied().collect()));
            }
        }
        timeless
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
