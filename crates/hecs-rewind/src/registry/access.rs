//! Reaches a registered type where it lives, in the world or in the context, without naming it.

use std::any::Any;
use std::ops::Range;
use std::slice;

use hecs::{Archetype, ColumnBatchBuilder, Component, Entity, EntityBuilder, EntityRef, World};

use super::bridge::{Bridge, Drive};
use crate::column::{Column, Output, Update};
use crate::rewind::ValueWriter;
use crate::{Context, Error};

pub(crate) struct Typed<T>(pub Box<dyn Bridge<T>>);

/// A row to copy a value from.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    Live(u32),
    Recorded(u32),
}

/// Each method that takes an archetype or a batch requires it to have the component.
pub(crate) trait InWorld: Any + Send + Sync {
    fn empty(&self) -> Box<dyn Column>;
    fn update(&self, archetype: &Archetype, column: &mut dyn Column, out: &mut Output) -> Update;
    fn has_query(&self) -> bool;
    /// See [`Bridge::by_query`].
    fn by_query(&self, world: &mut World, drive: Drive<'_>);
    /// Adds some of the live values to the column, and writes them whole.
    fn take_in(
        &self,
        archetype: &Archetype,
        rows: &[u32],
        column: &mut dyn Column,
        out: &mut ValueWriter,
    );
    fn write(&self, archetype: &Archetype, column: &mut dyn Column, at: usize);
    fn overwrite(
        &self,
        archetype: &Archetype,
        rows: Range<usize>,
        column: &dyn Column,
        first: usize,
    ) -> bool;
    /// Whether [`overwrite`](Self::overwrite) would change nothing.
    fn holds(
        &self,
        archetype: &Archetype,
        rows: Range<usize>,
        column: &dyn Column,
        first: usize,
    ) -> bool;
    /// Whether any value of the column has a reference.
    fn refers(&self, column: &dyn Column) -> bool;
    fn add(&self, builder: &mut EntityBuilder, column: &dyn Column, row: usize);
    fn fill(&self, batch: &ColumnBatchBuilder, column: &dyn Column, rows: &[u32]);
    fn can_copy(&self) -> bool;
    fn is_plain(&self, column: &dyn Column) -> bool;
    /// Copies `recorded` if it is plain, and otherwise the live values.
    fn copy(
        &self,
        archetype: &Archetype,
        recorded: Option<&dyn Column>,
        batch: &ColumnBatchBuilder,
    );
    /// Needs [`can_copy`](Self::can_copy), and a column if any source is recorded. The rows must be overwritten afterwards.
    fn gather(
        &self,
        archetype: &Archetype,
        column: Option<&dyn Column>,
        sources: &[Source],
        batch: &ColumnBatchBuilder,
    );
    /// One row, if the entity has the component.
    fn capture(&self, entity: EntityRef<'_>) -> Option<Box<dyn Column>>;
    fn visit_entities(&self, archetype: &Archetype, visit: &mut dyn FnMut(Entity));
    fn map_entities(&self, archetype: &Archetype, map: &mut dyn FnMut(Entity) -> Entity);
}

const PRESENT: &str = "the layout lists this component";

impl<T: Component> InWorld for Typed<T> {
    fn empty(&self) -> Box<dyn Column> {
        self.0.empty()
    }

    fn update(&self, archetype: &Archetype, column: &mut dyn Column, out: &mut Output) -> Update {
        if size_of::<T>() == 0 && column.len() == archetype.len() as usize {
            return Update::Still;
        }
        self.0
            .update(&archetype.get::<&T>().expect(PRESENT), column, out)
    }

    fn has_query(&self) -> bool {
        self.0.has_query()
    }

    fn by_query(&self, world: &mut World, drive: Drive<'_>) {
        self.0.by_query(world, drive);
    }

    fn take_in(
        &self,
        archetype: &Archetype,
        rows: &[u32],
        column: &mut dyn Column,
        out: &mut ValueWriter,
    ) {
        self.0
            .take_in(&archetype.get::<&T>().expect(PRESENT), rows, column, out);
    }

    fn write(&self, archetype: &Archetype, column: &mut dyn Column, at: usize) {
        self.0
            .write(&archetype.get::<&T>().expect(PRESENT), column, at);
    }

    fn overwrite(
        &self,
        archetype: &Archetype,
        rows: Range<usize>,
        column: &dyn Column,
        first: usize,
    ) -> bool {
        size_of::<T>() != 0
            && self.0.overwrite(
                &mut archetype.get::<&mut T>().expect(PRESENT)[rows],
                column,
                first,
            )
    }

    fn holds(
        &self,
        archetype: &Archetype,
        rows: Range<usize>,
        column: &dyn Column,
        first: usize,
    ) -> bool {
        self.0
            .holds(&archetype.get::<&T>().expect(PRESENT)[rows], column, first)
    }

    fn refers(&self, column: &dyn Column) -> bool {
        self.0.refers(column)
    }

    fn add(&self, builder: &mut EntityBuilder, column: &dyn Column, row: usize) {
        builder.add(self.0.create(column, row));
    }

    fn fill(&self, batch: &ColumnBatchBuilder, column: &dyn Column, rows: &[u32]) {
        self.0
            .fill(column, rows, &mut batch.writer().expect(PRESENT));
    }

    fn can_copy(&self) -> bool {
        self.0.copier().is_some()
    }

    fn is_plain(&self, column: &dyn Column) -> bool {
        self.0.plain(column).is_some()
    }

    fn copy(
        &self,
        archetype: &Archetype,
        recorded: Option<&dyn Column>,
        batch: &ColumnBatchBuilder,
    ) {
        let copy = self.0.copier().expect("the caller asked `can_copy`");
        let live = archetype.get::<&T>().expect(PRESENT);
        copy(
            recorded
                .and_then(|column| self.0.plain(column))
                .unwrap_or(&live),
            &mut batch.writer().expect(PRESENT),
        );
    }

    fn gather(
        &self,
        archetype: &Archetype,
        column: Option<&dyn Column>,
        sources: &[Source],
        batch: &ColumnBatchBuilder,
    ) {
        self.0.gather(
            &archetype.get::<&T>().expect(PRESENT),
            column,
            sources,
            &mut batch.writer().expect(PRESENT),
        );
    }

    fn capture(&self, entity: EntityRef<'_>) -> Option<Box<dyn Column>> {
        let value = entity.get::<&T>()?;
        let mut column = self.0.empty();
        self.0.write(slice::from_ref(&value), &mut *column, 0);
        Some(column)
    }

    fn visit_entities(&self, archetype: &Archetype, visit: &mut dyn FnMut(Entity)) {
        self.0
            .visit_entities(&archetype.get::<&T>().expect(PRESENT), visit);
    }

    fn map_entities(&self, archetype: &Archetype, map: &mut dyn FnMut(Entity) -> Entity) {
        self.0
            .map_entities(&mut archetype.get::<&mut T>().expect(PRESENT), map);
    }
}

/// A resource is a column of one row.
pub(crate) trait InContext: Send + Sync {
    fn empty(&self) -> Box<dyn Column>;
    /// Whether the context offers the resource. The other methods do nothing if it does not.
    fn check(&self, context: &Context<'_>, mutable: bool) -> Result<(), Error>;
    fn update(&self, context: &Context<'_>, column: &mut dyn Column, out: &mut Output) -> Update;
    fn write(&self, context: &Context<'_>, column: &mut dyn Column);
    fn overwrite(&self, context: &Context<'_>, column: &dyn Column);
    fn visit_entities(&self, context: &Context<'_>, visit: &mut dyn FnMut(Entity));
    fn map_entities(&self, context: &Context<'_>, map: &mut dyn FnMut(Entity) -> Entity);
}

impl<T: 'static> InContext for Typed<T> {
    fn empty(&self) -> Box<dyn Column> {
        self.0.empty()
    }

    fn check(&self, context: &Context<'_>, mutable: bool) -> Result<(), Error> {
        if mutable {
            context.get_mut::<T>().map(drop)
        } else {
            context.get::<T>().map(drop)
        }
    }

    fn update(&self, context: &Context<'_>, column: &mut dyn Column, out: &mut Output) -> Update {
        match context.get() {
            Ok(value) => self.0.update(slice::from_ref(&*value), column, out),
            Err(_) => Update::Still,
        }
    }

    fn write(&self, context: &Context<'_>, column: &mut dyn Column) {
        if let Ok(value) = context.get() {
            self.0.write(slice::from_ref(&*value), column, 0);
        }
    }

    fn overwrite(&self, context: &Context<'_>, column: &dyn Column) {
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
