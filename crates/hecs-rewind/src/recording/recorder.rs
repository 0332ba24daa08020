//! The flight recorder that a game holds, and the loops of the two threads behind it.
//!
//! The game's thread sends frames to the encoder's thread, and waits if that falls behind. The encoder sends blocks to
//! the disk's thread, and drops them if that falls behind. So a disk that hangs never stops the game.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, io, thread};

use hecs_rewind_format::recording::Block;

use super::disk::BlockFile;
use super::encoder::FrameEncoder;
use super::{FrameMessage, Options};
use crate::Error;
use crate::snapshot::interrupted;

/// The game waits once it is this many frames ahead of the encoder. That keeps memory flat, and bounds what a kill
/// loses.
const WAITING_FRAMES: usize = 8;

/// Blocks are dropped once so many wait for the disk.
const WAITING_BLOCKS: usize = 64;

/// A frame waits at most this long for its block to end.
const BLOCK_TIME: Duration = Duration::from_millis(500);

/// How long a flush waits for a disk that does not answer.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(5);

/// Writes what a timeline [streams](crate::Timeline::stream_to) to a file, on threads of its own.
///
/// Clones are the same recorder. It ends when the last is dropped, a timeline's included, and then waits for its frames
/// to be written. See the [module](super) for an example.
#[derive(Clone)]
pub struct FlightRecorder(Arc<RecorderInner>);

/// What the clones of one [`FlightRecorder`] share. Dropping it flushes the file, and then ends both threads.
struct RecorderInner {
    messages: SyncSender<Message>,
    shared: Arc<SharedState>,
    /// Only the frames whose number is a multiple of this are stored.
    every: u64,
    /// The id of the stream whose snapshot the encoder has. A stream holds the lock while it sends.
    last_stream: Mutex<Option<u64>>,
}

/// What the game's, the encoder's and the disk's threads all reach.
struct SharedState {
    file: PathBuf,
    /// The first error that the game has not taken yet.
    error: Mutex<Option<Error>>,
    /// Set when a block is lost. The encoder then starts a new group, as the rest of the old one could not be read.
    wants_a_group: AtomicBool,
}

/// From the game's thread to the encoder's.
enum Message {
    Frame(Box<FrameMessage>),
    Mark(String),
    Flush(FlushRequest),
}

/// The two signals that a flush waits for.
struct FlushRequest {
    /// It is dropped when all earlier frames have been encoded.
    encoded: Sender<()>,
    /// It is sent to when they have been written.
    written: Sender<()>,
}

/// From the encoder's thread to the disk's.
enum DiskMessage {
    Block(Block),
    /// Asks for an answer once all earlier blocks have been written.
    Flushed(Sender<()>),
}

impl SharedState {
    /// Keeps an error for the game, unless an earlier one is still waiting.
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

impl Options {
    /// Starts the file. One that has its name is kept, with `.old` added, as it may be that of a crash.
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be written, or no thread can be started.
    pub fn create(self, file: impl AsRef<Path>) -> Result<FlightRecorder, Error> {
        FlightRecorder::start(file.as_ref(), self)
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

    /// Creates the file, and starts both threads.
    fn start(file: &Path, options: Options) -> Result<Self, Error> {
        let disk = BlockFile::create(file, options.most_bytes).map_err(Error::in_file(file))?;
        let shared = Arc::new(SharedState {
            file: file.to_owned(),
            error: Mutex::default(),
            wants_a_group: false.into(),
        });
        let (messages, for_encoder) = mpsc::sync_channel(WAITING_FRAMES);
        let (blocks, for_disk) = mpsc::sync_channel(WAITING_BLOCKS);
        let every = options.every;
        let disk_shared = shared.clone();
        let encoder_shared = shared.clone();
        let named = |name: &str| thread::Builder::new().name(name.to_owned());
        named("recording disk")
            .spawn(move || write_blocks(disk, &for_disk, &disk_shared))
            .map_err(Error::in_file(file))?;
        let encode = move || {
            let attempt = interrupted::attempt(|| {
                encode_frames(
                    FrameEncoder::new(options),
                    &for_encoder,
                    &blocks,
                    &encoder_shared,
                )
            });
            if attempt.is_err() {
                encoder_shared.fail_with("the game's own code panicked while a frame was encoded, which has ended the recording");
            }
        };
        named("recording encoder")
            .spawn(encode)
            .map_err(Error::in_file(file))?;
        Ok(Self(Arc::new(RecorderInner {
            messages,
            shared,
            every,
            last_stream: Mutex::default(),
        })))
    }

    /// Labels the frame that is stored next, for the viewer's timeline. The text is cut at 256 bytes. See the
    /// [module](super) for an example.
    pub fn mark(&self, text: &str) {
        _ = self.0.messages.send(Message::Mark(text.to_owned()));
    }

    /// Waits until all frames so far are in the file.
    ///
    /// # Errors
    /// Any that [`take_error`](Self::take_error) would give, and [`Error::File`] if the disk has not answered for five
    /// seconds.
    pub fn flush(&self) -> Result<(), Error> {
        self.0.flush();
        self.take_error().map_or(Ok(()), Err)
    }

    /// The first thing that has gone wrong since this was last called, such as a full disk or a value that cannot be
    /// saved. Frames are then missing from the file. The recorder tries again by itself, and never stops the game.
    ///
    /// The example of [`Options`](super::Options) calls it in each frame.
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

    /// Whether the two are clones of one recorder.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Whether the frame of this number is to be stored. Since that goes by numbers, a frame that is played again is
    /// stored again, and two peers store the same frames.
    pub(crate) fn stores(&self, number: u64) -> bool {
        number.is_multiple_of(self.0.every)
    }

    /// Sends the frame that `make` builds, and waits if the encoder is too far behind.
    ///
    /// `make` is told whether the encoder's snapshot is still the one that this stream left. If not, the message must
    /// bring a whole snapshot.
    pub(crate) fn send(&self, stream: u64, make: impl FnOnce(bool) -> FrameMessage) {
        let mut last_stream = self
            .0
            .last_stream
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        // The id is taken out, so that the next frame brings a snapshot if `make` panics.
        let is_in_step = last_stream.take() == Some(stream);
        let message = make(is_in_step);
        // This fails only if the encoder has panicked, which it reports itself.
        _ = self.0.messages.send(Message::Frame(message.into()));
        *last_stream = Some(stream);
    }
}

impl RecorderInner {
    fn flush(&self) {
        let (encoded, when_encoded) = mpsc::channel();
        let (written, when_written) = mpsc::channel();
        _ = self
            .messages
            .send(Message::Flush(FlushRequest { encoded, written }));
        // Encoding may take as long as it needs. Only the wait for the disk has a limit.
        _ = when_encoded.recv();
        if when_written.recv_timeout(FLUSH_TIMEOUT).is_err() {
            self.shared
                .fail_with("the last frames could not be written");
        }
    }
}

impl Drop for RecorderInner {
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

/// The loop of the encoder's thread. It ends when the recorder is dropped.
fn encode_frames(
    mut encoder: FrameEncoder,
    messages: &Receiver<Message>,
    disk: &SyncSender<DiskMessage>,
    shared: &SharedState,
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
        let is_idle = message.is_err();
        let mut flush = None;
        match message {
            Ok(Message::Frame(frame)) => {
                if shared.wants_a_group.swap(false, Ordering::Relaxed) {
                    encoder.writer.end_group();
                }
                if let Err(error) = encoder.encode(*frame) {
                    shared.fail(error);
                }
            }
            Ok(Message::Mark(text)) => encoder.mark(text),
            Ok(Message::Flush(request)) => flush = Some(request),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }

        // The first message after a block has ended starts the clock for the next.
        let is_due = flush.is_some()
            || *deadline.get_or_insert_with(|| Instant::now() + BLOCK_TIME) <= Instant::now();
        if is_due {
            // A mark waits for its frame, unless none has come for a whole block's time.
            let stores_marks =
                flush.is_some() || is_idle && !encoder.writer.has_unfinished_frames();
            if stores_marks {
                encoder.store_waiting_marks();
            }
            encoder.writer.end_block();
            // Marks that still wait need another deadline, in case no frame comes.
            deadline =
                (!stores_marks && encoder.has_waiting_marks()).then(|| Instant::now() + BLOCK_TIME);
        }

        for block in encoder.writer.take_blocks() {
            if block.starts_group {
                is_broken = false;
            }
            // Waiting for the disk would in the end make the game wait, so a block that finds no room is dropped.
            if !is_broken && disk.try_send(DiskMessage::Block(block)).is_err() {
                is_broken = true;
                shared.wants_a_group.store(true, Ordering::Relaxed);
                shared.fail_with("the disk cannot keep up, so frames are missing");
            }
        }
        if let Some(FlushRequest { encoded, written }) = flush {
            // If the queue is full, `written` is dropped here and the flush reports a failure.
            _ = disk.try_send(DiskMessage::Flushed(written));
            drop(encoded);
        }
    }
}

/// The loop of the disk's thread. It ends when the encoder's does.
fn write_blocks(mut disk: BlockFile, messages: &Receiver<DiskMessage>, shared: &SharedState) {
    for message in messages {
        match message {
            DiskMessage::Block(block) => {
                if let Err(error) = disk.append(&block) {
                    shared.fail(Error::in_file(&disk.path)(error));
                }
                shared
                    .wants_a_group
                    .fetch_or(disk.wants_a_group(), Ordering::Relaxed);
            }
            DiskMessage::Flushed(done) => _ = done.send(()),
        }
    }
}
