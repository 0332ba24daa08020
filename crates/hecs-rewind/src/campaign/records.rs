//! Makes, reads and edits the records of the travellers who are resting or dead.

use std::sync::Arc;

use ahash::AHashMap;
use hecs::{Entity, EntityBuilder, EntityRef, World};
use hecs_rewind_format::Path;

use super::live_roster::LiveRoster;
use super::partition::{Partition, save_timeless_travellers};
use super::paths::generated_label;
use super::scratch::Prefabs;
use super::world::root_mut;
use super::{
    Campaign, CampaignError, CampaignResult, Member, SavedPart, TravellerRecord, Whereabouts,
};
use crate::identity::{Identity, Root};
use crate::save::WorldCopy;
use crate::{Context, Error};

/// A member of the roster, loaded into a scratch world of its own.
struct OpenedMember {
    world: World,
    root: Entity,
    traveller: Entity,
}

impl Campaign {
    fn record_of(&self, path: &Path) -> CampaignResult<&TravellerRecord> {
        let record = self.records.iter().find(|record| record.path == *path);
        record.ok_or_else(|| CampaignError::NoSuchTraveller(path.clone()))
    }

    /// Adds a record, or replaces the one that has its path.
    pub(super) fn set_record(&mut self, record: TravellerRecord) {
        // The record's handles are no longer those of the saved world, so that cannot be reproduced.
        self.resumption = None;
        match self
            .records
            .iter_mut()
            .find(|known| known.path == record.path)
        {
            Some(known) => *known = record,
            None => self.records.push(record),
        }
    }

    /// The records as they would be if the travellers left now.
    pub(super) fn records_at_rest(
        &self,
        world: &World,
        partition: &Partition,
        context: &Context<'_>,
    ) -> CampaignResult<Vec<TravellerRecord>> {
        let existing: AHashMap<&Path, &SavedPart> = self
            .records
            .iter()
            .map(|record| (&record.path, &record.part))
            .collect();
        let mut records = Vec::new();
        for Member { path, whereabouts } in self.roster(world)? {
            let part = if let Whereabouts::Present(entity) = whereabouts {
                SavedPart::of(&partition.save_traveller(entity, context)?, &self.limits)?
            } else if let Some(mut opened) = self.open_last_state(world, &path) {
                // It has died since the first level was entered.
                self.encode_record(&mut opened.world, context)?
            } else {
                // It is resting, or was dead before.
                let part = existing.get(&path).copied().cloned();
                part.ok_or_else(|| CampaignError::NoSuchTraveller(path.clone()))?
            };
            records.push(TravellerRecord {
                path,
                part,
                is_dead: whereabouts == Whereabouts::Dead,
            });
        }
        Ok(records)
    }

    /// Encodes all of a scratch world as one traveller's part.
    fn encode_record(&self, world: &mut World, context: &Context<'_>) -> Result<SavedPart, Error> {
        save_timeless_travellers(world);
        let copy = Arc::new(WorldCopy::new(&self.registry, world, false, context)?);
        let objects: Vec<u32> = copy.entities().map(|(object, _)| object).collect();
        SavedPart::of(
            &copy.part(&objects, Some(&Root::new()), context)?,
            &self.limits,
        )
    }

    /// Rebuilds a member from the last state that the live roster has of it, if there is a live roster and it has one.
    fn open_last_state(&self, world: &World, path: &Path) -> Option<OpenedMember> {
        let roster = LiveRoster::of(world).filter(|_| !self.loaded.is_empty())?;
        let mut builder = EntityBuilder::new();
        for (at, row) in roster.entry(path)?.last_state.as_deref()? {
            self.registry.components()[*at]
                .access
                .add(&mut builder, &**row, 0);
        }
        let mut world = World::new();
        let root = world.spawn((Root::new(),));
        let traveller = world.spawn(builder.add(Identity::new(path.clone(), None)).build());
        Some(OpenedMember {
            world,
            root,
            traveller,
        })
    }

    /// Loads the record of a member.
    fn open_record(
        &self,
        path: &Path,
        prefabs: Prefabs,
        context: &Context<'_>,
    ) -> CampaignResult<OpenedMember> {
        let loaded = self.load_part_alone(&self.record_of(path)?.part, prefabs, context);
        let (mut world, part) = loaded.map_err(CampaignError::in_record(path))?;
        // The load of a part hands its root back, and spawns none.
        let root = world.spawn((part.root,));
        let traveller = self.scene.find(&world, path);
        let traveller = traveller.ok_or_else(|| CampaignError::NoSuchTraveller(path.clone()))?;
        Ok(OpenedMember {
            world,
            root,
            traveller,
        })
    }

    /// Reads a member of the roster: its entity if it is in the world, and otherwise its record, which has the saved
    /// components. It needs no level and runs no prefab.
    ///
    /// The example of [`edit`](Self::edit) uses it.
    ///
    /// # Errors
    /// [`CampaignError::NoSuchTraveller`], [`CampaignError::BadRecord`], and those of [`roster`](Self::roster).
    pub fn inspect<R>(
        &self,
        world: &World,
        path: &Path,
        context: &Context<'_>,
        read: impl FnOnce(EntityRef<'_>) -> R,
    ) -> Result<R, CampaignError> {
        let read = |world: &World, entity| {
            Ok(read(
                world
                    .entity(entity)
                    .map_err(|_| Error::NoSuchEntity(entity))?,
            ))
        };
        if let Whereabouts::Present(entity) = self.whereabouts(world, path)? {
            return read(world, entity);
        }
        let opened = match self.open_last_state(world, path) {
            Some(opened) => opened,
            None => self.open_record(path, Prefabs::Skip, context)?,
        };
        read(&opened.world, opened.traveller)
    }

    /// Changes a resting traveller's record. `change` gets a world that holds the traveller and what it carries. All
    /// that it spawns there comes along to the next level.
    ///
    /// ```
    /// use hecs_rewind::campaign::Campaign;
    /// use hecs_rewind::{BoxError, Context, Registry, Scene};
    ///
    /// let registry = Registry::builder().component::<u32>("health").build()?;
    /// let (scene, mut world, context) = (Scene::new(&registry), hecs::World::new(), Context::new());
    /// let mut campaign = Campaign::new(&registry);
    /// let hero = scene.spawn(&mut world, None, "Hero", (40_u32,))?;
    /// let path = campaign.enlist(&mut world, hero, &context)?;
    ///
    /// campaign.edit(&path, &context, |world, hero| world.insert_one(hero, 100_u32))??;
    /// let health = campaign.inspect(&world, &path, &context, |hero| *hero.get::<&u32>().unwrap())?;
    /// assert_eq!(health, 100);
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    /// [`CampaignError::NotResting`], [`CampaignError::NoSuchTraveller`], [`CampaignError::BadRecord`],
    /// [`Error::NoSuchEntity`] if `change` despawns the traveller, and [`Error::Encode`].
    pub fn edit<R>(
        &mut self,
        path: &Path,
        context: &Context<'_>,
        change: impl FnOnce(&mut World, Entity) -> R,
    ) -> Result<R, CampaignError> {
        if !self.loaded.is_empty() || self.record_of(path)?.is_dead {
            return Err(CampaignError::NotResting(path.clone()));
        }
        let OpenedMember {
            mut world,
            root,
            traveller: entity,
        } = self.open_record(path, Prefabs::Run, context)?;
        // The counters of top-level names are in the game's world, out of reach here. So what is born here with no
        // parent is numbered under the traveller, with a new prefix for each edit.
        let traveller = world
            .query_one_mut::<&mut Identity>(entity)
            .expect("it was found by its path");
        let prefix = traveller
            .counters
            .take(Some(path), generated_label("rewind:edit"));
        root_mut(&mut world, root).prefix = Some(prefix);
        let result = change(&mut world, entity);
        // The game's function may have despawned the traveller, or cleared the world.
        if self.scene.find(&world, path) != Some(entity) || !world.satisfies::<&Root>(root) {
            return Err(Error::NoSuchEntity(entity).into());
        }
        let part = self.encode_record(&mut world, context)?;
        self.set_record(TravellerRecord {
            path: path.clone(),
            part,
            is_dead: false,
        });
        Ok(result)
    }
}
