use std::panic::resume_unwind;

use ahash::AHashSet;
use hecs::{Entity, World};

use super::kinship::Kinship;
use super::parked::{Arrival, Departure};
use super::ring::Survivors;
use super::stream::{LONGEST_WAY, Way};
use super::{Events, Timeline};
use crate::recording::Cause;
use crate::registry::ScratchWorld;
use crate::snapshot::restore::{Extras, Lost, Outcome, Plan, Restore, ReusedHandles, Scope};
use crate::snapshot::{ColumnCache, Recorder, UnchangedTables, interrupted};
use crate::{Context, Error, Frame, Subject};

/// What a seek did to the world, apart from values.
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
    /// Whether the world was cleared between the two frames, so that every entity was removed and revived. If the game did
    /// not clear it, it needs [`allow_spawn_at`](crate::RegistryBuilder::allow_spawn_at).
    pub crossed_clear: bool,
    /// The [events](Timeline::emit) of the frames that were rewound, and any that were not recorded yet, newest first.
    pub undone: Events,
    /// The events of the frames that were passed going forward, oldest first.
    pub redone: Events,
    /// The end of the history that stopped [`Timeline::seek_by`] short.
    pub stopped_at: Option<End>,
}

/// One end of the kept frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// There is nothing older.
    Oldest,
    /// There is nothing newer.
    Newest,
}

impl Timeline {
    /// Makes the world what it was in a kept frame: earlier or later, on a branch or a checkpoint. Changes that were not recorded are lost.
    ///
    /// No frame is dropped until the next [`record`](Self::record).
    ///
    /// # Errors
    /// As for [`seek_with`](Self::seek_with).
    pub fn seek(&mut self, world: &mut World, frame: Frame) -> Result<Changes, Error> {
        self.seek_with(world, frame, &Context::new())
    }

    /// Seeks back or forward by a number of frames, or as far as it can. See [`Changes::stopped_at`].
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
        let (current, kept) = self
            .current()
            .zip(self.kept())
            .ok_or(Error::NothingRecorded)?;
        let (frame, stopped_at) = match current
            .number()
            .checked_add_signed(frames)
            .and_then(|number| self.frame(number))
        {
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
        self.lineage(frame)?;
        self.registry
            .check_resources(context, true, |storage| storage.rewound)?;
        let needs = interrupted::needs(world);
        if needs == Some(Scope::Load) {
            return Err(Error::Interrupted);
        }
        self.recorder.scan.take(world);
        if self.recorder.scan.has_changed_levels_since(&self.signs) {
            return Err(Error::LevelChanged);
        }
        let was_cleared = self.was_cleared();
        let route = self.route_to(frame, was_cleared)?;
        let Route {
            kinship,
            estranged,
            departure: left,
            turn,
            ..
        } = &route;
        let (target, all_new) = (frame.number(), kinship.survivors.are_none());
        let is_at_frame =
            kinship.survivors.are_all() && needs.is_none() && !self.may_be_off_frame();
        let passed = self.events.between(*turn, self.position);
        let loads = self.registry.loads();
        let outside = self.outside_references(world, context);
        self.recorder.column_cache = ColumnCache::default();
        let Self {
            registry,
            recorder:
                Recorder {
                    snapshot,
                    scan,
                    known_types,
                    schedule,
                    ..
                },
            ..
        } = self;
        scan.find_tables(snapshot);

        let resting = if is_at_frame {
            UnchangedTables::find(scan, snapshot)
        } else {
            UnchangedTables::default()
        };
        let newcomers = if was_cleared {
            Default::default()
        } else {
            self.timeless.newcomers(scan, snapshot)
        };
        let is_reused = |handle| !kinship.includes(handle) || newcomers.contains(&handle);
        let reused_handles: ReusedHandles<'_> =
            (!kinship.includes_all() || !newcomers.is_empty()).then_some(&is_reused);
        let current = (&*snapshot, *left, self.ring.frames.epoch(self.position));
        let departure = Departure::new(&outside.handles, world, current, was_cleared, |it| {
            newcomers.contains(&it)
        });

        self.is_torn = true;

        self.ring.go_to(
            frame,
            self.position,
            snapshot,
            kinship.parting.as_ref(),
            &mut self.events,
        );
        scan.compare_with(snapshot);
        let mut plan = Plan::new(registry, world, scan, snapshot, Scope::Seek, reused_handles);
        let aliases = self.timeless.aliases(world, frame, snapshot, estranged);
        plan.leave_out(&aliases);
        // Otherwise the references of all entities are mapped, and those that rewind must be written back.
        if !plan.changed_sides {
            plan.untouched = resting.untouched(snapshot);
        }
        let mut stage = ScratchWorld::default();
        let restore = Restore {
            registry,
            snapshot,
            scope: Scope::Seek,
            known_types,
            context,
        };
        let is_off_frame = plan.changed_sides || !aliases.is_empty();
        let arrival = Arrival {
            frame,
            epoch: self.ring.frames.epoch(target),
            snapshot,
            removed: &plan.remove,
            kinship,
            estranged,
        };
        let follow = self
            .parked
            .sought(&outside.handles, world, departure, &arrival);
        let mut redirection = outside.redirect(registry, world, follow);
        let stale = std::mem::take(&mut redirection.stale);
        let restored = interrupted::attempt(|| {
            restore.stage_prefabs(&mut plan, &mut stage)?;
            let extras = Extras {
                follow: redirection.carry_out(),
                aliases,
                hooks: registry.hooks(),
                before_hooks: &|| (),
                schedule: Some(schedule),
            };
            Ok(restore.run(world, scan, &mut plan, &mut stage.world, extras))
        });
        let outcome = match restored {
            Ok(Ok(outcome)) => outcome,
            Ok(Err(error)) => {
                self.turn_back(target, &route);
                return Err(error);
            }
            Err(panic) => {
                self.timeless.sought(world, is_reused, &plan.moved, *left);
                // A half-restored world can look as if it had been cleared.
                scan.take(world);
                (self.signs, self.was_told_of_clear) = (scan.signs.clone(), was_cleared);
                self.turn_back(target, &route);
                resume_unwind(panic)
            }
        };

        let (undone, redone) = (
            self.events.sought(passed),
            self.events.between(*turn, target),
        );
        self.position = target;
        self.revivals.sought();
        if !outcome.scan_is_fresh {
            scan.take(world);
        }
        self.recorder.observe(&self.registry, world, context);
        self.off_frame =
            is_off_frame.then(|| Box::new(Recorder::of(&self.registry, world, &Context::new())));
        self.timeless
            .sought(world, is_reused, &outcome.moved, *left);
        self.ring.frames.interrupt();
        self.loads = loads;
        (self.signs, self.was_told_of_clear, self.is_torn) =
            (self.recorder.scan.signs.clone(), false, false);
        let (from, is_along_the_line) = (left.number(), kinship.parting.is_none());
        let way = |timeline: &Self| match is_along_the_line && from.abs_diff(target) <= LONGEST_WAY
        {
            true => Way::Along(
                timeline
                    .ring
                    .changes(from.min(target), from.max(target))
                    .into(),
                from,
            ),
            false => Way::Jump,
        };
        self.stream(Cause::Seek, way, context);
        let Outcome {
            revived,
            removed,
            lost,
            without_waived,
            moved,
            orphaned,
            ..
        } = outcome;
        Ok(Changes {
            frame,
            revived,
            removed,
            lost,
            without_waived,
            moved,
            orphaned,
            stale,
            crossed_clear: all_new,
            undone,
            redone,
            stopped_at: None,
        })
    }

    fn route_to(&self, frame: Frame, was_cleared: bool) -> Result<Route, Error> {
        let (lineage, kept) = (
            self.lineage(frame)?,
            self.kept().ok_or(Error::NothingRecorded)?,
        );
        let mut kinship = self.kinship(frame, &lineage);
        if was_cleared {
            kinship.survivors = Survivors::NONE;
        }
        Ok(Route {
            departure: self.current().ok_or(Error::NothingRecorded)?,
            old_end: *kept.end(),
            turn: lineage
                .last_on_the_line()
                .map_or(0, |last| last.min(self.position)),
            kinship,
            estranged: self.estranged(
                self.parked.originals().chain(self.timeless.originals()),
                &lineage,
            ),
        })
    }

    /// Gives up a seek that has brought the snapshot to `target`.
    fn turn_back(&mut self, mut target: u64, route: &Route) {
        let snapshot = &mut self.recorder.snapshot;
        if let Some(parting) = &route.kinship.parting {
            self.ring.go_to(
                route.old_end,
                target,
                snapshot,
                Some(parting),
                &mut self.events,
            );
            target = route.old_end.number();
        }
        self.ring.travel(snapshot, target, self.position);
        self.is_torn = false;
    }
}

/// What a seek must know of its way, before the line changes.
struct Route {
    departure: Frame,
    /// The newest frame of the line that it leaves.
    old_end: Frame,
    /// The number of the frame that it goes back to, before it goes forward.
    turn: u64,
    kinship: Kinship,
    estranged: AHashSet<(Entity, Frame)>,
}
