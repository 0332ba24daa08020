//! Puts a frame's cells together as a save.

use ahash::AHashMap;

use super::bytes::Input;
use super::cells::stream;
use super::state::{ObjectInfo, State, head, marks, row_of};
use super::{Done, malformed};
use crate::container::Writer;
use crate::index::{
    self, Column, Counter, Destroyed, Index, Instance, NO_PATH, Notes, ObjectRange, Origin,
    Outsider, Role, Segment, Table, set_bit,
};
use crate::values::Decoder;
use crate::{Archive, Label, Limits, Metadata, Path, SaveKind};

#[derive(Default)]
struct Joiner {
    index: Index,
    notes: Notes,
    labels: AHashMap<Label, u32>,
    paths: AHashMap<Path, u32>,
    /// By id: the object's number in the save.
    objects: AHashMap<u64, u32>,
    /// By their numbers in the recording.
    instances: AHashMap<u64, u32>,
    outsiders: AHashMap<u64, u32>,
}

impl State {
    /// The frame as a save, which has been checked as any is when it is opened.
    ///
    /// # Errors
    /// If the cells make no whole save within the limits.
    pub fn to_save(&self, limits: &Limits) -> Result<Vec<u8>, crate::FormatError> {
        let head = |number| self.cells.get((stream::HEAD, number)).ok_or_else(malformed);
        let mut metadata = Metadata::from_bytes(head(head::METADATA)?, limits)?;
        metadata.extras.kind = Some(SaveKind::World);
        let mut writer = Writer::new(
            &metadata.to_bytes().map_err(|_| malformed())?,
            self.cells.size / 4,
        );
        writer.is_guarded = true;

        let mut joiner = Joiner::default();
        let list = |number| {
            head(number).map(|bytes| {
                bytes
                    .as_chunks()
                    .0
                    .iter()
                    .map(|it| u64::from_le_bytes(*it))
                    .collect()
            })
        };
        (
            joiner.index.updates,
            joiner.index.free,
            joiner.index.unsaved,
        ) = (
            list(head::UPDATES)?,
            list(head::FREE)?,
            list(head::UNSAVED)?,
        );
        joiner.add_instances(self)?;
        joiner.add_objects(self)?;
        joiner.add_records(self)?;
        for (at, (column, level_hash)) in (0..).zip(&self.columns) {
            let column = writer.section(&column.role.section(&column.name), |out| {
                joiner.write_column(self, at, column, out)
            })?;
            joiner.index.columns.push(column);
            joiner.notes.level_hashes.extend(level_hash);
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
        Archive::open(&bytes[..], limits)?;
        Ok(bytes)
    }
}

impl Joiner {
    fn label(&mut self, label: &Label) -> u32 {
        *self.labels.entry(label.clone()).or_insert_with(|| {
            self.index.labels.push(index::Label {
                text: label.text.to_string(),
                generated: label.generated,
            });
            self.index.labels.len() as u32 - 1
        })
    }

    fn segment(&mut self, path: &Path) -> Segment {
        Segment {
            parent: self.path(path.parent()),
            label: self.label(path.label()),
            number: path.number(),
        }
    }

    fn path(&mut self, path: Option<&Path>) -> u32 {
        let new: Vec<&Path> = path
            .into_iter()
            .flat_map(Path::ancestors)
            .take_while(|it| !self.paths.contains_key(*it))
            .collect();
        for step in new.into_iter().rev() {
            let segment = self.segment(step);
            self.paths
                .insert(step.clone(), self.index.paths.len() as u32);
            self.index.paths.push(segment);
        }
        path.map_or(NO_PATH, |path| self.paths[path])
    }

    fn add_instances(&mut self, state: &State) -> Done<()> {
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

    fn add_objects(&mut self, state: &State) -> Done<()> {
        for (at, (number, cell)) in state.cells.sorted(stream::TABLES).into_iter().enumerate() {
            let (mut input, (ids, _)) = (
                Input(cell),
                state
                    .cells
                    .get((stream::ROWS, number))
                    .ok_or_else(malformed)?
                    .as_chunks(),
            );
            if input.byte()? == 1 {
                set_bit(&mut self.notes.assigned, at);
            }
            let (undeclared, columns) = (input.number()?, input.list(Input::number)?);
            let unsaved = input.list(|it| it.text().map(str::to_owned))?;
            self.index.tables.push(Table {
                len: ids.len() as u32,
                columns,
                unsaved,
                undeclared,
            });
            ids.iter()
                .try_for_each(|id| self.add_object(state, u32::from_le_bytes(*id)))?;
        }
        Ok(())
    }

    fn add_object(&mut self, state: &State, id: u32) -> Done<()> {
        let (object, info) = (
            self.index.ids.len() as u32,
            ObjectInfo::read(
                state
                    .cells
                    .get((stream::OBJECTS, id.into()))
                    .ok_or_else(malformed)?,
            )?,
        );
        if self.objects.insert(id.into(), object).is_some() {
            return Err(malformed());
        }
        let segment = self.segment(&info.path(id)?);
        self.index.ids.push(id);
        self.index.generations.push(info.generation);
        self.index.kinds.push(info.kind);
        self.index.segments.push(segment);
        self.index.origins.extend(
            self.instances
                .get(&info.instance)
                .map(|&instance| Origin { object, instance }),
        );
        for (mask, bits) in [
            (1, &mut self.notes.follows_prefab),
            (2, &mut self.notes.follows_level),
        ] {
            if info.follows & mask != 0 {
                set_bit(bits, object as usize);
            }
        }
        Ok(())
    }

    /// The outsiders, the counters of names, and the destroyed objects.
    fn add_records(&mut self, state: &State) -> Done<()> {
        for (number, cell) in state.cells.sorted(stream::OUTSIDERS) {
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
        for (_, cell) in state.cells.sorted(stream::DESTROYED) {
            let mut input = Input(cell);
            let path = self.path(input.path()?.as_ref());
            let mut text = || {
                Done::Ok(
                    (input.byte()? == 1)
                        .then_some(input.text()?)
                        .map(str::to_owned),
                )
            };
            self.index.destroyed.push(Destroyed {
                path,
                key: text()?,
                prefab: text()?,
            });
        }
        Ok(())
    }

    /// Returns the column's entry in the directory.
    fn write_column(
        &self,
        state: &State,
        at: u32,
        bare: &Column,
        out: &mut Vec<u8>,
    ) -> Done<Column> {
        let mut column = Column {
            fingerprint: bare.fingerprint,
            ..Column::new(
                bare.role,
                &bare.name,
                bare.version,
                bare.encoding.clone(),
                0,
            )
        };
        let mut cells = state.cells.sorted(stream::VALUES + at);
        if column.role == Role::Component {
            cells
                .iter_mut()
                .try_for_each(|(id, _)| self.objects.get(id).map(|object| *id = (*object).into()))
                .ok_or_else(malformed)?;
            cells.sort_unstable_by_key(|it| it.0);
        }
        let mut rows = Vec::new();
        for (object, cell) in cells {
            let Some(row) = row_of(cell) else {
                column.removed.push(object as u32);
                continue;
            };
            for (mark, bits) in [
                (marks::UNTOUCHED, &mut column.untouched),
                (marks::ADDED, &mut column.added),
            ] {
                if cell[0] & mark != 0 {
                    set_bit(bits, column.rows as usize);
                }
            }
            match column.objects.last_mut() {
                _ if column.role != Role::Component => {}
                Some(run) if u64::from(run.start + run.len) == object => run.len += 1,
                _ => column.objects.push(ObjectRange {
                    start: object as u32,
                    len: 1,
                }),
            }
            column.rows += 1;
            rows.extend_from_slice(row);
        }
        self.renumber(&column, &rows, out).map(|()| column)
    }

    /// Gives the references the numbers that their targets have in the save.
    fn renumber(&self, column: &Column, rows: &[u8], out: &mut Vec<u8>) -> Done<()> {
        if !column.encoding.shapes().has_references() {
            out.extend_from_slice(rows);
            return Ok(());
        }
        let targets = |number: u32| {
            if number.is_multiple_of(2) {
                &self.objects
            } else {
                &self.outsiders
            }
        };
        let mut decoder = Decoder::new(&column.encoding, rows, |number| {
            targets(number)
                .get(&(number / 2).into())
                .map(|it| (*it).into())
        });
        for _ in 0..column.rows {
            let (row, numbers) = decoder.opaque_row().map_err(|_| malformed())?;
            row.write(
                out,
                numbers.into_iter().map(|it| it as u32),
                column.encoding.is_raw(),
            );
        }
        Ok(())
    }
}
