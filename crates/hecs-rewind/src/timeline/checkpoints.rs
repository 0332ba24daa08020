//! The public methods for checkpoints, which are frames that outlive eviction. The ring keeps each as a side line.

use super::Timeline;
use crate::{Error, Frame};

impl Timeline {
    /// Makes a kept frame a checkpoint, which stays when it is evicted or its future is dropped. It lasts until
    /// [`unpin`](Self::unpin), a load, a reset or a change of levels.
    ///
    /// A [`seek`](Self::seek) to a checkpoint that has left the current line makes it the only frame of a new line. The
    /// old line is then an abandoned future, which lasts until the next record or
    /// [becomes a branch](Self::keep_branches).
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().component::<u32>("x").build()?, Capacity::frames(10));
    /// let mut world = hecs::World::new();
    /// let runner = world.spawn((0_u32,));
    /// let start = timeline.record(&mut world);
    /// timeline.pin(start)?;
    /// for x in 1..100_u32 {
    ///     world.insert_one(runner, x)?;
    ///     timeline.record(&mut world);
    /// }
    /// timeline.seek(&mut world, start)?;
    /// assert_eq!(*world.get::<&u32>(runner)?, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Cost
    ///
    /// A checkpoint costs one snapshot, less the columns that it shares with the checkpoint or keyframe before.
    /// Checkpoints never give way, so like the current frame they can pass the byte limit if the world grows.
    ///
    /// After a seek that starts a new line, the old line holds one more snapshot until the next record.
    ///
    /// # Errors
    /// [`Error::FrameNotKept`] or [`Error::NothingRecorded`] if the timeline does not have the frame, and
    /// [`Error::NoRoomForCheckpoint`] if the byte limit could not be kept with it.
    pub fn pin(&mut self, frame: Frame) -> Result<(), Error> {
        let lineage = self.lineage(frame)?;
        if self.ring.is_pinned(frame) {
            return Ok(());
        }
        let epoch = lineage.epoch(frame.number());
        let ancestor = self.common_ancestor(frame, &lineage);
        // The current frame needs no copy, as the snapshot holds it.
        let copy = (Some(frame) != self.current())
            .then(|| self.copy_of(frame))
            .transpose()?;
        self.ring.pin(
            frame,
            epoch,
            copy.as_ref().unwrap_or(&self.recorder.snapshot),
            ancestor,
        );

        // What it costs is known only now, since it shares columns with other keyframes.
        let snapshot_bytes = self.recorder.snapshot.bytes();
        let needed = self.ring.bytes_of_checkpoints() + snapshot_bytes + self.working_bytes();
        let limit = self.capacity.bytes;
        if needed > limit {
            self.unpin(frame);
            return Err(Error::NoRoomForCheckpoint { needed, limit });
        }
        self.evict(snapshot_bytes);
        Ok(())
    }

    /// Lets a checkpoint go as any other frame does. Returns false if the frame was not a checkpoint.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// let start = timeline.record(&mut world);
    /// timeline.pin(start)?;
    /// for _ in 0..100 {
    ///     timeline.record(&mut world);
    /// }
    /// assert!(timeline.unpin(start) && !timeline.is_kept(start));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn unpin(&mut self, frame: Frame) -> bool {
        self.ring.unpin(frame, &mut self.events)
    }
}
