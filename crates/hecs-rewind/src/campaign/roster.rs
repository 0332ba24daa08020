//! The game's calls that list the travellers, and that let one join, leave or die.
//!
//! Between levels they work on the campaign's records. While a level is loaded they work on the [`LiveRoster`].

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::Path;

use super::live_roster::LiveRoster;
use super::partition::{Owner, Purpose};
use super::{Campaign, CampaignError, CampaignResult, SavedPart, Traveller, TravellerRecord};
use crate::identity::{Identity, Observer, Root};
use crate::snapshot::interrupted::PanicGuard;
use crate::{Context, Error};

/// One line of the roster.
///
/// The example of [`Campaign::enlist`] reads one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// Who it is, in every level.
    pub path: Path,
    /// Where it is.
    pub whereabouts: Whereabouts,
}

/// Where a traveller is.
///
/// The example of [`Campaign::enlist`] reads one.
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
    /// The example of [`enlist`](Self::enlist) uses it.
    ///
    /// # Errors
    /// Those of a wrong world: [`CampaignError::WorldCleared`], [`CampaignError::OtherRun`],
    /// [`CampaignError::PlainLoad`] and [`Error::Interrupted`].
    pub fn roster(&self, world: &World) -> Result<Vec<Member>, CampaignError> {
        let renumbering = match self.check_world(world) {
            // Between levels the records say it all, so a menu need not have the run's world.
            Err(_) if self.loaded.is_empty() => return Ok(self.recorded_members()),
            checked => checked?,
        };
        // The live roster does not say who is alive. Each counts as dead until a traveller with its path is found.
        let mut members: Vec<Member> = match LiveRoster::of(world) {
            Some(roster) => roster
                .entries()
                .into_iter()
                .map(|entry| Member {
                    path: entry.path.clone(),
                    whereabouts: Whereabouts::Dead,
                })
                .collect(),
            None => self.recorded_members(),
        };
        let positions: AHashMap<Path, usize> = members
            .iter()
            .map(|member| member.path.clone())
            .zip(0..)
            .collect();
        let mut renumber = renumbering.mover();
        for (entity, identity) in &mut world.query::<(Entity, &Identity)>().with::<&Traveller>() {
            let present = Member {
                path: renumber(&identity.path),
                whereabouts: Whereabouts::Present(entity),
            };
            match positions.get(&present.path) {
                Some(&at) => members[at] = present,
                // It has been given the marker, and no record or save has listed it yet.
                None => members.push(present),
            }
        }
        Ok(members)
    }

    /// The members that have records, each resting or dead.
    fn recorded_members(&self) -> Vec<Member> {
        let members = self.records.iter().map(|record| Member {
            path: record.path.clone(),
            whereabouts: if record.is_dead {
                Whereabouts::Dead
            } else {
                Whereabouts::Resting
            },
        });
        members.collect()
    }

    /// Where the member with this path is. It is an error if there is none.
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
    /// ```
    /// use hecs_rewind::campaign::{Campaign, Whereabouts};
    /// use hecs_rewind::{BoxError, Context, Registry, Scene};
    ///
    /// let registry = Registry::builder().build()?;
    /// let (scene, mut world, context) = (Scene::new(&registry), hecs::World::new(), Context::new());
    /// let mut campaign = Campaign::new(&registry);
    /// let hero = scene.spawn(&mut world, None, "Hero", ())?;
    /// campaign.enlist(&mut world, hero, &context)?;
    /// assert_eq!(campaign.roster(&world)?[0].whereabouts, Whereabouts::Resting);
    ///
    /// let arrival = campaign.enter(&mut world, "Village", &context, |_| Ok(()))?;
    /// assert_eq!(campaign.roster(&world)?[0].whereabouts, Whereabouts::Present(arrival.travellers[0]));
    /// # Ok::<(), BoxError>(())
    /// ```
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
        let root = self.take_over(world, &renumbering);
        let was_marked = world.satisfies::<&Traveller>(entity);
        // With the marker it gets a path even if it has no name.
        _ = world.insert_one(entity, Traveller);
        self.scene.assign_paths(world);
        let path = self
            .scene
            .path(world, entity)
            .expect("every traveller is given a path");
        if let Some(roster) = LiveRoster::of(world).filter(|_| !self.loaded.is_empty()) {
            roster.see(world, &[entity]);
        } else if let Err(error) = self.move_to_record(world, root, entity, &path, context) {
            // An error must leave the entity as it was.
            if !was_marked {
                _ = world.remove_one::<Traveller>(entity);
            }
            return Err(error);
        }
        Ok(path)
    }

    /// Makes a record of a traveller, and removes it from the world with all that it carries.
    fn move_to_record(
        &mut self,
        world: &mut World,
        root: Entity,
        entity: Entity,
        path: &Path,
        context: &Context<'_>,
    ) -> CampaignResult<()> {
        let partition = self.partition(world, Purpose::Departure, context)?;
        let part = SavedPart::of(&partition.save_traveller(entity, context)?, &self.limits)?;

        let guard = PanicGuard::over(world);
        let world = &mut *guard.world;
        self.is_in_transition = true;
        self.set_record(TravellerRecord {
            path: path.clone(),
            part,
            is_dead: false,
        });
        let leaving =
            partition.into_leaving(world, root, |owner| owner == Owner::Traveller(entity));
        self.remove_entities(world, root, &leaving, context);
        self.end_transition(world, context);
        Ok(())
    }

    /// Records a traveller's last state and marks it dead. The entity stays, as a corpse that belongs to the level.
    ///
    /// [`Scene::despawn`](crate::Scene::despawn) records the last state too, and leaves no corpse. After a plain
    /// `world.despawn` the record is as the traveller was when it last set out or joined.
    ///
    /// ```
    /// use hecs_rewind::campaign::{Campaign, Whereabouts};
    /// use hecs_rewind::{BoxError, Context, Registry, Scene};
    ///
    /// let registry = Registry::builder().build()?;
    /// let (scene, mut world, context) = (Scene::new(&registry), hecs::World::new(), Context::new());
    /// let mut campaign = Campaign::new(&registry);
    /// campaign.enter(&mut world, "Village", &context, |_| Ok(()))?;
    /// let guide = scene.spawn(&mut world, None, "Guide", ())?;
    /// let path = campaign.enlist(&mut world, guide, &context)?;
    ///
    /// campaign.bury(&mut world, guide)?;
    /// assert!(world.contains(guide) && campaign.roster(&world)?[0].whereabouts == Whereabouts::Dead);
    /// campaign.dismiss(&mut world, &path)?;
    /// assert!(campaign.roster(&world)?.is_empty());
    /// # Ok::<(), BoxError>(())
    /// ```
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
        // The roster keeps the state only of an entity that has the marker, so that comes off last.
        if let Some(roster) = LiveRoster::of(world) {
            roster.see(world, &[entity]);
        }
        _ = world.remove_one::<Traveller>(entity);
        Ok(())
    }

    /// Takes a traveller off the roster. If it is in the world it stays there, and belongs to the level. If it is
    /// resting it is gone, with what it carries.
    ///
    /// The example of [`bury`](Self::bury) uses it.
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
            // A dead member's record stays in the campaign, since a seek can undo the dismissal.
            LiveRoster::update(world, |roster| roster.remove(path));
        }
        Ok(())
    }
}
