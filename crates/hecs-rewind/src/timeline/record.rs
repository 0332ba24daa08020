//! Adds frames to the history.

use std::sync::Arc;

use ahash::AHashMap;
use hecs::World;
use hecs_rewind_delta::Job;
use hecs_rewind_format::PathKey;

use super::Timeline;
use super::ring::{Budget, Link};
use super::stream::Way;
use crate::recording::Cause;
use crate::registry::ROOT;
use crate::rewind::Direction;
use crate::snapshot::{ColumnCache, Delta, Since, Snapshot, interrupted};
use crate::{Context, Error, Frame};

/// What has happened to the world since the current frame, as far as it decides what its handles mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Continuity {
    Play,
    Clear,
    /// A load, after which only an object with the same handle and the same path is the same.
    Load,
}

impl Timeline {
    /// Records the world as the next frame. If an earlier frame was sought, the frames after that one are dropped,
    /// or [become a branch](Self::keep_branches).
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

    /// Like [`record`](Self::record), with the registered resources.
    ///
    /// # Errors
    /// [`Error::MissingContext`] if one of them is not lent, and [`Error::Interrupted`] if a panic has left the world
    /// half changed.
    pub fn record_with(
        &mut self,
        world: &mut World,
        context: &Context<'_>,
    ) -> Result<Frame, Error> {
        let continuity = self.scan_for_record(world, context)?;
        Ok(self.add_frame(world, context, continuity))
    }

    /// Like [`record_with`](Self::record_with), but if nothing has changed since the current frame it adds none, and drops
    /// no future. So an editor can call it after every command, and get no empty undo steps.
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
        let continuity = self.scan_for_record(world, context)?;
        if self.ring.frames.is_empty() || continuity == Continuity::Clear {
            return Ok(Some(self.add_frame(world, context, continuity)));
        }
        let since = self.since(continuity);
        self.is_torn = true;
        let delta = self.recorder.update(&self.registry, world, context, since);
        if delta.is_empty() {
            self.is_torn = false;
            return Ok(None);
        }
        // The line can only be ended with the snapshot at its last frame.
        let has_future = self.position < self.ring.frames.newest();
        let step = |timeline: &mut Self, direction| {
            if has_future {
                timeline.recorder.snapshot.apply(&[&delta], direction, None);
                timeline.recorder.column_cache = ColumnCache::default();
            }
        };
        step(self, Direction::Back);
        self.end_line_here();
        step(self, Direction::Forward);
        if self
            .ring
            .prepare_packing(self.capacity, self.budget, &self.recorder.snapshot)
            .is_some()
        {
            self.ring.pack(self.capacity, self.budget);
        }
        let delta = Arc::new(delta);
        let frame = self.push(Some(&delta), Link::Same);
        self.events.recorded(frame.number());
        self.finish_record(world, context, Some(delta));
        Ok(Some(frame))
    }

    /// Records the current frame again, so that what has changed since is part of the same step. Use it for a drag in an
    /// editor, or for the effects that follow a turn.
    ///
    /// The result has the same number, and the old [`Frame`] is no longer kept. Later frames go as for a
    /// [`record`](Self::record); if they become a branch, the old frame goes with them. Its events stay with the new one.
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
    /// [`Error::NothingRecorded`] if there is no frame, [`Error::LevelChanged`] if it is from before a change of levels,
    /// and any error of [`record_with`](Self::record_with).
    pub fn amend_with(&mut self, world: &mut World, context: &Context<'_>) -> Result<Frame, Error> {
        let old = self.current().ok_or(Error::NothingRecorded)?;
        self.recorder.scan.take(world);
        if self.recorder.scan.has_changed_levels_since(&self.signs) {
            return Err(Error::LevelChanged);
        }
        let mut continuity = self.scan_for_record(world, context)?;
        let number = old.number();
        let leads_on = number < self.ring.frames.newest() || self.ring.is_a_fork(old);
        let keeps_old = self.events.keeps_branches && leads_on;

        self.is_torn = true;
        self.revivals.amending(old);
        // The events of the frame itself must not go to a branch.
        let mut own_events = self.events.split_off_from(number);
        self.events.append(own_events.split_off_after(number));
        let has_earlier = number > self.ring.frames.oldest();
        if has_earlier {
            let survivors = self.ring.survivors(
                self.ring.frames.epoch(number - 1),
                self.ring.frames.epoch(number),
            );
            if continuity == Continuity::Play && !survivors.are_all() {
                continuity = if survivors.are_none() {
                    Continuity::Clear
                } else {
                    Continuity::Load
                };
            }
            self.ring
                .travel(&mut self.recorder.snapshot, number, number - 1);
            self.recorder.column_cache = ColumnCache::default();
            self.ring.end_at(
                number - 1,
                &self.recorder.snapshot,
                keeps_old,
                &mut self.events,
            );
        } else {
            self.ring
                .start_again(&self.recorder.snapshot, keeps_old, &mut self.events);
        }
        if !self.events.keeps_branches {
            self.ring.drop_branches(&mut self.events);
        }
        let later_events = self.events.split_off_from(number);
        [own_events, later_events]
            .into_iter()
            .for_each(|it| self.events.append(it));

        let earlier = continuity.objects_before(&self.recorder.snapshot);
        // The snapshot has been moved away from the world, which no promise of a game's covers.
        let since = Since {
            is_off_frame: true,
            ..self.since(continuity)
        };
        let delta = self.recorder.update(&self.registry, world, context, since);
        let frame = self.push(
            has_earlier.then(|| Arc::new(delta)).as_ref(),
            continuity.link(earlier, &self.recorder.snapshot),
        );
        self.events.recorded(number + 1);
        self.events.amended(number);
        self.finish_record(world, context, None);
        Ok(frame)
    }

    /// Makes the checks, and starts a new history if the old one cannot go on.
    pub(super) fn scan_for_record(
        &mut self,
        world: &mut World,
        context: &Context<'_>,
    ) -> Result<Continuity, Error> {
        self.registry.check_resources(context, false, |storage| {
            storage.rewound || storage.codec.is_some()
        })?;
        interrupted::check(world)?;
        self.scene.assign_paths(world);
        self.recorder.scan.take(world);
        if self.is_torn || self.recorder.scan.has_changed_levels_since(&self.signs) {
            self.reset();
            self.recorder.scan.take(world);
        }
        Ok(if self.was_cleared() {
            Continuity::Clear
        } else {
            Continuity::Play
        })
    }

    /// It comes after [`scan_for_record`](Self::survey_for_record).
    pub(super) fn add_frame(
        &mut self,
        world: &mut World,
        context: &Context<'_>,
        continuity: Continuity,
    ) -> Frame {
        self.is_torn = true;
        let earlier = continuity.objects_before(&self.recorder.snapshot);
        let delta = if self.ring.frames.is_empty() {
            self.recorder.start(&self.registry, world, context);
            None
        } else {
            self.end_line_here();
            Some(Arc::new(self.compare_and_pack(
                world,
                context,
                self.since(continuity),
            )))
        };
        let frame = self.push(
            delta.as_ref(),
            continuity.link(earlier, &self.recorder.snapshot),
        );
        self.events.recorded(frame.number());
        self.finish_record(world, context, delta);
        frame
    }

    fn since(&self, continuity: Continuity) -> Since {
        Since {
            was_cleared: continuity != Continuity::Play,
            is_off_frame: self.may_be_off_frame(),
        }
    }

    fn end_line_here(&mut self) {
        let keeps_branches = self.events.keeps_branches;
        self.ring.end_at(
            self.position,
            &self.recorder.snapshot,
            keeps_branches,
            &mut self.events,
        );
        // A seek to a checkpoint sets the line aside until now.
        if !keeps_branches {
            self.ring.drop_branches(&mut self.events);
        }
    }

    /// Finds the frame's delta. Packing works on old frames alone, so another thread can do that meanwhile.
    fn compare_and_pack(
        &mut self,
        world: &mut World,
        context: &Context<'_>,
        since: Since,
    ) -> Delta {
        let Self {
            registry,
            recorder,
            ring,
            capacity,
            budget,
            ..
        } = self;
        let work = ring.prepare_packing(*capacity, *budget, &recorder.snapshot);
        let pack = work.map(|_| Box::new(|| ring.pack(*capacity, *budget)) as Job<'_>);

        let threads = recorder.out.encoder.threads;
        threads.run(work.unwrap_or(0), pack, || {
            recorder.update(registry, world, context, since)
        })
    }

    /// Makes the frame that the snapshot holds the newest and the current one.
    fn push(&mut self, delta: Option<&Arc<Delta>>, link: Link) -> Frame {
        self.budget.snapshot_bytes = self.recorder.column_cache.size_of(&self.recorder.snapshot);
        let frame = self.ring.push(
            delta.cloned(),
            link,
            &self.recorder.snapshot,
            self.budget.snapshot_bytes,
        );
        (self.position, self.off_frame, self.loads) = (frame.number(), None, self.registry.loads());
        self.revivals.recorded(frame, &self.ring);
        self.note_events_for_streams();
        frame
    }

    /// `delta` leads here from the frame that was current, if one does.
    fn finish_record(&mut self, world: &World, context: &Context<'_>, delta: Option<Arc<Delta>>) {
        self.evict(self.budget.snapshot_bytes);
        // An alias may be needed for as long as a checkpoint or a branch lasts.
        let oldest = self.ring.frames.get(self.ring.frames.oldest());
        self.timeless.recorded(
            world,
            oldest.filter(|_| !self.ring.has_forked && !self.ring.has_checkpoints()),
        );
        (self.signs, self.was_told_of_clear, self.is_torn) =
            (self.recorder.scan.signs.clone(), false, false);
        if self.signs.has_scene() {
            self.outside_references(world, context).note_targets(world);
        }
        self.stream(
            Cause::Record,
            |_| delta.map_or(Way::Jump, Way::Step),
            context,
        );
    }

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

/// By handle: each entity that a load can know again, with its path. The root and timeless entities need none.
type Objects = AHashMap<u64, Option<PathKey>>;

fn objects(snapshot: &Snapshot) -> Objects {
    let mut objects = Objects::default();
    for table in snapshot.ordered() {
        let handles = table.handles.iter().copied();
        match table.identities() {
            Some(identities) => {
                objects.extend(handles.zip(identities.iter().map(|it| Some(it.path.key()))))
            }
            None if table.layout.timeless || table.column(ROOT).is_some() => {
                objects.extend(handles.map(|it| (it, None)))
            }
            None => {}
        }
    }
    objects
}

impl Continuity {
    fn objects_before(self, snapshot: &Snapshot) -> Option<Objects> {
        (self == Self::Load).then(|| objects(snapshot))
    }

    fn link(self, before: Option<Objects>, after: &Snapshot) -> Link {
        match before {
            Some(before) => {
                let same = objects(after)
                    .into_iter()
                    .filter(|(handle, path)| before.get(handle) == Some(path));
                Link::Loaded(same.map(|(handle, _)| handle).collect())
            }
            None if self == Self::Clear => Link::Cleared,
            None => Link::Same,
        }
    }
}
