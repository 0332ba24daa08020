//! What the worker does for each request. It is `async` for the sake of browsers, and the same on every platform.

mod listing;
mod loading;
mod saving;

use std::cell::RefCell;
use std::sync::mpsc::Sender;

use super::{Event, Operation, Request, SlotError, Status, Storage};
use crate::{Limits, Save};

type Done<T> = Result<T, SlotError>;

pub(super) struct Job {
    pub request: Request,
    pub task: Task,
    pub limits: Limits,
    pub playthrough: String,
}

pub(super) enum Task {
    Save(String, Box<Save>),
    Autosave(u8, Box<Save>),
    Load(String),
    LoadNewest,
    List,
    Copy(String, String),
    Delete(String),
    DeleteAll,
}

/// One request being carried out.
pub(super) struct RunningJob<'a, S> {
    storage: &'a S,
    events: &'a Sender<Event>,
    request: Request,
    operation: Operation,
    slot: RefCell<Option<String>>,
    limits: Limits,
    playthrough: String,
}

impl<'a, S: Storage> RunningJob<'a, S> {
    pub fn start(storage: &'a S, events: &'a Sender<Event>, job: &Job) -> Self {
        let (operation, slot) = match &job.task {
            Task::Save(slot, _) => (Operation::Save, Some(slot)),
            Task::Autosave(..) => (Operation::Save, None),
            Task::Load(slot) => (Operation::Load, Some(slot)),
            Task::LoadNewest => (Operation::Load, None),
            Task::List => (Operation::List, None),
            Task::Copy(_, to) => (Operation::Copy, Some(to)),
            Task::Delete(slot) => (Operation::Delete, Some(slot)),
            Task::DeleteAll => (Operation::Delete, None),
        };
        let run = Self {
            storage,
            events,
            request: job.request,
            operation,
            slot: slot.cloned().into(),
            limits: job.limits,
            playthrough: job.playthrough.clone(),
        };
        run.report(Status::Started);
        run
    }

    /// The work goes on even if nobody is listening any more.
    pub fn report(&self, status: Status) {
        _ = self.events.send(Event {
            request: self.request,
            operation: self.operation,
            slot: self.slot.borrow().clone(),
            status,
        });
    }

    pub async fn carry_out(&self, task: Task) -> Status {
        let done = match task {
            Task::Save(slot, save) => self.save(slot, *save).await,
            Task::Autosave(count, save) => self.autosave(count, *save).await,
            Task::Load(slot) => self.load(&slot).await,
            Task::LoadNewest => self.load_newest().await,
            Task::List => self.list().await.map(Status::Listed),
            Task::Copy(from, to) => self.copy(&from, &to).await,
            Task::Delete(slot) => self.delete(&slot).await,
            Task::DeleteAll => self.delete_all().await,
        };
        done.unwrap_or_else(Status::Failed)
    }
}
