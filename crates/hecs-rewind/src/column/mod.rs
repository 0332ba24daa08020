//! Recorded values of one type, and the changes between two states of them.

mod change;
mod footprint;
mod notes;
mod rows;
mod store;

use std::any::Any;
use std::ops::Range;

use hecs::Entity;
use hecs_rewind_delta::Patches;

pub(crate) use change::{Output, PlainChange, Update};
pub(crate) use footprint::Footprint;
use notes::Notes;
pub(crate) use rows::Rows;

use crate::rewind::{ChangeReader, Digest, Direction, Rewind, ValueReader, ValueWriter, View};

/// What is stored of a component, a resource or a prefab's parameters.
pub(crate) trait Stored: Rewind + Send + Sync + 'static {}

impl<T: Rewind + Send + Sync + 'static> Stored for T {}

/// A row that goes from one column to another. It leaves its place to the last row there, and the row that had its
/// new place becomes the last. So two transfers in opposite directions undo each other.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub from: u32,
    pub to: u32,
}

/// [`Rows`] of any type. Methods that take a second column require it to have the same type.
pub(crate) trait Column: Any + Send + Sync {
    fn len(&self) -> usize;
    fn bytes(&self) -> usize;
    fn notes(&self) -> &Notes;
    /// The values as bytes, if they are plain.
    fn as_bytes(&self) -> Option<&[u8]>;
    fn as_bytes_mut(&mut self) -> Option<&mut [u8]>;
    fn empty(&self) -> Box<dyn Column>;
    fn truncate(&mut self, len: usize);
    /// Gives back the memory of a column that has become much shorter.
    fn trim(&mut self);
    fn reserve(&mut self, additional: usize);
    fn extend_from(&mut self, other: &dyn Column, rows: Range<usize>);
    fn copy_from(&mut self, other: &dyn Column);
    /// Becomes an exact copy of one row of another.
    fn copy_row(&mut self, other: &dyn Column, row: usize);
    /// Lets [`share`](Self::share) do without a copy until the next change. A column that stays still settles by itself.
    fn settle(&mut self);
    /// The same rows, which are copied only if they have not settled.
    fn share(&self) -> Box<dyn Column>;
    /// The same, with whatever a hand-written `Clone` leaves out, so that changes can be applied to it.
    fn share_exactly(&self) -> Box<dyn Column>;
    fn take_from(&mut self, other: &mut dyn Column, transfers: &[Transfer]);
    fn write_whole(&self, rows: &[u32], out: &mut ValueWriter);
    /// Adds values that were written whole.
    fn read_whole(&mut self, count: usize, input: &mut ValueReader<'_>);
    /// Applies the section of a script that [`Rows::update`] wrote.
    fn apply(&mut self, input: &mut ChangeReader<'_>);
    /// Applies the item that `input` has gone to, to the first row.
    fn apply_item(&mut self, input: &mut ChangeReader<'_>);
    fn apply_plain(&mut self, change: PlainChange, patches: &Patches, direction: Direction);
    fn same(&self, row: usize, other: &dyn Column, other_row: usize) -> bool;
    /// Compares `rows` with those of `other` from the given one on. Sets a bit, from the given one on, for each that is
    /// the same and has only references that `accept` accepts.
    fn mark_same(
        &self,
        rows: Range<usize>,
        other: (&dyn Column, usize),
        accept: &dyn Fn(Entity) -> bool,
        bits: (&mut [u8], usize),
    );
    fn visit_entities(&self, row: usize, visit: &mut dyn FnMut(Entity));
    fn map_entities(&mut self, map: &mut dyn FnMut(usize, Entity) -> Entity);
    /// The wrapping sum of each row's hash under its seed. `raw` says that a row's bytes are its digest. Any other
    /// is made in `out`.
    fn hash_rows(&self, seeds: &[u64], salt: u64, raw: bool, out: &mut Digest) -> u64;
    fn differences(
        &self,
        row: usize,
        other: &dyn Column,
        other_row: usize,
        view: &View,
    ) -> Vec<String>;
}

impl dyn Column {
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

    pub fn slice(&self, rows: Range<usize>) -> Box<dyn Column> {
        let mut copy = self.empty();
        copy.extend_from(self, rows);
        copy
    }

    pub fn duplicate(&self) -> Box<dyn Column> {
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

#[inline]
pub(crate) fn entity(bits: u64) -> Entity {
    Entity::from_bits(bits).expect("stored handles have a generation")
}
