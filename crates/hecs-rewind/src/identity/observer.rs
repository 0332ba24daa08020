//! Lets a later module follow what a scene does, without the scene knowing of it.

use std::any::Any;
use std::sync::Arc;

use hecs::{Entity, World};

use super::Root;

/// State that lives on a world's root, and so rewinds. It never changes: it puts a changed copy in its own place.
pub(crate) trait Observer: Any + Send + Sync {
    /// The scene has just spawned these objects, or is about to despawn them.
    fn see(&self, world: &mut World, objects: &[Entity]);
    /// Every object that needs a path has one, as before each record and save.
    fn catch_up(&self, world: &mut World);
    /// A save that a recording must store with this frame, for the game to play on from there.
    fn saved_run(&self) -> Option<Arc<[u8]>>;
    /// An estimate of the memory that it does not share with the copy in the frame before.
    fn bytes_of_a_change(&self) -> usize;
}

impl dyn Observer {
    pub fn of(world: &World) -> Option<Arc<Self>> {
        Root::of(world)?.observer.clone()
    }
}
