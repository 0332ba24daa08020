use std::collections::BTreeMap;
use std::ops::{Deref, Range};

use hecs::Entity;
use hecs_rewind_delta::{Encoder, Kernel, Patches};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::change::Edit;
use super::lists::Patched;
use super::store::Store;
use super::{Change, Column, Direction, Stored};
use crate::rewind::{Differences, Digest, Plain, keeps};

/// A list of recorded values that knows its size.
pub(crate) struct Rows<S> {
    values: Store<S>,
    heap: usize,
}

impl<S> Default for Rows<S> {
    fn default() -> Self {
        Self {
            values: Vec::new().into(),
            heap: 0,
        }
    }
}

impl<S> Deref for Rows<S> {
    type Target = [S];

    fn deref(&self) -> &[S] {
        &self.values
    }
}

impl<S: Stored> From<Vec<S>> for Rows<S> {
    fn from(values: Vec<S>) -> Self {
        Self {
            heap: heap_of(&values),
            values: values.into(),
        }
    }
}

fn heap_of<S: Stored>(values: &[S]) -> usize {
    values.iter().map(S::heap_bytes).sum()
}

impl<S: Stored> Rows<S> {
    pub fn boxed(values: Vec<S>) -> Box<dyn Column> {
        Box::new(Self::from(values))
    }

    /// Becomes equal to `new`. The ascending rows in `renewed` belong to another entity now, so they are copied even
    /// if they compare equal: their kept fields may differ.
    pub fn update(&mut self, new: &[S], renewed: &[u32], encoder: &mut Encoder) -> Option<Change> {
        match S::plain() {
            Some(plain) => self.update_plain(&plain, new, encoder),
            None => self.update_values(new, renewed, encoder.kernel()),
        }
    }

    fn update_plain(
        &mut self,
        plain: &Plain<S>,
        new: &[S],
        encoder: &mut Encoder,
    ) -> Option<Change> {
        let before = self.values.len();
        self.lengthen(plain, new.len());
        let span = encoder.update((plain.bytes_mut)(&mut self.values), (plain.bytes)(new));
        self.truncate(new.len());
        let changed = before != new.len() || !span.is_empty();
        changed.then_some(Change::Plain {
            before: before as u32,
            after: new.len() as u32,
            span,
        })
    }

    fn lengthen(&mut self, plain: &Plain<S>, len: usize) {
        if let Some(more) = len.checked_sub(self.values.len()) {
            self.make_room(more);
            self.values.resize_with(len, plain.zeroed);
        }
    }

    /// Doubling, as `Vec` would, wastes too much of a byte budget.
    fn make_room(&mut self, more: usize) {
        if self.values.capacity() - self.values.len() < more {
            let more = more.max(self.values.len() / 8);
            self.values.reserve_exact(more);
        }
    }

    fn update_values(&mut self, new: &[S], renewed: &[u32], kernel: Kernel) -> Option<Change> {
        let common = self.values.len().min(new.len());
        let (mut rows, mut start, mut to_force) = (Vec::new(), 0, renewed.iter());
        loop {
            let forced = to_force
                .next()
                .map_or(common, |&row| common.min(row as usize));
            let pairs = self.values[start..forced].iter().zip(&new[start..forced]);
            pairs
                .zip(start as u32..)
                .filter(|((old, new), _)| !old.same(new))
                .for_each(|(_, row)| rows.push(row));
            if forced == common {
                break;
            }
            rows.push(forced as u32);
            start = forced + 1;
        }
        if rows.is_empty() && self.values.len() == new.len() {
            self.values.note_still_frame();
            return None;
        }
        let mut patched = Vec::new();
        rows.retain(|&row| {
            let new = &new[row as usize];
            let can_patch = Patched::may_suit(new) && renewed.binary_search(&row).is_err();
            let patch = can_patch
                .then(|| self.edit(row, |old| Patched::update(old, new, kernel)))
                .flatten();
            patch.map(|patch| patched.push((row, patch))).is_none()
        });
        let mut before = Vec::with_capacity(rows.len() + self.values.len() - common);
        before.extend(
            rows.iter()
                .map(|&row| self.replace(row as usize, &new[row as usize])),
        );
        self.heap = self.heap.saturating_sub(heap_of(&self.values[common..]));
        before.extend(self.values.drain(common..));
        self.extend(&new[common..]);
        let after = rows
            .iter()
            .map(|&row| &new[row as usize])
            .chain(&new[common..])
            .cloned()
            .collect();
        Some(
            Edit {
                common,
                rows: rows.into(),
                before: before.into(),
                after,
                patched: patched.into(),
            }
            .into_change(),
        )
    }

    fn apply_edits(&mut self, changes: &[(&Change, &Patches)], direction: Direction) {
        let mut opened = BTreeMap::new();
        for (change, _) in changes {
            let Change::Values { edit, .. } = change else {
                unreachable!("the column is not plain")
            };
            let edit: &Edit<S> = edit
                .downcast_ref()
                .expect("a change is applied to the column that made it");
            let side = if direction == Direction::Back {
                &edit.before
            } else {
                &edit.after
            };
            let (changed, tail) = side.split_at(edit.rows.len());
            edit.rows
                .iter()
                .zip(changed)
                .for_each(|(&row, value)| drop(self.replace(row as usize, value)));
            opened.retain(|row: &u32, _| {
                (*row as usize) < edit.common && edit.rows.binary_search(row).is_err()
            });
            for (row, patch) in &edit.patched {
                let value = self.edit(*row, |value| {
                    patch.apply(value, opened.remove(row), direction)
                });
                opened.extend(value.map(|value| (*row, value)));
            }
            self.truncate(edit.common);
            self.extend(tail);
        }
        opened
            .into_iter()
            .for_each(|(row, value)| self.edit(row, |stale| value.close(stale)));
    }

    #[inline]
    fn replace(&mut self, row: usize, value: &S) -> S {
        self.edit(row as u32, |old| std::mem::replace(old, value.clone()))
    }

    #[inline]
    fn edit<R>(&mut self, row: u32, change: impl FnOnce(&mut S) -> R) -> R {
        let value = &mut self.values[row as usize];
        let before = value.heap_bytes();
        let result = change(value);
        self.heap = (self.heap + value.heap_bytes()).saturating_sub(before);
        result
    }

    pub fn extend(&mut self, values: &[S]) {
        let start = self.values.len();
        self.make_room(values.len());
        self.values.extend_from_slice(values);
        self.heap += heap_of(&self.values[start..]);
    }

    /// Writes `values` from row `at` on, growing if need be, and clones only those that differ.
    pub fn write(&mut self, at: usize, values: &[S]) {
        let (over, beyond) = values.split_at(values.len().min(self.values.len() - at));
        if let Some(plain) = S::plain() {
            (plain.bytes_mut)(&mut self.values[at..at + over.len()])
                .copy_from_slice((plain.bytes)(over));
        } else {
            for (row, value) in (at..).zip(over) {
                if !self.values[row].same(value) {
                    self.replace(row, value);
                }
            }
        }
        if !beyond.is_empty() {
            self.extend(beyond);
        }
    }
}

impl<S: Stored> Column for Rows<S> {
    fn len(&self) -> usize {
        self.values.len()
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + self.values.capacity() * size_of::<S>() + self.heap
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        S::plain().map(|plain| (plain.bytes)(&self.values))
    }

    fn empty(&self) -> Box<dyn Column> {
        Box::new(Self::default())
    }

    fn truncate(&mut self, len: usize) {
        if len < self.values.len() {
            self.heap = self.heap.saturating_sub(heap_of(&self.values[len..]));
            self.values.truncate(len);
            if self.values.capacity() > 4 * len + 16 {
                self.values.shrink_to(2 * len);
            }
        }
    }

    fn reserve(&mut self, additional: usize) {
        self.values.reserve_exact(additional);
    }

    fn extend_from(&mut self, other: &dyn Column, rows: Range<usize>) {
        self.extend(&other.rows::<S>()[rows]);
    }

    fn copy_from(&mut self, other: &dyn Column) {
        self.truncate(other.len());
        // A row that compares equal can still hold another entity's kept field.
        if keeps::<S>() {
            self.truncate(0);
        }
        self.write(0, other.rows::<S>());
    }

    fn settle(&mut self) {
        // The kernels write to a plain column in every frame.
        if S::plain().is_none() {
            self.values.settle();
        }
    }

    fn share(&self) -> Box<dyn Column> {
        Box::new(Self {
            values: self.values.clone(),
            heap: self.heap,
        })
    }

    fn update_to_empty(&mut self, encoder: &mut Encoder) -> Option<Change> {
        self.update(&[], &[], encoder)
    }

    fn apply(&mut self, changes: &[(&Change, &Patches)], direction: Direction) {
        let Some(plain) = S::plain() else {
            return self.apply_edits(changes, direction);
        };
        for &(change, patches) in changes {
            let &Change::Plain {
                before,
                after,
                span,
            } = change
            else {
                unreachable!("the column is plain")
            };
            self.lengthen(&plain, before.max(after) as usize);
            patches.apply(span, (plain.bytes_mut)(&mut self.values));
            self.truncate(if direction == Direction::Back {
                before
            } else {
                after
            } as usize);
        }
    }

    fn same(&self, row: usize, other: &dyn Column, other_row: usize) -> bool {
        self.values[row].same(&other.rows::<S>()[other_row])
    }

    fn mark_same(
        &self,
        rows: Range<usize>,
        (other, first): (&dyn Column, usize),
        accept: &dyn Fn(Entity) -> bool,
        (bits, first_bit): (&mut [u8], usize),
    ) {
        let (values, others) = (
            &self.values[rows.clone()],
            &other.rows::<S>()[first..][..rows.len()],
        );
        let mut mark = |row: usize, same: bool| {
            bits[(first_bit + row) / 8] |= u8::from(same) << ((first_bit + row) % 8)
        };
        if let Some(plain) = S::plain() {
            let (values, others, size) =
                ((plain.bytes)(values), (plain.bytes)(others), size_of::<S>());
            for row in 0..rows.len() {
                mark(
                    row,
                    values[row * size..][..size] == others[row * size..][..size],
                );
            }
            return;
        }
        for (row, value) in values.iter().enumerate() {
            let mut same = value.same(&others[row]);
            value.visit_entities(&mut |target| same = same && accept(target));
            mark(row, same);
        }
    }

    fn visit_entities(&self, row: usize, visit: &mut dyn FnMut(Entity)) {
        self.values[row].visit_entities(visit);
    }

    fn map_entities(&mut self, map: &mut dyn FnMut(usize, Entity) -> Entity) {
        for (row, value) in self.values.iter_mut().enumerate() {
            value.map_entities(&mut |entity| map(row, entity));
        }
    }

    fn hash_rows(&self, seeds: &[u64], salt: u64, raw: bool) -> u64 {
        let rows = self.values.iter().zip(seeds);
        if let Some(plain) = S::plain().filter(|_| raw) {
            let hashes = rows.map(|(value, seed)| {
                xxh3_64_with_seed((plain.bytes)(std::slice::from_ref(value)), seed ^ salt)
            });
            return hashes.fold(0, u64::wrapping_add);
        }
        let mut out = Digest::default();
        let hashes = rows.map(|(value, seed)| {
            out.0.clear();
            value.digest(&mut out);
            xxh3_64_with_seed(&out.0, seed ^ salt)
        });
        hashes.fold(0, u64::wrapping_add)
    }

    fn differences(&self, row: usize, other: &dyn Column, other_row: usize) -> Vec<String> {
        let (a, b) = (&self.values[row], &other.rows::<S>()[other_row]);
        let mut out = Differences::default();
        if !a.same(b) {
            a.differences(b, &mut out);
        }
        out.found
    }
}
