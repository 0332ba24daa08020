//! Rebuilds who each object is, and runs the prefabs of those that are not alive.

use std::collections::BTreeMap;
use std::sync::Arc;

use ahash::AHashMap;
use hecs::{Entity, EntityBuilder};
use hecs_rewind_format::Path;
use hecs_rewind_format::index::{Kind, Role, bit};

use super::columns::SavedColumns;
use super::links::{Links, Source};
use super::matching::Matching;
use super::values::Rows;
use super::{Load, Mode, shown};
use crate::column;
use crate::identity::{Identity, Instance, Leftovers, Placement, Root};
use crate::registry::Stage;
use crate::scene::{Inherited, Level};
use crate::snapshot::restore::Scope;
use crate::{Context, Error, Report, Rewind, Subject};

impl Load<'_> {
    /// Decodes the parameters of each instance that has an object which today's level does not supply.
    pub(super) fn instances(
        &self,
        saved: &SavedColumns<'_>,
        matching: &Matching<'_>,
        links: &mut Links<'_>,
        context: &Context<'_>,
        report: &mut Report,
    ) -> Result<Vec<Option<Arc<Instance>>>, Error> {
        let index = self.archive.index();
        let mut needed = vec![false; index.instances.len()];
        for origin in index.origins.iter() {
            let object = matching.objects[origin.object.to_native() as usize];
            needed[origin.instance.to_native() as usize] |= object.slot.is_none() && !object.dropped;
        }
        let path = |instance: u32| matching.paths.instance(index.instances[instance as usize].path.to_native());
        let mut instances = vec![None; needed.len()];
        for column in saved.of(Role::Prefab) {
            let prefab = self.registry.find_prefab(&column.name);
            let parameters: Vec<_> = if let Some(prefab) = prefab {
                let (wanted, holder) = (&|_, at: u32| needed[at as usize], &|at| (Some(path(at)), None));
                let rows = Rows { links, column, wanted, holder, base: &|_| None };
                let batch = rows.decode(*self, &*self.registry.prefabs()[prefab].codec, context, report)?;
                batch.objects.iter().enumerate().map(|(row, &at)| (at, batch.values.slice(row..row + 1))).collect()
            } else {
                let values = self
                    .carry(column, links, |at| needed[at as usize].then(|| (column.subject(Some(path(at))), None)))?;
                values.into_iter().map(|(at, value)| (at, column::Rows::boxed(vec![value]))).collect()
            };
            for (at, parameters) in parameters {
                instances[at as usize] = Some(Arc::new(Instance { prefab, path: path(at), parameters }));
            }
        }
        Ok(instances)
    }

    /// By object. An anonymous or dropped one has none.
    pub(super) fn identities(
        &self,
        matching: &Matching<'_>,
        instances: &[Option<Arc<Instance>>],
        links: &mut Links<'_>,
    ) -> Vec<Option<Identity>> {
        let index = self.archive.index();
        let mut relinked = AHashMap::default();
        let identities = (0..).zip(&matching.objects).map(|(at, object)| {
            let placement = match (object.slot, object.kind) {
                (Some(slot), _) => return Some(self.placed_identity(slot, links, &mut relinked)),
                (None, Kind::Placed) if !object.dropped => Placement::Inherited,
                (None, Kind::Spawned) if !object.dropped => Placement::Spawned,
                _ => return None,
            };
            let origin = index.instance_of(at).and_then(|instance| instances[instance].clone());
            Some(Identity { placement, ..Identity::new(matching.paths.object(at), origin) })
        });
        let mut identities: Vec<Option<Identity>> = identities.collect();
        for counter in index.counters.iter() {
            if let Some(identity) = &mut identities[counter.object.to_native() as usize] {
                identity.counters.raise(self.archive.label(counter.label.to_native()), counter.next.to_native());
            }
        }
        // A path that has moved is not covered by the counters of its new parent.
        if matching.paths.have_moved() {
            let paths: Vec<(usize, Path)> =
                identities.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref()?.path.clone()))).collect();
            let by_path: AHashMap<&Path, usize> = paths.iter().map(|(at, path)| (path, *at)).collect();
            for (_, path) in &paths {
                if let Some(Some(parent)) =
                    path.parent().and_then(|parent| by_path.get(parent)).map(|&at| &mut identities[at])
                {
                    parent.counters.pass(path);
                }
            }
        }
        if let Mode::Frame(_) = self.mode {
            for (identity, object) in identities.iter_mut().zip(&matching.objects) {
                let live = object.live.and_then(|live| self.world.get::<&Identity>(live).ok());
                if let Some((identity, live)) = identity.as_mut().zip(live) {
                    shown::share_identity(identity, &live);
                }
            }
        }
        identities
    }

    /// `relinked` lets the objects of one instance go on sharing it.
    fn placed_identity(
        &self,
        slot: u32,
        links: &mut Links<'_>,
        relinked: &mut AHashMap<usize, Option<Arc<Instance>>>,
    ) -> Identity {
        let placed = &self.level.baseline.identities()[slot as usize];
        let mut identity = Identity { placement: Placement::Placed(slot), ..placed.clone() };
        if let Some(origin) = &placed.origin {
            let holder = || (Subject::new(Role::Prefab, origin.name(self.registry), Some(origin.path.clone())), None);
            let linked = relinked.entry(Arc::as_ptr(origin).addr()).or_insert_with(|| {
                identity.map_entities(&mut |target| links.link(Source::Baseline, target, &holder));
                identity.origin.clone()
            });
            identity.origin = linked.clone();
        }
        identity
    }

    /// For each object that must be respawned, stages what its prefab and its level give it besides saved values.
    /// Returns the staged entities by object.
    pub(super) fn stage(
        &self,
        matching: &Matching<'_>,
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
            let runs_prefabs = self.mode.part().is_none_or(|part| part.runs_prefabs);
            let mut part = if runs_prefabs { stage.take_part(self.registry, identity, context)? } else { None };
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

    pub(super) fn root(
        &self,
        saved: &SavedColumns<'_>,
        matching: &Matching<'_>,
        identities: &[Option<Identity>],
        leftovers: Leftovers,
        (remembered, last_tombstone): (BTreeMap<Entity, Path>, u32),
    ) -> Option<Root> {
        let (index, object) = (self.archive.index(), matching.root?);
        let mut counters = self.level.baseline.counters.clone();
        for counter in index.counters.iter().filter(|counter| counter.object == object) {
            counters.raise(self.archive.label(counter.label.to_native()), counter.next.to_native());
        }
        if matching.paths.have_moved() {
            identities.iter().flatten().filter(|it| it.path.parent().is_none()).for_each(|it| counters.pass(&it.path));
        }
        let level = Level { baseline: self.level.baseline.clone(), inherited: inherited(saved, matching) };
        let live = Root::of(self.world);
        let mut root = Root {
            counters,
            level: Some(Arc::new(level)),
            remembered: Some(Arc::new(remembered)),
            last_tombstone,
            era: None,
            party: None,
            leftovers,
            ..live.as_deref().map_or_else(Root::new, Root::clone)
        };
        if let (Mode::Frame(_), Some(live)) = (self.mode, live) {
            shown::share_root(&mut root, &live);
        }
        Some(root)
    }
}

fn inherited(saved: &SavedColumns<'_>, matching: &Matching<'_>) -> Vec<Inherited> {
    let mut inherited: Vec<Inherited> = matching.inherited.iter().map(|(_, it)| it.clone()).collect();
    let positions: AHashMap<u32, usize> =
        matching.inherited.iter().enumerate().filter_map(|(at, it)| Some((it.0?, at))).collect();
    for column in saved.of(Role::Component).filter(|_| !positions.is_empty()) {
        let name: Arc<str> = column.name.as_str().into();
        let kept =
            column.owners.iter().enumerate().filter(|(row, _)| !bit(&column.added, *row)).map(|(_, object)| object);
        for &at in kept.chain(&column.removed).filter_map(|object| positions.get(object)) {
            inherited[at].given.push(name.clone());
        }
    }
    inherited
}
