//! A run through the chambers, on a campaign: doors, saving and resuming.

use std::time::{Duration, Instant};

use glam::Vec2;
use hecs::{Entity, World};
use hecs_rewind::campaign::{Arrival, Campaign, CampaignError, Traveller, Whereabouts};
use hecs_rewind::{Archive, BoxError, Context, Error, Frame, Path, Save, Scene};
use serde::{Deserialize, Serialize};

use crate::{Enemy, Game, Health, Hero, Input, Level, Position, registry};

/// A save holds ten seconds to rewind through. A stress test's holds fewer, so that all its frames have at most so many objects.
const SAVED_FRAMES: usize = 600;
const SAVED_OBJECTS: usize = 200_000;

/// A run through chambers that lie in a row.
pub struct Journey {
    /// The chamber that the squad is in.
    pub game: Game,
    /// The squad's roster and the other chambers.
    pub campaign: Campaign,
    /// How long the run has been played, rewinds included.
    pub play_time: Duration,
    chambers: Vec<Level>,
    here: usize,
}

/// A way out of a chamber.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Door {
    /// To the chamber before.
    Entrance,
    /// To the next.
    Exit,
}

/// What the slot menu says of a run. It is stored in the save's header.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    /// Where the squad is.
    pub chamber: String,
    /// Each hero's name and health, which is 0 for the dead.
    pub squad: Vec<(String, u32)>,
}

/// Builds a chamber, whose heroes join the squad.
fn build(level: &Level, scene: &Scene, world: &mut World) -> Result<(), BoxError> {
    level.fill(scene, world, None)?;
    let heroes = world.query_mut::<Entity>().with::<&Hero>();
    for hero in Vec::from_iter(heroes) {
        world.insert_one(hero, Traveller)?;
    }
    Ok(())
}

impl Journey {
    /// Starts in the first of the chambers.
    ///
    /// # Errors
    /// Only if a prefab is missing from the registry.
    pub fn new(chambers: Vec<Level>) -> Result<Self, CampaignError> {
        let registry = registry();
        let (game, campaign) = (
            Game::empty(&registry, chambers[0].clone()),
            Campaign::new(&registry),
        );
        let mut journey = Self {
            game,
            campaign,
            play_time: Duration::ZERO,
            chambers,
            here: 0,
        };
        journey.game.timeline.keep_branches(true);
        journey.travel(0)?;
        journey.game.record()?;
        Ok(journey)
    }

    /// Resumes a saved run where it was, with its last seconds, and gives the paths of the objects that were respawned.
    ///
    /// # Errors
    /// If the save is not a whole run through these chambers.
    pub fn resume(chambers: Vec<Level>, save: &Archive<'_>) -> Result<(Self, Vec<Path>), BoxError> {
        let registry = registry();
        let mut game = Game::empty(&registry, chambers[0].clone());
        let find = |name: &str| {
            let here = chambers.iter().position(|level| level.name() == name);
            here.ok_or_else(|| format!("this game has no such chamber as {name:?}"))
        };
        let scene = game.scene.clone();
        let build = |name: &str, world: &mut World| build(&chambers[find(name)?], &scene, world);
        let (campaign, mut resumed) = match game.with_timeline(|timeline, world, context| {
            Campaign::resume_history(timeline, world, save, context, build)
        }) {
            Err(CampaignError::NotARun) => {
                return Err("it holds a single room, and not a run of this game".into());
            }
            resumed => resumed?,
        };
        let (name, arrival) = resumed
            .arrivals
            .pop()
            .ok_or("the run was saved between chambers")?;
        let here = find(&name)?;
        game.level = chambers[here].clone();
        game.timeline.keep_branches(true);
        let journey = Self {
            game,
            campaign,
            play_time: save.header().play_time,
            chambers,
            here,
        };
        let respawned = arrival
            .report
            .into_iter()
            .chain(arrival.traveller_reports)
            .flat_map(|report| report.respawned);
        Ok((journey, respawned.map(|entry| entry.path).collect()))
    }

    /// The chamber behind a door, if there is one.
    fn behind(&self, door: Door) -> Option<usize> {
        match door {
            Door::Entrance => self.here.checked_sub(1),
            Door::Exit => Some(self.here + 1).filter(|&next| next < self.chambers.len()),
        }
    }

    /// The doors that lead somewhere: where each is, and the name of the chamber behind it.
    pub fn doors(&self) -> impl Iterator<Item = (Door, Vec2, &str)> {
        let doors = [Door::Entrance, Door::Exit]
            .into_iter()
            .zip(self.game.level.doors());
        doors.filter_map(|(door, at)| Some((door, at?, self.chambers[self.behind(door)?].name())))
    }

    /// The open door that a hero stands in.
    pub fn door_at(&self, hero: Vec2) -> Option<Door> {
        let door = self.doors().find(|(_, at, _)| at.distance(hero) < 1.3)?.0;
        (door == Door::Entrance || self.game.is_exit_open()).then_some(door)
    }

    /// Whether the squad is in the last chamber, and no enemy is.
    pub fn is_won(&self) -> bool {
        self.behind(Door::Exit).is_none() && self.game.world.query::<&Enemy>().iter().len() == 0
    }

    /// Takes the squad through a door.
    ///
    /// # Errors
    /// If what the run remembers of the chamber cannot be loaded. The squad then stays where it was.
    pub fn go(&mut self, door: Door) -> Result<(), CampaignError> {
        let Some(next) = self.behind(door) else {
            return Ok(());
        };
        let arrival = self.travel(next)?;
        // The squad comes in by the opposite door.
        let door = usize::from(door == Door::Entrance);
        let size = self.game.level.size();
        let inside = self.game.level.doors()[door]
            .unwrap_or_default()
            .move_towards(size / 2.0, 2.0);
        for (row, hero) in arrival.travellers.into_iter().enumerate() {
            _ = self.game.world.insert_one(
                hero,
                Position((inside + Vec2::Y * 1.4 * row as f32).min(size)),
            );
        }
        self.record()?;
        Ok(())
    }

    /// Like [`Game::play`], such that the run can be resumed from this frame of a recording.
    ///
    /// # Errors
    /// As for [`Game::play`].
    pub fn play(&mut self, inputs: &[Input]) -> Result<(), Error> {
        self.game.advance_with_events(inputs)?;
        self.record().map(drop)
    }

    /// Records the next frame.
    ///
    /// # Errors
    /// As for [`Game::record`].
    pub fn record(&mut self) -> Result<Frame, Error> {
        let start = Instant::now();
        let frame = self.game.with_timeline(|timeline, world, context| {
            self.campaign.record(world, timeline, context)
        });
        self.game.record_time = start.elapsed();
        frame
    }

    fn travel(&mut self, chamber: usize) -> Result<Arrival, CampaignError> {
        let (
            level,
            Game {
                world,
                scene,
                dice,
                purse,
                ..
            },
        ) = (&self.chambers[chamber], &mut self.game);
        let arrival = self.campaign.travel(
            world,
            level.name(),
            &Context::new().with_mut(dice).with_mut(purse),
            |world| build(level, scene, world),
        )?;
        (self.game.level, self.here) = (level.clone(), chamber);
        Ok(arrival)
    }

    /// Each member's name, and its entity unless it is dead.
    ///
    /// # Errors
    /// Only if the world was cleared.
    pub fn squad(&self) -> Result<Vec<(String, Option<Entity>)>, CampaignError> {
        let members = self
            .campaign
            .roster(&self.game.world)?
            .into_iter()
            .map(|member| {
                let entity = if let Whereabouts::Present(entity) = member.whereabouts {
                    Some(entity)
                } else {
                    None
                };
                (member.path.name().unwrap_or_default().to_owned(), entity)
            });
        Ok(members.collect())
    }

    /// The whole run and its last seconds, with a header for the slot menu.
    ///
    /// # Errors
    /// Only if a registered resource is not lent.
    pub fn save(&mut self) -> Result<Save, CampaignError> {
        let frames = SAVED_FRAMES.min(SAVED_OBJECTS / self.game.world.len().max(1) as usize);
        let mut save = self.game.with_timeline(|timeline, world, context| {
            self.campaign.save_history(world, timeline, frames, context)
        })?;
        let health = |hero: Option<Entity>| Some(self.game.world.get::<&Health>(hero?).ok()?.0);
        let squad = self
            .squad()?
            .into_iter()
            .map(|(name, hero)| (name, health(hero).unwrap_or(0)))
            .collect();
        save.header.set_details(&Summary {
            chamber: self.game.level.name().to_owned(),
            squad,
        })?;
        (save.header.game_version, save.header.play_time) =
            (env!("CARGO_PKG_VERSION").to_owned(), self.play_time);
        Ok(save)
    }
}
