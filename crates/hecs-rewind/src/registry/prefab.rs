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
use crate::column::Column;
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

/// One node of a tree, numbered.
pub(crate) struct Part {
    pub identity: Identity,
    pub components: EntityBuilder,
    /// The position of an earlier part.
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

    /// The tree in depth-first order, with this node at `path`.
    pub(crate) fn into_parts(self, path: Path, origin: Option<&Arc<Instance>>) -> Vec<Part> {
        let mut parts = Vec::new();
        let mut pending = vec![(self, path, None)];
        while let Some((node, path, parent)) = pending.pop() {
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
            pending[first..].reverse();
            let identity = Identity {
                counters,
                ..Identity::new(path, origin.cloned())
            };
            parts.push(Part {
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

type Build = Box<dyn Fn(&dyn Column, &Context<'_>) -> Result<Node, BoxError> + Send + Sync>;

pub(crate) struct Prefab {
    pub name: String,
    pub parameters: (TypeId, &'static str),
    pub codec: Box<dyn Codec>,
    pub(super) build: Build,
}

impl Prefab {
    /// `path` is for the error's sake.
    pub fn build(
        &self,
        parameters: &dyn Column,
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
            None => &self.parameters.rows::<CarriedValue>()[0].column.name,
        }
    }
}

impl Identity {
    pub fn prefab<'a>(&'a self, registry: &'a Registry) -> Option<&'a str> {
        self.origin.as_ref().map(|origin| origin.name(registry))
    }
}

/// Whether a difference between what a prefab built then and builds now can be put down to a patch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trust {
    /// It goes by its parameters alone, or the game has vouched for it.
    Followed,
    /// It takes something from its context. That may be its assets, or it may be a clock or dice.
    HeldBack,
}

impl Registry {
    fn trust(&self, prefab: &Prefab, uses_context: bool) -> Trust {
        if !uses_context || self.choices().followed_prefabs.contains(&prefab.name) {
            Trust::Followed
        } else {
            Trust::HeldBack
        }
    }

    /// Notes the saved components of an entity that a prefab has just built.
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
    /// By the path of the instance.
    built: AHashMap<PathKey, Built>,
}

/// What a prefab built for one instance.
pub(crate) struct Built {
    pub trust: Trust,
    /// Parents come before their children.
    pub paths: Vec<Path>,
    /// The parts that have not been taken.
    parts: AHashMap<PathKey, Entity>,
}

impl ScratchWorld {
    /// An entity of the stage with the components that the object's prefab gives it, if it has a prefab and the
    /// prefab still builds it.
    pub fn take_part(
        &mut self,
        registry: &Registry,
        identity: &Identity,
        context: &Context<'_>,
    ) -> Result<Option<Entity>, Error> {
        let Some((instance, prefab)) = identity
            .origin
            .as_ref()
            .and_then(|it| Some((it, &registry.prefabs()[it.prefab?])))
        else {
            return Ok(None);
        };
        let built = match self.built.entry(instance.path.key()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(vacant) => {
                let build = || prefab.build(&*instance.parameters, Some(&instance.path), context);
                let (node, uses_context) = context.watch(build);
                let (mut paths, mut parts) = (Vec::new(), AHashMap::default());
                for mut part in node?.into_parts(instance.path.clone(), None) {
                    let entity = self.world.spawn(part.components.build());
                    parts.insert(part.identity.path.key(), entity);
                    paths.push(part.identity.path);
                }
                let trust = registry.trust(prefab, uses_context);
                vacant.insert(Built {
                    trust,
                    paths,
                    parts,
                })
            }
        };
        Ok(built.parts.remove(&identity.path.key()))
    }

    /// Nothing unless a part of the instance has been asked for.
    pub fn built(&self, instance: &Instance) -> Option<&Built> {
        self.built.get(&instance.path.key())
    }
}
