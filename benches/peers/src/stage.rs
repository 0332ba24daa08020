//! The world that a peer works on.

use hecs_rewind_benches::crowd::{Crowd, Health, Inventory, Variant, Velocity, fingerprint};

/// The Crowd, in whichever ECS a peer needs.
pub trait Stage {
    /// Plays one frame.
    fn step(&mut self);

    /// Changes the components that a frame leaves alone, or with `plain_only` those of them that are plain data.
    fn disturb(&mut self, plain_only: bool);

    /// A hash of the whole state, made without the peer.
    fn fingerprint(&mut self) -> u64;
}

/// The workload of every peer: a tenth move in each frame.
pub fn crowd(entities: usize) -> Crowd {
    Crowd::new(entities, 10, Variant::Plain)
}

impl Stage for Crowd {
    fn step(&mut self) {
        Crowd::step(self);
    }

    fn disturb(&mut self, plain_only: bool) {
        for (velocity, health, inventory) in
            self.world
                .query_mut::<(&mut Velocity, &mut Health, Option<&mut Inventory>)>()
        {
            velocity.0[0] += 1.0;
            health.current += 1;
            if let Some(inventory) = inventory.filter(|_| !plain_only) {
                inventory.items.pop();
                inventory.label.pop();
            }
        }
    }

    fn fingerprint(&mut self) -> u64 {
        fingerprint(&self.world)
    }
}
