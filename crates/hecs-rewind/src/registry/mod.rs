//! The types, prefabs and hooks that a game has registered.
//!
//! The rest of the library knows a game's types only through this module, which hides each behind trait objects.
//!
//! | Files | Job |
//! |---|---|
//! | `builder`, `finish` | Collect the registrations, and check them against each other |
//! | `rule`, `bridge`, `foreign`, `proxies`, `access` | Move values between the game and recorded columns |
//! | `codec`, `asset_codec`, `in_place` | Turn columns into the bytes of a save, and back |
//! | `updates`, `versions`, `choices` | Say what becomes of old saves |
//! | `prefab`, `provider`, `hooks` | Hold the game's code for seeks, saves and loads |
//! | `undeclared` | Find the components that the game forgot to register |
//!
//! It uses `rewind`, `column`, `allocator`, `identity`, `assets`, `context`, `error` and the format crate. It reads and
//! changes the game's world and context, and runs the game's code, when a caller hands it those. It does no I/O.

mod access;
mod asset_codec;
mod bridge;
mod builder;
mod choices;
mod codec;
mod finish;
mod foreign;
mod hooks;
mod in_place;
mod prefab;
mod provider;
mod proxies;
mod rule;
mod undeclared;
mod updates;
mod versions;

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ahash::AHashMap;
use hecs::{Entity, TypeInfo, World};
use hecs_rewind_format::index::Role;

pub(crate) use access::Typed;
pub(crate) use bridge::{ColumnTask, NextColumn, Source};
pub use builder::RegistryBuilder;
pub(crate) use codec::{Codec, Loading, RowError};
pub use foreign::Capture;
pub(crate) use hooks::Hooks;
pub(crate) use in_place::fingerprint;
pub use in_place::{Archivable, EntityAsBits};
pub use prefab::Node;
pub(crate) use prefab::{FlatNode, PatchPolicy, Prefab, ScratchWorld};
pub use provider::Provider;
pub use rule::Rule;
pub(crate) use rule::StoragePolicy;
pub use undeclared::{Undeclared, UndeclaredType};
pub use updates::Item;
pub(crate) use updates::{Combine, Step, Updates};
pub use versions::Versions;
pub(crate) use versions::{Erased, Form};

use self::choices::Choices;
use crate::identity::{Names, Parents};
use crate::rewind::{ComparisonMode, DigestOptions, Orders};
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
pub struct Registry(Arc<Registrations>);

/// All that a registry holds. The builder fills it, and `finish` adds the look-up tables.
#[derive(Default)]
struct Registrations {
    /// The library's own come first. Everywhere else, a component is known by its position here.
    components: Vec<ComponentType>,
    /// The components in the same order, then the ignored and supplied types, and then the waived ones.
    declared: Vec<Declared>,
    /// Positions in `declared`.
    by_type: AHashMap<TypeId, usize>,
    resources: Vec<ResourceType>,
    prefabs: Vec<Prefab>,
    /// Positions in `prefabs`.
    prefab_by_name: AHashMap<String, usize>,
    providers: Vec<provider::ProviderType>,
    /// The names of the raw sections that the game has declared as its own.
    sections: Vec<String>,
    names: Names,
    parents: Parents,
    hooks: Hooks,
    updates: Updates,
    choices: Choices,
    has_loose_order: bool,
    allows_spawn_at: bool,
    /// The foreign collections that the game has called ordered or unordered.
    orders: Orders,
    /// How many loads have begun. A timeline sees by this that a world may have been rewritten behind its back.
    loads: AtomicU64,
}

// The positions of the library's own components. `RegistryBuilder::new` registers them in this order.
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

/// A registered component or resource.
pub(crate) struct Registered<Access: ?Sized> {
    /// The name that saves know it by.
    pub name: String,
    /// The id and Rust name of the type that the game holds. The type that is recorded may be a proxy for it.
    pub live: (TypeId, &'static str),
    pub access: Box<Access>,
    pub storage: StoragePolicy,
}

pub(crate) type ComponentType = Registered<dyn access::ComponentAccess>;
pub(crate) type ResourceType = Registered<dyn access::ResourceAccess>;

/// A type that the game has told us of, whether to record it or not.
pub(crate) struct Declared {
    pub name: String,
    pub info: TypeInfo,
    pub needs_drop: bool,
    /// Takes the component off an entity. A waived type has no such function, as nothing can name it.
    pub remove: Option<fn(&mut World, Entity)>,
}

/// How something that is registered is saved.
pub(crate) struct SavedAs<'a> {
    codec: &'a dyn Codec,
    /// The type that the game holds, or a prefab's parameters.
    live: TypeId,
    /// The hash of its layout, if it has an rkyv archive of its own.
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

impl SavedAs<'_> {
    /// Whether a migration may end in this type.
    fn accepts(&self, id: TypeId) -> bool {
        id == self.live || self.codec.reads(id)
    }
}

impl Registrations {
    /// Returns `None` if nothing has this role and name, or if it is not saved.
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
    /// Starts a registry. [`Registry`] has an example.
    pub fn builder() -> RegistryBuilder {
        RegistryBuilder::new()
    }

    pub(crate) fn components(&self) -> &[ComponentType] {
        &self.0.components
    }

    pub(crate) fn declared(&self) -> &[Declared] {
        &self.0.declared
    }

    /// The position of a type in [`declared`](Self::declared). For a registered component, that is also its position in
    /// [`components`](Self::components).
    pub(crate) fn position(&self, id: TypeId) -> Option<usize> {
        self.0.by_type.get(&id).copied()
    }

    /// The registered component of this type, with its position. An ignored or waived type has none.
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
        for resource in self.resources() {
            if needed(&resource.storage) {
                resource.access.check(context, mutable)?;
            }
        }
        if mutable {
            for check in &self.hooks().needs {
                check(context)?;
            }
        }
        Ok(())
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

    /// The position of a prefab in [`prefabs`](Self::prefabs).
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

    /// Returns `None` if nothing has this role and name, or if it is not saved.
    pub(crate) fn saved_as(&self, role: Role, name: &str) -> Option<SavedAs<'_>> {
        self.0.saved_as(role, name)
    }

    /// A counter that grows with each load and recall, in any world that shares this registry.
    pub(crate) fn loads(&self) -> u64 {
        self.0.loads.load(Ordering::Relaxed)
    }

    /// Tells all timelines that a world is being rewritten. See [`loads`](Self::loads).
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
        let policies = self
            .components()
            .iter()
            .map(|it| &it.storage)
            .chain(self.resources().iter().map(|it| &it.storage));
        policies
            .filter_map(|it| it.codec.as_ref())
            .any(|it| it.converts())
    }

    pub(crate) fn allows_spawn_at(&self) -> bool {
        self.0.allows_spawn_at
    }

    /// The settings for hashing or comparing values, with what the game has said of the order of its collections.
    pub(crate) fn view(&self, mode: ComparisonMode) -> DigestOptions {
        DigestOptions {
            mode,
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
