//! Records the current frame again, in the place of what it held.
//!
//! A delta never changes. So an amend takes the frame off the line, and records a new one after the frame before it.

use std::sync::Arc;

use hecs::World;

use super::Timeline;
use super::continuity::Continuity;
use super::ring::CutFrames;
use crate::snapshot::{ColumnCache, WorldEvents};
use crate::{Context, Error, Frame};

impl Timeline {
    /// Records the current frame again, so that what has changed since is part of the same step. Use it for a drag in
    /// an editor, or for the effects that follow a turn.
    ///
    /// The result has the same number, and the old [`Frame`] is no longer kept. Later frames go as for a
    /// [`record`](Self::record); if they become a branch, the old frame goes with them. Its events stay with the new
    /// one.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().component::<u8>("x").build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// let knob = world.spawn((0_u8,));
    /// timeline.record(&mut world);
    /// timeline.record(&mut world);
    /// for x in 1..9_u8 {
    ///     world.insert_one(knob, x)?;
    ///     timeline.amend(&mut world)?;
    /// }
    /// timeline.seek_by(&mut world, -1)?;
    /// assert_eq!(*world.get::<&u8>(knob)?, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`amend_with`](Self::amend_with).
    pub fn amend(&mut self, world: &mut World) -> Result<Frame, Error> {
        self.amend_with(world, &Context::new())
    }

    /// Like [`amend`](Self::amend), with the registered resources.
    ///
    /// # Errors
    /// [`Error::NothingRecorded`] if there is no frame, [`Error::LevelChanged`] if it is from before a change of
    /// levels, and any error of [`record_with`](Self::record_with).
    pub fn amend_with(&mut self, world: &mut World, context: &Context<'_>) -> Result<Frame, Error> {
        let old = self.current().ok_or(Error::NothingRecorded)?;
        // This comes first, since `scan_for_record` would answer a change of levels by dropping the frame.
        self.scan_same_level(world)?;
        let (mut world, mut continuity) = self.scan_for_record(world, context)?;
        let number = old.number();
        let has_earlier = number > self.ring.frames.oldest();
        if has_earlier && continuity == Continuity::Play {
            // The new delta starts from the frame before, so it crosses any clear or load that the old one crossed.
            continuity = self.continuity_into(number);
        }

        self.is_torn = true;
        self.revivals.amending(old);
        self.take_off_line(old);

        let paths_before = continuity.paths_before(&self.recorder.snapshot);
        // The snapshot has been moved away from the world, so even `Still` entities must be compared.
        let since = WorldEvents {
            is_off_frame: true,
            ..self.since(continuity)
        };
        let delta = self
            .recorder
            .update(&self.registry, &mut world, context, since);
        let frame = self.push(
            has_earlier.then(|| Arc::new(delta)).as_ref(),
            continuity.transition(paths_before, &self.recorder.snapshot),
        );
        // The pending events were emitted for the next frame. They are recorded as that one's, and then renumbered.
        self.events.recorded(number + 1);
        self.events.amended(number);
        // The flight recorders hold the old frame, to which the new delta does not apply.
        self.finish_record(&world, context, None);
        Ok(frame)
    }

    /// What happened between a frame of the line and the one before it, which must be kept too.
    fn continuity_into(&self, number: u64) -> Continuity {
        let survivors = self.ring.survivors(
            self.ring.frames.epoch(number - 1),
            self.ring.frames.epoch(number),
        );
        if survivors.are_all() {
            Continuity::Play
        } else if survivors.are_none() {
            Continuity::Clear
        } else {
            Continuity::Load
        }
    }

    /// Takes the current frame and all later ones off the line, and moves the snapshot to the frame before, if that is
    /// kept. The current frame's events stay in the log.
    fn take_off_line(&mut self, current: Frame) {
        let number = current.number();
        // The old frame is worth a branch only if other frames follow from it.
        let has_successors = number < self.ring.frames.newest() || self.ring.is_a_fork(current);
        let cut_frames = if self.events.keeps_branches && has_successors {
            CutFrames::KeepAsBranch
        } else {
            CutFrames::Drop
        };

        // The frame's own events are held aside, so that they do not go to a branch with it.
        let mut own_events = self.events.split_off_from(number);
        self.events.append(own_events.split_off_after(number));

        let snapshot = &mut self.recorder.snapshot;
        if number > self.ring.frames.oldest() {
            self.ring.travel(snapshot, number, number - 1);
            self.recorder.column_cache = ColumnCache::default();
            self.ring
                .end_at(number - 1, snapshot, cut_frames, &mut self.events);
        } else {
            self.ring
                .start_again(snapshot, cut_frames, &mut self.events);
        }
        if !self.events.keeps_branches {
            self.ring.drop_branches(&mut self.events);
        }

        // The log is in order of frames, so they go back in before any later events that no branch has taken.
        let later_events = self.events.split_off_from(number);
        self.events.append(own_events);
        self.events.append(later_events);
    }
}
