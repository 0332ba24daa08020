//! Says where the values of a component are, without copying them.

use std::ops::Range;

use hecs_rewind_format::values::StoredRows;

use crate::column::Column;
use crate::registry::Codec;

/// Values of one type, and the object of each.
pub(in crate::save::load) struct Batch {
    pub objects: Vec<u32>,
    pub values: Box<dyn Column>,
}

impl Batch {
    /// Adds a column's only row.
    pub fn push(&mut self, object: u32, value: &dyn Column) {
        self.objects.push(object);
        self.values.extend_from(value, 0..1);
    }
}

pub(in crate::save::load) enum Store<'a> {
    Owned(Box<dyn Column>),
    /// A column of the baseline.
    Level(&'a dyn Column),
    /// A column of the save that [is an array](Codec::is_array) of the type.
    Array(&'a dyn Codec, StoredRows<'a>),
}

/// Consecutive objects whose values are consecutive rows of one store.
#[derive(Clone)]
pub(in crate::save::load) struct Piece {
    pub objects: Range<u32>,
    pub store: u32,
    pub row: u32,
}

impl Piece {
    pub fn rows(&self) -> Range<usize> {
        self.row as usize..self.row as usize + self.objects.len()
    }

    /// The piece for some of its objects.
    pub fn part(&self, objects: Range<u32>) -> Self {
        Self {
            row: self.row + (objects.start - self.objects.start),
            store: self.store,
            objects,
        }
    }
}

/// The values of one component. An object is in at most one piece.
#[derive(Default)]
pub(in crate::save::load) struct Pieces<'a> {
    pub stores: Vec<Store<'a>>,
    pub pieces: Vec<Piece>,
}

impl<'a> Pieces<'a> {
    /// `runs` gives consecutive objects, and the row of the first.
    pub fn add(&mut self, store: Store<'a>, runs: impl IntoIterator<Item = (Range<u32>, usize)>) {
        let at = self.stores.len() as u32;
        self.stores.push(store);
        for (objects, row) in runs {
            match self.pieces.last_mut() {
                Some(last)
                    if (last.store, last.objects.end, last.rows().end)
                        == (at, objects.start, row) =>
                {
                    last.objects.end = objects.end;
                }
                _ => self.pieces.push(Piece {
                    objects,
                    store: at,
                    row: row as u32,
                }),
            }
        }
    }

    pub fn add_batch(&mut self, Batch { objects, values }: Batch) {
        self.add(
            Store::Owned(values),
            objects
                .into_iter()
                .zip(0..)
                .map(|(object, row)| (object..object + 1, row)),
        );
    }
}
