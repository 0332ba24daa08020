//! Finds the value of each component of each object: the save's, or the level's where the player left it alone.

use std::ops::Range;

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::Path;
use hecs_rewind_format::index::Role;

use super::columns::{SavedColumn, SavedColumns};
use super::handles::Handles;
use super::links::{Links, Source};
use super::matching::{Matching, Span};
use super::pieces::{Batch, Pieces, Store};
use super::runs::{Owners, clear_runs, overlaps, set_bits};
use super::{Load, Mode};
use crate::column::Column;
use crate::registry::{Codec, ComponentType, Loading, STILL};
use crate::snapshot::restore::Lost;
use crate::{Context, Error, Report, Subject};

/// The decoding of one saved column. The functions take a row's owner.
pub(super) struct Rows<'a, 'links> {
    pub links: &'a mut Links<'links>,
    pub column: &'a SavedColumn<'a>,
    /// The rows to decode, ascending.
    pub wanted: Vec<u32>,
    pub holder: &'a dyn Fn(u32) -> (Option<Path>, Option<Entity>),
    pub base: &'a dyn Fn(u32) -> Option<Box<dyn Column>>,
}

struct Decoding<'a, 'links> {
    rows: Rows<'a, 'links>,
    lost: Vec<u32>,
    ignored: Vec<String>,
}

impl Rows<'_, '_> {
    /// The batch lists the owners of the rows that were built.
    pub fn decode(
        self,
        load: Load<'_>,
        codec: &dyn Codec,
        context: &Context<'_>,
        report: &mut Report,
    ) -> Result<Batch, Error> {
        let column = self.column;
        let mut decoding = Decoding {
            rows: self,
            lost: Vec::new(),
            ignored: Vec::new(),
        };
        let values = codec
            .decode(column.stored(), &mut decoding, context)
            .map_err(|error| load.decode_error(column, error))?;
        let Decoding {
            mut rows,
            lost,
            ignored,
        } = decoding;
        report.ignored_fields.extend(
            ignored
                .into_iter()
                .map(|field| (column.subject(None), field)),
        );
        for (path, entity) in lost
            .iter()
            .map(|&row| (rows.holder)(column.owners.of(row as usize)))
        {
            report.lost.extend(entity.map(|entity| Lost {
                entity,
                path,
                components: vec![column.name.clone()],
                undeclared: 0,
            }));
        }
        rows.wanted.retain(|row| lost.binary_search(row).is_err());
        Ok(Batch {
            objects: rows
                .wanted
                .into_iter()
                .map(|row| column.owners.of(row as usize))
                .collect(),
            values,
        })
    }
}

impl Loading for Decoding<'_, '_> {
    fn wanted(&self) -> Vec<u32> {
        self.rows.wanted.clone()
    }

    fn base(&mut self, row: usize) -> Option<Box<dyn Column>> {
        (self.rows.base)(self.rows.column.owners.of(row))
    }

    fn link(&mut self, row: usize, saved: Entity) -> Entity {
        let Rows {
            links,
            column,
            holder,
            ..
        } = &mut self.rows;
        links.link(Source::Save, saved, &|| {
            let (path, entity) = holder(column.owners.of(row));
            (column.subject(path), entity)
        })
    }

    fn lose(&mut self, row: usize) {
        self.lost.push(row as u32);
    }

    fn ignore(&mut self, field: &str) {
        self.ignored.push(field.to_owned());
    }
}

pub(super) struct Sources<'a, 'loans> {
    pub context: &'a Context<'loans>,
    pub load: Load<'a>,
    pub saved: &'a SavedColumns<'a>,
    pub matching: &'a Matching<'a>,
    pub handles: &'a Handles,
    pub stage: &'a World,
    pub staged: &'a AHashMap<u32, Entity>,
}

impl<'a> Sources<'a, '_> {
    /// By component.
    pub fn components(
        &self,
        links: &mut Links<'_>,
        report: &mut Report,
    ) -> Result<Vec<Pieces<'a>>, Error> {
        let mut by_slot: Vec<(u32, &Span)> = self
            .matching
            .spans
            .iter()
            .filter_map(|it| Some((it.slot?, it)))
            .collect();
        by_slot.sort_by_key(|(slot, _)| *slot);
        let components =
            self.load
                .registry
                .components()
                .iter()
                .enumerate()
                .map(|(at, component)| {
                    let mut pieces = Pieces::default();
                    let Some(codec) = &component.storage.codec else {
                        return Ok(pieces);
                    };
                    let column = self.saved.get(Role::Component, &component.name);
                    match column {
                        Some(column) if codec.is_array(column.stored()) => {
                            pieces.add(
                                Store::Array(&**codec, column.stored()),
                                self.touched(column),
                            );
                        }
                        Some(column) => pieces
                            .add_batch(self.saved(component, &**codec, column, links, report)?),
                        // A save has no column for this marker if nobody had it.
                        None if at == STILL => {}
                        None => pieces.add_batch(self.prefab_defaults(component)),
                    }
                    self.add_placed(
                        at,
                        column.map_or(&[], |column| &column.removed),
                        &by_slot,
                        &mut pieces,
                        links,
                    );
                    Ok(pieces)
                });
        components.collect()
    }

    /// The objects whose values come from this column, each run with its first row.
    fn touched(&self, column: &SavedColumn<'_>) -> impl Iterator<Item = (Range<u32>, usize)> {
        column.owners.runs().flat_map(move |(owners, first)| {
            let spans = overlaps(
                &self.matching.spans,
                |span| span.objects.clone(),
                owners.clone(),
            );
            spans.flat_map(move |(span, objects)| {
                let row = first + (objects.start - owners.start) as usize;
                let untouched = if span.slot.is_some() {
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

    fn holder(&self, object: u32) -> (Option<Path>, Option<Entity>) {
        (
            self.load.path(self.matching, object),
            Entity::from_bits(self.handles.of[object as usize]),
        )
    }

    fn saved(
        &self,
        component: &ComponentType,
        codec: &dyn Codec,
        column: &SavedColumn<'_>,
        links: &mut Links<'_>,
        report: &mut Report,
    ) -> Result<Batch, Error> {
        let wanted = self
            .touched(column)
            .flat_map(|(objects, row)| row as u32..(row + objects.len()) as u32)
            .collect();
        let base = &|object: u32| {
            let entity = match self.matching.objects[object as usize].live {
                Some(live) => self.load.world.entity(live),
                None => self.stage.entity(*self.staged.get(&object)?),
            };
            component.access.capture(entity.ok()?)
        };
        Rows {
            links,
            column,
            wanted,
            holder: &|object| self.holder(object),
            base,
        }
        .decode(self.load, codec, self.context, report)
    }

    /// A component that did not exist when the save was made cannot have been removed, so a prefab's value stays.
    /// In a replay, so does the value of an entity that is kept.
    fn prefab_defaults(&self, component: &ComponentType) -> Batch {
        let mut batch = Batch {
            objects: Vec::new(),
            values: component.access.empty(),
        };
        let keeps_live = matches!(self.load.mode, Mode::Frame(_));
        let spans = self
            .matching
            .spans
            .iter()
            .filter(|span| span.slot.is_none());
        for object in spans.flat_map(|span| span.objects.clone()) {
            let entity = match self.matching.objects[object as usize].live {
                Some(live) => self.load.world.entity(live).ok().filter(|_| keeps_live),
                None => self
                    .staged
                    .get(&object)
                    .and_then(|&part| self.stage.entity(part).ok()),
            };
            if let Some(value) = entity.and_then(|entity| component.access.capture(entity)) {
                batch.objects.push(object);
                batch.values.extend_from(&*value, 0..1);
            }
        }
        batch
    }

    /// Adds the baseline's values for the objects that have none yet, and have not had theirs `removed`.
    fn add_placed(
        &self,
        component: usize,
        removed: &[u32],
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
        with_values
            .chain(removed.iter().map(|&it| it..it + 1))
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

    /// By resource: one row, or none if the resource is to stay as it is.
    pub fn resources(
        &self,
        links: &mut Links<'_>,
        report: &mut Report,
    ) -> Result<Vec<Box<dyn Column>>, Error> {
        let resources = self.load.registry.resources().iter().map(|resource| {
            let column = self.saved.get(Role::Resource, &resource.name);
            let Some((codec, column)) = resource.storage.codec.as_ref().zip(column) else {
                report
                    .missing
                    .push(Subject::new(Role::Resource, &resource.name, None));
                return Ok(resource.access.empty());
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
            Ok(rows
                .decode(self.load, &**codec, self.context, report)?
                .values)
        });
        resources.collect()
    }
}
