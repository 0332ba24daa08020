//! Completes a file's index once its values are encoded, and writes it.

use ahash::AHashMap;
use hecs_rewind_format::Path;
use hecs_rewind_format::index::{self, Counter, Index, Outsider, set_bit};

use super::FileWriter;
use super::listing::{Listing, ParentCounters};
use super::marks::{ColumnMarks, Marks};
use crate::column::entity;
use crate::identity::{Instance, Root};
use crate::registry::LEVEL_TAG;
use crate::{Error, Limits, Subject};

impl<'a> FileWriter<'a> {
    /// Lists the archetypes. `positions` gives, by component, the position of its column if it has one.
    pub(super) fn list_tables(&mut self, positions: &[Option<u32>]) {
        for (layout, len) in &self.save.objects.groups {
            let mut table = index::Table {
                len: *len as u32,
                undeclared: layout.undeclared as u32,
                ..Default::default()
            };
            // A level's tag is not saved. One bit in the notes says that the table had it.
            for &at in layout.declared.iter().filter(|at| **at != LEVEL_TAG) {
                match positions.get(at).copied().flatten() {
                    Some(column) => table.columns.push(column),
                    None => table
                        .unsaved
                        .push(self.save.registry.declared()[at].name.clone()),
                }
            }
            // A run says by itself what the objects of its parts belong to.
            if layout.declared.contains(&LEVEL_TAG) && self.save.world_copy.is_none() {
                set_bit(&mut self.notes.assigned, self.index.tables.len());
            }
            // The order of registration must not show in the file.
            table.columns.sort_unstable();
            table.unsaved.sort_unstable();
            self.index.tables.push(table);
        }
    }

    /// Lists the placed objects that are gone, so that a load removes them from the level again.
    pub(super) fn list_destroyed(&mut self, marks: &Marks<'_>) {
        for gone in marks.destroyed() {
            self.index.destroyed.push(index::Destroyed {
                path: self.paths.path(Some(gone.path)),
                key: gone.key.map(str::to_owned),
                prefab: gone.prefab.map(str::to_owned),
            });
        }
    }

    /// Lists the outsiders, each with its path if one is known, so that a load can look for it.
    pub(super) fn list_outsiders(&mut self, marks: &Marks<'_>, root: Option<&Root>) {
        if self.references.outsiders.is_empty() {
            return;
        }
        let destroyed = marks
            .destroyed()
            .filter_map(|gone| Some((gone.handle?, gone.path)));
        let timeless = self
            .save
            .timeless
            .iter()
            .map(|(handle, identity)| (*handle, &identity.path));
        let known: AHashMap<u64, &Path> = destroyed.chain(timeless).collect();
        let remembered = root.and_then(|root| root.remembered.as_deref());
        for &handle in &self.references.outsiders {
            // It may be in another part of the run, left unresolved by an earlier load, destroyed, or timeless.
            let world_copy = self.save.world_copy.as_ref();
            let in_other_part = world_copy.and_then(|copy| copy.path_of(handle));
            let unresolved = remembered.and_then(|paths| paths.get(&entity(handle)));
            let path = in_other_part.or(unresolved).or(known.get(&handle).copied());
            self.index.outsiders.push(Outsider {
                handle,
                path: self.paths.path(path),
            });
        }
    }

    /// Lists the numbers that each parent's next children will get.
    ///
    /// It must come after every other path is numbered, since a game can choose to forget the names that no path has.
    pub(super) fn list_counters(&mut self, parents: &[ParentCounters<'_>]) {
        let forgets = self.save.registry.choices().forgets_names;
        for parent in parents {
            for (label, next) in parent.counters.iter() {
                let is_used = || {
                    let world_copy = self.save.world_copy.as_ref();
                    self.paths.has_label(label)
                        || world_copy.is_some_and(|copy| copy.labels.contains(label))
                };
                // Only a name that the game gave can be forgotten, and only if no load needs its counter.
                if !forgets || parent.has_record || label.generated || is_used() {
                    let object = parent.object;
                    let label = self.paths.label(label);
                    self.index.counters.push(Counter {
                        object,
                        label,
                        next,
                    });
                }
            }
        }
    }

    /// Writes the notes and the index, as the last sections.
    pub(super) fn write_index(&mut self, limits: &Limits) -> Result<(), Error> {
        let paths = std::mem::take(&mut self.paths);
        self.index.labels = paths.labels;
        self.index.paths = paths.paths;
        // A reader makes the same check, and would refuse the file.
        self.index.check_labels(limits)?;
        let written = self.notes.write(&mut self.writer);
        written
            .and_then(|()| self.index.write(&mut self.writer))
            .map_err(|error| Error::Encode {
                subject: Subject::section(index::SECTION),
                cause: error.into(),
            })
    }

    /// Joins the results of the three jobs: the listing becomes the index, and the columns written so far get their marks.
    /// Returns the instances and the parents, which are written later.
    pub(super) fn join_results(
        &mut self,
        listing: Listing<'a>,
        marks: Vec<ColumnMarks>,
    ) -> (Vec<&'a Instance>, Vec<ParentCounters<'a>>) {
        let mut columns = std::mem::take(&mut self.index.columns);
        for (column, marks) in columns.iter_mut().zip(marks) {
            column.untouched = marks.untouched;
            column.added = marks.added;
            column.removed = marks.removed;
        }
        self.index = Index {
            columns,
            ..listing.index
        };
        self.paths = listing.paths;
        (listing.instances, listing.parents)
    }
}
