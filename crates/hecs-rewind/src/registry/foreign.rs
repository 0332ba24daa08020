//! Types that are recorded as another type, which holds their state.

use std::marker::PhantomData;

use hecs::{BatchWriter, Entity};

use super::bridge::{Bridge, Copier, Source, has_references};
use crate::column::{AnyColumn, Output, Rows, Stored, Update};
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

/// Converts between a live `T` and its recorded state. It has the methods of [`Capture`], but on a value, so that a
/// pair of closures can serve too.
pub(super) trait Capturer<T>: Send + Sync {
    type State;
    fn capture(&self, value: &T) -> Self::State;
    fn create(&self, state: &Self::State) -> T;
    fn restore(&self, state: &Self::State, value: &mut T) {
        *value = self.create(state);
    }
    /// How to copy live values, if going through their state loses nothing.
    fn copier(&self) -> Option<Copier<T>> {
        None
    }
}

/// Converts by the state's own [`Capture`] impl.
impl<T, S: Capture<T>> Capturer<T> for PhantomData<fn() -> S> {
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
            for value in live {
                _ = out.push(S::capture(value).create());
            }
        })
    }
}

/// Converts by two functions: `capture`, and then `create`.
impl<T, S: Clone, A: Fn(&T) -> S + Send + Sync, B: Fn(S) -> T + Send + Sync> Capturer<T>
    for (A, B)
{
    type State = S;

    fn capture(&self, value: &T) -> S {
        self.0(value)
    }

    fn create(&self, state: &S) -> T {
        self.1(state.clone())
    }
}

/// The bridge for a type that is recorded as the state that a [`Capturer`] reads from it.
pub(super) struct Foreign<C>(pub C);

impl<C> Foreign<C> {
    fn capture_all<T>(&self, live: &[T]) -> Vec<C::State>
    where
        C: Capturer<T>,
    {
        live.iter().map(|value| self.0.capture(value)).collect()
    }
}

impl<T, S: Stored, C: Capturer<T, State = S>> Bridge<T> for Foreign<C> {
    fn empty(&self) -> Box<dyn AnyColumn> {
        Rows::<S>::boxed(Vec::new())
    }

    fn update(&self, live: &[T], column: &mut dyn AnyColumn, out: &mut Output) -> Update {
        column.rows_mut().update(&self.capture_all(live), out)
    }

    fn take_in(&self, live: &[T], rows: &[u32], column: &mut dyn AnyColumn, out: &mut ValueWriter) {
        // Only these rows are captured, each as a slice of one value.
        for &row in rows {
            let state = self.0.capture(&live[row as usize]);
            column.rows_mut().take_in(&[state], &[0], out);
        }
    }

    fn write(&self, live: &[T], column: &mut dyn AnyColumn, at: usize) {
        column.rows_mut().write(at, &self.capture_all(live));
    }

    fn overwrite(&self, live: &mut [T], column: &dyn AnyColumn, first: usize) -> bool {
        let mut any_differed = false;
        for (live, stored) in live.iter_mut().zip(&column.rows::<S>()[first..]) {
            // A value whose state is right is left alone, and so keeps all else that it holds.
            let is_same = self.0.capture(live).same(stored);
            if !is_same {
                self.0.restore(stored, live);
                any_differed = true;
            }
        }
        any_differed
    }

    fn holds(&self, live: &[T], column: &dyn AnyColumn, first: usize) -> bool {
        live.iter()
            .zip(&column.rows::<S>()[first..])
            .all(|(live, stored)| self.0.capture(live).same(stored))
    }

    fn refers(&self, column: &dyn AnyColumn) -> bool {
        has_references::<S>(column)
    }

    fn create(&self, column: &dyn AnyColumn, row: usize) -> T {
        self.0.create(&column.rows::<S>()[row])
    }

    fn copier(&self) -> Option<Copier<T>> {
        self.0.copier()
    }

    fn gather(
        &self,
        live: &[T],
        column: Option<&dyn AnyColumn>,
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
        for value in live {
            self.0.capture(value).visit_entities(visit);
        }
    }

    fn map_entities(&self, live: &mut [T], map: &mut dyn FnMut(Entity) -> Entity) {
        for value in live {
            let mut state = self.0.capture(value);
            let mut changed = false;
            state.map_entities(&mut |old| {
                let new = map(old);
                changed |= new != old;
                new
            });
            // A restore may make the value anew, which loses whatever it holds besides its state.
            if changed {
                self.0.restore(&state, value);
            }
        }
    }
}
