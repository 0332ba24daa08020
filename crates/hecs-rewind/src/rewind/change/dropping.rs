//! Derived types that have a `Drop` impl of their own.
//!
//! Such a type may count its copies, as a handle into a pool does. One that was put together from its fields, or changed
//! behind its back, would upset the count. So it is only ever cloned.

use super::{ChangeReader, ChangeWriter, ValueReader, ValueWriter};
use crate::Rewind;

/// Each method does the work of the `Rewind` method of its name, and says so.
pub struct WithDrop;

impl WithDrop {
    pub fn write_change<T: Rewind + 'static>(
        self,
        kept: &mut T,
        new: &T,
        out: &mut ChangeWriter,
    ) -> bool {
        out.clones_unless(kept.same(new) && !out.is_doubtful, kept, new, T::heap_bytes);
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

/// Each method leaves the work to the type's fields.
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
