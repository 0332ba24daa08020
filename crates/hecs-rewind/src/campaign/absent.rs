//! Gathers what the run knows of the objects that were born in a level and are elsewhere, for the matcher.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashSet;
use hecs::World;
use hecs_rewind_format::{Moves, Path, PathKey};

use super::party::Party;
use super::stored::Holder;
use super::{Campaign, CampaignResult, LevelState, Tops, all_steps, base_of};
use crate::Key;
use crate::identity::{Builder, Identity, Placement};
use crate::registry::KEY;
use crate::save::AbsentObject;

/// As [`Elsewhere`](crate::save::Elsewhere) has them.
#[derive(Default)]
pub(super) struct Abroad {
    pub objects: Vec<AbsentObject>,
    pub paths: Vec<Path>,
}

impl Campaign {
    /// `renumbering` is what is about to happen to the world's paths.
    pub(super) fn abroad(
        &self,
        world: &World,
        renumbering: &Moves,
        level: &str,
    ) -> CampaignResult<Abroad> {
        let (base, party, mut tops) = (base_of(level), Party::of(world), Tops::default());
        let mut is_native = |path: &Path| tops.of(path) == base;
        let (mut objects, mut targets) = (Vec::new(), Vec::new());
        for (holder, contents) in self.stored_contents()? {
            let Some(known) = contents.by_home.get(&base) else {
                continue;
            };
            targets.extend(&known.targets);
            // The world's roster overrules the records, since it lacks the dismissed.
            let is_dismissed = matches!((holder, &party), (Holder::Record(it), Some(party)) if party.seat(&it.path).is_none());
            objects.extend(known.objects.iter().filter(|_| !is_dismissed).cloned());
        }
        let mut renumber = renumbering.mover();
        for (identity, key) in &mut world.query::<(&Identity, Option<&Key>)>() {
            let path = renumber(&identity.path);
            if is_native(&path) {
                let builder = identity.as_built.as_ref().map(|it| it.builder);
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
        // It also has the newly dead.
        for seat in party
            .iter()
            .flat_map(|it| it.seats())
            .filter(|it| is_native(&it.path))
        {
            let mut rows = seat.last_state.iter().flat_map(|rows| rows.iter());
            let key = rows.find(|(at, _)| *at == KEY);
            objects.push(AbsentObject {
                path: seat.path.clone(),
                key: key.map(|(_, row)| Arc::from(&*row.rows::<Key>()[0])),
                prefab: None,
                was_placed: false,
                follows_level: false,
            });
        }
        let remembered = self.root.remembered.iter().flat_map(|paths| paths.values());
        targets.extend(remembered.filter(|it| is_native(it)));

        // A level that remembers nothing cannot say which of them it built.
        let is_fresh = !matches!(self.levels.get(level), Some(LevelState::Away(_)));
        objects.iter_mut().for_each(|it| it.was_placed |= is_fresh);
        Ok(Abroad::new(objects, targets))
    }

    /// Makes sure that no object is born with one of these paths, or with one that leads to them.
    pub(super) fn reserve<'a>(&self, world: &World, paths: impl IntoIterator<Item = &'a Path>) {
        for step in all_steps(paths) {
            let parent = step
                .parent()
                .and_then(|parent| self.scene.find(world, parent));
            if let Some(mut parent) =
                parent.and_then(|parent| world.get::<&mut Identity>(parent).ok())
            {
                parent.counters.pass(step);
            }
        }
    }
}

impl Abroad {
    fn new(listed: Vec<AbsentObject>, targets: Vec<&Path>) -> Self {
        // One object can be listed twice, as a corpse and as a record. The order must not depend on a hash table.
        let mut by_path: BTreeMap<PathKey, AbsentObject> = BTreeMap::new();
        for object in listed {
            let known = by_path
                .entry(object.path.key())
                .or_insert_with(|| object.clone());
            known.key = known.key.take().or(object.key);
            known.prefab = known.prefab.take().or(object.prefab);
            known.was_placed |= object.was_placed;
            known.follows_level |= object.follows_level;
        }
        let objects: Vec<AbsentObject> = by_path.into_values().collect();
        let own: AHashSet<&Path> = objects.iter().map(|it| &it.path).collect();
        let steps = all_steps(own.iter().copied().chain(targets));
        let paths = objects
            .iter()
            .map(|it| &it.path)
            .chain(steps.difference(&own).copied());
        Self {
            paths: paths.cloned().collect(),
            objects,
        }
    }
}
