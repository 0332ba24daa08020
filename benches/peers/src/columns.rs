//! A hand-written ring that copies every column, and allocates nothing once it is full.
//!
//! It restores in place, so it can notice a spawn or a despawn but not undo one. This Crowd has neither.

use hecs::{Entity, World};
use hecs_rewind_benches::crowd::{Crowd, Inventory};

use crate::measure::{Rewinder, SHORT_RING};
use crate::memcpy::Plain;
use crate::ring::Ring;
use crate::stage::crowd;

#[derive(Default)]
struct Frame {
    handles: Vec<Entity>,
    plain: Plain,
    inventories: Vec<Inventory>,
}

/// A derived `clone_from` would allocate both fields anew.
fn copy(from: &Inventory, to: &mut Inventory) {
    to.items.clone_from(&from.items);
    to.label.clone_from(&from.label);
}

impl Frame {
    fn read(&mut self, world: &mut World) {
        self.handles.resize(world.len() as usize, Entity::DANGLING);
        world
            .query_mut::<Entity>()
            .into_iter()
            .zip(&mut self.handles)
            .for_each(|(handle, kept)| *kept = handle);
        self.plain.read(world);
        let inventories = world.query_mut::<&Inventory>().into_iter();
        self.inventories
            .resize_with(inventories.len(), || Inventory {
                items: Vec::new(),
                label: String::new(),
            });
        inventories
            .zip(&mut self.inventories)
            .for_each(|(inventory, kept)| copy(inventory, kept));
    }

    fn write(&self, world: &mut World) {
        assert!(
            world
                .query_mut::<Entity>()
                .into_iter()
                .eq(self.handles.iter().copied()),
            "the entities have changed"
        );
        self.plain.write(world);
        let inventories = world.query_mut::<&mut Inventory>().into_iter();
        inventories
            .zip(&self.inventories)
            .for_each(|(inventory, kept)| copy(kept, inventory));
    }
}

/// A ring of handles and columns.
pub struct Frames(Ring<Frame>);

impl Rewinder for Frames {
    type Stage = Crowd;

    fn new(entities: usize) -> (Self, Crowd) {
        (Self(Ring::default()), crowd(entities))
    }

    fn capacity(&self) -> Option<usize> {
        Some(SHORT_RING)
    }

    fn record(&mut self, crowd: &mut Crowd) {
        self.0.advance().read(&mut crowd.world);
    }

    fn back(&mut self, crowd: &mut Crowd) {
        self.0.back().write(&mut crowd.world);
    }
}
