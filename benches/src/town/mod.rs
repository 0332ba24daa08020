//! Town: a world shaped like a real game's, with ordinary types in hundreds of archetypes.

mod components;
mod play;
mod populate;

use std::fmt::{Debug, Write};

use hecs::{Archetype, Component, Entity, World};
use hecs_rewind::Registry;
use xxhash_rust::xxh3::Xxh3;

use self::components::*;
use crate::baseline::{Copier, copy_world};
use crate::workload::Workload;

/// A town, and what plays it.
pub struct Town {
    world: World,
    registry: Registry,
    /// They live for good, so a seek never changes this list.
    characters: Vec<Entity>,
    random: fastrand::Rng,
}

impl Town {
    /// The same town every time for a given size. Bullets come on top of `entities`.
    pub fn new(entities: usize) -> Self {
        let mut builder = Registry::builder();
        macro_rules! register {
            ($($ty:ident)*) => { $(builder = builder.component::<$ty>(stringify!($ty));)* };
        }
        each_component!(register);
        let mut town = Self {
            world: World::new(),
            registry: builder.build().expect("the names differ"),
            characters: Vec::new(),
            random: fastrand::Rng::with_seed(5),
        };
        town.populate(entities);
        town
    }
}

impl Workload for Town {
    fn registry(&self) -> &Registry {
        &self.registry
    }

    fn world(&mut self) -> &mut World {
        &mut self.world
    }

    fn step(&mut self) {
        self.play();
    }

    fn fingerprint(&self) -> u64 {
        fingerprint(&self.world)
    }

    fn copy_world(&self) -> World {
        macro_rules! copiers {
            ($($ty:ident)*) => { [$(Copier::of::<$ty>()),*] };
        }
        copy_world(&self.world, &each_component!(copiers))
    }
}

/// A hash of every handle and value in query order, and of the freelist, made without the library.
fn fingerprint(world: &World) -> u64 {
    // `Debug` prints a float with enough digits to tell it from every other.
    fn print<T: Component + Debug>(archetype: &Archetype, text: &mut String) {
        if let Some(values) = archetype.get::<&T>() {
            write!(text, "{:?}", &*values).expect("a string takes any text");
        }
    }
    let (mut hash, mut text) = (Xxh3::new(), String::new());
    for entity in world.query::<Entity>().iter().chain(world.freelist()) {
        hash.update(&entity.to_bits().get().to_le_bytes());
    }
    for archetype in world.archetypes().filter(|it| !it.is_empty()) {
        macro_rules! print_each {
            ($($ty:ident)*) => { $(print::<$ty>(archetype, &mut text);)* };
        }
        each_component!(print_each);
        hash.update(text.as_bytes());
        text.clear();
    }
    hash.digest()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn five_thousand_entities_spread_over_about_five_hundred_archetypes() {
        let mut town = Town::new(5000);
        (0..300).for_each(|_| town.step());
        let earlier = town.world.archetypes().len();
        (0..450).for_each(|_| town.step());
        let all = town.world.archetypes().len();
        let in_use = town.world.archetypes().filter(|it| !it.is_empty()).count();
        assert!(all > earlier, "no new archetype has appeared");
        assert!((450..650).contains(&all), "{all}, of which {in_use} in use");
        assert!(in_use > 250, "{in_use}");
    }
}
