//! Puts the kept frames into a save. The game's thread only shares them; they are encoded along with the save.

use ahash::AHashMap;

use super::Timeline;
use crate::save::FrameState;
use crate::{Context, Error, Save};

impl Timeline {
    /// Like [`save_with`](Self::save_with), with the kept frames up to the current one, so that the player can rewind
    /// or undo past a load.
    ///
    /// [`load`](Self::load) brings back as many frames as the capacity holds, and
    /// [`Report::restored_frames`](crate::Report::restored_frames) counts them. A campaign uses
    /// [`Campaign::save_history`](crate::campaign::Campaign::save_history) and
    /// [`resume_history`](crate::campaign::Campaign::resume_history), for the frames of its current level.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Capacity, Context, Registry, Timeline};
    ///
    /// let registry = Registry::builder().component::<u32>("turn").build()?;
    /// let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(60)));
    /// let board = world.spawn(());
    /// for turn in 0..5_u32 {
    ///     world.insert_one(board, turn)?;
    ///     timeline.record(&mut world);
    /// }
    /// let bytes = timeline.save_history(&Context::new())?.to_bytes()?;
    ///
    /// let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(60)));
    /// timeline.load(&mut world, &Archive::open(&bytes)?)?;
    /// timeline.seek_by(&mut world, -3)?;
    /// assert_eq!(*world.get::<&u32>(board)?, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Rules
    ///
    /// - **Time.** This call only shares the frames. They are encoded when the save is, which slots do on their worker.
    ///   But if a conversion or an asset's key needs the context, they are encoded within this call. Encoding takes
    ///   about a save for each frame, and loading about a load for each, with the hooks running each time. In a large
    ///   world, save a few seconds with [`save_recent_history`](Self::save_recent_history).
    /// - **Patches.** Each frame is loaded as a save is, with the game's [updates](crate::updates) and today's level. A
    ///   frame that cannot be loaded is dropped with all before it, and
    ///   [`Report::lost_history`](crate::Report::lost_history) says why. The save itself loads all the same. A campaign
    ///   drops its history if a patch has changed a loaded level.
    /// - **What is not stored.** Events, branches, checkpoints, frames after the current one, and whatever rewinds and
    ///   is not saved. Frames are numbered from 0 again. History that would take a save past half of its
    ///   [`Limits`](crate::Limits) is left out and reported.
    ///
    /// # Errors
    /// As for [`save_with`](Self::save_with). An earlier frame that cannot be saved is no error: the history then
    /// starts after it, and [`Report::lost_history`](crate::Report::lost_history) will say why.
    pub fn save_history(&self, context: &Context<'_>) -> Result<Save, Error> {
        self.save_recent_history(usize::MAX, context)
    }

    /// Like [`save_history`](Self::save_history), with at most so many frames before the current one.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Capacity, Context, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// for _ in 0..60 {
    ///     timeline.record(&mut world);
    /// }
    /// let bytes = timeline.save_recent_history(10, &Context::new())?.to_bytes()?;
    /// timeline.load(&mut world, &Archive::open(&bytes)?)?;
    /// assert_eq!(timeline.current().map(|frame| frame.number()), Some(10));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`save_history`](Self::save_history).
    pub fn save_recent_history(&self, frames: usize, context: &Context<'_>) -> Result<Save, Error> {
        let mut save = self.save_with(context)?;
        let needs_context = save.needs_context();
        self.add_history(&mut save, frames, needs_context.then_some(context));
        Ok(save)
    }

    /// Gives `save` the current frame and up to `frames` before it. There must be a current frame. With a context they
    /// are encoded now, and otherwise when the save is.
    pub(crate) fn add_history(
        &self,
        save: &mut Save,
        frames: usize,
        context: Option<&Context<'_>>,
    ) {
        let last = self.position;
        let first = last
            .saturating_sub(frames as u64)
            .max(self.ring.frames.oldest());
        // The save may be encoded on another thread while play goes on, so the closure owns all that it reads.
        let kept = self.ring.frames.slice(first, last);
        let history = self.ring.deltas_between(first, last);
        let survivors_by_epoch: AHashMap<_, _> = kept
            .epochs()
            .map(|epoch| (epoch, self.ring.survivors(epoch, kept.epoch(last))))
            .collect();
        let registry = self.registry.clone();
        let newest = self.recorder.snapshot.share();
        let now = self.recorder.present.duplicate();

        let visit_all = move |visit: &mut dyn FnMut(FrameState<'_>)| {
            let mut snapshot = newest.empty();
            snapshot.copy_from(&newest);
            // The first walk goes all the way back, and each later one goes one frame forward.
            let mut from = last;
            for number in first..=last {
                history.walk(from, number, |deltas, direction| {
                    snapshot.apply(deltas, direction, None)
                });
                from = number;
                let epoch = kept.epoch(number);
                let present = &now.as_of(&registry, &snapshot, &|handle| {
                    survivors_by_epoch[&epoch].include(handle)
                });
                visit(FrameState {
                    snapshot: &snapshot,
                    present,
                    epoch,
                });
            }
        };
        save.set_history(Box::new(visit_all), context);
    }
}
