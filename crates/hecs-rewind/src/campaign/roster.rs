//! Who travels: listing, joining, leaving and dying.

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::Path;

use super::census::{Occasion, Owner};
use super::party::Party;
use super::{Campaign, CampaignError, CampaignResult, Record, SavedPart, Traveller};
use crate::identity::{Identity, Observer, Root};
use crate::snapshot::interrupted::PanicGuard;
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

impl Campaign {
    /// The travellers, living and dead, in the order in which they joined. With no level loaded, any world will do.
    ///
    /// # Errors
    /// Those of a wrong world: [`CampaignError::WorldCleared`], [`CampaignError::OtherRun`],
    /// [`CampaignError::PlainLoad`] and [`Error::Interrupted`].
    pub fn roster(&self, world: &World) -> Result<Vec<Member>, CampaignError> {
        let member = |path: &Path, whereabouts| Member {
            path: path.clone(),
            whereabouts,
        };
        let recorded = |it: &Record| {
            member(
                &it.path,
                if it.is_dead {
                    Whereabouts::Dead
                } else {
                    Whereabouts::Resting
                },
            )
        };
        let renumbering = match self.check_world(world) {
            Err(_) if self.loaded.is_empty() => {
                return Ok(self.records.iter().map(recorded).collect());
            }
            checked => checked?,
        };
        let mut members: Vec<Member> = match Party::of(world) {
            Some(party) => party
                .seats()
                .into_iter()
                .map(|seat| member(&seat.path, Whereabouts::Dead))
                .collect(),
            None => self.records.iter().map(recorded).collect(),
        };
        let positions: AHashMap<Path, usize> =
            members.iter().map(|it| it.path.clone()).zip(0..).collect();
        let mut renumber = renumbering.mover();
        for (entity, identity) in &mut world.query::<(Entity, &Identity)>().with::<&Traveller>() {
            let present = member(&renumber(&identity.path), Whereabouts::Present(entity));
            match positions.get(&present.path) {
                Some(&at) => members[at] = present,
                None => members.push(present),
            }
        }
        Ok(members)
    }

    pub(super) fn whereabouts(&self, world: &World, path: &Path) -> CampaignResult<Whereabouts> {
        let member = self
            .roster(world)?
            .into_iter()
            .find(|member| member.path == *path);
        Ok(member
            .ok_or_else(|| CampaignError::NoSuchTraveller(path.clone()))?
            .whereabouts)
    }

    /// Adds an object to the roster, with all that is below it, and returns its path. If no level is loaded it leaves
    /// the world at once, to come with the next. A corpse that is enlisted lives again.
    ///
    /// # Errors
    /// [`Error::NoSuchEntity`], those of a [wrong world](Self::roster), and with no level loaded those of
    /// [`leave`](Self::leave).
    pub fn enlist(
        &mut self,
        world: &mut World,
        entity: Entity,
        context: &Context<'_>,
    ) -> Result<Path, CampaignError> {
        let renumbering = self.check_world(world)?;
        if !world.contains(entity) || world.satisfies::<&Root>(entity) {
            return Err(Error::NoSuchEntity(entity).into());
        }
        if self.loaded.is_empty() {
            self.check_context(context)?;
        }
        let (root, was_marked) = (
            self.take_over(world, &renumbering),
            world.satisfies::<&Traveller>(entity),
        );
        _ = world.insert_one(entity, Traveller);
        self.scene.assign_paths(world);
        let path = self
            .scene
            .path(world, entity)
            .expect("every traveller is given a path");
        if let Some(party) = Party::of(world).filter(|_| !self.loaded.is_empty()) {
            party.see(world, &[entity]);
        } else if let Err(error) = self.put_to_rest(world, root, entity, &path, context) {
            if !was_marked {
                _ = world.remove_one::<Traveller>(entity);
            }
            return Err(error);
        }
        Ok(path)
    }

    fn put_to_rest(
        &mut self,
        world: &mut World,
        root: Entity,
        entity: Entity,
        path: &Path,
        context: &Context<'_>,
    ) -> CampaignResult<()> {
        let census = self.census(world, Occasion::Departure, context)?;
        let stored = SavedPart::of(&census.traveller(entity, context)?, &self.limits)?;
        let watch = PanicGuard::over(world);
        let world = &mut *watch.world;
        self.is_torn = true;
        self.set_record(Record {
            path: path.clone(),
            stored,
            is_dead: false,
        });
        let leaving = census.close(world, root, |owner| owner == Owner::Traveller(entity));
        self.remove(world, root, &leaving, context);
        self.end_change(world, context);
        Ok(())
    }

    /// Records a traveller's last state and marks it dead. The entity stays, as a corpse that belongs to the level.
    ///
    /// [`Scene::despawn`](crate::Scene::despawn) records the last state too, and leaves no corpse. After a plain
    /// `world.despawn` the record is as the traveller was when it last set out or joined.
    ///
    /// # Errors
    /// [`CampaignError::NoLevel`], [`CampaignError::NoSuchTraveller`], [`Error::NoSuchEntity`], and those of a
    /// [wrong world](Self::roster).
    pub fn bury(&self, world: &mut World, entity: Entity) -> Result<(), CampaignError> {
        self.check_world(world)?;
        if self.loaded.is_empty() {
            return Err(CampaignError::NoLevel);
        }
        if !world.satisfies::<&Traveller>(entity) {
            let path = self.scene.path(world, entity);
            return Err(path.map_or(
                Error::NoSuchEntity(entity).into(),
                CampaignError::NoSuchTraveller,
            ));
        }
        self.scene.assign_paths(world);
        Party::of(world).inspect(|party| party.see(world, &[entity]));
        _ = world.remove_one::<Traveller>(entity);
        Ok(())
    }

    /// Takes a traveller off the roster. If it is in the world it stays there, and belongs to the level. If it is
    /// resting it is gone, with what it carries.
    ///
    /// # Errors
    /// [`CampaignError::NoSuchTraveller`], and those of a [wrong world](Self::roster).
    pub fn dismiss(&mut self, world: &mut World, path: &Path) -> Result<(), CampaignError> {
        if let Whereabouts::Present(entity) = self.whereabouts(world, path)? {
            _ = world.remove_one::<Traveller>(entity);
        }
        if self.loaded.is_empty() {
            self.records.retain(|record| record.path != *path);
        } else {
            // A dead member's record stays, in case of a rewind.
            Party::change(world, |party| party.remove(path));
        }
        Ok(())
    }
}
