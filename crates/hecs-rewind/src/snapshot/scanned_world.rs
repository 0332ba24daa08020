//! Proof that a [`WorldScan`] still describes its world.

use std::ops::Deref;

use hecs::World;

use super::WorldScan;
use super::restore::RestoreResult;

/// A world in which no entity has come, gone or moved since its scan was taken.
///
/// It holds the world's mutable borrow and lends only a shared one, so nothing can outdate the scan while it lives. A
/// function that relies on the scan takes this in place of the world.
pub(crate) struct ScannedWorld<'w>(&'w mut World);

impl<'w> ScannedWorld<'w> {
    /// For code in `snapshot` that has itself kept the scan up to date.
    pub(super) fn kept_fresh(world: &'w mut World) -> Self {
        Self(world)
    }

    /// For code in `snapshot` that changes only values, or that makes each of its moves in the scan too.
    #[inline]
    pub(super) fn keeping_scan_fresh(&mut self) -> &mut World {
        self.0
    }

    /// Gives up the proof, so that the world can be changed.
    pub fn into_world(self) -> &'w mut World {
        self.0
    }
}

impl Deref for ScannedWorld<'_> {
    type Target = World;

    #[inline]
    fn deref(&self) -> &World {
        self.0
    }
}

impl WorldScan {
    /// Flushes the world's reserved entities, and reads it. It need not be the world that was read last.
    pub fn take<'w>(&mut self, world: &'w mut World) -> ScannedWorld<'w> {
        world.flush();
        self.read(world);
        ScannedWorld(world)
    }

    /// Reads the world again only if the restore that has just ended could not keep this scan fresh.
    pub fn after_restore<'w>(
        &mut self,
        world: &'w mut World,
        outcome: &RestoreResult,
    ) -> ScannedWorld<'w> {
        if outcome.scan_is_fresh {
            ScannedWorld(world)
        } else {
            self.take(world)
        }
    }
}
