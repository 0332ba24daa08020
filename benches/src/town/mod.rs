//! Town: a world shaped like a real game's, with ordinary types in hundreds of archetypes.

#[expect(missing_docs, reason = "they are sample data")]
pub mod components;
mod play;
mod populate;

use std::fmt::{Debug, Write};

use hecs::{Archetype, Component, Entity, EntityBuilder, World};
use hecs_rewind::Registry;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use self::components::*;
use crate::baseline::{Copier, copy_world};
use crate::each_town_component;
use crate::workload::Workload;

/// How a Town uses the library. All of them play alike.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    /// With nothing but the derive.
    #[default]
    Plain,
    /// Its lists and maps are `Tracked`.
    Tracked,
    /// Every entity has a sprite that is not registered, and comes back through `supply`.
    Sprites,
    /// In loose order.
    Loose,
}

/// A town, and what plays it.
pub struct Town {
    world: World,
    registry: Registry,
    /// They live for good, so a seek never changes this list.
    characters: Vec<Entity>,
    pub(crate) random: fastrand::Rng,
    style: Style,
}

impl Town {
    /// The same town every time for a given size. Bullets come on top of `entities`.
    pub fn new(entities: usize) -> Self {
        Self::with(entities, Style::Plain)
    }

    /// The same town in another style.
    pub fn with(entities: usize, style: Style) -> Self {
        let mut builder = Registry::builder();
        macro_rules! register {
            ($($ty:ident)*) => { $(builder = builder.component::<$ty>(stringify!($ty));)* };
        }
        each_town_component!(register);
        match style {
            Style::Plain => {}
            Style::Tracked => {
                each_tracked!(register);
            }
            Style::Sprites => {
                builder = builder.supply(|entity, (): &()| Some(Sprite::of(entity.entity())))
            }
            Style::Loose => builder = builder.loose_order(),
        }
        let mut town = Self {
            world: World::new(),
            registry: builder.build().expect("the names differ"),
            characters: Vec::new(),
            random: fastrand::Rng::with_seed(5),
            style,
        };
        town.populate(entities);
        town
    }

    /// Copies all values into one list for each type. The result tells whether a world still has just those.
    pub(crate) fn twin(&mut self) -> impl FnMut(&mut World) -> bool + Send + use<> {
        type Comparison = Box<dyn Fn(&mut World) -> bool + Send>;
        fn twin<T: Component + Clone + PartialEq>(world: &mut World) -> Comparison {
            let twins: Vec<T> = world.query_mut::<&T>().into_iter().cloned().collect();
            Box::new(move |world| world.query_mut::<&T>().into_iter().eq(&twins))
        }
        macro_rules! twins {
            ($($ty:ident)*) => { [$(twin::<$ty>(&mut self.world)),*] };
        }
        let comparisons = each_town_component!(twins);
        move |world| comparisons.iter().all(|is_same| is_same(world))
    }

    /// Whether another world has the same handles, values and order.
    pub(crate) fn is_same_as(&self, other: &World) -> bool {
        fingerprint(&self.world, true) == fingerprint(other, true)
    }

    fn spawn(&mut self, builder: &mut EntityBuilder) -> Entity {
        if self.style == Style::Sprites {
            // Inserting the sprite afterwards would make an archetype without it.
            let next = self.world.freelist().last();
            builder.add(Sprite(next.map_or(self.world.len(), Entity::id).into()));
        }
        self.world.spawn(builder.build())
    }
}

impl Sprite {
    fn of(entity: Entity) -> Self {
        Self(entity.id().into())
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
        fingerprint(&self.world, self.style != Style::Loose)
    }

    fn copy_world(&self) -> World {
        macro_rules! copiers {
            ($($ty:ident)*) => { [$(Copier::of::<$ty>()),*] };
        }
        let mut copiers = Vec::from(each_town_component!(copiers));
        match self.style {
            Style::Plain | Style::Loose => {}
            Style::Tracked => copiers.extend(each_tracked!(copiers)),
            Style::Sprites => copiers.push(Copier::of::<Sprite>()),
        }
        copy_world(&self.world, &copiers)
    }
}

/// A hash of every handle and value and of the freelist, made without the library. If it `is_exact`, the order of
/// the archetypes counts, and so do free ids that were never used.
fn fingerprint(world: &World, is_exact: bool) -> u64 {
    // `Debug` prints a float with enough digits to tell it from every other.
    fn print<T: Component + Debug>(archetype: &Archetype, text: &mut String) {
        if let Some(values) = archetype.get::<&T>() {
            write!(text, "{:?}", &*values).expect("a string takes any text");
        }
    }
    let (mut hashes, mut text, mut query) = (Vec::new(), String::new(), world.query::<Entity>());
    let archetypes = world.archetypes().filter(|it| !it.is_empty());
    for (archetype, entities) in archetypes.zip(query.iter_batched(u32::MAX)) {
        macro_rules! print_each {
            ($($ty:ident)*) => { $(print::<$ty>(archetype, &mut text);)* };
        }
        each_town_component!(print_each);
        each_tracked!(print_each);
        print::<Sprite>(archetype, &mut text);
        let handles: Vec<u64> = entities.map(|entity| entity.to_bits().get()).collect();
        hashes.push(xxh3_64_with_seed(
            text.as_bytes(),
            xxh3_64(bytemuck::cast_slice(&handles)),
        ));
        text.clear();
    }
    if !is_exact {
        hashes.sort_unstable();
    }
    let free = world.freelist().map(|entity| entity.to_bits().get());
    hashes.extend(free.filter(|handle| is_exact || handle >> 32 > 1));
    xxh3_64(bytemuck::cast_slice(&hashes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_style_plays_alike_and_survives_a_rollback() {
        let styles = [Style::Plain, Style::Tracked, Style::Sprites, Style::Loose];
        let ends = styles.map(|style| {
            let mut town = Town::with(200, style);
            let mut timeline =
                hecs_rewind::Timeline::new(&town.registry, hecs_rewind::Capacity::frames(200));
            let mut play = |town: &mut Town| {
                (0..100).for_each(|_| town.step());
                timeline.record(&mut town.world)
            };
            let (frame, expected) = (play(&mut town), town.fingerprint());
            play(&mut town);
            timeline.seek(&mut town.world, frame).unwrap();
            assert_eq!(town.fingerprint(), expected, "{style:?}");
            (town.world.len(), town.random.get_seed())
        });
        assert!(ends.iter().all(|end| *end == ends[0]));
    }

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
