//! Gives some entities a snapshot's values, and leaves the others, the resources and the order of the world alone.

use std::panic::resume_unwind;

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, EntityBuilder, World};
use hecs_rewind_format::Path;

use super::hooks::SupplyTime;
use super::references::Values;
use super::{Lost, Plan, Restore, TableRow};
use crate::allocator::{self, successor};
use crate::column::bits;
use crate::identity::{Identity, IndexCache, Observer, Root};
use crate::registry::is_bookkeeping;
use crate::snapshot::{WorldScan, interrupted};

/// What a recall does besides the removals and revivals of its plan.
pub(crate) struct Recall<'a> {
    /// The living entities that get the values of these rows.
    pub living: &'a [(TableRow, Entity)],
    /// The freelist, less the ids of the revived.
    pub free: Vec<u64>,
    /// New targets for the references of the whole world.
    pub follow: AHashMap<Entity, Entity>,
}

/// The row that a recalled entity gets its values from.
#[derive(Clone, Copy)]
struct RecalledRow {
    table_row: TableRow,
    /// Only a revived entity gets the library's own components too.
    is_revived: bool,
}

impl Restore<'_, '_> {
    /// Carries out a recall. Returns what the revived entities lack, and the timeless entities that have lost their
    /// parent.
    ///
    /// If the game's code panics, the world is [marked](interrupted::mark) before the panic goes on.
    pub fn recall(
        &self,
        world: &mut World,
        scratch: &mut World,
        plan: &Plan,
        recall: Recall<'_>,
    ) -> (Vec<Lost>, Vec<Entity>) {
        let ids = world.len() as usize + recall.free.len() + plan.revive.len();
        let outcome = interrupted::attempt(|| self.run_recall_phases(world, scratch, plan, recall));
        outcome.unwrap_or_else(|panic| {
            interrupted::mark(world, self.scope, ids);
            resume_unwind(panic)
        })
    }

    fn run_recall_phases(
        &self,
        world: &mut World,
        scratch: &mut World,
        plan: &Plan,
        recall: Recall<'_>,
    ) -> (Vec<Lost>, Vec<Entity>) {
        let Recall {
            living,
            mut free,
            follow,
        } = recall;
        let hooks = self.registry.hooks();
        self.run_remove_hooks(world, hooks, plan);
        if let Some(observer) = <dyn Observer>::of(world) {
            observer.see(world, &plan.remove);
        }
        self.map_references(world, &follow, Values::All);

        interrupted::despawn(world, &plan.remove);
        for &(table_row, entity) in living {
            self.give_components(world, entity, table_row);
        }
        for of_table in plan
            .revive
            .chunk_by(|a, b| a.table_row.table == b.table_row.table)
        {
            self.revive(world, scratch, of_table);
        }
        // Reviving has used up the world's freelist. The removed entities join it as if the game had despawned them.
        free.extend(plan.remove.iter().map(|&entity| successor(bits(entity))));
        allocator::set_free(world, &free);

        self.give_values(world, living, plan);
        self.reattach_orphans(world, plan);
        let orphaned = self.detach_orphans(world, plan);
        keep_paths_apart(world, plan);
        IndexCache::forget(world);

        self.run_revive_hooks(world, hooks, &plan.revive, SupplyTime::WithHooks);
        let lost = self.lost_in(world, plan);
        self.run_restore_hooks(world, hooks);
        (lost, orphaned)
    }

    /// Gives a living entity the set of components that it has in `table_row`.
    ///
    /// It keeps the library's records of it. Its children's numbers, for one, must not be given out again.
    fn give_components(&self, world: &mut World, entity: Entity, table_row: TableRow) {
        let table = &self.snapshot.tables[table_row.table as usize];
        let mut builder = EntityBuilder::new();
        let types = world.entity(entity).expect("it is alive").component_types();
        let has: Vec<usize> = types.filter_map(|id| self.registry.position(id)).collect();
        for (&at, column) in table.layout.components.iter().zip(&table.columns) {
            if !is_bookkeeping(at) && !has.contains(&at) {
                let access = &self.registry.components()[at].access;
                access.add(&mut builder, &**column, table_row.row as usize);
            }
        }
        world.insert(entity, builder.build()).expect("it is alive");
        let surplus = has.into_iter().filter(|&at| {
            !is_bookkeeping(at)
                && self.scope.manages(self.registry, at)
                && !table.layout.components.contains(&at)
        });
        for remove in surplus.filter_map(|at| self.registry.declared()[at].remove) {
            remove(world, entity);
        }
    }

    /// Writes the snapshot's values into the living and the revived entities.
    fn give_values(&self, world: &World, living: &[(TableRow, Entity)], plan: &Plan) {
        let living = living.iter().map(|&(table_row, entity)| {
            (
                bits(entity),
                RecalledRow {
                    table_row,
                    is_revived: false,
                },
            )
        });
        let revived = plan.revive.iter().map(|revival| {
            let table_row = revival.table_row;
            (
                bits(revival.entity),
                RecalledRow {
                    table_row,
                    is_revived: true,
                },
            )
        });
        let wanted: AHashMap<u64, RecalledRow> = living.chain(revived).collect();
        let _distrust = self.distrust_serde();
        // Values are written by archetype and row, which hecs does not tell for a handle.
        let mut scan = WorldScan::default();
        scan.read(world);
        for (position, archetype) in world.archetypes().enumerate() {
            for (row, handle) in scan.of(position).iter().enumerate() {
                let Some(&RecalledRow {
                    table_row,
                    is_revived,
                }) = wanted.get(handle)
                else {
                    continue;
                };
                let table = &self.snapshot.tables[table_row.table as usize];
                for (&at, column) in table.layout.components.iter().zip(&table.columns) {
                    if is_revived || !is_bookkeeping(at) {
                        let access = &self.registry.components()[at].access;
                        access.overwrite(
                            archetype,
                            row..row + 1,
                            &**column,
                            table_row.row as usize,
                        );
                    }
                }
            }
        }
    }
}

/// Makes sure that no later object gets the path of a revived one, or of a living child of one.
fn keep_paths_apart(world: &mut World, plan: &Plan) {
    let paths = plan
        .revive
        .iter()
        .filter_map(|revival| Some(world.get::<&Identity>(revival.entity).ok()?.path.clone()));
    let revived: AHashSet<Path> = paths.collect();
    if revived.is_empty() {
        return;
    }
    let mut by_parent: AHashMap<Option<Path>, Vec<Path>> = AHashMap::default();
    let living = world
        .query_mut::<&Identity>()
        .into_iter()
        .map(|identity| &identity.path);
    let below = living.filter(|path| path.ancestors().any(|above| revived.contains(above)));
    // An ancestor that is gone could otherwise be born again, with a child of the same path.
    for step in below.flat_map(Path::ancestors) {
        by_parent
            .entry(step.parent().cloned())
            .or_default()
            .push(step.clone());
    }
    // Each parent's counters move past the numbers of those children.
    for identity in world.query_mut::<&mut Identity>() {
        let children = by_parent.get(&Some(identity.path.clone()));
        for child in children.into_iter().flatten() {
            identity.counters.pass(child);
        }
    }
    for root in world.query_mut::<&mut Root>() {
        for child in by_parent.get(&root.prefix).into_iter().flatten() {
            root.counters.pass(child);
        }
    }
}
