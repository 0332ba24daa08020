//! Rebuilds who each object is.

use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::Arc;

use ahash::AHashMap;
use hecs_rewind_format::Path;
use hecs_rewind_format::index::{Kind, Role, set_bit};

use super::Decoder;
use super::follow::AsBuiltLists;
use super::pieces::{Pieces, Store};
use super::rows::Rows;
use crate::column;
use crate::identity::{Identity, Instance, Placement, Root, UnknownData, same_arc};
use crate::registry::IDENTITY;
use crate::save::load::Mode;
use crate::save::load::bind::{Links, Source, share_identity};
use crate::save::matching::Object;
use crate::save::runs::clear_runs;
use crate::scene::Level;
use crate::{Error, Report, Rewind, Subject};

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

pub(in crate::save::load) fn copy_placed(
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
}

impl<'a> Decoder<'a, '_> {
    pub(super) fn identity_pieces(
        self,
        mut identities: Identities<'_>,
        as_built: AsBuiltLists,
    ) -> Pieces<'a> {
        let (level, matching) = (self.load.level, self.matching);
        for (object, as_built) in (0..).zip(as_built).filter(|(_, it)| it.is_some()) {
            identities.get_mut(object).expect("it has a path").as_built = as_built;
        }
        if let Mode::Frame(_) = self.load.mode {
            for (position, live) in identities.positions.iter().zip(&self.binding.live) {
                let live = position
                    .and(*live)
                    .and_then(|it| self.load.world.get::<&Identity>(it).ok());
                if let Some((position, live)) = position.zip(live) {
                    share_identity(&mut identities.own[position.get() as usize - 1], &live);
                }
            }
        }
        let mut pieces = Pieces::default();
        let mut is_own = vec![0; matching.objects.len().div_ceil(8)];
        let own = (0..)
            .zip(&identities.positions)
            .filter_map(|(object, position)| {
                let row = (*position)?.get() as usize - 1;
                set_bit(&mut is_own, object as usize);
                Some((object..object + 1, row))
            });
        pieces.add(Store::Owned(column::Rows::boxed(identities.own)), own);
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

    /// Decodes the parameters of each instance that has an object which today's level does not supply.
    pub(super) fn instances(
        self,
        links: &mut Links<'_>,
        report: &mut Report,
    ) -> Result<Vec<Option<Arc<Instance>>>, Error> {
        let (registry, matching, index) =
            (self.load.registry, self.matching, self.load.archive.index());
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
        for column in self.load.saved.of(Role::Prefab) {
            let prefab = registry.find_prefab(&column.name);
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
                let batch = rows.decode(self, &*registry.prefabs()[prefab].codec, report)?;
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
        self,
        instances: &[Option<Arc<Instance>>],
        links: &mut Links<'_>,
    ) -> Identities<'a> {
        let (archive, matching) = (self.load.archive, self.matching);
        let (index, objects) = (archive.index(), &matching.objects);
        let placed = self.load.level.baseline.identities();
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
                .instance_of(matching.in_save(at))
                .and_then(|instance| instances[instance].clone());
            identities.insert(
                at,
                Identity {
                    placement,
                    ..Identity::new(matching.path(at).expect("it is no root"), origin)
                },
            );
        }
        for counter in index.counters.iter() {
            if let Some(identity) = identities.get_mut(counter.object.to_native()) {
                identity.counters.raise(
                    archive.label(counter.label.to_native()),
                    counter.next.to_native(),
                );
            }
        }
        let children = matching.children;
        if matching.paths.have_moved() || !children.gained.is_empty() || !children.lost.is_empty() {
            self.recount_children(&mut identities);
        }
        identities
    }

    /// The saved counters know nothing of a child that has moved to its parent or is new. And one that a prefab has lost
    /// must count as new if a later patch brings it back.
    fn recount_children(self, identities: &mut Identities<'_>) {
        let paths: Vec<(u32, Path)> = identities
            .iter()
            .map(|(at, it)| (at, it.path.clone()))
            .collect();
        let by_path: AHashMap<&Path, u32> = paths.iter().map(|(at, path)| (path, *at)).collect();
        let parent_of = |path: &Path| by_path.get(path.parent()?).copied();

        let lost = self.matching.children.lost.iter();
        let lost = lost.filter(|&&at| self.matching.objects[at as usize].dropped);
        let mut lost: Vec<Path> = lost.map(|&at| self.matching.paths.object(at)).collect();
        lost.sort_by_key(|path| std::cmp::Reverse(path.number()));
        for path in &lost {
            if let Some(parent) = parent_of(path).and_then(|it| identities.get_mut(it))
                && parent.counters.next(path.label()) == path.number().saturating_add(1)
            {
                parent.counters.set(path.label(), path.number());
            }
        }
        for (_, path) in &paths {
            if let Some(parent) = parent_of(path).and_then(|it| identities.get_mut(it)) {
                parent.counters.pass(path);
            }
        }
    }

    /// A placed object's instance with its references linked, if that changes any.
    fn relink(
        self,
        placed: &Identity,
        origin: &Instance,
        links: &mut Links<'_>,
    ) -> Option<Arc<Instance>> {
        let holder = || {
            (
                Subject::new(
                    Role::Prefab,
                    origin.name(self.load.registry),
                    Some(origin.path.clone()),
                ),
                None,
            )
        };
        let mut linked = placed.clone();
        linked.map_entities(&mut |target| links.link(Source::Baseline, target, &holder));
        (!same_arc(&linked.origin, &placed.origin)).then_some(linked.origin)?
    }

    /// The root, but for what it remembers of dead references.
    pub(super) fn root(
        self,
        identities: &Identities<'_>,
        unknown_data: UnknownData,
    ) -> Option<Root> {
        let (archive, level, object) = (self.load.archive, self.load.level, self.matching.root?);
        let mut counters = level.baseline.counters.clone();
        let saved = archive.index().counters.iter();
        for counter in saved.filter(|counter| counter.object == object) {
            counters.raise(
                archive.label(counter.label.to_native()),
                counter.next.to_native(),
            );
        }
        if self.matching.paths.have_moved() {
            let paths = identities.iter().map(|(_, it)| &it.path);
            paths
                .filter(|it| it.parent().is_none())
                .for_each(|it| counters.pass(it));
        }
        let level = Level {
            name: level.built().or(archive.metadata.level.as_ref()).cloned(),
            baseline: level.baseline.clone(),
            inherited: self.matching.inherited.clone(),
        };
        Some(Root {
            counters,
            level: Some(Arc::new(level)),
            era: None,
            observer: None,
            unknown_data,
            ..Root::of(self.load.world)
                .as_deref()
                .map_or_else(Root::new, Root::clone)
        })
    }
}
