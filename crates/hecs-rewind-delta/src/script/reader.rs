//! Reads a script, while the caller visits the same places as when it was written.

use super::tokens::{Position, Token, TokenReader};
use crate::blocks::BLOCK;

/// No place has this number.
const NOWHERE: u32 = u32::MAX;

const MISMATCH: &str = "the places are not visited as they were when the script was written";

/// Reads a [`Script`](super::Script). Each method mirrors one of [`ScriptWriter`](super::ScriptWriter).
///
/// They panic if the places of an item are visited otherwise than they were written.
#[derive(Debug)]
pub struct ScriptReader<'a> {
    tokens: TokenReader<'a>,
    /// The next token that has not been used.
    ahead: Token<'a>,
    /// The place that is visited next.
    at: Position,
    /// The next place of the current item that has a change, or [`NOWHERE`].
    due: u32,
    /// The result of each word that has changed, once [`note_values`](Self::note_values) has been called.
    values: Option<Vec<u32>>,
}

/// A level that a reader has gone into, and where it goes on afterwards.
#[derive(Debug)]
#[must_use = "the level must be closed"]
pub struct Level(Position);

impl<'a> ScriptReader<'a> {
    pub(super) fn new(mut tokens: TokenReader<'a>) -> Self {
        let ahead = tokens.next();
        Self {
            tokens,
            ahead,
            at: Position::default(),
            due: NOWHERE,
            values: None,
        }
    }

    /// From now on, notes the result of each word that changes. A [`ScriptPacker`](crate::ScriptPacker) needs them.
    pub fn note_values(&mut self) {
        self.values = Some(Vec::new());
    }

    /// The values that were noted, in order.
    pub fn into_values(self) -> Vec<u32> {
        self.values.unwrap_or_default()
    }

    /// Passes over what is left of the current section, and gives the key of the next.
    pub fn next_section(&mut self) -> Option<u64> {
        self.due = NOWHERE;
        loop {
            match std::mem::replace(&mut self.ahead, self.tokens.next()) {
                Token::Section(key) => return Some(key),
                Token::End => return None,
                _ => {}
            }
        }
    }

    /// Goes to the next item of the section or level that has a change, and gives its number.
    #[inline]
    pub fn next_item(&mut self) -> Option<u32> {
        // Every change of the last item must have been read.
        assert!(self.due == NOWHERE, "{MISMATCH}");
        let next = self.position_ahead()?;
        self.at = Position::start_of(next.item);
        self.due = next.place;
        Some(next.item)
    }

    /// Passes over the section's earlier items. Returns whether this one has a change, and if so goes to it.
    pub fn skip_to_item(&mut self, item: u32) -> bool {
        // The items of nested levels have numbers of their own, which must not be taken for the section's.
        let mut depth = 0;
        loop {
            if depth == 0
                && let Some(next) = self.position_ahead()
                && next.item >= item
            {
                return next.item == item && self.next_item().is_some();
            }
            match self.ahead {
                Token::Section(_) | Token::End => return false,
                Token::Open(_) => depth += 1,
                Token::Close => depth -= 1,
                Token::Word(..) | Token::Data(..) => {}
            }
            self.ahead = self.tokens.next();
        }
    }

    /// Where the next change is, unless the section or level ends first.
    #[inline(always)]
    fn position_ahead(&self) -> Option<Position> {
        match self.ahead {
            Token::Word(at, _) | Token::Data(at, _) | Token::Open(at) => Some(at),
            Token::Section(_) | Token::Close | Token::End => None,
        }
    }

    /// Moves past a place, and says whether it has a change.
    #[inline(always)]
    fn visit(&mut self) -> bool {
        self.at.place += 1;
        self.at.place - 1 == self.due
    }

    /// Uses up the next token, and notes which place of the item changes after it.
    #[inline(always)]
    fn take(&mut self) -> Token<'a> {
        let token = std::mem::replace(&mut self.ahead, self.tokens.next());
        let next = self
            .position_ahead()
            .filter(|next| next.item == self.at.item);
        self.due = next.map_or(NOWHERE, |next| next.place);
        token
    }

    /// Turns either value of a word into the other.
    #[inline]
    pub fn word(&mut self, value: u32) -> u32 {
        if self.visit() {
            self.changed_word(value)
        } else {
            value
        }
    }

    /// Never inlined, so that the code for each of a type's fields stays small.
    #[inline(never)]
    fn changed_word(&mut self, value: u32) -> u32 {
        let Token::Word(_, xor) = self.take() else {
            panic!("{MISMATCH}")
        };
        if let Some(values) = &mut self.values {
            values.push(value ^ xor);
        }
        value ^ xor
    }

    /// The data of a place, if it has any.
    #[inline]
    pub fn data(&mut self) -> Option<&'a [u8]> {
        if self.visit() {
            Some(self.changed_data())
        } else {
            None
        }
    }

    #[inline(never)]
    fn changed_data(&mut self) -> &'a [u8] {
        let Token::Data(_, data) = self.take() else {
            panic!("{MISMATCH}")
        };
        data
    }

    /// Goes into the level of a place, if anything in it has changed.
    pub fn open(&mut self) -> Option<Level> {
        if !self.visit() {
            return None;
        }
        assert!(matches!(self.take(), Token::Open(_)), "{MISMATCH}");
        // The level has no current item until `next_item` is called.
        self.due = NOWHERE;
        Some(Level(self.at))
    }

    /// Leaves a level whose items have all been read.
    pub fn close(&mut self, level: Level) {
        self.at = level.0;
        assert!(self.take() == Token::Close, "{MISMATCH}");
    }

    /// Like [`blocks`](Self::blocks), for the part of the array that starts at `offset`.
    pub fn blocks_within(&mut self, offset: usize, part: &mut [u8]) {
        while let Token::Word(at, xor) = self.ahead {
            crate::xor_within(offset, part, byte_of(at), xor.to_le_bytes());
            self.ahead = self.tokens.next();
        }
    }

    /// Turns either of the arrays that were given to [`ScriptWriter::blocks`](super::ScriptWriter::blocks) into the
    /// other.
    pub fn blocks(&mut self, bytes: &mut [u8]) {
        while let Token::Word(at, _) = self.ahead {
            let rest = &mut bytes[byte_of(at)..];
            if let Some(word) = rest.first_chunk_mut() {
                *word = self.changed_word(u32::from_le_bytes(*word)).to_le_bytes();
            } else {
                // The array ends within this word.
                let mut word = [0; 4];
                word[..rest.len()].copy_from_slice(rest);
                word = self.changed_word(u32::from_le_bytes(word)).to_le_bytes();
                rest.copy_from_slice(&word[..rest.len()]);
            }
        }
    }
}

/// Where a word of an array starts, if the items are its blocks.
#[inline]
fn byte_of(at: Position) -> usize {
    at.item as usize * BLOCK + at.place as usize * 4
}
