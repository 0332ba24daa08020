//! Changes of path, which must reach every part of a run alike.

use std::sync::Arc;

use ahash::AHashMap;
use hecs::World;
use hecs_rewind_format::Moves;

use super::party::Party;
use crate::identity::{Identity, IndexCache, Instance, Root};

/// Moves the world's objects, the targets of its remembered references, and its roster.
pub(super) fn apply_to_world(moves: &Moves, world: &mut World) {
    if moves.is_idle() {
        return;
    }
    // The objects of one instance must go on sharing it. The old one is held so that its address is not reused.
    let (mut instances, mut apply) = (AHashMap::new(), moves.mover());
    for identity in world.query_mut::<&mut Identity>() {
        identity.path = apply(&identity.path);
        let Some(origin) = &mut identity.origin else {
            continue;
        };
        let path = apply(&origin.path);
        if path != origin.path {
            let (_, moved) = instances.entry(Arc::as_ptr(origin)).or_insert_with(|| {
                let moved = Instance {
                    prefab: origin.prefab,
                    path,
                    parameters: origin.parameters.duplicate(),
                };
                (origin.clone(), Arc::new(moved))
            });
            *origin = moved.clone();
        }
    }
    for remembered in world
        .query_mut::<&mut Root>()
        .into_iter()
        .filter_map(|root| root.remembered.as_mut())
    {
        Arc::make_mut(remembered)
            .values_mut()
            .for_each(|path| *path = apply(path));
    }
    Party::change(world, |party| party.move_paths(apply));
    IndexCache::forget(world);
}
