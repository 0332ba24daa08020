//! Gathers what the run knows of the objects that were born in a level and are now elsewhere.
//!
//! A level builds all its objects each time it is entered. The matcher needs this list to take out those that exist
//! elsewhere, and to keep their paths from being given to others.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashSet;
use hecs::World;
use hecs_rewind_format::{Moves, Path, PathKey};

use super::live_roster::{LiveRoster, RosterEntry};
use super::paths::{FirstSegments, level_prefix, with_ancestors};
use super::saved_part::PartOwner;
use super::{Campaign, CampaignResult, LevelState};
use crate::Key;
use crate::identity::{Builder, Identity, Placement};
use crate::registry::KEY;
use crate::save::AbsentObject;

/// The absent objects of one level, in the form that [`Elsewhere`](crate::save::Elsewhere) takes.
#[derive(Default)]
pub(super) struct AbsentObjects {
    /// Each has a path of its own.
    pub objects: Vec<AbsentObject>,
    /// The paths of `objects` in their order, then those that are only referred to, and the ancestors of both.
    pub paths: Vec<Path>,
}

impl Campaign {
    /// Looks for a level's objects in the saved parts, in the world and on the live roster. `renumbering` is what is
    /// about to happen to the world's paths.
    pub(super) fn absent_objects(
        &self,
        world: &World,
        renumbering: &Moves,
        level: &str,
    ) -> CampaignResult<AbsentObjects> {
        let prefix = level_prefix(level);
        let roster = LiveRoster::of(world);
        let mut first_segments = FirstSegments::default();
        let mut was_born_here = |path: &Path| first_segments.of(path) == prefix;
        let mut objects = Vec::new();
        // The paths that references lead to.
        let mut targets = Vec::new();

        for (holder, contents) in self.saved_contents()? {
            let Some(born_here) = contents.by_home.get(&prefix) else {
                continue;
            };
            targets.extend(&born_here.targets);
            // A dismissed member's record stays while a level is loaded, so the live roster decides.
            let is_dismissed = match (holder, &roster) {
                (PartOwner::Record(record), Some(roster)) => roster.entry(&record.path).is_none(),
                _ => false,
            };
            if !is_dismissed {
                objects.extend(born_here.objects.iter().cloned());
            }
        }

        let mut renumber = renumbering.mover();
        for (identity, key) in &mut world.query::<(&Identity, Option<&Key>)>() {
            let path = renumber(&identity.path);
            if was_born_here(&path) {
                let builder = identity.as_built.as_ref().map(|as_built| as_built.builder);
                let follows_level = builder == Some(Builder::Level);
                objects.push(AbsentObject {
                    path,
                    key: key.map(|key| Arc::from(&**key)),
                    prefab: identity.prefab(&self.registry).map(str::to_owned),
                    was_placed: follows_level || identity.placement != Placement::Spawned,
                    follows_level,
                });
            }
        }

        // A member who has died since the first level was entered may be nowhere but on the live roster.
        for entry in roster.iter().flat_map(|roster| roster.entries()) {
            if was_born_here(&entry.path) {
                objects.push(absent_member(entry));
            }
        }
        let remembered = self.root.remembered.iter().flat_map(|paths| paths.values());
        targets.extend(remembered.filter(|path| was_born_here(path)));

        // A level that remembers nothing cannot say which of them it built, so it may have built any.
        if !matches!(self.levels.get(level), Some(LevelState::Away(_))) {
            for object in &mut objects {
                object.was_placed = true;
            }
        }
        Ok(AbsentObjects::new(objects, targets))
    }

    /// Makes sure that no later object is born with one of these paths, or with that of an ancestor. It raises the
    /// counters of the parents that are in the world.
    pub(super) fn reserve_paths<'a>(
        &self,
        world: &World,
        paths: impl IntoIterator<Item = &'a Path>,
    ) {
        for path in with_ancestors(paths) {
            if let Some(parent) = path.parent()
                && let Some(parent) = self.scene.find(world, parent)
                && let Ok(mut parent) = world.get::<&mut Identity>(parent)
            {
                parent.counters.pass(path);
            }
        }
    }
}

/// What the live roster knows of a member: its path, and the key in its last state.
fn absent_member(entry: &RosterEntry) -> AbsentObject {
    let mut components = entry.last_state.iter().flat_map(|state| state.iter());
    let key = components.find(|(at, _)| *at == KEY);
    AbsentObject {
        path: entry.path.clone(),
        key: key.map(|(_, row)| Arc::from(&*row.rows::<Key>()[0])),
        prefab: None,
        was_placed: false,
        follows_level: false,
    }
}

impl AbsentObjects {
    /// Merges what was found of each object. One can be listed twice, as a corpse and as a record.
    fn new(listed: Vec<AbsentObject>, targets: Vec<&Path>) -> Self {
        // The order of the objects must not depend on a hash table.
        let mut by_path: BTreeMap<PathKey, AbsentObject> = BTreeMap::new();
        for object in listed {
            let merged = by_path
                .entry(object.path.key())
                .or_insert_with(|| object.clone());
            merged.key = merged.key.take().or(object.key);
            merged.prefab = merged.prefab.take().or(object.prefab);
            merged.was_placed |= object.was_placed;
            merged.follows_level |= object.follows_level;
        }
        let objects: Vec<AbsentObject> = by_path.into_values().collect();
        let of_objects: AHashSet<&Path> = objects.iter().map(|object| &object.path).collect();
        let all = with_ancestors(of_objects.iter().copied().chain(targets));
        let paths = objects
            .iter()
            .map(|object| &object.path)
            .chain(all.difference(&of_objects).copied());
        Self {
            paths: paths.cloned().collect(),
            objects,
        }
    }
}
