//! Saves a run with the frames of its current level, and brings them back.
//!
//! A frame is a plain save of the world, which knows nothing of the run. So the run is resumed first. The frames are then
//! shown in its world, one after another, and each is given back what the campaign knows of its objects.

use hecs::{Entity, World};
use hecs_rewind_format::replay::Reader;

use super::bookkeeping::{Bookkeeping, is_as_saved};
use super::{Campaign, CampaignError, Resumed};
use crate::identity::Identity;
use crate::save::{HistoryLoader, HistoryStart, StoredHistory};
use crate::{Archive, BoxError, Context, Error, Save, Timeline};

impl Campaign {
    /// Like [`save`](Self::save), with up to so many of the timeline's frames before its current one, as for
    /// [`Timeline::save_history`]. If the world has changed since that frame, it is recorded first.
    ///
    /// The example of [`resume_history`](Self::resume_history) uses it.
    ///
    /// # Errors
    /// As for [`save`](Self::save).
    pub fn save_history(
        &self,
        world: &mut World,
        timeline: &mut Timeline,
        frames: usize,
        context: &Context<'_>,
    ) -> Result<Save, CampaignError> {
        let mut save = self.save(world, context)?;
        timeline.record_if_changed(world, context)?;
        // A conversion that uses the context cannot run on a worker, so the frames are then encoded now.
        let needs_context =
            self.registry.converts_any() && timeline.save_with(context)?.needs_context();
        timeline.add_history(&mut save, frames, needs_context.then_some(context));
        Ok(save)
    }

    /// Like [`resume`](Self::resume), and starts the timeline with the frames that [`save_history`](Self::save_history) stored.
    ///
    /// If a patch has changed what a loaded level builds, they are dropped, and the report's
    /// [`lost_history`](crate::Report::lost_history) says so. Changed types are migrated.
    ///
    /// ```
    /// use hecs_rewind::campaign::Campaign;
    /// use hecs_rewind::{Archive, BoxError, Capacity, Context, Registry, Scene, Timeline};
    ///
    /// let registry = Registry::builder().component::<u32>("turn").build()?;
    /// let (scene, mut world, context) = (Scene::new(&registry), hecs::World::new(), Context::new());
    /// let (mut campaign, mut timeline) = (Campaign::new(&registry), Timeline::new(&registry, Capacity::frames(60)));
    /// campaign.enter(&mut world, "Village", &context, |_| Ok(()))?;
    /// let clock = scene.spawn(&mut world, None, "Clock", (0_u32,))?;
    /// for turn in 0..5_u32 {
    ///     world.insert_one(clock, turn)?;
    ///     timeline.record(&mut world);
    /// }
    /// let bytes = campaign.save_history(&mut world, &mut timeline, 60, &context)?.to_bytes()?;
    ///
    /// let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(60)));
    /// Campaign::resume_history(&mut timeline, &mut world, &Archive::open(&bytes)?, &context, |_, _| Ok(()))?;
    /// timeline.seek_by(&mut world, -3)?;
    /// assert_eq!(*world.get::<&u32>(clock)?, 1);
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    /// As for [`resume`](Self::resume).
    pub fn resume_history(
        timeline: &mut Timeline,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
        build: impl FnMut(&str, &mut World) -> Result<(), BoxError>,
    ) -> Result<(Self, Resumed), CampaignError> {
        let (campaign, mut resumed) =
            Self::resume(&timeline.registry().clone(), world, archive, context, build)?;
        timeline.reset();
        let mut loss = None;
        if let Some(history) = StoredHistory::of(archive) {
            loss = match history.frames {
                Some(frames) if is_as_saved(&resumed) => campaign
                    .restore_frames(timeline, world, frames, context)
                    .unwrap_or_else(|error| Some(error.to_string()))
                    .or(history.loss),
                Some(_) => {
                    Some("the level is not as it was when its frames were recorded".to_owned())
                }
                None => history.loss,
            };
        }
        // With no frames restored, the resumed world is the first.
        if timeline.current().is_none() {
            timeline.record_with(world, context)?;
        }
        let kept = timeline.kept().ok_or(Error::NothingRecorded)?;
        resumed.report.restored_frames = (kept.end().number() - kept.start().number()) as usize;
        resumed.report.lost_history = resumed.report.lost_history.take().or(loss);
        Ok((campaign, resumed))
    }

    /// Records the saved frames into the empty timeline, and leaves the world as it was resumed. Returns why some
    /// frames are missing, if any are.
    fn restore_frames(
        &self,
        timeline: &mut Timeline,
        world: &mut World,
        frames: Reader,
        context: &Context<'_>,
    ) -> Result<Option<String>, Error> {
        let Some(bookkeeping) = Bookkeeping::of(self, world) else {
            return Ok(None);
        };
        // The run is not loaded a second time, so every object with a path must outlast the frames that lack it.
        let protected = world
            .query_mut::<Entity>()
            .with::<&Identity>()
            .into_iter()
            .collect();
        // The caller has checked that the world is exact, and a campaign's world always has a root.
        let start = HistoryStart {
            protected,
            has_saved_handles: true,
            had_root: true,
        };
        let mut loader = HistoryLoader::begin(&self.registry, frames, world, start, context)?;
        let restoration = timeline.record_frames(world, &mut loader, context, &|world| {
            bookkeeping.apply_to_frame(world)
        });

        // The entities that stepped aside are back, but with old values. The last frame is the present.
        loader.show(world, loader.frames() - 1, context)?;
        bookkeeping.apply_to_frame(world);
        bookkeeping.restore_identities(world);
        timeline.record_after(restoration.continuity, world, context)?;
        Ok(restoration.loss)
    }
}
