//! Numbers the siblings that share a name: the `2` in `/0.Level/2.Crate`.

use hecs_rewind_format::{Label, Path};
use rpds::RedBlackTreeMapSync;

use crate::rewind::Digest;

/// The number that the next child of each name will get.
///
/// The map is persistent: recording a parent that has had 100,000 names of children copies only the path to the
/// counter that changed.
#[derive(Clone, Default)]
pub(crate) struct Counters(RedBlackTreeMapSync<Label, u32>);

impl Counters {
    /// Gives the path of the next child with this label, and counts that child.
    pub fn take(&mut self, parent: Option<&Path>, label: Label) -> Path {
        // The label that is already in the map is reused, so that siblings share one allocation for their name.
        let (label, number) = self
            .0
            .get_key_value(&label)
            .map_or((label.clone(), 0), |(known, next)| (known.clone(), *next));
        // A save can bring any counter, so an overflow must not panic.
        self.0.insert_mut(label.clone(), number.wrapping_add(1));
        Path::from_parts(parent, label, number)
    }

    /// The number that the next child with this label will get.
    pub fn next(&self, label: &Label) -> u32 {
        self.0.get(label).copied().unwrap_or(0)
    }

    /// Makes sure that no later child with this label gets a number below `next`.
    pub fn raise(&mut self, label: &Label, next: u32) {
        if self.0.get(label).is_none_or(|known| *known < next) {
            self.0.insert_mut(label.clone(), next);
        }
    }

    /// Raises each counter to at least its value in `other`.
    pub fn raise_all(&mut self, other: &Self) {
        for (label, next) in other.iter() {
            self.raise(label, next);
        }
    }

    /// Lets the next child with this label get `next`, even if an earlier one had it.
    pub fn set(&mut self, label: &Label, next: u32) {
        match next {
            // An entry of 0 would count in the checksum, though it means the same as none.
            0 => _ = self.0.remove_mut(label),
            _ => self.0.insert_mut(label.clone(), next),
        }
    }

    /// Makes sure that no later child gets the number of this one.
    pub fn pass(&mut self, child: &Path) {
        self.raise(child.label(), child.number().saturating_add(1));
    }

    /// Each label and its next number, in the order of the labels.
    pub fn iter(&self) -> impl Iterator<Item = (&Label, u32)> {
        // rpds allocates to iterate, and most objects have no children.
        (!self.0.is_empty())
            .then(|| self.0.iter())
            .into_iter()
            .flatten()
            .map(|(label, next)| (label, *next))
    }

    /// Whether both are empty, or one is an unchanged clone of the other. It does not compare their entries.
    #[inline]
    pub fn same(&self, other: &Self) -> bool {
        self.0.is_empty() && other.0.is_empty() || self.0.ptr_eq(&other.0)
    }

    /// An estimate of what one version of the map does not share with the next: the nodes on the way to one counter.
    pub fn unshared_bytes(&self) -> usize {
        const NODE_BYTES: usize = 64;
        self.0
            .size()
            .checked_ilog2()
            .map_or(0, |depth| (depth as usize + 2) * NODE_BYTES)
    }

    /// Adds the counters to a checksum.
    pub fn digest(&self, out: &mut Digest) {
        for (label, next) in self.iter() {
            out.text(&label.text);
            out.number(u64::from(next) << 1 | u64::from(label.generated));
        }
    }
}
