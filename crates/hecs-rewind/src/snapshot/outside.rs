//! The references that a restore does not replace: those of timeless entities, and of types that it leaves alone.

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::Path;
use hecs_rewind_format::index::Role;

use super::PresentValues;
use super::restore::Scope;
use crate::identity::{Root, Targets};
use crate::registry::FIRST_OF_GAME;
use crate::{AlwaysSaved, Context, Registry, Subject, Timeless};

#[derive(Default)]
pub(crate) struct OutsideReferences {
    /// Ascending, and each once.
    pub handles: Vec<Entity>,
    /// The resources that cannot be written, each with its references.
    out_of_reach: Vec<(usize, Vec<Entity>)>,
}

/// What must become of the references from outside.
#[derive(Default)]
pub(crate) struct Redirection {
    /// The new handle for each that changes.
    pub follow: AHashMap<Entity, Entity>,
    /// The resources in which one should change and cannot.
    pub stale: Vec<Subject>,
    paths: Option<(Targets, AHashMap<Entity, Path>)>,
}

impl OutsideReferences {
    /// A resource that is not lent is read from `present`, if that has it.
    pub fn find(
        registry: &Registry,
        world: &World,
        context: &Context<'_>,
        scope: Scope,
        present: Option<&PresentValues>,
    ) -> Self {
        let mut outside = Self::default();
        outside.add_components(registry, world, scope);
        let resources = registry.resources().iter().enumerate();
        for (at, resource) in
            resources.filter(|(_, it)| it.storage.may_refer && !scope.covers(&it.storage))
        {
            let mut found = Vec::new();
            let visit = &mut |entity| found.push(entity);
            match present
                .map(|it| &it.resources[at])
                .filter(|copy| copy.len() == 1)
            {
                Some(copy) if resource.access.check(context, false).is_err() => {
                    copy.visit_entities(0, visit)
                }
                _ => resource.access.visit_entities(context, visit),
            }
            outside.handles.extend(&found);
            if resource.access.check(context, true).is_err() {
                outside.out_of_reach.push((at, found));
            }
        }
        outside.handles.sort_unstable();
        outside.handles.dedup();
        outside
    }

    fn add_components(&mut self, registry: &Registry, world: &World, scope: Scope) {
        let components = registry.components()[FIRST_OF_GAME..].iter();
        let left_alone: Vec<_> = components
            .filter(|it| it.storage.may_refer && !scope.covers(&it.storage))
            .collect();
        let visit = &mut |entity| self.handles.push(entity);
        for archetype in world.archetypes().filter(|it| !it.is_empty()) {
            if archetype.has::<Timeless>()
                && (scope == Scope::Seek || !archetype.has::<AlwaysSaved>())
            {
                let all = archetype
                    .component_types()
                    .filter_map(|id| registry.component_of(id));
                all.filter(|(_, it)| it.storage.may_refer)
                    .for_each(|(_, it)| it.access.visit_entities(archetype, visit));
            } else {
                let some = left_alone
                    .iter()
                    .filter(|it| archetype.has_dynamic(it.live.0));
                some.for_each(|it| it.access.visit_entities(archetype, visit));
            }
        }
    }

    /// Notes who the targets are, for a load that comes after their death.
    pub fn note_targets(&self, world: &World) {
        if !self.handles.is_empty() {
            Targets::of(world).note(world, &self.handles);
        }
    }

    /// `world` has not been restored yet.
    pub fn redirect(
        &self,
        registry: &Registry,
        world: &World,
        follow: AHashMap<Entity, Entity>,
    ) -> Redirection {
        let stale = self
            .out_of_reach
            .iter()
            .filter(|(_, held)| held.iter().any(|it| follow.contains_key(it)));
        let stale = stale
            .map(|(at, _)| Subject::new(Role::Resource, &registry.resources()[*at].name, None));
        let paths = Root::of(world).map(|root| {
            (
                root.targets.clone(),
                root.targets.following(world, &self.handles, &follow),
            )
        });
        Redirection {
            stale: stale.collect(),
            paths,
            follow,
        }
    }
}

impl Redirection {
    /// For the restore, once it is certain to run.
    pub fn carry_out(self) -> AHashMap<Entity, Entity> {
        if let Some((targets, paths)) = self.paths {
            targets.replace(paths);
        }
        self.follow
    }
}
