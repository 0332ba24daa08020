//! Turns one save after another into blocks.

use super::block::Draft;
use super::bytes::Input;
use super::cells::Cells;
use super::patch::{Changes, Lanes};
use super::split::Splitter;
use super::{Done, Moment};
use crate::Archive;

/// A group ends at this many frames, or when reaching its last takes the larger of this much work and that of a few whole
/// frames. That bounds the time to reach any frame.
const GROUP_FRAMES: u64 = 1200;
const GROUP_WORK: usize = 12 << 20;
const WHOLE_FRAMES_OF_WORK: usize = 4;

/// A block should end at this many frames or unpacked bytes.
const BLOCK_FRAMES: u32 = 128;
const BLOCK_BYTES: u64 = 1 << 20;

/// Writes the frames of one recording. A file is [`FILE_HEADER`](super::FILE_HEADER) and the blocks.
#[derive(Default)]
pub struct Writer {
    /// As a reader will have them.
    cells: Cells,
    splitter: Splitter,
    draft: Draft,
    /// How many frames its finished blocks have had.
    serial: u64,
    /// How many the current group has.
    in_group: u64,
    /// The size of its finished blocks, and the most that is wanted.
    group_bytes: u64,
    most_group_bytes: Option<u64>,
    finished: Vec<Block>,
}

/// A part of the file.
pub struct Block {
    /// Its bytes.
    pub bytes: Vec<u8>,
    /// Whether it can be read without those before it.
    pub starts_group: bool,
}

impl Writer {
    /// Adds a frame. Each mark is whether it is an event, and its text.
    ///
    /// # Errors
    /// If a value of the save does not fit its shapes. The frame is then left out.
    pub fn push(
        &mut self,
        save: &Archive<'_>,
        moment: Moment,
        marks: &[(bool, String)],
    ) -> Result<(), crate::FormatError> {
        let is_large = self
            .most_group_bytes
            .is_some_and(|most| self.group_bytes > most);
        if is_large
            || self.in_group >= GROUP_FRAMES
            || self.cells.work > GROUP_WORK.max(WHOLE_FRAMES_OF_WORK * self.cells.size)
        {
            self.end_group();
        }
        let changes = self.splitter.split(save, &self.cells)?;
        self.push_changes(&changes, moment, marks)
    }

    /// Adds the last frame once more, for the sake of its marks. Returns false if the group has no frame yet.
    pub fn repeat(&mut self, moment: Moment, marks: &[(bool, String)]) -> bool {
        self.in_group > 0 && self.push_changes(&Changes::new(), moment, marks).is_ok()
    }

    fn push_changes(
        &mut self,
        changes: &Changes,
        moment: Moment,
        marks: &[(bool, String)],
    ) -> Done<()> {
        let starts = self.draft.lanes.each().map(Vec::len);
        self.draft.lanes.write(&self.cells, changes);
        let lanes = self.draft.lanes.each();
        let mut written = Lanes::from(std::array::from_fn(|at| Input(&lanes[at][starts[at]..])));
        // Reading it back keeps the two sides in step by the same code.
        if let Err(error) = written.apply(&mut self.cells, usize::MAX) {
            self.end_group();
            return Err(error);
        }
        self.draft.starts_group |= self.in_group == 0;
        self.draft.note_frame(moment, marks);
        self.in_group += 1;
        if self.draft.frames == BLOCK_FRAMES
            || self.draft.size() as u64 > self.most_group_bytes.unwrap_or(u64::MAX).min(BLOCK_BYTES)
        {
            self.end_block();
        }
        Ok(())
    }

    /// Whether some frames are in no finished block.
    pub fn has_unfinished_frames(&self) -> bool {
        self.draft.frames > 0
    }

    /// Keeps blocks and groups small enough for a file of at most this size, from which whole groups are dropped.
    pub fn fit_into(&mut self, file_bytes: u64) {
        self.most_group_bytes = Some(file_bytes / 4);
    }

    /// Finishes the block that has the latest frames.
    pub fn end_block(&mut self) {
        let draft = std::mem::take(&mut self.draft);
        if draft.frames > 0 {
            let (starts_group, next) = (draft.starts_group, self.serial + u64::from(draft.frames));
            let bytes = draft.finish(std::mem::replace(&mut self.serial, next));
            self.group_bytes += bytes.len() as u64;
            self.finished.push(Block {
                bytes,
                starts_group,
            });
        }
    }

    /// Makes the next frame one that is stored whole.
    pub fn end_group(&mut self) {
        self.end_block();
        self.cells.clear();
        (self.splitter, self.in_group, self.group_bytes) = (Splitter::default(), 0, 0);
    }

    /// The blocks that have been finished since this was last called.
    pub fn take_blocks(&mut self) -> Vec<Block> {
        std::mem::take(&mut self.finished)
    }
}
