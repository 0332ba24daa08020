//! Keeps references across levels.
//!
//! While its target is away, a reference holds a tombstone, and the root remembers the path that the tombstone stands
//! for. When an object with that path is in the world again, the reference gets its handle.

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

/// Gives the handle that a reference is to hold in place of this one.
type Map<'a> = &'a mut dyn FnMut(Entity) -> Entity;

/// Which references to map.
#[derive(Clone, Copy, PartialEq, Eq)]
enum References {
    /// Those in entities, components and resources that are not saved.
    Unsaved,
    All,
}

/// What to do with a reference to a dead entity that the caller has not listed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OtherDead {
    Replace,
    Leave,
}

/// Maps the references that no save holds.
pub(super) fn map_unsaved(registry: &Registry, world: &World, context: &Context<'_>, map: Map<'_>) {
    map_components_and_resources(registry, world, context, References::Unsaved, map);
}

/// Maps the references in components and in lent resources, and none of a provider's.
fn map_components_and_resources(
    registry: &Registry,
    world: &World,
    context: &Context<'_>,
    which: References,
    map: Map<'_>,
) {
    let includes_saved = which == References::All;
    let mut instances = MappedInstances::default();
    for archetype in world.archetypes() {
        let is_unsaved = archetype.has::<Timeless>() && !archetype.has::<AlwaysSaved>();
        let takes_all = includes_saved || is_unsaved;
        for (at, component) in archetype
            .component_types()
            .filter_map(|id| registry.component_of(id))
        {
            if takes_all && at == IDENTITY {
                // Mapping each by itself would give every object a copy of its instance.
                let mut identities = archetype.get::<&mut Identity>().expect("it has the type");
                for identity in identities.iter_mut() {
                    instances.map(identity, map);
                }
            } else if takes_all || !Scope::Load.manages(registry, at) {
                component.access.map_entities(archetype, map);
            }
        }
    }
    for resource in registry.resources() {
        if includes_saved || resource.storage.codec.is_none() {
            resource.access.map_entities(context, map);
        }
    }
    // A parent is a reference too.
    IndexCache::forget(world);
}

/// Maps each instance's parameters once, however many objects share them, and lets those go on sharing. It goes by the
/// address of the old instance.
#[derive(Default)]
struct MappedInstances(AHashMap<*const Instance, MappedInstance>);

/// One instance, before and after its references were mapped.
struct MappedInstance {
    /// It is held so that its address is not reused.
    _old: Option<Arc<Instance>>,
    new: Option<Arc<Instance>>,
}

impl MappedInstances {
    fn map(&mut self, identity: &mut Identity, map: Map<'_>) {
        let Some(address) = identity.origin.as_ref().map(Arc::as_ptr) else {
            return;
        };
        let mapped = self.0.entry(address).or_insert_with(|| {
            let old = identity.origin.clone();
            identity.map_entities(map);
            MappedInstance {
                _old: old,
                new: identity.origin.clone(),
            }
        });
        identity.origin.clone_from(&mapped.new);
    }
}

/// Maps the references in the world and in the context. Returns whether every provider gave its data.
pub(super) fn map_all(
    registry: &Registry,
    world: &World,
    context: &Context<'_>,
    map: Map<'_>,
) -> bool {
    map_components_and_resources(registry, world, context, References::All, map);
    // A provider shows its references only in the data that it saves. If one differs, it loads that data again.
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

/// A copy of the paths that the world's root remembers, by the handle that stands for each.
pub(super) fn remembered(world: &World) -> BTreeMap<Entity, Path> {
    Root::of(world)
        .and_then(|root| root.remembered.as_deref().cloned())
        .unwrap_or_default()
}

/// Despawns the entities, and remembers the paths of those that are referred to. Returns what [`entomb`] does.
pub(super) fn despawn_and_entomb(
    registry: &Registry,
    world: &mut World,
    root: Entity,
    leaving: &[Entity],
    context: &Context<'_>,
) -> Vec<(Entity, Entity)> {
    // The paths must be read while the entities live.
    let gone = leaving
        .iter()
        .filter_map(|&entity| {
            let identity = world.get::<&Identity>(entity).ok()?;
            Some((entity, Some(identity.path.clone())))
        })
        .collect();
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
    give_tombstones(registry, world, root, gone, OtherDead::Replace, context)
}

/// Like [`entomb`], for the markers that level copies hold in place of references. Other dead references stay as they
/// are: a run that was resumed has level copies where one that went on has none, and their worlds must not differ.
pub(super) fn replace_markers(
    registry: &Registry,
    world: &mut World,
    root: Entity,
    markers: AHashMap<Entity, Option<Path>>,
    context: &Context<'_>,
) {
    give_tombstones(registry, world, root, markers, OtherDead::Leave, context);
}

/// Gives each reference to a handle in `gone` a tombstone, the same one for the same handle, and remembers the path
/// that is listed with it. Returns each new tombstone, with the handle that it stands for.
fn give_tombstones(
    registry: &Registry,
    world: &mut World,
    root: Entity,
    mut gone: AHashMap<Entity, Option<Path>>,
    other_dead: OtherDead,
    context: &Context<'_>,
) -> Vec<(Entity, Entity)> {
    let mut paths = remembered(world);
    let mut last_tombstone = root_mut(world, root).last_tombstone;
    let mut tombstones = AHashMap::new();
    map_all(registry, world, context, &mut |target| {
        if let Some(&tombstone) = tombstones.get(&target) {
            return tombstone;
        }
        let path = match gone.remove(&target) {
            Some(path) => path,
            None if other_dead == OtherDead::Leave
                || is_tombstone(target)
                || world.contains(target) =>
            {
                return target;
            }
            // An ordinary dead handle could come to mean another entity, once the world is cleared.
            None => paths.remove(&target),
        };
        let tombstone = allocator::next_tombstone(&mut last_tombstone);
        if let Some(path) = path {
            paths.insert(tombstone, path);
        }
        tombstones.insert(target, tombstone);
        tombstone
    });
    let root = root_mut(world, root);
    root.remembered = Some(Arc::new(paths));
    root.last_tombstone = last_tombstone;
    tombstones
        .into_iter()
        .map(|(old, tombstone)| (tombstone, old))
        .collect()
}

/// Adds what the root of an arriving part remembers to the world's root.
pub(super) fn merge_remembered(root: &mut Root, part: &Root) {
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
    let paths = remembered(world);
    if paths.is_empty() {
        return;
    }
    let scene = Scene::new(registry);
    let found: AHashMap<Entity, Entity> = paths
        .iter()
        .filter_map(|(old, path)| Some((*old, scene.find(world, path)?)))
        .collect();
    let mut still_held = BTreeMap::new();
    let saw_all = map_all(registry, world, context, &mut |target| {
        found.get(&target).copied().unwrap_or_else(|| {
            if let Some(path) = paths.get(&target) {
                still_held.insert(target, path.clone());
            }
            target
        })
    });
    // A provider that gave no data may hold any of the tombstones, so then no path is forgotten.
    if saw_all {
        root_mut(world, root).remembered = Some(Arc::new(still_held));
    }
}
