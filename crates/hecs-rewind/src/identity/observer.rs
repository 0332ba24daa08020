//! Lets a later module follow what a scene does, without the scene knowing of it. A campaign's roster is the only
//! observer.

use std::any::Any;
use std::sync::Arc;

use hecs::{Entity, World};

use super::Root;

/// State that lives on a world's root, and so rewinds.
///
/// Recorded frames share it, so it is never changed in place. To update itself, it puts a new copy on the root.
pub(crate) trait Observer: Any + Send + Sync {
    /// Called when these objects have just been spawned by the scene, or are about to be despawned.
    fn see(&self, world: &mut World, objects: &[Entity]);
    /// Called at the end of `Scene::assign_paths`, and so before each record and save.
    fn after_paths_assigned(&self, world: &mut World);
    /// A save of the whole run. A recording stores it with this frame, so that a game can resume from there.
    fn saved_run(&self) -> Option<Arc<[u8]>>;
    /// An estimate of the memory that it does not share with the copy in the frame before.
    fn unshared_bytes(&self) -> usize;
}

impl dyn Observer {
    pub fn of(world: &World) -> Option<Arc<Self>> {
        Root::of(world)?.observer.clone()
    }
}
