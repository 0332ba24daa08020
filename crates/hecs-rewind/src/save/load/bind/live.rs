//! Finds the live entities that a load can keep.

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};
use hecs_rewind_format::PathKey;

use crate::identity::{Identity, Placement, Root, Unsaved, same_arc};
use crate::scene::Level;

/// The entity of one of the level's objects.
#[derive(Clone, Copy)]
pub(super) struct PlacedEntity {
    pub entity: Entity,
    /// Whether it is timeless now, and so would be in no save.
    pub is_unsaved: bool,
    /// Whether it has just the identity that the level gave it.
    pub is_as_placed: bool,
}

/// The world's entities that a load may keep or must leave alone. A [`Binding`](super::Binding) is made from them.
pub(in crate::save::load) struct LiveEntities {
    /// Nothing for a slot whose entity is dead.
    pub(super) by_slot: Vec<Option<PlacedEntity>>,
    /// The entities with no slot that an object of the same path keeps: placed ones that came from a save, and timeless
    /// ones. Other spawned entities are replaced. A timeless one would not be removed, and so would be there twice.
    pub(super) by_path: AHashMap<PathKey, Entity>,
    /// The entities that no save holds.
    pub(super) unsaved: AHashSet<Entity>,
    pub root: Option<Entity>,
}

impl LiveEntities {
    pub fn find(world: &World, level: &Level) -> Self {
        let baseline = &level.baseline;
        let mut live = Self {
            by_slot: vec![None; baseline.identities().len()],
            by_path: AHashMap::default(),
            unsaved: world
                .query::<Entity>()
                .with::<Unsaved<'_>>()
                .iter()
                .collect(),
            root: Root::find(world),
        };
        let mut query = world.query::<(Entity, &Identity, hecs::Satisfies<Unsaved<'_>>)>();
        for (entity, identity, is_unsaved) in &mut query {
            match baseline.slot_of(identity) {
                Some(slot) => {
                    let placed = &baseline.identities()[slot as usize];
                    let is_as_placed = same_arc(&identity.origin, &placed.origin)
                        && same_arc(&identity.as_built, &placed.as_built)
                        && identity.counters.same(&placed.counters);
                    live.by_slot[slot as usize] = Some(PlacedEntity {
                        entity,
                        is_unsaved,
                        is_as_placed,
                    });
                }
                None if identity.placement == Placement::Spawned && !is_unsaved => {}
                None => {
                    live.by_path.insert(identity.path.key(), entity);
                }
            }
        }
        live
    }

    /// The slots whose entities are timeless and in no save, ascending.
    pub fn unsaved_slots(&self) -> Vec<u32> {
        if self.unsaved.is_empty() {
            return Vec::new();
        }
        let slots = (0..).zip(&self.by_slot);
        let unsaved = slots.filter(|(_, placed)| placed.is_some_and(|placed| placed.is_unsaved));
        unsaved.map(|(slot, _)| slot).collect()
    }
}
