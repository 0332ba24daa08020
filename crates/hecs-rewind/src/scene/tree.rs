use ahash::{AHashMap, AHashSet};
use hecs::{Entity, EntityBuilder, World};
use hecs_rewind_format::Path;

use super::Scene;
use super::spawn::{check_alive, ensure_root};
use crate::Error;
use crate::identity::{Detached, Identity, Index, IndexCache, Placement, Root};
use crate::snapshot::interrupted;

pub(super) fn find(world: &World, path: &Path) -> Option<Entity> {
    let has_path = |&entity: &Entity| {
        world
            .get::<&Identity>(entity)
            .is_ok_and(|it| it.path == *path)
    };
    let look_up = |index: &Index| index.by_path.get(&path.key()).copied().filter(has_path);
    IndexCache::read(world, |index| {
        look_up(index).or_else(|| {
            index.catch_up(world);
            look_up(index)
        })
    })
}

impl Scene {
    /// The extra entity that holds the scene's own state, once there is one. Leave it as it is: despawning it makes
    /// the world forget its level, as `world.clear()` does.
    pub fn root(&self, world: &World) -> Option<Entity> {
        Root::find(world)
    }

    /// The path that an object was born with. An entity with no name has none, unless it is placed or is a parent.
    pub fn path(&self, world: &World, entity: Entity) -> Option<Path> {
        world
            .get::<&Identity>(entity)
            .ok()
            .map(|identity| identity.path.clone())
    }

    /// The live object that was born with this path, wherever it has moved since.
    ///
    /// One that has come back through `World::take` is found from the next record or
    /// [`assign_paths`](Self::assign_paths) on.
    pub fn find(&self, world: &World, path: &Path) -> Option<Entity> {
        find(world, path)
    }

    /// Whether the level built this object, as opposed to its being spawned during play.
    pub fn is_placed(&self, world: &World, entity: Entity) -> bool {
        world
            .get::<&Identity>(entity)
            .is_ok_and(|identity| identity.placement != Placement::Spawned)
    }

    /// The name of the prefab that built this object.
    pub fn prefab(&self, world: &World, entity: Entity) -> Option<&str> {
        let prefab = world
            .get::<&Identity>(entity)
            .ok()?
            .origin
            .as_ref()?
            .prefab?;
        Some(&self.registry.prefabs()[prefab].name)
    }

    /// The current parent, if there is one and it is alive.
    pub fn parent(&self, world: &World, entity: Entity) -> Option<Entity> {
        self.registry
            .parents()
            .of(world, entity)
            .filter(|&parent| world.contains(parent))
    }

    /// The current children, ordered by the names and numbers that they were born with.
    ///
    /// A game's own parent component can change at any time, so with one this searches the whole world. To walk a
    /// tree, use [`subtrees`](Self::subtrees).
    pub fn children(&self, world: &World, parent: Entity) -> Vec<Entity> {
        if world.contains(parent) {
            self.child_lists(world)(parent)
        } else {
            Vec::new()
        }
    }

    /// Moves an entity under another, or with `None` to the top. Its path stays.
    ///
    /// # Errors
    /// [`Error::NoSuchEntity`] if either is dead, and [`Error::Cycle`] if the parent is the child or is below it.
    pub fn set_parent(
        &self,
        world: &mut World,
        child: Entity,
        parent: Option<Entity>,
    ) -> Result<(), Error> {
        check_alive(world, Some(child))?;
        check_alive(world, parent)?;
        let parents = self.registry.parents();
        let Some(parent) = parent else {
            Detached::forget(world, child);
            (parents.remove)(world, child);
            return Ok(());
        };
        // The index lives on the root.
        if parents.are_ours() {
            ensure_root(world);
        }
        let is_leaf = parents.are_ours()
            && IndexCache::read(world, |index| {
                index.catch_up(world);
                !index.children.contains_key(&child)
            });
        // A game's own parents may already form a loop.
        let most = if is_leaf { 1 } else { world.len() as usize };
        if std::iter::successors(Some(parent), |&above| self.parent(world, above))
            .take(most)
            .any(|above| above == child)
        {
            return Err(Error::Cycle { child, parent });
        }
        Detached::forget(world, child);
        let mut builder = EntityBuilder::new();
        (parents.write)(&mut builder, &parent);
        world
            .insert(child, builder.build())
            .map_err(|_| Error::NoSuchEntity(child))?;
        IndexCache::add(world, |index| {
            _ = index.children.entry(parent).or_default().insert(child)
        });
        Ok(())
    }

    /// Despawns entities and everything below them.
    ///
    /// With a game's own parent component each call searches the whole world, so pass many at once.
    ///
    /// # Errors
    /// [`Error::NoSuchEntity`] if one is dead. Then none is despawned.
    pub fn despawn(&self, world: &mut World, entities: &[Entity]) -> Result<(), Error> {
        entities
            .iter()
            .try_for_each(|&entity| check_alive(world, Some(entity)))?;
        let doomed = self.subtrees(world, entities);
        super::show_observer(world, &doomed);
        interrupted::despawn(world, &doomed);
        Ok(())
    }

    /// These entities and everything below them, each once, depth first and with siblings ordered as by
    /// [`children`](Self::children). With a game's own parent component it searches the world only once.
    pub fn subtrees(&self, world: &World, entities: &[Entity]) -> Vec<Entity> {
        let children_of = self.child_lists(world);
        let (mut found, mut seen) = (Vec::new(), AHashSet::new());
        let mut pending: Vec<Entity> = entities
            .iter()
            .rev()
            .copied()
            .filter(|&entity| world.contains(entity))
            .collect();
        while let Some(entity) = pending.pop() {
            if seen.insert(entity) {
                found.push(entity);
                pending.extend(children_of(entity).into_iter().rev());
            }
        }
        found
    }

    /// A function that lists an entity's children. The order decides the freelist when they are despawned, so it must
    /// not depend on a hash table.
    pub(crate) fn child_lists<'a>(
        &'a self,
        world: &'a World,
    ) -> impl Fn(Entity) -> Vec<Entity> + 'a {
        let parents = self.registry.parents();
        let searched = (!parents.are_ours()).then(|| {
            let mut lists: AHashMap<Entity, Vec<Entity>> = AHashMap::default();
            for child in world {
                (parents.read)(child)
                    .inspect(|&parent| lists.entry(parent).or_default().push(child.entity()));
            }
            lists
        });
        let unordered = move |parent| match &searched {
            Some(lists) => lists.get(&parent).cloned().unwrap_or_default(),
            None => IndexCache::read(world, |index| {
                index.catch_up(world);
                let Some(children) = index.children.get_mut(&parent) else {
                    return Vec::new();
                };
                children.retain(|&child| parents.of(world, child) == Some(parent));
                let room = 4 * children.len();
                children.shrink_to(room);
                children.iter().copied().collect()
            }),
        };
        move |parent| sorted(world, unordered(parent))
    }
}

fn sorted(world: &World, mut entities: Vec<Entity>) -> Vec<Entity> {
    entities.sort_by_cached_key(|&entity| {
        let identity = world.get::<&Identity>(entity).ok();
        (
            identity.map(|it| (it.path.label().clone(), it.path.number(), it.path.key())),
            entity,
        )
    });
    entities
}
