//! Gives the world's objects new paths.
//!
//! A patch or a cleared world can force a path to move. One path must mean one object throughout a run, so the parts
//! that are away follow a patch's moves too, in `Campaign::move_saved_parts`.

use std::sync::Arc;

use ahash::AHashMap;
use hecs::World;
use hecs_rewind_format::Moves;

use super::live_roster::LiveRoster;
use crate::identity::{Identity, IndexCache, Instance, Root};

/// Moves the world's objects, the targets of its remembered references, and its roster.
pub(super) fn apply_to_world(moves: &Moves, world: &mut World) {
    if moves.is_idle() {
        return;
    }
    let mut new_path = moves.mover();
    // The objects of one instance must go on sharing it. This maps the address of each old instance to the old and the
    // new. The old one is held so that its address is not reused.
    let mut instances = AHashMap::new();
    for identity in world.query_mut::<&mut Identity>() {
        identity.path = new_path(&identity.path);
        let Some(origin) = &mut identity.origin else {
            continue;
        };
        let path = new_path(&origin.path);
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
    for root in world.query_mut::<&mut Root>() {
        if let Some(remembered) = &mut root.remembered {
            for path in Arc::make_mut(remembered).values_mut() {
                *path = new_path(path);
            }
        }
    }
    LiveRoster::update(world, |roster| roster.move_paths(new_path));
    IndexCache::forget(world);
}
