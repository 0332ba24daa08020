//! Everything between a save button and the disk. Needs the `slots` feature, which is on by default.
//!
//! [`Slots`] takes requests and returns at once. A worker carries them out one after another, and the game loop polls
//! for [`Event`]s.
//!
//! ```
//! use hecs_rewind::Registry;
//! use hecs_rewind::slots::{Memory, Slots, Status};
//!
//! let registry = Registry::builder().component::<u32>("gold").build()?;
//! let mut world = hecs::World::new();
//! let purse = world.spawn((12_u32,));
//!
//! let mut slots = Slots::new(Memory::new()); // a game uses `Files::for_game(…)?`
//! slots.quick_save(registry.save(&mut world)?);
//! world.clear();
//! slots.quick_load();
//! slots.flush(); // a game goes on drawing instead
//!
//! while let Some(event) = slots.poll() {
//!     match event.status {
//!         Status::Loaded(loaded) => drop(registry.load(&mut world, &loaded.archive)?),
//!         Status::Failed(error) => return Err(error.into()),
//!         _ => {}
//!     }
//! }
//! assert_eq!(*world.get::<&u32>(purse)?, 12);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#[cfg(not(target_arch = "wasm32"))]
mod blocking;
mod event;
mod jobs;
mod names;
mod storage;
#[cfg_attr(target_arch = "wasm32", path = "worker_web.rs")]
mod worker;

use std::collections::VecDeque;
use std::fmt;
use std::sync::mpsc::{self, Receiver};

pub use event::{Event, Loaded, Operation, Request, Slot, SlotError, Status};
#[cfg(all(feature = "files", not(target_arch = "wasm32")))]
pub use storage::Files;
#[cfg(target_arch = "wasm32")]
pub use storage::{IndexedDb, LocalStorage};
pub use storage::{Memory, Storage};

use self::jobs::{Job, Task};
use self::worker::Worker;
use crate::{Limits, Save};

/// The slot that [`Slots::quick_save`] writes.
pub const QUICK: &str = "quicksave";

/// What the names of the autosaves start with.
const AUTOSAVE: &str = "autosave ";

/// A game's save slots.
///
/// Requests are carried out in the order in which they are made, so a load sees every save before it. Dropping this
/// waits for all of them, except in a browser, where nothing can wait.
pub struct Slots {
    worker: Worker,
    events: Receiver<Event>,
    /// Events that were received while waiting.
    received: VecDeque<Event>,
    requested: u64,
    finished: u64,
    limits: Limits,
    playthrough: String,
}

impl Slots {
    /// Starts a worker on the storage: a thread, or in a browser a task.
    pub fn new(storage: impl Storage + Send + 'static) -> Self {
        let (sender, events) = mpsc::channel();
        let (worker, limits) = (Worker::start(storage, sender), Limits::default());
        Self {
            worker,
            events,
            received: VecDeque::new(),
            requested: 0,
            finished: 0,
            limits,
            playthrough: String::new(),
        }
    }

    /// Sets the limits for later requests. A save that is past them fails, since it could not be loaded.
    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
    }

    /// Says which profile or playthrough the later requests are for. It has its own quick save and autosaves, such as
    /// `autosave 1 (Ayla)`, and Continue looks only at its saves. Slots that the game names itself are shared.
    ///
    /// Set a new name for each new game, and after a load the save's [own](crate::Header::playthrough). At first it is
    /// empty, and then Continue looks at all saves.
    ///
    /// ```
    /// use hecs_rewind::Registry;
    /// use hecs_rewind::slots::{Memory, Slots};
    ///
    /// let (registry, mut slots) = (Registry::builder().build()?, Slots::new(Memory::new()));
    /// for hero in ["Ayla", "Bram"] {
    ///     slots.set_playthrough(hero);
    ///     slots.autosave(1, registry.save(&mut hecs::World::new())?);
    /// }
    /// let names: Vec<String> = slots.list_now()?.into_iter().map(|slot| slot.name).collect();
    /// assert_eq!(names, ["autosave 1 (Bram)", "autosave 1 (Ayla)"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn set_playthrough(&mut self, name: &str) {
        name.clone_into(&mut self.playthrough);
    }

    fn request(&mut self, task: Task) -> Request {
        self.requested += 1;
        let request = Request(self.requested);
        self.worker.send(Job {
            request,
            task,
            limits: self.limits,
            playthrough: self.playthrough.clone(),
        });
        request
    }

    /// Saves to a slot, whose name can be any text. What it held is kept as its previous save.
    pub fn save(&mut self, slot: &str, save: Save) -> Request {
        self.request(Task::Save(slot.to_owned(), Box::new(save)))
    }

    /// Saves to the slot [`QUICK`], or to the [playthrough's](Self::set_playthrough) own.
    pub fn quick_save(&mut self, save: Save) -> Request {
        self.save(&names::within(&self.playthrough, QUICK), save)
    }

    /// Saves to one of the slots `autosave 1` to `autosave {count}`: an empty or damaged one, or else the oldest.
    pub fn autosave(&mut self, count: u8, save: Save) -> Request {
        self.request(Task::Autosave(count.max(1), Box::new(save)))
    }

    /// Reads and checks a slot. If it is damaged, this gives its previous save and says so.
    pub fn load(&mut self, slot: &str) -> Request {
        self.request(Task::Load(slot.to_owned()))
    }

    /// Loads what [`quick_save`](Self::quick_save) wrote.
    pub fn quick_load(&mut self) -> Request {
        self.load(&names::within(&self.playthrough, QUICK))
    }

    /// Loads the newest whole save that holds a world, as a Continue button does. It passes over
    /// [clips](crate::Save::mark_as_clip), and the saves of other [playthroughs](Self::set_playthrough).
    pub fn load_newest(&mut self) -> Request {
        self.request(Task::LoadNewest)
    }

    /// Lists the slots, newest first and damaged ones last. It reads only their headers.
    pub fn list(&mut self) -> Request {
        self.request(Task::List)
    }

    /// Copies a whole slot over another, with its header as it is.
    pub fn copy(&mut self, from: &str, to: &str) -> Request {
        self.request(Task::Copy(from.to_owned(), to.to_owned()))
    }

    /// Deletes a slot and its previous save.
    pub fn delete(&mut self, slot: &str) -> Request {
        self.request(Task::Delete(slot.to_owned()))
    }

    /// Deletes every slot of every playthrough, but no [copy](Slot::copy_of) that another program has made, and nothing
    /// else in the storage.
    pub fn delete_all(&mut self) -> Request {
        self.request(Task::DeleteAll)
    }

    fn receive(&mut self, event: Event) {
        self.finished += u64::from(event.status.is_final());
        self.received.push_back(event);
    }

    /// The next event, if there is one. Call it each frame until it gives none.
    pub fn poll(&mut self) -> Option<Event> {
        self.is_busy();
        self.received.pop_front()
    }

    /// Whether any request is unfinished.
    pub fn is_busy(&mut self) -> bool {
        while let Ok(event) = self.events.try_recv() {
            self.receive(event);
        }
        self.finished < self.requested
    }
}

impl fmt::Debug for Slots {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Slots")
            .field("requested", &self.requested)
            .field("finished", &self.finished)
            .finish_non_exhaustive()
    }
}
