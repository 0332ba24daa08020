//! What a load or a save does where the library cannot know what the game means.

use std::any::{Any, TypeId, type_name};

use hecs_rewind_format::index::Role;

use super::access::ResourceAccess;
use super::{Registrations, RegistryBuilder, ResourceType};
use crate::column::AnyColumn;
use crate::{Context, RegistryError, Subject};

/// The game's choices. The builder's methods below set them, and saves and loads read them.
#[derive(Default)]
pub(crate) struct Choices {
    /// The names of the components whose saved values always win.
    pub keep_saved: Vec<String>,
    /// The names of the prefabs that are followed whatever they take from the context.
    pub followed_prefabs: Vec<String>,
    /// Set by [`RegistryBuilder::retire_removed_objects`].
    pub retires_removed: bool,
    /// Set by [`RegistryBuilder::forget_unused_names`].
    pub forgets_names: bool,
    defaults: Vec<ResourceDefault>,
}

/// Makes a resource's default, as a column of one row.
type MakeDefault = Box<dyn Fn(&dyn ResourceAccess) -> Box<dyn AnyColumn> + Send + Sync>;

/// The value that a resource gets when a save lacks it.
struct ResourceDefault {
    id: TypeId,
    type_name: &'static str,
    make: MakeDefault,
}

impl Choices {
    /// The value for a resource that a save lacks, if the game has given one.
    pub(crate) fn default_for(&self, resource: &ResourceType) -> Option<Box<dyn AnyColumn>> {
        // If a resource was given several, the last counts.
        let default = self.defaults.iter().rfind(|it| it.id == resource.live.0)?;
        Some((default.make)(&*resource.access))
    }

    /// Checks that each choice is about something that is registered and saved.
    pub(super) fn check(&self, registrations: &Registrations) -> Result<(), RegistryError> {
        let fail = |reason| Err(RegistryError::BadUpdate { reason });
        let components = self.keep_saved.iter().map(|name| (Role::Component, name));
        let prefabs = self
            .followed_prefabs
            .iter()
            .map(|name| (Role::Prefab, name));
        for (role, name) in components.chain(prefabs) {
            if registrations.saved_as(role, name).is_none() {
                let subject = Subject::new(role, name, None);
                return fail(format!(
                    "a choice names {subject}, which is not registered to be saved"
                ));
            }
        }
        for ResourceDefault { id, type_name, .. } in &self.defaults {
            let is_saved = |resource: &ResourceType| {
                resource.live.0 == *id && resource.storage.codec.is_some()
            };
            if !registrations.resources.iter().any(is_saved) {
                return fail(format!(
                    "`{type_name}` has a default, but is not a resource that is saved"
                ));
            }
        }
        Ok(())
    }
}

/// Choices about old saves. [`Report`](crate::Report) and [`Archive::statistics`](crate::Archive::statistics) show
/// where a game needs one.
impl RegistryBuilder {
    /// Loads a component as it was saved, even where the player has not changed it. Use it for what a level rolls anew
    /// each time it is built, such as loot.
    ///
    /// Otherwise such a value is taken from today's level or prefab, and listed in [`patched`](crate::Report::patched).
    ///
    /// ```
    /// use hecs_rewind::{Archive, Registry, Scene};
    ///
    /// let registry = Registry::builder().component::<u32>("gold").keep_saved("gold").build()?;
    /// let scene = Scene::new(&registry);
    /// let build_level = |roll: u32| {
    ///     let mut world = hecs::World::new();
    ///     let chest = scene.spawn(&mut world, None, "Chest", (roll,)).unwrap();
    ///     scene.mark_placed(&mut world, "mine");
    ///     (world, chest)
    /// };
    /// let bytes = registry.save(&mut build_level(30).0)?.to_bytes()?;
    ///
    /// let (mut world, chest) = build_level(99);
    /// registry.load(&mut world, &Archive::open(&bytes)?)?;
    /// assert_eq!(*world.get::<&u32>(chest)?, 30);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn keep_saved(mut self, component: &str) -> Self {
        self.registrations
            .choices
            .keep_saved
            .push(component.to_owned());
        self
    }

    /// Says that a prefab builds the same from the same parameters, though it uses its [`Context`]. A patch to it then
    /// reaches every object that it built.
    ///
    /// Otherwise a load allows for its having read a clock or rolled dice, and lists it in
    /// [`held_back`](crate::Report::held_back).
    ///
    /// ```
    /// use hecs_rewind::{Archive, Context, Node, Registry, Scene};
    ///
    /// struct Stats { wolf_health: u32 } // read from the game's data files
    ///
    /// let registry = Registry::builder()
    ///     .component::<u32>("health")
    ///     .prefab("wolf", |(): &(), context| {
    ///         let health = context.get::<Stats>()?.wolf_health;
    ///         Ok(Node::new("Wolf", (health,)))
    ///     })
    ///     .follow_patches("wolf")
    ///     .build()?;
    /// let (scene, mut world) = (Scene::new(&registry), hecs::World::new());
    /// scene.instantiate_with(&mut world, None, "wolf", (), &Context::new().with(&Stats { wolf_health: 30 }))?;
    /// let bytes = registry.save(&mut world)?.to_bytes()?;
    ///
    /// let (mut world, patched) = (hecs::World::new(), Stats { wolf_health: 45 });
    /// registry.load_with(&mut world, &Archive::open(&bytes)?, &Context::new().with(&patched))?;
    /// let wolf = scene.find(&world, &"/0.Wolf".parse()?).unwrap();
    /// assert_eq!(*world.get::<&u32>(wolf)?, 45);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn follow_patches(mut self, prefab: &str) -> Self {
        self.registrations
            .choices
            .followed_prefabs
            .push(prefab.to_owned());
        self
    }

    /// Leaves out each placed object that today's level no longer builds, unless the player has changed it or something
    /// that was born under it.
    ///
    /// Otherwise it is respawned, and listed in [`unplaced`](crate::Report::unplaced).
    ///
    /// ```
    /// use hecs_rewind::{Archive, Registry, Scene};
    ///
    /// let registry = Registry::builder().retire_removed_objects().build()?;
    /// let (scene, mut world) = (Scene::new(&registry), hecs::World::new());
    /// scene.spawn(&mut world, None, "Gate", ())?;
    /// scene.spawn(&mut world, None, "Wall", ())?;
    /// scene.mark_placed(&mut world, "yard");
    /// let bytes = registry.save(&mut world)?.to_bytes()?;
    ///
    /// let mut patched = hecs::World::new();
    /// scene.spawn(&mut patched, None, "Gate", ())?;
    /// scene.mark_placed(&mut patched, "yard");
    /// assert_eq!(registry.load(&mut patched, &Archive::open(&bytes)?)?.retired.len(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn retire_removed_objects(mut self) -> Self {
        self.registrations.choices.retires_removed = true;
        self
    }

    /// Gives a resource this value when a save lacks it, as one from before the resource existed does.
    ///
    /// Otherwise it keeps the value that it has. Either way it is listed in [`missing`](crate::Report::missing).
    ///
    /// ```
    /// use hecs_rewind::{Archive, Context, Registry};
    ///
    /// let mut world = hecs::World::new();
    /// let old_save = Registry::builder().build()?.save(&mut world)?.to_bytes()?;
    ///
    /// let registry = Registry::builder().resource::<u32>("bounty").resource_default(|| 5_u32).build()?;
    /// let mut bounty = 900_u32;
    /// registry.load_with(&mut world, &Archive::open(&old_save)?, &Context::new().with_mut(&mut bounty))?;
    /// assert_eq!(bounty, 5);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn resource_default<T: Any>(
        mut self,
        make: impl Fn() -> T + Send + Sync + 'static,
    ) -> Self {
        self.registrations.choices.defaults.push(ResourceDefault {
            id: TypeId::of::<T>(),
            type_name: type_name::<T>(),
            make: Box::new(move |access| {
                // The value goes through a context, since only the resource's own rule knows what it is recorded as.
                let mut column = access.empty();
                access.write(&Context::new().with(&make()), &mut *column);
                column
            }),
        });
        self
    }

    /// Leaves out of a save the counters of names that none of its paths has. Use it if short-lived objects each have a
    /// name of their own. After a load, the next object of such a name is numbered from 0 again.
    ///
    /// Otherwise a save grows with every name that was ever used, which
    /// [`unused_names`](crate::inspect::Statistics::unused_names) counts.
    ///
    /// ```
    /// use hecs_rewind::{Archive, Registry, Scene};
    ///
    /// let registry = Registry::builder().forget_unused_names().build()?;
    /// let (scene, mut world) = (Scene::new(&registry), hecs::World::new());
    /// let customer = scene.spawn(&mut world, None, "Customer 1", ())?;
    /// world.despawn(customer)?;
    /// let bytes = registry.save(&mut world)?.to_bytes()?;
    /// assert_eq!(Archive::open(&bytes)?.statistics()?.unused_names, 0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn forget_unused_names(mut self) -> Self {
        self.registrations.choices.forgets_names = true;
        self
    }
}
