//! Takes objects, components and whole columns out of a save.
//!
//! An index refers to all of those by position, so most of the work is to renumber what is left.

use super::{Document, invalid_value};
use crate::FormatError;
use crate::index::{Column, Destroyed, Kind, NO_PATH, ObjectRange, Outsider, Role, bit, set_bit};
use crate::values::Decoder;

/// For each item of a list from which some are removed: its new position, or `None` if it goes.
struct Renumbering(Vec<Option<u32>>);

impl Renumbering {
    fn new(is_kept: impl Iterator<Item = bool>) -> Self {
        let mut positions = 0..;
        Self(
            is_kept
                .map(|is_kept| if is_kept { positions.next() } else { None })
                .collect(),
        )
    }

    /// The new position of the item at `old`.
    fn get(&self, old: u32) -> Option<u32> {
        self.0[old as usize]
    }

    /// How many items are kept.
    fn kept(&self) -> usize {
        self.0.iter().flatten().count()
    }

    fn removes_any(&self) -> bool {
        self.0.contains(&None)
    }

    /// Changes a stored position to the new one. Returns false if its item goes, as `retain_mut` expects.
    fn update(&self, position: &mut u32) -> bool {
        let Some(new) = self.get(*position) else {
            return false;
        };
        *position = new;
        true
    }

    /// Removes the items that go from a list that has one entry for each item, or for each of the first few.
    fn retain<T>(&self, list: &mut Vec<T>) {
        let mut new = self.0.iter();
        list.retain(|_| new.next().is_some_and(Option::is_some));
    }

    /// The same, for a list that has one bit for each item.
    fn retain_bits(&self, bits: &mut Vec<u8>) {
        let old_bits = std::mem::take(bits);
        for (old, new) in self.0.iter().enumerate() {
            if let Some(new) = *new
                && bit(&old_bits, old)
            {
                set_bit(bits, new as usize);
            }
        }
    }
}

/// The object of each row of a component's column.
fn owners(column: &Column) -> Vec<u32> {
    column
        .objects
        .iter()
        .flat_map(|range| range.start..range.start + range.len)
        .collect()
}

/// The reverse of [`owners`]: joins ascending objects into ranges.
fn ranges(objects: &[u32]) -> Vec<ObjectRange> {
    objects
        .chunk_by(|a, b| a + 1 == *b)
        .map(|consecutive| ObjectRange {
            start: consecutive[0],
            len: consecutive.len() as u32,
        })
        .collect()
}

impl Document {
    /// Writes a column anew with the rows that are kept. `new_reference` gives each reference in them its new number.
    fn rewrite_rows(
        &mut self,
        column: usize,
        rows: &Renumbering,
        new_reference: &mut dyn FnMut(u32) -> u32,
    ) -> Result<(), FormatError> {
        let entry = &self.index.columns[column];
        let section = entry.role.section(&entry.name);
        // In place of each reference's handle, this decoder gives its old number.
        let mut decoder = Decoder::new(
            &entry.encoding,
            self.section(&section).unwrap_or_default(),
            |number| Some(number.into()),
        );
        let mut bytes = Vec::new();
        for new in &rows.0 {
            // A row that goes must be read too, to find where the next one starts.
            let (row, references) = decoder.opaque_row().map_err(invalid_value)?;
            if new.is_some() {
                row.write(
                    &mut bytes,
                    references.into_iter().map(|old| new_reference(old as u32)),
                    entry.encoding.is_raw(),
                );
            }
        }
        drop(decoder);
        self.set_section(&section, bytes);
        if rows.removes_any() {
            self.forget_archives(column);
        }
        let entry = &mut self.index.columns[column];
        entry.rows = rows.kept() as u32;
        rows.retain_bits(&mut entry.untouched);
        rows.retain_bits(&mut entry.added);
        Ok(())
    }

    /// Takes a component from an object, as if the player had lost it. Neither its level nor its prefab gives it back.
    ///
    /// # Errors
    /// If the column's bytes do not fit their shapes.
    pub fn remove_component(&mut self, column: usize, object: u32) -> Result<(), FormatError> {
        let at = object as usize;
        let entry = &self.index.columns[column];
        let mut objects = owners(entry);
        // A load builds such an object again, with each component that it was given and that is not listed as removed.
        let is_built = self.index.kinds[at] == Kind::Placed
            || bit(&self.notes.follows_prefab, at)
            || bit(&self.notes.follows_level, at);
        let was_given = is_built
            && objects
                .binary_search(&object)
                .is_ok_and(|row| !bit(&entry.added, row));

        let rows = Renumbering::new(objects.iter().map(|owner| *owner != object));
        self.rewrite_rows(column, &rows, &mut |number| number)?;
        rows.retain(&mut objects);
        let entry = &mut self.index.columns[column];
        entry.objects = ranges(&objects);
        if was_given {
            let position = entry.removed.partition_point(|other| *other < object);
            entry.removed.insert(position, object);
        }
        Ok(())
    }

    /// Takes objects out, as if they had been despawned. Each comes with its stable key, if it has one.
    ///
    /// # Errors
    /// If a column's bytes do not fit their shapes.
    pub fn remove_objects(&mut self, gone: &[(u32, Option<String>)]) -> Result<(), FormatError> {
        let mut is_kept = vec![true; self.index.ids.len()];
        for (object, _) in gone {
            is_kept[*object as usize] = false;
        }
        let objects = Renumbering::new(is_kept.into_iter());
        let kept = objects.kept();

        // The new number of each old reference. The kept objects come first, then the old outsiders, and then the
        // objects that go, which become outsiders. The loop fills in those last ones.
        let outsiders = kept as u32..(kept + self.index.outsiders.len()) as u32;
        let mut references: Vec<u32> = objects
            .0
            .iter()
            .map(|new| new.unwrap_or(0))
            .chain(outsiders)
            .collect();
        for (object, key) in gone {
            references[*object as usize] = (kept + self.index.outsiders.len()) as u32;
            self.record_despawn(*object, key.clone());
        }
        for column in 0..self.index.columns.len() {
            self.remove_from_column(column, &objects, &references)?;
        }
        self.remove_from_lists(&objects);
        Ok(())
    }

    /// Adds what a despawn leaves behind: an outsider for references to the object, its id in the freelist, and for a
    /// placed object an entry that keeps its level from bringing it back.
    fn record_despawn(&mut self, object: u32, key: Option<String>) {
        let index = &mut self.index;
        let at = object as usize;
        let kind = index.kinds[at];
        let id = u64::from(index.ids[at]);
        let generation = index.generations.get(at).copied().unwrap_or(1);
        let path = index.paths.len() as u32;
        index.paths.push(index.segments[at]);
        index.outsiders.push(Outsider {
            handle: u64::from(generation) << 32 | id,
            // An anonymous object's path holds only for this file.
            path: if kind == Kind::Anonymous {
                NO_PATH
            } else {
                path
            },
        });
        // As in hecs, a freed id gets the next generation, which is never 0.
        let next_generation = generation.wrapping_add(1).max(1);
        index.free.push(u64::from(next_generation) << 32 | id);
        if kind == Kind::Placed {
            let origin = index
                .origins
                .binary_search_by_key(&object, |origin| origin.object);
            let prefab = origin.ok().map(|origin| {
                let instance = index.instances[index.origins[origin].instance as usize];
                index.columns[instance.column as usize].name.clone()
            });
            index.destroyed.push(Destroyed { path, key, prefab });
        }
    }

    /// Drops a column's rows for the objects that go. `references` has the new number of each old reference.
    fn remove_from_column(
        &mut self,
        column: usize,
        objects: &Renumbering,
        references: &[u32],
    ) -> Result<(), FormatError> {
        let entry = &mut self.index.columns[column];
        let owners = owners(entry);
        let rows = match entry.role {
            Role::Component => {
                Renumbering::new(owners.iter().map(|&owner| objects.get(owner).is_some()))
            }
            // These rows belong to no object, but they may refer to one.
            _ => Renumbering((0..entry.rows).map(Some).collect()),
        };
        let kept_owners: Vec<u32> = owners
            .iter()
            .filter_map(|&owner| objects.get(owner))
            .collect();
        entry.objects = ranges(&kept_owners);
        entry.removed.retain_mut(|object| objects.update(object));
        if !rows.removes_any() && !entry.encoding.shapes().has_references() {
            return Ok(());
        }
        // A reference that had no target must not gain one.
        self.rewrite_rows(column, &rows, &mut |old| {
            references.get(old as usize).copied().unwrap_or(u32::MAX)
        })
    }

    /// Drops the objects that go from all lists of the index and its notes but the columns.
    fn remove_from_lists(&mut self, objects: &Renumbering) {
        let index = &mut self.index;
        objects.retain(&mut index.ids);
        objects.retain(&mut index.generations);
        objects.retain(&mut index.kinds);
        objects.retain(&mut index.segments);
        objects.retain_bits(&mut self.notes.follows_prefab);
        objects.retain_bits(&mut self.notes.follows_level);
        index
            .counters
            .retain_mut(|counter| objects.update(&mut counter.object));
        index
            .origins
            .retain_mut(|origin| objects.update(&mut origin.object));
        // Each table holds the next `len` objects.
        let mut in_order = objects.0.iter();
        for table in &mut index.tables {
            table.len = in_order.by_ref().take(table.len as usize).flatten().count() as u32;
        }
    }

    /// Takes columns out of the index, as if the game had not had their types yet. It leaves their sections.
    pub(super) fn remove_columns(&mut self, is_kept: &[bool]) {
        let index = &mut self.index;
        let columns = Renumbering::new(is_kept.iter().copied());
        // A prefab's instances go with its column. Their objects stay, but lose their origins.
        let instances = Renumbering::new(
            index
                .instances
                .iter()
                .map(|instance| is_kept[instance.column as usize]),
        );
        columns.retain(&mut index.columns);
        columns.retain(&mut self.notes.level_hashes);
        for table in &mut index.tables {
            table.columns.retain_mut(|column| columns.update(column));
        }
        index
            .instances
            .retain_mut(|instance| columns.update(&mut instance.column));
        index
            .origins
            .retain_mut(|origin| instances.update(&mut origin.instance));
    }
}
