//! Saves a range of the kept frames as a replay.

use std::ops::RangeInclusive;

use super::Timeline;
use crate::save::{FrameState, ReplayWriter};
use crate::snapshot::{PresentValues, Snapshot};
use crate::{Context, Error, Frame, Save, SaveKind, Subject};

impl Timeline {
    /// A save of the last of these frames that also holds all of them, for [`Replay`](crate::Replay) to show.
    ///
    /// Continue can pick it as it would a save, unless it is of a campaign or is [marked as a
    /// clip](Save::mark_as_clip).
    ///
    /// The timeline stays as it is. Each frame is encoded within this call, under the default
    /// [`Limits`](crate::Limits), so it takes about as long as that many saves. The context is that of
    /// [`save_with`](Self::save_with).
    ///
    /// See [`Replay`](crate::Replay) for an example.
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
        let first = self.position_of(*frames.start())?;
        let last = self.position_of(*frames.end())?;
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
        let mut snapshot = self.copy_of(*frames.start())?;
        let mut replay_writer = ReplayWriter::default();
        for position in first..=last {
            if position > first {
                self.ring.travel(&mut snapshot, position - 1, position);
            }
            let present = self.present_in(&snapshot, position);
            let epoch = self.ring.frames.epoch(position);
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
        // A campaign cannot be resumed from one world alone, so its replay is only a clip.
        save.set_kind(Some(if self.clear_evidence.has_campaign() {
            SaveKind::Clip
        } else {
            SaveKind::Replay
        }));
        Ok(save)
    }

    /// The present values of what has no history, as far as they fit the line's frame `position`, which `frame` holds.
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
