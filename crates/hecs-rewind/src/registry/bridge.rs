//! Moves values between a game's type and the type that is recorded for it.

use std::marker::PhantomData;

use hecs::{BatchWriter, Entity, World};

use crate::column::{AnyColumn, Output, Rows, Stored, Update};
use crate::rewind::ValueWriter;

/// Appends a copy of each live value to a batch.
pub(super) type Copier<T> = fn(&[T], &mut BatchWriter<'_, T>);

/// A row to copy a value from.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    /// A row of the world's archetype.
    Live(u32),
    /// A row of the snapshot's table.
    Recorded(u32),
}

/// What to do with the live values of one archetype.
pub(crate) enum ColumnTask<'a> {
    /// Skip this archetype.
    Pass,
    /// Make this column equal to the live values, and write what differed.
    Record(&'a mut dyn AnyColumn, &'a mut Output),
    /// Give the live values those of this column.
    Overwrite(&'a dyn AnyColumn),
}

/// Runs an errand on the next archetype that has rows with the component.
pub(crate) type NextColumn<'a> = &'a mut dyn FnMut(ColumnTask<'_>) -> Update;

/// The caller's loop in [`Bridge::by_query`]. It calls its argument once for each archetype that has rows with the
/// component, in the world's order.
pub(crate) type QueryDriver<'a> = &'a mut dyn FnMut(NextColumn<'_>);

/// Copies and compares between live values of type `T` and a recorded column, whose type only the bridge knows.
///
/// A [`Rule`](super::Rule) makes one for each component and resource: [`Native`] if `T` is recorded as itself, and
/// `Foreign` if a proxy is.
pub(crate) trait Bridge<T>: Send + Sync {
    /// A column of the recorded type, with no rows.
    fn empty(&self) -> Box<dyn AnyColumn>;
    /// Makes the column equal to `live`, and writes what differed to `out`.
    fn update(&self, live: &[T], column: &mut dyn AnyColumn, out: &mut Output) -> Update;
    /// Whether [`by_query`](Self::by_query) can be used.
    fn has_query(&self) -> bool {
        false
    }
    /// Hands `drive` a faster way to update or overwrite the columns of all archetypes.
    fn by_query(&self, _world: &mut World, _drive: QueryDriver<'_>) {
        unreachable!("the caller asked `has_query`")
    }
    /// Adds some of the live values to the column, and writes them whole.
    fn take_in(&self, live: &[T], rows: &[u32], column: &mut dyn AnyColumn, out: &mut ValueWriter);
    /// Copies `live` into the column, from row `at` on. No difference is written.
    fn write(&self, live: &[T], column: &mut dyn AnyColumn, at: usize);
    /// Gives `live` the values from row `first` on. Returns false if none of them differed.
    fn overwrite(&self, live: &mut [T], column: &dyn AnyColumn, first: usize) -> bool;
    /// Whether `live` has the values from row `first` on.
    fn holds(&self, live: &[T], column: &dyn AnyColumn, first: usize) -> bool;
    /// Whether any value of the column has a reference.
    fn refers(&self, column: &dyn AnyColumn) -> bool;
    /// Makes a live value from a recorded row.
    fn create(&self, column: &dyn AnyColumn, row: usize) -> T;
    /// Appends a live value for each of the recorded `rows` to a batch.
    fn fill(&self, column: &dyn AnyColumn, rows: &[u32], out: &mut BatchWriter<'_, T>) {
        for &row in rows {
            _ = out.push(self.create(column, row as usize));
        }
    }
    /// How to copy live values whole, if they can be.
    fn copier(&self) -> Option<Copier<T>> {
        None
    }
    /// The recorded values, if they are nothing but the bytes of live ones.
    fn plain<'a>(&self, _column: &'a dyn AnyColumn) -> Option<&'a [T]> {
        None
    }
    /// Appends a value from each source to a batch. Needs a [`copier`](Self::copier), and a column if any source is
    /// recorded.
    ///
    /// Values that have a plain column are only zeroed. They are left for [`overwrite`](Self::overwrite), which streams
    /// them far faster than they could be picked out.
    fn gather(
        &self,
        live: &[T],
        column: Option<&dyn AnyColumn>,
        sources: &[Source],
        out: &mut BatchWriter<'_, T>,
    );
    /// Calls `visit` for each reference in the live values.
    fn visit_entities(&self, live: &[T], visit: &mut dyn FnMut(Entity));
    /// Replaces each reference in the live values.
    fn map_entities(&self, live: &mut [T], map: &mut dyn FnMut(Entity) -> Entity);
}

/// Whether any value in a column of `S` refers to an entity.
pub(super) fn has_references<S: Stored>(column: &dyn AnyColumn) -> bool {
    column.rows::<S>().iter().any(|value| {
        let mut found = false;
        value.visit_entities(&mut |_| found = true);
        found
    })
}

/// Restores each live value that differs from its stored one. Returns whether any did.
#[inline]
fn restore_each<'a, T: Stored>(live: impl Iterator<Item = &'a mut T>, stored: &[T]) -> bool {
    // Kept out of line, so that the loop that compares stays small.
    #[inline(never)]
    fn restore<T: Stored>(live: &mut T, stored: &T) {
        live.restore(stored);
    }
    let mut any_differed = false;
    for (live, stored) in live.zip(stored) {
        if !T::same(live, stored) {
            restore(live, stored);
            any_differed = true;
        }
    }
    any_differed
}

/// The bridge for a type that is recorded as itself.
pub(crate) struct Native<T>(pub PhantomData<fn() -> T>);

impl<T: Stored> Bridge<T> for Native<T> {
    fn empty(&self) -> Box<dyn AnyColumn> {
        Rows::<T>::boxed(Vec::new())
    }

    fn update(&self, live: &[T], column: &mut dyn AnyColumn, out: &mut Output) -> Update {
        column.rows_mut().update(live, out)
    }

    /// Borrowing a column from its archetype takes two atomic operations, each of which waits for all memory that has
    /// been asked for. A query on the whole world needs none. But it gives no slices, which the kernels need.
    fn has_query(&self) -> bool {
        T::plain().is_none()
    }

    fn by_query(&self, world: &mut World, drive: QueryDriver<'_>) {
        // With no limit on its size, each batch is one whole archetype. hecs leaves out the empty ones.
        let mut archetypes = world.query_mut::<&mut T>().into_iter_batched(u32::MAX);
        drive(&mut |task| {
            let live = archetypes
                .next()
                .expect("the schedule lists the archetypes that have rows");
            match task {
                ColumnTask::Record(column, out) => column
                    .rows_mut::<T>()
                    .update_fields(live.map(|value| &*value), out),
                ColumnTask::Overwrite(column) => match restore_each(live, column.rows::<T>()) {
                    true => Update::Written,
                    false => Update::Unchanged,
                },
                ColumnTask::Pass => Update::Unchanged,
            }
        });
    }

    fn take_in(&self, live: &[T], rows: &[u32], column: &mut dyn AnyColumn, out: &mut ValueWriter) {
        column.rows_mut().take_in(live, rows, out);
    }

    fn write(&self, live: &[T], column: &mut dyn AnyColumn, at: usize) {
        column.rows_mut().write(at, live);
    }

    fn overwrite(&self, live: &mut [T], column: &dyn AnyColumn, first: usize) -> bool {
        let stored = &column.rows::<T>()[first..first + live.len()];
        if let Some(plain) = T::plain() {
            // Comparing costs half as much as copying, and stops at the first difference.
            const BLOCK: usize = 16 << 10;
            let blocks = (plain.bytes_mut)(live)
                .chunks_mut(BLOCK)
                .zip((plain.bytes)(stored).chunks(BLOCK));
            let mut any_differed = false;
            for (live, stored) in blocks {
                if live != stored {
                    live.copy_from_slice(stored);
                    any_differed = true;
                }
            }
            return any_differed;
        }
        restore_each(live.iter_mut(), stored)
    }

    fn holds(&self, live: &[T], column: &dyn AnyColumn, first: usize) -> bool {
        let stored = &column.rows::<T>()[first..first + live.len()];
        match T::plain() {
            Some(plain) => (plain.bytes)(live) == (plain.bytes)(stored),
            None => live
                .iter()
                .zip(stored)
                .all(|(live, stored)| live.same(stored)),
        }
    }

    fn refers(&self, column: &dyn AnyColumn) -> bool {
        has_references::<T>(column)
    }

    fn create(&self, column: &dyn AnyColumn, row: usize) -> T {
        column.rows::<T>()[row].clone()
    }

    fn fill(&self, column: &dyn AnyColumn, rows: &[u32], out: &mut BatchWriter<'_, T>) {
        let stored = column.rows::<T>();
        for &row in rows {
            _ = out.push(stored[row as usize].clone());
        }
    }

    fn copier(&self) -> Option<Copier<T>> {
        Some(|live, out| {
            for value in live {
                _ = out.push(value.clone());
            }
        })
    }

    fn plain<'a>(&self, column: &'a dyn AnyColumn) -> Option<&'a [T]> {
        T::plain().map(|_| &**column.rows())
    }

    fn gather(
        &self,
        live: &[T],
        column: Option<&dyn AnyColumn>,
        sources: &[Source],
        out: &mut BatchWriter<'_, T>,
    ) {
        if let Some(plain) = T::plain().filter(|_| column.is_some()) {
            // These only hold the rows' places until the caller overwrites them.
            let zero = (plain.zeroed)();
            for _ in sources {
                _ = out.push(zero.clone());
            }
            return;
        }
        let stored = column.map_or(&[][..], |column| column.rows::<T>());
        for source in sources {
            // A live value is cloned too, since the archetype still owns it.
            let (values, row) = match *source {
                Source::Live(row) => (live, row),
                Source::Recorded(row) => (stored, row),
            };
            _ = out.push(values[row as usize].clone());
        }
    }

    fn visit_entities(&self, live: &[T], visit: &mut dyn FnMut(Entity)) {
        for value in live {
            value.visit_entities(visit);
        }
    }

    fn map_entities(&self, live: &mut [T], map: &mut dyn FnMut(Entity) -> Entity) {
        for value in live {
            value.map_entities(map);
        }
    }
}
