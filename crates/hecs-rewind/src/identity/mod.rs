//! The components that give entities names, parents and paths, and the library's other components.
//!
//! An object with a path has an [`Identity`]. What belongs to a scene as a whole is in a [`Root`], on an entity of its
//! own. Both are recorded like any component, so they rewind. `scene`, `save` and `campaign` fill them in.
//!
//! This module uses `rewind`, `column` and `frame`. It reads the game's world, and changes it only to remove a parent
//! or one of the library's markers. Of the game's code it runs the accessors for names and parents, and the `Rewind`
//! impls of prefab parameters. It does no I/O.

mod as_built;
mod carried;
mod counters;
mod era;
mod hierarchy;
mod index;
mod markers;
mod observer;
mod targets;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use hecs::{Entity, World};
use hecs_rewind_format::Path;

pub(crate) use as_built::{AsBuilt, Builder};
pub(crate) use carried::{Carried, CarriedColumn, CarriedValue, UnknownData};
pub(crate) use counters::Counters;
pub(crate) use era::{Era, EraMark};
pub(crate) use hierarchy::{Detached, Names, ParentLink, Parents};
pub use hierarchy::{Name, Parent};
pub(crate) use index::{IndexCache, SceneIndex};
pub use markers::{AlwaysSaved, Key, Still, Timeless, Traveller};
pub(crate) use markers::{LevelTag, Unsaved};
pub(crate) use observer::Observer;
pub(crate) use targets::OutsideTargetPaths;

use crate::column::AnyColumn;
use crate::rewind::{Differences, Digest, Rewind};
use crate::{__saved_as_itself, frame};

/// Says which object an entity is, whatever its handle. The scene gives one to each object that needs a path, and a
/// load matches objects by it.
#[derive(Clone)]
pub(crate) struct Identity {
    /// Where it was born. It does not follow a new parent or name.
    pub path: Path,
    pub placement: Placement,
    /// The use of a prefab that built it, if any did.
    pub origin: Option<Arc<Instance>>,
    /// Set if a prefab built it, or if it has left the level that did.
    pub as_built: Option<Arc<AsBuilt>>,
    /// Numbers for the children that are born under this entity.
    pub counters: Counters,
}

/// Whether an object is part of a level, or appeared during play.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    /// Made during play, or not yet marked as placed.
    Spawned,
    /// Built by this world's level, at this position in its baseline.
    Placed(u32),
    /// Placed by a level that this world knows only from a save.
    Inherited,
}

/// One use of a prefab, shared by all the objects that it made.
pub(crate) struct Instance {
    /// The prefab's position in the registry. If this build does not know the prefab it is `None`, and the parameters
    /// are a [`CarriedValue`].
    pub prefab: Option<usize>,
    /// The path of the top object.
    pub path: Path,
    /// What the prefab was called with, as a column of one row.
    pub parameters: Box<dyn AnyColumn>,
}

impl Identity {
    /// Whether an entity has a `T` and no identity. hecs remembers which archetypes could, so this visits few.
    pub fn any_lacks_one<T: hecs::Component>(world: &World) -> bool {
        world
            .query::<()>()
            .with::<&T>()
            .without::<&Self>()
            .iter()
            .next()
            .is_some()
    }

    /// The identity of a spawned object that has had no children.
    pub fn new(path: Path, origin: Option<Arc<Instance>>) -> Self {
        Self {
            path,
            placement: Placement::Spawned,
            origin,
            as_built: None,
            counters: Counters::default(),
        }
    }
}

/// Whether both are `None`, or both point to one allocation.
pub(crate) fn same_arc<T: ?Sized>(a: &Option<Arc<T>>, b: &Option<Arc<T>>) -> bool {
    a.as_ref().map(|a| Arc::as_ptr(a).addr()) == b.as_ref().map(|b| Arc::as_ptr(b).addr())
}

impl Rewind for Identity {
    __saved_as_itself!();

    #[inline]
    fn same(&self, other: &Self) -> bool {
        self.path == other.path
            && self.placement == other.placement
            && same_arc(&self.origin, &other.origin)
            && same_arc(&self.as_built, &other.as_built)
            && self.counters.same(&other.counters)
    }

    /// The path and the instance are shared, but the history is what keeps them once the object is gone.
    fn heap_bytes(&self) -> usize {
        const PATH_SEGMENT_BYTES: usize = 80;
        // All objects of an instance share it, so only the top one counts it.
        let instance = self
            .origin
            .as_ref()
            .filter(|instance| instance.path == self.path);
        PATH_SEGMENT_BYTES
            + self.counters.unshared_bytes()
            + self.as_built.as_deref().map_or(0, AsBuilt::bytes)
            + instance.map_or(0, |instance| {
                size_of::<Instance>() + instance.parameters.bytes()
            })
    }

    fn visit_entities(&self, visit: &mut dyn FnMut(Entity)) {
        if let Some(instance) = &self.origin {
            instance.parameters.visit_entities(0, visit);
        }
    }

    fn map_entities(&mut self, map: &mut dyn FnMut(Entity) -> Entity) {
        // The instance is shared with other objects and with history, so it is copied, and only if a handle differs.
        let mut any_differs = false;
        self.visit_entities(&mut |entity| any_differs |= map(entity) != entity);
        if any_differs && let Some(instance) = &mut self.origin {
            let mut parameters = instance.parameters.duplicate();
            parameters.map_entities(&mut |_, entity| map(entity));
            *instance = Arc::new(Instance {
                prefab: instance.prefab,
                path: instance.path.clone(),
                parameters,
            });
        }
    }

    fn digest(&self, out: &mut Digest) {
        out.bytes(&self.path.key().to_bytes());
        self.counters.digest(out);
    }

    fn differences(&self, other: &Self, out: &mut Differences) {
        if self.path != other.path {
            out.within("path", Differences::here);
        }
        out.within("counters", |out| {
            out.compare(&self.counters, &other.counters, Counters::digest)
        });
    }
}

/// The state of a scene that belongs to no object. It lives on an entity of its own, so that it rewinds, and goes
/// when the world is cleared.
#[derive(Clone)]
pub(crate) struct Root {
    /// Differs between any two scenes. A timeline compares it to tell whether the world was cleared.
    pub token: u64,
    /// Numbers for the objects that are born with no parent.
    pub counters: Counters,
    /// A `scene::Level`. It is held as `Any`, because `scene` comes after this module.
    pub level: Option<Arc<dyn Any + Send + Sync>>,
    /// The path that each tombstone stands for, where that is known. A *tombstone* is a handle that is never live. A
    /// load or a campaign puts one into each reference whose target is not in the world.
    pub remembered: Option<Arc<BTreeMap<Entity, Path>>>,
    /// The id of the newest tombstone. They count down from `u32::MAX`.
    pub last_tombstone: u32,
    /// What the paths of objects with no parent start with. A campaign sets it in the scratch worlds in which a level
    /// is built or a traveller is edited.
    pub prefix: Option<Path>,
    /// Set while the world is a campaign's.
    pub era: Option<EraMark>,
    /// Set while a campaign has a level loaded.
    pub observer: Option<Arc<dyn Observer>>,
    pub unknown_data: UnknownData,
    pub index: IndexCache,
    pub targets: OutsideTargetPaths,
}

impl Root {
    pub fn new() -> Self {
        Self {
            token: frame::unique(),
            counters: Counters::default(),
            level: None,
            remembered: None,
            last_tombstone: u32::MAX,
            prefix: None,
            era: None,
            observer: None,
            unknown_data: UnknownData::default(),
            index: IndexCache::default(),
            targets: OutsideTargetPaths::default(),
        }
    }

    /// The entity that holds the world's root, if it has one.
    pub fn find(world: &World) -> Option<Entity> {
        world.query::<Entity>().with::<&Self>().iter().next()
    }

    /// Removes [`Timeless`] from the root, which a game can add by mistake in a loop over all entities. A timeless root
    /// would be left out of saves, and its level with it.
    pub fn remove_timeless_marker(world: &mut World) {
        let root = world
            .query_mut::<Entity>()
            .with::<(&Self, &Timeless)>()
            .into_iter()
            .next();
        if let Some(root) = root {
            _ = world.remove_one::<Timeless>(root);
        }
    }

    /// Borrows the world's root, if it has one.
    pub fn of(world: &World) -> Option<hecs::Ref<'_, Self>> {
        world.get::<&Self>(Self::find(world)?).ok()
    }
}

impl Rewind for Root {
    __saved_as_itself!();

    fn same(&self, other: &Self) -> bool {
        self.token == other.token
            && self.counters.same(&other.counters)
            && same_arc(&self.level, &other.level)
            && same_arc(&self.remembered, &other.remembered)
            && self.last_tombstone == other.last_tombstone
            && self.era == other.era
            && same_arc(&self.observer, &other.observer)
            && self.unknown_data.same(&other.unknown_data)
    }

    fn map_entities(&mut self, map: &mut dyn FnMut(Entity) -> Entity) {
        self.unknown_data.map_entities(map);
    }

    fn heap_bytes(&self) -> usize {
        let observer = self.observer.as_ref();
        self.counters.unshared_bytes() + observer.map_or(0, |observer| observer.unshared_bytes())
    }

    fn restore(&mut self, from: &Self) {
        // The index belongs to this world and not to the frame, and a clone of it would be empty.
        *self = Self {
            index: std::mem::take(&mut self.index),
            ..from.clone()
        };
    }

    fn digest(&self, out: &mut Digest) {
        self.counters.digest(out);
    }
}
