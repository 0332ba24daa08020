//! Gives a world the snapshot's entities, each with the right set of components.

use std::panic::resume_unwind;

use hecs::{ColumnBatchType, Entity, EntityBuilder, World};

use super::plan::{Plan, Revival, Spot};
use super::{Restore, SMALLEST_BATCH, Scope};
use crate::allocator;
use crate::column::entity;
use crate::snapshot::{Table, WorldScan, interrupted};

/// How an entity's set of components differs from its table's.
struct ChangeOfSet {
    surplus: Vec<fn(&mut World, Entity)>,
    /// The table's columns.
    missing: Vec<usize>,
}

impl ChangeOfSet {
    /// A second step would pass through an archetype that the game may never have made.
    fn takes_one_step(&self) -> bool {
        self.surplus.len() + usize::from(!self.missing.is_empty()) <= 1
    }
}

impl Restore<'_, '_> {
    fn reshape(&self, world: &mut World, stage: &mut World, spots: &[Spot]) {
        let mut builder = EntityBuilder::new();
        for &spot in spots {
            let handle =
                entity(self.snapshot.tables[spot.table as usize].handles[spot.row as usize]);
            let change = self.change_of_set(world, handle, spot, false);
            if change.takes_one_step() {
                self.conform(world, handle, spot, &change, &mut builder);
                continue;
            }
            let staged = allocator::take_out(world, stage, handle);
            let conformed =
                interrupted::attempt(|| self.conform(stage, staged, spot, &change, &mut builder));
            allocator::put_back(world, stage, staged, handle);
            conformed.unwrap_or_else(|panic| resume_unwind(panic));
        }
    }

    /// Removes and revives entities. It needs the survey that the plan was made from.
    ///
    /// With `supplies_early`, each entity that had more components than its table is supplied before it enters the world.
    ///
    /// Returns the tables of a load whose values need no more writing.
    pub(super) fn populate(
        &self,
        world: &mut World,
        stage: &mut World,
        scan: &mut WorldScan,
        plan: &Plan,
        supplies_early: bool,
    ) -> Vec<u32> {
        self.reshape(world, stage, &plan.reshape);
        if !plan.reshape.is_empty() || !plan.displace.is_empty() {
            self.scan_again(world, scan, plan);
        }
        let refills = self.refills(world, scan, plan);
        let mut is_refilled = vec![false; self.snapshot.tables.len()];
        for refill in &refills {
            refill.clear(world);
            is_refilled[refill.table as usize] = true;
        }
        interrupted::despawn(world, &plan.remove);
        refills.into_iter().for_each(|refill| refill.fill(world));
        let (mut nursery, mut complete) = (World::new(), Vec::new());
        // In a new world the tables make their archetypes in order. An empty one takes its turn, or a rebuild would follow.
        let is_new_world = self.scope == Scope::Load && scan.archetypes.len() == 1;
        for table in (0..)
            .zip(is_refilled)
            .filter_map(|(table, is_refilled)| (!is_refilled).then_some(table))
        {
            let revivals = plan.revivals_of(table);
            if revivals.is_empty() {
                if is_new_world && let Some(batch) = self.empty_archetype(table as usize) {
                    allocator::spawn_batch_as(world, &[], batch.build().expect("it has no rows"));
                }
                continue;
            }
            if supplies_early && self.snapshot.tables[table as usize].layout.lacks_some() {
                self.revive_supplied(world, stage, &mut nursery, revivals);
            } else {
                self.revive(world, stage, revivals);
            }
            let rows = self.snapshot.tables[table as usize].handles.len();
            let is_from_table = |revival: &Revival| revival.staged.is_none();
            if self.scope == Scope::Load
                && revivals.len() == rows
                && revivals.iter().all(is_from_table)
            {
                complete.push(table);
            }
        }
        complete
    }

    /// Makes entities whole in the `nursery`, under their own handles, and only then moves them into the world. There a
    /// new component would take them through an archetype without it, which only a rebuild could remove.
    fn revive_supplied(
        &self,
        world: &mut World,
        stage: &mut World,
        nursery: &mut World,
        revivals: &[Revival],
    ) {
        for revival in revivals {
            self.revive_alone(nursery, stage, revival);
            for supply in &self.registry.hooks().suppliers {
                supply(nursery, revival.entity, self.context);
            }
            allocator::put_back(world, nursery, revival.entity, revival.entity);
        }
    }

    /// Adds the entities of a [plan that revives all](Plan::revive_all) to a world, and touches nothing else there. The
    /// caller sets the freelist.
    pub fn add_to(&self, world: &mut World, stage: &mut World, plan: &Plan) {
        let mut nursery = World::new();
        let is_alike = |a: &Revival, b: &Revival| {
            a.spot.table == b.spot.table && a.staged.is_some() == b.staged.is_some()
        };
        for revivals in plan.revive.chunk_by(is_alike) {
            if revivals[0].staged.is_none() {
                self.revive(world, stage, revivals);
                continue;
            }
            for revival in revivals {
                // Under its own handle, it would make the nursery grow to the size of the world.
                let entity = allocator::handle(0, 1);
                self.revive_alone(&mut nursery, stage, &Revival { entity, ..*revival });
                allocator::put_back(world, &mut nursery, entity, revival.entity);
            }
        }
    }

    /// Revives an entity in an empty world, with its final values.
    fn revive_alone(&self, nursery: &mut World, stage: &mut World, revival: &Revival) {
        self.revive(nursery, stage, std::slice::from_ref(revival));
        if revival.staged.is_some() {
            let _distrust = self.distrust_serde();
            let table = &self.snapshot.tables[revival.spot.table as usize];
            let archetype = nursery.archetypes().find(|it| !it.is_empty());
            let archetype = archetype.expect("the entity is the only one there");
            for (&at, column) in table.layout.components.iter().zip(&table.columns) {
                let access = &self.registry.components()[at].access;
                access.overwrite(archetype, 0..1, &**column, revival.spot.row as usize);
            }
        }
    }

    /// The revivals are of one table.
    pub(super) fn revive(&self, world: &mut World, stage: &mut World, revivals: &[Revival]) {
        let (table, mut builder) = (
            &self.snapshot.tables[revivals[0].spot.table as usize],
            EntityBuilder::new(),
        );
        for group in revivals.chunk_by(|a, b| a.staged.is_some() == b.staged.is_some()) {
            if group[0].staged.is_none() && group.len() >= SMALLEST_BATCH {
                self.revive_batch(world, table, group);
                continue;
            }
            for &Revival {
                spot,
                entity,
                staged,
            } in group
            {
                let Some(staged) = staged else {
                    self.add_values(&mut builder, spot, 0..table.columns.len());
                    allocator::spawn_as(world, entity, builder.build());
                    continue;
                };
                // A load keeps what a newer prefab has added. A seek knows exactly what the entity had.
                let change = self.change_of_set(stage, staged, spot, self.scope == Scope::Seek);
                self.conform(stage, staged, spot, &change, &mut builder);
                allocator::put_back(world, stage, staged, entity);
            }
        }
    }

    fn revive_batch(&self, world: &mut World, table: &Table, revivals: &[Revival]) {
        let mut types = ColumnBatchType::new();
        table
            .layout
            .components
            .iter()
            .for_each(|&at| _ = types.add_dynamic(self.registry.declared()[at].info));
        let batch = types.into_batch(revivals.len() as u32);
        let rows: Vec<u32> = revivals.iter().map(|revival| revival.spot.row).collect();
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

    /// What an entity must lose and gain for its managed components to be the table's. With `all`, it also loses the
    /// other declared types that the table's entities did not have.
    fn change_of_set(&self, world: &World, entity: Entity, spot: Spot, all: bool) -> ChangeOfSet {
        let (registry, layout) = (
            self.registry,
            &self.snapshot.tables[spot.table as usize].layout,
        );
        let types = world.entity(entity).expect("it is alive").component_types();
        let has: Vec<usize> = types.filter_map(|id| registry.position(id)).collect();
        let surplus = has
            .iter()
            .filter(|&&at| match self.scope.manages(registry, at) {
                true => !layout.components.contains(&at),
                false => all && !layout.declared.contains(&at),
            });
        let columns = 0..layout.components.len();
        ChangeOfSet {
            surplus: surplus
                .filter_map(|&at| registry.declared()[at].remove)
                .collect(),
            missing: columns
                .filter(|&column| !has.contains(&layout.components[column]))
                .collect(),
        }
    }

    fn conform(
        &self,
        world: &mut World,
        entity: Entity,
        spot: Spot,
        change: &ChangeOfSet,
        builder: &mut EntityBuilder,
    ) {
        change
            .surplus
            .iter()
            .for_each(|remove| remove(world, entity));
        if !change.missing.is_empty() {
            self.add_values(builder, spot, change.missing.iter().copied());
            world.insert(entity, builder.build()).expect("it is alive");
        }
    }

    fn add_values(
        &self,
        builder: &mut EntityBuilder,
        spot: Spot,
        columns: impl Iterator<Item = usize>,
    ) {
        let table = &self.snapshot.tables[spot.table as usize];
        for column in columns {
            let access = &self.registry.components()[table.layout.components[column]].access;
            access.add(builder, &*table.columns[column], spot.row as usize);
        }
    }
}
