//! Saves a stretch of the kept frames.

use std::ops::RangeInclusive;

use super::Timeline;
use crate::save::{FrameState, ReplayWriter};
use crate::snapshot::{PresentValues, Snapshot};
use crate::{Context, Error, Frame, Save, SaveKind, Subject};

impl Timeline {
    /// A save of the last of these frames that also holds all of them, for [`Replay`](crate::Replay) to show.
    ///
    /// Continue can pick it as it would a save, unless it is of a campaign or is [marked as a clip](Save::mark_as_clip).
    ///
    /// The timeline stays as it is. Each frame is encoded within this call, under the default
    /// [`Limits`](crate::Limits), so it takes about as long as that many saves. The context is that of
    /// [`save_with`](Self::save_with).
    ///
    /// # Errors
    /// [`Error::FrameNotKept`] or [`Error::NothingRecorded`] if the timeline does not have both ends,
    /// [`Error::Encode`] if the first is after the last, and any error of [`save_with`](Self::save_with) or
    /// [`Save::to_bytes`].
    pub fn save_replay(
        &self,
        frames: RangeInclusive<Frame>,
        context: &Context<'_>,
    ) -> Result<Save, Error> {
        let (first, last) = (
            self.position_of(*frames.start())?,
            self.position_of(*frames.end())?,
        );
        if first > last {
            let cause = format!(
                "its first frame, {}, is after its last, {}",
                frames.start(),
                frames.end()
            );
            return Err(Error::Encode {
                subject: Subject::section("replay"),
                cause: cause.into(),
            });
        }
        let (mut snapshot, mut replay_writer) =
            (self.copy_of(*frames.start())?, ReplayWriter::default());
        for position in first..=last {
            if position > first {
                self.ring.travel(&mut snapshot, position - 1, position);
            }
            let (present, epoch) = (
                self.present_in(&snapshot, position),
                self.ring.frames.epoch(position),
            );
            replay_writer.push(
                &self.registry,
                &FrameState {
                    snapshot: &snapshot,
                    present: &present,
                    epoch,
                },
                context,
            )?;
        }
        let present = self.present_in(&snapshot, last);
        let mut save = Save::new(
            &self.registry,
            &snapshot,
            &present,
            &snapshot.resources,
            context,
        )?;
        replay_writer.add_to(&mut save);
        // A campaign cannot go on from one world.
        save.set_kind(Some(if self.signs.has_campaign() {
            SaveKind::Clip
        } else {
            SaveKind::Replay
        }));
        Ok(save)
    }

    pub(super) fn present_in(&self, frame: &Snapshot, position: u64) -> PresentValues {
        let survivors = self.ring.survivors(
            self.ring.frames.epoch(self.position),
            self.ring.frames.epoch(position),
        );
        self.recorder
            .present
            .as_of(&self.registry, frame, &|handle| survivors.include(handle))
    }
}
