use ahash::AHashMap;

use crate::{Path, PathKey};

/// Works out something about each path from the same about its parent.
///
/// It remembers the ancestors that it has seen. Climbing to the top from each object of a deep tree would be quadratic.
pub struct PathMemo<T>(AHashMap<PathKey, T>);

impl<T> Default for PathMemo<T> {
    fn default() -> Self {
        Self(AHashMap::default())
    }
}

impl<T> PathMemo<T> {
    /// `step` gets a path and its parent's result. It must be the same function in every call.
    pub fn get(&mut self, path: &Path, mut step: impl FnMut(&Path, Option<&T>) -> T) -> T {
        let above = path.ancestors().skip(1);
        let unseen: Vec<&Path> = above
            .take_while(|path| !self.0.contains_key(&path.key()))
            .collect();
        let mut step = |known: &AHashMap<_, _>, path: &Path| {
            step(path, path.parent().map(|it| &known[&it.key()]))
        };
        for ancestor in unseen.into_iter().rev() {
            let result = step(&self.0, ancestor);
            self.0.insert(ancestor.key(), result);
        }
        step(&self.0, path)
    }
}

impl PathMemo<Path> {
    /// A path after some have moved. What was born under one moves with it, unless it has a `destination` of its own.
    pub fn moved(&mut self, path: &Path, destination: impl Fn(&Path) -> Option<Path>) -> Path {
        self.get(path, |path, parent| {
            destination(path).unwrap_or_else(|| match parent == path.parent() {
                true => path.clone(),
                false => Path::from_parts(parent, path.label().clone(), path.number()),
            })
        })
    }
}
