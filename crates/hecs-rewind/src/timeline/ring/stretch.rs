//! The changes of consecutive frames in packed form. A stretch needs no other to be unpacked.

use std::sync::{Arc, Mutex, PoisonError};

use hecs_rewind_delta::{Kernel, Packed, Packer, Part, Patches};

use crate::column::Change;
use crate::frame::unique;
use crate::snapshot::{Delta, Snapshot, Target};

/// Deltas with the numbers of the frames that they lead to, ascending.
type Numbered = [(u64, Delta)];

pub(super) struct Stretch {
    id: u64,
    first: u64,
    kernel: Kernel,
    plain: Packed,
    /// Changes to values are kept as they are: only the game's type can read them.
    values: Vec<(u64, Delta)>,
    unpacked_bytes: usize,
}

/// A stretch in the making. Its frames stay loose until it is finished.
pub(super) struct Draft {
    pub first: u64,
    pub last: u64,
    pub steps: usize,
    /// The size of its deltas, values included.
    pub loose_bytes: usize,
    unpacked_bytes: usize,
    packer: Packer,
}

impl Draft {
    pub fn new(first: u64) -> Self {
        Self {
            first,
            last: first,
            steps: 0,
            loose_bytes: 0,
            unpacked_bytes: 0,
            packer: Packer::default(),
        }
    }

    /// `state` holds the plain columns of the frame that `delta` leads to, which is under 2³² frames past the last.
    pub fn push(&mut self, number: u64, delta: &Delta, state: &Snapshot) {
        let parts = delta.changes.iter().filter_map(|(target, change)| {
            let &Change::Plain {
                before,
                after,
                span,
            } = change
            else {
                return None;
            };
            Some((
                Part {
                    key: target.key(),
                    lengths: [before, after],
                    span,
                },
                state.column(*target).as_bytes()?,
            ))
        });
        self.packer.push(
            (number - self.last) as u32,
            &delta.patches,
            &parts.collect::<Vec<_>>(),
        );
        self.unpacked_bytes += size_of::<(u64, Delta)>() + delta.plain_bytes();
        self.loose_bytes += size_of::<(u64, Delta)>() + delta.heap_bytes();
        (self.last, self.steps) = (number, self.steps + 1);
    }

    /// `loose` holds the deltas that were pushed.
    pub fn finish(mut self, loose: Vec<(u64, Delta)>, kernel: Kernel) -> Stretch {
        let values = loose.into_iter().filter_map(|(number, delta)| {
            let values = delta
                .changes
                .into_iter()
                .filter(|(_, change)| matches!(change, Change::Values { .. }));
            let changes: Box<[_]> = values.collect();
            (!changes.is_empty()).then(|| {
                (
                    number,
                    Delta {
                        changes,
                        patches: Patches::default(),
                    },
                )
            })
        });
        let mut values: Vec<_> = values.collect();
        values.shrink_to_fit();
        let Self {
            first,
            unpacked_bytes,
            ..
        } = self;
        Stretch {
            id: unique(),
            first,
            kernel,
            plain: self.packer.finish(),
            values,
            unpacked_bytes,
        }
    }

    pub fn bytes(&self) -> usize {
        self.packer.heap_bytes()
    }
}

impl Stretch {
    pub fn bytes(&self) -> usize {
        let values: usize = self
            .values
            .iter()
            .map(|(_, delta)| delta.heap_bytes())
            .sum();
        size_of::<Self>()
            + self.plain.heap_bytes()
            + self.values.capacity() * size_of::<(u64, Delta)>()
            + values
    }

    pub fn unpacked_bytes(&self) -> usize {
        self.unpacked_bytes
    }

    pub fn values(&self) -> &Numbered {
        &self.values
    }

    /// The size of each plain column's changes.
    pub fn shares(&self) -> impl Iterator<Item = (Target, usize)> {
        self.plain
            .shares()
            .map(|(key, bytes)| (Target::from_key(key), bytes))
    }

    /// The packed steps after the frame stay, and are never asked for.
    pub fn drop_after(&mut self, number: u64) {
        self.values.retain(|(own, _)| *own <= number);
    }

    fn unpack(&self) -> Arc<Numbered> {
        let mut number = self.first;
        let deltas = self
            .plain
            .unpack(self.kernel)
            .map(|(step, patches, parts)| {
                number += u64::from(step);
                let changes = parts.into_iter().map(
                    |Part {
                         key,
                         lengths: [before, after],
                         span,
                     }| {
                        (
                            Target::from_key(key),
                            Change::Plain {
                                before,
                                after,
                                span,
                            },
                        )
                    },
                );
                (
                    number,
                    Delta {
                        changes: changes.collect(),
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
}
