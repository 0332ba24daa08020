//! The commit stage: turns the decoded values into a snapshot and a plan, and hands those to the restore that a seek
//! uses.
//!
//! Making a [`Commit`] only reads the world, and clones and compares the game's values. Applying one changes the world
//! and the resources, and runs the game's providers and hooks. It uses `allocator`, `column`, `registry` and
//! `snapshot`, and does no I/O.

mod fill;
mod tables;

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};

use super::bind::Binding;
use super::decode::{ComponentValues, Decoded};
use super::{LevelCopies, Load};
use crate::column::{AnyColumn, bits, entity};
use crate::registry::{Hooks, ScratchWorld};
use crate::save::matching::Matching;
use crate::snapshot::interrupted::PanicGuard;
use crate::snapshot::restore::{KnownTypes, Plan, Restore, RestoreOptions, ReusedHandles, Scope};
use crate::snapshot::{Redirection, Snapshot, WorldScan};
use crate::{Context, Registry, Report};

/// A load that can no longer fail, and has not touched the world.
pub(super) struct Commit {
    /// Which entities to remove, revive and reshape.
    pub plan: Plan,
    /// The world as the plan found it.
    scan: WorldScan,
    /// The world as it must become. It lacks the columns that the world has right already.
    snapshot: Snapshot,
    /// It stays empty, since a save does not say what its undeclared types were.
    known_types: KnownTypes,
    /// Holds what prefabs and the level have built for the entities to revive.
    scratch: ScratchWorld,
    /// By the handle of an entity to revive: the level copy that it is made from.
    level_copies: AHashMap<u64, Entity>,
    /// New targets for the references that the load does not replace.
    redirection: Redirection,
    /// By provider: the data to give it.
    providers: Vec<Box<dyn AnyColumn>>,
}

impl Commit {
    /// Plans the restore.
    pub fn new(
        load: Load<'_>,
        matching: &Matching<'_>,
        binding: &Binding,
        decoded: Decoded<'_>,
        redirection: Redirection,
    ) -> Self {
        let mut scan = WorldScan::default();
        scan.read(load.world);
        let mut components: Vec<ComponentValues<'_>> = decoded.components;
        let groups = load.groups(matching, &mut components);
        let mut snapshot = load.fill(groups, binding, &components, &scan);
        snapshot.resources = decoded.resources;

        scan.find_tables(&snapshot);
        // A part that is only added has no world to be compared with.
        let mut plan = if load.world.is_empty() && load.mode.part().is_some() {
            Plan::revive_all(&snapshot)
        } else {
            // An entity that the binding has not kept is not the saved object, even if it has the same handle.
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
                .map(|(object, entity)| (binding.handles[object as usize], entity))
                .collect()
        };
        let in_scratch = by_handle(decoded.built.in_scratch);
        if !in_scratch.is_empty() {
            for revival in &mut plan.revive {
                revival.in_scratch = in_scratch.get(&bits(revival.entity)).copied();
            }
        }
        Self {
            plan,
            scan,
            snapshot,
            known_types: KnownTypes::default(),
            scratch: decoded.built.scratch,
            level_copies: by_handle(decoded.built.level_copies),
            redirection,
            providers: decoded.providers,
        }
    }

    /// Moves the level copies that the load uses into its scratch world.
    pub fn take_level_copies(&mut self, level_copies: &mut LevelCopies) {
        for revival in &mut self.plan.revive {
            if let Some(&level_copy) = self.level_copies.get(&bits(revival.entity)) {
                revival.in_scratch = Some(level_copies.take(level_copy, &mut self.scratch.world));
            }
        }
    }

    /// Gives up redirecting the references that the load does not replace.
    pub fn leave_references(&mut self) {
        self.redirection = Redirection::default();
    }

    /// Makes the world match the snapshot, gives the providers their data, and runs `hooks`.
    pub fn restore(
        mut self,
        registry: &Registry,
        world: &mut World,
        hooks: &Hooks,
        context: &Context<'_>,
        report: &mut Report,
    ) {
        // From here on, a panic in the game's code leaves the world half changed. The guard marks it so.
        let guard = PanicGuard::over(world);
        registry.count_load();
        let options = RestoreOptions {
            follow: std::mem::take(&mut self.redirection).carry_out(),
            aliases: AHashMap::default(),
            hooks,
            before_hooks: &|| registry.give_to_providers(context, &self.providers),
            schedule: None,
        };
        let restore = restore_for_load(registry, &self.snapshot, &self.known_types, context);
        let scan = &mut self.scan;
        let scratch = &mut self.scratch.world;
        let outcome = restore.run(guard.world, scan, &mut self.plan, scratch, options);
        report.orphaned = outcome.orphaned;
        report.add_lost(outcome.lost);
        // The game's own `Drop` can panic too, so its values are dropped while the guard still stands.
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
        let restore = restore_for_load(registry, &self.snapshot, &self.known_types, context);
        restore.add_to(world, &mut self.scratch.world, &self.plan);
        report.add_lost(restore.lost(&self.plan, |revival| {
            world.entity(revival.entity).ok().map(Some)
        }));
    }

    /// Reports what [`restore`](Self::restore) would, without its hooks.
    pub fn predict(
        &self,
        registry: &Registry,
        world: &World,
        context: &Context<'_>,
        report: &mut Report,
    ) {
        let restore = restore_for_load(registry, &self.snapshot, &self.known_types, context);
        // A revived entity would have only its saved values, and what the scratch world holds for it.
        report.add_lost(restore.lost(&self.plan, |revival| {
            Some(
                revival
                    .in_scratch
                    .and_then(|entity| self.scratch.world.entity(entity).ok()),
            )
        }));
        // After the load a parent is alive only if it is in the snapshot, or is left alone.
        let objects = self.snapshot.tables.iter().flat_map(|it| it.handles.iter());
        let alive: AHashSet<Entity> = objects
            .chain(&self.plan.outside)
            .copied()
            .map(entity)
            .collect();
        report.orphaned = restore.orphans(world, &self.plan, |parent| {
            !alive.contains(self.redirection.follow.get(&parent).unwrap_or(&parent))
        });
    }
}

/// It takes a commit's fields one by one, so that the others can still be borrowed mutably.
fn restore_for_load<'a, 'loans>(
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
