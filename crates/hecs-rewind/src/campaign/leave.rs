//! Decides whom each object belongs to, and takes a level out of the world.

use std::sync::Arc;

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::Path;

use super::{Campaign, CampaignError, Done, LevelState, Stored, Traveller, base_of, links};
use crate::identity::{Resident, Root};
use crate::save::Whole;
use crate::{AlwaysSaved, Context, Save, Timeless};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    Traveller(Entity),
    Level(Resident),
    /// No level is loaded.
    Nobody,
}

/// A copy of the world, divided among its owners.
pub(super) struct Census {
    whole: Arc<Whole>,
    objects: AHashMap<Owner, Vec<u32>>,
    owners: AHashMap<Entity, Owner>,
}

/// One owner's objects, not yet encoded.
pub(super) struct Share {
    pub save: Save,
    pub guests: Arc<[Path]>,
}

impl Share {
    pub fn store(self) -> Done<Stored> {
        Ok(Stored { bytes: self.save.to_bytes()?.into(), guests: self.guests })
    }
}

impl Census {
    /// `home` is what the paths of the owner's own objects start with.
    pub fn share(&self, owner: Owner, root: Option<&Root>, home: Option<Path>, context: &Context<'_>) -> Done<Share> {
        let objects = self.objects.get(&owner).map_or(&[][..], Vec::as_slice);
        let paths = objects.iter().filter_map(|&object| self.whole.path(object));
        let guests = paths.filter(|path| path.parent().is_some() && path.ancestors().last() != home.as_ref());
        Ok(Share { save: self.whole.part(objects, root, context)?, guests: guests.cloned().collect() })
    }

    pub fn traveller(&self, traveller: Entity, context: &Context<'_>) -> Done<Share> {
        self.share(Owner::Traveller(traveller), Some(&Root::new()), None, context)
    }

    /// In query order.
    pub fn entities(&self, wanted: impl Fn(Owner) -> bool) -> impl Iterator<Item = Entity> {
        self.whole.entities().map(|(_, entity)| entity).filter(move |entity| wanted(self.owners[entity]))
    }
}

impl Campaign {
    /// An object belongs to the nearest traveller above it. Failing that, its topmost ancestor decides: by the level
    /// that it came in with or was assigned to, or else it goes to the active one.
    pub(super) fn census(&self, world: &mut World, with_state: bool, context: &Context<'_>) -> Done<Census> {
        self.scene.give_paths_to::<Traveller>(world);
        let whole = Whole::new(&self.registry, world, with_state, context)?;
        let tags: Vec<Resident> = self.loaded.iter().filter_map(|level| self.tag(level).ok()).collect();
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
                let Some(parent) = self.scene.parent(world, entity).filter(|_| chain.len() <= world.len() as usize)
                else {
                    let tag = world.get::<&Resident>(entity).ok().map(|tag| *tag).filter(|tag| tags.contains(tag));
                    break tag.or(tags.last().copied()).map_or(Owner::Nobody, Owner::Level);
                };
                entity = parent;
            };
            owners.extend(chain.drain(..).map(|entity| (entity, owner)));
            objects.entry(owner).or_default().push(object);
        }
        Ok(Census { whole, objects, owners })
    }

    pub(super) fn level_share(&self, census: &Census, level: &str, context: &Context<'_>) -> Done<Share> {
        let Some(LevelState::Loaded { root, tag }) = self.levels.get(level) else {
            return Err(CampaignError::NotLoaded(level.to_owned()));
        };
        census.share(Owner::Level(*tag), Some(root), Some(base_of(level)), context)
    }

    /// Keeps a level's state as bytes, and removes its entities. If it is the last level loaded, the travellers' records
    /// are updated and they are removed too.
    ///
    /// Lend the resources and providers that refer to the level's objects, so that they can be linked again later.
    ///
    /// # Errors
    /// [`CampaignError::NotLoaded`], [`CampaignError::WorldCleared`], and any error of [`Save::to_bytes`].
    pub fn leave(&mut self, world: &mut World, level: &str, context: &Context<'_>) -> Result<(), CampaignError> {
        let tag = self.tag(level)?;
        let root = self.prepare(world)?;
        let (census, is_last) = (self.census(world, false, context)?, self.loaded.len() == 1);
        let stored = self.level_share(&census, level, context)?.store()?;
        if is_last {
            self.records = self.records_at_rest(world, &census, context)?;
            super::roster::change_party(world, root, Vec::clear);
        }
        let mut leaving: Vec<Entity> = census.entities(|owner| is_last || owner == Owner::Level(tag)).collect();
        let mut unsaved = world.query::<(Entity, &Resident)>().with::<&Timeless>().without::<&AlwaysSaved>();
        leaving.extend(unsaved.iter().filter(|(_, theirs)| **theirs == tag).map(|(entity, _)| entity));
        drop(unsaved);
        self.levels.insert(level.to_owned(), LevelState::Away(stored));
        self.loaded.retain(|name| name != level);
        self.remove(world, root, &leaving, context);
        Ok(())
    }

    pub(super) fn remove(&mut self, world: &mut World, root: Entity, leaving: &[Entity], context: &Context<'_>) {
        for hook in &self.registry.hooks().before_remove {
            leaving.iter().for_each(|&entity| hook(world, entity, context));
        }
        links::depart(&self.registry, world, root, leaving, context);
        self.begin_era(world, root);
        self.registry.hooks().after_restore.iter().for_each(|hook| hook(world, context));
    }
}
