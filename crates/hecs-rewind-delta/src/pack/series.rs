//! One word's values over time, and the guess at its next one.

use super::bits::{Reader, Writer, fold, unfold, width};

/// From this many changes in a row on, a word's value is stored once and then guessed. Before, its XORs are stored.
const MATURE: u8 = 3;

/// A word that changed in the last patch of its array. Packing and unpacking keep the same list of these.
#[derive(Clone, Copy, Debug)]
pub(super) struct Series {
    pub index: u32,
    /// Its last values, or while it is young its last XORs, newest first.
    past: [u32; 3],
    age: u8,
    /// Whether a parabola did better than a line the last time.
    is_curved: bool,
    /// How many bits the last two guesses were off by.
    misses: [u8; 2],
}

/// Whether the bits are a float whose sums stay normal, so that no processor or mode can round them differently.
#[inline]
pub(super) fn is_tame(bits: u32) -> bool {
    (32..224).contains(&(bits >> 23 & 0xff)) | (bits << 1 == 0)
}

/// The next point on a line through the last two values, and on a parabola through the last three.
#[inline]
pub(super) fn line_and_curve(past: [u32; 3]) -> [u32; 2] {
    if past.iter().fold(true, |all, &bits| all & is_tame(bits)) {
        let [a, b, c] = past.map(f32::from_bits);
        let (step, earlier) = (a - b, b - c);
        [a + step, a + (step + (step - earlier))].map(f32::to_bits)
    } else {
        let [a, b, c] = past;
        let step = a.wrapping_sub(b);
        [a.wrapping_add(step), c.wrapping_add(step.wrapping_mul(3))]
    }
}

impl Series {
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
    pub fn write(&mut self, out: &mut Writer, xor: u32, now: impl FnOnce() -> u32) {
        if self.age < MATURE {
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
        let (value, guesses) = (self.past[0] ^ xor, line_and_curve(self.past));
        out.sized(
            fold(value.wrapping_sub(guesses[usize::from(self.is_curved)])),
            self.expected(),
        );
        self.learn(value, guesses);
    }

    /// Reads what [`write`](Self::write) wrote.
    #[inline(always)]
    pub fn read(&mut self, input: &mut Reader<'_>) -> u32 {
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
        let value =
            unfold(input.sized(self.expected())).wrapping_add(guesses[usize::from(self.is_curved)]);
        self.learn(value, guesses);
        value ^ self.past[1]
    }

    #[inline]
    fn mature(&mut self, value: u32) {
        self.past = [
            value,
            value ^ self.past[0],
            value ^ self.past[0] ^ self.past[1],
        ];
    }

    /// The smaller of the two, so that one bounce does not make the guesses after it dear.
    #[inline]
    fn expected(&self) -> u32 {
        self.misses[0].min(self.misses[1]).into()
    }

    #[inline]
    fn learn(&mut self, value: u32, guesses: [u32; 2]) {
        let [line, curve] = guesses.map(|guess| fold(value.wrapping_sub(guess)));
        self.is_curved = curve < line;
        self.misses = [width(line.min(curve)) as u8, self.misses[0]];
        self.past = [value, self.past[0], self.past[1]];
    }
}
