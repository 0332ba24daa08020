//! Rebuilds who each object is, and runs the prefabs of those that are not alive.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::Arc;

use ahash::AHashMap;
use hecs::{Entity, EntityBuilder};
use hecs_rewind_format::Path;
use hecs_rewind_format::index::{Kind, Role, bit, set_bit};

use super::columns::SavedColumns;
use super::links::{Links, Source};
use super::matching::{Matching, Object};
use super::pieces::{Pieces, Store};
use super::runs::clear_runs;
use super::values::Rows;
use super::{Load, Mode, shown};
use crate::column;
use crate::identity::{Identity, Instance, Leftovers, Placement, Root, same_arc};
use crate::registry::{IDENTITY, Stage};
use crate::scene::{Inherited, Level};
use crate::snapshot::restore::Scope;
use crate::{Context, Error, Report, Rewind, Subject};

/// Who each object is. An anonymous or dropped one is nobody.
pub(super) struct Identities<'a> {
    objects: &'a [Object],
    placed: &'a [Identity],
    /// Those that are not just as the level made them.
    own: Vec<Identity>,
    /// By object: its position in `own`, counted from 1.
    positions: Vec<Option<NonZeroU32>>,
}

/// The baseline was copied before its objects were marked as placed.
fn placed(identity: &Identity, slot: usize) -> Identity {
    Identity {
        placement: Placement::Placed(slot as u32),
        ..identity.clone()
    }
}

pub(super) fn copy_placed(
    copy: &mut column::Rows<Identity>,
    baseline: &[Identity],
    slots: Range<usize>,
) {
    slots.for_each(|slot| copy.extend(&[placed(&baseline[slot], slot)]));
}

impl Identities<'_> {
    /// Its placement is not to be relied on.
    #[inline]
    pub fn get(&self, object: u32) -> Option<&Identity> {
        match self.positions[object as usize] {
            Some(position) => Some(&self.own[position.get() as usize - 1]),
            None => Some(&self.placed[self.objects[object as usize].slot? as usize]),
        }
    }

    fn get_mut(&mut self, object: u32) -> Option<&mut Identity> {
        match self.positions[object as usize] {
            Some(position) => Some(&mut self.own[position.get() as usize - 1]),
            None => {
                let slot = self.objects[object as usize].slot? as usize;
                Some(self.insert(object, placed(&self.placed[slot], slot)))
            }
        }
    }

    fn insert(&mut self, object: u32, identity: Identity) -> &mut Identity {
        self.positions[object as usize] = NonZeroU32::new(self.own.len() as u32 + 1);
        self.own.push_mut(identity)
    }

    fn iter(&self) -> impl Iterator<Item = (u32, &Identity)> {
        (0..self.objects.len() as u32).filter_map(|object| Some((object, self.get(object)?)))
    }

    pub fn into_pieces<'l>(self, level: &'l Level, matching: &Matching<'_>) -> Pieces<'l> {
        let mut pieces = Pieces::default();
        let mut is_own = vec![0; self.objects.len().div_ceil(8)];
        let own = (0..).zip(&self.positions).filter_map(|(object, position)| {
            let row = (*position)?.get() as usize - 1;
            set_bit(&mut is_own, object as usize);
            Some((object..object + 1, row))
        });
        pieces.add(Store::Owned(column::Rows::boxed(self.own)), own);
        let spans = matching
            .spans
            .iter()
            .filter_map(|span| Some((&span.objects, span.slot? as usize)));
        let others = spans.flat_map(|(objects, slot)| {
            let first = objects.start as usize;
            let runs = clear_runs(&is_own, first..objects.end as usize);
            runs.map(move |run| (run.start as u32..run.end as u32, slot + (run.start - first)))
        });
        pieces.add(
            Store::Level(&*level.baseline.objects.columns[IDENTITY].values),
            others,
        );
        pieces
    }
}

impl<'a> Load<'a> {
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
            needed[origin.instance.to_native() as usize] |=
                object.slot.is_none() && !object.dropped;
        }
        let path = |instance: u32| {
            matching
                .paths
                .instance(index.instances[instance as usize].path.to_native())
        };
        let mut instances = vec![None; needed.len()];
        for column in saved.of(Role::Prefab) {
            let prefab = self.registry.find_prefab(&column.name);
            let parameters: Vec<_> = if let Some(prefab) = prefab {
                let wanted = (0..)
                    .zip(column.owners.iter())
                    .filter(|(_, at)| needed[*at as usize]);
                let (wanted, holder) = (wanted.map(|(row, _)| row).collect(), &|at| {
                    (Some(path(at)), None)
                });
                let rows = Rows {
                    links,
                    column,
                    wanted,
                    holder,
                    base: &|_| None,
                };
                let batch = rows.decode(
                    *self,
                    &*self.registry.prefabs()[prefab].codec,
                    context,
                    report,
                )?;
                batch
                    .objects
                    .iter()
                    .enumerate()
                    .map(|(row, &at)| (at, batch.values.slice(row..row + 1)))
                    .collect()
            } else {
                let values = self.carry(column, links, |at| {
                    needed[at as usize].then(|| (column.subject(Some(path(at))), None))
                })?;
                values
                    .into_iter()
                    .map(|(at, value)| (at, column::Rows::boxed(vec![value])))
                    .collect()
            };
            for (at, parameters) in parameters {
                instances[at as usize] = Some(Arc::new(Instance {
                    prefab,
                    path: path(at),
                    parameters,
                }));
            }
        }
        Ok(instances)
    }

    pub(super) fn identities(
        &self,
        matching: &'a Matching<'_>,
        instances: &[Option<Arc<Instance>>],
        links: &mut Links<'_>,
    ) -> Identities<'a> {
        let (index, objects, placed) = (
            self.archive.index(),
            &matching.objects,
            self.level.baseline.identities(),
        );
        let mut identities = Identities {
            objects,
            placed,
            own: Vec::new(),
            positions: vec![None; objects.len()],
        };
        let mut relinked = AHashMap::default();
        for (at, object) in matching.present() {
            let placement = match (object.slot, object.kind) {
                (Some(slot), _) => {
                    let placed = &placed[slot as usize];
                    let origin = placed.origin.as_ref().and_then(|origin| {
                        let key = Arc::as_ptr(origin).addr();
                        relinked
                            .entry(key)
                            .or_insert_with(|| self.relink(placed, origin, links))
                            .clone()
                    });
                    if let Some(origin) = origin {
                        identities.get_mut(at).expect("it has a slot").origin = Some(origin);
                    }
                    continue;
                }
                (None, Kind::Placed) => Placement::Inherited,
                (None, Kind::Spawned) => Placement::Spawned,
                _ => continue,
            };
            let origin = index
                .instance_of(at)
                .and_then(|instance| instances[instance].clone());
            identities.insert(
                at,
                Identity {
                    placement,
                    ..Identity::new(matching.paths.object(at), origin)
                },
            );
        }
        for counter in index.counters.iter() {
            if let Some(identity) = identities.get_mut(counter.object.to_native()) {
                identity.counters.raise(
                    self.archive.label(counter.label.to_native()),
                    counter.next.to_native(),
                );
            }
        }
        // A path that has moved is not covered by the counters of its new parent.
        if matching.paths.have_moved() {
            let paths: Vec<(u32, Path)> = identities
                .iter()
                .map(|(at, it)| (at, it.path.clone()))
                .collect();
            let by_path: AHashMap<&Path, u32> =
                paths.iter().map(|(at, path)| (path, *at)).collect();
            for (_, path) in &paths {
                if let Some(parent) = path
                    .parent()
                    .and_then(|parent| identities.get_mut(*by_path.get(parent)?))
                {
                    parent.counters.pass(path);
                }
            }
        }
        if let Mode::Frame(_) = self.mode {
            for (position, object) in identities.positions.iter().zip(objects) {
                let live = position
                    .and(object.live)
                    .and_then(|live| self.world.get::<&Identity>(live).ok());
                if let Some((position, live)) = position.zip(live) {
                    shown::share_identity(&mut identities.own[position.get() as usize - 1], &live);
                }
            }
        }
        identities
    }

    /// A placed object's instance with its references linked, if that changes any.
    fn relink(
        &self,
        placed: &Identity,
        origin: &Instance,
        links: &mut Links<'_>,
    ) -> Option<Arc<Instance>> {
        let holder = || {
            (
                Subject::new(
                    Role::Prefab,
                    origin.name(self.registry),
                    Some(origin.path.clone()),
                ),
                None,
            )
        };
        let mut linked = placed.clone();
        linked.map_entities(&mut |target| links.link(Source::Baseline, target, &holder));
        (!same_arc(&linked.origin, &placed.origin)).then_some(linked.origin)?
    }

    /// For each object that must be respawned, stages what its prefab and its level give it besides saved values.
    /// Returns the staged entities by object.
    pub(super) fn stage(
        &self,
        matching: &Matching<'_>,
        identities: &Identities<'_>,
        stage: &mut Stage,
        links: &mut Links<'_>,
        context: &Context<'_>,
    ) -> Result<AHashMap<u32, Entity>, Error> {
        let components = self.registry.components().iter().enumerate();
        let from_level: Vec<_> = components
            .filter(|(at, it)| it.storage.keeps || !Scope::Load.manages(self.registry, *at))
            .collect();
        let (mut staged, mut builder) = (AHashMap::default(), EntityBuilder::new());
        for (at, object) in matching
            .present()
            .filter(|(_, object)| object.live.is_none())
        {
            let Some(identity) = identities.get(at) else {
                continue;
            };
            let runs_prefabs = self.mode.part().is_none_or(|part| part.runs_prefabs);
            let mut part = if runs_prefabs {
                stage.take_part(self.registry, identity, context)?
            } else {
                None
            };
            for &(position, component) in &from_level {
                let column = &self.level.baseline.objects.columns[position];
                let Some(row) = object.slot.and_then(|slot| column.members.row_of(slot)) else {
                    continue;
                };
                let part = *part.get_or_insert_with(|| stage.world.spawn(()));
                if stage
                    .world
                    .entity(part)
                    .is_ok_and(|part| part.component_types().all(|id| id != component.live.0))
                {
                    let holder = || {
                        (
                            Subject::new(
                                Role::Component,
                                &component.name,
                                Some(identity.path.clone()),
                            ),
                            None,
                        )
                    };
                    let mut value = column.values.slice(row..row + 1);
                    value.map_entities(&mut |_, target| {
                        links.link(Source::Baseline, target, &holder)
                    });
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
        identities: &Identities<'_>,
        leftovers: Leftovers,
        (remembered, last_tombstone): (BTreeMap<Entity, Path>, u32),
    ) -> Option<Root> {
        let (index, object) = (self.archive.index(), matching.root?);
        let mut counters = self.level.baseline.counters.clone();
        for counter in index
            .counters
            .iter()
            .filter(|counter| counter.object == object)
        {
            counters.raise(
                self.archive.label(counter.label.to_native()),
                counter.next.to_native(),
            );
        }
        if matching.paths.have_moved() {
            identities
                .iter()
                .map(|(_, it)| it)
                .filter(|it| it.path.parent().is_none())
                .for_each(|it| counters.pass(&it.path));
        }
        let name = self
            .level
            .built()
            .or(self.archive.metadata.level.as_ref())
            .cloned();
        let level = Level {
            name,
            baseline: self.level.baseline.clone(),
            inherited: inherited(saved, matching),
        };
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
    let mut inherited: Vec<Inherited> = matching
        .inherited
        .iter()
        .map(|(_, it)| it.clone())
        .collect();
    let positions: AHashMap<u32, usize> = matching
        .inherited
        .iter()
        .enumerate()
        .filter_map(|(at, it)| Some((it.0?, at)))
        .collect();
    for column in saved.of(Role::Component).filter(|_| !positions.is_empty()) {
        let name: Arc<str> = column.name.as_str().into();
        let kept = column
            .owners
            .iter()
            .enumerate()
            .filter(|(row, _)| !bit(&column.added, *row))
            .map(|(_, object)| object);
        for &at in kept
            .chain(column.removed.iter().copied())
            .filter_map(|object| positions.get(&object))
        {
            inherited[at].given.push(name.clone());
        }
    }
    inherited
}
