//! Names, parents, paths, prefab instances and the level.

mod adopt;
mod level;
mod spawn;
mod tree;

pub(crate) use level::{Inherited, Level};
pub(crate) use spawn::ensure_root;

use hecs::{Entity, World};

use crate::Registry;
use crate::identity::Observer;

/// Gives a world's entities names, parents and paths.
///
/// A scene holds no state of its own. All of it is in components, so it rewinds and is saved with them, and one
/// `Scene` serves any number of worlds. The first use in a world spawns one extra entity, which holds the numbers of
/// top-level names and the record of the level.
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

fn show_observer(world: &mut World, objects: &[Entity]) {
    if let Some(observer) = <dyn Observer>::of(world) {
        observer.see(world, objects);
    }
}
