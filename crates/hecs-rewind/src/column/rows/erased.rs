//! What a column can do for callers that do not know its type. The methods are documented on [`AnyColumn`].

use std::ops::Range;

use hecs::Entity;
use hecs_rewind_delta::Patches;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Rows;
use crate::column::{AnyColumn, ColumnNotes, PlainChange, RowTransfer, Stored, trim};
use crate::rewind::{
    ChangeReader, Differences, Digest, DigestOptions, Direction, ValueReader, ValueWriter, keeps,
    mend_clones,
};

impl<S: Stored> AnyColumn for Rows<S> {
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

    fn notes(&self) -> &ColumnNotes {
        &self.notes
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        S::plain().map(|plain| (plain.bytes)(&self.values))
    }

    fn as_bytes_mut(&mut self) -> Option<&mut [u8]> {
        S::plain().map(|plain| (plain.bytes_mut)(self.edit()))
    }

    fn empty(&self) -> Box<dyn AnyColumn> {
        Box::new(Self::default())
    }

    fn truncate(&mut self, len: usize) {
        if len < self.values.len() {
            self.edit().truncate(len);
            self.trim();
        }
    }

    fn trim(&mut self) {
        trim(&mut self.values);
    }

    fn reserve(&mut self, additional: usize) {
        self.values.reserve_exact(additional);
    }

    fn extend_from(&mut self, other: &dyn AnyColumn, rows: Range<usize>) {
        self.extend(&other.rows::<S>()[rows]);
    }

    fn copy_from(&mut self, other: &dyn AnyColumn) {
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

    fn copy_row(&mut self, other: &dyn AnyColumn, row: usize) {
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

    fn share(&self) -> Box<dyn AnyColumn> {
        Box::new(Self {
            values: self.values.clone(),
            notes: ColumnNotes::default(),
        })
    }

    fn share_exactly(&self) -> Box<dyn AnyColumn> {
        let mut values = self.values.clone();
        // Values that are shared were not cloned, and are exact as they are.
        if !std::ptr::eq(values.as_ptr(), self.values.as_ptr()) {
            mend_clones(&mut values, &self.values);
        }
        Box::new(Self {
            values,
            notes: ColumnNotes::default(),
        })
    }

    fn take_from(&mut self, other: &mut dyn AnyColumn, transfers: &[RowTransfer]) {
        let other = other.rows_mut::<S>();
        // Sizes that are known are carried along, which saves measuring a large column anew for a few rows. They are
        // read first, since editing forgets them.
        let source_bytes = other.notes.known_heap_bytes();
        let own_bytes = self.notes.known_heap_bytes();
        let is_measuring = source_bytes.is_some() || own_bytes.is_some();
        let source = other.edit();
        let values = self.edit_with_room(transfers.len());
        let mut moved_bytes = 0;
        for &RowTransfer { from, to } in transfers {
            let mut value = source.swap_remove(from as usize);
            if is_measuring {
                moved_bytes += value.heap_bytes();
            }
            // The row that had its place goes to the end instead.
            if let Some(place) = values.get_mut(to as usize) {
                value = std::mem::replace(place, value);
            }
            values.push(value);
        }
        other
            .notes
            .set_heap_bytes(source_bytes.map(|bytes| bytes.saturating_sub(moved_bytes)));
        self.notes
            .set_heap_bytes(own_bytes.map(|bytes| bytes + moved_bytes));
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
        self.notes.forget_stamp();
        if input.has_resized {
            self.notes.forget_heap_bytes();
        }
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
        // The patch covers the longer of the two lengths.
        self.lengthen(&plain, before.max(after) as usize);
        patches.apply(span, (plain.bytes_mut)(self.edit()));
        let len = match direction {
            Direction::Back => before,
            Direction::Forward => after,
        };
        self.truncate(len as usize);
    }

    fn same(&self, row: usize, other: &dyn AnyColumn, other_row: usize) -> bool {
        self.values[row].same(&other.rows::<S>()[other_row])
    }

    fn mark_same(
        &self,
        rows: Range<usize>,
        (other, first): (&dyn AnyColumn, usize),
        accept: &dyn Fn(Entity) -> bool,
        (bits, first_bit): (&mut [u8], usize),
    ) {
        let values = &self.values[rows.clone()];
        let others = &other.rows::<S>()[first..][..rows.len()];
        let mut mark = |row: usize, same: bool| {
            bits[(first_bit + row) / 8] |= u8::from(same) << ((first_bit + row) % 8)
        };
        if let Some(plain) = S::plain() {
            // `Entity` is not `Pod`, so plain values have no references to accept.
            let values = (plain.bytes)(values);
            let others = (plain.bytes)(others);
            let size = size_of::<S>();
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
        other: &dyn AnyColumn,
        other_row: usize,
        view: &DigestOptions,
    ) -> Vec<String> {
        let a = &self.values[row];
        let b = &other.rows::<S>()[other_row];
        let mut out = Differences::new(view);
        if !a.same(b) {
            a.differences(b, &mut out);
        }
        out.found
    }
}

/// The wrapping sum of the hashes of the rows' digests. It stands apart from its caller, so that it is not compiled
/// again for each type.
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
