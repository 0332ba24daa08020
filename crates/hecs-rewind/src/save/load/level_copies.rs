//! Keeps what the levels of a run build in place of the objects that have left them.

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};
use hecs_rewind_format::{Path, PathKey};

use crate::Registry;
use crate::allocator;
use crate::identity::Identity;
use crate::registry::IDENTITY;

/// A level that is entered builds all its objects, even those that have travelled away. Each of those is a *level
/// copy*, which never enters the game's world. A campaign keeps it here until the real object is next loaded, which
/// then takes from it what a patch has changed, as it would from a prefab.
///
/// The handles of its level mean nothing by then. So its references hold markers, and the caller of a load replaces
/// those by way of their [paths](Self::targets).
#[derive(Default)]
pub(crate) struct LevelCopies {
    /// A scratch world that holds the level copies.
    pub(super) world: World,
    by_path: AHashMap<PathKey, Entity>,
    /// The paths of the level copies, by the path of their parent.
    children: AHashMap<PathKey, Vec<Path>>,
    /// The marker for each path that a level copy refers to. All targets with no path share one.
    markers: AHashMap<Option<Path>, Entity>,
    /// The levels that have been built since the run began or was read. No patch can have come in between, so whatever
    /// another build does differently is chance, and it leaves no level copies.
    pub known_levels: AHashSet<String>,
}

/// The generation of a marker. No real handle has it, and tombstones have the next.
const MARKER: u32 = u32::MAX - 1;

impl LevelCopies {
    /// Takes entities out of a level that has just been built. Parents come before their children.
    pub(super) fn take_in(
        &mut self,
        registry: &Registry,
        level: &mut World,
        level_copies: &[(Entity, Path)],
    ) {
        // Once they have left the level, their paths can no longer be looked up there.
        let own: AHashMap<Entity, &Path> = level_copies
            .iter()
            .map(|(entity, path)| (*entity, path))
            .collect();
        // They pass through a world of their own, so that only the new ones get their references marked.
        let mut taken = World::new();
        let moved = level_copies
            .iter()
            .map(|(entity, _)| allocator::take_out(level, &mut taken, *entity));
        let moved: Vec<Entity> = moved.collect();
        let mut mark = |target: Entity| {
            let in_level = || Some(level.get::<&Identity>(target).ok()?.path.clone());
            let path = own.get(&target).copied().cloned().or_else(in_level);
            // Each new target gets an id of its own, counting down from far beyond any real one.
            let next = allocator::handle(u32::MAX - 1 - self.markers.len() as u32, MARKER);
            match target {
                Entity::DANGLING => target,
                _ => *self.markers.entry(path).or_insert(next),
            }
        };
        for archetype in taken.archetypes() {
            let components = archetype
                .component_types()
                .filter_map(|id| registry.component_of(id));
            for (_, component) in components.filter(|(at, _)| *at != IDENTITY) {
                component.access.map_entities(archetype, &mut mark);
            }
        }
        for (entity, (_, path)) in moved.into_iter().zip(level_copies) {
            let level_copy = allocator::take_out(&mut taken, &mut self.world, entity);
            match (self.by_path.insert(path.key(), level_copy), path.parent()) {
                // The newer build takes the place of an earlier one, whose path is listed already.
                (Some(earlier), _) => _ = self.world.despawn(earlier),
                (None, Some(parent)) => self
                    .children
                    .entry(parent.key())
                    .or_default()
                    .push(path.clone()),
                (None, None) => {}
            }
        }
    }

    /// The level copy at a path, unless a load has taken it.
    pub(super) fn find(&self, path: &Path) -> Option<Entity> {
        let level_copy = self.by_path.get(&path.key()).copied();
        level_copy.filter(|&it| self.world.contains(it))
    }

    /// The paths of the level copies that were born under a path, at any depth, parents first.
    pub(super) fn below(&self, path: &Path) -> Vec<&Path> {
        let children = |path: &Path| {
            let children = self.children.get(&path.key()).into_iter().flatten();
            children.filter(|child| self.find(child).is_some())
        };
        // The list is its own queue, which gives breadth-first order.
        let mut found = Vec::from_iter(children(path));
        let mut visited = 0;
        while let Some(&next) = found.get(visited) {
            found.extend(children(next));
            visited += 1;
        }
        found
    }

    /// Moves a level copy into a load's scratch world, and returns its handle there.
    pub(super) fn take(&mut self, level_copy: Entity, scratch: &mut World) -> Entity {
        allocator::take_out(&mut self.world, scratch, level_copy)
    }

    /// Each marker that a level copy's reference may hold, and the path of its target.
    pub fn targets(&self) -> AHashMap<Entity, Option<Path>> {
        self.markers
            .iter()
            .map(|(path, marker)| (*marker, path.clone()))
            .collect()
    }
}
