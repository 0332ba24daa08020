//! What the worker does for each request. It is `async` for the sake of browsers, and the same on every platform.
//!
//! All rules about slots are here, above the storage: previous saves, the order of saves, and the rotation of
//! autosaves. It uses `slots::names` and `save`, and never sees a world. It reads the clock, and does its other I/O
//! through the [`Storage`]. Encoding a save runs the game's serde code.

mod listing;
mod loading;
mod saving;

use std::cell::RefCell;
use std::sync::mpsc::Sender;

use super::{Event, Operation, Request, SlotError, Status, Storage};
use crate::{Limits, Save};

type SlotResult<T> = Result<T, SlotError>;

/// A request on its way to the worker, with the settings that `Slots` had when it was made.
pub(super) struct Job {
    pub request: Request,
    pub task: Task,
    pub limits: Limits,
    pub playthrough: String,
}

/// What a request asks for. Each variant is made by the method of `Slots` that has its name.
pub(super) enum Task {
    Save { slot: String, save: Box<Save> },
    Autosave { count: u8, save: Box<Save> },
    Load(String),
    LoadNewest,
    List,
    Copy { from: String, to: String },
    Delete(String),
    DeleteAll,
}

/// One request being carried out.
pub(super) struct RunningJob<'a, S> {
    storage: &'a S,
    events: &'a Sender<Event>,
    request: Request,
    operation: Operation,
    /// The slot that its events name. An autosave or Continue learns it only along the way.
    slot: RefCell<Option<String>>,
    limits: Limits,
    playthrough: String,
}

impl<'a, S: Storage> RunningJob<'a, S> {
    /// Reports that a job has started. The worker then passes its task to [`carry_out`](Self::carry_out).
    pub fn start(storage: &'a S, events: &'a Sender<Event>, job: &Job) -> Self {
        let (operation, slot) = match &job.task {
            Task::Save { slot, .. } => (Operation::Save, Some(slot)),
            Task::Autosave { .. } => (Operation::Save, None),
            Task::Load(slot) => (Operation::Load, Some(slot)),
            Task::LoadNewest => (Operation::Load, None),
            Task::List => (Operation::List, None),
            Task::Copy { to, .. } => (Operation::Copy, Some(to)),
            Task::Delete(slot) => (Operation::Delete, Some(slot)),
            Task::DeleteAll => (Operation::Delete, None),
        };
        let running = Self {
            storage,
            events,
            request: job.request,
            operation,
            slot: slot.cloned().into(),
            limits: job.limits,
            playthrough: job.playthrough.clone(),
        };
        running.report(Status::Started);
        running
    }

    /// Sends an event to the game. The work goes on even if nobody is listening any more.
    pub fn report(&self, status: Status) {
        _ = self.events.send(Event {
            request: self.request,
            operation: self.operation,
            slot: self.slot.borrow().clone(),
            status,
        });
    }

    /// Names the slot in all later events.
    fn set_slot(&self, slot: Option<String>) {
        *self.slot.borrow_mut() = slot;
    }

    /// Does the work, and gives the final status for the worker to report.
    pub async fn carry_out(&self, task: Task) -> Status {
        let result = match task {
            Task::Save { slot, save } => self.save(slot, *save).await,
            Task::Autosave { count, save } => self.autosave(count, *save).await,
            Task::Load(slot) => self.load(&slot).await,
            Task::LoadNewest => self.load_newest().await,
            Task::List => self.list().await.map(Status::Listed),
            Task::Copy { from, to } => self.copy(&from, &to).await,
            Task::Delete(slot) => self.delete(&slot).await,
            Task::DeleteAll => self.delete_all().await,
        };
        result.unwrap_or_else(Status::Failed)
    }
}
