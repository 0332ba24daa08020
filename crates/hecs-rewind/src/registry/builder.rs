//! The builder, with its methods for components, resources and prefabs. Its other methods are in the files of their
//! topics, such as `hooks` and `choices`.

use std::any::{TypeId, type_name};
use std::fmt;
use std::sync::Arc;

use hecs::{ChangeTracker, Component, DynamicBundle, Entity, TypeInfo, World};

use super::access::Typed;
use super::codec::DirectCodec;
use super::{Declared, FIRST_OF_GAME, Node, Prefab, Registered, Registrations, Registry, Rule};
use crate::allocator;
use crate::assets::Assets;
use crate::identity::{
    Carried, Detached, Identity, LevelTag, Names, ParentLink, Parents, Root, Still, Traveller,
};
use crate::rewind::Order;
use crate::{
    AlwaysSaved, BoxError, Context, Key, Name, Parent, RegistryError, Rewind, Savable, Timeless,
};

/// Collects what a [`Registry`] holds. The order of the calls matters only among hooks, and among updates.
///
/// [`Registry`] has an example.
///
/// # Names
///
/// Saves know a component by its registered name, so the Rust type can be renamed or moved. Names that start with
/// `rewind:` belong to the library.
///
/// # Other parts of hecs
///
/// | A game that uses | Writes | Without that |
/// |---|---|---|
/// | `World::spawn_at` | [`allow_spawn_at`](Self::allow_spawn_at), and clears through [`Timeline::clear_world`](crate::Timeline::clear_world) if it has no `Scene` | A `spawn_at` can pass for a clear, which [`Changes::crossed_clear`](crate::Changes::crossed_clear) shows. |
/// | `ChangeTracker<T>` | [`change_tracker`](Self::change_tracker), and tracks just before it records | With [`waive`](Self::waive) instead, the tracker reports what a seek changed. But a revived entity comes elsewhere in queries, and is listed in [`Changes::without_waived`](crate::Changes::without_waived). |
/// | `World::take` | Nothing. An object that returns under a new handle is found from the next record on. | |
#[must_use]
pub struct RegistryBuilder {
    pub(super) registrations: Registrations,
    // These are kept apart until `build`, since the registered components must come first among the declared types.
    ignored: Vec<Declared>,
    pub(super) supplied: Vec<Declared>,
    waived: Vec<TypeInfo>,
    pub(super) assets: Assets,
}

/// Describes a component type, so that a restore can take it off an entity or name it in a report.
pub(super) fn declare<T: Component>(name: &str) -> Declared {
    let remove: fn(&mut World, Entity) = |world, entity| _ = world.remove_one::<T>(entity);
    Declared {
        name: name.to_owned(),
        info: TypeInfo::of::<T>(),
        needs_drop: std::mem::needs_drop::<T>(),
        remove: Some(remove),
    }
}

fn type_of<T: 'static>() -> (TypeId, &'static str) {
    (TypeId::of::<T>(), type_name::<T>())
}

impl RegistryBuilder {
    pub(super) fn new() -> Self {
        // The order gives the positions that `IDENTITY` and the other constants name. The names are stored in saves.
        let builder = Self {
            registrations: Registrations::default(),
            ignored: Vec::new(),
            supplied: Vec::new(),
            waived: Vec::new(),
            assets: Assets::default(),
        }
        .component_with("rewind:identity", Rule::<Identity>::unsaved())
        .component_with("rewind:scene", Rule::<Root>::unsaved())
        .component_with("rewind:carried", Rule::<Carried>::unsaved())
        .component_with("rewind:parent", Rule::<Parent>::foreign::<ParentLink>())
        .component::<Key>("rewind:key")
        .component_with("rewind:resident", Rule::<LevelTag>::unsaved())
        .component::<Traveller>("rewind:traveller")
        .component::<Name>("rewind:name")
        .component::<AlwaysSaved>("rewind:always-saved")
        .component_with("rewind:timeless", Rule::<Timeless>::new().without_rewind())
        .component::<Still>("rewind:still")
        .component_with("rewind:detached", Rule::<Detached>::unsaved());
        debug_assert_eq!(builder.registrations.components.len(), FIRST_OF_GAME);
        builder
    }

    /// Registers a component for rewind, saves and checksums. Saves know it by `name`, never by its Rust type.
    ///
    /// The [crate's example](crate) rewinds and saves one.
    pub fn component<T: Component + Rewind<Saved: Savable>>(self, name: &str) -> Self {
        self.component_with(name, Rule::<T>::new())
    }

    /// Registers a component that is foreign, unsaved or otherwise special. [`Rule`] has an example.
    pub fn component_with<T: Component>(mut self, name: &str, rule: Rule<T>) -> Self {
        self.registrations.components.push(Registered {
            name: name.to_owned(),
            live: type_of::<T>(),
            access: Box::new(Typed(rule.bridge)),
            storage: rule.storage,
        });
        self.registrations.declared.push(declare::<T>(name));
        self
    }

    /// Registers state outside the world, such as a random generator or a score, to rewind and save in step with it.
    ///
    /// The game lends it through the [`Context`] of each call that ends in `_with`: for reading to record, and mutably
    /// to seek and load.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Context, Registry, Rewind, Timeline};
    ///
    /// #[derive(Clone, serde::Serialize, serde::Deserialize, Rewind)]
    /// struct Score(u32);
    ///
    /// let registry = Registry::builder().resource::<Score>("score").build()?;
    /// let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(60)));
    /// let mut score = Score(10);
    /// let frame = timeline.record_with(&mut world, &Context::new().with(&score))?;
    /// score.0 = 25;
    /// timeline.seek_with(&mut world, frame, &Context::new().with_mut(&mut score))?;
    /// assert_eq!(score.0, 10);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn resource<T: Component + Rewind<Saved: Savable>>(self, name: &str) -> Self {
        self.resource_with(name, Rule::<T>::new())
    }

    /// Registers a resource that is foreign, unsaved or otherwise special. [`Rule::via`] has an example.
    pub fn resource_with<T: 'static>(mut self, name: &str, rule: Rule<T>) -> Self {
        self.registrations.resources.push(Registered {
            name: name.to_owned(),
            live: type_of::<T>(),
            access: Box::new(Typed(rule.bridge)),
            storage: rule.storage,
        });
        self
    }

    /// Declares that a component is left out on purpose, as a sprite or a sound is.
    ///
    /// It is then absent from [`Registry::undeclared`], and is named in the report when an entity has lost it.
    /// That method has an example.
    pub fn ignore<T: Component>(mut self) -> Self {
        self.ignored.push(declare::<T>(type_name::<T>()));
        self
    }

    /// Ignores types that the game cannot name. `show` puts them on entities of a scratch world.
    ///
    /// A revived entity comes back without them, and so in another archetype. For hecs' own tracker,
    /// [`change_tracker`](Self::change_tracker) avoids that.
    ///
    /// ```
    /// # use hecs_rewind::Registry;
    /// let registry = Registry::builder().component::<u32>("count").waive(|world| {
    ///     world.spawn((0_u32,));
    ///     hecs::ChangeTracker::<u32>::new().track(world);
    /// });
    /// assert!(registry.build().is_ok());
    /// ```
    pub fn waive(mut self, show: impl FnOnce(&mut World)) -> Self {
        let mut world = World::new();
        show(&mut world);
        // hecs gives the full description of an entity's types only while that is being taken out.
        let entities: Vec<Entity> = world.iter().map(|entity| entity.entity()).collect();
        for entity in entities {
            self.waived
                .extend(world.take(entity).iter().flat_map(DynamicBundle::type_info));
        }
        self
    }

    /// Says that the game uses hecs' `ChangeTracker` for `T`, which puts a hidden component on each entity with a `T`.
    ///
    /// After each seek and load, the tracker has seen the world as it is. So a replay finds the same changes in the same
    /// order as the first play did, if the game tracks after a frame's last change and before it records.
    ///
    /// A tracker that should report what a seek changed, as for drawing, needs [`waive`](Self::waive) instead.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let registry = Registry::builder().component::<u32>("health").change_tracker(0_u32).build()?;
    /// let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(60)));
    /// let mut tracker = hecs::ChangeTracker::<u32>::new();
    /// let hero = world.spawn((100_u32,));
    /// tracker.track(&mut world);
    /// let start = timeline.record(&mut world);
    /// *world.get::<&mut u32>(hero)? = 0;
    /// tracker.track(&mut world);
    ///
    /// timeline.seek(&mut world, start)?;
    /// assert_eq!(tracker.track(&mut world).changed().count(), 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn change_tracker<T: Component + Clone + PartialEq>(mut self, any_value: T) -> Self {
        // A tracker keeps what it has seen in the world, so a new one will do. It finishes when its result is dropped.
        let catch_up: fn(&mut World) = |world| drop(ChangeTracker::<T>::new().track(world));
        self.registrations.hooks.trackers.push(catch_up);
        self.waive(|world| {
            // This leaves an entity that has only the tracker's hidden component.
            let entity = world.spawn((any_value,));
            catch_up(world);
            _ = world.remove_one::<T>(entity);
        })
    }

    /// Says that the game calls `World::spawn_at`, and so must [announce](crate::Timeline::clear_world) each clear of a
    /// world that has no [`Scene`](crate::Scene).
    ///
    /// Otherwise a world whose reused ids are all back at their first generation is taken to have been cleared, and a
    /// seek across that revives every entity. [`Changes::crossed_clear`](crate::Changes::crossed_clear) shows it.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let registry = Registry::builder().component::<u32>("health").allow_spawn_at().build()?;
    /// let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(60)));
    /// let hero = world.spawn((1_u32,));
    /// world.despawn(hero)?;
    /// let dead = timeline.record(&mut world);
    /// world.spawn_at(hero, (5_u32,));
    /// timeline.record(&mut world);
    /// assert!(!timeline.seek(&mut world, dead)?.crossed_clear);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn allow_spawn_at(mut self) -> Self {
        self.registrations.allows_spawn_at = true;
        self
    }

    /// Registers a way to build objects from parameters. [`Node`] has an example.
    ///
    /// Each object remembers its prefab and parameters. When a seek or a load must bring it back, `build` runs again
    /// and supplies the components that were not recorded or saved. So it should depend on nothing but its arguments.
    pub fn prefab<P: Component + Rewind<Saved: Savable>>(
        mut self,
        name: &str,
        build: impl Fn(&P, &Context<'_>) -> Result<Node, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.registrations.prefabs.push(Prefab {
            name: name.to_owned(),
            parameters: type_of::<P>(),
            codec: Box::new(DirectCodec::<P>::new()),
            build: Box::new(move |parameters, context| build(&parameters.rows::<P>()[0], context)),
        });
        self
    }

    /// Takes names from the game's own component, which must be registered, in place of [`Name`]. Only a game that
    /// wants paths made of its names needs this.
    ///
    /// ```
    /// use hecs_rewind::{Registry, Rewind, Scene};
    ///
    /// #[derive(Clone, serde::Serialize, serde::Deserialize, Rewind)]
    /// struct Title(String);
    ///
    /// let registry = Registry::builder()
    ///     .component::<Title>("title")
    ///     .names::<Title>(|title| title.0.as_str(), |name| Title(name.to_owned()))
    ///     .build()?;
    /// let mut world = hecs::World::new();
    /// let door = Scene::new(&registry).spawn(&mut world, None, "Door", ())?;
    /// assert_eq!(world.get::<&Title>(door)?.0, "Door");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn names<N: Component>(mut self, read: fn(&N) -> &str, make: fn(&str) -> N) -> Self {
        self.registrations.names =
            Names::new(move |name| read(name).into(), move |name| make(name));
        self
    }

    /// Takes parents from the game's own component, which must be registered, in place of [`Parent`]. Without this call
    /// it still rewinds and saves, as any reference does, but paths and the [`Scene`](crate::Scene) do not see it.
    ///
    /// ```
    /// use hecs_rewind::{Registry, Rewind, Scene};
    ///
    /// #[derive(Clone, serde::Serialize, serde::Deserialize, Rewind)]
    /// struct ChildOf(hecs::Entity);
    ///
    /// let registry = Registry::builder()
    ///     .component::<ChildOf>("child of")
    ///     .parents::<ChildOf>(|child_of| Some(child_of.0), ChildOf)
    ///     .build()?;
    /// let (scene, mut world) = (Scene::new(&registry), hecs::World::new());
    /// let cart = scene.spawn(&mut world, None, "Cart", ())?;
    /// let wheel = scene.spawn(&mut world, Some(cart), "Wheel", ())?;
    /// assert_eq!(world.get::<&ChildOf>(wheel)?.0, cart);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn parents<P: Component>(
        mut self,
        read: fn(&P) -> Option<Entity>,
        make: fn(Entity) -> P,
    ) -> Self {
        self.registrations.parents = Parents::new(read, make);
        self
    }

    /// Lets a seek leave archetypes and ids in the world that the frame did not have, which makes it faster.
    ///
    /// hecs never gives up an archetype or an id. So to keep query order exact, a seek that undoes either moves
    /// everything into a new `World`, which takes two or three times as long. In loose order a seek never does that.
    /// Loads keep exact order either way.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let registry = Registry::builder().component::<u32>("x").component::<bool>("burning").loose_order().build()?;
    /// let (mut world, mut timeline) = (hecs::World::new(), Timeline::new(&registry, Capacity::frames(60)));
    /// world.spawn((0_u32,));
    /// let frame = timeline.record(&mut world);
    /// let arrow = world.spawn((1_u32, true));
    /// timeline.record(&mut world);
    /// let archetypes = world.archetypes().len();
    ///
    /// timeline.seek(&mut world, frame)?;
    /// assert_eq!((world.contains(arrow), world.archetypes().len()), (false, archetypes));
    /// assert_eq!(world.spawn((1_u32, true)), arrow);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # What may differ
    ///
    /// | Stays exact | May differ after a seek |
    /// |---|---|
    /// | Entities, handles, values and checksums of the frame | The order in which a query visits archetypes |
    /// | The order of rows within an archetype | The order of the handles from `reserve_entities` and `spawn_column_batch` |
    /// | The handles that `spawn` and `reserve_entity` give | |
    ///
    /// A game depends on query order more easily than it seems: if it despawns in the order of a query over several
    /// archetypes, that order decides later handles. So run [`desync::check`](crate::desync::check) with the loose
    /// registry. It then replays each frame with the archetypes reversed and with other ids to spare, and fails if the
    /// result differs.
    pub fn loose_order(mut self) -> Self {
        self.registrations.has_loose_order = true;
        self
    }

    /// Says that the order of a foreign collection is part of its state, as an `IndexMap`'s is. Checksums and
    /// differences then see it.
    ///
    /// serde does not say whether a collection's order is state. So by default checksums leave out the order of every
    /// foreign map, and of each set whose name ends in `HashSet` and that serializes as std's does. The
    /// [check](crate::check) names each collection that needs this call or [`unordered`](Self::unordered). A seek
    /// restores the order either way.
    ///
    /// It is called as in the example of [`unordered`](Self::unordered).
    pub fn ordered<T: 'static>(mut self) -> Self {
        self.registrations.orders.insert::<T>(Order::Matters);
        self
    }

    /// Says that the order of a foreign collection means nothing, as with `imbl::HashSet`. Equal ones then have one
    /// checksum.
    ///
    /// Otherwise most foreign sets pass for lists. The [check](crate::check) names each whose order a load changes.
    /// `T` is that collection itself, and not a struct around it.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Rule, Timeline};
    ///
    /// // A set from another crate, which lists its members in any order.
    /// #[derive(Clone, serde::Deserialize)]
    /// #[serde(transparent)]
    /// struct Seen(Vec<u8>);
    ///
    /// impl serde::Serialize for Seen {
    ///     fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
    ///         to.collect_seq(&self.0)
    ///     }
    /// }
    ///
    /// let checksum = |members: [u8; 2]| {
    ///     let builder = Registry::builder().component_with("seen", Rule::<Seen>::serde());
    ///     let mut timeline = Timeline::new(&builder.unordered::<Seen>().build().unwrap(), Capacity::frames(1));
    ///     let mut world = hecs::World::new();
    ///     world.spawn((Seen(members.into()),));
    ///     timeline.record(&mut world);
    ///     timeline.checksum()
    /// };
    /// assert_eq!(checksum([1, 2]), checksum([2, 1]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn unordered<T: 'static>(mut self) -> Self {
        self.registrations.orders.insert::<T>(Order::DoesNotMatter);
        self
    }

    /// Checks the registrations against each other. [`Registry`] and [`RegistryError`] have examples.
    ///
    /// # Errors
    /// [`RegistryError::RepeatedName`] and [`RegistryError::RepeatedType`] if something is registered twice,
    /// [`RegistryError::LongName`] if a name has more than 256 bytes,
    /// [`RegistryError::NotRegistered`] if the game's name or parent component is not registered,
    /// [`RegistryError::BadUpdate`] if an update cannot work, and [`RegistryError::OpaqueLayout`] if an archived type's
    /// layout cannot be told. [`RegistryError::UnsupportedHecs`] if a release of hecs has changed how it gives out handles.
    pub fn build(self) -> Result<Registry, RegistryError> {
        allocator::check_hecs()?;
        let mut registrations = self.registrations;
        registrations.check_names()?;
        let unrecorded = registrations.unrecorded_types(self.ignored, self.supplied);
        registrations.check_types(&unrecorded)?;

        registrations.index_types(unrecorded, self.waived);
        registrations.index_prefabs();
        registrations.lend_assets(self.assets);

        // These come last, since they look prefabs up by name and ask the final codecs what they read.
        registrations.updates.check(&registrations)?;
        registrations.choices.check(&registrations)?;
        registrations.check_layouts()?;
        Ok(Registry(Arc::new(registrations)))
    }
}

impl fmt::Debug for RegistryBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegistryBuilder").finish_non_exhaustive()
    }
}
