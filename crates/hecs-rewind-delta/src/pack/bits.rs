//! A stream of bits, and three codes that spend few of them on small numbers.
//!
//! Bits fill each 64-bit word from its low end. A value's *width* is the number of its bits up to the highest that is
//! set.

/// Enough for a width from 0 to 32.
const WIDTH_BITS: u32 = 6;

/// Maps the signed differences 0, -1, 1, -2 and so on to 0, 1, 2, 3, so that small ones have a small width.
#[inline]
pub(super) fn zigzag(difference: u32) -> u32 {
    difference << 1 ^ ((difference as i32) >> 31) as u32
}

/// The inverse of [`zigzag`].
#[inline]
pub(super) fn unzigzag(code: u32) -> u32 {
    code >> 1 ^ (code & 1).wrapping_neg()
}

#[inline]
pub(super) fn width(value: u32) -> u32 {
    u32::BITS - value.leading_zeros()
}

/// The lowest `bits` of a value.
#[inline]
fn low(value: u64, bits: u32) -> u64 {
    value & ((1 << bits) - 1)
}

/// Writes a stream of bits.
#[derive(Debug, Default)]
pub(super) struct BitWriter {
    words: Vec<u64>,
    /// The word that is being filled.
    held: u64,
    /// How many of its bits are used.
    count: u32,
}

impl BitWriter {
    /// Writes a value that fits into `bits`, which is under 64.
    #[inline]
    pub fn put(&mut self, value: u64, bits: u32) {
        self.held |= value << self.count;
        if self.count + bits >= 64 {
            self.words.push(self.held);
            // The bits that did not fit start the next word.
            self.held = value >> (64 - self.count);
        }
        self.count = (self.count + bits) % 64;
    }

    /// Elias' gamma code: one bit for 0, three for 1 and 2, five up to 6.
    #[inline]
    pub fn number(&mut self, number: u32) {
        let code = u64::from(number) + 1;
        let zeros = code.ilog2();
        // The zeros say how many bits follow the one, which is the code's highest.
        self.put(1 << zeros, zeros + 1);
        self.put(low(code, zeros), zeros);
    }

    /// Writes how far the value's width is from the expected one, and then its bits below the highest.
    #[inline]
    pub fn sized(&mut self, value: u32, expected: u32) {
        // The gamma code of `number`, put together with the value so that one `put` writes both.
        let code = u64::from(zigzag(width(value).wrapping_sub(expected))) + 1;
        let zeros = code.ilog2();
        let rest = width(value).saturating_sub(1);
        let size = (low(code, zeros) << 1 | 1) << zeros;
        self.put(
            size | low(value.into(), rest) << (2 * zeros + 1),
            2 * zeros + 1 + rest,
        );
    }

    /// For a value of which nothing is expected: its width, and then its bits below the highest.
    #[inline]
    pub fn bare(&mut self, value: u32) {
        let rest = width(value).saturating_sub(1);
        self.put(
            u64::from(width(value)) | low(value.into(), rest) << WIDTH_BITS,
            WIDTH_BITS + rest,
        );
    }

    /// How many bits have been written.
    pub fn bits(&self) -> usize {
        64 * self.words.len() + self.count as usize
    }

    pub fn heap_bytes(&self) -> usize {
        8 * self.words.capacity()
    }

    pub fn finish(mut self) -> Box<[u64]> {
        // The reader looks one word ahead.
        self.words.extend([self.held, 0]);
        self.words.into()
    }
}

/// Reads what a [`BitWriter`] wrote. Each method mirrors the writer's of the same name, and `take` mirrors `put`.
pub(super) struct BitReader<'a> {
    words: &'a [u64],
    /// How many bits have been read.
    at: usize,
}

impl<'a> BitReader<'a> {
    pub fn new(words: &'a [u64]) -> Self {
        Self { words, at: 0 }
    }

    /// The next 64 bits.
    #[inline]
    fn peek(&self) -> u64 {
        let pair = &self.words[self.at / 64..][..2];
        ((u128::from(pair[1]) << 64 | u128::from(pair[0])) >> (self.at % 64)) as u64
    }

    #[inline]
    pub fn take(&mut self, bits: u32) -> u64 {
        let value = low(self.peek(), bits);
        self.at += bits as usize;
        value
    }

    #[inline]
    pub fn number(&mut self) -> u32 {
        let zeros = self.peek().trailing_zeros();
        self.at += zeros as usize + 1;
        ((1 << zeros | self.take(zeros)) - 1) as u32
    }

    #[inline]
    pub fn bare(&mut self) -> u32 {
        let width = self.take(WIDTH_BITS) as u32;
        // The highest bit was not stored. Shifting twice gives that bit, or none for a width of 0.
        (1 << width >> 1 | self.take(width.saturating_sub(1))) as u32
    }

    #[inline]
    pub fn sized(&mut self, expected: u32) -> u32 {
        let ahead = self.peek();
        let zeros = ahead.trailing_zeros();
        let code = 1 << zeros | low(ahead >> (zeros + 1), zeros);
        let width = unzigzag(code as u32 - 1).wrapping_add(expected);
        let rest = width.saturating_sub(1);
        self.at += (2 * zeros + 1 + rest) as usize;
        (1 << width >> 1 | low(ahead >> (2 * zeros + 1), rest)) as u32
    }
}
