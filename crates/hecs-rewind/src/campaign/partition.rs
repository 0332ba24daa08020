//! Copies the world, and divides its objects among their owners: the travellers, the loaded levels and the run.
//!
//! Both saving a run and leaving a level start with this, and then make a save of each owner's objects.

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};
use hecs_rewind_format::{Label, Path};

use super::live_roster::LiveRoster;
use super::paths::{level_prefix, unnamed_label, with_ancestors};
use super::world::{root_counters, root_mut};
use super::{Campaign, CampaignResult, LoadedLevel, Traveller, links};
use crate::identity::{Identity, IndexCache, LevelTag, Root, Unsaved};
use crate::save::WorldCopy;
use crate::{AlwaysSaved, Context, Save, Scene};

/// Whose save an object goes into.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    Traveller(Entity),
    /// The level that has this tag, or the run.
    Tagged(LevelTag),
}

impl Owner {
    pub const RUN: Self = Self::Tagged(LevelTag::OF_THE_RUN);
}

/// Why the world is being divided.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// The world plays on as it is.
    Save,
    /// Some objects leave the world, and the others stay.
    Departure,
}

/// A copy of the world's saved objects, divided among their owners.
pub(super) struct Partition {
    copy: Arc<WorldCopy>,
    /// The ascending positions of each owner's objects in the copy.
    objects: AHashMap<Owner, Vec<u32>>,
    owners: AHashMap<Entity, Owner>,
    /// The identities that were given to unnamed entities, and that only the copy has.
    unnamed: Vec<(Entity, Identity)>,
}

impl Partition {
    /// The run's own save: the objects of no level, with the resources and providers.
    pub fn save_own(&self, context: &Context<'_>) -> CampaignResult<Save> {
        self.save_of(Owner::RUN, None, context)
    }

    /// A save of a traveller and what it carries. Its root has no level, so nothing in it counts as placed.
    pub fn save_traveller(&self, traveller: Entity, context: &Context<'_>) -> CampaignResult<Save> {
        self.save_of(Owner::Traveller(traveller), Some(&Root::new()), context)
    }

    /// A save of a level's objects, which are compared with that level's baseline.
    pub fn save_level(&self, level: &LoadedLevel, context: &Context<'_>) -> CampaignResult<Save> {
        self.save_of(Owner::Tagged(level.tag), Some(&level.root), context)
    }

    pub fn belongs_to(&self, entity: Entity, level: &LoadedLevel) -> bool {
        self.owners.get(&entity) == Some(&Owner::Tagged(level.tag))
    }

    /// The entities that have a path only in the copy.
    pub fn unnamed(&self) -> impl Iterator<Item = Entity> {
        self.unnamed.iter().map(|(entity, _)| *entity)
    }

    /// A save of one owner's objects under `root`, or with none under the world's own.
    fn save_of(
        &self,
        owner: Owner,
        root: Option<&Root>,
        context: &Context<'_>,
    ) -> CampaignResult<Save> {
        let objects = self.objects.get(&owner).map_or(&[][..], Vec::as_slice);
        Ok(self.copy.part(objects, root, context)?)
    }

    /// Gives the world the paths that only the copy had, since the parts now refer to them. Returns the entities of the
    /// owners that leave, in query order.
    pub fn into_leaving(
        self,
        world: &mut World,
        root: Entity,
        leaves: impl Fn(Owner) -> bool,
    ) -> Vec<Entity> {
        for (entity, identity) in self.unnamed {
            root_mut(world, root).counters.pass(&identity.path);
            _ = world.insert_one(entity, identity);
        }
        IndexCache::forget(world);
        self.copy
            .entities()
            .map(|(_, entity)| entity)
            .filter(|entity| leaves(self.owners[entity]))
            .collect()
    }
}

/// Marks each timeless traveller as [`AlwaysSaved`]. Its record is a save, which would otherwise leave it out.
pub(super) fn save_timeless_travellers(world: &mut World) {
    let unsaved: Vec<Entity> = world
        .query_mut::<Entity>()
        .with::<(&Traveller, Unsaved<'_>)>()
        .into_iter()
        .collect();
    for entity in unsaved {
        _ = world.insert_one(entity, AlwaysSaved);
    }
}

impl Campaign {
    /// Copies a world that the run has taken over, and finds the owner of each saved object.
    pub(super) fn partition(
        &self,
        world: &mut World,
        purpose: Purpose,
        context: &Context<'_>,
    ) -> CampaignResult<Partition> {
        save_timeless_travellers(world);
        let mut copy = WorldCopy::new(&self.registry, world, true, context)?;
        let unnamed = self.identify_targets(world, &mut copy, purpose, context);
        copy.levels = self
            .loaded
            .iter()
            .filter_map(|name| self.loaded_level(name).ok())
            .map(|level| level.scene_level(&self.registry))
            .collect();
        // A part cannot see by itself that another part still uses a name.
        if self.registry.choices().forgets_names {
            copy.labels = self.labels_in_use(world)?;
        }
        let mut objects = AHashMap::<Owner, Vec<u32>>::new();
        let mut finder = OwnerFinder {
            scene: &self.scene,
            world,
            valid_tags: self.valid_tags(),
            active: LiveRoster::active_tag(world),
            owners: AHashMap::new(),
            chain: Vec::new(),
        };
        for (object, entity) in copy.entities() {
            objects
                .entry(finder.owner_of(entity))
                .or_default()
                .push(object);
        }
        Ok(Partition {
            copy: Arc::new(copy),
            objects,
            owners: finder.owners,
            unnamed,
        })
    }

    /// Gives an identity to each entity that has none and is referred to, since only a path leads from one part of a
    /// run to another. It does so in the copy alone, because a save must not change the order of the world's queries.
    fn identify_targets(
        &self,
        world: &World,
        copy: &mut WorldCopy,
        purpose: Purpose,
        context: &Context<'_>,
    ) -> Vec<(Entity, Identity)> {
        // A departure also cuts references to and from the entities that are not saved, so those count there.
        let is_departure = purpose == Purpose::Departure;
        let mut query = world
            .query::<(Entity, hecs::Satisfies<Unsaved<'_>>)>()
            .without::<hecs::Or<&Identity, &Root>>();
        let mut pathless: Vec<Entity> = query
            .iter()
            .filter(|(_, is_unsaved)| !is_unsaved || is_departure)
            .map(|(entity, _)| entity)
            .collect();
        drop(query);
        if pathless.is_empty() {
            return Vec::new();
        }

        let mut targets = AHashSet::new();
        copy.visit_references(&mut |target| _ = targets.insert(target));
        if is_departure {
            links::map_unsaved(&self.registry, world, context, &mut |target| {
                targets.insert(target);
                target
            });
        }
        pathless.retain(|entity| targets.contains(entity));

        let mut counters = root_counters(world);
        let label = unnamed_label();
        let identities: Vec<_> = pathless
            .into_iter()
            .map(|entity| {
                (
                    entity,
                    Identity::new(counters.take(None, label.clone()), None),
                )
            })
            .collect();
        if !identities.is_empty() {
            copy.identify(&identities, counters);
        }
        identities
    }

    /// The names in all paths that any part of the run has.
    fn labels_in_use(&self, world: &World) -> CampaignResult<AHashSet<Label>> {
        let mut paths: Vec<Path> = self.levels.keys().map(|name| level_prefix(name)).collect();
        paths.extend(
            world
                .query::<&Identity>()
                .iter()
                .map(|identity| identity.path.clone()),
        );
        paths.extend(links::remembered(world).into_values());
        paths.extend(self.roster(world)?.into_iter().map(|member| member.path));
        let in_parts = self
            .saved_contents()?
            .into_iter()
            .flat_map(|(_, contents)| &contents.labels);
        let others = with_ancestors(&paths).into_iter().map(Path::label);
        Ok(others.chain(in_parts).cloned().collect())
    }
}

/// Finds owners by climbing the tree. It remembers each answer, so that no ancestor is climbed past twice.
struct OwnerFinder<'a> {
    scene: &'a Scene,
    world: &'a World,
    valid_tags: Vec<LevelTag>,
    /// The tag of an object that has no valid one.
    active: LevelTag,
    owners: AHashMap<Entity, Owner>,
    /// The entities of the current climb. It is a field so that its memory is reused.
    chain: Vec<Entity>,
}

impl OwnerFinder<'_> {
    /// An object belongs to the nearest traveller at or above it. Failing that, its topmost ancestor decides: by its
    /// tag, or else it goes to the active level, or with none to the run.
    fn owner_of(&mut self, mut entity: Entity) -> Owner {
        let world = self.world;
        let owner = loop {
            if let Some(&owner) = self.owners.get(&entity) {
                break owner;
            }
            self.chain.push(entity);
            if world.satisfies::<&Traveller>(entity) {
                break Owner::Traveller(entity);
            }
            match self.scene.parent(world, entity) {
                // A game's own parents may form a loop, which the limit ends.
                Some(parent) if self.chain.len() <= world.len() as usize => entity = parent,
                _ => {
                    let tag = world.get::<&LevelTag>(entity).ok().map(|tag| *tag);
                    let tag = tag.filter(|tag| self.valid_tags.contains(tag));
                    break Owner::Tagged(tag.unwrap_or(self.active));
                }
            }
        };
        self.owners
            .extend(self.chain.drain(..).map(|entity| (entity, owner)));
        owner
    }
}
