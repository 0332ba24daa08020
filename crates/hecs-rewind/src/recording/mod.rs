//! A flight recorder: a whole play session in one file, which `rewind-view` and `rewind-save` open with no game code.
//!
//! ```
//! use hecs_rewind::recording::{FlightRecorder, Recording};
//! use hecs_rewind::{Archive, Capacity, Registry, Timeline};
//!
//! # let folder = tempfile::tempdir()?;
//! # let file = folder.path().join("play.recording");
//! let registry = Registry::builder().component::<u32>("x").build()?;
//! let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(10)));
//! let recorder = FlightRecorder::create(&file)?;
//! timeline.stream_to(&recorder);
//!
//! let runner = world.spawn(());
//! for x in 0..100_u32 {
//!     world.insert_one(runner, x)?;
//!     if x == 42 {
//!         recorder.mark("fell through the floor");
//!     }
//!     timeline.record(&mut world);
//! }
//! recorder.flush()?;
//!
//! let mut recording = Recording::open(&file)?;
//! let save = recording.save(recording.marks()[0].at)?;
//! timeline.load(&mut world, &Archive::open(&save)?)?;
//! assert_eq!(*world.get::<&u32>(runner)?, 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Threads
//!
//! A recorder writes its file on one thread, and encodes frames on another. That one runs the game's `Clone`,
//! `Serialize` and `Debug` code on copies of the values.
//!
//! # Events
//!
//! An [event](crate::Timeline::emit) shows as its type's name, or with [`Options::describe`] as its `Debug` text. A
//! frame keeps at most eight events.
//!
//! # Several timelines
//!
//! A game that makes a new [`Timeline`](crate::Timeline) for each level gives each the same recorder.

// This module uses `snapshot`, `save` and `registry`. It knows nothing of the timeline, whose `stream` sends it frames.
// A frame passes from `recorder` through `encoder` to `disk`. A recorder never touches the game's world.

mod disk;
mod encoder;
mod file;
mod options;
mod recorder;

pub use hecs_rewind_format::recording::{Cause, Mark, Moment};

pub(crate) use self::encoder::{FrameContent, FrameMessage, NamedEvent};
pub use self::file::Recording;
pub(crate) use self::file::ShortRecording;
pub use self::options::Options;
pub use self::recorder::FlightRecorder;
