//! Finds the whole blocks of a file, and rebuilds any frame from the start of its group.

use std::io::{Read, Seek, SeekFrom};

use super::block::Header;
use super::bytes::Input;
use super::patch::Lanes;
use super::{Done, FILE_HEADER, Mark, Moment, State, is_a_recording};
use crate::{FormatError, Limits};

/// An open recording. Only the headers and notes of its blocks are read until a frame is asked for.
pub struct Reader<F> {
    file: F,
    limits: Limits,
    blocks: Vec<Placed>,
    /// Where the next block would start, and the length of the file.
    end: u64,
    len: u64,
    moments: Vec<Moment>,
    marks: Vec<Mark>,
    state: State,
    /// Nothing while the state is of no frame.
    cursor: Option<Cursor>,
}

struct Placed {
    header: Header,
    body_at: u64,
    /// The position of its first frame, and of the block that starts its group.
    first: usize,
    group: usize,
}

struct Cursor {
    /// The frame that the state holds, and its block.
    frame: usize,
    block: usize,
    lanes: Lanes<Vec<u8>>,
    /// How much of each has been read.
    read: [usize; 5],
}

impl<F: Read + Seek> Reader<F> {
    /// Reads up to the last whole block. There may be none.
    ///
    /// # Errors
    /// If the file cannot be read, or is no recording of a version that this build knows.
    pub fn open(file: F, limits: &Limits) -> Result<Self, FormatError> {
        let (blocks, moments, marks, state, cursor) = Default::default();
        let mut reader = Self {
            file,
            limits: *limits,
            blocks,
            end: FILE_HEADER.len() as u64,
            len: 0,
            moments,
            marks,
            state,
            cursor,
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

    /// It gives fewer bytes if the file ends.
    fn read_at(&mut self, at: u64, len: u64) -> Done<Vec<u8>> {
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
        while self.read_block()?.is_some() {}
        Ok(())
    }

    fn read_block(&mut self) -> Done<Option<()>> {
        let Ok(header) = bytemuck::try_pod_read_unaligned::<Header>(
            &self.read_at(self.end, size_of::<Header>() as u64)?,
        ) else {
            return Ok(None);
        };
        let notes_at = self.end + size_of::<Header>() as u64;
        let (body_at, first) = (notes_at + header.notes_len(), self.moments.len());
        let end = body_at + header.body_len();
        let earlier = self.blocks.last().filter(|it| {
            it.header.serial().wrapping_add(it.header.frames() as u64) == header.serial()
        });
        let group = if header.starts_group() {
            Some(self.blocks.len())
        } else {
            earlier.map(|it| it.group)
        };
        let Some(group) = group.filter(|_| end <= self.len) else {
            return Ok(None);
        };
        let Some((moments, marks)) =
            header.read_notes(&self.read_at(notes_at, header.notes_len())?, first)
        else {
            return Ok(None);
        };
        // After a loss of power, a file can have its length and not its last bytes.
        if end == self.len && !header.is_its_body(&self.read_at(body_at, header.body_len())?) {
            return Ok(None);
        }
        self.blocks.push(Placed {
            header,
            body_at,
            first,
            group,
        });
        self.moments.extend(moments);
        self.marks.extend(marks);
        self.end = end;
        Ok(Some(()))
    }

    /// One for each frame.
    pub fn moments(&self) -> &[Moment] {
        &self.moments
    }

    /// In the order of their frames.
    pub fn marks(&self) -> &[Mark] {
        &self.marks
    }

    /// How many frames were written before the first that the file has.
    pub fn frames_dropped(&self) -> u64 {
        self.blocks.first().map_or(0, |it| it.header.serial())
    }

    /// The length of the file, and how much of it comes after the last whole block.
    pub fn bytes(&self) -> (u64, u64) {
        (self.len, self.len.saturating_sub(self.end))
    }

    fn block_of(&self, frame: usize) -> usize {
        self.blocks.partition_point(|it| it.first <= frame) - 1
    }

    /// The frame from which one of the file's is rebuilt.
    pub fn start_of_group(&self, frame: usize) -> usize {
        self.blocks[self.blocks[self.block_of(frame)].group].first
    }

    /// Going on to a later frame of the same group is quickest.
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
        let mut cursor = self
            .cursor
            .take()
            .filter(|it| (start..=frame).contains(&it.frame));
        if cursor.is_none() {
            self.state.cells.clear();
        }
        for next in cursor.as_ref().map_or(start, |it| it.frame + 1)..=frame {
            cursor = Some(self.step(cursor, next)?);
        }
        self.state.read_columns(&self.limits)?;
        self.cursor = cursor;
        Ok(&self.state)
    }

    fn step(&mut self, cursor: Option<Cursor>, frame: usize) -> Done<Cursor> {
        let block = self.block_of(frame);
        let mut cursor = match cursor.filter(|it| it.block == block) {
            Some(cursor) => Cursor { frame, ..cursor },
            None => {
                let Placed {
                    header, body_at, ..
                } = self.blocks[block];
                Cursor {
                    frame,
                    block,
                    lanes: header
                        .unpack(&self.read_at(body_at, header.body_len())?, &self.limits)?,
                    read: [0; 5],
                }
            }
        };
        let lanes = cursor.lanes.each();
        let mut rest = Lanes::from(std::array::from_fn(|at| {
            Input(&lanes[at][cursor.read[at]..])
        }));
        rest.apply(
            &mut self.state.cells,
            usize::try_from(self.limits.unpacked_bytes).unwrap_or(usize::MAX),
        )?;
        cursor.read = std::array::from_fn(|at| lanes[at].len() - rest.each()[at].0.len());
        Ok(cursor)
    }
}
