use std::iter::repeat;

use ahash::AHashMap;

use crate::{Path, PathMemo};

/// New paths for some objects, all at once. What was born under one moves with it, unless it has an entry of its own.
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
            paths.iter_mut().for_each(|path| *path = mover(path));
        }
    }

    /// One round that does to every path what this one and then `later` do.
    pub fn then(&self, later: &Self) -> Self {
        let mut sources: AHashMap<&Path, Vec<&Path>> = AHashMap::new();
        self.0
            .iter()
            .for_each(|(from, to)| sources.entry(to).or_default().push(from));
        // An entry of the later round concerns every path that this one brings there.
        let mut keys: Vec<Path> = self.0.keys().chain(later.0.keys()).cloned().collect();
        for key in later.0.keys() {
            for (step, from) in key
                .ancestors()
                .flat_map(|it| repeat(it).zip(sources.get(it).into_iter().flatten()))
            {
                keys.push(
                    PathMemo::default()
                        .moved(key, |path| (path == step).then(|| Path::clone(from))),
                );
            }
        }
        let (mut first, mut second) = (self.mover(), later.mover());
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
                .flat_map(|it| [0, 1].map(|at| format!("{it}/{at}.A")))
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
            paths.iter().for_each(|path| {
                assert_eq!(both.mover()(path), second.mover()(&first.mover()(path)))
            });
        }
    }
}
