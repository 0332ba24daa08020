//! Carries the references that no save holds, such as a camera's, across the load of a run.
//!
//! Their targets are not back until a level is entered, so the load of the run's own save would cut them for good. They
//! are therefore *parked* while it runs: each holds a *ticket*, a handle that means nothing to the load.

use ahash::AHashMap;
use hecs::{Entity, EntityBuilder, World};
use hecs_rewind_format::Path;

use super::links;
use crate::allocator;
use crate::identity::{Detached, OutsideTargetPaths, Unsaved};
use crate::{Context, Registry, Report, Scene};

/// The id of the first ticket. It is beyond any real world, and far below the tombstones, which count down from the
/// last id.
const FIRST_ID: u32 = 1 << 31;

/// What is needed to undo or finish the parking. `Campaign::load_own_save` holds it while the load runs.
pub(super) struct HeldReferences {
    /// By ticket.
    targets: AHashMap<Entity, HeldTarget>,
    /// The unsaved entities whose parents are among the targets, each with its parent's ticket.
    children: AHashMap<Entity, Entity>,
}

/// What a parked reference pointed to.
struct HeldTarget {
    handle: Entity,
    path: Option<Path>,
}

impl HeldReferences {
    /// Puts a ticket into each reference that no save holds, if its target is dead, or is saved and has a path.
    pub fn park(registry: &Registry, world: &World, context: &Context<'_>) -> Self {
        let scene = Scene::new(registry);
        let mut remembered = links::remembered(world);
        let noted = OutsideTargetPaths::of(world);

        // The handles are only collected at first. Identities hold references too, so no path can be read while they
        // are borrowed for mapping.
        let mut held = Vec::new();
        links::map_unsaved(registry, world, context, &mut |target| {
            held.push(target);
            target
        });

        let mut targets = AHashMap::new();
        let mut tickets = AHashMap::new();
        for handle in held {
            // The load leaves an unsaved target where it is.
            if handle == Entity::DANGLING || world.satisfies::<Unsaved<'_>>(handle) {
                continue;
            }
            let path = scene
                .path(world, handle)
                .or_else(|| remembered.remove(&handle))
                .or_else(|| noted.path(world, handle));
            if path.is_some() || !world.contains(handle) {
                let next = allocator::handle(FIRST_ID + tickets.len() as u32, u32::MAX);
                let ticket = *tickets.entry(handle).or_insert(next);
                targets.entry(ticket).or_insert(HeldTarget { handle, path });
            }
        }

        let mut unsaved = world.query::<Entity>().with::<Unsaved<'_>>();
        let children = unsaved.iter().filter_map(|child| {
            let parent = registry.parents().of(world, child)?;
            Some((child, *tickets.get(&parent)?))
        });
        let children = children.collect();
        drop(unsaved);

        links::map_unsaved(registry, world, context, &mut |target| {
            tickets.get(&target).copied().unwrap_or(target)
        });
        Self { targets, children }
    }

    /// Gives the references their old handles back, after a load that failed.
    pub fn undo(&self, registry: &Registry, world: &World, context: &Context<'_>) {
        links::map_unsaved(registry, world, context, &mut |held| {
            self.targets.get(&held).map_or(held, |target| target.handle)
        });
    }

    /// After a load that succeeded, replaces each ticket by a tombstone that remembers the target's path.
    ///
    /// Other dead references get tombstones too. It returns those, each with the handle that it stands for.
    pub fn finish(
        self,
        registry: &Registry,
        world: &mut World,
        root: Entity,
        report: &mut Report,
        context: &Context<'_>,
    ) -> Vec<(Entity, Entity)> {
        // The load took a parked parent for dead, and detached its child. That parent may yet come with a level.
        for child in report
            .orphaned
            .extract_if(.., |child| self.children.contains_key(child))
        {
            Detached::forget(world, child);
            let mut builder = EntityBuilder::new();
            (registry.parents().write)(&mut builder, &self.children[&child]);
            _ = world.insert(child, builder.build());
        }
        let gone = self
            .targets
            .iter()
            .map(|(ticket, target)| (*ticket, target.path.clone()));
        let mut tombstones = links::entomb(registry, world, root, gone.collect(), context);
        tombstones.retain(|(_, old)| !self.targets.contains_key(old));
        tombstones
    }
}
