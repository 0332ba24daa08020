//! Keeps a snapshot in step with the game's, and turns its frames into blocks. It runs on a thread of its own.

use std::any::Any;
use std::sync::Arc;

use hecs_rewind_format::recording::{Cause, Moment, Writer};

use super::Options;
use crate::save::{Converted, FrameState, encode_recorded_frame};
use crate::snapshot::{ColumnCache, PresentValues, Snapshot};
use crate::{Error, Limits, Registry};

/// A frame stores at most this many events. They are limited because all are read when a file is opened.
const MOST_EVENTS: usize = 8;
/// The text of a mark or an event is cut at this many bytes, for the same reason.
const LONGEST_TEXT: usize = 256;

/// An event, with the name of its type.
pub(crate) type NamedEvent = (&'static str, Arc<dyn Any + Send + Sync>);

/// What the game's thread sends for each record and seek.
pub(crate) struct FrameMessage {
    /// Brings the encoder's snapshot to the frame.
    pub catch_up: Box<dyn FnOnce(&mut Snapshot) + Send>,
    pub moment: Moment,
    pub events: Vec<NamedEvent>,
    /// It is `None` if the frame is not to be stored.
    pub content: Option<FrameContent>,
}

/// What the encoder needs besides its snapshot to store a frame.
pub(crate) struct FrameContent {
    pub registry: Registry,
    pub present: PresentValues,
    /// The values that are saved through a conversion. Those are made on the game's thread, which has the context.
    pub converted: Option<Converted>,
    /// A save of the campaign's run, if the frame has one that is up to date.
    pub run: Option<Arc<[u8]>>,
}

/// The state of the encoder's thread. It takes [`FrameMessage`]s and marks, and its `writer` gives out blocks.
pub(super) struct FrameEncoder {
    options: Options,
    /// A copy of the timeline's snapshot, at the last frame that was sent.
    snapshot: Snapshot,
    pub writer: Writer,
    /// The marks and events that wait for a stored frame: whether each is an event, and its text.
    marks: Vec<(bool, String)>,
    /// How many events have come since the last stored frame, with those that `marks` leaves out.
    event_count: usize,
    /// The last frame that was stored.
    last: Option<Moment>,
    /// Whether a history has started and none of its frames has been stored yet.
    has_unstored_start: bool,
}

fn shortened(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(LONGEST_TEXT));
    text
}

impl FrameEncoder {
    pub fn new(options: Options) -> Self {
        let mut writer = Writer::default();
        writer.fit_into(options.most_bytes);
        Self {
            options,
            snapshot: Snapshot::default(),
            writer,
            marks: Vec::new(),
            event_count: 0,
            last: None,
            has_unstored_start: false,
        }
    }

    pub fn mark(&mut self, text: String) {
        self.marks.push((false, shortened(text)));
    }

    /// Brings the snapshot to the message's frame, and stores that frame if the message has content.
    pub fn encode(&mut self, message: FrameMessage) -> Result<(), Error> {
        let FrameMessage {
            catch_up,
            mut moment,
            events,
            content,
        } = message;
        catch_up(&mut self.snapshot);
        for event in &events {
            self.add_event(event);
        }
        // If a history's first frame cannot be stored, the first one that can must count as its start.
        self.has_unstored_start |= moment.cause == Cause::Start;
        let Some(FrameContent {
            registry,
            present,
            converted,
            run,
        }) = content
        else {
            return Ok(());
        };
        let frame = FrameState {
            snapshot: &self.snapshot,
            present: &present,
            epoch: 0,
        };
        let bytes = encode_recorded_frame(&registry, &frame, converted, run)?;
        if std::mem::take(&mut self.has_unstored_start) {
            moment.cause = Cause::Start;
        }
        moment.history = self.last.map_or(0, |last| {
            last.history + u64::from(moment.cause == Cause::Start)
        });
        moment.checksum = Some(self.snapshot.checksum(&registry, &ColumnCache::default()));
        let marks = self.take_marks();
        self.writer.push(
            &hecs_rewind_format::Archive::open_nested(&bytes, &Limits::default())?,
            moment,
            &marks,
        )?;
        self.last = Some(moment);
        Ok(())
    }

    /// Adds an event to the waiting marks, as the game's `Debug` prints it or else as the name of its type.
    fn add_event(&mut self, (type_name, event): &NamedEvent) {
        self.event_count += 1;
        if self.event_count <= MOST_EVENTS {
            let described = self
                .options
                .describers
                .iter()
                .find_map(|describe| describe(&**event));
            self.marks.push((
                true,
                shortened(described.unwrap_or_else(|| (*type_name).to_owned())),
            ));
        }
    }

    /// Takes the waiting marks, with one more that counts the events which were left out.
    fn take_marks(&mut self) -> Vec<(bool, String)> {
        if let Some(more @ 1..) = std::mem::take(&mut self.event_count).checked_sub(MOST_EVENTS) {
            self.marks.push((true, format!("and {more} more")));
        }
        std::mem::take(&mut self.marks)
    }

    pub fn has_waiting_marks(&self) -> bool {
        !self.marks.is_empty()
    }

    /// Stores the marks that no frame has followed, by repeating the last frame. Events alone are not worth that.
    pub fn store_waiting_marks(&mut self) {
        let has_a_mark = self.marks.iter().any(|(is_event, _)| !is_event);
        if has_a_mark && let Some(mut last) = self.last {
            let marks = self.take_marks();
            last.cause = Cause::Wait;
            // A group that has no frame yet has none to repeat, so the marks wait on.
            if !self.writer.repeat(last, &marks) {
                self.marks = marks;
            }
        }
    }
}
