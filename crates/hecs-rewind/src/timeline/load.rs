//! Loads a save into a timeline: as a new history, with the history that the save holds, or as one more step.

use crate::save::HistoryStart;
use std::panic::resume_unwind;

use hecs::World;
use hecs_rewind_format::replay::Reader;

use super::Timeline;
use super::continuity::Continuity;
use crate::column::bits;
use crate::identity::Root;
use crate::save::{HistoryLoader, StoredHistory};
use crate::snapshot::restore::Scope;
use crate::snapshot::{Births, interrupted};
use crate::{Archive, Context, Error, Report};

/// The result of recording a save's earlier frames. The caller reports the loss, and records the save's own frame.
pub(crate) struct RestoredHistory {
    /// Why some frames are missing, if any are.
    pub loss: Option<String>,
    /// How the save's own frame follows from the last earlier one, provided that it is loaded under its saved handles.
    pub continuity: Continuity,
}

impl Timeline {
    /// Makes the world what it was when the save was made, and starts a new history with that as its newest frame.
    /// Earlier frames come from the save, if it [has any](Self::save_history).
    ///
    /// See [`save`](Self::save) for an example.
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
        // The load may bring a scene's root, so this must be asked before it.
        let had_root = Root::find(world).is_some();
        let mut report = self.load_world(world, archive, context)?;
        self.reset();
        let (frames, mut loss) = StoredHistory::of(archive)
            .map_or((None, None), |history| (history.frames, history.loss));
        let mut continuity = Continuity::Play;
        if let Some(frames) = frames {
            let restored =
                self.restore_history(world, archive, frames, had_root, &mut report, context)?;
            continuity = restored.continuity;
            loss = restored.loss.or(loss);
        }
        self.record_after(continuity, world, context)?;
        Ok(Report {
            restored_frames: self.ring.frames.len() as usize - 1,
            lost_history: loss,
            ..report
        })
    }

    /// Like [`load_with`](Self::load_with), but the history goes on, and the loaded world is its next frame. So a seek
    /// can undo a quick load. The save's own history is not used.
    ///
    /// Providers, and what is registered `without_rewind`, stay as they were loaded. A seek across the load keeps the
    /// entities that have the same handle and path on both sides, and respawns the others.
    ///
    /// A [campaign](crate::campaign) has no such load: its loads always start a new history.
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
        // A clear since the last record must be looked for now, before the load changes the world.
        let scanned = self.recorder.scan.take(world);
        let continuity = if self.was_cleared(&scanned) {
            Continuity::Clear
        } else {
            Continuity::Load
        };
        let report = self.load_world(world, archive, context)?;
        self.record_after(continuity, world, context)?;
        Ok(report)
    }

    /// Loads the save into the world, and records nothing. A panic that leaves the world half loaded tears the history.
    fn load_world(
        &mut self,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        let loaded = interrupted::attempt(|| self.registry.load_with(world, archive, context));
        loaded.unwrap_or_else(|panic| {
            // Otherwise a later save would combine the old frame with providers that are already loaded.
            self.is_torn |= interrupted::needs(world) == Some(Scope::Load);
            resume_unwind(panic)
        })
    }

    /// Records a world that the library has just changed. The caller gives the continuity, as a scan cannot detect a
    /// load.
    pub(crate) fn record_after(
        &mut self,
        continuity: Continuity,
        world: &mut World,
        context: &Context<'_>,
    ) -> Result<(), Error> {
        let (mut world, _) = self.scan_for_record(world, context)?;
        self.add_frame(&mut world, context, continuity);
        Ok(())
    }

    /// Records the earlier frames of a save that has just been loaded with this `report`, and then loads the save
    /// again.
    ///
    /// The second load is needed because showing a frame leaves out the providers, and some of what a patched prefab
    /// brings. `had_root` is whether the world had a scene before the first load.
    fn restore_history(
        &mut self,
        world: &mut World,
        archive: &Archive<'_>,
        frames: Reader,
        had_root: bool,
        report: &mut Report,
        context: &Context<'_>,
    ) -> Result<RestoredHistory, Error> {
        // No load can make the level's objects again, so the loader must keep them through frames that lack them.
        let placed = report
            .matched
            .iter()
            .chain(&report.added)
            .map(|entry| entry.entity)
            .collect();
        let start = HistoryStart {
            protected: placed,
            has_saved_handles: report.moved.is_empty(),
            had_root,
        };
        let mut loader = match HistoryLoader::begin(&self.registry, frames, world, start, context) {
            Ok(loader) => loader,
            // The save itself has loaded, so a history that cannot be shown is only reported.
            Err(error) => {
                return Ok(RestoredHistory {
                    loss: Some(error.to_string()),
                    continuity: Continuity::Play,
                });
            }
        };
        let mut restored = self.record_frames(world, &mut loader, context, &|_| ());
        let second_report = self.load_world(world, archive, context)?;
        if !second_report.moved.is_empty() {
            restored.continuity = Continuity::Load;
        }
        // The report must name the handles that the entities have in the end.
        if second_report.moved != report.moved {
            report.moved = second_report.moved;
            report.respawned = second_report.respawned;
            report.unresolved = second_report.unresolved;
            report.lost = second_report.lost;
            report.blank = second_report.blank;
        }
        Ok(restored)
    }

    /// Shows a save's frames in the world one by one, and records all but the last, which is the save's own.
    ///
    /// The timeline must be empty. It skips the frames that it has no room for, and drops those before a frame that
    /// cannot be loaded. `mend` gets the world after each frame is shown. In the end the world has the save's entities
    /// again, and a load must follow to give them their values.
    pub(crate) fn record_frames(
        &mut self,
        world: &mut World,
        loader: &mut HistoryLoader,
        context: &Context<'_>,
        mend: &dyn Fn(&mut World),
    ) -> RestoredHistory {
        // The player never sees these frames, so the flight recorders do not get them.
        let streams = std::mem::take(&mut self.streams);
        let first = loader.frames().saturating_sub(self.capacity.frames.max(1));
        let last = loader.frames() - 1;
        let mut restored = RestoredHistory {
            loss: None,
            continuity: Continuity::Load,
        };
        let mut had_saved_handles = false;
        for frame in first..=last {
            let epoch_before = loader.epoch();
            // If the game's code panics, no save may be made of a frame of the past.
            self.is_torn = true;
            let shown = loader.show(world, frame, context);
            self.is_torn = false;
            let recorded = shown.and_then(|report| {
                let has_saved_handles = report.moved.is_empty();
                let are_both_as_saved = had_saved_handles && has_saved_handles;
                had_saved_handles = has_saved_handles;
                // The step counts as play only if no handle can have changed its meaning. The last frame will be
                // loaded once more, so for that one only the saved handles are certain.
                let keeps_handles = loader.epoch() == epoch_before
                    && (are_both_as_saved || frame < last && !self.reuses_a_handle(&report));
                restored.continuity = if keeps_handles {
                    Continuity::Play
                } else {
                    Continuity::Load
                };
                mend(world);
                if frame < last {
                    self.record_after(restored.continuity, world, context)
                } else {
                    Ok(())
                }
            });
            if let Err(error) = recorded {
                restored.loss = Some(format!(
                    "{} frames were dropped: {error}",
                    frame + 1 - first
                ));
                // A history has no gaps, so it starts again after this frame.
                self.reset();
            }
        }
        loader.bring_back(world, context);
        self.streams = streams;
        restored
    }

    /// Whether a respawned object got a handle that was already given out by the current frame. That can happen to an
    /// object that cannot have its saved handle.
    fn reuses_a_handle(&self, report: &Report) -> bool {
        let births = Births::of(&self.recorder.snapshot);
        report
            .respawned
            .iter()
            .any(|entry| births.includes(bits(entry.entity)))
    }
}
