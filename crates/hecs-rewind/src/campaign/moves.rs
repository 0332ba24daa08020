//! Changes of path, which must reach every part of a run alike.

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use hecs::World;
use hecs_rewind_format::Path;

use crate::identity::{Identity, IndexCache, Instance, Party, Root};
use crate::registry::Step;
use crate::{Archive, Registry};

/// New paths for some objects, all at once. What was born under one moves with it, unless it has an entry of its own.
#[derive(Clone, Default)]
pub(super) struct Moves(pub AHashMap<Path, Path>);

impl Moves {
    pub fn apply(&self, path: &Path) -> Path {
        let Some((depth, moved)) = path.ancestors().enumerate().find_map(|(at, it)| Some((at, self.0.get(it)?))) else {
            return path.clone();
        };
        let below: Vec<&Path> = path.ancestors().take(depth).collect();
        let below = below.into_iter().rev();
        below.fold(moved.clone(), |parent, step| Path::from_parts(Some(&parent), step.label().clone(), step.number()))
    }

    /// Moves the world's objects, the targets of its remembered references, and its roster.
    pub fn apply_to_world(&self, world: &mut World) {
        if self.0.iter().all(|(from, to)| from == to) {
            return;
        }
        // The objects of one instance must go on sharing it. The old one is held so that its address is not reused.
        let mut instances = AHashMap::new();
        for identity in world.query_mut::<&mut Identity>() {
            identity.path = self.apply(&identity.path);
            let Some(origin) = &mut identity.origin else { continue };
            let path = self.apply(&origin.path);
            if path != origin.path {
                let (_, moved) = instances.entry(Arc::as_ptr(origin)).or_insert_with(|| {
                    let moved = Instance { prefab: origin.prefab, path, parameters: origin.parameters.duplicate() };
                    (origin.clone(), Arc::new(moved))
                });
                *origin = moved.clone();
            }
        }
        for remembered in world.query_mut::<&mut Root>().into_iter().filter_map(|root| root.remembered.as_mut()) {
            Arc::make_mut(remembered).values_mut().for_each(|path| *path = self.apply(path));
        }
        Party::change(world, |party| party.seats.iter_mut().for_each(|seat| seat.path = self.apply(&seat.path)));
        IndexCache::forget(world);
    }
}

/// The game's updates that a save does not reflect yet.
pub(super) struct Patches<'a> {
    pub steps: Vec<&'a Step>,
    redirects: Vec<Moves>,
    sources: AHashSet<&'a Path>,
}

impl<'a> Patches<'a> {
    pub fn since(registry: &'a Registry, archive: &Archive<'_>) -> Self {
        let reflected: AHashSet<u64> = archive.0.index().updates.iter().map(|hash| hash.to_native()).collect();
        let steps = registry.updates().steps.iter().filter(|(hash, _)| !reflected.contains(hash));
        let mut patches =
            Self { steps: steps.map(|(_, step)| step).collect(), redirects: Vec::new(), sources: AHashSet::new() };
        for &step in &patches.steps {
            if let Step::Redirect { from, to } = step {
                patches.redirects.push(Moves(AHashMap::from_iter([(from.clone(), to.clone())])));
                patches.sources.insert(from);
            }
        }
        patches
    }

    /// A path of that save, as it is today.
    pub fn redirect(&self, path: Path) -> Path {
        if self.sources.is_empty() || !path.ancestors().any(|it| self.sources.contains(it)) {
            return path;
        }
        self.redirects.iter().fold(path, |path, redirect| redirect.apply(&path))
    }
}
