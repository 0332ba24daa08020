use std::sync::{Mutex, MutexGuard, PoisonError};

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};
use hecs_rewind_format::PathKey;

use super::{Identity, Parent, Root};

/// Finds entities by path and by parent. It is derived from components and is never recorded.
///
/// A game despawns without telling us, so an entry may be stale and is checked when it is read. Paths and our parents are
/// only given by the scene, which adds them here, and by a restore, which drops the index. But `World::take` can carry
/// them to a new handle, which is found by catching up.
#[derive(Default)]
pub(crate) struct Index {
    pub by_path: AHashMap<PathKey, Entity>,
    pub children: AHashMap<Entity, AHashSet<Entity>>,
    /// By id: the last entity whose path, and whose parent, catching up has entered.
    entered: [Vec<Entity>; 2],
    /// Whether paths have been assigned since the last catching up. So that happens at most once in a frame.
    may_lag: bool,
    additions: usize,
}

/// Notes an entity, and tells whether it is new.
fn enter(entered: &mut Vec<Entity>, entity: Entity) -> bool {
    let id = entity.id() as usize;
    if id >= entered.len() {
        entered.resize(id + 1, Entity::DANGLING);
    }
    std::mem::replace(&mut entered[id], entity) != entity
}

impl Index {
    fn build(world: &World) -> Self {
        let mut index = Self {
            may_lag: true,
            ..Self::default()
        };
        index.catch_up(world);
        index
    }

    /// Enters the objects that have come under new handles.
    pub fn catch_up(&mut self, world: &World) {
        if !std::mem::take(&mut self.may_lag) {
            return;
        }
        let [with_path, with_parent] = &mut self.entered;
        for (entity, identity) in &mut world.query::<(Entity, &Identity)>() {
            if enter(with_path, entity) {
                self.by_path.insert(identity.path.key(), entity);
            }
        }
        for (entity, parent) in &mut world.query::<(Entity, &Parent)>() {
            if enter(with_parent, entity) {
                self.children
                    .entry(parent.entity())
                    .or_default()
                    .insert(entity);
            }
        }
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

    /// Notes that the game may have brought objects in from another world.
    pub fn expect_arrivals(world: &World) {
        if let Some(root) = Root::of(world) {
            root.index
                .lock()
                .iter_mut()
                .for_each(|index| index.may_lag = true);
        }
    }

    pub fn forget(world: &World) {
        if let Some(root) = Root::of(world) {
            *root.index.lock() = None;
        }
    }
}
