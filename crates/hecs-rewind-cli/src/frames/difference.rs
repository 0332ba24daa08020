//! The `first-difference` command: the first frame, object and field in which two files differ.

use std::fmt::{self, Display};

use hecs_rewind_format::review::{Subject, first_difference};
use hecs_rewind_format::values::Value;
use hecs_rewind_format::{Escaped, Path};
use serde::Serialize;

use super::{FramePosition, Frames};
use crate::failure::{Failure, Result};
use crate::json;

/// How many differing fields are listed.
const MOST_FIELDS: usize = 100;

/// What `first-difference` prints.
#[derive(Serialize)]
pub struct Comparison {
    /// How many frames were found equal before the difference.
    equal_frames: usize,
    /// The frame in each file. Nothing if they agree.
    a: Option<FramePosition>,
    b: Option<FramePosition>,
    differences: Vec<Field>,
    /// Whether more fields differ than are listed.
    has_more: bool,
}

/// One field that differs, with its value in each file.
#[derive(Serialize)]
struct Field {
    /// Nothing for the resources.
    path: Option<Path>,
    /// Empty if only one file has the object.
    field: String,
    #[serde(serialize_with = "json::optional")]
    a: Option<Value>,
    #[serde(serialize_with = "json::optional")]
    b: Option<Value>,
}

pub fn first(mut a: Frames, mut b: Frames) -> Result<Comparison> {
    let both = format!("{} and {}", a.path.display(), b.path.display());
    // One more than is listed shows whether there are more.
    let found = first_difference([&mut a.file, &mut b.file], MOST_FIELDS + 1, || true)
        .map_err(|error| Failure::new(&both, error))?;
    if found.equal_frames == 0 && found.at.is_none() {
        return Err(Failure::new(both, "they have no frame in common"));
    }
    let has_more = found.differences.len() > MOST_FIELDS;
    let differences = found
        .differences
        .into_iter()
        .take(MOST_FIELDS)
        .map(|difference| {
            let [a, b] = difference.values;
            Field {
                path: difference.subject.path,
                field: difference.field,
                a,
                b,
            }
        });
    Ok(Comparison {
        equal_frames: found.equal_frames,
        a: found.at.map(|at| a.position(at[0])),
        b: found.at.map(|at| b.position(at[1])),
        differences: differences.collect(),
        has_more,
    })
}

impl Comparison {
    pub fn is_a_difference(&self) -> bool {
        self.a.is_some()
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((a, b)) = self.a.zip(self.b) else {
            return writeln!(
                f,
                "the {} frames that both have are equal",
                self.equal_frames
            );
        };
        writeln!(
            f,
            "frame {} differs, at {} in the first file and {} in the second",
            a.frame, a.at, b.at
        )?;
        match self.equal_frames {
            0 => writeln!(
                f,
                "it is the first frame that both have, so the cause may be earlier"
            )?,
            count => writeln!(f, "the {count} frames before it are equal")?,
        }
        for difference in &self.differences {
            let [a, b] = [&difference.a, &difference.b].map(|value| {
                value
                    .as_ref()
                    .map_or("nothing".to_owned(), Value::to_string)
            });
            let subject = difference
                .path
                .clone()
                .map(Subject::from)
                .unwrap_or_default();
            write!(f, "{subject}")?;
            if !difference.field.is_empty() {
                write!(f, " {}", Escaped(&difference.field))?;
            }
            writeln!(f, ": {a} | {b}")?;
        }
        if self.has_more {
            writeln!(f, "and more")?;
        }
        Ok(())
    }
}
