//! Finds the value of each component of each object: the save's, or the level's where the player left it alone.

use ahash::AHashMap;
use hecs::{Entity, World};
use hecs_rewind_format::Path;
use hecs_rewind_format::index::Role;

use super::Load;
use super::handles::Handles;
use super::links::{Links, Source};
use super::matching::Matching;
use crate::column::{self, Column};
use crate::identity::{Identity, Root};
use crate::registry::{Codec, IDENTITY, Loading, ROOT};
use crate::{Context, Error, Lost, Report, Subject};

/// Values of one component, and the object of each.
pub(super) struct Batch {
    pub objects: Vec<u32>,
    pub values: Box<dyn Column>,
}

/// By component. An object is in at most one batch of a component.
pub(super) type Columns = Vec<Vec<Batch>>;

type Owner<'a> = &'a dyn Fn(usize) -> (Option<Path>, Option<Entity>);
type Base<'a> = &'a dyn Fn(usize) -> Option<Box<dyn Column>>;

/// The decoding of one saved column.
pub(super) struct Rows<'a, 'links> {
    links: &'a mut Links<'links>,
    wanted: Vec<u32>,
    column: hecs_rewind_format::Column<'a>,
    owner: Owner<'a>,
    base: Base<'a>,
    lost: Vec<u32>,
}

impl<'a, 'links> Rows<'a, 'links> {
    pub fn new(
        links: &'a mut Links<'links>,
        wanted: Vec<u32>,
        column: hecs_rewind_format::Column<'a>,
        owner: Owner<'a>,
        base: Base<'a>,
    ) -> Self {
        Self { links, wanted, column, owner, base, lost: Vec::new() }
    }

    pub fn decode(&mut self, codec: &dyn Codec, context: &Context<'_>) -> Result<Box<dyn Column>, Error> {
        codec.decode(self.column, self, context).map_err(|(row, cause)| Error::Decode {
            subject: subject(self.column, row.and_then(|row| (self.owner)(row).0)),
            cause,
        })
    }

    /// The rows that were decoded.
    pub fn built(&self) -> impl Iterator<Item = usize> {
        self.wanted.iter().filter(|row| self.lost.binary_search(row).is_err()).map(|&row| row as usize)
    }
}

fn subject(column: hecs_rewind_format::Column<'_>, path: Option<Path>) -> Subject {
    Subject::new(column.entry.role.to_native(), &column.entry.name, path)
}

impl Loading for Rows<'_, '_> {
    fn wanted(&self) -> Vec<u32> {
        self.wanted.clone()
    }

    fn base(&mut self, row: usize) -> Option<Box<dyn Column>> {
        (self.base)(row)
    }

    fn link(&mut self, row: usize, saved: Entity) -> Entity {
        self.links.link(Source::Save, saved, &|| {
            let (path, entity) = (self.owner)(row);
            (subject(self.column, path), entity)
        })
    }

    fn lose(&mut self, row: usize) {
        self.lost.push(row as u32);
    }
}

pub(super) struct Sources<'a, 'loans> {
    pub context: &'a Context<'loans>,
    pub load: Load<'a>,
    pub matching: &'a Matching,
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
            let mut batches = Vec::new();
            if let Some(column) = self.load.archive.find_column(Role::Component, &component.name) {
                let column = self.load.archive.column(column);
                let batch = self.saved(at, &**codec, column, links, report)?;
                let removed = column.entry.removed.iter().map(|object| object.to_native());
                batch.objects.iter().copied().chain(removed).for_each(|object| decided[object as usize] = at);
                batches.push(batch);
            }
            batches.push(self.placed(at, |object| decided[object as usize] != at, links));
            Ok(batches)
        });
        columns.collect()
    }

    fn owner(&self, object: u32) -> (Option<Path>, Option<Entity>) {
        (self.load.path(self.matching, object), Entity::from_bits(self.handles.of[object as usize]))
    }

    fn saved(
        &self,
        component: usize,
        codec: &dyn Codec,
        column: hecs_rewind_format::Column<'_>,
        links: &mut Links<'_>,
        report: &mut Report,
    ) -> Result<Batch, Error> {
        let component = &self.load.registry.components()[component];
        let owners: Vec<u32> = column.entry.owners().collect();
        let wanted = (0..).zip(&owners).filter(|&(row, &object)| {
            let object = self.matching.objects[object as usize];
            !(object.dropped || object.slot.is_some() && column.entry.is_untouched(row as usize))
        });
        let base = |row: usize| {
            let entity = match self.matching.objects[owners[row] as usize].live {
                Some(live) => self.load.world.entity(live),
                None => self.stage.entity(*self.staged.get(&owners[row])?),
            };
            component.access.capture(entity.ok()?)
        };
        let owner = |row: usize| self.owner(owners[row]);
        let mut rows = Rows::new(links, wanted.map(|(row, _)| row).collect(), column, &owner, &base);
        let values = rows.decode(codec, self.context)?;
        for (path, entity) in rows.lost.iter().map(|&row| owner(row as usize)) {
            let components = vec![component.name.clone()];
            report.lost.extend(entity.map(|entity| Lost { entity, path, components, undeclared: 0 }));
        }
        Ok(Batch { objects: rows.built().map(|row| owners[row]).collect(), values })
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
                let (path, entity) = self.owner(objects[row]);
                (Subject::new(Role::Component, &self.load.registry.components()[component].name, path), entity)
            })
        });
        Batch { objects, values }
    }

    /// By resource: one row, or none if the resource is to stay as it is.
    pub fn resources(&self, links: &mut Links<'_>, report: &mut Report) -> Result<Vec<Box<dyn Column>>, Error> {
        let (Load { registry, archive, .. }, context) = (self.load, self.context);
        let resources = registry.resources().iter().map(|resource| {
            let Some(codec) = &resource.storage.codec else { return Ok(resource.access.empty()) };
            let Some(column) = archive.find_column(Role::Resource, &resource.name) else {
                report.missing.push(Subject::new(Role::Resource, &resource.name, None));
                return Ok(resource.access.empty());
            };
            let base = |_| {
                let mut live = resource.access.empty();
                resource.access.write(context, &mut *live);
                Some(live).filter(|live| live.len() == 1)
            };
            Rows::new(links, vec![0], archive.column(column), &|_| (None, None), &base).decode(&**codec, context)
        });
        resources.collect()
    }
}

pub(super) fn add_identities(
    columns: &mut Columns,
    matching: &Matching,
    identities: Vec<Option<Identity>>,
    root: Option<Root>,
) {
    let objects = (0..).zip(&identities).filter(|(_, identity)| identity.is_some()).map(|(at, _)| at).collect();
    columns[IDENTITY].push(Batch { objects, values: column::Rows::boxed(identities.into_iter().flatten().collect()) });
    columns[ROOT]
        .push(Batch { objects: Vec::from_iter(matching.root), values: column::Rows::boxed(Vec::from_iter(root)) });
}

impl Load<'_> {
    /// The save's columns that hold something and that nothing is registered for.
    pub(super) fn unknown(&self) -> Vec<Subject> {
        let registry = self.registry;
        let columns = self.archive.index().columns.iter().filter(|column| column.rows != 0);
        let unknown = columns.filter(|column| match column.role.to_native() {
            Role::Component => {
                !registry.components().iter().any(|it| it.name == column.name && it.storage.codec.is_some())
            }
            Role::Resource => {
                !registry.resources().iter().any(|it| it.name == column.name && it.storage.codec.is_some())
            }
            Role::Prefab => registry.find_prefab(&column.name).is_none(),
        });
        unknown.map(|column| Subject::new(column.role.to_native(), &column.name, None)).collect()
    }
}
