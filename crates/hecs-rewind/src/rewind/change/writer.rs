use std::mem;

use hecs_rewind_delta::{Script, ScriptWriter, recycle};

use super::{Clones, ValueReader, ValueWriter};

/// Takes the changes of one frame. Each method that takes a `kept` value makes it equal to the `new` one.
pub struct ChangeWriter {
    pub(crate) script: ScriptWriter,
    /// The data of the place that is being written.
    values: ValueWriter,
    /// Whether the type that is being compared has kept fields inside collections. Then its elements are all looked at,
    /// even those that are the same.
    pub(crate) has_kept_elements: bool,
    /// Whether the current element may be another than the one that was there, which had other kept fields.
    pub(super) is_doubtful: bool,
    /// Set by each change of the current section that can alter how much memory a value owns.
    pub(crate) has_resized: bool,
}

type Write<'a> = &'a mut dyn FnMut(&mut ValueWriter);

impl ChangeWriter {
    pub(crate) fn new() -> Self {
        Self {
            script: ScriptWriter::default(),
            values: ValueWriter::default(),
            is_doubtful: false,
            has_kept_elements: false,
            has_resized: false,
        }
    }

    #[inline]
    pub(crate) fn section(&mut self, key: u64) {
        self.script.section(key);
        self.values.start_section(key);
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
    pub fn replace<T>(
        &mut self,
        kept: &mut T,
        new: &T,
        write: fn(&T, &mut ValueWriter),
        read: fn(&mut ValueReader<'_>) -> T,
    ) {
        let mut copy = None;
        self.sides(&mut |out| write(kept, out), &mut |out| {
            copy = Some(out.copy(new, write, read))
        });
        *kept = copy.expect("both sides are written");
    }

    /// Runs a comparison only to bring a value up to date, and keeps no history of it.
    pub(super) fn unrecorded(&mut self, compare: &mut dyn FnMut(&mut Self)) {
        let mut discarded = Self {
            has_kept_elements: self.has_kept_elements,
            ..Self::new()
        };
        compare(&mut discarded);
        self.has_resized |= discarded.has_resized;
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

    /// Runs the comparison of an element. `may_be_another` says that it has changed, or its list has been spliced.
    pub(super) fn element(
        &mut self,
        position: usize,
        may_be_another: bool,
        compare: impl FnOnce(&mut Self),
    ) {
        let outer = self.is_doubtful;
        self.is_doubtful |= may_be_another && self.has_kept_elements;
        self.script.item(position as u32);
        compare(self);
        self.is_doubtful = outer;
    }

    /// Takes over the sections of another writer. What is written next must start a section.
    pub(crate) fn append(&mut self, later: &mut Self) {
        self.script.append(&later.script);
        self.values.clones.append(&mut later.values.clones);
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
