//! Gives a loaded value the kept fields that no save holds, and notes those that have nowhere to come from.
//!
//! They come from a *base*: the object's live value, or what its prefab or level builds.

use std::any::type_name;

use ahash::AHashMap;

use super::{Contents, Rewind, Via};

/// The state of a walk through a loaded value and its base.
#[derive(Default)]
pub struct Blanks {
    /// Set within a part that the base lacks. A clone of the part then stands in for the base, and is not read.
    lacks_base: bool,
    /// The name of the type that was loaded.
    whole: &'static str,
    /// The fields that were left blank, each once.
    found: Vec<&'static str>,
    /// By the name of a type: whether it has a kept field at any depth.
    has_kept: AHashMap<&'static str, bool>,
}

type Fill<T> = fn(&mut T, &T, &mut Blanks);

impl Blanks {
    /// Fills `value`, and returns the names of the fields that stay blank.
    pub(crate) fn fill_value<T: Rewind>(
        &mut self,
        value: &mut T,
        base: Option<&T>,
    ) -> Vec<&'static str> {
        self.whole = type_name::<T>();
        match base {
            Some(base) => T::fill_kept(value, base, self),
            None => self.without_base(value, T::fill_kept),
        }
        std::mem::take(&mut self.found)
    }

    pub fn fill<T: Clone>(&mut self, name: &'static str, field: &mut T, base: &T) {
        if !self.lacks_base {
            field.clone_from(base);
        } else {
            self.note(name);
        }
    }

    pub(super) fn note(&mut self, name: &'static str) {
        if !self.found.contains(&name) {
            self.found.push(name);
        }
    }

    /// Notes every kept field within `value`.
    pub fn without_base<T: Clone>(&mut self, value: &T, fill: Fill<T>) {
        let outer = std::mem::replace(&mut self.lacks_base, true);
        fill(&mut value.clone(), value, self);
        self.lacks_base = outer;
    }

    pub fn is_whole_value<T>(&self) -> bool {
        self.whole == type_name::<T>()
    }

    /// Spares the walk a large collection that has nothing for it.
    pub(super) fn may_find<T: Clone, V: Via<T>>(&mut self) -> bool {
        *self.has_kept.entry(type_name::<T>()).or_insert_with(|| {
            let mut contents = Contents::default();
            V::list_contents(&mut contents);
            contents.has_kept
        })
    }

    /// For a container whose elements have no keys. Only if it is just like its base can one tell which element is which.
    pub(super) fn fill_if_same<C: Clone, V: Via<C>>(
        &mut self,
        value: &mut C,
        base: &C,
        note_elements: impl FnOnce(&C, &mut Self),
    ) {
        if !self.may_find::<C, V>() {
            return;
        }
        if !self.lacks_base && V::same(value, base) {
            value.clone_from(base);
        } else {
            note_elements(value, self);
        }
    }
}
