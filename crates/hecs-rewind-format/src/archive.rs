use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use ahash::AHashMap;
use rkyv::rancor;

use crate::container::{Container, Section};
use crate::error::ensure;
use crate::index::{
    self, ArchivedColumn, ArchivedIndex, ArchivedSegment, Encoding, Kind, NO_PATH, Notes, Role,
};
use crate::limits::within;
use crate::validate::Ids;
use crate::values::StoredRows;
use crate::{FormatError, Label, Limits, Metadata, Path, PathKey, SaveKind, validate};

/// A checked save, read in place.
pub struct Archive<'a> {
    checked: Checked<'a>,
    /// What a menu shows.
    pub metadata: Metadata,
    /// The limits that it was opened with.
    pub limits: Limits,
    /// What version 2 adds to the index.
    pub notes: Notes,
    encodings: Vec<Encoding>,
    by_section: AHashMap<String, usize>,
    paths: OnceLock<Paths>,
    searched: AtomicBool,
    by_path: OnceLock<AHashMap<PathKey, u32>>,
    rows: OnceLock<Vec<Rows>>,
}

type IndexRef<'a> = &'a ArchivedIndex;

// The index lies in the caller's bytes, or in the container's copy if those are misaligned.
self_cell::self_cell!(
    struct Checked<'a> {
        owner: Container<'a>,
        #[covariant]
        dependent: IndexRef,
    }
);

struct Paths {
    labels: Vec<(Label, u128)>,
    shared: Vec<Path>,
}

/// What spares a reader of one row or column a search through all.
struct Rows {
    /// The first row of each run of objects.
    starts: Vec<u32>,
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

fn access<'a>(container: &'a Container<'_>) -> Result<&'a ArchivedIndex, FormatError> {
    let section = container
        .section(index::SECTION)
        .ok_or_else(|| FormatError::invalid("it has no index"))?;
    rkyv::access::<ArchivedIndex, rancor::Failure>(section.aligned(8))
        .map_err(|_| FormatError::invalid("its object table is malformed"))
}

impl<'a> Archive<'a> {
    /// Checks every byte against its checksum, and the index against the format's rules.
    ///
    /// # Errors
    /// Any [`FormatError`].
    pub fn open(bytes: impl Into<Cow<'a, [u8]>>, limits: &Limits) -> Result<Self, FormatError> {
        Self::new(Container::open(bytes, limits)?, limits, Ids::All)
    }

    /// Opens a frame of a replay.
    ///
    /// # Errors
    /// As for [`open`](Self::open), and if it has a compressed section.
    pub fn open_nested(bytes: &'a [u8], limits: &Limits) -> Result<Self, FormatError> {
        let container = Container::open_as(bytes.into(), limits, true)?;
        Self::new(container, limits, Ids::All)
    }

    /// Opens a level or a traveller of a run. It lists only its own ids, so nothing may be allocated by their values.
    ///
    /// # Errors
    /// As for [`open_nested`](Self::open_nested).
    pub fn open_part(
        bytes: impl Into<Cow<'a, [u8]>>,
        limits: &Limits,
    ) -> Result<Self, FormatError> {
        let container = Container::open_as(bytes.into(), limits, true)?;
        Self::new(container, limits, Ids::Some)
    }

    fn new(container: Container<'a>, limits: &Limits, ids: Ids) -> Result<Self, FormatError> {
        let checked = Checked::try_new(container, |container| access(container))?;
        let (container, index) = (checked.borrow_owner(), *checked.borrow_dependent());
        let metadata = Metadata::from_bytes(container.metadata(), limits)?;
        within(
            "objects",
            (index.ids.len() + index.free.len() + index.unsaved.len()) as u64,
            limits.objects,
        )?;
        validate::index(index, limits, ids)?;
        let notes = container.notes(index::NOTES)?;
        let mut encodings = Vec::new();
        let mut by_section = AHashMap::default();
        for column in index.columns.iter() {
            let name = column.role.to_native().section(&column.name);
            let missing =
                || FormatError::invalid(format!("section `{name}` is missing or too short"));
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
        let (paths, searched, by_path, rows) = Default::default();
        Ok(Self {
            checked,
            metadata,
            limits: *limits,
            notes,
            encodings,
            by_section,
            paths,
            searched,
            by_path,
            rows,
        })
    }

    /// Checks and copies an index by itself, with no regard to the sections that it names.
    pub(crate) fn check_index(
        bytes: &[u8],
        limits: &Limits,
        is_part: bool,
    ) -> Result<index::Index, FormatError> {
        let (bytes, malformed) = (crate::metadata::aligned(bytes), |_| {
            FormatError::invalid("its object table is malformed")
        });
        let index = rkyv::access::<ArchivedIndex, rancor::Failure>(&bytes).map_err(malformed)?;
        validate::index(index, limits, if is_part { Ids::Some } else { Ids::All })?;
        let index: index::Index = rkyv::deserialize(index).map_err(malformed)?;
        index
            .columns
            .iter()
            .try_for_each(|column| column.encoding.check(limits))?;
        Ok(index)
    }

    /// What kind of file it is. The sections say so where the header does not.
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
                true if has(crate::run::PREFIX) => SaveKind::Run,
                true if has(crate::replay::PREFIX) => SaveKind::Replay,
                true => SaveKind::World,
            })
    }

    /// The outer layer of the file.
    pub fn container(&self) -> &Container<'a> {
        self.checked.borrow_owner()
    }

    /// The objects, paths and column directory.
    #[inline]
    pub fn index(&self) -> &ArchivedIndex {
        self.checked.borrow_dependent()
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

    fn rows(&self, column: usize) -> &Rows {
        &self.rows.get_or_init(|| {
            let index = self.index();
            let starts = |column: &ArchivedColumn| {
                let lens = column.objects.iter().map(|run| run.len.to_native());
                lens.scan(0, |end, len| Some(std::mem::replace(end, *end + len)))
                    .collect()
            };
            let mut rows: Vec<Rows> = index
                .columns
                .iter()
                .map(|column| Rows {
                    starts: starts(column),
                    instances: Vec::new(),
                })
                .collect();
            (0..)
                .zip(index.instances.iter())
                .for_each(|(at, it)| rows[it.column.to_native() as usize].instances.push(at));
            rows
        })[column]
    }

    /// The row that an object has in a column.
    pub fn row_of(&self, column: usize, object: u32) -> Option<usize> {
        let runs = &self.index().columns[column].objects;
        let run = runs
            .partition_point(|run| run.start <= object)
            .checked_sub(1)?;
        let offset = object - runs[run].start.to_native();
        (offset < runs[run].len.to_native())
            .then(|| (self.rows(column).starts[run] + offset) as usize)
    }

    /// For each row of a prefab's column, its position in [`Index::instances`](index::Index::instances).
    pub fn instances(&self, column: usize) -> &[u32] {
        &self.rows(column).instances
    }

    #[inline]
    fn paths(&self) -> &Paths {
        self.paths.get_or_init(|| {
            let index = self.index();
            let labels = index.labels.iter().map(|label| {
                let hash = PathKey::of_label(label.generated, &label.text);
                (
                    Label {
                        generated: label.generated,
                        text: label.text.as_str().into(),
                    },
                    hash,
                )
            });
            let mut paths = Paths {
                labels: labels.collect(),
                shared: Vec::with_capacity(index.paths.len()),
            };
            for segment in index.paths.iter() {
                paths.shared.push(paths.extend(segment));
            }
            paths
        })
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
        self.paths().extend(segment)
    }

    /// The path of a stored reference's target, if it has one.
    pub fn target_path(&self, reference: u32) -> Option<Path> {
        let index = self.index();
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
        let objects = (0..).zip(index.segments.iter().zip(index.kinds.iter()));
        let mut objects = objects
            .filter(|(_, (_, kind))| **kind != Kind::Root)
            .map(|(at, (segment, _))| (at, segment));
        // One search is quickest as a scan. A second suggests many, which would make scanning quadratic.
        if !self.searched.swap(true, Ordering::Relaxed) {
            let found = objects.find(|(_, segment)| {
                segment.number == path.number() && self.key(segment) == path.key()
            });
            return found.map(|(at, _)| at);
        }
        let by_path = self.by_path.get_or_init(|| {
            let mut by_path = AHashMap::with_capacity(index.segments.len());
            objects.for_each(|(at, segment)| _ = by_path.entry(self.key(segment)).or_insert(at));
            by_path
        });
        by_path.get(&path.key()).copied()
    }
}

impl Paths {
    #[inline]
    fn shared(&self, at: u32) -> Option<&Path> {
        (at != NO_PATH).then(|| &self.shared[at as usize])
    }

    #[inline]
    fn extend(&self, segment: &ArchivedSegment) -> Path {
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
}
