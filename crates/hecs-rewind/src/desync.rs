//! Finding the state that a rewind misses.
//!
//! [`check()`] tries rollback, and the [`check`](mod@crate::check) module all else as well. [`Timeline::checksum`]
//! compares peers, and [`Timeline::diff`] two frames.
//!
//! # Where handles and order are not exact
//!
//! A seek always restores registered values. Handles and order are exact except in these cases, which hecs gives no
//! means to undo.
//!
//! | Case | Effect | Remedy |
//! |---|---|---|
//! | An unregistered component was added to or removed from a surviving entity since the frame, or a revived entity lost one | The entity is in another archetype. The last row of its old one takes its place. | Register the component, or supply it by prefab or hook |
//! | A revived entity had lost an undeclared component that its prefab gives | It has the component again, since hecs removes only by type. | `ignore` the type |
//! | An archetype is empty, and has a type that is not declared and was on no entity in any recorded frame | It can lose its place in query order. After a load this holds for any undeclared type. | `ignore` or `waive` the type |
//! | A timeless entity was spawned or despawned since the frame | Its id is withheld from the replay or added to it, so later handles can differ. | Spawn timeless entities before play, or in a second `World` |
//! | An entity gained or lost the `Timeless` marker since the frame | It keeps its present values, and is in another archetype. The last row of its old one takes its place. | |
//! | A timeless entity's components changed since the frame | Its archetype can come earlier in query order than it would have. | |
//! | A hook spawns an entity | It takes a handle from the replay, and is not part of the frame: the next seek removes it unless it is timeless. | Build it in the prefab |
//! | A `HashMap` or `HashSet` was loaded, or lies within a type that only has serde | It can iterate in another order, even with a fixed hasher. | Use `BTreeMap` where order matters |
//! | Objects are born under a timeless parent | Their numbers do not rewind. | |

// `check` runs the game's step function, and records and seeks in the game's world through a timeline of its own. It
// does no I/O.

use std::collections::VecDeque;

use hecs::World;

pub use crate::difference::{Change, Difference};
use crate::rewind::ComparisonMode;
use crate::{Capacity, Context, Error, Registry, Timeline};

/// Plays `frames` frames. After each it rewinds up to `distance` frames, plays them again, and compares each replayed
/// frame with the first play.
///
/// `step` plays the frame of the given number, from 1 up, and must take its inputs from that number alone. It reaches
/// resources through the context. Any state that it uses and that does not rewind makes the replay differ.
///
/// If the registry has [loose order](crate::RegistryBuilder::loose_order), each replay also finds the archetypes in
/// another order and other ids to spare. So a game that cannot afford it fails here.
///
/// ```
/// use hecs_rewind::{Context, Error, Registry, desync};
///
/// let registry = Registry::builder().component::<u32>("score").build()?;
/// let mut world = hecs::World::new();
/// let player = world.spawn((0_u32,));
/// let mut combo = 0; // should have been a resource
/// let result = desync::check(&registry, &mut world, &Context::new(), 100, 7, |world, _context, _frame| {
///     combo += 1;
///     *world.get::<&mut u32>(player).unwrap() += combo;
/// });
/// assert!(result.unwrap_err().to_string().contains("`score` differs"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// [`Error::Desync`] for the first frame that differs; the world is left at its replay. Also any error of
/// [`Timeline::seek_with`].
pub fn check(
    registry: &Registry,
    world: &mut World,
    context: &Context<'_>,
    frames: u64,
    distance: usize,
    mut step: impl FnMut(&mut World, &Context<'_>, u64),
) -> Result<(), Error> {
    let distance = distance.max(1);
    let mut timeline = Timeline::new(registry, Capacity::frames(distance.saturating_add(1)));
    timeline.record_with(world, context)?;
    // Copies of the last `distance` frames as they were first played. A replay drops them from the timeline.
    let mut first_plays = VecDeque::new();
    for newest in 1..=frames {
        step(world, context, newest);
        let frame = timeline.record_with(world, context)?;
        first_plays.push_back(timeline.copy_of(frame)?);
        if first_plays.len() > distance {
            first_plays.pop_front();
        }
        let start = timeline
            .seek_by_with(world, -(first_plays.len() as i64), context)?
            .frame
            .number();
        if registry.has_loose_order() {
            // The newest frame was first played in the world that the round before left. Spare ids come only in every
            // other round, so that the replay finds them different.
            timeline.perturb_order(world, newest % 2 == 1);
        }
        for (number, first_play) in (start + 1..).zip(&first_plays) {
            step(world, context, number);
            let frame = timeline.record_with(world, context)?;
            let differences = first_play.differences(
                registry,
                &timeline.copy_of(frame)?,
                ComparisonMode::Difference,
            );
            if !differences.is_empty() {
                return Err(Error::Desync {
                    frame: number,
                    differences,
                });
            }
        }
    }
    Ok(())
}
