//! Decides which objects the world will have, and which live entity each of them is.

use ahash::AHashMap;
use hecs::{Entity, Satisfies};
use hecs_rewind_format::index::Kind;
use hecs_rewind_format::{Path, PathKey};

use super::Load;
use crate::column::bits;
use crate::identity::{Identity, Placement, Root};
use crate::{AlwaysSaved, Timeless};

#[derive(Clone, Copy, Default)]
pub(super) struct Object {
    /// Its position in today's baseline.
    pub slot: Option<u32>,
    pub live: Option<Entity>,
    /// A saved object that the load leaves out.
    pub dropped: bool,
}

pub(super) struct Matching {
    /// The save's objects, and then those that only the level has.
    pub objects: Vec<Object>,
    /// The object of each slot.
    pub by_slot: Vec<Option<u32>>,
    pub root: Option<u32>,
    /// The live entities that the load leaves alone.
    pub outside: Vec<u64>,
    /// Destroyed objects that today's level does not have.
    pub destroyed_elsewhere: Vec<Path>,
}

/// The placed objects that are alive.
struct Placed {
    by_slot: Vec<Option<Entity>>,
    inherited: AHashMap<PathKey, Entity>,
}

impl Placed {
    fn new(load: Load<'_>) -> Self {
        let baseline = &load.level.baseline;
        let mut placed = Self { by_slot: vec![None; baseline.identities().len()], inherited: AHashMap::default() };
        for (entity, identity) in &mut load.world.query::<(Entity, &Identity)>() {
            match baseline.slot_of(identity) {
                Some(slot) => placed.by_slot[slot as usize] = Some(entity),
                None if identity.placement == Placement::Spawned => {}
                None => _ = placed.inherited.insert(identity.path.key(), entity),
            }
        }
        placed
    }
}

impl Matching {
    pub fn new(load: Load<'_>) -> Self {
        let (index, baseline) = (load.archive.index(), &load.level.baseline);
        let mut placed = Placed::new(load);
        let mut matching = Self {
            objects: vec![Object::default(); index.ids.len()],
            by_slot: vec![None; placed.by_slot.len()],
            root: None,
            outside: Vec::new(),
            destroyed_elsewhere: Vec::new(),
        };
        for (at, (kind, segment)) in (0..).zip(index.kinds.iter().zip(index.segments.iter())) {
            if *kind == Kind::Root {
                matching.root = Some(at);
            } else if *kind == Kind::Placed {
                let key = load.archive.key(segment);
                let slot = baseline.slots.get(&key).copied().filter(|&slot| matching.by_slot[slot as usize].is_none());
                slot.inspect(|&slot| matching.by_slot[slot as usize] = Some(at));
                let live = slot.map_or_else(|| placed.inherited.remove(&key), |slot| placed.by_slot[slot as usize]);
                matching.objects[at as usize] = Object { slot, live, dropped: false };
            }
        }

        let mut destroyed = vec![false; placed.by_slot.len()];
        for path in index.destroyed.iter().filter_map(|path| load.archive.shared_path(path.to_native())) {
            match baseline.slots.get(&path.key()) {
                Some(&slot) => destroyed[slot as usize] = true,
                None => matching.destroyed_elsewhere.push(path.clone()),
            }
        }
        let mut query = load.world.query::<(Entity, Satisfies<&AlwaysSaved>)>().with::<&Timeless>();
        let unsaved: Vec<Entity> = query.iter().filter(|(_, saved)| !saved).map(|(entity, _)| entity).collect();
        let is_unsaved = |entity| load.world.satisfies::<hecs::Without<&Timeless, &AlwaysSaved>>(entity);
        for (slot, &live) in placed.by_slot.iter().enumerate() {
            if matching.by_slot[slot].is_none() && !destroyed[slot] && !live.is_some_and(is_unsaved) {
                matching.by_slot[slot] = Some(matching.objects.len() as u32);
                matching.objects.push(Object { slot: Some(slot as u32), live, dropped: false });
            }
        }

        let live_root = Root::find(load.world);
        let needs_root =
            live_root.is_some() || !index.destroyed.is_empty() || index.kinds.iter().any(|it| *it == Kind::Placed);
        if matching.root.is_none() && needs_root {
            matching.root = Some(matching.objects.len() as u32);
            matching.objects.push(Object::default());
        }
        matching.root.inspect(|&root| matching.objects[root as usize].live = live_root);
        if !unsaved.is_empty() {
            let kept: ahash::AHashSet<Entity> =
                matching.objects.iter().filter_map(|it| it.live).filter(|&it| is_unsaved(it)).collect();
            matching.outside = unsaved.into_iter().filter(|entity| !kept.contains(entity)).map(bits).collect();
        }
        matching
    }

    pub fn present(&self) -> impl Iterator<Item = (u32, &Object)> {
        (0..).zip(&self.objects).filter(|(_, object)| !object.dropped)
    }
}
