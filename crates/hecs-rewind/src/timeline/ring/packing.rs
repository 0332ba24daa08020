//! Packs old frames a few at a time, trailing the newest.
//!
//! Packing needs each frame's values and not only its changes. So it starts from a keyframe, and moves a snapshot
//! of its own forward as it goes.

use super::Ring;
use super::stretch::Draft;
use crate::Capacity;
use crate::snapshot::{Delta, Snapshot};

/// This many of the newest frames stay loose, where seeking is fastest.
const LOOSE_FRAMES: u64 = 600;

/// And this many when memory is short, which is enough for rollback.
const FEWEST_LOOSE_FRAMES: u64 = 16;

/// One record packs at most this many frames, and of loose bytes the larger of [`WORK`] and an eighth of a snapshot.
/// A frame that is larger by itself stays loose.
const FRAMES_AT_ONCE: usize = 4;
const WORK: usize = 512 << 10;

/// A stretch ends at this many frames, or when its loose size reaches the larger of [`STRETCH_BYTES`] and a snapshot. That
/// bounds the time to unpack it or to drop it.
const STRETCH_FRAMES: usize = 256;
const STRETCH_BYTES: usize = 3 * WORK;

/// Of the room for history, the loose frames and one stretch each take at most this part when memory is short.
const PART_OF_ROOM: usize = 16;

/// Among packed frames, a keyframe is kept when the changes since the last one outweigh this many snapshots, counted
/// as they are packed or as they were loose.
const PACKED_SPACING: usize = 2;
const UNPACKED_SPACING: u64 = 24;

/// A smaller snapshot counts as this large there, since seeks are then quick enough with fewer keyframes.
const SMALLEST_SPACING_UNIT: usize = 128 << 10;

/// The state is measured this often while it takes deltas of its own size.
const MEASURES_PER_SNAPSHOT: usize = 16;

/// While a script is being packed, each of its bytes can take this many of working memory.
const SCRIPT_WORKING_BYTES: usize = 24;

/// Of the room for history, that working memory takes at most about this part.
const PART_FOR_WORK: usize = 4;

/// Packing a byte takes about as long as comparing this many.
const COST_OF_A_BYTE: usize = 256;

/// The memory that packing goes by.
#[derive(Clone, Copy, Default)]
pub(in crate::timeline) struct Budget {
    /// The part of the byte limit that is left for the ring.
    pub room: usize,
    pub snapshot_bytes: usize,
}

pub(super) struct Packing {
    /// The frame `number`, up to which packing has come.
    state: Snapshot,
    state_bytes: usize,
    /// How many bytes of deltas the state has taken since it was measured.
    unmeasured: usize,
    number: u64,
    draft: Option<Draft>,
    packed_since_keyframe: usize,
}

impl Packing {
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + self.state_bytes + self.draft.as_ref().map_or(0, Draft::bytes)
    }

    fn measure(&mut self) {
        (self.state_bytes, self.unmeasured) = (self.state.bytes(), 0);
    }

    /// Moves the state on to the frame `number`, and adds that frame to the draft if it `is_packed`.
    fn advance(&mut self, number: u64, delta: &Delta, is_packed: bool) {
        let values = self.state.advance(delta);
        self.number = number;
        if is_packed {
            self.draft.get_or_insert_with(|| Draft::new(number)).push(
                number,
                delta,
                &self.state,
                &values,
            );
        }
        // Measuring visits every column, which is too much work for each small step.
        self.unmeasured += delta.heap_bytes();
        if self.unmeasured > self.state_bytes / MEASURES_PER_SNAPSHOT {
            self.measure();
        }
    }
}

impl Ring {
    /// Does what packing needs the current snapshot for. If there is then something to [`pack`](Self::pack), returns
    /// how much work that is, in bytes compared.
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
            self.start_packing(self.keyframes.from(self.packed_up_to), snapshot);
            return None;
        };
        packing.state.add_tables_of(snapshot);
        Some(COST_OF_A_BYTE.saturating_mul(self.pieces.after(from)?.loose()?.packable_bytes()))
    }

    /// The frame that packing has come to or would start from, and the next that has changes, if that one is due.
    fn next_due(&self, capacity: Capacity, room: usize) -> Option<(u64, u64)> {
        let from = match &self.packing {
            Some(packing) => packing.number,
            None => {
                self.keyframes
                    .list()
                    .get(self.keyframes.from(self.packed_up_to))?
                    .number
            }
        };
        let number = self.pieces.after(from)?.last;
        self.is_due(number, capacity, room)
            .then_some((from, number))
    }

    /// Does one record's share of packing, once it is prepared.
    pub fn pack(
        &mut self,
        capacity: Capacity,
        Budget {
            room,
            snapshot_bytes,
        }: Budget,
    ) {
        let allowance = WORK.max(snapshot_bytes / 8);
        let stretch_limit = STRETCH_BYTES.max(snapshot_bytes).min(room / PART_OF_ROOM);
        let mut work = 0;
        for _ in 0..FRAMES_AT_ONCE {
            let Some((from, number)) = self.next_due(capacity, room) else {
                return;
            };
            let delta = self.pieces.after(from).and_then(|piece| piece.loose());
            let Some(delta) = delta else {
                unreachable!("what lies ahead of packing is loose")
            };
            let (bytes, with_clones) = (delta.packable_bytes(), delta.heap_bytes());
            work += bytes;
            if work > allowance && work > bytes {
                return;
            }
            let is_packed = bytes <= allowance
                && with_clones <= stretch_limit
                && delta.script.heap_bytes() * SCRIPT_WORKING_BYTES <= room / PART_FOR_WORK;
            let draft = self
                .packing
                .as_ref()
                .and_then(|packing| packing.draft.as_ref());
            if draft.is_some_and(|draft| {
                let is_full = draft.steps == STRETCH_FRAMES
                    || draft.loose_bytes + with_clones > stretch_limit
                    || draft.bytes() > room / PART_FOR_WORK;
                is_full || !is_packed || number - draft.last > u32::MAX.into()
            }) {
                self.finish_stretch();
            }
            let (Some(packing), Some(delta)) = (
                &mut self.packing,
                self.pieces.after(from).and_then(|it| it.loose()),
            ) else {
                unreachable!("what lies ahead of packing is loose");
            };
            packing.advance(number, delta, is_packed);
        }
    }

    /// Takes the place of the keyframe at `position`.
    fn start_packing(&mut self, position: usize, snapshot: &Snapshot) {
        let (keyframe, mut state) = (&self.keyframes.list()[position], snapshot.empty());
        state.copy_columns(&|target| keyframe.column(target));
        self.packing = Some(Box::new(Packing {
            state_bytes: state.bytes(),
            state,
            unmeasured: 0,
            number: keyframe.number,
            draft: None,
            packed_since_keyframe: 0,
        }));
        self.keyframes.retire(position);
    }

    fn is_due(&self, number: u64, capacity: Capacity, room: usize) -> bool {
        let (newest, age) = (self.frames.newest(), self.frames.newest() - number);
        let is_short = self.bytes() > room - room / 4;
        if age >= LOOSE_FRAMES {
            return is_short || capacity.frames as u64 > 2 * LOOSE_FRAMES;
        }
        let loose = || self.pieces.weight(newest) - self.pieces.weight(number - 1);
        is_short && age >= FEWEST_LOOSE_FRAMES && loose() > (room / PART_OF_ROOM) as u64
    }

    fn finish_stretch(&mut self) {
        let Some(packing) = &mut self.packing else {
            return;
        };
        let Some(draft) = packing.draft.take() else {
            return;
        };
        let (first, last) = (draft.first, draft.last);
        packing.packed_since_keyframe +=
            self.pieces.pack(first, last, draft.finish(&packing.state));
        self.packed_up_to = last;
        let mut at = self.keyframes.from(first);
        while let Some(keyframe) = self
            .keyframes
            .list()
            .get(at)
            .filter(|keyframe| keyframe.number <= last)
        {
            let previous = at
                .checked_sub(1)
                .map_or(self.frames.oldest(), |at| self.keyframes.list()[at].number);
            let unpacked = self.pieces.weight(keyframe.number) - self.pieces.weight(previous);
            let unit = keyframe.bytes.max(SMALLEST_SPACING_UNIT);
            if packing.packed_since_keyframe >= PACKED_SPACING * unit
                || unpacked >= UNPACKED_SPACING * unit as u64
            {
                (packing.packed_since_keyframe, at) = (0, at + 1);
            } else {
                self.keyframes.retire(at);
            }
        }
    }

    fn stop_packing(&mut self) {
        self.finish_stretch();
        self.packing = None;
    }

    /// The frames after `number`, which `snapshot` holds, are about to go.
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
            packing.state.copy_from(snapshot);
            packing.number = number;
            packing.measure();
        }
        self.packed_up_to = self.packed_up_to.min(number);
    }

    /// The frames before `number` are about to go.
    pub(super) fn pack_nothing_before(&mut self, number: u64) {
        let Some(packing) = &self.packing else { return };
        if self
            .pieces
            .after(packing.number)
            .is_some_and(|next| next.last <= number)
        {
            self.stop_packing();
        } else if packing
            .draft
            .as_ref()
            .is_some_and(|draft| draft.first <= number)
        {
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
