//! A stream of bits, and three codes that spend few of them on small numbers.

/// Enough for a width from 0 to 32.
const WIDTH_BITS: u32 = 6;

/// Orders differences as 0, -1, 1, -2, and so on.
#[inline]
pub(super) fn fold(difference: u32) -> u32 {
    difference << 1 ^ ((difference as i32) >> 31) as u32
}

#[inline]
pub(super) fn unfold(folded: u32) -> u32 {
    folded >> 1 ^ (folded & 1).wrapping_neg()
}

#[inline]
pub(super) fn width(value: u32) -> u32 {
    u32::BITS - value.leading_zeros()
}

#[inline]
fn low(value: u64, bits: u32) -> u64 {
    value & ((1 << bits) - 1)
}

#[derive(Debug, Default)]
pub(super) struct Writer {
    words: Vec<u64>,
    held: u64,
    count: u32,
}

impl Writer {
    /// Writes a value that fits into `bits`, which is under 64.
    #[inline]
    pub fn put(&mut self, value: u64, bits: u32) {
        self.held |= value << self.count;
        if self.count + bits >= 64 {
            self.words.push(self.held);
            self.held = value >> (64 - self.count);
        }
        self.count = (self.count + bits) % 64;
    }

    /// Elias' gamma code: one bit for 0, three for 1 and 2, five up to 6.
    #[inline]
    pub fn number(&mut self, number: u32) {
        let code = u64::from(number) + 1;
        let zeros = code.ilog2();
        self.put(1 << zeros, zeros + 1);
        self.put(low(code, zeros), zeros);
    }

    /// Writes how far the value's width is from the expected one, and then its bits below the highest.
    #[inline]
    pub fn sized(&mut self, value: u32, expected: u32) {
        let code = u64::from(fold(width(value).wrapping_sub(expected))) + 1;
        let (zeros, rest) = (code.ilog2(), width(value).saturating_sub(1));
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

pub(super) struct Reader<'a> {
    words: &'a [u64],
    at: usize,
}

impl<'a> Reader<'a> {
    pub fn new(words: &'a [u64]) -> Self {
        Self { words, at: 0 }
    }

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
        (1 << width >> 1 | self.take(width.saturating_sub(1))) as u32
    }

    #[inline]
    pub fn sized(&mut self, expected: u32) -> u32 {
        let ahead = self.peek();
        let zeros = ahead.trailing_zeros();
        let code = 1 << zeros | low(ahead >> (zeros + 1), zeros);
        let width = unfold(code as u32 - 1).wrapping_add(expected);
        let rest = width.saturating_sub(1);
        self.at += (2 * zeros + 1 + rest) as usize;
        (1 << width >> 1 | low(ahead >> (2 * zeros + 1), rest)) as u32
    }
}
