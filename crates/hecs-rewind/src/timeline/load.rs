//! Loads a save into a timeline: as a new history, with the history that the save holds, or as one more step.

use crate::identity::Root;
use std::panic::resume_unwind;

use ahash::AHashSet;
use hecs::{Entity, World};

use super::Timeline;
use super::record::Passage;
use crate::column::bits;
use crate::save::StoredHistory;
use crate::snapshot::restore::Scope;
use crate::snapshot::{Births, interrupted};
use crate::{Archive, Context, Error, Replay, Report};

/// What has become of a save's earlier frames.
#[derive(Default)]
pub(crate) struct Restoration {
    /// Why some are missing.
    pub loss: Option<String>,
    /// What was lost and left blank as objects were respawned for them.
    gaps: Report,
    /// The saved epoch of the last frame that was recorded, if its objects got their saved handles.
    last_epoch: Option<u64>,
    /// Whether the scene's root, if the world has one, has only come with one of the frames.
    owns_root: bool,
}

impl Restoration {
    /// A load keeps a root that it finds. That of an earlier frame would take the handle of another entity.
    fn drop_root_unless(&self, is_wanted: impl FnOnce() -> bool, world: &mut World) -> bool {
        let root = Root::find(world).filter(|_| self.owns_root && !is_wanted());
        root.is_some_and(|root| world.despawn(root).is_ok())
    }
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
        match StoredHistory::of(&self.registry, archive) {
            Some(StoredHistory {
                frames: Some(frames),
                loss,
            }) => self.load_history(world, archive, (frames, loss), context),
            history => {
                let report = self.load_world(world, archive, context)?;
                self.reset();
                self.record_with(world, context)?;
                Ok(Report {
                    lost_history: history.and_then(|it| it.loss),
                    ..report
                })
            }
        }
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
        self.recorder.survey.take(world);
        let passage = if self.was_cleared() {
            Passage::Clear
        } else {
            Passage::Load
        };
        let report = self.load_world(world, archive, context)?;
        self.record_after(passage, world, context)?;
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
    fn record_after(
        &mut self,
        passage: Passage,
        world: &mut World,
        context: &Context<'_>,
    ) -> Result<(), Error> {
        self.survey_for_record(world, context)?;
        self.add_frame(world, context, passage);
        Ok(())
    }

    /// Plays the earlier frames in the game's own world, which alone has its level and its unregistered components. The save
    /// itself is then loaded as any other.
    fn load_history(
        &mut self,
        world: &mut World,
        archive: &Archive<'_>,
        (mut frames, loss): (Replay, Option<String>),
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        world.flush();
        let foreseen = self.registry.try_load(world, archive, context)?;
        let earlier = frames.frames() - 1;
        let mut restoration = self.record_frames(world, &mut frames, earlier, context, &|_| ());
        self.is_torn = true;
        restoration.drop_root_unless(|| archive.has_root(), world);
        let mut report = self.load_world(world, archive, context)?;
        self.is_torn = false;
        let is_unbroken = report.moved.is_empty()
            && restoration
                .last_epoch
                .is_some_and(|it| frames.epoch_of(earlier).is_ok_and(|own| own == it));
        self.record_after(
            if is_unbroken {
                Passage::Play
            } else {
                Passage::Load
            },
            world,
            context,
        )?;

        // The game is told what became of the world that it had, and not of the frame before.
        let stayed: AHashSet<Entity> = report.matched.iter().map(|it| it.entity).collect();
        report.lost.extend(
            restoration
                .gaps
                .lost
                .drain(..)
                .filter(|it| stayed.contains(&it.entity)),
        );
        report.blank.extend(
            restoration
                .gaps
                .blank
                .drain(..)
                .filter(|it| it.entity.is_some_and(|it| stayed.contains(&it))),
        );
        report.orphaned.extend(
            restoration
                .gaps
                .orphaned
                .iter()
                .filter(|it| self.scene.parent(world, **it).is_none()),
        );
        if report.moved == foreseen.moved {
            (report.matched, report.respawned, report.removed) =
                (foreseen.matched, foreseen.respawned, foreseen.removed);
        }
        Ok(Report {
            restored_frames: self.ring.frames.len() as usize - 1,
            lost_history: restoration.loss.or(loss),
            ..report
        })
    }

    /// Starts a new history with those of the first `count` frames that it has room for, and that come after the last one
    /// which cannot be loaded. `mend` gets the world before each is recorded.
    pub(crate) fn record_frames(
        &mut self,
        world: &mut World,
        frames: &mut Replay,
        count: usize,
        context: &Context<'_>,
        mend: &dyn Fn(&mut World),
    ) -> Restoration {
        let mut restoration = Restoration {
            owns_root: Root::find(world).is_none(),
            ..Restoration::default()
        };
        self.reset();
        let first = frames.frames().saturating_sub(self.capacity.frames.max(1));
        for frame in first..count {
            if let Err(error) =
                self.record_frame(world, (frames, frame), context, mend, &mut restoration)
            {
                restoration.loss = Some(format!(
                    "{} frames were dropped: {error}",
                    frame + 1 - first
                ));
                restoration.last_epoch = None;
                self.reset();
            }
        }
        restoration
    }

    fn record_frame(
        &mut self,
        world: &mut World,
        (frames, frame): (&mut Replay, usize),
        context: &Context<'_>,
        mend: &dyn Fn(&mut World),
        restoration: &mut Restoration,
    ) -> Result<(), Error> {
        let epoch_before = frames.epoch();
        // If the game's code panics, no save may be made of a frame of the past.
        self.is_torn = true;
        let mut report = frames.show(world, frame, context)?;
        if !report.exact && restoration.drop_root_unless(|| frames.has_root(frame), world) {
            frames.forget_shown();
            report = frames.show(world, frame, context)?;
        }
        self.is_torn = false;
        mend(world);
        let is_unbroken = frames.epoch() == epoch_before
            && (report.moved.is_empty() && restoration.last_epoch.is_some()
                || !self.reuses_a_handle(&report));
        self.record_after(
            if is_unbroken {
                Passage::Play
            } else {
                Passage::Load
            },
            world,
            context,
        )?;
        restoration.last_epoch = report.moved.is_empty().then(|| frames.epoch());
        restoration.gaps.lost.append(&mut report.lost);
        restoration.gaps.blank.append(&mut report.blank);
        restoration.gaps.orphaned.append(&mut report.orphaned);
        Ok(())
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
