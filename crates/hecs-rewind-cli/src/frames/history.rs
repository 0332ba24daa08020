//! Each value that one field takes.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use hecs_rewind_format::review::{Subject, fields};
use hecs_rewind_format::values::Value;
use serde::Serialize;

use super::{Frames, Place};
use crate::json;
use crate::save::Done;

#[derive(Serialize)]
pub struct History(Vec<Change>);

#[derive(Serialize)]
struct Change {
    #[serde(flatten)]
    place: Place,
    /// JSON's `null` is also a value, so this tells the two apart.
    present: bool,
    #[serde(serialize_with = "json::optional")]
    value: Option<Value>,
}

pub fn of(
    mut frames: Frames,
    mut subject: Subject,
    field: &str,
    positions: RangeInclusive<usize>,
) -> Done<History> {
    let (mut changes, mut has_subject) = (Vec::<Change>::new(), false);
    let positions = *positions.start()
        ..positions
            .end()
            .saturating_add(1)
            .min(frames.film.moments().len());
    if positions.is_empty() {
        return Err(frames.failure(format_args!(
            "none of its {} frames is in that range",
            frames.film.moments().len()
        )));
    }
    for at in positions {
        let value = frames.read(at, |frame| {
            has_subject = has_subject || frame.has(&mut subject);
            frame.field(&mut subject, field)
        })?;
        if !fields::are_same([
            changes.last().and_then(|it| it.value.as_ref()),
            value.as_ref(),
        ]) {
            changes.push(Change {
                place: frames.place(at),
                present: value.is_some(),
                value,
            });
        }
    }
    match (changes.is_empty(), has_subject) {
        (true, true) => Err(frames.failure(format_args!(
            "{subject} never has a field `{field}`; the command `frame` shows those that it has"
        ))),
        (true, false) => Err(frames.failure(format_args!("no frame has an object {subject}"))),
        (false, _) => Ok(History(changes)),
    }
}

impl Display for History {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|change| match &change.value {
            Some(value) => writeln!(f, "{}: {value}", change.place),
            None => writeln!(f, "{} is without it", change.place),
        })
    }
}
