//! Side effects that are tied to frames.

use std::any::Any;
use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use super::Timeline;

/// Whether [`Timeline::emit`] has seen an event before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Emitted {
    /// It is happening for the first time.
    New,
    /// An equal event happened in the frame of this number before a rewind. Its sound has been played already.
    Repeat,
}

#[derive(Clone)]
struct Event {
    number: u64,
    value: Arc<dyn Any + Send + Sync>,
}

impl Event {
    fn bytes(&self) -> usize {
        size_of::<Self>() + 2 * size_of::<usize>() + size_of_val(&*self.value)
    }
}

/// Events of any types, in order.
#[derive(Clone, Default)]
pub struct Events(Vec<Event>);

impl Events {
    /// Those of type `E`, each with the number of its frame.
    pub fn of<E: Any>(&self) -> impl Iterator<Item = (u64, &E)> {
        self.iter()
            .filter_map(|(number, event)| Some((number, event.downcast_ref()?)))
    }

    /// All of them, for a game that needs the order across types.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &dyn Any)> {
        self.0
            .iter()
            .map(|event| (event.number, &*event.value as &dyn Any))
    }
}

impl fmt::Debug for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Events")
            .field("len", &self.0.len())
            .finish()
    }
}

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
    }

    fn take(&mut self) -> Events {
        self.bytes = 0;
        Events(self.events.drain(..).map(|(_, event)| event).collect())
    }
}

#[derive(Default)]
pub(super) struct EventLog {
    /// Those of the kept frames, ascending.
    recorded: VecDeque<Event>,
    /// Those of dropped frames that the replay has not reached yet, ascending.
    abandoned: VecDeque<Event>,
    /// Those of the frame that is being played.
    pending: Vec<(Event, Emitted)>,
    /// What that frame held before a rewind and has not repeated so far. It is filled on first use.
    expected: Option<VecDeque<Event>>,
    confirmed: News,
    cancelled: News,
    records: u64,
    bytes: usize,
}

/// The position of the first event that is later than `number`.
fn after(events: &VecDeque<Event>, number: u64) -> usize {
    events.partition_point(|event| event.number <= number)
}

impl EventLog {
    fn expected(&mut self, number: u64) -> &mut VecDeque<Event> {
        self.expected.get_or_insert_with(|| {
            let lists = [&self.recorded, &self.abandoned].into_iter();
            lists
                .flat_map(|list| {
                    list.range(list.partition_point(|it| it.number < number)..after(list, number))
                })
                .cloned()
                .collect()
        })
    }

    /// The frame `number` has been recorded, after any frames from that number on were dropped.
    pub fn recorded(&mut self, number: u64) {
        self.records += 1;
        self.confirmed.forget(self.records);
        self.cancelled.forget(self.records);
        let unrepeated = std::mem::take(self.expected(number));
        self.expected = None;
        let future = self
            .recorded
            .split_off(self.recorded.partition_point(|event| event.number < number));
        self.bytes -= future.iter().map(Event::bytes).sum::<usize>();
        self.abandon(future);
        let passed = self.abandoned.drain(..after(&self.abandoned, number));
        self.cancelled.add(
            self.records,
            passed
                .filter(|event| event.number < number)
                .chain(unrepeated),
        );
        self.bytes += self
            .pending
            .iter()
            .map(|(event, _)| event.bytes())
            .sum::<usize>();
        self.recorded
            .extend(self.pending.drain(..).map(|(event, _)| event));
    }

    fn abandon(&mut self, events: VecDeque<Event>) {
        if !events.is_empty() {
            self.abandoned.extend(events);
            self.abandoned
                .make_contiguous()
                .sort_by_key(|event| event.number);
        }
    }

    /// No seek can go back past the frame `oldest` any more.
    pub fn confirm(&mut self, oldest: u64) {
        for event in self.recorded.drain(..after(&self.recorded, oldest)) {
            self.bytes -= event.bytes();
            self.confirmed.add(self.records, [event]);
        }
    }

    /// Returns the events that the seek undoes, newest first, and those that it redoes, oldest first.
    pub fn sought(&mut self, from: u64, to: u64) -> (Events, Events) {
        let between = |low: u64, high: u64| {
            self.recorded
                .range(after(&self.recorded, low.min(high))..after(&self.recorded, high))
        };
        let undone = between(to, from)
            .chain(self.pending.iter().map(|(event, _)| event))
            .rev()
            .cloned()
            .collect();
        let redone = between(from, to).cloned().collect();
        // A repeat is still on one of the lists.
        let new = self
            .pending
            .drain(..)
            .filter(|(_, emitted)| *emitted == Emitted::New)
            .map(|(event, _)| event)
            .collect();
        self.abandon(new);
        self.expected = None;
        (Events(undone), Events(redone))
    }

    /// The history ends, at the frame `current` if it has one. What led up to it has happened, and the rest never will.
    pub fn reset(&mut self, current: Option<u64>) {
        self.recorded(current.map_or(u64::MAX, |current| current + 1));
        self.confirm(u64::MAX);
        self.cancelled.add(self.records, self.abandoned.drain(..));
    }

    /// The first frame that has an event still to be confirmed.
    pub fn oldest(&self) -> Option<u64> {
        self.recorded.front().map(|event| event.number)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
            + self.abandoned.iter().map(Event::bytes).sum::<usize>()
            + self.confirmed.bytes
            + self.cancelled.bytes
    }
}

impl Timeline {
    /// Ties a side effect, such as a sound, to the frame that will be recorded next.
    ///
    /// A seek lists the events that it passes in [`Changes::undone`](crate::Changes::undone) and
    /// [`redone`](crate::Changes::redone). In the end each event is either [confirmed](Self::take_confirmed) or
    /// [cancelled](Self::take_cancelled), once, however often it was replayed.
    ///
    /// ```
    /// use hecs_rewind::events::Emitted;
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// #[derive(Debug, PartialEq)]
    /// struct Bang;
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// let start = timeline.record(&mut world);
    /// assert_eq!(timeline.emit(Bang), Emitted::New);
    /// timeline.record(&mut world);
    ///
    /// let changes = timeline.seek(&mut world, start)?;
    /// assert_eq!(changes.undone.of::<Bang>().collect::<Vec<_>>(), [(1, &Bang)]);
    /// assert_eq!(timeline.emit(Bang), Emitted::Repeat);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn emit<E: PartialEq + Any + Send + Sync>(&mut self, event: E) -> Emitted {
        let number = self.played().map_or(0, |number| number + 1);
        let expected = self.events.expected(number);
        let earlier = expected
            .iter()
            .position(|earlier| earlier.value.downcast_ref() == Some(&event));
        let emitted = earlier
            .and_then(|at| expected.remove(at))
            .map_or(Emitted::New, |_| Emitted::Repeat);
        self.events.pending.push((
            Event {
                number,
                value: Arc::new(event),
            },
            emitted,
        ));
        emitted
    }

    /// The events that a seek can still undo or redo, oldest first. A game can mark them on a timeline bar.
    pub fn events(&self) -> Events {
        Events(self.events.recorded.iter().cloned().collect())
    }

    /// Takes the events that have left the ring, and so have happened for good. A reset or load confirms all events up
    /// to the current frame.
    ///
    /// Those that are not taken within 600 records are forgotten.
    pub fn take_confirmed(&mut self) -> Events {
        self.events.confirmed.take()
    }

    /// Takes the undone events whose frame has been played anew without them, and so will never happen. A reset or
    /// load cancels all events after the current frame.
    ///
    /// Those that are not taken within 600 records are forgotten.
    pub fn take_cancelled(&mut self) -> Events {
        self.events.cancelled.take()
    }
}
