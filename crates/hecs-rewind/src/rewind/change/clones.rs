//! The fields of one frame's changes that have no byte form, and so are held as clones.

use std::any::Any;
use std::sync::Arc;

/// A clone of one field of a recorded value. A `ValueWriter` makes it and writes its number, and a `ValueReader` finds
/// it by that number.
pub(super) struct FieldClone {
    value: Box<dyn Any>,
    /// Its size, with what it owns.
    bytes: usize,
    /// The key of the section that refers to it.
    pub section: u64,
}

// SAFETY: only the library makes the `ChangeWriter` that values are held through, and it only hands one to recorded
// types, which are all `Send + Sync`. What they hold are their own fields, and a type is `Send + Sync` only if its
// fields are, or if its author has promised that they may be treated so. The compiler cannot reason from a type to its
// fields, and asking it of every `Rewind` type would break generic impls that exist. Cloning the whole value instead
// would copy the field's neighbours.
unsafe impl Send for FieldClone {}

// SAFETY: as above.
unsafe impl Sync for FieldClone {}

impl FieldClone {
    pub fn value(&self) -> &dyn Any {
        &*self.value
    }

    /// `heap_bytes` is the memory that the value owns.
    pub fn new(value: Box<dyn Any>, heap_bytes: usize, section: u64) -> Self {
        let bytes = size_of::<Self>() + size_of_val(&*value) + heap_bytes;
        Self {
            value,
            bytes,
            section,
        }
    }
}

/// The clones that a script refers to by number, section by section. A frame's unpacked and packed forms share them.
#[derive(Clone, Default)]
pub(crate) struct Clones(Option<Arc<[FieldClone]>>);

impl Clones {
    pub(super) fn new(clones: Vec<FieldClone>) -> Self {
        // A frame that has none allocates nothing.
        Self((!clones.is_empty()).then(|| clones.into()))
    }

    pub(super) fn all(&self) -> &[FieldClone] {
        self.0.as_deref().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn heap_bytes(&self) -> usize {
        // The `Arc` keeps two counts before the list.
        let counts = if self.is_empty() {
            0
        } else {
            2 * size_of::<usize>()
        };
        counts + self.shares().map(|(_, bytes)| bytes).sum::<usize>()
    }

    /// Each clone's section and size.
    pub fn shares(&self) -> impl Iterator<Item = (u64, usize)> {
        self.all().iter().map(|clone| (clone.section, clone.bytes))
    }
}
