//! What the timed cases need of a world.

use hecs::World;
use hecs_rewind::Registry;

/// A world that plays by itself, the same way in every run.
pub trait Workload: Send + 'static {
    /// Its registered types.
    fn registry(&self) -> &Registry;

    /// The world itself.
    fn world(&mut self) -> &mut World;

    /// Plays one frame.
    fn step(&mut self);

    /// A hash of every handle and value in query order, and of the freelist, made without the library.
    fn fingerprint(&self) -> u64;

    /// A copy of the world, made as the baseline makes it.
    fn copy_world(&self) -> World;

    /// Catches up with a seek, which may have changed who is alive.
    fn recount(&mut self) {}
}
