//! Works out whether a handle means the same entity in two frames.
//!
//! Along one line of play it does. But hecs gives out the same handles again after a clear or a load, and on each side
//! of a fork.

use std::sync::Arc;

use ahash::AHashSet;
use hecs::Entity;

use super::Timeline;
use super::ring::{CommonAncestor, Lineage, Survivors};
use crate::Frame;
use crate::column::bits;

/// The handles that mean the same entity in the current frame and in another. A seek or a recall makes it, and treats
/// every other handle as reused.
pub(super) struct SharedHandles {
    /// The entities that live through the clears and loads between the two frames.
    pub survivors: Survivors,
    /// The last frame that leads to both. It is `None` if both are on the line.
    pub ancestor: Option<Arc<CommonAncestor>>,
}

impl SharedHandles {
    pub fn includes_all(&self) -> bool {
        self.survivors.are_all() && self.ancestor.is_none()
    }

    pub fn includes(&self, handle: u64) -> bool {
        // Across a fork, only an entity that was born before it is the same on both sides.
        self.survivors.include(handle)
            && self
                .ancestor
                .as_ref()
                .is_none_or(|ancestor| ancestor.births.includes(handle))
    }
}

impl Timeline {
    /// The handles that the current frame shares with `frame`, whose lineage this is.
    pub(super) fn shared_handles(&self, frame: Frame, lineage: &Lineage<'_>) -> SharedHandles {
        self.shared_handles_through(
            self.common_ancestor(frame, lineage),
            lineage.epoch(frame.number()),
        )
    }

    /// The handles that the current frame shares with a frame in `other_epoch`, which is reached by way of `ancestor`.
    pub(super) fn shared_handles_through(
        &self,
        ancestor: Option<Arc<CommonAncestor>>,
        other_epoch: u64,
    ) -> SharedHandles {
        let current_epoch = self.ring.frames.epoch(self.position);
        let ancestor_epoch = ancestor.as_ref().map_or(current_epoch, |it| it.epoch);
        // An entity must live through both halves of the way: back to the ancestor, and on to the other frame.
        let going_back = self.ring.survivors(current_epoch, ancestor_epoch);
        let going_on = self.ring.survivors(ancestor_epoch, other_epoch);
        SharedHandles {
            survivors: going_back.and(going_on),
            ancestor,
        }
    }

    /// The frame at which the lineage of `frame` leaves the line. It is `None` if `frame` is on the line.
    pub(super) fn common_ancestor(
        &self,
        frame: Frame,
        lineage: &Lineage<'_>,
    ) -> Option<Arc<CommonAncestor>> {
        if lineage.is_the_line() {
            return None;
        }
        // A side line with no fork and no stored ancestor lies in the line's evicted past, so `frame` is the ancestor.
        let in_common = lineage.last_on_the_line().unwrap_or(frame.number());
        lineage
            .stored_ancestor()
            .or_else(|| Some(self.ancestor_at(lineage, in_common)))
    }

    /// Describes one frame of a lineage as a common ancestor. It builds a copy of that whole frame to do so.
    pub(super) fn ancestor_at(&self, lineage: &Lineage<'_>, number: u64) -> Arc<CommonAncestor> {
        CommonAncestor::new(
            number,
            lineage.epoch(number),
            &self.copy_along(lineage, number),
        )
    }

    /// Each of `known` is a handle, with a frame in which it meant a certain entity. Returns those that may mean
    /// another entity in the last frame of `target`, because a fork lies between.
    pub(super) fn reused_across_forks(
        &self,
        known: impl Iterator<Item = (Entity, Frame)>,
        target: &Lineage<'_>,
    ) -> AHashSet<(Entity, Frame)> {
        let mut known: Vec<_> = known.filter(|_| self.ring.has_forked).collect();
        // Each ancestor costs a copy of a frame, so the handles of one frame are dealt with together.
        known.sort_unstable_by_key(|(_, frame)| *frame);
        let mut reused = AHashSet::new();
        for of_frame in known.chunk_by(|(_, a), (_, b)| a == b) {
            let (_, frame) = of_frame[0];
            let in_common = self
                .ring
                .lineage(frame)
                .and_then(|lineage| lineage.last_in_common(target));
            // The frame leads to the target, so no fork lies between them.
            if in_common == Some(frame) {
                continue;
            }
            // With no kept frame in common, nothing shows that any of the handles is the same.
            let ancestor = in_common.map(|common| self.ancestor_at(target, common.number()));
            reused.extend(of_frame.iter().filter(|(entity, _)| {
                ancestor
                    .as_ref()
                    .is_none_or(|ancestor| !ancestor.births.includes(bits(*entity)))
            }));
        }
        reused
    }
}
