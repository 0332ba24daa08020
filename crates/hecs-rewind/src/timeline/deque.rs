//! A helper for the queues of the ring and of the event log, whose spare room counts against the byte limit.

use std::collections::VecDeque;

/// Gives back the memory of a queue that has become much shorter.
pub(super) fn trim<T>(list: &mut VecDeque<T>) {
    if list.capacity() > 2 * list.len() + 8 {
        list.shrink_to(list.len() + list.len() / 8);
    }
}
