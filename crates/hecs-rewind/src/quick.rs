//! Rewind, quick save and quick load, in one call a frame. Needs the `slots` feature, which is on by default.
//!
//! ```
//! use hecs_rewind::quick::{Controls, Rewinder};
//! use hecs_rewind::slots::Memory;
//! use hecs_rewind::{Context, Registry};
//!
//! let registry = Registry::builder().component::<u32>("steps").build()?;
//! let mut rewinder = Rewinder::new(&registry, Memory::new()); // a game uses `Files::for_game(…)?`
//! let mut world = hecs::World::new();
//! let hero = world.spawn((0_u32,));
//!
//! let mut shown = Vec::new();
//! for key in ".s..rl".chars() {
//!     *world.get::<&mut u32>(hero)? += 1; // the game's update
//!     let controls = Controls { rewind: key == 'r', save: key == 's', load: key == 'l' };
//!     eprint!("{}", rewinder.end_frame(&mut world, &Context::new(), controls)?);
//!     shown.push(*world.get::<&u32>(hero)?);
//! }
//! assert_eq!(shown, [1, 2, 3, 4, 3, 2]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A game that needs more uses a [`Timeline`] and [`Slots`] by themselves: for a save menu, saves in the background,
//! other [`Limits`](crate::Limits) or [other ways to move in time](crate::Playback). So does one with a
//! [campaign](crate::campaign), since a quick save holds only the world, and not the roster or the other levels.
//! [`Slots::quick_load`] finds the quick save that was written here.

// It uses only the public API of `timeline` and `slots`.

use std::fmt;

use hecs::World;

use crate::slots::{Operation, SlotError, Slots, Status, Storage};
use crate::{Capacity, Changes, Context, Error, Registry, Report, Timeline};

/// Ten seconds, at sixty frames a second.
const FRAMES_KEPT: usize = 600;

/// What the player asks for in one frame. The default asks for nothing. It will never gain a field.
///
/// The example of the [module](self) makes one from a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Controls {
    /// Go back one frame. Set it for as long as the key is held.
    pub rewind: bool,
    /// Write the quick save. Set it only in the frame in which the key goes down.
    pub save: bool,
    /// Load the quick save, which starts a new history. Set it only in the frame in which the key goes down.
    pub load: bool,
}

/// What was done at the end of a frame. It prints as one line for each thing that went wrong, so mostly as nothing.
///
/// The example of [`Rewinder::end_frame`] reads and prints one.
#[derive(Debug, Default)]
#[must_use = "it may hold a failed save, of which the player should be told"]
#[non_exhaustive]
pub struct Outcome {
    /// What the rewind changed, if there was one.
    pub rewound: Option<Changes>,
    /// How the save ended, if there was one. After a failure the slot still holds a whole save, if it had one.
    pub saved: Option<Result<(), SlotError>>,
    /// How the load ended, if there was one. A failure has changed nothing.
    pub loaded: Option<Result<Report, SlotError>>,
    /// Whether the quick save was damaged, so that the one before it was loaded.
    pub is_previous: bool,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut incomplete = self
            .rewound
            .as_ref()
            .map_or(0, |changes| changes.lost.len());
        if let Some(Err(error)) = &self.saved {
            writeln!(f, "could not save: {error}")?;
        }
        match &self.loaded {
            Some(Err(SlotError::NoSuchSlot(_))) => writeln!(f, "there is no quick save yet")?,
            Some(Err(error)) => writeln!(f, "could not load: {error}")?,
            Some(Ok(report)) => incomplete = report.lost.len(),
            None => {}
        }
        if self.is_previous {
            writeln!(
                f,
                "the quick save is damaged, so the one before it was loaded"
            )?;
        }
        if incomplete > 0 {
            writeln!(
                f,
                "{incomplete} of the entities came back without a component, such as a sprite; \
                 register it, or give it with `RegistryBuilder::supply`"
            )?;
        }
        Ok(())
    }
}

/// A [`Timeline`] and a quick save, which [`Controls`] steer.
///
/// The example of the [module](self) plays a few frames with one.
#[derive(Debug)]
pub struct Rewinder {
    /// The history. It keeps 600 frames; for another length, put another timeline here.
    pub timeline: Timeline,
    slots: Slots,
    /// Whether a load is waiting for a save to end. Only in a browser does that last from one frame to the next.
    wants_load: bool,
}

impl Rewinder {
    /// Starts with no history, and keeps the quick save in `storage`.
    pub fn new(registry: &Registry, storage: impl Storage + Send + 'static) -> Self {
        Self {
            timeline: Timeline::new(registry, Capacity::frames(FRAMES_KEPT)),
            slots: Slots::new(storage),
            wants_load: false,
        }
    }

    /// Records the frame or rewinds, then saves, and then loads, as `controls` ask. Call it once a frame, between
    /// updating the game and drawing it.
    ///
    /// ```
    /// use hecs_rewind::quick::{Controls, Rewinder};
    /// use hecs_rewind::slots::Memory;
    /// use hecs_rewind::{Context, Registry};
    ///
    /// let mut rewinder = Rewinder::new(&Registry::builder().build()?, Memory::new());
    /// let mut world = hecs::World::new();
    /// let mut press = |controls| rewinder.end_frame(&mut world, &Context::new(), controls);
    /// let load = Controls { load: true, ..Controls::default() };
    /// assert_eq!(press(load)?.to_string(), "there is no quick save yet\n");
    /// assert!(matches!(press(Controls { save: true, ..Controls::default() })?.saved, Some(Ok(()))));
    /// assert!(matches!(press(load)?.loaded, Some(Ok(_))));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Rules
    ///
    /// - A rewind also undoes what this frame's update did to state that rewinds. Skip the update while rewinding only
    ///   if it does more: if it plays sounds, or changes providers, timeless entities or what is registered
    ///   [`without_rewind`](crate::Rule::without_rewind).
    /// - At the oldest frame time stands still. That is at most as far back as the first call, or the last load.
    /// - A save that fails stops a load in the same frame, which would replace the play that is still unsaved.
    /// - It waits for the storage. In a browser nothing can wait, so a save or load ends in a later call.
    ///
    /// # Errors
    /// Those of [`Timeline::record_with`] and [`Timeline::seek_by_with`], such as a resource that is not lent. Nothing
    /// is then saved or loaded. A failed save or load is no error, but part of the [`Outcome`].
    pub fn end_frame(
        &mut self,
        world: &mut World,
        context: &Context<'_>,
        controls: Controls,
    ) -> Result<Outcome, Error> {
        let mut outcome = Outcome::default();
        // With no history there is no frame to go back to, so this one becomes the first.
        if controls.rewind && self.timeline.current().is_some() {
            outcome.rewound = Some(self.timeline.seek_by_with(world, -1, context)?);
        } else {
            self.timeline.record_with(world, context)?;
        }

        // In a browser, requests of earlier frames may have ended. They come first, to keep the player's order.
        self.finish_requests(world, context, &mut outcome);
        if controls.save {
            match self.timeline.save_with(context) {
                Ok(save) => _ = self.slots.quick_save(save),
                Err(error) => outcome.saved = Some(Err(error.into())),
            }
            self.finish_requests(world, context, &mut outcome);
        }

        let has_save_failed = matches!(outcome.saved, Some(Err(_)));
        self.wants_load = (self.wants_load || controls.load) && !has_save_failed;
        if self.wants_load && !self.slots.is_busy() {
            self.wants_load = false;
            self.slots.quick_load();
            self.finish_requests(world, context, &mut outcome);
        }
        Ok(outcome)
    }

    /// Whether a save or load is unfinished, which happens only in a browser. Check it there in `beforeunload`.
    pub fn is_busy(&mut self) -> bool {
        self.slots.is_busy()
    }

    /// Waits for the storage where that is possible, and acts on each request that has ended.
    fn finish_requests(&mut self, world: &mut World, context: &Context<'_>, outcome: &mut Outcome) {
        #[cfg(not(target_arch = "wasm32"))]
        self.slots.flush();
        while let Some(event) = self.slots.poll() {
            match (event.status, event.operation) {
                (Status::Saved, _) => outcome.saved = Some(Ok(())),
                (Status::Loaded(save), _) => {
                    let loaded = self.timeline.load_with(world, &save.archive, context);
                    outcome.is_previous = save.is_previous && loaded.is_ok();
                    outcome.loaded = Some(loaded.map_err(SlotError::from));
                }
                (Status::Failed(error), Operation::Save) => outcome.saved = Some(Err(error)),
                (Status::Failed(error), _) => outcome.loaded = Some(Err(error)),
                _ => {}
            }
        }
    }
}
