//! Says where the values of a component are, without copying them. The commit stage copies only those that the world
//! lacks.

use std::ops::Range;

use hecs_rewind_format::values::StoredRows;

use crate::column::AnyColumn;
use crate::registry::Codec;

/// Values of one type, and the object of each.
pub(in crate::save::load) struct Batch {
    pub objects: Vec<u32>,
    pub values: Box<dyn AnyColumn>,
}

impl Batch {
    /// Adds a column's only row.
    pub fn push(&mut self, object: u32, value: &dyn AnyColumn) {
        self.objects.push(object);
        self.values.extend_from(value, 0..1);
    }
}

/// A place that values can be copied from.
pub(in crate::save::load) enum Store<'a> {
    /// Values that the load has decoded or built.
    Owned(Box<dyn AnyColumn>),
    /// A column of the baseline.
    Level(&'a dyn AnyColumn),
    /// A column of the save that [is an array](Codec::is_array) of the type.
    Array(&'a dyn Codec, StoredRows<'a>),
}

/// Consecutive objects whose values are consecutive rows of one store.
#[derive(Clone)]
pub(in crate::save::load) struct ValueRange {
    pub objects: Range<u32>,
    /// A position in [`ComponentValues::stores`].
    pub store: u32,
    /// That of the first object.
    pub row: u32,
}

impl ValueRange {
    pub fn rows(&self) -> Range<usize> {
        self.row as usize..self.row as usize + self.objects.len()
    }

    /// The same range, cut down to some of its objects.
    pub fn narrowed_to(&self, objects: Range<u32>) -> Self {
        Self {
            row: self.row + (objects.start - self.objects.start),
            store: self.store,
            objects,
        }
    }
}

/// The values that one component will have. An object is in at most one range.
#[derive(Default)]
pub(in crate::save::load) struct ComponentValues<'a> {
    pub stores: Vec<Store<'a>>,
    pub ranges: Vec<ValueRange>,
}

impl<'a> ComponentValues<'a> {
    /// Adds values from one more store. Each of `ranges` is some consecutive objects, and the row of the first.
    pub fn add(&mut self, store: Store<'a>, ranges: impl IntoIterator<Item = (Range<u32>, usize)>) {
        let at = self.stores.len() as u32;
        self.stores.push(store);
        for (objects, row) in ranges {
            match self.ranges.last_mut() {
                // It goes on from the last range, in both its objects and its rows.
                Some(last)
                    if (last.store, last.objects.end, last.rows().end)
                        == (at, objects.start, row) =>
                {
                    last.objects.end = objects.end;
                }
                _ => self.ranges.push(ValueRange {
                    objects,
                    store: at,
                    row: row as u32,
                }),
            }
        }
    }

    pub fn add_batch(&mut self, batch: Batch) {
        let Batch { objects, values } = batch;
        self.add(
            Store::Owned(values),
            objects
                .into_iter()
                .zip(0..)
                .map(|(object, row)| (object..object + 1, row)),
        );
    }
}
