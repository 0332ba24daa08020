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
pub(in crate::save::load) enum ReferenceSource {
    Save,
    Baseline,
}

/// Describes the value that holds a reference, and gives its entity. It is called only to report a dead reference.
pub(in crate::save::load) type Holder<'a> = &'a dyn Fn() -> (Subject, Option<Entity>);

/// Who a dead reference meant. References to the same target get the same dead handle.
#[derive(PartialEq, Eq, Hash)]
enum DeadTarget {
    Path(PathKey),
    /// For a target whose path is not known.
    Handle(Entity),
}

/// The handles that mean the same object after the load, as nearly all do.
///
/// It holds one bit for each id, which stays in the processor's cache where a table of handles would not. A bit has no
/// room for a generation, so only handles of the first are in it.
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

/// Gives the new handle for each reference that the decode stage reads, and collects those that lead nowhere.
///
/// Its tables are built on first use, since many loads need few of them.
pub(in crate::save::load) struct Links<'a> {
    load: Load<'a>,
    matching: &'a Matching<'a>,
    binding: &'a Binding,
    unmoved_saved: OnceCell<Unmoved>,
    unmoved_placed: OnceCell<Unmoved>,
    /// Finds an object by its handle in the save.
    saved: OnceCell<ById>,
    /// The paths of the save's outsiders, by their handles.
    outsiders: AHashMap<u64, &'a Path>,
    /// Finds a slot by the handle that the level gave it.
    baseline: OnceCell<ById>,
    /// See [`Binding::future`].
    future: OnceCell<ById>,
    /// The entities that the load leaves alone, by their paths.
    outside_by_path: OnceCell<AHashMap<PathKey, Entity>>,
    /// The dead handle that each missing target has been given.
    tombstones: AHashMap<DeadTarget, Entity>,
    dead: DeadReferences,
}

/// The references that lead nowhere, for the report and the scene's root.
#[derive(Default)]
pub(in crate::save::load) struct DeadReferences {
    pub unresolved: Vec<Unresolved>,
    /// The path behind each dead handle, so that the next save can still say what it meant.
    pub remembered: BTreeMap<Entity, Path>,
    /// Each handle that was made up for one, and the handle that it had.
    pub tombstones: Vec<(Entity, Entity)>,
    /// The id of the last that was made up.
    pub last_tombstone: u32,
}

impl<'a> Links<'a> {
    pub fn new(load: Load<'a>, matching: &'a Matching<'a>, binding: &'a Binding) -> Self {
        let outsiders = load.archive.index().outsiders.iter();
        // Tombstones count down. New ones must start below those that the save or the rest of the run has.
        let last_tombstone = match load.mode {
            Mode::Part(part) => part.id_pool.last_tombstone,
            Mode::Whole | Mode::Frame(_) => {
                let handles = outsiders
                    .clone()
                    .map(|outsider| outsider.handle.to_native());
                let tombstones = handles.filter(|handle| is_tombstone(*handle));
                tombstones
                    .map(|handle| handle as u32)
                    .fold(u32::MAX, u32::min)
            }
        };
        let with_paths = outsiders.filter_map(|outsider| {
            let path = matching.paths.shared(outsider.path.to_native())?;
            Some((outsider.handle.to_native(), path))
        });
        Self {
            load,
            matching,
            binding,
            unmoved_saved: OnceCell::new(),
            unmoved_placed: OnceCell::new(),
            saved: OnceCell::new(),
            outsiders: with_paths.collect(),
            baseline: OnceCell::new(),
            future: OnceCell::new(),
            outside_by_path: OnceCell::new(),
            tombstones: AHashMap::default(),
            dead: DeadReferences {
                last_tombstone,
                ..DeadReferences::default()
            },
        }
    }

    /// The handle that a reference must hold after the load. If its target will not be there, that is one which is
    /// never live.
    #[inline]
    pub fn link(&mut self, source: ReferenceSource, target: Entity, holder: Holder<'_>) -> Entity {
        if self.unmoved(source).contains(target) {
            target
        } else {
            self.look_up(source, target, holder)
        }
    }

    #[inline]
    fn unmoved(&self, source: ReferenceSource) -> &Unmoved {
        let now = &self.binding.handles;
        match source {
            ReferenceSource::Save => self.unmoved_saved.get_or_init(|| {
                Unmoved::new(self.binding.saved.iter().copied().zip(now.iter().copied()))
            }),
            ReferenceSource::Baseline => self.unmoved_placed.get_or_init(|| {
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

    /// The slow path of [`link`](Self::link).
    fn look_up(&mut self, source: ReferenceSource, target: Entity, holder: Holder<'_>) -> Entity {
        let found = match source {
            // A game uses it for "none", so it is kept and not reported.
            _ if target == Entity::DANGLING => Ok(target),
            ReferenceSource::Save => self.find_saved(target),
            ReferenceSource::Baseline => self.find_placed(target),
        };
        found.unwrap_or_else(|path| {
            let dead = self.dead_handle(target, path.as_ref());
            let (holder, entity) = holder();
            let unresolved = Unresolved {
                holder,
                entity,
                target: path,
            };
            // A value that holds the same dead reference several times in a row is reported once.
            if self.dead.unresolved.last() != Some(&unresolved) {
                self.dead.unresolved.push(unresolved);
            }
            dead
        })
    }

    /// The entity that an object will be, if it gets one.
    fn object(&self, object: u32) -> Option<Entity> {
        Entity::from_bits(self.binding.handles[object as usize])
    }

    /// The entity that a slot's object will be, if it gets one.
    fn slot(&self, slot: u32) -> Option<Entity> {
        self.object(self.matching.by_slot[slot as usize]?)
    }

    /// The new handle for one in a saved value. The error has the missing target's path, if that is known.
    fn find_saved(&self, target: Entity) -> Result<Entity, Option<Path>> {
        if let Some(object) = self
            .saved
            .get_or_init(|| ById::new(&self.binding.saved))
            .get(bits(target))
        {
            return self
                .object(object)
                .ok_or_else(|| self.matching.path(object));
        }
        // It is an outsider. Its path may lead to an object of today's level, or to a timeless entity.
        let path = *self.outsiders.get(&bits(target)).ok_or(None)?;
        let outside = self.outside_by_path.get_or_init(|| {
            let identities = self
                .binding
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

    /// Like [`find_saved`](Self::find_saved), for a handle in one of the baseline's values.
    fn find_placed(&self, target: Entity) -> Result<Entity, Option<Path>> {
        let baseline = &self.load.level.baseline;
        let slot = self
            .baseline
            .get_or_init(|| ById::new(&baseline.objects.handles))
            .get(bits(target));
        // The level may refer to a timeless entity. Those come first among the future handles.
        let is_outside = |at| (at as usize) < self.binding.outside.len();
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
        self.future.get_or_init(|| self.binding.future())
    }

    /// A handle that will never be live, for a reference to a missing target. The old one serves if hecs will not give
    /// it out again, which keeps an exact load exact.
    fn dead_handle(&mut self, old: Entity, path: Option<&Path>) -> Entity {
        let target = path.map_or(DeadTarget::Handle(old), |path| DeadTarget::Path(path.key()));
        if let Some(&known) = self.tombstones.get(&target) {
            return known;
        }
        let remembered = self.dead.remembered.get(&old);
        // A part will share its world with others, whose dead handles it does not know. And one handle can be
        // remembered with only one path.
        let serves = !matches!(self.load.mode, Mode::Part(_))
            && remembered.is_none_or(|known| Some(known) == path)
            && (is_tombstone(bits(old)) || self.future().has_moved_on(bits(old)));
        let dead = if serves {
            old
        } else {
            let tombstone = allocator::next_tombstone(&mut self.dead.last_tombstone);
            self.dead.tombstones.push((tombstone, old));
            tombstone
        };
        self.tombstones.insert(target, dead);
        if let Some(path) = path {
            self.dead.remembered.insert(dead, path.clone());
        }
        dead
    }

    pub fn finish(self) -> DeadReferences {
        self.dead
    }
}
