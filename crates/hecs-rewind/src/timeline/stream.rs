//! Sends each frame that the game records or seeks to its flight recorders.
//!
//! A recorder has a snapshot of its own. So the game's thread mostly sends no more than the deltas that it already holds.

use std::path::Path;
use std::sync::Arc;

use super::Timeline;
use super::ring::Pieces;
use crate::frame::unique;
use crate::recording::{
    Cause, Emitted, FlightRecorder, FrameContent, FrameMessage, Moment, ShortRecording,
};
use crate::rewind::Direction;
use crate::save::{Converted, FrameState, encode_frame};
use crate::snapshot::{ColumnCache, Delta, Snapshot};
use crate::{Context, Error, Limits};

/// Past so many frames, sending a snapshot is quicker than the way there.
pub(super) const LONGEST_WAY: u64 = 120;

pub(super) struct Stream {
    recorder: FlightRecorder,
    /// It changes when the recorder's snapshot is of no more use.
    id: u64,
    /// How many tables that snapshot has.
    tables: usize,
    starts_history: bool,
    /// Those of the frame that is being recorded.
    events: Vec<Emitted>,
}

/// How the snapshot has come to the current frame from the one before.
#[derive(Clone)]
pub(super) enum Way {
    Step(Arc<Delta>),
    /// The changes, and the frame that they are applied from.
    Along(Arc<Pieces>, u64),
    Jump,
}

impl Stream {
    pub fn start_history(&mut self) {
        (self.id, self.starts_history) = (unique(), true);
    }
}

impl Timeline {
    /// From now on, writes each frame that is recorded, sought or loaded to a [recording](crate::recording).
    ///
    /// It goes on through loads and changes of level, until the timeline is dropped or
    /// [`stop_streaming`](Self::stop_streaming) is called. A game that makes a new timeline gives that the same recorder. If
    /// a conversion or an asset's key needs the context, lend that to each record and seek.
    pub fn stream_to(&mut self, recorder: &FlightRecorder) {
        self.stop_streaming(recorder);
        self.streams.push(Stream {
            recorder: recorder.clone(),
            id: unique(),
            tables: 0,
            starts_history: true,
            events: Vec::new(),
        });
    }

    /// Lets go of a recorder.
    pub fn stop_streaming(&mut self, recorder: &FlightRecorder) {
        self.streams.retain(|it| !it.recorder.is(recorder));
    }

    pub(crate) fn is_streaming(&self) -> bool {
        !self.streams.is_empty()
    }

    /// Tells the recorders of something that their files will lack.
    pub(crate) fn fail_streams(&self, cause: &str) {
        for stream in &self.streams {
            stream.recorder.fail_with(cause);
        }
    }

    /// Writes the kept frames up to the current one as a recording, as for a bug report. It takes about a save for each.
    /// What is saved and does not rewind has its present value in all of them.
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

    /// The frame `zero` gets the number 0, and earlier ones are left out.
    pub(crate) fn write_recording_from(
        &self,
        zero: u64,
        file: &Path,
        context: &Context<'_>,
    ) -> Result<(), Error> {
        let first = *self.kept().ok_or(Error::NothingRecorded)?.start();
        let (mut snapshot, mut at, mut report) = (
            self.copy_of(first)?,
            first.number(),
            ShortRecording::default(),
        );
        for (count, number) in (first.number().max(zero)..=self.position).enumerate() {
            self.ring
                .travel(&mut snapshot, std::mem::replace(&mut at, number), number);
            let frame = FrameState {
                snapshot: &snapshot,
                present: &self.present_in(&snapshot, number),
                epoch: 0,
            };
            let mut moment = Moment::new(
                number - zero,
                if count == 0 {
                    Cause::Start
                } else {
                    Cause::Record
                },
            );
            moment.checksum = Some(snapshot.checksum(&self.registry, &ColumnCache::default()));
            report.push(
                &encode_frame(&self.registry, &frame, context, &Limits::default())?,
                moment,
            )?;
        }
        report.write(file)
    }

    /// It comes before the events are recorded, as a short timeline confirms them at once.
    #[inline]
    pub(super) fn note_events_for_streams(&mut self) {
        self.streams
            .iter_mut()
            .for_each(|it| it.events = self.events.pending());
    }

    /// Sends the current frame.
    #[inline]
    pub(super) fn stream(
        &mut self,
        cause: Cause,
        way: impl FnOnce(&Self) -> Way,
        context: &Context<'_>,
    ) {
        if !self.streams.is_empty() {
            self.send_to_all(cause, &way(self), context);
        }
    }

    fn send_to_all(&mut self, cause: Cause, way: &Way, context: &Context<'_>) {
        let (snapshot, number) = (&self.recorder.snapshot, self.position);
        for stream in &mut self.streams {
            let is_stored = stream.starts_history || stream.recorder.stores(number);
            stream.recorder.send(stream.id, |is_in_step| {
                let frame = FrameState {
                    snapshot,
                    present: &self.recorder.present,
                    epoch: 0,
                };
                let converted = (is_stored && self.registry.converts_any())
                    .then(|| Converted::of(&self.registry, &frame, context));
                let converted = converted
                    .transpose()
                    .map_err(|error| stream.recorder.fail(error));
                let content = converted
                    .ok()
                    .filter(|_| is_stored)
                    .map(|converted| FrameContent {
                        registry: self.registry.clone(),
                        present: frame.present.duplicate(),
                        converted,
                    });
                FrameMessage {
                    catch_up: catch_up(
                        if is_in_step { way.clone() } else { Way::Jump },
                        (snapshot, number),
                        stream.tables,
                    ),
                    moment: Moment::new(
                        number,
                        if stream.starts_history {
                            Cause::Start
                        } else {
                            cause
                        },
                    ),
                    events: std::mem::take(&mut stream.events),
                    content,
                }
            });
            (stream.tables, stream.starts_history) = (snapshot.tables.len(), false);
        }
    }
}

/// What brings a copy that has so many `tables` to the snapshot's frame.
fn catch_up(
    way: Way,
    (snapshot, number): (&Snapshot, u64),
    tables: usize,
) -> Box<dyn FnOnce(&mut Snapshot) + Send> {
    match way {
        Way::Step(delta) => {
            let new_tables = snapshot.empty_tables_from(tables);
            Box::new(move |copy| {
                copy.tables.extend(new_tables);
                copy.apply(&[&delta], Direction::Forward, None);
            })
        }
        Way::Along(changes, from) => {
            let new_tables = snapshot.empty_tables_from(tables);
            Box::new(move |copy| {
                copy.tables.extend(new_tables);
                changes.walk(from, number, |deltas, direction| {
                    copy.apply(deltas, direction, None)
                });
            })
        }
        Way::Jump => {
            let whole = snapshot.share();
            Box::new(move |copy| *copy = whole)
        }
    }
}
