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
//! # Levels
//!
//! [`travel`](Campaign::travel) leaves every loaded level and enters another. If that fails, the travellers are still
//! where they were. To stream levels in and out, or to rest between them, call [`enter`](Campaign::enter) and
//! [`leave`](Campaign::leave) apart.
//!
//! `enter` runs the game's function to build the level afresh, and lays what the run remembers over it, by the
//! [rules of any load](crate::updates). If that fails, nothing has changed. Build into the world that the function is
//! given. All of a level's paths start with the level's name, such as `/0.Village/0.Hero`. `leave` keeps the level as
//! bytes and removes its entities.
//!
//! Several levels can be loaded at once. An object that no traveller carries belongs where its topmost parent does:
//!
//! | An object with no parent | Belongs to |
//! |---|---|
//! | That a level built, or that [`assign`](Campaign::assign) gave to one | That level |
//! | That appeared during play | The level that was active then: the one entered last, unless [`set_active`](Campaign::set_active) chose another |
//! | That existed while no level was loaded | The run. It stays in the world through every change, and is in the run's save. |
//! | That is `Timeless`, is not saved, and was not built by a level | The game. It stays, and is in no save. |
//!
//! [`reset`](Campaign::reset) drops what the player did in a level, and [`forget`](Campaign::forget) also takes it off
//! the list of levels. The level then builds everything again, except the living and dead members of the roster, the
//! objects that exist elsewhere, and what the level puts below any of those.
//!
//! # Travellers
//!
//! An object travels if it has the [`Traveller`] component, and takes all that is below it. Travellers come with the
//! first level that is entered and go with the last that is left. One whose parent did not come along has no parent.
//!
//! A traveller dies when it is despawned or given to [`bury`](Campaign::bury). The dead stay on the roster with their
//! own saved components, and without what they carried.
//!
//! | Death by | The record has |
//! |---|---|
//! | `bury` or [`Scene::despawn`] | The state at that moment |
//! | `world.despawn`, or removing the marker | The state in which it last set out or joined, since hecs gives no notice of either |
//!
//! An object that `Scene` spawns with the marker joins at once. If the game adds the marker by itself, the object joins
//! at the next `record`, save or change of levels; one that is despawned before that never joined.
//!
//! A `Timeless` traveller is given [`AlwaysSaved`](crate::AlwaysSaved), and travels like any other. No seek undoes its
//! death or gives it back its marker.
//!
//! # References
//!
//! A reference into a level that is away leads nowhere until that level returns. This holds for components, resources
//! and providers, so `enter` and `leave` need every resource and provider lent mutably. A provider that fails to give
//! its data stops a `leave`. If it fails during an `enter`, its references are linked at the next `enter`.
//!
//! An unnamed entity that something refers to gets a path such as `/3#rewind:unnamed`. When a level is left, it gets
//! that path in the world, and otherwise only in the save.
//!
//! References that no save holds, such as a timeless camera's, also follow their targets through a resume, if the
//! target has a path in both the world and the save.
//!
//! # Hooks
//!
//! `leave` runs [`before_remove`](crate::RegistryBuilder::before_remove) for each entity that goes, and `enter` runs
//! [`after_revive`](crate::RegistryBuilder::after_revive) for each traveller and respawned object. Both end with
//! [`after_restore`](crate::RegistryBuilder::after_restore). No hook sees an object that the level's function builds
//! and the run leaves out, so create physics bodies and the like after `enter`.
//!
//! # The timeline
//!
//! Entering or leaving a level ends the history, and so does [`enlist`](Campaign::enlist) between levels. A seek then
//! fails with [`Error::LevelChanged`](crate::Error::LevelChanged), and the next `record` starts anew. So a seek never
//! mixes two levels' states.
//!
//! Within a level, deaths, `enlist`, `dismiss`, `bury`, `assign` and `set_active` all rewind. `reset`, `forget` and
//! changes to a resting member's record are no part of the world, and do not rewind.
//!
//! # Clearing the world
//!
//! Between levels the world can be cleared or replaced, which destroys the objects that belong to the run. A cleared
//! world numbers its objects from 0 again, so the campaign's next call renumbers any object whose path the run has
//! used. Take a new member's path from `enlist` or [`roster`](Campaign::roster). A timeless camera that is made again
//! keeps its path.
//!
//! | The world | [`CampaignError`] | Way out |
//! |---|---|---|
//! | Was cleared with a level loaded | `WorldCleared` | Seek to a frame from before, or resume a save |
//! | Was used by another `Campaign`, or by this one before it moved on in another world | `OtherRun` | `world.clear()`, or resume a save |
//! | Had a plain load during a run, or a plain load of what was saved from a run's world | `PlainLoad` | Resume a save |
//!
//! # Saving a run
//!
//! [`Campaign::save`] gives a [`Save`](crate::Save) of the roster, every level, and the resources and providers, which
//! is where gold and other totals belong. Levels that are away are shared with the save, not decoded.
//!
//! [`Campaign::resume`] takes that save and a function that builds a level by name. The world is then as exact as after
//! a plain load, with the same handles, query order and checksums. `resume` first decodes every level and record and
//! tries the function, so a run that cannot be read leaves the world as it is, and its time grows with the whole run.
//! The function therefore runs twice for each level that was loaded, and once for each other level that built a
//! traveller with no prefab. If it fails only the second time, the world is left without that level.
//!
//! To take the steps apart, call [`Campaign::load`] and enter each of its
//! [`levels_to_resume`](Campaign::levels_to_resume) in order. That is as exact if nothing is spawned in between.
//! [`Campaign::dry_run`] gives a report for each part, and touches nothing.
//!
//! | To | Call |
//! |---|---|
//! | Read any object of any level or traveller | [`Archive::find`](crate::Archive::find), `objects` or `columns`; [`Object::level`](crate::inspect::Object::level) says where it is |
//! | List levels and members with no world, for a menu | [`Campaign::open`] |
//! | Change a run in a tool | `Campaign::open`, then `edit`, `reset` and the like, then `save` with an empty world. All else is kept as it was. |
//!
//! Do not mix plain saves with a campaign. `Registry::save` and `Timeline::save` hold only what is in the world, with
//! no roster and no other level. After a plain load of such a save, the campaign's next call answers `PlainLoad`. A
//! plain load or dry run of a run's save is refused with [`Error::IsARun`](crate::Error::IsARun).
//!
//! # Game updates
//!
//! What the player changed stays, and the rest [follows the patch](crate::updates). That holds for travellers and for
//! levels that are away too. An object that has left its level follows its prefab, with the parameters that it was made
//! with. With no prefab it follows the level that built it, the first time that level is built after a resume. So a
//! hero whose stats a level rolls needs [`keep_saved`](crate::RegistryBuilder::keep_saved).
//!
//! | Change | What happens |
//! |---|---|
//! | `redirect(from, to)` | It applies to the roster, to every level and to every record. |
//! | A redirect leads into another level, visited or not | The object arrives when that level is entered, with its state, its children and the references to it. A destroyed one stays destroyed. |
//! | A redirect matches nothing in the whole run | It is listed in `unused_redirects`. |
//! | A level is renamed | `redirect("/0.Old", "/0.New")` renames it in the run. |
//! | An object with a `Key` is renamed or moved | When its level is next entered it gets the new path, wherever it is, and references follow. |
//! | A level places a new object at the path of one that was carried out | The carried one gets a path like `/0.Cave/0#displaced.Cart`, and is listed in `conflicts`. |
//! | A traveller's prefab is discarded | It leaves the roster when the next level is entered. |
//!
//! [`retire`](crate::RegistryBuilder::retire) does not reach an object that is outside the level that built it.
//!
//! A level that was reset or forgotten has lost its own list of objects, which sets two limits if a patch changes it
//! too. Only the keys of objects that exist elsewhere are matched, so use a redirect for the rest. And a new object at
//! a carried one's path is taken for it, unless their keys or prefabs differ.

// A campaign reads and changes the game's world. It runs the game's level builders, prefabs, hooks, providers and serde
// code. It does no I/O: it gives a `Save`, and takes an `Archive`.
//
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
mod held;
mod history;
mod leave;
mod levels;
mod links;
mod live_roster;
mod moves;
mod open;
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
    /// Replaced by each change to a level that is away, which no frame shows. A run that was saved for a recording
    /// holds it weakly, and so can tell that it is out of date.
    revision: Arc<()>,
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
            revision: Arc::default(),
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
