//! Answers one kind of question on a thread of its own. Questions that pile up are skipped, all but the latest.
//!
//! This is the only module that opens the files, and it only reads them. It uses no other module.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};

use hecs_rewind_format::review::FrameFile;
use hecs_rewind_format::{Escaped, FormatError, Limits};

/// The deepest values that a file may hold need this much.
const STACK_BYTES: usize = 64 << 20;

/// The file that is shown, and the one beside it.
#[derive(Clone, Debug)]
pub struct FilePaths {
    pub shown: PathBuf,
    pub other: Option<PathBuf>,
}

/// Those files, open. Each worker has its own, as reading a frame moves a reader.
pub struct OpenFiles {
    pub shown: FrameFile,
    pub other: Option<FrameFile>,
}

/// A question about the files. A pane makes it anew each time it is drawn, and it runs only if it differs from the
/// last.
pub trait Job: Clone + PartialEq + Send + 'static {
    type Answer: Send;

    /// Works out the answer, on the worker's thread. A long job stops once `is_wanted` is false, and its answer is then
    /// thrown away.
    fn run(
        &self,
        files: &mut OpenFiles,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Self::Answer, FormatError>;

    /// Whether an answer to `earlier` is of no use now. Otherwise it is shown until this one is ready.
    fn outdates(&self, _earlier: &Self) -> bool {
        false
    }
}

/// A job's answer, or a message that is fit to be shown.
pub type Outcome<J> = Result<<J as Job>::Answer, String>;

/// What the interface sends to a worker's thread.
struct Request<J> {
    round: u64,
    job: J,
    /// Is asked to draw again when the answer is ready.
    interface: egui::Context,
}

/// What the thread sends back.
struct Reply<J: Job> {
    /// That of the request.
    round: u64,
    outcome: Outcome<J>,
}

/// The interface's end of a worker. Its thread ends when this is dropped.
pub struct Worker<J: Job> {
    requests: Sender<Request<J>>,
    replies: Receiver<Reply<J>>,
    /// Counts the cancellations. A job from an earlier round is no longer wanted, and its reply is ignored.
    round: Arc<AtomicU64>,
    /// The last job that was sent.
    asked: Option<J>,
    /// The last outcome of this round.
    latest: Option<Outcome<J>>,
}

impl<J: Job> Worker<J> {
    /// Starts the thread. It opens the files when the first job comes.
    pub fn new(paths: &FilePaths) -> Self {
        let (requests, inbox) = mpsc::channel();
        let (outbox, replies) = mpsc::channel();
        let round = Arc::<AtomicU64>::default();
        let paths = paths.clone();
        let current_round = round.clone();
        let thread = std::thread::Builder::new()
            .name("rewind-view".to_owned())
            .stack_size(STACK_BYTES);
        let started = thread.spawn(move || work::<J>(&paths, &current_round, &inbox, &outbox));
        // With no thread no reply will come, so the pane shows this error instead.
        let latest = started
            .err()
            .map(|error| Err(format!("no thread could be started: {error}")));
        Self {
            requests,
            replies,
            round,
            asked: None,
            latest,
        }
    }

    /// Sends the job, unless it is the same as the last. Returns the latest answer, which may be to an earlier
    /// question. It never waits: the interface is drawn again when another answer comes.
    pub fn ask(&mut self, job: J, ui: &egui::Ui) -> Option<&Outcome<J>> {
        if self
            .asked
            .as_ref()
            .is_some_and(|earlier| job.outdates(earlier))
        {
            self.cancel();
        }
        let round = self.round.load(Ordering::Relaxed);
        // A pane asks each time that it is drawn, mostly the same as before.
        if self.asked.as_ref() != Some(&job) {
            _ = self.requests.send(Request {
                round,
                job: job.clone(),
                interface: ui.ctx().clone(),
            });
            self.asked = Some(job);
        }
        if let Some(reply) = self
            .replies
            .try_iter()
            .filter(|reply| reply.round == round)
            .last()
        {
            self.latest = Some(reply.outcome);
        }
        self.latest.as_ref()
    }

    /// Stops the job that is running, and forgets the last answer.
    pub fn cancel(&mut self) {
        self.round.fetch_add(1, Ordering::Relaxed);
        self.asked = None;
        self.latest = None;
    }
}

impl<J: Job> Drop for Worker<J> {
    fn drop(&mut self) {
        // A long job would otherwise keep the thread running after the panel is gone.
        self.cancel();
    }
}

/// The thread's loop. It ends when the [`Worker`] is dropped.
fn work<J: Job>(
    paths: &FilePaths,
    current_round: &AtomicU64,
    inbox: &Receiver<Request<J>>,
    outbox: &Sender<Reply<J>>,
) {
    let mut open = None;
    while let Ok(first) = inbox.recv() {
        // Of the requests that have piled up, only the last is answered.
        let Request {
            round,
            job,
            interface,
        } = inbox.try_iter().last().unwrap_or(first);
        let is_wanted = || current_round.load(Ordering::Relaxed) == round;
        // After an error here `open` stays empty, so the next job opens the files anew.
        let outcome = open_or_refresh(open.take(), paths).and_then(|files| {
            job.run(open.insert(files), &is_wanted)
                .map_err(|error| Escaped(&error.to_string()).to_string())
        });
        _ = outbox.send(Reply { round, outcome });
        interface.request_repaint();
    }
}

/// Opens the files, or lets those that are open catch up with what has been written since.
fn open_or_refresh(open: Option<OpenFiles>, paths: &FilePaths) -> Result<OpenFiles, String> {
    let up_to_date = |open: Option<FrameFile>, path: &PathBuf| {
        let file = match open {
            Some(mut file) => file.refresh().map(|()| file),
            None => FrameFile::open(path, &Limits::default()),
        };
        file.map_err(|error| Escaped(&format!("{}: {error}", path.display())).to_string())
    };
    let (shown, other) = match open {
        Some(files) => (Some(files.shown), files.other),
        None => (None, None),
    };
    Ok(OpenFiles {
        shown: up_to_date(shown, &paths.shown)?,
        other: paths
            .other
            .as_ref()
            .map(|path| up_to_date(other, path))
            .transpose()?,
    })
}
