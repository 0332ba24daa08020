//! One object's values as lines, each compared with the frame before and with the other file.

use std::collections::{HashMap, HashSet};

use hecs_rewind_format::review::{Subject, counterpart, fields};
use hecs_rewind_format::values::Value;
use hecs_rewind_format::{FormatError, Path};

use super::index::Place;
use crate::text;
use crate::worker::{Job, OpenFiles};

/// A component with more fields starts closed, as all deeper values do.
const MOST_FIELDS_OPEN: usize = 12;

#[derive(Clone, PartialEq)]
pub struct Inspect {
    pub place: Place,
    pub subject: Subject,
    /// The fields that the user has opened or closed.
    pub toggled: HashSet<String>,
    /// The values that hold it are open.
    pub selected: Option<String>,
}

pub struct Inspection {
    /// Bound to the object that has the path in this frame.
    pub subject: Subject,
    pub notes: Vec<String>,
    pub lines: Vec<Line>,
}

pub struct Line {
    pub depth: usize,
    pub field: String,
    pub label: String,
    pub value: String,
    /// Nothing if it has no fields.
    pub is_open: Option<bool>,
    pub is_number: bool,
    pub target: Option<Path>,
    /// What it was in the frame before, if that differs.
    pub before: Option<String>,
    /// What the other file has, if that differs.
    pub beside: Option<String>,
}

/// One field in this frame, in the one before, and in the other file.
type Sides<'a> = [Option<&'a Value>; 3];

fn target_of(value: &Value) -> Option<Path> {
    match value {
        Value::Reference(path) => path.clone(),
        Value::Option(Some(content)) => target_of(content),
        _ => None,
    }
}

/// The fields that any side has, with those of this frame first.
fn children(sides: Sides<'_>) -> Vec<(String, Sides<'_>)> {
    let (mut children, mut positions) = (Vec::<(String, Sides<'_>)>::new(), HashMap::new());
    for (side, value) in sides.into_iter().enumerate() {
        for (step, child) in value.into_iter().flat_map(fields::within) {
            let at = *positions.entry(step.clone()).or_insert_with(|| {
                children.push((step, [None; 3]));
                children.len() - 1
            });
            children[at].1[side] = Some(child);
        }
    }
    children
}

impl Inspect {
    fn add_lines(&self, lines: &mut Vec<Line>, parent: &str, depth: usize, sides: Sides<'_>) {
        let shown = |value: Option<&Value>| value.map_or("nothing".to_owned(), text::short);
        for (step, sides @ [now, before, beside]) in children(sides) {
            let label = step.strip_prefix('.').unwrap_or(&step);
            let field = if depth == 0 {
                label.to_owned()
            } else {
                format!("{parent}{step}")
            };
            let count = now.or(before).or(beside).map_or(0, |it| {
                fields::within(it).take(MOST_FIELDS_OPEN + 1).count()
            });
            let holds_selected = self
                .selected
                .as_ref()
                .and_then(|it| fields::after(it, &field))
                .is_some_and(|rest| !rest.is_empty());
            let is_open = holds_selected
                || (depth == 0 && count <= MOST_FIELDS_OPEN) != self.toggled.contains(&field);
            let if_differs = |other| (!fields::are_same([now, other])).then(|| shown(other));
            lines.push(Line {
                depth,
                field: field.clone(),
                label: text::name(label),
                value: shown(now),
                is_open: (count > 0).then_some(is_open),
                is_number: now.and_then(fields::number).is_some(),
                target: now.and_then(target_of),
                before: if_differs(before),
                beside: if_differs(beside),
            });
            if is_open {
                self.add_lines(lines, &field, depth + 1, sides);
            }
        }
    }
}

impl Job for Inspect {
    type Answer = Inspection;

    fn run(
        &self,
        OpenFiles { shown, other }: &mut OpenFiles,
        _: &dyn Fn() -> bool,
    ) -> Result<Inspection, FormatError> {
        let (at, mut subject, mut notes) = (self.place.at, self.subject.clone(), Vec::new());
        // Damage in the frame before must not hide this one.
        let before = shown
            .frame(at.saturating_sub(1))
            .and_then(|frame| frame.whole(&mut subject));
        let now = shown.frame(at)?.whole(&mut subject)?;
        let before = before.unwrap_or_else(|_| now.clone());
        let frame = shown.frame(at)?;
        notes.extend(
            frame
                .prefab(&mut subject)
                .map(|it| format!("From the prefab {}.", text::name(it))),
        );
        let subject = frame.pin(subject);
        notes.extend(match (&before, &now) {
            (None, Some(_)) => Some("It is new in this frame.".to_owned()),
            (Some(_), None) => Some("It is gone in this frame.".to_owned()),
            (None, None) => Some("It is not in this frame.".to_owned()),
            (Some(_), Some(_)) => None,
        });
        let mut beside = now.clone();
        if let Some(other) = other {
            let theirs = counterpart(shown, at, other);
            if let Some(theirs) = theirs {
                beside = other
                    .frame(theirs)?
                    .whole(&mut subject.path.clone().map(Subject::from).unwrap_or_default())?;
            }
            notes.push(
                theirs.map_or("The other file lacks this frame.".to_owned(), |it| {
                    format!("At {it} in the other file.")
                }),
            );
        }
        let mut lines = Vec::new();
        self.add_lines(
            &mut lines,
            "",
            0,
            [now.as_ref(), before.as_ref(), beside.as_ref()],
        );
        Ok(Inspection {
            subject,
            notes,
            lines,
        })
    }

    fn outdates(&self, earlier: &Self) -> bool {
        self.subject != earlier.subject
    }
}
