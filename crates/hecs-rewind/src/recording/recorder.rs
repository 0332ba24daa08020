//! The handle that a game holds, and the two threads behind it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use hecs_rewind_format::recording::Block;

use super::disk::Disk;
use super::encoder::Encoder;
use super::{FrameMessage, Options};
use crate::Error;
use crate::snapshot::interrupted;

/// The game waits once it is this many frames ahead of the encoder. That keeps memory flat, and bounds what a kill loses.
const WAITING_FRAMES: usize = 8;

/// Blocks are dropped once so many wait for the disk.
const WAITING_BLOCKS: usize = 64;

/// A frame waits at most this long for its block to end.
const BLOCK_TIME: Duration = Duration::from_millis(500);

/// How long a flush waits for a disk that does not answer.
const PATIENCE: Duration = Duration::from_secs(5);

/// Writes what a timeline [streams](crate::Timeline::stream_to) to a file, on threads of its own.
///
/// Clones are the same recorder. It ends when the last is dropped, a timeline's included, and then waits for its frames to
/// be written. See the [module](super) for an example.
#[derive(Clone)]
pub struct FlightRecorder(Arc<Handle>);

struct Handle {
    messages: SyncSender<Message>,
    shared: Arc<Shared>,
    every: u64,
    /// The stream whose snapshot the encoder has. The lock is held while that sends.
    owner: Mutex<Option<u64>>,
}

struct Shared {
    file: PathBuf,
    error: Mutex<Option<Error>>,
    wants_a_group: AtomicBool,
}

enum Message {
    FrameMessage(Box<FrameMessage>),
    Mark(String),
    /// The first sender is dropped when all has been encoded, and the second is told when it has been written.
    Flush(Sender<()>, Sender<()>),
}

enum ForDisk {
    Block(Block),
    Flushed(Sender<()>),
}

impl Shared {
    fn fail(&self, error: Error) {
        self.error
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get_or_insert(error);
    }

    fn fail_with(&self, cause: &str) {
        self.fail(Error::in_file(&self.file)(io::Error::other(cause)));
    }
}

impl FlightRecorder {
    /// Starts a recording with no size cap. A file that has its name is kept, with `.old` added.
    ///
    /// # Errors
    /// As for [`Options::create`].
    pub fn create(file: impl AsRef<Path>) -> Result<Self, Error> {
        Self::options().create(file)
    }

    /// For a size cap and other choices.
    pub fn options() -> Options {
        Options::new()
    }

    pub(super) fn start(file: &Path, options: Options) -> Result<Self, Error> {
        let disk = Disk::create(file, options.most_bytes).map_err(Error::in_file(file))?;
        let shared = Arc::new(Shared {
            file: file.to_owned(),
            error: Mutex::default(),
            wants_a_group: false.into(),
        });
        let ((messages, for_encoder), (blocks, for_disk)) = (
            mpsc::sync_channel(WAITING_FRAMES),
            mpsc::sync_channel(WAITING_BLOCKS),
        );
        let (every, [ours, theirs]) = (options.every, [shared.clone(), shared.clone()]);
        let named = |name: &str| thread::Builder::new().name(name.to_owned());
        named("recording disk")
            .spawn(move || write_blocks(disk, &for_disk, &ours))
            .map_err(Error::in_file(file))?;
        let encode = move || {
            if interrupted::attempt(|| {
                encode_frames(Encoder::new(options), &for_encoder, &blocks, &theirs)
            })
            .is_err()
            {
                theirs.fail_with("the game's own code panicked while a frame was encoded, which has ended the recording");
            }
        };
        named("recording encoder")
            .spawn(encode)
            .map_err(Error::in_file(file))?;
        Ok(Self(Arc::new(Handle {
            messages,
            shared,
            every,
            owner: Mutex::default(),
        })))
    }

    /// Labels the frame that is stored next, for the viewer's timeline. The text is cut at 256 bytes.
    pub fn mark(&self, text: &str) {
        _ = self.0.messages.send(Message::Mark(text.to_owned()));
    }

    /// Waits until all frames so far are in the file.
    ///
    /// # Errors
    /// Any that [`take_error`](Self::take_error) would give, and [`Error::File`] if the disk has not answered for five seconds.
    pub fn flush(&self) -> Result<(), Error> {
        self.0.flush();
        self.take_error().map_or(Ok(()), Err)
    }

    /// The first thing that has gone wrong since this was last called, such as a full disk or a value that cannot be saved.
    /// Frames are then missing from the file. The recorder tries again by itself, and never stops the game.
    pub fn take_error(&self) -> Option<Error> {
        self.0
            .shared
            .error
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
    }

    pub(crate) fn fail(&self, error: Error) {
        self.0.shared.fail(error);
    }

    pub(crate) fn fail_with(&self, cause: &str) {
        self.0.shared.fail_with(cause);
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Going by numbers, a frame that is played again is stored again, and two peers store the same frames.
    pub(crate) fn stores(&self, number: u64) -> bool {
        number.is_multiple_of(self.0.every)
    }

    /// `make` is told whether the encoder still has the snapshot that this stream left it.
    pub(crate) fn send(&self, stream: u64, make: impl FnOnce(bool) -> FrameMessage) {
        let mut owner = self.0.owner.lock().unwrap_or_else(PoisonError::into_inner);
        // If `make` panics, the next frame must bring a snapshot.
        let shot = make(owner.take() == Some(stream));
        _ = self.0.messages.send(Message::FrameMessage(shot.into()));
        *owner = Some(stream);
    }
}

impl Handle {
    fn flush(&self) {
        let ((encoding, encoded), (writing, written)) = (mpsc::channel(), mpsc::channel());
        _ = self.messages.send(Message::Flush(encoding, writing));
        _ = encoded.recv();
        if written.recv_timeout(PATIENCE).is_err() {
            self.shared
                .fail_with("the last frames could not be written");
        }
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.flush();
    }
}

impl fmt::Debug for FlightRecorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FlightRecorder")
            .field("file", &self.0.shared.file)
            .finish_non_exhaustive()
    }
}

fn encode_frames(
    mut encoder: Encoder,
    messages: &Receiver<Message>,
    disk: &SyncSender<ForDisk>,
    shared: &Shared,
) {
    // When the block that is being made must end.
    let mut deadline: Option<Instant> = None;
    // Whether a block of the current group has been dropped.
    let mut is_broken = false;
    loop {
        let message = match deadline {
            Some(deadline) => {
                messages.recv_timeout(deadline.saturating_duration_since(Instant::now()))
            }
            None => messages.recv().map_err(RecvTimeoutError::from),
        };
        let (is_idle, mut flush) = (message.is_err(), None);
        match message {
            Ok(Message::FrameMessage(shot)) => {
                if shared.wants_a_group.swap(false, Ordering::Relaxed) {
                    encoder.writer.end_group();
                }
                encoder
                    .take(*shot)
                    .unwrap_or_else(|error| shared.fail(error));
            }
            Ok(Message::Mark(text)) => encoder.mark(text),
            Ok(Message::Flush(encoding, writing)) => flush = Some((encoding, writing)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        let is_due = flush.is_some()
            || *deadline.get_or_insert_with(|| Instant::now() + BLOCK_TIME) <= Instant::now();
        // A mark waits for its frame, unless none has come for a whole block's time.
        let with_last_marks = flush.is_some() || is_idle && !encoder.writer.has_unfinished_frames();
        let blocks = if is_due {
            encoder.flush(with_last_marks)
        } else {
            encoder.writer.take_blocks()
        };
        if is_due {
            deadline = encoder
                .has_waiting_marks()
                .then(|| Instant::now() + BLOCK_TIME)
                .filter(|_| !with_last_marks);
        }
        for block in blocks {
            is_broken &= !block.starts_group;
            if !is_broken && disk.try_send(ForDisk::Block(block)).is_err() {
                is_broken = true;
                shared.wants_a_group.store(true, Ordering::Relaxed);
                shared.fail_with("the disk cannot keep up, so frames are missing");
            }
        }
        if let Some((_encoding, writing)) = flush {
            _ = disk.try_send(ForDisk::Flushed(writing));
        }
    }
}

fn write_blocks(mut disk: Disk, work: &Receiver<ForDisk>, shared: &Shared) {
    for work in work {
        match work {
            ForDisk::Block(block) => {
                disk.append(&block)
                    .unwrap_or_else(|error| shared.fail(Error::in_file(&disk.path)(error)));
                shared
                    .wants_a_group
                    .fetch_or(disk.wants_a_group(), Ordering::Relaxed);
            }
            ForDisk::Flushed(done) => _ = done.send(()),
        }
    }
}
