//! The references that a restore does not replace: those of timeless entities, and of types that it leaves alone.

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::Path;
use hecs_rewind_format::index::Role;

use super::PresentValues;
use super::scope::Scope;
use crate::identity::{OutsideTargetPaths, Root};
use crate::registry::FIRST_OF_GAME;
use crate::{AlwaysSaved, Context, Registry, Subject, Timeless};

/// The entities that such references point to. A seek or load finds them first, so that it can redirect each reference
/// whose handle would come to mean another entity.
#[derive(Default)]
pub(crate) struct OutsideReferences {
    /// Ascending, and each once.
    pub handles: Vec<Entity>,
    /// The resources that are not lent mutably, each by its index and with its references.
    out_of_reach: Vec<(usize, Vec<Entity>)>,
}

/// What must become of the references from outside.
#[derive(Default)]
pub(crate) struct Redirection {
    /// The new handle for each that changes.
    pub follow: AHashMap<Entity, Entity>,
    /// The resources in which one should change and cannot.
    pub stale: Vec<Subject>,
    /// The scene's record of the targets' paths, and what it must hold after the restore.
    paths: Option<(OutsideTargetPaths, AHashMap<Entity, Path>)>,
}

impl OutsideReferences {
    /// Finds the references that a restore of this `scope` leaves alone. A resource that is not lent is read from
    /// `present`, if that has it.
    pub fn find(
        registry: &Registry,
        world: &World,
        context: &Context<'_>,
        scope: Scope,
        present: Option<&PresentValues>,
    ) -> Self {
        let mut outside = Self::default();
        outside.add_components(registry, world, scope);
        for (at, resource) in registry.resources().iter().enumerate() {
            if !resource.storage.may_refer || scope.covers(&resource.storage) {
                continue;
            }
            let mut found = Vec::new();
            let visit = &mut |entity| found.push(entity);
            let copy = present.map(|present| &present.resources[at]);
            // `check` fails if the resource is not lent, or with `true` if it is not lent mutably.
            match copy.filter(|copy| copy.len() == 1) {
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
            .filter(|component| component.storage.may_refer && !scope.covers(&component.storage))
            .collect();
        let visit = &mut |entity| self.handles.push(entity);
        for archetype in world.archetypes().filter(|archetype| !archetype.is_empty()) {
            // A restore writes nothing of a timeless entity, unless it is a load and the entity is always saved.
            let is_wholly_left_alone = archetype.has::<Timeless>()
                && (scope == Scope::Seek || !archetype.has::<AlwaysSaved>());
            if is_wholly_left_alone {
                let types = archetype.component_types();
                for (_, component) in types.filter_map(|id| registry.component_of(id)) {
                    if component.storage.may_refer {
                        component.access.visit_entities(archetype, visit);
                    }
                }
            } else {
                for component in &left_alone {
                    if archetype.has_dynamic(component.live.0) {
                        component.access.visit_entities(archetype, visit);
                    }
                }
            }
        }
    }

    /// Notes the paths of the living targets on the scene's root, for a load that comes after their death.
    pub fn note_targets(&self, world: &World) {
        if !self.handles.is_empty() {
            OutsideTargetPaths::of(world).note(world, &self.handles);
        }
    }

    /// Works out what follows from giving some references the new handles in `follow`. It changes nothing, and `world`
    /// has not been restored yet.
    pub fn redirect(
        &self,
        registry: &Registry,
        world: &World,
        follow: AHashMap<Entity, Entity>,
    ) -> Redirection {
        let stale = self
            .out_of_reach
            .iter()
            .filter(|(_, held)| held.iter().any(|target| follow.contains_key(target)));
        let stale = stale
            .map(|(at, _)| Subject::new(Role::Resource, &registry.resources()[*at].name, None));
        let paths = Root::of(world).map(|root| {
            let targets = root.targets.clone();
            let paths = targets.following(world, &self.handles, &follow);
            (targets, paths)
        });
        Redirection {
            stale: stale.collect(),
            paths,
            follow,
        }
    }
}

impl Redirection {
    /// Replaces the noted paths, and returns the new handles for the restore. Call it only once that is certain to run.
    pub fn carry_out(self) -> AHashMap<Entity, Entity> {
        if let Some((targets, paths)) = self.paths {
            targets.replace(paths);
        }
        self.follow
    }
}
