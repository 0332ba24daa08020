//! The `frame` command: the values of one frame.

use std::collections::HashMap;
use std::fmt::{self, Display};

use hecs_rewind_format::review::{Frame, Subject, in_order};
use hecs_rewind_format::values::Value;
use hecs_rewind_format::{Escaped, Path};
use serde::Serialize;

use super::{FramePosition, Frames};
use crate::failure::Result;
use crate::json;

/// What `frame` prints.
#[derive(Serialize)]
pub struct Values {
    #[serde(flatten)]
    position: FramePosition,
    objects: Vec<Object>,
}

/// One object with its values, or the resources and providers together.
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
        .filter_map(|subject| Some((subject.path.clone()?, subject)))
        .collect();
    let ordered = in_order(objects.keys())
        .into_iter()
        .filter_map(|(_, path)| objects.remove(&path));
    std::iter::once(Subject::default()).chain(ordered).collect()
}

/// Decodes the values of the frame at `at`: those of `only`, or with none, all.
pub fn of(mut frames: Frames, at: usize, only: Option<Subject>) -> Result<Values> {
    let objects = frames.read(at, |frame| {
        let mut objects = Vec::new();
        let wanted = match &only {
            Some(subject) => vec![subject.clone()],
            None => subjects(frame),
        };
        for mut subject in wanted {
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
            position: frames.position(at),
            objects,
        }),
    }
}

impl Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.position)?;
        for object in &self.objects {
            let subject = object.path.clone().map(Subject::from).unwrap_or_default();
            write!(f, "{subject}")?;
            if let Some(prefab) = &object.prefab {
                write!(f, "  (prefab {})", Escaped(prefab))?;
            }
            writeln!(f)?;
            for (name, value) in &object.components {
                writeln!(f, "  {}: {value}", Escaped(name))?;
            }
        }
        Ok(())
    }
}
