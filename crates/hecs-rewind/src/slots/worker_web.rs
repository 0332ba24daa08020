//! The worker in a browser, which has no threads. It has the same interface as the one in `worker.rs`.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::mpsc::Sender;

use super::jobs::{Job, RunningJob};
use super::{Event, Storage};

/// Carries out jobs in order on the page's own thread, starting once the current callback has returned.
///
/// It holds the function that queues a job, which hides the type of the storage.
pub(super) struct Worker(Box<dyn Fn(Job)>);

/// What the worker shares with its task. The task keeps it alive, so queued jobs finish even if `Slots` is dropped.
struct Queue<S> {
    storage: S,
    events: Sender<Event>,
    jobs: RefCell<VecDeque<Job>>,
    /// Whether a task is at work on `jobs`. There is at most one, which keeps the jobs in order.
    is_running: Cell<bool>,
}

impl Worker {
    pub fn start(storage: impl Storage + 'static, events: Sender<Event>) -> Self {
        let queue = Rc::new(Queue {
            storage,
            events,
            jobs: RefCell::default(),
            is_running: Cell::new(false),
        });
        Self(Box::new(move |job| {
            queue.jobs.borrow_mut().push_back(job);
            if !queue.is_running.replace(true) {
                wasm_bindgen_futures::spawn_local(work(queue.clone()));
            }
        }))
    }

    pub fn send(&self, job: Job) {
        (self.0)(job);
    }
}

/// The task. It ends when the queue is empty.
async fn work(queue: Rc<Queue<impl Storage>>) {
    // The borrow ends within the closure, so the game can queue a job while this task is suspended.
    let next = || queue.jobs.borrow_mut().pop_front();
    while let Some(job) = next() {
        let running = RunningJob::start(&queue.storage, &queue.events, &job);
        running.report(running.carry_out(job.task).await);
    }
    queue.is_running.set(false);
}
