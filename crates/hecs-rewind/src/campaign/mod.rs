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
//!
//! let arrival = campaign.travel(&mut world, "Cave", &context, |_| Ok(()))?;
//! assert_eq!(scene.path(&world, arrival.travellers[0]), Some(hero));
//!
//! campaign.travel(&mut world, "Village", &context, village)?;
//! assert_eq!(scene.find(&world, &coin), None);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod absent;
mod arrangement;
mod bookkeeping;
mod census;
mod enter;
mod error;
mod history;
mod leave;
mod levels;
mod links;
mod moves;
mod open;
mod parked;
mod party;
mod recording;
mod records;
mod resume;
mod roster;
mod run;
mod scratch;
mod stored;
mod transfer;
mod world;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use ahash::AHashSet;
use hecs_rewind_format::{Label, Limits, Path, PathMemo};

pub use enter::Arrival;
pub use error::CampaignError;
pub use resume::{Resumed, RunReport};
pub use roster::{Member, Whereabouts};

use self::arrangement::Resumption;
use self::open::OwnPart;
use self::stored::SavedPart;
use self::transfer::Transfer;
pub use crate::identity::Traveller;
use crate::identity::{Era, LevelTag, Root};
use crate::save::LevelCopies;
use crate::{Registry, Scene};

/// One run of a game: its travellers, and the state of each level that it has been to.
///
/// Levels are loaded into the game's one world, several at once if need be. Travellers come with the first and go with
/// the last. Entering or leaving a level ends the history of any [`Timeline`](crate::Timeline) on that world.
pub struct Campaign {
    registry: Registry,
    scene: Scene,
    levels: BTreeMap<String, LevelState>,
    /// In the order of entering.
    loaded: Vec<String>,
    /// The levels that were loaded when this run was saved, and have not been entered since.
    to_resume: Vec<String>,
    /// Between levels, the roster. While one is loaded the roster is in the world, and these are the earlier dead.
    records: Vec<Record>,
    transfers: Vec<Transfer>,
    level_copies: LevelCopies,
    resumption: Option<Resumption>,
    /// Set if the run was opened, and what belongs to no level has not been loaded.
    own_part: Option<OwnPart>,
    /// The world's root as the last change left it. It is put back if the game clears the world between levels.
    root: Root,
    era: Era,
    limits: Limits,
    /// Counts the changes to levels that are away, which no frame shows.
    revision: u64,
    /// Set while a game's own code runs on a half-changed run.
    is_torn: bool,
}

#[derive(Clone)]
enum LevelState {
    /// It will be as it is built.
    Fresh,
    Away(SavedPart),
    Loaded(Arc<LoadedLevel>),
}

struct LoadedLevel {
    /// It holds the baseline.
    root: Root,
    /// It marks the level's objects.
    tag: LevelTag,
    /// The handles that hecs gave out while the level was built, in order.
    built_with: Vec<u64>,
}

#[derive(Clone)]
struct Record {
    path: Path,
    /// The traveller, and if it is alive what it carries.
    stored: SavedPart,
    is_dead: bool,
}

type CampaignResult<T> = Result<T, CampaignError>;

/// What all paths of a level start with.
fn base_of(level: &str) -> Path {
    Path::from_parts(
        None,
        Label {
            generated: false,
            text: level.into(),
        },
        0,
    )
}

/// Finds the first step of each path.
#[derive(Default)]
struct Tops(PathMemo<Path>);

impl Tops {
    fn of(&mut self, path: &Path) -> Path {
        self.0.get(path, |path, top| top.unwrap_or(path).clone())
    }
}

/// These paths and their ancestors, each once.
fn all_steps<'a>(paths: impl IntoIterator<Item = &'a Path>) -> AHashSet<&'a Path> {
    let mut steps = AHashSet::new();
    paths
        .into_iter()
        .for_each(|path| _ = path.ancestors().all(|step| steps.insert(step)));
    steps
}

/// A label that no name can equal.
fn generated(text: &str) -> Label {
    Label {
        generated: true,
        text: text.into(),
    }
}

impl Campaign {
    /// A run that has been nowhere. It needs a world that no other run has used, or one that was cleared since.
    pub fn new(registry: &Registry) -> Self {
        Self {
            registry: registry.clone(),
            scene: Scene::new(registry),
            levels: BTreeMap::new(),
            loaded: Vec::new(),
            to_resume: Vec::new(),
            records: Vec::new(),
            transfers: Vec::new(),
            level_copies: LevelCopies::default(),
            resumption: None,
            own_part: None,
            root: Root::new(),
            era: Era::default(),
            limits: Limits::default(),
            revision: 0,
            is_torn: false,
        }
    }

    /// A copy to plan a change on. It shares all bytes, and has neither the doubles nor a resumption.
    fn fork(&self) -> Self {
        Self {
            levels: self.levels.clone(),
            loaded: self.loaded.clone(),
            to_resume: self.to_resume.clone(),
            records: self.records.clone(),
            transfers: self.transfers.clone(),
            own_part: self.own_part.clone(),
            root: self.root.clone(),
            era: self.era.clone(),
            limits: self.limits,
            ..Self::new(&self.registry)
        }
    }

    /// Sets the limits that the run's save, and each level and traveller within it, is written and read under. A run
    /// that was opened or loaded starts with those of its archive.
    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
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
