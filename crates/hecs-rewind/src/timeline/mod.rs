//! The history of one world.

mod branches;
mod capacity;
mod checkpoints;
mod events;
mod history;
mod kinship;
mod load;
mod parked;
mod past;
mod playback;
mod recall;
mod record;
mod replay;
mod ring;
mod seek;
mod stream;
mod timeless;
mod trail;
mod usage;

use std::fmt;
use std::ops::RangeInclusive;

use hecs::World;
use hecs_rewind_delta::{Encoder, Kernel, Threads};

pub use branches::Branch;
pub use capacity::Capacity;
pub use events::{Emitted, Events};
pub use playback::Playback;
pub use recall::Recalled;
pub use seek::{Changes, End};
pub use usage::Usage;

use self::events::EventLog;
use self::parked::Parked;
use self::recall::Revivals;
use self::ring::{Budget, Lineage, Ring};
use self::stream::Stream;
use self::timeless::TimelessLog;
use self::trail::LastSpots;
use crate::snapshot::restore::Scope;
use crate::snapshot::{BrokenPromise, ClearEvidence, OutsideReferences, Recorder, Snapshot};
use crate::{Context, Error, Frame, Registry, Save, Scene};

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
    signs: ClearEvidence,
    was_told_of_clear: bool,
    /// The registry's count of loads at the last record or seek.
    loads: u64,
    timeless: TimelessLog,
    parked: Parked,
    events: EventLog,
    revivals: Revivals,
    last_spots: LastSpots,
    streams: Vec<Stream>,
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
            signs: ClearEvidence::default(),
            was_told_of_clear: false,
            loads: 0,
            timeless: TimelessLog::default(),
            parked: Parked::default(),
            events: EventLog::default(),
            revivals: Revivals::default(),
            last_spots: LastSpots::default(),
            streams: Vec::new(),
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

    fn outside_references(&self, world: &World, context: &Context<'_>) -> OutsideReferences {
        let present = &self.recorder.present;
        // Most games have nothing outside, and their archetypes need not be searched.
        let has_timeless = self
            .recorder
            .scan
            .occupied()
            .any(|(_, seen)| seen.is_timeless);
        if !has_timeless && self.registry.rewinds_all() {
            return OutsideReferences::default();
        }
        OutsideReferences::find(&self.registry, world, context, Scope::Seek, Some(present))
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

    pub(crate) fn registry(&self) -> &Registry {
        &self.registry
    }

    /// Changes all that loose order leaves open. The entities stay who they are.
    pub(crate) fn upset_order(&mut self, world: &mut World, has_spare_ids: bool) {
        crate::snapshot::restore::upset_order(world, has_spare_ids);
        self.recorder.scan.take(world);
        self.signs = self.recorder.scan.signs.clone();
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
                .scan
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

    /// Forgets all frames, with the branches and checkpoints. The next one recorded is number 0 of a new history.
    pub fn reset(&mut self) {
        self.is_torn = true;
        self.ring.drop_branches(&mut self.events);
        self.events.reset(self.played());
        let kernel = self.recorder.out.encoder.kernel();
        let events = std::mem::take(&mut self.events);
        let (threads, broken) = (
            self.recorder.out.encoder.threads,
            self.take_broken_promises(),
        );
        let mut streams = std::mem::take(&mut self.streams);
        streams.iter_mut().for_each(Stream::start_history);
        *self = Self {
            events,
            streams,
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

    /// The oldest and the newest of the kept frames, apart from [branches](Self::keep_branches) and [checkpoints](Self::pin).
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
        self.recorder.working_bytes() + off_frame + self.revivals.bytes() + self.last_spots.bytes()
    }

    /// Whether [`seek`](Self::seek) would find this frame, on the current line, on a branch or as a checkpoint.
    pub fn is_kept(&self, frame: Frame) -> bool {
        self.lineage(frame).is_ok()
    }

    fn lineage(&self, frame: Frame) -> Result<Lineage<'_>, Error> {
        let kept = self.kept().ok_or(Error::NothingRecorded)?;
        self.ring
            .lineage(frame)
            .ok_or(Error::FrameNotKept { frame, kept })
    }

    /// The number of a frame of the current line.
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
}

impl fmt::Debug for Timeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timeline")
            .field("kept", &self.kept())
            .field("current", &self.current())
            .finish_non_exhaustive()
    }
}
