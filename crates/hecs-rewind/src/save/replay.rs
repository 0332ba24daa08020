//! Writes the frames of a replay into a save, and shows them in a world.
//!
//! Showing a frame is a load: it changes the game's world, and runs its prefabs and hooks.

use std::fmt;

use hecs::World;
use hecs_rewind_format::Limits;
use hecs_rewind_format::replay::{Reader, Writer};

use super::load::LastShown;
use super::{Archive, FrameState, Report, Save, Section, encode_frame};
use crate::{Context, Error, Registry};

/// The frames that [`Timeline::save_replay`](crate::Timeline::save_replay) put in a save, ready to be shown in any
/// order.
///
/// ```
/// use hecs_rewind::{Archive, Capacity, Context, Registry, Replay, Timeline};
///
/// let registry = Registry::builder().component::<u32>("distance").build()?;
/// let mut timeline = Timeline::new(&registry, Capacity::frames(600));
/// let mut world = hecs::World::new();
/// let runner = world.spawn(());
/// for distance in 0..60_u32 {
///     world.insert_one(runner, distance)?;
///     timeline.record(&mut world);
/// }
/// let bytes = timeline.save_replay(timeline.kept().unwrap(), &Context::new())?.to_bytes()?;
///
/// let mut replay = Replay::open(&registry, &Archive::open(&bytes)?)?;
/// let mut viewer = hecs::World::new();
/// replay.show(&mut viewer, 42, &Context::new())?;
/// assert_eq!((replay.frames(), *viewer.get::<&u32>(runner)?), (60, 42));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Showing a frame
///
/// [`show`](Self::show) loads the frame. Prefabs and hooks run, it returns a report, and an old replay survives the
/// same [updates](crate::updates) as an old save. It differs from a load in two ways:
///
/// - An entity that is the same object as in the frame last shown stays, with its sprites and other unregistered
///   components. In a load, only placed objects stay.
/// - Providers are left alone. They are stored once, with the last frame, for an ordinary load to read.
///
/// A frame is refused if it is of another level than the one that the viewer has built. Make the viewer's camera and
/// menus [`Timeless`](crate::Timeless), or `show` removes them.
///
/// # What equals the original
///
/// The table holds for the same build of the game, and a viewer that has built the same level or has an empty world.
///
/// | | Equal | Except |
/// |---|---|---|
/// | Saved components, resources, paths and references | Yes | What is registered `without_rewind`, or is `Timeless` and `AlwaysSaved`, has no history. It has the value that it had when the replay was saved, and is missing if its entity was gone by then. A reference to an unsaved timeless entity is dead. |
/// | Handles | Yes | An object makes way if a timeless entity of the viewer has its id. `Report::moved` lists it, and references follow. |
/// | Query order, and the handles of later spawns | If [`Report::exact`] | The [limits of any load](crate::desync) |
/// | [`Timeline::checksum`](crate::Timeline::checksum) | If the handles are | State that rewinds but is not saved, and a dead reference that is given another handle because a timeless entity of the viewer has the saved one |
/// | Frame numbers | No | A replay counts from 0. |
/// | Events, and what is not saved | No | They are not in the file. |
///
/// # Checks
///
/// [`Archive::open`] checks every byte of the file. [`Replay::open`] then checks that each frame's patch is well formed
/// and within the archive's limits, without building any frame. `show` rebuilds one frame's save and gives it every
/// check of `Archive::open`, so a frame has checksums of its own. An error names the frame and leaves the world as it
/// was.
pub struct Replay {
    registry: Registry,
    reader: Reader,
    last_shown: LastShown,
}

impl Replay {
    /// Checks the structure of an archive's replay, under the archive's limits, and copies it.
    ///
    /// [`Replay`] has an example.
    ///
    /// # Errors
    /// [`Error::Format`] if the save holds no replay, or the replay is malformed, incomplete or past a limit.
    pub fn open(registry: &Registry, archive: &Archive<'_>) -> Result<Self, Error> {
        Ok(Self {
            registry: registry.clone(),
            reader: Reader::open(&archive.0)?,
            last_shown: LastShown::default(),
        })
    }

    /// How many frames it has, which is at least one. They are numbered from 0.
    pub fn frames(&self) -> usize {
        self.reader.frames()
    }

    /// Makes the world what it was in a frame, as [loading](Registry::load_with) a save of that frame would.
    ///
    /// Unlike a load it leaves providers alone, and keeps each entity that is the same object as in the frame last
    /// shown, with its unregistered components. So open a `Replay` for each world.
    ///
    /// [`Replay`] has an example.
    ///
    /// # Errors
    /// [`Error::Format`] if there is no such frame or it fails a check of [`Archive::open`], [`Error::MissingContext`]
    /// if a saved resource is not lent mutably, and any error of [`Registry::dry_run`].
    pub fn show(
        &mut self,
        world: &mut World,
        frame: usize,
        context: &Context<'_>,
    ) -> Result<Report, Error> {
        let (archive, epoch) = self.reader.frame(frame)?;
        let earlier = self.last_shown.entities_in(epoch);
        let (report, shown) =
            self.registry
                .load_frame(world, &Archive::new(archive), earlier, context)?;
        self.last_shown = LastShown::new(shown, epoch);
        Ok(report)
    }
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay")
            .field("frames", &self.frames())
            .finish_non_exhaustive()
    }
}

/// A replay that is being written. A timeline pushes its frames, oldest first, and then adds them to a save.
#[derive(Default)]
pub(crate) struct ReplayWriter(Writer);

impl ReplayWriter {
    /// Adds a save of this frame that has no providers.
    pub fn push(
        &mut self,
        registry: &Registry,
        frame: &FrameState<'_>,
        context: &Context<'_>,
    ) -> Result<(), Error> {
        let limits = Limits::default();
        let bytes = encode_frame(registry, frame, context, &limits)?;
        Ok(self.0.push(bytes, frame.epoch, &limits)?)
    }

    /// Puts the frames into the save, as sections.
    pub fn add_to(self, save: &mut Save) {
        save.sections.extend(
            self.0
                .finish()
                .map(|(name, bytes)| (name, Section::Bytes(bytes))),
        );
    }
}
