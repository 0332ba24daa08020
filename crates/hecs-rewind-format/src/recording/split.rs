//! Takes a save apart into cells, and finds those that differ from the frame before.

use ahash::AHashMap;
use rkyv::rancor;
use xxhash_rust::xxh3::xxh3_64;

use super::bytes::{put_number, put_text};
use super::cells::{Cells, Key, stream};
use super::patch::Changes;
use super::state::{head, marks};
use super::{Done, malformed};
use crate::index::{self, Kind, Role, bit};
use crate::values::{Decoder, ValueError};
use crate::{Archive, Column, FormatError, Path, PathKey};

/// What is remembered from frame to frame besides the cells.
#[derive(Default)]
pub struct Splitter {
    /// The number of each target of references that is no object, by its handle and path.
    outsiders: AHashMap<(u64, Option<PathKey>), u32>,
    /// Writing a path out takes far longer than finding its key.
    texts: AHashMap<PathKey, String>,
}

/// Compares the cells of one frame with the old ones, as they are made.
struct Comparison<'a> {
    old: &'a Cells,
    changes: Changes,
    /// By stream: the numbers of its old cells that are still there.
    remaining: Vec<Vec<u64>>,
    /// The cell that is being made.
    bytes: Vec<u8>,
}

impl Comparison<'_> {
    /// Returns whether the cell is as it was.
    #[inline]
    fn put(&mut self, key: Key, write: impl FnOnce(&mut Vec<u8>)) -> bool {
        self.bytes.clear();
        write(&mut self.bytes);
        self.finish_cell(key, self.old.get(key))
    }

    #[inline]
    fn finish_cell(&mut self, key: Key, old: Option<&[u8]>) -> bool {
        if old.is_some() {
            self.remaining[key.0 as usize].push(key.1);
        }
        let is_same = old == Some(&self.bytes);
        self.changes
            .extend((!is_same).then(|| (key, Some(self.bytes.clone()))));
        is_same
    }

    fn finish(mut self) -> Changes {
        for (stream, mut remaining) in self.old.streams().zip(self.remaining) {
            if self
                .old
                .stream(stream)
                .is_some_and(|it| it.cells.len() != remaining.len())
            {
                remaining.sort_unstable();
                let gone = self
                    .old
                    .of(stream)
                    .filter(|(number, _)| remaining.binary_search(number).is_err());
                self.changes
                    .extend(gone.map(|(number, _)| ((stream, number), None)));
            }
        }
        self.changes.sort_unstable_by_key(|it| it.0);
        self.changes.dedup_by_key(|it| it.0);
        self.changes
    }
}

/// A key for a cell that stands for a path. It is never 0.
fn number_of(path: &Path) -> u64 {
    xxh3_64(&path.key().to_bytes()).max(1)
}

fn unreadable(column: Column<'_>) -> impl Fn(ValueError) -> FormatError {
    move |error| FormatError::invalid(format!("`{}` cannot be read: {error}", column.entry.name))
}

impl Splitter {
    /// How the cells of `save` differ from `old`.
    pub fn split(&mut self, save: &Archive<'_>, old: &Cells) -> Done<Changes> {
        let index = save.index();
        if index.columns.len() >= (stream::END - stream::VALUES) as usize {
            return Err(FormatError::bad_recording("a frame has too many types"));
        }
        let mut comparison = Comparison {
            old,
            changes: Changes::new(),
            remaining: vec![Vec::new(); old.streams().len()],
            bytes: Vec::new(),
        };
        let cells = &mut comparison;
        put_head(save, cells);
        put_tables(save, cells);
        put_records(save, cells);
        let instances = self.put_instances(save, cells);
        self.put_objects(save, &instances, cells);
        let outsiders = self.put_outsiders(save, cells);
        // Objects are numbered by their order, which changes. Ids do not.
        let lasting = |number: u32| match (number as usize).checked_sub(index.ids.len()) {
            None => index.ids[number as usize]
                .to_native()
                .checked_mul(2)
                .map(u64::from),
            Some(outsider) => outsiders.get(outsider).map(|it| 2 * u64::from(*it) + 1),
        };
        for at in 0..index.columns.len() {
            let is_as_before = put_column(save, at, cells)?;
            put_values(save, (at, is_as_before), &instances, &lasting, cells)?;
        }
        Ok(comparison.finish())
    }

    fn text(&mut self, key: PathKey, path: impl FnOnce() -> Path) -> &str {
        self.texts.entry(key).or_insert_with(|| path().to_string())
    }

    /// Returns the key of each.
    fn put_instances(&mut self, save: &Archive<'_>, cells: &mut Comparison<'_>) -> Vec<u64> {
        let mut taken = ahash::AHashSet::new();
        let instances = save.index().instances.iter().map(|instance| {
            let path = save
                .shared_path(instance.path.to_native())
                .expect("`open` checked it");
            let number = (number_of(path)..)
                .find(|it| taken.insert(*it))
                .expect("there are more numbers than instances");
            cells.put((stream::INSTANCES, number), |out| {
                put_number(out, instance.column.to_native());
                put_text(out, self.text(path.key(), || path.clone()));
            });
            number
        });
        instances.collect()
    }

    fn put_objects(&mut self, save: &Archive<'_>, instances: &[u64], cells: &mut Comparison<'_>) {
        let index = save.index();
        for (object, (id, segment)) in index.ids.iter().zip(index.segments.iter()).enumerate() {
            let kind = index.kinds[object].to_native();
            cells.put((stream::OBJECTS, id.to_native().into()), |out| {
                put_number(out, index.handle(object) >> 32);
                out.push(kind as u8);
                out.push(
                    u8::from(bit(&save.notes.follows_prefab, object))
                        | u8::from(bit(&save.notes.follows_level, object)) << 1,
                );
                put_number(
                    out,
                    index
                        .instance_of(object as u32)
                        .map_or(0, |at| instances[at]),
                );
                let has_path = matches!(kind, Kind::Placed | Kind::Spawned);
                put_text(
                    out,
                    if has_path {
                        self.text(save.key(segment), || save.path(segment))
                    } else {
                        ""
                    },
                );
            });
        }
    }

    /// Returns the number of each.
    fn put_outsiders(&mut self, save: &Archive<'_>, cells: &mut Comparison<'_>) -> Vec<u32> {
        let mut written = ahash::AHashSet::new();
        let outsiders = save.index().outsiders.iter().map(|outsider| {
            let (handle, path, next) = (
                outsider.handle.to_native(),
                save.shared_path(outsider.path.to_native()),
                self.outsiders.len() as u32,
            );
            let number = *self
                .outsiders
                .entry((handle, path.map(Path::key)))
                .or_insert(next);
            if written.insert(number) {
                cells.put((stream::OUTSIDERS, number.into()), |out| {
                    out.extend(handle.to_le_bytes());
                    put_text(
                        out,
                        path.map_or("", |path| self.text(path.key(), || path.clone())),
                    );
                });
            }
            number
        });
        outsiders.collect()
    }
}

fn put_head(save: &Archive<'_>, cells: &mut Comparison<'_>) {
    let index = save.index();
    cells.put((stream::HEAD, head::METADATA), |out| {
        out.extend_from_slice(save.container().metadata())
    });
    for (number, list) in [
        (head::UPDATES, &index.updates),
        (head::FREE, &index.free),
        (head::UNSAVED, &index.unsaved),
    ] {
        cells.put((stream::HEAD, number), |out| {
            list.iter()
                .for_each(|it| out.extend(it.to_native().to_le_bytes()))
        });
    }
    let is_rebuilt = |name: &str| {
        let folder = name.split('/').next().unwrap_or(name);
        ["world", "rkyv", "campaign", "replay"].contains(&folder)
            && name != crate::run::BEFORE_FRAME
            || Role::ALL.iter().any(|role| role.word() == folder)
    };
    for (name, section) in save
        .container()
        .sections()
        .filter(|(name, _)| !is_rebuilt(name))
    {
        cells.put((stream::SECTIONS, xxh3_64(name.as_bytes())), |out| {
            put_text(out, name);
            out.extend_from_slice(section.bytes());
        });
    }
}

fn put_tables(save: &Archive<'_>, cells: &mut Comparison<'_>) {
    let mut ids = save.index().ids.iter();
    for (at, table) in save.index().tables.iter().enumerate() {
        cells.put((stream::TABLES, at as u64), |out| {
            out.push(bit(&save.notes.assigned, at).into());
            put_number(out, table.undeclared.to_native());
            put_number(out, table.columns.len() as u64);
            table
                .columns
                .iter()
                .for_each(|it| put_number(out, it.to_native()));
            put_number(out, table.unsaved.len() as u64);
            table.unsaved.iter().for_each(|it| put_text(out, it));
        });
        let own = ids.by_ref().take(table.len.to_native() as usize);
        cells.put((stream::ROWS, at as u64), |out| {
            own.for_each(|id| out.extend(id.to_native().to_le_bytes()))
        });
    }
}

/// The counters of names, and the destroyed objects.
fn put_records(save: &Archive<'_>, cells: &mut Comparison<'_>) {
    let index = save.index();
    let mut counters: Vec<_> = index.counters.iter().collect();
    counters.sort_by_key(|it| it.object);
    for of_object in counters.chunk_by(|a, b| a.object == b.object) {
        cells.put(
            (
                stream::COUNTERS,
                index.ids[of_object[0].object.to_native() as usize]
                    .to_native()
                    .into(),
            ),
            |out| {
                put_number(out, of_object.len() as u64);
                for counter in of_object {
                    let label = save.label(counter.label.to_native());
                    out.push(label.generated.into());
                    put_text(out, &label.text);
                    put_number(out, counter.next.to_native());
                }
            },
        );
    }
    for (gone, path) in index
        .destroyed
        .iter()
        .filter_map(|it| Some((it, save.shared_path(it.path.to_native())?)))
    {
        cells.put((stream::DESTROYED, number_of(path)), |out| {
            put_text(out, &path.to_string());
            for text in [&gone.key, &gone.prefab] {
                out.push(text.is_some().into());
                put_text(out, text.as_deref().unwrap_or_default());
            }
        });
    }
}

/// Returns whether the column has the shapes that it had.
fn put_column(save: &Archive<'_>, at: usize, cells: &mut Comparison<'_>) -> Done<bool> {
    let Column {
        entry, encoding, ..
    } = save.column(at);
    let mut bare = index::Column::new(
        entry.role.to_native(),
        &entry.name,
        entry.version.to_native(),
        encoding.clone(),
        0,
    );
    bare.fingerprint = entry.fingerprint.as_ref().map(|it| it.to_native());
    let bytes =
        rkyv::to_bytes::<rancor::Failure>(&(bare, save.notes.level_hashes.get(at).copied()))
            .map_err(|_| malformed())?;
    Ok(cells.put((stream::COLUMNS, at as u64), |out| {
        out.extend_from_slice(&bytes)
    }))
}

fn put_values(
    save: &Archive<'_>,
    (at, is_as_before): (usize, bool),
    instances: &[u64],
    lasting: &dyn Fn(u32) -> Option<u64>,
    cells: &mut Comparison<'_>,
) -> Done<()> {
    let (column, ids, values) = (
        save.column(at),
        &save.index().ids,
        stream::VALUES + at as u32,
    );
    let id = |object: u32| u64::from(ids[object as usize].to_native());
    let mut numbers: Vec<u64> = match column.entry.role.to_native() {
        Role::Component => column.entry.owners().map(id).collect(),
        Role::Prefab => save
            .instances(at)
            .iter()
            .map(|it| instances[*it as usize])
            .collect(),
        Role::Resource | Role::Provider => (0..column.entry.rows.to_native().into()).collect(),
    };
    let (has_references, mut decoder) = (
        column.encoding.shapes().has_references(),
        Decoder::new(column.encoding, column.section.bytes(), lasting),
    );
    for (row, &number) in numbers.iter().enumerate() {
        let old = cells.old.get((values, number));
        let has = |bits: &[u8], mark: u8| if bit(bits, row) { mark } else { 0 };
        cells.bytes.clear();
        cells.bytes.push(
            has(&column.entry.untouched, marks::UNTOUCHED) | has(&column.entry.added, marks::ADDED),
        );
        if has_references {
            let (row, targets) = decoder.opaque_row().map_err(unreadable(column))?;
            row.write(
                &mut cells.bytes,
                targets.into_iter().map(|it| it as u32),
                column.encoding.is_raw(),
            );
        } else {
            let likely = old.and_then(|it| it.get(1..)).filter(|_| is_as_before);
            cells
                .bytes
                .extend_from_slice(decoder.row_bytes(likely).map_err(unreadable(column))?);
        }
        cells.finish_cell((values, number), old);
    }
    if !column.entry.removed.is_empty() {
        numbers.sort_unstable();
    }
    for lacking in column
        .entry
        .removed
        .iter()
        .map(|it| id(it.to_native()))
        .filter(|it| numbers.binary_search(it).is_err())
    {
        cells.put((values, lacking), |out| out.push(marks::REMOVED));
    }
    Ok(())
}
