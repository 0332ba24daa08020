//! Makes, reads and changes the travellers' records.

use std::sync::Arc;

use hecs::{Entity, EntityBuilder, EntityRef, World};
use hecs_rewind_format::Path;

use super::census::{Census, save_timeless_travellers};
use super::scratch::{Ids, Part};
use super::world::root_mut;
use super::{Campaign, CampaignError, Done, Member, Record, Stored, Whereabouts, generated};
use crate::identity::{Identity, Party, Root};
use crate::save::{PartLoad, Whole};
use crate::{Context, Error};

impl Campaign {
    fn record(&self, path: &Path) -> Done<&Record> {
        let record = self.records.iter().find(|record| record.path == *path);
        record.ok_or_else(|| CampaignError::NoSuchTraveller(path.clone()))
    }

    pub(super) fn set_record(&mut self, record: Record) {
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
    ) -> Done<Vec<Record>> {
        let records = self
            .roster(world)?
            .into_iter()
            .map(|Member { path, whereabouts }| {
                let stored = if let Whereabouts::Present(entity) = whereabouts {
                    Stored::of(&census.traveller(entity, context)?, &self.limits)?
                } else if let Some((mut part, _)) = self.open_keepsake(world, &path) {
                    self.store(&mut part.world, context)?
                } else {
                    self.record(&path)?.stored.clone()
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
    fn store(&self, world: &mut World, context: &Context<'_>) -> Result<Stored, Error> {
        save_timeless_travellers(world);
        let whole = Arc::new(Whole::new(&self.registry, world, false, context)?);
        let objects: Vec<u32> = whole.entities().map(|(object, _)| object).collect();
        Stored::of(
            &whole.part(&objects, Some(&Root::new()), context)?,
            &self.limits,
        )
    }

    /// A member as it was last noted, if that was since the travellers set out.
    fn open_keepsake(&self, world: &World, path: &Path) -> Option<(Part, Entity)> {
        let party = Party::of(world).filter(|_| !self.loaded.is_empty())?;
        let keepsake = party
            .seats
            .iter()
            .find(|seat| seat.path == *path)?
            .keepsake
            .as_ref()?;
        let (mut part, mut builder) = (Ids::none().scratch(None), EntityBuilder::new());
        keepsake.iter().for_each(|(at, row)| {
            self.registry.components()[*at]
                .access
                .add(&mut builder, &**row, 0)
        });
        let entity = part
            .world
            .spawn(builder.add(Identity::new(path.clone(), None)).build());
        Some((part, entity))
    }

    fn open_record(
        &self,
        path: &Path,
        runs_prefabs: bool,
        context: &Context<'_>,
    ) -> Done<(Part, Entity)> {
        let part = self.load_record(
            &Ids::none(),
            self.record(path)?,
            PartLoad { runs_prefabs },
            context,
        )?;
        let entity = self
            .scene
            .find(&part.world, path)
            .ok_or_else(|| CampaignError::NoSuchTraveller(path.clone()))?;
        Ok((part, entity))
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
        let (part, entity) = self
            .open_keepsake(world, path)
            .map_or_else(|| self.open_record(path, false, context), Ok)?;
        read(&part.world, entity)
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
        if !self.loaded.is_empty() || self.record(path)?.is_dead {
            return Err(CampaignError::NotResting(path.clone()));
        }
        let (
            Part {
                mut world, root, ..
            },
            entity,
        ) = self.open_record(path, true, context)?;
        // The run's own counters are in its world. So what is born here with no parent is numbered under the traveller.
        let traveller = world
            .query_one_mut::<&mut Identity>(entity)
            .expect("it was found by its path");
        let base = traveller
            .counters
            .take(Some(path), generated("rewind:edit"));
        root_mut(&mut world, root).base = Some(base);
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
