use std::ops::{Deref, Range};

use hecs::Entity;
use hecs_rewind_delta::Patches;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::store::Store;
use super::{Column, Footprint, Notes, Output, PlainChange, Stored, Transfer, Update};
use crate::rewind::{
    ChangeReader, ChangeWriter, Differences, Digest, Direction, Plain, ValueReader, ValueWriter,
    View, keeps, mend_clones,
};

/// A plain column of up to this many bytes writes its changes to the script. A patch of its own would take more room
/// than they do.
const SMALL: usize = 512;

/// A list of recorded values that knows its size.
pub(crate) struct Rows<S> {
    values: Store<S>,
    notes: Notes,
}

impl<S> Default for Rows<S> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<S> Deref for Rows<S> {
    type Target = [S];

    fn deref(&self) -> &[S] {
        &self.values
    }
}

impl<S> From<Vec<S>> for Rows<S> {
    fn from(values: Vec<S>) -> Self {
        Self {
            values: values.into(),
            notes: Notes::default(),
        }
    }
}

impl<S: Stored> Rows<S> {
    pub fn boxed(values: Vec<S>) -> Box<dyn Column> {
        Box::new(Self::from(values))
    }

    /// The values, for any change.
    fn edit(&mut self) -> &mut Vec<S> {
        self.notes.changed(true);
        &mut self.values
    }

    /// The values, with room for more. Doubling, as `Vec` would, wastes too much of a byte budget.
    fn edit_with_room(&mut self, more: usize) -> &mut Vec<S> {
        let values = self.edit();
        if values.capacity() - values.len() < more {
            values.reserve_exact(more.max(values.len() / 8));
        }
        values
    }

    /// Becomes equal to `new`, and writes what differed. Only a plain column can change its length so.
    #[inline]
    pub fn update(&mut self, new: &[S], out: &mut Output) -> Update {
        match S::plain() {
            Some(plain) => {
                out.footprint = self.footprint(new.as_ptr());
                self.update_plain(&plain, new, out)
            }
            None => self.update_fields(new.iter(), out),
        }
    }

    #[inline]
    fn footprint(&self, live: *const S) -> Footprint {
        Footprint::new(
            std::ptr::from_ref(self).addr(),
            self.values.as_ptr().addr(),
            live.addr(),
            size_of_val(&self[..]),
        )
    }

    #[inline]
    fn update_plain(&mut self, plain: &Plain<S>, new: &[S], out: &mut Output) -> Update {
        let (before, new_bytes) = (self.values.len(), (plain.bytes)(new));
        if before == new.len() && new_bytes.len() <= SMALL {
            let kept_bytes = (plain.bytes_mut)(&mut self.values);
            if kept_bytes == new_bytes {
                return Update::Still;
            }
            out.fields
                .script
                .blocks(kept_bytes, new_bytes, 0..new_bytes.len());
            self.notes.changed(false);
            return Update::Written;
        }
        self.lengthen(plain, new.len());
        let span = out
            .encoder
            .update((plain.bytes_mut)(&mut self.values), new_bytes);
        self.truncate(new.len());
        if before == new.len() && span.is_empty() {
            return Update::Still;
        }
        self.notes.changed(false);
        Update::Plain(PlainChange {
            before: before as u32,
            after: new.len() as u32,
            span,
        })
    }

    fn lengthen(&mut self, plain: &Plain<S>, len: usize) {
        if let Some(more @ 1..) = len.checked_sub(self.values.len()) {
            self.edit_with_room(more).resize_with(len, plain.zeroed);
        }
    }

    /// Like [`update`](Self::update), for a column that is not plain.
    #[inline]
    pub fn update_fields<'a>(
        &mut self,
        mut new: impl Iterator<Item = &'a S>,
        out: &mut Output,
    ) -> Update {
        let (mut update, mut row, mut last) = (Update::Still, 0, std::ptr::null::<S>());
        loop {
            // This is the loop in which a record spends its time.
            let mut pairs = self.values[row..].iter().zip(&mut new);
            let changed = pairs.find(|&(kept, new)| {
                (row, last) = (row + 1, new);
                !kept.same(new)
            });
            let Some((_, changed)) = changed else { break };
            self.write_change(row - 1, changed, &mut out.fields);
            update = Update::Written;
        }
        assert!(
            row == self.values.len() && new.next().is_none(),
            "the rows have been moved first"
        );
        out.footprint = self.footprint(last.wrapping_add(1).wrapping_sub(row));
        if matches!(update, Update::Still) {
            self.values.note_still_frame();
        }
        update
    }

    #[inline(never)]
    fn write_change(&mut self, row: usize, new: &S, out: &mut ChangeWriter) {
        out.script.item(row as u32);
        S::write_change(&mut self.values[row], new, out);
        self.notes.changed(out.has_resized);
    }

    /// Adds some rows of `new`, and writes them whole.
    pub fn take_in(&mut self, new: &[S], rows: &[u32], out: &mut ValueWriter) {
        for &row in rows {
            let copy = out.copy(&new[row as usize], S::write_whole, S::read_whole);
            self.edit().push(copy);
        }
    }

    pub fn extend(&mut self, values: &[S]) {
        self.edit_with_room(values.len()).extend_from_slice(values);
    }

    /// Writes `values` from row `at` on, growing if need be, and clones only those that differ.
    pub fn write(&mut self, at: usize, values: &[S]) {
        let (over, beyond) = values.split_at(values.len().min(self.values.len() - at));
        if let Some(plain) = S::plain() {
            (plain.bytes_mut)(&mut self.edit()[at..at + over.len()])
                .copy_from_slice((plain.bytes)(over));
        } else {
            for (row, value) in (at..).zip(over) {
                if !self.values[row].same(value) {
                    self.edit()[row] = value.clone();
                }
            }
        }
        if !beyond.is_empty() {
            self.extend(beyond);
        }
    }
}

impl Rows<u64> {
    /// Like [`update`](Self::update), given the rows that differ and those that only one of the two has.
    pub fn update_at(&mut self, new: &[u64], rows: &[u32], out: &mut Output) -> Update {
        let (before, after) = (self.values.len() as u32, new.len() as u32);
        self.lengthen(&Plain::marked(), new.len());
        let span = out.encoder.update_at(self.edit(), new, rows);
        self.truncate(new.len());
        Update::Plain(PlainChange {
            before,
            after,
            span,
        })
    }
}

impl<S: Stored> Column for Rows<S> {
    fn len(&self) -> usize {
        self.values.len()
    }

    fn bytes(&self) -> usize {
        let measure = || self.values.iter().map(S::heap_bytes).sum();
        let owned = if std::mem::needs_drop::<S>() {
            self.notes.heap_bytes(&measure)
        } else {
            0
        };
        size_of::<Self>() + self.values.capacity() * size_of::<S>() + owned
    }

    fn notes(&self) -> &Notes {
        &self.notes
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        S::plain().map(|plain| (plain.bytes)(&self.values))
    }

    fn as_bytes_mut(&mut self) -> Option<&mut [u8]> {
        S::plain().map(|plain| (plain.bytes_mut)(self.edit()))
    }

    fn empty(&self) -> Box<dyn Column> {
        Box::new(Self::default())
    }

    fn truncate(&mut self, len: usize) {
        if len < self.values.len() {
            self.edit().truncate(len);
            self.trim();
        }
    }

    fn trim(&mut self) {
        super::trim(&mut self.values);
    }

    fn reserve(&mut self, additional: usize) {
        self.values.reserve_exact(additional);
    }

    fn extend_from(&mut self, other: &dyn Column, rows: Range<usize>) {
        self.extend(&other.rows::<S>()[rows]);
    }

    fn copy_from(&mut self, other: &dyn Column) {
        if self.notes.is_copy_of(other.notes()) {
            return;
        }
        self.truncate(other.len());
        // A row that compares equal can still hold another entity's kept field.
        if keeps::<S>() {
            self.truncate(0);
        }
        self.write(0, other.rows::<S>());
        mend_clones(self.edit(), other.rows::<S>());
        self.notes.copied(other.notes());
    }

    fn copy_row(&mut self, other: &dyn Column, row: usize) {
        let original = &other.rows::<S>()[row..=row];
        self.truncate(0);
        self.extend(original);
        mend_clones(self.edit(), original);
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
            notes: Notes::default(),
        })
    }

    fn share_exactly(&self) -> Box<dyn Column> {
        let mut values = self.values.clone();
        if !std::ptr::eq(values.as_ptr(), self.values.as_ptr()) {
            mend_clones(&mut values, &self.values);
        }
        Box::new(Self {
            values,
            notes: Notes::default(),
        })
    }

    fn take_from(&mut self, other: &mut dyn Column, transfers: &[Transfer]) {
        let other = other.rows_mut::<S>();
        let sizes = [
            other.notes.known_heap_bytes(),
            self.notes.known_heap_bytes(),
        ];
        let (source, values) = (other.edit(), self.edit_with_room(transfers.len()));
        let mut moved_bytes = 0;
        for &Transfer { from, to } in transfers {
            let mut value = source.swap_remove(from as usize);
            if sizes != [None; 2] {
                moved_bytes += value.heap_bytes();
            }
            if let Some(place) = values.get_mut(to as usize) {
                value = std::mem::replace(place, value);
            }
            values.push(value);
        }
        // That saves measuring a large column anew for a few rows.
        other
            .notes
            .set_heap_bytes(sizes[0].map(|bytes| bytes.saturating_sub(moved_bytes)));
        self.notes
            .set_heap_bytes(sizes[1].map(|bytes| bytes + moved_bytes));
    }

    fn write_whole(&self, rows: &[u32], out: &mut ValueWriter) {
        for &row in rows {
            S::write_whole(&self.values[row as usize], out);
        }
    }

    fn read_whole(&mut self, count: usize, input: &mut ValueReader<'_>) {
        let values = self.edit_with_room(count);
        for _ in 0..count {
            values.push(S::read_whole(input));
        }
    }

    fn apply(&mut self, input: &mut ChangeReader<'_>) {
        let values: &mut [S] = &mut self.values;
        input.has_resized = false;
        if let Some(plain) = S::plain() {
            input.script.blocks((plain.bytes_mut)(values));
        } else {
            while let Some(row) = input.script.next_item() {
                S::apply_change(&mut values[row as usize], input);
            }
        }
        self.notes.changed(input.has_resized);
    }

    fn apply_item(&mut self, input: &mut ChangeReader<'_>) {
        S::apply_change(&mut self.edit()[0], input);
    }

    fn apply_plain(&mut self, change: PlainChange, patches: &Patches, direction: Direction) {
        let plain = S::plain().expect("a change is applied to the column that made it");
        let PlainChange {
            before,
            after,
            span,
        } = change;
        self.lengthen(&plain, before.max(after) as usize);
        patches.apply(span, (plain.bytes_mut)(self.edit()));
        self.truncate(if direction == Direction::Back {
            before
        } else {
            after
        } as usize);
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

    fn hash_rows(&self, seeds: &[u64], salt: u64, raw: bool, out: &mut Digest) -> u64 {
        let rows = self.values.iter().zip(seeds);
        if let Some(plain) = S::plain().filter(|_| raw) {
            let hashes = rows.map(|(value, seed)| {
                xxh3_64_with_seed((plain.bytes)(std::slice::from_ref(value)), seed ^ salt)
            });
            return hashes.fold(0, u64::wrapping_add);
        }
        hash_digests(
            &seeds[..seeds.len().min(self.len())],
            salt,
            out,
            &|row, out| self.values[row].digest(out),
        )
    }

    fn differences(
        &self,
        row: usize,
        other: &dyn Column,
        other_row: usize,
        view: &View,
    ) -> Vec<String> {
        let (a, b) = (&self.values[row], &other.rows::<S>()[other_row]);
        let mut out = Differences::new(view);
        if !a.same(b) {
            a.differences(b, &mut out);
        }
        out.found
    }
}

/// Apart from its caller, so that it is not compiled again for each type.
fn hash_digests(
    seeds: &[u64],
    salt: u64,
    out: &mut Digest,
    digest: &dyn Fn(usize, &mut Digest),
) -> u64 {
    let hashes = seeds.iter().enumerate().map(|(row, seed)| {
        out.written.clear();
        digest(row, out);
        xxh3_64_with_seed(&out.written, seed ^ salt)
    });
    hashes.fold(0, u64::wrapping_add)
}
