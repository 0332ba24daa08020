//! The history of one world.

mod capacity;
mod events;
mod parked;
mod past;
mod playback;
mod replay;
mod ring;
mod seek;
mod timeless;
mod usage;

use std::fmt;
use std::ops::RangeInclusive;
use std::panic::resume_unwind;

use hecs::World;
use hecs_rewind_delta::{Encoder, Job, Kernel, Threads};

pub use capacity::Capacity;
pub use events::{Emitted, Events};
pub use playback::Playback;
pub use seek::{Changes, End};
pub use usage::Usage;

use self::events::EventLog;
use self::parked::Parked;
use self::ring::{Budget, Ring};
use self::timeless::TimelessLog;
use crate::snapshot::restore::Scope;
use crate::snapshot::{
    BrokenPromise, Delta, Outside, Recorder, Signs, Since, Snapshot, interrupted,
};
use crate::{Archive, Context, Error, Frame, Registry, Report, Save, Scene};

/// The recorded past of a world, and the way back into it.
///
/// ```
/// use hecs_rewind::{Capacity, Registry, Timeline};
///
/// let registry = Registry::builder().component::<u32>("health").build()?;
/// let mut timeline = Timeline::new(&registry, Capacity::frames(600));
/// let mut world = hecs::World::new();
/// let hero = world.spawn((100_u32,));
///
/// let alive = timeline.record(&mut world);
/// world.despawn(hero)?;
/// timeline.record(&mut world);
///
/// let changes = timeline.seek(&mut world, alive)?;
/// assert_eq!(changes.revived, [hero]);
/// assert_eq!(*world.get::<&u32>(hero)?, 100);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Timeline {
    registry: Registry,
    scene: Scene,
    capacity: Capacity,
    recorder: Recorder,
    ring: Ring,
    /// What the last record left for the ring, which the next one packs by.
    budget: Budget,
    /// The number of the frame that the snapshot holds.
    position: u64,
    /// The world as it was left by the last record or seek.
    signs: Signs,
    was_told_of_clear: bool,
    /// The registry's count of loads at the last record or seek.
    loads: u64,
    timeless: TimelessLog,
    parked: Parked,
    events: EventLog,
    /// The world after the last seek, if timeless entities kept that from being the frame as it was recorded.
    off_frame: Option<Box<Recorder>>,
    /// Set while a game's own code runs on a half-changed snapshot. If that panics, the history cannot be trusted.
    is_torn: bool,
}

impl Timeline {
    /// A timeline that holds no frame yet.
    pub fn new(registry: &Registry, capacity: Capacity) -> Self {
        let kernel = Kernel::best();
        Self {
            registry: registry.clone(),
            scene: Scene::new(registry),
            capacity,
            recorder: Recorder::new(registry, kernel),
            ring: Ring::new(),
            budget: Budget::default(),
            position: 0,
            signs: Signs::default(),
            was_told_of_clear: false,
            loads: 0,
            timeless: TimelessLog::default(),
            parked: Parked::default(),
            events: EventLog::default(),
            off_frame: None,
            is_torn: false,
        }
    }

    /// For benchmarks and tests of the slower kernels.
    #[doc(hidden)]
    pub fn use_kernel(&mut self, kernel: Kernel) {
        let threads = self.recorder.out.encoder.threads;
        self.recorder.out.encoder = Encoder::new(kernel);
        self.use_threads(threads);
    }

    /// For benchmarks of one thread, and for tests that share out even the work of a small world.
    #[doc(hidden)]
    pub fn use_threads(&mut self, threads: Threads) {
        self.recorder.out.encoder.threads = threads;
    }

    /// Records the world as the next frame. If an earlier frame was sought, the frames after that one are dropped.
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
        self.registry.check_resources(context, false, |storage| {
            storage.rewound || storage.codec.is_some()
        })?;
        interrupted::check(world)?;
        self.scene.assign_paths(world);
        self.recorder.survey.take(world);
        if self.is_torn || self.recorder.survey.has_changed_levels_since(&self.signs) {
            self.reset();
            self.recorder.survey.take(world);
        }
        let (cleared, loads) = (self.was_cleared(), self.registry.loads());
        self.is_torn = true;
        let delta = if self.ring.frames.is_empty() {
            self.recorder.start(&self.registry, world, context);
            None
        } else {
            Some(self.compare_and_pack(world, context, cleared))
        };
        let snapshot_bytes = self.recorder.memo.size_of(&self.recorder.snapshot);
        let frame = self
            .ring
            .push(delta, cleared, &self.recorder.snapshot, snapshot_bytes);
        (self.off_frame, self.loads) = (None, loads);
        self.events.recorded(frame.number());
        self.position = frame.number();
        let room = self
            .capacity
            .bytes
            .saturating_sub(snapshot_bytes + self.working_bytes());
        self.budget = Budget {
            room,
            snapshot_bytes,
        };
        self.ring.evict(self.capacity, room, &mut self.events);
        self.timeless.recorded(
            world,
            self.ring
                .frames
                .get(self.ring.frames.oldest())
                .unwrap_or(frame),
        );
        (self.signs, self.was_told_of_clear, self.is_torn) =
            (self.recorder.survey.signs.clone(), false, false);
        if self.signs.has_scene() {
            self.outside_references(world, context).note_targets(world);
        }
        Ok(frame)
    }

    fn outside_references(&self, world: &World, context: &Context<'_>) -> Outside {
        let present = &self.recorder.present;
        // Most games have nothing outside, and their archetypes need not be searched.
        let has_timeless = self
            .recorder
            .survey
            .occupied()
            .any(|(_, seen)| seen.is_timeless);
        if !has_timeless && self.registry.rewinds_all() {
            return Outside::default();
        }
        Outside::find(&self.registry, world, context, Scope::Seek, Some(present))
    }

    /// Finds the frame's delta. Packing works on old frames alone, so another thread can do that meanwhile.
    fn compare_and_pack(
        &mut self,
        world: &mut World,
        context: &Context<'_>,
        was_cleared: bool,
    ) -> Delta {
        let since = Since {
            was_cleared,
            is_off_frame: self.may_be_off_frame(),
        };
        let Self {
            registry,
            recorder,
            ring,
            capacity,
            budget,
            ..
        } = self;
        ring.drop_after(self.position, &recorder.snapshot);
        let work = ring.prepare_packing(*capacity, *budget, &recorder.snapshot);
        let pack = work.map(|_| Box::new(|| ring.pack(*capacity, *budget)) as Job<'_>);

        let threads = recorder.out.encoder.threads;
        threads.run(work.unwrap_or(0), pack, || {
            recorder.update(registry, world, context, since)
        })
    }

    /// The changes to [`Still`](crate::hints::Still) entities that records have found since this was last called, up to
    /// the first 256. A game that uses the marker should log them, and assert in its tests that there are none.
    pub fn take_broken_promises(&mut self) -> Vec<BrokenPromise> {
        std::mem::take(&mut self.recorder.audit.broken)
    }

    /// The frame that was last recorded or sought.
    pub(crate) fn snapshot(&self) -> &Snapshot {
        &self.recorder.snapshot
    }

    /// Changes all that loose order leaves open. The entities stay who they are.
    pub(crate) fn upset_order(&mut self, world: &mut World, has_spare_ids: bool) {
        crate::snapshot::restore::upset_order(world, has_spare_ids);
        self.recorder.survey.take(world);
        self.signs = self.recorder.survey.signs.clone();
    }

    /// Whether the library itself may have left the world other values than the current frame's.
    fn may_be_off_frame(&self) -> bool {
        self.off_frame.is_some() || self.loads != self.registry.loads()
    }

    /// Whether the world was cleared since the last record or seek. It needs a fresh survey.
    fn was_cleared(&self) -> bool {
        self.was_told_of_clear
            || self
                .recorder
                .survey
                .was_cleared_since(&self.signs, self.registry.allows_spawn_at())
    }

    /// Clears the world, and notes that the handles which it gives out from now on belong to new entities.
    ///
    /// A plain `world.clear()` is noticed if the world had a [`Scene`], had ever despawned an entity, or has fewer
    /// ids when it is next recorded. Otherwise it leaves no trace. Registered components would still rewind rightly,
    /// but a seek across it would leave a new entity's unregistered components on the old entity of the same handle.
    /// And a new [`Still`](crate::hints::Still) entity would be taken for the old one, until the audit finds it.
    pub fn clear_world(&mut self, world: &mut World) {
        world.clear();
        self.was_told_of_clear = true;
    }

    /// Forgets all frames. The next one recorded is number 0 of a new history.
    pub fn reset(&mut self) {
        self.is_torn = true;
        self.events.reset(self.played());
        let kernel = self.recorder.out.encoder.kernel();
        let events = std::mem::take(&mut self.events);
        let (threads, broken) = (
            self.recorder.out.encoder.threads,
            self.take_broken_promises(),
        );
        *self = Self {
            events,
            ..Self::new(&self.registry, self.capacity)
        };
        self.use_kernel(kernel);
        self.use_threads(threads);
        self.recorder.audit.broken = broken;
    }

    /// The number of the frame that play has reached, which events go by even if the history is torn.
    fn played(&self) -> Option<u64> {
        self.ring.frames.get(self.position).map(Frame::number)
    }

    /// The frame that was last recorded or sought.
    pub fn current(&self) -> Option<Frame> {
        self.frame(self.position)
    }

    /// The oldest and the newest of the kept frames.
    pub fn kept(&self) -> Option<RangeInclusive<Frame>> {
        Some(self.frame(self.ring.frames.oldest())?..=self.frame(self.ring.frames.newest())?)
    }

    /// The kept frame that has this number.
    pub fn frame(&self, number: u64) -> Option<Frame> {
        self.ring.frames.get(number).filter(|_| !self.is_torn)
    }

    /// The memory that the timeline holds, and [`usage`](Self::usage) says for what. [`Capacity::bytes`] limits all
    /// of it but the events that wait to be taken.
    pub fn bytes(&self) -> usize {
        self.ring.bytes()
            + self.recorder.snapshot.bytes()
            + self.working_bytes()
            + self.events.history_bytes()
            + self.events.waiting_bytes()
    }

    fn working_bytes(&self) -> usize {
        let off_frame = self
            .off_frame
            .as_ref()
            .map_or(0, |it| it.snapshot.bytes() + it.working_bytes());
        self.recorder.working_bytes() + off_frame
    }

    fn position_of(&self, frame: Frame) -> Result<u64, Error> {
        let kept = self.kept().ok_or(Error::NothingRecorded)?;
        self.frame(frame.number())
            .filter(|it| *it == frame)
            .map(Frame::number)
            .ok_or(Error::FrameNotKept { frame, kept })
    }

    /// Copies the frame that was last recorded or sought.
    ///
    /// # Errors
    /// As for [`save_with`](Self::save_with).
    pub fn save(&self) -> Result<Save, Error> {
        self.save_with(&Context::new())
    }

    /// Like [`save`](Self::save), with the providers and whatever [conversions](crate::Rule::converted) need.
    ///
    /// # Errors
    /// [`Error::NothingRecorded`] if there is no frame, [`Error::MissingContext`] if a provider is not lent, and
    /// [`Error::Encode`] if a conversion or a provider fails.
    pub fn save_with(&self, context: &Context<'_>) -> Result<Save, Error> {
        self.current().ok_or(Error::NothingRecorded)?;
        let Recorder {
            snapshot, present, ..
        } = &self.recorder;
        let objects = self.off_frame.as_ref().map_or(snapshot, |it| &it.snapshot);
        Save::new(
            &self.registry,
            objects,
            present,
            &snapshot.resources,
            context,
        )
    }

    /// Makes the world what it was when the save was made, and starts a new history with that as its first frame.
    ///
    /// # Errors
    /// As for [`Registry::load_with`].
    pub fn load(&mut self, world: &mut World, archive: &Archive<'_>) -> Result<Report, Error> {
        self.load_with(world, archive, &Context::new())
    }

    /// Like [`load`](Self::load), with the resources and whatever prefabs, conversions and hooks need.
    ///
    /// # Errors
    /// As for [`Registry::load_with`].
    pub fn load_with(
        &mut self,
        world: &mut World,
        archive: &Archive<'_>,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        self.registry
            .check_resources(context, false, |storage| storage.rewound)?;
        let loaded = interrupted::attempt(|| self.registry.load_with(world, archive, context));
        let report = loaded.unwrap_or_else(|panic| {
            // A save would join the old frame to providers that are loaded already.
            self.is_torn |= interrupted::needs(world) == Some(Scope::Load);
            resume_unwind(panic)
        })?;
        self.reset();
        self.record_with(world, context)?;
        Ok(report)
    }
}

impl fmt::Debug for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeline")
            .field("kept", &self.kept())
            .field("current", &self.current())
            .finish_non_exhaustive()
    }
}
