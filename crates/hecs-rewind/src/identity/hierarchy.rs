//! Where names and parents come from: the library's components, or a game's own.

use std::any::{TypeId, type_name};
use std::ops::Deref;
use std::sync::Arc;

use hecs::{Component, Entity, EntityBuilder, EntityRef, World};
use serde::{Deserialize, Serialize};

use crate::Rewind;

/// An object's name. Its path takes the name that it was born with, and does not follow a later change.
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
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Parent(Entity);

/// What is recorded of a [`Parent`], which must not be `Clone`.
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

impl Parent {
    /// The parent's handle, which is dead if the parent was despawned by itself.
    pub fn entity(&self) -> Entity {
        self.0
    }
}

/// The parent that a seek or load took from a timeless entity. If that object returns, it is the parent again.
#[derive(Clone, Rewind)]
pub(crate) struct Detached(pub Entity);

impl Detached {
    pub fn forget(world: &mut World, child: Entity) {
        if world.satisfies::<&Self>(child) {
            _ = world.remove_one::<Self>(child);
        }
    }
}

type Read<T> = Box<dyn Fn(EntityRef<'_>) -> Option<T> + Send + Sync>;
type Write<T> = Box<dyn Fn(&mut EntityBuilder, &T) + Send + Sync>;

pub(crate) struct Names {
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

pub(crate) struct Parents {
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

    /// Whether every change of parent goes through the library.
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
