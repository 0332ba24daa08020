//! The floor for anything that copies the whole world: the plain columns alone, with no handles and no inventories.

use hecs::{Component, World};
use hecs_rewind_benches::crowd::{Crowd, Health, Transform, Velocity};

use crate::measure::{Rewinder, SHORT_RING};
use crate::ring::Ring;
use crate::stage::crowd;

/// The plain columns of one frame, with the archetypes end to end.
#[derive(Default)]
pub struct Plain {
    transforms: Vec<Transform>,
    velocities: Vec<Velocity>,
    healths: Vec<Health>,
}

impl Plain {
    /// Copies the world's columns over these.
    pub fn read(&mut self, world: &World) {
        fn column<T: Component + Copy>(kept: &mut Vec<T>, world: &World) {
            kept.clear();
            kept.reserve_exact(world.len() as usize);
            world
                .archetypes()
                .filter_map(|it| it.get::<&T>())
                .for_each(|values| kept.extend_from_slice(&values));
        }
        column(&mut self.transforms, world);
        column(&mut self.velocities, world);
        column(&mut self.healths, world);
    }

    /// Copies these columns into a world whose entities are where they were.
    pub fn write(&self, world: &mut World) {
        fn column<T: Component + Copy>(mut kept: &[T], world: &World) {
            for mut values in world.archetypes().filter_map(|it| it.get::<&mut T>()) {
                let part = kept.split_off(..values.len()).expect("nothing has spawned");
                values.copy_from_slice(part);
            }
        }
        column(&self.transforms, world);
        column(&self.velocities, world);
        column(&self.healths, world);
    }
}

/// A ring of plain columns.
pub struct Frames(Ring<Plain>);

impl Rewinder for Frames {
    type Stage = Crowd;

    const PLAIN_ONLY: bool = true;

    fn new(entities: usize) -> (Self, Crowd) {
        (Self(Ring::default()), crowd(entities))
    }

    fn capacity(&self) -> Option<usize> {
        Some(SHORT_RING)
    }

    fn record(&mut self, crowd: &mut Crowd) {
        self.0.advance().read(&crowd.world);
    }

    fn back(&mut self, crowd: &mut Crowd) {
        self.0.back().write(&mut crowd.world);
    }
}
