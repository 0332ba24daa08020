//! What happened when: the starts, seeks, marks and events of a file.

use std::fmt::{self, Display};

use hecs_rewind_format::Escaped;
use hecs_rewind_format::recording::Cause;
use serde::Serialize;

use super::{Frames, Place};

#[derive(Serialize)]
pub struct List {
    frames: usize,
    /// Those that a size cap has taken from the start.
    dropped_frames: u64,
    /// Those after the last whole block.
    unread_bytes: u64,
    entries: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    #[serde(flatten)]
    place: Place,
    kind: &'static str,
    text: String,
}

pub fn of(frames: &Frames) -> List {
    let moments = frames.film.moments();
    let entry = |at, kind, text: &str| Entry {
        place: frames.place(at),
        kind,
        text: text.to_owned(),
    };
    // A held rewind key seeks in every frame, so only the last seek of a row is listed.
    let is_seek = |at: usize| moments.get(at).is_some_and(|it| it.cause == Cause::Seek);
    let jumps = (0..moments.len()).filter_map(|at| match moments[at].cause {
        Cause::Start => Some(entry(at, "start", "")),
        Cause::Seek if !is_seek(at + 1) => Some(entry(at, "seek", "")),
        _ => None,
    });
    let marks = frames
        .film
        .marks()
        .iter()
        .map(|it| entry(it.at, if it.is_event { "event" } else { "mark" }, &it.text));
    let mut entries: Vec<Entry> = jumps.chain(marks).collect();
    entries.sort_by_key(|it| it.place.at);
    List {
        frames: moments.len(),
        dropped_frames: frames.film.frames_dropped(),
        unread_bytes: frames.film.unread_bytes(),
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
        self.entries.iter().try_for_each(|it| match &*it.text {
            "" => writeln!(f, "{}: {}", it.place, it.kind),
            text => writeln!(f, "{}: {} {}", it.place, it.kind, Escaped(text)),
        })
    }
}
