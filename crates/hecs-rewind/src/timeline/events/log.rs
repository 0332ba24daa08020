//! Keeps each event from when it is emitted until the game takes it.
//!
//! An event is *pending* until its frame is recorded, and then *recorded*. It is *confirmed* once no seek can undo it.
//! If its frame is dropped, it is *abandoned*: a replay may still repeat it, and otherwise it is *cancelled*.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::expected::ExpectedEvents;
use super::{Emitted, Events, StoredEvent};
use crate::recording::NamedEvent;
use crate::timeline::deque::trim;

/// Confirmed or cancelled events that wait for the game to take them.
#[derive(Default)]
struct Outbox {
    /// Each comes with the log's count of records at the time when it was added.
    events: VecDeque<(u64, StoredEvent)>,
    bytes: usize,
}

impl Outbox {
    /// An event is dropped after this many records, so that a game which never takes them does not leak memory.
    const KEPT_FOR: u64 = 600;

    fn add(&mut self, now: u64, events: impl IntoIterator<Item = StoredEvent>) {
        let events = events.into_iter();
        self.events.reserve(events.size_hint().0);
        for event in events {
            self.bytes += event.bytes();
            self.events.push_back((now, event));
        }
    }

    fn drop_expired(&mut self, now: u64) {
        let count = self
            .events
            .partition_point(|(added, _)| added + Self::KEPT_FOR < now);
        let expired = self.events.drain(..count);
        self.bytes -= expired.map(|(_, event)| event.bytes()).sum::<usize>();
        trim(&mut self.events);
    }

    fn take(&mut self) -> Events {
        self.bytes = 0;
        Events(self.events.drain(..).map(|(_, event)| event).collect())
    }
}

/// Recorded events that have been taken out of the log, in order of frames. A branch holds those of its frames.
#[derive(Default)]
pub(in crate::timeline) struct DetachedEvents {
    events: Vec<StoredEvent>,
    bytes: usize,
}

impl DetachedEvents {
    fn new(events: Vec<StoredEvent>) -> Self {
        Self {
            bytes: events.iter().map(StoredEvent::bytes).sum(),
            events,
        }
    }

    /// Takes out the events of the frames after `number`.
    pub fn split_off_after(&mut self, number: u64) -> Self {
        let first_later = self.events.partition_point(|event| event.number <= number);
        let later = Self::new(self.events.split_off(first_later));
        self.bytes -= later.bytes;
        crate::column::trim(&mut self.events);
        later
    }

    pub fn bytes(&self) -> usize {
        self.bytes + (self.events.capacity() - self.events.len()) * size_of::<StoredEvent>()
    }
}

/// All events of a timeline, apart from those that its branches hold.
#[derive(Default)]
pub(in crate::timeline) struct EventLog {
    /// Whether the timeline keeps branches. If so, a kept frame's events go to a branch with it, and playing that frame
    /// anew does not count as repeating them.
    pub keeps_branches: bool,
    /// The events of the line's frames that are not confirmed yet, in order of frames.
    recorded: VecDeque<StoredEvent>,
    /// By frame: undone events that are in no kept frame, and whose frame the replay has not reached yet.
    abandoned: BTreeMap<u64, Vec<StoredEvent>>,
    /// The events of the frame that is being played, each with what `emit` returned for it.
    pending: Vec<(StoredEvent, Emitted)>,
    /// What that frame held before a rewind and has not repeated so far. It is filled on first use.
    expected: Option<ExpectedEvents>,
    confirmed: Outbox,
    cancelled: Outbox,
    /// How many records there have been. It is the clock by which the outboxes expire.
    records: u64,
    /// The size of the recorded and the abandoned events.
    bytes: usize,
}

/// The position of the first event that is later than `number`.
fn after(events: &VecDeque<StoredEvent>, number: u64) -> usize {
    events.partition_point(|event| event.number <= number)
}

/// The position of the first event of the frame `number` or a later one.
fn at_or_after(events: &VecDeque<StoredEvent>, number: u64) -> usize {
    events.partition_point(|event| event.number < number)
}

impl EventLog {
    pub fn keep_branches(&mut self, keeps: bool) {
        // Which events are expected depends on this setting.
        if std::mem::replace(&mut self.keeps_branches, keeps) != keeps {
            self.expected = None;
        }
    }

    /// The events that the frame `number`, which is being played, may repeat.
    fn expected(&mut self, number: u64) -> &mut ExpectedEvents {
        self.expected.get_or_insert_with(|| {
            let first = at_or_after(&self.recorded, number);
            let end = if self.keeps_branches {
                first
            } else {
                after(&self.recorded, number)
            };
            let recorded = self.recorded.range(first..end);
            ExpectedEvents::new(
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
            StoredEvent {
                number,
                hash,
                value: Arc::new(value),
                type_name: std::any::type_name::<E>,
            },
            emitted,
        ));
        emitted
    }

    /// Notes that the frame `number` has been recorded, in the place of any frames from that number on.
    pub fn recorded(&mut self, number: u64) {
        self.records += 1;
        self.confirmed.drop_expired(self.records);
        self.cancelled.drop_expired(self.records);
        if self.keeps_branches {
            // Those that have not gone to a branch were expected by no replay, so they are cancelled at once.
            let dropped = self.split_off_from(number);
            self.cancel(dropped);
        }
        // This reads the frame's old events, so it must come before they are moved and dropped.
        let expected = std::mem::take(self.expected(number));
        self.expected = None;
        self.abandon_from(number);
        self.drop_abandoned_up_to(number);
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

    /// Makes the recorded events from the frame `number` on abandoned ones.
    fn abandon_from(&mut self, number: u64) {
        let first = at_or_after(&self.recorded, number);
        for event in self.recorded.drain(first..) {
            self.abandoned.entry(event.number).or_default().push(event);
        }
    }

    /// Drops the abandoned events that the replay has reached, and cancels those of the frames before `number`.
    fn drop_abandoned_up_to(&mut self, number: u64) {
        while let Some(passed) = self
            .abandoned
            .first_entry()
            .filter(|entry| *entry.key() <= number)
        {
            let (of_frame, events) = passed.remove_entry();
            self.bytes -= events.iter().map(StoredEvent::bytes).sum::<usize>();
            // Of this frame's own, the caller cancels only those that were not repeated.
            if of_frame < number {
                self.cancelled.add(self.records, events);
            }
        }
    }

    /// Moves the events that were just recorded for the frame after `number` to that frame itself.
    pub fn amended(&mut self, number: u64) {
        let first = after(&self.recorded, number);
        for event in self.recorded.range_mut(first..) {
            event.number = number;
        }
    }

    /// Takes out the events of the frames from `number` on, which are leaving the line.
    pub fn split_off_from(&mut self, number: u64) -> DetachedEvents {
        let first = at_or_after(&self.recorded, number);
        let stored = DetachedEvents::new(self.recorded.drain(first..).collect());
        self.bytes -= stored.bytes;
        stored
    }

    /// Puts back the events of frames that join the end of the line.
    pub fn append(&mut self, later: DetachedEvents) {
        self.bytes += later.bytes;
        self.recorded.extend(later.events);
    }

    pub fn cancel(&mut self, events: DetachedEvents) {
        self.cancelled.add(self.records, events.events);
    }

    /// The events of the frame that is being played, for a flight recorder.
    pub fn pending(&self) -> Vec<NamedEvent> {
        self.pending
            .iter()
            .map(|(event, _)| ((event.type_name)(), event.value.clone()))
            .collect()
    }

    /// The recorded events of the frames after `low`, up to and including `high`.
    pub fn between(&self, low: u64, high: u64) -> Events {
        Events(
            self.recorded
                .range(after(&self.recorded, low.min(high))..after(&self.recorded, high))
                .cloned()
                .collect(),
        )
    }

    /// Confirms the events up to and including the frame `oldest`, since no seek can go back past that any more.
    pub fn confirm(&mut self, oldest: u64) {
        for event in self.recorded.drain(..after(&self.recorded, oldest)) {
            self.bytes -= event.bytes();
            self.confirmed.add(self.records, [event]);
        }
        trim(&mut self.recorded);
    }

    /// Ends a seek that has gone back past the events `passed`. Returns those and the pending ones, newest first.
    pub fn sought(&mut self, Events(mut passed): Events) -> Events {
        passed.extend(self.pending.iter().map(|(event, _)| event.clone()));
        passed.reverse();
        // The replay may yet repeat a pending event. One that was itself a repeat is still recorded or abandoned.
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

    /// Ends the history at the frame `current`, if it has one. The events up to there are confirmed, with the pending
    /// ones, and the rest are cancelled.
    pub fn reset(&mut self, current: Option<u64>) {
        // Acting as if one more frame were recorded takes in the pending events, and abandons the later ones.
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

    /// The events that a seek can still undo or redo.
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
        let abandoned_frame =
            3 * size_of::<StoredEvent>() + 2 * size_of::<(u64, Vec<StoredEvent>)>();
        let spare = (self.recorded.capacity() - self.recorded.len()) * size_of::<StoredEvent>();
        self.bytes + spare + self.abandoned.len() * abandoned_frame
    }

    /// The size of those that wait to be taken. Dropping frames would not free them, so no byte limit counts them.
    pub fn waiting_bytes(&self) -> usize {
        self.confirmed.bytes + self.cancelled.bytes
    }
}
