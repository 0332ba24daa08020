//! Looks for state that the game keeps where no seek or load restores it.

use std::collections::BTreeSet;

use super::fault::lines;
use super::{Cause, Check, Fault};
use crate::Context;
use crate::registry::FIRST_OF_GAME;

impl Check {
    /// Fails if the game lends something mutably that is neither a resource nor a provider.
    ///
    /// A score that only the screen shows changes nothing that the check compares. That it is lent mutably is the only
    /// sign that it is state.
    pub(super) fn refuse_unregistered_loans(&self, context: &Context<'_>) -> Result<(), Fault> {
        let resources = self.registry.resources().iter().map(|it| it.live.0);
        let known = resources
            .chain(self.registry.providers().iter().map(|it| it.live.0))
            .chain(self.may_lose.iter().copied());
        let unknown = context
            .mutable_types()
            .filter(|(id, _)| known.clone().all(|known| known != *id));
        let unknown = lines(unknown.map(|(_, name)| format!("`{name}`")));
        if unknown.is_empty() {
            return Ok(());
        }
        Err(Fault::new(
            Cause::OutsideState,
            format!("these are lent mutably, but neither rewind nor load:{unknown}"),
            "Register each with `RegistryBuilder::resource`. If it is no state, and is lent only to a hook, say so with \
             `Check::may_lose`.",
        ))
    }

    /// The remedy for state that nothing restores, with a list of all that could be that state.
    pub(super) fn outside_state(&self, context: &Context<'_>) -> String {
        let registry = &self.registry;
        let mut suspects = Vec::new();
        for (id, name) in context.mutable_types() {
            if registry.providers().iter().any(|it| it.live.0 == id) {
                if self.rewinds {
                    suspects.push(format!("`{name}` is a provider, and those do not rewind"));
                }
            } else if registry.resources().iter().all(|it| it.live.0 != id) {
                suspects.push(format!(
                    "`{name}` is lent, but is not registered as a resource"
                ));
            }
        }
        let components = registry.components()[FIRST_OF_GAME..]
            .iter()
            .map(|component| (component.live.1, &component.storage));
        let resources = registry
            .resources()
            .iter()
            .map(|resource| (resource.live.1, &resource.storage));
        let mut serde_only = BTreeSet::new();
        for (name, storage) in components.chain(resources) {
            if !storage.rewound {
                suspects.push(format!("`{name}` is registered `without_rewind`"));
            }
            serde_only.extend(storage.contents.serde_only.iter().copied());
        }
        // The declared types start with the registered components.
        let ignored = registry.declared()[registry.components().len()..]
            .iter()
            .filter(|it| it.remove.is_some());
        suspects.extend(ignored.map(|it| format!("`{}` is ignored or supplied", it.name)));
        suspects.extend(serde_only.into_iter().map(|name| {
            format!("`{name}` is recorded only when what it shows to serde changes; `#[rewind(clone)]` records all of it")
        }));
        if registry.has_loose_order() {
            suspects.push("`loose_order` leaves the order of archetypes open".to_owned());
        }
        let remedy = "Play depends on state outside the world, such as a counter, a generator, a clock, a kept field or the \
                      order of a new hash map. Register it with `RegistryBuilder::resource`, and lend it mutably.";
        if suspects.is_empty() {
            remedy.to_owned()
        } else {
            format!("{remedy} It may be that:{}", lines(suspects))
        }
    }
}
