//! The cells of one frame: bytes under keys that last from frame to frame.
//!
//! `split` makes them from a save, `join` and `state` read them, and `patch` changes them. `docs/format.md` gives the
//! bytes of each kind.

use ahash::AHashMap;

use super::steps::Steps;

/// Names one cell. A patch lists cells in the order of their keys.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    /// The kind of cell, which is one of [`stream`].
    pub stream: u32,
    /// Tells it from the others of its stream.
    pub number: u64,
}

/// The kinds of cell, and what each is numbered by.
pub mod stream {
    /// The cells that each frame has once, numbered as in [`head`](super::head).
    pub const HEAD: u32 = 0;
    /// Who each object is, by its id.
    pub const OBJECTS: u32 = 1;
    /// The components of each table, by its position.
    pub const TABLES: u32 = 2;
    /// The ids of each table's objects in order, by its position.
    pub const ROWS: u32 = 3;
    /// The directory entry of each column, by its position.
    pub const COLUMNS: u32 = 4;
    /// Targets of references that are not objects, numbered as they are first met.
    pub const OUTSIDERS: u32 = 5;
    /// The sibling counters of each parent, by its id.
    pub const COUNTERS: u32 = 6;
    /// Each use of a prefab, by a hash of its path.
    pub const INSTANCES: u32 = 7;
    /// Each destroyed object, by a hash of its path.
    pub const DESTROYED: u32 = 8;
    /// The sections that are kept as they are, by a hash of their names.
    pub const SECTIONS: u32 = 9;
    /// The values of the first column. Each further column has the next stream.
    pub const VALUES: u32 = 16;
    /// No stream has this number or a higher one.
    pub const END: u32 = 1 << 16;
}

/// The numbers of the cells of [`stream::HEAD`]. All but the first hold the index's list of that name.
pub mod head {
    pub const METADATA: u64 = 0;
    pub const UPDATES: u64 = 1;
    pub const FREE: u64 = 2;
    pub const UNSAVED: u64 = 3;
}

/// The flags in an object's cell, which stand for its bits in the index's notes.
pub mod object_flags {
    pub const FOLLOWS_PREFAB: u8 = 1;
    pub const FOLLOWS_LEVEL: u8 = 2;
}

/// The flags that a value's cell starts with, which stand for the column's lists of the same names.
pub mod row_flags {
    pub const UNTOUCHED: u8 = 1;
    pub const ADDED: u8 = 2;
    /// The object has lost the component, and the cell has no value.
    pub const REMOVED: u8 = 4;
}

/// The stored value in a value's cell, unless the cell only says that the component was removed.
pub fn row_of(cell: &[u8]) -> Option<&[u8]> {
    let (flags, row) = cell.split_first()?;
    (flags & row_flags::REMOVED == 0).then_some(row)
}

/// What a reference within a value's cell leads to. A save numbers its objects by their order, which changes from frame
/// to frame, so cells use numbers that last.
pub enum ReferenceTarget {
    /// The object with this id, stored as twice the id.
    Object(u32),
    /// The outsider whose cell has this number, stored as twice the number plus 1.
    Outsider(u32),
}

impl ReferenceTarget {
    /// Reads the number that a cell stores for a reference.
    pub fn from_stored(number: u32) -> Self {
        if number.is_multiple_of(2) {
            Self::Object(number / 2)
        } else {
            Self::Outsider(number / 2)
        }
    }
}

/// About what a cell takes in memory besides its bytes.
pub const OVERHEAD: usize = 64;

/// The cells of one kind.
#[derive(Default)]
pub struct Stream {
    /// Each cell's bytes, by its number.
    pub cells: AHashMap<u64, Vec<u8>>,
    /// The [`Cells::version`] at which one of them last changed.
    pub version: u64,
}

/// All cells of one frame. A reader holds those of its current frame, and a writer those of its last.
#[derive(Default)]
pub struct Cells {
    streams: Vec<Stream>,
    /// The *moving* cells, ascending: those that the last patch changed by adding steps, and those steps.
    pub moving: Vec<(Key, Steps)>,
    /// About how much memory the cells take. Only patches keep this and the next two fields up to date.
    pub size: usize,
    /// The most that `size` has been since the cells were cleared.
    pub peak_size: usize,
    /// What the patches since then have cost, in bytes touched. A writer ends its group by it, and a reader limits it.
    pub work: usize,
    /// Grows with each frame and each clear.
    pub version: u64,
}

impl Cells {
    /// Removes all cells, as at the start of a group.
    pub fn clear(&mut self) {
        // The version goes on, so that no cache takes the new cells for the old ones.
        *self = Self {
            version: self.version + 1,
            ..Self::default()
        };
    }

    pub fn stream(&self, stream: u32) -> Option<&Stream> {
        self.streams.get(stream as usize)
    }

    /// The cells of a stream, which is created if need be and counts as changed.
    #[inline]
    pub fn stream_mut(&mut self, stream: u32) -> &mut AHashMap<u64, Vec<u8>> {
        if self.streams.len() <= stream as usize {
            self.streams
                .resize_with(stream as usize + 1, Stream::default);
        }
        let stream = &mut self.streams[stream as usize];
        stream.version = self.version;
        &mut stream.cells
    }

    #[inline]
    pub fn get(&self, stream: u32, number: u64) -> Option<&[u8]> {
        Some(self.stream(stream)?.cells.get(&number)?)
    }

    /// The cells of a stream with their numbers, in any order.
    pub fn of(&self, stream: u32) -> impl Iterator<Item = (u64, &[u8])> {
        self.stream(stream)
            .into_iter()
            .flat_map(|stream| &stream.cells)
            .map(|(number, bytes)| (*number, &bytes[..]))
    }

    /// The cells of a stream, by ascending number.
    pub fn sorted(&self, stream: u32) -> Vec<(u64, &[u8])> {
        let mut cells: Vec<_> = self.of(stream).collect();
        cells.sort_unstable_by_key(|(number, _)| *number);
        cells
    }

    /// A range that includes every stream that has cells.
    pub fn streams(&self) -> std::ops::Range<u32> {
        0..self.streams.len() as u32
    }

    /// The version at which a stream last changed, or 0 if it has not since the cells were cleared.
    pub fn version_of(&self, stream: u32) -> u64 {
        self.stream(stream).map_or(0, |stream| stream.version)
    }
}
