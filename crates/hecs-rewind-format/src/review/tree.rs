//! Sorts paths as a tree view shows them: each parent before its children, and siblings by label and number.

use std::collections::{HashMap, HashSet};

use crate::Path;

/// These paths and those that lead to them, in the order of the tree, each with its depth.
pub fn in_order<'a>(paths: impl Iterator<Item = &'a Path>) -> Vec<(usize, Path)> {
    let mut seen = HashSet::new();
    let mut children = HashMap::<Option<&Path>, Vec<&Path>>::new();
    for path in paths {
        // The ancestors of a path that has been seen have been seen too.
        for step in path.ancestors().take_while(|&step| seen.insert(step)) {
            children.entry(step.parent()).or_default().push(step);
        }
    }
    let mut below = |parent: Option<&'a Path>, depth: usize| {
        let mut paths = children.remove(&parent).unwrap_or_default();
        // In reverse, since they are popped from a stack.
        paths.sort_by(|a, b| (b.label(), b.number()).cmp(&(a.label(), a.number())));
        paths.into_iter().map(move |path| (depth, path))
    };
    // A tree from a file can be too deep to recurse through.
    let mut waiting: Vec<_> = below(None, 0).collect();
    let mut lines = Vec::new();
    while let Some((depth, path)) = waiting.pop() {
        waiting.extend(below(Some(path), depth + 1));
        lines.push((depth, path.clone()));
    }
    lines
}
