//! The components that give entities names, parents and paths.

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
pub(crate) use index::{Index, IndexCache};
pub(crate) use markers::LevelTag;
pub use markers::{AlwaysSaved, Key, Still, Timeless, Traveller};
pub(crate) use observer::Observer;
pub(crate) use targets::Targets;

use crate::column::Column;
use crate::rewind::{Differences, Digest, Rewind};
use crate::{__saved_as_itself, frame};

/// Who an entity is, whatever its handle.
#[derive(Clone)]
pub(crate) struct Identity {
    pub path: Path,
    pub placement: Placement,
    pub origin: Option<Arc<Instance>>,
    pub as_built: Option<Arc<AsBuilt>>,
    /// Numbers for the children that are born under this entity.
    pub counters: Counters,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Placement {
    Spawned,
    /// Built by this world's level, at this position in its baseline.
    Placed(u32),
    /// Placed by a level that this world knows only from a save.
    Inherited,
}

/// One use of a prefab, shared by all the objects that it made.
pub(crate) struct Instance {
    /// The position in the registry. Without one, the parameters are a [`CarriedValue`].
    pub prefab: Option<usize>,
    /// The path of the top object.
    pub path: Path,
    /// One row.
    pub parameters: Box<dyn Column>,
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
        const PATH_SEGMENT: usize = 80;
        let instance = self
            .origin
            .as_ref()
            .filter(|instance| instance.path == self.path);
        PATH_SEGMENT
            + self.counters.bytes_of_a_change()
            + self.as_built.as_deref().map_or(0, AsBuilt::bytes)
            + instance.map_or(0, |it| size_of::<Instance>() + it.parameters.bytes())
    }

    fn visit_entities(&self, visit: &mut dyn FnMut(Entity)) {
        self.origin
            .iter()
            .for_each(|instance| instance.parameters.visit_entities(0, visit));
    }

    fn map_entities(&mut self, map: &mut dyn FnMut(Entity) -> Entity) {
        let mut changes = false;
        self.visit_entities(&mut |entity| changes |= map(entity) != entity);
        if let Some(instance) = self.origin.as_mut().filter(|_| changes) {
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
    /// Differs between any two scenes.
    pub token: u64,
    /// Numbers for the objects that are born with no parent.
    pub counters: Counters,
    /// The scene module's record of the level.
    pub level: Option<Arc<dyn Any + Send + Sync>>,
    /// The paths behind handles that a load could not resolve.
    pub remembered: Option<Arc<BTreeMap<Entity, Path>>>,
    /// The id of the last such handle that was made up.
    pub last_tombstone: u32,
    /// What the paths of objects with no parent start with.
    pub prefix: Option<Path>,
    pub era: Option<EraMark>,
    pub observer: Option<Arc<dyn Observer>>,
    pub unknown_data: UnknownData,
    pub index: IndexCache,
    pub targets: Targets,
}

impl Root {
    pub fn new() -> Self {
        let (counters, level, remembered, prefix, era, observer, unknown_data, index, targets) =
            Default::default();
        Self {
            token: frame::unique(),
            counters,
            level,
            remembered,
            last_tombstone: u32::MAX,
            prefix,
            era,
            observer,
            unknown_data,
            index,
            targets,
        }
    }

    pub fn find(world: &World) -> Option<Entity> {
        world.query::<Entity>().with::<&Self>().iter().next()
    }

    /// Undoes a game's marking of the root as timeless, as in a loop over all entities. No save could hold its level.
    pub fn keep_in_time(world: &mut World) {
        let root = world
            .query_mut::<Entity>()
            .with::<(&Self, &Timeless)>()
            .into_iter()
            .next();
        root.inspect(|&root| _ = world.remove_one::<Timeless>(root));
    }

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
            && (self.last_tombstone, &self.era) == (other.last_tombstone, &other.era)
            && same_arc(&self.observer, &other.observer)
            && self.unknown_data.same(&other.unknown_data)
    }

    fn map_entities(&mut self, map: &mut dyn FnMut(Entity) -> Entity) {
        self.unknown_data.map_entities(map);
    }

    fn heap_bytes(&self) -> usize {
        let observer = self.observer.as_ref();
        self.counters.bytes_of_a_change() + observer.map_or(0, |it| it.bytes_of_a_change())
    }

    fn restore(&mut self, from: &Self) {
        *self = Self {
            index: std::mem::take(&mut self.index),
            ..from.clone()
        };
    }

    fn digest(&self, out: &mut Digest) {
        self.counters.digest(out);
    }
}
