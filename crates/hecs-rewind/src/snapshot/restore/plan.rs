//! Works out what must happen to a world's entities, without touching it.

use std::any::TypeId;

use ahash::AHashMap;
use hecs::{Entity, EntityRef, World};

use super::{Scope, TableRow};
use crate::allocator::{ById, IdSet, generation};
use crate::column::{bits, entity};
use crate::snapshot::handles::differing_rows;
use crate::snapshot::{Layout, ScannedArchetype, Snapshot, WorldScan};
use crate::{AlwaysSaved, Registry};

/// Tells whether a live handle is *reused*: whether it means another entity in the world than in the snapshot. It is
/// `None` where no handle can be.
pub(crate) type ReusedHandles<'a> = Option<&'a dyn Fn(u64) -> bool>;

/// An entity of the snapshot that the world lacks.
pub(crate) struct Revival {
    pub table_row: TableRow,
    pub entity: Entity,
    /// An entity of the scratch world that has the components from the prefab.
    pub in_scratch: Option<Entity>,
}

/// What a [`Restore`](super::Restore) must do to a world's entities. A *survivor* is an entity that both the world and
/// the snapshot have.
#[derive(Default)]
pub(crate) struct Plan {
    /// For each table, the archetype that already holds exactly its entities, in order.
    pub matching: Vec<Option<u32>>,
    /// The live entities to despawn.
    pub remove: Vec<Entity>,
    /// Survivors whose set of components changes.
    pub reshape: Vec<TableRow>,
    /// The entities to spawn, by ascending table and row.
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
    pub has_timeless_changes: bool,
    /// Whether `outside` is just the snapshot's timeless entities.
    pub same_outside: bool,
    /// Whether any entity must come, go or move.
    pub is_structural: bool,
    /// The tables whose values the world has already.
    pub untouched: Vec<u32>,
}

/// Fills in a [`Plan`]: first from the world's side, and then from the snapshot's.
struct Planner<'a> {
    registry: &'a Registry,
    world: &'a World,
    snapshot: &'a Snapshot,
    scope: Scope,
    reused_handles: ReusedHandles<'a>,
    plan: Plan,
}

/// Where the world's rows differ from the snapshot's.
struct Mismatches {
    /// The live entities that are not in the row that the snapshot has them in, or that it lacks.
    misplaced: Vec<u64>,
    /// By table: the rows in which its archetype differs. It is `None` if that matches, is empty or was not compared.
    wrong_rows: Vec<Option<Vec<u32>>>,
}

/// The ids that the snapshot's wrong rows ask for.
#[derive(Default)]
struct ClaimedIds {
    /// The misplaced entities that stay alive.
    survivors: IdSet,
    /// The ids that no entity from outside may keep.
    needed: IdSet,
}

impl Planner<'_> {
    fn is_reused(&self, handle: u64) -> bool {
        self.reused_handles
            .is_some_and(|is_reused| is_reused(handle))
    }

    /// Compares each archetype with its table. It fills in `matching`, and starts `outside`.
    fn compare_archetypes(&mut self, scan: &WorldScan) -> Mismatches {
        let mut wrong_rows = vec![None; self.snapshot.tables.len()];
        let mut misplaced = Vec::new();
        for (position, scanned) in scan.occupied() {
            let live = &scanned.handles[..];
            if scanned.is_timeless && self.scope == Scope::Seek {
                self.plan.outside.extend_from_slice(live);
                continue;
            }
            let wrong = self.wrong_rows(scanned);
            // A load leaves a timeless entity alone unless it is always saved, or the save has that very entity.
            let is_unsaved =
                scanned.is_timeless && !scan.types(scanned).contains(&TypeId::of::<AlwaysSaved>());
            for &handle in wrong.iter().map_while(|&row| live.get(row as usize)) {
                if is_unsaved && self.is_reused(handle) {
                    self.plan.outside.push(handle);
                } else {
                    misplaced.push(handle);
                }
            }
            match scanned.table {
                Some(table) if wrong.is_empty() => {
                    self.plan.matching[table as usize] = Some(position as u32)
                }
                Some(table) => wrong_rows[table as usize] = Some(wrong),
                None => {}
            }
        }
        Mismatches {
            misplaced,
            wrong_rows,
        }
    }

    /// The ascending rows in which an archetype and its table do not have the same entity.
    fn wrong_rows(&self, scanned: &ScannedArchetype) -> Vec<u32> {
        let Some(is_reused) = self.reused_handles else {
            return scanned.rows_unlike_table(self.snapshot);
        };
        // Equal handles prove nothing here, so each row must be asked about.
        let live = &scanned.handles[..];
        let wanted = scanned.table.map_or(&[][..], |table| {
            &self.snapshot.tables[table as usize].handles
        });
        let is_right = |row| {
            live.get(row)
                .is_some_and(|handle| Some(handle) == wanted.get(row) && !is_reused(*handle))
        };
        (0..live.len().max(wanted.len()) as u32)
            .filter(|&row| !is_right(row as usize))
            .collect()
    }

    /// Looks in the world for the entity of each wrong row. It fills in `revive`, `reshape`, `has_timeless_changes` and
    /// `same_outside`, and completes `outside`.
    fn find_entities(&mut self, mut wrong_rows: Vec<Option<Vec<u32>>>) -> ClaimedIds {
        let outside: IdSet = self.plan.outside.iter().copied().collect();
        let mut claimed = ClaimedIds::default();
        let mut timeless_then = 0;
        let mut still_timeless = 0;
        for (at, table) in self.snapshot.tables.iter().enumerate() {
            if self.plan.matching[at].is_some() {
                continue;
            }
            let was_timeless = table.layout.timeless;
            // If no archetype was compared with the table, all its rows are wrong.
            let wrong = wrong_rows[at]
                .take()
                .unwrap_or_else(|| differing_rows(&[], &table.handles));
            for row in wrong {
                // The rest are rows that only the archetype has.
                let Some(&handle) = table.handles.get(row as usize) else {
                    break;
                };
                let table_row = TableRow {
                    table: at as u32,
                    row,
                };
                timeless_then += usize::from(was_timeless);
                let live = self.world.entity(entity(handle)).ok();
                let Some(survivor) = live.filter(|_| !self.is_reused(handle)) else {
                    // A timeless entity has no recorded values, so it stays gone.
                    if !was_timeless {
                        claimed.needed.insert(handle);
                        self.plan.revive.push(Revival {
                            table_row,
                            entity: entity(handle),
                            in_scratch: None,
                        });
                    }
                    continue;
                };
                let is_outside = outside.contains(handle);
                if is_outside && was_timeless {
                    still_timeless += 1;
                } else if is_outside {
                    // It has become timeless since that frame.
                    self.plan.has_timeless_changes = true;
                } else if was_timeless {
                    // It has no recorded values for that frame, so all that can be done is to leave it.
                    self.plan.has_timeless_changes = true;
                    claimed.survivors.insert(handle);
                    self.plan.outside.push(handle);
                } else {
                    claimed.survivors.insert(handle);
                    if !has_components_of(self.registry, survivor, &table.layout, self.scope) {
                        self.plan.reshape.push(table_row);
                    }
                }
            }
        }
        self.plan.same_outside =
            timeless_then == still_timeless && still_timeless == self.plan.outside.len();
        claimed
    }

    /// The entities from outside that must give up their handles.
    fn find_displaced(&self, mut needed: IdSet) -> Vec<Entity> {
        let outside = self.plan.outside.iter().copied();
        if self.scope == Scope::Seek {
            let reused = outside.clone().filter(|&handle| self.is_reused(handle));
            needed.extend(spent_ids(self.snapshot, reused.collect()));
        }
        outside
            .filter(|&handle| needed.contains(handle))
            .map(entity)
            .collect()
    }
}

impl Plan {
    /// Compares the world that `scan` describes with the snapshot. The scan has been matched to its tables.
    pub fn new(
        registry: &Registry,
        world: &World,
        scan: &WorldScan,
        snapshot: &Snapshot,
        scope: Scope,
        reused_handles: ReusedHandles<'_>,
    ) -> Self {
        let plan = Self {
            matching: vec![None; snapshot.tables.len()],
            ..Self::default()
        };
        let mut planner = Planner {
            registry,
            world,
            snapshot,
            scope,
            reused_handles,
            plan,
        };
        let Mismatches {
            misplaced,
            wrong_rows,
        } = planner.compare_archetypes(scan);
        let ClaimedIds { survivors, needed } = planner.find_entities(wrong_rows);
        let displace = planner.find_displaced(needed);

        let mut plan = planner.plan;
        plan.is_structural = !misplaced.is_empty()
            || !plan.revive.is_empty()
            || !displace.is_empty()
            || plan.has_timeless_changes;
        plan.displace = displace;
        // A misplaced entity that no row has asked for is not in the snapshot.
        plan.remove = misplaced
            .into_iter()
            .filter(|&handle| !survivors.contains(handle))
            .map(entity)
            .collect();
        plan
    }

    /// For a snapshot of which no entity is alive. It leaves out a row that has no handle.
    pub fn revive_all(snapshot: &Snapshot) -> Self {
        let mut plan = Self::default();
        for (at, table) in (0..).zip(&snapshot.tables) {
            for (row, &handle) in (0..).zip(table.handles.iter()) {
                if let Some(entity) = Entity::from_bits(handle) {
                    let table_row = TableRow { table: at, row };
                    plan.revive.push(Revival {
                        table_row,
                        entity,
                        in_scratch: None,
                    });
                }
            }
        }
        plan
    }

    /// The revivals of one table, by ascending row.
    pub fn revivals_of(&self, table: u32) -> &[Revival] {
        let start = self
            .revive
            .partition_point(|revival| revival.table_row.table < table);
        let from = &self.revive[start..];
        &from[..from.partition_point(|revival| revival.table_row.table == table)]
    }

    /// Keeps timeless entities that have moved from coming back a second time under their old handles.
    pub fn leave_out(&mut self, moved: &AHashMap<Entity, Entity>) {
        if moved.is_empty() {
            return;
        }
        self.elsewhere = self
            .revive
            .extract_if(.., |revival| moved.contains_key(&revival.entity))
            .map(|revival| bits(revival.entity))
            .collect();
        // No entity need give way to one that is not revived after all.
        let unneeded: IdSet = self.elsewhere.iter().copied().collect();
        self.displace
            .retain(|&entity| !unneeded.contains(bits(entity)));
    }
}

/// The ids of those `handles` for which the snapshot has a later generation, free or timeless. If such a handle were
/// recorded after that frame, it would stand for two entities in one history.
fn spent_ids(snapshot: &Snapshot, handles: Vec<u64>) -> Vec<u64> {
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

/// Whether an entity has exactly the layout's managed components.
fn has_components_of(
    registry: &Registry,
    entity: EntityRef<'_>,
    layout: &Layout,
    scope: Scope,
) -> bool {
    // The first test is the usual case, and needs no lookup in the registry.
    entity.component_types().eq(layout.types.iter().copied())
        || scope.has_just(registry, entity.component_types(), &layout.declared)
}
