//! Compares a save's objects with what they were built as: the level's baseline, or else their own record of it.

use std::ops::Range;

use ahash::{AHashMap, AHashSet};
use hecs::Entity;
use hecs_rewind_format::index::{Notes, bit, set_bit};
use hecs_rewind_format::{Path, PathKey};

use super::Save;
use crate::allocator::ById;
use crate::column::{Column, bits, entity};
use crate::identity::{Builder, Identity, Placement};
use crate::registry::{Codec, IDENTITY};
use crate::scene::Level;

/// A placed object that is gone.
pub(super) struct Destroyed<'a> {
    pub path: &'a Path,
    pub key: Option<&'a str>,
    pub prefab: Option<&'a str>,
    /// The one that it had, if that is known.
    pub handle: Option<u64>,
}

/// How one component's column differs from the baseline. The fields are those of its entry in the index.
#[derive(Default)]
pub(super) struct ColumnMarks {
    pub untouched: Vec<u8>,
    pub added: Vec<u8>,
    pub removed: Vec<u32>,
}

/// Consecutive objects in consecutive slots. A level that has seen little change is a few of these.
struct Stretch {
    objects: Range<u32>,
    slot: u32,
}

pub(super) struct Marks<'a> {
    save: &'a Save,
    handles: &'a ById,
    placed_handles: ById,
    level: &'a Level,
    /// The objects that have slots, ascending.
    stretches: Vec<Stretch>,
    /// By slot.
    objects: Vec<Option<u32>>,
    /// By the baseline's handle: that of each object which has left the level and come back under another.
    returned: AHashMap<Entity, Entity>,
    /// By slot: whether it is alive, though perhaps not saved.
    alive: Vec<bool>,
    /// Placed objects that have no slot.
    inherited: AHashSet<PathKey>,
    /// A bit for each object that has no slot, and is compared with its own record.
    has_record: Vec<u8>,
    /// By component: those of them that were built with it, ascending, and the hashes of their values then.
    built_with: Vec<Vec<(u32, Option<u64>)>>,
    /// It says what built the spawned ones.
    pub notes: Notes,
}

impl<'a> Marks<'a> {
    pub fn new(save: &'a Save, handles: &'a ById, level: &'a Level) -> Self {
        let count = level.baseline.identities().len();
        let (stretches, objects, alive) = (Vec::new(), vec![None; count], vec![false; count]);
        let placed_handles = ById::new(&level.baseline.objects.handles);
        let mut marks = Self {
            save,
            handles,
            placed_handles,
            level,
            stretches,
            objects,
            alive,
            returned: AHashMap::default(),
            inherited: AHashSet::default(),
            has_record: Vec::new(),
            built_with: vec![Vec::new(); save.objects.columns.len()],
            notes: Notes::default(),
        };
        save.timeless
            .iter()
            .for_each(|(_, identity)| marks.note(None, identity));
        for (first, identities) in save.objects.columns[IDENTITY].slices::<Identity>() {
            for (at, identity) in identities.iter().enumerate() {
                marks.note(Some(first + at as u32), identity);
            }
        }
        marks
    }

    #[inline]
    fn note(&mut self, object: Option<u32>, identity: &Identity) {
        match self.level.baseline.slot_of(identity) {
            Some(slot) => self.place(object, slot),
            None => self.note_without_slot(object, identity),
        }
    }

    fn note_without_slot(&mut self, object: Option<u32>, identity: &Identity) {
        let is_spawned = identity.placement == Placement::Spawned;
        if !is_spawned {
            self.inherited.insert(identity.path.key());
        }
        let Some((object, as_built)) = object.zip(identity.as_built.as_deref()) else {
            return;
        };
        match (as_built.builder, is_spawned) {
            (Builder::Prefab, true) => set_bit(&mut self.notes.follows_prefab, object as usize),
            (Builder::Level, true) => set_bit(&mut self.notes.follows_level, object as usize),
            (Builder::Level, false) => {}
            // A load takes the marks of a placed object to be about its level.
            (Builder::Prefab, false) => return,
        }
        set_bit(&mut self.has_record, object as usize);
        for &(component, hash) in &as_built.components {
            self.built_with[component as usize].push((object, hash));
        }
    }

    #[inline]
    fn place(&mut self, object: Option<u32>, slot: u32) {
        (self.alive[slot as usize], self.objects[slot as usize]) = (true, object);
        let Some(object) = object else { return };
        let (then, now) = (
            self.level.baseline.objects.handles[slot as usize],
            self.save.objects.handles[object as usize],
        );
        if then != now {
            self.returned.insert(entity(then), entity(now));
        }
        match self.stretches.last_mut() {
            Some(last)
                if last.objects.end == object && last.slot + last.objects.len() as u32 == slot =>
            {
                last.objects.end += 1
            }
            _ => self.stretches.push(Stretch {
                objects: object..object + 1,
                slot,
            }),
        }
    }

    pub fn destroyed(&self) -> impl Iterator<Item = Destroyed<'a>> {
        let (baseline, registry) = (&self.level.baseline, &self.save.registry);
        let placed = (0..)
            .zip(baseline.identities())
            .filter(|(slot, _)| !self.alive[*slot as usize])
            .map(|(slot, identity)| Destroyed {
                path: &identity.path,
                key: baseline.key(slot),
                prefab: identity.prefab(registry),
                handle: Some(baseline.objects.handles[slot as usize]),
            });
        let inherited = self
            .level
            .inherited
            .iter()
            .filter(|it| !self.inherited.contains(&it.path.key()));
        placed.chain(inherited.map(|it| Destroyed {
            path: &it.path,
            key: it.key.as_deref(),
            prefab: it.prefab.as_deref(),
            handle: None,
        }))
    }

    /// Whether a handle that a value and its baseline both hold means one object in both. After a load that moved
    /// handles, one that the baseline has for some object can belong to another.
    #[inline]
    fn is_same_target(&self, target: Entity) -> bool {
        let now = self.handles.get(bits(target));
        match self.placed_handles.get(bits(target)) {
            Some(slot) => self.objects[slot as usize] == now,
            None => now.is_none() || !self.returned.is_empty(),
        }
    }

    /// A baseline's values with references to the objects that have returned brought up to date. Nothing if none has.
    fn with_todays_handles(&self, baseline: &dyn Column) -> Option<Box<dyn Column>> {
        let mut values = (!self.returned.is_empty()).then(|| baseline.duplicate())?;
        values.map_entities(&mut |_, target| match self.returned.get(&target) {
            Some(&now) => now,
            // It was dead when the level was built, and must not pass for an object that has its handle now.
            None if self.placed_handles.get(bits(target)).is_none()
                && self.handles.get(bits(target)).is_some() =>
            {
                Entity::DANGLING
            }
            None => target,
        });
        Some(values)
    }

    pub fn of_column(&self, component: usize, codec: &dyn Codec) -> ColumnMarks {
        let mut marks = self.compare_with_baseline(component);
        if !self.has_record.is_empty() {
            self.compare_with_records(component, codec, &mut marks);
        }
        marks
    }

    fn compare_with_records(&self, component: usize, codec: &dyn Codec, marks: &mut ColumnMarks) {
        let column = &self.save.objects.columns[component];
        let values = column
            .pieces()
            .flat_map(|piece| (0..piece.len()).map(move |at| (piece, at)));
        let mut built = self.built_with[component].iter().peekable();
        for (row, (object, (piece, at))) in column.members.iter().zip(values).enumerate() {
            if !bit(&self.has_record, object as usize) {
                continue;
            }
            while let Some((earlier, _)) = built.next_if(|it| it.0 < object) {
                marks.removed.push(*earlier);
            }
            match built.next_if(|it| it.0 == object) {
                None => set_bit(&mut marks.added, row),
                Some((_, hash)) if hash.is_some() && *hash == codec.hash(piece, at) => {
                    set_bit(&mut marks.untouched, row);
                }
                Some(_) => {}
            }
        }
        marks.removed.extend(built.map(|(object, _)| object));
    }

    fn compare_with_baseline(&self, component: usize) -> ColumnMarks {
        let mut entry = ColumnMarks::default();
        let (now, then) = (
            &self.save.objects.columns[component],
            &self.level.baseline.objects.columns[component],
        );
        let updated = self.with_todays_handles(&*then.values);
        let (as_built, mut removed) = (updated.as_deref().unwrap_or(&*then.values), Vec::new());
        if now.len() + then.len() > 0 {
            entry.untouched = vec![0; now.len().div_ceil(8)];
            let mut pieces = now.pieces();
            let (mut piece, mut piece_rows) = (&*now.values, 0..0);
            for &Stretch {
                ref objects,
                mut slot,
            } in &self.stretches
            {
                let mut object = objects.start;
                while object < objects.end {
                    let ((row, now_len), (base, then_len)) =
                        (now.members.span(object), then.members.span(slot));
                    let mut len = (objects.end - object).min(now_len).min(then_len);
                    match (row, base) {
                        (Some(row), Some(base)) => {
                            while piece_rows.end <= row {
                                piece = pieces.next().expect("every member has a row");
                                piece_rows = piece_rows.end..piece_rows.end + piece.len();
                            }
                            len = len.min((piece_rows.end - row) as u32);
                            let rows =
                                row - piece_rows.start..row - piece_rows.start + len as usize;
                            let accept = |target| self.is_same_target(target);
                            piece.mark_same(
                                rows,
                                (as_built, base),
                                &accept,
                                (&mut entry.untouched, row),
                            );
                        }
                        (Some(row), None) => {
                            (row..row + len as usize).for_each(|row| set_bit(&mut entry.added, row))
                        }
                        (None, Some(_)) => removed.extend((slot..slot + len).zip(object..)),
                        (None, None) => {}
                    }
                    (object, slot) = (object + len, slot + len);
                }
            }
            entry.untouched.truncate(
                entry
                    .untouched
                    .iter()
                    .rposition(|byte| *byte != 0)
                    .map_or(0, |last| last + 1),
            );
        }
        removed.sort_unstable();
        entry.removed = removed.into_iter().map(|(_, object)| object).collect();
        entry
    }
}
