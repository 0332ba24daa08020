//! Finds the value of each component and resource: the save's, or the level's where the player left it alone.

use std::ops::Range;

use hecs_rewind_format::index::{Role, bit};

use super::component_values::{Batch, ComponentValues, Store};
use super::follow::PatchFollower;
use super::identities::AsBuiltLists;
use super::rows::RowRequest;
use super::{BuiltObjects, Decoder};
use crate::column::{self, AnyColumn};
use crate::identity::LevelTag;
use crate::registry::{Codec, ComponentType};
use crate::save::columns::SavedColumn;
use crate::save::load::bind::{Links, ReferenceSource};
use crate::save::matching::Span;
use crate::save::ranges::{Owners, clear_ranges, overlaps, set_bits};
use crate::{Error, Report, Subject};

impl<'a> Decoder<'a, '_> {
    /// The values by component, and what the objects with no slot were built with.
    pub(super) fn components(
        self,
        built: &BuiltObjects<'_>,
        links: &mut Links<'_>,
        report: &mut Report,
    ) -> Result<(Vec<ComponentValues<'a>>, AsBuiltLists), Error> {
        let spans = self.matching.spans.iter();
        // The spans that have slots, in the level's order, for reading the baseline's columns in step with them.
        let mut by_slot: Vec<(u32, &Span)> =
            spans.filter_map(|span| Some((span.slot?, span))).collect();
        by_slot.sort_by_key(|(slot, _)| *slot);
        let mut follower = PatchFollower::new(self, built);
        let mut all = Vec::new();
        for (at, component) in self.load.registry.components().iter().enumerate() {
            let found: &mut ComponentValues<'a> = all.push_mut(ComponentValues::default());
            let Some(codec) = component.storage.codec.as_deref() else {
                continue;
            };
            let column = self.load.saved.get(Role::Component, &component.name);
            match column {
                // Plain values that nothing has to look at are copied straight from the file's bytes, later.
                Some(column) if follower.is_idle() && codec.is_array(column.stored()) => {
                    found.add(
                        Store::Array(codec, column.stored()),
                        self.rows_from_save(column),
                    );
                }
                _ => {
                    let saved =
                        self.saved_values(component, codec, column, built, links, report)?;
                    follower.add(at, column, saved, found, report);
                }
            }
            // The baseline comes last, and fills in for whichever objects have no value yet.
            self.add_placed(at, column, &by_slot, found, links);
            if let Some(column) = column.filter(|column| !self.keeps_saved(column)) {
                self.report_patched(at, codec, column, report);
            }
        }
        Ok((all, follower.finish()))
    }

    /// Whether the game wants this component's saved values even where the player left them untouched.
    pub(super) fn keeps_saved(self, column: &SavedColumn<'_>) -> bool {
        self.load
            .registry
            .choices()
            .keep_saved
            .contains(&column.name)
    }

    /// The objects whose values come from the save and not from the baseline, each range with its first row.
    fn rows_from_save(
        self,
        column: &'a SavedColumn<'a>,
    ) -> impl Iterator<Item = (Range<u32>, usize)> {
        let spans = &self.matching.spans;
        let keeps_saved = self.keeps_saved(column);
        column.owners.ranges().flat_map(move |(owners, first)| {
            let spans = overlaps(spans, |span| span.objects.clone(), owners.clone());
            spans.flat_map(move |(span, objects)| {
                let row = first + (objects.start - owners.start) as usize;
                // Only an object with a slot has a value in the baseline to take instead.
                let untouched = if span.slot.is_some() && !keeps_saved {
                    &column.untouched[..]
                } else {
                    &[]
                };
                let object = move |at: usize| objects.start + (at - row) as u32;
                clear_ranges(untouched, row..row + objects.len())
                    .map(move |rows| (object(rows.start)..object(rows.end), rows.start))
            })
        })
    }

    /// Decodes the values that come from the save.
    fn saved_values(
        self,
        component: &ComponentType,
        codec: &dyn Codec,
        column: Option<&'a SavedColumn<'a>>,
        built: &BuiltObjects<'_>,
        links: &mut Links<'_>,
        report: &mut Report,
    ) -> Result<Batch, Error> {
        let Some(column) = column.filter(|column| !column.owners.is_empty()) else {
            return Ok(Batch {
                objects: Vec::new(),
                values: component.access.empty(),
            });
        };
        let wanted = self
            .rows_from_save(column)
            .flat_map(|(objects, row)| row as u32..(row + objects.len()) as u32)
            .collect();
        // Kept fields come from the object's live entity, or else from what was built for it.
        let base = &|object: u32| {
            let entity = match self.binding.live[object as usize] {
                Some(live) => self.load.world.entity(live).ok(),
                None => built.entity(object),
            };
            component.access.capture(entity?)
        };
        RowRequest {
            links,
            column,
            wanted,
            holder: &|object| self.holder(object),
            base,
        }
        .decode(self, codec, report)
    }

    /// Adds the baseline's values for the objects that have none yet, and have not had theirs removed.
    fn add_placed(
        self,
        component: usize,
        saved: Option<&SavedColumn<'_>>,
        by_slot: &[(u32, &Span)],
        found: &mut ComponentValues<'a>,
        links: &mut Links<'_>,
    ) {
        let column = &self.load.level.baseline.objects.columns[component];
        let registered = &self.load.registry.components()[component];
        if column.values.len() == 0 {
            return;
        }
        let ranges = self.rows_from_baseline(component, saved, by_slot, found);
        // Values with no references are used where they lie. Any others are copied, so that they can be linked.
        if !registered.access.refers(&*column.values) {
            return found.add(Store::Level(&*column.values), ranges);
        }
        let owners = Owners::from_ranges(ranges.iter().map(|(objects, _)| objects.clone()));
        let mut values = column.values.empty();
        values.reserve(owners.len());
        for (objects, row) in &ranges {
            values.extend_from(&*column.values, *row..row + objects.len());
        }
        values.map_entities(&mut |row, target| {
            links.link(ReferenceSource::Baseline, target, &|| {
                let (path, entity) = self.holder(owners.of(row));
                (
                    Subject::new(Role::Component, &registered.name, path),
                    entity,
                )
            })
        });
        found.add(Store::Owned(values), owners.ranges());
    }

    /// The objects that take a component from the baseline, each range with its first row there. `found` has the values
    /// that were found so far.
    fn rows_from_baseline(
        self,
        component: usize,
        saved: Option<&SavedColumn<'_>>,
        by_slot: &[(u32, &Span)],
        found: &ComponentValues<'_>,
    ) -> Vec<(Range<u32>, usize)> {
        // A bit for each object that has a value already, or must have none.
        let mut decided = vec![0; self.matching.objects.len().div_ceil(8)];
        for range in &found.ranges {
            set_bits(&mut decided, range.objects.clone());
        }
        if let Some(saved) = saved {
            for &object in &saved.removed {
                set_bits(&mut decided, object..object + 1);
            }
            // Where the saved values are kept, so is the lack of one.
            if self.keeps_saved(saved) {
                set_bits(&mut decided, 0..self.matching.saved_count());
            }
        }

        let column = &self.load.level.baseline.objects.columns[component];
        let slots_of = |(slot, span): &(u32, &Span)| *slot..slot + span.objects.len() as u32;
        let mut ranges = Vec::new();
        for (members, first_row) in Owners::from_ranges(column.members.runs()).ranges() {
            for ((first_slot, span), slots) in overlaps(by_slot, slots_of, members.clone()) {
                // Within this overlap, slots, objects and rows all go up together.
                let object = (span.objects.start + (slots.start - first_slot)) as usize;
                let row = first_row + (slots.start - members.start) as usize;
                for open in clear_ranges(&decided, object..object + slots.len()) {
                    ranges.push((
                        open.start as u32..open.end as u32,
                        row + (open.start - object),
                    ));
                }
            }
        }
        ranges
    }

    /// A level's tag for each object that had one when it was saved.
    ///
    /// A campaign tags its objects, and the tags are not saved. But they shaped its archetypes and count in its
    /// checksums, so the objects get tags again, which mean nothing here.
    pub(super) fn level_tags(self) -> Batch {
        let archive = self.load.archive;
        let mut objects = Vec::new();
        let mut end = 0;
        for (at, table) in archive.index().tables.iter().enumerate() {
            let start = end;
            end += table.len.to_native();
            if bit(&archive.notes.assigned, at) {
                objects.extend(
                    (start..end).filter(|&object| !self.matching.objects[object as usize].dropped),
                );
            }
        }
        Batch {
            values: column::Rows::boxed(vec![LevelTag::OF_THE_RUN; objects.len()]),
            objects,
        }
    }

    /// By resource: one row, or none if the resource is to stay as it is.
    pub(super) fn resources(
        self,
        links: &mut Links<'_>,
        report: &mut Report,
    ) -> Result<Vec<Box<dyn AnyColumn>>, Error> {
        let registry = self.load.registry;
        let resources = registry.resources().iter().map(|resource| {
            let column = self.load.saved.get(Role::Resource, &resource.name);
            let Some((codec, column)) = resource.storage.codec.as_ref().zip(column) else {
                report
                    .missing
                    .push(Subject::new(Role::Resource, &resource.name, None));
                let default = registry.choices().default_for(resource);
                return Ok(default.unwrap_or_else(|| resource.access.empty()));
            };
            // Kept fields come from the resource as it is now, if it is lent.
            let base = &|_| {
                let mut live = resource.access.empty();
                resource.access.write(self.context, &mut *live);
                Some(live).filter(|live| live.len() == 1)
            };
            let request = RowRequest {
                links,
                column,
                wanted: vec![0],
                holder: &|_| (None, None),
                base,
            };
            Ok(request.decode(self, &**codec, report)?.values)
        });
        resources.collect()
    }
}
