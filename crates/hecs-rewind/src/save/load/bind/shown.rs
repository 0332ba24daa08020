//! Lets a frame of a replay or a history keep what is the same as in the frame that was shown before it: its entities,
//! and the shared allocations in their identities.

use std::sync::Arc;

use hecs::Entity;

use super::Binding;
use crate::allocator::ById;
use crate::identity::{Counters, Identity, Root};
use crate::scene::Level;

/// The entity that each object of a frame became. The load of the next frame gives the same objects those entities.
#[derive(Default)]
pub(in crate::save) struct ShownEntities {
    /// Finds an object by the handle that it had in the recorded world.
    saved: ById,
    /// By object: its handle in the world that it is shown in, or 0.
    live: Vec<u64>,
}

/// What a replay or a history remembers of the frame that it showed last.
#[derive(Default)]
pub(in crate::save) struct LastShown {
    entities: ShownEntities,
    pub epoch: u64,
}

impl LastShown {
    pub fn new(entities: ShownEntities, epoch: u64) -> Self {
        Self { entities, epoch }
    }

    /// The entities that a frame of this epoch may keep. The epoch changes where the recorded world was cleared or
    /// loaded, and across that one handle need not mean one entity.
    pub fn entities_in(&self, epoch: u64) -> Option<&ShownEntities> {
        (epoch == self.epoch).then_some(&self.entities)
    }
}

impl ShownEntities {
    pub(in crate::save::load) fn new(binding: Binding) -> Self {
        Self {
            saved: ById::new(&binding.saved),
            live: binding.handles,
        }
    }

    /// For a world in which each of the archive's objects has its saved handle.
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

/// Makes a loaded identity use the live one's allocations wherever they are equal. A timeline compares those by
/// address, and would record an equal copy as a change.
pub(in crate::save::load) fn share_identity(identity: &mut Identity, live: &Identity) {
    if let Some(loaded) = &identity.origin
        && let Some(kept) = &live.origin
        && loaded.prefab == kept.prefab
        && loaded.path == kept.path
        && loaded.parameters.same(0, &*kept.parameters, 0)
    {
        identity.origin.clone_from(&live.origin);
    }
    if identity.as_built == live.as_built {
        identity.as_built.clone_from(&live.as_built);
    }
    share_counters(&mut identity.counters, &live.counters);
}

/// Does for the root what [`share_identity`] does. Its level can list every object, and a timeline would keep a copy
/// for each frame.
pub(in crate::save::load) fn share_root(root: &mut Root, live: &Root) {
    let level = |root: &Root| {
        root.level
            .clone()
            .and_then(|level| level.downcast::<Level>().ok())
    };
    if let Some(loaded) = level(root)
        && let Some(kept) = level(live)
        && loaded.name == kept.name
        && Arc::ptr_eq(&loaded.baseline, &kept.baseline)
        && loaded.inherited == kept.inherited
    {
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
