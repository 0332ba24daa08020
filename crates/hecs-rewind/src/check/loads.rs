//! Plays the game again after loads.

use hecs::World;
use hecs_rewind_format::Escaped;

use super::fault::{lines, refuse_stale};
use super::first_play::{Divergence, FirstPlay, SavedFrame, notes_by_type};
use super::suspects::{self, Suspect};
use super::{Cause, Check, Fault, Game};
use crate::desync::Difference;
use crate::snapshot::Snapshot;
use crate::{Archive, Capacity, Report, Timeline};

/// The world that a save is loaded into.
#[derive(Clone, Copy, PartialEq, Eq)]
enum WorldState {
    /// The world as earlier play has left it, as in a quick load.
    Used,
    /// That of a game which has just been set up, as after a restart.
    Fresh,
}

/// One load of one save, and the play after it.
#[derive(Clone, Copy)]
struct LoadTrial<'a> {
    check: &'a Check,
    first_play: &'a FirstPlay,
    save: &'a SavedFrame,
    world_state: WorldState,
}

impl Check {
    /// Loads each save of the first play into a used world and into a fresh one, and plays on from each load.
    pub(super) fn try_loads(
        &self,
        game: &mut dyn Game,
        first_play: &FirstPlay,
    ) -> Result<(), Fault> {
        for world_state in [WorldState::Used, WorldState::Fresh] {
            for save in &first_play.saves {
                LoadTrial {
                    check: self,
                    first_play,
                    save,
                    world_state,
                }
                .run(game)?;
            }
        }
        Ok(())
    }
}

impl LoadTrial<'_> {
    /// Describes the trial, for a fault's message.
    fn when(self) -> String {
        let world = match self.world_state {
            WorldState::Used => "used",
            WorldState::Fresh => "fresh",
        };
        format!(
            "after a load of frame {} into a {world} world",
            self.save.frame
        )
    }

    fn run(self, game: &mut dyn Game) -> Result<(), Fault> {
        let (mut timeline, report) = self.load(game)?;
        // A game that has lost something may well panic if it plays on.
        self.refuse_report(&report, game.lend().0)?;
        let first = self.first_play.at(self.save.frame);
        if let Some(divergence) = self.compare(self.save.frame, &timeline)? {
            return Err(self.blame_load(divergence, &report, &first, timeline.snapshot()));
        }
        self.refuse_copies(&first, timeline.snapshot())?;
        match self.play_on(game, &mut timeline, self.save.until)? {
            Some(divergence) => Err(self.blame_play(game, divergence, &timeline)?),
            None => Ok(()),
        }
    }

    /// Loads the save into a new timeline. That keeps two frames, so that `blame_play` has the one before a divergence.
    fn load(self, game: &mut dyn Game) -> Result<(Timeline, Report), Fault> {
        if self.world_state == WorldState::Fresh {
            game.start_over();
        }
        let (world, context) = game.lend();
        let mut timeline = Timeline::new(&self.check.registry, Capacity::frames(2));
        let report = timeline.load_with(world, &Archive::open(&self.save.bytes)?, &context)?;
        Ok((timeline, report))
    }

    /// Compares the timeline's current frame with the first play's, in all that is saved.
    fn compare(self, frame: u64, timeline: &Timeline) -> Result<Option<Divergence>, Fault> {
        let registry = &self.check.registry;
        let first = self.first_play.at(frame);
        Divergence::find(registry, frame, &first, timeline.snapshot(), |difference| {
            suspects::is_saved(registry, difference)
        })
    }

    /// Plays from the loaded frame up to `until`, and stops at the first frame that differs.
    fn play_on(
        self,
        game: &mut dyn Game,
        timeline: &mut Timeline,
        until: u64,
    ) -> Result<Option<Divergence>, Fault> {
        for frame in self.save.frame + 1..=until {
            game.step(frame);
            let (world, context) = game.lend();
            timeline.record_with(world, &context)?;
            if let Some(divergence) = self.compare(frame, timeline)? {
                return Ok(Some(divergence));
            }
        }
        Ok(None)
    }

    /// Fails if the load has reported stale handles, lost components or blank fields.
    fn refuse_report(self, report: &Report, world: &World) -> Result<(), Fault> {
        refuse_stale(&report.stale, &self.when())?;
        let hint =
            "If the level builds the entity, `Scene::mark_placed` lets it live through a load. ";
        self.check
            .refuse_lost(&report.lost, world, &self.when(), hint)?;
        let missed = report
            .blank
            .iter()
            .filter(|blank| !self.check.can_do_without(&blank.holder.name));
        let blank = lines(missed.map(|blank| {
            let entity = blank
                .entity
                .map(|entity| format!(", entity {entity:?}"))
                .unwrap_or_default();
            format!("`{}` in {}{entity}", blank.field, blank.holder)
        }));
        if blank.is_empty() {
            return Ok(());
        }
        Err(Fault::new(
            Cause::BlankField,
            format!(
                "{}, kept fields have nothing but their defaults:{blank}",
                self.when()
            ),
            "Save each as a key, with `#[serde(with = \"SavedAsKey::<…>\")]` in place of `keep`, or build the object with a \
             prefab. If the game fills the field itself, say so with `Check::may_lose`.",
        ))
    }

    /// Fails if the load has made many copies of data that was shared by `Arc`.
    fn refuse_copies(self, first: &Snapshot, loaded: &Snapshot) -> Result<(), Fault> {
        const TOLERATED_BYTES: usize = 16 << 10;
        let before = notes_by_type(&self.check.registry, first);
        let after = notes_by_type(&self.check.registry, loaded);
        let grown = before.iter().filter_map(|(name, before)| {
            let [before, after] =
                [before, after.get(name)?].map(|notes| notes.shared.values().sum::<usize>());
            // Twice as much is allowed, since a world may hold the level's copy beside the save's.
            (after > 2 * before + TOLERATED_BYTES)
                .then(|| format!("`{}`: {before} bytes became {after}", Escaped(name)))
        });
        let grown = lines(grown);
        if grown.is_empty() {
            return Ok(());
        }
        Err(Fault::new(
            Cause::LostSharing,
            format!(
                "{}, what was shared by `Arc` is copied for each owner, as it is in the save:{grown}",
                self.when()
            ),
            "Write `#[serde(with = \"SavedOnce\")]` on the field.",
        ))
    }

    /// Finds the cause for a world that is wrong as soon as it is loaded.
    fn blame_load(
        self,
        divergence: Divergence,
        report: &Report,
        first: &Snapshot,
        loaded: &Snapshot,
    ) -> Fault {
        let when = self.when();
        if !report.patched.is_empty() || !report.added.is_empty() || !report.unplaced.is_empty() {
            let remedy = "The level or a prefab builds something else each time, which a load takes for a patch. Build it from \
                          a saved seed, or use `RegistryBuilder::keep_saved`.";
            return divergence.into_fault(Cause::UnsavedState, &when, remedy);
        }
        if !report.exact
            && let Some(remedy) = suspects::of_layout(&self.check.registry, first, loaded)
        {
            return divergence.into_fault(Cause::Order, &when, &remedy);
        }
        let is_unresolved = |difference: &Difference| {
            report.unresolved.iter().any(|unresolved| {
                unresolved.entity == difference.entity
                    && Some(&unresolved.holder.name) == difference.name.as_ref()
            })
        };
        let remedy = if divergence.differences.iter().any(is_unresolved) {
            "It refers to an entity that is not saved. If that is timeless, give it a `Name`, by which a load finds it."
        } else {
            "The value does not load as it was saved. Look at its serde attributes or its conversion."
        };
        divergence.into_fault(Cause::UnsavedState, &when, remedy)
    }

    /// Finds the cause for a world that looked right after the load, and then played on differently. The error is for a
    /// load or record that fails during the search.
    fn blame_play(
        self,
        game: &mut dyn Game,
        divergence: Divergence,
        timeline: &Timeline,
    ) -> Result<Fault, Fault> {
        let registry = &self.check.registry;
        let when = self.when();
        let kept = timeline.kept().expect("it has just recorded");
        // The frame before the divergence, in the first play and in this one.
        let first = self.first_play.at(divergence.frame - 1);
        let before = timeline.copy_of(*kept.start())?;
        let mut found = suspects::of_values(registry, &first, &before, &[]);
        // A hash set may show its new order only once it has gained elements, so the wrong frame is searched too.
        let expected = self.first_play.at(divergence.frame);
        found.extend(suspects::of_values(
            registry,
            &expected,
            timeline.snapshot(),
            &divergence.differences,
        ));
        // A suspect is the cause if putting it right, and nothing else, makes the divergence go away.
        for suspect in &found {
            if self.is_cured(game, suspect, divergence.frame)? {
                let remedy = format!("The cause is that {}", suspect.describe());
                return Ok(divergence.into_fault(suspect.cause, &when, &remedy));
            }
        }
        if let Some(remedy) = suspects::of_layout(registry, &first, &before) {
            return Ok(divergence.into_fault(Cause::Order, &when, &remedy));
        }
        let mut remedy = self.check.outside_state(&game.lend().1);
        if !found.is_empty() {
            let mut described: Vec<String> = found.iter().map(Suspect::describe).collect();
            described.sort();
            described.dedup();
            remedy += &format!("\nOr it depends on several of these:{}", lines(described));
        }
        Ok(divergence.into_fault(Cause::OutsideState, &when, &remedy))
    }

    /// Whether play stays right through `frame` if the suspect is put right after the load.
    fn is_cured(self, game: &mut dyn Game, suspect: &Suspect, frame: u64) -> Result<bool, Fault> {
        // A small hash set can get its old order by luck, and so make an innocent suspect look like the cure.
        const TRIES: usize = 8;
        let first = self.first_play.at(self.save.frame);
        for _ in 0..TRIES {
            let (mut timeline, _) = self.load(game)?;
            let (world, context) = game.lend();
            suspect.undo(&self.check.registry, &first, world, &context);
            drop(context);
            if self.play_on(game, &mut timeline, frame)?.is_some() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
