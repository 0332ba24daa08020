use std::sync::{Mutex, MutexGuard, PoisonError};

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};
use hecs_rewind_format::PathKey;

use super::{Identity, Parent, Root};

/// Finds entities by path and by parent. It is derived from components and is never recorded.
///
/// A game despawns without telling us, so an entry may be stale and is checked when it is read. None is missing:
/// paths and our parents are only given by the scene, which adds them here, and by a restore, which drops the index.
#[derive(Default)]
pub(crate) struct Index {
    pub by_path: AHashMap<PathKey, Entity>,
    pub children: AHashMap<Entity, AHashSet<Entity>>,
    additions: usize,
}

impl Index {
    fn build(world: &World) -> Self {
        let mut index = Self::default();
        for (entity, identity) in &mut world.query::<(Entity, &Identity)>() {
            index.by_path.insert(identity.path.key(), entity);
        }
        for (entity, parent) in &mut world.query::<(Entity, &Parent)>() {
            index
                .children
                .entry(parent.entity())
                .or_default()
                .insert(entity);
        }
        index
    }
}

#[derive(Default)]
pub(crate) struct IndexCache(Mutex<Option<Box<Index>>>);

/// A recorded copy may be restored into any world, so it starts empty.
impl Clone for IndexCache {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl IndexCache {
    fn lock(&self) -> MutexGuard<'_, Option<Box<Index>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads the index, building it first if need be.
    pub fn read<R>(world: &World, read: impl FnOnce(&mut Index) -> R) -> R {
        match Root::of(world) {
            Some(root) => read(
                root.index
                    .lock()
                    .get_or_insert_with(|| Box::new(Index::build(world))),
            ),
            None => read(&mut Index::build(world)),
        }
    }

    /// Adds to the index, if it has been built.
    pub fn add(world: &World, add: impl FnOnce(&mut Index)) {
        let Some(root) = Root::of(world) else { return };
        let mut cache = root.index.lock();
        let Some(index) = cache.as_mut() else { return };
        add(index);
        index.additions += 1;
        // Starting over sheds the stale entries, at a constant cost for each addition.
        if index.additions > 2 * world.len() as usize + 64 {
            *cache = None;
        }
    }

    pub fn forget(world: &World) {
        if let Some(root) = Root::of(world) {
            *root.index.lock() = None;
        }
    }
}
