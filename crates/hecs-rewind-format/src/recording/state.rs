//! One frame's cells, read with no game code.

use rkyv::rancor;

use super::bytes::Input;
use super::cells::{Cells, stream};
use super::split::Splitter;
use super::{Done, malformed};
use crate::index::{Column, Kind};
use crate::metadata::aligned;
use crate::values::{Decoder, Value};
use crate::{Archive, FormatError, Label, Limits, Path};

/// The cells of [`stream::HEAD`].
pub(super) mod head {
    pub const METADATA: u64 = 0;
    pub const UPDATES: u64 = 1;
    pub const FREE: u64 = 2;
    pub const UNSAVED: u64 = 3;
}

/// The bits of the byte that a value's cell starts with.
pub(super) mod marks {
    pub const UNTOUCHED: u8 = 1;
    pub const ADDED: u8 = 2;
    /// The object has lost the component, and the cell has no value.
    pub const REMOVED: u8 = 4;
}

/// The objects and values of one save or frame, by id.
#[derive(Default)]
pub struct State {
    pub(super) cells: Cells,
    /// Each with the hash of its level's values, if it has one. Their lists of rows are empty.
    pub(super) columns: Vec<(Column, Option<u64>)>,
    columns_version: u64,
}

/// Who an object is.
pub struct ObjectInfo<'a> {
    /// That of its handle.
    pub generation: u32,
    /// How it came to be.
    pub kind: Kind,
    /// Empty if it has none of its own.
    pub path_text: &'a str,
    pub(super) follows: u8,
    /// 0 if it comes from no prefab.
    pub(super) instance: u64,
}

impl<'a> ObjectInfo<'a> {
    pub(super) fn read(bytes: &'a [u8]) -> Done<Self> {
        let mut input = Input(bytes);
        let generation = input.number()?;
        let kind = *[Kind::Anonymous, Kind::Spawned, Kind::Placed, Kind::Root]
            .get(usize::from(input.byte()?))
            .ok_or_else(malformed)?;
        Ok(Self {
            generation,
            kind,
            follows: input.byte()?,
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

    /// The same, and quicker the more like this one the save is.
    pub(crate) fn update_to(&mut self, save: &Archive<'_>) -> Done<()> {
        let changes = Splitter::default().split(save, &self.cells)?;
        self.cells.replace(changes);
        self.read_columns(&save.limits)
    }

    /// It must follow each change of the cells.
    pub(super) fn read_columns(&mut self, limits: &Limits) -> Done<()> {
        let version = self.cells.version_of(stream::COLUMNS);
        if version != self.columns_version {
            let columns = (0..)
                .map_while(|at| self.cells.get((stream::COLUMNS, at)))
                .take((stream::END - stream::VALUES) as usize)
                .map(|bytes| {
                    let column: (Column, Option<u64>) =
                        rkyv::from_bytes::<_, rancor::Failure>(&aligned(bytes))
                            .map_err(|_| malformed())?;
                    column.0.encoding.check(limits).map(|()| column)
                });
            (self.columns, self.columns_version) = (columns.collect::<Done<_>>()?, version);
        }
        Ok(())
    }

    /// The directory of columns, without their rows.
    pub fn columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().map(|it| &it.0)
    }

    /// The objects with their ids, in any order. The scene's root is left out, and so is any that is malformed.
    pub fn objects(&self) -> impl Iterator<Item = (u32, ObjectInfo<'_>)> {
        let objects = self
            .cells
            .of(stream::OBJECTS)
            .filter_map(|(id, bytes)| Some((id.try_into().ok()?, ObjectInfo::read(bytes).ok()?)));
        objects.filter(|(_, it)| it.kind != Kind::Root)
    }

    /// The object that has this id.
    pub fn object(&self, id: u32) -> Option<ObjectInfo<'_>> {
        ObjectInfo::read(self.cells.get((stream::OBJECTS, id.into()))?).ok()
    }

    /// The name of the prefab that built an object.
    pub fn prefab(&self, object: &ObjectInfo<'_>) -> Option<&str> {
        let column: usize = Input(self.cells.get((stream::INSTANCES, object.instance))?)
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

    /// One of those.
    pub fn row(&self, column: usize, id: u32) -> Option<&[u8]> {
        row_of(
            self.cells
                .get((stream::VALUES + column as u32, id.into()))?,
        )
    }

    /// Reads one of a column's rows.
    ///
    /// # Errors
    /// If it does not fit the column's shapes.
    pub fn decode(&self, column: usize, row: &[u8]) -> Result<Value, FormatError> {
        let column = &self.columns[column].0;
        let value =
            Decoder::new(&column.encoding, row, |_| None).value(&|number| self.target(number));
        value.map_err(|error| {
            FormatError::invalid(format!("`{}` cannot be read: {error}", column.name))
        })
    }

    /// An object's handle, and the numbers that its next children will get. With no id, those of the objects at the top.
    pub(crate) fn bookkeeping(&self, id: Option<u32>) -> Value {
        let root = || {
            self.cells
                .of(stream::OBJECTS)
                .find(|(_, bytes)| ObjectInfo::read(bytes).is_ok_and(|it| it.kind == Kind::Root))
                .map(|it| it.0)
        };
        let counters = id
            .map(u64::from)
            .or_else(root)
            .and_then(|id| self.cells.get((stream::COUNTERS, id)));
        let counters = counters.and_then(|bytes| {
            let counter = |input: &mut Input<'_>| {
                let _is_generated = input.byte()?;
                Ok((
                    Value::Text(input.text()?.to_owned()),
                    Value::Unsigned(input.number::<u64>()?.into()),
                ))
            };
            Input(bytes).list(counter).ok()
        });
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

    /// Whether the two store their values alike.
    pub(crate) fn has_types_of(&self, other: &Self) -> bool {
        self.columns()
            .map(|it| (it.role, &it.name, &it.encoding))
            .eq(other.columns().map(|it| (it.role, &it.name, &it.encoding)))
    }

    pub(crate) fn has_cells_of(&self, other: &Self) -> bool {
        let streams = self.cells.streams().end.max(other.cells.streams().end);
        (0..streams).all(|at| {
            self.cells.of(at).count() == other.cells.of(at).count()
                && self
                    .cells
                    .of(at)
                    .all(|(number, bytes)| other.cells.get((at, number)) == Some(bytes))
        })
    }

    pub(crate) fn may_refer(&self, column: usize) -> bool {
        self.columns[column].0.encoding.shapes().has_references()
    }

    /// Even numbers stand for objects, and odd ones for outsiders.
    fn target(&self, number: u32) -> Option<Path> {
        match number.is_multiple_of(2) {
            true => self.object(number / 2)?.path(number / 2).ok(),
            false => Input(
                self.cells
                    .get((stream::OUTSIDERS, (number / 2).into()))?
                    .get(8..)?,
            )
            .path()
            .ok()?,
        }
    }
}

pub(super) fn row_of(cell: &[u8]) -> Option<&[u8]> {
    cell.split_first()
        .filter(|(first, _)| **first & marks::REMOVED == 0)
        .map(|(_, row)| row)
}
