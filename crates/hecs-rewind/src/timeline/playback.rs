//! Slow motion and fast forward: a position between two frames, on top of `seek_by` and `values_at`.

use ahash::{AHashMap, AHashSet};
use hecs::{Component, Entity, World};

use super::Timeline;
use crate::column::bits;
use crate::{Changes, Context, End, Error, Frame};

/// Moves through a timeline at any speed, and gives values between frames for drawing.
///
/// The world is always at a whole frame, so nothing that is interpolated can be recorded.
///
/// ```
/// use hecs_rewind::{Capacity, Playback, Registry, Timeline};
///
/// let mut timeline = Timeline::new(&Registry::builder().component::<f32>("x").build()?, Capacity::frames(60));
/// let mut world = hecs::World::new();
/// let ball = world.spawn((0.0_f32,));
/// timeline.record(&mut world);
/// world.insert_one(ball, 8.0_f32)?;
/// timeline.record(&mut world);
///
/// let mut playback = Playback::new();
/// playback.advance(&mut timeline, &mut world, -0.25)?;
/// let drawn = playback.interpolate(&timeline, |from: &f32, to, t| from + (to - from) * t)?;
/// assert_eq!(drawn, [(ball, 6.0)]);
/// assert_eq!(*world.get::<&f32>(ball)?, 0.0);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Playback {
    /// A frame, and how far the playback is past it. It counts only while that is the timeline's current frame.
    position: Option<(Frame, f64)>,
}

impl Playback {
    /// A playback that starts from wherever the timeline is.
    pub fn new() -> Self {
        Self::default()
    }

    /// How far the playback is from the current frame towards the next: at least 0, and below 1.
    pub fn fraction(&self, timeline: &Timeline) -> f64 {
        self.position
            .filter(|(frame, _)| timeline.current() == Some(*frame))
            .map_or(0.0, |(_, fraction)| fraction)
    }

    /// Moves by a number of frames, which is negative to rewind, and seeks to the frame at or before the new position.
    ///
    /// It stops at either end of the history and says so in [`Changes::stopped_at`]. NaN counts as 0.
    ///
    /// # Errors
    /// As for [`Timeline::seek_by`].
    pub fn advance(
        &mut self,
        timeline: &mut Timeline,
        world: &mut World,
        frames: f64,
    ) -> Result<Changes, Error> {
        self.advance_with(timeline, world, frames, &Context::new())
    }

    /// Like [`advance`](Self::advance), with the resources and whatever prefabs and hooks need.
    ///
    /// # Errors
    /// As for [`Timeline::seek_by`].
    pub fn advance_with(
        &mut self,
        timeline: &mut Timeline,
        world: &mut World,
        frames: f64,
        context: &Context<'_>,
    ) -> Result<Changes, Error> {
        let exact = self.fraction(timeline) + if frames.is_nan() { 0.0 } else { frames };
        // Snap away rounding errors, so that ten steps of 0.1 make a whole frame.
        let offset = if (exact - exact.round()).abs() < 1e-9 {
            exact.round()
        } else {
            exact
        };
        let mut changes = timeline.seek_by_with(world, offset.floor() as i64, context)?;
        let fraction = offset - offset.floor();
        // The seek itself was not stopped, but there is no next frame to be on the way to.
        if fraction > 0.0 && timeline.frame(changes.frame.number() + 1).is_none() {
            changes.stopped_at.get_or_insert(End::Newest);
        }
        self.position = changes
            .stopped_at
            .is_none()
            .then_some((changes.frame, fraction));
        Ok(changes)
    }

    /// Blends each entity's component in the current frame with that in the next, by the [`fraction`](Self::fraction).
    ///
    /// For an entity that has none in the next frame, `blend` gets the current value twice. Timeless entities are left
    /// out; draw those from the world.
    ///
    /// # Errors
    /// As for [`Timeline::value_at`].
    pub fn interpolate<T: Component, R>(
        &self,
        timeline: &Timeline,
        mut blend: impl FnMut(&T, &T, f32) -> R,
    ) -> Result<Vec<(Entity, R)>, Error> {
        let current = timeline.current().ok_or(Error::NothingRecorded)?;
        let fraction = self.fraction(timeline);
        // Across a clear or a load, an equal handle does not show that two values belong to one entity.
        let next_frame = timeline
            .frame(current.number() + 1)
            .filter(|_| fraction > 0.0 && timeline.is_in_current_epoch(timeline.position + 1));
        let next_values = match next_frame {
            Some(frame) => timeline.values_at::<T>(frame)?,
            None => Vec::new(),
        };
        let timeless: AHashSet<u64> = timeline
            .recorder
            .present
            .timeless
            .iter()
            .flat_map(|(_, handles)| handles)
            .copied()
            .collect();

        // Most entities are at the same index in both lists, so the map is built only once one is not.
        let mut indices: Option<AHashMap<Entity, usize>> = None;
        let mut index_in_next = |entity: Entity, guess: usize| {
            if next_values
                .get(guess)
                .is_some_and(|(other, _)| *other == entity)
            {
                return Some(guess);
            }
            let indices = indices.get_or_insert_with(|| {
                let entities = next_values.iter().map(|(entity, _)| *entity);
                entities.zip(0..).collect()
            });
            indices.get(&entity).copied()
        };
        let values = timeline.values_at::<T>(current)?.into_iter().enumerate();
        let blended = values
            .filter(|(_, (entity, _))| !timeless.contains(&bits(*entity)))
            .map(|(index, (entity, from))| {
                let to = index_in_next(entity, index).map_or(&from, |at| &next_values[at].1);
                (entity, blend(&from, to, fraction as f32))
            });
        Ok(blended.collect())
    }
}
