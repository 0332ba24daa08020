//! Recognises the events that a replay of a frame repeats.

use std::any::{Any, TypeId};
use std::collections::VecDeque;

use ahash::AHashMap;

use super::StoredEvent;

/// The events that the frame in play held before a rewind, and that have not been repeated so far. The log makes it on
/// the frame's first event, and cancels what is left when the frame is recorded.
#[derive(Default)]
pub(super) struct ExpectedEvents {
    /// In the order in which they were emitted. One that has been repeated is `None`.
    events: Vec<Option<StoredEvent>>,
    /// By type and hash: the positions in `events`. Each queue is rotated to start just after its last repeat.
    candidates: AHashMap<(TypeId, u64), VecDeque<usize>>,
}

impl ExpectedEvents {
    pub fn new(events: impl Iterator<Item = StoredEvent>) -> Self {
        let mut expected = Self::default();
        for (position, event) in events.enumerate() {
            let key = (Any::type_id(&*event.value), event.hash);
            expected
                .candidates
                .entry(key)
                .or_default()
                .push_back(position);
            expected.events.push(Some(event));
        }
        expected
    }

    /// Takes out an event that equals this one, and says whether there was one.
    ///
    /// A replay mostly emits in the order that it did before, so the search spreads out from the last repeat.
    pub fn repeat<E: PartialEq + Any>(&mut self, value: &E, hash: u64) -> bool {
        let Some(queue) = self.candidates.get_mut(&(TypeId::of::<E>(), hash)) else {
            return false;
        };
        // The order is first, last, second, last but one, and so on.
        let mut outwards = (0..queue.len()).map(|step| {
            if step % 2 == 0 {
                step / 2
            } else {
                queue.len() - 1 - step / 2
            }
        });
        let is_equal = |at: &usize| {
            self.events[queue[*at]]
                .as_ref()
                .is_some_and(|event| event.value.downcast_ref() == Some(value))
        };
        let Some(found) = outwards.find(is_equal) else {
            return false;
        };
        queue.rotate_left(found);
        let Some(position) = queue.pop_front() else {
            return false;
        };
        self.events[position] = None;
        true
    }

    pub fn into_unrepeated(self) -> impl Iterator<Item = StoredEvent> {
        self.events.into_iter().flatten()
    }
}
