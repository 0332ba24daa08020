//! Adds frames to the history.
//!
//! A record scans the world, ends the line at the current frame, finds the delta, pushes it onto the ring, and evicts
//! what no longer fits. `amend` and `load` use the same steps.

use crate::snapshot::ScannedWorld;
use std::sync::Arc;

use hecs::World;
use hecs_rewind_delta::Job;

use super::Timeline;
use super::continuity::Continuity;
use super::ring::{Budget, CutFrames, Transition};
use super::stream::CatchUp;
use crate::recording::Cause;
use crate::rewind::Direction;
use crate::snapshot::{ColumnCache, Delta, WorldEvents, interrupted};
use crate::{Context, Error, Frame};

impl Timeline {
    /// Records the world as the next frame. If an earlier frame was sought, the frames after that one are dropped,
    /// or [become a branch](Self::keep_branches).
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// let start = timeline.record(&mut world);
    /// let abandoned = timeline.record(&mut world);
    /// timeline.seek(&mut world, start)?;
    /// assert_eq!(timeline.record(&mut world).number(), 1);
    /// assert!(!timeline.is_kept(abandoned));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    /// If a resource is registered. Then use [`record_with`](Self::record_with). Also where that would give
    /// [`Error::Interrupted`].
    #[track_caller]
    pub fn record(&mut self, world: &mut World) -> Frame {
        match self.record_with(world, &Context::new()) {
            Ok(frame) => frame,
            Err(error) => panic!("{error}"),
        }
    }

    /// Like [`record`](Self::record), with the registered resources. See [`seek_with`](Self::seek_with) for an example.
    ///
    /// # Errors
    /// [`Error::MissingContext`] if one of them is not lent, and [`Error::Interrupted`] if a panic has left the world
    /// half changed.
    pub fn record_with(
        &mut self,
        world: &mut World,
        context: &Context<'_>,
    ) -> Result<Frame, Error> {
        let (mut world, continuity) = self.scan_for_record(world, context)?;
        Ok(self.add_frame(&mut world, context, continuity))
    }

    /// Like [`record_with`](Self::record_with), but if nothing has changed since the current frame it adds none, and
    /// drops no future. So an editor can call it after every command, and get no empty undo steps.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Context, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().component::<u8>("x").build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// timeline.record(&mut world);
    /// assert_eq!(timeline.record_if_changed(&mut world, &Context::new())?, None);
    /// world.spawn((1_u8,));
    /// assert_eq!(timeline.record_if_changed(&mut world, &Context::new())?, timeline.current());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`record_with`](Self::record_with).
    pub fn record_if_changed(
        &mut self,
        world: &mut World,
        context: &Context<'_>,
    ) -> Result<Option<Frame>, Error> {
        let (mut world, continuity) = self.scan_for_record(world, context)?;
        // A first frame has nothing to be compared with, and a clear counts as a change whatever the values are.
        if self.ring.frames.is_empty() || continuity == Continuity::Clear {
            return Ok(Some(self.add_frame(&mut world, context, continuity)));
        }
        let since = self.since(continuity);
        self.is_torn = true;
        // Unlike `add_frame`, this compares first, because the future must stay if nothing has changed.
        let delta = self
            .recorder
            .update(&self.registry, &mut world, context, since);
        if delta.is_empty() {
            self.is_torn = false;
            return Ok(None);
        }

        self.end_line_before(&delta);
        if self
            .ring
            .prepare_packing(self.capacity, self.budget, &self.recorder.snapshot)
            .is_some()
        {
            self.ring.pack(self.capacity, self.budget);
        }
        let delta = Arc::new(delta);
        let frame = self.push(Some(&delta), Transition::Same);
        self.events.recorded(frame.number());
        self.finish_record(&world, context, Some(delta));
        Ok(Some(frame))
    }

    /// The first step of each record. It checks the context, gives paths to new objects and scans the world. It starts
    /// a new history if the old one is torn or belongs to another level.
    pub(super) fn scan_for_record<'w>(
        &mut self,
        world: &'w mut World,
        context: &Context<'_>,
    ) -> Result<(ScannedWorld<'w>, Continuity), Error> {
        self.registry.check_resources(context, false, |storage| {
            storage.rewound || storage.codec.is_some()
        })?;
        interrupted::check(world)?;
        // A path is a component, so paths must be given before the scan.
        self.scene.assign_paths(world);
        let mut world = self.recorder.scan.take(world);
        if self.is_torn || self.has_changed_levels(&world) {
            self.reset();
            // The reset has replaced the recorder, and the scan with it.
            world = self.recorder.scan.take(world.into_world());
        }
        let continuity = if self.was_cleared(&world) {
            Continuity::Clear
        } else {
            Continuity::Play
        };
        Ok((world, continuity))
    }

    /// Records the world as the next frame.
    pub(super) fn add_frame(
        &mut self,
        world: &mut ScannedWorld<'_>,
        context: &Context<'_>,
        continuity: Continuity,
    ) -> Frame {
        // The game's comparisons and clones run while the snapshot is between two frames.
        self.is_torn = true;
        let paths_before = continuity.paths_before(&self.recorder.snapshot);
        let delta = if self.ring.frames.is_empty() {
            self.recorder.start(&self.registry, world, context);
            None
        } else {
            self.end_line_here();
            let since = self.since(continuity);
            Some(Arc::new(self.compare_and_pack(world, context, since)))
        };
        let transition = continuity.transition(paths_before, &self.recorder.snapshot);
        let frame = self.push(delta.as_ref(), transition);
        self.events.recorded(frame.number());
        self.finish_record(world, context, delta);
        frame
    }

    /// Tells the recorder which of its shortcuts are unsafe for this frame.
    pub(super) fn since(&self, continuity: Continuity) -> WorldEvents {
        WorldEvents {
            // After a load too, an equal handle in a row does not show that the entity is the same.
            was_cleared: continuity != Continuity::Play,
            is_off_frame: self.may_be_off_frame(),
        }
    }

    /// Makes the current frame the newest. The later ones become a branch, or are dropped.
    fn end_line_here(&mut self) {
        let keeps_branches = self.events.keeps_branches;
        let later_frames = if keeps_branches {
            CutFrames::KeepAsBranch
        } else {
            CutFrames::Drop
        };
        self.ring.end_at(
            self.position,
            &self.recorder.snapshot,
            later_frames,
            &mut self.events,
        );
        // Even a timeline that keeps no branches can have one: a seek to a checkpoint sets the old line aside until
        // now.
        if !keeps_branches {
            self.ring.drop_branches(&mut self.events);
        }
    }

    /// Like [`end_line_here`](Self::end_line_here), when `delta` has already moved the snapshot past the current frame.
    fn end_line_before(&mut self, delta: &Delta) {
        let has_future = self.position < self.ring.frames.newest();
        if !has_future {
            return self.end_line_here();
        }
        // Frames can only be cut off while the snapshot holds the last one that stays.
        self.recorder
            .snapshot
            .apply(&[delta], Direction::Back, None);
        self.recorder.column_cache = ColumnCache::default();
        self.end_line_here();
        self.recorder
            .snapshot
            .apply(&[delta], Direction::Forward, None);
        self.recorder.column_cache = ColumnCache::default();
    }

    /// Finds the frame's delta. Packing works on old frames alone, so another thread can do that meanwhile.
    fn compare_and_pack(
        &mut self,
        world: &mut ScannedWorld<'_>,
        context: &Context<'_>,
        since: WorldEvents,
    ) -> Delta {
        let Self {
            registry,
            recorder,
            ring,
            capacity,
            budget,
            ..
        } = self;
        // This part of packing reads the snapshot, so it must be done before the comparison starts to change that.
        let work = ring.prepare_packing(*capacity, *budget, &recorder.snapshot);
        let pack = work.map(|_| Box::new(|| ring.pack(*capacity, *budget)) as Job<'_>);

        let threads = recorder.out.encoder.threads;
        threads.run(work.unwrap_or(0), pack, || {
            recorder.update(registry, world, context, since)
        })
    }

    /// Makes the frame that the snapshot holds the newest and the current one.
    pub(super) fn push(&mut self, delta: Option<&Arc<Delta>>, transition: Transition) -> Frame {
        self.budget.snapshot_bytes = self.recorder.column_cache.size_of(&self.recorder.snapshot);
        let frame = self.ring.push(
            delta.cloned(),
            transition,
            &self.recorder.snapshot,
            self.budget.snapshot_bytes,
        );
        self.position = frame.number();
        self.off_frame = None;
        self.load_count = self.registry.loads();
        self.revivals.recorded(frame, &self.ring);
        self.note_events_for_streams();
        frame
    }

    /// The last step of each record: it evicts, ends the torn state, and sends the frame to the flight recorders.
    ///
    /// `delta` leads here from the frame that was current. With none, the recorders get a whole snapshot.
    pub(super) fn finish_record(
        &mut self,
        world: &ScannedWorld<'_>,
        context: &Context<'_>,
        delta: Option<Arc<Delta>>,
    ) {
        self.evict(self.budget.snapshot_bytes);
        // A side line can hold frames that were recorded before the line's oldest, and those may still need an alias.
        let first_recorded = self
            .ring
            .frames
            .get(self.ring.frames.oldest())
            .filter(|_| !self.ring.has_forked && !self.ring.has_checkpoints());
        self.timeless.recorded(world, first_recorded);
        self.keep_clear_evidence(world);
        self.was_told_of_clear = false;
        self.is_torn = false;
        // A later load finds the targets of outside references by path, which can only be read while they live.
        if self.clear_evidence.has_scene() {
            self.outside_references(world, context).note_targets(world);
        }
        self.stream(
            Cause::Record,
            |_| delta.map_or(CatchUp::WholeSnapshot, CatchUp::OneDelta),
            context,
        );
    }

    /// Works out how much of the byte limit is left for the ring, and drops frames until the ring fits.
    pub(super) fn evict(&mut self, snapshot_bytes: usize) {
        let room = self
            .capacity
            .bytes
            .saturating_sub(snapshot_bytes + self.working_bytes());
        self.budget = Budget {
            room,
            snapshot_bytes,
        };
        self.ring
            .evict(self.capacity, room, self.position, &mut self.events);
    }
}
