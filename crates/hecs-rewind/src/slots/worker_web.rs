use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::mpsc::Sender;

use super::jobs::{Job, RunningJob};
use super::{Event, Storage};

/// Carries out jobs in order on the page's own thread, starting once the current callback has returned.
pub(super) struct Worker(Box<dyn Fn(Job)>);

struct Queue<S> {
    storage: S,
    events: Sender<Event>,
    jobs: RefCell<VecDeque<Job>>,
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

async fn work(queue: Rc<Queue<impl Storage>>) {
    let next = || queue.jobs.borrow_mut().pop_front();
    while let Some(job) = next() {
        let run = RunningJob::start(&queue.storage, &queue.events, &job);
        run.report(run.carry_out(job.task).await);
    }
    queue.is_running.set(false);
}
