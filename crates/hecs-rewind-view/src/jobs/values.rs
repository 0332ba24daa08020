//! One object's values as lines, each compared with the frame before and with the other file.

use std::collections::{HashMap, HashSet};

use hecs_rewind_format::review::{Subject, counterpart, fields};
use hecs_rewind_format::values::Value;
use hecs_rewind_format::{FormatError, Path};

use super::index::FrameKey;
use crate::text;
use crate::worker::{Job, OpenFiles};

/// A component with more fields starts closed, as all deeper values do.
const MOST_FIELDS_OPEN: usize = 12;

/// Lists the values of one object, or of the resources, in one frame.
#[derive(Clone, PartialEq)]
pub struct Inspect {
    pub frame: FrameKey,
    pub subject: Subject,
    /// The fields that the user has opened or closed.
    pub toggled: HashSet<String>,
    /// The selected field. The values around it are always open, so that it is in sight.
    pub selected: Option<String>,
}

/// What the inspector shows.
pub struct Inspection {
    /// The subject, pinned to the object that has its path in this frame, so that a later one with its id is not taken
    /// for it.
    pub subject: Subject,
    /// Sentences about the object as a whole, such as that it is new.
    pub notes: Vec<String>,
    pub lines: Vec<ValueLine>,
}

/// One component or field.
pub struct ValueLine {
    pub depth: usize,
    /// Its full name, as in `bag.items[2]`.
    pub field: String,
    /// The last step of that name.
    pub label: String,
    pub value: String,
    /// Whether its fields are shown. `None` if it has no fields.
    pub is_open: Option<bool>,
    pub is_number: bool,
    /// The object that it refers to, if it is a reference.
    pub target: Option<Path>,
    /// What it was in the frame before, if that differs.
    pub before: Option<String>,
    /// What the other file has, if that differs.
    pub beside: Option<String>,
}

/// One field in this frame, in the one before, and in the other file.
type Sides<'a> = [Option<&'a Value>; 3];

/// The path that a reference holds, also within an `Option`.
fn target_of(value: &Value) -> Option<Path> {
    match value {
        Value::Reference(path) => path.clone(),
        Value::Option(Some(content)) => target_of(content),
        _ => None,
    }
}

/// The fields that any side has, with those of this frame first.
fn children(sides: Sides<'_>) -> Vec<(String, Sides<'_>)> {
    let mut children: Vec<(String, Sides<'_>)> = Vec::new();
    let mut positions = HashMap::new();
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
    /// Adds a line for each field of `sides`, and those within the open ones. `parent` is the full name of `sides`.
    fn add_lines(&self, lines: &mut Vec<ValueLine>, parent: &str, depth: usize, sides: Sides<'_>) {
        let shown = |value: Option<&Value>| value.map_or("nothing".to_owned(), text::short);
        for (step, sides @ [now, before, beside]) in children(sides) {
            let label = step.strip_prefix('.').unwrap_or(&step);
            let field = if depth == 0 {
                label.to_owned()
            } else {
                format!("{parent}{step}")
            };
            // Counting stops early, since a list can be very long.
            let count = now.or(before).or(beside).map_or(0, |value| {
                fields::within(value).take(MOST_FIELDS_OPEN + 1).count()
            });
            let holds_selected = self
                .selected
                .as_ref()
                .and_then(|selected| fields::after(selected, &field))
                .is_some_and(|rest| !rest.is_empty());
            let starts_open = depth == 0 && count <= MOST_FIELDS_OPEN;
            let is_open = holds_selected || starts_open != self.toggled.contains(&field);
            let if_differs = |other| (!fields::are_same([now, other])).then(|| shown(other));
            lines.push(ValueLine {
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
        let at = self.frame.at;
        let mut subject = self.subject.clone();
        // Damage in the frame before must not hide this one.
        let before = shown
            .frame(at.saturating_sub(1))
            .and_then(|frame| frame.whole(&mut subject));
        let now = shown.frame(at)?.whole(&mut subject)?;
        let before = before.unwrap_or_else(|_| now.clone());

        let mut notes = Vec::new();
        let frame = shown.frame(at)?;
        if let Some(prefab) = frame.prefab(&mut subject) {
            notes.push(format!("From the prefab {}.", text::name(prefab)));
        }
        let subject = frame.pin(subject);
        match (&before, &now) {
            (None, Some(_)) => notes.push("It is new in this frame.".to_owned()),
            (Some(_), None) => notes.push("It is gone in this frame.".to_owned()),
            (None, None) => notes.push("It is not in this frame.".to_owned()),
            (Some(_), Some(_)) => {}
        }

        // With nothing to compare with, this side equals the frame's own, and so shows no difference.
        let mut beside = now.clone();
        if let Some(other) = other {
            match counterpart(shown, at, other) {
                Some(theirs) => {
                    // The pin holds for this file only, so the other is asked by path alone.
                    let mut by_path = subject.path.clone().map(Subject::from).unwrap_or_default();
                    beside = other.frame(theirs)?.whole(&mut by_path)?;
                    notes.push(format!("At {theirs} in the other file."));
                }
                None => notes.push("The other file lacks this frame.".to_owned()),
            }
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
