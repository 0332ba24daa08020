//! Gives paths to entities that the game spawned by itself. That is called *adopting* them.

use std::sync::Arc;

use ahash::AHashMap;
use hecs::{Entity, EntityRef, World};
use hecs_rewind_format::Label;

use super::Scene;
use super::paths::{ensure_root, take_path};
use crate::identity::{Identity, IndexCache, Observer, Root, Traveller};
use crate::registry::FIRST_OF_GAME;
use crate::snapshot::interrupted::Interrupted;
use crate::{AlwaysSaved, Timeless};

/// Which entities to adopt. Travellers are always included, and so are the ancestors of all that are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Adopt {
    /// Those that have a name.
    Named,
    /// Those, and this one, which is about to get a child.
    NamedAnd(Entity),
    /// Those, and every other that a save would hold.
    AllSaved,
}

/// An entity that is about to get a path.
struct Adoptee {
    entity: Entity,
    /// The best guess at the order of spawning, which decides the numbers of siblings.
    spawn_order: u32,
    /// How many adoptees are above it. `add_ancestors` works it out.
    depth: Option<u32>,
}

/// The labels made so far for entities with no name, by the registry positions of their saved components.
type GeneratedLabels = AHashMap<Vec<usize>, Arc<str>>;

impl Scene {
    /// Gives a path to each entity that has none yet, if it has a name or is a [`Traveller`].
    ///
    /// Recording, saving and [`mark_placed`](Self::mark_placed) do this too. Siblings that get their paths together
    /// are numbered by the order of their ids, which is the order of spawning unless ids have been reused. To be
    /// certain of the numbers, call this after each spawn.
    ///
    /// ```
    /// use hecs_rewind::{Name, Registry, Scene};
    ///
    /// let (scene, mut world) = (Scene::new(&Registry::builder().build()?), hecs::World::new());
    /// let torch = world.spawn((Name::new("Torch"),));
    /// assert_eq!(scene.path(&world, torch), None);
    /// scene.assign_paths(&mut world);
    /// assert_eq!(scene.path(&world, torch).unwrap().to_string(), "/0.Torch");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn assign_paths(&self, world: &mut World) {
        self.adopt(world, Adopt::Named);
        IndexCache::mark_lagging(world);
        if let Some(observer) = <dyn Observer>::of(world) {
            observer.after_paths_assigned(world);
        }
    }

    /// Gives an [`Identity`] to each of the chosen entities that has none.
    pub(super) fn adopt(&self, world: &mut World, which: Adopt) {
        world.flush();
        Root::remove_timeless_marker(world);
        let mut adoptees = self.find_adoptees(world, which);
        let new_parent = match which {
            Adopt::NamedAnd(parent) => Some(parent),
            Adopt::Named | Adopt::AllSaved => None,
        };
        // A game that uses no paths must not get a root, which would shift its handles.
        if adoptees.is_empty() && new_parent.is_none() {
            return;
        }
        let root = ensure_root(world);
        self.add_ancestors(world, &mut adoptees, new_parent);
        let mut identities = self.make_identities(world, root, &adoptees);

        // Each insert moves its entity to the end of another archetype. Going in the order of the rows keeps that
        // order.
        for Adoptee { entity, .. } in adoptees {
            let identity = identities
                .remove(&entity)
                .expect("each adoptee is listed once");
            IndexCache::add(world, |index| {
                index.by_path.insert(identity.path.key(), entity);
            });
            _ = world.insert_one(entity, identity);
        }
    }

    /// Gives out the adoptees' paths, to parents before their children.
    fn make_identities(
        &self,
        world: &World,
        root: Entity,
        adoptees: &[Adoptee],
    ) -> AHashMap<Entity, Identity> {
        let mut parents_first: Vec<&Adoptee> = adoptees.iter().collect();
        parents_first.sort_by_key(|adoptee| (adoptee.depth, adoptee.spawn_order));
        let mut identities: AHashMap<Entity, Identity> = AHashMap::with_capacity(adoptees.len());
        let mut generated = GeneratedLabels::default();
        for &Adoptee { entity, .. } in parents_first {
            let object = world.entity(entity).expect("it was just found");
            let label = self.label(object, &mut generated);
            let parent = self.parent(world, entity);
            // The counters of a parent that is being adopted too are not in the world yet.
            let path = match parent.and_then(|parent| identities.get_mut(&parent)) {
                Some(Identity { path, counters, .. }) => counters.take(Some(path), label),
                None => take_path(world, root, parent, label),
            };
            identities.insert(entity, Identity::new(path, None));
        }
        identities
    }

    /// The entities that need a path by their own components, in the order of their rows.
    fn find_adoptees(&self, world: &World, which: Adopt) -> Vec<Adoptee> {
        let names = self.registry.names();
        let takes_all_saved = which == Adopt::AllSaved;
        // This runs in every record, and nearly always ends here.
        if !takes_all_saved
            && !(names.any_lacks_path)(world)
            && !Identity::any_lacks_one::<Traveller>(world)
        {
            return Vec::new();
        }
        let (name_type, _) = names.component;
        let lacks_paths = |archetype: &hecs::Archetype| {
            let is_saved = || !archetype.has::<Timeless>() || archetype.has::<AlwaysSaved>();
            let needs_path = archetype.has_dynamic(name_type)
                || archetype.has::<Traveller>()
                || takes_all_saved && is_saved();
            needs_path
                && !archetype.has::<Identity>()
                && !archetype.has::<Root>()
                && !archetype.has::<Interrupted>()
        };
        let mut adoptees = Vec::new();
        // An archetype shows only ids. The whole handles come from a query, with one batch for each that is not empty.
        let mut query = world.query::<Entity>();
        let archetypes = world.archetypes().filter(|archetype| !archetype.is_empty());
        for (archetype, entities) in archetypes.zip(query.iter_batched(u32::MAX)) {
            if !lacks_paths(archetype) {
                continue;
            }
            // Rows keep the order of spawning even when ids are reused, but only within one archetype. Dealing its
            // sorted ids out to its rows keeps that order, and lets ids decide between archetypes.
            let mut ids = archetype.ids().to_vec();
            ids.sort_unstable();
            adoptees.extend(entities.zip(ids).map(|(entity, spawn_order)| Adoptee {
                entity,
                spawn_order,
                depth: None,
            }));
        }
        adoptees
    }

    /// Adds `extra`, and each ancestor that has no path yet, and sets the depth of every adoptee.
    fn add_ancestors(&self, world: &World, adoptees: &mut Vec<Adoptee>, extra: Option<Entity>) {
        let mut positions: AHashMap<Entity, usize> = adoptees
            .iter()
            .enumerate()
            .map(|(at, adoptee)| (adoptee.entity, at))
            .collect();
        let starts: Vec<Entity> = adoptees
            .iter()
            .map(|adoptee| adoptee.entity)
            .chain(extra)
            .collect();
        for start in starts {
            // The adoptees on the way up whose depth is not known yet, and the depth of the topmost of them.
            let mut chain = Vec::new();
            let mut top_depth = 0;
            let above = std::iter::successors(Some(start), |&entity| self.parent(world, entity));
            for entity in
                above.take_while(|&entity| !world.satisfies::<hecs::Or<&Identity, &Root>>(entity))
            {
                let at = *positions.entry(entity).or_insert_with(|| {
                    adoptees.push(Adoptee {
                        entity,
                        spawn_order: entity.id(),
                        depth: None,
                    });
                    adoptees.len() - 1
                });
                if let Some(depth) = adoptees[at].depth {
                    top_depth = depth + 1;
                    break;
                }
                // A provisional depth ends the climb if the game's parents form a loop.
                adoptees[at].depth = Some(0);
                chain.push(at);
            }
            for (at, depth) in chain.into_iter().rev().zip(top_depth..) {
                adoptees[at].depth = Some(depth);
            }
        }
    }

    /// The label for an entity's path: its name, or else its saved components, as in `health+position`. The number of
    /// an entity with no name then depends only on entities like it, and not on which ids happened to be free when the
    /// level was built.
    fn label(&self, entity: EntityRef<'_>, generated: &mut GeneratedLabels) -> Label {
        if let Some(text) = (self.registry.names().read)(entity) {
            return Label {
                generated: false,
                text,
            };
        }
        let components = entity
            .component_types()
            .filter_map(|id| self.registry.component_of(id));
        let saved = components
            .filter(|(at, component)| *at >= FIRST_OF_GAME && component.storage.codec.is_some())
            .map(|(at, _)| at);
        let text = generated
            .entry(saved.collect())
            .or_insert_with_key(|saved| {
                let mut names: Vec<&str> = saved
                    .iter()
                    .map(|&at| &*self.registry.components()[at].name)
                    .collect();
                // The label goes into saves, so it must not depend on the order of types or of registration.
                names.sort_unstable();
                if names.is_empty() {
                    "entity".into()
                } else {
                    names.join("+").into()
                }
            });
        Label {
            generated: true,
            text: text.clone(),
        }
    }
}
