//! Builds what today's game gives each object that must be respawned, besides its saved values.
//!
//! That comes from the object's prefab and its level's baseline, or from a level copy. It is put together in a scratch
//! world, so that a prefab which fails leaves the game's world as it was.

use ahash::AHashMap;
use hecs::{Entity, EntityBuilder, EntityRef};
use hecs_rewind_format::index::Role;

use super::Decoder;
use super::identities::Identities;
use crate::identity::{Builder, Identity};
use crate::registry::{PatchPolicy, ScratchWorld};
use crate::save::load::bind::{Links, ReferenceSource};
use crate::save::load::{LevelCopies, Mode};
use crate::snapshot::restore::Scope;
use crate::{Error, Subject};

/// What was built for the respawned objects. Decoding takes kept fields and patches from it, and the restore revives
/// the entities from it.
pub(in crate::save::load) struct BuiltObjects<'a> {
    pub scratch: ScratchWorld,
    /// By object: an entity of the scratch world, with what its prefab and its own level give it.
    pub in_scratch: AHashMap<u32, Entity>,
    /// By object: what another level builds in its place. It is among the [`LevelCopies`] until the load is committed.
    pub level_copies: AHashMap<u32, Entity>,
    /// Those of the run, if a part is being loaded.
    pub(super) all_level_copies: Option<&'a LevelCopies>,
    /// By object, for those whose marks compare them with what was built here.
    trust: AHashMap<u32, PatchPolicy>,
}

impl BuiltObjects<'_> {
    /// What was built for an object: its level copy, or else its entity in the scratch world.
    pub(super) fn entity(&self, object: u32) -> Option<EntityRef<'_>> {
        match self.level_copies.get(&object) {
            Some(&level_copy) => self.all_level_copies?.world.entity(level_copy).ok(),
            None => self
                .scratch
                .world
                .entity(*self.in_scratch.get(&object)?)
                .ok(),
        }
    }

    pub(super) fn is_level_copy(&self, object: u32) -> bool {
        self.level_copies.contains_key(&object)
    }

    /// Whether differences from what was built count as a patch. Nothing if the object's marks are not about that.
    pub(super) fn trust(&self, object: u32) -> Option<PatchPolicy> {
        self.trust.get(&object).copied()
    }

    /// A file can give two objects one path. Only the first of them gets the level copy.
    fn drop_duplicate_level_copies(&mut self) {
        let pairs = self.level_copies.iter();
        let mut pairs: Vec<(u32, Entity)> = pairs
            .map(|(object, level_copy)| (*object, *level_copy))
            .collect();
        pairs.sort_unstable_by_key(|&(object, level_copy)| (level_copy, object));
        pairs.dedup_by_key(|(_, level_copy)| *level_copy);
        self.level_copies = pairs.into_iter().collect();
    }
}

impl<'a> Decoder<'a, '_> {
    /// Runs the prefabs of the objects that must be respawned, in the order of the objects.
    pub(super) fn build(
        self,
        identities: &Identities<'_>,
        links: &mut Links<'_>,
    ) -> Result<BuiltObjects<'a>, Error> {
        let registry = self.load.registry;
        let mode = self.load.mode;
        let mut built = BuiltObjects {
            scratch: ScratchWorld::default(),
            in_scratch: AHashMap::default(),
            level_copies: AHashMap::default(),
            all_level_copies: mode.part().map(|part| part.level_copies),
            trust: AHashMap::default(),
        };
        let runs_prefabs = mode.part().is_none_or(|part| part.runs_prefabs);
        // A replay shows what happened, with no patches.
        let follows_prefabs = !matches!(mode, Mode::Frame(_));
        let from_level = self.components_from_level();
        let respawned = self
            .matching
            .remaining()
            .filter(|(at, _)| self.binding.live[*at as usize].is_none());
        for (at, object) in respawned {
            let Some(identity) = identities.get(at) else {
                continue;
            };
            let builder = self.matching.builder(at);
            // An object that is away from its level follows the copy that the level has built, and needs no prefab.
            let level_copies = built
                .all_level_copies
                .filter(|_| builder == Some(Builder::Level));
            if let Some(level_copy) = level_copies.and_then(|copies| copies.find(&identity.path)) {
                built.level_copies.insert(at, level_copy);
                built.trust.insert(at, PatchPolicy::Followed);
                continue;
            }
            let mut entity = if runs_prefabs {
                built.scratch.take_node(registry, identity, self.context)?
            } else {
                None
            };
            let instance = identity
                .origin
                .as_ref()
                .and_then(|origin| built.scratch.built(origin));
            // Only an object whose marks are about its prefab can take patches from it.
            if let Some(instance) =
                instance.filter(|_| follows_prefabs && builder == Some(Builder::Prefab))
            {
                built.trust.insert(at, instance.trust);
            }
            if let Some(slot) = object.slot {
                self.add_from_level(
                    slot,
                    identity,
                    &from_level,
                    &mut built.scratch,
                    &mut entity,
                    links,
                );
            }
            let Some(mut entity) = entity else { continue };
            if let Some(gained) = self.matching.gained(at) {
                entity = self.attach(entity, identity, gained.parent, &mut built.scratch);
            }
            built.in_scratch.insert(at, entity);
        }
        built.drop_duplicate_level_copies();
        Ok(built)
    }

    /// The components that a respawned object needs its level for: those that are not saved, or have kept fields.
    fn components_from_level(self) -> Vec<usize> {
        let registry = self.load.registry;
        let components = registry.components().iter().enumerate();
        let needed = components.filter(|(at, component)| {
            component.storage.contents.has_kept || !Scope::Load.manages(registry, *at)
        });
        needed.map(|(at, _)| at).collect()
    }

    /// Gives an object's `entity` in the scratch world the baseline's values of `components`. It spawns that entity if
    /// need be.
    fn add_from_level(
        self,
        slot: u32,
        identity: &Identity,
        components: &[usize],
        scratch: &mut ScratchWorld,
        entity: &mut Option<Entity>,
        links: &mut Links<'_>,
    ) {
        for &at in components {
            let component = &self.load.registry.components()[at];
            let column = &self.load.level.baseline.objects.columns[at];
            let Some(row) = column.members.row_of(slot) else {
                continue;
            };
            let entity = *entity.get_or_insert_with(|| scratch.world.spawn(()));
            let so_far = scratch
                .world
                .entity(entity)
                .expect("it is in the scratch world");
            // What the prefab has built comes before the baseline's value.
            if so_far.component_types().any(|id| id == component.live.0) {
                continue;
            }
            let holder = || {
                let path = Some(identity.path.clone());
                (Subject::new(Role::Component, &component.name, path), None)
            };
            let mut value = column.values.slice(row..row + 1);
            let mut builder = EntityBuilder::new();
            value.map_entities(&mut |_, target| {
                links.link(ReferenceSource::Baseline, target, &holder)
            });
            component.access.add(&mut builder, &*value, 0);
            _ = scratch.world.insert(entity, builder.build());
        }
    }

    /// Gives a prefab's new child its name and its parent, as the scene would have. Returns its new handle in the
    /// scratch world.
    fn attach(
        self,
        entity: Entity,
        identity: &Identity,
        parent: u32,
        scratch: &mut ScratchWorld,
    ) -> Entity {
        let registry = self.load.registry;
        let mut builder = EntityBuilder::new();
        // The name and the parent have types that only the registry knows, and it writes them to a builder.
        builder.add_bundle(
            scratch
                .world
                .take(entity)
                .expect("it is in the scratch world"),
        );
        (registry.names().write)(&mut builder, &identity.path.label().text);
        if let (_, Some(parent)) = self.holder(parent) {
            (registry.parents().write)(&mut builder, &parent);
        }
        scratch.world.spawn(builder.build())
    }
}
