//! Packs old frames a few at a time, trailing the newest.
//!
//! Packing needs each frame's values and not only its changes. So it starts from a keyframe, and moves a snapshot
//! of its own forward as it goes.
//!
//! A record packs before it adds its own frame, so that another thread, if there is one, can pack while it compares.

use super::Ring;
use super::deltas::DeltaEntry;
use super::stretch::StretchBuilder;
use crate::Capacity;
use crate::snapshot::{Delta, Snapshot};

/// This many of the newest frames stay unpacked, so that short rewinds stay fast.
const UNPACKED_FRAMES: u64 = 600;

/// When memory is short, only this many are sure to stay unpacked. That is enough for rollback.
const FEWEST_UNPACKED_FRAMES: u64 = 16;

/// One record packs at most this many deltas.
const FRAMES_AT_ONCE: usize = 4;
/// One record packs at most this many bytes, or an eighth of a snapshot if that is more. A delta that is larger by
/// itself stays unpacked.
const BYTES_AT_ONCE: usize = 512 << 10;

/// A stretch ends at this many deltas, or when their unpacked size reaches the larger of [`STRETCH_BYTES`] and a
/// snapshot. That bounds the time to unpack it or to drop it.
const STRETCH_FRAMES: usize = 256;
const STRETCH_BYTES: usize = 3 * BYTES_AT_ONCE;

/// One stretch has at most 1/16 of the room for history. When memory is short, that is the unpacked frames' share too.
const ROOM_DIVISOR: usize = 16;

/// Among packed frames, a keyframe is kept if the packed size of the deltas since the last one is this many keyframes.
const PACKED_SPACING: usize = 2;
/// It is also kept if their unpacked size is this many keyframes.
const UNPACKED_SPACING: u64 = 24;

/// For that spacing a smaller keyframe counts as this large, since seeks are then quick enough with fewer of them.
const SMALLEST_SPACING_UNIT: usize = 128 << 10;

/// Packing's snapshot is measured again once the deltas applied to it reach 1/16 of its size.
const MEASURES_PER_SNAPSHOT: usize = 16;

/// While a script is being packed, each of its bytes can take this many of working memory.
const SCRIPT_WORKING_BYTES: usize = 24;

/// That working memory takes at most about 1/4 of the room for history.
const WORKING_ROOM_DIVISOR: usize = 4;

/// Packing a byte takes about as long as comparing this many.
const COST_OF_A_BYTE: usize = 256;

/// The sizes that packing sets its limits by. The timeline works them out at each eviction.
#[derive(Clone, Copy, Default)]
pub(in crate::timeline) struct Budget {
    /// The part of the byte limit that is left for the ring.
    pub room: usize,
    pub snapshot_bytes: usize,
}

/// How far packing has come. The ring has one from when the first frame is due, for as long as there is room for it.
pub(super) struct PackingState {
    /// Packing's own snapshot, which holds the frame `number`.
    own_snapshot: Snapshot,
    /// The size of `own_snapshot` when it was last measured.
    own_snapshot_bytes: usize,
    /// How many bytes of deltas have been applied to `own_snapshot` since then.
    unmeasured: usize,
    /// The last frame that packing has passed. All deltas after it are unpacked.
    number: u64,
    builder: Option<StretchBuilder>,
    /// The size of the stretches that were finished since the last keyframe that was kept.
    packed_since_keyframe: usize,
}

/// What packing does with a delta that it passes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Treatment {
    Pack,
    /// The delta is too large, and stays unpacked.
    Skip,
}

/// The limits for one record's share of packing, in bytes.
struct PackLimits {
    /// For all the deltas that the record packs, without their clones.
    per_record: usize,
    /// For the deltas of one stretch, with their clones.
    per_stretch: usize,
    working_memory: usize,
}

impl PackLimits {
    fn new(budget: Budget) -> Self {
        Self {
            per_record: BYTES_AT_ONCE.max(budget.snapshot_bytes / 8),
            per_stretch: STRETCH_BYTES
                .max(budget.snapshot_bytes)
                .min(budget.room / ROOM_DIVISOR),
            working_memory: budget.room / WORKING_ROOM_DIVISOR,
        }
    }
}

impl PackingState {
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.own_snapshot_bytes
            + self.builder.as_ref().map_or(0, StretchBuilder::bytes)
    }

    fn measure(&mut self) {
        self.own_snapshot_bytes = self.own_snapshot.bytes();
        self.unmeasured = 0;
    }

    /// Moves packing's snapshot on to the frame `number`, and adds the delta to the unfinished stretch unless it is
    /// skipped.
    fn advance(&mut self, number: u64, delta: &Delta, treatment: Treatment) {
        let values = self.own_snapshot.advance(delta);
        self.number = number;
        if treatment == Treatment::Pack {
            self.builder
                .get_or_insert_with(|| StretchBuilder::new(number))
                .push(number, delta, &self.own_snapshot, &values);
        }
        // Measuring visits every column, which is too much work for each small step.
        self.unmeasured += delta.heap_bytes();
        if self.unmeasured > self.own_snapshot_bytes / MEASURES_PER_SNAPSHOT {
            self.measure();
        }
    }
}

impl Ring {
    /// Does the part of packing that needs the current snapshot. If [`pack`](Self::pack) then has something to do, it
    /// returns an estimate of that work, as the number of bytes that could be compared in the same time.
    pub fn prepare_packing(
        &mut self,
        capacity: Capacity,
        budget: Budget,
        snapshot: &Snapshot,
    ) -> Option<usize> {
        // With less room, packing's own memory would cost more history than it gains.
        if budget.room / 4 < budget.snapshot_bytes.max(8 << 10) {
            self.stop_packing();
            return None;
        }
        let (from, _) = self.next_due(capacity, budget.room)?;
        let Some(packing) = &mut self.packing else {
            // Starting copies a whole keyframe, and is all that this record does.
            self.start_packing(self.keyframes.position_from(self.packed_up_to), snapshot);
            return None;
        };
        // The deltas ahead may name tables that are newer than packing's snapshot.
        packing.own_snapshot.add_tables_of(snapshot);
        Some(COST_OF_A_BYTE.saturating_mul(self.deltas.after(from)?.unpacked()?.packable_bytes()))
    }

    /// If a delta is due to be packed, returns the frame that packing is at or would start from, and the frame that the
    /// delta leads to.
    fn next_due(&self, capacity: Capacity, room: usize) -> Option<(u64, u64)> {
        let from = match &self.packing {
            Some(packing) => packing.number,
            None => {
                self.keyframes
                    .list()
                    .get(self.keyframes.position_from(self.packed_up_to))?
                    .number
            }
        };
        let number = self.deltas.after(from)?.last;
        self.is_due(number, capacity, room)
            .then_some((from, number))
    }

    /// Does one record's share of packing. [`prepare_packing`](Self::prepare_packing) must have returned some work.
    pub fn pack(&mut self, capacity: Capacity, budget: Budget) {
        let limits = PackLimits::new(budget);
        let mut work = 0;
        for _ in 0..FRAMES_AT_ONCE {
            let Some((from, number)) = self.next_due(capacity, budget.room) else {
                return;
            };
            let Some(delta) = self.deltas.after(from).and_then(DeltaEntry::unpacked) else {
                unreachable!("what lies ahead of packing is loose")
            };
            let bytes = delta.packable_bytes();
            let with_clones = delta.heap_bytes();
            work += bytes;
            // The first delta is passed whatever its size, or packing would never get past a large one.
            if work > limits.per_record && work > bytes {
                return;
            }
            let fits = bytes <= limits.per_record
                && with_clones <= limits.per_stretch
                && delta.script.heap_bytes() * SCRIPT_WORKING_BYTES <= limits.working_memory;

            let builder = self
                .packing
                .as_ref()
                .and_then(|packing| packing.builder.as_ref());
            let ends_stretch = builder.is_some_and(|builder| {
                let is_full = builder.steps == STRETCH_FRAMES
                    || builder.bytes_with_clones + with_clones > limits.per_stretch
                    || builder.bytes() > limits.working_memory;
                // A stretch cannot leave out a delta, and stores the gap between two as a `u32`.
                is_full || !fits || number - builder.last > u32::MAX.into()
            });
            if ends_stretch {
                self.finish_stretch();
            }

            // Finishing a stretch changes the list, so the delta is looked up again.
            let delta = self.deltas.after(from).and_then(DeltaEntry::unpacked);
            let (Some(packing), Some(delta)) = (&mut self.packing, delta) else {
                unreachable!("what lies ahead of packing is loose");
            };
            let treatment = if fits {
                Treatment::Pack
            } else {
                Treatment::Skip
            };
            packing.advance(number, delta, treatment);
        }
    }

    /// Starts packing from the keyframe at `position`, which is dropped: packing's snapshot takes its place in memory.
    fn start_packing(&mut self, position: usize, snapshot: &Snapshot) {
        let keyframe = &self.keyframes.list()[position];
        let mut own_snapshot = snapshot.empty();
        own_snapshot.copy_columns(&|id| keyframe.column(id));
        self.packing = Some(Box::new(PackingState {
            own_snapshot_bytes: own_snapshot.bytes(),
            own_snapshot,
            unmeasured: 0,
            number: keyframe.number,
            builder: None,
            packed_since_keyframe: 0,
        }));
        self.keyframes.retire(position);
    }

    /// Whether the delta that leads to the frame `number` should be packed now.
    fn is_due(&self, number: u64, capacity: Capacity, room: usize) -> bool {
        let newest = self.frames.newest();
        let age = newest - number;
        // Memory counts as short once 75% of the room is used.
        let is_short = self.bytes() > room - room / 4;
        if age >= UNPACKED_FRAMES {
            // Under a low limit of frames, an old frame is soon evicted anyway.
            return is_short || capacity.frames as u64 > 2 * UNPACKED_FRAMES;
        }
        let weight_from_here = || self.deltas.weight(newest) - self.deltas.weight(number - 1);
        is_short
            && age >= FEWEST_UNPACKED_FRAMES
            && weight_from_here() > (room / ROOM_DIVISOR) as u64
    }

    /// Puts the unfinished stretch, if there is one, in the place of its deltas, and thins the keyframes among its
    /// frames.
    fn finish_stretch(&mut self) {
        let Some(packing) = &mut self.packing else {
            return;
        };
        let Some(builder) = packing.builder.take() else {
            return;
        };
        let first = builder.first;
        let last = builder.last;
        packing.packed_since_keyframe +=
            self.deltas
                .pack(first, last, builder.finish(&packing.own_snapshot));
        self.packed_up_to = last;
        // Keyframes were spaced for unpacked deltas. If all stayed, they would outweigh the packed ones.
        let mut at = self.keyframes.position_from(first);
        while let Some(keyframe) = self
            .keyframes
            .list()
            .get(at)
            .filter(|keyframe| keyframe.number <= last)
        {
            let previous = at
                .checked_sub(1)
                .map_or(self.frames.oldest(), |at| self.keyframes.list()[at].number);
            let unpacked = self.deltas.weight(keyframe.number) - self.deltas.weight(previous);
            let unit = keyframe.bytes.max(SMALLEST_SPACING_UNIT);
            if packing.packed_since_keyframe >= PACKED_SPACING * unit
                || unpacked >= UNPACKED_SPACING * unit as u64
            {
                packing.packed_since_keyframe = 0;
                at += 1;
            } else {
                self.keyframes.retire(at);
            }
        }
    }

    fn stop_packing(&mut self) {
        self.finish_stretch();
        self.packing = None;
    }

    /// Takes packing back to the frame `number` if it has passed that, because the later frames are about to leave the
    /// line. `snapshot` holds the frame `number`.
    pub(super) fn pack_nothing_after(&mut self, number: u64, snapshot: &Snapshot) {
        if self
            .packing
            .as_ref()
            .is_some_and(|packing| packing.number > number)
        {
            self.finish_stretch();
        }
        if let Some(packing) = self
            .packing
            .as_mut()
            .filter(|packing| packing.number > number)
        {
            packing.own_snapshot.copy_from(snapshot);
            packing.number = number;
            packing.measure();
        }
        self.packed_up_to = self.packed_up_to.min(number);
    }

    /// Makes packing let go of the frames before `number`, which are about to be evicted.
    pub(super) fn pack_nothing_before(&mut self, number: u64) {
        let Some(packing) = &self.packing else { return };
        if self
            .deltas
            .after(packing.number)
            .is_some_and(|next| next.last <= number)
        {
            // Its next delta is about to go, so its snapshot could not move on.
            self.stop_packing();
        } else if packing
            .builder
            .as_ref()
            .is_some_and(|builder| builder.first <= number)
        {
            // A stretch replaces its deltas in the list, so it must be finished while they are all there.
            self.finish_stretch();
        }
    }

    /// Gives up packing's memory, as the last resort of a byte limit. Returns false if it had none.
    pub(super) fn drop_packing(&mut self) -> bool {
        let had_some = self.packing.is_some();
        self.stop_packing();
        had_some
    }
}
