//! The bytes of a block: a header, the notes, and a body of compressed lanes.
//!
//! The *notes* hold each frame's [`Moment`] and [`Mark`]s. They are not compressed and have their own checksum, so a
//! reader can list a file's frames without touching the bodies.

use bytemuck::{Pod, Zeroable};
use miniz_oxide::{deflate, inflate};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::bytes::{Input, put_number, put_text};
use super::patch::Lanes;
use super::{Cause, FormatResult, Mark, Moment, malformed};
use crate::{FormatError, Limits};

/// What a file starts with: a signature, and the format version in 64 bits.
pub const FILE_HEADER: [u8; 16] = *b"\x89HRR\r\n\x1a\n\x02\0\0\0\0\0\0\0";

/// Whether a file starts as a recording does, of whatever version.
pub fn is_a_recording(start: &[u8]) -> bool {
    start.starts_with(&FILE_HEADER[..8])
}

// A frame's notes start with a byte of these flags, which say what follows.
/// The two bits that hold the [`Cause`].
const CAUSE: u8 = 3;
/// Without it, the frame's number is the last one's plus 1, or 1 for the first of a block.
const HAS_NUMBER: u8 = 4;
const HAS_MARKS: u8 = 8;
/// Without it, the frame's history is the last one's, or 0 for the first of a block.
const HAS_HISTORY: u8 = 16;
const HAS_CHECKSUM: u8 = 32;

/// The start of a block, as it is stored. Its numbers are little-endian bytes.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Header {
    /// How many frames were written before its first, whether or not the file still has them.
    serial: [u8; 8],
    frames: [u8; 4],
    /// 1 if its first frame is stored whole.
    starts_group: [u8; 4],
    notes_len: [u8; 4],
    body_len: [u8; 4],
    body_checksum: [u8; 8],
    /// The checksum of the notes, seeded with that of the fields above, so that it covers both.
    checksum: [u8; 8],
}

impl Header {
    pub fn serial(&self) -> u64 {
        u64::from_le_bytes(self.serial)
    }

    pub fn frames(&self) -> usize {
        u32::from_le_bytes(self.frames) as usize
    }

    pub fn starts_group(&self) -> bool {
        u32::from_le_bytes(self.starts_group) == 1
    }

    pub fn notes_len(&self) -> u64 {
        u32::from_le_bytes(self.notes_len).into()
    }

    pub fn body_len(&self) -> u64 {
        u32::from_le_bytes(self.body_len).into()
    }

    /// What the `checksum` field should hold, given the block's notes.
    fn checksum_with(&self, notes: &[u8]) -> [u8; 8] {
        xxh3_64_with_seed(
            notes,
            xxh3_64(&bytemuck::bytes_of(self)[..size_of::<Self>() - 8]),
        )
        .to_le_bytes()
    }

    /// The moments and marks of its frames, the first of which has the position `first` in the file. Returns `None` if
    /// the header or the notes are damaged.
    pub fn read_notes(&self, notes: &[u8], first: usize) -> Option<(Vec<Moment>, Vec<Mark>)> {
        if self.checksum != self.checksum_with(notes) || self.frames() == 0 {
            return None;
        }
        let mut input = Input(notes);
        let mut moments = Vec::new();
        let mut marks = Vec::new();
        for at in first..first + self.frames() {
            let flags = input.byte().ok()?;
            moments.push(read_moment(&mut input, flags, moments.last())?);
            if flags & HAS_MARKS != 0 {
                marks.extend(input.list(|input| read_mark(input, at)).ok()?);
            }
        }
        Some((moments, marks))
    }

    /// Whether `body` has the checksum that this header gives for it.
    pub fn matches_body(&self, body: &[u8]) -> bool {
        xxh3_64(body).to_le_bytes() == self.body_checksum
    }

    /// Checks the block's body, and decompresses its lanes.
    pub fn unpack(&self, body: &[u8], limits: &Limits) -> FormatResult<Lanes<Vec<u8>>> {
        if !self.matches_body(body) {
            return Err(FormatError::bad_recording("this part of it is damaged"));
        }
        let mut input = Input(body);
        // The limit holds for all lanes together.
        let mut room = usize::try_from(limits.unpacked_bytes).unwrap_or(usize::MAX);
        let mut lanes = <[Vec<u8>; 5]>::default();
        for lane in &mut lanes {
            let len = input.number()?;
            *lane = inflate::decompress_to_vec_with_limit(input.take(len)?, room)
                .map_err(|_| malformed())?;
            room -= lane.len();
        }
        Ok(Lanes::from_array(lanes))
    }
}

/// Reads the moment that `flags` announce. `last` is that of the frame before, if it is in the same block.
fn read_moment(input: &mut Input<'_>, flags: u8, last: Option<&Moment>) -> Option<Moment> {
    let cause = [Cause::Record, Cause::Seek, Cause::Start, Cause::Wait][usize::from(flags & CAUSE)];
    let number = match flags & HAS_NUMBER {
        0 => last.map_or(1, |last| last.number.wrapping_add(1)),
        _ => input.number().ok()?,
    };
    let history = match flags & HAS_HISTORY {
        0 => last.map_or(0, |last| last.history),
        _ => input.number().ok()?,
    };
    let checksum = match flags & HAS_CHECKSUM {
        0 => None,
        _ => Some(u64::from_le_bytes(input.take(8).ok()?.try_into().ok()?)),
    };
    Some(Moment {
        number,
        cause,
        history,
        checksum,
    })
}

/// Reads one mark of the frame at the position `at`.
fn read_mark(input: &mut Input<'_>, at: usize) -> FormatResult<Mark> {
    let is_event = input.byte()? == 1;
    let text = input.text()?.to_owned();
    Ok(Mark { at, text, is_event })
}

/// The block that a writer is filling.
#[derive(Default)]
pub(super) struct BlockBuilder {
    pub frames: u32,
    pub starts_group: bool,
    /// The patches of its frames, not yet compressed.
    pub lanes: Lanes<Vec<u8>>,
    notes: Vec<u8>,
    /// The last frame's number and history, from which a reader infers the next frame's.
    last_number: u64,
    last_history: u64,
}

impl BlockBuilder {
    /// Adds the notes of a frame whose patch is in the lanes. Each mark is whether it is an event, and its text.
    pub fn note_frame(&mut self, moment: Moment, marks: &[(bool, String)]) {
        let has_number = moment.number != self.last_number.wrapping_add(1);
        let has_history = moment.history != self.last_history;
        self.last_number = moment.number;
        self.last_history = moment.history;

        let flag = |is_set: bool, flag: u8| if is_set { flag } else { 0 };
        self.notes.push(
            moment.cause as u8
                | flag(has_number, HAS_NUMBER)
                | flag(has_history, HAS_HISTORY)
                | flag(moment.checksum.is_some(), HAS_CHECKSUM)
                | flag(!marks.is_empty(), HAS_MARKS),
        );
        if has_number {
            put_number(&mut self.notes, moment.number);
        }
        if has_history {
            put_number(&mut self.notes, moment.history);
        }
        if let Some(checksum) = moment.checksum {
            self.notes.extend(checksum.to_le_bytes());
        }
        if !marks.is_empty() {
            put_number(&mut self.notes, marks.len() as u64);
        }
        for (is_event, text) in marks {
            self.notes.push((*is_event).into());
            put_text(&mut self.notes, text);
        }
        self.frames += 1;
    }

    /// Its size so far, before compression.
    pub fn size(&self) -> usize {
        self.notes.len()
            + self
                .lanes
                .each_ref()
                .into_iter()
                .map(Vec::len)
                .sum::<usize>()
    }

    /// The block's bytes. `serial` is how many frames were written before its first.
    pub fn finish(self, serial: u64) -> Vec<u8> {
        const DEFLATE_LEVEL: u8 = 4;
        let mut body = Vec::new();
        for lane in self.lanes.each_ref() {
            let packed = deflate::compress_to_vec(lane, DEFLATE_LEVEL);
            put_number(&mut body, packed.len() as u64);
            body.extend(packed);
        }
        let mut header = Header {
            serial: serial.to_le_bytes(),
            frames: self.frames.to_le_bytes(),
            starts_group: u32::from(self.starts_group).to_le_bytes(),
            notes_len: (self.notes.len() as u32).to_le_bytes(),
            body_len: (body.len() as u32).to_le_bytes(),
            body_checksum: xxh3_64(&body).to_le_bytes(),
            checksum: [0; 8],
        };
        header.checksum = header.checksum_with(&self.notes);
        [bytemuck::bytes_of(&header), &self.notes, &body].concat()
    }
}
