//! Compares a save's placed objects with the level's baseline.

use ahash::AHashMap;
use hecs_rewind_format::index::{self, set_bit};
use hecs_rewind_format::{Path, PathKey};

use super::Save;
use crate::column::{Column, bits};
use crate::identity::{Identity, Key, Placement};
use crate::registry::{IDENTITY, KEY};
use crate::scene::Level;
use crate::snapshot::allocator::ById;

/// A placed object that is gone.
pub(super) struct Destroyed<'a> {
    pub path: &'a Path,
    pub key: Option<&'a str>,
    pub prefab: Option<&'a str>,
    /// The one that it had, if that is known.
    pub handle: Option<u64>,
}

pub(super) struct Marks<'a> {
    save: &'a Save,
    handles: &'a ById,
    placed_handles: ById,
    level: &'a Level,
    /// By object.
    slots: Vec<Option<u32>>,
    /// By slot.
    objects: Vec<Option<u32>>,
    /// By slot: whether it is alive, though perhaps not saved.
    alive: Vec<bool>,
    /// Placed objects that have no slot.
    inherited: AHashMap<PathKey, Option<u32>>,
}

impl<'a> Marks<'a> {
    pub fn new(save: &'a Save, handles: &'a ById, level: &'a Level) -> Self {
        let count = level.baseline.identities().len();
        let (slots, objects, alive) = (vec![None; save.objects.handles.len()], vec![None; count], vec![false; count]);
        let placed_handles = ById::new(&level.baseline.objects.handles);
        let mut marks =
            Self { save, handles, placed_handles, level, slots, objects, alive, inherited: AHashMap::default() };
        let timeless = save.timeless.iter().map(|(_, identity)| (None, identity));
        let saved =
            save.objects.columns[IDENTITY].iter::<Identity>().map(|(object, identity)| (Some(object), identity));
        for (object, identity) in timeless.chain(saved).filter(|(_, it)| it.placement != Placement::Spawned) {
            match level.baseline.slot_of(identity) {
                Some(slot) => {
                    (marks.alive[slot as usize], marks.objects[slot as usize]) = (true, object);
                    object.inspect(|&object| marks.slots[object as usize] = Some(slot));
                }
                None => _ = marks.inherited.insert(identity.path.key(), object),
            }
        }
        marks
    }

    pub fn destroyed(&self) -> impl Iterator<Item = Destroyed<'a>> {
        let (baseline, registry) = (&self.level.baseline, &self.save.registry);
        let placed =
            (0..).zip(baseline.identities()).filter(|(slot, _)| !self.alive[*slot as usize]).map(|(slot, identity)| {
                Destroyed {
                    path: &identity.path,
                    key: baseline.objects.columns[KEY].get::<Key>(slot).map(|key| &**key),
                    prefab: identity.prefab(registry),
                    handle: Some(baseline.objects.handles[slot as usize]),
                }
            });
        let inherited = self.level.inherited.iter().filter(|it| !self.inherited.contains_key(&it.path.key()));
        placed.chain(inherited.map(|it| Destroyed {
            path: &it.path,
            key: it.key.as_deref(),
            prefab: it.prefab.as_deref(),
            handle: None,
        }))
    }

    /// After a load that moved handles, one that the baseline has for some object can belong to another.
    fn has_same_targets(&self, values: &dyn Column, row: usize) -> bool {
        let mut same = true;
        values.visit_entities(row, &mut |target| {
            let then = self.placed_handles.get(bits(target)).and_then(|slot| self.objects[slot as usize]);
            same &= then == self.handles.get(bits(target));
        });
        same
    }

    pub fn mark(&self, component: usize, entry: &mut index::Column) {
        let (now, then) = (&self.save.objects.columns[component], &self.level.baseline.objects.columns[component]);
        if !self.alive.is_empty() {
            for (row, object) in now.members.iter().enumerate() {
                match self.slots[object as usize].map(|slot| then.members.row_of(slot)) {
                    Some(Some(base))
                        if now.values.same(row, &*then.values, base) && self.has_same_targets(&*now.values, row) =>
                    {
                        set_bit(&mut entry.untouched, row)
                    }
                    Some(None) => set_bit(&mut entry.added, row),
                    _ => {}
                }
            }
        }
        let had = then.members.iter().filter_map(|slot| self.objects[slot as usize]);
        let inherited = self.level.inherited.iter().filter(|it| it.given.iter().any(|name| **name == entry.name));
        let had = had.chain(inherited.filter_map(|it| *self.inherited.get(&it.path.key())?));
        entry.removed = had.filter(|&object| now.members.row_of(object).is_none()).collect();
    }
}
