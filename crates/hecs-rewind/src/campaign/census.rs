//! Copies the world, and decides whom each object belongs to.

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};
use hecs_rewind_format::{Label, Path};

use super::party::Party;
use super::world::{Unsaved, root_mut};
use super::{
    Campaign, CampaignResult, LoadedLevel, Traveller, all_steps, base_of, generated, links,
};
use crate::identity::{Identity, IndexCache, LevelTag, Root};
use crate::save::WorldCopy;
use crate::scene::Level;
use crate::{AlwaysSaved, Context, Save};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    Traveller(Entity),
    /// A level, or the run.
    LevelTag(LevelTag),
}

impl Owner {
    pub const RUN: Self = Self::LevelTag(LevelTag::OF_THE_RUN);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occasion {
    /// The world plays on as it is.
    Save,
    /// Some objects leave the world, and the others stay.
    Departure,
}

/// A copy of the world, divided among its owners.
pub(super) struct Census {
    whole: Arc<WorldCopy>,
    objects: AHashMap<Owner, Vec<u32>>,
    owners: AHashMap<Entity, Owner>,
    /// Those that only the copy has.
    identities: Vec<(Entity, Identity)>,
}

impl Census {
    /// The run's own objects, with the resources and providers.
    pub fn run(&self, context: &Context<'_>) -> CampaignResult<Save> {
        self.share(Owner::RUN, None, context)
    }

    pub fn traveller(&self, traveller: Entity, context: &Context<'_>) -> CampaignResult<Save> {
        self.share(Owner::Traveller(traveller), Some(&Root::new()), context)
    }

    pub fn level(&self, level: &LoadedLevel, context: &Context<'_>) -> CampaignResult<Save> {
        self.share(Owner::LevelTag(level.tag), Some(&level.root), context)
    }

    pub fn is_in(&self, entity: Entity, level: &LoadedLevel) -> bool {
        self.owners.get(&entity) == Some(&Owner::LevelTag(level.tag))
    }

    /// The entities that have a path only in the copy.
    pub fn unnamed(&self) -> impl Iterator<Item = Entity> {
        self.identities.iter().map(|(entity, _)| *entity)
    }

    fn share(
        &self,
        owner: Owner,
        root: Option<&Root>,
        context: &Context<'_>,
    ) -> CampaignResult<Save> {
        Ok(self.whole.part(
            self.objects.get(&owner).map_or(&[][..], Vec::as_slice),
            root,
            context,
        )?)
    }

    /// Gives the world the paths that the copy has, and returns the entities of some owners in query order.
    pub fn close(
        self,
        world: &mut World,
        root: Entity,
        wanted: impl Fn(Owner) -> bool,
    ) -> Vec<Entity> {
        for (entity, identity) in self.identities {
            root_mut(world, root).counters.pass(&identity.path);
            _ = world.insert_one(entity, identity);
        }
        IndexCache::forget(world);
        self.whole
            .entities()
            .map(|(_, entity)| entity)
            .filter(|entity| wanted(self.owners[entity]))
            .collect()
    }
}

/// The label of an entity that has a path only because something refers to it.
pub(super) fn unnamed() -> Label {
    generated("rewind:unnamed")
}

/// A traveller's record is a save, so it must be saved even if it is timeless.
pub(super) fn save_timeless_travellers(world: &mut World) {
    let unsaved: Vec<Entity> = world
        .query_mut::<Entity>()
        .with::<(&Traveller, Unsaved<'_>)>()
        .into_iter()
        .collect();
    unsaved
        .into_iter()
        .for_each(|entity| _ = world.insert_one(entity, AlwaysSaved));
}

impl Campaign {
    /// An object belongs to the nearest traveller above it. Failing that, its topmost ancestor decides: by its tag, or
    /// else it goes to the active level, or with none to the run.
    pub(super) fn census(
        &self,
        world: &mut World,
        occasion: Occasion,
        context: &Context<'_>,
    ) -> CampaignResult<Census> {
        save_timeless_travellers(world);
        let mut whole = WorldCopy::new(&self.registry, world, true, context)?;
        let identities = self.identify_targets(world, &mut whole, occasion, context);
        let loaded = self
            .loaded
            .iter()
            .filter_map(|it| self.loaded_level(it).ok());
        whole.levels = loaded
            .map(|it| Level::of(&self.registry, Some(&it.root)))
            .collect();
        if self.registry.choices().forgets_names {
            whole.labels = self.labels_in_use(world)?;
        }
        let (tags, active) = (
            self.tags(),
            Party::of(world).map_or(LevelTag::OF_THE_RUN, |party| party.active),
        );
        let (mut owners, mut objects) = (AHashMap::new(), AHashMap::<Owner, Vec<u32>>::new());
        let mut chain = Vec::new();
        for (object, start) in whole.entities() {
            let mut entity = start;
            let owner = loop {
                if let Some(&owner) = owners.get(&entity) {
                    break owner;
                }
                chain.push(entity);
                if world.satisfies::<&Traveller>(entity) {
                    break Owner::Traveller(entity);
                }
                // A game's own parents may form a loop.
                let Some(parent) = self
                    .scene
                    .parent(world, entity)
                    .filter(|_| chain.len() <= world.len() as usize)
                else {
                    let tag = world
                        .get::<&LevelTag>(entity)
                        .ok()
                        .map(|tag| *tag)
                        .filter(|tag| tags.contains(tag));
                    break Owner::LevelTag(tag.unwrap_or(active));
                };
                entity = parent;
            };
            owners.extend(chain.drain(..).map(|entity| (entity, owner)));
            objects.entry(owner).or_default().push(object);
        }
        Ok(Census {
            whole: Arc::new(whole),
            objects,
            owners,
            identities,
        })
    }

    /// Only a path leads from one part of a run to another, so each entity that is referred to needs one. It gets it
    /// in the copy, since a save must not change the order of the world's queries.
    fn identify_targets(
        &self,
        world: &World,
        whole: &mut WorldCopy,
        occasion: Occasion,
        context: &Context<'_>,
    ) -> Vec<(Entity, Identity)> {
        let mut query = world
            .query::<(Entity, hecs::Satisfies<Unsaved<'_>>)>()
            .without::<hecs::Or<&Identity, &Root>>();
        let pathless = query
            .iter()
            .filter(|(_, is_unsaved)| !is_unsaved || occasion == Occasion::Departure);
        let mut pathless: Vec<Entity> = pathless.map(|(entity, _)| entity).collect();
        drop(query);
        if pathless.is_empty() {
            return Vec::new();
        }
        let mut targets = AHashSet::new();
        whole.visit_references(&mut |target| _ = targets.insert(target));
        if occasion == Occasion::Departure {
            links::map_unsaved(&self.registry, world, context, &mut |target| {
                targets.insert(target);
                target
            });
        }
        pathless.retain(|entity| targets.contains(entity));
        let (mut counters, label) = (
            Root::of(world)
                .map(|it| it.counters.clone())
                .unwrap_or_default(),
            unnamed(),
        );
        let identities: Vec<_> = pathless
            .into_iter()
            .map(|it| (it, Identity::new(counters.take(None, label.clone()), None)))
            .collect();
        if !identities.is_empty() {
            whole.identify(&identities, counters);
        }
        identities
    }

    /// The names in all paths that any part of the run has.
    fn labels_in_use(&self, world: &World) -> CampaignResult<AHashSet<Label>> {
        let mut paths: Vec<Path> = self.levels.keys().map(|it| base_of(it)).collect();
        paths.extend(world.query::<&Identity>().iter().map(|it| it.path.clone()));
        paths.extend(links::remembered(world).into_values());
        paths.extend(self.roster(world)?.into_iter().map(|it| it.path));
        let stored = self
            .stored_contents()?
            .into_iter()
            .flat_map(|(_, it)| &it.labels);
        let steps = all_steps(&paths).into_iter().map(Path::label);
        Ok(steps.chain(stored).cloned().collect())
    }
}
