//! Finds the value of each component and resource: the save's, or the level's where the player left it alone.

use std::ops::Range;

use hecs_rewind_format::index::{Role, bit};

use super::follow::{AsBuiltLists, Follower};
use super::pieces::{Batch, Pieces, Store};
use super::rows::Rows;
use super::{Built, Decoder};
use crate::column::{self, Column};
use crate::identity::LevelTag;
use crate::registry::{Codec, ComponentType};
use crate::save::columns::SavedColumn;
use crate::save::load::bind::{Links, Source};
use crate::save::matching::Span;
use crate::save::runs::{Owners, clear_runs, overlaps, set_bits};
use crate::{Error, Report, Subject};

impl<'a> Decoder<'a, '_> {
    /// The values by component, and what the objects with no slot were built with.
    pub(super) fn components(
        self,
        built: &Built<'_>,
        links: &mut Links<'_>,
        report: &mut Report,
    ) -> Result<(Vec<Pieces<'a>>, AsBuiltLists), Error> {
        let spans = self.matching.spans.iter();
        let mut by_slot: Vec<(u32, &Span)> = spans.filter_map(|it| Some((it.slot?, it))).collect();
        by_slot.sort_by_key(|(slot, _)| *slot);
        let (mut follower, mut all) = (Follower::new(self, built), Vec::new());
        for (at, component) in self.load.registry.components().iter().enumerate() {
            let pieces: &mut Pieces<'a> = all.push_mut(Pieces::default());
            let Some(codec) = component.storage.codec.as_deref() else {
                continue;
            };
            let column = self.load.saved.get(Role::Component, &component.name);
            match column {
                Some(column) if follower.is_idle() && codec.is_array(column.stored()) => {
                    pieces.add(Store::Array(codec, column.stored()), self.touched(column));
                }
                _ => {
                    let saved =
                        self.saved_values(component, codec, column, built, links, report)?;
                    follower.add(at, column, saved, pieces, report);
                }
            }
            self.add_placed(at, column, &by_slot, pieces, links);
            if let Some(column) = column.filter(|it| !self.keeps_saved(it)) {
                self.report_patched(at, codec, column, report);
            }
        }
        Ok((all, follower.finish()))
    }

    pub(super) fn keeps_saved(self, column: &SavedColumn<'_>) -> bool {
        self.load
            .registry
            .choices()
            .keep_saved
            .contains(&column.name)
    }

    /// The objects whose values come from this column, each run with its first row.
    fn touched(self, column: &'a SavedColumn<'a>) -> impl Iterator<Item = (Range<u32>, usize)> {
        let (spans, keeps_saved) = (&self.matching.spans, self.keeps_saved(column));
        column.owners.runs().flat_map(move |(owners, first)| {
            let spans = overlaps(spans, |span| span.objects.clone(), owners.clone());
            spans.flat_map(move |(span, objects)| {
                let row = first + (objects.start - owners.start) as usize;
                let untouched = if span.slot.is_some() && !keeps_saved {
                    &column.untouched[..]
                } else {
                    &[]
                };
                let object = move |at: usize| objects.start + (at - row) as u32;
                clear_runs(untouched, row..row + objects.len())
                    .map(move |it| (object(it.start)..object(it.end), it.start))
            })
        })
    }

    fn saved_values(
        self,
        component: &ComponentType,
        codec: &dyn Codec,
        column: Option<&'a SavedColumn<'a>>,
        built: &Built<'_>,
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
            .touched(column)
            .flat_map(|(objects, row)| row as u32..(row + objects.len()) as u32)
            .collect();
        let base = &|object: u32| {
            let entity = match self.binding.live[object as usize] {
                Some(live) => self.load.world.entity(live).ok(),
                None => built.entity(object),
            };
            component.access.capture(entity?)
        };
        Rows {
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
        pieces: &mut Pieces<'a>,
        links: &mut Links<'_>,
    ) {
        let (column, registered) = (
            &self.load.level.baseline.objects.columns[component],
            &self.load.registry.components()[component],
        );
        if column.values.len() == 0 {
            return;
        }
        let mut decided = vec![0; self.matching.objects.len().div_ceil(8)];
        let with_values = pieces.pieces.iter().map(|piece| piece.objects.clone());
        let removed = saved
            .iter()
            .flat_map(|it| &it.removed)
            .map(|&it| it..it + 1);
        // Where the saved values are kept, so is the lack of one.
        let kept = saved.filter(|it| self.keeps_saved(it));
        with_values
            .chain(removed)
            .chain(kept.map(|_| 0..self.matching.saved_count()))
            .for_each(|objects| set_bits(&mut decided, objects));
        let mut runs = Vec::new();
        for (members, first) in Owners::from_runs(column.members.runs()).runs() {
            let slots_of = |(slot, span): &(u32, &Span)| *slot..slot + span.objects.len() as u32;
            for ((slot, span), slots) in overlaps(by_slot, slots_of, members.clone()) {
                let object = (span.objects.start + (slots.start - slot)) as usize;
                let row = first + (slots.start - members.start) as usize;
                let open = clear_runs(&decided, object..object + slots.len());
                runs.extend(
                    open.map(|it| (it.start as u32..it.end as u32, row + (it.start - object))),
                );
            }
        }
        if !registered.access.refers(&*column.values) {
            return pieces.add(Store::Level(&*column.values), runs);
        }
        let owners = Owners::from_runs(runs.iter().map(|(objects, _)| objects.clone()));
        let mut values = column.values.empty();
        values.reserve(owners.len());
        runs.iter().for_each(|(objects, row)| {
            values.extend_from(&*column.values, *row..row + objects.len())
        });
        values.map_entities(&mut |row, target| {
            links.link(Source::Baseline, target, &|| {
                let (path, entity) = self.holder(owners.of(row));
                (
                    Subject::new(Role::Component, &registered.name, path),
                    entity,
                )
            })
        });
        pieces.add(Store::Owned(values), owners.runs());
    }

    /// What was saved from a run's world had tags that are no part of the save. They shaped its archetypes and count in
    /// its checksums, so the objects get tags again, which mean nothing here.
    pub(super) fn residents(self) -> Batch {
        let (archive, mut objects, mut end) = (self.load.archive, Vec::new(), 0);
        for (at, table) in archive.index().tables.iter().enumerate() {
            let start = end;
            end += table.len.to_native();
            if bit(&archive.notes.assigned, at) {
                objects
                    .extend((start..end).filter(|&it| !self.matching.objects[it as usize].dropped));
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
    ) -> Result<Vec<Box<dyn Column>>, Error> {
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
            let base = &|_| {
                let mut live = resource.access.empty();
                resource.access.write(self.context, &mut *live);
                Some(live).filter(|live| live.len() == 1)
            };
            let rows = Rows {
                links,
                column,
                wanted: vec![0],
                holder: &|_| (None, None),
                base,
            };
            Ok(rows.decode(self, &**codec, report)?.values)
        });
        resources.collect()
    }
}
