//! Prefabs: the tree that one builds, and the scratch world in which a seek or a load runs it again.

use std::any::TypeId;
use std::collections::hash_map::Entry;
use std::fmt;
use std::sync::Arc;

use ahash::AHashMap;
use hecs::{DynamicBundle, Entity, EntityBuilder, EntityRef, World};
use hecs_rewind_format::index::Role;
use hecs_rewind_format::{Label, Path, PathKey};

use super::Registry;
use super::codec::Codec;
use crate::column::AnyColumn;
use crate::identity::{AsBuilt, Builder, CarriedValue, Counters, Identity, Instance};
use crate::{BoxError, Context, Error, Subject};

/// What a prefab builds: a named set of components, and its children.
///
/// ```
/// use hecs_rewind::{Node, Registry, Scene};
///
/// struct Sprite(&'static str);
///
/// let registry = Registry::builder()
///     .prefab("cart", |wheels: &u32, _context| {
///         let wheel = || Node::new("Wheel", (Sprite("wheel.png"),));
///         Ok((0..*wheels).fold(Node::new("Cart", (Sprite("cart.png"),)), |cart, _| cart.child(wheel())))
///     })
///     .build()?;
/// let (scene, mut world) = (Scene::new(&registry), hecs::World::new());
/// scene.instantiate(&mut world, None, "cart", 2_u32)?;
/// assert!(scene.find(&world, &"/0.Cart/1.Wheel".parse()?).is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Node {
    pub(crate) name: Arc<str>,
    pub(crate) components: EntityBuilder,
    children: Vec<Node>,
}

/// One [`Node`] with its path, ready to be spawned. [`Node::flatten`] makes a list of them.
pub(crate) struct FlatNode {
    pub identity: Identity,
    pub components: EntityBuilder,
    /// The parent's position in that list, which is before this node's own. The top node has none.
    pub parent: Option<usize>,
}

impl Node {
    /// A node with no children.
    pub fn new(name: &str, components: impl DynamicBundle) -> Self {
        Self {
            name: name.into(),
            components: EntityBuilder::new(),
            children: Vec::new(),
        }
        .with(components)
    }

    /// Adds more components.
    #[must_use]
    pub fn with(mut self, components: impl DynamicBundle) -> Self {
        self.components.add_bundle(components);
        self
    }

    /// Adds a child. Children of one name are numbered in the order in which they are added.
    #[must_use]
    pub fn child(mut self, child: Node) -> Self {
        self.children.push(child);
        self
    }

    /// Flattens the tree in depth-first order, with this node at `path`. `origin` is the prefab instance that built it,
    /// if one did.
    pub(crate) fn flatten(self, path: Path, origin: Option<&Arc<Instance>>) -> Vec<FlatNode> {
        let mut parts = Vec::new();
        let mut pending = vec![(self, path, None)];
        while let Some((node, path, parent)) = pending.pop() {
            // The node keeps these counters, so that children spawned under it later get the next numbers.
            let mut counters = Counters::default();
            let first = pending.len();
            for child in node.children {
                let path = counters.take(
                    Some(&path),
                    Label {
                        generated: false,
                        text: child.name.clone(),
                    },
                );
                pending.push((child, path, Some(parts.len())));
            }
            // The stack gives back its last entry first, and the first child must come first.
            pending[first..].reverse();
            let identity = Identity {
                counters,
                ..Identity::new(path, origin.cloned())
            };
            parts.push(FlatNode {
                identity,
                components: node.components,
                parent,
            });
        }
        parts
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Node")
            .field("name", &self.name)
            .field("children", &self.children)
            .finish_non_exhaustive()
    }
}

/// The game's function. It takes the parameters as a column of one row.
type Build = Box<dyn Fn(&dyn AnyColumn, &Context<'_>) -> Result<Node, BoxError> + Send + Sync>;

/// A registered prefab.
pub(crate) struct Prefab {
    pub name: String,
    /// The id and Rust name of the type of its parameters.
    pub parameters: (TypeId, &'static str),
    /// Saves the parameters.
    pub codec: Box<dyn Codec>,
    pub(super) build: Build,
}

impl Prefab {
    /// Runs the game's function. `path` only serves to name the object in an error.
    pub fn build(
        &self,
        parameters: &dyn AnyColumn,
        path: Option<&Path>,
        context: &Context<'_>,
    ) -> Result<Node, Error> {
        (self.build)(parameters, context).map_err(|cause| Error::Prefab {
            subject: Subject::new(Role::Prefab, &self.name, path.cloned()),
            cause,
        })
    }
}

impl Instance {
    /// The prefab's name, registered or not.
    pub fn name<'a>(&'a self, registry: &'a Registry) -> &'a str {
        match self.prefab {
            Some(prefab) => &registry.prefabs()[prefab].name,
            // The parameters of an unknown prefab are carried as stored bytes, in a column that has its name.
            None => &self.parameters.rows::<CarriedValue>()[0].column.name,
        }
    }
}

impl Identity {
    /// The name of the prefab that built the object, if one did.
    pub fn prefab<'a>(&'a self, registry: &'a Registry) -> Option<&'a str> {
        self.origin.as_ref().map(|origin| origin.name(registry))
    }
}

/// Whether a difference between what a prefab built then and builds now can be put down to a patch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum PatchPolicy {
    /// It can: the prefab goes by its parameters alone, or the game has called `follow_patches` for it.
    Followed,
    /// It cannot: the prefab takes something from its context. That may be its assets, or it may be a clock or dice.
    HeldBack,
}

impl Registry {
    fn trust(&self, prefab: &Prefab, uses_context: bool) -> PatchPolicy {
        if !uses_context || self.choices().followed_prefabs.contains(&prefab.name) {
            PatchPolicy::Followed
        } else {
            PatchPolicy::HeldBack
        }
    }

    /// Hashes the saved components of an entity that a prefab has just built. A save tells by these which of them have
    /// changed since.
    pub(crate) fn as_built(&self, entity: EntityRef<'_>) -> AsBuilt {
        let registered = entity
            .component_types()
            .filter_map(|id| self.component_of(id));
        let hashes = registered.filter_map(|(at, component)| {
            let codec = component.storage.codec.as_ref()?;
            Some((
                at as u32,
                codec.hash(&*component.access.capture(entity)?, 0),
            ))
        });
        let mut components: Vec<_> = hashes.collect();
        // hecs' order of types is not that of the registry.
        components.sort_unstable();
        AsBuilt {
            builder: Builder::Prefab,
            components,
        }
    }
}

/// A scratch world in which entities are put together, so that the game's world sees each change in one step and
/// before that sees nothing.
#[derive(Default)]
pub(crate) struct ScratchWorld {
    pub world: World,
    /// The instances whose prefabs have run, by the path of their top object.
    built: AHashMap<PathKey, BuiltInstance>,
}

/// What a prefab built for one instance.
pub(crate) struct BuiltInstance {
    pub trust: PatchPolicy,
    /// Parents come before their children.
    pub paths: Vec<Path>,
    /// The entities in the scratch world that have not been taken yet, by path.
    untaken: AHashMap<PathKey, Entity>,
}

impl ScratchWorld {
    /// Returns an entity of the scratch world with the components that the object's prefab gives it. The prefab runs
    /// once for each instance, and each entity is handed out once.
    ///
    /// There is none if the object has no registered prefab, or the prefab no longer builds it.
    pub fn take_node(
        &mut self,
        registry: &Registry,
        identity: &Identity,
        context: &Context<'_>,
    ) -> Result<Option<Entity>, Error> {
        let Some(instance) = &identity.origin else {
            return Ok(None);
        };
        let Some(position) = instance.prefab else {
            return Ok(None);
        };
        let prefab = &registry.prefabs()[position];
        let built = match self.built.entry(instance.path.key()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(vacant) => {
                let build = || prefab.build(&*instance.parameters, Some(&instance.path), context);
                // A prefab that asks its context for anything may build something else each time. See `PatchPolicy`.
                let (node, uses_context) = context.watch(build);
                let mut paths = Vec::new();
                let mut untaken = AHashMap::default();
                for mut object in node?.flatten(instance.path.clone(), None) {
                    let entity = self.world.spawn(object.components.build());
                    untaken.insert(object.identity.path.key(), entity);
                    paths.push(object.identity.path);
                }
                let trust = registry.trust(prefab, uses_context);
                vacant.insert(BuiltInstance {
                    trust,
                    paths,
                    untaken,
                })
            }
        };
        Ok(built.untaken.remove(&identity.path.key()))
    }

    /// What the instance's prefab built. There is nothing until [`take_node`](Self::take_part) has been called for one
    /// of its objects.
    pub fn built(&self, instance: &Instance) -> Option<&BuiltInstance> {
        self.built.get(&instance.path.key())
    }
}
