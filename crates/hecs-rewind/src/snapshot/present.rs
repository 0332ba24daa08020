use std::sync::Arc;

use hecs::World;

use super::{Layout, Survey};
use crate::column::{Column, trim};
use crate::{Context, Registry};

/// The current values of what is saved but not rewound. They have no history, and so cannot follow a table's rows.
pub(crate) struct Present {
    /// For each registered component, the entities and their values.
    pub components: Vec<(Vec<u64>, Box<dyn Column>)>,
    pub resources: Vec<Box<dyn Column>>,
    /// The timeless entities, by archetype.
    pub timeless: Vec<(Arc<Layout>, Vec<u64>)>,
}

impl Present {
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

    /// `layouts` has one for each of the world's archetypes.
    pub fn refresh<'a>(
        &mut self,
        registry: &Registry,
        world: &World,
        survey: &Survey,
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
                    .push((layout.clone(), survey.of(position).to_vec()));
            }
            for &component in &layout.present {
                let (handles, column) = &mut self.components[component];
                registry.components()[component].access.write(
                    archetype,
                    &mut **column,
                    handles.len(),
                );
                handles.extend_from_slice(survey.of(position));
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
