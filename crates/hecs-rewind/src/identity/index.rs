//! A cache that finds entities by path and by parent without a pass over the world.

use std::sync::{Mutex, MutexGuard, PoisonError};

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};
use hecs_rewind_format::PathKey;

use super::{Identity, Parent, Root};

/// Finds entities by path and by parent. It is derived from components and is never recorded.
///
/// hecs gives no notice of a despawn, so an entry may be stale, and each reader checks what it finds. Paths and
/// [`Parent`]s come only from the scene, which adds them here, and from a restore, which drops the index. But a game
/// can carry them to a new handle with `World::take`, and [`catch_up`](Self::catch_up) finds those.
#[derive(Default)]
pub(crate) struct SceneIndex {
    pub by_path: AHashMap<PathKey, Entity>,
    /// By parent.
    pub children: AHashMap<Entity, AHashSet<Entity>>,
    /// By id: the last entity whose path `catch_up` has indexed.
    indexed_paths: Vec<Entity>,
    /// By id: the last entity whose parent `catch_up` has indexed.
    indexed_parents: Vec<Entity>,
    /// Set by `Scene::assign_paths` and cleared by `catch_up`, so that its pass is made at most once for each record.
    may_lag: bool,
    /// How many times the scene has added to it, which bounds the number of its stale entries.
    additions: usize,
}

/// Puts an entity into a list that goes by id. Returns whether it was not there yet.
fn mark_indexed(indexed: &mut Vec<Entity>, entity: Entity) -> bool {
    let id = entity.id() as usize;
    if id >= indexed.len() {
        indexed.resize(id + 1, Entity::DANGLING);
    }
    std::mem::replace(&mut indexed[id], entity) != entity
}

impl SceneIndex {
    fn build(world: &World) -> Self {
        let mut index = Self {
            may_lag: true,
            ..Self::default()
        };
        index.catch_up(world);
        index
    }

    /// Indexes the objects that have appeared under new handles, if there may be any.
    pub fn catch_up(&mut self, world: &World) {
        if !std::mem::take(&mut self.may_lag) {
            return;
        }
        for (entity, identity) in &mut world.query::<(Entity, &Identity)>() {
            if mark_indexed(&mut self.indexed_paths, entity) {
                self.by_path.insert(identity.path.key(), entity);
            }
        }
        for (entity, parent) in &mut world.query::<(Entity, &Parent)>() {
            if mark_indexed(&mut self.indexed_parents, entity) {
                self.add_child(parent.entity(), entity);
            }
        }
    }

    /// Lists a child under a parent. An entry under an earlier parent stays, and is stale.
    pub fn add_child(&mut self, parent: Entity, child: Entity) {
        self.children.entry(parent).or_default().insert(child);
    }
}

/// Holds a world's [`SceneIndex`] on its root, from the first look-up on. The lock lets a look-up through `&World`
/// build and update it.
#[derive(Default)]
pub(crate) struct IndexCache(Mutex<Option<Box<SceneIndex>>>);

/// A recorded copy may be restored into any world, so it starts empty.
impl Clone for IndexCache {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl IndexCache {
    fn lock(&self) -> MutexGuard<'_, Option<Box<SceneIndex>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads the index, building it first if need be.
    pub fn read<R>(world: &World, read: impl FnOnce(&mut SceneIndex) -> R) -> R {
        match Root::of(world) {
            Some(root) => read(
                root.index
                    .lock()
                    .get_or_insert_with(|| Box::new(SceneIndex::build(world))),
            ),
            // A world with no root has nowhere to keep it.
            None => read(&mut SceneIndex::build(world)),
        }
    }

    /// Adds to the index, if it has been built.
    pub fn add(world: &World, add: impl FnOnce(&mut SceneIndex)) {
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

    /// Notes that the game may have moved objects to new handles, so that the next `catch_up` looks for them.
    pub fn mark_lagging(world: &World) {
        if let Some(root) = Root::of(world)
            && let Some(index) = root.index.lock().as_mut()
        {
            index.may_lag = true;
        }
    }

    /// Drops the index. Whatever changes paths, parents or handles without the scene must call this.
    pub fn forget(world: &World) {
        if let Some(root) = Root::of(world) {
            *root.index.lock() = None;
        }
    }
}
