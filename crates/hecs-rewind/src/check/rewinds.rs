//! Plays the game again after seeks.

use super::fault::refuse_stale;
use super::first_play::{Divergence, FirstPlay};
use super::{Cause, Check, Fault, Game, suspects};
use crate::{Capacity, Timeline};

/// After each frame the replay goes back this far, so that it lands on every frame once.
const SHORT_REWIND: u64 = 3;

impl Check {
    /// Rewinds to the start and plays all frames again, with a short rewind and replay after each.
    pub(super) fn try_rewinds(
        &self,
        game: &mut dyn Game,
        first_play: &mut FirstPlay,
    ) -> Result<(), Fault> {
        self.rewind(game, &mut first_play.timeline, self.frames)?;
        // The replay has a timeline of its own, since a record would drop the first play's frames.
        let mut replay = Timeline::new(&self.registry, Capacity::frames(SHORT_REWIND as usize + 1));
        let (world, context) = game.lend();
        replay.record_with(world, &context)?;
        drop(context);
        for newest in 1..=self.frames {
            self.replay_frame(game, &mut replay, first_play, newest)?;
            let distance = SHORT_REWIND.min(newest);
            self.rewind(game, &mut replay, distance)?;
            if self.registry.has_loose_order() {
                // Every other round also gets spare ids.
                replay.perturb_order(game.lend().0, newest % 2 == 1);
            }
            for frame in newest - distance + 1..=newest {
                self.replay_frame(game, &mut replay, first_play, frame)?;
            }
        }
        Ok(())
    }

    /// Seeks back by `distance` frames, and fails if that loses components or leaves stale handles.
    fn rewind(
        &self,
        game: &mut dyn Game,
        timeline: &mut Timeline,
        distance: u64,
    ) -> Result<(), Fault> {
        let (world, context) = game.lend();
        let changes = timeline.seek_by_with(world, -(distance as i64), &context)?;
        let when = format!("after a rewind to frame {}", changes.frame);
        let hint = if changes.crossed_clear {
            "The world seems to have been cleared. If `spawn_at` did that, add `RegistryBuilder::allow_spawn_at`.\n"
        } else {
            ""
        };
        refuse_stale(&changes.stale, &when)?;
        self.refuse_lost(&changes.lost, world, &when, hint)
    }

    /// Plays and records one frame, and fails if it differs from the first play's.
    fn replay_frame(
        &self,
        game: &mut dyn Game,
        replay: &mut Timeline,
        first_play: &FirstPlay,
        frame: u64,
    ) -> Result<(), Fault> {
        game.step(frame);
        let (world, context) = game.lend();
        replay.record_with(world, &context)?;
        let Some(divergence) = Divergence::find(
            &self.registry,
            frame,
            &first_play.at(frame),
            replay.snapshot(),
            |_| true,
        )?
        else {
            return Ok(());
        };
        let when = "after a rewind";
        // The frame before had the right values. If its entities were in another order, that is taken for the cause.
        let before = replay
            .frame(frame - 1)
            .map(|it| replay.copy_of(it))
            .transpose()?;
        if let Some(before) = before {
            let first = first_play.at(frame - 1);
            if let Some(remedy) = suspects::of_layout(&self.registry, &first, &before) {
                return Err(divergence.into_fault(Cause::Order, when, &remedy));
            }
        }
        Err(divergence.into_fault(Cause::OutsideState, when, &self.outside_state(&context)))
    }
}
