use std::any::{TypeId, type_name};
use std::fmt;
use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use hecs::{ChangeTracker, Component, DynamicBundle, Entity, TypeInfo, World};
use hecs_rewind_format::LONGEST_NAME;
use hecs_rewind_format::index::Role;

use super::access::Typed;
use super::codec::Direct;
use super::{Contents, Declared, FIRST_OF_GAME, Node, Prefab, Registered, Registry, Rule};
use crate::allocator;
use crate::assets::Assets;
use crate::identity::{
    Carried, Detached, Identity, LevelTag, Names, ParentLink, Parents, Root, Still, Traveller,
};
use crate::rewind::Order;
use crate::{
    AlwaysSaved, BoxError, Context, Key, Name, Parent, RegistryError, Rewind, Savable, Subject,
    Timeless,
};

/// Collects what a [`Registry`] holds. The order of the calls matters only among hooks, and among updates.
#[must_use]
pub struct RegistryBuilder {
    pub(super) contents: Contents,
    ignored: Vec<Declared>,

    pub(super) supplied: Vec<Declared>,
    waived: Vec<TypeInfo>,
    pub(super) assets: Assets,
}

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
        let (contents, ignored, supplied, waived, assets) = Default::default();
        let builder = Self {
            contents,
            ignored,
            supplied,
            waived,
            assets,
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
        debug_assert_eq!(builder.contents.components.len(), FIRST_OF_GAME);
        builder
    }

    /// Registers a component for rewind, saves and checksums. Saves know it by `name`, never by its Rust type.
    pub fn component<T: Component + Rewind<Saved: Savable>>(self, name: &str) -> Self {
        self.component_with(name, Rule::<T>::new())
    }

    /// Registers a component that is foreign, unsaved or otherwise special.
    pub fn component_with<T: Component>(mut self, name: &str, rule: Rule<T>) -> Self {
        let (access, storage) = (Box::new(Typed(rule.bridge)), rule.storage);
        self.contents.components.push(Registered {
            name: name.to_owned(),
            live: type_of::<T>(),
            access,
            storage,
        });
        self.contents.declared.push(declare::<T>(name));
        self
    }

    /// Registers state outside the world, such as a random generator or a score, to rewind and save in step with it.
    ///
    /// The game lends it through the [`Context`] of each call that ends in `_with`: for reading to record, and mutably
    /// to seek and load.
    pub fn resource<T: Component + Rewind<Saved: Savable>>(self, name: &str) -> Self {
        self.resource_with(name, Rule::<T>::new())
    }

    /// Registers a resource that is foreign, unsaved or otherwise special.
    pub fn resource_with<T: 'static>(mut self, name: &str, rule: Rule<T>) -> Self {
        let (access, storage) = (Box::new(Typed(rule.bridge)), rule.storage);
        self.contents.resources.push(Registered {
            name: name.to_owned(),
            live: type_of::<T>(),
            access,
            storage,
        });
        self
    }

    /// Declares that a component is left out on purpose, as a sprite or a sound is.
    ///
    /// It is then absent from [`Registry::undeclared`], and is named in the report when an entity has lost it.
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
    pub fn change_tracker<T: Component + Clone + PartialEq>(mut self, any_value: T) -> Self {
        let catch_up: fn(&mut World) = |world| drop(ChangeTracker::<T>::new().track(world));
        self.contents.hooks.trackers.push(catch_up);
        self.waive(|world| {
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
    pub fn allow_spawn_at(mut self) -> Self {
        self.contents.allows_spawn_at = true;
        self
    }

    /// Registers a way to build objects from parameters. See [`Node`].
    ///
    /// Each object remembers its prefab and parameters. When a seek or a load must bring it back, `build` runs again
    /// and supplies the components that were not recorded or saved. So it should depend on nothing but its arguments.
    pub fn prefab<P: Component + Rewind<Saved: Savable>>(
        mut self,
        name: &str,
        build: impl Fn(&P, &Context<'_>) -> Result<Node, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.contents.prefabs.push(Prefab {
            name: name.to_owned(),
            parameters: type_of::<P>(),
            codec: Box::new(Direct::<P>::new()),
            build: Box::new(move |parameters, context| build(&parameters.rows::<P>()[0], context)),
        });
        self
    }

    /// Takes names from the game's own component, which must be registered, in place of [`Name`]. Only a game that
    /// wants paths made of its names needs this.
    pub fn names<N: Component>(mut self, read: fn(&N) -> &str, make: fn(&str) -> N) -> Self {
        self.contents.names = Names::new(move |name| read(name).into(), move |name| make(name));
        self
    }

    /// Takes parents from the game's own component, which must be registered, in place of [`Parent`]. Without this call
    /// it still rewinds and saves, as any reference does, but paths and the [`Scene`](crate::Scene) do not see it.
    pub fn parents<P: Component>(
        mut self,
        read: fn(&P) -> Option<Entity>,
        make: fn(Entity) -> P,
    ) -> Self {
        self.contents.parents = Parents::new(read, make);
        self
    }

    /// Lets a seek leave archetypes and ids in the world that the frame did not have, which makes it faster.
    ///
    /// Handles and values rewind as ever, rows keep their order within each archetype, and `spawn` gives the same
    /// handles again. But a query may then visit archetypes in another order, and `reserve_entities` and
    /// `spawn_column_batch` may give handles in another order. [`desync::check`](crate::desync::check) shows whether
    /// the game depends on either.
    pub fn loose_order(mut self) -> Self {
        self.contents.has_loose_order = true;
        self
    }

    /// Says that the order of a foreign collection is part of its state, as an `IndexMap`'s is. Checksums and
    /// differences then see it.
    ///
    /// serde does not tell, so otherwise the order of every foreign map is left out. The [check](crate::check) names
    /// each that nothing has been said of. A seek restores the order either way.
    pub fn ordered<T: 'static>(mut self) -> Self {
        self.contents.orders.insert::<T>(Order::Matters);
        self
    }

    /// Says that the order of a foreign collection means nothing, as with `imbl::HashSet`. Equal ones then have one
    /// checksum.
    ///
    /// Otherwise most foreign sets pass for lists. The [check](crate::check) names each whose order a load changes.
    pub fn unordered<T: 'static>(mut self) -> Self {
        self.contents.orders.insert::<T>(Order::DoesNotMatter);
        self
    }

    /// Checks the registrations against each other.
    ///
    /// # Errors
    /// [`RegistryError::RepeatedName`] and [`RegistryError::RepeatedType`] if something is registered twice,
    /// [`RegistryError::LongName`] if a name has more than 256 bytes,
    /// [`RegistryError::NotRegistered`] if the game's name or parent component is not registered,
    /// [`RegistryError::BadUpdate`] if an update cannot work, and [`RegistryError::OpaqueLayout`] if an archived type's
    /// layout cannot be told. [`RegistryError::UnsupportedHecs`] if a release of hecs has changed how it gives out handles.
    pub fn build(self) -> Result<Registry, RegistryError> {
        allocator::check_hecs()?;
        let mut contents = self.contents;
        check_names(
            Role::Component,
            contents.components.iter().map(|component| &component.name),
        )?;
        check_names(
            Role::Resource,
            contents.resources.iter().map(|resource| &resource.name),
        )?;
        check_names(
            Role::Prefab,
            contents.prefabs.iter().map(|prefab| &prefab.name),
        )?;
        check_names(
            Role::Provider,
            contents.providers.iter().map(|provider| &provider.name),
        )?;
        unique_types(
            contents
                .providers
                .iter()
                .map(|provider| (provider.live.0, provider.live.1, &*provider.name)),
        )?;
        let mut ignored = self.ignored;
        let is_registered = |id| {
            contents
                .components
                .iter()
                .any(|component| component.live.0 == id)
        };
        ignored.extend(
            self.supplied
                .into_iter()
                .filter(|declared| !is_registered(declared.info.id())),
        );
        let mut seen = AHashSet::new();
        ignored.retain(|declared| seen.insert(declared.info.id()));
        let components = contents
            .components
            .iter()
            .map(|component| (component.live.0, component.live.1, &*component.name));
        unique_types(
            components.chain(
                ignored
                    .iter()
                    .map(|declared| (declared.info.id(), "", "ignored")),
            ),
        )?;
        unique_types(
            contents
                .resources
                .iter()
                .map(|resource| (resource.live.0, resource.live.1, &*resource.name)),
        )?;
        for ((id, type_name), purpose) in [
            (contents.names.component, "names"),
            (contents.parents.component, "parents"),
        ] {
            if !is_registered(id) {
                return Err(RegistryError::NotRegistered { type_name, purpose });
            }
        }

        contents.declared.extend(ignored);
        contents.by_type = contents
            .declared
            .iter()
            .enumerate()
            .map(|(at, declared)| (declared.info.id(), at))
            .collect();
        let named = contents.declared.len();
        for info in self.waived {
            let at = contents.declared.len();
            if *contents.by_type.entry(info.id()).or_insert(at) == at {
                contents.declared.push(Declared {
                    name: format!("waived type {}", at - named),
                    info,
                    needs_drop: true,
                    remove: None,
                });
            }
        }
        contents.prefab_by_name = contents
            .prefabs
            .iter()
            .enumerate()
            .map(|(at, prefab)| (prefab.name.clone(), at))
            .collect();
        let (assets, verifies) = (Arc::new(self.assets), contents.updates.verifies());
        let components = contents.components.iter_mut().map(|it| &mut it.storage);
        for storage in components.chain(contents.resources.iter_mut().map(|it| &mut it.storage)) {
            storage.lend_assets(&assets, verifies);
        }
        contents.updates.check(|role, name, id| {
            contents
                .saved_as(role, name)
                .map(|it| id.is_none_or(|id| id == it.live || it.codec.reads(id)))
        })?;
        contents.choices.check(&contents)?;
        let components = contents
            .components
            .iter()
            .map(|it| (Role::Component, &it.name, &it.storage));
        for (role, name, storage) in components.chain(
            contents
                .resources
                .iter()
                .map(|it| (Role::Resource, &it.name, &it.storage)),
        ) {
            if let Some(Err(type_name)) = storage
                .in_place
                .as_ref()
                .map(|in_place| in_place.fingerprint)
            {
                return Err(RegistryError::OpaqueLayout {
                    subject: Subject::new(role, name, None),
                    type_name,
                });
            }
        }
        Ok(Registry(Arc::new(contents)))
    }
}

fn check_names<'a>(
    role: Role,
    mut names: impl Iterator<Item = &'a String>,
) -> Result<(), RegistryError> {
    let mut seen = AHashSet::new();
    names.try_for_each(|name| match Subject::new(role, name, None) {
        subject if name.len() > LONGEST_NAME => Err(RegistryError::LongName { subject }),
        subject if !seen.insert(name) => Err(RegistryError::RepeatedName { subject }),
        _ => Ok(()),
    })
}

fn unique_types<'a>(
    types: impl Iterator<Item = (TypeId, &'static str, &'a str)>,
) -> Result<(), RegistryError> {
    let mut seen = AHashMap::new();
    for (id, type_name, second) in types {
        if let Some((type_name, first)) = seen.insert(id, (type_name, second)) {
            return Err(RegistryError::RepeatedType {
                type_name,
                first: first.to_owned(),
                second: second.to_owned(),
            });
        }
    }
    Ok(())
}

impl fmt::Debug for RegistryBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegistryBuilder").finish_non_exhaustive()
    }
}
