//! Remembers the paths of the objects that references from outside history point to, such as a timeless camera's.
//!
//! A dead handle does not say which object it meant, and a load may bring that object back under any handle. So the
//! paths are noted while the objects live.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::Path;

use super::{Identity, Root};

/// The path of each such object, by handle. Records and saves fill it, and loads read it.
///
/// It lives on the root, and all recorded copies share it, so that it does not rewind.
#[derive(Clone, Default)]
pub(crate) struct OutsideTargetPaths(Arc<Mutex<AHashMap<Entity, Path>>>);

impl OutsideTargetPaths {
    /// The world's map, shared. A world with no root has no paths, and gives an empty one.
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
        // A save notes more handles than a record does. Older entries are dropped only when there are many, so that the
        // next record does not undo that.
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

    /// The paths of `handles`, under the handles that they will have after a restore. `follow` gives the new handle for
    /// each that changes.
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

    /// Drops all entries for these. After a restore, any other handle can mean another object.
    pub fn replace(&self, paths: AHashMap<Entity, Path>) {
        *self.lock() = paths;
    }
}
