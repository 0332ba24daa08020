//! The events that a frame held before a rewind, and that its replay has not repeated so far.

use std::any::{Any, TypeId};
use std::collections::VecDeque;

use ahash::AHashMap;

use super::Event;

#[derive(Default)]
pub(super) struct Expected {
    /// In the order in which they were emitted. Those that have been repeated are gone.
    events: Vec<Option<Event>>,
    /// The positions of the events of each type and hash, as a ring that starts after the last repeat.
    candidates: AHashMap<(TypeId, u64), VecDeque<usize>>,
}

impl Expected {
    pub fn new(events: impl Iterator<Item = Event>) -> Self {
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
        let Some(ring) = self.candidates.get_mut(&(TypeId::of::<E>(), hash)) else {
            return false;
        };
        let mut outwards = (0..ring.len()).map(|step| {
            if step % 2 == 0 {
                step / 2
            } else {
                ring.len() - 1 - step / 2
            }
        });
        let is_equal = |at: &usize| {
            self.events[ring[*at]]
                .as_ref()
                .is_some_and(|it| it.value.downcast_ref() == Some(value))
        };
        let Some(found) = outwards.find(is_equal) else {
            return false;
        };
        ring.rotate_left(found);
        ring.pop_front()
            .inspect(|&position| self.events[position] = None)
            .is_some()
    }

    pub fn into_unrepeated(self) -> impl Iterator<Item = Event> {
        self.events.into_iter().flatten()
    }
}
