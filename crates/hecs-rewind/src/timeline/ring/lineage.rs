//! Finds the frames that lead to a kept frame, through any branches. It only reads the ring.

use std::sync::Arc;

use super::{CommonAncestor, DeltaList, Frames, Keyframe, Ring, SideLine};
use crate::Frame;
use crate::rewind::Direction;
use crate::snapshot::Delta;

/// The chain of frames that ends at one kept frame. [`Ring::lineage`] makes it. It lets any frame be read as if it were
/// on the line, with no switch of lines.
pub(in crate::timeline) struct Lineage<'a> {
    ring: &'a Ring,
    /// The side line with no fork that it starts on. It is `None` if it starts on the ring's line.
    pub(super) base: Option<&'a SideLine>,
    /// One for each line that it runs along, oldest first. There is at least one.
    legs: Vec<Leg<'a>>,
}

/// The frames of one line that belong to a lineage: from that line's oldest up to and including `last`.
struct Leg<'a> {
    frames: &'a Frames,
    deltas: &'a DeltaList,
    last: u64,
}

impl Ring {
    /// The lineage of a frame, or `None` if the frame is not kept.
    pub fn lineage(&self, mut frame: Frame) -> Option<Lineage<'_>> {
        let mut lineage = Lineage {
            ring: self,
            base: None,
            legs: Vec::new(),
        };
        // Walk from fork to fork, until the line or a side line with no fork is reached.
        while !self.frames.has(frame) {
            // Branches come first, so a pinned frame that a branch has is reached through that branch.
            let side = self.side_lines().find(|side| side.frames.has(frame))?;
            lineage.legs.insert(
                0,
                Leg {
                    frames: &side.frames,
                    deltas: &side.deltas,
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
                deltas: &self.deltas,
                last: frame.number(),
            },
        );
        Some(lineage)
    }
}

impl<'a> Lineage<'a> {
    /// Whether its last frame is on the ring's line.
    pub fn is_the_line(&self) -> bool {
        self.base.is_none() && self.legs.len() == 1
    }

    pub fn oldest(&self) -> u64 {
        self.legs[0].frames.oldest()
    }

    /// The list of the leg that has this frame.
    fn frames_with(&self, number: u64) -> &Frames {
        self.legs[self.legs.partition_point(|leg| leg.last < number)].frames
    }

    /// Its frame of this number, which it must have.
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

    /// The common ancestor with the line that is stored in its base. There is none if it starts on the line, or lies in
    /// the line's evicted past.
    pub fn stored_ancestor(&self) -> Option<Arc<CommonAncestor>> {
        self.base?.ancestor.clone()
    }

    /// The last frame of each leg. All but the final one are forks.
    pub(super) fn leg_ends(&self) -> Vec<Frame> {
        self.legs.iter().map(|leg| self.frame(leg.last)).collect()
    }

    /// The latest frame that leads to both.
    pub fn last_in_common(&self, other: &Self) -> Option<Frame> {
        let shared = self
            .legs
            .iter()
            .zip(&other.legs)
            // Two legs are on the same line if they borrow the same list.
            .take_while(|(a, b)| std::ptr::eq(a.frames, b.frames));
        shared.last().map(|(a, b)| self.frame(a.last.min(b.last)))
    }

    /// The keyframe from which to [approach](Self::approach) its frame `number`. It is `None` if starting from the
    /// line's frame `current` costs no more.
    pub fn keyframe_for(&self, current: u64, number: u64) -> Option<&'a Keyframe> {
        let on_first_leg = number.min(self.legs[0].last);
        match self.base {
            // No deltas lead from the line to a base, so a keyframe is the only way there.
            Some(base) => Some(base.nearest_keyframe(on_first_leg)),
            None => self.ring.shortcut(current, on_first_leg),
        }
    }

    /// Visits the deltas from any frame of the line that it starts on, even one past the fork, to its own frame `to`.
    pub fn approach(&self, from: u64, to: u64, mut visit: impl FnMut(&[&Delta], Direction)) {
        let on_first_leg = to.min(self.legs[0].last);
        self.legs[0].deltas.walk(from, on_first_leg, &mut visit);
        self.advance(on_first_leg, to, visit);
    }

    /// Visits the deltas from one of its frames to a later one.
    pub fn advance(&self, mut from: u64, to: u64, mut visit: impl FnMut(&[&Delta], Direction)) {
        for leg in &self.legs {
            let end = leg.last.min(to);
            if from < end {
                leg.deltas.walk(from, end, &mut visit);
                from = end;
            }
        }
    }
}
