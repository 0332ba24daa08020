//! A game's code that runs within each seek and load. This file only collects it; the restore calls it.

use std::any::{Any, type_name};

use hecs::{Component, Entity, EntityRef, World};

use super::builder::{RegistryBuilder, declare};
use crate::context::Loans;
use crate::identity::Root;
use crate::{Context, Error};

type RemoveHook = Box<dyn Fn(&World, Entity, &Context<'_>) + Send + Sync>;
type ReviveHook = Box<dyn Fn(&mut World, Entity, &Context<'_>) + Send + Sync>;
/// Made by [`RegistryBuilder::supply`]. Returns whether it gave the entity a component.
type Supplier = Box<dyn Fn(&mut World, Entity, &Context<'_>) -> bool + Send + Sync>;
type ContextCheck = fn(&Context<'_>) -> Result<(), Error>;
type RestoreHook = Box<dyn Fn(&mut World, &Context<'_>) + Send + Sync>;

/// The game's hooks. Each list is in the order in which they were registered.
#[derive(Default)]
pub(crate) struct Hooks {
    pub before_remove: Vec<RemoveHook>,
    pub suppliers: Vec<Supplier>,
    /// Each lets one of hecs' change trackers see the restored world.
    pub trackers: Vec<fn(&mut World)>,
    pub after_revive: Vec<ReviveHook>,
    pub after_restore: Vec<RestoreHook>,
    /// Each checks that the context has something that a hook needs, since a hook runs too late to fail.
    pub needs: Vec<ContextCheck>,
}

impl RegistryBuilder {
    /// Makes an unregistered component, such as a sprite, for each entity that a seek or load brings back without one.
    ///
    /// `make` sees the entity's final values, and the `A` that the game lends through the [`Context`]. If that is
    /// missing, the seek or load fails before anything has changed. `()` need not be lent. The type counts as
    /// [ignored](Self::ignore), unless it is registered. If several calls make one type, the first `Some` counts.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Context, Registry, Timeline};
    ///
    /// struct Sprite(u32);
    /// struct Textures(Vec<u32>);
    ///
    /// let registry = Registry::builder()
    ///     .component::<usize>("kind")
    ///     .supply(|entity, textures: &Textures| Some(Sprite(textures.0[*entity.get::<&usize>()?])))
    ///     .build()?;
    /// let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(60)));
    /// let coin = world.spawn((1_usize, Sprite(71)));
    /// let frame = timeline.record(&mut world);
    /// world.despawn(coin)?;
    /// timeline.seek_with(&mut world, frame, &Context::new().with(&Textures(vec![70, 71])))?;
    /// assert_eq!(world.get::<&Sprite>(coin)?.0, 71);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn supply<T: Component, A: Any>(
        mut self,
        make: impl Fn(EntityRef<'_>, &A) -> Option<T> + Send + Sync + 'static,
    ) -> Self {
        let hook = move |world: &mut World, entity, context: &Context<'_>| {
            // The scene's root is the library's own entity, and is not shown to `make`.
            let lacking = world
                .entity(entity)
                .ok()
                .filter(|found| !found.has::<T>() && !found.has::<Root>());
            // `needs` has made sure that an `A` is lent.
            let value = lacking
                .and_then(|lacking| <dyn Loans>::lend(context, |lent| make(lacking, lent)).ok()?);
            value.is_some_and(|value| world.insert_one(entity, value).is_ok())
        };
        self.registrations.hooks.suppliers.push(Box::new(hook));
        self.registrations
            .hooks
            .needs
            .push(|context| <dyn Loans>::lend(context, |_: &A| ()));
        self.supplied.push(declare::<T>(type_name::<T>()));
        self
    }

    /// Adds a hook that sees each entity that a seek or load is about to remove. Nothing has changed yet.
    ///
    /// ```
    /// use hecs::Entity;
    /// use hecs_rewind::{Capacity, Context, Registry, Timeline};
    ///
    /// struct Silenced(Vec<Entity>);
    ///
    /// let registry = Registry::builder()
    ///     .component::<u32>("fuse")
    ///     .before_remove(|_world, entity, context| context.get_mut::<Silenced>().unwrap().0.push(entity))
    ///     .build()?;
    /// let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(60)));
    /// let frame = timeline.record(&mut world);
    /// let bomb = world.spawn((3_u32,));
    /// timeline.record(&mut world);
    ///
    /// let mut silenced = Silenced(Vec::new());
    /// timeline.seek_with(&mut world, frame, &Context::new().with_mut(&mut silenced))?;
    /// assert_eq!(silenced.0, [bomb]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn before_remove(
        mut self,
        hook: impl Fn(&World, Entity, &Context<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.registrations.hooks.before_remove.push(Box::new(hook));
        self
    }

    /// Adds a hook for each entity that a seek or load has brought back.
    ///
    /// By then every value, reference and resource is final. The hook may insert components and spawn entities.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// struct FadingIn;
    ///
    /// let registry = Registry::builder()
    ///     .component::<u32>("health")
    ///     .after_revive(|world, entity, _context| world.insert_one(entity, FadingIn).unwrap())
    ///     .build()?;
    /// let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(60)));
    /// let goblin = world.spawn((10_u32,));
    /// let frame = timeline.record(&mut world);
    /// world.despawn(goblin)?;
    /// timeline.seek(&mut world, frame)?;
    /// assert!(world.entity(goblin)?.has::<FadingIn>());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Cost
    ///
    /// To bring a component back, a prefab or [`supply`](Self::supply) is shorter and cheaper, because a seek then
    /// revives the entity whole. Inserting the component afterwards can make a new archetype, which goes away only when
    /// everything moves into a new `World`.
    pub fn after_revive(
        mut self,
        hook: impl Fn(&mut World, Entity, &Context<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.registrations.hooks.after_revive.push(Box::new(hook));
        self
    }

    /// Adds a hook that runs once at the end of each seek and load, to rebuild derived data such as a spatial index.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Context, Registry, Timeline};
    ///
    /// struct Population(u32);
    ///
    /// let registry = Registry::builder()
    ///     .component::<u32>("health")
    ///     .after_restore(|world, context| context.get_mut::<Population>().unwrap().0 = world.len())
    ///     .build()?;
    /// let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(60)));
    /// let goblin = world.spawn((10_u32,));
    /// let frame = timeline.record(&mut world);
    /// world.despawn(goblin)?;
    ///
    /// let mut population = Population(0);
    /// timeline.seek_with(&mut world, frame, &Context::new().with_mut(&mut population))?;
    /// assert_eq!(population.0, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn after_restore(
        mut self,
        hook: impl Fn(&mut World, &Context<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.registrations.hooks.after_restore.push(Box::new(hook));
        self
    }
}
