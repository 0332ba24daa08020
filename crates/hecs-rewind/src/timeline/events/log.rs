//! Where each event is: in a kept frame, in an abandoned future, or waiting for the game to take it.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::expected::Expected;
use super::{Emitted, Event, Events};
use crate::timeline::ring::trim;

/// Events that wait for the game to take them, each with the count of records at which it came.
#[derive(Default)]
struct News {
    events: VecDeque<(u64, Event)>,
    bytes: usize,
}

impl News {
    /// A game that never asks must not leak.
    const KEPT_FOR: u64 = 600;

    fn add(&mut self, now: u64, events: impl IntoIterator<Item = Event>) {
        self.events.extend(
            events
                .into_iter()
                .inspect(|event| self.bytes += event.bytes())
                .map(|event| (now, event)),
        );
    }

    fn forget(&mut self, now: u64) {
        let old = self.events.drain(
            ..self
                .events
                .partition_point(|(then, _)| then + Self::KEPT_FOR < now),
        );
        self.bytes -= old.map(|(_, event)| event.bytes()).sum::<usize>();
        trim(&mut self.events);
    }

    fn take(&mut self) -> Events {
        self.bytes = 0;
        Events(self.events.drain(..).map(|(_, event)| event).collect())
    }
}

/// Those of a branch, ascending.
#[derive(Default)]
pub(in crate::timeline) struct StoredEvents {
    events: Vec<Event>,
    bytes: usize,
}

impl StoredEvents {
    fn new(events: Vec<Event>) -> Self {
        Self {
            bytes: events.iter().map(Event::bytes).sum(),
            events,
        }
    }

    pub fn split_off_after(&mut self, number: u64) -> Self {
        let later = Self::new(
            self.events
                .split_off(self.events.partition_point(|it| it.number <= number)),
        );
        self.bytes -= later.bytes;
        crate::column::trim(&mut self.events);
        later
    }

    pub fn bytes(&self) -> usize {
        self.bytes + (self.events.capacity() - self.events.len()) * size_of::<Event>()
    }
}

#[derive(Default)]
pub(in crate::timeline) struct EventLog {
    /// Each branch keeps its own events, so none of a kept frame is repeated when that frame is played anew.
    pub keeps_branches: bool,
    /// Those of the kept frames, ascending.
    recorded: VecDeque<Event>,
    /// Those of dropped frames that the replay has not reached yet, by frame.
    abandoned: BTreeMap<u64, Vec<Event>>,
    /// Those of the frame that is being played.
    pending: Vec<(Event, Emitted)>,
    /// What that frame held before a rewind and has not repeated so far. It is filled on first use.
    expected: Option<Expected>,
    confirmed: News,
    cancelled: News,
    records: u64,
    /// The size of the recorded and the abandoned ones.
    bytes: usize,
}

/// The position of the first event that is later than `number`.
fn after(events: &VecDeque<Event>, number: u64) -> usize {
    events.partition_point(|event| event.number <= number)
}

impl EventLog {
    pub fn keep_branches(&mut self, keeps: bool) {
        if std::mem::replace(&mut self.keeps_branches, keeps) != keeps {
            self.expected = None;
        }
    }

    fn expected(&mut self, number: u64) -> &mut Expected {
        self.expected.get_or_insert_with(|| {
            let first = self.recorded.partition_point(|event| event.number < number);
            let end = if self.keeps_branches {
                first
            } else {
                after(&self.recorded, number)
            };
            let recorded = self.recorded.range(first..end);
            Expected::new(
                recorded
                    .chain(self.abandoned.get(&number).into_iter().flatten())
                    .cloned(),
            )
        })
    }

    /// Adds an event to the frame `number`, which is being played.
    pub fn emit<E: PartialEq + Any + Send + Sync>(
        &mut self,
        number: u64,
        value: E,
        hash: u64,
    ) -> Emitted {
        let emitted = if self.expected(number).repeat(&value, hash) {
            Emitted::Repeat
        } else {
            Emitted::New
        };
        self.pending.push((
            Event {
                number,
                hash,
                value: Arc::new(value),
                type_name: std::any::type_name::<E>,
            },
            emitted,
        ));
        emitted
    }

    /// The frame `number` has been recorded, after any frames from that number on were dropped.
    pub fn recorded(&mut self, number: u64) {
        self.records += 1;
        self.confirmed.forget(self.records);
        self.cancelled.forget(self.records);
        if self.keeps_branches {
            // Those that have not gone to a branch were expected by no replay.
            let dropped = self.split_off_from(number);
            self.cancel(dropped);
        }
        let expected = std::mem::take(self.expected(number));
        self.expected = None;
        let first_dropped = self.recorded.partition_point(|event| event.number < number);
        for event in self.recorded.drain(first_dropped..) {
            self.abandoned.entry(event.number).or_default().push(event);
        }
        while let Some(passed) = self
            .abandoned
            .first_entry()
            .filter(|it| *it.key() <= number)
        {
            let (of_frame, events) = passed.remove_entry();
            self.bytes -= events.iter().map(Event::bytes).sum::<usize>();
            // Of this frame's own, only those that were not repeated are cancelled.
            if of_frame < number {
                self.cancelled.add(self.records, events);
            }
        }
        self.cancelled.add(self.records, expected.into_unrepeated());
        self.bytes += self
            .pending
            .iter()
            .map(|(event, _)| event.bytes())
            .sum::<usize>();
        self.recorded.extend(
            std::mem::take(&mut self.pending)
                .into_iter()
                .map(|(event, _)| event),
        );
    }

    /// The events that were just recorded as those of the frame after `number` belong to that frame itself.
    pub fn amended(&mut self, number: u64) {
        let first = after(&self.recorded, number);
        self.recorded
            .range_mut(first..)
            .for_each(|event| event.number = number);
    }

    /// Takes out those of the frames from `number` on, which leave the line.
    pub fn split_off_from(&mut self, number: u64) -> StoredEvents {
        let first = self.recorded.partition_point(|event| event.number < number);
        let stored = StoredEvents::new(self.recorded.drain(first..).collect());
        self.bytes -= stored.bytes;
        stored
    }

    /// Their frames join the end of the line.
    pub fn append(&mut self, later: StoredEvents) {
        self.bytes += later.bytes;
        self.recorded.extend(later.events);
    }

    pub fn cancel(&mut self, events: StoredEvents) {
        self.cancelled.add(self.records, events.events);
    }

    /// Those that the next record will take in, for a recording.
    pub fn pending(&self) -> Vec<crate::recording::Emitted> {
        self.pending
            .iter()
            .map(|(event, _)| ((event.type_name)(), event.value.clone()))
            .collect()
    }

    /// Those of the frames after `low`, up to `high`.
    pub fn between(&self, low: u64, high: u64) -> Events {
        Events(
            self.recorded
                .range(after(&self.recorded, low.min(high))..after(&self.recorded, high))
                .cloned()
                .collect(),
        )
    }

    /// No seek can go back past the frame `oldest` any more.
    pub fn confirm(&mut self, oldest: u64) {
        for event in self.recorded.drain(..after(&self.recorded, oldest)) {
            self.bytes -= event.bytes();
            self.confirmed.add(self.records, [event]);
        }
        trim(&mut self.recorded);
    }

    /// Ends a seek that has gone back past the events `passed`. Returns all that it has undone, newest first.
    pub fn sought(&mut self, Events(mut passed): Events) -> Events {
        passed.extend(self.pending.iter().map(|(event, _)| event.clone()));
        passed.reverse();
        // A repeat is still on one of the lists.
        for (event, _) in self
            .pending
            .drain(..)
            .filter(|(_, emitted)| *emitted == Emitted::New)
        {
            self.bytes += event.bytes();
            self.abandoned.entry(event.number).or_default().push(event);
        }
        self.expected = None;
        Events(passed)
    }

    /// The history ends, at the frame `current` if it has one. What led up to it has happened, and the rest never will.
    pub fn reset(&mut self, current: Option<u64>) {
        self.recorded(current.map_or(u64::MAX, |current| current + 1));
        self.confirm(u64::MAX);
        self.cancelled.add(
            self.records,
            std::mem::take(&mut self.abandoned).into_values().flatten(),
        );
        self.bytes = 0;
    }

    /// The first frame that has an event still to be confirmed.
    pub fn oldest(&self) -> Option<u64> {
        self.recorded.front().map(|event| event.number)
    }

    /// Those that a seek can still undo or redo.
    pub fn kept(&self) -> Events {
        Events(self.recorded.iter().cloned().collect())
    }

    pub fn take_confirmed(&mut self) -> Events {
        self.confirmed.take()
    }

    pub fn take_cancelled(&mut self) -> Events {
        self.cancelled.take()
    }

    /// The size of the events that belong to frames, with the spare room of their lists.
    pub fn history_bytes(&self) -> usize {
        // An abandoned frame's list starts with room for four, and lies in a node that may be half empty.
        let abandoned_frame = 3 * size_of::<Event>() + 2 * size_of::<(u64, Vec<Event>)>();
        let spare = (self.recorded.capacity() - self.recorded.len()) * size_of::<Event>();
        self.bytes + spare + self.abandoned.len() * abandoned_frame
    }

    /// The size of those that wait to be taken. Dropping frames would not free them, so no byte limit counts them.
    pub fn waiting_bytes(&self) -> usize {
        self.confirmed.bytes + self.cancelled.bytes
    }
}
