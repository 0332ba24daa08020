//! Plays the game again after seeks.

use std::collections::BTreeSet;

use super::fault::{lines, refuse_stale};
use super::original::{Divergence, Original};
use super::{Cause, Check, Fault, Game, suspects};
use crate::{Capacity, Context, Timeline};

/// After each frame the replay goes back this far, so that it lands on every frame once.
const SHORT_REWIND: u64 = 3;

impl Check {
    pub(super) fn try_rewinds(
        &self,
        game: &mut dyn Game,
        original: &mut Original,
    ) -> Result<(), Fault> {
        self.rewind(game, &mut original.timeline, self.frames)?;
        let mut replay = Timeline::new(&self.registry, Capacity::frames(SHORT_REWIND as usize + 1));
        let (world, context) = game.lend();
        replay.record_with(world, &context)?;
        drop(context);
        for newest in 1..=self.frames {
            self.replay_frame(game, &mut replay, original, newest)?;
            let distance = SHORT_REWIND.min(newest);
            self.rewind(game, &mut replay, distance)?;
            if self.registry.has_loose_order() {
                replay.upset_order(game.lend().0, newest % 2 == 1);
            }
            for frame in newest - distance + 1..=newest {
                self.replay_frame(game, &mut replay, original, frame)?;
            }
        }
        Ok(())
    }

    fn rewind(
        &self,
        game: &mut dyn Game,
        timeline: &mut Timeline,
        distance: u64,
    ) -> Result<(), Fault> {
        let (world, context) = game.lend();
        let changes = timeline.seek_by_with(world, -(distance as i64), &context)?;
        let when = format!("after a rewind to frame {}", changes.frame);
        let hint = match changes.crossed_clear {
            true => {
                "The world seems to have been cleared. If `spawn_at` did that, add `RegistryBuilder::allow_spawn_at`.\n"
            }
            false => "",
        };
        refuse_stale(&changes.stale, &when)?;
        self.refuse_lost(&changes.lost, world, &when, hint)
    }

    fn replay_frame(
        &self,
        game: &mut dyn Game,
        replay: &mut Timeline,
        original: &Original,
        frame: u64,
    ) -> Result<(), Fault> {
        game.step(frame);
        let (world, context) = game.lend();
        replay.record_with(world, &context)?;
        let Some(divergence) = Divergence::find(
            &self.registry,
            frame,
            [&original.at(frame), replay.snapshot()],
            |_| true,
        )?
        else {
            return Ok(());
        };
        let when = "after a rewind";
        let before = replay
            .frame(frame - 1)
            .map(|it| replay.copy_of(it))
            .transpose()?;
        if let Some(before) = before {
            let first = original.at(frame - 1);
            if let Some(remedy) = suspects::of_layout(&self.registry, [&first, &before]) {
                return Err(divergence.into_fault(Cause::Order, when, &remedy));
            }
        }
        Err(divergence.into_fault(Cause::OutsideState, when, &self.outside_state(&context)))
    }

    /// A score that only the screen shows changes nothing that is compared. But the game would not lend it for nothing.
    pub(super) fn refuse_unregistered_loans(&self, context: &Context<'_>) -> Result<(), Fault> {
        let resources = self.registry.resources().iter().map(|it| it.live.0);
        let known = resources
            .chain(self.registry.providers().iter().map(|it| it.live.0))
            .chain(self.may_lose.iter().copied());
        let unknown = context
            .mutable_types()
            .filter(|(id, _)| known.clone().all(|known| known != *id));
        let unknown = lines(unknown.map(|(_, name)| format!("`{name}`")));
        if unknown.is_empty() {
            return Ok(());
        }
        Err(Fault::new(
            Cause::OutsideState,
            format!("these are lent mutably, but neither rewind nor load:{unknown}"),
            "Register each with `RegistryBuilder::resource`. If it is no state, and is lent only to a hook, say so with \
             `Check::may_lose`.",
        ))
    }

    /// The remedy for state that nothing restores, with all that may be it.
    pub(super) fn outside_state(&self, context: &Context<'_>) -> String {
        let registry = &self.registry;
        let mut suspects = Vec::new();
        for (id, name) in context.mutable_types() {
            if registry.providers().iter().any(|it| it.live.0 == id) {
                suspects.extend(
                    self.rewinds
                        .then(|| format!("`{name}` is a provider, and those do not rewind")),
                );
            } else if registry.resources().iter().all(|it| it.live.0 != id) {
                suspects.push(format!(
                    "`{name}` is lent, but is not registered as a resource"
                ));
            }
        }
        let components = registry.components()[crate::registry::FIRST_OF_GAME..]
            .iter()
            .map(|it| (it.live.1, &it.storage));
        let mut serde_only = BTreeSet::new();
        for (name, storage) in components.chain(
            registry
                .resources()
                .iter()
                .map(|it| (it.live.1, &it.storage)),
        ) {
            suspects.extend(
                (!storage.rewound).then(|| format!("`{name}` is registered `without_rewind`")),
            );
            serde_only.extend(storage.contents.serde_only.iter().copied());
        }
        let ignored = registry.declared()[registry.components().len()..]
            .iter()
            .filter(|it| it.remove.is_some());
        suspects.extend(ignored.map(|it| format!("`{}` is ignored or supplied", it.name)));
        suspects.extend(serde_only.into_iter().map(|name| {
            format!("`{name}` is recorded only when what it shows to serde changes; `#[rewind(clone)]` records all of it")
        }));
        if registry.has_loose_order() {
            suspects.push("`loose_order` leaves the order of archetypes open".to_owned());
        }
        let remedy = "Play depends on state outside the world, such as a counter, a generator, a clock, a kept field or the \
                      order of a new hash map. Register it with `RegistryBuilder::resource`, and lend it mutably.";
        match suspects.is_empty() {
            true => remedy.to_owned(),
            false => format!("{remedy} It may be that:{}", lines(suspects)),
        }
    }
}
