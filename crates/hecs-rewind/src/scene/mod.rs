//! Names, parents, paths, prefab instances and the level: all that [`Scene`] does.
//!
//! | File | Job |
//! |---|---|
//! | `paths` | Gives out paths, and finds an object by its path |
//! | `spawn` | Spawns named objects and prefabs |
//! | `adopt` | Gives paths to entities that the game spawned by itself |
//! | `tree` | Parents and children |
//! | `level` | Marks objects as placed, and keeps their baseline |
//!
//! This module uses `rewind`, `column`, `identity`, `registry` and `snapshot`. It reads and changes the game's world.
//! It runs the game's prefabs and its accessors for names and parents, and copies and hashes its components. It does no
//! I/O.

mod adopt;
mod level;
mod paths;
mod spawn;
mod tree;

pub(crate) use level::{Inherited, Level};
pub(crate) use paths::ensure_root;

use hecs::{Entity, World};

use crate::identity::Observer;
use crate::{Error, Registry};

/// Gives a world's entities names, parents and paths.
///
/// A scene holds no state of its own. Names, parents and counters are components, so they rewind and are saved, and one
/// `Scene` serves any number of worlds. The first use in a world spawns one extra entity, the [`root`](Self::root),
/// which holds the counters of top-level names and the record of the level.
///
/// ```
/// use hecs_rewind::{Registry, Scene};
///
/// let (scene, mut world) = (Scene::new(&Registry::builder().build()?), hecs::World::new());
/// let level = scene.spawn(&mut world, None, "Level", ())?;
/// let first = scene.spawn(&mut world, Some(level), "Crate", ())?;
/// let second = scene.spawn(&mut world, Some(level), "Crate", ())?;
/// scene.mark_placed(&mut world, "level 1");
///
/// world.despawn(first)?;
/// assert_eq!(scene.path(&world, second).unwrap().to_string(), "/0.Level/1.Crate");
/// assert_eq!(scene.children(&world, level), [second]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Paths
///
/// | Form | Meaning |
/// |---|---|
/// | `/2.Crate` | A named object. A name is any text; `/`, `\` and control characters are escaped. |
/// | `/2#health+position` | A placed object or a parent that has no name, labelled by its saved components |
/// | `/17#` | Any other entity. The number is its id, and holds for one save only. |
///
/// # Destroying objects
///
/// A plain `world.despawn` is enough to destroy an object. Its children stay, and [`parent`](Self::parent) gives `None`
/// for them. [`despawn`](Self::despawn) takes the whole subtree.
///
/// # A game's own hierarchy
///
/// A game's own name and parent components rewind and save like any others, with nothing more to write. To have paths
/// made of them, call [`RegistryBuilder::names`](crate::RegistryBuilder::names) and
/// [`parents`](crate::RegistryBuilder::parents). The library then reads and writes them in place of
/// [`Name`](crate::Name) and [`Parent`](crate::Parent).
///
/// Entities that the game spawns by itself get their paths at the next record, save or
/// [`mark_placed`](Self::mark_placed), or from [`assign_paths`](Self::assign_paths).
///
/// With a game's own parent component, finding children takes a pass over the world, since the game may have changed
/// any parent. [`subtrees`](Self::subtrees) and [`despawn`](Self::despawn) take one pass for any number of objects.
#[derive(Clone, Debug)]
pub struct Scene {
    registry: Registry,
}

impl Scene {
    /// A scene that uses the registry's prefabs, and its components for names and parents.
    pub fn new(registry: &Registry) -> Self {
        Self {
            registry: registry.clone(),
        }
    }
}

/// Tells the world's observer, if it has one, of objects that were just spawned or are about to be despawned.
fn notify_observer(world: &mut World, objects: &[Entity]) {
    if let Some(observer) = <dyn Observer>::of(world) {
        observer.see(world, objects);
    }
}

/// Fails if an entity is given and is dead. It flushes the world, so that a reserved entity can be used like any other.
fn check_alive(world: &mut World, entity: Option<Entity>) -> Result<(), Error> {
    world.flush();
    match entity {
        Some(entity) if !world.contains(entity) => Err(Error::NoSuchEntity(entity)),
        _ => Ok(()),
    }
}
