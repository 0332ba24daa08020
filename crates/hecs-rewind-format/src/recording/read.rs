//! Finds the whole blocks of a file, and rebuilds any frame from the start of its group.

use std::io::{Read, Seek, SeekFrom};

use super::block::Header;
use super::bytes::Input;
use super::patch::Lanes;
use super::{FILE_HEADER, FormatResult, Mark, Moment, State, is_a_recording};
use crate::{FormatError, Limits};

/// An open recording. Only the headers and notes of its blocks are read until a frame is asked for.
pub struct Reader<F> {
    file: F,
    limits: Limits,
    /// The whole blocks that have been found, in order.
    blocks: Vec<BlockLocation>,
    /// Where the next block would start.
    end: u64,
    /// The length of the file when it was last looked at.
    len: u64,
    moments: Vec<Moment>,
    marks: Vec<Mark>,
    /// The frame that was last rebuilt.
    state: State,
    /// Which frame that is. It is `None` at first and after an error, when `state` is of no use.
    cursor: Option<Cursor>,
}

/// What a reader keeps of each block, so that it can fetch the body later.
struct BlockLocation {
    header: Header,
    /// Where in the file its body starts.
    body_at: u64,
    /// The position of its first frame.
    first: usize,
    /// The position of the block that starts its group.
    group: usize,
}

/// How far a reader has got within a block, so that it can go on to the next frame.
struct Cursor {
    /// The position of the frame that the state holds.
    frame: usize,
    /// The position of that frame's block.
    block: usize,
    /// That block's body, unpacked.
    lanes: Lanes<Vec<u8>>,
    /// How many bytes of each lane have been read.
    read: [usize; 5],
}

impl<F: Read + Seek> Reader<F> {
    /// Reads up to the last whole block. There may be none.
    ///
    /// # Errors
    /// If the file cannot be read, or is no recording of a version that this build knows.
    pub fn open(file: F, limits: &Limits) -> Result<Self, FormatError> {
        let mut reader = Self {
            file,
            limits: *limits,
            blocks: Vec::new(),
            end: FILE_HEADER.len() as u64,
            len: 0,
            moments: Vec::new(),
            marks: Vec::new(),
            state: State::default(),
            cursor: None,
        };
        match reader.read_at(0, FILE_HEADER.len() as u64)? {
            start if start == FILE_HEADER => reader.read_on().map(|()| reader),
            start if is_a_recording(&start) => Err(FormatError::bad_recording(
                "it has a newer format version, or its start is damaged",
            )),
            _ => Err(FormatError::bad_recording(
                "it does not start with the signature of one",
            )),
        }
    }

    /// Reads `len` bytes from the position `at`, or fewer if the file ends.
    fn read_at(&mut self, at: u64, len: u64) -> FormatResult<Vec<u8>> {
        // The length may come from the file, so only a little is reserved on trust.
        let mut bytes = Vec::with_capacity(len.min(1 << 20) as usize);
        let read = self
            .file
            .seek(SeekFrom::Start(at))
            .and_then(|_| self.file.by_ref().take(len).read_to_end(&mut bytes));
        read.map(|_| bytes).map_err(FormatError::bad_recording)
    }

    /// Takes in the blocks that have been written since.
    ///
    /// # Errors
    /// If the file cannot be read.
    pub fn read_on(&mut self) -> Result<(), FormatError> {
        self.len = self
            .file
            .seek(SeekFrom::End(0))
            .map_err(FormatError::bad_recording)?;
        while self.read_block()? {}
        Ok(())
    }

    /// Takes in the block that starts at `self.end`. Returns false if there is no whole one, which is no error: the
    /// file may still be being written, or its game may have crashed.
    fn read_block(&mut self) -> FormatResult<bool> {
        let header = self.read_at(self.end, size_of::<Header>() as u64)?;
        let Ok(header) = bytemuck::try_pod_read_unaligned::<Header>(&header) else {
            return Ok(false);
        };
        let notes_at = self.end + size_of::<Header>() as u64;
        let body_at = notes_at + header.notes_len();
        let end = body_at + header.body_len();
        let Some(group) = self.group_of_next(&header).filter(|_| end <= self.len) else {
            return Ok(false);
        };
        let first = self.moments.len();
        let notes = self.read_at(notes_at, header.notes_len())?;
        let Some((moments, marks)) = header.read_notes(&notes, first) else {
            return Ok(false);
        };
        // After a loss of power, a file can have its length and not its last bytes. So the last body is checked now,
        // and any other when it is needed.
        if end == self.len && !header.matches_body(&self.read_at(body_at, header.body_len())?) {
            return Ok(false);
        }
        self.blocks.push(BlockLocation {
            header,
            body_at,
            first,
            group,
        });
        self.moments.extend(moments);
        self.marks.extend(marks);
        self.end = end;
        Ok(true)
    }

    /// The position of the block that starts the group of the next block, which has this header. Returns `None` if the
    /// next block needs frames that do not come directly before it.
    fn group_of_next(&self, header: &Header) -> Option<usize> {
        if header.starts_group() {
            return Some(self.blocks.len());
        }
        let last = self.blocks.last()?;
        let next_serial = last
            .header
            .serial()
            .wrapping_add(last.header.frames() as u64);
        (next_serial == header.serial()).then_some(last.group)
    }

    /// One moment for each frame.
    pub fn moments(&self) -> &[Moment] {
        &self.moments
    }

    /// The marks and events, in the order of their frames.
    pub fn marks(&self) -> &[Mark] {
        &self.marks
    }

    /// How many frames were written before the first that the file has.
    pub fn frames_dropped(&self) -> u64 {
        self.blocks.first().map_or(0, |block| block.header.serial())
    }

    /// The length of the file, and how much of it comes after the last whole block.
    pub fn bytes(&self) -> (u64, u64) {
        (self.len, self.len.saturating_sub(self.end))
    }

    /// The position of the block that holds a frame.
    fn block_of(&self, frame: usize) -> usize {
        self.blocks.partition_point(|block| block.first <= frame) - 1
    }

    /// The frame that is stored whole, from which this one is rebuilt.
    pub fn start_of_group(&self, frame: usize) -> usize {
        self.blocks[self.blocks[self.block_of(frame)].group].first
    }

    /// Rebuilds the frame at a position. Going on to a later frame of the same group is quickest.
    ///
    /// # Errors
    /// If there is no such frame, or it or an earlier one of its group is damaged.
    pub fn frame(&mut self, frame: usize) -> Result<&State, FormatError> {
        if frame >= self.moments.len() {
            return Err(FormatError::bad_recording(format_args!(
                "it has no frame at {frame}, but {} from 0 on",
                self.moments.len()
            )));
        }
        let start = self.start_of_group(frame);
        // Patches only lead forward within a group. The cursor is taken out, so that an error leaves none behind.
        let mut cursor = self
            .cursor
            .take()
            .filter(|cursor| (start..=frame).contains(&cursor.frame));
        if cursor.is_none() {
            self.state.cells.clear();
        }
        for next in cursor.as_ref().map_or(start, |cursor| cursor.frame + 1)..=frame {
            cursor = Some(self.apply_patch(cursor, next)?);
        }
        // Once is enough, since applying a patch needs only the cells.
        self.state.read_columns(&self.limits)?;
        self.cursor = cursor;
        Ok(&self.state)
    }

    /// Applies the patch of `frame` to the state. `cursor` is that of the frame before, or `None` at the start of a
    /// group.
    fn apply_patch(&mut self, cursor: Option<Cursor>, frame: usize) -> FormatResult<Cursor> {
        let block = self.block_of(frame);
        // A block is read and unpacked once, for the first of its frames that is needed.
        let mut cursor = match cursor.filter(|cursor| cursor.block == block) {
            Some(cursor) => Cursor { frame, ..cursor },
            None => {
                let BlockLocation {
                    header, body_at, ..
                } = self.blocks[block];
                let body = self.read_at(body_at, header.body_len())?;
                Cursor {
                    frame,
                    block,
                    lanes: header.unpack(&body, &self.limits)?,
                    read: [0; 5],
                }
            }
        };
        // The cursor owns the lanes and so cannot keep slices of them. It keeps how far each has been read.
        let lanes = cursor.lanes.each_ref();
        let mut rest = Lanes::from_array(std::array::from_fn(|at| {
            Input(&lanes[at][cursor.read[at]..])
        }));
        rest.apply(
            &mut self.state.cells,
            usize::try_from(self.limits.unpacked_bytes).unwrap_or(usize::MAX),
        )?;
        cursor.read = std::array::from_fn(|at| lanes[at].len() - rest.each_ref()[at].0.len());
        Ok(cursor)
    }
}
