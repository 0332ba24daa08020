//! Works out what must happen to a world's entities, without touching it.

use std::any::TypeId;

use ahash::AHashMap;
use hecs::{Entity, EntityRef, World};

use super::Scope;
use crate::allocator::{ById, IdSet, generation};
use crate::column::{bits, entity};
use crate::snapshot::{Layout, Snapshot, WorldScan};
use crate::{AlwaysSaved, Registry};

/// Tells the live entities that are not the snapshot's entity of the same handle, where there may be any.
pub(crate) type ReusedHandles<'a> = Option<&'a dyn Fn(u64) -> bool>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Spot {
    pub table: u32,
    pub row: u32,
}

pub(crate) struct Revival {
    pub spot: Spot,
    pub entity: Entity,
    /// An entity of the stage that has the components from the prefab.
    pub staged: Option<Entity>,
}

#[derive(Default)]
pub(crate) struct Plan {
    /// For each table, the archetype that already holds exactly its entities, in order.
    pub whole: Vec<Option<u32>>,
    pub remove: Vec<Entity>,
    /// Survivors whose set of components changes.
    pub reshape: Vec<Spot>,
    /// By ascending spot.
    pub revive: Vec<Revival>,
    /// Live entities that the restore leaves alone.
    pub outside: Vec<u64>,
    /// Those of `outside` whose id a revived entity needs, or whose handle an earlier entity has had.
    pub displace: Vec<Entity>,
    /// The old and new handle of each of `displace`, once it has moved.
    pub moved: Vec<(Entity, Entity)>,
    /// The snapshot's entities that are not revived, because they are alive under other handles.
    pub elsewhere: Vec<u64>,
    /// Whether an entity is timeless in only one of the world and the snapshot.
    pub changed_sides: bool,
    /// Whether `outside` is just the snapshot's timeless entities.
    pub same_outside: bool,
    /// Whether any entity must come, go or move.
    pub is_structural: bool,
    /// The tables whose values the world has already.
    pub untouched: Vec<u32>,
}

impl Plan {
    /// It needs a fresh survey, with its tables found.
    pub fn new(
        registry: &Registry,
        world: &World,
        scan: &WorldScan,
        snapshot: &Snapshot,
        scope: Scope,
        reused_handles: ReusedHandles<'_>,
    ) -> Self {
        let is_reused = |handle| reused_handles.is_some_and(|is_reused| is_reused(handle));
        let mut plan = Self {
            whole: vec![None; snapshot.tables.len()],
            ..Self::default()
        };
        let mut wrong_rows: Vec<Option<Vec<u32>>> = vec![None; snapshot.tables.len()];
        let mut loose = Vec::new();
        for (position, seen) in scan.occupied() {
            let (live, timeless) = (&seen.handles[..], seen.is_timeless);
            if timeless && scope == Scope::Seek {
                plan.outside.extend_from_slice(live);
                continue;
            }
            let table = seen.table.map(|table| table as usize);
            let wanted = table.map_or(&[][..], |table| &snapshot.tables[table].handles);
            let wrong = match reused_handles {
                None => seen.rows_unlike_table(snapshot),
                Some(is_reused) => {
                    let is_right = |row| {
                        live.get(row)
                            .is_some_and(|it| Some(it) == wanted.get(row) && !is_reused(*it))
                    };
                    (0..live.len().max(wanted.len()) as u32)
                        .filter(|&row| !is_right(row as usize))
                        .collect()
                }
            };
            let unsaved = timeless && !scan.types(seen).contains(&TypeId::of::<AlwaysSaved>());
            for &handle in wrong.iter().map_while(|&row| live.get(row as usize)) {
                if unsaved && is_reused(handle) {
                    &mut plan.outside
                } else {
                    &mut loose
                }
                .push(handle);
            }
            match table {
                Some(table) if wrong.is_empty() => plan.whole[table] = Some(position as u32),
                Some(table) => wrong_rows[table] = Some(wrong),
                None => {}
            }
        }

        let outside: IdSet = plan.outside.iter().copied().collect();
        let (mut claimed, mut needed) = (IdSet::default(), IdSet::default());
        let (mut timeless_then, mut still_timeless) = (0, 0);
        for (at, table) in snapshot
            .tables
            .iter()
            .enumerate()
            .filter(|(at, _)| plan.whole[*at].is_none())
        {
            let wrong = wrong_rows[at]
                .take()
                .unwrap_or_else(|| differing_rows(&[], &table.handles));
            for (row, handle) in wrong
                .into_iter()
                .map_while(|row| Some((row, *table.handles.get(row as usize)?)))
            {
                let spot = Spot {
                    table: at as u32,
                    row,
                };
                let survivor = world
                    .entity(entity(handle))
                    .ok()
                    .filter(|_| !is_reused(handle));
                timeless_then += usize::from(table.layout.timeless);
                match (survivor, table.layout.timeless, outside.contains(handle)) {
                    (None, true, _) => {}
                    (Some(_), true, true) => still_timeless += 1,
                    (Some(_), false, true) => plan.changed_sides = true,
                    // It has no recorded values for this frame, so all that can be done is to leave it.
                    (Some(_), true, false) => {
                        plan.changed_sides = true;
                        claimed.insert(handle);
                        plan.outside.push(handle);
                    }
                    (Some(survivor), false, false) => {
                        claimed.insert(handle);
                        if !has_components_of(registry, survivor, &table.layout, scope) {
                            plan.reshape.push(spot);
                        }
                    }
                    (None, false, _) => {
                        needed.insert(handle);
                        plan.revive.push(Revival {
                            spot,
                            entity: entity(handle),
                            staged: None,
                        });
                    }
                }
            }
        }
        plan.is_structural = !loose.is_empty() || !plan.revive.is_empty() || plan.changed_sides;
        plan.same_outside = timeless_then == still_timeless && still_timeless == plan.outside.len();
        plan.remove = loose
            .into_iter()
            .filter(|handle| !claimed.contains(*handle))
            .map(entity)
            .collect();
        if scope == Scope::Seek {
            needed.extend(spent(
                snapshot,
                plan.outside
                    .iter()
                    .copied()
                    .filter(|handle| is_reused(*handle))
                    .collect(),
            ));
        }
        plan.displace = plan
            .outside
            .iter()
            .copied()
            .filter(|handle| needed.contains(*handle))
            .map(entity)
            .collect();
        plan.is_structural |= !plan.displace.is_empty();
        plan
    }

    /// For a snapshot of which no entity is alive. It leaves out a row that has no handle.
    pub fn revive_all(snapshot: &Snapshot) -> Self {
        let rows = (0..).zip(&snapshot.tables).flat_map(|(table, it)| {
            (0..)
                .zip(it.handles.iter())
                .filter_map(move |(row, &handle)| {
                    Some(Revival {
                        spot: Spot { table, row },
                        entity: Entity::from_bits(handle)?,
                        staged: None,
                    })
                })
        });
        Self {
            revive: rows.collect(),
            ..Self::default()
        }
    }

    pub fn revivals_of(&self, table: u32) -> &[Revival] {
        let from = &self.revive[self.revive.partition_point(|it| it.spot.table < table)..];
        &from[..from.partition_point(|it| it.spot.table == table)]
    }

    /// Keeps timeless entities that have moved from coming back a second time under their old handles.
    pub fn leave_out(&mut self, moved: &AHashMap<Entity, Entity>) {
        if moved.is_empty() {
            return;
        }
        self.elsewhere = self
            .revive
            .extract_if(.., |it| moved.contains_key(&it.entity))
            .map(|it| bits(it.entity))
            .collect();
        let unneeded: IdSet = self.elsewhere.iter().copied().collect();
        self.displace
            .retain(|&entity| !unneeded.contains(bits(entity)));
    }
}

/// The ids of those `handles` that the snapshot has left behind. If one were recorded after that frame, it would stand
/// for two entities in one history.
fn spent(snapshot: &Snapshot, handles: Vec<u64>) -> Vec<u64> {
    if handles.is_empty() {
        return handles;
    }
    let by_id = ById::new(&handles);
    let timeless = snapshot
        .ordered()
        .filter(|table| table.layout.timeless)
        .flat_map(|table| table.handles.iter());
    let theirs = snapshot.free.iter().chain(timeless).copied();
    theirs
        .filter(|&handle| {
            by_id
                .generation(handle)
                .is_some_and(|own| own < generation(handle))
        })
        .collect()
}

/// The ascending rows in which two lists differ, with those that only one of them has.
pub(in crate::snapshot) fn differing_rows(a: &[u64], b: &[u64]) -> Vec<u32> {
    // A block is small enough that most have no difference even under churn, and is tested without a branch.
    const BLOCK: usize = 8;
    let common = a.len().min(b.len());
    let ((a_blocks, _), (b_blocks, _)) = (
        a[..common].as_chunks::<BLOCK>(),
        b[..common].as_chunks::<BLOCK>(),
    );
    let mut rows = Vec::new();
    for (first, (a, b)) in (0..).step_by(BLOCK).zip(a_blocks.iter().zip(b_blocks)) {
        if a.iter().zip(b).fold(0, |bits, (a, b)| bits | (a ^ b)) != 0 {
            let mut differing =
                (0..BLOCK).fold(0_u32, |mask, at| mask | u32::from(a[at] != b[at]) << at);
            while differing != 0 {
                rows.push(first + differing.trailing_zeros());
                differing &= differing - 1;
            }
        }
    }
    rows.extend(
        (common - common % BLOCK..common)
            .filter(|&row| a[row] != b[row])
            .map(|row| row as u32),
    );
    rows.extend(common as u32..a.len().max(b.len()) as u32);
    rows
}

fn has_components_of(
    registry: &Registry,
    entity: EntityRef<'_>,
    layout: &Layout,
    scope: Scope,
) -> bool {
    entity.component_types().eq(layout.types.iter().copied())
        || scope.has_just(registry, entity.component_types(), &layout.declared)
}
