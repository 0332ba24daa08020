//! The frames that lead to a kept frame, wherever that lies. It is for reading, and changes nothing.

use std::sync::Arc;

use super::{Frames, Keyframe, Parting, Pieces, Ring, SideLine};
use crate::Frame;
use crate::rewind::Direction;
use crate::snapshot::Delta;

pub(in crate::timeline) struct Lineage<'a> {
    ring: &'a Ring,
    /// Where it starts, if that is not the ring's line.
    pub(super) base: Option<&'a SideLine>,
    /// Oldest first.
    legs: Vec<Leg<'a>>,
}

/// The frames of one line, up to `last`.
struct Leg<'a> {
    frames: &'a Frames,
    pieces: &'a Pieces,
    last: u64,
}

impl Ring {
    /// Nothing if the frame is not kept.
    pub fn lineage(&self, mut frame: Frame) -> Option<Lineage<'_>> {
        let mut lineage = Lineage {
            ring: self,
            base: None,
            legs: Vec::new(),
        };
        while !self.frames.has(frame) {
            let side = self
                .branches
                .iter()
                .chain(&self.checkpoints)
                .find(|it| it.frames.has(frame))?;
            lineage.legs.insert(
                0,
                Leg {
                    frames: &side.frames,
                    pieces: &side.pieces,
                    last: frame.number(),
                },
            );
            match side.fork {
                Some(fork) => frame = fork,
                None => {
                    return Some(Lineage {
                        base: Some(side),
                        ..lineage
                    });
                }
            }
        }
        lineage.legs.insert(
            0,
            Leg {
                frames: &self.frames,
                pieces: &self.pieces,
                last: frame.number(),
            },
        );
        Some(lineage)
    }
}

impl<'a> Lineage<'a> {
    pub fn is_the_line(&self) -> bool {
        self.base.is_none() && self.legs.len() == 1
    }

    pub fn oldest(&self) -> u64 {
        self.legs[0].frames.oldest()
    }

    fn frames_with(&self, number: u64) -> &Frames {
        self.legs[self.legs.partition_point(|leg| leg.last < number)].frames
    }

    /// One of its frames.
    pub fn frame(&self, number: u64) -> Frame {
        self.frames_with(number)
            .get(number)
            .expect("it is within the lineage")
    }

    pub fn epoch(&self, number: u64) -> u64 {
        self.frames_with(number).epoch(number)
    }

    /// The last frame that it has on the ring's line, if any.
    pub fn last_on_the_line(&self) -> Option<u64> {
        self.base.is_none().then_some(self.legs[0].last)
    }

    /// If it has no frame on the line: where it parted from that. Nothing if it lies in the line's evicted past.
    pub fn parting(&self) -> Option<Arc<Parting>> {
        self.base?.parting.clone()
    }

    /// The last frame of its first leg, and then that of each other.
    pub(super) fn stations(&self) -> Vec<Frame> {
        self.legs.iter().map(|leg| self.frame(leg.last)).collect()
    }

    /// The latest frame that leads to both.
    pub fn last_in_common(&self, other: &Self) -> Option<Frame> {
        let shared = self
            .legs
            .iter()
            .zip(&other.legs)
            .take_while(|(a, b)| std::ptr::eq(a.frames, b.frames));
        shared.last().map(|(a, b)| self.frame(a.last.min(b.last)))
    }

    /// The keyframe from which to [approach](Self::approach) a frame, unless the line's frame `current` is as good.
    pub fn keyframe_for(&self, current: u64, number: u64) -> Option<&'a Keyframe> {
        let turn = number.min(self.legs[0].last);
        match self.base {
            Some(base) => Some(base.nearest_keyframe(turn)),
            None => self.ring.shortcut(current, turn),
        }
    }

    /// Visits the deltas from any frame of the line that it starts on, to one of its own.
    pub fn approach(&self, from: u64, to: u64, mut visit: impl FnMut(&[&Delta], Direction)) {
        let turn = to.min(self.legs[0].last);
        self.legs[0].pieces.walk(from, turn, &mut visit);
        self.advance(turn, to, visit);
    }

    /// Visits the deltas from one of its frames to a later one.
    pub fn advance(&self, mut from: u64, to: u64, mut visit: impl FnMut(&[&Delta], Direction)) {
        for leg in &self.legs {
            let end = leg.last.min(to);
            if from < end {
                leg.pieces.walk(from, end, &mut visit);
                from = end;
            }
        }
    }
}
