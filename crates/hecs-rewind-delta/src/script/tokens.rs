//! The bytes of a script.
//!
//! They are a list of 32-bit little-endian heads, some followed by a payload. A head's three low bits give its kind,
//! and the others its argument. An argument that is too large for them is stored as all ones, and follows in 64 bits.
//! Heads move a cursor, which a section and both ends of a level put back to item 0, place 0.
//!
//! | Kind | Argument | Payload |
//! |---|---|---|
//! | `WORDS` | 13 bits: how many items to move on. Then two bits for each of the next eight places, which the cursor moves past: whether it has no word, or one of 2, 3 or 4 bytes. | The words, less their high zeros |
//! | `ITEM` | The item to move to | |
//! | `PLACE` | The place to move to | |
//! | `DATA` | The length | The data of the cursor's place |
//! | `OPEN` | | The heads of the level at the cursor's place, up to its `CLOSE` |
//! | `CLOSE` | | |
//! | `SECTION` | The key | |
//!
//! Moving to another item also moves to its place 0. So a row in which a few numbers changed costs them and one head.

const WORDS: u32 = 0;
const ITEM: u32 = 1;
const PLACE: u32 = 2;
const DATA: u32 = 3;
const OPEN: u32 = 4;
const CLOSE: u32 = 5;
const SECTION: u32 = 6;

const KIND_BITS: u32 = 3;
/// In place of an argument that follows in 64 bits.
const LONG_ARGUMENT: u32 = u32::MAX >> KIND_BITS;
/// The most items that a `WORDS` head can move on.
const LONGEST_STEP: u32 = (1 << 13) - 1;
/// Where the mask of a `WORDS` head starts. It has the two bits for each place.
const MASK_SHIFT: u32 = 16;
/// How many places a `WORDS` head covers.
const WINDOW: u32 = 8;

/// A place of an item, within the current section or level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    pub item: u32,
    pub place: u32,
}

impl Position {
    #[inline]
    pub fn start_of(item: u32) -> Self {
        Self { item, place: 0 }
    }
}

/// One step through a script. Within a section or level, positions ascend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Token<'a> {
    /// The start of the section with this key.
    Section(u64),
    /// The XOR of a word's two values.
    Word(Position, u32),
    /// The caller's bytes.
    Data(Position, &'a [u8]),
    /// The start of a level.
    Open(Position),
    /// The end of the innermost level.
    Close,
    /// The end of the script. It takes no bytes.
    End,
}

/// Turns tokens into bytes.
#[derive(Debug, Default)]
pub(crate) struct TokenWriter {
    pub bytes: Vec<u8>,
    /// Where a reader's cursor will be after the bytes so far.
    cursor: Position,
    /// Where the last head's mask lies, if it is a `WORDS` head.
    mask_at: Option<usize>,
}

impl TokenWriter {
    pub fn push(&mut self, token: Token<'_>) {
        match token {
            Token::Word(at, xor) => self.word(at, xor),
            Token::Data(at, data) => {
                self.move_to(at);
                self.head(DATA, data.len() as u64);
                self.bytes.extend_from_slice(data);
            }
            Token::Open(at) => {
                self.move_to(at);
                self.start_over(OPEN, 0);
            }
            Token::Close => self.start_over(CLOSE, 0),
            Token::Section(key) => self.start_over(SECTION, key),
            Token::End => {}
        }
    }

    /// Writes a `Token::Word`. It shares the last head if that covers its place.
    #[inline]
    pub fn word(&mut self, at: Position, xor: u32) {
        // A `WORDS` head leaves the cursor just past its window, and places ascend.
        let is_covered = at.item == self.cursor.item && at.place < self.cursor.place;
        let mask_at = match self.mask_at {
            Some(mask_at) if is_covered => mask_at,
            _ => self.words_head(at),
        };
        let offset = (at.place + WINDOW - self.cursor.place) as usize;
        // Two bits can say no word, or one of 2, 3 or 4 bytes. So a word of one byte takes two.
        let spare_bytes = (xor.leading_zeros() as usize / 8).min(2);
        self.bytes[mask_at + offset / 4] |= (3 - spare_bytes as u8) << (offset % 4 * 2);
        self.bytes.extend_from_slice(&xor.to_le_bytes());
        self.bytes.truncate(self.bytes.len() - spare_bytes);
    }

    /// Writes a `WORDS` head that covers `at`, and returns where its mask lies.
    #[inline]
    fn words_head(&mut self, at: Position) -> usize {
        let mut step = at.item.wrapping_sub(self.cursor.item);
        if (1..=LONGEST_STEP).contains(&step) && at.place < WINDOW {
            // The head itself can move on to that item.
            self.cursor = Position::start_of(at.item);
        } else if step != 0 || at.place - self.cursor.place >= WINDOW {
            // The place is in neither that item's first window, nor this item's next.
            self.move_to(at);
            step = 0;
        }
        self.cursor.place += WINDOW;
        self.bytes
            .extend_from_slice(&(WORDS | step << KIND_BITS).to_le_bytes());
        *self.mask_at.insert(self.bytes.len() - 2)
    }

    /// Writes the heads that move the cursor to `at`, if any are needed.
    fn move_to(&mut self, at: Position) {
        if at.item != self.cursor.item {
            self.head(ITEM, at.item.into());
            self.cursor.place = 0;
        }
        if at.place != self.cursor.place {
            self.head(PLACE, at.place.into());
        }
        self.cursor = at;
    }

    /// Writes a head that puts the cursor back to item 0, place 0.
    fn start_over(&mut self, kind: u32, argument: u64) {
        self.head(kind, argument);
        self.cursor = Position::default();
    }

    /// Writes a head of any kind but `WORDS`.
    fn head(&mut self, kind: u32, argument: u64) {
        let short = argument.min(LONG_ARGUMENT.into()) as u32;
        self.bytes
            .extend_from_slice(&(kind | short << KIND_BITS).to_le_bytes());
        if short == LONG_ARGUMENT {
            self.bytes.extend_from_slice(&argument.to_le_bytes());
        }
        self.mask_at = None;
    }

    /// Hands over the bytes so far, and starts afresh.
    pub fn finish(&mut self) -> Box<[u8]> {
        let bytes = self.bytes.as_slice().into();
        crate::recycle(&mut self.bytes);
        self.cursor = Position::default();
        self.mask_at = None;
        bytes
    }
}

/// Turns bytes into tokens.
#[derive(Debug)]
pub(crate) struct TokenReader<'a> {
    rest: &'a [u8],
    cursor: Position,
    /// The words of the last head that are still to come.
    mask: u32,
}

impl<'a> TokenReader<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self {
            rest: bytes,
            cursor: Position::default(),
            mask: 0,
        }
    }

    pub fn bytes_left(&self) -> usize {
        self.rest.len()
    }

    #[inline(always)]
    fn take<const N: usize>(&mut self) -> [u8; N] {
        let (first, rest) = self.rest.split_first_chunk().expect("a script is whole");
        self.rest = rest;
        *first
    }

    /// The next token, or `End` for ever.
    #[inline(always)]
    pub fn next(&mut self) -> Token<'a> {
        while self.mask == 0 {
            if self.rest.is_empty() {
                return Token::End;
            }
            let head = u32::from_le_bytes(self.take());
            if head % (1 << KIND_BITS) == WORDS {
                let step = head >> KIND_BITS & LONGEST_STEP;
                if step != 0 {
                    self.cursor = Position::start_of(self.cursor.item.wrapping_add(step));
                }
                self.cursor.place += WINDOW;
                self.mask = head >> MASK_SHIFT;
            } else if let Some(token) = self.other_head(head) {
                return token;
            }
        }
        // The lowest pair of bits that is not 0 stands for the next word.
        let shift = self.mask.trailing_zeros() & !1;
        let len = (self.mask >> shift & 3) as usize + 1;
        self.mask &= !(3 << shift);
        let place = self.cursor.place - WINDOW + shift / 2;
        let at = Position {
            place,
            ..self.cursor
        };
        Token::Word(at, self.word(len))
    }

    /// Reads a word of `len` bytes.
    #[inline(always)]
    fn word(&mut self, len: usize) -> u32 {
        // It loads four bytes and masks off the rest. Only at the script's end can there be fewer.
        let padded = || std::array::from_fn(|at| self.rest.get(at).copied().unwrap_or(0));
        let four = u32::from_le_bytes(self.rest.first_chunk().copied().unwrap_or_else(padded));
        self.rest = &self.rest[len..];
        four & u32::MAX >> (32 - 8 * len)
    }

    /// Reads a head of any kind but `WORDS`. Gives nothing for one that only moves the cursor.
    fn other_head(&mut self, head: u32) -> Option<Token<'a>> {
        let argument = match head >> KIND_BITS {
            LONG_ARGUMENT => u64::from_le_bytes(self.take()),
            short => short.into(),
        };
        let token = match head % (1 << KIND_BITS) {
            ITEM => {
                self.cursor = Position::start_of(argument as u32);
                return None;
            }
            PLACE => {
                self.cursor.place = argument as u32;
                return None;
            }
            DATA => {
                let (data, rest) = self.rest.split_at(argument as usize);
                self.rest = rest;
                return Some(Token::Data(self.cursor, data));
            }
            OPEN => Token::Open(self.cursor),
            CLOSE => Token::Close,
            SECTION => Token::Section(argument),
            kind => unreachable!("no head has the kind {kind}"),
        };
        // A section and both ends of a level start over.
        self.cursor = Position::default();
        Some(token)
    }
}
