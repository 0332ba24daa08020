//! The values of one frame.

use std::collections::HashMap;
use std::fmt::{self, Display};

use hecs_rewind_format::review::{Frame, Subject, in_order};
use hecs_rewind_format::values::Value;
use hecs_rewind_format::{Escaped, Path};
use serde::Serialize;

use super::{Frames, Place};
use crate::json;
use crate::save::Done;

#[derive(Serialize)]
pub struct Values {
    #[serde(flatten)]
    place: Place,
    objects: Vec<Object>,
}

#[derive(Serialize)]
struct Object {
    /// Nothing for the resources.
    path: Option<Path>,
    prefab: Option<String>,
    #[serde(serialize_with = "json::named")]
    components: Vec<(String, Value)>,
}

/// The resources, and then the objects in the order of the tree.
fn subjects(frame: Frame<'_>) -> Vec<Subject> {
    let mut objects: HashMap<Path, Subject> = frame
        .objects()
        .filter_map(|it| Some((it.path.clone()?, it)))
        .collect();
    let ordered = in_order(objects.keys())
        .into_iter()
        .filter_map(|(_, path)| objects.remove(&path));
    std::iter::once(Subject::default()).chain(ordered).collect()
}

/// Those of one subject, or of all.
pub fn of(mut frames: Frames, at: usize, only: Option<Subject>) -> Done<Values> {
    let objects = frames.read(at, |frame| {
        let mut objects = Vec::new();
        for mut subject in only.clone().map_or_else(|| subjects(frame), |it| vec![it]) {
            if let Some(components) = frame.values(&mut subject)? {
                objects.push(Object {
                    prefab: frame.prefab(&mut subject).map(str::to_owned),
                    path: subject.path,
                    components,
                });
            }
        }
        Ok(objects)
    })?;
    match only {
        Some(subject) if objects.is_empty() => {
            Err(frames.failure(format_args!("the frame at {at} has no object {subject}")))
        }
        _ => Ok(Values {
            place: frames.place(at),
            objects,
        }),
    }
}

impl Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.place)?;
        for object in &self.objects {
            write!(
                f,
                "{}",
                object.path.clone().map(Subject::from).unwrap_or_default()
            )?;
            object
                .prefab
                .iter()
                .try_for_each(|it| write!(f, "  (prefab {})", Escaped(it)))?;
            writeln!(f)?;
            object
                .components
                .iter()
                .try_for_each(|(name, value)| writeln!(f, "  {}: {value}", Escaped(name)))?;
        }
        Ok(())
    }
}
