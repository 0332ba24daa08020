//! Writes a script, while the caller visits every place of each item that it compares.

use super::Script;
use super::tokens::{Position, Token, TokenWriter};
use crate::blocks::{BLOCK, padded};

/// Writes a [`Script`]. A section, item or level in which nothing changed takes no room.
#[derive(Debug, Default)]
pub struct ScriptWriter {
    out: TokenWriter,
    /// The place that is visited next.
    at: Position,
    /// The current section's key, until something in it has changed.
    unwritten_section: Option<u64>,
    /// Where each of the open levels lies, outermost first.
    levels: Vec<Position>,
    /// How many of the innermost levels have had no change so far.
    unwritten_levels: usize,
}

impl ScriptWriter {
    /// Starts a section, at its item 0. Keys under 2²⁹ are the cheapest.
    #[inline]
    pub fn section(&mut self, key: u64) {
        self.unwritten_section = Some(key);
        self.at = Position::default();
    }

    /// Starts an item. The items of a section or level must ascend.
    #[inline]
    pub fn item(&mut self, item: u32) {
        self.at = Position::start_of(item);
    }

    /// Visits a place that holds a word.
    #[inline]
    pub fn word(&mut self, old: u32, new: u32) {
        if old != new {
            self.changed_word(old ^ new);
        }
        self.at.place += 1;
    }

    /// Never inlined, so that the code for each of a type's fields stays small.
    #[inline(never)]
    fn changed_word(&mut self, xor: u32) {
        self.write_pending_starts();
        self.out.word(self.at, xor);
    }

    /// Visits a place that holds data. Empty data counts as no change.
    pub fn data(&mut self, data: &[u8]) {
        if !data.is_empty() {
            self.write_pending_starts();
            self.out.push(Token::Data(self.at, data));
        }
        self.at.place += 1;
    }

    /// Passes over places that have not changed.
    #[inline]
    pub fn skip(&mut self, places: u32) {
        self.at.place += places;
    }

    /// Visits a place that holds a level, and goes into it.
    pub fn open(&mut self) {
        self.levels.push(std::mem::take(&mut self.at));
        self.unwritten_levels += 1;
    }

    /// Leaves the innermost level.
    ///
    /// # Panics
    /// If none is open.
    pub fn close(&mut self) {
        self.at = self.levels.pop().expect("a level is open");
        self.at.place += 1;
        match self.unwritten_levels {
            0 => self.out.push(Token::Close),
            // Nothing in it has changed, so its start was never written.
            _ => self.unwritten_levels -= 1,
        }
    }

    /// Makes `kept` equal to `new`, which is as long, where they can differ only in `range`. Each block of 64 bytes
    /// is an item of the current section or level, with a place for each word.
    pub fn blocks(&mut self, kept: &mut [u8], new: &[u8], range: std::ops::Range<usize>) {
        let first = range.start / BLOCK;
        let end = range.end.next_multiple_of(BLOCK).min(new.len());
        let pairs = kept[first * BLOCK..end]
            .chunks_mut(BLOCK)
            .zip(new[first * BLOCK..end].chunks(BLOCK));
        for (index, (kept, new)) in (first..).zip(pairs) {
            if kept != new {
                self.item(index as u32);
                let old_block = padded(kept);
                let new_block = padded(new);
                // Little-endian, so that the script is the same on every platform.
                for (old, new) in old_block.as_chunks().0.iter().zip(new_block.as_chunks().0) {
                    self.word(u32::from_le_bytes(*old), u32::from_le_bytes(*new));
                }
                kept.copy_from_slice(new);
            }
        }
    }

    /// Writes the start of the section and the levels that a change lies in, if it is their first.
    #[inline(always)]
    fn write_pending_starts(&mut self) {
        if let Some(key) = self.unwritten_section {
            self.out.push(Token::Section(key));
            self.unwritten_section = None;
        }
        while self.unwritten_levels > 0 {
            let at = self.levels[self.levels.len() - self.unwritten_levels];
            self.out.push(Token::Open(at));
            self.unwritten_levels -= 1;
        }
    }

    /// Adds the sections of another writer. What is written next must start a section.
    pub fn append(&mut self, later: &Self) {
        // A section puts the cursor back to the start, so its bytes do not depend on what comes before.
        self.out.bytes.extend_from_slice(&later.out.bytes);
    }

    /// Hands over the script, and starts afresh.
    pub fn finish(&mut self) -> Script {
        crate::recycle(&mut self.levels);
        Script(self.out.finish())
    }

    /// The size of the writer's working memory.
    pub fn heap_bytes(&self) -> usize {
        self.out.bytes.capacity()
    }
}
