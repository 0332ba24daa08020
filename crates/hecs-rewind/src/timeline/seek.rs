//! Makes the world what it was in a kept frame.
//!
//! A seek checks that it can go there and inspects the world. It then moves the snapshot to the frame, and restores the
//! world from the snapshot. If a prefab fails or the game's code panics in the restore, the snapshot is moved back.

use crate::snapshot::ScannedWorld;
use std::panic::resume_unwind;

use ahash::AHashSet;
use hecs::{Entity, World};

use super::parked::{ReferencesBeforeSeek, SeekTarget};
use super::route::Route;
use super::{Events, Timeline};
use crate::recording::Cause;
use crate::registry::ScratchWorld;
use crate::snapshot::restore::{
    Lost, Plan, Restore, RestoreOptions, RestoreResult, ReusedHandles, Scope,
};
use crate::snapshot::{ColumnCache, OutsideReferences, Recorder, UnchangedTables, interrupted};
use crate::{Context, Error, Frame, Subject};

/// What a seek did to the world, apart from values. See [`Timeline::seek`] for an example.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Changes {
    /// The frame that the world is at now.
    pub frame: Frame,
    /// The entities that came, under the handles that they had in that frame.
    pub revived: Vec<Entity>,
    /// The entities that went. After a `world.clear()`, a handle can be both here and in `revived`.
    pub removed: Vec<Entity>,
    /// Revived entities that lack components which they had.
    pub lost: Vec<Lost>,
    /// Revived entities that lack a [waived](crate::RegistryBuilder::waive) component, and so come at another place in
    /// queries. If it is that of hecs' tracker, use [`change_tracker`](crate::RegistryBuilder::change_tracker).
    pub without_waived: Vec<Entity>,
    /// The old and the new handle of each timeless entity that had to give its id back to a revived one. Registered
    /// references have followed it.
    pub moved: Vec<(Entity, Entity)>,
    /// Timeless entities whose parent went. They have none until it returns.
    pub orphaned: Vec<Entity>,
    /// Resources that do not rewind and were not lent mutably, though they hold a handle that had to change. It can now
    /// come to mean another entity.
    pub stale: Vec<Subject>,
    /// Whether the world was cleared between the two frames, so that every entity was removed and revived. If the game
    /// did not clear it, it needs [`allow_spawn_at`](crate::RegistryBuilder::allow_spawn_at).
    pub crossed_clear: bool,
    /// The [events](Timeline::emit) of the frames that were rewound, and any that were not recorded yet, newest first.
    pub undone: Events,
    /// The events of the frames that were passed going forward, oldest first.
    pub redone: Events,
    /// The end of the history that stopped [`Timeline::seek_by`] short.
    pub stopped_at: Option<End>,
}

/// One end of the kept frames. See [`Timeline::seek_by`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// There is nothing older.
    Oldest,
    /// There is nothing newer.
    Newest,
}

impl Timeline {
    /// Makes the world what it was in a kept frame: earlier or later, on a branch or a checkpoint. Changes that were
    /// not recorded are lost.
    ///
    /// No frame is dropped until the next [`record`](Self::record).
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().component::<u8>("x").build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// let before = timeline.record(&mut world);
    /// let arrow = world.spawn((1_u8,));
    /// let after = timeline.record(&mut world);
    ///
    /// assert_eq!(timeline.seek(&mut world, before)?.removed, [arrow]);
    /// assert_eq!(timeline.seek(&mut world, after)?.revived, [arrow]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`seek_with`](Self::seek_with).
    pub fn seek(&mut self, world: &mut World, frame: Frame) -> Result<Changes, Error> {
        self.seek_with(world, frame, &Context::new())
    }

    /// Seeks back or forward by a number of frames, or as far as it can. See [`Changes::stopped_at`].
    ///
    /// ```
    /// use hecs_rewind::{Capacity, End, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// for _ in 0..5 {
    ///     timeline.record(&mut world);
    /// }
    /// assert_eq!(timeline.seek_by(&mut world, -3)?.frame.number(), 1);
    /// assert_eq!(timeline.seek_by(&mut world, -3)?.stopped_at, Some(End::Oldest));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`seek_with`](Self::seek_with), except that it never asks for a frame that is not kept.
    pub fn seek_by(&mut self, world: &mut World, frames: i64) -> Result<Changes, Error> {
        self.seek_by_with(world, frames, &Context::new())
    }

    /// Like [`seek_by`](Self::seek_by), with the resources and whatever prefabs and hooks need.
    ///
    /// # Errors
    /// As for [`seek_by`](Self::seek_by).
    pub fn seek_by_with(
        &mut self,
        world: &mut World,
        frames: i64,
        context: &Context<'_>,
    ) -> Result<Changes, Error> {
        let current = self.current().ok_or(Error::NothingRecorded)?;
        let kept = self.kept().ok_or(Error::NothingRecorded)?;
        let wanted = current.number().checked_add_signed(frames);
        let (frame, stopped_at) = match wanted.and_then(|number| self.frame(number)) {
            Some(frame) => (frame, None),
            None if frames < 0 => (*kept.start(), Some(End::Oldest)),
            None => (*kept.end(), Some(End::Newest)),
        };
        Ok(Changes {
            stopped_at,
            ..self.seek_with(world, frame, context)?
        })
    }

    /// Like [`seek`](Self::seek), with the resources and whatever prefabs and hooks need.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Context, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().resource::<u32>("score").build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// let mut score = 0_u32;
    /// let start = timeline.record_with(&mut world, &Context::new().with(&score))?;
    /// score += 50;
    /// timeline.seek_with(&mut world, start, &Context::new().with_mut(&mut score))?;
    /// assert_eq!(score, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::FrameNotKept`] or [`Error::NothingRecorded`] if the timeline does not have the frame,
    /// [`Error::LevelChanged`] if it is from before a change of levels, [`Error::Interrupted`] if a load has panicked,
    /// [`Error::MissingContext`] if a rewound resource is not lent mutably, and [`Error::Prefab`] if a prefab fails.
    pub fn seek_with(
        &mut self,
        world: &mut World,
        frame: Frame,
        context: &Context<'_>,
    ) -> Result<Changes, Error> {
        let (scanned, route) = self.plan_route(world, frame, context)?;
        // These are read now, because a seek onto a side line takes them out of the log.
        let passed_events = self.events.between(route.turning_point, self.position);
        let load_count = self.registry.loads();
        let before = self.inspect_world(&scanned, context, &route);

        self.is_torn = true;
        self.ring.go_to(
            frame,
            self.position,
            &mut self.recorder.snapshot,
            route.shared.ancestor.as_ref(),
            &mut self.events,
        );
        let mut scratch = ScratchWorld::default();
        let restored = self.restore_world(scanned, context, &route, before, &mut scratch)?;

        // Events move only once the seek can no longer fail.
        let undone = self.events.sought(passed_events);
        let redone = self.events.between(route.turning_point, frame.number());
        self.load_count = load_count;
        self.finish_seek(world, context, &route, &restored);

        let Restored { outcome, stale, .. } = restored;
        Ok(Changes {
            frame,
            revived: outcome.revived,
            removed: outcome.removed,
            lost: outcome.lost,
            without_waived: outcome.without_waived,
            moved: outcome.moved,
            orphaned: outcome.orphaned,
            stale,
            crossed_clear: route.shared.survivors.are_none(),
            undone,
            redone,
            stopped_at: None,
        })
    }

    /// Compares the world with the current frame, while the snapshot still holds that.
    fn inspect_world(
        &mut self,
        world: &ScannedWorld<'_>,
        context: &Context<'_>,
        route: &Route,
    ) -> WorldBefore {
        let outside = self.outside_references(world, context);
        // The snapshot is about to change without the recorder, which keeps this cache up to date.
        self.recorder.column_cache = ColumnCache::default();
        let Recorder { snapshot, scan, .. } = &mut self.recorder;
        scan.find_tables(snapshot);

        let unchanged = if route.trusts_still {
            UnchangedTables::find(scan, snapshot)
        } else {
            UnchangedTables::default()
        };
        // After a clear every handle counts as reused already.
        let unrecorded = if route.was_cleared {
            AHashSet::default()
        } else {
            self.timeless.unrecorded(scan, snapshot)
        };
        let references = ReferencesBeforeSeek::new(
            &outside.handles,
            world,
            snapshot,
            route.from,
            self.ring.frames.epoch(self.position),
            |handle| route.was_cleared || unrecorded.contains(&handle),
        );
        WorldBefore {
            outside,
            references,
            unchanged,
            unrecorded,
        }
    }

    /// Makes the world match the snapshot, which has been moved to the seek's target. On an error or a panic it moves
    /// the snapshot back.
    fn restore_world(
        &mut self,
        world: ScannedWorld<'_>,
        context: &Context<'_>,
        route: &Route,
        before: WorldBefore,
        scratch: &mut ScratchWorld,
    ) -> Result<Restored, Error> {
        let world = world.into_world();
        let WorldBefore {
            outside,
            references,
            unchanged,
            unrecorded,
        } = before;
        let registry = &self.registry;
        let Recorder {
            snapshot,
            scan,
            known_types,
            schedule,
            ..
        } = &mut self.recorder;

        // Plan which entities come, go and change. Most seeks have no reused handle, and skip the test for one.
        let is_reused = |handle| route.is_reused(handle, &unrecorded);
        let reused_handles: ReusedHandles<'_> =
            (!route.shared.includes_all() || !unrecorded.is_empty()).then_some(&is_reused);
        scan.compare_with(snapshot);
        let mut plan = Plan::new(registry, world, scan, snapshot, Scope::Seek, reused_handles);
        // An entity of the frame that lives on as a timeless one must not be revived beside itself.
        let aliases = self
            .timeless
            .aliases(world, route.to, snapshot, &route.reused_across_forks);
        plan.leave_out(&aliases);
        // If an entity has become timeless or ceased to be, the references of all entities are mapped. Those that
        // rewind must then be written back, so no table can be skipped.
        if !plan.has_timeless_changes {
            plan.untouched = unchanged.untouched(snapshot);
        }
        let is_off_frame = plan.has_timeless_changes || !aliases.is_empty();

        // Decide what becomes of the references that the restore does not overwrite.
        let target = SeekTarget {
            frame: route.to,
            epoch: self.ring.frames.epoch(route.to.number()),
            snapshot,
            removed: &plan.remove,
            shared: &route.shared,
            reused_across_forks: &route.reused_across_forks,
        };
        let follow = self
            .parked
            .sought(&outside.handles, world, references, &target);
        let mut redirection = outside.redirect(registry, world, follow);
        let stale = std::mem::take(&mut redirection.stale);

        let restore = Restore {
            registry,
            snapshot,
            scope: Scope::Seek,
            known_types,
            context,
        };
        let attempt = interrupted::attempt(|| {
            // Prefabs run first and in the scratch world, so one that fails leaves the game's world as it was.
            restore.build_prefabs(&mut plan, scratch)?;
            let options = RestoreOptions {
                follow: redirection.carry_out(),
                aliases,
                hooks: registry.hooks(),
                before_hooks: &|| (),
                schedule: Some(schedule),
            };
            Ok(restore.run(world, scan, &mut plan, &mut scratch.world, options))
        });
        match attempt {
            Ok(Ok(outcome)) => Ok(Restored {
                outcome,
                stale,
                is_off_frame,
                unrecorded,
            }),
            Ok(Err(error)) => {
                self.turn_back(route);
                Err(error)
            }
            Err(panic) => {
                // Timeless entities may have got new handles before the panic.
                self.timeless
                    .sought(world, is_reused, &plan.moved, route.from);
                // A half-restored world can look as if it had been cleared.
                let world = scan.take(world);
                self.keep_clear_evidence(&world);
                self.was_told_of_clear = route.was_cleared;
                self.turn_back(route);
                resume_unwind(panic)
            }
        }
    }

    /// Makes the seek's target the current frame, ends the torn state, and sends the frame to the flight recorders.
    fn finish_seek(
        &mut self,
        world: &mut World,
        context: &Context<'_>,
        route: &Route,
        restored: &Restored,
    ) {
        self.position = route.to.number();
        self.revivals.sought();
        let mut world = self.recorder.scan.after_restore(world, &restored.outcome);
        self.recorder.observe(&self.registry, &mut world, context);
        self.keep_clear_evidence(&world);
        let world = world.into_world();
        self.off_frame = restored
            .is_off_frame
            .then(|| Box::new(Recorder::of(&self.registry, world, &Context::new())));
        let is_reused = |handle| route.is_reused(handle, &restored.unrecorded);
        self.timeless
            .sought(world, is_reused, &restored.outcome.moved, route.from);
        // Frames that are recorded from here on must not equal those that had their numbers.
        self.ring.frames.interrupt();
        self.was_told_of_clear = false;
        self.is_torn = false;
        self.stream(
            Cause::Seek,
            |timeline| route.catch_up(&timeline.ring),
            context,
        );
    }

    /// Gives up a seek: it makes the old line the current one again, and brings the snapshot back to the current frame.
    fn turn_back(&mut self, route: &Route) {
        let snapshot = &mut self.recorder.snapshot;
        let mut snapshot_at = route.to.number();
        if let Some(ancestor) = &route.shared.ancestor {
            // The old line is a branch by now. Only going to its last frame puts all of it back.
            self.ring.go_to(
                route.old_end,
                snapshot_at,
                snapshot,
                Some(ancestor),
                &mut self.events,
            );
            snapshot_at = route.old_end.number();
        }
        self.ring.travel(snapshot, snapshot_at, self.position);
        self.is_torn = false;
    }
}

/// What [`Timeline::inspect_world`] finds before the snapshot moves. The restore reads it.
struct WorldBefore {
    outside: OutsideReferences,
    references: ReferencesBeforeSeek,
    unchanged: UnchangedTables,
    /// The live entities that were spawned since the last record or seek.
    unrecorded: AHashSet<u64>,
}

/// What [`Timeline::restore_world`] has done, for the timeline's bookkeeping and for [`Changes`].
struct Restored {
    outcome: RestoreResult,
    stale: Vec<Subject>,
    /// Whether timeless entities have made the world differ from the frame as it was recorded.
    is_off_frame: bool,
    /// As in [`WorldBefore`].
    unrecorded: AHashSet<u64>,
}
