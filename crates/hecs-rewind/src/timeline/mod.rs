//! The history of one world: recording frames, and going back to them.
//!
//! A [`Timeline`] holds the current frame whole, as a snapshot, and the other frames as deltas in a ring. The files of
//! this module each add one group of methods to it. Start from `record` and `seek`.
//!
//! # Terms
//!
//! - The *line* is the sequence of frames that the game is on. Branches and checkpoints are *side lines*.
//! - An *epoch* is a span of frames with no clear or load between them.
//! - A handle is *reused* if it means another entity in the other frame. That happens across epochs and across forks.
//! - A history is *torn* if the game's code panicked while the snapshot was half changed. It then shows no frames.
//!
//! # What it may touch
//!
//! It uses `allocator`, `column`, `identity`, `registry`, `rewind`, `snapshot`, `scene`, `save` and `recording`. A
//! seek, a recall and a load change the game's world. A record reads it, and gives paths to new objects. All four run
//! the game's code: clones, comparisons, drops, conversions, prefabs and hooks. The only I/O is in `stream`, through
//! `recording`.

mod amend;
mod branches;
mod capacity;
mod checkpoints;
mod continuity;
mod deque;
mod events;
mod history;
mod load;
mod parked;
mod past;
mod playback;
mod recall;
mod record;
mod replay;
mod ring;
mod route;
mod seek;
mod shared_handles;
mod stream;
mod timeless;
mod trail;
mod usage;

use crate::snapshot::ScannedWorld;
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
use self::parked::ParkedReferences;
use self::recall::RevivalLog;
use self::ring::{Budget, Lineage, Ring};
use self::stream::Stream;
use self::timeless::TimelessLog;
use self::trail::RowCache;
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
    /// Holds the snapshot of the current frame, and the last scan of the world.
    recorder: Recorder,
    /// All other kept frames.
    ring: Ring,
    /// The memory that the last eviction left for the ring. The next record packs by it.
    budget: Budget,
    /// The number of the current frame, which is the one that the snapshot holds.
    position: u64,
    /// How the last record or seek left the world. A later scan is compared with it to detect a clear or a change of
    /// levels.
    clear_evidence: ClearEvidence,
    /// Set by `clear_world`, or by a recall or failed seek that has found a clear. The next record or seek resets it.
    was_told_of_clear: bool,
    /// The registry's count of loads and recalls at the last record or seek.
    load_count: u64,
    timeless: TimelessLog,
    parked: ParkedReferences,
    events: EventLog,
    revivals: RevivalLog,
    row_cache: RowCache,
    /// One for each flight recorder that is attached.
    streams: Vec<Stream>,
    /// A copy of the world after the last seek, if timeless entities made that differ from the frame as it was
    /// recorded. A save then takes its objects from here.
    off_frame: Option<Box<Recorder>>,
    /// Set while the game's code runs on a half-changed snapshot, so it stays set if that code panics. The history
    /// cannot be trusted then, and the next record starts a new one.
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
            clear_evidence: ClearEvidence::default(),
            was_told_of_clear: false,
            load_count: 0,
            timeless: TimelessLog::default(),
            parked: ParkedReferences::default(),
            events: EventLog::default(),
            revivals: RevivalLog::default(),
            row_cache: RowCache::default(),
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

    /// Finds the references that a seek does not restore: those in timeless entities, and in types that do not rewind.
    fn outside_references(
        &self,
        world: &ScannedWorld<'_>,
        context: &Context<'_>,
    ) -> OutsideReferences {
        let present = &self.recorder.present;
        // Most games have nothing outside, and their archetypes need not be searched.
        let has_timeless = self
            .recorder
            .scan
            .occupied()
            .any(|(_, archetype)| archetype.is_timeless);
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

    /// Changes everything that loose order leaves open, so that a check can find a game which depends on it. Each
    /// entity keeps its handle.
    pub(crate) fn perturb_order(&mut self, world: &mut World, has_spare_ids: bool) {
        crate::snapshot::restore::perturb_order(world, has_spare_ids);
        let world = self.recorder.scan.take(world);
        self.keep_clear_evidence(&world);
    }

    /// Whether the library itself may have left values in the world that differ from the current frame's. If so, even
    /// `Still` entities must be compared and restored.
    fn may_be_off_frame(&self) -> bool {
        self.off_frame.is_some() || self.load_count != self.registry.loads()
    }

    /// Scans the world. Fails if a campaign has changed levels since the last record or seek, because no kept frame
    /// then fits the world.
    fn scan_same_level<'w>(&mut self, world: &'w mut World) -> Result<ScannedWorld<'w>, Error> {
        let world = self.recorder.scan.take(world);
        if self.has_changed_levels(&world) {
            return Err(Error::LevelChanged);
        }
        Ok(world)
    }

    /// Whether a campaign has entered or left a level since the last record or seek.
    fn has_changed_levels(&self, _world: &ScannedWorld<'_>) -> bool {
        self.recorder
            .scan
            .has_changed_levels_since(&self.clear_evidence)
    }

    /// Makes the last scan the one that later scans are compared with.
    fn keep_clear_evidence(&mut self, _world: &ScannedWorld<'_>) {
        self.clear_evidence = self.recorder.scan.clear_evidence.clone();
    }

    /// Whether the world was cleared since the last record or seek.
    fn was_cleared(&self, _world: &ScannedWorld<'_>) -> bool {
        self.was_told_of_clear
            || self
                .recorder
                .scan
                .was_cleared_since(&self.clear_evidence, self.registry.allows_spawn_at())
    }

    /// Clears the world, and notes that the handles which it gives out from now on belong to new entities.
    ///
    /// A plain `world.clear()` is noticed if the world had a [`Scene`], had ever despawned an entity, or has fewer
    /// ids when it is next recorded. Otherwise it leaves no trace. Registered components would still rewind rightly,
    /// but a seek across it would leave a new entity's unregistered components on the old entity of the same handle.
    /// And a new [`Still`](crate::hints::Still) entity would be taken for the old one, until the audit finds it.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().component::<u8>("x").build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// world.spawn((1_u8,));
    /// let before = timeline.record(&mut world);
    /// timeline.clear_world(&mut world);
    /// world.spawn((2_u8,));
    /// timeline.record(&mut world);
    /// assert!(timeline.seek(&mut world, before)?.crossed_clear);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Seeking across a clear
    ///
    /// A clear through this method is always noticed. A seek works across a clear in both directions. hecs hands out
    /// the same handles again after one, so every entity counts as removed and revived.
    ///
    /// A [campaign](crate::campaign) differs: it ends the history at each change of level.
    pub fn clear_world(&mut self, world: &mut World) {
        world.clear();
        self.was_told_of_clear = true;
    }

    /// Forgets all frames, with the branches and checkpoints. The next one recorded is number 0 of a new history.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// let old = timeline.record(&mut world);
    /// timeline.reset();
    /// assert_eq!(timeline.record(&mut world).number(), 0);
    /// assert!(!timeline.is_kept(old));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn reset(&mut self) {
        // Dropping frames drops the game's values, which can panic.
        self.is_torn = true;
        self.ring.drop_branches(&mut self.events);
        self.events.reset(self.played());

        // What the game has chosen, and what it has yet to take, outlives the history.
        let kernel = self.recorder.out.encoder.kernel();
        let threads = self.recorder.out.encoder.threads;
        let events = std::mem::take(&mut self.events);
        let broken_promises = self.take_broken_promises();
        let mut streams = std::mem::take(&mut self.streams);
        for stream in &mut streams {
            stream.start_history();
        }
        *self = Self {
            events,
            streams,
            ..Self::new(&self.registry, self.capacity)
        };
        self.use_kernel(kernel);
        self.use_threads(threads);
        self.recorder.audit.broken = broken_promises;
    }

    /// The number of the current frame, even if the history is torn. Events are numbered by it.
    fn played(&self) -> Option<u64> {
        self.ring.frames.get(self.position).map(Frame::number)
    }

    /// The frame that was last recorded or sought. See [`kept`](Self::kept) for an example.
    pub fn current(&self) -> Option<Frame> {
        self.frame(self.position)
    }

    /// The oldest and the newest of the kept frames, apart from [branches](Self::keep_branches) and
    /// [checkpoints](Self::pin).
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(2));
    /// let mut world = hecs::World::new();
    /// let [first, second, third] = [(); 3].map(|()| timeline.record(&mut world));
    /// assert_eq!(timeline.kept(), Some(second..=third));
    /// assert_eq!(timeline.current(), Some(third));
    /// assert_eq!(timeline.frame(1), Some(second));
    /// assert!(!timeline.is_kept(first));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn kept(&self) -> Option<RangeInclusive<Frame>> {
        Some(self.frame(self.ring.frames.oldest())?..=self.frame(self.ring.frames.newest())?)
    }

    /// The kept frame that has this number. See [`kept`](Self::kept) for an example.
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

    /// The memory that is neither the snapshot, the ring nor events.
    fn working_bytes(&self) -> usize {
        let off_frame = self
            .off_frame
            .as_ref()
            .map_or(0, |copy| copy.snapshot.bytes() + copy.working_bytes());
        self.recorder.working_bytes() + off_frame + self.revivals.bytes() + self.row_cache.bytes()
    }

    /// Whether [`seek`](Self::seek) would find this frame, on the current line, on a branch or as a checkpoint.
    pub fn is_kept(&self, frame: Frame) -> bool {
        self.lineage(frame).is_ok()
    }

    /// The frames that lead to a kept frame. Its error is the one that a game gets for any other frame.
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
    /// ```
    /// use hecs_rewind::{Archive, Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().component::<u32>("gold").build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// let purse = world.spawn((7_u32,));
    /// timeline.record(&mut world);
    /// world.insert_one(purse, 0_u32)?; // not recorded, and so not saved
    /// let bytes = timeline.save()?.to_bytes()?;
    ///
    /// timeline.load(&mut world, &Archive::open(&bytes)?)?;
    /// assert_eq!(*world.get::<&u32>(purse)?, 7);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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
        // The off-frame copy was made with no context, so the resources always come from the frame itself.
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
