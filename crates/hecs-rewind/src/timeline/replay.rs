//! Saves a stretch of the kept frames.

use std::any::TypeId;
use std::ops::RangeInclusive;

use ahash::AHashSet;

use super::Timeline;
use crate::save::Reel;
use crate::snapshot::{Present, Snapshot};
use crate::{Context, Error, Frame, Save, SaveKind, Subject, Timeless};

impl Timeline {
    /// A save of the last of these frames that also holds all of them, for [`Replay`](crate::Replay) to show.
    ///
    /// Continue can pick it as it would a save, unless it ends before the current frame, is of a campaign, or is
    /// [marked as a clip](Save::mark_as_clip).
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
        let (mut snapshot, mut reel) = (self.copy_of(*frames.start())?, Reel::default());
        for position in first..=last {
            if position > first {
                self.ring.travel(&mut snapshot, position - 1, position);
            }
            let (present, epoch) = (
                self.present_in(&snapshot, position),
                self.ring.frames.epoch(position),
            );
            reel.push(&self.registry, &snapshot, &present, epoch, context)?;
        }
        let present = self.present_in(&snapshot, last);
        let mut save = Save::new(
            &self.registry,
            &snapshot,
            &present,
            &snapshot.resources,
            context,
        )?;
        reel.add_to(&mut save);
        // A campaign cannot go on from one world, and frames that end in the past are not where the player is.
        let could_be_a_save = last == self.position && !self.signs.has_campaign();
        save.set_kind(Some(if could_be_a_save {
            SaveKind::Replay
        } else {
            SaveKind::Clip
        }));
        Ok(save)
    }

    /// What has no history, as far as it fits a kept frame. Today's timeless entities may have had other ids then, or
    /// been within time, or not have existed.
    fn present_in(&self, frame: &Snapshot, position: u64) -> Present {
        let (now, mut then) = (&self.recorder.present, Present::new(&self.registry));
        let is_same_world = self.shares_entities(position);
        let saved_now = now
            .timeless
            .iter()
            .filter(|(layout, _)| layout.saved && is_same_world);
        let saved_now: AHashSet<u64> = saved_now
            .flat_map(|(_, handles)| handles)
            .copied()
            .collect();
        for table in frame
            .ordered()
            .filter(|table| table.layout.timeless && !table.handles.is_empty())
        {
            // Of one that was saved and is gone, no value is known.
            let handles = table
                .handles
                .iter()
                .filter(|handle| !table.layout.saved || saved_now.contains(handle));
            then.timeless
                .push((table.layout.clone(), handles.copied().collect()));
        }
        let timeless: AHashSet<u64> = then
            .timeless
            .iter()
            .flat_map(|(_, handles)| handles)
            .copied()
            .collect();
        let columns = self
            .registry
            .components()
            .iter()
            .zip(&now.components)
            .zip(&mut then.components);
        for ((component, (handles, values)), (kept, kept_values)) in
            columns.filter(|_| is_same_world)
        {
            let is_timeless_marker = component.live.0 == TypeId::of::<Timeless>();
            let has_history = component.storage.rewound || is_timeless_marker;
            for (row, handle) in handles
                .iter()
                .enumerate()
                .filter(|(_, it)| !has_history || timeless.contains(it))
            {
                kept.push(*handle);
                kept_values.extend_from(&**values, row..row + 1);
            }
        }
        then.resources = now
            .resources
            .iter()
            .map(|value| value.duplicate())
            .collect();
        then
    }
}
