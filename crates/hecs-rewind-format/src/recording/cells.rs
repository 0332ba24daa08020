//! Bytes under keys that last from frame to frame.

use ahash::AHashMap;

use super::steps::Steps;

/// A stream, and a number within it.
pub type Key = (u32, u64);

/// The streams. [`split`](super::split) writes their cells, and `docs/format.md` describes them.
pub mod stream {
    pub const HEAD: u32 = 0;
    pub const OBJECTS: u32 = 1;
    pub const TABLES: u32 = 2;
    pub const ROWS: u32 = 3;
    pub const COLUMNS: u32 = 4;
    pub const OUTSIDERS: u32 = 5;
    pub const COUNTERS: u32 = 6;
    pub const INSTANCES: u32 = 7;
    pub const DESTROYED: u32 = 8;
    pub const SECTIONS: u32 = 9;
    /// That of the first column's values. The others follow.
    pub const VALUES: u32 = 16;
    /// No stream has this number or a higher one.
    pub const END: u32 = 1 << 16;
}

/// About what a cell takes in memory besides its bytes.
pub const OVERHEAD: usize = 64;

#[derive(Default)]
pub struct Stream {
    pub cells: AHashMap<u64, Vec<u8>>,
    /// Differs from all earlier ones once a cell has changed.
    pub version: u64,
}

#[derive(Default)]
pub struct Cells {
    streams: Vec<Stream>,
    /// The cells that kept their length and changed in the last frame, ascending, and by how much.
    pub moving: Vec<(Key, Steps)>,
    /// Their memory.
    pub size: usize,
    /// The most that it has been, and what it has taken to get here, since they were cleared.
    pub peak_size: usize,
    pub work: usize,
    pub version: u64,
}

impl Cells {
    pub fn clear(&mut self) {
        *self = Self {
            version: self.version + 1,
            ..Self::default()
        };
    }

    pub fn stream(&self, stream: u32) -> Option<&Stream> {
        self.streams.get(stream as usize)
    }

    /// The stream counts as changed.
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
    pub fn get(&self, (stream, number): Key) -> Option<&[u8]> {
        Some(self.stream(stream)?.cells.get(&number)?)
    }

    /// In any order.
    pub fn of(&self, stream: u32) -> impl Iterator<Item = (u64, &[u8])> {
        self.stream(stream)
            .into_iter()
            .flat_map(|it| &it.cells)
            .map(|(number, bytes)| (*number, &bytes[..]))
    }

    pub fn sorted(&self, stream: u32) -> Vec<(u64, &[u8])> {
        let mut cells: Vec<_> = self.of(stream).collect();
        cells.sort_unstable_by_key(|it| it.0);
        cells
    }

    pub fn streams(&self) -> std::ops::Range<u32> {
        0..self.streams.len() as u32
    }

    pub fn version_of(&self, stream: u32) -> u64 {
        self.stream(stream).map_or(0, |it| it.version)
    }
}
