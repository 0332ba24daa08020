//! The worker on platforms that have threads. `worker_web.rs` takes its place in a browser.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use super::jobs::{Job, RunningJob};
use super::{Event, SlotError, Status, Storage};

/// A thread that carries out jobs in order, and the channel to it. They are `None` only while it is being dropped.
pub(super) struct Worker(Option<(Sender<Job>, JoinHandle<()>)>);

impl Worker {
    pub fn start(storage: impl Storage + Send + 'static, events: Sender<Event>) -> Self {
        let (jobs, queue) = mpsc::channel::<Job>();
        let work = move || {
            for job in queue {
                let running = RunningJob::start(&storage, &events, &job);
                // A panic in the game's serde code or storage fails this request, and leaves the thread for the next.
                let status = catch_unwind(AssertUnwindSafe(|| {
                    pollster::block_on(running.carry_out(job.task))
                }));
                running.report(status.unwrap_or_else(|panic| {
                    Status::Failed(SlotError::Panicked(message_of(&*panic).to_owned()))
                }));
            }
        };
        // As much stack as a main thread has, so that a value which can be saved there can be saved here.
        let thread = thread::Builder::new()
            .name("hecs-rewind slots".to_owned())
            .stack_size(8 << 20)
            .spawn(work);
        Self(Some((jobs, thread.expect("the system can start a thread"))))
    }

    pub fn send(&self, job: Job) {
        let sent = self
            .0
            .as_ref()
            .is_some_and(|(jobs, _)| jobs.send(job).is_ok());
        assert!(sent, "the worker runs until it is dropped");
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.0.take() {
            // Closing the channel ends the thread's loop, once it has carried out the jobs that are queued.
            drop(jobs);
            _ = thread.join();
        }
    }
}

/// The text of a panic. Its payload is a `&str` or a `String`, depending on whether it was formatted.
fn message_of(panic: &(dyn Any + Send)) -> &str {
    panic
        .downcast_ref::<&str>()
        .copied()
        .or(panic.downcast_ref::<String>().map(String::as_str))
        .unwrap_or("no message")
}
