//! The types, prefabs and hooks that a game has registered.

mod access;
mod audit;
mod bridge;
mod builder;
mod choices;
mod codec;
mod foreign;
mod held;
mod hooks;
mod in_place;
mod keyed;
mod prefab;
mod provider;
mod rule;
mod updates;
mod versions;

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ahash::AHashMap;
use hecs::{Entity, TypeInfo, World};
use hecs_rewind_format::index::Role;

pub(crate) use access::{Source, Typed};
pub use audit::{Undeclared, UndeclaredType};
pub(crate) use bridge::{Errand, NextColumn};
pub use builder::RegistryBuilder;
pub(crate) use codec::{Codec, Loading, RowError};
pub use foreign::Capture;
pub(crate) use hooks::Hooks;
pub(crate) use in_place::fingerprint;
pub use in_place::{Archivable, EntityAsBits};
pub use prefab::Node;
pub(crate) use prefab::{Part, Prefab, ScratchWorld, Trust};
pub use provider::Provider;
pub use rule::Rule;
pub(crate) use rule::StoragePolicy;
pub use updates::Item;
pub(crate) use updates::{Combine, Step, Updates};
pub use versions::Versions;
pub(crate) use versions::{Erased, Form};

use self::choices::Choices;
use crate::identity::{Names, Parents};
use crate::rewind::{Orders, Sight, View};
use crate::{Context, Error};

/// The components, resources, prefabs and hooks of a game.
///
/// It never changes once built. A clone is cheap, and any number of worlds and timelines can share one.
///
/// ```
/// use hecs_rewind::{Registry, Rewind};
///
/// #[derive(Clone, serde::Serialize, serde::Deserialize, Rewind)]
/// struct Health(u32);
///
/// assert!(Registry::builder().component::<Health>("health").build().is_ok());
/// assert!(Registry::builder().component::<Health>("health").component::<Health>("hp").build().is_err());
/// ```
#[derive(Clone)]
pub struct Registry(Arc<Contents>);

#[derive(Default)]
struct Contents {
    components: Vec<ComponentType>,
    /// The components in the same order, and then the ignored types.
    declared: Vec<Declared>,
    by_type: AHashMap<TypeId, usize>,
    resources: Vec<ResourceType>,
    prefabs: Vec<Prefab>,
    prefab_by_name: AHashMap<String, usize>,
    providers: Vec<provider::ProviderType>,
    sections: Vec<String>,
    names: Names,
    parents: Parents,
    hooks: Hooks,
    updates: Updates,
    choices: Choices,
    has_loose_order: bool,
    allows_spawn_at: bool,
    orders: Orders,
    /// How many loads have begun. A timeline sees by this that a world may have been rewritten behind its back.
    loads: AtomicU64,
}

/// Positions of the library's own components.
pub(crate) const IDENTITY: usize = 0;
pub(crate) const ROOT: usize = 1;
pub(crate) const CARRIED: usize = 2;
pub(crate) const PARENT: usize = 3;
pub(crate) const KEY: usize = 4;
pub(crate) const LEVEL_TAG: usize = 5;
pub(crate) const TIMELESS: usize = 9;
pub(crate) const STILL: usize = 10;
const DETACHED: usize = 11;
/// The position of the first component that a game registered.
pub(crate) const FIRST_OF_GAME: usize = 12;

/// Whether the library changes a component by itself, so that no promise of a game's covers it.
pub(crate) fn is_bookkeeping(component: usize) -> bool {
    matches!(component, IDENTITY | ROOT | CARRIED | LEVEL_TAG | DETACHED)
}

/// A component or a resource.
pub(crate) struct Registered<Access: ?Sized> {
    pub name: String,
    pub live: (TypeId, &'static str),
    pub access: Box<Access>,
    pub storage: StoragePolicy,
}

pub(crate) type ComponentType = Registered<dyn access::InWorld>;
pub(crate) type ResourceType = Registered<dyn access::InContext>;

/// A type that the game has told us of, whether to record it or not.
pub(crate) struct Declared {
    pub name: String,
    pub info: TypeInfo,
    pub needs_drop: bool,
    /// A waived type has none, as nothing can name it.
    pub remove: Option<fn(&mut World, Entity)>,
}

/// How something that is registered is saved.
pub(crate) struct SavedAs<'a> {
    codec: &'a dyn Codec,
    live: TypeId,
    pub fingerprint: Option<u64>,
}

impl<Access: ?Sized> Registered<Access> {
    fn saved_as(&self) -> Option<SavedAs<'_>> {
        Some(SavedAs {
            codec: self.storage.codec.as_deref()?,
            live: self.live.0,
            fingerprint: self.storage.fingerprint(),
        })
    }
}

impl Contents {
    fn saved_as(&self, role: Role, name: &str) -> Option<SavedAs<'_>> {
        match role {
            Role::Component => self
                .components
                .iter()
                .find(|it| it.name == name)?
                .saved_as(),
            Role::Resource => self.resources.iter().find(|it| it.name == name)?.saved_as(),
            Role::Provider => {
                let provider = self.providers.iter().find(|it| it.name == name)?;
                Some(SavedAs {
                    codec: &*provider.codec,
                    live: provider.live.0,
                    fingerprint: None,
                })
            }
            Role::Prefab => {
                let prefab = &self.prefabs[*self.prefab_by_name.get(name)?];
                Some(SavedAs {
                    codec: &*prefab.codec,
                    live: prefab.parameters.0,
                    fingerprint: None,
                })
            }
        }
    }
}

impl Registry {
    /// Starts a registry.
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder::new()
    }

    pub(crate) fn components(&self) -> &[ComponentType] {
        &self.0.components
    }

    pub(crate) fn declared(&self) -> &[Declared] {
        &self.0.declared
    }

    /// A position in [`declared`](Self::declared).
    pub(crate) fn position(&self, id: TypeId) -> Option<usize> {
        self.0.by_type.get(&id).copied()
    }

    pub(crate) fn component_of(&self, id: TypeId) -> Option<(usize, &ComponentType)> {
        self.position(id)
            .and_then(|at| Some((at, self.0.components.get(at)?)))
    }

    pub(crate) fn resources(&self) -> &[ResourceType] {
        &self.0.resources
    }

    /// Checks that the context offers each resource that `needed` picks. `mutable` is for a restore, so it checks what
    /// the hooks need as well.
    pub(crate) fn check_resources(
        &self,
        context: &Context<'_>,
        mutable: bool,
        needed: impl Fn(&StoragePolicy) -> bool,
    ) -> Result<(), Error> {
        let mut resources = self
            .resources()
            .iter()
            .filter(|resource| needed(&resource.storage));
        resources.try_for_each(|resource| resource.access.check(context, mutable))?;
        self.hooks()
            .needs
            .iter()
            .filter(|_| mutable)
            .try_for_each(|check| check(context))
    }

    pub(crate) fn providers(&self) -> &[provider::ProviderType] {
        &self.0.providers
    }

    pub(crate) fn declares_section(&self, name: &str) -> bool {
        self.0.sections.iter().any(|declared| declared == name)
    }

    pub(crate) fn prefabs(&self) -> &[Prefab] {
        &self.0.prefabs
    }

    pub(crate) fn find_prefab(&self, name: &str) -> Option<usize> {
        self.0.prefab_by_name.get(name).copied()
    }

    pub(crate) fn names(&self) -> &Names {
        &self.0.names
    }

    pub(crate) fn parents(&self) -> &Parents {
        &self.0.parents
    }

    pub(crate) fn updates(&self) -> &Updates {
        &self.0.updates
    }

    pub(crate) fn choices(&self) -> &Choices {
        &self.0.choices
    }

    pub(crate) fn saved_as(&self, role: Role, name: &str) -> Option<SavedAs<'_>> {
        self.0.saved_as(role, name)
    }

    pub(crate) fn loads(&self) -> u64 {
        self.0.loads.load(Ordering::Relaxed)
    }

    pub(crate) fn count_load(&self) {
        self.0.loads.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn has_loose_order(&self) -> bool {
        self.0.has_loose_order
    }

    /// Whether a seek restores every type that the game has registered.
    pub(crate) fn rewinds_all(&self) -> bool {
        self.components()[FIRST_OF_GAME..]
            .iter()
            .all(|it| it.storage.rewound)
            && self.resources().iter().all(|it| it.storage.rewound)
    }

    /// Whether any type is converted before it is saved.
    pub(crate) fn converts_any(&self) -> bool {
        let storages = self
            .components()
            .iter()
            .map(|it| &it.storage)
            .chain(self.resources().iter().map(|it| &it.storage));
        storages
            .filter_map(|it| it.codec.as_ref())
            .any(|it| it.converts())
    }

    pub(crate) fn allows_spawn_at(&self) -> bool {
        self.0.allows_spawn_at
    }

    pub(crate) fn view(&self, sight: Sight) -> View {
        View {
            sight,
            orders: self.0.orders.clone(),
        }
    }

    pub(crate) fn hooks(&self) -> &Hooks {
        &self.0.hooks
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let components: Vec<_> = self.components()[FIRST_OF_GAME..]
            .iter()
            .map(|component| &component.name)
            .collect();
        f.debug_struct("Registry")
            .field("components", &components)
            .finish_non_exhaustive()
    }
}
