//! Paths in the order of their tree.

use std::collections::{HashMap, HashSet};

use crate::Path;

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
