//! Carries the references that no save holds, such as a camera's, across the load of a run.
//!
//! Their targets are not back until a level is entered, so the load would cut them for good. While it runs they hold
//! handles that mean nothing to it.

use ahash::AHashMap;
use hecs::{Entity, EntityBuilder, World};
use hecs_rewind_format::Path;

use super::links;
use super::world::Unsaved;
use crate::allocator;
use crate::identity::{Detached, Targets};
use crate::{Context, Registry, Report, Scene};

/// Beyond any real world, and far below the tombstones, which count down from the last id.
const FIRST_ID: u32 = 1 << 31;

pub(super) struct Parked {
    /// By the handle that stands in: the target, and its path.
    targets: AHashMap<Entity, (Entity, Option<Path>)>,
    /// The unsaved entities whose parents are among the targets, each with the handle that stands in.
    children: AHashMap<Entity, Entity>,
}

impl Parked {
    pub fn new(registry: &Registry, world: &World, context: &Context<'_>) -> Self {
        let (scene, mut paths) = (Scene::new(registry), links::remembered(world));
        let noted = Targets::of(world);
        // The paths are read first, as identities hold references too.
        let mut held = Vec::new();
        links::map_unsaved(registry, world, context, &mut |target| {
            *held.push_mut(target)
        });
        let (mut targets, mut stand_ins) = (AHashMap::new(), AHashMap::new());
        for target in held
            .into_iter()
            .filter(|&it| it != Entity::DANGLING && !world.satisfies::<Unsaved<'_>>(it))
        {
            let path = scene.path(world, target).or_else(|| paths.remove(&target));
            let path = path.or_else(|| noted.path(world, target));
            if path.is_some() || !world.contains(target) {
                let stand_in = allocator::handle(FIRST_ID + stand_ins.len() as u32, u32::MAX);
                targets
                    .entry(*stand_ins.entry(target).or_insert(stand_in))
                    .or_insert((target, path));
            }
        }
        let mut unsaved = world.query::<Entity>().with::<Unsaved<'_>>();
        let children = unsaved
            .iter()
            .filter_map(|it| Some((it, *stand_ins.get(&registry.parents().of(world, it)?)?)));
        let children = children.collect();
        drop(unsaved);
        links::map_unsaved(registry, world, context, &mut |target| {
            stand_ins.get(&target).copied().unwrap_or(target)
        });
        Self { targets, children }
    }

    /// For a load that failed.
    pub fn undo(&self, registry: &Registry, world: &World, context: &Context<'_>) {
        links::map_unsaved(registry, world, context, &mut |held| {
            self.targets.get(&held).map_or(held, |it| it.0)
        });
    }

    /// Turns the references into remembered ones, and gives back the parents that the load took for dead. Returns
    /// the tombstones that it made for other references, each with the handle that it stands for.
    pub fn entomb(
        self,
        registry: &Registry,
        world: &mut World,
        root: Entity,
        report: &mut Report,
        context: &Context<'_>,
    ) -> Vec<(Entity, Entity)> {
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
            .map(|(stand_in, (_, path))| (*stand_in, path.clone()));
        let mut stand_ins = links::entomb(registry, world, root, gone.collect(), context);
        stand_ins.retain(|(_, old)| !self.targets.contains_key(old));
        stand_ins
    }
}
