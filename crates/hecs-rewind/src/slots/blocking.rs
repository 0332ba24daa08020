//! The calls that wait for the worker. A browser cannot wait, so they are not compiled for it.

use std::collections::VecDeque;

use super::{Event, Loaded, Request, Slot, SlotError, Slots, Status};
use crate::Save;

/// These wait for the storage, so a frame takes longer and there is nothing to poll. They do not exist on the web.
impl Slots {
    /// Like [`save`](Self::save), and returns once the save would survive a loss of power.
    ///
    /// The example of [`load_now`](Self::load_now) uses it.
    ///
    /// # Errors
    /// [`SlotError::Full`] or [`SlotError::Storage`] if it cannot be written, and [`SlotError::Save`] or
    /// [`SlotError::Panicked`] if it cannot be encoded.
    pub fn save_now(&mut self, slot: &str, save: Save) -> Result<(), SlotError> {
        let request = self.save(slot, save);
        self.wait_for_result(request).map(drop)
    }

    /// Like [`load`](Self::load), and gives the result.
    ///
    /// ```
    /// use hecs_rewind::Registry;
    /// use hecs_rewind::slots::{Memory, Slots};
    ///
    /// let (registry, mut world) = (Registry::builder().component::<u32>("gold").build()?, hecs::World::new());
    /// let (mut slots, purse) = (Slots::new(Memory::new()), world.spawn((12_u32,)));
    /// slots.save_now("Chapter 1", registry.save(&mut world)?)?;
    /// world.clear();
    /// registry.load(&mut world, &slots.load_now("Chapter 1")?.archive)?;
    /// assert_eq!(*world.get::<&u32>(purse)?, 12);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`SlotError::NoSuchSlot`], [`SlotError::Storage`], and [`SlotError::Save`] if it has no save that opens.
    pub fn load_now(&mut self, slot: &str) -> Result<Loaded, SlotError> {
        let request = self.load(slot);
        let Status::Loaded(loaded) = self.wait_for_result(request)? else {
            unreachable!("a load ends as loaded")
        };
        Ok(*loaded)
    }

    /// Like [`list`](Self::list), and gives the result.
    ///
    /// The example of [`autosave`](Self::autosave) uses it.
    ///
    /// # Errors
    /// [`SlotError::Storage`].
    pub fn list_now(&mut self) -> Result<Vec<Slot>, SlotError> {
        let request = self.list();
        let Status::Listed(slots) = self.wait_for_result(request)? else {
            unreachable!("a listing ends as listed")
        };
        Ok(slots)
    }

    /// Waits for a request that was just made, and gives its final status, with a failure as an error.
    fn wait_for_result(&mut self, request: Request) -> Result<Status, SlotError> {
        match self
            .wait(request)
            .expect("the worker ends every request")
            .status
        {
            Status::Failed(error) => Err(error),
            status => Ok(status),
        }
    }

    /// Waits until every request is finished. Call it before quitting, and then poll, to learn of a failure.
    pub fn flush(&mut self) {
        self.wait_until(self.requested);
    }

    /// Waits for one request, takes its events out of those to be polled, and gives the last. Gives nothing if that has
    /// been taken already.
    ///
    /// The example of [`save`](Self::save) uses it.
    pub fn wait(&mut self, request: Request) -> Option<Event> {
        // A request of another `Slots` may have a number that this one has not reached, and must not wait for ever.
        self.wait_until(request.0.min(self.requested));
        let (mut own, others): (VecDeque<_>, _) = self
            .received
            .drain(..)
            .partition(|event| event.request == request);
        self.received = others;
        own.pop_back()
    }

    /// Receives events until so many requests have ended, or the worker is gone.
    fn wait_until(&mut self, finished: u64) {
        while self.finished < finished
            && let Ok(event) = self.events.recv()
        {
            self.receive(event);
        }
    }
}
