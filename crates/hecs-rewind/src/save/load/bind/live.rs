//! Finds the live entities that a load can keep.

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, Without, World};
use hecs_rewind_format::PathKey;

use crate::identity::{Identity, Placement, Root, same_arc};
use crate::scene::Level;
use crate::{AlwaysSaved, Timeless};

type Unsaved<'a> = Without<&'a Timeless, &'a AlwaysSaved>;

/// The entity of one of the level's objects.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub entity: Entity,
    pub is_unsaved: bool,
    /// Whether it has just the identity that the level gave it.
    pub is_as_placed: bool,
}

pub(in crate::save::load) struct Live {
    pub(super) by_slot: Vec<Option<Placed>>,
    /// Spawned objects are replaced. But one that has turned timeless would not be removed, and so be there twice.
    pub(super) by_path: AHashMap<PathKey, Entity>,
    /// The entities that no save holds.
    pub(super) unsaved: AHashSet<Entity>,
    pub root: Option<Entity>,
}

impl Live {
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
                    live.by_slot[slot as usize] = Some(Placed {
                        entity,
                        is_unsaved,
                        is_as_placed,
                    });
                }
                None if identity.placement == Placement::Spawned && !is_unsaved => {}
                None => _ = live.by_path.insert(identity.path.key(), entity),
            }
        }
        live
    }

    /// Ascending.
    pub fn unsaved_slots(&self) -> Vec<u32> {
        let slots = (0..)
            .zip(&self.by_slot)
            .filter(|_| !self.unsaved.is_empty());
        let unsaved = slots.filter(|(_, it)| it.is_some_and(|it| it.is_unsaved));
        unsaved.map(|(slot, _)| slot).collect()
    }
}
