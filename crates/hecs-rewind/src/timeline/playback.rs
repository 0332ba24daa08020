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
    /// The frame that the fraction belongs to. It lapses when the timeline is moved by other means.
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
        // Ten steps of 0.1 must make a whole frame.
        let offset = if (exact - exact.round()).abs() < 1e-9 {
            exact.round()
        } else {
            exact
        };
        let mut changes = timeline.seek_by_with(world, offset.floor() as i64, context)?;
        let fraction = offset - offset.floor();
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
        let (current, fraction) = (
            timeline.current().ok_or(Error::NothingRecorded)?,
            self.fraction(timeline),
        );
        let next = timeline
            .frame(current.number() + 1)
            .filter(|_| fraction > 0.0 && timeline.shares_entities(timeline.position + 1));
        let next = next.map_or(Ok(Vec::new()), |next| timeline.values_at::<T>(next))?;
        // Most entities are in the same place in both lists.
        let mut positions: Option<AHashMap<Entity, usize>> = None;
        let timeless: AHashSet<u64> = timeline
            .recorder
            .present
            .timeless
            .iter()
            .flat_map(|(_, handles)| handles)
            .copied()
            .collect();
        let values = timeline.values_at::<T>(current)?.into_iter().enumerate();
        let blended = values
            .filter(|(_, (entity, _))| !timeless.contains(&bits(*entity)))
            .map(|(at, (entity, from))| {
                let at = Some(at)
                    .filter(|&at| next.get(at).is_some_and(|next| next.0 == entity))
                    .or_else(|| {
                        positions
                            .get_or_insert_with(|| {
                                next.iter()
                                    .enumerate()
                                    .map(|(at, next)| (next.0, at))
                                    .collect()
                            })
                            .get(&entity)
                            .copied()
                    });
                (
                    entity,
                    blend(&from, at.map_or(&from, |at| &next[at].1), fraction as f32),
                )
            });
        Ok(blended.collect())
    }
}
