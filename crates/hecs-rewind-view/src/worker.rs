//! Answers one kind of question on a thread of its own. Questions that pile up are skipped, all but the latest.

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
pub struct Names(pub PathBuf, pub Option<PathBuf>);

/// Those files, open. Each worker has its own, as reading a frame moves a reader.
pub struct OpenFiles {
    pub shown: FrameFile,
    pub other: Option<FrameFile>,
}

/// A question about the files.
pub trait Job: Clone + PartialEq + Send + 'static {
    type Answer: Send;

    /// A long job stops once `is_wanted` is false. Its answer is then thrown away.
    fn run(
        &self,
        films: &mut OpenFiles,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Self::Answer, FormatError>;

    /// Whether an answer to `earlier` is of no use now. Otherwise it is shown until this one is ready.
    fn outdates(&self, _earlier: &Self) -> bool {
        false
    }
}

pub type Outcome<J> = Result<<J as Job>::Answer, String>;

/// A question or an answer, with the number of its round. A round ends when its questions are outdated.
type InRound<T> = (u64, T);

pub struct Worker<J: Job> {
    questions: Sender<InRound<(J, egui::Context)>>,
    answers: Receiver<InRound<Outcome<J>>>,
    round: Arc<AtomicU64>,
    asked: Option<J>,
    latest: Option<Outcome<J>>,
}

impl<J: Job> Worker<J> {
    pub fn new(names: &Names) -> Self {
        let ((questions, inbox), (outbox, answers)) = (mpsc::channel(), mpsc::channel());
        let round = Arc::<AtomicU64>::default();
        let (names, current) = (names.clone(), round.clone());
        let thread = std::thread::Builder::new()
            .name("rewind-view".to_owned())
            .stack_size(STACK_BYTES);
        let started = thread.spawn(move || work::<J>(&names, &current, &inbox, &outbox));
        let latest = started
            .err()
            .map(|error| Err(format!("no thread could be started: {error}")));
        Self {
            questions,
            answers,
            round,
            asked: None,
            latest,
        }
    }

    /// Gives the latest answer, which may be to an earlier question. The interface is drawn again when another comes.
    pub fn ask(&mut self, job: J, ui: &egui::Ui) -> Option<&Outcome<J>> {
        if self
            .asked
            .as_ref()
            .is_some_and(|earlier| job.outdates(earlier))
        {
            self.cancel();
        }
        let round = self.round.load(Ordering::Relaxed);
        if self.asked.as_ref() != Some(&job) {
            _ = self
                .questions
                .send((round, (job.clone(), ui.ctx().clone())));
            self.asked = Some(job);
        }
        if let Some((_, answer)) = self.answers.try_iter().filter(|it| it.0 == round).last() {
            self.latest = Some(answer);
        }
        self.latest.as_ref()
    }

    /// Stops the job that is running, and forgets the last answer.
    pub fn cancel(&mut self) {
        self.round.fetch_add(1, Ordering::Relaxed);
        (self.asked, self.latest) = (None, None);
    }
}

impl<J: Job> Drop for Worker<J> {
    fn drop(&mut self) {
        self.cancel();
    }
}

fn work<J: Job>(
    names: &Names,
    current: &AtomicU64,
    inbox: &Receiver<InRound<(J, egui::Context)>>,
    outbox: &Sender<InRound<Outcome<J>>>,
) {
    let mut open = None;
    while let Ok(first) = inbox.recv() {
        let (round, (job, interface)) = inbox.try_iter().last().unwrap_or(first);
        let is_wanted = || current.load(Ordering::Relaxed) == round;
        let answer = up_to_date(open.take(), names).and_then(|films| {
            job.run(open.insert(films), &is_wanted)
                .map_err(|error| Escaped(&error.to_string()).to_string())
        });
        _ = outbox.send((round, answer));
        interface.request_repaint();
    }
}

fn up_to_date(open: Option<OpenFiles>, names: &Names) -> Result<OpenFiles, String> {
    let film = |open: Option<FrameFile>, file: &PathBuf| {
        let film = open.map_or_else(
            || FrameFile::open(file, &Limits::default()),
            |mut it| it.refresh().map(|()| it),
        );
        film.map_err(|error| Escaped(&format!("{}: {error}", file.display())).to_string())
    };
    let (shown, other) = open.map(|it| (it.shown, it.other)).unzip();
    Ok(OpenFiles {
        shown: film(shown, &names.0)?,
        other: names
            .1
            .as_ref()
            .map(|file| film(other.flatten(), file))
            .transpose()?,
    })
}
