//! What is known of a file before any frame is read.

use std::sync::Arc;

use hecs_rewind_format::FormatError;
use hecs_rewind_format::recording::{Cause, Mark, Moment};

use crate::worker::{Job, OpenFiles};

/// Reads the [`Index`] of the shown file. The number only makes each poll a new job.
#[derive(Clone, PartialEq)]
pub struct ReadIndex(pub u64);

/// The frames and markers of the shown file. The panel keeps the latest, and lends it to each pane.
#[derive(Default)]
pub struct Index {
    /// One for each frame.
    pub moments: Vec<Moment>,
    /// In the order of their frames.
    pub markers: Vec<Marker>,
    /// How many frames a size cap has taken from the start.
    pub dropped: u64,
    /// How often the file has been capped or replaced. Each time, positions come to mean other frames.
    pub reopenings: u64,
    /// How many bytes follow the last whole block.
    pub unread_bytes: u64,
}

/// A mark, an event or a jump, to show on the timeline and in the list of marks.
pub struct Marker {
    pub at: usize,
    pub kind: MarkerKind,
    pub text: String,
}

/// Where markers overlap on the timeline, the kind that is last here gives the colour.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum MarkerKind {
    Event,
    /// A start, a load, a change of level or a seek.
    Jump,
    Mark,
}

/// A position, together with the state of the file that it is meant for. A job that holds one is a new job, and so runs
/// again, after the file is capped or replaced.
#[derive(Clone, Copy, PartialEq)]
pub struct FrameKey {
    pub at: usize,
    reopenings: u64,
}

impl Index {
    /// The position of the last frame.
    pub fn last(&self) -> usize {
        self.moments.len().saturating_sub(1)
    }

    pub fn key(&self, at: usize) -> FrameKey {
        FrameKey {
            at,
            reopenings: self.reopenings,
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
        // A held rewind key seeks in every frame, so only the last of consecutive seeks gets a marker.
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
            Some(Marker {
                at,
                kind: MarkerKind::Jump,
                text,
            })
        });
        let marker = |mark: &Mark| Marker {
            at: mark.at,
            kind: if mark.is_event {
                MarkerKind::Event
            } else {
                MarkerKind::Mark
            },
            text: mark.text.clone(),
        };
        let mut markers: Vec<Marker> = jumps.chain(shown.marks().iter().map(marker)).collect();
        // The sort is stable, so a jump stays before the marks of its frame.
        markers.sort_by_key(|it| it.at);
        Ok(Arc::new(Index {
            moments,
            markers,
            dropped: shown.frames_dropped(),
            reopenings: shown.reopenings(),
            unread_bytes: shown.unread_bytes(),
        }))
    }
}
