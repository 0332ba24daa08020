//! What today's game builds for each object that must be respawned, besides its saved values.

use ahash::AHashMap;
use hecs::{Entity, EntityBuilder, EntityRef};
use hecs_rewind_format::index::Role;

use super::Decoder;
use super::identities::Identities;
use crate::identity::{Builder, Identity};
use crate::registry::{ScratchWorld, Trust};
use crate::save::load::bind::{Links, Source};
use crate::save::load::{LevelCopies, Mode};
use crate::snapshot::restore::Scope;
use crate::{Error, Subject};

pub(in crate::save::load) struct Built<'a> {
    pub stage: ScratchWorld,
    /// By object: an entity of the stage, with what its prefab and its own level give it.
    pub staged: AHashMap<u32, Entity>,
    /// By object: what another level builds in its place. It is among the [`LevelCopies`] until the load is committed.
    pub level_copies: AHashMap<u32, Entity>,
    pub(super) all_level_copies: Option<&'a LevelCopies>,
    /// By object, for those whose marks compare them with what was built here.
    trust: AHashMap<u32, Trust>,
}

impl Built<'_> {
    pub(super) fn entity(&self, object: u32) -> Option<EntityRef<'_>> {
        match self.level_copies.get(&object) {
            Some(&level_copy) => self.all_level_copies?.world.entity(level_copy).ok(),
            None => self.stage.world.entity(*self.staged.get(&object)?).ok(),
        }
    }

    pub(super) fn is_level_copy(&self, object: u32) -> bool {
        self.level_copies.contains_key(&object)
    }

    pub(super) fn trust(&self, object: u32) -> Option<Trust> {
        self.trust.get(&object).copied()
    }
}

impl<'a> Decoder<'a, '_> {
    pub(super) fn build(
        self,
        identities: &Identities<'_>,
        links: &mut Links<'_>,
    ) -> Result<Built<'a>, Error> {
        let (registry, mode) = (self.load.registry, self.load.mode);
        let mut built = Built {
            stage: ScratchWorld::default(),
            staged: AHashMap::default(),
            level_copies: AHashMap::default(),
            all_level_copies: mode.part().map(|part| part.level_copies),
            trust: AHashMap::default(),
        };
        let runs_prefabs = mode.part().is_none_or(|part| part.runs_prefabs);
        // A replay shows what happened, with no patches.
        let follows_prefabs = !matches!(mode, Mode::Frame(_));
        let from_level = self.unsaved_of_level();
        let respawned = self
            .matching
            .present()
            .filter(|(at, _)| self.binding.live[*at as usize].is_none());
        for (at, object) in respawned {
            let Some(identity) = identities.get(at) else {
                continue;
            };
            let builder = self.matching.builder(at);
            let level_copies = built
                .all_level_copies
                .filter(|_| builder == Some(Builder::Level));
            if let Some(level_copy) = level_copies.and_then(|it| it.find(&identity.path)) {
                built.level_copies.insert(at, level_copy);
                built.trust.insert(at, Trust::Followed);
                continue;
            }
            let mut part = match runs_prefabs {
                true => built.stage.take_part(registry, identity, self.context)?,
                false => None,
            };
            let instance = identity
                .origin
                .as_ref()
                .and_then(|it| built.stage.built(it));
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
                    (&mut built.stage, &mut part),
                    links,
                );
            }
            if let Some((gained, part)) = self.matching.gained(at).zip(part.as_mut()) {
                *part = self.attach(*part, identity, gained.parent, &mut built.stage);
            }
            built.staged.extend(part.map(|part| (at, part)));
        }
        // A file can give two objects one path, and only the first gets the double.
        let mut objects: Vec<(u32, Entity)> = built
            .level_copies
            .iter()
            .map(|(at, it)| (*at, *it))
            .collect();
        objects.sort_unstable_by_key(|&(at, level_copy)| (level_copy, at));
        objects.dedup_by_key(|(_, level_copy)| *level_copy);
        built.level_copies = objects.into_iter().collect();
        Ok(built)
    }

    /// The components that a respawned object needs its level for: those that are not saved, or have kept fields.
    fn unsaved_of_level(self) -> Vec<usize> {
        let registry = self.load.registry;
        let components = registry.components().iter().enumerate();
        let needed = components
            .filter(|(at, it)| it.storage.contents.has_kept || !Scope::Load.manages(registry, *at));
        needed.map(|(at, _)| at).collect()
    }

    fn add_from_level(
        self,
        slot: u32,
        identity: &Identity,
        components: &[usize],
        (stage, part): (&mut ScratchWorld, &mut Option<Entity>),
        links: &mut Links<'_>,
    ) {
        for &at in components {
            let component = &self.load.registry.components()[at];
            let column = &self.load.level.baseline.objects.columns[at];
            let Some(row) = column.members.row_of(slot) else {
                continue;
            };
            let part = *part.get_or_insert_with(|| stage.world.spawn(()));
            let staged = stage.world.entity(part).expect("it is on the stage");
            if staged.component_types().any(|id| id == component.live.0) {
                continue;
            }
            let holder = || {
                let path = Some(identity.path.clone());
                (Subject::new(Role::Component, &component.name, path), None)
            };
            let (mut value, mut builder) =
                (column.values.slice(row..row + 1), EntityBuilder::new());
            value.map_entities(&mut |_, target| links.link(Source::Baseline, target, &holder));
            component.access.add(&mut builder, &*value, 0);
            _ = stage.world.insert(part, builder.build());
        }
    }

    /// Gives a prefab's new child its name and its parent, as the scene would have.
    fn attach(
        self,
        part: Entity,
        identity: &Identity,
        parent: u32,
        stage: &mut ScratchWorld,
    ) -> Entity {
        let (registry, mut builder) = (self.load.registry, EntityBuilder::new());
        builder.add_bundle(stage.world.take(part).expect("it is on the stage"));
        (registry.names().write)(&mut builder, &identity.path.label().text);
        if let (_, Some(parent)) = self.holder(parent) {
            (registry.parents().write)(&mut builder, &parent);
        }
        stage.world.spawn(builder.build())
    }
}
