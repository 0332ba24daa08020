//! One frame's cells, read as objects and values with no game code.

use rkyv::rancor;

use super::bytes::Input;
use super::cells::{Cells, ReferenceTarget, row_of, stream};
use super::split::Splitter;
use super::{FormatResult, malformed};
use crate::index::{Column, Kind};
use crate::metadata::aligned;
use crate::values::{Decoder, Value};
use crate::{Archive, FormatError, Label, Limits, Path};

/// The objects and values of one save or frame, by id.
#[derive(Default)]
pub struct State {
    pub(super) cells: Cells,
    /// The cells of `stream::COLUMNS`, unarchived. Each column has no rows, and comes with the hash of its level's
    /// values if it has one.
    pub(super) columns: Vec<(Column, Option<u64>)>,
    /// The version of that stream when `columns` was read from it.
    columns_version: u64,
}

/// Who an object is.
pub struct ObjectInfo<'a> {
    /// The generation of its handle.
    pub generation: u32,
    /// How it came to be.
    pub kind: Kind,
    /// Its path in written form. It is empty if the object has no path of its own.
    pub path_text: &'a str,
    /// Its `object_flags`.
    pub(super) flags: u8,
    /// The number of its instance's cell, or 0 if it comes from no prefab.
    pub(super) instance: u64,
}

impl<'a> ObjectInfo<'a> {
    /// Reads a cell of `stream::OBJECTS`.
    pub(super) fn read(bytes: &'a [u8]) -> FormatResult<Self> {
        let mut input = Input(bytes);
        let generation = input.number()?;
        let kind = *[Kind::Anonymous, Kind::Spawned, Kind::Placed, Kind::Root]
            .get(usize::from(input.byte()?))
            .ok_or_else(malformed)?;
        Ok(Self {
            generation,
            kind,
            flags: input.byte()?,
            instance: input.number()?,
            path_text: input.text()?,
        })
    }

    /// The path of the object with this id.
    ///
    /// # Errors
    /// If it is malformed.
    pub fn path(&self, id: u32) -> Result<Path, FormatError> {
        match self.path_text {
            // An object with no path of its own goes by its id, as in `/17#`.
            "" => Ok(Path::from_parts(
                None,
                Label {
                    generated: true,
                    text: "".into(),
                },
                id,
            )),
            text => text.parse().map_err(|_| malformed()),
        }
    }
}

impl State {
    /// Takes a save apart.
    ///
    /// # Errors
    /// If a value does not fit its shapes.
    pub fn of(save: &Archive<'_>) -> Result<Self, FormatError> {
        let mut state = Self::default();
        state.update_to(save)?;
        Ok(state)
    }

    /// Makes this the state of another save. That is quicker the more alike the two are.
    pub(crate) fn update_to(&mut self, save: &Archive<'_>) -> FormatResult<()> {
        let changes = Splitter::default().split(save, &self.cells)?;
        self.cells.replace(changes);
        self.read_columns(&save.limits)
    }

    /// Brings `columns` up to date. It must be called after each change of the cells.
    pub(super) fn read_columns(&mut self, limits: &Limits) -> FormatResult<()> {
        let version = self.cells.version_of(stream::COLUMNS);
        if version == self.columns_version {
            return Ok(());
        }
        let columns = (0..)
            .map_while(|at| self.cells.get(stream::COLUMNS, at))
            // Any further column would have no stream for its values.
            .take((stream::END - stream::VALUES) as usize)
            .map(|bytes| {
                let (column, level_hash): (Column, Option<u64>) =
                    rkyv::from_bytes::<_, rancor::Failure>(&aligned(bytes))
                        .map_err(|_| malformed())?;
                column.encoding.check(limits)?;
                Ok((column, level_hash))
            });
        self.columns = columns.collect::<FormatResult<_>>()?;
        self.columns_version = version;
        Ok(())
    }

    /// The directory of columns, without their rows.
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().map(|(column, _)| column)
    }

    /// The objects with their ids, in any order. The scene's root is left out, and so is any that is malformed.
    pub fn objects(&self) -> impl Iterator<Item = (u32, ObjectInfo<'_>)> {
        let objects = self
            .cells
            .of(stream::OBJECTS)
            .filter_map(|(id, bytes)| Some((id.try_into().ok()?, ObjectInfo::read(bytes).ok()?)));
        objects.filter(|(_, object)| object.kind != Kind::Root)
    }

    /// The object that has this id.
    pub fn object(&self, id: u32) -> Option<ObjectInfo<'_>> {
        ObjectInfo::read(self.cells.get(stream::OBJECTS, id.into())?).ok()
    }

    /// The name of the prefab that built an object.
    pub fn prefab(&self, object: &ObjectInfo<'_>) -> Option<&str> {
        // An instance's cell starts with the position of its prefab's column.
        let column: usize = Input(self.cells.get(stream::INSTANCES, object.instance)?)
            .number()
            .ok()?;
        Some(&self.columns.get(column)?.0.name)
    }

    /// The stored bytes of each value of a column, by the id of its object. A resource's has the id 0.
    pub fn rows(&self, column: usize) -> impl Iterator<Item = (u64, &[u8])> {
        self.cells
            .of(stream::VALUES + column as u32)
            .filter_map(|(id, cell)| Some((id, row_of(cell)?)))
    }

    /// The stored bytes of one object's value in a column.
    pub fn row(&self, column: usize, id: u32) -> Option<&[u8]> {
        row_of(self.cells.get(stream::VALUES + column as u32, id.into())?)
    }

    /// Reads one of a column's rows.
    ///
    /// # Errors
    /// If it does not fit the column's shapes.
    pub fn decode(&self, column: usize, row: &[u8]) -> Result<Value, FormatError> {
        let column = &self.columns[column].0;
        // `value` finds the targets of references by their numbers, so the decoder needs no handles.
        let value =
            Decoder::new(&column.encoding, row, |_| None).value(&|number| self.target(number));
        value.map_err(|error| {
            FormatError::invalid(format!("`{}` cannot be read: {error}", column.name))
        })
    }

    /// An object's handle and the numbers that its next children will get, as a value that frames can be compared by.
    /// With no id, it has the numbers for objects at the top, which the scene's root keeps.
    pub(crate) fn bookkeeping(&self, id: Option<u32>) -> Value {
        let parent = id.map(u64::from).or_else(|| self.root());
        let counters = parent.and_then(|parent| self.counters(parent));
        let handle =
            id.and_then(|id| Some(Value::Text(format!("{id}v{}", self.object(id)?.generation))));
        Value::Struct(vec![
            ("rewind:handle".into(), handle.unwrap_or(Value::Unit)),
            (
                "rewind:next-numbers".into(),
                Value::Map(counters.unwrap_or_default()),
            ),
        ])
    }

    /// The id of the scene's root.
    fn root(&self) -> Option<u64> {
        let is_root = |cell| ObjectInfo::read(cell).is_ok_and(|object| object.kind == Kind::Root);
        let (id, _) = self
            .cells
            .of(stream::OBJECTS)
            .find(|(_, cell)| is_root(*cell))?;
        Some(id)
    }

    /// The label and the next number of each of a parent's sibling counters.
    fn counters(&self, parent: u64) -> Option<Vec<(Value, Value)>> {
        let counter = |input: &mut Input<'_>| {
            let _is_generated = input.byte()?;
            let label = Value::Text(input.text()?.to_owned());
            let next = Value::Unsigned(input.number::<u64>()?.into());
            Ok((label, next))
        };
        Input(self.cells.get(stream::COUNTERS, parent)?)
            .list(counter)
            .ok()
    }

    /// Whether the two have the same columns with the same shapes, so that their rows can be compared as bytes.
    pub(crate) fn has_types_of(&self, other: &Self) -> bool {
        self.columns()
            .map(|column| (column.role, &column.name, &column.encoding))
            .eq(other
                .columns()
                .map(|column| (column.role, &column.name, &column.encoding)))
    }

    /// Whether the two are the same in every byte.
    pub(crate) fn has_cells_of(&self, other: &Self) -> bool {
        let streams = self.cells.streams().end.max(other.cells.streams().end);
        (0..streams).all(|at| {
            self.cells.of(at).count() == other.cells.of(at).count()
                && self
                    .cells
                    .of(at)
                    .all(|(number, bytes)| other.cells.get(at, number) == Some(bytes))
        })
    }

    /// Whether a column's values can hold references.
    pub(crate) fn may_refer(&self, column: usize) -> bool {
        self.columns[column].0.encoding.shapes().has_references()
    }

    /// The path that a stored reference leads to, if it has one.
    fn target(&self, number: u32) -> Option<Path> {
        match ReferenceTarget::from_stored(number) {
            ReferenceTarget::Object(id) => self.object(id)?.path(id).ok(),
            ReferenceTarget::Outsider(outsider) => {
                let cell = self.cells.get(stream::OUTSIDERS, outsider.into())?;
                // The path follows the handle.
                Input(cell.get(8..)?).path().ok()?
            }
        }
    }
}
