//! What is known of a file before any frame is read.

use std::sync::Arc;

use hecs_rewind_format::FormatError;
use hecs_rewind_format::recording::{Cause, Mark, Moment};

use crate::worker::{Job, OpenFiles};

/// The number tells one look at the file from the next.
#[derive(Clone, PartialEq)]
pub struct ReadIndex(pub u64);

#[derive(Default)]
pub struct Index {
    pub moments: Vec<Moment>,
    /// In the order of their frames.
    pub signs: Vec<Sign>,
    /// How many frames a size cap has taken from the start.
    pub dropped: u64,
    /// It changes when positions come to mean other frames.
    pub edition: u64,
    /// How many bytes follow the last whole block.
    pub unread_bytes: u64,
}

/// Something to show on the timeline.
pub struct Sign {
    pub at: usize,
    pub kind: Kind,
    pub text: String,
}

/// The later ones are drawn over the earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Event,
    Jump,
    Mark,
}

/// A position, in a form that changes when the file is capped or replaced, so that questions are then asked again.
#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    pub at: usize,
    edition: u64,
}

impl Index {
    pub fn last(&self) -> usize {
        self.moments.len().saturating_sub(1)
    }

    pub fn place(&self, at: usize) -> Place {
        Place {
            at,
            edition: self.edition,
        }
    }
}

impl Job for ReadIndex {
    type Answer = Arc<Index>;

    fn run(
        &self,
        OpenFiles { shown, .. }: &mut OpenFiles,
        _: &dyn Fn() -> bool,
    ) -> Result<Arc<Index>, FormatError> {
        let moments = shown.moments().to_vec();
        // A held rewind key seeks in every frame, so only the last seek of a row gets a sign.
        let jumps = moments.iter().enumerate().filter_map(|(at, moment)| {
            let text = match moment.cause {
                Cause::Start => "A start, load or change of level".to_owned(),
                Cause::Seek
                    if moments
                        .get(at + 1)
                        .is_none_or(|next| next.cause != Cause::Seek) =>
                {
                    format!("Seek to frame {}", moment.number)
                }
                _ => return None,
            };
            Some(Sign {
                at,
                kind: Kind::Jump,
                text,
            })
        });
        let sign = |it: &Mark| Sign {
            at: it.at,
            kind: if it.is_event { Kind::Event } else { Kind::Mark },
            text: it.text.clone(),
        };
        let mut signs: Vec<Sign> = jumps.chain(shown.marks().iter().map(sign)).collect();
        signs.sort_by_key(|it| it.at);
        Ok(Arc::new(Index {
            moments,
            signs,
            dropped: shown.frames_dropped(),
            edition: shown.reopenings(),
            unread_bytes: shown.unread_bytes(),
        }))
    }
}
