//! The objects by path.

use std::collections::HashMap;
use std::fmt::{self, Display};

use hecs_rewind_format::Path;
use hecs_rewind_format::review::in_order;
use serde::Serialize;

use crate::object::Entry;
use crate::save::Save;

/// Deeper objects are not indented further, so that a long chain does not fill the screen with blanks.
const DEEPEST_INDENT: usize = 40;

/// In the order of the tree. A path that only leads to other objects has no entry.
pub struct Tree<'a>(Vec<(usize, Path, Vec<Entry<'a>>)>);

pub fn of<'a>(save: &'a Save<'_>) -> Tree<'a> {
    let mut entries: HashMap<Path, Vec<Entry<'_>>> = HashMap::new();
    save.entries()
        .for_each(|entry| entries.entry(entry.path.clone()).or_default().push(entry));
    let lines = in_order(entries.keys()).into_iter();
    Tree(
        lines
            .map(|(depth, path)| {
                (
                    depth,
                    path.clone(),
                    entries.remove(&path).unwrap_or_default(),
                )
            })
            .collect(),
    )
}

impl Display for Tree<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, path, entries) in &self.0 {
            write!(f, "{:1$}", "", 2 * DEEPEST_INDENT.min(*depth))?;
            if *depth > DEEPEST_INDENT {
                write!(f, "[depth {depth}] ")?;
            }
            write!(
                f,
                "{}",
                Path::from_parts(None, path.label().clone(), path.number())
            )?;
            entries
                .iter()
                .try_for_each(|entry| write!(f, "  ({})", entry.notes()))?;
            writeln!(f)?;
        }
        Ok(())
    }
}

impl Serialize for Tree<'_> {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.iter().flat_map(|(.., entries)| entries))
    }
}
