//! The `tree` command: the objects by path. It uses `save` and `object`, and does no I/O.

use std::collections::HashMap;
use std::fmt::{self, Display};

use hecs_rewind_format::Path;
use hecs_rewind_format::review::in_order;
use serde::Serialize;

use crate::object::Entry;
use crate::save::Save;

/// Deeper objects are not indented further, so that a long chain does not fill the screen with blanks.
const DEEPEST_INDENT: usize = 40;

/// What `tree` prints, in the order of the tree. Its JSON is the flat list of entries.
pub struct Tree<'a>(Vec<Line<'a>>);

/// One path of the tree.
struct Line<'a> {
    depth: usize,
    path: Path,
    /// There is none if the path only leads to other objects, and several if several parts of a run have it.
    entries: Vec<Entry<'a>>,
}

pub fn of<'a>(save: &'a Save<'_>) -> Tree<'a> {
    let mut by_path: HashMap<Path, Vec<Entry<'_>>> = HashMap::new();
    for entry in save.entries() {
        by_path.entry(entry.path.clone()).or_default().push(entry);
    }
    let lines = in_order(by_path.keys())
        .into_iter()
        .map(|(depth, path)| Line {
            depth,
            entries: by_path.remove(&path).unwrap_or_default(),
            path,
        });
    Tree(lines.collect())
}

impl Display for Tree<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Line {
            depth,
            path,
            entries,
        } in &self.0
        {
            write!(f, "{:1$}", "", 2 * DEEPEST_INDENT.min(*depth))?;
            if *depth > DEEPEST_INDENT {
                write!(f, "[depth {depth}] ")?;
            }
            // The indent shows the parents, so only the path's last segment is printed.
            let last_segment = Path::from_parts(None, path.label().clone(), path.number());
            write!(f, "{last_segment}")?;
            for entry in entries {
                write!(f, "  ({})", entry.summary())?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl Serialize for Tree<'_> {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.iter().flat_map(|line| &line.entries))
    }
}
