//! The list of levels, and which of them an object belongs to.

use hecs::{Entity, World};

use super::live_roster::LiveRoster;
use super::{Campaign, CampaignError, CampaignResult, LevelState, LoadedLevel, Traveller};
use crate::Error;
use crate::identity::{LevelTag, Root, Unsaved};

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
    ///
    /// The example of [`assign`](Self::assign) uses it.
    pub fn active(&self, world: &World) -> Option<&str> {
        let active = LiveRoster::of(world)?.active;
        self.loaded
            .iter()
            .map(String::as_str)
            .find(|level| self.tag(level).is_ok_and(|tag| tag == active))
    }

    /// Chooses the [active](Self::active) level. Otherwise it is the one that was entered last. The choice rewinds.
    ///
    /// The example of [`assign`](Self::assign) uses it.
    ///
    /// # Errors
    /// [`CampaignError::NotLoaded`], and those of a [wrong world](Self::roster).
    pub fn set_active(&self, world: &mut World, level: &str) -> Result<(), CampaignError> {
        let tag = self.tag(level)?;
        self.check_world(world)?;
        if self.active(world) != Some(level) {
            // What has appeared so far belongs to the level that was active until now.
            self.tag_new_objects(world);
            LiveRoster::update(world, |roster| roster.active = tag);
        }
        Ok(())
    }

    /// Makes an object that has no parent, and all below it, belong to a loaded level. Call it for an object that
    /// crosses from one to another while both are loaded.
    ///
    /// ```
    /// use hecs_rewind::campaign::Campaign;
    /// use hecs_rewind::{BoxError, Context, Registry, Scene};
    ///
    /// let registry = Registry::builder().build()?;
    /// let (scene, mut world, context) = (Scene::new(&registry), hecs::World::new(), Context::new());
    /// let mut campaign = Campaign::new(&registry);
    /// campaign.enter(&mut world, "West", &context, |_| Ok(()))?;
    /// campaign.enter(&mut world, "East", &context, |_| Ok(()))?;
    /// campaign.set_active(&mut world, "West")?;
    /// assert_eq!(campaign.active(&world), Some("West"));
    ///
    /// let arrow = scene.spawn(&mut world, None, "Arrow", ())?;
    /// campaign.assign(&mut world, arrow, "East")?;
    /// campaign.leave(&mut world, "East", &context)?;
    /// assert!(!world.contains(arrow));
    /// # Ok::<(), BoxError>(())
    /// ```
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
        // A recording's frames do not say which level a tag means, so it needs a new save of the run.
        LiveRoster::forget_saved_run(world);
        Ok(())
    }

    /// Drops what the player did in a level, so that it is as built when next entered. Members of the roster and objects
    /// that exist elsewhere are not built again, and nor is what the level puts below them.
    ///
    /// ```
    /// use hecs_rewind::campaign::Campaign;
    /// use hecs_rewind::{BoxError, Context, Registry, Scene};
    ///
    /// let registry = Registry::builder().build()?;
    /// let (scene, mut world, context) = (Scene::new(&registry), hecs::World::new(), Context::new());
    /// let mine = |world: &mut hecs::World| {
    ///     scene.spawn(world, None, "Ore", ())?;
    ///     Ok::<(), BoxError>(())
    /// };
    /// let ore = "/0.Mine/0.Ore".parse()?;
    /// let mut campaign = Campaign::new(&registry);
    /// campaign.enter(&mut world, "Mine", &context, mine)?;
    /// world.despawn(scene.find(&world, &ore).unwrap())?;
    /// campaign.leave(&mut world, "Mine", &context)?;
    ///
    /// campaign.reset("Mine")?;
    /// campaign.enter(&mut world, "Mine", &context, mine)?;
    /// assert!(scene.find(&world, &ore).is_some());
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    /// [`CampaignError::Loaded`].
    pub fn reset(&mut self, level: &str) -> Result<(), CampaignError> {
        self.check_not_loaded(level)?;
        self.revision = Default::default();
        if let Some(state) = self.levels.get_mut(level) {
            *state = LevelState::Fresh;
        }
        self.transfers.retain(|transfer| transfer.level != level);
        // If the saved world had this level, it can no longer be reproduced.
        self.resumption
            .take_if(|resumption| resumption.built_with(level).is_some());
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

    /// Tags each object that has no parent and no valid tag. It goes to the active level, or with none to the run.
    ///
    /// An untagged object counts as the active level's, so this must run before another level becomes active.
    pub(super) fn tag_new_objects(&self, world: &mut World) {
        world.flush();
        let valid_tags = self.valid_tags();
        let active = LiveRoster::of(world).map(|roster| roster.active);
        let mut query = world
            .query::<(Entity, Option<&LevelTag>, hecs::Satisfies<Unsaved<'_>>)>()
            .without::<hecs::Or<&Root, &Traveller>>();
        let untagged = query.iter().filter(|&(entity, tag, is_unsaved)| {
            let is_tagged = tag.is_some_and(|tag| valid_tags.contains(tag));
            // A level could not bring back what is not saved, so it owns only such entities as it builds.
            let stays_unowned = is_unsaved && active.is_some();
            !is_tagged && !stays_unowned && self.scene.parent(world, entity).is_none()
        });
        let untagged: Vec<Entity> = untagged.map(|(entity, ..)| entity).collect();
        drop(query);
        for entity in untagged {
            _ = world.insert_one(entity, active.unwrap_or(LevelTag::OF_THE_RUN));
        }
    }

    pub(super) fn check_not_loaded(&self, level: &str) -> CampaignResult<()> {
        match self.levels.get(level) {
            Some(LevelState::Loaded(_)) => Err(CampaignError::Loaded(level.to_owned())),
            _ => Ok(()),
        }
    }

    /// The tag of a level that must be loaded.
    pub(super) fn tag(&self, level: &str) -> CampaignResult<LevelTag> {
        Ok(self.loaded_level(level)?.tag)
    }

    pub(super) fn loaded_level(&self, level: &str) -> CampaignResult<&LoadedLevel> {
        match self.levels.get(level) {
            Some(LevelState::Loaded(level)) => Ok(level),
            _ => Err(CampaignError::NotLoaded(level.to_owned())),
        }
    }

    /// The tags of the loaded levels and of the run. Any other is left over from a level that has been left.
    pub(super) fn valid_tags(&self) -> Vec<LevelTag> {
        self.loaded
            .iter()
            .filter_map(|level| self.tag(level).ok())
            .chain([LevelTag::OF_THE_RUN])
            .collect()
    }
}
