//! The objects of a frame, as lines of a tree or as the results of a search.

use std::collections::{HashMap, HashSet};

use hecs_rewind_format::review::{Frame, Subject, in_order};
use hecs_rewind_format::{FormatError, Path};

use super::index::Place;
use crate::text;
use crate::worker::{Job, OpenFiles};

#[derive(Clone, PartialEq)]
pub struct ListObjects {
    pub place: Place,
    /// Each of its words must be in an object's path, or in the name of its prefab or of a component.
    pub search: String,
    pub closed: HashSet<Path>,
}

pub struct Line {
    pub depth: usize,
    pub path: Path,
    /// Nothing for a path that only leads to others.
    pub subject: Option<Subject>,
    pub has_children: bool,
    /// What an object with no name is.
    pub hint: String,
}

fn kind_of(frame: Frame<'_>, subject: &mut Subject) -> String {
    frame
        .prefab(subject)
        .into_iter()
        .chain(frame.names(subject))
        .collect::<Vec<_>>()
        .join(" ")
}

impl Job for ListObjects {
    type Answer = Vec<Line>;

    fn run(&self, films: &mut OpenFiles, _: &dyn Fn() -> bool) -> Result<Vec<Line>, FormatError> {
        let (frame, search) = (
            films.shown.frame(self.place.at)?,
            self.search.trim().to_lowercase(),
        );
        let mut objects: HashMap<Path, Subject> = frame
            .objects()
            .filter_map(|it| Some((it.path.clone()?, it)))
            .collect();
        if !search.is_empty() {
            objects.retain(|path, subject| {
                let words = format!(
                    "{path} {} {}",
                    path.name().unwrap_or_default(),
                    kind_of(frame, subject)
                )
                .to_lowercase();
                search.split_whitespace().all(|word| words.contains(word))
            });
        }
        let (ordered, mut lines) = (in_order(objects.keys()), Vec::new());
        // The depth of the closed line whose children are being passed over.
        let mut closed_at = None;
        for (at, (depth, path)) in ordered.iter().enumerate() {
            if closed_at.is_some_and(|it| *depth > it) {
                continue;
            }
            closed_at = (search.is_empty() && self.closed.contains(path)).then_some(*depth);
            let mut subject = objects.remove(path);
            let unnamed = subject.as_mut().filter(|_| path.name().is_none());
            let hint = unnamed
                .map(|it| text::name(&kind_of(frame, it)))
                .unwrap_or_default();
            let has_children = ordered.get(at + 1).is_some_and(|next| next.0 > *depth);
            lines.push(Line {
                depth: *depth,
                path: path.clone(),
                subject,
                has_children,
                hint,
            });
        }
        Ok(lines)
    }
}
