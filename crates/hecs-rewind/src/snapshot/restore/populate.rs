//! Gives a world the snapshot's entities, each with the right set of components.
//!
//! A change of more than one component passes through the scratch world. Two `remove_one` calls in the game's world
//! would create a third archetype, and so change later query order. In a seek, an entity that `supply` completes is put
//! together there too, under its own handle, and enters whole.

use std::panic::resume_unwind;

use hecs::{ColumnBatchType, Entity, EntityBuilder, World};

use super::hooks::SupplyTime;
use super::plan::{Plan, Revival};
use super::{Restore, SMALLEST_BATCH, Scope, TableRow, refill};
use crate::allocator;
use crate::column::entity;
use crate::snapshot::{Table, WorldScan, interrupted};

/// How an entity's set of components differs from its table's.
struct ComponentSetDiff {
    /// For each component that it must lose, the function that removes it.
    surplus: Vec<fn(&mut World, Entity)>,
    /// The table's columns whose component it lacks.
    missing: Vec<usize>,
}

/// What becomes of an entity's declared components that the scope does not manage.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Unmanaged {
    /// They stay.
    Keep,
    /// Those that the table's entities did not have are removed.
    MatchTable,
}

impl ComponentSetDiff {
    /// Whether one call of hecs does it. A second would pass through an archetype that the game may never have made.
    fn takes_one_step(&self) -> bool {
        self.surplus.len() + usize::from(!self.missing.is_empty()) <= 1
    }
}

impl Restore<'_, '_> {
    /// Gives each of these survivors its table's set of components.
    fn reshape(&self, world: &mut World, scratch: &mut World, table_rows: &[TableRow]) {
        let mut builder = EntityBuilder::new();
        for &table_row in table_rows {
            let handle = entity(
                self.snapshot.tables[table_row.table as usize].handles[table_row.row as usize],
            );
            let diff = self.component_set_diff(world, handle, table_row, Unmanaged::Keep);
            if diff.takes_one_step() {
                self.conform(world, handle, table_row, &diff, &mut builder);
                continue;
            }
            // The archetypes in between are made in the scratch world, where they do no harm.
            let in_scratch = allocator::take_out(world, scratch, handle);
            let conformed = interrupted::attempt(|| {
                self.conform(scratch, in_scratch, table_row, &diff, &mut builder)
            });
            // The entity goes back even if the game's code has panicked.
            allocator::put_back(world, scratch, in_scratch, handle);
            conformed.unwrap_or_else(|panic| resume_unwind(panic));
        }
    }

    /// Removes, reshapes and revives entities. It needs the scan that the plan was made from.
    ///
    /// Returns the tables of a load whose values need no more writing.
    pub(super) fn populate(
        &self,
        world: &mut World,
        scratch: &mut World,
        scan: &mut WorldScan,
        plan: &Plan,
        supply_time: SupplyTime,
    ) -> Vec<u32> {
        self.reshape(world, scratch, &plan.reshape);
        if !plan.reshape.is_empty() || !plan.displace.is_empty() {
            self.scan_again(world, scan, plan);
        }
        let refills = self.refills(world, scan, plan);
        let mut is_refilled = vec![false; self.snapshot.tables.len()];
        for refill in &refills {
            is_refilled[refill.table as usize] = true;
        }
        refill::remove_and_refill(world, &plan.remove, refills);

        let mut isolated = World::new();
        let mut complete = Vec::new();
        // In a new world the tables make their archetypes in order. An empty one takes its turn, or a rebuild would
        // follow.
        let is_new_world = self.scope == Scope::Load && scan.archetypes.len() == 1;
        for (table, is_refilled) in (0..).zip(is_refilled) {
            if is_refilled {
                continue;
            }
            let revivals = plan.revivals_of(table);
            if revivals.is_empty() {
                if is_new_world && let Some(batch) = self.empty_archetype(table as usize) {
                    allocator::spawn_batch_as(world, &[], batch.build().expect("it has no rows"));
                }
                continue;
            }
            if supply_time == SupplyTime::BeforeEntering
                && self.snapshot.tables[table as usize].layout.lacks_some()
            {
                self.revive_supplied(world, scratch, &mut isolated, revivals);
            } else {
                self.revive(world, scratch, revivals);
            }
            // An entity that is made from its table alone has its final values. One from a prefab has the prefab's.
            let rows = self.snapshot.tables[table as usize].handles.len();
            let is_from_table = |revival: &Revival| revival.in_scratch.is_none();
            if self.scope == Scope::Load
                && revivals.len() == rows
                && revivals.iter().all(is_from_table)
            {
                complete.push(table);
            }
        }
        complete
    }

    /// Completes each entity in the empty world `isolated`, under its own handle, and only then moves it into the
    /// world.
    ///
    /// In the world, an entity that got a component from a supplier would leave behind an archetype without it, which
    /// only a rebuild could remove.
    fn revive_supplied(
        &self,
        world: &mut World,
        scratch: &mut World,
        isolated: &mut World,
        revivals: &[Revival],
    ) {
        for revival in revivals {
            self.revive_alone(isolated, scratch, revival);
            for supply in &self.registry.hooks().suppliers {
                supply(isolated, revival.entity, self.context);
            }
            allocator::put_back(world, isolated, revival.entity, revival.entity);
        }
    }

    /// Adds the entities of a [plan that revives all](Plan::revive_all) to a world, and touches nothing else there. The
    /// caller sets the freelist.
    pub fn add_to(&self, world: &mut World, scratch: &mut World, plan: &Plan) {
        let mut isolated = World::new();
        let is_alike = |a: &Revival, b: &Revival| {
            a.table_row.table == b.table_row.table
                && a.in_scratch.is_some() == b.in_scratch.is_some()
        };
        for revivals in plan.revive.chunk_by(is_alike) {
            if revivals[0].in_scratch.is_none() {
                self.revive(world, scratch, revivals);
                continue;
            }
            for revival in revivals {
                // Under its own handle, it would make that world's list of ids as long as the real world's.
                let entity = allocator::handle(0, 1);
                self.revive_alone(&mut isolated, scratch, &Revival { entity, ..*revival });
                allocator::put_back(world, &mut isolated, entity, revival.entity);
            }
        }
    }

    /// Revives an entity in an empty world, with its final values.
    fn revive_alone(&self, isolated: &mut World, scratch: &mut World, revival: &Revival) {
        self.revive(isolated, scratch, std::slice::from_ref(revival));
        // What came from a prefab still has the prefab's values.
        if revival.in_scratch.is_some() {
            let _distrust = self.distrust_serde();
            let table = &self.snapshot.tables[revival.table_row.table as usize];
            let archetype = isolated
                .archetypes()
                .find(|archetype| !archetype.is_empty());
            let archetype = archetype.expect("the entity is the only one there");
            for (&at, column) in table.layout.components.iter().zip(&table.columns) {
                let access = &self.registry.components()[at].access;
                access.overwrite(archetype, 0..1, &**column, revival.table_row.row as usize);
            }
        }
    }

    /// Spawns some entities of one table. One that has a prefab keeps the prefab's values until they are overwritten.
    pub(super) fn revive(&self, world: &mut World, scratch: &mut World, revivals: &[Revival]) {
        let table = &self.snapshot.tables[revivals[0].table_row.table as usize];
        let mut builder = EntityBuilder::new();
        // A load keeps what a newer prefab has added. A seek knows exactly what the entity had.
        let unmanaged = match self.scope {
            Scope::Load => Unmanaged::Keep,
            Scope::Seek => Unmanaged::MatchTable,
        };
        for group in revivals.chunk_by(|a, b| a.in_scratch.is_some() == b.in_scratch.is_some()) {
            if group[0].in_scratch.is_none() && group.len() >= SMALLEST_BATCH {
                self.revive_batch(world, table, group);
                continue;
            }
            for revival in group {
                let Revival {
                    table_row, entity, ..
                } = *revival;
                let Some(in_scratch) = revival.in_scratch else {
                    self.add_values(&mut builder, table_row, 0..table.columns.len());
                    allocator::spawn_as(world, entity, builder.build());
                    continue;
                };
                let diff = self.component_set_diff(scratch, in_scratch, table_row, unmanaged);
                self.conform(scratch, in_scratch, table_row, &diff, &mut builder);
                allocator::put_back(world, scratch, in_scratch, entity);
            }
        }
    }

    /// Spawns entities from their table alone, column by column.
    fn revive_batch(&self, world: &mut World, table: &Table, revivals: &[Revival]) {
        let mut types = ColumnBatchType::new();
        for &component in &table.layout.components {
            types.add_dynamic(self.registry.declared()[component].info);
        }
        let batch = types.into_batch(revivals.len() as u32);
        let rows: Vec<u32> = revivals
            .iter()
            .map(|revival| revival.table_row.row)
            .collect();
        for (&component, column) in table.layout.components.iter().zip(&table.columns) {
            self.registry.components()[component]
                .access
                .fill(&batch, &**column, &rows);
        }
        let handles: Vec<Entity> = revivals.iter().map(|revival| revival.entity).collect();
        allocator::spawn_batch_as(
            world,
            &handles,
            batch.build().expect("every column was filled"),
        );
    }

    /// What an entity must lose and gain for its managed components to be the table's.
    fn component_set_diff(
        &self,
        world: &World,
        entity: Entity,
        table_row: TableRow,
        unmanaged: Unmanaged,
    ) -> ComponentSetDiff {
        let registry = self.registry;
        let layout = &self.snapshot.tables[table_row.table as usize].layout;
        let types = world.entity(entity).expect("it is alive").component_types();
        let has: Vec<usize> = types.filter_map(|id| registry.position(id)).collect();
        let surplus = has.iter().filter(|&&at| {
            if self.scope.manages(registry, at) {
                !layout.components.contains(&at)
            } else {
                unmanaged == Unmanaged::MatchTable && !layout.declared.contains(&at)
            }
        });
        let columns = 0..layout.components.len();
        ComponentSetDiff {
            surplus: surplus
                .filter_map(|&at| registry.declared()[at].remove)
                .collect(),
            missing: columns
                .filter(|&column| !has.contains(&layout.components[column]))
                .collect(),
        }
    }

    /// Removes an entity's surplus components, and gives it the missing ones with the values of `table_row`.
    fn conform(
        &self,
        world: &mut World,
        entity: Entity,
        table_row: TableRow,
        diff: &ComponentSetDiff,
        builder: &mut EntityBuilder,
    ) {
        for remove in &diff.surplus {
            remove(world, entity);
        }
        if !diff.missing.is_empty() {
            self.add_values(builder, table_row, diff.missing.iter().copied());
            world.insert(entity, builder.build()).expect("it is alive");
        }
    }

    /// Adds the values that one row has in these columns of its table to `builder`.
    fn add_values(
        &self,
        builder: &mut EntityBuilder,
        table_row: TableRow,
        columns: impl Iterator<Item = usize>,
    ) {
        let table = &self.snapshot.tables[table_row.table as usize];
        for column in columns {
            let access = &self.registry.components()[table.layout.components[column]].access;
            access.add(builder, &*table.columns[column], table_row.row as usize);
        }
    }
}
