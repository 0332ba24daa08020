//! Fields that are marked `#[rewind(keep)]`.
//!
//! They are not state, so a change of one alone goes unseen. But a revived entity with no prefab needs some value for
//! such a field, and so does an element that is put back into a list. So a kept field is recorded too, as clones,
//! whenever the rest of its value changes.

use super::{ChangeWriter, ValueWriter};
use crate::rewind::Contents;

/// What a kept field has in place of a strategy: the ways to compare and to measure it, if its type has any.
/// `pick_kept` in `probe` makes it, and the derived methods call it.
pub struct Kept<T> {
    pub(crate) same: Option<fn(&T, &T) -> bool>,
    pub(crate) heap_bytes: Option<fn(&T) -> usize>,
}

impl<T: Clone> Kept<T> {
    /// Takes the function that `#[rewind(size = path)]` names.
    #[inline]
    #[must_use]
    pub fn sized(self, heap_bytes: fn(&T) -> usize) -> Self {
        Self {
            heap_bytes: Some(heap_bytes),
            ..self
        }
    }

    /// A field that cannot be measured counts as owning nothing.
    #[inline]
    fn measure(&self) -> fn(&T) -> usize {
        self.heap_bytes.unwrap_or(|_| 0)
    }

    #[inline]
    pub fn heap_bytes(self, value: &T) -> usize {
        self.measure()(value)
    }

    pub fn list_contents(self, out: &mut Contents) {
        out.kept_field();
        if self.heap_bytes.is_none() {
            out.uncounted::<T>();
        }
    }

    /// Makes `recorded` equal to `new`. The field takes one place for data.
    pub fn write_change(self, recorded: &mut T, new: &T, out: &mut ChangeWriter)
    where
        T: 'static,
    {
        if self.same.is_none() && !out.may_be_another {
            // It cannot be compared, and it has stayed in its place. The newest value serves, and needs no history.
            recorded.clone_from(new);
            out.has_resized |= self.heap_bytes.is_some();
            return out.not_replaced();
        }
        let is_same = self.same.is_some_and(|same| same(recorded, new));
        out.clones_unless(is_same, recorded, new, self.measure());
    }

    pub fn write_whole(self, value: &T, out: &mut ValueWriter)
    where
        T: 'static,
    {
        out.clone_of(value, self.measure());
    }
}
