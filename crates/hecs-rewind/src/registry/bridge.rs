//! Moves values between a game's type and the type that is recorded for it.

use std::marker::PhantomData;

use hecs::{BatchWriter, Entity, World};

use super::Source;
use crate::column::{Column, Output, Rows, Stored, Update};
use crate::rewind::ValueWriter;

pub(super) type Copier<T> = fn(&[T], &mut BatchWriter<'_, T>);

/// What to do with the live values of one archetype.
pub(crate) enum Errand<'a> {
    Pass,
    /// Bring this column up to them.
    Record(&'a mut dyn Column, &'a mut Output),
    /// Give them this column's values.
    Overwrite(&'a dyn Column),
}

/// Runs an errand on the next archetype that has rows with the component.
pub(crate) type NextColumn<'a> = &'a mut dyn FnMut(Errand<'_>) -> Update;

/// Calls its argument for each such archetype in turn.
pub(crate) type Drive<'a> = &'a mut dyn FnMut(NextColumn<'_>);

pub(crate) trait Bridge<T>: Send + Sync {
    fn empty(&self) -> Box<dyn Column>;
    fn update(&self, live: &[T], column: &mut dyn Column, out: &mut Output) -> Update;
    /// Whether [`by_query`](Self::by_query) can be used.
    fn has_query(&self) -> bool {
        false
    }
    /// Hands `drive` a faster way to update or overwrite the columns of all archetypes.
    fn by_query(&self, _world: &mut World, _drive: Drive<'_>) {
        unreachable!("the caller asked `has_query`")
    }
    /// Adds some of the live values to the column, and writes them whole.
    fn take_in(&self, live: &[T], rows: &[u32], column: &mut dyn Column, out: &mut ValueWriter);
    fn write(&self, live: &[T], column: &mut dyn Column, at: usize);
    /// Gives `live` the values from row `first` on. Returns false if none of them differed.
    fn overwrite(&self, live: &mut [T], column: &dyn Column, first: usize) -> bool;
    /// Whether `live` has the values from row `first` on.
    fn holds(&self, live: &[T], column: &dyn Column, first: usize) -> bool;
    fn refers(&self, column: &dyn Column) -> bool;
    fn create(&self, column: &dyn Column, row: usize) -> T;
    fn fill(&self, column: &dyn Column, rows: &[u32], out: &mut BatchWriter<'_, T>) {
        rows.iter()
            .for_each(|&row| _ = out.push(self.create(column, row as usize)));
    }
    /// How to copy live values whole, if they can be.
    fn copier(&self) -> Option<Copier<T>> {
        None
    }
    /// The recorded values, if they are nothing but the bytes of live ones.
    fn plain<'a>(&self, _column: &'a dyn Column) -> Option<&'a [T]> {
        None
    }
    /// Needs a [`copier`](Self::copier), and a column if any source is recorded. Values that have a plain column are left
    /// for [`overwrite`](Self::overwrite), which streams them far faster than they could be picked out.
    fn gather(
        &self,
        live: &[T],
        column: Option<&dyn Column>,
        sources: &[Source],
        out: &mut BatchWriter<'_, T>,
    );
    fn visit_entities(&self, live: &[T], visit: &mut dyn FnMut(Entity));
    fn map_entities(&self, live: &mut [T], map: &mut dyn FnMut(Entity) -> Entity);
}

pub(super) fn refers<S: Stored>(column: &dyn Column) -> bool {
    column.rows::<S>().iter().any(|value| {
        let mut found = false;
        value.visit_entities(&mut |_| found = true);
        found
    })
}

/// Returns false if none of the values differed.
#[inline]
fn restore_each<'a, T: Stored>(live: impl Iterator<Item = &'a mut T>, stored: &[T]) -> bool {
    #[inline(never)]
    fn restore<T: Stored>(live: &mut T, stored: &T) {
        live.restore(stored);
    }
    let differing = live
        .zip(stored)
        .filter(|(live, stored)| !T::same(live, stored));
    differing
        .map(|(live, stored)| restore(live, stored))
        .count()
        > 0
}

/// For a type that is recorded as itself.
pub(crate) struct Native<T>(pub PhantomData<fn() -> T>);

impl<T: Stored> Bridge<T> for Native<T> {
    fn empty(&self) -> Box<dyn Column> {
        Rows::<T>::boxed(Vec::new())
    }

    fn update(&self, live: &[T], column: &mut dyn Column, out: &mut Output) -> Update {
        column.rows_mut().update(live, out)
    }

    /// Borrowing a column from its archetype takes two atomic operations, each of which waits for all memory that has
    /// been asked for. A query on the whole world needs none. But it gives no slices, which the kernels need.
    fn has_query(&self) -> bool {
        T::plain().is_none()
    }

    fn by_query(&self, world: &mut World, drive: Drive<'_>) {
        let mut archetypes = world.query_mut::<&mut T>().into_iter_batched(u32::MAX);
        drive(&mut |errand| {
            let live = archetypes
                .next()
                .expect("the agenda lists the archetypes that have rows");
            match errand {
                Errand::Record(column, out) => column
                    .rows_mut::<T>()
                    .update_fields(live.map(|value| &*value), out),
                Errand::Overwrite(column) => match restore_each(live, column.rows::<T>()) {
                    true => Update::Written,
                    false => Update::Still,
                },
                Errand::Pass => Update::Still,
            }
        });
    }

    fn take_in(&self, live: &[T], rows: &[u32], column: &mut dyn Column, out: &mut ValueWriter) {
        column.rows_mut().take_in(live, rows, out);
    }

    fn write(&self, live: &[T], column: &mut dyn Column, at: usize) {
        column.rows_mut().write(at, live);
    }

    fn overwrite(&self, live: &mut [T], column: &dyn Column, first: usize) -> bool {
        let stored = &column.rows::<T>()[first..first + live.len()];
        if let Some(plain) = T::plain() {
            // Comparing costs half as much as copying, and stops at the first difference.
            const BLOCK: usize = 16 << 10;
            let blocks = (plain.bytes_mut)(live)
                .chunks_mut(BLOCK)
                .zip((plain.bytes)(stored).chunks(BLOCK));
            let differing = blocks.filter(|(live, stored)| live != stored);
            return differing
                .map(|(live, stored)| live.copy_from_slice(stored))
                .count()
                > 0;
        }
        restore_each(live.iter_mut(), stored)
    }

    fn holds(&self, live: &[T], column: &dyn Column, first: usize) -> bool {
        let stored = &column.rows::<T>()[first..first + live.len()];
        match T::plain() {
            Some(plain) => (plain.bytes)(live) == (plain.bytes)(stored),
            None => live
                .iter()
                .zip(stored)
                .all(|(live, stored)| live.same(stored)),
        }
    }

    fn refers(&self, column: &dyn Column) -> bool {
        refers::<T>(column)
    }

    fn create(&self, column: &dyn Column, row: usize) -> T {
        column.rows::<T>()[row].clone()
    }

    fn fill(&self, column: &dyn Column, rows: &[u32], out: &mut BatchWriter<'_, T>) {
        let stored = column.rows::<T>();
        rows.iter()
            .for_each(|&row| _ = out.push(stored[row as usize].clone()));
    }

    fn copier(&self) -> Option<Copier<T>> {
        Some(|live, out| live.iter().for_each(|value| _ = out.push(value.clone())))
    }

    fn plain<'a>(&self, column: &'a dyn Column) -> Option<&'a [T]> {
        T::plain().map(|_| &**column.rows())
    }

    fn gather(
        &self,
        live: &[T],
        column: Option<&dyn Column>,
        sources: &[Source],
        out: &mut BatchWriter<'_, T>,
    ) {
        if let Some(plain) = T::plain().filter(|_| column.is_some()) {
            let zero = (plain.zeroed)();
            return sources.iter().for_each(|_| _ = out.push(zero.clone()));
        }
        let stored = column.map_or(&[][..], |column| column.rows::<T>());
        for source in sources {
            let (values, row) = match *source {
                Source::Live(row) => (live, row),
                Source::Recorded(row) => (stored, row),
            };
            _ = out.push(values[row as usize].clone());
        }
    }

    fn visit_entities(&self, live: &[T], visit: &mut dyn FnMut(Entity)) {
        live.iter().for_each(|value| value.visit_entities(visit));
    }

    fn map_entities(&self, live: &mut [T], map: &mut dyn FnMut(Entity) -> Entity) {
        live.iter_mut().for_each(|value| value.map_entities(map));
    }
}
