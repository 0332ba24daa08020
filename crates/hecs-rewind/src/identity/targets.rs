//! Who the references from outside history point to.
//!
//! A dead handle says nothing of whom it meant, and a load may bring that object back under any handle. So the paths
//! are noted while the objects live.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::Path;

use super::{Identity, Root};

/// By handle. It lives on the root, and all recorded copies share it, so that it does not rewind.
#[derive(Clone, Default)]
pub(crate) struct Targets(Arc<Mutex<AHashMap<Entity, Path>>>);

impl Targets {
    /// A world with no root has no paths.
    pub fn of(world: &World) -> Self {
        Root::of(world)
            .map(|root| root.targets.clone())
            .unwrap_or_default()
    }

    fn lock(&self) -> MutexGuard<'_, AHashMap<Entity, Path>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes the paths of those of the ascending `handles` that are alive.
    pub fn note(&self, world: &World, handles: &[Entity]) {
        let mut paths = self.lock();
        for &handle in handles {
            if let Ok(identity) = world.get::<&Identity>(handle) {
                paths.insert(handle, identity.path.clone());
            }
        }
        // A save notes more than a record does, and those are kept while there is room.
        if paths.len() > 2 * handles.len() + 1024 {
            paths.retain(|handle, _| handles.binary_search(handle).is_ok());
        }
    }

    /// The path of the object that a handle means, alive or dead.
    pub fn path(&self, world: &World, handle: Entity) -> Option<Path> {
        match world.entity(handle) {
            Ok(entity) => Some(entity.get::<&Identity>()?.path.clone()),
            Err(_) => self.lock().get(&handle).cloned(),
        }
    }

    /// The paths as they will be once a restore has replaced some of `handles`.
    pub fn following(
        &self,
        world: &World,
        handles: &[Entity],
        follow: &AHashMap<Entity, Entity>,
    ) -> AHashMap<Entity, Path> {
        let paths = handles
            .iter()
            .filter_map(|old| Some((*follow.get(old).unwrap_or(old), self.path(world, *old)?)));
        paths.collect()
    }

    /// After a restore any other handle can mean another object.
    pub fn replace(&self, paths: AHashMap<Entity, Path>) {
        *self.lock() = paths;
    }
}
