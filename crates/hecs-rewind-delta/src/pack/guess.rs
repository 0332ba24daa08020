//! The guess at the next value of one word of a script.

use ahash::AHashMap;

use super::bits::{Reader, Writer, fold, unfold, width};
use super::series::{is_tame, line_and_curve};

/// A miss that is this many bits wider than expected is a jump.
const JUMP: u32 = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Known {
    #[default]
    Nothing,
    /// One change, as its XOR. Most places never have a second, so their value is not stored yet.
    OneChange,
    Values,
}

/// What packing and unpacking both know of a word.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Guess {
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
/// When a row moves, its words go on as before in other places. Such a place takes over the guess of the old one,
/// which is found by its value.
#[derive(Debug, Default)]
pub(super) struct Recent {
    last: Vec<Guess>,
    current: Vec<Guess>,
    /// The positions in `last`. Only packing needs them, and fills this when it first does.
    by_value: AHashMap<u32, u32>,
}

impl Recent {
    pub fn end_script(&mut self) {
        std::mem::swap(&mut self.last, &mut self.current);
        self.current.clear();
        self.by_value.clear();
    }

    fn position_bits(&self) -> u32 {
        width(self.last.len() as u32)
    }

    /// Writes which guess has come to this value, if any has.
    fn write_choice(&mut self, out: &mut Writer, value: u32) -> Option<Guess> {
        if self.by_value.is_empty() {
            self.by_value
                .extend(self.last.iter().map(|guess| guess.past[0]).zip(0..));
        }
        let position = self.by_value.get(&value).copied();
        out.put(position.is_some().into(), 1);
        out.put(position?.into(), self.position_bits());
        Some(self.last[position? as usize])
    }

    fn read_choice(&self, input: &mut Reader<'_>) -> Option<Guess> {
        (input.take(1) == 1).then(|| self.last[input.take(self.position_bits()) as usize])
    }

    pub fn heap_bytes(&self) -> usize {
        let lists = (self.last.capacity() + self.current.capacity()) * size_of::<Guess>();
        lists + self.by_value.capacity() * (size_of::<(u32, u32)>() + 2)
    }
}

impl Guess {
    /// Writes a change, which is not 0 and leads to `value`.
    #[inline(always)]
    pub fn write(&mut self, out: &mut Writer, xor: u32, value: u32, recent: &mut Recent) {
        let before = value ^ xor;
        if self.known == Known::OneChange {
            out.bare(before);
            self.start(before);
        }
        if self.known == Known::Values && before != self.past[0] {
            // Another row has taken the place. A change to the same value says so.
            self.write_value(out, self.past[0]);
            self.known = Known::Nothing;
        }
        if self.known == Known::Nothing {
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

    #[inline(always)]
    fn write_value(&mut self, out: &mut Writer, value: u32) {
        let guesses = line_and_curve(self.past);
        let miss_of = |guess: u32| fold(value.wrapping_sub(guess));
        let mut miss = miss_of(guesses[usize::from(self.is_curved)]);
        if self.has_jumped {
            let keeps_pace = miss_of(self.at_old_pace()) < miss_of(guesses[0]);
            out.put(keeps_pace.into(), 1);
            miss = miss_of(if keeps_pace {
                self.at_old_pace()
            } else {
                guesses[0]
            });
        }
        out.sized(miss, self.expected());
        self.learn(value, guesses, miss);
    }

    /// Reads what [`write`](Self::write) wrote, and gives the XOR.
    #[inline(always)]
    pub fn read(&mut self, input: &mut Reader<'_>, recent: &mut Recent) -> u32 {
        if self.known == Known::OneChange {
            self.start(input.bare());
        }
        let mut xor = if self.known == Known::Values {
            self.read_value(input)
        } else {
            0
        };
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

    #[inline(always)]
    fn read_value(&mut self, input: &mut Reader<'_>) -> u32 {
        let guesses = line_and_curve(self.past);
        let guess = match self.has_jumped {
            false => guesses[usize::from(self.is_curved)],
            true if input.take(1) == 1 => self.at_old_pace(),
            true => guesses[0],
        };
        let miss = input.sized(self.expected());
        self.learn(unfold(miss).wrapping_add(guess), guesses, miss);
        self.past[0] ^ self.past[1]
    }

    fn after_one_change(xor: u32) -> Self {
        Self {
            known: Known::OneChange,
            past: [xor, 0, 0],
            ..Self::default()
        }
    }

    /// Takes the value that the one change led to.
    fn start(&mut self, value: u32) {
        let earlier = value ^ self.past[0];
        (self.known, self.past) = (Known::Values, [value, earlier, earlier]);
    }

    /// The last value, moved on by the step before the last.
    fn at_old_pace(&self) -> u32 {
        if self.past.into_iter().all(is_tame) {
            let [a, b, c] = self.past.map(f32::from_bits);
            (a + (b - c)).to_bits()
        } else {
            let [a, b, c] = self.past;
            a.wrapping_add(b.wrapping_sub(c))
        }
    }

    /// The smaller of the two, so that one jump does not make the guesses after it dear.
    #[inline]
    fn expected(&self) -> u32 {
        self.misses[0].min(self.misses[1]).into()
    }

    #[inline(always)]
    fn learn(&mut self, value: u32, guesses: [u32; 2], miss: u32) {
        let [line, curve] = guesses.map(|guess| fold(value.wrapping_sub(guess)));
        // A miss by one is rounding, which a parabola would only repeat.
        self.is_curved = curve < line && line > 2 && !self.has_jumped;
        self.has_jumped = width(miss) >= self.expected() + JUMP;
        self.misses = [width(miss) as u8, self.misses[0]];
        self.past = [value, self.past[0], self.past[1]];
    }
}
