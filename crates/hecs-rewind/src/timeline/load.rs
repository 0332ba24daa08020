//! Loads a save into a timeline: as a new history, with the history that the save holds, or as one more step.

use std::panic::resume_unwind;

use hecs::World;
use hecs_rewind_format::replay::Reader;

use super::Timeline;
use super::record::Continuity;
use crate::column::bits;
use crate::identity::Root;
use crate::save::{HistoryLoader, StoredHistory};
use crate::snapshot::restore::Scope;
use crate::snapshot::{Births, interrupted};
use crate::{Archive, Context, Error, Report};

/// What has become of a save's earlier frames.
pub(crate) struct Restoration {
    /// Why some are missing.
    pub loss: Option<String>,
    /// How the save's own frame follows from the last of them, if it has its saved handles.
    pub continuity: Continuity,
}

impl Timeline {
    /// Makes the world what it was when the save was made, and starts a new history with that as its newest frame. Earlier
    /// frames come from the save, if it [has any](Self::save_history).
    ///
    /// # Errors
    /// As for [`Registry::load_with`](crate::Registry::load_with).
    pub fn load(&mut self, world: &mut World, archive: &Archive<'_>) -> Result<Report, Error> {
        self.load_with(world, archive, &Context::new())
    }

    /// Like [`load`](Self::load), with the resources and whatever prefabs, conversions and hooks need.
    ///
    /// # Errors
    /// As for [`Registry::load_with`](crate::Registry::load_with).
    pub fn load_with(
        &mut self,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        self.registry
            .check_resources(context, false, |storage| storage.rewound)?;
        let had_root = Root::find(world).is_some();
        let mut report = self.load_world(world, archive, context)?;
        self.reset();
        let (frames, mut loss) =
            StoredHistory::of(archive).map_or((None, None), |it| (it.frames, it.loss));
        let mut continuity = Continuity::Play;
        if let Some(frames) = frames {
            let restoration =
                self.restore_history(world, (archive, frames), had_root, &mut report, context)?;
            (continuity, loss) = (restoration.continuity, restoration.loss.or(loss));
        }
        self.record_after(continuity, world, context)?;
        Ok(Report {
            restored_frames: self.ring.frames.len() as usize - 1,
            lost_history: loss,
            ..report
        })
    }

    /// Like [`load_with`](Self::load_with), but the history goes on, and the loaded world is its next frame. So a seek can undo
    /// a quick load. The save's own history is not used.
    ///
    /// Providers, and what is registered `without_rewind`, stay as they were loaded. A seek across the load keeps the
    /// entities that have the same handle and path on both sides, and respawns the others.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Capacity, Context, Registry, Timeline};
    ///
    /// let registry = Registry::builder().component::<u32>("gold").build()?;
    /// let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(60)));
    /// let purse = world.spawn((1_u32,));
    /// let bytes = registry.save(&mut world)?.to_bytes()?;
    /// world.insert_one(purse, 900_u32)?;
    /// timeline.record(&mut world);
    ///
    /// timeline.load_as_step(&mut world, &Archive::open(&bytes)?, &Context::new())?;
    /// timeline.seek_by(&mut world, -1)?;
    /// assert_eq!(*world.get::<&u32>(purse)?, 900);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Registry::load_with`](crate::Registry::load_with).
    pub fn load_as_step(
        &mut self,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        self.registry
            .check_resources(context, false, |storage| storage.rewound)?;
        self.recorder.scan.take(world);
        let continuity = if self.was_cleared() {
            Continuity::Clear
        } else {
            Continuity::Load
        };
        let report = self.load_world(world, archive, context)?;
        self.record_after(continuity, world, context)?;
        Ok(report)
    }

    fn load_world(
        &mut self,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        let loaded = interrupted::attempt(|| self.registry.load_with(world, archive, context));
        loaded.unwrap_or_else(|panic| {
            // A save would join the old frame to providers that are loaded already.
            self.is_torn |= interrupted::needs(world) == Some(Scope::Load);
            resume_unwind(panic)
        })
    }

    /// Records a world that the library has changed, and so knows more of than a survey shows.
    pub(crate) fn record_after(
        &mut self,
        continuity: Continuity,
        world: &mut World,
        context: &Context<'_>,
    ) -> Result<(), Error> {
        self.scan_for_record(world, context)?;
        self.add_frame(world, context, continuity);
        Ok(())
    }

    /// The save has just been loaded, with this report. It is loaded once more at the end, as a frame is not shown with its
    /// providers or with all that a patch to a prefab brings.
    fn restore_history(
        &mut self,
        world: &mut World,
        (archive, frames): (&Archive<'_>, Reader),
        had_root: bool,
        report: &mut Report,
        context: &Context<'_>,
    ) -> Result<Restoration, Error> {
        let placed = report
            .matched
            .iter()
            .chain(&report.added)
            .map(|it| it.entity)
            .collect();
        let mut visit = match HistoryLoader::begin(
            (&self.registry, frames),
            world,
            (placed, report.moved.is_empty()),
            had_root,
            context,
        ) {
            Ok(visit) => visit,
            Err(error) => {
                return Ok(Restoration {
                    loss: Some(error.to_string()),
                    continuity: Continuity::Play,
                });
            }
        };
        let mut restoration = self.record_frames(world, &mut visit, context, &|_| ());
        let again = self.load_world(world, archive, context)?;
        if !again.moved.is_empty() {
            restoration.continuity = Continuity::Load;
        }
        if again.moved != report.moved {
            (
                report.moved,
                report.respawned,
                report.unresolved,
                report.lost,
                report.blank,
            ) = (
                again.moved,
                again.respawned,
                again.unresolved,
                again.lost,
                again.blank,
            );
        }
        Ok(restoration)
    }

    /// Records those of the earlier frames that the empty timeline has room for, and that come after the last one which cannot
    /// be loaded. `mend` gets the world before each is recorded. It ends with the present's entities in the world.
    pub(crate) fn record_frames(
        &mut self,
        world: &mut World,
        visit: &mut HistoryLoader,
        context: &Context<'_>,
        mend: &dyn Fn(&mut World),
    ) -> Restoration {
        // These frames are not played.
        let streams = std::mem::take(&mut self.streams);
        let (first, last) = (
            visit.frames().saturating_sub(self.capacity.frames.max(1)),
            visit.frames() - 1,
        );
        let (mut restoration, mut had_saved_handles) = (
            Restoration {
                loss: None,
                continuity: Continuity::Load,
            },
            false,
        );
        for frame in first..=last {
            let epoch = visit.epoch;
            // If the game's code panics, no save may be made of a frame of the past.
            self.is_torn = true;
            let shown = visit.show(world, frame, context);
            self.is_torn = false;
            let recorded = shown.and_then(|report| {
                let has_saved_handles = report.moved.is_empty();
                let are_both_as_saved =
                    std::mem::replace(&mut had_saved_handles, has_saved_handles)
                        && has_saved_handles;
                let is_unbroken = visit.epoch == epoch
                    && (are_both_as_saved || frame < last && !self.reuses_a_handle(&report));
                restoration.continuity = if is_unbroken {
                    Continuity::Play
                } else {
                    Continuity::Load
                };
                mend(world);
                if frame < last {
                    self.record_after(restoration.continuity, world, context)
                } else {
                    Ok(())
                }
            });
            if let Err(error) = recorded {
                restoration.loss = Some(format!(
                    "{} frames were dropped: {error}",
                    frame + 1 - first
                ));
                self.reset();
            }
        }
        visit.bring_back(world, context);
        self.streams = streams;
        restoration
    }

    /// An object that cannot have its saved handle may be given one that another has had.
    fn reuses_a_handle(&self, report: &Report) -> bool {
        let births = Births::of(&self.recorder.snapshot);
        report
            .respawned
            .iter()
            .any(|it| births.includes(bits(it.entity)))
    }
}
