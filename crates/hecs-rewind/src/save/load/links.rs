//! Maps the references in saved values and in the baseline to the handles that the objects will have.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use ahash::AHashMap;
use hecs::Entity;
use hecs_rewind_format::{Path, PathKey};

use super::Load;
use super::handles::Handles;
use super::identities::Identities;
use super::matching::Matching;
use crate::column::{bits, entity};
use crate::identity::{Identity, Root};
use crate::save::Unresolved;
use crate::snapshot::Survey;
use crate::snapshot::allocator::{self, ById, IdSet};
use crate::{Report, Subject};

/// Ids from here up are beyond any real world. With the last generation they make handles that are never live.
const FIRST_TOMBSTONE: u32 = 1 << 31;

/// Where a reference comes from, and so whose handles it uses.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Save,
    Baseline,
}

/// The value that holds a reference, and its entity.
pub(super) type Holder<'a> = &'a dyn Fn() -> (Subject, Option<Entity>);

#[derive(PartialEq, Eq, Hash)]
enum Target {
    Path(PathKey),
    Handle(Entity),
}

/// Handles that are the same after the load. Nearly every reference has one, and a bit for each stays in the cache
/// where a table of handles does not. So it knows only those of the first generation.
struct Unmoved(IdSet);

impl Unmoved {
    fn new(then_and_now: impl Iterator<Item = (u64, u64)>) -> Self {
        Self(
            then_and_now
                .filter(|&(then, now)| then == now && then >> 32 == 1)
                .map(|(then, _)| then)
                .collect(),
        )
    }

    #[inline]
    fn contains(&self, handle: Entity) -> bool {
        bits(handle) >> 32 == 1 && self.0.contains(bits(handle))
    }
}

pub(super) struct Links<'a> {
    load: Load<'a>,
    matching: &'a Matching<'a>,
    handles: &'a Handles,
    unmoved_saved: OnceCell<Unmoved>,
    unmoved_placed: OnceCell<Unmoved>,
    saved: OnceCell<ById>,
    outsiders: AHashMap<u64, &'a Path>,
    baseline: OnceCell<ById>,
    /// The entities outside, then the objects, then the freelist.
    future: OnceCell<ById>,
    outside_by_path: OnceCell<AHashMap<PathKey, Entity>>,
    tombstones: AHashMap<Target, Entity>,
    last_tombstone: u32,
    remembered: BTreeMap<Entity, Path>,
    unresolved: Vec<Unresolved>,
}

fn is_tombstone(handle: u64) -> bool {
    handle >> 32 == u64::from(u32::MAX) && handle as u32 >= FIRST_TOMBSTONE
}

impl<'a> Links<'a> {
    pub fn new(load: Load<'a>, matching: &'a Matching<'a>, handles: &'a Handles) -> Self {
        let outsiders = load.archive.index().outsiders.iter();
        let outsiders = outsiders.map(|it| {
            (
                it.handle.to_native(),
                matching.paths.shared(it.path.to_native()),
            )
        });
        let tombstones = outsiders
            .clone()
            .map(|(handle, _)| handle)
            .filter(|handle| is_tombstone(*handle));
        Self {
            load,
            matching,
            handles,
            unmoved_saved: OnceCell::new(),
            unmoved_placed: OnceCell::new(),
            saved: OnceCell::new(),
            last_tombstone: match load.mode.part() {
                Some(_) => Root::of(load.world).map_or(u32::MAX, |root| root.last_tombstone),
                None => tombstones
                    .map(|handle| handle as u32)
                    .fold(u32::MAX, u32::min),
            },
            outsiders: outsiders
                .filter_map(|(handle, path)| Some((handle, path?)))
                .collect(),
            baseline: OnceCell::new(),
            future: OnceCell::new(),
            outside_by_path: OnceCell::new(),
            tombstones: AHashMap::default(),
            remembered: BTreeMap::new(),
            unresolved: Vec::new(),
        }
    }

    #[inline]
    pub fn link(&mut self, source: Source, target: Entity, holder: Holder<'_>) -> Entity {
        if self.unmoved(source).contains(target) {
            target
        } else {
            self.look_up(source, target, holder)
        }
    }

    #[inline]
    fn unmoved(&self, source: Source) -> &Unmoved {
        let now = &self.handles.of;
        match source {
            Source::Save => self.unmoved_saved.get_or_init(|| {
                Unmoved::new(self.handles.saved.iter().copied().zip(now.iter().copied()))
            }),
            Source::Baseline => self.unmoved_placed.get_or_init(|| {
                let slots = self
                    .load
                    .level
                    .baseline
                    .objects
                    .handles
                    .iter()
                    .zip(&self.matching.by_slot);
                Unmoved::new(
                    slots.filter_map(|(&then, &object)| Some((then, now[object? as usize]))),
                )
            }),
        }
    }

    fn look_up(&mut self, source: Source, target: Entity, holder: Holder<'_>) -> Entity {
        let found = match source {
            _ if target == Entity::DANGLING => Ok(target),
            Source::Save => self.find_saved(target),
            Source::Baseline => self.find_placed(target),
        };
        found.unwrap_or_else(|path| {
            let dead = self.dead(target, path.as_ref());
            let (holder, entity) = holder();
            let unresolved = Unresolved {
                holder,
                entity,
                target: path,
            };
            if self.unresolved.last() != Some(&unresolved) {
                self.unresolved.push(unresolved);
            }
            dead
        })
    }

    fn object(&self, object: u32) -> Option<Entity> {
        Entity::from_bits(self.handles.of[object as usize])
    }

    fn slot(&self, slot: u32) -> Option<Entity> {
        self.object(self.matching.by_slot[slot as usize]?)
    }

    /// The live handle, or else the target's path.
    fn find_saved(&self, target: Entity) -> Result<Entity, Option<Path>> {
        if let Some(object) = self
            .saved
            .get_or_init(|| ById::new(&self.handles.saved))
            .get(bits(target))
        {
            return self
                .object(object)
                .ok_or_else(|| self.load.path(self.matching, object));
        }
        let path = *self.outsiders.get(&bits(target)).ok_or(None)?;
        let outside = self.outside_by_path.get_or_init(|| {
            let identities = self
                .matching
                .outside
                .iter()
                .map(|&handle| (handle, self.load.world.get::<&Identity>(entity(handle))));
            identities
                .filter_map(|(handle, identity)| Some((identity.ok()?.path.key(), entity(handle))))
                .collect()
        });
        let placed = self
            .load
            .level
            .baseline
            .slots
            .get(&path.key())
            .and_then(|&slot| self.slot(slot));
        placed
            .or(outside.get(&path.key()).copied())
            .ok_or_else(|| Some(path.clone()))
    }

    fn find_placed(&self, target: Entity) -> Result<Entity, Option<Path>> {
        let baseline = &self.load.level.baseline;
        let slot = self
            .baseline
            .get_or_init(|| ById::new(&baseline.objects.handles))
            .get(bits(target));
        let is_outside = |at| (at as usize) < self.matching.outside.len();
        let outside = || {
            self.future()
                .get(bits(target))
                .is_some_and(is_outside)
                .then_some(target)
        };
        let found = slot.and_then(|slot| self.slot(slot)).or_else(outside);
        found.ok_or_else(|| slot.map(|slot| baseline.identities()[slot as usize].path.clone()))
    }

    fn future(&self) -> &ById {
        self.future.get_or_init(|| {
            let objects = self.handles.of.iter().filter(|handle| **handle != 0);
            let all: Vec<u64> = self
                .matching
                .outside
                .iter()
                .chain(objects)
                .chain(&self.handles.free)
                .copied()
                .collect();
            ById::new(&all)
        })
    }

    /// A handle that will never be live. The old one serves if its id has moved on, which keeps an exact load exact.
    fn dead(&mut self, old: Entity, path: Option<&Path>) -> Entity {
        let has_moved_on = self
            .future()
            .generation(bits(old))
            .is_some_and(|now| u64::from(now) > bits(old) >> 32);
        // A part will share its world with others, whose dead handles it does not know.
        let is_free_to_use = self.load.mode.part().is_none()
            && self
                .remembered
                .get(&old)
                .is_none_or(|known| Some(known) == path);
        let target = path.map_or(Target::Handle(old), |path| Target::Path(path.key()));
        let dead = *self.tombstones.entry(target).or_insert_with(|| {
            if is_free_to_use && (has_moved_on || is_tombstone(bits(old))) {
                return old;
            }
            allocator::next_tombstone(&mut self.last_tombstone)
        });
        path.inspect(|&path| _ = self.remembered.insert(dead, path.clone()));
        dead
    }

    /// For references that the load does not replace: where each must point once its target has been removed.
    pub fn successors(
        &mut self,
        survey: &Survey,
        kept: &IdSet,
        identities: &Identities<'_>,
    ) -> AHashMap<Entity, Entity> {
        let Load {
            world, registry, ..
        } = self.load;
        let unsaved_components = registry.components()[crate::registry::FIRST_OF_GAME..]
            .iter()
            .map(|it| &it.storage);
        let mut storages =
            unsaved_components.chain(registry.resources().iter().map(|it| &it.storage));
        if self.matching.outside.is_empty() && storages.all(|storage| storage.codec.is_some()) {
            return AHashMap::default();
        }
        let outside: IdSet = self.matching.outside.iter().copied().collect();
        let loaded = self
            .matching
            .present()
            .filter(|(_, object)| object.live.is_none())
            .map(|(at, _)| at as usize);
        let loaded: AHashMap<Target, u64> = loaded
            .map(|at| match identities.get(at as u32) {
                Some(identity) => (Target::Path(identity.path.key()), self.handles.of[at]),
                None => (
                    Target::Handle(
                        self.handles
                            .saved
                            .get(at)
                            .map_or(Entity::DANGLING, |it| entity(*it)),
                    ),
                    self.handles.of[at],
                ),
            })
            .collect();
        let removed = survey
            .live()
            .filter(|&handle| !kept.contains(handle) && !outside.contains(handle));
        let successors = removed.map(entity).filter_map(|old| {
            let target = world
                .get::<&Identity>(old)
                .map_or(Target::Handle(old), |identity| {
                    Target::Path(identity.path.key())
                });
            let new = loaded
                .get(&target)
                .map_or_else(|| self.dead(old, None), |&new| entity(new));
            (new != old).then_some((old, new))
        });
        successors.collect()
    }

    /// Returns the paths behind the dead handles, and the id of the last that was made up.
    pub fn finish(self, report: &mut Report) -> (BTreeMap<Entity, Path>, u32) {
        report.unresolved = self.unresolved;
        (self.remembered, self.last_tombstone)
    }
}
