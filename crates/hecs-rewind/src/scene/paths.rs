//! Gives out new paths, and finds the object that has a path.

use hecs::{Entity, World};
use hecs_rewind_format::{Label, Path};

use crate::Timeless;
use crate::identity::{Identity, IndexCache, Root, SceneIndex};

/// The entity that holds the world's [`Root`]. It is spawned if there is none.
pub(crate) fn ensure_root(world: &mut World) -> Entity {
    Root::find(world).unwrap_or_else(|| {
        // Objects can outlive the root, if the game has despawned it. Their numbers must not be given out again.
        let mut root = Root::new();
        for identity in world.query_mut::<&Identity>() {
            if identity.path.parent().is_none() {
                root.counters.pass(&identity.path);
            }
        }
        world.spawn((root,))
    })
}

/// Gives out the path for a new child of `parent`. With no parent, or one that has no identity, it is a top-level path.
pub(super) fn take_path(world: &World, root: Entity, parent: Option<Entity>, label: Label) -> Path {
    // A timeless object keeps its number when the counters are rewound to before it was born. So if there is any, a
    // number may be in use, and is then skipped.
    let any_timeless = world
        .query::<()>()
        .with::<(&Identity, &Timeless)>()
        .iter()
        .len()
        > 0;
    loop {
        let path = match parent
            .and_then(|parent| world.get::<&mut Identity>(parent).ok())
            .as_deref_mut()
        {
            Some(Identity { path, counters, .. }) => counters.take(Some(path), label.clone()),
            None => {
                let Root {
                    counters, prefix, ..
                } = &mut *world.get::<&mut Root>(root).expect("the caller found it");
                counters.take(prefix.as_ref(), label.clone())
            }
        };
        if !any_timeless || find(world, &path).is_none() {
            return path;
        }
    }
}

/// The live object that has this path.
pub(super) fn find(world: &World, path: &Path) -> Option<Entity> {
    // An entry of the index may be stale, so it is checked against the entity.
    let has_path = |&entity: &Entity| {
        world
            .get::<&Identity>(entity)
            .is_ok_and(|identity| identity.path == *path)
    };
    let look_up = |index: &SceneIndex| index.by_path.get(&path.key()).copied().filter(has_path);
    IndexCache::read(world, |index| {
        // Catching up can take a pass over the world, so only a miss pays for it.
        look_up(index).or_else(|| {
            index.catch_up(world);
            look_up(index)
        })
    })
}
