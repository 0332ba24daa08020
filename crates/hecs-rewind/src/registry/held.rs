//! Stand-ins for whole components and resources that cannot derive `Rewind`.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use hecs::Entity;
use serde::{Deserialize, Serialize};

use super::Capture;
use crate::identity::{Parent, ParentLink};
use crate::rewind::{BySerde, Digest, Via};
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

/// The `Arc` lets the snapshot and its deltas share one copy of what may be a whole physics engine.
#[derive(Clone, Rewind)]
pub(super) struct HeldClone<T>(#[rewind(clone)] Arc<T>);

impl<T: Clone> Capture<T> for HeldClone<T> {
    fn capture(value: &T) -> Self {
        Self(Arc::new(value.clone()))
    }

    fn create(&self) -> T {
        T::clone(&self.0)
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct HeldSerde<T>(Arc<T>);

impl<T: Clone> Capture<T> for HeldSerde<T> {
    fn capture(value: &T) -> Self {
        Self(Arc::new(value.clone()))
    }

    fn create(&self) -> T {
        T::clone(&self.0)
    }
}

impl<T: Clone + Savable> Rewind for HeldSerde<T> {
    __saved_as_itself!();

    fn same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || BySerde::same(&*self.0, &other.0)
    }

    fn heap_bytes(&self) -> usize {
        size_of::<T>() + BySerde::heap_bytes(&*self.0)
    }

    fn visit_entities(&self, visit: &mut dyn FnMut(Entity)) {
        BySerde::visit_entities(&*self.0, visit);
    }

    fn map_entities(&mut self, map: &mut dyn FnMut(Entity) -> Entity) {
        BySerde::map_entities(Arc::make_mut(&mut self.0), map);
    }

    fn digest(&self, out: &mut Digest) {
        BySerde::digest(&*self.0, out);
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
