//! How a run uses paths. Each path that a level builds starts with the level's name, as in `/0.Village/0.Hero`.

use ahash::AHashSet;
use hecs_rewind_format::{Label, Path, PathMemo};

/// What all paths of a level start with, such as `/0.Village`.
pub(super) fn level_prefix(level: &str) -> Path {
    let label = Label {
        generated: false,
        text: level.into(),
    };
    Path::from_parts(None, label, 0)
}

/// The name of the level whose prefix this path would be, if it has the form of one.
pub(super) fn level_of_prefix(path: &Path) -> Option<&str> {
    path.name().filter(|name| *path == level_prefix(name))
}

/// Finds the first segment of each path, which for an object that was born in a level is that level's prefix. It
/// remembers ancestors, so that a deep tree is not climbed once for each object.
#[derive(Default)]
pub(super) struct FirstSegments(PathMemo<Path>);

impl FirstSegments {
    pub fn of(&mut self, path: &Path) -> Path {
        self.0
            .get(path, |path, of_parent| of_parent.unwrap_or(path).clone())
    }
}

/// These paths and their ancestors, each once.
pub(super) fn with_ancestors<'a>(paths: impl IntoIterator<Item = &'a Path>) -> AHashSet<&'a Path> {
    let mut all = AHashSet::new();
    for path in paths {
        for ancestor in path.ancestors() {
            // If it is there already, so are all above it.
            if !all.insert(ancestor) {
                break;
            }
        }
    }
    all
}

/// A label that no name can equal.
pub(super) fn generated_label(text: &str) -> Label {
    Label {
        generated: true,
        text: text.into(),
    }
}

/// The label of an entity that has a path only because something refers to it.
pub(super) fn unnamed_label() -> Label {
    generated_label("rewind:unnamed")
}
