//! Makes history's clones exact.
//!
//! A hand-written `Clone` may leave something out or reset it, such as a cache. But a change applies only to the very
//! value that it was written for. So history compares each clone with its original, and *mends* it if they differ.

use super::strategies::Own;
use super::{ChangeWriter, DistrustStamps, Rewind, Via};

/// Gives a clone what its type's own `Clone` has left out or reset.
#[inline]
pub(super) fn mend_clone<T: Clone + 'static, V: Via<T>>(clone: &mut T, original: &T) {
    // A `Tracked` clone has its original's stamp, which would hide any difference.
    let _distrust = DistrustStamps::new();
    if !V::same(clone, original) {
        // Writing a change makes its first value equal to the second. The change itself is thrown away.
        V::write_change(clone, original, &mut ChangeWriter::new());
    }
}

/// Mends each clone against the original at its position.
#[inline(never)]
pub(crate) fn mend_clones<T: Rewind + 'static>(clones: &mut [T], originals: &[T]) {
    // A plain type is `Copy`, so its clones are taken to be exact.
    if T::plain().is_none() {
        for (clone, original) in clones.iter_mut().zip(originals) {
            mend_clone::<T, Own>(clone, original);
        }
    }
}
