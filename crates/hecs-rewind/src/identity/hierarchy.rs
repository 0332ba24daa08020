//! The components for names and parents, and the accessors that let a game use its own in their place.

use std::any::{TypeId, type_name};
use std::ops::Deref;
use std::sync::Arc;

use hecs::{Component, Entity, EntityBuilder, EntityRef, World};
use serde::{Deserialize, Serialize};

use crate::Rewind;

/// An object's name. Its path takes the name that it was born with, and does not follow a later change.
///
/// ```
/// use hecs_rewind::{Name, Registry, Scene};
///
/// let (scene, mut world) = (Scene::new(&Registry::builder().build()?), hecs::World::new());
/// let door = scene.spawn(&mut world, None, "Door", ())?;
/// assert_eq!(*world.get::<&Name>(door)?, Name::new("Door"));
///
/// world.insert_one(door, Name::new("Broken door"))?;
/// assert_eq!(scene.path(&world, door).unwrap().to_string(), "/0.Door");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Rewind)]
#[serde(transparent)]
pub struct Name(Arc<str>);

impl Name {
    /// Any text is a name.
    pub fn new(name: &str) -> Self {
        Self(name.into())
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// An object's current parent. Only [`Scene`](crate::Scene) makes one, and so can find children without a search. Do
/// not move one from entity to entity.
///
/// ```
/// use hecs_rewind::{Parent, Registry, Scene};
///
/// let (scene, mut world) = (Scene::new(&Registry::builder().build()?), hecs::World::new());
/// let cart = scene.spawn(&mut world, None, "Cart", ())?;
/// let wheel = scene.spawn(&mut world, Some(cart), "Wheel", ())?;
/// assert_eq!(world.get::<&Parent>(wheel)?.entity(), cart);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Parent(Entity);

impl Parent {
    /// The parent's handle, which is dead if the parent was despawned by itself.
    pub fn entity(&self) -> Entity {
        self.0
    }
}

/// What is recorded and saved in place of a [`Parent`]. `Parent` itself is not `Clone`, since a game could then give an
/// entity a parent that the index does not know of.
#[derive(Clone, Serialize, Deserialize, Rewind)]
#[serde(transparent)]
pub(crate) struct ParentLink(Entity);

impl ParentLink {
    pub fn of(parent: &Parent) -> Self {
        Self(parent.0)
    }

    pub fn to_parent(&self) -> Parent {
        Parent(self.0)
    }
}

/// The parent that a seek or load took from a timeless entity. If that object returns, it is the parent again.
#[derive(Clone, Rewind)]
pub(crate) struct Detached(pub Entity);

impl Detached {
    /// Removes the component, so that the old parent is not given back if it returns.
    pub fn forget(world: &mut World, child: Entity) {
        if world.satisfies::<&Self>(child) {
            _ = world.remove_one::<Self>(child);
        }
    }
}

/// Reads a name or a parent from an entity, whichever component holds it.
type Read<T> = Box<dyn Fn(EntityRef<'_>) -> Option<T> + Send + Sync>;
/// Adds the component for a name or a parent to a builder.
type Write<T> = Box<dyn Fn(&mut EntityBuilder, &T) + Send + Sync>;

/// Reads and writes the component that holds names: [`Name`], or the one that the game has chosen. The registry has
/// one.
pub(crate) struct Names {
    /// The component's type and Rust name.
    pub component: (TypeId, &'static str),
    pub read: Read<Arc<str>>,
    /// Whether an entity has a name and no path.
    pub any_lacks_path: fn(&World) -> bool,
    /// Leaves a component that the builder already has, since it may hold more than the name.
    pub write: Write<Arc<str>>,
}

impl Names {
    pub fn new<N: Component>(
        read: impl Fn(&N) -> Arc<str> + Send + Sync + 'static,
        make: impl Fn(&Arc<str>) -> N + Send + Sync + 'static,
    ) -> Self {
        Self {
            component: (TypeId::of::<N>(), type_name::<N>()),
            any_lacks_path: super::Identity::any_lacks_one::<N>,
            read: Box::new(move |entity| entity.get::<&N>().map(|name| read(&name))),
            write: Box::new(move |builder, name| {
                if !builder.has::<N>() {
                    builder.add(make(name));
                }
            }),
        }
    }
}

impl Default for Names {
    fn default() -> Self {
        Self::new(|name: &Name| name.0.clone(), |name| Name(name.clone()))
    }
}

/// Reads and writes the component that holds parents: [`Parent`], or the one that the game has chosen. The registry has
/// one.
pub(crate) struct Parents {
    /// The component's type and Rust name.
    pub component: (TypeId, &'static str),
    pub read: Read<Entity>,
    pub write: Write<Entity>,
    pub remove: fn(&mut World, Entity),
}

impl Parents {
    pub fn new<P: Component>(read: fn(&P) -> Option<Entity>, make: fn(Entity) -> P) -> Self {
        Self {
            component: (TypeId::of::<P>(), type_name::<P>()),
            read: Box::new(move |entity| read(&*entity.get::<&P>()?)),
            write: Box::new(move |builder, parent| _ = builder.add(make(*parent))),
            remove: |world, entity| _ = world.remove_one::<P>(entity),
        }
    }

    /// Whether the component is the library's [`Parent`]. Only then does every new parent go through the scene, so that
    /// the index can list children.
    pub fn are_ours(&self) -> bool {
        self.component.0 == TypeId::of::<Parent>()
    }

    /// The parent that `child` names, alive or not.
    pub fn of(&self, world: &World, child: Entity) -> Option<Entity> {
        (self.read)(world.entity(child).ok()?)
    }
}

impl Default for Parents {
    fn default() -> Self {
        Self::new(|parent: &Parent| Some(parent.0), Parent)
    }
}
