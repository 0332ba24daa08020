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
//!     rewinder.end_frame(&mut world, &Context::new(), controls)?;
//!     shown.push(*world.get::<&u32>(hero)?);
//! }
//! assert_eq!(shown, [1, 2, 3, 4, 3, 2]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A game that needs a save menu, or saves in the background, uses a [`Timeline`] and [`Slots`] by themselves.
//! [`Slots::quick_load`] then finds the quick save that was written here.

// It uses only the public API of `timeline` and `slots`.

use hecs::World;

use crate::slots::{SlotError, Slots, Status, Storage};
use crate::{Capacity, Changes, Context, Registry, Report, Timeline};

/// Ten seconds, at sixty frames a second.
const FRAMES_KEPT: usize = 600;

/// What the player asks for in one frame. The default asks for nothing.
///
/// The example of the [module](self) makes one from a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Controls {
    /// Go back one frame. Set it for as long as the key is held.
    pub rewind: bool,
    /// Write the quick save. Set it only in the frame in which the key goes down.
    pub save: bool,
    /// Load the quick save. Set it only in the frame in which the key goes down.
    pub load: bool,
}

/// What there is to tell the player after a frame.
///
/// The example of [`Rewinder::end_frame`] reads one.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Outcome {
    /// What the rewind changed, if there was one.
    pub rewound: Option<Changes>,
    /// Whether a quick save has reached the storage.
    pub has_saved: bool,
    /// What became of each object, if the quick save was loaded.
    pub loaded: Option<Report>,
    /// Whether the quick save was damaged, so that the one before it was loaded.
    pub is_previous: bool,
}

/// A [`Timeline`] and a quick save, which [`Controls`] steer.
///
/// The example of the [module](self) plays a few frames with one.
#[derive(Debug)]
pub struct Rewinder {
    /// The history. It keeps 600 frames; for another length, put another timeline here.
    pub timeline: Timeline,
    slots: Slots,
}

impl Rewinder {
    /// Starts with no history, and keeps the quick save in `storage`.
    pub fn new(registry: &Registry, storage: impl Storage + Send + 'static) -> Self {
        Self {
            timeline: Timeline::new(registry, Capacity::frames(FRAMES_KEPT)),
            slots: Slots::new(storage),
        }
    }

    /// Records the frame or rewinds, then saves, and then loads, as `controls` ask. Call it once a frame, between
    /// updating the game and drawing it.
    ///
    /// A rewind also undoes what this frame's update did to registered state. So the update need not be skipped, unless
    /// it does something else too, such as playing a sound. At the oldest frame, time stands still.
    ///
    /// It waits for the storage. In a browser nothing can wait, so a save or load ends in a later call.
    ///
    /// ```
    /// use hecs_rewind::quick::{Controls, Rewinder};
    /// use hecs_rewind::slots::{Memory, SlotError};
    /// use hecs_rewind::{Context, Registry};
    ///
    /// let mut rewinder = Rewinder::new(&Registry::builder().build()?, Memory::new());
    /// let mut press = |controls| rewinder.end_frame(&mut hecs::World::new(), &Context::new(), controls);
    /// let load = Controls { load: true, ..Controls::default() };
    /// assert!(matches!(press(load), Err(SlotError::NoSuchSlot(_))));
    /// assert!(press(Controls { save: true, ..Controls::default() })?.has_saved);
    /// assert!(press(load)?.loaded.is_some());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// Those of the storage, such as [`SlotError::NoSuchSlot`] before the first save, and those of the timeline as
    /// [`SlotError::Save`]. The step that failed has changed nothing, and the later ones are left out. So a game shows
    /// the error and plays on.
    pub fn end_frame(
        &mut self,
        world: &mut World,
        context: &Context<'_>,
        controls: Controls,
    ) -> Result<Outcome, SlotError> {
        let mut outcome = Outcome::default();
        // With no history there is no frame to go back to, so this one becomes the first.
        if controls.rewind && self.timeline.current().is_some() {
            outcome.rewound = Some(self.timeline.seek_by_with(world, -1, context)?);
        } else {
            self.timeline.record_with(world, context)?;
        }

        if controls.save {
            self.slots.quick_save(self.timeline.save_with(context)?);
        }
        // A save that fails must stop the load, which would replace the play that is still unsaved.
        self.finish_requests(world, context, &mut outcome)?;
        if controls.load {
            self.slots.quick_load();
            self.finish_requests(world, context, &mut outcome)?;
        }
        Ok(outcome)
    }

    /// Waits for the storage where that is possible, and acts on each request that has ended.
    fn finish_requests(
        &mut self,
        world: &mut World,
        context: &Context<'_>,
        outcome: &mut Outcome,
    ) -> Result<(), SlotError> {
        #[cfg(not(target_arch = "wasm32"))]
        self.slots.flush();
        while let Some(event) = self.slots.poll() {
            match event.status {
                Status::Saved => outcome.has_saved = true,
                Status::Loaded(save) => {
                    let report = self.timeline.load_with(world, &save.archive, context)?;
                    outcome.loaded = Some(report);
                    outcome.is_previous = save.is_previous;
                }
                Status::Failed(error) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}
