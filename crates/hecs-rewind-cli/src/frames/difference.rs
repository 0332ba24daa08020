//! The first frame, object and field in which two files differ.

use std::fmt::{self, Display};

use hecs_rewind_format::review::{Subject, first_difference};
use hecs_rewind_format::values::Value;
use hecs_rewind_format::{Escaped, Path};
use serde::Serialize;

use super::{Frames, Place};
use crate::json;
use crate::save::{Done, Failure};

const MOST_FIELDS: usize = 100;

#[derive(Serialize)]
pub struct Outcome {
    equal_frames: usize,
    /// The frame in each file. Nothing if they agree.
    a: Option<Place>,
    b: Option<Place>,
    differences: Vec<Field>,
    has_more: bool,
}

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

pub fn first(mut a: Frames, mut b: Frames) -> Done<Outcome> {
    let both = format!("{} and {}", a.file.display(), b.file.display());
    let found = first_difference([&mut a.film, &mut b.film], MOST_FIELDS + 1, || true)
        .map_err(|error| Failure::new(&both, error))?;
    if found.equal_frames == 0 && found.at.is_none() {
        return Err(Failure::new(both, "they have no frame in common"));
    }
    let has_more = found.differences.len() > MOST_FIELDS;
    let differences = found.differences.into_iter().take(MOST_FIELDS).map(|it| {
        let [a, b] = it.values;
        Field {
            path: it.subject.path,
            field: it.field,
            a,
            b,
        }
    });
    Ok(Outcome {
        equal_frames: found.equal_frames,
        a: found.at.map(|at| a.place(at[0])),
        b: found.at.map(|at| b.place(at[1])),
        differences: differences.collect(),
        has_more,
    })
}

impl Outcome {
    pub fn is_a_difference(&self) -> bool {
        self.a.is_some()
    }
}

impl Display for Outcome {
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
        for it in &self.differences {
            let [a, b] = [&it.a, &it.b].map(|value| {
                value
                    .as_ref()
                    .map_or("nothing".to_owned(), Value::to_string)
            });
            write!(
                f,
                "{}",
                it.path.clone().map(Subject::from).unwrap_or_default()
            )?;
            if !it.field.is_empty() {
                write!(f, " {}", Escaped(&it.field))?;
            }
            writeln!(f, ": {a} | {b}")?;
        }
        if self.has_more {
            writeln!(f, "and more")?;
        }
        Ok(())
    }
}
