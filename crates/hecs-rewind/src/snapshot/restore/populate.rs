//! Gives a world the snapshot's entities, each with the right set of components.

use std::panic::resume_unwind;

use hecs::{ColumnBatchType, Entity, EntityBuilder, World};

use super::plan::{Plan, Revival, Spot};
use super::{Restore, Scope};
use crate::column::entity;
use crate::snapshot::{Survey, Table, allocator, interrupted};

impl Restore<'_, '_> {
    fn reshape(&self, world: &mut World, stage: &mut World, spots: &[Spot]) {
        let mut builder = EntityBuilder::new();
        for &spot in spots {
            let handle =
                entity(self.snapshot.tables[spot.table as usize].handles[spot.row as usize]);
            let staged = allocator::take_out(world, stage, handle);
            let conformed =
                interrupted::attempt(|| self.conform(stage, staged, spot, false, &mut builder));
            allocator::put_back(world, stage, staged, handle);
            conformed.unwrap_or_else(|panic| resume_unwind(panic));
        }
    }

    /// Removes and revives entities. It needs the survey that the plan was made from.
    pub(super) fn populate(
        &self,
        world: &mut World,
        stage: &mut World,
        survey: &mut Survey,
        plan: &Plan,
    ) {
        self.reshape(world, stage, &plan.reshape);
        if !plan.reshape.is_empty() || !plan.displace.is_empty() {
            survey.take(world);
        }
        let refills = self.refills(world, survey, plan);
        let mut is_refilled = vec![false; self.snapshot.tables.len()];
        for refill in &refills {
            refill.clear(world);
            is_refilled[refill.table as usize] = true;
        }
        interrupted::despawn(world, &plan.remove);
        refills.into_iter().for_each(|refill| refill.fill(world));
        for table in (0..)
            .zip(is_refilled)
            .filter_map(|(table, is_refilled)| (!is_refilled).then_some(table))
        {
            self.revive(world, stage, plan.revivals_of(table));
        }
    }

    /// The revivals are of one table.
    fn revive(&self, world: &mut World, stage: &mut World, revivals: &[Revival]) {
        let mut builder = EntityBuilder::new();
        for group in revivals.chunk_by(|a, b| a.staged.is_some() == b.staged.is_some()) {
            if group[0].staged.is_none() {
                self.revive_batch(
                    world,
                    &self.snapshot.tables[group[0].spot.table as usize],
                    group,
                );
            }
            for (revival, staged) in group
                .iter()
                .filter_map(|revival| Some((revival, revival.staged?)))
            {
                // A load keeps what a newer prefab has added. A seek knows exactly what the entity had.
                self.conform(
                    stage,
                    staged,
                    revival.spot,
                    self.scope == Scope::Seek,
                    &mut builder,
                );
                allocator::put_back(world, stage, staged, revival.entity);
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

    /// Adds and removes components of a staged entity until its managed ones are the table's. With `all`, other
    /// declared types that the table's entities did not have are removed too.
    fn conform(
        &self,
        stage: &mut World,
        staged: Entity,
        spot: Spot,
        all: bool,
        builder: &mut EntityBuilder,
    ) {
        let (registry, table) = (self.registry, &self.snapshot.tables[spot.table as usize]);
        let types = stage
            .entity(staged)
            .expect("it was just staged")
            .component_types();
        let has: Vec<usize> = types.filter_map(|id| registry.position(id)).collect();
        for &at in &has {
            let surplus = match self.scope.manages(registry, at) {
                true => !table.layout.components.contains(&at),
                false => all && !table.layout.declared.contains(&at),
            };
            if let Some(remove) = registry.declared()[at].remove.filter(|_| surplus) {
                remove(stage, staged);
            }
        }
        for (&component, column) in table.layout.components.iter().zip(&table.columns) {
            if !has.contains(&component) {
                registry.components()[component]
                    .access
                    .add(builder, &**column, spot.row as usize);
            }
        }
        stage
            .insert(staged, builder.build())
            .expect("it was just staged");
    }
}
