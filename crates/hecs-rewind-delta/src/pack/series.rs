//! One word of an array over time, and the guess at its next value.

use super::bits::{BitReader, BitWriter, unzigzag, width, zigzag};
use super::extrapolate::line_and_curve;

/// From this many changes in a row on, a word's value is stored once and then guessed. Before, its XORs are stored.
const MATURE: u8 = 3;

/// A word that changed in the last patch of its array. Packing and unpacking keep the same list of these.
#[derive(Clone, Copy, Debug)]
pub(super) struct Series {
    /// Which word of the array it is.
    pub index: u32,
    /// Its last values, or while it is young its last XORs, newest first.
    past: [u32; 3],
    /// How many times in a row it has changed, up to [`MATURE`].
    age: u8,
    /// Whether a parabola did better than a line the last time.
    is_curved: bool,
    /// How many bits the last two guesses were off by.
    misses: [u8; 2],
}

impl Series {
    /// A series that starts with this change.
    #[inline]
    pub fn new(index: u32, xor: u32) -> Self {
        Self {
            index,
            past: [xor, 0, 0],
            age: 1,
            is_curved: false,
            misses: [width(xor) as u8; 2],
        }
    }

    /// Whether the change starts from the value that the series knows. It does not if rows have moved in between.
    #[inline(always)]
    pub fn leads_to(&self, xor: u32, now: impl FnOnce() -> u32) -> bool {
        self.age < MATURE || self.past[0] ^ xor == now()
    }

    /// Writes the word's next XOR, which is 0 if the series ends. `now` reads its value after the change.
    #[inline(always)]
    pub fn write(&mut self, out: &mut BitWriter, xor: u32, now: impl FnOnce() -> u32) {
        if self.age < MATURE {
            // A young series has a bit that says whether it goes on.
            out.put(u64::from(xor != 0), 1);
            if xor == 0 {
                return;
            }
            self.age += 1;
            if self.age < MATURE {
                self.past = [xor, self.past[0], 0];
                return out.sized(xor, self.expected());
            }
            self.mature(now() ^ xor);
            out.put(self.past[0].into(), 32);
        }
        // A mature series needs no such bit: a value that has not changed ends it.
        let value = self.past[0] ^ xor;
        let guesses = line_and_curve(self.past);
        let miss = zigzag(value.wrapping_sub(guesses[usize::from(self.is_curved)]));
        out.sized(miss, self.expected());
        self.learn(value, guesses);
    }

    /// Reads what [`write`](Self::write) wrote, and gives the XOR.
    #[inline(always)]
    pub fn read(&mut self, input: &mut BitReader<'_>) -> u32 {
        if self.age < MATURE {
            if input.take(1) == 0 {
                return 0;
            }
            self.age += 1;
            if self.age < MATURE {
                self.past = [input.sized(self.expected()), self.past[0], 0];
                return self.past[0];
            }
            self.mature(input.take(32) as u32);
        }
        let guesses = line_and_curve(self.past);
        let value = unzigzag(input.sized(self.expected()))
            .wrapping_add(guesses[usize::from(self.is_curved)]);
        self.learn(value, guesses);
        value ^ self.past[1]
    }

    /// Turns the two XORs of a young series into values, given the `value` that they led to.
    #[inline]
    fn mature(&mut self, value: u32) {
        self.past = [
            value,
            value ^ self.past[0],
            value ^ self.past[0] ^ self.past[1],
        ];
    }

    /// The width that the next miss is expected to have. It is the smaller of the last two, so that one bounce does not
    /// make the guesses after it dear.
    #[inline]
    fn expected(&self) -> u32 {
        self.misses[0].min(self.misses[1]).into()
    }

    /// Takes in the true value, and notes which guess came closer.
    #[inline]
    fn learn(&mut self, value: u32, guesses: [u32; 2]) {
        let [line, curve] = guesses.map(|guess| zigzag(value.wrapping_sub(guess)));
        self.is_curved = curve < line;
        self.misses = [width(line.min(curve)) as u8, self.misses[0]];
        self.past = [value, self.past[0], self.past[1]];
    }
}
