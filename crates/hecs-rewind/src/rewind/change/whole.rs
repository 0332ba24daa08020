//! Whole values as bytes, for those that come, go, or become another variant.
//!
//! Fields follow one another with no names and no padding. Numbers are little-endian, and counts are LEB128.

use std::any::Any;

use super::clones::FieldClone;

/// Takes whole values from the types' `write_whole`. What has no byte form is held as a clone, and its number is
/// written.
#[derive(Default)]
pub struct ValueWriter {
    pub(super) bytes: Vec<u8>,
    pub(super) clones: Vec<FieldClone>,
    /// The key of the section that is being written.
    section: u64,
    /// Each section numbers its clones from 0, so that sections can be written apart and then joined.
    first_clone: usize,
    /// The total size of the content of the `Arc`s that were written and had no other owner. A hash map reads it to
    /// measure its clone.
    pub(in crate::rewind) private_bytes: usize,
}

impl ValueWriter {
    #[inline]
    pub(super) fn start_section(&mut self, key: u64) {
        self.section = key;
        self.first_clone = self.clones.len();
    }

    #[inline]
    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// Writes a value, and returns a copy that is made from what was written, just as a seek will make it.
    pub(crate) fn copy<T>(
        &mut self,
        value: &T,
        write: fn(&T, &mut Self),
        read: fn(&mut ValueReader<'_>) -> T,
    ) -> T {
        let start = self.bytes.len();
        write(value, self);
        read(&mut self.written_since(start))
    }

    /// Reads back what has been written from the byte at `start` on.
    pub(super) fn written_since(&self, start: usize) -> ValueReader<'_> {
        ValueReader {
            rest: &self.bytes[start..],
            clones: &self.clones[self.first_clone..],
        }
    }

    /// Writes a length, or the number of a variant.
    pub fn count(&mut self, mut count: usize) {
        while count >= 0x80 {
            self.bytes.push(count as u8 | 0x80);
            count >>= 7;
        }
        self.bytes.push(count as u8);
    }

    /// Writes a value that has no byte form. `heap_bytes` measures the clone, which may be smaller than its original.
    pub fn clone_of<T: Clone + 'static>(&mut self, value: &T, heap_bytes: fn(&T) -> usize) {
        self.hold(value.clone(), heap_bytes);
    }

    /// Like [`clone_of`](Self::clone_of), for a value that need not be cloned.
    pub(super) fn hold<T: 'static>(&mut self, value: T, heap_bytes: fn(&T) -> usize) {
        let heap_bytes = heap_bytes(&value);
        self.hold_boxed(Box::new(value), heap_bytes);
    }

    /// Adds a clone that has been measured, and writes its number.
    pub(crate) fn hold_boxed(&mut self, value: Box<dyn Any>, heap_bytes: usize) {
        self.count(self.clones.len() - self.first_clone);
        self.clones
            .push(FieldClone::new(value, heap_bytes, self.section));
    }
}

/// Gives back what a [`ValueWriter`] took, in the same order.
pub struct ValueReader<'a> {
    /// The bytes that have not been read yet.
    pub(super) rest: &'a [u8],
    /// The clones from the current section's first on.
    pub(super) clones: &'a [FieldClone],
}

impl<'a> ValueReader<'a> {
    /// For values that were written as nothing.
    pub(crate) fn empty() -> Self {
        Self {
            rest: &[],
            clones: &[],
        }
    }

    #[inline]
    pub(crate) fn bytes(&mut self, len: usize) -> &'a [u8] {
        self.rest
            .split_off(..len)
            .expect("a value is read as it was written")
    }

    /// Reads a length, or the number of a variant.
    pub fn count(&mut self) -> usize {
        let mut count = 0;
        let mut shift = 0;
        loop {
            let byte = self.bytes(1)[0];
            count |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return count;
            }
            shift += 7;
        }
    }

    /// Reads a value that has no byte form.
    pub fn cloned<T: Clone + 'static>(&mut self) -> T {
        self.held::<T>().clone()
    }

    /// Reads the number of a clone, and lends that clone.
    pub(super) fn held<T: 'static>(&mut self) -> &'a T {
        self.clones[self.count()]
            .value()
            .downcast_ref()
            .expect("a value is read as it was written")
    }
}
