//! Types that are recorded as another type, which holds their state.

use std::marker::PhantomData;

use hecs::{BatchWriter, Entity};

use super::Source;
use super::bridge::{Bridge, Copier, refers};
use crate::column::{Column, Output, Rows, Stored, Update};
use crate::rewind::ValueWriter;

/// Stands in for a foreign type that cannot be recorded as it is: one that is not `Clone`, or hides its references.
///
/// Implement it for a type of your own that derives [`Rewind`](crate::Rewind) and holds the state in the open. Its
/// references are then found and mapped like any others. Register it with [`Rule::foreign`](crate::Rule::foreign).
/// Where a value can simply be made anew from its state, [`Rule::via`](crate::Rule::via) needs no type.
///
/// ```
/// use hecs::Entity;
/// use hecs_rewind::{Capture, Registry, Rewind, Rule};
/// use serde::{Deserialize, Serialize};
///
/// struct Joint { user_data: u64 } // from another crate
///
/// #[derive(Clone, Serialize, Deserialize, Rewind)]
/// struct JointState { anchor: Option<Entity> }
///
/// impl Capture<Joint> for JointState {
///     fn capture(joint: &Joint) -> Self {
///         Self { anchor: Entity::from_bits(joint.user_data) }
///     }
///
///     fn create(&self) -> Joint {
///         Joint { user_data: self.anchor.map_or(0, |anchor| anchor.to_bits().get()) }
///     }
/// }
///
/// let registry = Registry::builder().component_with("joint", Rule::foreign::<JointState>()).build();
/// assert!(registry.is_ok());
/// ```
pub trait Capture<T> {
    /// Reads the state out of a live value. It is called for every value in every frame.
    fn capture(value: &T) -> Self;

    /// Makes a live value that has this state.
    fn create(&self) -> T;

    /// Whether a value holds nothing but its state, so that it may be moved by capturing and creating it.
    #[doc(hidden)]
    const IS_WHOLE: bool = false;

    /// Gives a live value this state. Write it if the value holds more than its state.
    fn restore(&self, value: &mut T) {
        *value = self.create();
    }
}

/// The methods of [`Capture`], on a value, so that closures can serve too.
pub(super) trait StandIn<T>: Send + Sync {
    type State;
    fn capture(&self, value: &T) -> Self::State;
    fn create(&self, state: &Self::State) -> T;
    fn restore(&self, state: &Self::State, value: &mut T) {
        *value = self.create(state);
    }
    fn copier(&self) -> Option<Copier<T>> {
        None
    }
}

impl<T, S: Capture<T>> StandIn<T> for PhantomData<fn() -> S> {
    type State = S;

    fn capture(&self, value: &T) -> S {
        S::capture(value)
    }

    fn create(&self, state: &S) -> T {
        state.create()
    }

    fn restore(&self, state: &S, value: &mut T) {
        state.restore(value);
    }

    fn copier(&self) -> Option<Copier<T>> {
        S::IS_WHOLE.then_some(|live, out| {
            live.iter()
                .for_each(|value| _ = out.push(S::capture(value).create()))
        })
    }
}

impl<T, S: Clone, A: Fn(&T) -> S + Send + Sync, B: Fn(S) -> T + Send + Sync> StandIn<T> for (A, B) {
    type State = S;

    fn capture(&self, value: &T) -> S {
        self.0(value)
    }

    fn create(&self, state: &S) -> T {
        self.1(state.clone())
    }
}

pub(super) struct Foreign<C>(pub C);

impl<C> Foreign<C> {
    fn capture_all<T>(&self, live: &[T]) -> Vec<C::State>
    where
        C: StandIn<T>,
    {
        live.iter().map(|value| self.0.capture(value)).collect()
    }
}

impl<T, S: Stored, C: StandIn<T, State = S>> Bridge<T> for Foreign<C> {
    fn empty(&self) -> Box<dyn Column> {
        Rows::<S>::boxed(Vec::new())
    }

    fn update(&self, live: &[T], column: &mut dyn Column, out: &mut Output) -> Update {
        column.rows_mut().update(&self.capture_all(live), out)
    }

    fn take_in(&self, live: &[T], rows: &[u32], column: &mut dyn Column, out: &mut ValueWriter) {
        for &row in rows {
            column
                .rows_mut()
                .take_in(&[self.0.capture(&live[row as usize])], &[0], out);
        }
    }

    fn write(&self, live: &[T], column: &mut dyn Column, at: usize) {
        column.rows_mut().write(at, &self.capture_all(live));
    }

    fn overwrite(&self, live: &mut [T], column: &dyn Column, first: usize) -> bool {
        let pairs = live.iter_mut().zip(&column.rows::<S>()[first..]);
        let differing = pairs.filter(|(live, stored)| !self.0.capture(live).same(stored));
        differing
            .map(|(live, stored)| self.0.restore(stored, live))
            .count()
            > 0
    }

    fn holds(&self, live: &[T], column: &dyn Column, first: usize) -> bool {
        live.iter()
            .zip(&column.rows::<S>()[first..])
            .all(|(live, stored)| self.0.capture(live).same(stored))
    }

    fn refers(&self, column: &dyn Column) -> bool {
        refers::<S>(column)
    }

    fn create(&self, column: &dyn Column, row: usize) -> T {
        self.0.create(&column.rows::<S>()[row])
    }

    fn copier(&self) -> Option<Copier<T>> {
        self.0.copier()
    }

    fn gather(
        &self,
        live: &[T],
        column: Option<&dyn Column>,
        sources: &[Source],
        out: &mut BatchWriter<'_, T>,
    ) {
        let stored = column.map_or(&[][..], |column| column.rows::<S>());
        for source in sources {
            _ = out.push(match *source {
                Source::Live(row) => self.0.create(&self.0.capture(&live[row as usize])),
                Source::Recorded(row) => self.0.create(&stored[row as usize]),
            });
        }
    }

    fn visit_entities(&self, live: &[T], visit: &mut dyn FnMut(Entity)) {
        live.iter()
            .for_each(|value| self.0.capture(value).visit_entities(visit));
    }

    fn map_entities(&self, live: &mut [T], map: &mut dyn FnMut(Entity) -> Entity) {
        for value in live {
            let (mut state, mut changed) = (self.0.capture(value), false);
            state.map_entities(&mut |old| {
                let new = map(old);
                changed |= new != old;
                new
            });
            if changed {
                self.0.restore(&state, value);
            }
        }
    }
}
