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
//!
//! # Requests
//!
//! | Request | Ends with | Notes |
//! |---|---|---|
//! | `save`, `quick_save` | `Saved` | |
//! | `autosave` | `Saved` | Writes one of its slots that is empty or is listed as damaged, or else the oldest |
//! | `load`, `quick_load` | `Loaded` | The game then loads the archive, at a moment that suits it |
//! | `load_newest` | `Loaded` | For a Continue button; see [`Slots::load_newest`] |
//! | `list` | `Listed` | Reads headers only. A slot with a damaged header or a wrong length is listed with its error. |
//! | `copy`, `delete`, `delete_all` | `Copied`, `Deleted` | |
//!
//! Each request gives `Started`, perhaps `Progress`, and then its ending or `Failed`. Requests run in order. The worker
//! runs the game's [`Storage`], and the serde code of the values that it encodes. A panic on the worker fails only that
//! request, except on wasm, where any panic ends the program. Dropping `Slots` waits for all requests; to learn how
//! they ended, `flush` and poll first.
//!
//! `save_now`, `load_now` and `list_now` wait for the worker and return a `Result`, which suits small saves and
//! turn-based games. `wait` does that for any request. None of these exists in a browser.
//!
//! A [`Save`] has a `header` for the menu: the game's version, play time, a thumbnail, and details of the game's own
//! type. The library adds the level's name, and saving to a slot adds the time. Saves are ordered rightly even if the
//! clock is set back.
//!
//! # Guarantees
//!
//! - Whatever fails, a slot holds its whole old save or the whole new one. What outlasts a crash depends on the
//!   storage; the manual's page on storage has a table.
//! - A failed save does not move the rotation of autosaves.
//! - The slot's previous save is written beside the new one once that is safe. If that write fails or is cut short, the
//!   earlier previous save stays. If the newest is damaged or unreadable, a load gives the previous one and sets
//!   `is_previous`. A damaged save never replaces a whole previous one.
//! - A save that is past the limits is not written, since it could not be loaded.
//! - Every error names its file. A save that is damaged with no previous one can be
//!   [salvaged](crate::Archive::salvage).
//! - A listing reads each slot's header. A save reads 96 bytes of each other slot, or the header of one in format
//!   version 1.
//!
//! # In a browser
//!
//! On `wasm32-unknown-unknown` there is no worker thread. Requests run as a task on the page's own thread, after the
//! current callback returns, so encoding a large save delays a frame. Nothing can wait for a save when the page closes,
//! so check [`Slots::is_busy`] in `beforeunload`. A private window keeps nothing, and `LocalStorage` may hold the old
//! save after the browser is killed.
//!
//! # Features
//!
//! The `files` feature, which gives `Files`, is on by default too. Without `slots` and `files` the library needs no
//! threads or files.

// Of the rest of the crate, this module uses only `save` and `error`. The worker only encodes saves and opens archives,
// and never sees a world. It does all its I/O through a `Storage`.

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
///
/// The example of the [module](self) saves, loads and polls.
pub struct Slots {
    worker: Worker,
    /// What the worker reports.
    events: Receiver<Event>,
    /// Events that were taken from the channel, and that the game has not polled yet.
    received: VecDeque<Event>,
    /// How many requests have been made. It is also the number of the latest.
    requested: u64,
    /// How many have ended. They end in order, so these are the requests up to that number.
    finished: u64,
    limits: Limits,
    playthrough: String,
}

impl Slots {
    /// Starts a worker on the storage: a thread, or in a browser a task.
    pub fn new(storage: impl Storage + Send + 'static) -> Self {
        let (sender, events) = mpsc::channel();
        Self {
            worker: Worker::start(storage, sender),
            events,
            received: VecDeque::new(),
            requested: 0,
            finished: 0,
            limits: Limits::default(),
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

    /// Queues a task for the worker, with the settings as they are now.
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
    ///
    /// ```
    /// use hecs_rewind::Registry;
    /// use hecs_rewind::slots::{Memory, Operation, Slots, Status};
    ///
    /// let (registry, mut slots) = (Registry::builder().build()?, Slots::new(Memory::new()));
    /// let request = slots.save("Chapter 1", registry.save(&mut hecs::World::new())?);
    /// let event = slots.wait(request).unwrap(); // a game polls instead
    /// assert_eq!((event.request, event.operation), (request, Operation::Save));
    /// assert!(matches!(event.status, Status::Saved));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn save(&mut self, slot: &str, save: Save) -> Request {
        self.request(Task::Save {
            slot: slot.to_owned(),
            save: Box::new(save),
        })
    }

    /// Saves to the slot [`QUICK`], or to the [playthrough's](Self::set_playthrough) own.
    ///
    /// The example of the [module](self) uses it.
    pub fn quick_save(&mut self, save: Save) -> Request {
        self.save(&names::in_playthrough(&self.playthrough, QUICK), save)
    }

    /// Saves to one of the slots `autosave 1` to `autosave {count}`: an empty or damaged one, or else the oldest.
    ///
    /// ```
    /// use hecs_rewind::Registry;
    /// use hecs_rewind::slots::{Memory, Slots};
    ///
    /// let (registry, mut slots) = (Registry::builder().build()?, Slots::new(Memory::new()));
    /// for _ in 0..3 {
    ///     slots.autosave(2, registry.save(&mut hecs::World::new())?);
    /// }
    /// let newest_first: Vec<String> = slots.list_now()?.into_iter().map(|slot| slot.name).collect();
    /// assert_eq!(newest_first, ["autosave 1", "autosave 2"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn autosave(&mut self, count: u8, save: Save) -> Request {
        self.request(Task::Autosave {
            count: count.max(1),
            save: Box::new(save),
        })
    }

    /// Reads and checks a slot. If it is damaged, this gives its previous save and says so.
    ///
    /// ```
    /// use hecs_rewind::Registry;
    /// use hecs_rewind::slots::{Memory, Slots, Status};
    ///
    /// let (registry, mut slots) = (Registry::builder().build()?, Slots::new(Memory::new()));
    /// slots.save("Chapter 1", registry.save(&mut hecs::World::new())?);
    /// let request = slots.load("Chapter 1");
    /// let event = slots.wait(request).unwrap(); // a game polls instead
    /// assert!(matches!(event.status, Status::Loaded(loaded) if !loaded.is_previous));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn load(&mut self, slot: &str) -> Request {
        self.request(Task::Load(slot.to_owned()))
    }

    /// Loads what [`quick_save`](Self::quick_save) wrote.
    ///
    /// The example of the [module](self) uses it.
    pub fn quick_load(&mut self) -> Request {
        self.load(&names::in_playthrough(&self.playthrough, QUICK))
    }

    /// Loads the newest whole save that holds a world, as a Continue button does.
    ///
    /// ```
    /// use hecs_rewind::Registry;
    /// use hecs_rewind::slots::{Memory, Slots};
    ///
    /// let (registry, mut slots) = (Registry::builder().build()?, Slots::new(Memory::new()));
    /// for slot in ["Chapter 1", "Chapter 2"] {
    ///     slots.save(slot, registry.save(&mut hecs::World::new())?);
    /// }
    /// let request = slots.load_newest();
    /// assert_eq!(slots.wait(request).unwrap().slot.as_deref(), Some("Chapter 2"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Which save it picks
    ///
    /// It passes over settings, and over *clips*, which are replays that are only for looking at. A campaign's replays
    /// are clips, and so is any that is marked with [`Save::mark_as_clip`], as a bug report should be. Any other replay
    /// counts as a save. [`Header::kind`](crate::Header::kind) tells them apart in a listing.
    ///
    /// A game with several profiles or playthroughs calls [`set_playthrough`](Self::set_playthrough) when one starts or
    /// is loaded. Each then has its own quick save and autosaves, and this method passes over the saves of the others.
    /// [`Header::playthrough`](crate::Header::playthrough) says whose a save is.
    pub fn load_newest(&mut self) -> Request {
        self.request(Task::LoadNewest)
    }

    /// Lists the slots, newest first and damaged ones last. It reads only their headers.
    ///
    /// ```
    /// use hecs_rewind::Registry;
    /// use hecs_rewind::slots::{Memory, Slots, Status};
    ///
    /// let (registry, mut slots) = (Registry::builder().build()?, Slots::new(Memory::new()));
    /// let mut save = registry.save(&mut hecs::World::new())?;
    /// save.header.game_version = "1.2".to_owned();
    /// slots.save("Chapter 1", save);
    ///
    /// let request = slots.list();
    /// let Status::Listed(listed) = slots.wait(request).unwrap().status else { panic!("the listing failed") };
    /// assert_eq!(listed[0].name, "Chapter 1");
    /// assert_eq!(listed[0].header.as_ref().unwrap().game_version, "1.2");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn list(&mut self) -> Request {
        self.request(Task::List)
    }

    /// Copies a whole slot over another, with its header as it is.
    ///
    /// The example of [`delete`](Self::delete) uses it.
    pub fn copy(&mut self, from: &str, to: &str) -> Request {
        self.request(Task::Copy {
            from: from.to_owned(),
            to: to.to_owned(),
        })
    }

    /// Deletes a slot and its previous save.
    ///
    /// ```
    /// use hecs_rewind::Registry;
    /// use hecs_rewind::slots::{Memory, Slots};
    ///
    /// let (registry, mut slots) = (Registry::builder().build()?, Slots::new(Memory::new()));
    /// slots.save("Old name", registry.save(&mut hecs::World::new())?);
    /// slots.copy("Old name", "New name");
    /// slots.delete("Old name");
    /// let names: Vec<String> = slots.list_now()?.into_iter().map(|slot| slot.name).collect();
    /// assert_eq!(names, ["New name"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn delete(&mut self, slot: &str) -> Request {
        self.request(Task::Delete(slot.to_owned()))
    }

    /// Deletes every slot of every playthrough, but no [copy](Slot::copy_of) that another program has made, and nothing
    /// else in the storage.
    pub fn delete_all(&mut self) -> Request {
        self.request(Task::DeleteAll)
    }

    /// Keeps an event for `poll`, and counts its request if it has ended.
    fn receive(&mut self, event: Event) {
        self.finished += u64::from(event.status.is_final());
        self.received.push_back(event);
    }

    /// Receives all that the worker has reported so far, without waiting.
    fn receive_pending(&mut self) {
        while let Ok(event) = self.events.try_recv() {
            self.receive(event);
        }
    }

    /// The next event, if there is one. Call it each frame until it gives none.
    ///
    /// The example of the [module](self) uses it.
    pub fn poll(&mut self) -> Option<Event> {
        self.receive_pending();
        self.received.pop_front()
    }

    /// Whether any request is unfinished.
    pub fn is_busy(&mut self) -> bool {
        self.receive_pending();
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
