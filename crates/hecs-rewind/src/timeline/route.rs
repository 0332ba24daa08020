//! The first phase of a seek: it checks that the seek can be made, and works out how its target is related to the
//! current frame. The other phases are in `seek`.

use crate::snapshot::ScannedWorld;
use ahash::AHashSet;
use hecs::{Entity, World};

use super::Timeline;
use super::ring::{Ring, Survivors};
use super::shared_handles::SharedHandles;
use super::stream::{CatchUp, MOST_CATCH_UP_FRAMES};
use crate::snapshot::interrupted;
use crate::snapshot::restore::Scope;
use crate::{Context, Error, Frame};

/// How a seek's target is related to the current frame. It is worked out first, since a seek can change the line.
pub(super) struct Route {
    pub from: Frame,
    pub to: Frame,
    /// The newest frame of the line that the seek starts on.
    pub old_end: Frame,
    /// The number of the frame that the seek goes back to before it goes forward. Events are undone down to it.
    pub turning_point: u64,
    /// Whether the world was cleared since the last record or seek.
    pub was_cleared: bool,
    /// Whether `Still` entities can be taken to hold the current frame's values, and to be the same in the target.
    pub trusts_still: bool,
    pub shared: SharedHandles,
    /// Of the old handles of parked references and moved timeless entities, those that may be reused in the target.
    pub reused_across_forks: AHashSet<(Entity, Frame)>,
}

impl Route {
    /// Whether a live entity's handle may mean another entity in the target.
    #[inline]
    pub fn is_reused(&self, handle: u64, unrecorded: &AHashSet<u64>) -> bool {
        !self.shared.includes(handle) || unrecorded.contains(&handle)
    }

    /// How a flight recorder's snapshot is to follow this seek.
    pub fn catch_up(&self, ring: &Ring) -> CatchUp {
        let from = self.from.number();
        let to = self.to.number();
        let is_along_the_line = self.shared.ancestor.is_none();
        if is_along_the_line && from.abs_diff(to) <= MOST_CATCH_UP_FRAMES {
            let deltas = ring.deltas_between(from.min(to), from.max(to)).into();
            CatchUp::Deltas { deltas, from }
        } else {
            CatchUp::WholeSnapshot
        }
    }
}

impl Timeline {
    /// Makes the checks, scans the world, and works out how `frame` is related to the current one.
    pub(super) fn plan_route<'w>(
        &mut self,
        world: &'w mut World,
        frame: Frame,
        context: &Context<'_>,
    ) -> Result<(ScannedWorld<'w>, Route), Error> {
        self.lineage(frame)?;
        self.registry
            .check_resources(context, true, |storage| storage.rewound)?;
        // A seek repairs a world that an interrupted seek has left, but not one that an interrupted load has.
        let needed_repair = interrupted::needs(world);
        if needed_repair == Some(Scope::Load) {
            return Err(Error::Interrupted);
        }
        let world = self.scan_same_level(world)?;

        let was_cleared = self.was_cleared(&world);
        let lineage = self.lineage(frame)?;
        let kept = self.kept().ok_or(Error::NothingRecorded)?;
        let mut shared = self.shared_handles(frame, &lineage);
        if was_cleared {
            shared.survivors = Survivors::NONE;
        }
        let old_handles = self.parked.old_handles().chain(self.timeless.old_handles());
        let route = Route {
            from: self.current().ok_or(Error::NothingRecorded)?,
            to: frame,
            old_end: *kept.end(),
            turning_point: lineage
                .last_on_the_line()
                .map_or(0, |last| last.min(self.position)),
            was_cleared,
            trusts_still: shared.survivors.are_all()
                && needed_repair.is_none()
                && !self.may_be_off_frame(),
            shared,
            reused_across_forks: self.reused_across_forks(old_handles, &lineage),
        };
        Ok((world, route))
    }
}
