//! What becomes of a world when a game's own code panics while the library is changing it.
//!
//! The world is then partly in one state and partly in another. It gets an entity that says so, since a later save may
//! come through another timeline or through none. A restore that runs to its end removes that entity, as it does any
//! that its snapshot lacks.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::thread;

use hecs::{Entity, World};

use super::scope::Scope;
use crate::Error;
use crate::allocator::{self, IdSet};
use crate::column::bits;

/// The component of the entity that marks a half-changed world. [`mark`] spawns it, and [`needs`] reads it.
///
/// It holds the kind of restore that repairs the world. After an interrupted seek, a seek or a load will do. After an
/// interrupted load, only a load will.
pub(crate) struct Interrupted(Scope);

/// A generation that no recorded or saved entity has in practice, so that nothing here is taken for one of those.
const UNRECORDED: u32 = 1 << 31;

/// Catches a panic. The caller tidies up, which may run a game's code again, and then resumes it.
pub(crate) fn attempt<R>(work: impl FnOnce() -> R) -> thread::Result<R> {
    catch_unwind(AssertUnwindSafe(work))
}

/// The kind of restore that would repair the world, if that is marked as [`Interrupted`].
pub(crate) fn needs(world: &World) -> Option<Scope> {
    world
        .query::<&Interrupted>()
        .iter()
        .next()
        .map(|marker| marker.0)
}

/// Refuses a world that is marked as [`Interrupted`].
pub(crate) fn check(world: &World) -> Result<(), Error> {
    needs(world).map_or(Ok(()), |_| Err(Error::Interrupted))
}

/// Marks the world as [`Interrupted`], and makes its freelist whole again, up to `ids` at least. A restore that stops
/// halfway leaves ids that are neither live nor free. This runs none of a game's code.
pub(crate) fn mark(world: &mut World, mut scope: Scope, ids: usize) {
    world.flush();
    let markers = world.query_mut::<(Entity, &Interrupted)>();
    let earlier = markers
        .into_iter()
        .next()
        .map(|(entity, marker)| (entity, marker.0));
    if let Some((entity, earlier_scope)) = earlier {
        // A world that needed a load still does.
        if earlier_scope == Scope::Load {
            scope = Scope::Load;
        }
        _ = world.despawn(entity);
    }
    // hecs shows how many ids it has only by giving out the next.
    allocator::set_free(world, &[]);
    let probe = world.spawn(());
    _ = world.despawn(probe);
    // The marker takes the highest id, and each one below it that is not live becomes free.
    let last = probe.id().max(ids as u32);
    allocator::spawn_as(
        world,
        allocator::handle(last, UNRECORDED),
        (Interrupted(scope),),
    );
    let live: IdSet = world.query_mut::<Entity>().into_iter().map(bits).collect();
    let free = (0..last)
        .map(|id| allocator::handle(id, UNRECORDED))
        .filter(|&handle| !live.contains(bits(handle)));
    allocator::set_free(world, &free.map(bits).collect::<Vec<_>>());
}

/// Despawns those of the entities that are alive.
///
/// If a component's `Drop` panics, the world is replaced by an empty one that needs a load, and the panic goes on.
pub(crate) fn despawn(world: &mut World, entities: &[Entity]) {
    let despawned = attempt(|| {
        for &entity in entities {
            _ = world.despawn(entity);
        }
    });
    if let Err(panic) = despawned {
        // hecs has moved a row and not noted where to. Any use of that entity would reach past its archetype's end.
        // The old world is dropped only after the new one is marked, since dropping it runs the game's code again.
        let old = std::mem::take(world);
        mark(world, Scope::Load, 0);
        drop(old);
        resume_unwind(panic);
    }
}

/// Marks the world as needing a load, if this is dropped by a panic.
pub(crate) struct PanicGuard<'a> {
    pub world: &'a mut World,
    /// Whether it was made during an unwinding, which is then no reason to mark the world.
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
