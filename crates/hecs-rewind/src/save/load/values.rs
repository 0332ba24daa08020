//! Finds the value of each component of each object: the save's, or the level's where the player left it alone.

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::Path;
use hecs_rewind_format::index::{Role, bit};

use super::columns::{SavedColumn, SavedColumns};
use super::handles::Handles;
use super::links::{Links, Source};
use super::matching::Matching;
use super::{Load, Mode};
use crate::column::{self, Column};
use crate::identity::{Identity, Root};
use crate::registry::{Codec, ComponentType, IDENTITY, Loading, ROOT};
use crate::{Context, Error, Lost, Report, Subject};

/// Values of one component, and the object of each.
pub(super) struct Batch {
    pub objects: Vec<u32>,
    pub values: Box<dyn Column>,
}

/// By component. An object is in at most one batch of a component.
pub(super) type Columns = Vec<Vec<Batch>>;

/// The decoding of one saved column. The functions take a row's owner.
pub(super) struct Rows<'a, 'links> {
    pub links: &'a mut Links<'links>,
    pub column: &'a SavedColumn<'a>,
    pub wanted: &'a dyn Fn(usize, u32) -> bool,
    pub holder: &'a dyn Fn(u32) -> (Option<Path>, Option<Entity>),
    pub base: &'a dyn Fn(u32) -> Option<Box<dyn Column>>,
}

struct Decoding<'a, 'links> {
    rows: Rows<'a, 'links>,
    wanted: Vec<u32>,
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
        let wanted = (0..).zip(&column.owners).filter(|&(row, &owner)| (self.wanted)(row as usize, owner));
        let wanted = wanted.map(|(row, _)| row).collect();
        let mut decoding = Decoding { rows: self, wanted, lost: Vec::new(), ignored: Vec::new() };
        let values =
            codec.decode(column.stored(), &mut decoding, context).map_err(|error| load.decode_error(column, error))?;
        let Decoding { rows, mut wanted, lost, ignored } = decoding;
        report.ignored_fields.extend(ignored.into_iter().map(|field| (column.subject(None), field)));
        for (path, entity) in lost.iter().map(|&row| (rows.holder)(column.owners[row as usize])) {
            report.lost.extend(entity.map(|entity| Lost {
                entity,
                path,
                components: vec![column.name.clone()],
                undeclared: 0,
            }));
        }
        wanted.retain(|row| lost.binary_search(row).is_err());
        Ok(Batch { objects: wanted.into_iter().map(|row| column.owners[row as usize]).collect(), values })
    }
}

impl Loading for Decoding<'_, '_> {
    fn wanted(&self) -> Vec<u32> {
        self.wanted.clone()
    }

    fn base(&mut self, row: usize) -> Option<Box<dyn Column>> {
        (self.rows.base)(self.rows.column.owners[row])
    }

    fn link(&mut self, row: usize, saved: Entity) -> Entity {
        let Rows { links, column, holder, .. } = &mut self.rows;
        links.link(Source::Save, saved, &|| {
            let (path, entity) = holder(column.owners[row]);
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

impl Sources<'_, '_> {
    pub fn components(&self, links: &mut Links<'_>, report: &mut Report) -> Result<Columns, Error> {
        // By object: the last component for which the save has had its say.
        let mut decided = vec![usize::MAX; self.matching.objects.len()];
        let components = self.load.registry.components().iter().enumerate();
        let columns = components.map(|(at, component)| {
            let Some(codec) = &component.storage.codec else { return Ok(Vec::new()) };
            let first = match self.saved.get(Role::Component, &component.name) {
                Some(column) => {
                    column.removed.iter().for_each(|&object| decided[object as usize] = at);
                    self.saved(component, &**codec, column, links, report)?
                }
                None => self.prefab_defaults(component),
            };
            first.objects.iter().for_each(|&object| decided[object as usize] = at);
            Ok(vec![first, self.placed(at, |object| decided[object as usize] != at, links)])
        });
        columns.collect()
    }

    fn holder(&self, object: u32) -> (Option<Path>, Option<Entity>) {
        (self.load.path(self.matching, object), Entity::from_bits(self.handles.of[object as usize]))
    }

    fn saved(
        &self,
        component: &ComponentType,
        codec: &dyn Codec,
        column: &SavedColumn<'_>,
        links: &mut Links<'_>,
        report: &mut Report,
    ) -> Result<Batch, Error> {
        let wanted = &|row, object: u32| {
            let object = self.matching.objects[object as usize];
            !(object.dropped || object.slot.is_some() && bit(&column.untouched, row))
        };
        let base = &|object: u32| {
            let entity = match self.matching.objects[object as usize].live {
                Some(live) => self.load.world.entity(live),
                None => self.stage.entity(*self.staged.get(&object)?),
            };
            component.access.capture(entity.ok()?)
        };
        Rows { links, column, wanted, holder: &|object| self.holder(object), base }.decode(
            self.load,
            codec,
            self.context,
            report,
        )
    }

    /// A component that did not exist when the save was made cannot have been removed, so a prefab's value stays.
    /// In a replay, so does the value of an entity that is kept.
    fn prefab_defaults(&self, component: &ComponentType) -> Batch {
        let mut batch = Batch { objects: Vec::new(), values: component.access.empty() };
        let keeps_live = matches!(self.load.mode, Mode::Frame(_));
        for (object, it) in self.matching.present().filter(|(_, object)| object.slot.is_none()) {
            let entity = match it.live {
                Some(live) => self.load.world.entity(live).ok().filter(|_| keeps_live),
                None => self.staged.get(&object).and_then(|&part| self.stage.entity(part).ok()),
            };
            if let Some(value) = entity.and_then(|entity| component.access.capture(entity)) {
                batch.objects.push(object);
                batch.values.extend_from(&*value, 0..1);
            }
        }
        batch
    }

    /// The baseline's values, for the objects that `wanted` picks.
    fn placed(&self, component: usize, wanted: impl Fn(u32) -> bool, links: &mut Links<'_>) -> Batch {
        let column = &self.load.level.baseline.objects.columns[component];
        let objects = column.members.iter().map(|slot| self.matching.by_slot[slot as usize].filter(|&it| wanted(it)));
        let (rows, objects): (Vec<usize>, Vec<u32>) =
            objects.enumerate().filter_map(|(row, it)| Some((row, it?))).unzip();
        let mut values = column.values.empty();
        values.reserve(rows.len());
        for run in rows.chunk_by(|a, b| a + 1 == *b) {
            values.extend_from(&*column.values, run[0]..run[0] + run.len());
        }
        values.map_entities(&mut |row, target| {
            links.link(Source::Baseline, target, &|| {
                let (path, entity) = self.holder(objects[row]);
                (Subject::new(Role::Component, &self.load.registry.components()[component].name, path), entity)
            })
        });
        Batch { objects, values }
    }

    /// By resource: one row, or none if the resource is to stay as it is.
    pub fn resources(&self, links: &mut Links<'_>, report: &mut Report) -> Result<Vec<Box<dyn Column>>, Error> {
        let resources = self.load.registry.resources().iter().map(|resource| {
            let Some(codec) = &resource.storage.codec else { return Ok(resource.access.empty()) };
            let Some(column) = self.saved.get(Role::Resource, &resource.name) else {
                report.missing.push(Subject::new(Role::Resource, &resource.name, None));
                return Ok(resource.access.empty());
            };
            let base = &|_| {
                let mut live = resource.access.empty();
                resource.access.write(self.context, &mut *live);
                Some(live).filter(|live| live.len() == 1)
            };
            let rows = Rows { links, column, wanted: &|_, _| true, holder: &|_| (None, None), base };
            Ok(rows.decode(self.load, &**codec, self.context, report)?.values)
        });
        resources.collect()
    }
}

pub(super) fn add_identities(
    columns: &mut Columns,
    matching: &Matching<'_>,
    identities: Vec<Option<Identity>>,
    root: Option<Root>,
) {
    let objects = (0..).zip(&identities).filter(|(_, identity)| identity.is_some()).map(|(at, _)| at).collect();
    columns[IDENTITY].push(Batch { objects, values: column::Rows::boxed(identities.into_iter().flatten().collect()) });
    columns[ROOT]
        .push(Batch { objects: Vec::from_iter(matching.root), values: column::Rows::boxed(Vec::from_iter(root)) });
}
