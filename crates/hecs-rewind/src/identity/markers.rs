//! Small components that tell the library how to treat an entity.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::Rewind;

/// Takes an entity out of time: a camera, a menu, a puzzle piece that ignores the rewind.
///
/// A seek neither changes nor removes it, and it is not saved unless it is also [`AlwaysSaved`]. The marker can be
/// inserted and removed during play.
///
/// ```
/// use hecs_rewind::{Capacity, Registry, Timeless, Timeline};
///
/// let mut world = hecs::World::new();
/// let mut timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(60));
/// let start = timeline.record(&mut world);
/// let camera = world.spawn((Timeless,));
/// timeline.seek(&mut world, start)?;
/// assert!(world.contains(camera));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Special cases
///
/// - **Gaining or losing the marker.** An entity that is timeless now is never touched. One that was timeless in the
///   target frame has no values there, and is left as it is. If it has since been despawned, it does not come back for
///   such a frame.
/// - **A shared id.** If a revived entity needs the id of a timeless one, or the frame had already used up its handle,
///   the timeless one gets a new handle. Registered references follow, and [`Changes::moved`](crate::Changes::moved)
///   lists both handles so that the game can update the handles that it holds.
/// - **Orphans.** If a seek or load removes the parent of a timeless entity, the entity loses its parent component and
///   is listed in `orphaned`. It is attached again if that object returns, unless the game has set its parent since.
/// - **A shared path.** A named timeless entity that is spawned in the past can get the path of an object in the kept
///   future. If the game then seeks forward, [`Scene::find`](crate::Scene::find) gives one of the two.
///
/// # References from outside
///
/// A handle in a timeless entity, or in a type that a seek or load leaves alone, is dead while its target is gone. It
/// lives again if that very object returns, and never comes to mean another. For that the library rewrites the handle,
/// so the type that holds it must be registered, if only with `Rule::unsaved().without_rewind()`. A handle in a
/// provider or in a game's own variable is not guarded, and nor is one that the game keeps across its own
/// `world.clear()`.
///
/// | After | The target is the same object if |
/// |---|---|
/// | A seek | The frame comes from the same play. What a replay spawns anew is another object, even with the same handle and name. |
/// | A load | It has the same path. If it was dead before the load, a record or save must have seen it alive and referred to. |
/// | A load, for an entity with no path | It has the same handle, unless the two have no component in common. That is a guess, which [`Report::assumed`](crate::Report::assumed) lists. Once a seek or load has taken such a target away, no load brings it back. |
///
/// If a resource that a seek or load leaves alone holds a handle, lend it mutably. Otherwise it cannot be rewritten,
/// and [`Changes::stale`](crate::Changes::stale) or [`Report::stale`](crate::Report::stale) names it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Rewind)]
pub struct Timeless;

/// Has an entity saved and loaded like any other, even while it is [`Timeless`].
///
/// ```
/// use hecs_rewind::{AlwaysSaved, Archive, Registry, Timeless};
///
/// let (registry, mut world) = (Registry::builder().component::<u32>("deaths").build()?, hecs::World::new());
/// world.spawn((3_u32, Timeless, AlwaysSaved));
/// let bytes = registry.save(&mut world)?.to_bytes()?;
///
/// let mut later = hecs::World::new();
/// registry.load(&mut later, &Archive::open(&bytes)?)?;
/// assert_eq!(later.query_mut::<&u32>().into_iter().next(), Some(&3));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Rewind)]
pub struct AlwaysSaved;

/// Promises that an entity's components keep their values, so that a record or a seek need not read them.
///
/// An archetype that has the marker is compared only in a frame in which its rows change. The marker needs no
/// registration. It rewinds and is saved like any other, and it is part of the checksum. A patch may add it to placed
/// objects.
///
/// ```
/// use hecs_rewind::{Capacity, Registry, Timeline, hints::Still};
///
/// let registry = Registry::builder().component::<f32>("height").build()?;
/// let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(60)));
/// let rock = world.spawn((2.0_f32, Still));
/// timeline.record(&mut world);
///
/// *world.get::<&mut f32>(rock)? = 3.0;
/// timeline.record(&mut world);
/// assert_eq!(timeline.take_broken_promises()[0].entity, rock);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Changing a still entity
///
/// | To | Do |
/// |---|---|
/// | Spawn or despawn a still entity, or give or take a component | Nothing special. The whole archetype is compared in that frame. |
/// | Change a value, or the parent | Remove the marker, and put it back after the next record. |
/// | Clear the world | Call [`Timeline::clear_world`](crate::Timeline::clear_world). After putting another `World` in its place, call [`Timeline::reset`](crate::Timeline::reset). |
///
/// # The audit
///
/// Each record audits a 256th of the still entities, and at least 32. A change that it finds is recorded from that
/// frame on, and [`Timeline::take_broken_promises`](crate::Timeline::take_broken_promises) names the entity and the
/// component. Log those, and assert in a test that there are none.
///
/// Until the audit finds a change, history, checksums and [`Timeline::save`](crate::Timeline::save) have the old value,
/// and a seek may leave the new one. [`Registry::save`](crate::Registry::save) always reads everything.
///
/// # Cost
///
/// A still entity is not free. Its handle is read in each record and seek, since nothing else shows that it was
/// replaced. If it has a path, that is compared too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Rewind)]
pub struct Still;

/// Marks an object that goes from level to level, with all that is below it.
///
/// Put it on what a level or a prefab builds, or call [`Campaign::enlist`](crate::campaign::Campaign::enlist). A
/// campaign makes a [`Timeless`] traveller [`AlwaysSaved`].
///
/// The example of the [`campaign`](crate::campaign) module has one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Rewind)]
pub struct Traveller;

/// Says which of a campaign's loaded levels an object belongs to. Only the tag of its topmost ancestor counts.
///
/// A level gets a new number each time it is entered, so a tag from an earlier visit matches no level.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct LevelTag(pub u64);

impl LevelTag {
    /// For an object that belongs to no level, and stays through every change.
    pub const OF_THE_RUN: Self = Self(u64::MAX);
}

impl Rewind for LevelTag {
    crate::__saved_as_itself!();

    fn same(&self, other: &Self) -> bool {
        self == other
    }

    /// The number means nothing in another process, so it is left out of checksums.
    fn digest(&self, _: &mut crate::rewind::Digest) {}
}

/// A placed object's lasting identity, such as an editor's id.
///
/// A load matches keys ahead of paths, so an object that has one can be renamed, moved and reordered freely, and what
/// was born under it follows. Keys must be unique in a level.
///
/// ```
/// use hecs_rewind::{Archive, Key, Registry, Scene};
///
/// let registry = Registry::builder().component::<u32>("gold").build()?;
/// let scene = Scene::new(&registry);
/// let build = |name: &str| {
///     let mut world = hecs::World::new();
///     let chest = scene.spawn(&mut world, None, name, (Key::new("chest-7"), 50_u32))?;
///     scene.mark_placed(&mut world, "vault");
///     Ok::<_, hecs_rewind::Error>((world, chest))
/// };
/// let (mut world, chest) = build("Chest")?;
/// *world.get::<&mut u32>(chest)? = 0;
/// let bytes = registry.save(&mut world)?.to_bytes()?;
///
/// let (mut patched, coffer) = build("Coffer")?;
/// registry.load(&mut patched, &Archive::open(&bytes)?)?;
/// assert_eq!(*patched.get::<&u32>(coffer)?, 0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Rewind)]
#[serde(transparent)]
pub struct Key(Arc<str>);

impl Key {
    /// Any text is a key.
    pub fn new(key: &str) -> Self {
        Self(key.into())
    }
}

impl Deref for Key {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A query for the entities that no save holds.
pub(crate) type Unsaved<'a> = hecs::Without<&'a Timeless, &'a AlwaysSaved>;
