//! Keeps references across levels: as paths while their targets are away, and as handles again when those return.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::Path;

use crate::identity::{Identity, Root};
use crate::{Context, Registry, Scene};

/// Maps the references in the world, and in those resources and providers that are lent mutably.
fn map_all(registry: &Registry, world: &World, context: &Context<'_>, map: &mut dyn FnMut(Entity) -> Entity) {
    for archetype in world.archetypes() {
        for (_, component) in archetype.component_types().filter_map(|id| registry.component_of(id)) {
            component.access.map_entities(archetype, map);
        }
    }
    registry.resources().iter().for_each(|resource| resource.access.map_entities(context, map));
    for provider in registry.providers() {
        let Ok(Ok(mut data)) = provider.access.save(context) else { continue };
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
}

fn remembered(world: &World) -> BTreeMap<Entity, Path> {
    Root::of(world).and_then(|root| root.remembered.as_deref().cloned()).unwrap_or_default()
}

/// Despawns the entities. A reference to one gets a handle that is never live, even after a `world.clear()`, and its
/// path is remembered.
pub(super) fn depart(registry: &Registry, world: &mut World, root: Entity, leaving: &[Entity], context: &Context<'_>) {
    let path_of = |&entity| (entity, (world.get::<&Identity>(entity).ok().map(|identity| identity.path.clone()), None));
    let mut gone: AHashMap<Entity, (Option<Path>, Option<Entity>)> = leaving.iter().map(path_of).collect();
    leaving.iter().for_each(|&entity| _ = world.despawn(entity));
    let (mut paths, mut last) = (remembered(world), Root::of(world).map_or(u32::MAX, |root| root.last_tombstone));
    map_all(registry, world, context, &mut |target| {
        let Some((path, tombstone)) = gone.get_mut(&target) else { return target };
        *tombstone.get_or_insert_with(|| {
            let tombstone = crate::snapshot::allocator::next_tombstone(&mut last);
            paths.extend(path.take().map(|path| (tombstone, path)));
            tombstone
        })
    });
    if let Ok(root) = world.query_one_mut::<&mut Root>(root) {
        (root.remembered, root.last_tombstone) = (Some(Arc::new(paths)), last);
    }
}

/// Links each remembered reference whose target is now in the world. `parts` are the roots of what has just moved in.
pub(super) fn arrive<'a>(
    registry: &Registry,
    world: &mut World,
    root: Entity,
    parts: impl Iterator<Item = &'a Root>,
    context: &Context<'_>,
) {
    let (mut paths, mut last) = (remembered(world), u32::MAX);
    for part in parts {
        paths.extend(part.remembered.iter().flat_map(|it| it.iter()).map(|(handle, path)| (*handle, path.clone())));
        last = last.min(part.last_tombstone);
    }
    let scene = Scene::new(registry);
    let found: AHashMap<Entity, Entity> =
        paths.iter().filter_map(|(old, path)| Some((*old, scene.find(world, path)?))).collect();
    // What nothing refers to any more is forgotten, unless it may be held by something that is not lent.
    let sees_all =
        registry.check_resources(context, true, |_| true).is_ok() && registry.check_providers(context).is_ok();
    let mut still_held = BTreeMap::new();
    if !paths.is_empty() {
        map_all(registry, world, context, &mut |target| {
            still_held
                .extend(paths.get(&target).filter(|_| !found.contains_key(&target)).map(|path| (target, path.clone())));
            found.get(&target).copied().unwrap_or(target)
        });
    }
    if let Ok(root) = world.query_one_mut::<&mut Root>(root) {
        root.remembered = Some(Arc::new(if sees_all { still_held } else { paths }));
        root.last_tombstone = last.min(root.last_tombstone);
    }
}
