use std::mem;

use hecs_rewind_delta::{Script, ScriptWriter, recycle};

use super::{Clones, ValueWriter};

/// Takes the changes of one frame. Each method that takes a `kept` value makes it equal to the `new` one.
pub struct ChangeWriter {
    pub(crate) script: ScriptWriter,
    /// The data of the place that is being written.
    values: ValueWriter,
    /// How many collections the current place lies in.
    pub(super) collections: usize,
    /// Whether the type that is being compared has kept fields inside collections. Two elements that are the same can
    /// then be two different ones, so all elements of a changed collection are looked at.
    pub(crate) has_kept_elements: bool,
    /// Set by each change of the current section that can alter how much memory a value owns.
    pub(crate) has_resized: bool,
}

type Write<'a> = &'a mut dyn FnMut(&mut ValueWriter);

impl ChangeWriter {
    pub(crate) fn new() -> Self {
        Self {
            script: ScriptWriter::default(),
            values: ValueWriter {
                bytes: Vec::new(),
                clones: Vec::new(),
                section: 0,
            },
            collections: 0,
            has_kept_elements: false,
            has_resized: false,
        }
    }

    #[inline]
    pub(crate) fn section(&mut self, key: u64) {
        self.script.section(key);
        self.values.section = key;
        self.has_resized = false;
    }

    /// Passes over the place for data of a value that has not been replaced.
    #[inline]
    pub fn not_replaced(&mut self) {
        self.script.skip(1);
    }

    /// Fills a place with data that is the same in both directions.
    pub(crate) fn data(&mut self, write: Write<'_>) {
        write(&mut self.values);
        self.end_data();
    }

    /// Fills a place with data that has two sides. It starts with the length of the first.
    pub(super) fn sides(&mut self, back: Write<'_>, forward: Write<'_>) {
        back(&mut self.values);
        let middle = self.values.bytes.len();
        forward(&mut self.values);
        let end = self.values.bytes.len();
        self.values.count(middle);
        let header = self.values.bytes.len() - end;
        self.values.bytes.rotate_right(header);
        self.end_data();
        self.has_resized = true;
    }

    fn end_data(&mut self) {
        self.script.data(&self.values.bytes);
        self.values.bytes.clear();
    }

    /// Stores both values whole, as when an enum becomes another variant.
    pub fn replace<T: Clone>(&mut self, kept: &mut T, new: &T, write: fn(&T, &mut ValueWriter)) {
        self.sides(&mut |out| write(kept, out), &mut |out| write(new, out));
        *kept = new.clone();
    }

    /// Stores a value that has no byte form, if it has changed.
    pub fn clones_unless<T: Clone + 'static>(
        &mut self,
        is_same: bool,
        kept: &mut T,
        new: &T,
        heap_bytes: fn(&T) -> usize,
    ) {
        if is_same {
            return self.not_replaced();
        }
        self.sides(
            &mut |out| out.hold(mem::replace(kept, new.clone()), heap_bytes),
            &mut |out| out.clone_of(new, heap_bytes),
        );
    }

    /// Whether a value that is the same can still differ in a kept field that has to be stored.
    pub(super) fn doubts_sameness(&self) -> bool {
        self.has_kept_elements && self.collections > 0
    }

    /// Goes into the level of a collection's elements.
    pub(super) fn open_collection(&mut self) {
        self.script.open();
        self.collections += 1;
    }

    pub(super) fn close_collection(&mut self) {
        self.script.close();
        self.collections -= 1;
    }

    /// Hands over the frame's changes, and starts afresh.
    pub(crate) fn finish(&mut self) -> (Script, Clones) {
        recycle(&mut self.values.bytes);
        (
            self.script.finish(),
            Clones::new(mem::take(&mut self.values.clones)),
        )
    }

    /// The size of the writer's working memory.
    pub(crate) fn heap_bytes(&self) -> usize {
        self.script.heap_bytes() + self.values.bytes.capacity()
    }
}
