//! Rebuilds who each object is, and runs the prefabs of those that are not alive.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;
use hecs::{Entity, EntityBuilder};
use hecs_rewind_format::Path;
use hecs_rewind_format::index::{Kind, Role};

use super::Load;
use super::links::{Links, Source};
use super::matching::Matching;
use super::values::Rows;
use crate::identity::{Counters, Identity, Instance, Placement, Root};
use crate::registry::Stage;
use crate::scene::Level;
use crate::snapshot::restore::Scope;
use crate::{Context, Error, Rewind, Subject};

impl Load<'_> {
    /// By object. An anonymous or dropped one has none.
    pub(super) fn identities(
        &self,
        matching: &Matching,
        links: &mut Links<'_>,
        context: &Context<'_>,
    ) -> Result<Vec<Option<Identity>>, Error> {
        let (index, baseline) = (self.archive.index(), &self.level.baseline);
        let instances = self.instances(matching, links, context)?;
        let mut relinked: AHashMap<*const Instance, Option<Arc<Instance>>> = AHashMap::default();
        let identities = (0..).zip(&matching.objects).map(|(at, object)| {
            if let Some(slot) = object.slot {
                let mut identity =
                    Identity { placement: Placement::Placed(slot), ..baseline.identities()[slot as usize].clone() };
                if let Some(origin) = identity.origin.clone() {
                    let holder = || {
                        (
                            Subject::new(
                                Role::Prefab,
                                &self.registry.prefabs()[origin.prefab].name,
                                Some(origin.path.clone()),
                            ),
                            None,
                        )
                    };
                    let linked = relinked.entry(Arc::as_ptr(&origin)).or_insert_with(|| {
                        identity.map_entities(&mut |target| links.link(Source::Baseline, target, &holder));
                        identity.origin.clone()
                    });
                    identity.origin = linked.clone();
                }
                return Some(identity);
            }
            let kind = index
                .kinds
                .get(at as usize)
                .filter(|kind| !object.dropped && (**kind == Kind::Placed || **kind == Kind::Spawned))?;
            let origin = index.instance_of(at).and_then(|instance| instances[instance].clone());
            let placement = if *kind == Kind::Placed { Placement::Inherited } else { Placement::Spawned };
            Some(Identity { placement, ..Identity::new(self.archive.path(&index.segments[at as usize]), origin) })
        });
        let mut identities: Vec<Option<Identity>> = identities.collect();
        for counter in index.counters.iter() {
            if let Some(identity) = &mut identities[counter.object.to_native() as usize] {
                identity.counters.raise(self.archive.label(counter.label.to_native()), counter.next.to_native());
            }
        }
        Ok(identities)
    }

    /// Decodes the parameters of each instance that has an object which today's level does not supply.
    fn instances(
        &self,
        matching: &Matching,
        links: &mut Links<'_>,
        context: &Context<'_>,
    ) -> Result<Vec<Option<Arc<Instance>>>, Error> {
        let index = self.archive.index();
        let mut needed = vec![false; index.instances.len()];
        for origin in index.origins.iter() {
            let object = matching.objects[origin.object.to_native() as usize];
            needed[origin.instance.to_native() as usize] |= object.slot.is_none() && !object.dropped;
        }
        let mut by_column: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (at, instance) in index.instances.iter().enumerate() {
            by_column.entry(instance.column.to_native() as usize).or_default().push(at);
        }
        let mut instances = vec![None; needed.len()];
        for (column, owners) in by_column {
            let column = self.archive.column(column);
            let Some(prefab) = self.registry.find_prefab(&column.entry.name) else { continue };
            let path = |row: usize| self.archive.shared_path(index.instances[owners[row]].path.to_native()).cloned();
            let wanted = (0..owners.len() as u32).filter(|&row| needed[owners[row as usize]]).collect();
            let owner = |row| (path(row), None);
            let mut rows = Rows::new(links, wanted, column, &owner, &|_| None);
            let values = rows.decode(&*self.registry.prefabs()[prefab].codec, context)?;
            for (at, row) in rows.built().enumerate() {
                let (path, parameters) = (path(row).expect("the archive was checked"), values.slice(at..at + 1));
                instances[owners[row]] = Some(Arc::new(Instance { prefab, path, parameters }));
            }
        }
        Ok(instances)
    }

    /// For each object that must be respawned, stages what its prefab and its level give it besides saved values.
    /// Returns the staged entities by object.
    pub(super) fn stage(
        &self,
        matching: &Matching,
        identities: &[Option<Identity>],
        stage: &mut Stage,
        links: &mut Links<'_>,
        context: &Context<'_>,
    ) -> Result<AHashMap<u32, Entity>, Error> {
        let components = self.registry.components().iter().enumerate();
        let from_level: Vec<_> =
            components.filter(|(at, it)| it.storage.keeps || !Scope::Load.manages(self.registry, *at)).collect();
        let (mut staged, mut builder) = (AHashMap::default(), EntityBuilder::new());
        for (at, object) in matching.present().filter(|(_, object)| object.live.is_none()) {
            let Some(identity) = &identities[at as usize] else { continue };
            let mut part = stage.take_part(self.registry, identity, context)?;
            for &(position, component) in &from_level {
                let column = &self.level.baseline.objects.columns[position];
                let Some(row) = object.slot.and_then(|slot| column.members.row_of(slot)) else { continue };
                let part = *part.get_or_insert_with(|| stage.world.spawn(()));
                if stage.world.entity(part).is_ok_and(|part| part.component_types().all(|id| id != component.live.0)) {
                    let holder = || (Subject::new(Role::Component, &component.name, Some(identity.path.clone())), None);
                    let mut value = column.values.slice(row..row + 1);
                    value.map_entities(&mut |_, target| links.link(Source::Baseline, target, &holder));
                    component.access.add(&mut builder, &*value, 0);
                    _ = stage.world.insert(part, builder.build());
                }
            }
            staged.extend(part.map(|part| (at, part)));
        }
        Ok(staged)
    }

    pub(super) fn root(&self, matching: &Matching, remembered: BTreeMap<Entity, Path>) -> Option<Root> {
        let (index, object) = (self.archive.index(), matching.root?);
        let mut counters: Counters = self.level.baseline.counters.clone();
        for counter in index.counters.iter().filter(|counter| counter.object == object) {
            counters.raise(self.archive.label(counter.label.to_native()), counter.next.to_native());
        }
        let level = Level { baseline: self.level.baseline.clone(), inherited: self.inherited(matching) };
        let root = Root::of(self.world).map_or_else(Root::new, |root| Root::clone(&root));
        Some(Root { counters, level: Some(Arc::new(level)), remembered: Some(Arc::new(remembered)), ..root })
    }

    fn inherited(&self, matching: &Matching) -> Vec<(Path, Vec<Arc<str>>)> {
        let index = self.archive.index();
        let objects = matching.present().filter(|(_, object)| object.slot.is_none()).map(|(at, _)| at);
        let placed = objects.filter(|&at| index.kinds.get(at as usize).is_some_and(|kind| *kind == Kind::Placed));
        let mut given: BTreeMap<u32, Vec<Arc<str>>> = placed.map(|at| (at, Vec::new())).collect();
        let columns = if given.is_empty() { &[] } else { &index.columns[..] };
        for column in columns {
            let name: Arc<str> = column.name.as_str().into();
            let kept = column.owners().enumerate().filter(|(row, _)| !column.is_added(*row)).map(|(_, object)| object);
            for object in kept.chain(column.removed.iter().map(|object| object.to_native())) {
                given.entry(object).and_modify(|names| names.push(name.clone()));
            }
        }
        let alive = given.into_iter().map(|(at, names)| (self.archive.path(&index.segments[at as usize]), names));
        alive.chain(matching.destroyed_elsewhere.iter().map(|path| (path.clone(), Vec::new()))).collect()
    }
}
