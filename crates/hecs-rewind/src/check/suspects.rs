//! Looks for what made a frame differ after a load or a rewind.
//!
//! The frame before it seemed equal to the first play's. A *suspect* is a way in which it was not, and that the plain
//! comparison does not see: a value that is not saved, a skipped field, or an order.

use std::collections::BTreeSet;

use ahash::AHashMap;
use hecs::World;

use super::Cause;
use crate::column::entity;
use crate::desync::Difference;
use crate::registry::{StoragePolicy, is_bookkeeping};
use crate::rewind::ComparisonMode;
use crate::snapshot::{Snapshot, WorldScan};
use crate::{Context, Registry};

/// A value that a load has not brought back as it was. `loads` tests each, by putting it right and playing again.
pub(super) struct Suspect {
    pub difference: Difference,
    pub cause: Cause,
    /// What is wrong and what to do, as the rest of a sentence that starts with "it".
    remedy: &'static str,
}

/// The position of the component or resource that differs, and how that is stored.
fn type_of<'r>(
    registry: &'r Registry,
    difference: &Difference,
) -> Option<(usize, &'r StoragePolicy)> {
    let name = difference.name.as_ref()?;
    if difference.entity.is_some() {
        let components = registry.components();
        let at = components.iter().position(|it| it.name == *name)?;
        Some((at, &components[at].storage))
    } else {
        let resources = registry.resources();
        let at = resources.iter().position(|it| it.name == *name)?;
        Some((at, &resources[at].storage))
    }
}

/// Whether a difference is in something that is saved. A load need not bring back anything else.
pub(super) fn is_saved(registry: &Registry, difference: &Difference) -> bool {
    type_of(registry, difference).is_none_or(|(_, storage)| storage.codec.is_some())
}

/// The suspects among the values of two frames, one for each type and way of differing. The `known` differences are
/// effects and not causes, so they are left out.
pub(super) fn of_values(
    registry: &Registry,
    first: &Snapshot,
    now: &Snapshot,
    known: &[Difference],
) -> Vec<Suspect> {
    let ways = [
        (
            ComparisonMode::Difference,
            Cause::UnsavedState,
            "is not saved. Give it a rule that saves it.",
        ),
        (
            ComparisonMode::WithSkipped,
            Cause::UnsavedState,
            "is skipped by serde. Save it, or work it out in `after_restore`.",
        ),
        (
            ComparisonMode::WithOrder,
            Cause::Order,
            "is in another order. Use a `BTreeMap` or `BTreeSet`, or sort before use.",
        ),
    ];
    let mut suspects: Vec<Suspect> = Vec::new();
    for (mode, cause, remedy) in ways {
        for difference in first.differences(registry, now, mode) {
            let Some((at, storage)) = type_of(registry, &difference) else {
                continue;
            };
            let is_the_librarys = difference.entity.is_some() && is_bookkeeping(at);
            // The first way is for types that are not saved, and the other two are for those that are.
            let fits = (mode == ComparisonMode::Difference) == storage.codec.is_none();
            let is_new = suspects
                .iter()
                .all(|other| other.difference.name != difference.name || other.remedy != remedy);
            if fits && is_new && !is_the_librarys && !known.contains(&difference) {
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
                .map(move |(row, handle)| (*handle, (column, row)))
        });
        // A load may have put the entities in other rows, so the values are matched by handle.
        let values: AHashMap<u64, _> = rows.collect();
        let mut scan = WorldScan::default();
        scan.take(world);
        for (position, archetype) in world
            .archetypes()
            .enumerate()
            .filter(|(_, archetype)| archetype.has_dynamic(component.live.0))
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

/// A remedy, if two frames with equal values would not play on alike: their entities are in another order, or their
/// timeless entities differ.
pub(super) fn of_layout(registry: &Registry, first: &Snapshot, now: &Snapshot) -> Option<String> {
    let [first_order, order_now] = [first, now].map(|snapshot| {
        snapshot
            .recorded()
            .flat_map(|table| table.handles.iter().copied())
    });
    // A game that has chosen loose order has said that it does not depend on this.
    let moved = first_order
        .zip(order_now)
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
    (timeless(first) != timeless(now)).then(|| {
        "Timeless entities are spawned or despawned in play, which changes the handles that others get. Spawn them before \
         play, or in a second `World`."
            .to_owned()
    })
}
