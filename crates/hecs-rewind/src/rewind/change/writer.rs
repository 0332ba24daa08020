//! Writes a frame's script, for the types' `write_change`.

use std::mem;

use hecs_rewind_delta::{Script, ScriptWriter, recycle};

use super::{Clones, ValueReader, ValueWriter};

/// Takes the changes of one frame. Each method that takes a `recorded` value makes it equal to the `new` one.
pub struct ChangeWriter {
    pub(crate) script: ScriptWriter,
    /// The data of the place that is being written.
    values: ValueWriter,
    /// Whether the type that is being compared has kept fields inside collections. Then its elements are all looked at,
    /// even those that are the same. The recorder sets it for each column.
    pub(crate) has_kept_elements: bool,
    /// Whether the element that is being compared may be a different one from the recorded element at its position. Its
    /// kept fields then need history, even if they cannot be compared. It is set only under `has_kept_elements`.
    pub(super) may_be_another: bool,
    /// Set by each change of the current section that can alter how much memory a value owns.
    pub(crate) has_resized: bool,
}

/// Whether an element of a collection is the one that was recorded at its position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Element {
    /// It has not changed, and nothing was removed from its list or inserted.
    Unchanged,
    /// Elements have no identity, so a changed one cannot be told from another that has taken its place.
    MayBeAnother,
}

/// Writes the data of a place, or one side of it.
type WriteData<'a> = &'a mut dyn FnMut(&mut ValueWriter);

impl ChangeWriter {
    pub(crate) fn new() -> Self {
        Self {
            script: ScriptWriter::default(),
            values: ValueWriter::default(),
            may_be_another: false,
            has_kept_elements: false,
            has_resized: false,
        }
    }

    /// Starts a section, such as that of one column.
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
    pub(crate) fn data(&mut self, write: WriteData<'_>) {
        write(&mut self.values);
        self.end_data();
    }

    /// Fills a place with data that has two sides: `back` writes what leads to the old value, and `forward` what leads
    /// to the new. The data starts with the length of the first.
    pub(super) fn sides(&mut self, back: WriteData<'_>, forward: WriteData<'_>) {
        back(&mut self.values);
        let back_len = self.values.bytes.len();
        forward(&mut self.values);
        let end = self.values.bytes.len();
        // That length was not known beforehand. So it is written last, and rotated to the front.
        self.values.count(back_len);
        let header_len = self.values.bytes.len() - end;
        self.values.bytes.rotate_right(header_len);
        self.end_data();
        self.has_resized = true;
    }

    /// Moves the data that has been written into the script.
    fn end_data(&mut self) {
        self.script.data(&self.values.bytes);
        self.values.bytes.clear();
    }

    /// Stores both values whole, as when an enum becomes another variant.
    pub fn replace<T>(
        &mut self,
        recorded: &mut T,
        new: &T,
        write: fn(&T, &mut ValueWriter),
        read: fn(&mut ValueReader<'_>) -> T,
    ) {
        // The recorded value becomes what a seek would build from the script, and not a clone of `new`.
        let mut copy = None;
        self.sides(&mut |out| write(recorded, out), &mut |out| {
            copy = Some(out.copy(new, write, read))
        });
        *recorded = copy.expect("both sides are written");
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

    /// Stores a value that has no byte form as two clones, the old and the new, unless it is the same.
    pub fn clones_unless<T: Clone + 'static>(
        &mut self,
        is_same: bool,
        recorded: &mut T,
        new: &T,
        heap_bytes: fn(&T) -> usize,
    ) {
        if is_same {
            return self.not_replaced();
        }
        self.sides(
            &mut |out| out.hold(mem::replace(recorded, new.clone()), heap_bytes),
            &mut |out| out.clone_of(new, heap_bytes),
        );
    }

    /// Starts the item for an element, and runs its comparison.
    pub(super) fn element(
        &mut self,
        position: usize,
        element: Element,
        compare: impl FnOnce(&mut Self),
    ) {
        let outer = self.may_be_another;
        self.may_be_another |= element == Element::MayBeAnother && self.has_kept_elements;
        self.script.item(position as u32);
        compare(self);
        self.may_be_another = outer;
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
