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

/// Promises that an entity's components do not change, so that a record or a seek need not read them.
///
/// It needs no registration, and rewinds and saves as any marker does. A still entity may be despawned, and may gain and
/// lose components. To change a value, its parent included, remove the marker, and put it back after the next record.
/// Clear a world that has such entities through [`Timeline::clear_world`](crate::Timeline::clear_world).
///
/// Each record audits a slice of the still entities, and all in about 256 records. A change that it finds is recorded from
/// then on, and reported by [`Timeline::take_broken_promises`](crate::Timeline::take_broken_promises). Until then,
/// history and the timeline's saves have the old value, and a seek may leave the new one.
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
