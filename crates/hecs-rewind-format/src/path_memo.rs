//! A cache for results that depend on a path's ancestors.
//!
//! It uses only `path`, runs none of the game's code and does no I/O.

use ahash::AHashMap;

use crate::{Path, PathKey};

/// Computes a result for each path from the result for its parent.
///
/// It remembers the results of ancestors. Climbing to the top from each object of a deep tree would be quadratic.
pub struct PathMemo<T>(AHashMap<PathKey, T>);

impl<T> Default for PathMemo<T> {
    fn default() -> Self {
        Self(AHashMap::default())
    }
}

impl<T> PathMemo<T> {
    /// The result for `path`. `step` gets a path and its parent's result, and must be the same function in every call.
    pub fn get(&mut self, path: &Path, mut step: impl FnMut(&Path, Option<&T>) -> T) -> T {
        let above = path.ancestors().skip(1);
        let unseen: Vec<&Path> = above
            .take_while(|path| !self.0.contains_key(&path.key()))
            .collect();
        let mut step = |known: &AHashMap<_, _>, path: &Path| {
            step(path, path.parent().map(|parent| &known[&parent.key()]))
        };
        // From the top down, so that each parent's result is there when its child needs it.
        for ancestor in unseen.into_iter().rev() {
            let result = step(&self.0, ancestor);
            self.0.insert(ancestor.key(), result);
        }
        // The path's own result is not kept: only a path that has children is needed again.
        step(&self.0, path)
    }
}

impl PathMemo<Path> {
    /// Where `path` is after some paths have moved. `destination` gives the new path of each that has moved by itself,
    /// and any other follows its parent.
    pub fn moved(&mut self, path: &Path, destination: impl Fn(&Path) -> Option<Path>) -> Path {
        self.get(path, |path, parent| {
            destination(path).unwrap_or_else(|| match parent == path.parent() {
                // The parent has not moved, so nothing needs to be allocated.
                true => path.clone(),
                false => Path::from_parts(parent, path.label().clone(), path.number()),
            })
        })
    }
}
