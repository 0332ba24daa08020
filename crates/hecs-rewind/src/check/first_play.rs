//! Plays the game for the first time, and compares the frames of later plays with those.

use std::any::TypeId;
use std::collections::BTreeMap;

use ahash::AHashSet;
use hecs_rewind_format::Escaped;

use super::fault::lines;
use super::{Cause, Check, Fault, Game};
use crate::desync::Difference;
use crate::report::UndeclaredType;
use crate::rewind::{ComparisonMode, Digest, DigestFindings};
use crate::snapshot::Snapshot;
use crate::{Capacity, Registry, Timeline};

/// About this many saves are spread evenly over the frames. Play goes on from each to the end.
const REGULAR_SAVES: u64 = 6;
/// A short-lived kind of object may be in none of those. So an extra save is made whenever a new archetype appears,
/// until there are this many saves.
const MOST_SAVES: usize = 64;
/// Play goes on from an extra save for only this many frames.
const FRAMES_AFTER_EXTRA_SAVE: u64 = 8;

/// The frames and saves of the first play. The rewinds and the loads are compared with it.
pub(super) struct FirstPlay {
    /// It has every frame, and records no more.
    pub timeline: Timeline,
    pub saves: Vec<SavedFrame>,
}

/// A save that was made in the first play.
pub(super) struct SavedFrame {
    pub frame: u64,
    /// The last frame to play after loading it.
    pub until: u64,
    pub bytes: Vec<u8>,
}

impl FirstPlay {
    /// Plays and records all frames, and fails on the faults that show without a second play.
    pub fn play(check: &Check, game: &mut dyn Game) -> Result<Self, Fault> {
        let Check {
            registry, frames, ..
        } = check;
        let all = usize::try_from(*frames).map_or(usize::MAX, |frames| frames.saturating_add(1));
        let mut first_play = Self {
            timeline: Timeline::new(registry, Capacity::frames(all)),
            saves: Vec::new(),
        };
        let mut forgotten = Vec::<UndeclaredType>::new();
        let mut archetypes = AHashSet::<Box<[TypeId]>>::new();
        for frame in 0..=*frames {
            // Frame 0 is the game as it was set up.
            if frame > 0 {
                game.step(frame);
            }
            let (world, context) = game.lend();
            first_play.timeline.record_with(world, &context)?;
            // This is asked in every frame, since a type may be in the world for only a few.
            for found in registry.undeclared_types(world) {
                if forgotten.iter().all(|it| it.id != found.id) {
                    forgotten.push(found);
                }
            }
            let known = archetypes.len();
            archetypes.extend(
                first_play
                    .timeline
                    .snapshot()
                    .recorded()
                    .map(|table| table.layout.types.clone()),
            );
            let is_regular = frame % frames.div_ceil(REGULAR_SAVES).max(1) == 0;
            let is_extra = archetypes.len() > known && first_play.saves.len() < MOST_SAVES;
            if is_regular || is_extra {
                let until = if is_regular {
                    *frames
                } else {
                    (frame + FRAMES_AFTER_EXTRA_SAVE).min(*frames)
                };
                let bytes = first_play.timeline.save_with(&context)?.to_bytes()?;
                first_play.saves.push(SavedFrame {
                    frame,
                    until,
                    bytes,
                });
            }
        }
        refuse_forgotten(&forgotten)?;
        first_play.refuse_broken_promises()?;
        first_play.refuse_guessed_orders(registry)?;
        Ok(first_play)
    }

    /// A copy of one of its frames.
    pub fn at(&self, frame: u64) -> Snapshot {
        let frame = self.timeline.frame(frame).expect("every frame is kept");
        self.timeline.copy_of(frame).expect("it was just found")
    }

    fn refuse_broken_promises(&mut self) -> Result<(), Fault> {
        let broken = self.timeline.take_broken_promises();
        if broken.is_empty() {
            return Ok(());
        }
        let finding = format!(
            "entities that are marked `Still` have changed:{}",
            lines(broken)
        );
        Err(Fault::new(
            Cause::BrokenPromise,
            finding,
            "Remove the marker before a change.",
        ))
    }

    /// Fails if a saved frame has a foreign map of which the game has not said whether its order matters.
    fn refuse_guessed_orders(&self, registry: &Registry) -> Result<(), Fault> {
        let mut holders = BTreeMap::new();
        for save in &self.saves {
            for (name, notes) in notes_by_type(registry, &self.at(save.frame)) {
                holders.extend(notes.guessed.into_iter().map(|map| (map, name)));
            }
        }
        if holders.is_empty() {
            return Ok(());
        }
        let maps = lines(
            holders
                .iter()
                .map(|(map, name)| format!("`{map}` in `{}`", Escaped(name))),
        );
        Err(Fault::new(
            Cause::Order,
            format!(
                "checksums leave out the order of these maps, and so could hide a desync:{maps}"
            ),
            "Say whether it matters, with `RegistryBuilder::ordered` or `unordered`.",
        ))
    }
}

fn refuse_forgotten(forgotten: &[UndeclaredType]) -> Result<(), Fault> {
    if forgotten.is_empty() {
        return Ok(());
    }
    // A game that is being adopted wants the whole list.
    let types: String = forgotten.iter().map(|it| format!("\n  {it}")).collect();
    Err(Fault::new(
        Cause::ForgottenType,
        format!("these types would neither rewind nor be saved:{types}"),
        "Register what play depends on, supply what is only drawn or heard, and ignore the rest.",
    ))
}

/// What a digest notes of each component and resource, by its registered name.
pub(super) fn notes_by_type<'r>(
    registry: &'r Registry,
    snapshot: &Snapshot,
) -> BTreeMap<&'r str, DigestFindings> {
    let of_tables = snapshot.recorded().flat_map(|table| {
        let names = table
            .layout
            .components
            .iter()
            .map(|&at| &registry.components()[at].name);
        names.zip(&table.columns)
    });
    let of_resources = registry
        .resources()
        .iter()
        .map(|it| &it.name)
        .zip(&snapshot.resources);
    let mut all = BTreeMap::new();
    let mut digest = Digest::new(&registry.view(ComparisonMode::Difference));
    for (name, column) in of_tables.chain(of_resources) {
        // A component has a column in each of its tables, and their notes add up. The hash itself is not used.
        digest.notes = Some(all.remove(&**name).unwrap_or_default());
        column.hash_rows(&vec![0; column.len()], 0, false, &mut digest);
        if let Some(notes) = digest.notes.take() {
            all.insert(&**name, notes);
        }
    }
    all
}

/// A frame that came out otherwise than in the first play.
pub(super) struct Divergence {
    pub frame: u64,
    /// There is at least one.
    pub differences: Vec<Difference>,
}

impl Divergence {
    /// Compares a frame of the first play with the same frame `now`. Only the differences that `compared` accepts
    /// count.
    ///
    /// It returns `None` if there are none. If only an order differs, the cause is known, and it returns that fault.
    pub fn find(
        registry: &Registry,
        frame: u64,
        first: &Snapshot,
        now: &Snapshot,
        compared: impl Fn(&Difference) -> bool,
    ) -> Result<Option<Self>, Fault> {
        let mut differences = first.differences(registry, now, ComparisonMode::Difference);
        differences.retain(&compared);
        if differences.is_empty() {
            return Ok(None);
        }
        let divergence = Self { frame, differences };
        if first
            .differences(registry, now, ComparisonMode::WithoutOrder)
            .iter()
            .any(compared)
        {
            return Ok(Some(divergence));
        }
        let remedy = "Only the order of a foreign collection differs, which checksums see. If it is a set, say so with \
                      `RegistryBuilder::unordered`. If the order matters, use a collection that keeps it.";
        Err(divergence.into_fault(Cause::Order, "when it was played or loaded again", remedy))
    }

    /// `when` says what came before the frame, as in "after a rewind".
    pub fn into_fault(self, cause: Cause, when: &str, remedy: &str) -> Fault {
        let finding = format!(
            "frame {} came out differently {when}:{}",
            self.frame,
            lines(&self.differences)
        );
        Fault {
            differences: self.differences,
            ..Fault::new(cause, finding, remedy)
        }
    }
}
