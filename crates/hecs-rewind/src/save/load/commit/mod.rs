//! Turns the decoded values into a snapshot and a plan, and hands those to the restore that a seek uses.

mod fill;
mod tables;

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};

use super::bind::Binding;
use super::decode::{Decoded, Pieces};
use super::{LevelCopies, Load};
use crate::column::{Column, bits, entity};
use crate::registry::{Hooks, ScratchWorld};
use crate::save::matching::Matching;
use crate::snapshot::interrupted::PanicGuard;
use crate::snapshot::restore::{Extras, KnownTypes, Plan, Restore, ReusedHandles, Scope};
use crate::snapshot::{Redirection, Snapshot, WorldScan};
use crate::{Context, Registry, Report};

/// A load that can no longer fail, and has not touched the world.
pub(super) struct Commit {
    pub plan: Plan,
    scan: WorldScan,
    snapshot: Snapshot,
    known_types: KnownTypes,
    stage: ScratchWorld,
    /// Each double that a revival is made from, by the handle of that.
    level_copies: AHashMap<u64, Entity>,
    /// New targets for the references that the load does not replace.
    successors: Redirection,
    providers: Vec<Box<dyn Column>>,
}

impl Commit {
    /// It needs a fresh survey of the world.
    pub fn new(
        load: Load<'_>,
        (matching, binding): (&Matching<'_>, &Binding),
        decoded: Decoded<'_>,
        mut scan: WorldScan,
        successors: Redirection,
    ) -> Self {
        let mut components: Vec<Pieces<'_>> = decoded.components;
        let groups = load.groups(matching, &mut components);
        let mut snapshot = load.fill(groups, binding, &components, &scan);
        snapshot.resources = decoded.resources;

        scan.find_tables(&snapshot);
        let mut plan = if load.world.is_empty() && load.mode.part().is_some() {
            Plan::revive_all(&snapshot)
        } else {
            let is_reused = |handle| !binding.kept.contains(handle);
            let reused_handles: ReusedHandles<'_> =
                scan.live().any(is_reused).then_some(&is_reused);
            Plan::new(
                load.registry,
                load.world,
                &scan,
                &snapshot,
                Scope::Load,
                reused_handles,
            )
        };
        let by_handle = |by_object: AHashMap<u32, Entity>| -> AHashMap<u64, Entity> {
            let pairs = by_object.into_iter();
            pairs
                .map(|(object, it)| (binding.of[object as usize], it))
                .collect()
        };
        let staged = by_handle(decoded.built.staged);
        for revival in plan.revive.iter_mut().filter(|_| !staged.is_empty()) {
            revival.staged = staged.get(&bits(revival.entity)).copied();
        }
        Self {
            plan,
            scan,
            snapshot,
            known_types: KnownTypes::default(),
            stage: decoded.built.stage,
            level_copies: by_handle(decoded.built.level_copies),
            successors,
            providers: decoded.providers,
        }
    }

    /// Moves the doubles that the load uses onto its stage.
    pub fn take_level_copies(&mut self, level_copies: &mut LevelCopies) {
        for revival in &mut self.plan.revive {
            if let Some(&level_copy) = self.level_copies.get(&bits(revival.entity)) {
                revival.staged = Some(level_copies.take(level_copy, &mut self.stage.world));
            }
        }
    }

    /// The references that the load does not replace stay as they are.
    pub fn leave_references(&mut self) {
        self.successors = Redirection::default();
    }

    /// Makes the world match the snapshot.
    pub fn restore(
        mut self,
        registry: &Registry,
        world: &mut World,
        hooks: &Hooks,
        context: &Context<'_>,
        report: &mut Report,
    ) {
        let watch = PanicGuard::over(world);
        registry.count_load();
        let extras = Extras {
            follow: std::mem::take(&mut self.successors).carry_out(),
            aliases: AHashMap::default(),
            hooks,
            before_hooks: &|| registry.give_to_providers(context, &self.providers),
            schedule: None,
        };
        let restore = restore(registry, &self.snapshot, &self.known_types, context);
        let (scan, stage) = (&mut self.scan, &mut self.stage.world);
        let outcome = restore.run(watch.world, scan, &mut self.plan, stage, extras);
        report.orphaned = outcome.orphaned;
        report.add_lost(outcome.lost);
        // The game's own `Drop` can panic too, and the watch must see that.
        drop(self);
    }

    /// Adds the objects to a world that has none of their ids, and leaves its freelist for the caller to set.
    pub fn add_to(
        mut self,
        registry: &Registry,
        world: &mut World,
        context: &Context<'_>,
        report: &mut Report,
    ) {
        let restore = restore(registry, &self.snapshot, &self.known_types, context);
        restore.add_to(world, &mut self.stage.world, &self.plan);
        report.add_lost(restore.lost(&self.plan, |it| world.entity(it.entity).ok().map(Some)));
    }

    /// Reports what [`restore`](Self::restore) would, without its hooks.
    pub fn predict(
        &self,
        registry: &Registry,
        world: &World,
        context: &Context<'_>,
        report: &mut Report,
    ) {
        let restore = restore(registry, &self.snapshot, &self.known_types, context);
        report.add_lost(restore.lost(&self.plan, |revival| {
            Some(
                revival
                    .staged
                    .and_then(|it| self.stage.world.entity(it).ok()),
            )
        }));
        let objects = self.snapshot.tables.iter().flat_map(|it| it.handles.iter());
        let alive: AHashSet<Entity> = objects
            .chain(&self.plan.outside)
            .copied()
            .map(entity)
            .collect();
        report.orphaned = restore.orphans(world, &self.plan, |parent| {
            !alive.contains(self.successors.follow.get(&parent).unwrap_or(&parent))
        });
    }
}

fn restore<'a, 'loans>(
    registry: &'a Registry,
    snapshot: &'a Snapshot,
    known_types: &'a KnownTypes,
    context: &'a Context<'loans>,
) -> Restore<'a, 'loans> {
    Restore {
        registry,
        snapshot,
        scope: Scope::Load,
        known_types,
        context,
    }
}
