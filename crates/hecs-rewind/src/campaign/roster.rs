use std::sync::Arc;

use hecs::{Entity, EntityRef, World};
use hecs_rewind_format::Path;

use super::enter::{Ids, Part};
use super::leave::{Census, Owner};
use super::{Campaign, CampaignError, Done, Record, RecordState, Stored, Traveller};
use crate::identity::{Identity, Root};
use crate::save::Whole;
use crate::{Context, Error};

/// One line of the roster.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// Who it is, in every level.
    pub path: Path,
    /// Where it is.
    pub whereabouts: Whereabouts,
}

/// Where a traveller is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Whereabouts {
    /// Between levels. Its record can be read and edited.
    Resting,
    /// In the world, as this entity.
    Present(Entity),
    /// It was despawned or buried, and will not be rebuilt. Its last record can be read.
    Dead,
}

/// The party is the travellers who are out. It lives in the world, so that joining and leaving rewind.
pub(super) fn change_party(world: &mut World, root: Entity, change: impl FnOnce(&mut Vec<Path>)) {
    if let Ok(root) = world.query_one_mut::<&mut Root>(root) {
        change(Arc::make_mut(root.party.get_or_insert_default()));
    }
}

impl Campaign {
    /// The travellers, living and dead, in the order in which they joined. With no level loaded, any world will do.
    ///
    /// # Errors
    /// [`CampaignError::WorldCleared`].
    pub fn roster(&self, world: &World) -> Result<Vec<Member>, CampaignError> {
        self.check_world(world)?;
        let mut out: Vec<Path> = Vec::new();
        if !self.loaded.is_empty() {
            out = Root::of(world).and_then(|root| root.party.as_deref().cloned()).unwrap_or_default();
            let marked: Vec<Path> =
                world.query::<&Identity>().with::<&Traveller>().iter().map(|it| it.path.clone()).collect();
            out.extend(marked.into_iter().filter(|path| !out.contains(path)).collect::<Vec<_>>());
        }
        let in_world = |path: &Path| {
            let entity = self.scene.find(world, path).filter(|&entity| world.satisfies::<&Traveller>(entity));
            Member { path: path.clone(), whereabouts: entity.map_or(Whereabouts::Dead, Whereabouts::Present) }
        };
        let recorded = self.records.iter().filter_map(|record| match record.state {
            _ if out.contains(&record.path) => Some(in_world(&record.path)),
            RecordState::Resting => Some(Member { path: record.path.clone(), whereabouts: Whereabouts::Resting }),
            RecordState::Dead => Some(Member { path: record.path.clone(), whereabouts: Whereabouts::Dead }),
            RecordState::Out => None,
        });
        let new = out.iter().filter(|path| self.record(path).is_err()).map(in_world);
        Ok(recorded.chain(new).collect())
    }

    fn record(&self, path: &Path) -> Done<&Record> {
        self.records
            .iter()
            .find(|record| record.path == *path)
            .ok_or_else(|| CampaignError::NoSuchTraveller(path.clone()))
    }

    fn set_record(&mut self, record: Record) {
        match self.records.iter_mut().find(|known| known.path == record.path) {
            Some(known) => *known = record,
            None => self.records.push(record),
        }
    }

    /// The records as they would be if the travellers left now.
    pub(super) fn records_at_rest(&self, world: &World, census: &Census, context: &Context<'_>) -> Done<Vec<Record>> {
        let records = self.roster(world)?.into_iter().filter_map(|Member { path, whereabouts }| match whereabouts {
            Whereabouts::Present(entity) => {
                let stored = census.traveller(entity, context).and_then(super::leave::Share::store);
                Some(stored.map(|stored| Record { path, stored, state: RecordState::Resting }))
            }
            Whereabouts::Resting => self.record(&path).ok().cloned().map(Ok),
            Whereabouts::Dead => {
                self.record(&path).ok().map(|record| Ok(Record { state: RecordState::Dead, ..record.clone() }))
            }
        });
        records.collect()
    }

    /// Gives a first record to each traveller that has none, so that there is one to keep if it dies.
    pub(super) fn record_newcomers(&self, world: &mut World, context: &Context<'_>) -> Done<Vec<Record>> {
        self.scene.give_paths_to::<Traveller>(world);
        let mut marked = world.query::<(Entity, &Identity)>().with::<&Traveller>();
        let new: Vec<(Entity, Path)> =
            marked.iter().map(|(entity, identity)| (entity, identity.path.clone())).collect();
        drop(marked);
        let new: Vec<_> = new.into_iter().filter(|(_, path)| self.record(path).is_err()).collect();
        if new.is_empty() {
            return Ok(Vec::new());
        }
        let census = self.census(world, false, context)?;
        let record = |(entity, path)| {
            Ok(Record { path, stored: census.traveller(entity, context)?.store()?, state: RecordState::Out })
        };
        new.into_iter().map(record).collect()
    }

    /// Marks an entity as a [`Traveller`] for as long as it takes to record it. Also gives all that travels with it.
    fn take_record(&self, world: &mut World, entity: Entity, context: &Context<'_>) -> Done<(Record, Vec<Entity>)> {
        let was_marked = world.satisfies::<&Traveller>(entity);
        world.insert_one(entity, Traveller).map_err(|_| Error::NoSuchEntity(entity))?;
        let census = self.census(world, false, context);
        if !was_marked {
            _ = world.remove_one::<Traveller>(entity);
        }
        let (census, path) = (census?, self.scene.path(world, entity).ok_or(Error::NoSuchEntity(entity))?);
        let record = Record { path, stored: census.traveller(entity, context)?.store()?, state: RecordState::Out };
        Ok((record, census.entities(|owner| owner == Owner::Traveller(entity)).collect()))
    }

    /// Adds an object to the roster, with all that is below it, and returns its path. If no level is loaded it leaves
    /// the world at once, to come with the next.
    ///
    /// # Errors
    /// [`CampaignError::WorldCleared`], [`Error::NoSuchEntity`], and any error of [`Save::to_bytes`](crate::Save::to_bytes).
    pub fn enlist(&mut self, world: &mut World, entity: Entity, context: &Context<'_>) -> Result<Path, CampaignError> {
        let root = self.prepare(world)?;
        let (mut record, entities) = self.take_record(world, entity, context)?;
        let path = record.path.clone();
        if self.loaded.is_empty() {
            record.state = RecordState::Resting;
            self.remove(world, root, &entities, context);
        } else {
            _ = world.insert_one(entity, Traveller);
            change_party(world, root, |party| party.extend((!party.contains(&path)).then(|| path.clone())));
        }
        self.set_record(record);
        Ok(path)
    }

    /// Records a traveller's last state and marks it dead. The entity stays, as a corpse that belongs to the level.
    ///
    /// A plain despawn is a death too, but leaves the record as it was when the traveller last set out.
    ///
    /// # Errors
    /// As for [`enlist`](Self::enlist).
    pub fn bury(&mut self, world: &mut World, entity: Entity, context: &Context<'_>) -> Result<(), CampaignError> {
        self.check_world(world)?;
        if !world.satisfies::<&Traveller>(entity) || self.loaded.is_empty() {
            return Err(self
                .scene
                .path(world, entity)
                .map_or(Error::NoSuchEntity(entity).into(), CampaignError::NoSuchTraveller));
        }
        self.enlist(world, entity, context)?;
        _ = world.remove_one::<Traveller>(entity);
        Ok(())
    }

    /// Takes a traveller off the roster. If it is in the world it stays there, and belongs to the level.
    ///
    /// # Errors
    /// [`CampaignError::NoSuchTraveller`] and [`CampaignError::WorldCleared`].
    pub fn dismiss(&mut self, world: &mut World, path: &Path) -> Result<(), CampaignError> {
        let member = self.roster(world)?.into_iter().find(|member| member.path == *path);
        if let Whereabouts::Present(entity) =
            member.ok_or_else(|| CampaignError::NoSuchTraveller(path.clone()))?.whereabouts
        {
            _ = world.remove_one::<Traveller>(entity);
        }
        // The record of one who is out must stay, in case of a rewind.
        self.records.retain(|record| record.path != *path || record.state == RecordState::Out);
        Root::find(world).inspect(|&root| change_party(world, root, |party| party.retain(|member| member != path)));
        Ok(())
    }

    fn open_record(&self, path: &Path, runs_prefabs: bool, context: &Context<'_>) -> Done<(Part, Entity)> {
        let mut part = Ids::default().scratch(None, u32::MAX);
        self.load_part(&mut part, &self.record(path)?.stored, runs_prefabs, context)?;
        let entity = self.scene.find(&part.world, path).ok_or_else(|| CampaignError::NoSuchTraveller(path.clone()))?;
        Ok((part, entity))
    }

    /// Reads a traveller's record, with no level and no prefabs. It has the saved components.
    ///
    /// # Errors
    /// [`CampaignError::NoSuchTraveller`], and any error of [`Registry::dry_run`](crate::Registry::dry_run).
    pub fn inspect<R>(
        &self,
        path: &Path,
        context: &Context<'_>,
        read: impl FnOnce(EntityRef<'_>) -> R,
    ) -> Result<R, CampaignError> {
        let (part, entity) = self.open_record(path, false, context)?;
        Ok(read(part.world.entity(entity).map_err(|_| Error::NoSuchEntity(entity))?))
    }

    /// Changes a resting traveller's record. `change` gets a world that holds the traveller and what it carries.
    ///
    /// # Errors
    /// [`CampaignError::NotResting`], any error of [`inspect`](Self::inspect), and any of
    /// [`Save::to_bytes`](crate::Save::to_bytes).
    pub fn edit<R>(
        &mut self,
        path: &Path,
        context: &Context<'_>,
        change: impl FnOnce(&mut World, Entity) -> R,
    ) -> Result<R, CampaignError> {
        let state = self.record(path)?.state;
        if state == RecordState::Out {
            return Err(CampaignError::NotResting(path.clone()));
        }
        let (Part { mut world, root, .. }, entity) = self.open_record(path, true, context)?;
        let result = change(&mut world, entity);
        [entity, root]
            .into_iter()
            .find(|&it| !world.contains(it))
            .map_or(Ok(()), |gone| Err(Error::NoSuchEntity(gone)))?;
        let whole = Whole::new(&self.registry, &mut world, false, context)?;
        let objects: Vec<u32> = whole.entities().map(|(object, _)| object).collect();
        let guests = objects.iter().filter_map(|&object| whole.path(object)).cloned().collect();
        let bytes = whole.part(&objects, Some(&Root::new()), context)?.to_bytes()?.into();
        self.set_record(Record { path: path.clone(), stored: Stored { bytes, guests }, state });
        Ok(result)
    }
}
