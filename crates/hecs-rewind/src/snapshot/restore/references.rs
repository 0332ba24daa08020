//! Redirects references, and takes timeless entities from parents that go and gives them back to those that return.

use ahash::AHashMap;
use hecs::{Entity, EntityBuilder, World};

use super::{Plan, Restore, Scope};
use crate::Timeless;
use crate::allocator::IdSet;
use crate::column::{bits, entity};
use crate::identity::Detached;

impl Restore<'_, '_> {
    /// `wanted` picks values by whether this restore writes them.
    pub(super) fn map_references(
        &self,
        world: &World,
        map: &AHashMap<Entity, Entity>,
        wanted: impl Fn(bool) -> bool,
    ) {
        if map.is_empty() {
            return;
        }
        let map = &mut |entity| map.get(&entity).copied().unwrap_or(entity);
        for archetype in world.archetypes() {
            let timeless = archetype.has::<Timeless>();
            for (at, component) in archetype
                .component_types()
                .filter_map(|id| self.registry.component_of(id))
            {
                if wanted(!timeless && self.scope.manages(self.registry, at)) {
                    component.access.map_entities(archetype, map);
                }
            }
        }
        let resources = self
            .registry
            .resources()
            .iter()
            .filter(|it| wanted(self.scope.covers(&it.storage)));
        resources.for_each(|resource| resource.access.map_entities(self.context, map));
    }

    /// Each remembers its parent in a [`Detached`], which is redirected like any other reference.
    pub(super) fn detach_orphans(&self, world: &mut World, plan: &Plan) -> Vec<Entity> {
        // A load has already pointed each reference at its target's successor, or at nothing.
        let replaced: IdSet = plan
            .remove
            .iter()
            .filter(|_| self.scope == Scope::Seek)
            .copied()
            .map(bits)
            .collect();
        let orphaned = self.orphans(world, plan, |parent| {
            !world.contains(parent) || replaced.contains(bits(parent))
        });
        let parents = self.registry.parents();
        for &child in &orphaned {
            if let Some(parent) = parents.of(world, child).filter(|&it| !world.contains(it)) {
                world
                    .insert_one(child, Detached(parent))
                    .expect("it has a parent");
            }
            (parents.remove)(world, child);
        }
        orphaned
    }

    pub fn orphans(
        &self,
        world: &World,
        plan: &Plan,
        is_gone: impl Fn(Entity) -> bool,
    ) -> Vec<Entity> {
        let outside = plan
            .outside
            .iter()
            .copied()
            .map(entity)
            .filter(|_| !plan.remove.is_empty());
        outside
            .filter(|&child| {
                self.registry
                    .parents()
                    .of(world, child)
                    .is_some_and(&is_gone)
            })
            .collect()
    }

    /// Returns whether any entity has changed.
    pub(super) fn reattach_orphans(&self, world: &mut World, plan: &Plan) -> bool {
        if plan.outside.is_empty() || plan.revive.is_empty() {
            return false;
        }
        let waiting = world
            .query::<(Entity, &Detached)>()
            .with::<&Timeless>()
            .iter()
            .map(|(child, it)| (child, it.0))
            .collect::<Vec<_>>();
        let (parents, mut has_changed) = (self.registry.parents(), false);
        for (child, parent) in waiting {
            if !world.contains(parent) {
                continue;
            }
            // A game's own parent component may have been set in the meantime.
            if parents.of(world, child).is_none() {
                let mut builder = EntityBuilder::new();
                (parents.write)(&mut builder, &parent);
                world
                    .insert(child, builder.build())
                    .expect("it was just found");
            }
            Detached::forget(world, child);
            has_changed = true;
        }
        has_changed
    }
}
