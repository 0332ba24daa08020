//! The changes of consecutive frames in packed form. A stretch needs no other to be unpacked.

use std::sync::{Arc, Mutex, PoisonError};

use hecs_rewind_delta::{Packed, PackedScripts, Packer, Part, ScriptPacker};

use crate::column::PlainChange;
use crate::frame::unique;
use crate::rewind::Clones;
use crate::snapshot::{Delta, ScriptSection, Snapshot};

/// Deltas with the numbers of the frames that they lead to, ascending.
type Numbered = [(u64, Delta)];

pub(super) struct Stretch {
    id: u64,
    first: u64,
    plain: Packed,
    scripts: PackedScripts,
    /// These are kept as they are, by frame: only the game's types can read them.
    clones: Vec<(u64, Clones)>,
    unpacked_bytes: usize,
}

/// A stretch in the making. Its frames stay loose until it is finished.
pub(super) struct Draft {
    pub first: u64,
    pub last: u64,
    pub steps: usize,
    /// The size of its deltas, clones included.
    pub loose_bytes: usize,
    unpacked_bytes: usize,
    plain: Packer,
    scripts: ScriptPacker,
    clones: Vec<(u64, Clones)>,
}

impl Draft {
    pub fn new(first: u64) -> Self {
        let (plain, scripts, clones) = Default::default();
        Self {
            first,
            last: first,
            steps: 0,
            loose_bytes: 0,
            unpacked_bytes: 0,
            plain,
            scripts,
            clones,
        }
    }

    /// `state` holds the frame that `delta` leads to, which is under 2³² frames past the last. `values` is what
    /// [`Snapshot::advance`] gave on the way there.
    pub fn push(&mut self, number: u64, delta: &Delta, state: &Snapshot, values: &[u32]) {
        let parts = delta.plain.iter().map(
            |&(
                target,
                PlainChange {
                    before,
                    after,
                    span,
                },
            )| {
                let part = Part {
                    key: ScriptSection::Rows(target).key(),
                    lengths: [before, after],
                    span,
                };
                (
                    part,
                    state
                        .column(target)
                        .as_bytes()
                        .expect("the column is plain"),
                )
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
        self.loose_bytes += size_of::<(u64, Delta)>() + delta.heap_bytes();
        (self.last, self.steps) = (number, self.steps + 1);
    }

    /// `state` has all tables that the deltas name.
    pub fn finish(mut self, state: &Snapshot) -> Stretch {
        // The statistics go by component, so one size for all its columns is enough.
        let scripts = self
            .scripts
            .finish(|key| match ScriptSection::from_key(key) {
                ScriptSection::Rows(target) => state
                    .content_of(target)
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

    /// The size of its working memory. The clones still count with their loose deltas.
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

    /// The size of each part of its deltas.
    pub fn shares(&self) -> impl Iterator<Item = (ScriptSection, usize)> {
        let clones = self.clones.iter().flat_map(|(_, clones)| clones.shares());
        let all = self
            .plain
            .shares()
            .chain(self.scripts.shares())
            .chain(clones);
        all.map(|(key, bytes)| (ScriptSection::from_key(key), bytes))
    }

    /// The packed steps after the frame stay, and are never asked for.
    pub fn drop_after(&mut self, number: u64) {
        self.clones.retain(|(own, _)| *own <= number);
    }

    fn unpack(&self) -> Arc<Numbered> {
        let (mut number, mut clones) = (self.first, self.clones.iter().peekable());
        let steps = self.plain.unpack().zip(self.scripts.unpack());
        let deltas = steps.map(|((step, patches, parts), script)| {
            number += u64::from(step);
            let plain = parts.into_iter().map(
                |Part {
                     key,
                     lengths: [before, after],
                     span,
                 }| {
                    let ScriptSection::Rows(target) = ScriptSection::from_key(key) else {
                        unreachable!("a part is of a column")
                    };
                    (
                        target,
                        PlainChange {
                            before,
                            after,
                            span,
                        },
                    )
                },
            );
            let clones = clones
                .next_if(|(own, _)| *own == number)
                .map(|(_, clones)| clones.clone());
            (
                number,
                Delta {
                    script,
                    clones: clones.unwrap_or_default(),
                    plain: plain.collect(),
                    patches,
                },
            )
        });
        deltas.collect()
    }
}

/// The stretch that was last unpacked, so that rewinding through one unpacks it once.
#[derive(Default)]
pub(super) struct Unpacked(Mutex<Option<(u64, Arc<Numbered>)>>);

impl Unpacked {
    pub fn of(&self, stretch: &Stretch) -> Arc<Numbered> {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        held.take_if(|(id, _)| *id != stretch.id);
        held.get_or_insert_with(|| (stretch.id, stretch.unpack()))
            .1
            .clone()
    }

    /// Lets go of the deltas if they are of this stretch, so that they do not keep its clones alive.
    pub fn forget(&self, stretch: &Stretch) {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        held.take_if(|(id, _)| *id == stretch.id);
    }
}
