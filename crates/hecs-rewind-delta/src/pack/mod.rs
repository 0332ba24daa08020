//! Packs the patches of consecutive steps without loss.
//!
//! A word that changes step after step is a series, and costs only the error of a guess from its last values: about one
//! bit for steady motion. Any other word costs its place and the significant bits of its XOR. The work is done a step
//! at a time, so it can be spread over frames.

mod bits;
mod guess;
mod scripts;
mod series;

use std::collections::HashMap;
use std::mem;

pub use self::scripts::{PackedScripts, ScriptPacker};

use self::bits::{Reader, Writer, fold, unfold, width};
use self::series::Series;
use crate::scan::Output;
use crate::{Encoder, Kernel, Patches, Span};

/// One array's part in a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// Tells the array from the others.
    pub key: u64,
    /// Its lengths before and after the step, in any unit.
    pub lengths: [u32; 2],
    /// Its patch.
    pub span: Span,
}

/// What packing and unpacking both know of an array.
#[derive(Debug, Default)]
struct Track {
    length: u32,
    /// Ascending.
    series: Vec<Series>,
}

/// Packs one step after another.
#[derive(Debug, Default)]
pub struct Packer {
    out: Writer,
    steps: usize,
    positions: HashMap<u64, u32>,
    shares: Vec<(u64, usize)>,
    tracks: Vec<Track>,
    series_capacity: usize,
    next: Vec<Series>,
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
    pub fn push(&mut self, label: u32, patches: &Patches, parts: &[(Part, &[u8])]) {
        self.steps += 1;
        self.out.number(label);
        self.out.number(parts.len() as u32);
        let mut expected = 0_u32;
        for &(
            Part {
                key,
                lengths: [before, after],
                span,
            },
            array,
        ) in parts
        {
            let start = self.out.bits();
            let position = *self.positions.entry(key).or_insert_with(|| {
                self.shares.push((key, 0));
                self.tracks.push(Track::default());
                self.tracks.len() as u32 - 1
            });
            let known = mem::replace(&mut self.tracks[position as usize].length, after);
            for (value, guess) in [(position, expected), (before, known), (after, before)] {
                self.out.number(fold(value.wrapping_sub(guess)));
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
        let series = &mut self.tracks[position].series;
        let mut waiting = &series[..];
        patches.for_each_word(span, |index, xor| {
            while let Some((mut ended, rest)) = first_if(waiting, |it| it.index < index) {
                ended.write(out, 0, || 0);
                waiting = rest;
            }
            if let Some((mut going, rest)) = first_if(waiting, |it| it.index == index) {
                waiting = rest;
                if going.leads_to(xor, || word_at(array, index)) {
                    going.write(out, xor, || word_at(array, index));
                    return next.push(going);
                }
                going.write(out, 0, || 0);
            }
            fresh.push((index, xor));
            next.push(Series::new(index, xor));
        });
        waiting
            .iter()
            .copied()
            .for_each(|mut ended| ended.write(out, 0, || 0));
        out.number(fresh.len() as u32);
        let (mut first_free, mut expected) = (0, 0);
        for (index, xor) in fresh.drain(..) {
            out.number(index - first_free);
            out.sized(xor, expected);
            (first_free, expected) = (index.wrapping_add(1), width(xor));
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
            + size_of::<(Track, (u64, usize))>() * self.tracks.capacity();
        let words = size_of::<Series>() * (self.series_capacity + self.next.capacity())
            + 8 * self.fresh.capacity();
        self.out.heap_bytes() + arrays + words
    }
}

#[inline]
fn first_if(list: &[Series], wanted: impl Fn(&Series) -> bool) -> Option<(Series, &[Series])> {
    list.split_first()
        .filter(|(first, _)| wanted(first))
        .map(|(first, rest)| (*first, rest))
}

/// An array counts as ending in zeros.
#[inline]
fn word_at(array: &[u8], index: u32) -> u32 {
    let rest = array.get(4 * index as usize..).unwrap_or_default();
    let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
    u32::from_ne_bytes(rest.first_chunk().copied().unwrap_or_else(padded))
}

impl Packed {
    /// Each step's label, patches and parts, in order.
    pub fn unpack(&self) -> impl Iterator<Item = (u32, Patches, Vec<Part>)> {
        // The encoder only collects words here, so its kernel never runs.
        let (mut input, mut encoder) = (Reader::new(&self.words), Encoder::new(Kernel::best()));
        let mut tracks: Vec<Track> = self.shares.iter().map(|_| Track::default()).collect();
        let mut going = Vec::new();
        (0..self.steps).map(move |_| {
            let (label, count, mut expected) = (input.number(), input.number(), 0);
            let parts = (0..count).map(|_| {
                let position = unfold(input.number()).wrapping_add(expected);
                expected = position + 1;
                let track = &mut tracks[position as usize];
                let before = unfold(input.number()).wrapping_add(track.length);
                track.length = unfold(input.number()).wrapping_add(before);
                let span = encoder
                    .collect(|out| read_words(&mut input, &mut track.series, &mut going, out));
                Part {
                    key: self.shares[position as usize].0,
                    lengths: [before, track.length],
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

/// Reads what [`Packer::push_words`] wrote, and notes the words in ascending order.
fn read_words(
    input: &mut Reader<'_>,
    series: &mut Vec<Series>,
    going: &mut Vec<(Series, u32)>,
    out: &mut Output,
) {
    going.clear();
    going.extend(series.drain(..).filter_map(|mut it| {
        let xor = it.read(input);
        (xor != 0).then_some((it, xor))
    }));
    let mut keep = |(it, xor): (Series, u32)| {
        out.push_word(it.index, xor);
        series.push(it);
    };
    let mut going = going.iter().copied().peekable();
    let (mut first_free, mut expected) = (0, 0);
    for _ in 0..input.number() {
        let index = input.number() + first_free;
        let xor = input.sized(expected);
        (first_free, expected) = (index.wrapping_add(1), width(xor));
        while let Some(earlier) = going.next_if(|(it, _)| it.index < index) {
            keep(earlier);
        }
        keep((Series::new(index, xor), xor));
    }
    going.for_each(keep);
}
