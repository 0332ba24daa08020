//! What a type holds, at any depth, that the recording has to know of beforehand.

use std::any::type_name;
use std::collections::BTreeSet;
use std::mem::needs_drop;

use super::Rewind;

/// Filled once for each registered type, by a walk through the types of its fields: each strategy's `list_contents`
/// calls the methods here. Records, loads, checks and the report of memory use read the result.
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
    /// The kept fields that no save holds, as pairs of the owner's type name and the field's name.
    pub(super) unsaved_fields: BTreeSet<(&'static str, &'static str)>,
    /// Whether any field is saved as an asset's key.
    pub(crate) has_assets: bool,
    /// Whether an element of some collection has a kept field.
    pub(crate) has_kept_elements: bool,
    /// Whether it has a [`Tracked`](super::Tracked) value anywhere.
    pub(crate) has_stamps: bool,
    /// Set within the elements of a collection whose changes go by element.
    is_in_collection: bool,
    /// Set within a field that is recorded and measured as one, whatever it holds.
    is_in_clone: bool,
    /// The derived types that have been looked into, under each setting of the two flags. A type can contain itself.
    visited: BTreeSet<(&'static str, bool, bool)>,
}

impl Contents {
    pub(crate) fn of<T: Rewind>() -> Self {
        let mut contents = Self::default();
        T::list_contents(&mut contents);
        contents
    }

    /// The name of `T`, if its memory has to be accounted for. A type that has nothing to drop owns none, and within a
    /// clone only the outer type counts.
    fn name_if_it_owns_memory<T>(&self) -> Option<&'static str> {
        (needs_drop::<T>() && !self.is_in_clone).then(type_name::<T>)
    }

    pub(crate) fn uncounted<T>(&mut self) {
        if let Some(name) = self.name_if_it_owns_memory::<T>() {
            self.uncounted.insert(name);
        }
    }

    pub(crate) fn estimated<T>(&mut self) {
        if let Some(name) = self.name_if_it_owns_memory::<T>() {
            self.estimated.insert(name);
        }
    }

    pub(crate) fn serde_only<T>(&mut self) {
        self.estimated::<T>();
        if !self.is_in_clone {
            self.serde_only.insert(type_name::<T>());
        }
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

    /// Lists what lies within a field that is stored as clones.
    pub fn cloned_whole(&mut self, list_inner: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.is_in_clone, true);
        list_inner(self);
        self.is_in_clone = outer;
    }

    /// Lists the elements of a collection whose changes go by element.
    pub(super) fn collection(&mut self, list_elements: fn(&mut Self)) {
        let outer = std::mem::replace(&mut self.is_in_collection, true);
        list_elements(self);
        self.is_in_collection = outer;
    }

    /// Whether the derived type of this name has yet to be looked into. From now on it counts as visited.
    pub fn is_new(&mut self, name: &'static str) -> bool {
        self.visited
            .insert((name, self.is_in_collection, self.is_in_clone))
    }
}
