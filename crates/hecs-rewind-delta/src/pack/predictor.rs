//! One word of a script over time, and the guess at its next value.
//!
//! Unlike an array's [`Series`](super::series::Series), it lasts through steps in which the word does not change, and
//! it can follow a row that moves. A *miss* is the error of a guess.

use ahash::AHashMap;

use super::bits::{BitReader, BitWriter, unzigzag, width, zigzag};
use super::extrapolate::{at_old_pace, line_and_curve};

/// A miss that is this many bits wider than expected is a jump.
const JUMP: u32 = 8;

/// How much of a word's past a predictor has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Known {
    /// It has not changed yet.
    #[default]
    Nothing,
    /// One change, as its XOR. Most places never have a second, so their value is not stored yet.
    OneChange,
    /// Its last values, from which the next is guessed.
    Values,
}

/// What packing and unpacking both know of a word. Each place of a script has one.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct WordPredictor {
    known: Known,
    /// Its last values, newest first, or else its one XOR.
    past: [u32; 3],
    /// Whether a parabola did better than a line the last time.
    is_curved: bool,
    /// Whether the last guess was far off. Then either the word has a new pace, as after a bounce, or it goes on at its
    /// old one, as a timer does after it wraps. One bit says which.
    has_jumped: bool,
    /// How many bits the last two guesses were off by.
    misses: [u8; 2],
}

/// The words that changed in the last script, and whose values are known.
///
/// When a row moves, its words go on as before in other places. Such a place takes over the predictor of the old one,
/// which is found by its value.
#[derive(Debug, Default)]
pub(super) struct RecentWords {
    last: Vec<WordPredictor>,
    /// Those of the script that is being packed or unpacked, so far.
    current: Vec<WordPredictor>,
    /// The positions in `last`. Only packing needs them, and fills this when it first does.
    by_value: AHashMap<u32, u32>,
}

impl RecentWords {
    pub fn end_script(&mut self) {
        std::mem::swap(&mut self.last, &mut self.current);
        self.current.clear();
        self.by_value.clear();
    }

    /// How many bits a position in `last` takes.
    fn position_bits(&self) -> u32 {
        width(self.last.len() as u32)
    }

    /// Writes which word of the last script has come to this value, if any has, and returns its predictor.
    fn write_choice(&mut self, out: &mut BitWriter, value: u32) -> Option<WordPredictor> {
        if self.by_value.is_empty() {
            let values = self.last.iter().map(|word| word.past[0]);
            self.by_value.extend(values.zip(0..));
        }
        let found = self.by_value.get(&value).copied();
        out.put(found.is_some().into(), 1);
        let position = found?;
        out.put(position.into(), self.position_bits());
        Some(self.last[position as usize])
    }

    /// Reads what [`write_choice`](Self::write_choice) wrote.
    fn read_choice(&self, input: &mut BitReader<'_>) -> Option<WordPredictor> {
        (input.take(1) == 1).then(|| self.last[input.take(self.position_bits()) as usize])
    }

    pub fn heap_bytes(&self) -> usize {
        let lists = (self.last.capacity() + self.current.capacity()) * size_of::<WordPredictor>();
        lists + self.by_value.capacity() * (size_of::<(u32, u32)>() + 2)
    }
}

impl WordPredictor {
    /// Writes a change, which is not 0 and leads to `value`.
    #[inline(always)]
    pub fn write(&mut self, out: &mut BitWriter, xor: u32, value: u32, recent: &mut RecentWords) {
        let before = value ^ xor;
        if self.known == Known::OneChange {
            // The word has changed again, so its value is now worth storing.
            out.bare(before);
            self.start(before);
        }
        if self.known == Known::Values && before != self.past[0] {
            // Another row has taken the place. No real change leads to the same value, so writing that tells the
            // reader.
            self.write_value(out, self.past[0]);
            self.known = Known::Nothing;
        }
        if self.known == Known::Nothing {
            // If the last script left this value in some place, the row has probably come from there.
            let Some(moved) = recent.write_choice(out, before) else {
                out.bare(xor);
                *self = Self::after_one_change(xor);
                return;
            };
            *self = moved;
        }
        self.write_value(out, value);
        recent.current.push(*self);
    }

    /// Writes a value as the miss of its guess.
    #[inline(always)]
    fn write_value(&mut self, out: &mut BitWriter, value: u32) {
        let guesses = line_and_curve(self.past);
        let miss_of = |guess: u32| zigzag(value.wrapping_sub(guess));
        let mut miss = miss_of(guesses[usize::from(self.is_curved)]);
        if self.has_jumped {
            let keeps_pace = miss_of(at_old_pace(self.past)) < miss_of(guesses[0]);
            out.put(keeps_pace.into(), 1);
            miss = miss_of(if keeps_pace {
                at_old_pace(self.past)
            } else {
                guesses[0]
            });
        }
        out.sized(miss, self.expected());
        self.learn(value, guesses, miss);
    }

    /// Reads what [`write`](Self::write) wrote, and gives the XOR.
    #[inline(always)]
    pub fn read(&mut self, input: &mut BitReader<'_>, recent: &mut RecentWords) -> u32 {
        if self.known == Known::OneChange {
            self.start(input.bare());
        }
        let mut xor = if self.known == Known::Values {
            self.read_value(input)
        } else {
            0
        };
        // Either nothing is known of the word, or another row has taken the place.
        if xor == 0 {
            let Some(moved) = recent.read_choice(input) else {
                *self = Self::after_one_change(input.bare());
                return self.past[0];
            };
            *self = moved;
            xor = self.read_value(input);
        }
        recent.current.push(*self);
        xor
    }

    /// Reads what [`write_value`](Self::write_value) wrote, and gives the XOR with the value before.
    #[inline(always)]
    fn read_value(&mut self, input: &mut BitReader<'_>) -> u32 {
        let guesses = line_and_curve(self.past);
        let guess = if !self.has_jumped {
            guesses[usize::from(self.is_curved)]
        } else if input.take(1) == 1 {
            at_old_pace(self.past)
        } else {
            guesses[0]
        };
        let miss = input.sized(self.expected());
        self.learn(unzigzag(miss).wrapping_add(guess), guesses, miss);
        self.past[0] ^ self.past[1]
    }

    fn after_one_change(xor: u32) -> Self {
        Self {
            known: Known::OneChange,
            past: [xor, 0, 0],
            ..Self::default()
        }
    }

    /// Goes from one known change to known values, given the `value` that the change led to.
    fn start(&mut self, value: u32) {
        let earlier = value ^ self.past[0];
        self.known = Known::Values;
        self.past = [value, earlier, earlier];
    }

    /// The width that the next miss is expected to have. It is the smaller of the last two, so that one jump does not
    /// make the guesses after it dear.
    #[inline]
    fn expected(&self) -> u32 {
        self.misses[0].min(self.misses[1]).into()
    }

    /// Takes in the true value, and decides how the next is guessed.
    #[inline(always)]
    fn learn(&mut self, value: u32, guesses: [u32; 2], miss: u32) {
        let [line, curve] = guesses.map(|guess| zigzag(value.wrapping_sub(guess)));
        // A miss by one is rounding, which a parabola would only repeat.
        self.is_curved = curve < line && line > 2 && !self.has_jumped;
        self.has_jumped = width(miss) >= self.expected() + JUMP;
        self.misses = [width(miss) as u8, self.misses[0]];
        self.past = [value, self.past[0], self.past[1]];
    }
}
