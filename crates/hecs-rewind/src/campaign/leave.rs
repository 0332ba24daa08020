//! Takes a level, and the travellers, out of the world.

use hecs::{Entity, World};

use super::census::{Occasion, Owner};
use super::world::{Unsaved, root_mut};
use super::{Campaign, CampaignError, LevelState, Stored, links};
use crate::Context;
use crate::identity::{Party, Resident};
use crate::snapshot::interrupted::Watch;

impl Campaign {
    /// Keeps a level's state as bytes, and removes its entities. If it is the last level loaded, the travellers' records
    /// are updated and they are removed too.
    ///
    /// # Errors
    /// [`CampaignError::NotLoaded`], those of a [wrong world](Self::roster),
    /// [`Error::MissingContext`](crate::Error::MissingContext) unless every resource and provider is lent mutably, and
    /// [`Error::Encode`](crate::Error::Encode) if a value or a provider cannot be saved.
    pub fn leave(
        &mut self,
        world: &mut World,
        level: &str,
        context: &Context<'_>,
    ) -> Result<(), CampaignError> {
        let (tag, is_last) = (self.tag(level)?, self.loaded.len() == 1);
        self.check_context(context)?;
        let root = self.take_over(world, &self.check_world(world)?);
        let census = self.census(world, Occasion::Departure, context)?;
        let stored = Stored::of(&self.level_share(&census, level, context)?, &self.limits)?;
        let records = is_last
            .then(|| self.records_at_rest(world, &census, context))
            .transpose()?;

        let watch = Watch::over(world);
        let world = &mut *watch.world;
        self.is_torn = true;
        if let Some(records) = records {
            self.records = records;
            self.to_resume.clear();
            root_mut(world, root).party = None;
        }
        let mut leaving = census.close(world, root, |owner| {
            owner == Owner::Resident(tag) || is_last && owner != Owner::RUN
        });
        let unsaved = world
            .query_mut::<(Entity, &Resident)>()
            .with::<Unsaved<'_>>()
            .into_iter();
        leaving.extend(
            unsaved
                .filter(|(_, theirs)| **theirs == tag)
                .map(|(entity, _)| entity),
        );
        self.levels
            .insert(level.to_owned(), LevelState::Away(stored));
        self.loaded.retain(|name| name != level);
        if let Some(latest) = self.loaded.last().and_then(|level| self.tag(level).ok()) {
            Party::change(world, |party| {
                party.active = if party.active == tag {
                    latest
                } else {
                    party.active
                }
            });
        }
        self.remove(world, root, &leaving, context);
        self.is_torn = false;
        Ok(())
    }

    pub(super) fn remove(
        &mut self,
        world: &mut World,
        root: Entity,
        leaving: &[Entity],
        context: &Context<'_>,
    ) {
        for hook in &self.registry.hooks().before_remove {
            leaving
                .iter()
                .for_each(|&entity| hook(world, entity, context));
        }
        links::depart(&self.registry, world, root, leaving, context);
        self.begin_era(world, root);
        self.registry
            .hooks()
            .after_restore
            .iter()
            .for_each(|hook| hook(world, context));
    }
}
