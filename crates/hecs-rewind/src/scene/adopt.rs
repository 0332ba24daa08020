//! Gives paths to entities that the game spawned by itself.

use std::sync::Arc;

use ahash::AHashMap;
use hecs::{Entity, EntityRef, World};
use hecs_rewind_format::Label;

use super::Scene;
use super::spawn::{ensure_root, take_path};
use crate::identity::{Identity, IndexCache, Observer, Root, Traveller};
use crate::registry::FIRST_OF_GAME;
use crate::snapshot::interrupted::Interrupted;
use crate::{AlwaysSaved, Timeless};

struct Newcomer {
    entity: Entity,
    /// The best guess at the order of spawning.
    turn: u32,
    /// How many newcomers are above it.
    depth: Option<u32>,
}

impl Scene {
    /// Gives a path to each entity that has none yet, if it has a name or is a [`Traveller`].
    ///
    /// Recording, saving and [`mark_placed`](Self::mark_placed) do this too. Siblings that get their paths together
    /// are numbered by the order of their ids, which is the order of spawning unless ids have been reused. To be
    /// certain of the numbers, call this after each spawn.
    pub fn assign_paths(&self, world: &mut World) {
        self.adopt(world, false, None);
        IndexCache::expect_arrivals(world);
        if let Some(observer) = <dyn Observer>::of(world) {
            observer.catch_up(world);
        }
    }

    /// Adopts the named and the travellers, or with `all` everything that is saved; then `also`; and the ancestors of all those.
    pub(super) fn adopt(&self, world: &mut World, all: bool, also: Option<Entity>) {
        world.flush();
        Root::keep_in_time(world);
        let mut newcomers = self.newcomers(world, all);
        if newcomers.is_empty() && also.is_none() {
            return;
        }
        let root = ensure_root(world);
        self.add_ancestors(world, &mut newcomers, also);

        // Paths are worked out parents first, but inserted in the order of the rows, which keeps that order.
        let mut order: Vec<&Newcomer> = newcomers.iter().collect();
        order.sort_by_key(|newcomer| (newcomer.depth, newcomer.turn));
        let mut adopted: AHashMap<Entity, Identity> = AHashMap::with_capacity(order.len());
        let mut signatures = AHashMap::default();
        for Newcomer { entity, .. } in order {
            let label = self.label(
                world.entity(*entity).expect("it was just found"),
                &mut signatures,
            );
            let parent = self.parent(world, *entity);
            let path = match parent.and_then(|parent| adopted.get_mut(&parent)) {
                Some(Identity { path, counters, .. }) => counters.take(Some(path), label),
                None => take_path(world, root, parent, label),
            };
            adopted.insert(*entity, Identity::new(path, None));
        }
        for Newcomer { entity, .. } in newcomers {
            let identity = adopted
                .remove(&entity)
                .expect("each newcomer is listed once");
            IndexCache::add(world, |index| {
                _ = index.by_path.insert(identity.path.key(), entity)
            });
            _ = world.insert_one(entity, identity);
        }
    }

    fn newcomers(&self, world: &World, all: bool) -> Vec<Newcomer> {
        let names = self.registry.names();
        if !all && !(names.any_lacks_path)(world) && !Identity::any_lacks_one::<Traveller>(world) {
            return Vec::new();
        }
        let name = names.component.0;
        let is_new = |archetype: &hecs::Archetype| {
            let saved = || !archetype.has::<Timeless>() || archetype.has::<AlwaysSaved>();
            let needs_path =
                archetype.has_dynamic(name) || archetype.has::<Traveller>() || all && saved();
            needs_path
                && !archetype.has::<Identity>()
                && !archetype.has::<Root>()
                && !archetype.has::<Interrupted>()
        };
        let mut newcomers = Vec::new();
        let mut query = world.query::<Entity>();
        let archetypes = world.archetypes().filter(|archetype| !archetype.is_empty());
        for (archetype, entities) in archetypes
            .zip(query.iter_batched(u32::MAX))
            .filter(|(it, _)| is_new(it))
        {
            // Rows keep the order of spawning even when ids are reused, but only within one archetype.
            let mut turns = archetype.ids().to_vec();
            turns.sort_unstable();
            newcomers.extend(entities.zip(turns).map(|(entity, turn)| Newcomer {
                entity,
                turn,
                depth: None,
            }));
        }
        newcomers
    }

    fn add_ancestors(&self, world: &World, newcomers: &mut Vec<Newcomer>, also: Option<Entity>) {
        let mut positions: AHashMap<Entity, usize> = newcomers
            .iter()
            .enumerate()
            .map(|(at, it)| (it.entity, at))
            .collect();
        let starts: Vec<Entity> = newcomers
            .iter()
            .map(|newcomer| newcomer.entity)
            .chain(also)
            .collect();
        for start in starts {
            let (mut chain, mut depth) = (Vec::new(), 0);
            let above = std::iter::successors(Some(start), |&entity| self.parent(world, entity));
            for entity in
                above.take_while(|&entity| !world.satisfies::<hecs::Or<&Identity, &Root>>(entity))
            {
                let at = *positions.entry(entity).or_insert_with(|| {
                    newcomers.push(Newcomer {
                        entity,
                        turn: entity.id(),
                        depth: None,
                    });
                    newcomers.len() - 1
                });
                // Marking on the way up also ends the climb if the game's parents form a loop.
                if let Some(known) = newcomers[at].depth {
                    depth = known + 1;
                    break;
                }
                newcomers[at].depth = Some(0);
                chain.push(at);
            }
            chain
                .into_iter()
                .rev()
                .zip(depth..)
                .for_each(|(at, depth)| newcomers[at].depth = Some(depth));
        }
    }

    /// An entity with no name is labelled by its saved components. Its number then depends only on entities like it,
    /// and not on which ids happened to be free when the level was built.
    fn label(
        &self,
        entity: EntityRef<'_>,
        signatures: &mut AHashMap<Vec<usize>, Arc<str>>,
    ) -> Label {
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
            .filter(|(at, it)| *at >= FIRST_OF_GAME && it.storage.codec.is_some())
            .map(|(at, _)| at);
        let text = signatures
            .entry(saved.collect())
            .or_insert_with_key(|saved| {
                let mut names: Vec<&str> = saved
                    .iter()
                    .map(|&at| &*self.registry.components()[at].name)
                    .collect();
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
