//! Derived types that have a `Drop` impl of their own.
//!
//! Such a type may count its copies, as a handle into a pool does. One that was put together from its fields, or changed
//! behind its back, would upset the count. So it is only ever cloned.

use super::{ChangeReader, ChangeWriter, ValueReader, ValueWriter};
use crate::Rewind;

/// Picked for a type that has a `Drop` impl. Each method does the work of the `Rewind` method of its name, and returns
/// `true` or `Some` so that the derived code skips the fields.
pub struct WithDrop;

impl WithDrop {
    pub fn write_change<T: Rewind + 'static>(
        self,
        recorded: &mut T,
        new: &T,
        out: &mut ChangeWriter,
    ) -> bool {
        // `same` does not look at kept fields, in which another element can differ.
        let is_same = recorded.same(new) && !out.may_be_another;
        out.clones_unless(is_same, recorded, new, T::heap_bytes);
        true
    }

    pub fn apply_change<T: Rewind + 'static>(
        self,
        value: &mut T,
        input: &mut ChangeReader<'_>,
    ) -> bool {
        input.clones(value);
        true
    }

    pub fn write_whole<T: Rewind + 'static>(self, value: &T, out: &mut ValueWriter) -> bool {
        out.clone_of(value, T::heap_bytes);
        true
    }

    pub fn read_whole<T: Rewind + 'static>(self, input: &mut ValueReader<'_>) -> Option<T> {
        Some(input.cloned())
    }
}

/// Picked for any other type. Each method does nothing, and returns `false` or `None` so that the derived code goes
/// through the fields.
pub struct WithoutDrop;

impl WithoutDrop {
    #[inline(always)]
    pub fn write_change<T>(self, _: &mut T, _: &T, _: &mut ChangeWriter) -> bool {
        false
    }

    #[inline(always)]
    pub fn apply_change<T>(self, _: &mut T, _: &mut ChangeReader<'_>) -> bool {
        false
    }

    #[inline(always)]
    pub fn write_whole<T>(self, _: &T, _: &mut ValueWriter) -> bool {
        false
    }

    #[inline(always)]
    pub fn read_whole<T>(self, _: &mut ValueReader<'_>) -> Option<T> {
        None
    }
}
