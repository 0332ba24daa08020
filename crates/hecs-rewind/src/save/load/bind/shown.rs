//! Lets the frame of a replay keep what is the same as in the frame that was shown before it.

use std::sync::Arc;

use hecs::Entity;

use super::Binding;
use crate::allocator::ById;
use crate::identity::{Counters, Identity, Instance, Root};
use crate::scene::Level;

/// The entity that each object of a frame became.
#[derive(Default)]
pub(crate) struct ShownEntities {
    saved: ById,
    live: Vec<u64>,
}

impl ShownEntities {
    pub(in crate::save::load) fn new(handles: Binding) -> Self {
        Self {
            saved: ById::new(&handles.saved),
            live: handles.of,
        }
    }

    pub(in crate::save) fn as_saved(archive: &hecs_rewind_format::Archive<'_>) -> Self {
        let index = archive.index();
        let live: Vec<u64> = (0..index.ids.len())
            .map(|object| index.handle(object))
            .collect();
        Self {
            saved: ById::new(&live),
            live,
        }
    }

    /// The entity of the object that had this handle in the recorded world.
    pub(super) fn entity(&self, saved: u64) -> Option<Entity> {
        Entity::from_bits(self.live[self.saved.get(saved)? as usize])
    }
}

/// A timeline compares the shared parts of an identity by address, and would record equal copies as a change.
pub(in crate::save::load) fn share_identity(identity: &mut Identity, live: &Identity) {
    let is_same = |(a, b): (&Instance, &Instance)| {
        (a.prefab, &a.path) == (b.prefab, &b.path) && a.parameters.same(0, &*b.parameters, 0)
    };
    if identity
        .origin
        .as_deref()
        .zip(live.origin.as_deref())
        .is_some_and(is_same)
    {
        identity.origin.clone_from(&live.origin);
    }
    if identity.as_built == live.as_built {
        identity.as_built.clone_from(&live.as_built);
    }
    share_counters(&mut identity.counters, &live.counters);
}

/// As [`share_identity`]. The level can list every object, and a timeline would keep a copy for each frame.
pub(in crate::save::load) fn share_root(root: &mut Root, live: &Root) {
    let level = |root: &Root| {
        root.level
            .clone()
            .and_then(|level| level.downcast::<Level>().ok())
    };
    let is_same = |(a, b): (Arc<Level>, Arc<Level>)| {
        a.name == b.name && Arc::ptr_eq(&a.baseline, &b.baseline) && a.inherited == b.inherited
    };
    if level(root).zip(level(live)).is_some_and(is_same) {
        root.level.clone_from(&live.level);
    }
    if root.remembered == live.remembered {
        root.remembered.clone_from(&live.remembered);
    }
    if root.unknown_data.sections == live.unknown_data.sections {
        root.unknown_data
            .sections
            .clone_from(&live.unknown_data.sections);
    }
    share_counters(&mut root.counters, &live.counters);
}

fn share_counters(counters: &mut Counters, live: &Counters) {
    if !counters.same(live) && counters.iter().eq(live.iter()) {
        counters.clone_from(live);
    }
}
