//! Reaches a registered type where it lives, in the world or in the context, without naming it.
//!
//! The code here only borrows the live values. The type's [`Bridge`] does the work on them.

use std::any::Any;
use std::ops::Range;
use std::slice;

use hecs::{Archetype, ColumnBatchBuilder, Component, Entity, EntityBuilder, EntityRef, World};

use super::bridge::{Bridge, QueryDriver, Source};
use crate::column::{AnyColumn, Output, Update};
use crate::rewind::ValueWriter;
use crate::{Context, Error};

/// The one implementation of both access traits. A caller that knows `T` can downcast to it, and use the bridge itself.
pub(crate) struct Typed<T>(pub Box<dyn Bridge<T>>);

/// Reads and writes one component in a world's archetypes. Most methods pass the archetype's values to the method of
/// [`Bridge`] that has the same name.
///
/// A method that takes an archetype or a batch panics if that lacks the component.
pub(crate) trait ComponentAccess: Any + Send + Sync {
    /// A column of the recorded type, with no rows.
    fn empty(&self) -> Box<dyn AnyColumn>;
    /// Makes the column equal to the live values, and writes what differed to `out`.
    fn update(&self, archetype: &Archetype, column: &mut dyn AnyColumn, out: &mut Output)
    -> Update;
    /// Whether [`by_query`](Self::by_query) can be used.
    fn has_query(&self) -> bool;
    /// See [`Bridge::by_query`].
    fn by_query(&self, world: &mut World, drive: QueryDriver<'_>);
    /// Adds some of the live values to the column, and writes them whole.
    fn take_in(
        &self,
        archetype: &Archetype,
        rows: &[u32],
        column: &mut dyn AnyColumn,
        out: &mut ValueWriter,
    );
    /// Copies all live values into the column, from row `at` on. No difference is written.
    fn write(&self, archetype: &Archetype, column: &mut dyn AnyColumn, at: usize);
    /// Gives the live `rows` the column's values from row `first` on. Returns whether any differed.
    fn overwrite(
        &self,
        archetype: &Archetype,
        rows: Range<usize>,
        column: &dyn AnyColumn,
        first: usize,
    ) -> bool;
    /// Whether [`overwrite`](Self::overwrite) would change nothing.
    fn holds(
        &self,
        archetype: &Archetype,
        rows: Range<usize>,
        column: &dyn AnyColumn,
        first: usize,
    ) -> bool;
    /// Whether any value of the column has a reference.
    fn refers(&self, column: &dyn AnyColumn) -> bool;
    /// Adds a live value, made from one recorded row, to an entity that is being built.
    fn add(&self, builder: &mut EntityBuilder, column: &dyn AnyColumn, row: usize);
    /// Adds live values, made from some recorded rows, to a batch of new entities.
    fn fill(&self, batch: &ColumnBatchBuilder, column: &dyn AnyColumn, rows: &[u32]);
    /// Whether live values can be copied with nothing lost. That is not so for most foreign types.
    fn can_copy(&self) -> bool;
    /// Whether the column holds nothing but the bytes of live values.
    fn is_plain(&self, column: &dyn AnyColumn) -> bool;
    /// Fills a batch from `recorded` if that is plain, and otherwise from the live values. Needs
    /// [`can_copy`](Self::can_copy).
    fn copy(
        &self,
        archetype: &Archetype,
        recorded: Option<&dyn AnyColumn>,
        batch: &ColumnBatchBuilder,
    );
    /// Fills a batch with a value from each source. Needs [`can_copy`](Self::can_copy), and a column if any source is
    /// recorded. The rows must be overwritten afterwards, since plain values are only zeroed.
    fn gather(
        &self,
        archetype: &Archetype,
        column: Option<&dyn AnyColumn>,
        sources: &[Source],
        batch: &ColumnBatchBuilder,
    );
    /// The entity's value as a column of one row, if it has the component.
    fn capture(&self, entity: EntityRef<'_>) -> Option<Box<dyn AnyColumn>>;
    /// Calls `visit` for each reference in the live values.
    fn visit_entities(&self, archetype: &Archetype, visit: &mut dyn FnMut(Entity));
    /// Replaces each reference in the live values.
    fn map_entities(&self, archetype: &Archetype, map: &mut dyn FnMut(Entity) -> Entity);
}

/// Why borrowing a column from an archetype or a batch cannot fail.
const HAS_COMPONENT: &str = "the layout lists this component";

impl<T: Component> ComponentAccess for Typed<T> {
    fn empty(&self) -> Box<dyn AnyColumn> {
        self.0.empty()
    }

    fn update(
        &self,
        archetype: &Archetype,
        column: &mut dyn AnyColumn,
        out: &mut Output,
    ) -> Update {
        // A marker has no value, so only the number of its rows can change.
        if size_of::<T>() == 0 && column.len() == archetype.len() as usize {
            return Update::Unchanged;
        }
        self.0
            .update(&archetype.get::<&T>().expect(HAS_COMPONENT), column, out)
    }

    fn has_query(&self) -> bool {
        self.0.has_query()
    }

    fn by_query(&self, world: &mut World, drive: QueryDriver<'_>) {
        self.0.by_query(world, drive);
    }

    fn take_in(
        &self,
        archetype: &Archetype,
        rows: &[u32],
        column: &mut dyn AnyColumn,
        out: &mut ValueWriter,
    ) {
        self.0.take_in(
            &archetype.get::<&T>().expect(HAS_COMPONENT),
            rows,
            column,
            out,
        );
    }

    fn write(&self, archetype: &Archetype, column: &mut dyn AnyColumn, at: usize) {
        self.0
            .write(&archetype.get::<&T>().expect(HAS_COMPONENT), column, at);
    }

    fn overwrite(
        &self,
        archetype: &Archetype,
        rows: Range<usize>,
        column: &dyn AnyColumn,
        first: usize,
    ) -> bool {
        // A marker has no value that could differ, so its column need not be borrowed.
        size_of::<T>() != 0
            && self.0.overwrite(
                &mut archetype.get::<&mut T>().expect(HAS_COMPONENT)[rows],
                column,
                first,
            )
    }

    fn holds(
        &self,
        archetype: &Archetype,
        rows: Range<usize>,
        column: &dyn AnyColumn,
        first: usize,
    ) -> bool {
        self.0.holds(
            &archetype.get::<&T>().expect(HAS_COMPONENT)[rows],
            column,
            first,
        )
    }

    fn refers(&self, column: &dyn AnyColumn) -> bool {
        self.0.refers(column)
    }

    fn add(&self, builder: &mut EntityBuilder, column: &dyn AnyColumn, row: usize) {
        builder.add(self.0.create(column, row));
    }

    fn fill(&self, batch: &ColumnBatchBuilder, column: &dyn AnyColumn, rows: &[u32]) {
        self.0
            .fill(column, rows, &mut batch.writer().expect(HAS_COMPONENT));
    }

    fn can_copy(&self) -> bool {
        self.0.copier().is_some()
    }

    fn is_plain(&self, column: &dyn AnyColumn) -> bool {
        self.0.plain(column).is_some()
    }

    fn copy(
        &self,
        archetype: &Archetype,
        recorded: Option<&dyn AnyColumn>,
        batch: &ColumnBatchBuilder,
    ) {
        let copy = self.0.copier().expect("the caller asked `can_copy`");
        let live = archetype.get::<&T>().expect(HAS_COMPONENT);
        let plain = recorded.and_then(|column| self.0.plain(column));
        copy(
            plain.unwrap_or(&live),
            &mut batch.writer().expect(HAS_COMPONENT),
        );
    }

    fn gather(
        &self,
        archetype: &Archetype,
        column: Option<&dyn AnyColumn>,
        sources: &[Source],
        batch: &ColumnBatchBuilder,
    ) {
        self.0.gather(
            &archetype.get::<&T>().expect(HAS_COMPONENT),
            column,
            sources,
            &mut batch.writer().expect(HAS_COMPONENT),
        );
    }

    fn capture(&self, entity: EntityRef<'_>) -> Option<Box<dyn AnyColumn>> {
        let value = entity.get::<&T>()?;
        let mut column = self.0.empty();
        self.0.write(slice::from_ref(&value), &mut *column, 0);
        Some(column)
    }

    fn visit_entities(&self, archetype: &Archetype, visit: &mut dyn FnMut(Entity)) {
        self.0
            .visit_entities(&archetype.get::<&T>().expect(HAS_COMPONENT), visit);
    }

    fn map_entities(&self, archetype: &Archetype, map: &mut dyn FnMut(Entity) -> Entity) {
        self.0
            .map_entities(&mut archetype.get::<&mut T>().expect(HAS_COMPONENT), map);
    }
}

/// Reads and writes one resource in a context. It is recorded as a column of one row, and the methods are those of
/// [`ComponentAccess`].
pub(crate) trait ResourceAccess: Send + Sync {
    fn empty(&self) -> Box<dyn AnyColumn>;
    /// Whether the context offers the resource. The other methods do nothing if it does not.
    fn check(&self, context: &Context<'_>, mutable: bool) -> Result<(), Error>;
    fn update(&self, context: &Context<'_>, column: &mut dyn AnyColumn, out: &mut Output)
    -> Update;
    fn write(&self, context: &Context<'_>, column: &mut dyn AnyColumn);
    fn overwrite(&self, context: &Context<'_>, column: &dyn AnyColumn);
    fn visit_entities(&self, context: &Context<'_>, visit: &mut dyn FnMut(Entity));
    fn map_entities(&self, context: &Context<'_>, map: &mut dyn FnMut(Entity) -> Entity);
}

impl<T: 'static> ResourceAccess for Typed<T> {
    fn empty(&self) -> Box<dyn AnyColumn> {
        self.0.empty()
    }

    fn check(&self, context: &Context<'_>, mutable: bool) -> Result<(), Error> {
        if mutable {
            context.get_mut::<T>().map(drop)
        } else {
            context.get::<T>().map(drop)
        }
    }

    fn update(
        &self,
        context: &Context<'_>,
        column: &mut dyn AnyColumn,
        out: &mut Output,
    ) -> Update {
        match context.get() {
            Ok(value) => self.0.update(slice::from_ref(&*value), column, out),
            Err(_) => Update::Unchanged,
        }
    }

    fn write(&self, context: &Context<'_>, column: &mut dyn AnyColumn) {
        if let Ok(value) = context.get() {
            self.0.write(slice::from_ref(&*value), column, 0);
        }
    }

    fn overwrite(&self, context: &Context<'_>, column: &dyn AnyColumn) {
        if let Ok(mut value) = context.get_mut() {
            self.0.overwrite(slice::from_mut(&mut *value), column, 0);
        }
    }

    fn visit_entities(&self, context: &Context<'_>, visit: &mut dyn FnMut(Entity)) {
        if let Ok(value) = context.get() {
            self.0.visit_entities(slice::from_ref(&*value), visit);
        }
    }

    fn map_entities(&self, context: &Context<'_>, map: &mut dyn FnMut(Entity) -> Entity) {
        if let Ok(mut value) = context.get_mut() {
            self.0.map_entities(slice::from_mut(&mut *value), map);
        }
    }
}
