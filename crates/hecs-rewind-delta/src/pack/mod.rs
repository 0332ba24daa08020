//! Packs the patches of consecutive steps without loss.
//!
//! A word that changes step after step is a series, and costs only the error of a guess from its last values: about one
//! bit for steady motion. Any other word costs its place and the significant bits of its XOR. The work is done a step
//! at a time, so it can be spread over frames.
//!
//! `scripts` does the same for scripts. Both use only the rest of this crate, run none of a game's code, and do no I/O.
//! Neither stores a model of the data: unpacking makes the same guesses as packing did, from what it has read so far.

mod bits;
mod extrapolate;
mod nodes;
mod predictor;
mod scripts;
mod series;

use std::collections::HashMap;
use std::mem;

pub use self::scripts::{PackedScripts, ScriptPacker};

use self::bits::{BitReader, BitWriter, unzigzag, width, zigzag};
use self::series::Series;
use crate::blocks::PatchBuffer;
use crate::{Encoder, Kernel, Patches, Span};

/// What one step did to one array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArrayStep {
    /// Tells the array from the others.
    pub key: u64,
    /// Its lengths before and after the step, in any unit.
    pub lengths: [u32; 2],
    /// Its patch.
    pub span: Span,
}

/// What packing and unpacking both know of an array.
#[derive(Debug, Default)]
struct ArrayState {
    /// Its length after the last step that changed it.
    length: u32,
    /// The words that changed in that step, ascending.
    series: Vec<Series>,
}

/// Packs one step after another.
#[derive(Debug, Default)]
pub struct Packer {
    out: BitWriter,
    steps: usize,
    /// For each array's key, its position in `shares` and `arrays`.
    positions: HashMap<u64, u32>,
    /// Each array's key, and the bits that it has taken so far.
    shares: Vec<(u64, usize)>,
    arrays: Vec<ArrayState>,
    /// The capacity of all arrays' series together, so that measuring need not visit each.
    series_capacity: usize,
    /// Working memory: the series that the current array has after this step.
    next: Vec<Series>,
    /// Working memory: the index and the XOR of each word that starts a series in this step.
    fresh: Vec<(u32, u32)>,
}

/// The steps that a [`Packer`] was given. They unpack without the arrays.
#[derive(Debug)]
pub struct Packed {
    words: Box<[u64]>,
    steps: usize,
    /// Each array's key, and the bits that it takes.
    shares: Box<[(u64, usize)]>,
}

impl Packer {
    /// Adds a step. Each part comes with its array as it is after the step, and `label` is handed back as it is.
    pub fn push(&mut self, label: u32, patches: &Patches, parts: &[(ArrayStep, &[u8])]) {
        self.steps += 1;
        self.out.number(label);
        self.out.number(parts.len() as u32);
        let mut expected = 0_u32;
        for &(part, array) in parts {
            let ArrayStep { key, span, .. } = part;
            let [before, after] = part.lengths;
            let start = self.out.bits();
            let position = *self.positions.entry(key).or_insert_with(|| {
                self.shares.push((key, 0));
                self.arrays.push(ArrayState::default());
                self.arrays.len() as u32 - 1
            });
            let known = mem::replace(&mut self.arrays[position as usize].length, after);
            // Most often the array is the one after the last, and its length is what it was and stays so. Each costs a
            // bit then.
            for (value, guess) in [(position, expected), (before, known), (after, before)] {
                self.out.number(zigzag(value.wrapping_sub(guess)));
            }
            expected = position + 1;
            self.push_words(position as usize, patches, span, array);
            self.shares[position as usize].1 += self.out.bits() - start;
        }
    }

    /// Writes the next change of each series, and then the words that begin one.
    fn push_words(&mut self, position: usize, patches: &Patches, span: Span, array: &[u8]) {
        let Self {
            out, next, fresh, ..
        } = self;
        let series = &mut self.arrays[position].series;
        // The series and the changed words both ascend, so one pass merges them.
        let mut waiting = &series[..];
        patches.for_each_word(span, |index, xor| {
            while let Some((mut ended, rest)) = first_if(waiting, |series| series.index < index) {
                // This series' word has not changed, which ends it.
                ended.write(out, 0, || 0);
                waiting = rest;
            }
            if let Some((mut continuing, rest)) = first_if(waiting, |series| series.index == index)
            {
                waiting = rest;
                if continuing.leads_to(xor, || word_at(array, index)) {
                    continuing.write(out, xor, || word_at(array, index));
                    next.push(continuing);
                    return;
                }
                // Another row's value has taken the word's place, so the series ends and a new one starts.
                continuing.write(out, 0, || 0);
            }
            fresh.push((index, xor));
            next.push(Series::new(index, xor));
        });
        for mut ended in waiting.iter().copied() {
            ended.write(out, 0, || 0);
        }

        // Each new word is stored as its distance from the last, and its XOR is expected to be as wide as the last's.
        out.number(fresh.len() as u32);
        let mut first_free = 0;
        let mut expected = 0;
        for (index, xor) in fresh.drain(..) {
            out.number(index - first_free);
            out.sized(xor, expected);
            first_free = index.wrapping_add(1);
            expected = width(xor);
        }
        self.series_capacity -= series.capacity();
        series.clear();
        series.append(next);
        self.series_capacity += series.capacity();
    }

    /// Hands over the steps so far, and starts afresh.
    pub fn finish(&mut self) -> Packed {
        let Self {
            out, steps, shares, ..
        } = mem::take(self);
        Packed {
            words: out.finish(),
            steps,
            shares: shares.into(),
        }
    }

    /// The size of the packer's memory.
    pub fn heap_bytes(&self) -> usize {
        let arrays = size_of::<(u64, u32)>() * self.positions.capacity()
            + size_of::<(ArrayState, (u64, usize))>() * self.arrays.capacity();
        let words = size_of::<Series>() * (self.series_capacity + self.next.capacity())
            + 8 * self.fresh.capacity();
        self.out.heap_bytes() + arrays + words
    }
}

/// Splits off a copy of the list's first series, if that is `wanted`.
#[inline]
fn first_if(list: &[Series], wanted: impl Fn(&Series) -> bool) -> Option<(Series, &[Series])> {
    list.split_first()
        .filter(|(first, _)| wanted(first))
        .map(|(first, rest)| (*first, rest))
}

/// A word of an array, which counts as ending in zeros.
#[inline]
fn word_at(array: &[u8], index: u32) -> u32 {
    let rest = array.get(4 * index as usize..).unwrap_or_default();
    let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
    u32::from_ne_bytes(rest.first_chunk().copied().unwrap_or_else(padded))
}

impl Packed {
    /// Each step's label, patches and parts, in order.
    pub fn unpack(&self) -> impl Iterator<Item = (u32, Patches, Vec<ArrayStep>)> {
        let mut input = BitReader::new(&self.words);
        // The encoder only collects words here, so its kernel never runs.
        let mut encoder = Encoder::new(Kernel::best());
        let mut arrays: Vec<ArrayState> =
            self.shares.iter().map(|_| ArrayState::default()).collect();
        let mut continuing = Vec::new();
        (0..self.steps).map(move |_| {
            let label = input.number();
            let count = input.number();
            let mut expected = 0;
            let parts = (0..count).map(|_| {
                let position = unzigzag(input.number()).wrapping_add(expected);
                expected = position + 1;
                let state = &mut arrays[position as usize];
                let before = unzigzag(input.number()).wrapping_add(state.length);
                state.length = unzigzag(input.number()).wrapping_add(before);
                let span = encoder
                    .collect(|out| read_words(&mut input, &mut state.series, &mut continuing, out));
                ArrayStep {
                    key: self.shares[position as usize].0,
                    lengths: [before, state.length],
                    span,
                }
            });
            let parts = parts.collect();
            (label, encoder.finish(), parts)
        })
    }

    /// Each array's key, and how many of the bytes are its own.
    pub fn shares(&self) -> impl Iterator<Item = (u64, usize)> {
        self.shares.iter().map(|&(key, bits)| (key, bits / 8))
    }

    /// The size of all steps.
    pub fn heap_bytes(&self) -> usize {
        size_of_val(&*self.words) + size_of_val(&*self.shares)
    }
}

/// Reads what [`Packer::push_words`] wrote, and adds the words to `out` in ascending order.
///
/// `continuing` is working memory, for the series that go on and their XORs.
fn read_words(
    input: &mut BitReader<'_>,
    series: &mut Vec<Series>,
    continuing: &mut Vec<(Series, u32)>,
    out: &mut PatchBuffer,
) {
    continuing.clear();
    continuing.extend(series.drain(..).filter_map(|mut old| {
        let xor = old.read(input);
        (xor != 0).then_some((old, xor))
    }));
    let mut keep = |kept: Series, xor: u32| {
        out.push_word(kept.index, xor);
        series.push(kept);
    };
    // The words that start a series are stored after the others, and are merged in among them.
    let mut continuing = continuing.iter().copied().peekable();
    let mut first_free = 0;
    let mut expected = 0;
    for _ in 0..input.number() {
        let index = input.number() + first_free;
        let xor = input.sized(expected);
        first_free = index.wrapping_add(1);
        expected = width(xor);
        while let Some((earlier, earlier_xor)) = continuing.next_if(|(old, _)| old.index < index) {
            keep(earlier, earlier_xor);
        }
        keep(Series::new(index, xor), xor);
    }
    for (later, xor) in continuing {
        keep(later, xor);
    }
}
