//! The earlier frames that go with a save. They are stored as a replay's are, with one more section that says what they are.

use std::borrow::Cow;

use hecs_rewind_format::replay::{HISTORY, Reader, Writer};

use super::{Archive, FrameState, Save};
use crate::{Context, Limits, Registry};

/// Visits the frames, oldest first.
type Frames = Box<dyn Fn(&mut dyn FnMut(FrameState<'_>)) + Send + Sync>;

/// The frames of a save that has yet to be encoded.
pub(crate) enum History {
    Waiting(Frames),
    /// Conversions that use the context can only run on the game's thread.
    Encoded(Encoded),
}

#[derive(Clone, Default)]
pub(crate) struct Encoded {
    writer: Writer,
    /// How many frames it has been given.
    offered: u64,
    /// Why the last one that failed did so. No frame before that one is kept.
    failure: Option<String>,
}

impl Encoded {
    fn new(frames: &Frames, registry: &Registry, context: &Context<'_>, limits: &Limits) -> Self {
        let mut encoded = Self::default();
        frames(&mut |frame| {
            encoded.offered += 1;
            let bytes = super::encode_frame(registry, &frame, context, limits);
            if let Err(error) =
                bytes.and_then(|bytes| Ok(encoded.writer.push(bytes, frame.epoch, limits)?))
            {
                (encoded.writer, encoded.failure) = (Writer::default(), Some(error.to_string()));
            }
            encoded
                .writer
                .shrink_to(limits.file_bytes.min(limits.unpacked_bytes) / 2);
        });
        encoded
    }
}

impl History {
    /// Its sections, which leave at least half of what the limits allow besides the `used` bytes. Nothing that goes wrong with
    /// an earlier frame may cost the save itself.
    pub(super) fn sections(
        &self,
        registry: &Registry,
        limits: &Limits,
        used: u64,
    ) -> Vec<(String, Vec<u8>)> {
        let encoded = match self {
            Self::Waiting(frames) => {
                Cow::Owned(Encoded::new(frames, registry, &Context::new(), limits))
            }
            Self::Encoded(encoded) => Cow::Borrowed(encoded),
        };
        let Encoded {
            mut writer,
            offered,
            failure,
        } = encoded.into_owned();
        writer.shrink_to(
            limits
                .file_bytes
                .min(limits.unpacked_bytes)
                .saturating_sub(used)
                / 2,
        );
        let left_out = offered - writer.frames();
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
    /// With a context, the frames are encoded now.
    pub(crate) fn set_history(&mut self, frames: Frames, context: Option<&Context<'_>>) {
        self.history = Some(match context {
            Some(context) => {
                History::Encoded(Encoded::new(&frames, &self.registry, context, &self.limits))
            }
            None => History::Waiting(frames),
        });
    }
}

/// The history of an opened save.
pub(crate) struct StoredHistory {
    /// Its last frame is the save's own.
    pub frames: Option<Reader>,
    /// Which frames are missing, and why.
    pub loss: Option<String>,
}

impl StoredHistory {
    /// Nothing if the save was made without.
    pub fn of(archive: &Archive<'_>) -> Option<Self> {
        let note = archive.0.container().section(HISTORY)?.bytes();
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
            Err(error) => Self {
                frames: None,
                loss: loss.or(Some(error.to_string())),
            },
        })
    }
}
