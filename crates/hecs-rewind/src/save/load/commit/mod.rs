//! Turns the decoded values into a snapshot and a plan, and hands those to the restore that a seek uses.

mod fill;
mod tables;

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};

use super::bind::Binding;
use super::decode::{Decoded, Pieces};
use super::{Doubles, Load};
use crate::column::{Column, bits, entity};
use crate::registry::{Hooks, Stage};
use crate::save::matching::Matching;
use crate::snapshot::interrupted::Watch;
use crate::snapshot::restore::{Extras, Plan, Restore, Scope, Shelf, Strangers};
use crate::snapshot::{Redirection, Snapshot, Survey};
use crate::{Context, Registry, Report};

/// A load that can no longer fail, and has not touched the world.
pub(super) struct Commit {
    pub plan: Plan,
    survey: Survey,
    snapshot: Snapshot,
    shelf: Shelf,
    stage: Stage,
    /// Each double that a revival is made from, by the handle of that.
    doubles: AHashMap<u64, Entity>,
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
        mut survey: Survey,
        successors: Redirection,
    ) -> Self {
        let mut components: Vec<Pieces<'_>> = decoded.components;
        let groups = load.groups(matching, &mut components);
        let mut snapshot = load.fill(groups, binding, &components, &survey);
        snapshot.resources = decoded.resources;

        survey.find_tables(&snapshot);
        let mut plan = if load.world.is_empty() && load.mode.part().is_some() {
            Plan::revive_all(&snapshot)
        } else {
            let is_stranger = |handle| !binding.kept.contains(handle);
            let strangers: Strangers<'_> = survey.live().any(is_stranger).then_some(&is_stranger);
            Plan::new(
                load.registry,
                load.world,
                &survey,
                &snapshot,
                Scope::Load,
                strangers,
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
            survey,
            snapshot,
            shelf: Shelf::default(),
            stage: decoded.built.stage,
            doubles: by_handle(decoded.built.doubles),
            successors,
            providers: decoded.providers,
        }
    }

    /// Moves the doubles that the load uses onto its stage.
    pub fn take_doubles(&mut self, doubles: &mut Doubles) {
        for revival in &mut self.plan.revive {
            if let Some(&double) = self.doubles.get(&bits(revival.entity)) {
                revival.staged = Some(doubles.take(double, &mut self.stage.world));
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
        let watch = Watch::over(world);
        registry.count_load();
        let extras = Extras {
            follow: std::mem::take(&mut self.successors).carry_out(),
            aliases: AHashMap::default(),
            hooks,
            before_hooks: &|| registry.give_to_providers(context, &self.providers),
            agenda: None,
        };
        let restore = restore(registry, &self.snapshot, &self.shelf, context);
        let (survey, stage) = (&mut self.survey, &mut self.stage.world);
        let outcome = restore.run(watch.world, survey, &mut self.plan, stage, extras);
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
        let restore = restore(registry, &self.snapshot, &self.shelf, context);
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
        let restore = restore(registry, &self.snapshot, &self.shelf, context);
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
    shelf: &'a Shelf,
    context: &'a Context<'loans>,
) -> Restore<'a, 'loans> {
    Restore {
        registry,
        snapshot,
        scope: Scope::Load,
        shelf,
        context,
    }
}
