//! Side effects that are tied to frames, such as sounds. This file has the public types and methods, `log` keeps the
//! events, and `expected` recognises those that a replay repeats.
//!
//! It uses only the timeline's frame numbers, and hands events to `recording`. It never touches the world and does no
//! I/O. Of the game's code it runs the events' `PartialEq`, `Hash` and `Drop`.

mod expected;
mod log;

use std::any::Any;
use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

pub(super) use self::log::{DetachedEvents, EventLog};
use super::Timeline;

/// Whether [`Timeline::emit`] has seen an event before. See there for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Emitted {
    /// It is happening for the first time.
    New,
    /// An equal event happened in the frame of this number before a rewind. Its sound has been played already.
    Repeat,
}

/// One emitted event. Clones share its value.
#[derive(Clone)]
struct StoredEvent {
    /// The number of its frame.
    number: u64,
    /// The value's hash, or 0 if it was emitted without one.
    hash: u64,
    value: Arc<dyn Any + Send + Sync>,
    /// For recordings. A function pointer is half the size of the name itself.
    type_name: fn() -> &'static str,
}

impl StoredEvent {
    /// Its size with the value and the two counts of the `Arc`, but without what the value owns on the heap.
    fn bytes(&self) -> usize {
        size_of::<Self>() + 2 * size_of::<usize>() + size_of_val(&*self.value)
    }
}

/// Events of any types, in order. See [`Timeline::take_confirmed`] for an example.
#[derive(Clone, Default)]
pub struct Events(Vec<StoredEvent>);

impl Events {
    /// Those of type `E`, each with the number of its frame.
    pub fn of<E: Any>(&self) -> impl Iterator<Item = (u64, &E)> {
        self.iter()
            .filter_map(|(number, event)| Some((number, event.downcast_ref()?)))
    }

    /// All of them, for a game that needs the order across types.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &dyn Any)> {
        self.0
            .iter()
            .map(|event| (event.number, &*event.value as &dyn Any))
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events")
            .field("len", &self.0.len())
            .finish()
    }
}

impl Timeline {
    /// Ties a side effect, such as a sound, to the frame that will be recorded next.
    ///
    /// A seek lists the events that it passes in [`Changes::undone`](crate::Changes::undone) and
    /// [`redone`](crate::Changes::redone). In the end each event is either [confirmed](Self::take_confirmed) or
    /// [cancelled](Self::take_cancelled), once, however often it was replayed.
    ///
    /// ```
    /// use hecs_rewind::events::Emitted;
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// #[derive(Debug, PartialEq)]
    /// struct Bang;
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// let start = timeline.record(&mut world);
    /// assert_eq!(timeline.emit(Bang), Emitted::New);
    /// timeline.record(&mut world);
    ///
    /// let changes = timeline.seek(&mut world, start)?;
    /// assert_eq!(changes.undone.of::<Bang>().collect::<Vec<_>>(), [(1, &Bang)]);
    /// assert_eq!(timeline.emit(Bang), Emitted::Repeat);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Cost
    ///
    /// A repeat is found at once if a replay emits in about the order that it did before. But to be sure that an event
    /// is new, this compares it with each event of its type that the frame has not repeated yet. For thousands of
    /// events of one type in a frame use [`emit_hashed`](Self::emit_hashed), which needs `Hash` and does not search.
    pub fn emit<E: PartialEq + Any + Send + Sync>(&mut self, event: E) -> Emitted {
        self.events.emit(self.frame_in_play(), event, 0)
    }

    /// Like [`emit`](Self::emit), for a game that emits thousands of events of one type in a frame.
    ///
    /// To be sure that an event in a replayed frame is new, `emit` has to compare it with each of its type that has not
    /// been repeated yet. This looks it up by its hash. Emit all events of a type in the same one of the two ways.
    ///
    /// ```
    /// use hecs_rewind::events::Emitted;
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// let start = timeline.record(&mut world);
    /// assert!((0..5000).all(|spark| timeline.emit_hashed(spark) == Emitted::New));
    /// timeline.record(&mut world);
    /// timeline.seek(&mut world, start)?;
    /// assert_eq!(timeline.emit_hashed(4321), Emitted::Repeat);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn emit_hashed<E: Hash + Eq + Any + Send + Sync>(&mut self, event: E) -> Emitted {
        // The seeds are fixed, so that an equal event has the same hash in a replay.
        let hash = ahash::RandomState::with_seeds(1, 2, 3, 4).hash_one(&event);
        self.events.emit(self.frame_in_play(), event, hash)
    }

    /// The number of the frame that will be recorded next.
    fn frame_in_play(&self) -> u64 {
        self.played().map_or(0, |number| number + 1)
    }

    /// The events that a seek can still undo or redo, oldest first. A game can mark them on a timeline bar.
    pub fn events(&self) -> Events {
        self.events.kept()
    }

    /// Takes the events that have left the ring, and so have happened for good. A reset or load confirms all events up
    /// to the current frame.
    ///
    /// Those that are not taken within 600 records are forgotten.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(2));
    /// let mut world = hecs::World::new();
    /// timeline.record(&mut world);
    /// timeline.emit("goal");
    /// timeline.record(&mut world);
    /// assert_eq!(timeline.take_confirmed().iter().count(), 0); // a seek can still undo it
    /// timeline.record(&mut world);
    /// assert!(timeline.take_confirmed().of::<&str>().eq([(1, &"goal")]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn take_confirmed(&mut self) -> Events {
        self.events.take_confirmed()
    }

    /// Takes the undone events whose frame has been played anew without them, and so will never happen. A reset or
    /// load cancels all events after the current frame.
    ///
    /// Those that are not taken within 600 records are forgotten.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// let start = timeline.record(&mut world);
    /// timeline.emit("goal");
    /// timeline.record(&mut world);
    ///
    /// timeline.seek(&mut world, start)?;
    /// timeline.record(&mut world);
    /// assert!(timeline.take_cancelled().of::<&str>().eq([(1, &"goal")]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn take_cancelled(&mut self) -> Events {
        self.events.take_cancelled()
    }
}
