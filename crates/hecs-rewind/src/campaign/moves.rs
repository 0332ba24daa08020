//! Changes of path, which must reach every part of a run alike.

use std::cell::RefCell;
use std::iter::repeat;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use hecs::World;
use hecs_rewind_format::{Path, PathMemo};

use crate::identity::{Identity, IndexCache, Instance, Party, Root};
use crate::registry::Step;
use crate::{Archive, Registry};

/// New paths for some objects, all at once. What was born under one moves with it, unless it has an entry of its own.
#[derive(Clone, Default)]
pub(super) struct Moves(pub AHashMap<Path, Path>);

impl Moves {
    /// A function from old paths to new ones.
    pub fn mover(&self) -> impl FnMut(&Path) -> Path + use<'_> {
        let mut memo = PathMemo::default();
        move |path| self.apply(path, &mut memo)
    }

    /// `memo` holds what has become of the ancestors of earlier paths.
    pub fn apply(&self, path: &Path, memo: &mut PathMemo<Path>) -> Path {
        if self.0.is_empty() {
            path.clone()
        } else {
            memo.moved(path, |path| self.0.get(path).cloned())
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

    /// Moves the world's objects, the targets of its remembered references, and its roster.
    pub fn apply_to_world(&self, world: &mut World) {
        if self.0.iter().all(|(from, to)| from == to) {
            return;
        }
        // The objects of one instance must go on sharing it. The old one is held so that its address is not reused.
        let (mut instances, mut apply) = (AHashMap::new(), self.mover());
        for identity in world.query_mut::<&mut Identity>() {
            identity.path = apply(&identity.path);
            let Some(origin) = &mut identity.origin else {
                continue;
            };
            let path = apply(&origin.path);
            if path != origin.path {
                let (_, moved) = instances.entry(Arc::as_ptr(origin)).or_insert_with(|| {
                    let moved = Instance {
                        prefab: origin.prefab,
                        path,
                        parameters: origin.parameters.duplicate(),
                    };
                    (origin.clone(), Arc::new(moved))
                });
                *origin = moved.clone();
            }
        }
        for remembered in world
            .query_mut::<&mut Root>()
            .into_iter()
            .filter_map(|root| root.remembered.as_mut())
        {
            Arc::make_mut(remembered)
                .values_mut()
                .for_each(|path| *path = apply(path));
        }
        Party::change(world, |party| {
            party
                .seats
                .iter_mut()
                .for_each(|seat| seat.path = apply(&seat.path))
        });
        IndexCache::forget(world);
    }
}

/// The game's updates that a save does not reflect yet.
pub(super) struct Patches<'a> {
    pub steps: Vec<&'a Step>,
    redirects: Vec<Moves>,
    sources: AHashSet<&'a Path>,
    /// Whether a path is at or below a source, and what each redirect makes of it.
    memos: RefCell<(PathMemo<bool>, Vec<PathMemo<Path>>)>,
}

impl<'a> Patches<'a> {
    pub fn since(registry: &'a Registry, archive: &Archive<'_>) -> Self {
        let reflected: AHashSet<u64> = archive
            .0
            .index()
            .updates
            .iter()
            .map(|hash| hash.to_native())
            .collect();
        let steps = registry
            .updates()
            .steps
            .iter()
            .filter(|(hash, _)| !reflected.contains(hash));
        let (redirects, sources, memos) = Default::default();
        let mut patches = Self {
            steps: steps.map(|(_, step)| step).collect(),
            redirects,
            sources,
            memos,
        };
        for &step in &patches.steps {
            if let Step::Redirect { from, to } = step {
                patches
                    .redirects
                    .push(Moves(AHashMap::from_iter([(from.clone(), to.clone())])));
                patches.sources.insert(from);
                patches.memos.get_mut().1.push(PathMemo::default());
            }
        }
        patches
    }

    /// A path of that save, as it is today.
    pub fn redirect(&self, path: Path) -> Path {
        let (affected, moved) = &mut *self.memos.borrow_mut();
        let is_affected =
            |path: &Path, above: Option<&bool>| above == Some(&true) || self.sources.contains(path);
        if self.sources.is_empty() || !affected.get(&path, is_affected) {
            return path;
        }
        self.redirects
            .iter()
            .zip(moved)
            .fold(path, |path, (redirect, memo)| redirect.apply(&path, memo))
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
