use glam::Vec2;
use hecs::{Entity, World};
use hecs_rewind::campaign::{Campaign, CampaignError, Traveller};
use hecs_rewind::{Archive, Capacity, Context, Scene, Timeline};

use crate::{Dice, Game, Hero, Level, Position, Purse, registry};

/// A run through the three chambers.
pub struct Journey {
    /// The chamber that the squad is in.
    pub game: Game,
    /// The squad's roster and the other chambers.
    pub campaign: Campaign,
}

impl Journey {
    /// Starts in the first chamber, or resumes a saved run where it was.
    ///
    /// # Errors
    /// If the bytes are not a whole run of this game.
    pub fn new(save: Option<&[u8]>) -> Result<Self, CampaignError> {
        let (registry, [first, ..]) = (registry(), Level::chambers());
        let (scene, timeline) = (Scene::new(&registry), Timeline::new(&registry, Capacity::frames(Game::HISTORY)));
        let mut game = Game { world: World::new(), scene, timeline, level: first, dice: Dice(1), purse: Purse(0) };
        let campaign = match save.map(Archive::open).transpose()? {
            Some(save) => game.with_timeline(|_, world, context| Campaign::load(&registry, world, &save, context))?.0,
            None => Campaign::new(&registry),
        };
        let was_loaded = |level: &Level| campaign.interrupted().iter().any(|name| name == level.name());
        let level = Level::chambers().into_iter().find(was_loaded).unwrap_or_else(|| game.level.clone());
        let mut journey = Self { game, campaign };
        journey.enter(level)?;
        journey.game.record()?;
        Ok(journey)
    }

    /// Leaves this chamber, and puts the squad at the entrance of another.
    ///
    /// # Errors
    /// If what the run remembers of the chamber cannot be loaded.
    pub fn go(&mut self, level: Level) -> Result<(), CampaignError> {
        let here = self.game.level.name().to_owned();
        self.game.with_timeline(|_, world, context| self.campaign.leave(world, &here, context))?;
        for (row, hero) in (0_u8..).zip(self.enter(level)?) {
            let at = (self.game.level.entrance() + Vec2::Y * 2.0 * f32::from(row)).min(self.game.level.size());
            _ = self.game.world.insert_one(hero, Position(at));
        }
        self.game.record()?;
        Ok(())
    }

    fn enter(&mut self, level: Level) -> Result<Vec<Entity>, CampaignError> {
        let Game { world, scene, dice, purse, .. } = &mut self.game;
        let context = Context::new().with_mut(dice).with_mut(purse);
        let arrival = self.campaign.enter(world, level.name(), &context, |world| {
            level.fill(scene, world, None)?;
            let heroes: Vec<Entity> = world.query_mut::<Entity>().with::<&Hero>().into_iter().collect();
            Ok(heroes.into_iter().try_for_each(|hero| world.insert_one(hero, Traveller))?)
        })?;
        drop(context);
        self.game.level = level;
        Ok(arrival.travellers)
    }

    /// The whole run.
    ///
    /// # Errors
    /// Only if a registered resource is not lent.
    pub fn save(&mut self) -> Result<Vec<u8>, CampaignError> {
        Ok(self.game.with_timeline(|_, world, context| self.campaign.save(world, context))?.to_bytes()?)
    }
}
