//! Gives a loaded value the kept fields that no save holds, and notes those that have nowhere to come from.
//!
//! They come from a *base*: the object's live value, or what its prefab or level builds.

use std::any::type_name;

use ahash::AHashMap;

use super::{Contents, Rewind};

/// The state of a walk through a loaded value and its base. A load makes one for a column, and each type's `fill_kept`
/// passes it on to its fields.
#[derive(Default)]
pub struct Blanks {
    /// Set within a field or element that the base lacks. The walk then goes through a throwaway clone with the value
    /// itself as its base, only to note the kept fields.
    lacks_base: bool,
    /// The name of the type that the load asked for, which is the outermost one.
    loaded_type: &'static str,
    /// The fields that were left blank, each once.
    found: Vec<&'static str>,
    /// By the name of a type: whether it has a kept field at any depth.
    has_kept: AHashMap<&'static str, bool>,
}

/// The `fill_kept` of a type or a strategy.
type Fill<T> = fn(&mut T, &T, &mut Blanks);

impl Blanks {
    /// Fills `value`, and returns the names of the fields that stay blank.
    pub(crate) fn fill_value<T: Rewind>(
        &mut self,
        value: &mut T,
        base: Option<&T>,
    ) -> Vec<&'static str> {
        self.loaded_type = type_name::<T>();
        match base {
            Some(base) => T::fill_kept(value, base, self),
            None => self.without_base(value, T::fill_kept),
        }
        std::mem::take(&mut self.found)
    }

    /// Gives a kept field the base's value, or notes it as blank if there is no base.
    pub fn fill<T: Clone>(&mut self, name: &'static str, field: &mut T, base: &T) {
        if self.lacks_base {
            self.note(name);
        } else {
            field.clone_from(base);
        }
    }

    /// Notes that the field of this name stays blank.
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

    /// Whether `T` is the loaded type itself, and not the type of something within it.
    pub fn is_whole_value<T>(&self) -> bool {
        self.loaded_type == type_name::<T>()
    }

    pub(super) fn has_base(&self) -> bool {
        !self.lacks_base
    }

    /// Whether `T`, which has this `list_contents`, has a kept field at any depth. That spares the walk a large
    /// collection that has nothing for it.
    pub(super) fn may_find<T>(&mut self, list_contents: fn(&mut Contents)) -> bool {
        *self.has_kept.entry(type_name::<T>()).or_insert_with(|| {
            let mut contents = Contents::default();
            list_contents(&mut contents);
            contents.has_kept
        })
    }
}
