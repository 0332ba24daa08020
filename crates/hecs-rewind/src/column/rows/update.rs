//! A column's share of a record: it compares itself with the live values, becomes equal to them, and writes what differed.

use super::Rows;
use crate::column::{AnyColumn, Footprint, Output, PlainChange, Stored, Update};
use crate::rewind::{ChangeWriter, Plain, ValueWriter};

/// A plain column of up to this many bytes writes its changes to the script. A patch of its own would take more room
/// than they do.
const MOST_SCRIPT_BYTES: usize = 512;

impl<S: Stored> Rows<S> {
    /// Becomes equal to `new`, and writes what differed. Only a plain column may differ from `new` in length.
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

    /// The memory that a comparison with the live values at `live` reads.
    #[inline]
    fn footprint(&self, live: *const S) -> Footprint {
        Footprint::new(
            std::ptr::from_ref(self).addr(),
            size_of::<Self>(),
            self.values.as_ptr().addr(),
            live.addr(),
            size_of_val(&self[..]),
        )
    }

    #[inline]
    fn update_plain(&mut self, plain: &Plain<S>, new: &[S], out: &mut Output) -> Update {
        let before = self.values.len();
        let new_bytes = (plain.bytes)(new);
        if before == new.len() && new_bytes.len() <= MOST_SCRIPT_BYTES {
            let recorded_bytes = (plain.bytes_mut)(&mut self.values);
            if recorded_bytes == new_bytes {
                return Update::Unchanged;
            }
            out.fields
                .script
                .blocks(recorded_bytes, new_bytes, 0..new_bytes.len());
            self.notes.forget_stamp();
            return Update::Written;
        }
        // The patch covers the longer of the two lists, and a row that one of them lacks counts as zeros.
        self.lengthen(plain, new.len());
        let span = out
            .encoder
            .update((plain.bytes_mut)(&mut self.values), new_bytes);
        self.truncate(new.len());
        if before == new.len() && span.is_empty() {
            return Update::Unchanged;
        }
        self.notes.forget_stamp();
        Update::Plain(PlainChange {
            before: before as u32,
            after: new.len() as u32,
            span,
        })
    }

    /// Like [`update`](Self::update), for a column that is not plain.
    #[inline]
    pub fn update_fields<'a>(
        &mut self,
        mut new: impl Iterator<Item = &'a S>,
        out: &mut Output,
    ) -> Update {
        let mut update = Update::Unchanged;
        // The next row to compare, and the live value that was compared last.
        let mut row = 0;
        let mut last = std::ptr::null::<S>();
        loop {
            // This is the loop in which a record spends its time. It only reads, since a mutable borrow would unsettle
            // the values.
            let mut pairs = self.values[row..].iter().zip(&mut new);
            let changed = pairs.find(|&(recorded, new)| {
                row += 1;
                last = new;
                !recorded.same(new)
            });
            let Some((_, changed)) = changed else { break };
            self.write_change(row - 1, changed, &mut out.fields);
            update = Update::Written;
        }
        assert!(
            row == self.values.len() && new.next().is_none(),
            "the rows have been moved first"
        );
        // An iterator does not tell where its values lie, so the first is worked out from the last.
        out.footprint = self.footprint(last.wrapping_add(1).wrapping_sub(row));
        if matches!(update, Update::Unchanged) {
            self.values.note_still_frame();
        }
        update
    }

    /// Writes the change of one row. It is not inlined, so that the loop which looks for changes stays small.
    #[inline(never)]
    fn write_change(&mut self, row: usize, new: &S, out: &mut ChangeWriter) {
        out.script.item(row as u32);
        S::write_change(&mut self.values[row], new, out);
        self.notes.forget_stamp();
        if out.has_resized {
            self.notes.forget_heap_bytes();
        }
    }

    /// Adds some rows of `new`, and writes them whole. It keeps the copies that a seek would read from what was
    /// written.
    pub fn take_in(&mut self, new: &[S], rows: &[u32], out: &mut ValueWriter) {
        for &row in rows {
            let copy = out.copy(&new[row as usize], S::write_whole, S::read_whole);
            self.edit().push(copy);
        }
    }
}

impl Rows<u64> {
    /// Like [`update`](Self::update), for handles whose comparison has been made already. `rows` are those that differ,
    /// and those that only one of the two lists has.
    pub fn update_at(&mut self, new: &[u64], rows: &[u32], out: &mut Output) -> Update {
        let before = self.values.len() as u32;
        let after = new.len() as u32;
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
