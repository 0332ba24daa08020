//! Campaigns. This file has the game that the tests play.

mod levels;
mod outside_the_world;
mod patches;
mod random;
mod random_patches;
mod recorded;
mod redirects;
mod references;
mod resuming;
mod roster;
mod runs;
mod tools;
mod worlds;

use hecs::{Entity, World};
use hecs_rewind::campaign::{Arrival, Campaign, CampaignError, Traveller, Whereabouts};
use hecs_rewind::{Archive, BoxError, Context, Error, Frame, RegistryBuilder, Scene, Timeless};

use crate::common::*;

const HERO: &str = "/0.A/0.Squad/0.Goblin";
const FRIEND: &str = "/0.A/0.Squad/1.Goblin";
const CART: &str = "/0.A/0.Squad/0.Cart";
const CHEST: &str = "/0.A/0.Chest";
const SWORD: &str = "/0.A/0.Chest/0.Sword";
const COIN: &str = "/0.A/0.Coin";

type Build = fn(&Scene, &str, &mut World) -> Result<(), BoxError>;

/// Each level has a chest with a sword, two coins and a lamp. A also has the squad: two goblins and a cart.
fn build(scene: &Scene, level: &str, world: &mut World) -> Result<(), BoxError> {
    let chest = scene.spawn(world, None, "Chest", (Health(1), Sprite("chest")))?;
    let sword = scene.spawn(world, Some(chest), "Sword", (Health(2),))?;
    world.insert_one(chest, Target(Some(sword)))?;
    (3..5).try_for_each(|value| scene.spawn(world, None, "Coin", (Health(value),)).map(drop))?;
    world.spawn((Timeless, Sprite("lamp")));
    if level == "A" {
        let squad = Some(scene.spawn(world, None, "Squad", ())?);
        let members = [
            scene.instantiate(world, squad, "goblin", 30_u32)?,
            scene.instantiate(world, squad, "goblin", 40_u32)?,
            scene.instantiate(world, squad, "cart", ())?,
        ];
        (0..3).try_for_each(|at| {
            world.insert(
                members[at],
                (Traveller, Target(Some(members[(at + 1) % 3]))),
            )
        })?;
    }
    Ok(())
}

/// A resource, in the games that register it.
#[derive(Clone, Default, serde::Serialize, serde::Deserialize, hecs_rewind::Rewind)]
struct Quarry(Option<Entity>);

struct Run {
    game: Game,
    campaign: Campaign,
    quarry: Quarry,
    build: Build,
}

impl Run {
    /// It starts in level A.
    fn new() -> Self {
        Self::with(builder(), build)
    }

    fn with(registry: RegistryBuilder, build: Build) -> Self {
        let mut run = Self::unstarted(registry, build);
        run.enter("A");
        run
    }

    fn unstarted(registry: RegistryBuilder, build: Build) -> Self {
        let game = Game::with(registry);
        Self {
            campaign: Campaign::new(&game.registry),
            game,
            quarry: Quarry(None),
            build,
        }
    }

    fn try_enter(&mut self, level: &str) -> Result<Arrival, CampaignError> {
        let (Game { scene, world, .. }, context) =
            (&mut self.game, Context::new().with_mut(&mut self.quarry));
        self.campaign.enter(world, level, &context, |world| {
            (self.build)(scene, level, world)
        })
    }

    fn enter(&mut self, level: &str) -> Arrival {
        self.try_enter(level).unwrap()
    }

    fn leave(&mut self, level: &str) {
        self.campaign
            .leave(
                &mut self.game.world,
                level,
                &Context::new().with_mut(&mut self.quarry),
            )
            .unwrap();
    }

    fn go(&mut self, level: &str) -> Arrival {
        self.campaign
            .loaded()
            .to_vec()
            .iter()
            .for_each(|level| self.leave(level));
        self.enter(level)
    }

    fn save(&mut self) -> Vec<u8> {
        self.campaign
            .save(&mut self.game.world, &Context::new().with(&self.quarry))
            .unwrap()
            .to_bytes()
            .unwrap()
    }

    fn try_load(&mut self, bytes: &[u8]) -> Result<(), CampaignError> {
        let (archive, context) = (
            Archive::open(bytes)?,
            Context::new().with_mut(&mut self.quarry),
        );
        self.campaign = Campaign::load(
            &self.game.registry,
            &mut self.game.world,
            &archive,
            &context,
        )?
        .0;
        Ok(())
    }

    fn resume(&mut self, bytes: &[u8]) {
        self.try_load(bytes).unwrap();
        self.campaign
            .levels_to_resume()
            .to_vec()
            .iter()
            .for_each(|level| drop(self.enter(level)));
    }

    /// Saves, and resumes in the same world or in a new one.
    fn reload(&mut self, is_new_world: bool) {
        let bytes = self.save();
        if is_new_world {
            (self.game.world, self.quarry) = Default::default();
        }
        self.resume(&bytes);
    }

    /// Saves, and resumes in a later build of the game.
    fn patch(&mut self, registry: RegistryBuilder, build: Build) {
        let bytes = self.save();
        *self = Self::unstarted(registry, build);
        self.resume(&bytes);
    }

    fn record(&mut self) -> Frame {
        self.game
            .timeline
            .record_with(&mut self.game.world, &Context::new().with(&self.quarry))
            .unwrap()
    }

    fn try_seek(&mut self, frame: Frame) -> Result<(), Error> {
        self.game
            .timeline
            .seek_with(
                &mut self.game.world,
                frame,
                &Context::new().with_mut(&mut self.quarry),
            )
            .map(drop)
    }

    fn seek(&mut self, frame: Frame) {
        self.try_seek(frame).unwrap();
    }

    fn enlist(&mut self, entity: Entity) -> String {
        let context = Context::new().with_mut(&mut self.quarry);
        self.campaign
            .enlist(&mut self.game.world, entity, &context)
            .unwrap()
            .to_string()
    }

    fn bury(&mut self, traveller: &str) {
        let entity = self.at(traveller);
        self.campaign.bury(&mut self.game.world, entity).unwrap();
    }

    fn at(&self, path: &str) -> Entity {
        self.game
            .find(path)
            .unwrap_or_else(|| panic!("{path} is not here"))
    }

    fn give(&mut self, item: &str, holder: Option<&str>) {
        let (item, holder) = (self.at(item), holder.map(|holder| self.at(holder)));
        self.game
            .scene
            .set_parent(&mut self.game.world, item, holder)
            .unwrap();
    }

    fn aim(&mut self, holder: &str, target: Entity) {
        self.game.set(self.at(holder), Target(Some(target)));
    }

    /// The health of an entity's target, if that is here.
    fn health_aimed_at(&self, holder: Entity) -> Option<u32> {
        self.game
            .get::<Health>(self.game.get::<Target>(holder)?.0?)
            .map(|health| health.0)
    }

    /// The paths in the world, which must all differ.
    fn paths(&self) -> Vec<String> {
        let paths = self
            .game
            .world
            .iter()
            .filter_map(|it| self.game.scene.path(&self.game.world, it.entity()));
        let mut paths: Vec<String> = paths.map(|path| path.to_string()).collect();
        paths.sort();
        assert!(
            paths.windows(2).all(|pair| pair[0] != pair[1]),
            "a path is there twice: {paths:#?}"
        );
        paths
    }

    fn with_health(&self, health: u32) -> Vec<Entity> {
        let mut query = self.game.world.query::<(Entity, &Health)>();
        query
            .iter()
            .filter(|(_, theirs)| theirs.0 == health)
            .map(|(entity, _)| entity)
            .collect()
    }

    fn whereabouts(&self, of: &str) -> Option<Whereabouts> {
        let roster = self.campaign.roster(&self.game.world).unwrap();
        roster
            .into_iter()
            .find(|member| member.path == path(of))
            .map(|member| member.whereabouts)
    }

    fn recorded<T: hecs::Component + Copy>(&self, of: &str) -> T {
        self.campaign
            .inspect(&self.game.world, &path(of), &Context::new(), |it| {
                *it.get::<&T>().unwrap()
            })
            .unwrap()
    }

    fn recorded_health(&self, of: &str) -> u32 {
        self.recorded::<Health>(of).0
    }
}
