use std::any::{TypeId, type_name};
use std::sync::Arc;

use hecs::{Component, DynamicBundle, Entity, World};
use hecs_rewind_format::index::Role;
use hecs_rewind_format::{Label, Path};

use super::Scene;
use crate::column::Rows;
use crate::identity::{Identity, IndexCache, Instance, Root};
use crate::registry::Part;
use crate::{Context, Error, Node, Rewind, Subject, Timeless};

impl Scene {
    /// Spawns a named object.
    ///
    /// If it has to be respawned it gets only its saved components. To bring others back, use a prefab.
    ///
    /// # Errors
    /// [`Error::NoSuchEntity`] if the parent is dead.
    pub fn spawn(
        &self,
        world: &mut World,
        parent: Option<Entity>,
        name: &str,
        components: impl DynamicBundle,
    ) -> Result<Entity, Error> {
        check_alive(world, parent)?;
        let node = Node::new(name, components);
        let path = self.next_path(
            world,
            parent,
            Label {
                generated: false,
                text: node.name.clone(),
            },
        );
        Ok(self.spawn_parts(world, parent, node.into_parts(path, None)))
    }

    /// Spawns the objects that a prefab builds, and returns the top one.
    ///
    /// # Errors
    /// As for [`instantiate_with`](Self::instantiate_with).
    pub fn instantiate<P: Component + Rewind>(
        &self,
        world: &mut World,
        parent: Option<Entity>,
        prefab: &str,
        parameters: P,
    ) -> Result<Entity, Error> {
        self.instantiate_with(world, parent, prefab, parameters, &Context::new())
    }

    /// Like [`instantiate`](Self::instantiate), with a context for the prefab.
    ///
    /// # Errors
    /// [`Error::NoSuchEntity`] if the parent is dead, [`Error::NotRegistered`] if there is no such prefab,
    /// [`Error::WrongType`] if it takes other parameters, and [`Error::Prefab`] if it fails.
    pub fn instantiate_with<P: Component + Rewind>(
        &self,
        world: &mut World,
        parent: Option<Entity>,
        prefab: &str,
        parameters: P,
        context: &Context<'_>,
    ) -> Result<Entity, Error> {
        check_alive(world, parent)?;
        let subject = || Subject::new(Role::Prefab, prefab, None);
        let prefab = self
            .registry
            .find_prefab(prefab)
            .ok_or_else(|| Error::NotRegistered { subject: subject() })?;
        let (expected, expected_name) = self.registry.prefabs()[prefab].parameters;
        if expected != TypeId::of::<P>() {
            let reason = format!("its parameters are a `{expected_name}`");
            return Err(Error::WrongType {
                subject: subject(),
                given: type_name::<P>(),
                reason,
            });
        }
        let parameters = Rows::boxed(vec![parameters]);
        let node = self.registry.prefabs()[prefab].build(&*parameters, None, context)?;
        let path = self.next_path(
            world,
            parent,
            Label {
                generated: false,
                text: node.name.clone(),
            },
        );
        let instance = Arc::new(Instance {
            prefab: Some(prefab),
            path: path.clone(),
            parameters,
        });
        Ok(self.spawn_parts(world, parent, node.into_parts(path, Some(&instance))))
    }

    fn spawn_parts(&self, world: &mut World, parent: Option<Entity>, parts: Vec<Part>) -> Entity {
        let mut spawned = Vec::with_capacity(parts.len());
        for Part {
            identity,
            mut components,
            parent: earlier,
        } in parts
        {
            let parent = earlier.map(|at| spawned[at]).or(parent);
            parent.inspect(|parent| (self.registry.parents().write)(&mut components, parent));
            (self.registry.names().write)(&mut components, &identity.path.label().text);
            let (key, is_of_prefab) = (identity.path.key(), identity.origin.is_some());
            let entity = world.spawn(components.add(identity).build());
            if is_of_prefab {
                let spawned = world.entity(entity).expect("it was just spawned");
                let as_built = Arc::new(self.registry.as_built(spawned));
                spawned
                    .get::<&mut Identity>()
                    .expect("it was just added")
                    .as_built = Some(as_built);
            }
            IndexCache::add(world, |index| {
                index.by_path.insert(key, entity);
                parent.inspect(|&parent| {
                    _ = index.children.entry(parent).or_default().insert(entity)
                });
            });
            spawned.push(entity);
        }
        super::show_observer(world, &spawned);
        spawned[0]
    }

    fn next_path(&self, world: &mut World, parent: Option<Entity>, label: Label) -> Path {
        let root = ensure_root(world);
        if let Some(parent) = parent.filter(|&parent| !world.satisfies::<&Identity>(parent)) {
            self.adopt(world, false, Some(parent));
        }
        take_path(world, root, parent, label)
    }
}

/// The path for a new child of `parent`, or of the root if that has no identity.
pub(super) fn take_path(world: &World, root: Entity, parent: Option<Entity>, label: Label) -> Path {
    // A timeless object keeps its number when the counters are rewound to before it was born.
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
        if !any_timeless || super::tree::find(world, &path).is_none() {
            return path;
        }
    }
}

pub(super) fn check_alive(world: &mut World, entity: Option<Entity>) -> Result<(), Error> {
    world.flush();
    entity
        .filter(|&entity| !world.contains(entity))
        .map_or(Ok(()), |entity| Err(Error::NoSuchEntity(entity)))
}

pub(crate) fn ensure_root(world: &mut World) -> Entity {
    Root::find(world).unwrap_or_else(|| {
        // Objects can outlive the root, if the game has despawned it.
        let mut root = Root::new();
        let paths = world
            .query_mut::<&Identity>()
            .into_iter()
            .map(|identity| &identity.path);
        for path in paths.filter(|path| path.parent().is_none()) {
            root.counters.pass(path);
        }
        world.spawn((root,))
    })
}
