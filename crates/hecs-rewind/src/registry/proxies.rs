//! The proxies that the library brings along, for whole components and resources that cannot derive `Rewind`.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use hecs::Entity;
use serde::{Deserialize, Serialize};

use super::Capture;
use super::foreign::Capturer;
use crate::identity::{Parent, ParentLink};
use crate::rewind::{BySerde, Contents, Digest, Via};
use crate::{__saved_as_itself, Rewind, Savable};

/// Records a foreign `Pod` value by its bytes, for [`Rule::plain`](super::Rule::plain).
#[derive(Clone, Copy, Pod, Zeroable, Serialize, Deserialize, Rewind)]
#[repr(transparent)]
#[rewind(plain)]
#[serde(transparent)]
pub(super) struct PlainProxy<T>(T);

impl<T: Copy> Capture<T> for PlainProxy<T> {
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

/// Records a value of which nothing can be seen as a clone, for [`Rule::cloned`](super::Rule::cloned).
///
/// The `Arc` lets the snapshot and its deltas share one copy of what may be a whole physics engine.
#[derive(Clone)]
pub(super) struct CloneProxy<T> {
    value: Arc<T>,
    measure: Option<Measure<T>>,
}

impl<T: Clone> CloneProxy<T> {
    pub fn capturer(measure: Option<Measure<T>>) -> impl Capturer<T, State = Self> {
        (
            move |value: &T| Self {
                value: Arc::new(value.clone()),
                measure,
            },
            |proxy: Self| Arc::unwrap_or_clone(proxy.value),
        )
    }
}

impl<T: Clone> Rewind for CloneProxy<T> {
    __saved_as_itself!();

    fn same(&self, other: &Self) -> bool {
        // The values cannot be compared. Each capture makes a new `Arc`, and so counts as a change.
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

/// Records a value as a clone that is compared, hashed and searched for references through serde, for
/// [`Rule::serde`](super::Rule::serde).
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct SerdeProxy<T> {
    value: Arc<T>,
    /// With none, the size is estimated from what the value shows to serde.
    #[serde(skip, default = "Option::default")]
    measure: Option<Measure<T>>,
}

impl<T: Clone> SerdeProxy<T> {
    pub fn capturer(measure: Option<Measure<T>>) -> impl Capturer<T, State = Self> {
        (
            move |value: &T| Self {
                value: Arc::new(value.clone()),
                measure,
            },
            |proxy: Self| Arc::unwrap_or_clone(proxy.value),
        )
    }
}

impl<T: Clone + Savable> Rewind for SerdeProxy<T> {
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
        // Older frames may share the value, and must keep their references.
        BySerde::map_entities(Arc::make_mut(&mut self.value), map);
    }

    fn digest(&self, out: &mut Digest) {
        BySerde::digest(&*self.value, out);
    }
}

/// [`Parent`] is not `Clone`, so that a game cannot copy one to another entity. It is recorded as a foreign type is.
impl Capture<Parent> for ParentLink {
    const IS_WHOLE: bool = true;

    fn capture(parent: &Parent) -> Self {
        Self::of(parent)
    }

    fn create(&self) -> Parent {
        self.to_parent()
    }
}
