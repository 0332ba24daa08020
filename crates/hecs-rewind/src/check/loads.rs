//! Plays the game again after loads.

use hecs::World;
use hecs_rewind_format::Escaped;

use super::fault::{lines, refuse_stale};
use super::original::{Divergence, Original, Saved, notes_by_type};
use super::suspects::{self, Suspect};
use super::{Cause, Check, Fault, Game};
use crate::desync::Difference;
use crate::snapshot::Snapshot;
use crate::{Archive, Capacity, Report, Timeline};

/// One load of one save, and the play after it.
#[derive(Clone, Copy)]
struct Trial<'a> {
    check: &'a Check,
    original: &'a Original,
    save: &'a Saved,
    is_fresh: bool,
}

impl Check {
    pub(super) fn try_loads(&self, game: &mut dyn Game, original: &Original) -> Result<(), Fault> {
        for is_fresh in [false, true] {
            for save in &original.saves {
                Trial {
                    check: self,
                    original,
                    save,
                    is_fresh,
                }
                .run(game)?;
            }
        }
        Ok(())
    }
}

impl Trial<'_> {
    fn when(self) -> String {
        let world = if self.is_fresh { "fresh" } else { "used" };
        format!(
            "after a load of frame {} into a {world} world",
            self.save.frame
        )
    }

    fn run(self, game: &mut dyn Game) -> Result<(), Fault> {
        let (mut timeline, report) = self.load(game)?;
        // A game that has lost something may well panic if it plays on.
        self.refuse_report(&report, game.lend().0)?;
        let first = self.original.at(self.save.frame);
        if let Some(divergence) = self.compare(self.save.frame, &timeline)? {
            return Err(self.blame_load(divergence, &report, [&first, timeline.snapshot()]));
        }
        self.refuse_copies([&first, timeline.snapshot()])?;
        match self.play_on(game, &mut timeline, self.save.until)? {
            Some(divergence) => Err(self.blame_play(game, divergence, &timeline)?),
            None => Ok(()),
        }
    }

    /// The timeline keeps the frame before its last.
    fn load(self, game: &mut dyn Game) -> Result<(Timeline, Report), Fault> {
        if self.is_fresh {
            game.start_over();
        }
        let (world, context) = game.lend();
        let mut timeline = Timeline::new(&self.check.registry, Capacity::frames(2));
        let report = timeline.load_with(world, &Archive::open(&self.save.bytes)?, &context)?;
        Ok((timeline, report))
    }

    fn compare(self, frame: u64, timeline: &Timeline) -> Result<Option<Divergence>, Fault> {
        let (registry, first) = (&self.check.registry, self.original.at(frame));
        Divergence::find(registry, frame, [&first, timeline.snapshot()], |it| {
            suspects::is_saved(registry, it)
        })
    }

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

    fn refuse_report(self, report: &Report, world: &World) -> Result<(), Fault> {
        refuse_stale(&report.stale, &self.when())?;
        let hint =
            "If the level builds the entity, `Scene::mark_placed` lets it live through a load. ";
        self.check
            .refuse_lost(&report.lost, world, &self.when(), hint)?;
        let blank = report
            .blank
            .iter()
            .filter(|it| !self.check.can_do_without(&it.holder.name));
        let blank = lines(blank.map(|it| {
            let entity = it
                .entity
                .map(|entity| format!(", entity {entity:?}"))
                .unwrap_or_default();
            format!("`{}` in {}{entity}", it.field, it.holder)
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

    /// A world may fairly hold the level's copy of shared data beside the save's.
    fn refuse_copies(self, snapshots: [&Snapshot; 2]) -> Result<(), Fault> {
        const NOT_WORTH_A_WORD: usize = 16 << 10;
        let [before, after] = snapshots.map(|it| notes_by_type(&self.check.registry, it));
        let grown = before.iter().filter_map(|(name, before)| {
            let [before, after] =
                [before, after.get(name)?].map(|notes| notes.shared.values().sum::<usize>());
            (after > 2 * before + NOT_WORTH_A_WORD)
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

    /// For a world that is wrong as soon as it is loaded.
    fn blame_load(
        self,
        divergence: Divergence,
        report: &Report,
        snapshots: [&Snapshot; 2],
    ) -> Fault {
        let when = self.when();
        if !report.patched.is_empty() || !report.added.is_empty() || !report.unplaced.is_empty() {
            let remedy = "The level or a prefab builds something else each time, which a load takes for a patch. Build it from \
                          a saved seed, or use `RegistryBuilder::keep_saved`.";
            return divergence.into_fault(Cause::UnsavedState, &when, remedy);
        }
        if !report.exact
            && let Some(remedy) = suspects::of_layout(&self.check.registry, snapshots)
        {
            return divergence.into_fault(Cause::Order, &when, &remedy);
        }
        let is_cut = |it: &Difference| {
            report
                .unresolved
                .iter()
                .any(|cut| (cut.entity, Some(&cut.holder.name)) == (it.entity, it.name.as_ref()))
        };
        let remedy = match divergence.differences.iter().any(is_cut) {
            true => {
                "It refers to an entity that is not saved. If that is timeless, give it a `Name`, by which a load finds it."
            }
            false => {
                "The value does not load as it was saved. Look at its serde attributes or its conversion."
            }
        };
        divergence.into_fault(Cause::UnsavedState, &when, remedy)
    }

    /// For a world that looked right, and then played on otherwise.
    fn blame_play(
        self,
        game: &mut dyn Game,
        divergence: Divergence,
        timeline: &Timeline,
    ) -> Result<Fault, Fault> {
        let (registry, when) = (&self.check.registry, self.when());
        let kept = timeline.kept().expect("it has just recorded");
        let (first, before) = (
            self.original.at(divergence.frame - 1),
            timeline.copy_of(*kept.start())?,
        );
        // A hash set may show its new order only once it has gained elements.
        let mut found = suspects::of_values(registry, [&first, &before], &[]);
        let last = [&self.original.at(divergence.frame), timeline.snapshot()];
        found.extend(suspects::of_values(registry, last, &divergence.differences));
        for suspect in &found {
            if self.is_cured(game, suspect, divergence.frame)? {
                let remedy = format!("The cause is that {}", suspect.describe());
                return Ok(divergence.into_fault(suspect.cause, &when, &remedy));
            }
        }
        if let Some(remedy) = suspects::of_layout(registry, [&first, &before]) {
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
        let first = self.original.at(self.save.frame);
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
