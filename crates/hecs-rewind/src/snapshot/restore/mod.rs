//! Makes a world match a snapshot. Seeks and loads both end here.
//!
//! The [`Plan`] is made first, and whatever can fail is done with it. [`Restore::run`] cannot fail, though a game's
//! code can panic in it. Its phases are, in order:
//!
//! | Phase | File |
//! |---|---|
//! | Move timeless entities off the ids that are needed | `ids` |
//! | Redirect references | `references` |
//! | Remove and revive entities, and change their sets of components | `populate`, `refill` |
//! | Set the freelist | `ids` |
//! | Order the rows | `arrange` |
//! | Write the values | `overwrite` |
//! | Move to a new `World`, if this one has archetypes or ids to spare | `rebuild` |
//! | Run the game's hooks, and find what the revived entities lack | `hooks`, `lost` |
//!
//! It uses the rest of `snapshot`, `allocator`, `column`, `identity`, `registry` and `rewind`. It changes the game's
//! world and resources, and runs its prefabs, its hooks, and its `Rewind`, `Clone` and `Drop`. It does no I/O.

mod arrange;
mod hooks;
mod ids;
mod known_types;
mod lost;
mod overwrite;
mod perturb;
mod plan;
mod populate;
mod rebuild;
mod recall;
mod references;
mod refill;

use super::ScannedWorld;
use std::panic::resume_unwind;

use ahash::AHashMap;
use hecs::{Entity, World};

pub(crate) use super::TableRow;
pub(crate) use super::scope::Scope;
pub(crate) use known_types::KnownTypes;
pub use lost::Lost;
pub(crate) use perturb::perturb_order;
pub(crate) use plan::{Plan, ReusedHandles, Revival};
pub(crate) use recall::Recall;

use self::hooks::SupplyTime;
use self::overwrite::Destination;
use self::references::Values;
use super::{ColumnSchedule, Snapshot, WorldScan, interrupted};
use crate::allocator::{self, IdSet};
use crate::identity::IndexCache;
use crate::registry::{Hooks, ScratchWorld};
use crate::{Context, Error, Registry, Timeless};

/// hecs makes room for 64 rows in each column of a batch. Fewer entities than this are faster one by one.
const SMALLEST_BATCH: usize = 8;

/// What every phase of a restore reads. A seek, a load or a recall makes one, and each phase is a method of it.
pub(crate) struct Restore<'a, 'loans> {
    pub registry: &'a Registry,
    /// The state that the world is to have.
    pub snapshot: &'a Snapshot,
    pub scope: Scope,
    pub known_types: &'a KnownTypes,
    pub context: &'a Context<'loans>,
}

/// What a restore does besides following its plan.
pub(crate) struct RestoreOptions<'a> {
    /// New targets for the references that the snapshot does not replace.
    pub follow: AHashMap<Entity, Entity>,
    /// New targets for the references in the snapshot's own values.
    pub aliases: AHashMap<Entity, Entity>,
    pub hooks: &'a Hooks,
    /// Runs once the world is complete.
    pub before_hooks: &'a dyn Fn(),
    /// A timeline's schedule, which speeds up the writing of many small columns.
    pub schedule: Option<&'a mut ColumnSchedule>,
}

/// What a restore did. The lists are those that [`Changes`](crate::Changes) describes.
#[derive(Default)]
pub(crate) struct RestoreResult {
    pub removed: Vec<Entity>,
    pub revived: Vec<Entity>,
    pub moved: Vec<(Entity, Entity)>,
    pub orphaned: Vec<Entity>,
    pub lost: Vec<Lost>,
    pub without_waived: Vec<Entity>,
    /// Whether the scan still describes the world.
    pub scan_is_fresh: bool,
}

/// What [`Restore::restore_entities`] tells the later phases.
struct RestoredEntities {
    /// The live entities that the restore leaves alone.
    outside: IdSet,
    /// Those of them that have lost their parent.
    orphaned: Vec<Entity>,
    /// Whether any entity has come, gone or moved, so that rows may be out of order.
    is_structural: bool,
}

impl Restore<'_, '_> {
    /// Builds, in the scratch world, the prefabs of the entities that are to be revived and need more than their
    /// recorded values.
    pub fn build_prefabs(&self, plan: &mut Plan, scratch: &mut ScratchWorld) -> Result<(), Error> {
        let components = self.registry.components();
        for revivals in plan
            .revive
            .chunk_by_mut(|a, b| a.table_row.table == b.table_row.table)
        {
            let table = &self.snapshot.tables[revivals[0].table_row.table as usize];
            // A prefab gives the fields and the components that are not recorded.
            let has_kept_fields = table
                .layout
                .components
                .iter()
                .any(|&at| components[at].storage.keeps);
            let needs_prefab = has_kept_fields || table.layout.lacks_some();
            let Some(identities) = table.identities().filter(|_| needs_prefab) else {
                continue;
            };
            for revival in revivals {
                let identity = &identities[revival.table_row.row as usize];
                revival.in_scratch = scratch.take_node(self.registry, identity, self.context)?;
            }
        }
        Ok(())
    }

    /// Makes the world match the snapshot. `scan` is the one that the plan was made from.
    ///
    /// If the game's code panics, the world is [marked](interrupted::mark) before the panic goes on.
    pub fn run(
        &self,
        world: &mut World,
        scan: &mut WorldScan,
        plan: &mut Plan,
        scratch: &mut World,
        options: RestoreOptions<'_>,
    ) -> RestoreResult {
        let ids = scan.ids().max(self.snapshot.ids());
        let outcome = interrupted::attempt(|| self.run_phases(world, scan, plan, scratch, options));
        outcome.unwrap_or_else(|panic| {
            // One of these handles can mean either of two entities, or one that its hook has not seen. Without them,
            // the next restore can trust whatever it finds.
            let revived = plan.revive.iter().map(|revival| revival.entity);
            let doubtful = plan.remove.iter().copied().chain(revived);
            let doubtful: Vec<Entity> = doubtful
                .filter(|&entity| !world.satisfies::<&Timeless>(entity))
                .collect();
            interrupted::despawn(world, &doubtful);
            interrupted::mark(world, self.scope, ids);
            resume_unwind(panic)
        })
    }

    fn run_phases(
        &self,
        world: &mut World,
        scan: &mut WorldScan,
        plan: &mut Plan,
        scratch: &mut World,
        options: RestoreOptions<'_>,
    ) -> RestoreResult {
        let RestoreOptions {
            mut follow,
            aliases,
            hooks,
            before_hooks,
            schedule,
        } = options;
        let ids_before = scan.ids();
        // These hooks are promised a world in which nothing has changed yet.
        self.run_remove_hooks(world, hooks, plan);

        self.displace(world, scratch, plan, scan);
        follow.extend(plan.moved.iter().copied());
        // An entity that has become or ceased to be timeless keeps its values, though its archetype does not say so.
        let kept_values = if plan.has_timeless_changes {
            Values::All
        } else {
            Values::LeftAlone
        };
        self.map_references(world, &follow, kept_values);

        // The resources come before the entities, since a supplier may read them.
        self.overwrite_resources();
        let supply_time = self.supply_time(hooks, &aliases);
        let (mut scanned, entities) =
            self.restore_entities(world, scratch, scan, plan, supply_time, ids_before);

        let ranges = if entities.is_structural {
            self.arrange(&mut scanned, scan, &entities.outside)
        } else {
            arrange::matching_ranges(self.snapshot, &plan.matching)
        };

        // The rebuild is planned before the values are written, since it can write some of them itself.
        let mut rebuild = self.plan_rebuild(scan, &ranges, ids_before);
        if let Some(rebuild) = &mut rebuild {
            self.defer_plain_columns(&scanned, &ranges, rebuild);
        }
        let destination = Destination {
            ranges: &ranges,
            scan,
            untouched: &plan.untouched,
            rebuild: rebuild.as_ref(),
        };
        let has_changed_hierarchy =
            self.overwrite(scanned.keeping_scan_fresh(), &destination, schedule);
        if has_changed_hierarchy || entities.is_structural {
            IndexCache::forget(scanned.keeping_scan_fresh());
        }
        self.map_references(
            scanned.keeping_scan_fresh(),
            &aliases,
            Values::RestoreResult,
        );
        let mut scan_is_fresh = rebuild.is_none_or(|rebuild| self.rebuild(scanned, scan, rebuild));

        before_hooks();
        let revived: Vec<Entity> = plan.revive.iter().map(|revival| revival.entity).collect();
        if self.run_revive_hooks(world, hooks, &plan.revive, supply_time) {
            scan_is_fresh = self.order_again(world, scan, &entities.outside);
        }
        // What a hook has given back is not lost.
        let lost = self.lost_in(world, plan);
        let without_waived = self.without_waived(world, plan);
        self.run_restore_hooks(world, hooks);
        scan_is_fresh &= hooks.after_restore.is_empty();

        // The plan is emptied only now, since `run` needs it if anything above panics.
        let plan = std::mem::take(plan);
        RestoreResult {
            removed: plan.remove,
            revived,
            moved: plan.moved,
            orphaned: entities.orphaned,
            lost,
            without_waived,
            scan_is_fresh,
        }
    }

    /// Gives the world the snapshot's entities and its freelist, and leaves the scan fresh. The world had `ids_before`
    /// ids when the restore began.
    fn restore_entities<'w>(
        &self,
        world: &'w mut World,
        scratch: &mut World,
        scan: &mut WorldScan,
        plan: &mut Plan,
        supply_time: SupplyTime,
        ids_before: usize,
    ) -> (ScannedWorld<'w>, RestoredEntities) {
        if plan.is_structural {
            let complete = self.populate(world, scratch, scan, plan, supply_time);
            plan.untouched.extend(complete);
        }
        let has_reattached = self.reattach_orphans(world, plan);
        let orphaned = self.detach_orphans(world, plan);
        let is_structural = plan.is_structural || has_reattached || !orphaned.is_empty();

        let outside: IdSet = plan.outside.iter().copied().collect();
        let free = self.freelist(plan, &outside, ids_before);
        // Reviving uses up the world's freelist, so after that it must be set even if the scan shows the right one.
        if is_structural || *free != scan.free {
            allocator::set_free(world, &free);
            self.scan_again(world, scan, plan);
        }
        let entities = RestoredEntities {
            outside,
            orphaned,
            is_structural,
        };
        (ScannedWorld::kept_fresh(world), entities)
    }

    /// Orders rows and archetypes once more, since a hook that inserts a component moves its entity. Returns whether
    /// the scan is fresh.
    fn order_again(&self, world: &mut World, scan: &mut WorldScan, outside: &IdSet) -> bool {
        let mut scanned = scan.take(world);
        scan.find_tables(self.snapshot);
        let ranges = self.arrange(&mut scanned, scan, outside);
        let rebuild = self.plan_rebuild(scan, &ranges, scan.ids());
        rebuild.is_none_or(|rebuild| self.rebuild(scanned, scan, rebuild))
    }

    /// Whether the world may keep archetypes and ids that the snapshot lacks.
    fn has_loose_order(&self) -> bool {
        self.scope == Scope::Seek && self.registry.has_loose_order()
    }

    /// Brings the scan up to the plan's work so far.
    fn scan_again(&self, world: &World, scan: &mut WorldScan, plan: &Plan) {
        // That work takes no entity out of an archetype that matched its table. So if one is as long as it was, it
        // need not be read.
        let mut has_matched = vec![false; world.archetypes().len()];
        for &position in plan.matching.iter().flatten() {
            has_matched[position as usize] = true;
        }
        scan.read_again(world, |position| !has_matched[position]);
        scan.find_tables(self.snapshot);
    }
}
