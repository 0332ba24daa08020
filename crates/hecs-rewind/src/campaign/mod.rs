//! Characters that travel between levels, and levels that remember.
//!
//! ```
//! use hecs_rewind::campaign::{Campaign, Traveller};
//! use hecs_rewind::{BoxError, Context, Registry, Scene};
//!
//! let registry = Registry::builder().component::<u32>("health").build()?;
//! let (scene, mut world, context) = (Scene::new(&registry), hecs::World::new(), Context::new());
//! let village = |world: &mut hecs::World| {
//!     scene.spawn(world, None, "Hero", (Traveller, 100_u32))?;
//!     scene.spawn(world, None, "Coin", ())?;
//!     Ok::<(), BoxError>(())
//! };
//! let (hero, coin) = ("/0.Village/0.Hero".parse()?, "/0.Village/0.Coin".parse()?);
//!
//! let mut campaign = Campaign::new(&registry);
//! campaign.enter(&mut world, "Village", &context, village)?;
//! world.despawn(scene.find(&world, &coin).unwrap())?;
//! campaign.leave(&mut world, "Village", &context)?;
//!
//! let arrival = campaign.enter(&mut world, "Cave", &context, |_| Ok(()))?;
//! assert_eq!(scene.path(&world, arrival.travellers[0]), Some(hero));
//! campaign.leave(&mut world, "Cave", &context)?;
//!
//! campaign.enter(&mut world, "Village", &context, village)?;
//! assert_eq!(scene.find(&world, &coin), None);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod enter;
mod leave;
mod links;
mod roster;
mod run;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use hecs::{Entity, World};
use hecs_rewind_format::{Escaped, Label, Path};

pub use enter::Arrival;
pub use roster::{Member, Whereabouts};

pub use crate::identity::Traveller;
use crate::identity::{Resident, Root};
use crate::scene::ensure_root;
use crate::{BoxError, Error, Registry, Scene, Timeless, frame};

/// One run of a game: its travellers, and the state of each level that it has been to.
///
/// Levels are loaded into the game's one world, several at once if need be. Travellers come with the first and go with
/// the last. Entering or leaving a level ends the history of any [`Timeline`](crate::Timeline) on that world.
pub struct Campaign {
    registry: Registry,
    scene: Scene,
    levels: BTreeMap<String, LevelState>,
    /// The loaded levels. The last is the active one.
    loaded: Vec<String>,
    /// The levels that were loaded when this run was saved, and have not been entered since.
    interrupted: Vec<String>,
    records: Vec<Record>,
    /// The world's root as the last change left it. It is put back if the game clears the world between levels.
    root: Root,
}

/// Objects as bytes, which are not decoded until they are wanted.
#[derive(Clone)]
struct Stored {
    bytes: Arc<[u8]>,
    /// The objects here that some level built and that have left it.
    guests: Arc<[Path]>,
}

enum LevelState {
    /// It will be as it is built.
    Fresh,
    Away(Stored),
    /// The root holds its baseline. The tag marks its objects.
    Loaded {
        root: Box<Root>,
        tag: Resident,
    },
}

#[derive(Clone)]
struct Record {
    path: Path,
    stored: Stored,
    state: RecordState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum RecordState {
    Resting,
    /// It was sent into the world, where a rewind can undo its death, or its joining. So the world has the last word.
    Out,
    Dead,
}

/// Why a campaign could not do something. The campaign and the world are as they were.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CampaignError {
    /// The world is not the one that the loaded levels are in.
    #[error("the world was cleared or replaced while level `{}` was loaded; call `Campaign::leave` first", Escaped(.0))]
    WorldCleared(String),
    /// The level is loaded, and must not be.
    #[error("level `{}` is loaded; leave it first", Escaped(.0))]
    Loaded(String),
    /// The level is not loaded, and must be.
    #[error("level `{}` is not loaded", Escaped(.0))]
    NotLoaded(String),
    /// The function that builds the level failed.
    #[error("level `{}` could not be built: {}", Escaped(.0), .1)]
    Build(String, BoxError),
    /// The roster has no such traveller.
    #[error("{0} is not in the roster")]
    NoSuchTraveller(Path),
    /// The traveller is in the world, so its record is not the truth.
    #[error("{0} is in a level; change its entity instead of its record")]
    NotResting(Path),
    /// The save was not made by [`Campaign::save`].
    #[error("this save holds no run; load it with `Registry::load`")]
    NotARun,
    /// Saving or loading failed.
    #[error(transparent)]
    Other(#[from] Error),
}

type Done<T> = Result<T, CampaignError>;

/// What all paths of a level start with.
fn base_of(level: &str) -> Path {
    Path::from_parts(None, Label { generated: false, text: level.into() }, 0)
}

impl Campaign {
    /// A run that has been nowhere.
    pub fn new(registry: &Registry) -> Self {
        let (levels, loaded, interrupted, records) = Default::default();
        Self {
            registry: registry.clone(),
            scene: Scene::new(registry),
            levels,
            loaded,
            interrupted,
            records,
            root: Root::new(),
        }
    }

    /// The names of the levels that the run has been to.
    pub fn levels(&self) -> impl Iterator<Item = &str> {
        self.levels.keys().map(String::as_str)
    }

    /// The names of the loaded levels. The last is the [active](Self::set_active) one.
    pub fn loaded(&self) -> &[String] {
        &self.loaded
    }

    /// Chooses the level that gets new objects from now on, such as arrows and dropped loot. Otherwise it is the one
    /// that was entered last.
    ///
    /// # Errors
    /// [`CampaignError::NotLoaded`].
    pub fn set_active(&mut self, world: &mut World, level: &str) -> Result<(), CampaignError> {
        self.tag(level)?;
        if self.loaded.last().is_some_and(|active| active != level) {
            self.settle(world);
            self.loaded.sort_by_key(|name| name == level);
        }
        Ok(())
    }

    /// Gives the active level the objects that have no level yet, before another becomes active.
    fn settle(&self, world: &mut World) {
        let tags: Vec<Resident> = self.loaded.iter().filter_map(|level| self.tag(level).ok()).collect();
        let Some(&active) = tags.last() else { return };
        type Exempt<'a> = hecs::Or<hecs::Or<&'a Root, &'a Timeless>, &'a Traveller>;
        let mut query = world.query::<(Entity, Option<&Resident>)>().without::<Exempt<'_>>();
        let untagged = query.iter().filter(|(_, tag)| !tag.is_some_and(|tag| tags.contains(tag)));
        let loose: Vec<Entity> =
            untagged.map(|(it, _)| it).filter(|&it| self.scene.parent(world, it).is_none()).collect();
        drop(query);
        loose.into_iter().for_each(|entity| _ = world.insert_one(entity, active));
    }

    /// Makes an object that has no parent, and all below it, belong to a loaded level. Call it for an object that
    /// crosses from one to another while both are loaded.
    ///
    /// # Errors
    /// [`CampaignError::NotLoaded`], or [`Error::NoSuchEntity`].
    pub fn assign(&self, world: &mut World, entity: Entity, level: &str) -> Result<(), CampaignError> {
        Ok(world.insert_one(entity, self.tag(level)?).map_err(|_| Error::NoSuchEntity(entity))?)
    }

    /// Drops what the player did in a level, so that it is as built when next entered. Objects that were carried out of
    /// it, and still exist, are not built again.
    ///
    /// # Errors
    /// [`CampaignError::Loaded`].
    pub fn reset(&mut self, level: &str) -> Result<(), CampaignError> {
        self.check_away(level)?;
        self.levels.entry(level.to_owned()).and_modify(|state| *state = LevelState::Fresh);
        Ok(())
    }

    /// Like [`reset`](Self::reset), and takes the level off the list of [`levels`](Self::levels).
    ///
    /// # Errors
    /// [`CampaignError::Loaded`].
    pub fn forget(&mut self, level: &str) -> Result<(), CampaignError> {
        self.check_away(level)?;
        self.levels.remove(level);
        self.interrupted.retain(|name| name != level);
        Ok(())
    }

    fn check_away(&self, level: &str) -> Done<()> {
        self.tag(level).map_or(Ok(()), |_| Err(CampaignError::Loaded(level.to_owned())))
    }

    fn tag(&self, level: &str) -> Done<Resident> {
        match self.levels.get(level) {
            Some(LevelState::Loaded { tag, .. }) => Ok(*tag),
            _ => Err(CampaignError::NotLoaded(level.to_owned())),
        }
    }

    /// Without this, a cleared world would look like the death of every traveller and the ruin of every level.
    fn check_world(&self, world: &World) -> Done<()> {
        let is_ours = Root::of(world).is_some_and(|root| root.era == self.root.era);
        self.loaded.last().filter(|_| !is_ours).map_or(Ok(()), |level| Err(CampaignError::WorldCleared(level.clone())))
    }

    /// Checks the world, and gives it the run's root if it has lost that between levels.
    fn prepare(&self, world: &mut World) -> Done<Entity> {
        self.check_world(world)?;
        world.flush();
        let entity = ensure_root(world);
        let root = world.query_one_mut::<&mut Root>(entity).expect("it was just found");
        if root.era != self.root.era {
            self.root.counters.iter().for_each(|(label, next)| root.counters.raise(label, next));
            let Root { remembered, last_tombstone, leftovers, era, .. } = self.root.clone();
            (root.remembered, root.last_tombstone, root.leftovers, root.era, root.party) =
                (remembered, last_tombstone, leftovers, era, None);
        }
        Ok(entity)
    }

    /// Marks the world as being past a change that no seek may cross.
    fn begin_era(&mut self, world: &mut World, root: Entity) {
        if let Ok(root) = world.query_one_mut::<&mut Root>(root) {
            root.era = Some(frame::unique());
            self.root = root.clone();
        }
    }
}

impl fmt::Debug for Campaign {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Campaign")
            .field("levels", &self.levels.keys())
            .field("loaded", &self.loaded)
            .finish_non_exhaustive()
    }
}
