//! Changes of path, as when a game update moves objects. One [`Moves`] is a *round*, and rounds apply in order.
//!
//! It uses `path` and `path_memo`, runs none of the game's code and does no I/O.

use ahash::AHashMap;

use crate::{Path, PathMemo};

/// A map from old paths to new ones, whose entries all apply at once.
///
/// What was born under a moved object moves with it, unless it has an entry of its own.
#[derive(Clone, Default)]
pub struct Moves(pub AHashMap<Path, Path>);

impl FromIterator<(Path, Path)> for Moves {
    fn from_iter<I: IntoIterator<Item = (Path, Path)>>(pairs: I) -> Self {
        Self(pairs.into_iter().collect())
    }
}

impl Moves {
    /// Whether it leaves every path as it is.
    pub fn is_idle(&self) -> bool {
        self.0.iter().all(|(from, to)| from == to)
    }

    /// A function from old paths to new ones.
    pub fn mover(&self) -> impl FnMut(&Path) -> Path + use<'_> {
        let mut memo = PathMemo::default();
        move |path| match self.0.is_empty() {
            true => path.clone(),
            false => memo.moved(path, |path| self.0.get(path).cloned()),
        }
    }

    /// Takes paths through several rounds, in order.
    pub fn apply_all(rounds: &[Self], paths: &mut [Path]) {
        for mut mover in rounds.iter().map(Self::mover) {
            for path in paths.iter_mut() {
                *path = mover(path);
            }
        }
    }

    /// One round that does to every path what this one and then `later` do.
    pub fn then(&self, later: &Self) -> Self {
        // This round in reverse: for each new path, the old ones that lead to it.
        let mut sources: AHashMap<&Path, Vec<&Path>> = AHashMap::new();
        for (from, to) in &self.0 {
            sources.entry(to).or_default().push(from);
        }
        let mut keys: Vec<Path> = self.0.keys().chain(later.0.keys()).cloned().collect();
        // An entry of the later round also concerns every path that this round brings to its key. Those are found by
        // undoing this round at each ancestor of the key.
        for key in later.0.keys() {
            for ancestor in key.ancestors() {
                for &source in sources.get(ancestor).into_iter().flatten() {
                    let undo = |path: &Path| (path == ancestor).then(|| source.clone());
                    keys.push(PathMemo::default().moved(key, undo));
                }
            }
        }
        let mut first = self.mover();
        let mut second = later.mover();
        Self(
            keys.into_iter()
                .map(|key| (key.clone(), second(&first(&key))))
                .collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_rounds_as_one_move_every_path_alike() {
        let below = |above: &[String]| {
            above
                .iter()
                .flat_map(|parent| [0, 1].map(|at| format!("{parent}/{at}.A")))
                .collect()
        };
        let texts = std::iter::successors(Some(vec![String::new()]), |above| Some(below(above)))
            .skip(1)
            .take(4);
        let paths: Vec<Path> = texts.flatten().map(|text| text.parse().unwrap()).collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut shallow = || paths[random.usize(..14)].clone();
            let [first, second] =
                [(); 2].map(|()| Moves((0..3).map(|_| (shallow(), shallow())).collect()));
            let both = first.then(&second);
            for path in &paths {
                assert_eq!(both.mover()(path), second.mover()(&first.mover()(path)));
            }
        }
    }
}
