//! Takes a save apart into cells, and finds those that differ from the frame before. `join` does the reverse.

use ahash::{AHashMap, AHashSet};
use rkyv::rancor;
use xxhash_rust::xxh3::xxh3_64;

use super::bytes::{put_number, put_text};
use super::cells::{Cells, Key, head, object_flags, row_flags, stream};
use super::patch::CellChanges;
use super::{FormatResult, malformed};
use crate::index::{self, Kind, Role, bit};
use crate::values::{Decoder, ValueError};
use crate::{Archive, Column, FormatError, Path, PathKey, run};

/// Splits the frames of one group. It holds what must be remembered between them besides the cells.
#[derive(Default)]
pub struct Splitter {
    /// The number of each outsider's cell, by its handle and path.
    outsiders: AHashMap<(u64, Option<PathKey>), u32>,
    /// The written form of each path. Writing a path out takes far longer than finding its key.
    path_texts: AHashMap<PathKey, String>,
}

/// Compares the cells of a new frame with the old ones as they are made, and keeps only those that differ.
struct Comparison<'a> {
    old: &'a Cells,
    changes: CellChanges,
    /// For each stream: the numbers of the old cells that the new frame has too.
    remaining: Vec<Vec<u64>>,
    /// The cell that is being made.
    bytes: Vec<u8>,
}

/// The numbers that stand for a save's instances and references in cells. Unlike the save's own, they last from frame
/// to frame.
struct LastingNumbers<'a> {
    /// The number of each instance's cell.
    instances: &'a [u64],
    /// Turns the number of a reference in the save into that of a [`ReferenceTarget`](super::cells::ReferenceTarget).
    reference: &'a dyn Fn(u32) -> Option<u64>,
}

impl Comparison<'_> {
    /// Adds a cell to the new frame, whose bytes `write` appends to an empty buffer. Returns whether it is as it was.
    #[inline]
    fn put(&mut self, stream: u32, number: u64, write: impl FnOnce(&mut Vec<u8>)) -> bool {
        self.bytes.clear();
        write(&mut self.bytes);
        self.finish_cell(stream, number, self.old.get(stream, number))
    }

    /// As `put`, for a caller that has filled `self.bytes` and has already looked up the `old` cell.
    #[inline]
    fn finish_cell(&mut self, stream: u32, number: u64, old: Option<&[u8]>) -> bool {
        if old.is_some() {
            self.remaining[stream as usize].push(number);
        }
        let is_same = old == Some(&self.bytes);
        if !is_same {
            self.changes
                .push((Key { stream, number }, Some(self.bytes.clone())));
        }
        is_same
    }

    /// Adds the removal of each old cell that has not been put, and sorts the changes.
    fn finish(mut self) -> CellChanges {
        for (stream, mut remaining) in self.old.streams().zip(self.remaining) {
            // Equal counts spare the search in a stream that has lost no cell.
            let old = self.old.stream(stream);
            if old.is_some_and(|old| old.cells.len() != remaining.len()) {
                remaining.sort_unstable();
                for (number, _) in self.old.of(stream) {
                    if remaining.binary_search(&number).is_err() {
                        self.changes.push((Key { stream, number }, None));
                    }
                }
            }
        }
        self.changes.sort_unstable_by_key(|(key, _)| *key);
        // A save can yield one key twice, as by listing a destroyed path twice. A patch must have each key once.
        self.changes.dedup_by_key(|(key, _)| *key);
        self.changes
    }
}

/// The number for a cell that stands for a path. It is never 0, which in an object's cell means "no instance".
fn cell_number(path: &Path) -> u64 {
    xxh3_64(&path.key().to_bytes()).max(1)
}

/// `flag` if the bit at this position of a list is set, and otherwise 0.
#[inline]
fn flag_if_set(bits: &[u8], at: usize, flag: u8) -> u8 {
    if bit(bits, at) { flag } else { 0 }
}

/// Adds the column's name to an error in one of its rows.
fn unreadable(column: Column<'_>) -> impl Fn(ValueError) -> FormatError {
    move |error| FormatError::invalid(format!("`{}` cannot be read: {error}", column.entry.name))
}

impl Splitter {
    /// How the cells of `save` differ from `old`.
    pub fn split(&mut self, save: &Archive<'_>, old: &Cells) -> FormatResult<CellChanges> {
        let index = save.index();
        if index.columns.len() >= (stream::END - stream::VALUES) as usize {
            return Err(FormatError::bad_recording("a frame has too many types"));
        }
        let mut comparison = Comparison {
            old,
            changes: CellChanges::new(),
            remaining: vec![Vec::new(); old.streams().len()],
            bytes: Vec::new(),
        };
        let cells = &mut comparison;
        put_head(save, cells);
        put_other_sections(save, cells);
        put_tables(save, cells);
        put_counters(save, cells);
        put_destroyed(save, cells);
        // Objects and values refer to the cells of instances and outsiders, which must have their numbers first.
        let instances = self.put_instances(save, cells);
        self.put_objects(save, &instances, cells);
        let outsiders = self.put_outsiders(save, cells);
        let reference = |number: u32| match (number as usize).checked_sub(index.ids.len()) {
            None => index.ids[number as usize]
                .to_native()
                .checked_mul(2)
                .map(u64::from),
            Some(outsider) => outsiders.get(outsider).map(|cell| 2 * u64::from(*cell) + 1),
        };
        let lasting = LastingNumbers {
            instances: &instances,
            reference: &reference,
        };
        for at in 0..index.columns.len() {
            put_column(save, at, &lasting, cells)?;
        }
        Ok(comparison.finish())
    }

    /// The written form of the path that has this key. `path` is called only the first time.
    fn path_text(&mut self, key: PathKey, path: impl FnOnce() -> Path) -> &str {
        self.path_texts
            .entry(key)
            .or_insert_with(|| path().to_string())
    }

    /// Puts a cell for each use of a prefab. Returns their numbers, in the save's order.
    fn put_instances(&mut self, save: &Archive<'_>, cells: &mut Comparison<'_>) -> Vec<u64> {
        let mut taken = AHashSet::new();
        let instances = save.index().instances.iter().map(|instance| {
            let path = save
                .shared_path(instance.path.to_native())
                .expect("`open` checked it");
            // If the path's number is taken, as by another instance with the same path, the next free one serves.
            let number = (cell_number(path)..)
                .find(|number| taken.insert(*number))
                .expect("there are more numbers than instances");
            cells.put(stream::INSTANCES, number, |out| {
                put_number(out, instance.column.to_native());
                put_text(out, self.path_text(path.key(), || path.clone()));
            });
            number
        });
        instances.collect()
    }

    /// Puts a cell for each object, as `ObjectInfo::read` reads it. `instances` has the number of each instance's cell.
    fn put_objects(&mut self, save: &Archive<'_>, instances: &[u64], cells: &mut Comparison<'_>) {
        let index = save.index();
        let notes = &save.notes;
        for (object, (id, segment)) in index.ids.iter().zip(index.segments.iter()).enumerate() {
            let generation = index.handle(object) >> 32;
            let kind = index.kinds[object].to_native();
            let flags = flag_if_set(&notes.follows_prefab, object, object_flags::FOLLOWS_PREFAB)
                | flag_if_set(&notes.follows_level, object, object_flags::FOLLOWS_LEVEL);
            let instance = index
                .instance_of(object as u32)
                .map_or(0, |at| instances[at]);
            let path = match kind {
                Kind::Placed | Kind::Spawned => {
                    self.path_text(save.key(segment), || save.path(segment))
                }
                // The path of these is only their id.
                Kind::Anonymous | Kind::Root => "",
            };
            cells.put(stream::OBJECTS, id.to_native().into(), |out| {
                put_number(out, generation);
                out.push(kind as u8);
                out.push(flags);
                put_number(out, instance);
                put_text(out, path);
            });
        }
    }

    /// Puts a cell for each outsider. Returns their numbers, in the save's order.
    fn put_outsiders(&mut self, save: &Archive<'_>, cells: &mut Comparison<'_>) -> Vec<u32> {
        let mut written = AHashSet::new();
        let outsiders = save.index().outsiders.iter().map(|outsider| {
            let handle = outsider.handle.to_native();
            let path = save.shared_path(outsider.path.to_native());
            let next = self.outsiders.len() as u32;
            let number = *self
                .outsiders
                .entry((handle, path.map(Path::key)))
                .or_insert(next);
            // Equal outsiders share one cell.
            if written.insert(number) {
                let text = path.map_or("", |path| self.path_text(path.key(), || path.clone()));
                cells.put(stream::OUTSIDERS, number.into(), |out| {
                    out.extend(handle.to_le_bytes());
                    put_text(out, text);
                });
            }
            number
        });
        outsiders.collect()
    }
}

/// Puts the metadata, and the index's lists of updates and handles.
fn put_head(save: &Archive<'_>, cells: &mut Comparison<'_>) {
    let index = save.index();
    cells.put(stream::HEAD, head::METADATA, |out| {
        out.extend_from_slice(save.container().metadata())
    });
    for (number, list) in [
        (head::UPDATES, &index.updates),
        (head::FREE, &index.free),
        (head::UNSAVED, &index.unsaved),
    ] {
        cells.put(stream::HEAD, number, |out| {
            for word in list.iter() {
                out.extend(word.to_native().to_le_bytes());
            }
        });
    }
}

/// Puts the sections that are kept as they are: the game's own, unknown ones, and the run that a frame belongs to.
fn put_other_sections(save: &Archive<'_>, cells: &mut Comparison<'_>) {
    for (name, section) in save.container().sections() {
        // The index and the columns are rebuilt from their cells, and the library's other sections are dropped.
        if index::is_library_section(name) && name != run::BEFORE_FRAME {
            continue;
        }
        cells.put(stream::SECTIONS, xxh3_64(name.as_bytes()), |out| {
            put_text(out, name);
            out.extend_from_slice(section.bytes());
        });
    }
}

/// Puts two cells for each table: its components, and the ids of its objects.
fn put_tables(save: &Archive<'_>, cells: &mut Comparison<'_>) {
    // The objects are in the order of their tables.
    let mut ids = save.index().ids.iter();
    for (at, table) in save.index().tables.iter().enumerate() {
        cells.put(stream::TABLES, at as u64, |out| {
            out.push(bit(&save.notes.assigned, at).into());
            put_number(out, table.undeclared.to_native());
            put_number(out, table.columns.len() as u64);
            for column in table.columns.iter() {
                put_number(out, column.to_native());
            }
            put_number(out, table.unsaved.len() as u64);
            for name in table.unsaved.iter() {
                put_text(out, name);
            }
        });
        cells.put(stream::ROWS, at as u64, |out| {
            for id in ids.by_ref().take(table.len.to_native() as usize) {
                out.extend(id.to_native().to_le_bytes());
            }
        });
    }
}

/// Puts one cell for all sibling counters of each parent.
fn put_counters(save: &Archive<'_>, cells: &mut Comparison<'_>) {
    let index = save.index();
    let mut counters: Vec<_> = index.counters.iter().collect();
    // The sort is stable, so each parent's counters keep their order.
    counters.sort_by_key(|counter| counter.object);
    for of_parent in counters.chunk_by(|a, b| a.object == b.object) {
        let id = index.ids[of_parent[0].object.to_native() as usize].to_native();
        cells.put(stream::COUNTERS, id.into(), |out| {
            put_number(out, of_parent.len() as u64);
            for counter in of_parent {
                let label = save.label(counter.label.to_native());
                out.push(label.generated.into());
                put_text(out, &label.text);
                put_number(out, counter.next.to_native());
            }
        });
    }
}

/// Puts a cell for each placed object that is gone.
fn put_destroyed(save: &Archive<'_>, cells: &mut Comparison<'_>) {
    for destroyed in save.index().destroyed.iter() {
        let Some(path) = save.shared_path(destroyed.path.to_native()) else {
            continue;
        };
        cells.put(stream::DESTROYED, cell_number(path), |out| {
            put_text(out, &path.to_string());
            for text in [&destroyed.key, &destroyed.prefab] {
                out.push(text.is_some().into());
                put_text(out, text.as_deref().unwrap_or_default());
            }
        });
    }
}

/// Puts the directory entry of the column at this position, without its rows. Returns whether it is as it was.
fn put_column_entry(
    save: &Archive<'_>,
    at: usize,
    cells: &mut Comparison<'_>,
) -> FormatResult<bool> {
    let Column {
        entry, encoding, ..
    } = save.column(at);
    let mut without_rows = index::Column::new(
        entry.role.to_native(),
        &entry.name,
        entry.version.to_native(),
        encoding.clone(),
        0,
    );
    without_rows.fingerprint = entry.fingerprint.as_ref().map(|hash| hash.to_native());
    let level_hash = save.notes.level_hashes.get(at).copied();
    let bytes =
        rkyv::to_bytes::<rancor::Failure>(&(without_rows, level_hash)).map_err(|_| malformed())?;
    Ok(cells.put(stream::COLUMNS, at as u64, |out| {
        out.extend_from_slice(&bytes)
    }))
}

/// Puts the column at this position: its entry, a cell for each row, and one for each object that has lost the
/// component.
fn put_column(
    save: &Archive<'_>,
    at: usize,
    lasting: &LastingNumbers<'_>,
    cells: &mut Comparison<'_>,
) -> FormatResult<()> {
    let has_same_shapes = put_column_entry(save, at, cells)?;
    let column = save.column(at);
    let entry = column.entry;
    let values = stream::VALUES + at as u32;
    let ids = &save.index().ids;
    let id = |object: u32| u64::from(ids[object as usize].to_native());
    // The number of each row's cell.
    let mut numbers: Vec<u64> = match entry.role.to_native() {
        Role::Component => entry.owners().map(id).collect(),
        Role::Prefab => save
            .instances(at)
            .iter()
            .map(|instance| lasting.instances[*instance as usize])
            .collect(),
        Role::Resource | Role::Provider => (0..entry.rows.to_native().into()).collect(),
    };

    let has_references = column.encoding.shapes().has_references();
    // In place of each reference's handle, this decoder gives its lasting number.
    let mut decoder = Decoder::new(column.encoding, column.section.bytes(), lasting.reference);
    for (row, &number) in numbers.iter().enumerate() {
        let old = cells.old.get(values, number);
        cells.bytes.clear();
        cells.bytes.push(
            flag_if_set(&entry.untouched, row, row_flags::UNTOUCHED)
                | flag_if_set(&entry.added, row, row_flags::ADDED),
        );
        if has_references {
            let (row, targets) = decoder.opaque_row().map_err(unreadable(column))?;
            row.write(
                &mut cells.bytes,
                targets.into_iter().map(|target| target as u32),
                column.encoding.is_raw(),
            );
        } else {
            // A row that equals the old one need not be decoded to find its end. Old bytes count only under the same
            // shapes.
            let likely = old.and_then(|old| old.get(1..)).filter(|_| has_same_shapes);
            cells
                .bytes
                .extend_from_slice(decoder.row_bytes(likely).map_err(unreadable(column))?);
        }
        cells.finish_cell(values, number, old);
    }

    if !entry.removed.is_empty() {
        numbers.sort_unstable();
    }
    for object in entry.removed.iter() {
        let id = id(object.to_native());
        // An object that is listed as removed and has a row as well keeps the row.
        if numbers.binary_search(&id).is_err() {
            cells.put(values, id, |out| out.push(row_flags::REMOVED));
        }
    }
    Ok(())
}
