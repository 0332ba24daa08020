//! What a game can choose for a recording.

use std::any::Any;
use std::fmt::Debug;

/// Gives the text for an event, or `None` if the event is not of the type that it was made for.
pub(super) type Describe = fn(&dyn Any) -> Option<String>;

/// The choices for a [`FlightRecorder`](super::FlightRecorder). They start from its
/// [`options`](super::FlightRecorder::options).
///
/// ```
/// use hecs_rewind::recording::{FlightRecorder, Recording};
/// use hecs_rewind::{Capacity, Registry, Timeline};
///
/// # let folder = tempfile::tempdir()?;
/// # let file = folder.path().join("play.recording");
/// let recorder = FlightRecorder::options().keep_newest(100 << 20).every(4).describe::<&str>().create(&file)?;
/// let mut timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(60));
/// timeline.stream_to(&recorder);
/// let mut world = hecs::World::new();
/// for _ in 0..10 {
///     timeline.record(&mut world);
///     assert!(recorder.take_error().is_none()); // a game shows it, and plays on
/// }
/// recorder.flush()?;
/// assert!(Recording::open(&file)?.moments().iter().map(|moment| moment.number).eq([0, 4, 8]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    /// The size cap, or `u64::MAX` for none.
    pub(super) most_bytes: u64,
    pub(super) every: u64,
    pub(super) describers: Vec<Describe>,
}

impl Options {
    pub(super) fn new() -> Self {
        Self {
            most_bytes: u64::MAX,
            every: 1,
            describers: Vec::new(),
        }
    }

    /// Caps the file's size. When it is reached, about the older half is dropped. The file always holds a whole frame.
    pub fn keep_newest(self, bytes: u64) -> Self {
        Self {
            most_bytes: bytes,
            ..self
        }
    }

    /// Stores only the frames whose number is a multiple of this, and the first of each history. That is for a world
    /// that is too large to be encoded as fast as it is played.
    pub fn every(self, frames: u32) -> Self {
        Self {
            every: frames.max(1).into(),
            ..self
        }
    }

    /// Stores the [events](crate::Timeline::emit) of this type as `{:?}` prints them. Others show only their type's
    /// name.
    pub fn describe<E: Any + Debug>(mut self) -> Self {
        self.describers
            .push(|event| event.downcast_ref::<E>().map(|it| format!("{it:?}")));
        self
    }
}
