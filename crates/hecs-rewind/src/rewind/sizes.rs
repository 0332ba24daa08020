//! How much memory the standard collections take.
//!
//! std does not tell, so these follow its layouts. A byte limit on history counts with the results.

use std::sync::Arc;

const POINTER: usize = size_of::<usize>();

/// The most memory that a `BTreeMap` or `BTreeSet` of `len` entries can take.
///
/// A node has room for eleven entries however few it holds, and only the root holds fewer than five.
pub(super) fn ordered_nodes(len: usize, entry_bytes: usize) -> usize {
    const ROOM: usize = 11;
    const FEWEST: usize = 5;
    if len == 0 {
        return 0;
    }
    // A node starts with a pointer to its parent, its own position there and its length.
    let node = (POINTER + 4 + ROOM * entry_bytes).next_multiple_of(POINTER);
    // Each leaf but the last is followed by one entry that lies in a branch.
    let leaves = ((len + 1) / (FEWEST + 1)).max(1);
    let branches = (leaves - 1).div_ceil(FEWEST);
    // A branch is a node with a pointer to each child.
    leaves * node + branches * (node + (ROOM + 1) * POINTER)
}

/// The memory of a hash table. It has a power of two of slots, an eighth of them spare, and a byte for each.
pub(super) fn hash_table(capacity: usize, entry_bytes: usize) -> usize {
    const EXTRA_CONTROL_BYTES: usize = 16;
    match capacity {
        0 => 0,
        _ => (capacity + 1).next_power_of_two() * (entry_bytes + 1) + EXTRA_CONTROL_BYTES,
    }
}

/// The memory of a `LinkedList`.
pub(super) fn linked_nodes(len: usize, element_bytes: usize) -> usize {
    len * (2 * POINTER + element_bytes).next_multiple_of(POINTER)
}

/// What a clone of an `Arc` will keep alive by itself: its content, if the value that is being recorded is its only
/// owner. An asset that the game holds elsewhere too costs nothing.
pub(super) fn if_private<T: ?Sized>(
    shared: &Arc<T>,
    heap_bytes: impl FnOnce(&T) -> usize,
) -> usize {
    match Arc::strong_count(shared) {
        // An `Arc` keeps two counts before its content.
        1 => 2 * POINTER + size_of_val(&**shared) + heap_bytes(shared),
        _ => 0,
    }
}
