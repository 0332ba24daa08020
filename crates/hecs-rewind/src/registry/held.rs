//! Stand-ins for whole components and resources that cannot derive `Rewind`.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use hecs::Entity;
use serde::{Deserialize, Serialize};

use super::Capture;
use super::foreign::StandIn;
use crate::identity::{Parent, ParentLink};
use crate::rewind::{BySerde, Contents, Digest, Via};
use crate::{__saved_as_itself, Rewind, Savable};

#[derive(Clone, Copy, Pod, Zeroable, Serialize, Deserialize, Rewind)]
#[repr(transparent)]
#[rewind(plain)]
#[serde(transparent)]
pub(super) struct HeldPlain<T>(T);

impl<T: Copy> Capture<T> for HeldPlain<T> {
    const IS_WHOLE: bool = true;

    fn capture(value: &T) -> Self {
        Self(*value)
    }

    fn create(&self) -> T {
        self.0
    }
}

/// Gives the heap memory that a value owns.
pub(super) type Measure<T> = fn(&T) -> usize;

/// The `Arc` lets the snapshot and its deltas share one copy of what may be a whole physics engine.
#[derive(Clone)]
pub(super) struct HeldClone<T> {
    value: Arc<T>,
    measure: Option<Measure<T>>,
}

impl<T: Clone> HeldClone<T> {
    pub fn stand_in(measure: Option<Measure<T>>) -> impl StandIn<T, State = Self> {
        (
            move |value: &T| Self {
                value: Arc::new(value.clone()),
                measure,
            },
            |held: Self| Arc::unwrap_or_clone(held.value),
        )
    }
}

impl<T: Clone> Rewind for HeldClone<T> {
    __saved_as_itself!();

    fn same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.value, &other.value)
    }

    fn heap_bytes(&self) -> usize {
        size_of::<T>() + self.measure.map_or(0, |measure| measure(&self.value))
    }

    fn list_contents(out: &mut Contents) {
        out.uncounted::<T>();
    }

    fn digest(&self, _: &mut Digest) {}
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct HeldSerde<T> {
    value: Arc<T>,
    #[serde(skip, default = "Option::default")]
    measure: Option<Measure<T>>,
}

impl<T: Clone> HeldSerde<T> {
    pub fn stand_in(measure: Option<Measure<T>>) -> impl StandIn<T, State = Self> {
        (
            move |value: &T| Self {
                value: Arc::new(value.clone()),
                measure,
            },
            |held: Self| Arc::unwrap_or_clone(held.value),
        )
    }
}

impl<T: Clone + Savable> Rewind for HeldSerde<T> {
    __saved_as_itself!();

    fn same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.value, &other.value) || BySerde::same(&*self.value, &other.value)
    }

    fn heap_bytes(&self) -> usize {
        size_of::<T>() + self.measure.unwrap_or(BySerde::heap_bytes)(&self.value)
    }

    fn list_contents(out: &mut Contents) {
        out.serde_only::<T>();
    }

    fn visit_entities(&self, visit: &mut dyn FnMut(Entity)) {
        BySerde::visit_entities(&*self.value, visit);
    }

    fn map_entities(&mut self, map: &mut dyn FnMut(Entity) -> Entity) {
        BySerde::map_entities(Arc::make_mut(&mut self.value), map);
    }

    fn digest(&self, out: &mut Digest) {
        BySerde::digest(&*self.value, out);
    }
}

impl Capture<Parent> for ParentLink {
    const IS_WHOLE: bool = true;

    fn capture(parent: &Parent) -> Self {
        Self::of(parent)
    }

    fn create(&self) -> Parent {
        self.to_parent()
    }
}
