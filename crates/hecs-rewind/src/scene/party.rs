//! Notes travellers while they are alive, since a plain despawn leaves nothing to note.

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, EntityRef, World};
use hecs_rewind_format::Path;

use super::Scene;
use crate::identity::{Identity, Keepsake, Party, Seat, Traveller};
use crate::snapshot::allocator;

impl Scene {
    /// Puts on the roster each traveller that has joined by its marker alone.
    pub(super) fn seat_newcomers(&self, world: &mut World) {
        let Some(party) = Party::of(world) else {
            return;
        };
        let seated: AHashSet<&Path> = party
            .seats
            .iter()
            .filter(|seat| seat.keepsake.is_some())
            .map(|seat| &seat.path)
            .collect();
        let travellers = world
            .query_mut::<(Entity, &Identity)>()
            .with::<&Traveller>()
            .into_iter();
        let new: Vec<Entity> = travellers
            .filter(|(_, it)| !seated.contains(&it.path))
            .map(|(it, _)| it)
            .collect();
        self.note_travellers(world, &new);
    }

    /// Puts on the roster those of `entities` that are travellers, and keeps their state in case they die.
    pub(crate) fn note_travellers(&self, world: &mut World, entities: &[Entity]) {
        let travellers = entities
            .iter()
            .filter(|&&entity| world.satisfies::<&Traveller>(entity));
        let seats = travellers
            .filter(|_| Party::of(world).is_some())
            .filter_map(|&entity| {
                Some(Seat {
                    path: self.path(world, entity)?,
                    keepsake: Some(self.keepsake(world.entity(entity).ok()?)),
                })
            });
        let seats: Vec<Seat> = seats.collect();
        if seats.is_empty() {
            return;
        }
        Party::change(world, |party| {
            for seat in seats {
                match party.seats.iter_mut().find(|known| known.path == seat.path) {
                    Some(known) => *known = seat,
                    None => party.seats.push(seat),
                }
            }
        });
    }

    /// It will be read in another world, so its references are made to lead nowhere.
    fn keepsake(&self, entity: EntityRef<'_>) -> Keepsake {
        let (mut tombstones, mut last) = (AHashMap::new(), u32::MAX);
        let components = entity
            .component_types()
            .filter_map(|id| self.registry.component_of(id));
        let rows = components
            .filter(|(_, it)| it.storage.codec.is_some())
            .filter_map(|(at, component)| {
                let mut row = component.access.capture(entity)?;
                row.map_entities(&mut |_, target| match target {
                    Entity::DANGLING => target,
                    _ => *tombstones
                        .entry(target)
                        .or_insert_with(|| allocator::next_tombstone(&mut last)),
                });
                Some((at, row))
            });
        rows.collect()
    }
}
