//! Sends each frame that the game records or seeks to its flight recorders.
//!
//! A recorder has a snapshot of its own. So the game's thread mostly sends no more than the deltas that it already
//! holds.

use std::path::Path;
use std::sync::Arc;

use super::Timeline;
use super::ring::DeltaList;
use crate::frame::unique;
use crate::identity::Root;
use crate::recording::{
    Cause, FlightRecorder, FrameContent, FrameMessage, Moment, NamedEvent, ShortRecording,
};
use crate::registry::ROOT;
use crate::rewind::Direction;
use crate::save::{Converted, FrameState, encode_frame};
use crate::snapshot::{ColumnCache, Delta, Snapshot};
use crate::{Context, Error, Limits, Registry};

/// For a seek over more frames than this, sending a whole snapshot is quicker than applying the deltas.
pub(super) const MOST_CATCH_UP_FRAMES: u64 = 120;

/// A timeline's link to one flight recorder.
pub(super) struct Stream {
    flight_recorder: FlightRecorder,
    /// Tells the recorder whose snapshot it has. A new history gets a new id, and so starts with a whole snapshot.
    id: u64,
    /// How many tables the recorder's snapshot has.
    tables: usize,
    /// Whether the next frame is the first that the recorder gets of this history.
    starts_history: bool,
    /// The events of the frame that is being recorded.
    events: Vec<NamedEvent>,
}

/// How a recorder's snapshot gets from the last frame that was sent to the current one. A record or a seek chooses it.
#[derive(Clone)]
pub(super) enum CatchUp {
    /// By the delta that a record has just made.
    OneDelta(Arc<Delta>),
    /// By the deltas that a short seek has passed, starting at the frame `from`.
    Deltas { deltas: Arc<DeltaList>, from: u64 },
    /// By being replaced.
    WholeSnapshot,
}

impl Stream {
    /// Notes that the timeline was reset.
    pub fn start_history(&mut self) {
        self.id = unique();
        self.starts_history = true;
    }
}

impl Timeline {
    /// From now on, writes each frame that is recorded, sought or loaded to a [recording](crate::recording).
    ///
    /// It goes on through loads and changes of level, until the timeline is dropped or
    /// [`stop_streaming`](Self::stop_streaming) is called. A game that makes a new timeline gives that the same
    /// recorder. If a conversion or an asset's key needs the context, lend that to each record and seek.
    ///
    /// See the [`recording`](crate::recording) module for an example.
    pub fn stream_to(&mut self, recorder: &FlightRecorder) {
        // A recorder that is given twice must not get each frame twice.
        self.stop_streaming(recorder);
        self.streams.push(Stream {
            flight_recorder: recorder.clone(),
            id: unique(),
            tables: 0,
            starts_history: true,
            events: Vec::new(),
        });
    }

    /// Lets go of a recorder.
    pub fn stop_streaming(&mut self, recorder: &FlightRecorder) {
        self.streams
            .retain(|stream| !stream.flight_recorder.is(recorder));
    }

    pub(crate) fn is_streaming(&self) -> bool {
        !self.streams.is_empty()
    }

    /// Gives each recorder an error to report, for something that its file will lack.
    pub(crate) fn fail_streams(&self, cause: &str) {
        for stream in &self.streams {
            stream.flight_recorder.fail_with(cause);
        }
    }

    /// Writes the kept frames up to the current one as a recording, as for a bug report. It takes about a save for
    /// each. What is saved and does not rewind has its present value in all of them.
    ///
    /// If the file exists, it is kept with `.old` added to its name.
    ///
    /// ```
    /// use hecs_rewind::recording::Recording;
    /// use hecs_rewind::{Capacity, Context, Registry, Timeline};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let file = folder.path().join("bug.recording");
    /// let mut timeline = Timeline::new(&Registry::builder().component::<u32>("x").build()?, Capacity::frames(3));
    /// let mut world = hecs::World::new();
    /// for x in 0..10_u32 {
    ///     world.spawn((x,));
    ///     timeline.record(&mut world);
    /// }
    /// timeline.write_recording(&file, &Context::new())?;
    /// assert!(Recording::open(&file)?.moments().iter().map(|moment| moment.number).eq(7..10));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::File`] if it cannot be written, and any error of [`save_with`](Self::save_with) or
    /// [`Save::to_bytes`](crate::Save::to_bytes).
    pub fn write_recording(
        &self,
        file: impl AsRef<Path>,
        context: &Context<'_>,
    ) -> Result<(), Error> {
        self.write_recording_from(0, file.as_ref(), context)
    }

    /// Like [`write_recording`](Self::write_recording), but the frame `zero` gets the number 0, and earlier ones are
    /// left out.
    pub(crate) fn write_recording_from(
        &self,
        zero: u64,
        file: &Path,
        context: &Context<'_>,
    ) -> Result<(), Error> {
        let first = *self.kept().ok_or(Error::NothingRecorded)?.start();
        let mut snapshot = self.copy_of(first)?;
        let mut snapshot_at = first.number();
        let mut recording = ShortRecording::default();
        let start = first.number().max(zero);
        for number in start..=self.position {
            self.ring.travel(&mut snapshot, snapshot_at, number);
            snapshot_at = number;
            let frame = FrameState {
                snapshot: &snapshot,
                present: &self.present_in(&snapshot, number),
                epoch: 0,
            };
            let cause = if number == start {
                Cause::Start
            } else {
                Cause::Record
            };
            let mut moment = Moment::new(number - zero, cause);
            moment.checksum = Some(snapshot.checksum(&self.registry, &ColumnCache::default()));
            let save = encode_frame(&self.registry, &frame, context, &Limits::default())?;
            recording.push(&save, moment)?;
        }
        recording.write(file)
    }

    /// Copies the pending events for each recorder. Call it before the log records them, since a timeline of one frame
    /// confirms them at once.
    #[inline]
    pub(super) fn note_events_for_streams(&mut self) {
        for stream in &mut self.streams {
            stream.events = self.events.pending();
        }
    }

    /// Sends the current frame to the flight recorders. `catch_up` is called only if there are any.
    #[inline]
    pub(super) fn stream(
        &mut self,
        cause: Cause,
        catch_up: impl FnOnce(&Self) -> CatchUp,
        context: &Context<'_>,
    ) {
        if !self.streams.is_empty() {
            self.send_to_all(cause, &catch_up(self), context);
        }
    }

    fn send_to_all(&mut self, cause: Cause, catch_up: &CatchUp, context: &Context<'_>) {
        let snapshot = &self.recorder.snapshot;
        let number = self.position;
        let frame = FrameState {
            snapshot,
            present: &self.recorder.present,
            epoch: 0,
        };
        // It is asked for here and not on the encoder's thread, since by then the campaign may have changed.
        let has_campaign = self.clear_evidence.has_campaign();
        let run = has_campaign.then(|| saved_run(snapshot)).flatten();
        for stream in &mut self.streams {
            // A frame that is not stored is still sent, to keep the recorder's snapshot in step.
            let is_stored = stream.starts_history || stream.flight_recorder.stores(number);
            let cause = if stream.starts_history {
                Cause::Start
            } else {
                cause
            };
            stream.flight_recorder.send(stream.id, |is_in_step| {
                let mut content = None;
                if is_stored {
                    // A failed conversion costs the recording this frame, and does not fail the record or seek.
                    match content_of(&self.registry, &frame, run.clone(), context) {
                        Ok(converted) => content = Some(converted),
                        Err(error) => stream.flight_recorder.fail(error),
                    }
                }
                let catch_up = if is_in_step {
                    catch_up.clone()
                } else {
                    CatchUp::WholeSnapshot
                };
                FrameMessage {
                    catch_up: catch_up.into_task(snapshot, number, stream.tables),
                    moment: Moment::new(number, cause),
                    events: std::mem::take(&mut stream.events),
                    content,
                }
            });
            stream.tables = snapshot.tables.len();
            stream.starts_history = false;
        }
    }
}

/// What the encoder needs besides its snapshot to store a frame. Conversions run here, as they may need the context.
fn content_of(
    registry: &Registry,
    frame: &FrameState<'_>,
    run: Option<Arc<[u8]>>,
    context: &Context<'_>,
) -> Result<FrameContent, Error> {
    let converted = registry
        .converts_any()
        .then(|| Converted::of(registry, frame, context))
        .transpose()?;
    Ok(FrameContent {
        registry: registry.clone(),
        present: frame.present.duplicate(),
        converted,
        run,
    })
}

/// The save of a campaign's run that the frame carries, if it is up to date.
fn saved_run(snapshot: &Snapshot) -> Option<Arc<[u8]>> {
    let mut columns = snapshot
        .tables
        .iter()
        .filter_map(|table| table.column(ROOT));
    let root = columns.find_map(|column| column.rows::<Root>().first())?;
    root.observer.as_ref()?.saved_run()
}

impl CatchUp {
    /// The task that brings the recorder's copy to the frame `number`, which `snapshot` holds. The copy has only the
    /// first `tables` tables so far, and a delta may name newer ones.
    fn into_task(
        self,
        snapshot: &Snapshot,
        number: u64,
        tables: usize,
    ) -> Box<dyn FnOnce(&mut Snapshot) + Send> {
        match self {
            Self::OneDelta(delta) => {
                let new_tables = snapshot.empty_tables_from(tables);
                Box::new(move |copy| {
                    copy.tables.extend(new_tables);
                    copy.apply(&[&delta], Direction::Forward, None);
                })
            }
            Self::Deltas { deltas, from } => {
                let new_tables = snapshot.empty_tables_from(tables);
                Box::new(move |copy| {
                    copy.tables.extend(new_tables);
                    deltas.walk(from, number, |batch, direction| {
                        copy.apply(batch, direction, None)
                    });
                })
            }
            Self::WholeSnapshot => {
                let whole = snapshot.share();
                Box::new(move |copy| *copy = whole)
            }
        }
    }
}
