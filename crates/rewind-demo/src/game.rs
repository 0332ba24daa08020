//! One room of the game: its registry, its world and its timeline.

use std::f32::consts::TAU;
use std::time::{Duration, Instant};

use glam::Vec2;
use hecs::{Entity, World};
use hecs_rewind::recording::FlightRecorder;
use hecs_rewind::{
    Archive, Capacity, Changes, Context, Error, Frame, Name, Registry, Report, Scene, Timeline,
};

use crate::{
    Arrow, Chest, Coin, Crate, Dice, Enemy, Health, Hero, Input, Item, Level, Lever, Look, Mark,
    Mote, Position, Purse, prefabs,
};

/// Everything that the game records and saves.
pub fn registry() -> Registry {
    let builder = Registry::builder()
        .component::<Position>("position")
        .component::<Health>("health")
        .component::<Hero>("hero")
        .component::<Enemy>("enemy")
        .component::<Arrow>("arrow")
        .component::<Crate>("crate")
        .component::<Chest>("chest")
        .component::<Item>("item")
        .component::<Coin>("coin")
        .component::<Lever>("lever")
        .component::<Mote>("mote")
        .ignore::<Look>()
        .resource::<Dice>("dice")
        .resource::<Purse>("purse");
    prefabs::register(builder)
        .build()
        .expect("the names are distinct")
}

/// One play of one level.
pub struct Game {
    /// An ordinary hecs world.
    pub world: World,
    /// Its names and paths.
    pub scene: Scene,
    /// Its past.
    pub timeline: Timeline,
    /// The level that was built.
    pub level: Level,
    /// The random generator.
    pub dice: Dice,
    /// The squad's gold.
    pub purse: Purse,
    /// How long the last record took.
    pub record_time: Duration,
}

impl Game {
    /// A minute at sixty frames a second.
    pub const HISTORY: usize = 3600;

    /// Only a stress test comes near this.
    const MEMORY: usize = 1 << 30;

    /// An empty world in which `level` is yet to be built.
    pub(crate) fn empty(registry: &Registry, level: Level) -> Self {
        Self {
            world: World::new(),
            scene: Scene::new(registry),
            timeline: Timeline::new(
                registry,
                Capacity::frames(Self::HISTORY).and_bytes(Self::MEMORY),
            ),
            level,
            dice: Dice(1),
            purse: Purse(0),
            record_time: Duration::ZERO,
        }
    }

    /// Builds the level and records it as frame 0.
    ///
    /// # Errors
    /// Only if a prefab is missing from the registry.
    pub fn new(level: Level) -> Result<Self, Error> {
        let mut game = Self::empty(&registry(), level);
        game.level.build(&game.scene, &mut game.world)?;
        game.record()?;
        Ok(game)
    }

    /// Lends the timeline, the world and the state outside the world to one call.
    pub fn with_timeline<R>(
        &mut self,
        call: impl FnOnce(&mut Timeline, &mut World, &Context<'_>) -> R,
    ) -> R {
        call(
            &mut self.timeline,
            &mut self.world,
            &Context::new()
                .with_mut(&mut self.dice)
                .with_mut(&mut self.purse),
        )
    }

    /// Plays a frame and records it, with what happened in it.
    ///
    /// # Errors
    /// Only if the registry lacks a prefab, or has a resource that is not lent.
    pub fn play(&mut self, inputs: &[Input]) -> Result<(), Error> {
        self.advance_with_events(inputs)?;
        self.record().map(drop)
    }

    pub(crate) fn advance_with_events(&mut self, inputs: &[Input]) -> Result<(), Error> {
        for mark in self.advance(inputs)? {
            self.timeline.emit(mark);
        }
        Ok(())
    }

    /// The hero who died in the current frame, and where.
    pub fn fallen(&self) -> Option<(String, Vec2)> {
        let now = self.timeline.current()?.number();
        self.timeline
            .events()
            .of::<Mark>()
            .find_map(|(number, mark)| match mark {
                Mark::Death(name, at) if number == now => Some((name.clone(), *at)),
                _ => None,
            })
    }

    /// An object's name, which is empty if it has none.
    pub fn name(&self, entity: Entity) -> String {
        self.world
            .get::<&Name>(entity)
            .map(|name| str::to_owned(&name))
            .unwrap_or_default()
    }

    /// Fills the room with motes, in a spiral that comes apart as they drift.
    pub fn add_motes(&mut self, count: u32) {
        let (centre, dice) = (self.level.size() / 2.0, &mut self.dice);
        let motes = (0..count).map(|number| {
            let (radius, mut chance) = ((number as f32 / count as f32).sqrt(), || {
                dice.roll(10_000) as f32 / 10_000.0
            });
            let angle = TAU * ((number % 5) as f32 + 0.4 * chance()) / 5.0 + 6.0 * radius;
            let velocity = Vec2::from_angle(TAU * chance()) * 0.02 * chance().sqrt();
            (Mote {
                at: centre + Vec2::from_angle(angle) * radius * centre,
                velocity,
            },)
        });
        self.world.spawn_batch(motes).for_each(drop);
    }

    /// Records the next frame.
    ///
    /// # Errors
    /// Only if a registered resource is not lent.
    pub fn record(&mut self) -> Result<Frame, Error> {
        let start = Instant::now();
        let frame =
            self.with_timeline(|timeline, world, context| timeline.record_with(world, context));
        self.record_time = start.elapsed();
        frame
    }

    /// Writes all further frames to a recording, the first with this mark.
    pub fn record_to(&mut self, recorder: &FlightRecorder, mark: &str) {
        recorder.mark(mark);
        self.timeline.stream_to(recorder);
    }

    /// Goes to a recorded frame.
    ///
    /// # Errors
    /// If the frame is no longer kept.
    pub fn seek(&mut self, frame: Frame) -> Result<Changes, Error> {
        self.with_timeline(|timeline, world, context| timeline.seek_with(world, frame, context))
    }

    /// Lays a save over the level.
    ///
    /// # Errors
    /// If the bytes are not a whole save of this game.
    pub fn load(&mut self, bytes: &[u8]) -> Result<Report, Error> {
        let archive = Archive::open(bytes)?;
        self.with_timeline(|timeline, world, context| timeline.load_with(world, &archive, context))
    }

    /// The whole state as text, read from the world in query order, for comparing two games.
    pub fn describe(&self) -> Vec<String> {
        type Body<'a> = (Option<&'a Position>, Option<&'a Health>, Option<&'a Look>);
        type Role<'a> = (
            Option<&'a Hero>,
            Option<&'a Enemy>,
            Option<&'a Arrow>,
            Option<&'a Coin>,
        );
        type Tags<'a> = (Option<&'a Crate>, Option<&'a Chest>, Option<&'a Item>);
        let mut query = self.world.query::<(Entity, Body<'_>, Role<'_>, Tags<'_>)>();
        let objects = query.iter().map(|values| {
            let (path, parent) = (
                self.scene.path(&self.world, values.0),
                self.scene.parent(&self.world, values.0),
            );
            format!("{path:?} under {parent:?}: {values:?}")
        });
        objects
            .chain([format!("{:?} {:?}", self.dice, self.purse)])
            .collect()
    }
}
