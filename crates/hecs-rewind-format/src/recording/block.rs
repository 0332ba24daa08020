//! The bytes of a block: a header, notes that can be read by themselves, and the compressed lanes.

use bytemuck::{Pod, Zeroable};
use miniz_oxide::{deflate, inflate};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::bytes::{Input, put_number, put_text};
use super::patch::Lanes;
use super::{Done, malformed};
use crate::{FormatError, Limits};

/// What a file starts with: a signature, and the format version in 64 bits.
pub const FILE_HEADER: [u8; 16] = *b"\x89HRR\r\n\x1a\n\x02\0\0\0\0\0\0\0";

/// Whether a file starts as a recording does, of whatever version.
pub fn is_a_recording(start: &[u8]) -> bool {
    start.starts_with(&FILE_HEADER[..8])
}

/// Why a frame is in a recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The game recorded it.
    Record,
    /// The game went back or forward to it.
    Seek,
    /// It is the first of a history: of the recording, or after a load or a change of levels.
    Start,
    /// The game stood still, and the last frame is repeated for the sake of a mark.
    Wait,
}

/// What is known of a frame before it is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Moment {
    /// Its number in the game's timeline.
    pub number: u64,
    /// Why it is there.
    pub cause: Cause,
    /// How many histories the recording had before this frame's, whether or not a size cap has dropped them.
    pub history: u64,
    /// What the timeline's `checksum` gives for it. The frames of a replay have none.
    pub checksum: Option<u64>,
}

impl Moment {
    #[doc(hidden)]
    pub fn new(number: u64, cause: Cause) -> Self {
        Self {
            number,
            cause,
            history: 0,
            checksum: None,
        }
    }
}

/// A mark or an event of a recording.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mark {
    /// The position of its frame in the recording.
    pub at: usize,
    /// What the game called it.
    pub text: String,
    /// Whether it is an event of the timeline.
    pub is_event: bool,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Header {
    /// How many frames were written before its first, kept or not.
    serial: [u8; 8],
    frames: [u8; 4],
    /// 1 if its first frame is stored whole.
    starts_group: [u8; 4],
    notes_len: [u8; 4],
    body_len: [u8; 4],
    body_checksum: [u8; 8],
    /// Of the notes, seeded with that of the fields above.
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

    fn checksum_with(&self, notes: &[u8]) -> [u8; 8] {
        xxh3_64_with_seed(
            notes,
            xxh3_64(&bytemuck::bytes_of(self)[..size_of::<Self>() - 8]),
        )
        .to_le_bytes()
    }

    /// The moments and marks of its frames, the first of which is at `first`. Nothing if they are damaged.
    pub fn read_notes(&self, notes: &[u8], first: usize) -> Option<(Vec<Moment>, Vec<Mark>)> {
        let (mut input, mut moments, mut marks, mut number) =
            (Input(notes), Vec::new(), Vec::new(), 0_u64);
        let mut history = 0;
        (self.checksum == self.checksum_with(notes) && self.frames() > 0).then_some(())?;
        for at in first..first + self.frames() {
            let head = input.byte().ok()?;
            let cause =
                [Cause::Record, Cause::Seek, Cause::Start, Cause::Wait][usize::from(head & CAUSE)];
            number = if head & HAS_NUMBER == 0 {
                number.wrapping_add(1)
            } else {
                input.number().ok()?
            };
            if head & HAS_HISTORY != 0 {
                history = input.number().ok()?;
            }
            let checksum = match head & HAS_CHECKSUM {
                0 => None,
                _ => Some(u64::from_le_bytes(input.take(8).ok()?.try_into().ok()?)),
            };
            moments.push(Moment {
                number,
                cause,
                history,
                checksum,
            });
            if head & HAS_MARKS != 0 {
                marks.extend(
                    input
                        .list(|it| {
                            Ok(Mark {
                                at,
                                is_event: it.byte()? == 1,
                                text: it.text()?.to_owned(),
                            })
                        })
                        .ok()?,
                );
            }
        }
        Some((moments, marks))
    }

    pub fn is_its_body(&self, body: &[u8]) -> bool {
        xxh3_64(body).to_le_bytes() == self.body_checksum
    }

    pub fn unpack(&self, body: &[u8], limits: &Limits) -> Done<Lanes<Vec<u8>>> {
        if !self.is_its_body(body) {
            return Err(FormatError::bad_recording("this part of it is damaged"));
        }
        let (mut input, mut room, mut lanes) = (
            Input(body),
            usize::try_from(limits.unpacked_bytes).unwrap_or(usize::MAX),
            <[Vec<u8>; 5]>::default(),
        );
        for lane in &mut lanes {
            let len = input.number()?;
            *lane = inflate::decompress_to_vec_with_limit(input.take(len)?, room)
                .map_err(|_| malformed())?;
            room -= lane.len();
        }
        Ok(Lanes::from(lanes))
    }
}

/// The bits of the byte that a frame's notes start with.
const CAUSE: u8 = 3;
/// Otherwise it is the one after the last, and a block's first frame has the number 1.
const HAS_NUMBER: u8 = 4;
const HAS_MARKS: u8 = 8;
/// Otherwise it is that of the last frame, or 0 for a block's first.
const HAS_HISTORY: u8 = 16;
const HAS_CHECKSUM: u8 = 32;

/// A block in the making.
#[derive(Default)]
pub(super) struct Draft {
    pub frames: u32,
    pub starts_group: bool,
    pub lanes: Lanes<Vec<u8>>,
    notes: Vec<u8>,
    last_number: u64,
    last_history: u64,
}

impl Draft {
    /// Each mark is whether it is an event, and its text.
    pub fn note_frame(&mut self, moment: Moment, marks: &[(bool, String)]) {
        let has_number = moment.number
            != std::mem::replace(&mut self.last_number, moment.number).wrapping_add(1);
        let has_history =
            moment.history != std::mem::replace(&mut self.last_history, moment.history);
        let bits = [
            (has_number, HAS_NUMBER),
            (has_history, HAS_HISTORY),
            (moment.checksum.is_some(), HAS_CHECKSUM),
            (!marks.is_empty(), HAS_MARKS),
        ];
        self.notes.push(
            bits.into_iter()
                .filter(|it| it.0)
                .fold(moment.cause as u8, |head, it| head | it.1),
        );
        if has_number {
            put_number(&mut self.notes, moment.number);
        }
        if has_history {
            put_number(&mut self.notes, moment.history);
        }
        self.notes
            .extend(moment.checksum.into_iter().flat_map(u64::to_le_bytes));
        if !marks.is_empty() {
            put_number(&mut self.notes, marks.len() as u64);
        }
        for (is_event, text) in marks {
            self.notes.push((*is_event).into());
            put_text(&mut self.notes, text);
        }
        self.frames += 1;
    }

    pub fn size(&self) -> usize {
        self.notes.len() + self.lanes.each().into_iter().map(Vec::len).sum::<usize>()
    }

    pub fn finish(self, serial: u64) -> Vec<u8> {
        const LEVEL: u8 = 4;
        let mut body = Vec::new();
        for lane in self.lanes.each() {
            let packed = deflate::compress_to_vec(lane, LEVEL);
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
