//! What becomes of a world when a game's own code panics while the library is changing it.
//!
//! The world then holds parts of two states. It gets an entity that says so, since a later save may come through
//! another timeline or through none. A restore that runs to its end removes that entity as it would any stranger.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;

use hecs::{Entity, World};

use super::restore::Scope;
use crate::Error;
use crate::allocator::{self, IdSet};
use crate::column::bits;

/// Holds the least restore that makes the world whole again.
pub(crate) struct Interrupted(Scope);

/// A generation that no recorded or saved entity has in practice, so that nothing here is taken for one of those.
const UNRECORDED: u32 = 1 << 31;

/// Catches a panic. The caller tidies up, which may run a game's code again, and then resumes it.
pub(crate) fn attempt<R>(work: impl FnOnce() -> R) -> thread::Result<R> {
    catch_unwind(AssertUnwindSafe(work))
}

/// The least restore that the world needs, if it needs one.
pub(crate) fn needs(world: &World) -> Option<Scope> {
    world.query::<&Interrupted>().iter().next().map(|it| it.0)
}

pub(crate) fn check(world: &World) -> Result<(), Error> {
    needs(world).map_or(Ok(()), |_| Err(Error::Interrupted))
}

/// Marks the world, and frees the ids that were left in no list, at least up to `ids`. It runs none of a game's code.
pub(crate) fn mark(world: &mut World, scope: Scope, ids: usize) {
    world.flush();
    let earlier = world
        .query_mut::<(Entity, &Interrupted)>()
        .into_iter()
        .next()
        .map(|(entity, it)| (entity, it.0));
    let scope = earlier
        .map(|it| it.1)
        .filter(|it| *it == Scope::Load)
        .unwrap_or(scope);
    earlier.inspect(|(entity, _)| _ = world.despawn(*entity));
    // hecs shows how many ids it has only by giving out the next.
    allocator::set_free(world, &[]);
    let probe = world.spawn(());
    _ = world.despawn(probe);
    let last = probe.id().max(ids as u32);
    allocator::spawn_as(
        world,
        allocator::handle(last, UNRECORDED),
        (Interrupted(scope),),
    );
    let live: IdSet = world.query_mut::<Entity>().into_iter().map(bits).collect();
    let free = (0..last)
        .map(|id| allocator::handle(id, UNRECORDED))
        .filter(|it| !live.contains(bits(*it)));
    allocator::set_free(world, &free.map(bits).collect::<Vec<_>>());
}

/// Despawns those of the entities that are alive.
pub(crate) fn despawn(world: &mut World, entities: &[Entity]) {
    if let Err(panic) = attempt(|| {
        entities
            .iter()
            .for_each(|&entity| _ = world.despawn(entity))
    }) {
        // hecs has moved a row and not noted where to. Any use of that entity would reach past its archetype's end.
        let old = std::mem::take(world);
        mark(world, Scope::Load, 0);
        drop(old);
        resume_unwind(panic);
    }
}

/// Marks the world as needing a load, if this is dropped by a panic.
pub(crate) struct PanicGuard<'a> {
    pub world: &'a mut World,
    was_panicking: bool,
}

impl<'a> PanicGuard<'a> {
    pub fn over(world: &'a mut World) -> Self {
        Self {
            world,
            was_panicking: thread::panicking(),
        }
    }
}

impl Drop for PanicGuard<'_> {
    fn drop(&mut self) {
        if thread::panicking() && !self.was_panicking {
            mark(self.world, Scope::Load, 0);
        }
    }
}
