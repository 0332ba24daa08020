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
    /// Whether an element of some collection has a kept field.
    pub(crate) has_kept_elements: bool,
    /// Whether any part is [`Tracked`](super::Tracked).
    pub(crate) has_stamps: bool,
    is_in_collection: bool,
    /// The derived types that have been looked into, inside a collection or outside. A type can contain itself.
    seen: BTreeSet<(&'static str, bool)>,
}

impl Contents {
    pub(crate) fn of<T: Rewind>() -> Self {
        let mut contents = Self::default();
        T::list_contents(&mut contents);
        contents
    }

    /// A type that has nothing to drop owns no memory.
    pub(crate) fn uncounted<T>(&mut self) {
        self.uncounted
            .extend(needs_drop::<T>().then(type_name::<T>));
    }

    pub(crate) fn estimated<T>(&mut self) {
        self.estimated
            .extend(needs_drop::<T>().then(type_name::<T>));
    }

    pub(super) fn kept_field(&mut self) {
        self.has_kept_elements |= self.is_in_collection;
    }

    pub(super) fn collection(&mut self, list_elements: fn(&mut Self)) {
        let outer = std::mem::replace(&mut self.is_in_collection, true);
        list_elements(self);
        self.is_in_collection = outer;
    }

    /// Whether the derived type of this name has yet to be looked into.
    pub fn is_new(&mut self, name: &'static str) -> bool {
        self.seen.insert((name, self.is_in_collection))
    }
}
