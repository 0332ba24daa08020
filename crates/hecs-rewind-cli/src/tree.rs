//! The objects by path.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display};

use hecs_rewind_format::Path;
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

/// These paths and those that lead to them, in the order of the tree, each with its depth.
pub fn in_order<'a>(paths: impl Iterator<Item = &'a Path>) -> Vec<(usize, Path)> {
    let (mut seen, mut children) = (HashSet::new(), HashMap::<Option<&Path>, Vec<&Path>>::new());
    for path in paths {
        for step in path.ancestors().take_while(|&step| seen.insert(step)) {
            children.entry(step.parent()).or_default().push(step);
        }
    }
    let mut below = |parent: Option<&'a Path>, depth: usize| {
        let mut paths = children.remove(&parent).unwrap_or_default();
        paths.sort_by(|a, b| (b.label(), b.number()).cmp(&(a.label(), a.number())));
        paths.into_iter().map(move |path| (depth, path))
    };
    let (mut waiting, mut lines): (Vec<_>, _) = (below(None, 0).collect(), Vec::new());
    while let Some((depth, path)) = waiting.pop() {
        waiting.extend(below(Some(path), depth + 1));
        lines.push((depth, path.clone()));
    }
    lines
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
