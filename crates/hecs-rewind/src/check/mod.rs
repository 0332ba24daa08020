//! One test that shows whether a game rewinds, saves and loads rightly. Start from [`Check`].
//!
//! # What it plays
//!
//! The check plays the frames once, and compares each later play with that one:
//!
//! 1. It rewinds to the start and plays again, going back three frames after each frame. [`Check::saves_only`] leaves
//!    this out.
//! 2. It loads saves into the used world and plays on, and then does the same in fresh worlds. About seven saves are
//!    spread over the frames. There is one more whenever a new set of components first appears, until there are 64.
//!
//! # What it finds
//!
//! To name the cause of a difference, the check puts each suspect right in turn and plays again.
//!
//! | [`Cause`] | It found | Remedy |
//! |---|---|---|
//! | `ForgottenType` | Component types that the registry does not know, all by name | `component`, `supply` or `ignore` |
//! | `OutsideState` | Play depends on something that nothing restores. It lists what that may be. Or a value is lent mutably and is not registered. | Make it a [resource](crate::RegistryBuilder::resource) |
//! | `UnsavedState` | Play depends on an unsaved type or a field that serde skips, or the level is random | Save it, or rebuild it in a hook |
//! | `BlankField` | A load left a [kept field](trait@crate::Rewind) at its default | [Save it as a key](crate::assets::SavedAsKey) |
//! | `LostComponents` | An entity came back without its sprite, or with nothing at all | `supply`, a prefab, or `Timeless` |
//! | `Order` | Play depends on the order of a hash set or of a query, or nothing says whether a foreign collection's order matters | An ordered collection; [`ordered`](crate::RegistryBuilder::ordered) or [`unordered`](crate::RegistryBuilder::unordered) |
//! | `LostSharing` | A load more than doubles the data behind a type's `Arc`s, by over 16 KB | [`SavedOnce`](crate::assets::SavedOnce) |
//! | `BrokenPromise` | A [`Still`](crate::hints::Still) entity changed | Remove the marker first |
//! | `Failed` | A call gave an error | As the error says |
//!
//! [`Check::may_lose`] lets the game do without a type, such as a hit's flash, or lend one that is no state.
//!
//! # Limits
//!
//! - The check sees only what happens in its frames, so let them spawn, change and despawn every kind of object.
//! - It compares what rewinds: entities and resources, but not timeless entities, providers, kept fields or assets.
//!   Outside state that is not lent shows only once it changes something that is compared.
//! - Forgotten types have names only in a debug build. Outside the check, [`Registry::undeclared_types`] gives them.
//! - It covers one level. Try old saves with [`Registry::dry_run`], and campaigns with
//!   [`Campaign::dry_run`](crate::campaign::Campaign::dry_run).

// The check runs the game's own code, and seeks and loads in the game's world. Its saves stay in memory, so it does no
// I/O.
//
// This module uses `timeline` and `save` as a game would, and `snapshot`, `registry` and `rewind` to compare frames.
// `first_play` plays the game once, and `rewinds` and `loads` play it again. `suspects` and `outside_state` look for
// the cause of a difference, and `fault` reports it.

mod fault;
mod first_play;
mod loads;
mod outside_state;
mod rewinds;
mod suspects;

use std::any::TypeId;
use std::fmt;

use hecs::World;

pub use self::fault::{Cause, Fault};
use self::first_play::FirstPlay;
use crate::{Context, Registry};

/// Plays a game, and then plays it again after rewinds and after loads into both a fresh and a used world. Each frame
/// must come out as it did at first.
///
/// Run it in a debug build, where hecs knows the names of types. It sees only what the game does in these frames, so
/// let them spawn, change and despawn every kind of object.
///
/// ```
/// use hecs_rewind::check::{Cause, Check};
/// use hecs_rewind::{Context, Registry, hecs::World};
///
/// struct Game { world: World, combo: u32 }
///
/// fn set_up() -> Game {
///     let mut world = World::new();
///     world.spawn((0_u64,));
///     Game { world, combo: 0 }
/// }
///
/// fn lend(game: &mut Game) -> (&mut World, Context<'_>) {
///     (&mut game.world, Context::new().with_mut(&mut game.combo))
/// }
///
/// fn step(game: &mut Game, frame: u64) {
///     game.combo += 1;
///     for score in game.world.query_mut::<&mut u64>() {
///         *score += u64::from(game.combo) * (frame % 3);
///     }
/// }
///
/// let forgetful = Registry::builder().component::<u64>("score").build()?;
/// let fault = Check::new(&forgetful, 60).run(set_up, lend, step).unwrap_err();
/// assert_eq!(fault.cause, Cause::OutsideState);
///
/// let registry = Registry::builder().component::<u64>("score").resource::<u32>("combo").build()?;
/// Check::new(&registry, 60).run(set_up, lend, step)?;
///
/// // For a game that only saves, and does without a hit's flash after a load:
/// struct Flash;
/// Check::new(&registry, 60).saves_only().may_lose::<Flash>().run(set_up, lend, step)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Check {
    registry: Registry,
    frames: u64,
    /// The types that the game has said it can do without.
    may_lose: Vec<TypeId>,
    /// Whether rewinds are tried as well as loads.
    rewinds: bool,
}

/// The game under test. It hides the game's type, so that the rest of the check is not generic.
trait Game {
    fn lend(&mut self) -> (&mut World, Context<'_>);
    fn step(&mut self, frame: u64);
    /// Makes it a game that has only just been set up.
    fn start_over(&mut self);
}

/// A [`Game`] made of the three functions that [`Check::run`] is given.
struct GameFunctions<G, SetUp, Lend, Step> {
    /// It is set up on first use.
    game: Option<G>,
    set_up: SetUp,
    lend: Lend,
    step: Step,
}

impl<G, SetUp, Lend, Step> Game for GameFunctions<G, SetUp, Lend, Step>
where
    SetUp: FnMut() -> G,
    Lend: Fn(&mut G) -> (&mut World, Context<'_>),
    Step: FnMut(&mut G, u64),
{
    fn lend(&mut self) -> (&mut World, Context<'_>) {
        (self.lend)(self.game.get_or_insert_with(&mut self.set_up))
    }

    fn step(&mut self, frame: u64) {
        (self.step)(self.game.get_or_insert_with(&mut self.set_up), frame);
    }

    /// The old game is dropped before the new one is set up, since it may hold a device that there is only one of.
    fn start_over(&mut self) {
        self.game = None;
    }
}

impl Check {
    /// A check that plays this many frames. It calls the step function about fifteen times as often.
    pub fn new(registry: &Registry, frames: u64) -> Self {
        Self {
            registry: registry.clone(),
            frames,
            may_lose: Vec::new(),
            rewinds: true,
        }
    }

    /// Lets a `T` be missing, or have blank kept fields, after a seek or load. Use it for what the game does without or
    /// makes anew by itself, such as a hit's flash, and for what is lent mutably and is no state.
    pub fn may_lose<T: 'static>(mut self) -> Self {
        self.may_lose.push(TypeId::of::<T>());
        self
    }

    /// Leaves out the rewinds, for a game that has none. Its play may then depend on providers.
    pub fn saves_only(mut self) -> Self {
        self.rewinds = false;
        self
    }

    /// Runs the check.
    ///
    /// - `set_up` makes the game as it is when its level has been built. It is called again for each fresh world.
    /// - `lend` gives the game's world, and all that it lends to record, seek, save and load.
    /// - `step` plays the frame of the given number, from 1 up. It takes its inputs from that number alone, and neither
    ///   records nor seeks.
    ///
    /// # Errors
    /// The first fault that was found, which prints what differed and the remedy.
    pub fn run<G>(
        &self,
        set_up: impl FnMut() -> G,
        lend: impl Fn(&mut G) -> (&mut World, Context<'_>),
        step: impl FnMut(&mut G, u64),
    ) -> Result<(), Fault> {
        self.run_on(&mut GameFunctions {
            game: None,
            set_up,
            lend,
            step,
        })
    }

    fn run_on(&self, game: &mut dyn Game) -> Result<(), Fault> {
        let mut first_play = FirstPlay::play(self, game)?;
        if self.rewinds {
            self.try_rewinds(game, &mut first_play)?;
        }
        self.try_loads(game, &first_play)?;
        self.refuse_unregistered_loans(&game.lend().1)
    }

    /// Whether the game has allowed the loss of the declared type or resource that has this name.
    fn can_do_without(&self, name: &str) -> bool {
        let declared = self
            .registry
            .declared()
            .iter()
            .map(|it| (it.info.id(), &it.name));
        let resources = self
            .registry
            .resources()
            .iter()
            .map(|it| (it.live.0, &it.name));
        declared
            .chain(resources)
            .any(|(id, known)| known == name && self.may_lose.contains(&id))
    }
}

impl fmt::Debug for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Check")
            .field("frames", &self.frames)
            .finish_non_exhaustive()
    }
}
