//! The objects of a frame, as lines of a tree or as the results of a search.

use std::collections::{HashMap, HashSet};

use hecs_rewind_format::review::{Frame, Subject, in_order};
use hecs_rewind_format::{FormatError, Path};

use super::index::FrameKey;
use crate::text;
use crate::worker::{Job, OpenFiles};

/// Lists the objects of one frame that are in sight in the tree.
#[derive(Clone, PartialEq)]
pub struct ListObjects {
    pub frame: FrameKey,
    /// Each of its words must be in an object's path, or in the name of its prefab or of a component.
    pub search: String,
    /// The paths whose children the user has hidden. A search shows them all the same.
    pub closed: HashSet<Path>,
}

/// One path of the tree.
pub struct ObjectLine {
    pub depth: usize,
    pub path: Path,
    /// Nothing for a path that only leads to others.
    pub subject: Option<Subject>,
    pub has_children: bool,
    /// For an object with no name, its prefab and components, by which to tell what it is.
    pub hint: String,
}

/// The names of an object's prefab and components, with blanks between them.
fn prefab_and_components(frame: Frame<'_>, subject: &mut Subject) -> String {
    frame
        .prefab(subject)
        .into_iter()
        .chain(frame.names(subject))
        .collect::<Vec<_>>()
        .join(" ")
}

impl Job for ListObjects {
    type Answer = Vec<ObjectLine>;

    fn run(
        &self,
        files: &mut OpenFiles,
        _: &dyn Fn() -> bool,
    ) -> Result<Vec<ObjectLine>, FormatError> {
        let frame = files.shown.frame(self.frame.at)?;
        let search = self.search.trim().to_lowercase();
        let mut objects: HashMap<Path, Subject> = frame
            .objects()
            .filter_map(|subject| Some((subject.path.clone()?, subject)))
            .collect();
        if !search.is_empty() {
            objects.retain(|path, subject| {
                let words = format!(
                    "{path} {} {}",
                    path.name().unwrap_or_default(),
                    prefab_and_components(frame, subject)
                )
                .to_lowercase();
                search.split_whitespace().all(|word| words.contains(word))
            });
        }
        // This adds the paths that lead to the objects, so a result of a search is shown under its ancestors.
        let ordered = in_order(objects.keys());
        let mut lines = Vec::new();
        // The depth of the closed line whose children are being passed over.
        let mut closed_depth = None;
        for (at, (depth, path)) in ordered.iter().enumerate() {
            if closed_depth.is_some_and(|closed| *depth > closed) {
                continue;
            }
            closed_depth = (search.is_empty() && self.closed.contains(path)).then_some(*depth);
            let mut subject = objects.remove(path);
            let unnamed = subject.as_mut().filter(|_| path.name().is_none());
            let hint = unnamed
                .map(|subject| text::name(&prefab_and_components(frame, subject)))
                .unwrap_or_default();
            let has_children = ordered
                .get(at + 1)
                .is_some_and(|(next_depth, _)| next_depth > depth);
            lines.push(ObjectLine {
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
