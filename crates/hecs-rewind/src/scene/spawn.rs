//! Spawns named objects, and the trees of objects that prefabs build.

use std::any::{TypeId, type_name};
use std::sync::Arc;

use hecs::{Component, DynamicBundle, Entity, World};
use hecs_rewind_format::index::Role;
use hecs_rewind_format::{Label, Path};

use super::adopt::Adopt;
use super::paths::{ensure_root, take_path};
use super::{Scene, check_alive, notify_observer};
use crate::column::Rows;
use crate::identity::{Identity, IndexCache, Instance};
use crate::registry::FlatNode;
use crate::{Context, Error, Node, Rewind, Subject};

impl Scene {
    /// Spawns a named object.
    ///
    /// If it has to be respawned it gets only its saved components. To bring others back, use a prefab.
    ///
    /// ```
    /// use hecs_rewind::{Registry, Scene};
    ///
    /// let (scene, mut world) = (Scene::new(&Registry::builder().build()?), hecs::World::new());
    /// let yard = scene.spawn(&mut world, None, "Yard", ())?;
    /// let gate = scene.spawn(&mut world, Some(yard), "Gate", (50_u32,))?;
    /// assert_eq!(scene.path(&world, gate).unwrap().to_string(), "/0.Yard/0.Gate");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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
        let path = self.next_path(world, parent, &node);
        Ok(self.spawn_nodes(world, parent, node.flatten(path, None)))
    }

    /// Spawns the objects that a prefab builds, and returns the top one.
    ///
    /// ```
    /// use hecs_rewind::{Node, Registry, Scene};
    ///
    /// let registry = Registry::builder()
    ///     .component::<u32>("health")
    ///     .prefab("wolf", |health: &u32, _| Ok(Node::new("Wolf", (*health,))))
    ///     .build()?;
    /// let (scene, mut world) = (Scene::new(&registry), hecs::World::new());
    /// let wolf = scene.instantiate(&mut world, None, "wolf", 30_u32)?;
    /// assert_eq!(*world.get::<&u32>(wolf)?, 30);
    /// assert_eq!(scene.prefab(&world, wolf), Some("wolf"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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
        // The prefab runs before a path is taken, so that its failure uses up no number.
        let node = self.registry.prefabs()[prefab].build(&*parameters, None, context)?;
        let path = self.next_path(world, parent, &node);
        let instance = Arc::new(Instance {
            prefab: Some(prefab),
            path: path.clone(),
            parameters,
        });
        Ok(self.spawn_nodes(world, parent, node.flatten(path, Some(&instance))))
    }

    /// Spawns a flattened tree, in which parents come before their children. Returns its top object.
    fn spawn_nodes(
        &self,
        world: &mut World,
        parent: Option<Entity>,
        nodes: Vec<FlatNode>,
    ) -> Entity {
        let mut spawned = Vec::with_capacity(nodes.len());
        for FlatNode {
            identity,
            mut components,
            parent: parent_in_tree,
        } in nodes
        {
            let parent = parent_in_tree.map(|at| spawned[at]).or(parent);
            if let Some(parent) = &parent {
                (self.registry.parents().write)(&mut components, parent);
            }
            (self.registry.names().write)(&mut components, &identity.path.label().text);
            let key = identity.path.key();
            let is_of_prefab = identity.origin.is_some();
            let entity = world.spawn(components.add(identity).build());
            if is_of_prefab {
                // The hashes are read from the entity, so they can be added only once it exists.
                let object = world.entity(entity).expect("it was just spawned");
                let as_built = Arc::new(self.registry.as_built(object));
                object
                    .get::<&mut Identity>()
                    .expect("it was just added")
                    .as_built = Some(as_built);
            }
            IndexCache::add(world, |index| {
                index.by_path.insert(key, entity);
                if let Some(parent) = parent {
                    index.add_child(parent, entity);
                }
            });
            spawned.push(entity);
        }
        notify_observer(world, &spawned);
        spawned[0]
    }

    /// Gives out the path for `node` as a new child of `parent`.
    fn next_path(&self, world: &mut World, parent: Option<Entity>, node: &Node) -> Path {
        let root = ensure_root(world);
        // A child's path continues its parent's, so a parent that the game spawned by itself needs one first.
        if let Some(parent) = parent.filter(|&parent| !world.satisfies::<&Identity>(parent)) {
            self.adopt(world, Adopt::NamedAnd(parent));
        }
        let label = Label {
            generated: false,
            text: node.name.clone(),
        };
        take_path(world, root, parent, label)
    }
}
