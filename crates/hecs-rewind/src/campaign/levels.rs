//! The list of levels, and which of them an object belongs to.

use hecs::{Entity, World};

use super::party::Party;
use super::world::Unsaved;
use super::{Campaign, CampaignError, CampaignResult, LevelState, LoadedLevel, Traveller};
use crate::Error;
use crate::identity::{LevelTag, Root};

impl Campaign {
    /// The names of the levels that the run has been to.
    pub fn levels(&self) -> impl Iterator<Item = &str> {
        self.levels.keys().map(String::as_str)
    }

    /// The names of the loaded levels, in the order in which they were entered.
    pub fn loaded(&self) -> &[String] {
        &self.loaded
    }

    /// The loaded level that gets new objects, such as arrows and dropped loot.
    pub fn active(&self, world: &World) -> Option<&str> {
        let active = Party::of(world)?.active;
        self.loaded
            .iter()
            .map(String::as_str)
            .find(|level| self.tag(level).is_ok_and(|tag| tag == active))
    }

    /// Chooses the [active](Self::active) level. Otherwise it is the one that was entered last. The choice rewinds.
    ///
    /// # Errors
    /// [`CampaignError::NotLoaded`], and those of a [wrong world](Self::roster).
    pub fn set_active(&self, world: &mut World, level: &str) -> Result<(), CampaignError> {
        let tag = self.tag(level)?;
        self.check_world(world)?;
        if self.active(world) != Some(level) {
            self.settle(world);
            Party::change(world, |party| party.active = tag);
        }
        Ok(())
    }

    /// Makes an object that has no parent, and all below it, belong to a loaded level. Call it for an object that
    /// crosses from one to another while both are loaded.
    ///
    /// # Errors
    /// [`CampaignError::NotLoaded`], [`Error::NoSuchEntity`], and those of a [wrong world](Self::roster).
    pub fn assign(
        &self,
        world: &mut World,
        entity: Entity,
        level: &str,
    ) -> Result<(), CampaignError> {
        let tag = self.tag(level)?;
        self.check_world(world)?;
        world
            .insert_one(entity, tag)
            .map_err(|_| Error::NoSuchEntity(entity))?;
        Party::forget_saved_run(world);
        Ok(())
    }

    /// Drops what the player did in a level, so that it is as built when next entered. Members of the roster and objects
    /// that exist elsewhere are not built again, and nor is what the level puts below them.
    ///
    /// # Errors
    /// [`CampaignError::Loaded`].
    pub fn reset(&mut self, level: &str) -> Result<(), CampaignError> {
        self.check_away(level)?;
        self.revision += 1;
        self.levels
            .entry(level.to_owned())
            .and_modify(|state| *state = LevelState::Fresh);
        self.transfers.retain(|it| it.level != level);
        self.resumption.take_if(|it| it.built_with(level).is_some());
        Ok(())
    }

    /// Like [`reset`](Self::reset), and takes the level off the list of [`levels`](Self::levels).
    ///
    /// # Errors
    /// [`CampaignError::Loaded`].
    pub fn forget(&mut self, level: &str) -> Result<(), CampaignError> {
        self.reset(level)?;
        self.levels.remove(level);
        self.to_resume.retain(|name| name != level);
        Ok(())
    }

    /// Gives the objects that have no owner yet to the active level, or with none to the run, before that changes.
    pub(super) fn settle(&self, world: &mut World) {
        world.flush();
        let (tags, active) = (self.tags(), Party::of(world).map(|party| party.active));
        let mut query = world
            .query::<(Entity, Option<&LevelTag>, hecs::Satisfies<Unsaved<'_>>)>()
            .without::<hecs::Or<&Root, &Traveller>>();
        // A level could not bring back what is not saved, so it owns only such entities as it builds.
        let loose = query.iter().filter(|&(entity, tag, is_unsaved)| {
            !(tag.is_some_and(|tag| tags.contains(tag)) || is_unsaved && active.is_some())
                && self.scene.parent(world, entity).is_none()
        });
        let loose: Vec<Entity> = loose.map(|(entity, ..)| entity).collect();
        drop(query);
        loose.into_iter().for_each(|entity| {
            _ = world.insert_one(entity, active.unwrap_or(LevelTag::OF_THE_RUN))
        });
    }

    pub(super) fn check_away(&self, level: &str) -> CampaignResult<()> {
        self.tag(level)
            .map_or(Ok(()), |_| Err(CampaignError::Loaded(level.to_owned())))
    }

    pub(super) fn tag(&self, level: &str) -> CampaignResult<LevelTag> {
        Ok(self.loaded_level(level)?.tag)
    }

    pub(super) fn loaded_level(&self, level: &str) -> CampaignResult<&LoadedLevel> {
        match self.levels.get(level) {
            Some(LevelState::Loaded(level)) => Ok(level),
            _ => Err(CampaignError::NotLoaded(level.to_owned())),
        }
    }

    /// The tags that still mean something.
    pub(super) fn tags(&self) -> Vec<LevelTag> {
        self.loaded
            .iter()
            .filter_map(|level| self.tag(level).ok())
            .chain([LevelTag::OF_THE_RUN])
            .collect()
    }
}
