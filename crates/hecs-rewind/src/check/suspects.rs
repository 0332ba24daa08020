//! What may have made a frame differ: the ways in which the frame before it was already unlike the first play's, and that
//! no plain comparison sees.

use std::collections::BTreeSet;

use ahash::AHashMap;
use hecs::World;

use super::Cause;
use crate::column::entity;
use crate::desync::Difference;
use crate::registry::{StoragePolicy, is_bookkeeping};
use crate::rewind::Sight;
use crate::snapshot::{Snapshot, WorldScan};
use crate::{Context, Registry};

/// A value that a load has not brought back as it was.
pub(super) struct Suspect {
    pub difference: Difference,
    pub cause: Cause,
    remedy: &'static str,
}

/// The position of the component or resource that differs, and how that is stored.
fn type_of<'r>(
    registry: &'r Registry,
    difference: &Difference,
) -> Option<(usize, &'r StoragePolicy)> {
    let name = difference.name.as_ref()?;
    match difference.entity {
        Some(_) => registry
            .components()
            .iter()
            .enumerate()
            .find(|(_, it)| it.name == *name)
            .map(|(at, it)| (at, &it.storage)),
        None => registry
            .resources()
            .iter()
            .enumerate()
            .find(|(_, it)| it.name == *name)
            .map(|(at, it)| (at, &it.storage)),
    }
}

/// A load need not bring back what the game has chosen not to save.
pub(super) fn is_saved(registry: &Registry, difference: &Difference) -> bool {
    type_of(registry, difference).is_none_or(|(_, storage)| storage.codec.is_some())
}

/// One for each type and way of differing. `known` are the plain differences, which are effects and not causes.
pub(super) fn of_values(
    registry: &Registry,
    [first, now]: [&Snapshot; 2],
    known: &[Difference],
) -> Vec<Suspect> {
    let ways = [
        (
            Sight::Difference,
            Cause::UnsavedState,
            "is not saved. Give it a rule that saves it.",
        ),
        (
            Sight::WithSkipped,
            Cause::UnsavedState,
            "is skipped by serde. Save it, or work it out in `after_restore`.",
        ),
        (
            Sight::WithOrder,
            Cause::Order,
            "is in another order. Use a `BTreeMap` or `BTreeSet`, or sort before use.",
        ),
    ];
    let mut suspects: Vec<Suspect> = Vec::new();
    for (sight, cause, remedy) in ways {
        for difference in first.differences(registry, now, sight) {
            let Some((at, storage)) = type_of(registry, &difference) else {
                continue;
            };
            let is_ours = difference.entity.is_some() && is_bookkeeping(at);
            let fits = (sight == Sight::Difference) == storage.codec.is_none();
            let is_new = suspects
                .iter()
                .all(|it| (&it.difference.name, it.remedy) != (&difference.name, remedy));
            if fits && is_new && !is_ours && !known.contains(&difference) {
                suspects.push(Suspect {
                    difference,
                    cause,
                    remedy,
                });
            }
        }
    }
    suspects
}

impl Suspect {
    pub fn describe(&self) -> String {
        format!("{}: it {}", self.difference, self.remedy)
    }

    /// Gives every value of its type in the world what it was in the first play, hidden parts and all.
    pub fn undo(
        &self,
        registry: &Registry,
        first: &Snapshot,
        world: &mut World,
        context: &Context<'_>,
    ) {
        let (at, _) = type_of(registry, &self.difference).expect("it was found by its type");
        if self.difference.entity.is_none() {
            return registry.resources()[at]
                .access
                .overwrite(context, &*first.resources[at]);
        }
        let component = &registry.components()[at];
        let rows = first
            .recorded()
            .filter_map(|table| Some((table, table.column(at)?)));
        let rows = rows.flat_map(|(table, column)| {
            table
                .handles
                .iter()
                .enumerate()
                .map(move |(row, it)| (*it, (column, row)))
        });
        let values: AHashMap<u64, _> = rows.collect();
        let mut scan = WorldScan::default();
        scan.take(world);
        for (position, archetype) in world
            .archetypes()
            .enumerate()
            .filter(|(_, it)| it.has_dynamic(component.live.0))
        {
            for (row, handle) in scan.of(position).iter().enumerate() {
                if let Some(&(column, first_row)) = values.get(handle) {
                    component
                        .access
                        .overwrite(archetype, row..row + 1, column, first_row);
                }
            }
        }
    }
}

/// The remedy, if the two frames have equal values but will not play on alike.
pub(super) fn of_layout(registry: &Registry, snapshots: [&Snapshot; 2]) -> Option<String> {
    let [first, now] = snapshots.map(|it| {
        it.recorded()
            .flat_map(|table| table.handles.iter().copied())
    });
    let moved = first
        .zip(now)
        .find(|(first, now)| first != now)
        .filter(|_| !registry.has_loose_order());
    if let Some((handle, _)) = moved {
        return Some(format!(
            "Queries visit the entities in another order, from {:?} on. That comes of adding or removing an ignored or waived \
             component in play. Register it. For hecs' tracker, use `RegistryBuilder::change_tracker`.",
            entity(handle)
        ));
    }
    let timeless = |snapshot: &Snapshot| {
        let tables = snapshot.ordered().filter(|table| table.layout.timeless);
        tables
            .flat_map(|table| table.handles.iter().copied())
            .collect::<BTreeSet<u64>>()
    };
    (timeless(snapshots[0]) != timeless(snapshots[1])).then(|| {
        "Timeless entities are spawned or despawned in play, which changes the handles that others get. Spawn them before \
         play, or in a second `World`."
            .to_owned()
    })
}
