//! Replaces the wrong rows of an archetype in two batches, where every component can be copied.
//!
//! hecs only appends rows, and removes one by moving the last into its place. Removing the wrong rows therefore leaves
//! right ones from the end in the holes, as fillers. The rows wanted in the holes are then appended, and removing the
//! fillers pulls each into place. Last, the end is appended anew.

use hecs::{Archetype, ColumnBatch, Entity, World};

use super::plan::{Plan, Revival};
use super::{Restore, SMALLEST_BATCH};
use crate::allocator::{self, IdSet};
use crate::column::{bits, entity};
use crate::registry::Source;
use crate::snapshot::interrupted::despawn;
use crate::snapshot::{Table, WorldScan};

/// The steps that give one archetype its table's rows. They are worked out, and the values copied, before any is taken.
pub(super) struct Refill {
    pub table: u32,
    /// The entities in wrong rows, last row first.
    wrong: Vec<Entity>,
    /// The entities that the holes have once those are gone, last hole first.
    fillers: Vec<Entity>,
    /// The rows that belong in the holes.
    holes: Option<Batch>,
    /// The rows that belong at the end, from where the fillers were taken.
    end: Option<Batch>,
}

/// Entities that are ready to be spawned together.
struct Batch {
    handles: Vec<Entity>,
    values: ColumnBatch,
}

/// Despawns the `removed` entities, and carries out the refills.
pub(super) fn remove_and_refill(world: &mut World, removed: &[Entity], refills: Vec<Refill>) {
    // Ids pass from one archetype to another, so all must be freed before any is used again.
    for refill in &refills {
        despawn(world, &refill.wrong);
    }
    despawn(world, removed);
    for refill in refills {
        if let Some(holes) = refill.holes {
            allocator::spawn_batch_as(world, &holes.handles, holes.values);
        }
        despawn(world, &refill.fillers);
        if let Some(end) = refill.end {
            allocator::spawn_batch_as(world, &end.handles, end.values);
        }
    }
}

impl Restore<'_, '_> {
    /// A refill for each archetype that allows one and has enough wrong rows. `populate` calls it once the
    /// survivors are reshaped and scanned.
    pub(super) fn refills(&self, world: &World, scan: &WorldScan, plan: &Plan) -> Vec<Refill> {
        let removed: IdSet = plan.remove.iter().copied().map(bits).collect();
        let mut rows_by_id = Vec::new();
        let archetypes = world.archetypes().zip(&scan.archetypes);
        let refills = archetypes.filter_map(|(archetype, scanned)| {
            let at = scanned.table? as usize;
            if plan.matching[at].is_some() {
                return None;
            }
            let table = &self.snapshot.tables[at];
            let revivals = plan.revivals_of(at as u32);
            // A batch can be made only of the table's values and of live ones, and not of a prefab's.
            let can_revive =
                |revival: &Revival| revival.in_scratch.is_none() && !table.layout.lacks_some();
            if table.layout.timeless || table.handles.is_empty() || !revivals.iter().all(can_revive)
            {
                return None;
            }
            let live = &scanned.handles[..];
            let mut wrong = scanned.differing_rows(&table.handles);
            // A revived entity can have the very handle of the one that it replaces.
            let repeated = revivals.iter().filter(|revival| {
                live.get(revival.table_row.row as usize) == Some(&bits(revival.entity))
            });
            wrong.extend(repeated.map(|revival| revival.table_row.row));
            if wrong.len() < SMALLEST_BATCH || self.copiers(archetype).is_none() {
                return None;
            }
            wrong.sort_unstable();
            let sources = sources(
                live,
                &table.handles,
                &wrong,
                revivals,
                &removed,
                &mut rows_by_id,
            )?;
            Some(self.refill(archetype, at, live, &wrong, &sources))
        });
        refills.collect()
    }

    /// Works out the refill of the table `at`. `sources` has one for each of the `wrong` rows that the table has.
    fn refill(
        &self,
        archetype: &Archetype,
        at: usize,
        live: &[u64],
        wrong: &[u32],
        sources: &[Source],
    ) -> Refill {
        let table = &self.snapshot.tables[at];
        let wrong_now = &wrong[..wrong.partition_point(|&row| (row as usize) < live.len())];
        // The archetype's length once the wrong rows are gone. The wrong rows below that are the holes.
        let kept = live.len() - wrong_now.len();
        let (holes, beyond) = wrong.split_at(wrong.partition_point(|&row| (row as usize) < kept));

        // Play the removals through on the rows past `kept`, to learn which of them hecs moves into each hole.
        let mut tail = live[kept..].to_vec();
        let mut fillers = Vec::with_capacity(holes.len());
        for &row in wrong_now.iter().rev() {
            match (row as usize).checked_sub(kept) {
                Some(row) => _ = tail.swap_remove(row),
                None => fillers.extend(tail.pop().map(entity)),
            }
        }
        // Each row of the end is copied from where it is now, unless it is a wrong one.
        let mut end: Vec<Source> = (kept as u32..table.handles.len() as u32)
            .map(Source::Live)
            .collect();
        for (&row, &source) in beyond.iter().zip(&sources[holes.len()..]) {
            end[row as usize - kept] = source;
        }
        let hole_handles = holes.iter().map(|&row| table.handles[row as usize]);
        Refill {
            table: at as u32,
            wrong: wrong_now
                .iter()
                .rev()
                .map(|&row| entity(live[row as usize]))
                .collect(),
            fillers,
            holes: self.batch(archetype, table, hole_handles, &sources[..holes.len()]),
            end: self.batch(
                archetype,
                table,
                table.handles[kept..].iter().copied(),
                &end,
            ),
        }
    }

    /// Copies the values of `sources` into a batch. There is none for no rows.
    fn batch(
        &self,
        archetype: &Archetype,
        table: &Table,
        handles: impl Iterator<Item = u64>,
        sources: &[Source],
    ) -> Option<Batch> {
        if sources.is_empty() {
            return None;
        }
        let batch = self.known_types.batch(
            self.registry,
            archetype.component_types(),
            sources.len() as u32,
        )?;
        for &at in &table.layout.declared {
            self.registry.components()[at].access.gather(
                archetype,
                table.column(at),
                sources,
                &batch,
            );
        }
        Some(Batch {
            handles: handles.map(entity).collect(),
            values: batch.build().expect("every column was filled"),
        })
    }
}

/// Where the values for each wrong row of `wanted` are. There is no answer unless the archetype's survivors are just
/// those of its table, which a component that a restore leaves alone can prevent.
///
/// `rows_by_id` is working memory, which the calls for all archetypes share.
fn sources(
    live: &[u64],
    wanted: &[u64],
    wrong: &[u32],
    revivals: &[Revival],
    removed: &IdSet,
    rows_by_id: &mut Vec<u32>,
) -> Option<Vec<Source>> {
    // Note the row of each survivor that is in a wrong one. Each must turn up in the table below.
    let mut unplaced = 0_usize;
    for (row, handle) in wrong
        .iter()
        .map_while(|&row| Some((row, *live.get(row as usize)?)))
    {
        if !removed.contains(handle) {
            let id = handle as u32 as usize;
            rows_by_id.resize(rows_by_id.len().max(id + 1), 0);
            rows_by_id[id] = row;
            unplaced += 1;
        }
    }
    let mut revived = revivals
        .iter()
        .map(|revival| revival.table_row.row)
        .peekable();
    let mut sources = Vec::with_capacity(wrong.len());
    for (row, handle) in wrong
        .iter()
        .map_while(|&row| Some((row, *wanted.get(row as usize)?)))
    {
        sources.push(match revived.next_if_eq(&row) {
            Some(_) => Source::Recorded(row),
            None => {
                let now = *rows_by_id.get(handle as u32 as usize)?;
                // The entry may be left over from another archetype, so it is checked.
                let survives = live.get(now as usize) == Some(&handle) && !removed.contains(handle);
                unplaced = unplaced.checked_sub(1).filter(|_| survives)?;
                Source::Live(now)
            }
        });
    }
    (unplaced == 0).then_some(sources)
}
