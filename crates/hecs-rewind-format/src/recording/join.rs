//! Puts a frame's cells together as a save. It is the reverse of `split`.

use ahash::AHashMap;

use super::bytes::Input;
use super::cells::{ReferenceTarget, head, object_flags, row_flags, row_of, stream};
use super::state::{ObjectInfo, State};
use super::{FormatResult, malformed};
use crate::container::Writer;
use crate::index::{
    self, Column, Counter, Destroyed, Index, IndexNotes, Instance, NO_PATH, ObjectRange, Origin,
    Outsider, Role, Segment, Table, set_bit,
};
use crate::values::Decoder;
use crate::{Archive, FormatError, Label, Limits, Metadata, Path, SaveKind};

/// Builds a save's index from cells, and remembers which position each thing has been given in it.
#[derive(Default)]
struct Joiner {
    index: Index,
    notes: IndexNotes,
    /// Each label's position in `index.labels`.
    labels: AHashMap<Label, u32>,
    /// Each path's position in `index.paths`.
    paths: AHashMap<Path, u32>,
    /// Each object's position, by its id.
    objects: AHashMap<u64, u32>,
    /// Each instance's position, by the number of its cell.
    instances: AHashMap<u64, u32>,
    /// The number by which the save refers to each outsider, by the number of its cell.
    outsiders: AHashMap<u64, u32>,
}

impl State {
    /// The frame as a save, which has been checked as any is when it is opened.
    ///
    /// # Errors
    /// If the cells make no whole save within the limits.
    pub fn to_save(&self, limits: &Limits) -> Result<Vec<u8>, FormatError> {
        let mut metadata = Metadata::from_bytes(self.head(head::METADATA)?, limits)?;
        metadata.extras.kind = Some(SaveKind::World);
        let mut writer = Writer::new(
            &metadata.to_bytes().map_err(|_| malformed())?,
            self.cells.size / 4,
        );
        writer.is_guarded = true;

        let mut joiner = Joiner::default();
        joiner.index.updates = self.head_list(head::UPDATES)?;
        joiner.index.free = self.head_list(head::FREE)?;
        joiner.index.unsaved = self.head_list(head::UNSAVED)?;
        // Objects refer to instances, and outsiders are numbered after the objects. The columns need all three.
        joiner.add_instances(self)?;
        joiner.add_objects(self)?;
        joiner.add_outsiders(self)?;
        joiner.add_counters(self)?;
        joiner.add_destroyed(self)?;
        for (at, (column, level_hash)) in (0..).zip(&self.columns) {
            let column = writer.section(&column.role.section(&column.name), |out| {
                joiner.write_column(self, at, column, out)
            })?;
            joiner.index.columns.push(column);
            if let Some(hash) = *level_hash {
                joiner.notes.level_hashes.push(hash);
            }
        }
        for (_, cell) in self.cells.sorted(stream::SECTIONS) {
            let mut input = Input(cell);
            writer.section(input.text()?, |out| out.extend_from_slice(input.0));
        }
        joiner
            .notes
            .write(&mut writer)
            .and_then(|()| joiner.index.write(&mut writer))
            .map_err(|_| malformed())?;
        let bytes = writer.finish();
        // The cells are untrusted, and little above has checked that they agree with each other.
        Archive::open(&bytes[..], limits)?;
        Ok(bytes)
    }

    /// A cell of `stream::HEAD`, which every frame must have.
    fn head(&self, number: u64) -> FormatResult<&[u8]> {
        self.cells.get(stream::HEAD, number).ok_or_else(malformed)
    }

    /// Such a cell as a list of `u64`s.
    fn head_list(&self, number: u64) -> FormatResult<Vec<u64>> {
        let (words, _) = self.head(number)?.as_chunks();
        Ok(words.iter().map(|word| u64::from_le_bytes(*word)).collect())
    }
}

impl Joiner {
    /// The position of a label in the index, to which it is added if it is new.
    fn label(&mut self, label: &Label) -> u32 {
        *self.labels.entry(label.clone()).or_insert_with(|| {
            self.index.labels.push(index::Label {
                text: label.text.to_string(),
                generated: label.generated,
            });
            self.index.labels.len() as u32 - 1
        })
    }

    /// The last segment of a path. Its parent and its label are added to the index if they are new.
    fn segment(&mut self, path: &Path) -> Segment {
        Segment {
            parent: self.path(path.parent()),
            label: self.label(path.label()),
            number: path.number(),
        }
    }

    /// The position of a path in the index, or [`NO_PATH`]. It and its ancestors are added if they are new.
    fn path(&mut self, path: Option<&Path>) -> u32 {
        let new: Vec<&Path> = path
            .into_iter()
            .flat_map(Path::ancestors)
            .take_while(|step| !self.paths.contains_key(*step))
            .collect();
        // From the top down, so that `segment` finds each parent and a long path does not recurse.
        for step in new.into_iter().rev() {
            let segment = self.segment(step);
            self.paths
                .insert(step.clone(), self.index.paths.len() as u32);
            self.index.paths.push(segment);
        }
        path.map_or(NO_PATH, |path| self.paths[path])
    }

    /// Adds the instances by ascending cell number, which is also the order that `write_column` gives a prefab's rows.
    fn add_instances(&mut self, state: &State) -> FormatResult<()> {
        for (number, cell) in state.cells.sorted(stream::INSTANCES) {
            let mut input = Input(cell);
            let instance = Instance {
                column: input.number()?,
                path: self.path(input.path()?.as_ref()),
            };
            self.instances
                .insert(number, self.index.instances.len() as u32);
            self.index.instances.push(instance);
        }
        Ok(())
    }

    /// Adds each table and its objects, which puts the objects in query order.
    fn add_objects(&mut self, state: &State) -> FormatResult<()> {
        for (at, (number, cell)) in state.cells.sorted(stream::TABLES).into_iter().enumerate() {
            let rows = state
                .cells
                .get(stream::ROWS, number)
                .ok_or_else(malformed)?;
            let (ids, _) = rows.as_chunks();
            let mut input = Input(cell);
            if input.byte()? == 1 {
                set_bit(&mut self.notes.assigned, at);
            }
            let undeclared = input.number()?;
            let columns = input.list(Input::number)?;
            let unsaved = input.list(|input| input.text().map(str::to_owned))?;
            self.index.tables.push(Table {
                len: ids.len() as u32,
                columns,
                unsaved,
                undeclared,
            });
            for id in ids {
                self.add_object(state, u32::from_le_bytes(*id))?;
            }
        }
        Ok(())
    }

    /// Adds the object that has this id. It fails if a table has listed the id before.
    fn add_object(&mut self, state: &State, id: u32) -> FormatResult<()> {
        let object = self.index.ids.len() as u32;
        let cell = state
            .cells
            .get(stream::OBJECTS, id.into())
            .ok_or_else(malformed)?;
        let info = ObjectInfo::read(cell)?;
        if self.objects.insert(id.into(), object).is_some() {
            return Err(malformed());
        }
        let segment = self.segment(&info.path(id)?);
        self.index.ids.push(id);
        self.index.generations.push(info.generation);
        self.index.kinds.push(info.kind);
        self.index.segments.push(segment);
        if let Some(&instance) = self.instances.get(&info.instance) {
            self.index.origins.push(Origin { object, instance });
        }
        if info.flags & object_flags::FOLLOWS_PREFAB != 0 {
            set_bit(&mut self.notes.follows_prefab, object as usize);
        }
        if info.flags & object_flags::FOLLOWS_LEVEL != 0 {
            set_bit(&mut self.notes.follows_level, object as usize);
        }
        Ok(())
    }

    /// Adds the targets of references that are not objects.
    fn add_outsiders(&mut self, state: &State) -> FormatResult<()> {
        for (number, cell) in state.cells.sorted(stream::OUTSIDERS) {
            // The cell is the handle in 8 bytes, and then the path.
            let (handle, rest) = cell.split_first_chunk().ok_or_else(malformed)?;
            let outsider = Outsider {
                handle: u64::from_le_bytes(*handle),
                path: self.path(Input(rest).path()?.as_ref()),
            };
            self.outsiders.insert(
                number,
                (self.index.ids.len() + self.index.outsiders.len()) as u32,
            );
            self.index.outsiders.push(outsider);
        }
        Ok(())
    }

    /// Adds the sibling counters.
    fn add_counters(&mut self, state: &State) -> FormatResult<()> {
        for (id, cell) in state.cells.sorted(stream::COUNTERS) {
            let object = *self.objects.get(&id).ok_or_else(malformed)?;
            let mut counters = Input(cell).list(|input| {
                let label = self.label(&Label {
                    generated: input.byte()? == 1,
                    text: input.text()?.into(),
                });
                Ok(Counter {
                    object,
                    label,
                    next: input.number()?,
                })
            })?;
            self.index.counters.append(&mut counters);
        }
        Ok(())
    }

    /// Adds the placed objects that are gone.
    fn add_destroyed(&mut self, state: &State) -> FormatResult<()> {
        for (_, cell) in state.cells.sorted(stream::DESTROYED) {
            let mut input = Input(cell);
            let path = self.path(input.path()?.as_ref());
            let mut optional_text = || {
                // A text follows even if the byte says that there is none.
                let is_some = input.byte()? == 1;
                let text = input.text()?;
                FormatResult::Ok(is_some.then(|| text.to_owned()))
            };
            let key = optional_text()?;
            let prefab = optional_text()?;
            self.index.destroyed.push(Destroyed { path, key, prefab });
        }
        Ok(())
    }

    /// Appends the values of the column at position `at` to `out`, and returns its directory entry with the rows filled
    /// in.
    fn write_column(
        &self,
        state: &State,
        at: u32,
        without_rows: &Column,
        out: &mut Vec<u8>,
    ) -> FormatResult<Column> {
        let mut column = Column {
            fingerprint: without_rows.fingerprint,
            ..Column::new(
                without_rows.role,
                &without_rows.name,
                without_rows.version,
                without_rows.encoding.clone(),
                0,
            )
        };
        let mut cells = state.cells.sorted(stream::VALUES + at);
        if column.role == Role::Component {
            // The cells are numbered by id, but the rows must be in the order of the objects.
            for (number, _) in &mut cells {
                *number = (*self.objects.get(number).ok_or_else(malformed)?).into();
            }
            cells.sort_unstable_by_key(|(object, _)| *object);
        }
        let mut rows = Vec::new();
        for (object, cell) in cells {
            // A cell with no value says that the object has lost the component.
            let Some(row) = row_of(cell) else {
                column.removed.push(object as u32);
                continue;
            };
            let flags = cell[0];
            if flags & row_flags::UNTOUCHED != 0 {
                set_bit(&mut column.untouched, column.rows as usize);
            }
            if flags & row_flags::ADDED != 0 {
                set_bit(&mut column.added, column.rows as usize);
            }
            if column.role == Role::Component {
                // The object extends the last range if it follows it directly.
                match column.objects.last_mut() {
                    Some(range) if u64::from(range.start + range.len) == object => range.len += 1,
                    _ => column.objects.push(ObjectRange {
                        start: object as u32,
                        len: 1,
                    }),
                }
            }
            column.rows += 1;
            rows.extend_from_slice(row);
        }
        self.write_rows(&column, &rows, out).map(|()| column)
    }

    /// Appends a column's rows to `out`, and gives their references the numbers that their targets have in the save.
    fn write_rows(&self, column: &Column, rows: &[u8], out: &mut Vec<u8>) -> FormatResult<()> {
        if !column.encoding.shapes().has_references() {
            out.extend_from_slice(rows);
            return Ok(());
        }
        // In place of each reference's handle, this decoder gives its number in the save.
        let mut decoder = Decoder::new(&column.encoding, rows, |number| {
            let in_save = match ReferenceTarget::from_stored(number) {
                ReferenceTarget::Object(id) => self.objects.get(&id.into()),
                ReferenceTarget::Outsider(cell) => self.outsiders.get(&cell.into()),
            };
            in_save.map(|number| (*number).into())
        });
        for _ in 0..column.rows {
            let (row, numbers) = decoder.opaque_row().map_err(|_| malformed())?;
            row.write(
                out,
                numbers.into_iter().map(|number| number as u32),
                column.encoding.is_raw(),
            );
        }
        Ok(())
    }
}
