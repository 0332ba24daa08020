//! What a type holds, at any depth, that the recording has to know of beforehand.

use std::any::type_name;
use std::collections::BTreeSet;
use std::mem::needs_drop;

use super::Rewind;

/// Filled once for each registered type, by a walk through the types of its fields.
#[derive(Default)]
pub struct Contents {
    /// The types that own memory of which nothing can be seen.
    pub(crate) uncounted: BTreeSet<&'static str>,
    /// The types whose memory is judged by what they show to serde, or by who else owns it.
    pub(crate) estimated: BTreeSet<&'static str>,
    /// The types that are compared by what they show to serde.
    pub(crate) serde_only: BTreeSet<&'static str>,
    /// Whether it has a kept field anywhere.
    pub(crate) has_kept: bool,
    /// The kept fields that no save holds, each after the name of its type.
    pub(super) unsaved_fields: BTreeSet<(&'static str, &'static str)>,
    /// Whether any field is saved as an asset's key.
    pub(crate) has_assets: bool,
    /// Whether an element of some collection has a kept field.
    pub(crate) has_kept_elements: bool,
    /// Whether any part is [`Tracked`](super::Tracked).
    pub(crate) has_stamps: bool,
    is_in_collection: bool,
    /// Set within a field that is recorded and measured as one, whatever its parts are.
    is_in_clone: bool,
    /// The derived types that have been looked into, under each setting of the two flags. A type can contain itself.
    seen: BTreeSet<(&'static str, bool, bool)>,
}

impl Contents {
    pub(crate) fn of<T: Rewind>() -> Self {
        let mut contents = Self::default();
        T::list_contents(&mut contents);
        contents
    }

    /// A type that has nothing to drop owns no memory.
    fn name_if_it_owns<T>(&self) -> Option<&'static str> {
        (needs_drop::<T>() && !self.is_in_clone).then(type_name::<T>)
    }

    pub(crate) fn uncounted<T>(&mut self) {
        self.uncounted.extend(self.name_if_it_owns::<T>());
    }

    pub(crate) fn estimated<T>(&mut self) {
        self.estimated.extend(self.name_if_it_owns::<T>());
    }

    pub(crate) fn serde_only<T>(&mut self) {
        self.estimated::<T>();
        self.serde_only
            .extend((!self.is_in_clone).then(type_name::<T>));
    }

    pub(super) fn kept_field(&mut self) {
        self.has_kept = true;
        self.has_kept_elements |= self.is_in_collection && !self.is_in_clone;
    }

    pub fn unsaved_field<Owner>(&mut self, name: &'static str) {
        self.unsaved_fields.insert((type_name::<Owner>(), name));
    }

    pub fn asset(&mut self) {
        self.has_assets = true;
    }

    pub fn cloned_whole(&mut self, list_parts: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.is_in_clone, true);
        list_parts(self);
        self.is_in_clone = outer;
    }

    pub(super) fn collection(&mut self, list_elements: fn(&mut Self)) {
        let outer = std::mem::replace(&mut self.is_in_collection, true);
        list_elements(self);
        self.is_in_collection = outer;
    }

    /// Whether the derived type of this name has yet to be looked into.
    pub fn is_new(&mut self, name: &'static str) -> bool {
        self.seen
            .insert((name, self.is_in_collection, self.is_in_clone))
    }
}
