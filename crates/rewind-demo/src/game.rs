use hecs::{Entity, World};
use hecs_rewind::{Archive, Capacity, Changes, Context, Error, Frame, Registry, Report, Scene, Timeline};

use crate::{Arrow, Chest, Coin, Crate, Dice, Enemy, Health, Hero, Item, Level, Look, Position, Purse, prefabs};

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
        .ignore::<Look>()
        .resource::<Dice>("dice")
        .resource::<Purse>("purse");
    prefabs::register(builder).build().expect("the names are distinct")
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
}

impl Game {
    /// A minute at sixty frames a second.
    pub const HISTORY: usize = 3600;

    /// Builds the level and records it as frame 0.
    ///
    /// # Errors
    /// Only if a prefab is missing from the registry.
    pub fn new(level: Level) -> Result<Self, Error> {
        let registry = registry();
        let (scene, mut world) = (Scene::new(&registry), World::new());
        level.build(&scene, &mut world)?;
        let timeline = Timeline::new(&registry, Capacity::frames(Self::HISTORY));
        let mut game = Self { world, scene, timeline, level, dice: Dice(1), purse: Purse(0) };
        game.record()?;
        Ok(game)
    }

    /// Lends the timeline, the world and the state outside the world to one call.
    pub fn with_timeline<R>(&mut self, call: impl FnOnce(&mut Timeline, &mut World, &Context<'_>) -> R) -> R {
        call(&mut self.timeline, &mut self.world, &Context::new().with_mut(&mut self.dice).with_mut(&mut self.purse))
    }

    /// Records the next frame.
    ///
    /// # Errors
    /// Only if a registered resource is not lent.
    pub fn record(&mut self) -> Result<Frame, Error> {
        self.with_timeline(|timeline, world, context| timeline.record_with(world, context))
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
        type Role<'a> = (Option<&'a Hero>, Option<&'a Enemy>, Option<&'a Arrow>, Option<&'a Coin>);
        type Tags<'a> = (Option<&'a Crate>, Option<&'a Chest>, Option<&'a Item>);
        let mut query = self.world.query::<(Entity, Body<'_>, Role<'_>, Tags<'_>)>();
        let objects = query.iter().map(|values| {
            let (path, parent) = (self.scene.path(&self.world, values.0), self.scene.parent(&self.world, values.0));
            format!("{path:?} under {parent:?}: {values:?}")
        });
        objects.chain([format!("{:?} {:?}", self.dice, self.purse)]).collect()
    }
}
