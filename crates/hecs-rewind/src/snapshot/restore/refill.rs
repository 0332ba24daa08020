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

pub(super) struct Refill {
    pub table: u32,
    /// The entities in wrong rows, last row first.
    wrong: Vec<Entity>,
    /// The entities that the holes have once those are gone, last hole first.
    fillers: Vec<Entity>,
    holes: Option<Batch>,
    end: Option<Batch>,
}

struct Batch {
    handles: Vec<Entity>,
    values: ColumnBatch,
}

impl Refill {
    /// Every refill must be cleared before any is filled, since ids pass from one archetype to another.
    pub fn clear(&self, world: &mut World) {
        despawn(world, &self.wrong);
    }

    pub fn fill(self, world: &mut World) {
        self.holes
            .into_iter()
            .for_each(|holes| allocator::spawn_batch_as(world, &holes.handles, holes.values));
        despawn(world, &self.fillers);
        self.end
            .into_iter()
            .for_each(|end| allocator::spawn_batch_as(world, &end.handles, end.values));
    }
}

impl Restore<'_, '_> {
    /// It needs a fresh survey, taken after survivors were reshaped.
    pub(super) fn refills(&self, world: &World, scan: &WorldScan, plan: &Plan) -> Vec<Refill> {
        let removed: IdSet = plan.remove.iter().copied().map(bits).collect();
        let mut rows_by_id = Vec::new();
        let refills = world
            .archetypes()
            .enumerate()
            .filter_map(|(position, archetype)| {
                let seen = &scan.archetypes[position];
                let at = seen
                    .table
                    .map(|at| at as usize)
                    .filter(|&at| plan.whole[at].is_none())?;
                let (table, revivals) = (&self.snapshot.tables[at], plan.revivals_of(at as u32));
                let live = scan.of(position);
                let can_revive =
                    |revival: &Revival| revival.staged.is_none() && !table.layout.lacks_some();
                if table.layout.timeless
                    || table.handles.is_empty()
                    || !revivals.iter().all(can_revive)
                {
                    return None;
                }
                let mut wrong = seen.differing_rows(&table.handles);
                // A revived entity can have the very handle of the one that it replaces.
                let repeated = revivals
                    .iter()
                    .filter(|it| live.get(it.spot.row as usize) == Some(&bits(it.entity)));
                wrong.extend(repeated.map(|revival| revival.spot.row));
                if wrong.len() < SMALLEST_BATCH {
                    return None;
                }
                self.copiers(archetype)?;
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
        let kept = live.len() - wrong_now.len();
        let (holes, beyond) = wrong.split_at(wrong.partition_point(|&row| (row as usize) < kept));

        let (mut end, mut fillers) = (live[kept..].to_vec(), Vec::with_capacity(holes.len()));
        for &row in wrong_now.iter().rev() {
            match (row as usize).checked_sub(kept) {
                Some(row) => _ = end.swap_remove(row),
                None => fillers.extend(end.pop().map(entity)),
            }
        }
        let mut end: Vec<Source> = (kept as u32..table.handles.len() as u32)
            .map(Source::Live)
            .collect();
        beyond
            .iter()
            .zip(&sources[holes.len()..])
            .for_each(|(&row, &source)| end[row as usize - kept] = source);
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
fn sources(
    live: &[u64],
    wanted: &[u64],
    wrong: &[u32],
    revivals: &[Revival],
    removed: &IdSet,
    rows_by_id: &mut Vec<u32>,
) -> Option<Vec<Source>> {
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
    let mut revived = revivals.iter().map(|revival| revival.spot.row).peekable();
    let mut sources = Vec::with_capacity(wrong.len());
    for (row, handle) in wrong
        .iter()
        .map_while(|&row| Some((row, *wanted.get(row as usize)?)))
    {
        sources.push(match revived.next_if_eq(&row) {
            Some(_) => Source::Recorded(row),
            None => {
                let now = *rows_by_id.get(handle as u32 as usize)?;
                let survives = live.get(now as usize) == Some(&handle) && !removed.contains(handle);
                unplaced = unplaced.checked_sub(1).filter(|_| survives)?;
                Source::Live(now)
            }
        });
    }
    (unplaced == 0).then_some(sources)
}
