//! What a load or a save does where the library cannot know what the game means.

use std::any::{Any, TypeId, type_name};

use hecs_rewind_format::index::Role;

use super::access::InContext;
use super::{Contents, RegistryBuilder};
use crate::column::Column;
use crate::{Context, RegistryError, Subject};

#[derive(Default)]
pub(crate) struct Choices {
    /// The names of the components whose saved values always win.
    pub keep_saved: Vec<String>,
    /// The names of the prefabs that are followed whatever they take from the context.
    pub followed_prefabs: Vec<String>,
    pub retires_removed: bool,
    pub forgets_names: bool,
    defaults: Vec<ResourceDefault>,
}

type Make = Box<dyn Fn(&dyn InContext) -> Box<dyn Column> + Send + Sync>;

struct ResourceDefault {
    of: (TypeId, &'static str),
    make: Make,
}

impl Choices {
    /// The value for a resource that a save lacks, if the game has given one.
    pub(crate) fn default_for(&self, resource: &super::ResourceType) -> Option<Box<dyn Column>> {
        let default = self
            .defaults
            .iter()
            .rfind(|it| it.of.0 == resource.live.0)?;
        Some((default.make)(&*resource.access))
    }

    pub(super) fn check(&self, contents: &Contents) -> Result<(), RegistryError> {
        let fail = |reason| Err(RegistryError::BadUpdate { reason });
        let components = self.keep_saved.iter().map(|name| (Role::Component, name));
        let prefabs = self
            .followed_prefabs
            .iter()
            .map(|name| (Role::Prefab, name));
        for (role, name) in components.chain(prefabs) {
            if contents.saved_as(role, name).is_none() {
                let subject = Subject::new(role, name, None);
                return fail(format!(
                    "a choice names {subject}, which is not registered to be saved"
                ));
            }
        }
        for ResourceDefault { of: (id, name), .. } in &self.defaults {
            let is_saved =
                |it: &super::ResourceType| it.live.0 == *id && it.storage.codec.is_some();
            if !contents.resources.iter().any(is_saved) {
                return fail(format!(
                    "`{name}` has a default, but is not a resource that is saved"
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
    pub fn keep_saved(mut self, component: &str) -> Self {
        self.contents.choices.keep_saved.push(component.to_owned());
        self
    }

    /// Says that a prefab builds the same from the same parameters, though it uses its [`Context`]. A patch to it then
    /// reaches every object that it built.
    ///
    /// Otherwise a load allows for its having read a clock or rolled dice, and lists it in
    /// [`held_back`](crate::Report::held_back).
    pub fn follow_patches(mut self, prefab: &str) -> Self {
        self.contents
            .choices
            .followed_prefabs
            .push(prefab.to_owned());
        self
    }

    /// Leaves out each placed object that today's level no longer builds, unless the player has changed it or something
    /// that was born under it.
    ///
    /// Otherwise it is respawned, and listed in [`unplaced`](crate::Report::unplaced).
    pub fn retire_removed_objects(mut self) -> Self {
        self.contents.choices.retires_removed = true;
        self
    }

    /// Gives a resource this value when a save lacks it, as one from before the resource existed does.
    ///
    /// Otherwise it keeps the value that it has. Either way it is listed in [`missing`](crate::Report::missing).
    pub fn resource_default<T: Any>(
        mut self,
        make: impl Fn() -> T + Send + Sync + 'static,
    ) -> Self {
        self.contents.choices.defaults.push(ResourceDefault {
            of: (TypeId::of::<T>(), type_name::<T>()),
            make: Box::new(move |access| {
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
    pub fn forget_unused_names(mut self) -> Self {
        self.contents.choices.forgets_names = true;
        self
    }
}
