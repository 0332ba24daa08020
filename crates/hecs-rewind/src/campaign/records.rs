//! Makes, reads and changes the travellers' records.

use std::sync::Arc;

use ahash::AHashMap;
use hecs::{Entity, EntityBuilder, EntityRef, World};
use hecs_rewind_format::Path;

use super::census::{Census, save_timeless_travellers};
use super::party::Party;
use super::world::root_mut;
use super::{
    Campaign, CampaignError, CampaignResult, Member, Record, SavedPart, Whereabouts, generated,
};
use crate::identity::{Identity, Root};
use crate::save::WorldCopy;
use crate::{Context, Error};

/// A member in a world of its own.
struct Opened {
    world: World,
    root: Entity,
    traveller: Entity,
}

impl Campaign {
    fn record_of(&self, path: &Path) -> CampaignResult<&Record> {
        let record = self.records.iter().find(|record| record.path == *path);
        record.ok_or_else(|| CampaignError::NoSuchTraveller(path.clone()))
    }

    pub(super) fn set_record(&mut self, record: Record) {
        // The record's handles are no longer those of the saved world.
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
        census: &Census,
        context: &Context<'_>,
    ) -> CampaignResult<Vec<Record>> {
        let known: AHashMap<&Path, &SavedPart> = self
            .records
            .iter()
            .map(|it| (&it.path, &it.stored))
            .collect();
        let records = self
            .roster(world)?
            .into_iter()
            .map(|Member { path, whereabouts }| {
                let stored = if let Whereabouts::Present(entity) = whereabouts {
                    SavedPart::of(&census.traveller(entity, context)?, &self.limits)?
                } else if let Some(mut opened) = self.open_last_state(world, &path) {
                    self.store(&mut opened.world, context)?
                } else {
                    let stored = known.get(&path).copied().cloned();
                    stored.ok_or_else(|| CampaignError::NoSuchTraveller(path.clone()))?
                };
                Ok(Record {
                    path,
                    stored,
                    is_dead: whereabouts == Whereabouts::Dead,
                })
            });
        records.collect()
    }

    /// All of a scratch world, as a record.
    fn store(&self, world: &mut World, context: &Context<'_>) -> Result<SavedPart, Error> {
        save_timeless_travellers(world);
        let whole = Arc::new(WorldCopy::new(&self.registry, world, false, context)?);
        let objects: Vec<u32> = whole.entities().map(|(object, _)| object).collect();
        SavedPart::of(
            &whole.part(&objects, Some(&Root::new()), context)?,
            &self.limits,
        )
    }

    /// A member as it was last noted, if that was since the travellers set out.
    fn open_last_state(&self, world: &World, path: &Path) -> Option<Opened> {
        let party = Party::of(world).filter(|_| !self.loaded.is_empty())?;
        let mut builder = EntityBuilder::new();
        for (at, row) in party.seat(path)?.last_state.as_deref()? {
            self.registry.components()[*at]
                .access
                .add(&mut builder, &**row, 0);
        }
        let mut world = World::new();
        let root = world.spawn((Root::new(),));
        let traveller = world.spawn(builder.add(Identity::new(path.clone(), None)).build());
        Some(Opened {
            world,
            root,
            traveller,
        })
    }

    fn open_record(
        &self,
        path: &Path,
        runs_prefabs: bool,
        context: &Context<'_>,
    ) -> CampaignResult<Opened> {
        let loaded = self.load_alone(&self.record_of(path)?.stored, runs_prefabs, context);
        let (mut world, part) = loaded.map_err(CampaignError::in_record(path))?;
        let root = world.spawn((part.root,));
        let traveller = self.scene.find(&world, path);
        let traveller = traveller.ok_or_else(|| CampaignError::NoSuchTraveller(path.clone()))?;
        Ok(Opened {
            world,
            root,
            traveller,
        })
    }

    /// Reads a member of the roster: its entity if it is in the world, and otherwise its record, which has the saved
    /// components. It needs no level and runs no prefab.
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
        let opened = self
            .open_last_state(world, path)
            .map_or_else(|| self.open_record(path, false, context), Ok)?;
        read(&opened.world, opened.traveller)
    }

    /// Changes a resting traveller's record. `change` gets a world that holds the traveller and what it carries. All
    /// that it spawns there comes along to the next level.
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
        let Opened {
            mut world,
            root,
            traveller: entity,
        } = self.open_record(path, true, context)?;
        // The run's own counters are in its world. So what is born here with no parent is numbered under the traveller.
        let traveller = world
            .query_one_mut::<&mut Identity>(entity)
            .expect("it was found by its path");
        let base = traveller
            .counters
            .take(Some(path), generated("rewind:edit"));
        root_mut(&mut world, root).prefix = Some(base);
        let result = change(&mut world, entity);
        if self.scene.find(&world, path) != Some(entity) || !world.satisfies::<&Root>(root) {
            return Err(Error::NoSuchEntity(entity).into());
        }
        let stored = self.store(&mut world, context)?;
        self.set_record(Record {
            path: path.clone(),
            stored,
            is_dead: false,
        });
        Ok(result)
    }
}
