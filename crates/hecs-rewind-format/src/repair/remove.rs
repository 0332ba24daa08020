//! Takes objects, components and whole columns out of a save, and keeps all that counts them right.

use super::{Document, unwritable};
use crate::FormatError;
use crate::index::{Column, Destroyed, Kind, NO_PATH, ObjectRange, Outsider, Role, bit, set_bit};
use crate::values::Decoder;

/// The new position of each item of a list from which some are removed.
fn renumber(is_kept: impl Iterator<Item = bool>) -> Vec<Option<u32>> {
    let mut next = 0..;
    is_kept
        .map(|is_kept| is_kept.then(|| next.next()).flatten())
        .collect()
}

fn keep<T>(list: &mut Vec<T>, new: &[Option<u32>]) {
    let mut new = new.iter();
    list.retain(|_| new.next().is_some_and(Option::is_some));
}

fn keep_bits(bits: &mut Vec<u8>, new: &[Option<u32>]) {
    let old = std::mem::take(bits);
    for (at, new) in new.iter().enumerate() {
        new.filter(|_| bit(&old, at))
            .inspect(|&new| set_bit(bits, new as usize));
    }
}

fn owners(column: &Column) -> Vec<u32> {
    column
        .objects
        .iter()
        .flat_map(|run| run.start..run.start + run.len)
        .collect()
}

fn runs(objects: &[u32]) -> Vec<ObjectRange> {
    objects
        .chunk_by(|a, b| a + 1 == *b)
        .map(|run| ObjectRange {
            start: run[0],
            len: run.len() as u32,
        })
        .collect()
}

impl Document {
    /// Writes a column anew with some of its rows, and with other numbers for its references.
    fn rewrite(
        &mut self,
        column: usize,
        new_rows: &[Option<u32>],
        number: &mut dyn FnMut(u32) -> u32,
    ) -> Result<(), FormatError> {
        let entry = &self.index.columns[column];
        let section = entry.role.section(&entry.name);
        let mut decoder = Decoder::new(
            &entry.encoding,
            self.section(&section).unwrap_or_default(),
            |it| Some(it.into()),
        );
        let mut bytes = Vec::new();
        for new in new_rows {
            let (row, references) = decoder.opaque_row().map_err(unwritable)?;
            if new.is_some() {
                row.write(
                    &mut bytes,
                    references.into_iter().map(|it| number(it as u32)),
                    entry.encoding.is_raw(),
                );
            }
        }
        drop(decoder);
        self.set_section(&section, bytes);
        if new_rows.contains(&None) {
            self.forget_archives(column);
        }
        let entry = &mut self.index.columns[column];
        entry.rows = new_rows.iter().flatten().count() as u32;
        keep_bits(&mut entry.untouched, new_rows);
        keep_bits(&mut entry.added, new_rows);
        Ok(())
    }

    /// Takes a component from an object, as if the player had lost it. Neither its level nor its prefab gives it back.
    ///
    /// # Errors
    /// If the column's bytes do not fit their shapes.
    pub fn remove_component(&mut self, column: usize, object: u32) -> Result<(), FormatError> {
        let (at, entry) = (object as usize, &self.index.columns[column]);
        let mut objects = owners(entry);
        let is_built = self.index.kinds[at] == Kind::Placed
            || bit(&self.notes.follows_prefab, at)
            || bit(&self.notes.follows_level, at);
        let was_given = is_built
            && objects
                .binary_search(&object)
                .is_ok_and(|row| !bit(&entry.added, row));
        let new_rows = renumber(objects.iter().map(|it| *it != object));
        self.rewrite(column, &new_rows, &mut |number| number)?;
        keep(&mut objects, &new_rows);
        let entry = &mut self.index.columns[column];
        entry.objects = runs(&objects);
        if was_given {
            entry
                .removed
                .insert(entry.removed.partition_point(|it| *it < object), object);
        }
        Ok(())
    }

    /// Takes objects out, as if they had been despawned. Each comes with its stable key, if it has one.
    ///
    /// # Errors
    /// If a column's bytes do not fit their shapes.
    pub fn remove_objects(&mut self, gone: &[(u32, Option<String>)]) -> Result<(), FormatError> {
        let (count, outsiders) = (self.index.ids.len(), self.index.outsiders.len());
        let mut is_kept = vec![true; count];
        gone.iter()
            .for_each(|(object, _)| is_kept[*object as usize] = false);
        let new = renumber(is_kept.into_iter());
        let left = new.iter().flatten().count();

        // References are numbered by the objects, then the old outsiders, and then the objects that have gone.
        let mut numbers: Vec<u32> = new
            .iter()
            .map(|it| it.unwrap_or(0))
            .chain(left as u32..(left + outsiders) as u32)
            .collect();
        for (object, key) in gone {
            numbers[*object as usize] = (left + self.index.outsiders.len()) as u32;
            self.bury(*object, key.clone());
        }
        for column in 0..self.index.columns.len() {
            self.remove_rows(column, &new, &numbers)?;
        }
        self.remove_from_lists(&new);
        Ok(())
    }

    /// Notes that an object is dead: for its references, for its level, and for hecs.
    fn bury(&mut self, object: u32, key: Option<String>) {
        let (index, at) = (&mut self.index, object as usize);
        let (id, generation) = (
            u64::from(index.ids[at]),
            index.generations.get(at).copied().unwrap_or(1),
        );
        let path = index.paths.len() as u32;
        index.paths.push(index.segments[at]);
        let path_if_lasting = if index.kinds[at] == Kind::Anonymous {
            NO_PATH
        } else {
            path
        };
        index.outsiders.push(Outsider {
            handle: u64::from(generation) << 32 | id,
            path: path_if_lasting,
        });
        index
            .free
            .push(u64::from(generation.wrapping_add(1).max(1)) << 32 | id);
        if index.kinds[at] == Kind::Placed {
            let origin = index
                .origins
                .binary_search_by_key(&object, |it| it.object)
                .ok()
                .map(|at| index.origins[at]);
            let prefab = origin.map(|it| {
                index.columns[index.instances[it.instance as usize].column as usize]
                    .name
                    .clone()
            });
            index.destroyed.push(Destroyed { path, key, prefab });
        }
    }

    fn remove_rows(
        &mut self,
        column: usize,
        new: &[Option<u32>],
        numbers: &[u32],
    ) -> Result<(), FormatError> {
        let entry = &mut self.index.columns[column];
        let objects = owners(entry);
        let new_rows = match entry.role {
            Role::Component => renumber(objects.iter().map(|&it| new[it as usize].is_some())),
            _ => (0..entry.rows).map(Some).collect(),
        };
        entry.objects = runs(
            &objects
                .iter()
                .filter_map(|&it| new[it as usize])
                .collect::<Vec<_>>(),
        );
        entry.removed = entry
            .removed
            .iter()
            .filter_map(|&it| new[it as usize])
            .collect();
        if !new_rows.contains(&None) && !entry.encoding.shapes().has_references() {
            return Ok(());
        }
        // One that led nowhere must go on doing so.
        self.rewrite(column, &new_rows, &mut |old| {
            numbers.get(old as usize).copied().unwrap_or(u32::MAX)
        })
    }

    fn remove_from_lists(&mut self, new: &[Option<u32>]) {
        let index = &mut self.index;
        keep(&mut index.ids, new);
        keep(&mut index.generations, new);
        keep(&mut index.kinds, new);
        keep(&mut index.segments, new);
        keep_bits(&mut self.notes.follows_prefab, new);
        keep_bits(&mut self.notes.follows_level, new);
        let follow = |object: &mut u32| new[*object as usize].map(|new| *object = new).is_some();
        index.counters.retain_mut(|it| follow(&mut it.object));
        index.origins.retain_mut(|it| follow(&mut it.object));
        let mut objects = new.iter();
        for table in &mut index.tables {
            table.len = objects.by_ref().take(table.len as usize).flatten().count() as u32;
        }
    }

    /// Takes columns out, as if the game had not had their types yet.
    pub(super) fn remove_columns(&mut self, is_kept: &[bool]) {
        let (index, new) = (&mut self.index, renumber(is_kept.iter().copied()));
        let new_instances = renumber(index.instances.iter().map(|it| is_kept[it.column as usize]));
        keep(&mut index.columns, &new);
        keep(&mut self.notes.level_hashes, &new);
        let follow =
            |at: &mut u32, new: &[Option<u32>]| new[*at as usize].map(|new| *at = new).is_some();
        index
            .tables
            .iter_mut()
            .for_each(|table| table.columns.retain_mut(|it| follow(it, &new)));
        index
            .instances
            .retain_mut(|it| follow(&mut it.column, &new));
        index
            .origins
            .retain_mut(|it| follow(&mut it.instance, &new_instances));
    }
}
