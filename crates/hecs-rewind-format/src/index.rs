//! The `world` section: objects, paths, spawn metadata and the directory of columns, as one rkyv archive.
//!
//! A handle is stored as hecs' bits: the generation in the high half, the id in the low half. The order of the fields
//! and variants of these types is part of the file format. `validate` has the rules that tie them together.
//!
//! It uses `container` to write its sections and `values` for each column's [`Encoding`]. It runs none of the game's
//! code and does no I/O.

use rkyv::{Archive, Deserialize, Serialize, rancor};

use crate::container::Writer;
use crate::values::ValueError;
pub use crate::values::encoding::{ArchivedEncoding, Encoding, EncodingResolver};
use crate::{FormatError, Limits, section_names};

/// The name of the section that holds the [`Index`].
pub const SECTION: &str = section_names::INDEX;

/// The name of the section that holds the [`IndexNotes`].
pub const NOTES: &str = section_names::INDEX_NOTES;

/// What the names of a game's own raw sections start with.
pub const RAW_PREFIX: &str = "raw/";

/// Stands for "no path" where an index into [`Index::paths`] is expected.
pub const NO_PATH: u32 = u32::MAX;

/// Everything about a saved world except the values.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, Default)]
pub struct Index {
    /// Each object's id. Objects are in query order: table by table, row by row.
    pub ids: Vec<u32>,
    /// Each object's generation, or nothing if all are 1.
    pub generations: Vec<u32>,
    /// Each object's kind.
    pub kinds: Vec<Kind>,
    /// The last segment of each object's path.
    pub segments: Vec<Segment>,
    /// The world's freelist, in order.
    pub free: Vec<u64>,
    /// Handles of live entities that are not saved. With the objects and the freelist they use each id once, except in
    /// a part of a run.
    pub unsaved: Vec<u64>,
    /// The names that segments and counters use.
    pub labels: Vec<Label>,
    /// Paths that are referred to by number. A parent comes before its children.
    pub paths: Vec<Segment>,
    /// The placed objects that were destroyed.
    pub destroyed: Vec<Destroyed>,
    /// Targets of references that are not objects of this save.
    pub outsiders: Vec<Outsider>,
    /// The numbers that the next children will get.
    pub counters: Vec<Counter>,
    /// Each use of a prefab. The instances of one prefab are in the order of its column's rows.
    pub instances: Vec<Instance>,
    /// Which objects came from which instance, by ascending object.
    pub origins: Vec<Origin>,
    /// The world's archetypes, in order, the empty ones too.
    pub tables: Vec<Table>,
    /// The directory of columns.
    pub columns: Vec<Column>,
    /// The hashes of the game's renames, redirects and other updates that are already reflected here.
    pub updates: Vec<u64>,
}

/// What version 2 adds to the [`Index`]. A reader skips any position in it that is out of range.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, Default, PartialEq)]
pub struct IndexNotes {
    /// A bit for each spawned object whose columns' marks compare it with what its prefab built.
    pub follows_prefab: Vec<u8>,
    /// A bit for each spawned object whose marks compare it with what another level of its run built.
    pub follows_level: Vec<u8>,
    /// A bit for each table whose objects had been assigned to a level of a run, or to the run.
    pub assigned: Vec<u8>,
    /// For each of the first columns, a hash of the values that the level gave that component.
    pub level_hashes: Vec<u64>,
    /// The components that the game had and no object has, where they are not given empty columns.
    pub unused: Vec<String>,
}

impl IndexNotes {
    /// Adds the notes to a file, unless they are all empty.
    ///
    /// # Errors
    /// If they would take 2 GiB or more.
    pub fn write(&self, writer: &mut Writer<'_>) -> Result<(), ValueError> {
        if *self != Self::default() {
            let bytes = rkyv::to_bytes::<rancor::BoxedError>(self).map_err(ValueError::new)?;
            writer.section(NOTES, |out| out.extend_from_slice(&bytes));
        }
        Ok(())
    }
}

/// How an object came to be.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
#[rkyv(compare(PartialEq), derive(Clone, Copy))]
#[repr(u8)]
pub enum Kind {
    /// Spawned with no name or prefab. Its path was generated for this file.
    Anonymous,
    /// Spawned during play, with a path of its own.
    Spawned,
    /// Built by the level.
    Placed,
    /// The library's own entity, which owns the counters of top-level names.
    Root,
}

/// One step of a path.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug)]
pub struct Segment {
    /// An index into [`Index::paths`], or [`NO_PATH`].
    pub parent: u32,
    /// An index into [`Index::labels`].
    pub label: u32,
    /// The number among siblings of this label.
    pub number: u32,
}

/// A name in a path.
#[derive(Archive, Serialize, Deserialize, Clone, Debug)]
pub struct Label {
    /// The text.
    pub text: String,
    /// Whether the library made it up.
    pub generated: bool,
}

/// A placed object that is gone.
#[derive(Archive, Serialize, Deserialize, Clone, Debug)]
pub struct Destroyed {
    /// An index into [`Index::paths`].
    pub path: u32,
    /// Its stable key, if it had one.
    pub key: Option<String>,
    /// The name of its prefab, if it had one.
    pub prefab: Option<String>,
}

/// A dead or unsaved entity that a saved value refers to.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug)]
pub struct Outsider {
    /// The handle that the value held.
    pub handle: u64,
    /// The target's path, or [`NO_PATH`].
    pub path: u32,
}

/// The number of an object's next child of one name.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug)]
pub struct Counter {
    /// The parent object.
    pub object: u32,
    /// An index into [`Index::labels`].
    pub label: u32,
    /// The next number.
    pub next: u32,
}

/// One use of a prefab.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug)]
pub struct Instance {
    /// The prefab's column, which holds the parameters.
    pub column: u32,
    /// The path of the instance's top object, which need not be alive.
    pub path: u32,
}

/// Ties an object to the instance that made it.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug)]
pub struct Origin {
    /// The object.
    pub object: u32,
    /// An index into [`Index::instances`].
    pub instance: u32,
}

/// One archetype.
#[derive(Archive, Serialize, Deserialize, Clone, Debug, Default)]
pub struct Table {
    /// How many objects it holds.
    pub len: u32,
    /// Its saved components, as indices into [`Index::columns`].
    pub columns: Vec<u32>,
    /// The names of its components that the game declared but did not save.
    pub unsaved: Vec<String>,
    /// How many more components it had.
    pub undeclared: u32,
}

/// What a column's values are.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[rkyv(compare(PartialEq), derive(Clone, Copy))]
#[repr(u8)]
pub enum Role {
    /// A component, with one row for each object that has it.
    Component,
    /// State outside the world, with one row.
    Resource,
    /// A prefab's parameters, with one row for each instance.
    Prefab,
    /// A provider's data, with one row.
    Provider,
}

impl Role {
    /// Every role.
    pub const ALL: [Self; 4] = [
        Self::Component,
        Self::Resource,
        Self::Prefab,
        Self::Provider,
    ];

    /// The word for this role in section names and messages.
    pub fn word(self) -> &'static str {
        match self {
            Self::Component => "component",
            Self::Resource => "resource",
            Self::Prefab => "prefab",
            Self::Provider => "provider",
        }
    }

    /// The name of the section that holds the values of the column `name`.
    pub fn section(self, name: &str) -> String {
        format!("{}/{name}", self.word())
    }

    /// The name of the section that holds the column's [own rkyv archives](crate::in_place), if it has any.
    pub fn in_place_section(self, name: &str) -> String {
        format!("rkyv/{}", self.section(name))
    }
}

/// Whether a section of this name would hold a column's values, or its own rkyv archives.
pub(crate) fn is_column_section(name: &str) -> bool {
    let folder = section_names::folder(name);
    folder == "rkyv" || Role::ALL.iter().any(|role| folder == role.word())
}

/// Whether a section of this name would belong to the index, a column, a run or a replay. Any other section is the
/// game's own, or unknown to this version.
pub(crate) fn is_library_section(name: &str) -> bool {
    ["world", "campaign", "replay"].contains(&section_names::folder(name))
        || is_column_section(name)
}

/// Consecutive objects.
#[derive(Archive, Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq)]
pub struct ObjectRange {
    /// The first object.
    pub start: u32,
    /// How many there are.
    pub len: u32,
}

/// The directory entry of one column.
#[derive(Archive, Serialize, Deserialize, Clone, Debug)]
pub struct Column {
    /// What the values are.
    pub role: Role,
    /// The name that the game registered.
    pub name: String,
    /// The game's version of the type.
    pub version: u32,
    /// How the values are stored.
    pub encoding: Encoding,
    /// For a type that has its own rkyv archive, a hash of that archive's layout.
    pub fingerprint: Option<u64>,
    /// The number of values.
    pub rows: u32,
    /// For a component, the objects that have it, ascending, in the order of the rows.
    pub objects: Vec<ObjectRange>,
    /// A bit for each row whose value still equals the level's. Bits past the end are clear.
    pub untouched: Vec<u8>,
    /// A bit for each row that was added to a placed object during play.
    pub added: Vec<u8>,
    /// Placed objects that the level gave this component, and that have lost it.
    pub removed: Vec<u32>,
}

impl Column {
    /// An entry that belongs to no object yet.
    pub fn new(role: Role, name: &str, version: u32, encoding: Encoding, rows: u32) -> Self {
        Self {
            role,
            name: name.to_owned(),
            version,
            encoding,
            fingerprint: None,
            rows,
            objects: Vec::new(),
            untouched: Vec::new(),
            added: Vec::new(),
            removed: Vec::new(),
        }
    }
}

impl Index {
    /// Checks the labels as [`Archive::open`](crate::Archive::open) will, so that no unreadable save is written.
    ///
    /// # Errors
    /// [`FormatError::TooLarge`] if its labels, spelled out at each use, are past the limit.
    pub fn check_labels(&self, limits: &Limits) -> Result<(), FormatError> {
        let lens: Vec<usize> = self.labels.iter().map(|label| label.text.len()).collect();
        let segments = self
            .segments
            .iter()
            .chain(&self.paths)
            .map(|segment| segment.label);
        limits.check_labels(
            &lens,
            segments.chain(self.counters.iter().map(|counter| counter.label)),
        )
    }

    /// Adds this index to a file.
    ///
    /// # Errors
    /// If it would take 2 GiB or more.
    pub fn write(&self, writer: &mut Writer<'_>) -> Result<(), ValueError> {
        writer.section(SECTION, |out| {
            let appender = Appender {
                start: out.len(),
                out,
            };
            rkyv::api::high::to_bytes_in::<_, rancor::BoxedError>(self, appender)
                .map(drop)
                .map_err(ValueError::new)
        })
    }
}

/// Lets rkyv write straight into a file, counting positions from the start of the section.
struct Appender<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
}

impl rkyv::ser::Positional for Appender<'_> {
    #[inline]
    fn pos(&self) -> usize {
        self.out.len() - self.start
    }
}

impl<E> rkyv::ser::Writer<E> for Appender<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> Result<(), E> {
        self.out.extend_from_slice(bytes);
        Ok(())
    }
}

impl ArchivedIndex {
    /// The handle that an object had.
    #[inline]
    pub fn handle(&self, object: usize) -> u64 {
        // The list is empty if all generations are 1.
        let generation = self
            .generations
            .get(object)
            .map_or(1, |generation| generation.to_native());
        u64::from(generation) << 32 | u64::from(self.ids[object].to_native())
    }

    /// The position in [`Index::instances`] of the instance that made an object.
    pub fn instance_of(&self, object: u32) -> Option<usize> {
        let at = self
            .origins
            .binary_search_by_key(&object, |origin| origin.object.to_native())
            .ok()?;
        Some(self.origins[at].instance.to_native() as usize)
    }

    /// The handle behind a stored reference: objects are numbered first, then outsiders.
    #[inline]
    pub fn target(&self, reference: u32) -> Option<u64> {
        match (reference as usize).checked_sub(self.ids.len()) {
            None => Some(self.handle(reference as usize)),
            Some(outsider) => self
                .outsiders
                .get(outsider)
                .map(|outsider| outsider.handle.to_native()),
        }
    }
}

impl ArchivedKind {
    /// The same kind, unarchived.
    #[inline]
    pub fn to_native(self) -> Kind {
        match self {
            Self::Anonymous => Kind::Anonymous,
            Self::Spawned => Kind::Spawned,
            Self::Placed => Kind::Placed,
            Self::Root => Kind::Root,
        }
    }
}

impl ArchivedRole {
    /// The same role, unarchived.
    pub fn to_native(self) -> Role {
        match self {
            Self::Component => Role::Component,
            Self::Resource => Role::Resource,
            Self::Prefab => Role::Prefab,
            Self::Provider => Role::Provider,
        }
    }
}

impl ArchivedColumn {
    /// The object of each row.
    pub fn owners(&self) -> impl Iterator<Item = u32> {
        self.objects.iter().flat_map(|range| {
            let start = range.start.to_native();
            start..start + range.len.to_native()
        })
    }
}

/// Reads one bit of a list such as [`Column::untouched`]. Bits past its end are clear.
#[inline]
pub fn bit(bits: &[u8], row: usize) -> bool {
    bits.get(row / 8)
        .is_some_and(|byte| byte >> (row % 8) & 1 == 1)
}

/// Sets one bit of a list such as [`Column::untouched`], which grows as needed.
pub fn set_bit(bits: &mut Vec<u8>, row: usize) {
    if bits.len() <= row / 8 {
        bits.resize(row / 8 + 1, 0);
    }
    bits[row / 8] |= 1 << (row % 8);
}
