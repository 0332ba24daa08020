//! Maps the references in saved values and in the baseline to the handles that the objects will have.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use ahash::AHashMap;
use hecs::Entity;
use hecs_rewind_format::{Path, PathKey};

use super::Binding;
use crate::Subject;
use crate::allocator::{self, ById, IdSet, generation, is_tombstone};
use crate::column::{bits, entity};
use crate::identity::Identity;
use crate::save::Unresolved;
use crate::save::load::{Load, Mode};
use crate::save::matching::Matching;

/// Where a reference comes from, and so whose handles it uses.
#[derive(Clone, Copy)]
pub(in crate::save::load) enum Source {
    Save,
    Baseline,
}

/// The value that holds a reference, and its entity.
pub(in crate::save::load) type Holder<'a> = &'a dyn Fn() -> (Subject, Option<Entity>);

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
                .filter(|&(then, now)| then == now && generation(then) == 1)
                .map(|(then, _)| then)
                .collect(),
        )
    }

    #[inline]
    fn contains(&self, handle: Entity) -> bool {
        generation(bits(handle)) == 1 && self.0.contains(bits(handle))
    }
}

pub(in crate::save::load) struct Links<'a> {
    load: Load<'a>,
    matching: &'a Matching<'a>,
    handles: &'a Binding,
    unmoved_saved: OnceCell<Unmoved>,
    unmoved_placed: OnceCell<Unmoved>,
    saved: OnceCell<ById>,
    outsiders: AHashMap<u64, &'a Path>,
    baseline: OnceCell<ById>,
    future: OnceCell<ById>,
    outside_by_path: OnceCell<AHashMap<PathKey, Entity>>,
    tombstones: AHashMap<Target, Entity>,
    dead: Dead,
}

/// The references that lead nowhere.
#[derive(Default)]
pub(in crate::save::load) struct Dead {
    pub unresolved: Vec<Unresolved>,
    /// The paths behind their handles.
    pub remembered: BTreeMap<Entity, Path>,
    /// Each handle that was made up for one, and the handle that it had.
    pub stand_ins: Vec<(Entity, Entity)>,
    /// The id of the last that was made up.
    pub last_tombstone: u32,
}

impl<'a> Links<'a> {
    pub fn new(load: Load<'a>, matching: &'a Matching<'a>, handles: &'a Binding) -> Self {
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
            dead: Dead {
                last_tombstone: match load.mode {
                    Mode::Part(part) => part.id_pool.last_tombstone,
                    _ => tombstones.map(|it| it as u32).fold(u32::MAX, u32::min),
                },
                ..Dead::default()
            },
            outsiders: outsiders
                .filter_map(|(handle, path)| Some((handle, path?)))
                .collect(),
            baseline: OnceCell::new(),
            future: OnceCell::new(),
            outside_by_path: OnceCell::new(),
            tombstones: AHashMap::default(),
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
            if self.dead.unresolved.last() != Some(&unresolved) {
                self.dead.unresolved.push(unresolved);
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
                .ok_or_else(|| self.matching.path(object));
        }
        let path = *self.outsiders.get(&bits(target)).ok_or(None)?;
        let outside = self.outside_by_path.get_or_init(|| {
            let identities = self
                .handles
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
        let is_outside = |at| (at as usize) < self.handles.outside.len();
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
        self.future.get_or_init(|| self.handles.future())
    }

    /// A handle that will never be live. The old one serves if its id has moved on, which keeps an exact load exact.
    fn dead(&mut self, old: Entity, path: Option<&Path>) -> Entity {
        let target = path.map_or(Target::Handle(old), |path| Target::Path(path.key()));
        if let Some(&known) = self.tombstones.get(&target) {
            return known;
        }
        let remembered = self.dead.remembered.get(&old);
        // A part will share its world with others, whose dead handles it does not know.
        let serves = !matches!(self.load.mode, Mode::Part(_))
            && remembered.is_none_or(|known| Some(known) == path)
            && (is_tombstone(bits(old)) || self.future().has_moved_on(bits(old)));
        let mut dead = old;
        if !serves {
            dead = allocator::next_tombstone(&mut self.dead.last_tombstone);
            self.dead.stand_ins.push((dead, old));
        }
        self.tombstones.insert(target, dead);
        self.dead
            .remembered
            .extend(path.map(|path| (dead, path.clone())));
        dead
    }

    pub fn finish(self) -> Dead {
        self.dead
    }
}
