//! Packs the deltas of consecutive frames into a *stretch*, and unpacks them. A stretch needs no other to be unpacked.
//!
//! It unpacks into ordinary deltas, so a seek has one path. The ring keeps the last unpacked stretch, and the byte limit
//! sets room aside for it.

use std::sync::{Arc, Mutex, PoisonError};

use hecs_rewind_delta::{ArrayStep, Packed, PackedScripts, Packer, ScriptPacker};

use crate::column::PlainChange;
use crate::frame::unique;
use crate::rewind::Clones;
use crate::snapshot::{ColumnId, Delta, ScriptSection, Snapshot};

/// Deltas with the numbers of the frames that they lead to, ascending.
type Numbered = [(u64, Delta)];

/// The deltas of consecutive frames in packed form. A [`StretchBuilder`] makes it, and a [`StretchCache`] unpacks it.
pub(super) struct Stretch {
    /// Unique in the process, so that the cache can tell stretches apart.
    id: u64,
    /// The frame that its first delta leads to.
    first: u64,
    /// The changes within large plain columns.
    plain: Packed,
    scripts: PackedScripts,
    /// By frame: the values that the scripts have no bytes for. They are not packed, as only the game's types can read
    /// them.
    clones: Vec<(u64, Clones)>,
    /// The memory that unpacking it takes, not counting the clones.
    unpacked_bytes: usize,
}

/// A stretch that packing is adding deltas to. Their frames stay unpacked in the ring until it is finished.
pub(super) struct StretchBuilder {
    pub first: u64,
    pub last: u64,
    /// How many deltas it has. Frames with no change have none.
    pub steps: usize,
    /// The size of its deltas, clones included.
    pub bytes_with_clones: usize,
    unpacked_bytes: usize,
    plain: Packer,
    scripts: ScriptPacker,
    clones: Vec<(u64, Clones)>,
}

impl StretchBuilder {
    pub fn new(first: u64) -> Self {
        Self {
            first,
            last: first,
            steps: 0,
            bytes_with_clones: 0,
            unpacked_bytes: 0,
            plain: Packer::default(),
            scripts: ScriptPacker::default(),
            clones: Vec::new(),
        }
    }

    /// Adds the delta that leads to the frame `number`, which must be under 2³² frames past the last.
    ///
    /// `snapshot` holds that frame, and `values` is what [`Snapshot::advance`] returned on the way there.
    pub fn push(&mut self, number: u64, delta: &Delta, snapshot: &Snapshot, values: &[u32]) {
        // The packer predicts each word from its earlier values, so it needs the columns as well as their changes.
        let parts = delta.plain.iter().map(
            |&(
                id,
                PlainChange {
                    before,
                    after,
                    span,
                },
            )| {
                let part = ArrayStep {
                    key: ScriptSection::Rows(id).key(),
                    lengths: [before, after],
                    span,
                };
                let bytes = snapshot.column(id).as_bytes().expect("the column is plain");
                (part, bytes)
            },
        );
        self.plain.push(
            (number - self.last) as u32,
            &delta.patches,
            &parts.collect::<Vec<_>>(),
        );
        self.scripts.push(&delta.script, values);
        if !delta.clones.is_empty() {
            self.clones.push((number, delta.clones.clone()));
        }
        self.unpacked_bytes += size_of::<(u64, Delta)>() + delta.packable_bytes();
        self.bytes_with_clones += size_of::<(u64, Delta)>() + delta.heap_bytes();
        self.last = number;
        self.steps += 1;
    }

    /// `snapshot` must have all tables that the deltas name.
    pub fn finish(mut self, snapshot: &Snapshot) -> Stretch {
        // The statistics go by component, so one size for all its columns is enough.
        let scripts = self
            .scripts
            .finish(|key| match ScriptSection::from_key(key) {
                ScriptSection::Rows(id) => snapshot
                    .content_of(id)
                    .map_or(key, |content| ScriptSection::Whole(content).key()),
                ScriptSection::RowMoves | ScriptSection::Whole(_) => key,
            });
        self.clones.shrink_to_fit();
        let Self {
            first,
            unpacked_bytes,
            clones,
            ..
        } = self;
        Stretch {
            id: unique(),
            first,
            plain: self.plain.finish(),
            scripts,
            clones,
            unpacked_bytes,
        }
    }

    /// The size of its working memory. The clones still count with their unpacked deltas.
    pub fn bytes(&self) -> usize {
        self.plain.heap_bytes()
            + self.scripts.heap_bytes()
            + self.clones.capacity() * size_of::<(u64, Clones)>()
    }
}

impl Stretch {
    pub fn bytes(&self) -> usize {
        let clones: usize = self
            .clones
            .iter()
            .map(|(_, clones)| clones.heap_bytes())
            .sum();
        let list = self.clones.capacity() * size_of::<(u64, Clones)>();
        size_of::<Self>() + self.plain.heap_bytes() + self.scripts.heap_bytes() + list + clones
    }

    pub fn unpacked_bytes(&self) -> usize {
        self.unpacked_bytes
    }

    /// The packed size of each section of its deltas.
    pub fn shares(&self) -> impl Iterator<Item = (ScriptSection, usize)> {
        let clones = self.clones.iter().flat_map(|(_, clones)| clones.shares());
        let all = self
            .plain
            .shares()
            .chain(self.scripts.shares())
            .chain(clones);
        all.map(|(key, bytes)| (ScriptSection::from_key(key), bytes))
    }

    /// Frees the clones of the frames after `number`. Their packed bytes stay, and are never asked for again.
    pub fn drop_after(&mut self, number: u64) {
        self.clones.retain(|(frame, _)| *frame <= number);
    }

    fn unpack(&self) -> Arc<Numbered> {
        let mut number = self.first;
        let mut clones = self.clones.iter().peekable();
        let steps = self.plain.unpack().zip(self.scripts.unpack());
        let deltas = steps.map(|((frames_passed, patches, parts), script)| {
            number += u64::from(frames_passed);
            // Only the frames that have clones are in that list.
            let clones = clones
                .next_if(|(frame, _)| *frame == number)
                .map(|(_, clones)| clones.clone());
            let delta = Delta {
                script,
                clones: clones.unwrap_or_default(),
                plain: parts.into_iter().map(plain_change).collect(),
                patches,
            };
            (number, delta)
        });
        deltas.collect()
    }
}

/// Turns the packer's description of a column's change back into a delta's.
fn plain_change(part: ArrayStep) -> (ColumnId, PlainChange) {
    let ScriptSection::Rows(id) = ScriptSection::from_key(part.key) else {
        unreachable!("a part is of a column")
    };
    let [before, after] = part.lengths;
    let span = part.span;
    (
        id,
        PlainChange {
            before,
            after,
            span,
        },
    )
}

/// The id and the deltas of the stretch that was last unpacked, so that rewinding through one unpacks it only once. The
/// lock lets a frame be read through `&self`.
#[derive(Default)]
pub(super) struct StretchCache(Mutex<Option<(u64, Arc<Numbered>)>>);

impl StretchCache {
    /// The deltas of a stretch, which is unpacked unless it was the last.
    pub fn unpack(&self, stretch: &Stretch) -> Arc<Numbered> {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // The old deltas go first, since the byte limit has room for only one unpacked stretch.
        held.take_if(|(id, _)| *id != stretch.id);
        let (_, deltas) = held.get_or_insert_with(|| (stretch.id, stretch.unpack()));
        deltas.clone()
    }

    /// Lets go of the deltas if they are of this stretch, so that they do not keep its clones alive.
    pub fn forget(&self, stretch: &Stretch) {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        held.take_if(|(id, _)| *id == stretch.id);
    }
}
