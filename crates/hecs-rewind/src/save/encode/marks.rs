//! Finds what the player has changed, by comparing a save's objects with what they were built as.
//!
//! An object in its own level is compared with the baseline. Any other is compared with its *record*, the `AsBuilt` in
//! its identity, if it has one. A load takes what is marked as untouched from today's level or prefab, which is how a
//! patch reaches an old save.

use std::ops::Range;

use ahash::{AHashMap, AHashSet};
use hecs::Entity;
use hecs_rewind_format::index::{IndexNotes, bit, set_bit};
use hecs_rewind_format::{Path, PathKey};

use crate::allocator::ById;
use crate::column::{AnyColumn, bits, entity};
use crate::identity::{Builder, Identity, Placement};
use crate::registry::{Codec, IDENTITY};
use crate::save::Save;
use crate::scene::Level;

/// A placed object that is gone.
pub(super) struct Destroyed<'a> {
    pub path: &'a Path,
    pub key: Option<&'a str>,
    pub prefab: Option<&'a str>,
    /// The handle that the level gave it. Nothing if it is known only from an earlier save.
    pub handle: Option<u64>,
}

/// How one component differs from what was built. The fields are those of its column's entry in the index.
#[derive(Default)]
pub(super) struct ColumnMarks {
    pub untouched: Vec<u8>,
    pub added: Vec<u8>,
    pub removed: Vec<u32>,
}

/// Consecutive objects in consecutive slots. A level that has seen little change is a few of these.
struct PlacedRange {
    objects: Range<u32>,
    /// That of the first object.
    slot: u32,
}

/// Pairs a save's objects with what they were built as. The file's writer then asks it for each column's marks, and for
/// the destroyed objects.
pub(super) struct Marks<'a> {
    save: &'a Save,
    /// Finds an object by its handle.
    handles: &'a ById,
    /// Finds a slot by the handle that the level gave it.
    placed_handles: ById,
    level: &'a Level,
    /// The objects that have slots, ascending.
    placed_ranges: Vec<PlacedRange>,
    /// By slot: its object, if that is saved.
    objects: Vec<Option<u32>>,
    /// For each placed object that has another handle now, as after leaving its level and coming back: the baseline's
    /// handle, and today's.
    returned: AHashMap<Entity, Entity>,
    /// By slot: whether it is alive, though perhaps not saved.
    alive: Vec<bool>,
    /// The paths of the living placed objects that have no slot.
    inherited: AHashSet<PathKey>,
    /// A bit for each object that has no slot, and is compared with its own record.
    has_record: Vec<u8>,
    /// By component: the objects whose records have it, ascending, and the hashes of their values then.
    built_with: Vec<Vec<(u32, Option<u64>)>>,
    /// The file's notes, with only the bits that say what built the spawned objects.
    pub notes: IndexNotes,
}

impl<'a> Marks<'a> {
    pub fn new(save: &'a Save, handles: &'a ById, level: &'a Level) -> Self {
        let count = level.baseline.identities().len();
        let mut marks = Self {
            save,
            handles,
            placed_handles: ById::new(&level.baseline.objects.handles),
            level,
            placed_ranges: Vec::new(),
            objects: vec![None; count],
            alive: vec![false; count],
            returned: AHashMap::default(),
            inherited: AHashSet::default(),
            has_record: Vec::new(),
            built_with: vec![Vec::new(); save.objects.columns.len()],
            notes: IndexNotes::default(),
        };
        // A timeless entity that is not saved is no object, but must not count as destroyed. One that is saved is noted
        // again below, with its number.
        for (_, identity) in &save.timeless {
            marks.note(None, identity);
        }
        for (first, identities) in save.objects.columns[IDENTITY].slices::<Identity>() {
            for (at, identity) in identities.iter().enumerate() {
                marks.note(Some(first + at as u32), identity);
            }
        }
        marks
    }

    /// Takes in one living entity, with its number as an object if it is saved.
    #[inline]
    fn note(&mut self, object: Option<u32>, identity: &Identity) {
        match self.level.baseline.slot_of(identity) {
            Some(slot) => self.note_with_slot(object, slot),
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
        match as_built.builder {
            Builder::Prefab if is_spawned => {
                set_bit(&mut self.notes.follows_prefab, object as usize)
            }
            // A load takes the marks of a placed object to be about its level, so it cannot have any about a prefab.
            Builder::Prefab => return,
            Builder::Level if is_spawned => set_bit(&mut self.notes.follows_level, object as usize),
            Builder::Level => {}
        }
        set_bit(&mut self.has_record, object as usize);
        for &(component, hash) in &as_built.components {
            self.built_with[component as usize].push((object, hash));
        }
    }

    #[inline]
    fn note_with_slot(&mut self, object: Option<u32>, slot: u32) {
        self.alive[slot as usize] = true;
        self.objects[slot as usize] = object;
        let Some(object) = object else { return };
        let then = self.level.baseline.objects.handles[slot as usize];
        let now = self.save.objects.handles[object as usize];
        if then != now {
            self.returned.insert(entity(then), entity(now));
        }
        // Objects are noted in ascending order, so only the last range can grow.
        match self.placed_ranges.last_mut() {
            Some(last)
                if last.objects.end == object && last.slot + last.objects.len() as u32 == slot =>
            {
                last.objects.end += 1
            }
            _ => self.placed_ranges.push(PlacedRange {
                objects: object..object + 1,
                slot,
            }),
        }
    }

    /// The placed objects that are gone: first the level's own, and then those that are known only from an earlier
    /// save.
    pub fn destroyed(&self) -> impl Iterator<Item = Destroyed<'a>> {
        let baseline = &self.level.baseline;
        let registry = &self.save.registry;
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
            .filter(|known| !self.inherited.contains(&known.path.key()));
        placed.chain(inherited.map(|gone| Destroyed {
            path: &gone.path,
            key: gone.key.as_deref(),
            prefab: gone.prefab.as_deref(),
            handle: None,
        }))
    }

    /// Whether a handle that a value and its baseline both hold means the same object in both. After a load that moved
    /// handles, one that the baseline has for some object can belong to another.
    #[inline]
    fn is_same_target(&self, target: Entity) -> bool {
        let now = self.handles.get(bits(target));
        match self.placed_handles.get(bits(target)) {
            Some(slot) => self.objects[slot as usize] == now,
            // The level gave no object this handle. Either it means no object now, or `with_todays_handles` put it
            // there.
            None => now.is_none() || !self.returned.is_empty(),
        }
    }

    /// A copy of a baseline's column in which references to returned objects have their new handles. Nothing if none
    /// has returned.
    fn with_todays_handles(&self, baseline: &dyn AnyColumn) -> Option<Box<dyn AnyColumn>> {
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

    /// The marks of one component.
    pub fn of_column(&self, component: usize, codec: &dyn Codec) -> ColumnMarks {
        let mut marks = self.compare_with_baseline(component);
        if !self.has_record.is_empty() {
            self.compare_with_records(component, codec, &mut marks);
        }
        marks
    }

    /// Adds the marks of the objects that have records. A record holds only a hash of each value.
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
            // Both lists ascend. An object that is passed over was built with the component, and has no row.
            while let Some((earlier, _)) = built.next_if(|(other, _)| *other < object) {
                marks.removed.push(*earlier);
            }
            match built.next_if(|(other, _)| *other == object) {
                None => set_bit(&mut marks.added, row),
                Some((_, hash)) if hash.is_some() && *hash == codec.hash(piece, at) => {
                    set_bit(&mut marks.untouched, row);
                }
                Some(_) => {}
            }
        }
        // The rest were built with it too, and come after the last row.
        marks.removed.extend(built.map(|(object, _)| object));
    }

    /// The marks of the objects that have slots.
    fn compare_with_baseline(&self, component: usize) -> ColumnMarks {
        let mut marks = ColumnMarks::default();
        let now = &self.save.objects.columns[component];
        let then = &self.level.baseline.objects.columns[component];
        let updated = self.with_todays_handles(&*then.values);
        let as_built = updated.as_deref().unwrap_or(&*then.values);
        if now.len() + then.len() == 0 {
            return marks;
        }

        marks.untouched = vec![0; now.len().div_ceil(8)];
        // Each slot that has lost the component, and its object.
        let mut removed = Vec::new();
        // The save's rows come in several pieces. The objects ascend, so the walk through those only goes forward.
        let mut pieces = now.pieces();
        let mut piece = &*now.values;
        let mut piece_rows = 0..0;
        for range in &self.placed_ranges {
            let mut object = range.objects.start;
            let mut slot = range.slot;
            while object < range.objects.end {
                // Each step takes as many objects as are alike in having the component now, and in having had it then.
                let (row, now_len) = now.members.span(object);
                let (built_row, then_len) = then.members.span(slot);
                let mut len = (range.objects.end - object).min(now_len).min(then_len);
                match (row, built_row) {
                    (Some(row), Some(built_row)) => {
                        while piece_rows.end <= row {
                            piece = pieces.next().expect("every member has a row");
                            piece_rows = piece_rows.end..piece_rows.end + piece.len();
                        }
                        len = len.min((piece_rows.end - row) as u32);
                        let first = row - piece_rows.start;
                        let accept = |target| self.is_same_target(target);
                        piece.mark_same(
                            first..first + len as usize,
                            (as_built, built_row),
                            &accept,
                            (&mut marks.untouched, row),
                        );
                    }
                    (Some(row), None) => {
                        for row in row..row + len as usize {
                            set_bit(&mut marks.added, row);
                        }
                    }
                    (None, Some(_)) => removed.extend((slot..slot + len).zip(object..)),
                    (None, None) => {}
                }
                object += len;
                slot += len;
            }
        }

        // Bits past the end count as clear, so trailing zeros need not be stored.
        let last_set = marks.untouched.iter().rposition(|byte| *byte != 0);
        marks
            .untouched
            .truncate(last_set.map_or(0, |last| last + 1));
        // The file lists these in the order of their slots.
        removed.sort_unstable();
        marks.removed = removed.into_iter().map(|(_, object)| object).collect();
        marks
    }
}
