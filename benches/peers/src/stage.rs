//! The world that a peer works on.

use hecs_rewind_benches::cases::TOWN_WARM_UP;
use hecs_rewind_benches::crowd::{Crowd, Health, Inventory, Variant, Velocity, fingerprint};
use hecs_rewind_benches::town::Town;
use hecs_rewind_benches::town::components::{Look, Name};
use hecs_rewind_benches::workload::Workload;

/// The Crowd or Town, in whichever ECS a peer needs.
pub trait Stage {
    /// Plays one frame.
    fn step(&mut self);

    /// Changes the components that a frame leaves alone, or with `plain_only` those of them that are plain data.
    fn disturb(&mut self, plain_only: bool);

    /// A hash of the whole state, made without the peer.
    fn fingerprint(&mut self) -> u64;
}

/// A workload in its own hecs world.
pub trait Original: Stage + Workload {
    /// One of this size, as it is when the timing starts.
    fn build(entities: usize) -> Self;
}

impl Original for Crowd {
    fn build(entities: usize) -> Self {
        crowd(entities)
    }
}

impl Original for Town {
    fn build(entities: usize) -> Self {
        let mut town = Self::new(entities);
        // An empty one has no cell that could change.
        let frames = if entities == 0 { 0 } else { TOWN_WARM_UP };
        (0..frames).for_each(|_| Workload::step(&mut town));
        town
    }
}

impl Stage for Town {
    fn step(&mut self) {
        Workload::step(self);
    }

    fn disturb(&mut self, _plain_only: bool) {
        for (look, name) in self.world().query_mut::<(&mut Look, Option<&mut Name>)>() {
            look.is_visible ^= true;
            name.into_iter().for_each(|name| name.0.push('!'));
        }
    }

    fn fingerprint(&mut self) -> u64 {
        Workload::fingerprint(self)
    }
}

/// A Crowd of which a tenth move in each frame.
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
