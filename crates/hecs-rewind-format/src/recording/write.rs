//! Turns one save after another into blocks.

use super::block::BlockBuilder;
use super::bytes::Input;
use super::cells::Cells;
use super::patch::{CellChanges, Lanes};
use super::split::Splitter;
use super::{FormatResult, Moment};
use crate::Archive;

// These bound the time that a reader takes to reach any frame.
/// A group ends at this many frames.
const GROUP_FRAMES: u64 = 1200;
/// It also ends once reaching its last frame touches more bytes than this, and more than [`WHOLE_FRAMES_OF_WORK`].
const GROUP_WORK: usize = 12 << 20;
/// In a large world, a group may take as much work as this many whole frames.
const WHOLE_FRAMES_OF_WORK: usize = 4;

/// A block ends at this many frames.
const BLOCK_FRAMES: u32 = 128;
/// It also ends once it holds more than this many bytes, unpacked.
const BLOCK_BYTES: u64 = 1 << 20;

/// Writes the frames of one recording. A file is [`FILE_HEADER`](super::FILE_HEADER) and the blocks.
#[derive(Default)]
pub struct Writer {
    /// The cells of the last frame, as a reader will have them.
    cells: Cells,
    splitter: Splitter,
    /// The block that has the latest frames.
    block: BlockBuilder,
    /// How many frames all finished blocks have had.
    serial: u64,
    /// How many frames the current group has.
    in_group: u64,
    /// The size of the current group's finished blocks.
    group_bytes: u64,
    /// The size past which a group ends, if the file has a size cap.
    most_group_bytes: Option<u64>,
    /// The blocks that wait for `take_blocks`.
    finished: Vec<Block>,
}

/// Some frames, ready to be appended to the file.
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
        if self.is_group_full() {
            self.end_group();
        }
        let changes = self.splitter.split(save, &self.cells)?;
        self.push_changes(&changes, moment, marks)
    }

    /// Adds the last frame once more, for the sake of its marks. Returns false if the group has no frame yet.
    pub fn repeat(&mut self, moment: Moment, marks: &[(bool, String)]) -> bool {
        self.in_group > 0
            && self
                .push_changes(&CellChanges::new(), moment, marks)
                .is_ok()
    }

    /// Whether the next frame should be stored whole.
    fn is_group_full(&self) -> bool {
        let most_work = GROUP_WORK.max(WHOLE_FRAMES_OF_WORK * self.cells.size);
        self.most_group_bytes
            .is_some_and(|most| self.group_bytes > most)
            || self.in_group >= GROUP_FRAMES
            || self.cells.work > most_work
    }

    /// Adds the frame that differs from the last one by these changes.
    fn push_changes(
        &mut self,
        changes: &CellChanges,
        moment: Moment,
        marks: &[(bool, String)],
    ) -> FormatResult<()> {
        let starts = self.block.lanes.each_ref().map(Vec::len);
        self.block.lanes.write(&self.cells, changes);
        let lanes = self.block.lanes.each_ref();
        let mut written =
            Lanes::from_array(std::array::from_fn(|at| Input(&lanes[at][starts[at]..])));
        // The writer's cells are updated by reading the patch back, so they are exactly what a reader's will be.
        if let Err(error) = written.apply(&mut self.cells, usize::MAX) {
            // The cells are of no use now, so the next frame must be stored whole.
            self.end_group();
            return Err(error);
        }
        self.block.starts_group |= self.in_group == 0;
        self.block.note_frame(moment, marks);
        self.in_group += 1;
        let most_bytes = self.most_group_bytes.unwrap_or(u64::MAX).min(BLOCK_BYTES);
        if self.block.frames == BLOCK_FRAMES || self.block.size() as u64 > most_bytes {
            self.end_block();
        }
        Ok(())
    }

    /// Whether some frames are in no finished block.
    pub fn has_unfinished_frames(&self) -> bool {
        self.block.frames > 0
    }

    /// Keeps blocks and groups small enough for a file of at most this size, from which whole groups are dropped.
    pub fn fit_into(&mut self, file_bytes: u64) {
        self.most_group_bytes = Some(file_bytes / 4);
    }

    /// Finishes the block that has the latest frames.
    pub fn end_block(&mut self) {
        let block = std::mem::take(&mut self.block);
        if block.frames > 0 {
            let starts_group = block.starts_group;
            let serial = self.serial;
            self.serial += u64::from(block.frames);
            let bytes = block.finish(serial);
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
        self.splitter = Splitter::default();
        self.in_group = 0;
        self.group_bytes = 0;
    }

    /// The blocks that have been finished since this was last called.
    pub fn take_blocks(&mut self) -> Vec<Block> {
        std::mem::take(&mut self.finished)
    }
}
