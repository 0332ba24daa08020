//! Whether a handle means the same entity in two frames.
//!
//! Along one line of play it does. But hecs gives out the same handles again after a clear or a load, and on each side of
//! a fork.

use std::sync::Arc;

use ahash::AHashSet;
use hecs::Entity;

use super::Timeline;
use super::ring::{Lineage, Parting, Survivors};
use crate::Frame;
use crate::column::bits;

/// How another frame is related to the current one.
pub(super) struct Kinship {
    pub survivors: Survivors,
    /// Nothing if one leads to the other along the line.
    pub parting: Option<Arc<Parting>>,
}

impl Kinship {
    pub fn includes_all(&self) -> bool {
        self.survivors.are_all() && self.parting.is_none()
    }

    pub fn includes(&self, handle: u64) -> bool {
        self.survivors.include(handle)
            && self
                .parting
                .as_ref()
                .is_none_or(|it| it.births.includes(handle))
    }
}

impl Timeline {
    pub(super) fn kinship(&self, frame: Frame, lineage: &Lineage<'_>) -> Kinship {
        self.kinship_through(
            self.parting_from(frame, lineage),
            lineage.epoch(frame.number()),
        )
    }

    /// `epoch` is that of the other frame.
    pub(super) fn kinship_through(&self, parting: Option<Arc<Parting>>, epoch: u64) -> Kinship {
        let own = self.ring.frames.epoch(self.position);
        let between = parting.as_ref().map_or(own, |it| it.epoch);
        Kinship {
            survivors: self
                .ring
                .survivors(own, between)
                .and(self.ring.survivors(between, epoch)),
            parting,
        }
    }

    /// Where a frame's lineage leaves the line. Nothing if it does not.
    pub(super) fn parting_from(&self, frame: Frame, lineage: &Lineage<'_>) -> Option<Arc<Parting>> {
        if lineage.is_the_line() {
            return None;
        }
        let in_common = lineage.last_on_the_line().unwrap_or(frame.number());
        lineage
            .parting()
            .or_else(|| Some(self.parting_at(lineage, in_common)))
    }

    pub(super) fn parting_at(&self, lineage: &Lineage<'_>, number: u64) -> Arc<Parting> {
        Parting::new(
            number,
            lineage.epoch(number),
            &self.copy_along(lineage, number),
        )
    }

    /// Each of `known` is an entity and a frame that knew it. Returns those whose handle may mean another in `target`,
    /// because a fork lies between.
    pub(super) fn estranged(
        &self,
        known: impl Iterator<Item = (Entity, Frame)>,
        target: &Lineage<'_>,
    ) -> AHashSet<(Entity, Frame)> {
        let mut known: Vec<_> = known.filter(|_| self.ring.has_forked).collect();
        known.sort_unstable_by_key(|(_, frame)| *frame);
        let mut estranged = AHashSet::new();
        for of_frame in known.chunk_by(|a, b| a.1 == b.1) {
            let frame = of_frame[0].1;
            let in_common = self
                .ring
                .lineage(frame)
                .and_then(|it| it.last_in_common(target));
            if in_common == Some(frame) {
                continue;
            }
            let parting = in_common.map(|it| self.parting_at(target, it.number()));
            estranged.extend(of_frame.iter().filter(|(entity, _)| {
                parting
                    .as_ref()
                    .is_none_or(|it| !it.births.includes(bits(*entity)))
            }));
        }
        estranged
    }
}
