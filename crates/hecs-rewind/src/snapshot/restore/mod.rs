//! Makes a world match a snapshot. Seeks and loads both end here.
//!
//! The [`Plan`] is made first, and whatever can fail is done with it. [`Restore::run`] cannot fail, though a game's
//! code can panic in it.

mod arrange;
mod lost;
mod overwrite;
mod plan;
mod populate;
mod rebuild;
mod recall;
mod references;
mod refill;

use std::any::TypeId;
use std::borrow::Cow;
use std::panic::resume_unwind;

use ahash::AHashMap;
use hecs::{Entity, World};

pub use lost::Lost;
pub(super) use plan::differing_rows;
pub(crate) use plan::{Plan, ReusedHandles, Revival, Spot};
pub(crate) use rebuild::{KnownTypes, upset_order};
pub(crate) use recall::Recall;

use self::arrange::RowRange;
use self::overwrite::Destination;
use super::{ColumnSchedule, Snapshot, WorldScan, interrupted};
use crate::allocator::{self, ById, IdSet};
use crate::column::{bits, entity};
use crate::identity::IndexCache;
use crate::registry::{Hooks, ScratchWorld, StoragePolicy, is_bookkeeping};
use crate::{Context, Error, Registry, Timeless};

/// hecs makes room for 64 rows in each column of a batch. Fewer entities than this are faster one by one.
const SMALLEST_BATCH: usize = 8;

/// Which components a snapshot speaks for. A restore leaves the others as they are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Seek,
    Load,
}

impl Scope {
    pub fn covers(self, storage: &StoragePolicy) -> bool {
        match self {
            Self::Seek => storage.rewound,
            Self::Load => storage.codec.is_some(),
        }
    }

    /// `at` is the position of a declared type.
    pub fn manages(self, registry: &Registry, at: usize) -> bool {
        is_bookkeeping(at)
            || registry
                .components()
                .get(at)
                .is_some_and(|it| self.covers(&it.storage))
    }

    /// Whether `types` has the same managed components as `declared`, which has no repeats.
    pub fn has_just(
        self,
        registry: &Registry,
        types: impl Iterator<Item = TypeId>,
        declared: &[usize],
    ) -> bool {
        let is_managed = |at: &usize| self.manages(registry, *at);
        let (mut count, wanted) = (0, declared.iter().filter(|at| is_managed(at)).count());
        let mut managed = types
            .filter_map(|id| registry.position(id))
            .filter(is_managed);
        managed.all(|component| {
            count += 1;
            declared.contains(&component)
        }) && count == wanted
    }
}

pub(crate) struct Restore<'a, 'loans> {
    pub registry: &'a Registry,
    pub snapshot: &'a Snapshot,
    pub scope: Scope,
    pub known_types: &'a KnownTypes,
    pub context: &'a Context<'loans>,
}

/// What a restore does besides following its plan.
pub(crate) struct Extras<'a> {
    /// New targets for the references that the snapshot does not replace.
    pub follow: AHashMap<Entity, Entity>,
    /// New targets for those that it does.
    pub aliases: AHashMap<Entity, Entity>,
    pub hooks: &'a Hooks,
    /// Runs once the world is complete.
    pub before_hooks: &'a dyn Fn(),
    /// A timeline's, which speeds up the writing of many small columns.
    pub schedule: Option<&'a mut ColumnSchedule>,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub removed: Vec<Entity>,
    pub revived: Vec<Entity>,
    pub moved: Vec<(Entity, Entity)>,
    pub orphaned: Vec<Entity>,
    pub lost: Vec<Lost>,
    pub without_waived: Vec<Entity>,
    /// Whether the survey still describes the world.
    pub scan_is_fresh: bool,
}

impl Restore<'_, '_> {
    /// Builds the prefabs of the entities that are to be revived and need more than their recorded values.
    pub fn stage_prefabs(&self, plan: &mut Plan, stage: &mut ScratchWorld) -> Result<(), Error> {
        for group in plan
            .revive
            .chunk_by_mut(|a, b| a.spot.table == b.spot.table)
        {
            let table = &self.snapshot.tables[group[0].spot.table as usize];
            let keeps = table
                .layout
                .components
                .iter()
                .any(|&at| self.registry.components()[at].storage.keeps);
            let Some(identities) = table
                .identities()
                .filter(|_| keeps || table.layout.lacks_some())
            else {
                continue;
            };
            for revival in group {
                revival.staged = stage.take_part(
                    self.registry,
                    &identities[revival.spot.row as usize],
                    self.context,
                )?;
            }
        }
        Ok(())
    }

    /// `scan` is the one that the plan was made from.
    pub fn run(
        &self,
        world: &mut World,
        scan: &mut WorldScan,
        plan: &mut Plan,
        stage: &mut World,
        extras: Extras<'_>,
    ) -> Outcome {
        let ids = scan.ids().max(self.snapshot.ids());
        interrupted::attempt(|| self.carry_out(world, scan, plan, stage, extras)).unwrap_or_else(
            |panic| {
                // One of these handles can mean either of two entities, or one that its hook has not seen. Without them,
                // the next restore can trust whatever it finds.
                let doubtful = plan
                    .remove
                    .iter()
                    .copied()
                    .chain(plan.revive.iter().map(|revival| revival.entity));
                let doubtful: Vec<Entity> = doubtful
                    .filter(|&entity| !world.satisfies::<&Timeless>(entity))
                    .collect();
                interrupted::despawn(world, &doubtful);
                interrupted::mark(world, self.scope, ids);
                resume_unwind(panic)
            },
        )
    }

    fn carry_out(
        &self,
        world: &mut World,
        scan: &mut WorldScan,
        plan: &mut Plan,
        stage: &mut World,
        extras: Extras<'_>,
    ) -> Outcome {
        let Extras {
            mut follow,
            aliases,
            hooks,
            before_hooks,
            schedule,
        } = extras;
        let ids_before = scan.ids();
        for hook in &hooks.before_remove {
            plan.remove
                .iter()
                .for_each(|&entity| hook(world, entity, self.context));
        }
        self.displace(world, stage, plan, scan);
        follow.extend(plan.moved.iter().copied());
        // An entity that has changed sides keeps its values, though its archetype does not say so.
        self.map_references(world, &follow, |is_restored| {
            !is_restored || plan.changed_sides
        });

        self.overwrite_resources();

        // A supplier must see final values. A load's providers, and aliased references, are final only later.
        let supplies_early =
            self.scope == Scope::Seek && aliases.is_empty() && !hooks.suppliers.is_empty();
        if plan.is_structural {
            let complete = self.populate(world, stage, scan, plan, supplies_early);
            plan.untouched.extend(complete);
        }
        let has_reattached = self.reattach_orphans(world, plan);
        let orphaned = self.detach_orphans(world, plan);
        let outside: IdSet = plan.outside.iter().copied().collect();
        let free = self.freelist(plan, &outside, ids_before);
        let is_structural = plan.is_structural || has_reattached || !orphaned.is_empty();
        if is_structural || *free != scan.free {
            allocator::set_free(world, &free);
            self.scan_again(world, scan, plan);
        }
        let runs = match is_structural {
            true => self.arrange(world, scan, &outside),
            false => arrange::whole_runs(self.snapshot, &plan.whole),
        };
        let mut rebuild = self.plan_rebuild(scan, &runs, ids_before > scan.ids());
        rebuild
            .iter_mut()
            .for_each(|rebuild| self.defer_plain_columns(world, &runs, rebuild));
        let destination = Destination {
            runs: &runs,
            scan,
            untouched: &plan.untouched,
            rebuild: rebuild.as_ref(),
        };
        if self.overwrite(world, &destination, schedule) || is_structural {
            IndexCache::forget(world);
        }
        self.map_references(world, &aliases, |is_restored| is_restored);
        let mut scan_is_fresh = rebuild.is_none_or(|rebuild| self.rebuild(world, scan, rebuild));

        before_hooks();
        let revived: Vec<Entity> = plan.revive.iter().map(|revival| revival.entity).collect();
        if self.run_revive_hooks(world, hooks, &plan.revive, supplies_early) {
            // A hook that inserts a component moves its entity, so the order is made once more.
            scan.take(world);
            scan.find_tables(self.snapshot);
            let runs = self.arrange(world, scan, &outside);
            let rebuild = self.plan_rebuild(scan, &runs, false);
            scan_is_fresh = rebuild.is_none_or(|rebuild| self.rebuild(world, scan, rebuild));
        }
        let lost = self.lost(plan, |revival| world.entity(revival.entity).ok().map(Some));
        let without_waived = self.without_waived(world, plan);
        hooks
            .after_restore
            .iter()
            .for_each(|hook| hook(world, self.context));
        scan_is_fresh &= hooks.after_restore.is_empty();
        let Plan {
            remove: removed,
            moved,
            ..
        } = std::mem::take(plan);
        Outcome {
            removed,
            revived,
            moved,
            orphaned,
            lost,
            without_waived,
            scan_is_fresh,
        }
    }

    fn has_loose_order(&self) -> bool {
        self.scope == Scope::Seek && self.registry.has_loose_order()
    }

    /// Brings the survey up to the plan's work so far, which takes no entity out of an archetype that was whole.
    fn scan_again(&self, world: &World, scan: &mut WorldScan, plan: &Plan) {
        let mut is_whole = vec![false; world.archetypes().len()];
        plan.whole
            .iter()
            .flatten()
            .for_each(|&position| is_whole[position as usize] = true);
        scan.read_again(world, |position| !is_whole[position]);
        scan.find_tables(self.snapshot);
    }

    /// Orders the rows. It needs a fresh survey, and keeps it so.
    fn arrange(&self, world: &mut World, scan: &mut WorldScan, outside: &IdSet) -> Vec<RowRange> {
        let (runs, has_moved) = arrange::arrange(world, scan, self.snapshot, outside);
        if has_moved {
            allocator::set_free(world, &scan.free);
        }
        runs
    }

    /// Handles that the history is unlikely to have used, so that going on rewinding does not move their entities again.
    ///
    /// A new id is safest, but it stays in every later frame. So once the freelist is long, its far end serves.
    fn spare_handles(&self, scan: &WorldScan) -> impl Iterator<Item = Entity> {
        let in_use_soon = 64 + scan.entities() / 8;
        let far_end = &self.snapshot.free[..self.snapshot.free.len().saturating_sub(in_use_soon)];
        let free_now = ById::new(&scan.free);
        let reused = far_end.iter().filter_map(move |&then| {
            Some(then.max(bits(allocator::handle(
                then as u32,
                free_now.generation(then)?,
            ))))
        });
        let new = scan.ids().max(self.snapshot.ids()) as u32..;
        reused
            .map(entity)
            .chain(new.map(|id| allocator::handle(id, 1)))
    }

    fn displace(&self, world: &mut World, stage: &mut World, plan: &mut Plan, scan: &WorldScan) {
        if plan.displace.is_empty() {
            return;
        }
        let moved: Vec<_> = plan
            .displace
            .iter()
            .copied()
            .zip(self.spare_handles(scan))
            .collect();
        for &(old, new) in &moved {
            let staged = allocator::take_out(world, stage, old);
            allocator::put_back(world, stage, staged, new);
        }
        let gone: IdSet = plan.displace.iter().copied().map(bits).collect();
        plan.outside.retain(|&handle| !gone.contains(handle));
        plan.outside.extend(moved.iter().map(|&(_, new)| bits(new)));
        plan.moved = moved;
    }

    /// The world has `ids` ids. In loose order it keeps them, and those that the frame lacks come last, as new ones would.
    fn freelist(&self, plan: &Plan, outside: &IdSet, ids: usize) -> Cow<'_, [u64]> {
        let ids = self
            .snapshot
            .ids()
            .max(if self.has_loose_order() { ids } else { 0 });
        if plan.same_outside {
            let (spare, free) = (self.snapshot.ids()..ids, &*self.snapshot.free);
            return match spare.is_empty() {
                true => free.into(),
                false => allocator::unused(spare)
                    .chain(free.iter().copied())
                    .collect(),
            };
        }
        let handles = |timeless| {
            let tables = self
                .snapshot
                .ordered()
                .filter(move |table| table.layout.timeless == timeless);
            tables.flat_map(|table| table.handles.iter().copied())
        };
        let elsewhere: IdSet = plan.elsewhere.iter().copied().collect();
        let mut live = outside.clone();
        live.extend(handles(false).filter(|handle| !elsewhere.contains(*handle)));
        let ids = ids.max(live.end());
        allocator::complete_freelist(
            &self.snapshot.free,
            &live,
            ids,
            handles(true).chain(plan.elsewhere.iter().copied()),
        )
        .into()
    }

    /// The suppliers come first, so that the other hooks see whole entities. Returns whether the world may have changed.
    fn run_revive_hooks(
        &self,
        world: &mut World,
        hooks: &Hooks,
        revivals: &[Revival],
        supplies_early: bool,
    ) -> bool {
        let was_supplied = |revival: &&Revival| {
            supplies_early
                && self.snapshot.tables[revival.spot.table as usize]
                    .layout
                    .lacks_some()
        };
        let mut has_changed = false;
        for supply in &hooks.suppliers {
            for revival in revivals.iter().filter(|it| !was_supplied(it)) {
                has_changed |= supply(world, revival.entity, self.context);
            }
        }
        for hook in &hooks.after_revive {
            for revival in revivals {
                if world.contains(revival.entity) {
                    hook(world, revival.entity, self.context);
                    has_changed = true;
                }
            }
        }
        hooks.trackers.iter().for_each(|catch_up| catch_up(world));
        has_changed || !hooks.trackers.is_empty()
    }
}
