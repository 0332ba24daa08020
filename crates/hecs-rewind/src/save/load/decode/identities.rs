//! Rebuilds who each object is: its path, its prefab's instance and its counters. It also rebuilds the scene's root.

use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::Arc;

use ahash::AHashMap;
use hecs_rewind_format::Path;
use hecs_rewind_format::index::{Kind, Role, set_bit};

use super::Decoder;
use super::component_values::{ComponentValues, Store};
use super::rows::RowRequest;
use crate::column::{self, AnyColumn};
use crate::identity::{AsBuilt, Identity, Instance, Placement, Root, UnknownData, same_arc};
use crate::registry::IDENTITY;
use crate::save::columns::SavedColumn;
use crate::save::load::Mode;
use crate::save::load::bind::{Links, ReferenceSource, share_identity};
use crate::save::matching::ObjectMatch;
use crate::save::ranges::clear_ranges;
use crate::scene::Level;
use crate::{Error, Report, Rewind, Subject};

/// By object: its new record of what it was built with. It is empty if no object has marks of its own.
pub(super) type AsBuiltLists = Vec<Option<Arc<AsBuilt>>>;

/// A prefab's parameters as one row, after the number of their instance.
type Parameters = (u32, Box<dyn AnyColumn>);

/// The identity of each object. An anonymous or dropped one has none.
///
/// Most objects have the one that the level gave them, which is copied only if it must change.
pub(super) struct Identities<'a> {
    objects: &'a [ObjectMatch],
    /// The baseline's, by slot.
    placed: &'a [Identity],
    /// Those that are not just as the level made them.
    own: Vec<Identity>,
    /// By object: its position in `own`, counted from 1.
    positions: Vec<Option<NonZeroU32>>,
}

/// A copy of the baseline's identity for a slot. The baseline was made before its objects were marked as placed, so the
/// placement is set here.
fn placed(identity: &Identity, slot: usize) -> Identity {
    Identity {
        placement: Placement::Placed(slot as u32),
        ..identity.clone()
    }
}

/// Appends the identities of some slots to a table's column.
pub(in crate::save::load) fn copy_placed(
    copy: &mut column::Rows<Identity>,
    baseline: &[Identity],
    slots: Range<usize>,
) {
    for slot in slots {
        copy.extend(&[placed(&baseline[slot], slot)]);
    }
}

impl Identities<'_> {
    /// An object's identity. If that is still the baseline's, its placement is not set.
    #[inline]
    pub fn get(&self, object: u32) -> Option<&Identity> {
        match self.positions[object as usize] {
            Some(position) => Some(&self.own[position.get() as usize - 1]),
            None => Some(&self.placed[self.objects[object as usize].slot? as usize]),
        }
    }

    /// Like [`get`](Self::get), but the baseline's identity is copied first.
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
    /// Gives the identities their new records, and turns them into the values of the identity component.
    pub(super) fn identity_values(
        self,
        mut identities: Identities<'_>,
        as_built: AsBuiltLists,
    ) -> ComponentValues<'a> {
        let level = self.load.level;
        let matching = self.matching;
        for (object, as_built) in (0..).zip(as_built).filter(|(_, record)| record.is_some()) {
            identities.get_mut(object).expect("it has a path").as_built = as_built;
        }
        if let Mode::Frame(_) = self.load.mode {
            self.share_with_live(&mut identities);
        }
        let mut found = ComponentValues::default();
        // The changed identities come from their own list, and all others from the baseline.
        let mut is_own = vec![0; matching.objects.len().div_ceil(8)];
        let own = (0..)
            .zip(&identities.positions)
            .filter_map(|(object, position)| {
                let row = (*position)?.get() as usize - 1;
                set_bit(&mut is_own, object as usize);
                Some((object..object + 1, row))
            });
        found.add(Store::Owned(column::Rows::boxed(identities.own)), own);
        let spans = matching
            .spans
            .iter()
            .filter_map(|span| Some((&span.objects, span.slot? as usize)));
        let others = spans.flat_map(|(objects, slot)| {
            let first = objects.start as usize;
            let ranges = clear_ranges(&is_own, first..objects.end as usize);
            ranges.map(move |range| {
                (
                    range.start as u32..range.end as u32,
                    slot + (range.start - first),
                )
            })
        });
        found.add(
            Store::Level(&*level.baseline.objects.columns[IDENTITY].values),
            others,
        );
        found
    }

    /// Lets each changed identity share what it can with that of the entity which its object keeps.
    fn share_with_live(self, identities: &mut Identities<'_>) {
        for (position, live) in identities.positions.iter().zip(&self.binding.live) {
            if let Some(position) = position
                && let Some(entity) = live
                && let Ok(live) = self.load.world.get::<&Identity>(*entity)
            {
                share_identity(&mut identities.own[position.get() as usize - 1], &live);
            }
        }
    }

    /// The save's instances, by number. Only those are decoded that have an object which today's level does not build.
    pub(super) fn instances(
        self,
        links: &mut Links<'_>,
        report: &mut Report,
    ) -> Result<Vec<Option<Arc<Instance>>>, Error> {
        let registry = self.load.registry;
        let matching = self.matching;
        let index = self.load.archive.index();
        let mut needed = vec![false; index.instances.len()];
        for origin in index.origins.iter() {
            let object = matching.objects[origin.object.to_native() as usize];
            needed[origin.instance.to_native() as usize] |=
                object.slot.is_none() && !object.dropped;
        }
        let mut instances = vec![None; needed.len()];
        for column in self.load.saved.of(Role::Prefab) {
            let prefab = registry.find_prefab(&column.name);
            let parameters = match prefab {
                Some(prefab) => self.decode_parameters(column, prefab, &needed, links, report)?,
                None => self.carry_parameters(column, &needed, links)?,
            };
            for (at, parameters) in parameters {
                let path = self.instance_path(at);
                instances[at as usize] = Some(Arc::new(Instance {
                    prefab,
                    path,
                    parameters,
                }));
            }
        }
        Ok(instances)
    }

    /// Today's path of an instance's top object.
    fn instance_path(self, instance: u32) -> Path {
        let saved = &self.load.archive.index().instances[instance as usize];
        self.matching.paths.instance(saved.path.to_native())
    }

    /// Decodes the parameters of a registered prefab. `needed` is by instance.
    fn decode_parameters(
        self,
        column: &SavedColumn<'_>,
        prefab: usize,
        needed: &[bool],
        links: &mut Links<'_>,
        report: &mut Report,
    ) -> Result<Vec<Parameters>, Error> {
        let rows = (0..).zip(column.owners.iter());
        let wanted = rows.filter(|(_, instance)| needed[*instance as usize]);
        let request = RowRequest {
            links,
            column,
            wanted: wanted.map(|(row, _)| row).collect(),
            holder: &|instance| (Some(self.instance_path(instance)), None),
            base: &|_| None,
        };
        let codec = &*self.load.registry.prefabs()[prefab].codec;
        let batch = request.decode(self, codec, report)?;
        let instances = batch.objects.iter().enumerate();
        Ok(instances
            .map(|(row, &instance)| (instance, batch.values.slice(row..row + 1)))
            .collect())
    }

    /// Keeps the parameters of an unknown prefab as they are stored. `needed` is by instance.
    fn carry_parameters(
        self,
        column: &SavedColumn<'_>,
        needed: &[bool],
        links: &mut Links<'_>,
    ) -> Result<Vec<Parameters>, Error> {
        let holder = |instance: u32| {
            needed[instance as usize]
                .then(|| (column.subject(Some(self.instance_path(instance))), None))
        };
        let values = self.carry(column, links, holder)?.into_iter();
        Ok(values
            .map(|(instance, value)| (instance, column::Rows::boxed(vec![value])))
            .collect())
    }

    /// Gives each object its identity: the level's if it has a slot, and otherwise one that is made from the save.
    pub(super) fn identities(
        self,
        instances: &[Option<Arc<Instance>>],
        links: &mut Links<'_>,
    ) -> Identities<'a> {
        let archive = self.load.archive;
        let matching = self.matching;
        let index = archive.index();
        let objects = &matching.objects;
        let placed = self.load.level.baseline.identities();
        let mut identities = Identities {
            objects,
            placed,
            own: Vec::new(),
            positions: vec![None; objects.len()],
        };
        // Each of the level's instances is linked once, by its address, so that its objects go on sharing it.
        let mut relinked = AHashMap::default();
        for (at, object) in matching.remaining() {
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
            // A gained child belongs to the instance of its saved ancestor.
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
        // Counters are only ever raised, since today's level may have built more children than the save knows of.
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

    /// Brings the counters in line with the children that the objects have now.
    ///
    /// The saved counters know nothing of a child that has moved to its parent or is new. And one that a prefab has
    /// lost must count as new if a later patch brings it back.
    fn recount_children(self, identities: &mut Identities<'_>) {
        let paths: Vec<(u32, Path)> = identities
            .iter()
            .map(|(at, identity)| (at, identity.path.clone()))
            .collect();
        let by_path: AHashMap<&Path, u32> = paths.iter().map(|(at, path)| (path, *at)).collect();
        let parent_of = |path: &Path| by_path.get(path.parent()?).copied();

        let lost = self.matching.children.lost.iter();
        let lost = lost.filter(|&&at| self.matching.objects[at as usize].dropped);
        let mut lost: Vec<Path> = lost.map(|&at| self.matching.paths.object(at)).collect();
        // A counter is turned back only from just past a lost child, so the highest numbers go first.
        lost.sort_by_key(|path| std::cmp::Reverse(path.number()));
        for path in &lost {
            if let Some(parent) = parent_of(path).and_then(|parent| identities.get_mut(parent))
                && parent.counters.next(path.label()) == path.number().saturating_add(1)
            {
                parent.counters.set(path.label(), path.number());
            }
        }
        for (_, path) in &paths {
            if let Some(parent) = parent_of(path).and_then(|parent| identities.get_mut(parent)) {
                parent.counters.pass(path);
            }
        }
    }

    /// A copy of a placed object's instance with the references in its parameters linked. Nothing if that changes none.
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
        linked.map_entities(&mut |target| links.link(ReferenceSource::Baseline, target, &holder));
        (!same_arc(&linked.origin, &placed.origin)).then_some(linked.origin)?
    }

    /// The root that the world will have, but for what it remembers of dead references. Nothing if it will have none.
    pub(super) fn root(
        self,
        identities: &Identities<'_>,
        unknown_data: UnknownData,
    ) -> Option<Root> {
        let archive = self.load.archive;
        let level = self.load.level;
        let object = self.matching.root?;
        let mut counters = level.baseline.counters.clone();
        let saved = archive.index().counters.iter();
        for counter in saved.filter(|counter| counter.object == object) {
            counters.raise(
                archive.label(counter.label.to_native()),
                counter.next.to_native(),
            );
        }
        if self.matching.paths.have_moved() {
            // An object may have been moved to a top-level path that no counter has reached.
            for (_, identity) in identities.iter() {
                if identity.path.parent().is_none() {
                    counters.pass(&identity.path);
                }
            }
        }
        let level = Level {
            name: level.built().or(archive.metadata.level.as_ref()).cloned(),
            baseline: level.baseline.clone(),
            inherited: self.matching.inherited.clone(),
        };
        // Whatever a save does not hold, such as the token, is kept from the live root.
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
