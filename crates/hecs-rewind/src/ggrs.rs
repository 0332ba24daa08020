//! Rollback netcode with [GGRS](::ggrs), served from a timeline. Needs the `ggrs` feature.

// This module uses only a `Timeline`, through which it records and seeks in the game's world. Its only I/O is
// `Rollback::write_report`.

use std::path::{Path, PathBuf};

use ::ggrs::{Config, GgrsRequest, InputStatus};
use hecs::World;

use crate::{Capacity, Changes, Context, Error, Frame, Timeline};

/// Answers a GGRS session's requests to save and load.
///
/// The session's `Config::State` is [`Frame`], so its cells hold no copy of the game. Give the timeline the
/// [`capacity`](Self::capacity) for the session, and leave all recording and seeking to this type.
///
/// ```
/// use hecs_rewind::ggrs::{Rollback, Served};
/// use hecs_rewind::{Context, Frame, Registry, Timeline};
///
/// struct Setup;
///
/// impl ggrs::Config for Setup {
///     type Input = u8;
///     type InputPredictor = ggrs::PredictRepeatLast;
///     type State = Frame;
///     type Address = ();
/// }
///
/// let mut session = ggrs::SessionBuilder::<Setup>::new().with_num_players(1)?.start_synctest_session()?;
/// let mut timeline = Timeline::new(&Registry::builder().component::<u32>("x").build()?, Rollback::capacity(8, 0));
/// let (mut world, mut rollback) = (hecs::World::new(), Rollback::new());
/// let runner = world.spawn((0_u32,));
///
/// for _ in 0..20 {
///     session.add_local_input(0, 3)?;
///     for request in session.advance_frame()? {
///         if let Served::Advance(inputs) = rollback.serve(request, &mut timeline, &mut world, &Context::new())? {
///             *world.get::<&mut u32>(runner)? += u32::from(inputs[0].0);
///         }
///     }
/// }
/// assert_eq!(*world.get::<&u32>(runner)?, 60);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Rollback {
    /// The session's number and the timeline's frame for the state that the world is in. A save or a load sets it, and
    /// an advance clears it.
    world_at: Option<(::ggrs::Frame, Frame)>,
    /// The timeline's number for the session's frame 0.
    frame_zero: u64,
    /// Where the last report went.
    reported: Option<PathBuf>,
}

/// What [`Rollback::serve`] did, or leaves to the game. See [`Rollback`] for an example.
#[derive(Debug)]
#[non_exhaustive]
pub enum Served<Input> {
    /// The game must now play one frame with these inputs, and not record it.
    Advance(Vec<(Input, InputStatus)>),
    /// A new frame was recorded.
    Recorded(Frame),
    /// The session asked again for the frame that the world is at.
    Repeated,
    /// The world was rolled back.
    Sought(Box<Changes>),
}

impl Rollback {
    /// For one session.
    pub fn new() -> Self {
        Self::default()
    }

    /// Room for a session with this prediction window, which compares checksums every so many frames.
    ///
    /// Rollback alone needs the window and two frames. But a desync is noticed only when the other peer has confirmed
    /// the frame and its checksum has arrived, and it may have begun a whole interval before. This keeps those frames
    /// too.
    pub const fn capacity(prediction_window: usize, desync_interval: usize) -> Capacity {
        const FOR_LOST_PACKETS: usize = 30;
        Capacity::frames(3 * (prediction_window + desync_interval) + FOR_LOST_PACKETS)
    }

    /// Writes the kept frames to a file, under the session's numbers. Call it on each peer when the session reports a
    /// desync. `rewind-save first-difference A B` then names the first frame, object and field that differ.
    ///
    /// A session reports its desync again and again, long after the frame that matters is gone. So further calls with
    /// the same file do nothing. If the file exists at the first call, it is kept with `.old` added to its name.
    ///
    /// ```
    /// use hecs_rewind::ggrs::Rollback;
    /// use hecs_rewind::recording::Recording;
    /// use hecs_rewind::{Context, Registry, Timeline};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let file = folder.path().join("desync.recording");
    /// # let mut timeline = Timeline::new(&Registry::builder().build()?, Rollback::capacity(8, 10));
    /// # let mut rollback = Rollback::new();
    /// # timeline.record(&mut hecs::World::new());
    /// // On `GgrsEvent::DesyncDetected`, here with one frame served:
    /// rollback.write_report(&timeline, &file, &Context::new())?;
    /// assert_eq!(Recording::open(&file)?.moments().len(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Reading the reports
    ///
    /// `first-difference` goes by the frames' checksums. It leaves out fields that differed while the checksums were
    /// equal, such as each peer's camera. Besides the game's fields it can name these:
    ///
    /// - `rewind:handle` is an object's handle.
    /// - `rewind:next-numbers` are the numbers that an object's next children will get.
    /// - `rewind:checksum` means that no saved field is newly different. Look at the fields that are listed after it,
    ///   at components that are not saved, and at references to dead entities.
    ///
    /// # Errors
    /// As for [`Timeline::write_recording`].
    pub fn write_report(
        &mut self,
        timeline: &Timeline,
        file: impl AsRef<Path>,
        context: &Context<'_>,
    ) -> Result<(), Error> {
        let file = file.as_ref();
        if self.reported.as_deref() != Some(file) {
            timeline.write_recording_from(self.frame_zero, file, context)?;
            self.reported = Some(file.to_owned());
        }
        Ok(())
    }

    /// Handles one request. Each save comes with the frame's [checksum](Timeline::checksum).
    ///
    /// # Errors
    /// [`Error::FrameNotKept`] if the timeline is too short for the session, and any other error of
    /// [`Timeline::seek_with`] or [`Timeline::record_with`].
    pub fn serve<C: Config<State = Frame>>(
        &mut self,
        request: GgrsRequest<C>,
        timeline: &mut Timeline,
        world: &mut World,
        context: &Context<'_>,
    ) -> Result<Served<C::Input>, Error> {
        match request {
            GgrsRequest::SaveGameState {
                cell,
                frame: number,
            } => {
                // GGRS saves frame 0 twice, and saves again on each call while it waits for a peer. Recording each
                // time would push out the very frames that it loads when the wait ends.
                let repeated = self
                    .world_at
                    .filter(|(at, frame)| *at == number && timeline.current() == Some(*frame));
                let frame = match repeated {
                    Some((_, frame)) => frame,
                    None => timeline.record_with(world, context)?,
                };
                cell.save(number, Some(frame), timeline.checksum().map(u128::from));
                self.frame_zero = frame.number().saturating_sub(number.unsigned_abs().into());
                self.world_at = Some((number, frame));
                Ok(if repeated.is_some() {
                    Served::Repeated
                } else {
                    Served::Recorded(frame)
                })
            }
            GgrsRequest::LoadGameState {
                cell,
                frame: number,
            } => {
                let frame = cell.load().ok_or(Error::NothingRecorded)?;
                let changes = timeline.seek_with(world, frame, context)?;
                self.world_at = Some((number, frame));
                Ok(Served::Sought(Box::new(changes)))
            }
            GgrsRequest::AdvanceFrame { inputs } => {
                // With sparse saving the session skips frames, and in lockstep it saves none, not even the first.
                // Events need the timeline to count every one.
                if self.world_at.is_none() {
                    timeline.record_with(world, context)?;
                }
                self.world_at = None;
                Ok(Served::Advance(inputs))
            }
        }
    }
}
