//! Keeps a snapshot in step with the game's, and turns its frames into blocks. It runs on a thread of its own.

use std::any::Any;
use std::sync::Arc;

use hecs_rewind_format::recording::{Block, Cause, Moment, Writer};

use super::Options;
use crate::save::{Converted, FrameState, encode_recorded_frame};
use crate::snapshot::{ColumnCache, PresentValues, Snapshot};
use crate::{Error, Limits, Registry};

/// A frame holds at most so many events, and each text so many bytes. Both are read when a file is opened.
const MOST_EVENTS: usize = 8;
const LONGEST_TEXT: usize = 256;

/// An event, with the name of its type.
pub(crate) type Emitted = (&'static str, Arc<dyn Any + Send + Sync>);

/// What the game's thread sends for each record and seek.
pub(crate) struct FrameMessage {
    /// Brings the encoder's snapshot to the frame.
    pub catch_up: Box<dyn FnOnce(&mut Snapshot) + Send>,
    pub moment: Moment,
    pub events: Vec<Emitted>,
    /// Nothing if the frame is not to be stored.
    pub content: Option<FrameContent>,
}

/// What a frame has besides its snapshot.
pub(crate) struct FrameContent {
    pub registry: Registry,
    pub present: PresentValues,
    /// Only the game's thread can convert values.
    pub converted: Option<Converted>,
}

pub(super) struct Encoder {
    options: Options,
    snapshot: Snapshot,
    pub writer: Writer,
    /// Those that wait for a frame: whether each is an event, and its text.
    marks: Vec<(bool, String)>,
    events: usize,
    last: Option<Moment>,
    has_skipped_a_start: bool,
}

fn shortened(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(LONGEST_TEXT));
    text
}

impl Encoder {
    pub fn new(options: Options) -> Self {
        let (snapshot, mut writer, marks): (_, Writer, _) = Default::default();
        writer.fit_into(options.most_bytes);
        Self {
            options,
            snapshot,
            writer,
            marks,
            events: 0,
            last: None,
            has_skipped_a_start: false,
        }
    }

    pub fn mark(&mut self, text: String) {
        self.marks.push((false, shortened(text)));
    }

    pub fn take(
        &mut self,
        FrameMessage {
            catch_up,
            mut moment,
            events,
            content,
        }: FrameMessage,
    ) -> Result<(), Error> {
        catch_up(&mut self.snapshot);
        events.iter().for_each(|event| self.add_event(event));
        self.has_skipped_a_start |= moment.cause == Cause::Start;
        let Some(FrameContent {
            registry,
            present,
            converted,
        }) = content
        else {
            return Ok(());
        };
        let frame = FrameState {
            snapshot: &self.snapshot,
            present: &present,
            epoch: 0,
        };
        let bytes = encode_recorded_frame(&registry, &frame, converted)?;
        if std::mem::take(&mut self.has_skipped_a_start) {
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

    fn add_event(&mut self, (type_name, event): &Emitted) {
        self.events += 1;
        if self.events <= MOST_EVENTS {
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

    fn take_marks(&mut self) -> Vec<(bool, String)> {
        if let Some(more @ 1..) = std::mem::take(&mut self.events).checked_sub(MOST_EVENTS) {
            self.marks.push((true, format!("and {more} more")));
        }
        std::mem::take(&mut self.marks)
    }

    pub fn has_waiting_marks(&self) -> bool {
        !self.marks.is_empty()
    }

    /// All that has not been handed out yet, with the marks that no frame has followed.
    pub fn flush(&mut self, with_last_marks: bool) -> Vec<Block> {
        if let Some(mut last) = self
            .last
            .filter(|_| with_last_marks && self.marks.iter().any(|(is_event, _)| !is_event))
        {
            let marks = self.take_marks();
            last.cause = Cause::Wait;
            if !self.writer.repeat(last, &marks) {
                self.marks = marks;
            }
        }
        self.writer.end_block();
        self.writer.take_blocks()
    }
}
