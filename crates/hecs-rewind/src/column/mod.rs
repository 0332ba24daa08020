//! Recorded values of one type, and the changes between two states of them.
//!
//! A snapshot has a *column* for each component of each table, and for its handles and resources. [`Rows`] is the
//! column of a known type, and [`AnyColumn`] is the trait through which the rest of the library uses it without knowing
//! the type. A column is *plain* if its type is `Pod`, so that it can be compared and patched as bytes.
//!
//! This module uses `rewind`, `frame` and the delta crate. It is handed slices of live values to read, but never sees a
//! world, and does no I/O. It runs the game's code through the values' `Rewind`, `Clone` and `Drop`.

mod change;
mod footprint;
mod notes;
mod rows;
mod shareable;

use std::any::Any;
use std::ops::Range;

use hecs::Entity;
use hecs_rewind_delta::Patches;

pub(crate) use change::{Output, PlainChange, Update};
pub(crate) use footprint::Footprint;
use notes::ColumnNotes;
pub(crate) use rows::Rows;

use crate::rewind::{
    ChangeReader, Digest, DigestOptions, Direction, Rewind, ValueReader, ValueWriter,
};

/// What is stored of a component, a resource or a prefab's parameters.
pub(crate) trait Stored: Rewind + Send + Sync + 'static {}

impl<T: Rewind + Send + Sync + 'static> Stored for T {}

/// A row that goes from one column to another, as when its entity gains a component. It leaves its place to the last
/// row there, and the row that had its new place becomes the last. So two transfers in opposite directions undo each
/// other.
#[derive(Clone, Copy)]
pub(crate) struct RowTransfer {
    /// Its row in the column that it leaves.
    pub from: u32,
    /// Its row in the column that it enters.
    pub to: u32,
}

/// [`Rows`] of any type. Methods that take a second column require it to have the same type.
pub(crate) trait AnyColumn: Any + Send + Sync {
    fn len(&self) -> usize;
    /// The memory that it takes, with what its values own.
    fn bytes(&self) -> usize;
    /// Its stamp, by which a caller can tell later that it has not changed.
    fn notes(&self) -> &ColumnNotes;
    /// The values as bytes, if they are plain.
    fn as_bytes(&self) -> Option<&[u8]>;
    fn as_bytes_mut(&mut self) -> Option<&mut [u8]>;
    /// A new column of the same type.
    fn empty(&self) -> Box<dyn AnyColumn>;
    fn truncate(&mut self, len: usize);
    /// Gives back the memory of a column that has become much shorter.
    fn trim(&mut self);
    fn reserve(&mut self, additional: usize);
    fn extend_from(&mut self, other: &dyn AnyColumn, rows: Range<usize>);
    /// Becomes an exact copy of another. It does nothing if their stamps show that it is one.
    fn copy_from(&mut self, other: &dyn AnyColumn);
    /// Becomes an exact copy of one row of another.
    fn copy_row(&mut self, other: &dyn AnyColumn, row: usize);
    /// Lets [`share`](Self::share) do without a copy until the next change. A column that stays still settles by itself.
    fn settle(&mut self);
    /// The same rows, which are copied only if they have not settled.
    fn share(&self) -> Box<dyn AnyColumn>;
    /// Like [`share`](Self::share), with whatever a hand-written `Clone` leaves out, so that changes can be applied to
    /// it.
    fn share_exactly(&self) -> Box<dyn AnyColumn>;
    /// Moves rows here from `other`, one transfer after another.
    fn take_from(&mut self, other: &mut dyn AnyColumn, transfers: &[RowTransfer]);
    /// Writes the values of some rows whole, as for entities that have gone.
    fn write_whole(&self, rows: &[u32], out: &mut ValueWriter);
    /// Adds values that were written whole.
    fn read_whole(&mut self, count: usize, input: &mut ValueReader<'_>);
    /// Applies the section of a script that [`Rows::update`] wrote.
    fn apply(&mut self, input: &mut ChangeReader<'_>);
    /// Applies the item that `input` has gone to, to the first row.
    fn apply_item(&mut self, input: &mut ChangeReader<'_>);
    /// Applies the patch of a plain column, which can also change its length.
    fn apply_plain(&mut self, change: PlainChange, patches: &Patches, direction: Direction);
    fn same(&self, row: usize, other: &dyn AnyColumn, other_row: usize) -> bool;
    /// Compares `rows` with as many rows of another column, and sets a bit for each that is the same and has only
    /// references that `accept` accepts.
    ///
    /// `other` is that column with its first row to compare, and `bits` is the bit set with the bit for the first row.
    fn mark_same(
        &self,
        rows: Range<usize>,
        other: (&dyn AnyColumn, usize),
        accept: &dyn Fn(Entity) -> bool,
        bits: (&mut [u8], usize),
    );
    fn visit_entities(&self, row: usize, visit: &mut dyn FnMut(Entity));
    /// Replaces the references in all rows. `map` is given the row too. The column keeps its stamp.
    fn map_entities(&mut self, map: &mut dyn FnMut(usize, Entity) -> Entity);
    /// The wrapping sum of each row's hash under its seed, which does not depend on the order of the rows.
    ///
    /// `raw` says that a plain row's bytes are its digest. Any other digest is made in `out`.
    fn hash_rows(&self, seeds: &[u64], salt: u64, raw: bool, out: &mut Digest) -> u64;
    /// The paths of the fields in which a row differs from one of `other`.
    fn differences(
        &self,
        row: usize,
        other: &dyn AnyColumn,
        other_row: usize,
        view: &DigestOptions,
    ) -> Vec<String>;
}

impl dyn AnyColumn {
    /// The column with its type, which must be `S`.
    pub fn rows<S: Stored>(&self) -> &Rows<S> {
        (self as &dyn Any)
            .downcast_ref()
            .expect("the registry pairs each column with its type")
    }

    pub fn rows_mut<S: Stored>(&mut self) -> &mut Rows<S> {
        (self as &mut dyn Any)
            .downcast_mut()
            .expect("the registry pairs each column with its type")
    }

    /// A new column with clones of some rows.
    pub fn slice(&self, rows: Range<usize>) -> Box<dyn AnyColumn> {
        let mut copy = self.empty();
        copy.extend_from(self, rows);
        copy
    }

    pub fn duplicate(&self) -> Box<dyn AnyColumn> {
        self.slice(0..self.len())
    }
}

/// Gives back the memory of a list that has become much shorter.
pub(crate) fn trim<T>(list: &mut Vec<T>) {
    if list.capacity() > 2 * list.len() + 4 {
        list.shrink_to(list.len() + list.len() / 2);
    }
}

/// A handle as a plain word, so that lists of them go through the kernels.
#[inline]
pub(crate) fn bits(entity: Entity) -> u64 {
    entity.to_bits().get()
}

/// The handle that [`bits`] made a word of.
#[inline]
pub(crate) fn entity(bits: u64) -> Entity {
    Entity::from_bits(bits).expect("stored handles have a generation")
}
