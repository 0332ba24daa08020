//! The public methods for branches, which are the futures that a game has abandoned. `ring::switch` does the work.

use super::Timeline;
use crate::Frame;

/// An abandoned future, as [`Timeline::branches`] lists it. See [`Timeline::keep_branches`] for an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Branch {
    /// The frame before its first, which may lie on another branch. There is none if the game left it for a
    /// [checkpoint](Timeline::pin) that had been evicted, or by amending the oldest frame.
    pub fork: Option<Frame>,
    /// Its first frame.
    pub first: Frame,
    /// Its last frame.
    pub last: Frame,
}

impl Timeline {
    /// Makes a record from the past keep the frames after it, as a branch. Turning it off drops all branches.
    ///
    /// [`seek`](Self::seek) then takes any frame of a branch, and makes that branch the current *line*, which
    /// [`kept`](Self::kept), [`seek_by`](Self::seek_by) and [`events`](Self::events) go by. The future that it leaves
    /// becomes a branch in turn. [`branches`](Self::branches) lists the branches, and
    /// [`drop_branch`](Self::drop_branch) drops one.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().component::<char>("door").build()?, Capacity::frames(60));
    /// timeline.keep_branches(true);
    /// let mut world = hecs::World::new();
    /// let hero = world.spawn(());
    /// let hall = timeline.record(&mut world);
    /// for door in ['A', 'B'] {
    ///     timeline.seek(&mut world, hall)?;
    ///     world.insert_one(hero, door)?;
    ///     timeline.record(&mut world);
    /// }
    /// let abandoned = timeline.branches()[0];
    /// timeline.seek(&mut world, abandoned.last)?;
    /// assert_eq!((abandoned.fork, *world.get::<&char>(hero)?), (Some(hall), 'A'));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Rules
    ///
    /// - Branches count against the [capacity](crate::Capacity). While they take over half of a full one, the least
    ///   recently visited gives way: from its far end, or from its start if it has no fork. A branch also goes when the
    ///   frame that it forks from is evicted.
    /// - Each branch has its own [events](Self::emit). A seek undoes those on the way back to the fork, and redoes
    ///   those from there on. They are cancelled when their branch goes. An event that a replay emits is `New`, and
    ///   never a `Repeat`.
    /// - What is born after a fork is another entity on each side, even with the same handle. A seek across the fork
    ///   removes and revives it.
    pub fn keep_branches(&mut self, keeps: bool) {
        self.events.keep_branches(keeps);
        if !keeps {
            self.ring.drop_branches(&mut self.events);
        }
    }

    /// The branches, the most recently visited first. See [`keep_branches`](Self::keep_branches) for an example.
    pub fn branches(&self) -> Vec<Branch> {
        let branches = self.ring.branches().filter(|_| !self.is_torn);
        branches
            .map(|(fork, frames)| Branch {
                fork,
                first: *frames.start(),
                last: *frames.end(),
            })
            .collect()
    }

    /// Drops the branch that has this frame, and each that forks from it. Their events are
    /// [cancelled](Self::take_cancelled). Returns false if no branch has the frame.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// timeline.keep_branches(true);
    /// let start = timeline.record(&mut world);
    /// let abandoned = timeline.record(&mut world);
    /// timeline.seek(&mut world, start)?;
    /// timeline.record(&mut world);
    /// assert!(timeline.drop_branch(abandoned) && timeline.branches().is_empty());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn drop_branch(&mut self, frame: Frame) -> bool {
        self.ring.drop_branch(frame, &mut self.events)
    }
}
