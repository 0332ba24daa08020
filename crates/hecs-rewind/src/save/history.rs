//! The earlier frames that go with a save, so that a player can rewind past a load.
//!
//! They are stored as a replay's are, with one more section that says how many were left out and why. This file writes
//! and finds those sections, and touches no world. [`HistoryLoader`](super::HistoryLoader) shows the frames.

use std::borrow::Cow;

use hecs_rewind_format::replay::{HISTORY, Reader, Writer};

use super::{Archive, FrameState, Save};
use crate::{Context, Limits, Registry};

/// A timeline's function that calls its argument with each frame, oldest first.
type VisitFrames = Box<dyn Fn(&mut dyn FnMut(FrameState<'_>)) + Send + Sync>;

/// The frames of a save that has yet to be encoded.
pub(crate) enum History {
    /// They will be encoded along with the save, on whichever thread does that.
    Waiting(VisitFrames),
    /// They were encoded at once, since conversions that use the context can only run on the game's thread.
    Encoded(EncodedFrames),
}

/// The newest frames that could be encoded and that fit the limits.
#[derive(Clone, Default)]
pub(crate) struct EncodedFrames {
    writer: Writer,
    /// How many frames it has been given.
    offered: u64,
    /// Why the last one that failed did so. No frame before that one is kept.
    failure: Option<String>,
}

impl EncodedFrames {
    fn new(
        frames: &VisitFrames,
        registry: &Registry,
        context: &Context<'_>,
        limits: &Limits,
    ) -> Self {
        let mut encoded = Self::default();
        frames(&mut |frame| {
            encoded.offered += 1;
            let bytes = super::encode_frame(registry, &frame, context, limits);
            let pushed =
                bytes.and_then(|bytes| Ok(encoded.writer.push(bytes, frame.epoch, limits)?));
            if let Err(error) = pushed {
                // A history must lead up to the save with no gap, so the frames before this one go too.
                encoded.writer = Writer::default();
                encoded.failure = Some(error.to_string());
            }
            // Dropping old frames on the way keeps a long history from being held in memory whole.
            encoded.writer.shrink_to(byte_budget(limits, 0));
        });
        encoded
    }
}

/// The most that a history may take: half of what the limits leave after `used` bytes.
fn byte_budget(limits: &Limits, used: u64) -> u64 {
    let allowed = limits.file_bytes.min(limits.unpacked_bytes);
    allowed.saturating_sub(used) / 2
}

impl History {
    /// The names and bytes of its sections, for a save that takes `used` bytes without them.
    ///
    /// It cannot fail, because an earlier frame must never cost the save itself. Frames that fail or do not fit are
    /// left out, and the last section says so.
    pub(super) fn sections(
        &self,
        registry: &Registry,
        limits: &Limits,
        used: u64,
    ) -> Vec<(String, Vec<u8>)> {
        let encoded = match self {
            Self::Waiting(frames) => Cow::Owned(EncodedFrames::new(
                frames,
                registry,
                &Context::new(),
                limits,
            )),
            Self::Encoded(encoded) => Cow::Borrowed(encoded),
        };
        let EncodedFrames {
            mut writer,
            offered,
            failure,
        } = encoded.into_owned();
        writer.shrink_to(byte_budget(limits, used));
        let left_out = offered - writer.frames();
        // If no frame failed, any that are missing were dropped for their size.
        let cause = failure.or_else(|| {
            (left_out > 0).then(|| "the save would have been past its limits".to_owned())
        });
        let note = [
            &left_out.to_le_bytes(),
            cause.unwrap_or_default().as_bytes(),
        ]
        .concat();
        let frames = (writer.frames() > 0).then(|| writer.finish());
        frames
            .into_iter()
            .flatten()
            .chain([(HISTORY.to_owned(), note)])
            .collect()
    }
}

impl Save {
    /// Adds earlier frames. With a context they are encoded now, and otherwise along with the save.
    pub(crate) fn set_history(&mut self, frames: VisitFrames, context: Option<&Context<'_>>) {
        self.history = Some(match context {
            Some(context) => History::Encoded(EncodedFrames::new(
                &frames,
                &self.registry,
                context,
                &self.limits,
            )),
            None => History::Waiting(frames),
        });
    }
}

/// The history of an opened save, for a timeline or a campaign to load.
pub(crate) struct StoredHistory {
    /// Nothing if none was stored, or they are malformed. The last frame is the save's own.
    pub frames: Option<Reader>,
    /// Which frames are missing, and why.
    pub loss: Option<String>,
}

impl StoredHistory {
    /// Nothing if the save was made without history.
    pub fn of(archive: &Archive<'_>) -> Option<Self> {
        let note = archive.0.container().section(HISTORY)?.bytes();
        // The note is a count of frames and then a text. One that is too short counts as no loss.
        let (left_out, cause) = note.split_first_chunk().unwrap_or((&[0; 8], &[]));
        let loss = match u64::from_le_bytes(*left_out) {
            0 => None,
            count => Some(format!(
                "{count} frames were not saved: {}",
                String::from_utf8_lossy(cause)
            )),
        };
        Some(match Reader::open(&archive.0) {
            Ok(frames) => Self {
                frames: Some(frames),
                loss,
            },
            // A save of which no frame could be stored has only the note, which gives the better reason.
            Err(error) => Self {
                frames: None,
                loss: loss.or(Some(error.to_string())),
            },
        })
    }
}
