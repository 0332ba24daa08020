//! [`Rows`], the column of a known type. `update` compares it with the live values, and `erased` has its impl of
//! [`AnyColumn`].
//!
//! It touches what the `column` module does: the values' own code, but no world and no I/O.

mod erased;
mod update;

use std::ops::Deref;

use super::shareable::ShareableVec;
use super::{AnyColumn, ColumnNotes, Stored};
use crate::rewind::Plain;

/// A list of recorded values of one type. It reads as a slice, and changes only through its methods.
pub(crate) struct Rows<S> {
    values: ShareableVec<S>,
    notes: ColumnNotes,
}

impl<S> Default for Rows<S> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<S> Deref for Rows<S> {
    type Target = [S];

    fn deref(&self) -> &[S] {
        &self.values
    }
}

impl<S> From<Vec<S>> for Rows<S> {
    fn from(values: Vec<S>) -> Self {
        Self {
            values: values.into(),
            notes: ColumnNotes::default(),
        }
    }
}

impl<S: Stored> Rows<S> {
    pub fn boxed(values: Vec<S>) -> Box<dyn AnyColumn> {
        Box::new(Self::from(values))
    }

    /// The values, for any change. What was known about them is forgotten.
    fn edit(&mut self) -> &mut Vec<S> {
        self.notes.forget_stamp();
        self.notes.forget_heap_bytes();
        &mut self.values
    }

    /// The values, with room for more. Doubling, as `Vec` would, wastes too much of a byte budget.
    fn edit_with_room(&mut self, more: usize) -> &mut Vec<S> {
        let values = self.edit();
        if values.capacity() - values.len() < more {
            values.reserve_exact(more.max(values.len() / 8));
        }
        values
    }

    /// Adds zeroed rows until there are at least `len`.
    fn lengthen(&mut self, plain: &Plain<S>, len: usize) {
        if let Some(more @ 1..) = len.checked_sub(self.values.len()) {
            self.edit_with_room(more).resize_with(len, plain.zeroed);
        }
    }

    /// Adds clones of `values`.
    pub fn extend(&mut self, values: &[S]) {
        self.edit_with_room(values.len()).extend_from_slice(values);
    }

    /// Writes `values` from row `at` on, growing if need be, and clones only those that differ.
    pub fn write(&mut self, at: usize, values: &[S]) {
        let (overwriting, appended) = values.split_at(values.len().min(self.values.len() - at));
        if let Some(plain) = S::plain() {
            (plain.bytes_mut)(&mut self.edit()[at..at + overwriting.len()])
                .copy_from_slice((plain.bytes)(overwriting));
        } else {
            for (row, value) in (at..).zip(overwriting) {
                if !self.values[row].same(value) {
                    self.edit()[row] = value.clone();
                }
            }
        }
        if !appended.is_empty() {
            self.extend(appended);
        }
    }
}
