//! Looks objects up, and reads and changes which is whose parent.

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, EntityBuilder, World};
use hecs_rewind_format::Path;

use super::paths::{self, ensure_root};
use super::{Scene, check_alive, notify_observer};
use crate::Error;
use crate::identity::{Detached, Identity, IndexCache, Placement, Root};
use crate::snapshot::interrupted;

impl Scene {
    /// The extra entity that holds the scene's own state, once there is one. Leave it as it is: despawning it makes
    /// the world forget its level, as `world.clear()` does.
    pub fn root(&self, world: &World) -> Option<Entity> {
        Root::find(world)
    }

    /// The path that an object was born with. An entity with no name has none, unless it is placed or is a parent.
    ///
    /// The example of [`find`](Self::find) uses it.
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
    ///
    /// ```
    /// use hecs_rewind::{Registry, Scene};
    ///
    /// let (scene, mut world) = (Scene::new(&Registry::builder().build()?), hecs::World::new());
    /// let gate = scene.spawn(&mut world, None, "Gate", ())?;
    /// let path = scene.path(&world, gate).unwrap();
    /// assert_eq!(scene.find(&world, &path), Some(gate));
    ///
    /// world.despawn(gate)?;
    /// assert_eq!(scene.find(&world, &path), None);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn find(&self, world: &World, path: &Path) -> Option<Entity> {
        paths::find(world, path)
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
    ///
    /// The example of [`set_parent`](Self::set_parent) uses it.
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
    ///
    /// The example of [`set_parent`](Self::set_parent) uses it.
    pub fn children(&self, world: &World, parent: Entity) -> Vec<Entity> {
        if world.contains(parent) {
            self.child_lists(world)(parent)
        } else {
            Vec::new()
        }
    }

    /// Moves an entity under another, or with `None` to the top. Its path stays.
    ///
    /// ```
    /// use hecs_rewind::{Registry, Scene};
    ///
    /// let (scene, mut world) = (Scene::new(&Registry::builder().build()?), hecs::World::new());
    /// let hero = scene.spawn(&mut world, None, "Hero", ())?;
    /// let sword = scene.spawn(&mut world, None, "Sword", ())?;
    /// scene.set_parent(&mut world, sword, Some(hero))?;
    /// assert_eq!(scene.parent(&world, sword), Some(hero));
    /// assert_eq!(scene.children(&world, hero), [sword]);
    /// assert_eq!(scene.path(&world, sword).unwrap().to_string(), "/0.Sword");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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
        if self.would_form_cycle(world, child, parent) {
            return Err(Error::Cycle { child, parent });
        }
        Detached::forget(world, child);
        let mut builder = EntityBuilder::new();
        (parents.write)(&mut builder, &parent);
        world
            .insert(child, builder.build())
            .map_err(|_| Error::NoSuchEntity(child))?;
        IndexCache::add(world, |index| index.add_child(parent, child));
        Ok(())
    }

    /// Whether `parent` is `child`, or is below it.
    fn would_form_cycle(&self, world: &World, child: Entity, parent: Entity) -> bool {
        let is_leaf = self.registry.parents().are_ours()
            && IndexCache::read(world, |index| {
                index.catch_up(world);
                !index.children.contains_key(&child)
            });
        // Nothing is below a leaf, so the climb up a deep tree is spared. Any other climb needs a limit, since a game's
        // own parents may already form a loop.
        let most_steps = if is_leaf { 1 } else { world.len() as usize };
        std::iter::successors(Some(parent), |&above| self.parent(world, above))
            .take(most_steps)
            .any(|above| above == child)
    }

    /// Despawns entities and everything below them.
    ///
    /// With a game's own parent component each call searches the whole world, so pass many at once.
    ///
    /// ```
    /// use hecs_rewind::{Registry, Scene};
    ///
    /// let (scene, mut world) = (Scene::new(&Registry::builder().build()?), hecs::World::new());
    /// let cart = scene.spawn(&mut world, None, "Cart", ())?;
    /// let wheel = scene.spawn(&mut world, Some(cart), "Wheel", ())?;
    /// assert_eq!(scene.subtrees(&world, &[cart]), [cart, wheel]);
    ///
    /// scene.despawn(&mut world, &[cart])?;
    /// assert!(!world.contains(wheel));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NoSuchEntity`] if one is dead. Then none is despawned.
    pub fn despawn(&self, world: &mut World, entities: &[Entity]) -> Result<(), Error> {
        for &entity in entities {
            check_alive(world, Some(entity))?;
        }
        let subtrees = self.subtrees(world, entities);
        // A campaign must read a dying traveller's last state while it is still there.
        notify_observer(world, &subtrees);
        interrupted::despawn(world, &subtrees);
        Ok(())
    }

    /// These entities and everything below them, each once, depth first and with siblings ordered as by
    /// [`children`](Self::children). With a game's own parent component it searches the world only once.
    ///
    /// The example of [`despawn`](Self::despawn) uses it.
    pub fn subtrees(&self, world: &World, entities: &[Entity]) -> Vec<Entity> {
        let children_of = self.child_lists(world);
        let mut found = Vec::new();
        let mut seen = AHashSet::new();
        // It is a stack, so each list goes onto it in reverse.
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
        // The index does not hear when a game changes its own parent component. All lists then come from one pass.
        let searched = (!parents.are_ours()).then(|| {
            let mut lists: AHashMap<Entity, Vec<Entity>> = AHashMap::default();
            for child in world {
                if let Some(parent) = (parents.read)(child) {
                    lists.entry(parent).or_default().push(child.entity());
                }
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
                // Drop the children that have died or moved. The set shrinks too, since iterating costs its capacity.
                children.retain(|&child| parents.of(world, child) == Some(parent));
                let room = 4 * children.len();
                children.shrink_to(room);
                children.iter().copied().collect()
            }),
        };
        move |parent| sorted(world, unordered(parent))
    }
}

/// Orders siblings by name and number. Those that have no path come first, by handle.
fn sorted(world: &World, mut entities: Vec<Entity>) -> Vec<Entity> {
    entities.sort_by_cached_key(|&entity| {
        let identity = world.get::<&Identity>(entity).ok();
        (
            identity.map(|identity| {
                let path = &identity.path;
                (path.label().clone(), path.number(), path.key())
            }),
            entity,
        )
    });
    entities
}
