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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Rewind)]
pub struct Traveller;

/// The stay of the loaded level that an object belongs to.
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

    /// The number means nothing in another process.
    fn digest(&self, _: &mut crate::rewind::Digest) {}
}

/// A placed object's lasting identity, such as an editor's id.
///
/// A load matches keys ahead of paths, so an object that has one can be renamed, moved and reordered freely, and what
/// was born under it follows. Keys must be unique in a level.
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
