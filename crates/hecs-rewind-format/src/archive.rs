//! Opens a save: checks all of it once, and then answers questions about its objects and columns in place.
//!
//! It joins `container`, `metadata`, `index`, `validate` and `values`. It decodes no values and does no I/O. The only
//! code of the game's that it runs is a type's `Serialize`, when [`Column::as_slice`] tests that type's layout.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use ahash::AHashMap;
use bytemuck::Pod;
use rkyv::rancor;
use serde::Serialize;

use crate::container::{Container, Layer, Section};
use crate::error::ensure;
use crate::index::{
    self, ArchivedColumn, ArchivedIndex, ArchivedSegment, Encoding, IndexNotes, Kind, NO_PATH, Role,
};
use crate::limits::within;
use crate::metadata::aligned;
use crate::validate::{self, ListedIds};
use crate::values::{StoredRows, raw_encoding};
use crate::{FormatError, Label, Limits, Metadata, Path, PathKey, SaveKind, section_names};

/// A checked save, read in place.
pub struct Archive<'a> {
    indexed: IndexedContainer<'a>,
    /// What a menu shows.
    pub metadata: Metadata,
    /// The limits that it was opened with.
    pub limits: Limits,
    /// What version 2 adds to the index.
    pub notes: IndexNotes,
    /// Each column's encoding, unarchived and checked.
    encodings: Vec<Encoding>,
    /// Each column's position in the index, by the name of its section.
    by_section: AHashMap<String, usize>,
    // The fields below are filled on first use, since many readers need none of them.
    paths: OnceLock<PathTable>,
    /// Whether [`find`](Self::find) has been called before.
    has_searched: AtomicBool,
    /// Each object, by the key of its path.
    by_path: OnceLock<AHashMap<PathKey, u32>>,
    /// One for each column.
    row_lookups: OnceLock<Vec<RowLookup>>,
}

/// `self_cell!` wants the borrowing type as a name with one lifetime.
type IndexRef<'a> = &'a ArchivedIndex;

// A container together with the index that rkyv has checked in it. The index lies in the caller's bytes, or in the
// container's own copy if those are misaligned or compressed. So it has to borrow from the container.
self_cell::self_cell!(
    struct IndexedContainer<'a> {
        owner: Container<'a>,
        #[covariant]
        dependent: IndexRef,
    }
);

/// The index's labels and numbered paths, as the types that a [`Path`] is built from.
struct PathTable {
    /// Each label with its [`PathKey::of_label`], so that no text is hashed twice.
    labels: Vec<(Label, u128)>,
    /// One for each entry of the index's `paths`.
    shared: Vec<Path>,
}

/// Tables for one column, which spare the reader of one row a search through all rows.
struct RowLookup {
    /// The first row of each range of objects.
    range_starts: Vec<u32>,
    /// In a prefab's column: for each row, its position among the index's instances.
    instances: Vec<u32>,
}

/// One column of an [`Archive`].
#[derive(Clone, Copy)]
pub struct Column<'a> {
    /// Its directory entry.
    pub entry: &'a ArchivedColumn,
    /// How its values are stored.
    pub encoding: &'a Encoding,
    /// The section that holds its values.
    pub section: Section<'a>,
    index: &'a ArchivedIndex,
}

/// Finds the index in a container, and has rkyv check its structure.
fn access_index<'a>(container: &'a Container<'_>) -> Result<&'a ArchivedIndex, FormatError> {
    let section = container
        .section(index::SECTION)
        .ok_or_else(|| FormatError::invalid("it has no index"))?;
    rkyv::access(section.aligned(8)).map_err(malformed_index)
}

/// The error for an index that rkyv refuses.
fn malformed_index(_: rancor::Failure) -> FormatError {
    FormatError::invalid("its object table is malformed")
}

/// Checks that each column has a section of its own and sound shapes. Returns an [`Archive`]'s `encodings` and
/// `by_section`.
fn check_columns(
    container: &Container<'_>,
    index: &ArchivedIndex,
    limits: &Limits,
) -> Result<(Vec<Encoding>, AHashMap<String, usize>), FormatError> {
    let mut encodings = Vec::new();
    let mut by_section = AHashMap::default();
    for column in index.columns.iter() {
        let name = column.role.to_native().section(&column.name);
        let missing = || FormatError::invalid(format!("section `{name}` is missing or too short"));
        // Every value takes a byte or more, so the row count cannot ask for more memory than the file warrants.
        let rows = column.rows.to_native() as usize;
        container
            .section(&name)
            .filter(|section| section.bytes().len() >= rows)
            .ok_or_else(missing)?;
        ensure(
            by_section.insert(name, encodings.len()).is_none(),
            "two columns have one name",
        )?;
        let encoding = rkyv::deserialize::<Encoding, rancor::Failure>(&column.encoding)
            .map_err(|_| FormatError::invalid("a column's shapes are malformed"))?;
        encoding.check(limits)?;
        encodings.push(encoding);
    }
    Ok((encodings, by_section))
}

impl<'a> Archive<'a> {
    /// Checks every byte against its checksum, and the index against the format's rules.
    ///
    /// # Errors
    /// Any [`FormatError`].
    pub fn open(bytes: impl Into<Cow<'a, [u8]>>, limits: &Limits) -> Result<Self, FormatError> {
        Self::new(
            Container::open(bytes, limits)?,
            limits,
            ListedIds::WholeWorld,
        )
    }

    /// Opens a frame of a replay.
    ///
    /// # Errors
    /// As for [`open`](Self::open), and if it has a compressed section.
    pub fn open_nested(bytes: &'a [u8], limits: &Limits) -> Result<Self, FormatError> {
        let container = Container::open_as(bytes.into(), limits, Layer::Nested)?;
        Self::new(container, limits, ListedIds::WholeWorld)
    }

    /// Opens a level or a traveller of a run. It lists only its own ids, so nothing may be allocated by their values.
    ///
    /// # Errors
    /// As for [`open_nested`](Self::open_nested).
    pub fn open_part(
        bytes: impl Into<Cow<'a, [u8]>>,
        limits: &Limits,
    ) -> Result<Self, FormatError> {
        let container = Container::open_as(bytes.into(), limits, Layer::Nested)?;
        Self::new(container, limits, ListedIds::OwnObjects)
    }

    /// Checks the content of a container, whose checksums have already been checked.
    fn new(
        container: Container<'a>,
        limits: &Limits,
        listed: ListedIds,
    ) -> Result<Self, FormatError> {
        let indexed = IndexedContainer::try_new(container, |container| access_index(container))?;
        let container = indexed.borrow_owner();
        let index = *indexed.borrow_dependent();
        let metadata = Metadata::from_bytes(container.metadata(), limits)?;
        // The limit comes first, since validating allocates for each id.
        let ids = index.ids.len() + index.free.len() + index.unsaved.len();
        within("objects", ids as u64, limits.objects)?;
        validate::check_index(index, limits, listed)?;
        let notes = container.notes(index::NOTES)?;
        let (encodings, by_section) = check_columns(container, index, limits)?;
        Ok(Self {
            indexed,
            metadata,
            limits: *limits,
            notes,
            encodings,
            by_section,
            paths: OnceLock::new(),
            has_searched: AtomicBool::new(false),
            by_path: OnceLock::new(),
            row_lookups: OnceLock::new(),
        })
    }

    /// Checks and copies an index by itself, for a salvage. The sections that it names need not exist.
    pub(crate) fn read_index(
        bytes: &[u8],
        limits: &Limits,
        listed: ListedIds,
    ) -> Result<index::Index, FormatError> {
        let bytes = aligned(bytes);
        let index: &ArchivedIndex = rkyv::access(&bytes).map_err(malformed_index)?;
        validate::check_index(index, limits, listed)?;
        let index: index::Index = rkyv::deserialize(index).map_err(malformed_index)?;
        for column in &index.columns {
            column.encoding.check(limits)?;
        }
        Ok(index)
    }

    /// What kind of file it is. If the metadata does not say, as in version 1, its sections show it.
    pub fn kind(&self) -> SaveKind {
        let has = |prefix| {
            self.container()
                .sections()
                .any(|(name, _)| name.starts_with(prefix))
        };
        self.metadata
            .extras
            .kind
            .unwrap_or_else(|| match self.metadata.has_world {
                false => SaveKind::Providers,
                true if has(section_names::RUN_PREFIX) => SaveKind::Run,
                true if has(section_names::REPLAY_PREFIX) => SaveKind::Replay,
                true => SaveKind::World,
            })
    }

    /// The outer layer of the file.
    pub fn container(&self) -> &Container<'a> {
        self.indexed.borrow_owner()
    }

    /// The objects, paths and column directory.
    #[inline]
    pub fn index(&self) -> &ArchivedIndex {
        self.indexed.borrow_dependent()
    }

    /// The position of a column in the index's directory.
    pub fn find_column(&self, role: Role, name: &str) -> Option<usize> {
        self.by_section.get(&role.section(name)).copied()
    }

    /// The column at a position in the index's directory.
    pub fn column(&self, at: usize) -> Column<'_> {
        let index = self.index();
        let entry = &index.columns[at];
        let section = self
            .container()
            .section(&entry.role.to_native().section(&entry.name));
        Column {
            entry,
            encoding: &self.encodings[at],
            section: section.expect("`open` found it"),
            index,
        }
    }

    /// The first call builds the lookups of all columns, since one pass over the instances serves them all.
    fn row_lookup(&self, column: usize) -> &RowLookup {
        let lookups = self.row_lookups.get_or_init(|| {
            let index = self.index();
            let mut lookups: Vec<RowLookup> = index.columns.iter().map(RowLookup::new).collect();
            for (at, instance) in (0..).zip(index.instances.iter()) {
                lookups[instance.column.to_native() as usize]
                    .instances
                    .push(at);
            }
            lookups
        });
        &lookups[column]
    }

    /// The row that an object has in a column.
    pub fn row_of(&self, column: usize, object: u32) -> Option<usize> {
        let ranges = &self.index().columns[column].objects;
        // Only the last range that starts at or before the object can hold it.
        let at = ranges
            .partition_point(|range| range.start <= object)
            .checked_sub(1)?;
        let offset = object - ranges[at].start.to_native();
        (offset < ranges[at].len.to_native())
            .then(|| (self.row_lookup(column).range_starts[at] + offset) as usize)
    }

    /// For each row of a prefab's column, its position in [`Index::instances`](index::Index::instances).
    pub fn instances(&self, column: usize) -> &[u32] {
        &self.row_lookup(column).instances
    }

    /// The table of labels and paths, which the first call builds.
    #[inline]
    fn paths(&self) -> &PathTable {
        self.paths.get_or_init(|| PathTable::new(self.index()))
    }

    /// An entry of [`Index::labels`](index::Index::labels).
    pub fn label(&self, at: u32) -> &Label {
        &self.paths().labels[at as usize].0
    }

    /// An entry of [`Index::paths`](index::Index::paths), or nothing for [`NO_PATH`].
    pub fn shared_path(&self, at: u32) -> Option<&Path> {
        self.paths().shared(at)
    }

    /// The path that ends in a segment of this archive.
    #[inline]
    pub fn path(&self, segment: &ArchivedSegment) -> Path {
        self.paths().path(segment)
    }

    /// The path of a stored reference's target, if it has one.
    pub fn target_path(&self, reference: u32) -> Option<Path> {
        let index = self.index();
        // References number the objects first, and then the outsiders.
        match (reference as usize).checked_sub(index.ids.len()) {
            None => Some(self.path(&index.segments[reference as usize])),
            Some(outsider) => self
                .shared_path(index.outsiders.get(outsider)?.path.to_native())
                .cloned(),
        }
    }

    /// The key of [`Archive::path`], found without allocating.
    pub fn key(&self, segment: &ArchivedSegment) -> PathKey {
        let paths = self.paths();
        let parent = paths.shared(segment.parent.to_native()).map(Path::key);
        PathKey::new(
            parent,
            paths.labels[segment.label.to_native() as usize].1,
            segment.number.to_native(),
        )
    }

    /// Whether [`Archive::path`] would give `path`, found without hashing.
    #[inline]
    pub fn is_path(&self, segment: &ArchivedSegment, path: &Path) -> bool {
        let paths = self.paths();
        segment.number == path.number()
            && paths.shared(segment.parent.to_native()) == path.parent()
            && paths.labels[segment.label.to_native() as usize].0 == *path.label()
    }

    /// The object that has this path.
    pub fn find(&self, path: &Path) -> Option<u32> {
        let index = self.index();
        // The root is the library's own, and is never found by its path.
        let objects = (0..).zip(index.segments.iter().zip(index.kinds.iter()));
        let mut objects = objects
            .filter(|(_, (_, kind))| **kind != Kind::Root)
            .map(|(at, (segment, _))| (at, segment));
        // One search is quickest as a scan. A second suggests many, which would make scanning quadratic.
        if !self.has_searched.swap(true, Ordering::Relaxed) {
            let found = objects.find(|(_, segment)| {
                // Comparing the number first spares hashing most segments.
                segment.number == path.number() && self.key(segment) == path.key()
            });
            return found.map(|(at, _)| at);
        }
        let by_path = self.by_path.get_or_init(|| {
            let mut by_path = AHashMap::with_capacity(index.segments.len());
            // If two objects have one path the first wins, as it does in the scan.
            for (at, segment) in objects {
                by_path.entry(self.key(segment)).or_insert(at);
            }
            by_path
        });
        by_path.get(&path.key()).copied()
    }
}

impl RowLookup {
    /// The lookup of one column, with no instances yet.
    fn new(column: &ArchivedColumn) -> Self {
        let lens = column.objects.iter().map(|range| range.len.to_native());
        let starts = lens.scan(0, |end, len| Some(std::mem::replace(end, *end + len)));
        Self {
            range_starts: starts.collect(),
            instances: Vec::new(),
        }
    }
}

impl PathTable {
    fn new(index: &ArchivedIndex) -> Self {
        let labels = index.labels.iter().map(|stored| {
            let label = Label {
                generated: stored.generated,
                text: stored.text.as_str().into(),
            };
            (label, PathKey::of_label(stored.generated, &stored.text))
        });
        let mut table = Self {
            labels: labels.collect(),
            shared: Vec::with_capacity(index.paths.len()),
        };
        // A parent comes before its children, so it is in the table by the time that they need it.
        for segment in index.paths.iter() {
            table.shared.push(table.path(segment));
        }
        table
    }

    /// The path that has this number, or nothing for [`NO_PATH`].
    #[inline]
    fn shared(&self, at: u32) -> Option<&Path> {
        (at != NO_PATH).then(|| &self.shared[at as usize])
    }

    /// The path that ends in `segment`.
    #[inline]
    fn path(&self, segment: &ArchivedSegment) -> Path {
        let (label, hash) = &self.labels[segment.label.to_native() as usize];
        let parent = self.shared(segment.parent.to_native());
        Path::from_hashed_parts(parent, label, *hash, segment.number.to_native())
    }
}

impl<'a> Column<'a> {
    /// Its values.
    pub fn stored(&self) -> StoredRows<'a> {
        let rows = self.entry.rows.to_native() as usize;
        StoredRows {
            encoding: self.encoding,
            bytes: self.section.bytes(),
            rows,
            index: self.index,
        }
    }

    /// The values in place, if they were stored raw with `T`'s layout.
    pub fn as_slice<T: Pod + Serialize>(&self) -> Option<&'a [T]> {
        let encoding = raw_encoding(bytemuck::pod_read_unaligned::<T>)?;
        if !self.stored().is_array_of(&encoding, size_of::<T>()) {
            return None;
        }
        bytemuck::try_cast_slice(self.section.aligned(align_of::<T>())).ok()
    }
}
