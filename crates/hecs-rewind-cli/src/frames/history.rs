//! The `history` command: each value that one field takes.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use hecs_rewind_format::review::{Subject, fields};
use hecs_rewind_format::values::Value;
use serde::Serialize;

use super::{FramePosition, Frames};
use crate::failure::Result;
use crate::json;

/// What `history` prints.
#[derive(Serialize)]
pub struct History(Vec<HistoryEntry>);

/// A frame in which the field has another value than in the one before, or comes or goes.
#[derive(Serialize)]
struct HistoryEntry {
    #[serde(flatten)]
    position: FramePosition,
    /// Whether the frame has the field. The value cannot tell, since `null` is a value too.
    present: bool,
    #[serde(serialize_with = "json::optional")]
    value: Option<Value>,
}

/// Follows a field through the frames at `positions`, as far as the file has them.
pub fn of(
    mut frames: Frames,
    mut subject: Subject,
    field: &str,
    positions: RangeInclusive<usize>,
) -> Result<History> {
    let end = positions.end().saturating_add(1).min(frames.count());
    let positions = *positions.start()..end;
    if positions.is_empty() {
        return Err(frames.failure(format_args!(
            "none of its {} frames is in that range",
            frames.count()
        )));
    }
    let mut changes: Vec<HistoryEntry> = Vec::new();
    // It only serves to choose the error, if the field is never found.
    let mut has_subject = false;
    for at in positions {
        let value = frames.read(at, |frame| {
            has_subject = has_subject || frame.has(&mut subject);
            frame.field(&mut subject, field)
        })?;
        let previous = changes.last().and_then(|change| change.value.as_ref());
        if !fields::are_same([previous, value.as_ref()]) {
            changes.push(HistoryEntry {
                position: frames.position(at),
                present: value.is_some(),
                value,
            });
        }
    }
    if !changes.is_empty() {
        Ok(History(changes))
    } else if has_subject {
        Err(frames.failure(format_args!(
            "{subject} never has a field `{field}`; the command `frame` shows those that it has"
        )))
    } else {
        Err(frames.failure(format_args!("no frame has an object {subject}")))
    }
}

impl Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|change| match &change.value {
            Some(value) => writeln!(f, "{}: {value}", change.position),
            None => writeln!(f, "{} is without it", change.position),
        })
    }
}
