//! Gives some entities a snapshot's values, and leaves the others, the resources and the order of the world alone.

use std::panic::resume_unwind;

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, EntityBuilder, World};
use hecs_rewind_format::Path;

use super::{Lost, Plan, Restore, Spot};
use crate::allocator::{self, successor};
use crate::column::bits;
use crate::identity::{Identity, IndexCache, Observer, Root};
use crate::registry::is_bookkeeping;
use crate::snapshot::{WorldScan, interrupted};

/// What a recall does besides the removals and revivals of its plan.
pub(crate) struct Recall<'a> {
    /// The living entities that get the values of these rows.
    pub living: &'a [(Spot, Entity)],
    /// The freelist, less the ids of the revived.
    pub free: Vec<u64>,
    /// New targets for the references of the whole world.
    pub follow: AHashMap<Entity, Entity>,
}

impl Restore<'_, '_> {
    /// Returns what the revived lack, and the timeless entities that have lost their parent.
    pub fn recall(
        &self,
        world: &mut World,
        stage: &mut World,
        plan: &Plan,
        recall: Recall<'_>,
    ) -> (Vec<Lost>, Vec<Entity>) {
        let ids = world.len() as usize + recall.free.len() + plan.revive.len();
        interrupted::attempt(|| self.carry_out_recall(world, stage, plan, recall)).unwrap_or_else(
            |panic| {
                interrupted::mark(world, self.scope, ids);
                resume_unwind(panic)
            },
        )
    }

    fn carry_out_recall(
        &self,
        world: &mut World,
        stage: &mut World,
        plan: &Plan,
        Recall {
            living,
            mut free,
            follow,
        }: Recall<'_>,
    ) -> (Vec<Lost>, Vec<Entity>) {
        let hooks = self.registry.hooks();
        for hook in &hooks.before_remove {
            plan.remove
                .iter()
                .for_each(|&entity| hook(world, entity, self.context));
        }
        if let Some(observer) = <dyn Observer>::of(world) {
            observer.see(world, &plan.remove);
        }
        self.map_references(world, &follow, |_| true);
        interrupted::despawn(world, &plan.remove);
        living
            .iter()
            .for_each(|&(spot, entity)| self.give_components(world, entity, spot));
        for of_table in plan.revive.chunk_by(|a, b| a.spot.table == b.spot.table) {
            self.revive(world, stage, of_table);
        }
        free.extend(plan.remove.iter().map(|&it| successor(bits(it))));
        allocator::set_free(world, &free);

        self.give_values(world, living, plan);
        self.reattach_orphans(world, plan);
        let orphaned = self.detach_orphans(world, plan);
        keep_paths_apart(world, plan);
        IndexCache::forget(world);
        self.run_revive_hooks(world, hooks, &plan.revive, false);
        let lost = self.lost(plan, |revival| world.entity(revival.entity).ok().map(Some));
        hooks
            .after_restore
            .iter()
            .for_each(|hook| hook(world, self.context));
        (lost, orphaned)
    }

    /// A living entity keeps the library's records of it. Its children's numbers, for one, must not be given out again.
    fn give_components(&self, world: &mut World, entity: Entity, spot: Spot) {
        let (table, mut builder) = (
            &self.snapshot.tables[spot.table as usize],
            EntityBuilder::new(),
        );
        let types = world.entity(entity).expect("it is alive").component_types();
        let has: Vec<usize> = types.filter_map(|id| self.registry.position(id)).collect();
        for (&at, column) in table
            .layout
            .components
            .iter()
            .zip(&table.columns)
            .filter(|(at, _)| !is_bookkeeping(**at) && !has.contains(at))
        {
            self.registry.components()[at]
                .access
                .add(&mut builder, &**column, spot.row as usize);
        }
        world.insert(entity, builder.build()).expect("it is alive");
        let surplus = has.into_iter().filter(|&at| {
            !is_bookkeeping(at)
                && self.scope.manages(self.registry, at)
                && !table.layout.components.contains(&at)
        });
        surplus
            .filter_map(|at| self.registry.declared()[at].remove)
            .for_each(|remove| remove(world, entity));
    }

    fn give_values(&self, world: &World, living: &[(Spot, Entity)], plan: &Plan) {
        let revived = plan
            .revive
            .iter()
            .map(|it| (bits(it.entity), (it.spot, true)));
        let wanted: AHashMap<u64, (Spot, bool)> = living
            .iter()
            .map(|&(spot, entity)| (bits(entity), (spot, false)))
            .chain(revived)
            .collect();
        let (mut scan, _distrust) = (WorldScan::default(), self.distrust_serde());
        scan.read(world);
        for (position, archetype) in world.archetypes().enumerate() {
            let rows = scan
                .of(position)
                .iter()
                .enumerate()
                .filter_map(|(row, handle)| Some((row, wanted.get(handle)?)));
            for (row, &(spot, is_revived)) in rows {
                let table = &self.snapshot.tables[spot.table as usize];
                for (&at, column) in table
                    .layout
                    .components
                    .iter()
                    .zip(&table.columns)
                    .filter(|(at, _)| is_revived || !is_bookkeeping(**at))
                {
                    self.registry.components()[at].access.overwrite(
                        archetype,
                        row..row + 1,
                        &**column,
                        spot.row as usize,
                    );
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
        .filter_map(|it| Some(world.get::<&Identity>(it.entity).ok()?.path.clone()));
    let revived: AHashSet<Path> = paths.collect();
    if revived.is_empty() {
        return;
    }
    let mut by_parent: AHashMap<Option<Path>, Vec<Path>> = AHashMap::default();
    let living = world
        .query_mut::<&Identity>()
        .into_iter()
        .map(|it| &it.path);
    let below = living.filter(|it| it.ancestors().any(|above| revived.contains(above)));
    // An ancestor that is gone could otherwise be born again, with a child of the same path.
    for step in below.flat_map(Path::ancestors) {
        by_parent
            .entry(step.parent().cloned())
            .or_default()
            .push(step.clone());
    }
    for identity in world.query_mut::<&mut Identity>() {
        let children = by_parent
            .get(&Some(identity.path.clone()))
            .into_iter()
            .flatten();
        children.for_each(|child| identity.counters.pass(child));
    }
    for root in world.query_mut::<&mut Root>() {
        by_parent
            .get(&root.prefix)
            .into_iter()
            .flatten()
            .for_each(|child| root.counters.pass(child));
    }
}
