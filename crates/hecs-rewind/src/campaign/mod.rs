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
//!
//! A campaign reads and changes the game's world. It runs the game's level builders, prefabs, hooks, providers and
//! serde code. It does no I/O: it gives a [`Save`](crate::Save), and takes an [`Archive`](crate::Archive).

// This module builds on `save`, `scene` and `timeline`, and also uses `snapshot`, `registry`, `identity`, `allocator`
// and `column`. None of those imports it. It hears of spawns, despawns and records as the `Observer` on the root.
//
// Its words:
// - A *run* is one playthrough, which is what a `Campaign` holds.
// - A *part* is one level, traveller or transfer of a run, kept as a save of its own. See `saved_part`.
// - The run's *own save* holds the rest: the resources, the providers and the objects of no level.
// - A *record* is a traveller's part.
// - A *transition* takes objects into or out of the world, and ends its history. It is first prepared, which can fail
//   and changes nothing that the game can see. It is then committed, which cannot fail. See `enter` and `leave`.
// - A *tombstone* is a handle that is never live. A reference holds one while its target is away. See `links`.
// - A *level copy* is what a level builds in place of an object that has left it. See `save::LevelCopies`.

mod absent;
mod arrangement;
mod bookkeeping;
mod dry_run;
mod enter;
mod error;
mod history;
mod leave;
mod levels;
mod links;
mod live_roster;
mod moves;
mod open;
mod parked;
mod partition;
mod paths;
mod recording;
mod records;
mod resume;
mod roster;
mod save;
mod saved_part;
mod scratch;
mod transfer;
mod world;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use hecs_rewind_format::{Limits, Path};

pub use dry_run::RunReport;
pub use enter::Arrival;
pub use error::CampaignError;
pub use resume::Resumed;
pub use roster::{Member, Whereabouts};

use self::arrangement::Resumption;
use self::open::OwnSave;
use self::saved_part::SavedPart;
use self::transfer::Transfer;
pub use crate::identity::Traveller;
use crate::identity::{Era, LevelTag, Root};
use crate::save::LevelCopies;
use crate::scene::Level;
use crate::{Registry, Scene};

/// One run of a game: its travellers, and the state of each level that it has been to.
///
/// Levels are loaded into the game's one world, several at once if need be. Travellers come with the first and go with
/// the last. Entering or leaving a level ends the history of any [`Timeline`](crate::Timeline) on that world.
///
/// The example of the [module](crate::campaign) shows one.
pub struct Campaign {
    registry: Registry,
    scene: Scene,
    /// Every level that the run has been to, by name.
    levels: BTreeMap<String, LevelState>,
    /// The names of the loaded levels, in the order of entering.
    loaded: Vec<String>,
    /// The levels that were loaded when this run was saved, and have not been entered since.
    to_resume: Vec<String>,
    /// Between levels, the whole roster. While a level is loaded, the roster is a `LiveRoster` in the world, and these
    /// are only the members who were dead before that.
    records: Vec<TravellerRecord>,
    /// Objects that a redirect has sent to a level which has not been entered since.
    transfers: Vec<Transfer>,
    level_copies: LevelCopies,
    /// Set from the reading of a saved run until the last of `to_resume` has been entered.
    resumption: Option<Resumption>,
    /// Set if the run was only opened, and its own save has not been loaded into a world.
    own_save: Option<OwnSave>,
    /// The world's root as the last transition left it. If the game clears the world between levels, the counters and
    /// the remembered references come back from here.
    root: Root,
    /// The world's root holds a mark of it, which shows that the world is this run's and is up to date.
    era: Era,
    limits: Limits,
    /// Counts the changes to levels that are away. No frame shows those, so `record` compares this to know when to save
    /// the run again.
    revision: u64,
    /// Set while a transition is being committed. If the game's code panics there it stays set, and the campaign
    /// refuses every world.
    is_in_transition: bool,
}

/// What the run has of a level that it has been to.
#[derive(Clone)]
enum LevelState {
    /// It was reset, and will be as it is built.
    Fresh,
    /// It was left, and this is its state at that time.
    Away(SavedPart),
    Loaded(Arc<LoadedLevel>),
}

/// What the campaign keeps of a level whose objects are in the world.
struct LoadedLevel {
    /// The root of the scratch world in which the level was built. It holds the baseline, and is the root of the
    /// level's part when that is saved.
    root: Root,
    /// It marks the level's objects.
    tag: LevelTag,
    /// The handles that hecs gave out while the level was built, in order. A resume builds it with the same ones.
    built_with: Vec<u64>,
}

impl LoadedLevel {
    /// What the level built, with its baseline.
    fn scene_level(&self, registry: &Registry) -> Arc<Level> {
        Level::of(registry, Some(&self.root))
    }
}

/// A member of the roster who is resting or dead.
#[derive(Clone)]
struct TravellerRecord {
    path: Path,
    /// The traveller, and if it is alive what it carries.
    part: SavedPart,
    is_dead: bool,
}

type CampaignResult<T> = Result<T, CampaignError>;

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
            own_save: None,
            root: Root::new(),
            era: Era::default(),
            limits: Limits::default(),
            revision: 0,
            is_in_transition: false,
        }
    }

    /// A copy on which to prepare a transition. It shares all saved bytes, and has neither the level copies nor a
    /// resumption.
    fn draft(&self) -> Self {
        Self {
            levels: self.levels.clone(),
            loaded: self.loaded.clone(),
            to_resume: self.to_resume.clone(),
            records: self.records.clone(),
            transfers: self.transfers.clone(),
            own_save: self.own_save.clone(),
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
