//! Keeps references across levels: as paths while their targets are away, and as handles again when those return.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::Path;

use super::world::root_mut;
use crate::allocator;
use crate::identity::{Identity, IndexCache, Instance, Root};
use crate::registry::IDENTITY;
use crate::snapshot::interrupted;
use crate::snapshot::restore::Scope;
use crate::{AlwaysSaved, Context, Registry, Rewind, Scene, Timeless};

type Map<'a> = &'a mut dyn FnMut(Entity) -> Entity;

/// Maps the references that no save holds.
pub(super) fn map_unsaved(registry: &Registry, world: &World, context: &Context<'_>, map: Map<'_>) {
    map_where(registry, world, context, false, map);
}

fn map_where(
    registry: &Registry,
    world: &World,
    context: &Context<'_>,
    saved_too: bool,
    map: Map<'_>,
) {
    let mut instances = Instances::default();
    for archetype in world.archetypes() {
        let takes_all = saved_too || archetype.has::<Timeless>() && !archetype.has::<AlwaysSaved>();
        for (at, component) in archetype
            .component_types()
            .filter_map(|id| registry.component_of(id))
        {
            if takes_all && at == IDENTITY {
                let mut identities = archetype.get::<&mut Identity>().expect("it has the type");
                identities
                    .iter_mut()
                    .for_each(|identity| instances.map(identity, map));
            } else if takes_all || !Scope::Load.manages(registry, at) {
                component.access.map_entities(archetype, map);
            }
        }
    }
    let resources = registry
        .resources()
        .iter()
        .filter(|resource| saved_too || resource.storage.codec.is_none());
    resources.for_each(|resource| resource.access.map_entities(context, map));
    IndexCache::forget(world);
}

/// Maps each instance's parameters once, however many objects share them, and lets those go on sharing. The old
/// instance is held so that its address is not reused.
#[derive(Default)]
struct Instances(AHashMap<*const Instance, [Option<Arc<Instance>>; 2]>);

impl Instances {
    fn map(&mut self, identity: &mut Identity, map: Map<'_>) {
        let Some(address) = identity.origin.as_ref().map(Arc::as_ptr) else {
            return;
        };
        let [_, new] = self.0.entry(address).or_insert_with(|| {
            let old = identity.origin.clone();
            identity.map_entities(map);
            [old, identity.origin.clone()]
        });
        identity.origin.clone_from(new);
    }
}

/// Maps the references in the world and in the context. Returns whether every provider gave its data.
pub(super) fn map_all(
    registry: &Registry,
    world: &World,
    context: &Context<'_>,
    map: Map<'_>,
) -> bool {
    map_where(registry, world, context, true, map);
    let mut saw_all = true;
    for provider in registry.providers() {
        let Ok(Ok(mut data)) = provider.access.save(context) else {
            saw_all = false;
            continue;
        };
        let mut changed = false;
        data.map_entities(&mut |_, old| {
            let new = map(old);
            changed |= new != old;
            new
        });
        if changed {
            provider.access.load(context, &*data);
        }
    }
    saw_all
}

/// Whether the handle is one that is never live, even after a `world.clear()`.
pub(super) fn is_tombstone(handle: Entity) -> bool {
    handle == allocator::handle(handle.id(), u32::MAX)
}

pub(super) fn remembered(world: &World) -> BTreeMap<Entity, Path> {
    Root::of(world)
        .and_then(|root| root.remembered.as_deref().cloned())
        .unwrap_or_default()
}

/// Despawns the entities, and remembers the paths of those that are referred to. Returns what [`entomb`] does.
pub(super) fn depart(
    registry: &Registry,
    world: &mut World,
    root: Entity,
    leaving: &[Entity],
    context: &Context<'_>,
) -> Vec<(Entity, Entity)> {
    let paths = leaving
        .iter()
        .filter_map(|&it| Some((it, Some(world.get::<&Identity>(it).ok()?.path.clone()))));
    let gone = paths.collect();
    interrupted::despawn(world, leaving);
    entomb(registry, world, root, gone, context)
}

/// Gives a tombstone to each reference whose target is in `gone` or is dead, and remembers its path if that is known.
/// Returns each new tombstone, with the handle that it stands for.
pub(super) fn entomb(
    registry: &Registry,
    world: &mut World,
    root: Entity,
    gone: AHashMap<Entity, Option<Path>>,
    context: &Context<'_>,
) -> Vec<(Entity, Entity)> {
    give_tombstones(registry, world, root, (gone, true), context)
}

/// Like [`entomb`], for the markers that doubles hold. Other dead references stay as they are, since a run that was
/// resumed has doubles where the one that went on has none.
pub(super) fn replace_markers(
    registry: &Registry,
    world: &mut World,
    root: Entity,
    markers: AHashMap<Entity, Option<Path>>,
    context: &Context<'_>,
) {
    give_tombstones(registry, world, root, (markers, false), context);
}

fn give_tombstones(
    registry: &Registry,
    world: &mut World,
    root: Entity,
    (mut gone, includes_the_dead): (AHashMap<Entity, Option<Path>>, bool),
    context: &Context<'_>,
) -> Vec<(Entity, Entity)> {
    let (mut paths, mut last) = (remembered(world), root_mut(world, root).last_tombstone);
    let mut tombstones = AHashMap::new();
    map_all(registry, world, context, &mut |target| {
        if let Some(&tombstone) = tombstones.get(&target) {
            return tombstone;
        }
        let path = match gone.remove(&target) {
            Some(path) => path,
            None if !includes_the_dead || is_tombstone(target) || world.contains(target) => {
                return target;
            }
            None => paths.remove(&target),
        };
        let tombstone = allocator::next_tombstone(&mut last);
        paths.extend(path.map(|path| (tombstone, path)));
        tombstones.insert(target, tombstone);
        tombstone
    });
    let root = root_mut(world, root);
    (root.remembered, root.last_tombstone) = (Some(Arc::new(paths)), last);
    tombstones
        .into_iter()
        .map(|(old, tombstone)| (tombstone, old))
        .collect()
}

/// Takes on the remembered references of a part that moves in.
pub(super) fn inherit(root: &mut Root, part: &Root) {
    let theirs = part
        .remembered
        .iter()
        .flat_map(|paths| paths.iter())
        .map(|(handle, path)| (*handle, path.clone()));
    Arc::make_mut(root.remembered.get_or_insert_default()).extend(theirs);
    root.last_tombstone = root.last_tombstone.min(part.last_tombstone);
}

/// Links each remembered reference whose target is now in the world, and forgets those that nothing holds any more.
pub(super) fn relink(registry: &Registry, world: &mut World, root: Entity, context: &Context<'_>) {
    let (paths, scene) = (remembered(world), Scene::new(registry));
    if paths.is_empty() {
        return;
    }
    let found: AHashMap<Entity, Entity> = paths
        .iter()
        .filter_map(|(old, path)| Some((*old, scene.find(world, path)?)))
        .collect();
    let mut still_held = BTreeMap::new();
    let saw_all = map_all(registry, world, context, &mut |target| {
        found.get(&target).copied().unwrap_or_else(|| {
            still_held.extend(paths.get(&target).map(|path| (target, path.clone())));
            target
        })
    });
    if saw_all {
        root_mut(world, root).remembered = Some(Arc::new(still_held));
    }
}
