//! Redirects references, and takes timeless entities from parents that go and gives them back to those that return.

use ahash::AHashMap;
use hecs::{Entity, EntityBuilder, World};

use super::{Plan, Restore, Scope};
use crate::Timeless;
use crate::allocator::IdSet;
use crate::column::{bits, entity};
use crate::identity::Detached;

/// Picks components and resources by whether the restore writes them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Values {
    /// Those that get the snapshot's values.
    RestoreResult,
    /// Those of timeless entities, and of types that the scope does not manage.
    LeftAlone,
    /// Both.
    All,
}

impl Restore<'_, '_> {
    /// Replaces each reference in the `wanted` values for which `map` has a new target.
    pub(super) fn map_references(
        &self,
        world: &World,
        map: &AHashMap<Entity, Entity>,
        wanted: Values,
    ) {
        if map.is_empty() {
            return;
        }
        let map = &mut |entity| map.get(&entity).copied().unwrap_or(entity);
        let is_wanted = |is_restored: bool| match wanted {
            Values::RestoreResult => is_restored,
            Values::LeftAlone => !is_restored,
            Values::All => true,
        };
        for archetype in world.archetypes() {
            let is_timeless = archetype.has::<Timeless>();
            let types = archetype.component_types();
            for (at, component) in types.filter_map(|id| self.registry.component_of(id)) {
                if is_wanted(!is_timeless && self.scope.manages(self.registry, at)) {
                    component.access.map_entities(archetype, map);
                }
            }
        }
        for resource in self.registry.resources() {
            if is_wanted(self.scope.covers(&resource.storage)) {
                resource.access.map_entities(self.context, map);
            }
        }
    }

    /// Takes the parent from each entity that the restore leaves alone and whose parent it has removed. Returns those.
    ///
    /// Each remembers its parent in a [`Detached`], which is redirected like any other reference.
    pub(super) fn detach_orphans(&self, world: &mut World, plan: &Plan) -> Vec<Entity> {
        // In a seek, a removed parent's handle can be live again as another entity. A load has already pointed each
        // reference at its target's successor, or at nothing.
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
            // A handle that now means another entity is not remembered.
            if let Some(parent) = parents.of(world, child)
                && !world.contains(parent)
            {
                world
                    .insert_one(child, Detached(parent))
                    .expect("it has a parent");
            }
            (parents.remove)(world, child);
        }
        orphaned
    }

    /// The entities that the restore leaves alone and whose parent `is_gone`.
    pub fn orphans(
        &self,
        world: &World,
        plan: &Plan,
        is_gone: impl Fn(Entity) -> bool,
    ) -> Vec<Entity> {
        if plan.remove.is_empty() {
            return Vec::new();
        }
        let outside = plan.outside.iter().copied().map(entity);
        outside
            .filter(|&child| {
                self.registry
                    .parents()
                    .of(world, child)
                    .is_some_and(&is_gone)
            })
            .collect()
    }

    /// Gives detached timeless entities their parent back, if that is alive again. Returns whether any entity has
    /// changed.
    pub(super) fn reattach_orphans(&self, world: &mut World, plan: &Plan) -> bool {
        if plan.outside.is_empty() || plan.revive.is_empty() {
            return false;
        }
        let waiting = world
            .query::<(Entity, &Detached)>()
            .with::<&Timeless>()
            .iter()
            .map(|(child, detached)| (child, detached.0))
            .collect::<Vec<_>>();
        let parents = self.registry.parents();
        let mut has_changed = false;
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
