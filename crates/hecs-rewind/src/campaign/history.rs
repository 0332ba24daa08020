//! Saves a run with the frames of its current level, and brings them back.
//!
//! A frame is a plain save of the world, which knows nothing of the run. So the run is resumed first. The frames are then
//! shown in its world, one after another, and each is given back what the campaign knows of its objects.

use hecs::{Entity, World};
use hecs_rewind_format::replay::Reader;

use super::bookkeeping::{Bookkeeping, is_as_saved};
use super::{Campaign, CampaignError, Resumed};
use crate::identity::Identity;
use crate::save::{HistoryLoader, StoredHistory};
use crate::{Archive, BoxError, Context, Error, Save, Timeline};

impl Campaign {
    /// Like [`save`](Self::save), with up to so many of the timeline's frames before its current one, as for
    /// [`Timeline::save_history`]. If the world has changed since that frame, it is recorded first.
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
        let history = StoredHistory::of(archive);
        let (frames, mut loss) = history.map_or((None, None), |it| (it.frames, it.loss));
        match frames {
            Some(frames) if is_as_saved(&resumed) => {
                loss = campaign
                    .restore_frames(timeline, world, frames, context)
                    .or(loss)
            }
            Some(_) => {
                loss = Some("the level is not as it was when its frames were recorded".to_owned())
            }
            None => {}
        }
        if timeline.current().is_none() {
            timeline.record_with(world, context)?;
        }
        let kept = timeline.kept().ok_or(Error::NothingRecorded)?;
        resumed.report.restored_frames = (kept.end().number() - kept.start().number()) as usize;
        resumed.report.lost_history = resumed.report.lost_history.take().or(loss);
        Ok((campaign, resumed))
    }

    /// Leaves the world as it was resumed. Returns why some frames are missing, if any are.
    fn restore_frames(
        &self,
        timeline: &mut Timeline,
        world: &mut World,
        frames: Reader,
        context: &Context<'_>,
    ) -> Option<String> {
        let bookkeeping = Bookkeeping::of(self, world)?;
        let named = world
            .query_mut::<Entity>()
            .with::<&Identity>()
            .into_iter()
            .collect();
        let restored = HistoryLoader::begin(
            (&self.registry, frames),
            world,
            (named, true),
            true,
            context,
        )
        .and_then(|mut visit| {
            let restoration = timeline.record_frames(world, &mut visit, context, &|world| {
                bookkeeping.give_to(world)
            });
            visit.show(world, visit.frames() - 1, context)?;
            bookkeeping.give_to(world);
            bookkeeping.restore_identities(world);
            timeline
                .record_after(restoration.continuity, world, context)
                .map(|()| restoration.loss)
        });
        restored.unwrap_or_else(|error| Some(error.to_string()))
    }
}
