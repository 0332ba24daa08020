//! The `frames` command: where a file has its starts, seeks, marks and events.

use std::fmt::{self, Display};

use hecs_rewind_format::Escaped;
use hecs_rewind_format::recording::Cause;
use serde::Serialize;

use super::{FramePosition, Frames};

/// What `frames` prints, and `info` for a recording.
#[derive(Serialize)]
pub struct List {
    frames: usize,
    /// How many frames a size cap has taken from the start.
    dropped_frames: u64,
    /// How many bytes follow the last whole block.
    unread_bytes: u64,
    entries: Vec<Occurrence>,
}

/// One start, seek, mark or event.
#[derive(Serialize)]
struct Occurrence {
    #[serde(flatten)]
    position: FramePosition,
    kind: &'static str,
    /// Empty for a start or a seek.
    text: String,
}

pub fn of(frames: &Frames) -> List {
    let moments = frames.file.moments();
    let entry = |at, kind, text: &str| Occurrence {
        position: frames.position(at),
        kind,
        text: text.to_owned(),
    };
    // A held rewind key seeks in every frame, so only the last of consecutive seeks is listed.
    let is_seek = |at: usize| moments.get(at).is_some_and(|it| it.cause == Cause::Seek);
    let jumps = (0..moments.len()).filter_map(|at| match moments[at].cause {
        Cause::Start => Some(entry(at, "start", "")),
        Cause::Seek if !is_seek(at + 1) => Some(entry(at, "seek", "")),
        _ => None,
    });
    let marks = frames.file.marks().iter().map(|mark| {
        entry(
            mark.at,
            if mark.is_event { "event" } else { "mark" },
            &mark.text,
        )
    });
    let mut entries: Vec<Occurrence> = jumps.chain(marks).collect();
    // The sort is stable, so a start or a seek stays before the marks of its frame.
    entries.sort_by_key(|it| it.position.at);
    List {
        frames: moments.len(),
        dropped_frames: frames.file.frames_dropped(),
        unread_bytes: frames.file.unread_bytes(),
        entries,
    }
}

impl Display for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "frames: {}", self.frames)?;
        if self.dropped_frames > 0 {
            writeln!(
                f,
                "dropped before them by the size cap: {}",
                self.dropped_frames
            )?;
        }
        if self.unread_bytes > 0 {
            writeln!(f, "bytes after the last whole block: {}", self.unread_bytes)?;
        }
        for Occurrence {
            position,
            kind,
            text,
        } in &self.entries
        {
            if text.is_empty() {
                writeln!(f, "{position}: {kind}")?;
            } else {
                writeln!(f, "{position}: {kind} {}", Escaped(text))?;
            }
        }
        Ok(())
    }
}
