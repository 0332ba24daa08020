//! The bind stage: ties each object to a live entity if it has one, and gives it a handle. [`Links`] then maps
//! references to those handles.
//!
//! It uses `allocator`, `column`, `identity`, `registry`, `snapshot`, `scene` and the matching. It reads the world and
//! the lent resources, changes neither, and does no I/O. Of the game's code it runs only what visits and compares
//! values.

mod id_pool;
mod links;
mod live;
mod outside;
mod shown;

use hecs::Entity;
use hecs_rewind_format::index::Kind;

pub(crate) use id_pool::IdPool;
pub(super) use links::{DeadReferences, Links, ReferenceSource};
pub(super) use live::LiveEntities;
pub(in crate::save) use shown::{LastShown, ShownEntities};
pub(super) use shown::{share_identity, share_root};

use super::{Load, Mode};
use crate::allocator::{self, ById, IdSet};
use crate::column::bits;
use crate::identity::{Identity, Root};
use crate::save::matching::Matching;

/// The entity and the handle of each object, and the freelist that the world will have. The first four lists are by
/// object.
#[derive(Default)]
pub(super) struct Binding {
    /// The entity that the object keeps. Nothing if it must be respawned, or is dropped.
    pub live: Vec<Option<Entity>>,
    /// Whether the live entity has just the identity that the level gave it.
    pub is_as_placed: Vec<bool>,
    /// The handles as they were in the save. It ends with the save's own objects.
    pub saved: Vec<u64>,
    /// The handles as they will be. An object that gets no entity has 0.
    pub handles: Vec<u64>,
    /// The ids of the entities in `live`.
    pub kept: IdSet,
    /// The handles of the live entities that the load leaves alone, ascending.
    pub outside: Vec<u64>,
    /// The freelist after the load.
    pub free: Vec<u64>,
    /// Whether all handles and the freelist are as they were saved.
    pub exact: bool,
}

impl Binding {
    pub fn new(load: Load<'_>, matching: &Matching<'_>, live: LiveEntities) -> Self {
        let index = load.archive.index();
        let mut binding = Self::find_entities(matching, live);
        binding.saved = (0..index.ids.len())
            .map(|object| index.handle(object))
            .collect();
        if let Mode::Frame(Some(earlier)) = load.mode {
            binding.keep_shown(load, matching, earlier);
        }
        // The entities that stay keep their handles, and the other objects must then avoid those ids.
        binding.handles = binding
            .live
            .iter()
            .map(|live| live.map_or(0, bits))
            .collect();
        binding.kept = binding.given_handles().collect();
        match load.mode {
            Mode::Part(part) => binding.take_handles(load, matching, part.id_pool),
            Mode::Whole | Mode::Frame(_) => binding.restore_handles(load, matching),
        }
        binding
    }

    /// The handles of the objects that have one.
    pub fn given_handles(&self) -> impl Iterator<Item = u64> {
        self.handles.iter().copied().filter(|handle| *handle != 0)
    }

    /// The handles after the load: those of the entities outside, then of the objects, and then the freelist.
    fn future(&self) -> ById {
        let outside = self.outside.iter().copied();
        let free = self.free.iter().copied();
        let all: Vec<u64> = outside.chain(self.given_handles()).chain(free).collect();
        ById::new(&all)
    }

    /// Finds the entity that each object can keep: by its slot, as the root, or by its path.
    fn find_entities(matching: &Matching<'_>, mut found: LiveEntities) -> Self {
        let mut is_as_placed = vec![false; matching.objects.len()];
        let live = (0..)
            .zip(&matching.objects)
            .map(|(at, object)| match object.slot {
                Some(slot) => found.by_slot[slot as usize].map(|placed| {
                    is_as_placed[at as usize] = placed.is_as_placed;
                    placed.entity
                }),
                None if Some(at) == matching.root => found.root,
                // It is removed from the map, so that two objects with one path cannot both get the entity.
                None if object.is_unmatched() && !found.by_path.is_empty() => {
                    found.by_path.remove(&matching.path(at)?.key())
                }
                None => None,
            });
        let live: Vec<Option<Entity>> = live.collect();
        // A timeless entity that the save has as an object is loaded like any other.
        if !found.unsaved.is_empty() {
            for entity in live.iter().flatten() {
                found.unsaved.remove(entity);
            }
        }
        let mut outside: Vec<u64> = found.unsaved.into_iter().map(bits).collect();
        outside.sort_unstable();
        Self {
            live,
            is_as_placed,
            outside,
            ..Self::default()
        }
    }

    /// Gives each object that would be respawned the entity that it had in the frame shown before.
    fn keep_shown(&mut self, load: Load<'_>, matching: &Matching<'_>, earlier: &ShownEntities) {
        let live = self.live.iter().flatten().copied().map(bits);
        // No entity may become two objects, and those outside the save must be left alone.
        let taken: IdSet = live.chain(self.outside.iter().copied()).collect();
        for (at, object) in matching
            .remaining()
            .filter(|(at, _)| *at < matching.saved_count())
        {
            // The root is never matched by its handle.
            if self.live[at as usize].is_some() || object.kind == Kind::Root {
                continue;
            }
            let shown = earlier
                .entity(self.saved[at as usize])
                .filter(|&entity| !taken.contains(bits(entity)));
            // The game may have put another entity under that handle since.
            self.live[at as usize] =
                shown.filter(|&entity| match load.world.get::<&Identity>(entity) {
                    Ok(identity) => {
                        object.kind == Kind::Anonymous
                            || identity.path.key() == matching.paths.key(at)
                    }
                    Err(_) => load.world.contains(entity) && !load.world.satisfies::<&Root>(entity),
                });
        }
    }

    /// Gives the objects that are not alive their saved handles where `may_keep` allows, and otherwise `spare` ones.
    /// Returns all ids that will be live.
    fn hand_out(
        &mut self,
        objects: impl Iterator<Item = u32>,
        may_keep: impl Fn(u64) -> bool,
        mut spare: impl Iterator<Item = u64>,
    ) -> IdSet {
        let mut taken = self.kept.clone();
        taken.extend(self.outside.iter().copied());
        let mut need_spare = Vec::new();
        for at in objects.filter(|&at| self.live[at as usize].is_none()) {
            // An object that is new since the save has no saved handle.
            match self.saved.get(at as usize) {
                Some(&saved) if !taken.contains(saved) && may_keep(saved) => {
                    taken.insert(saved);
                    self.handles[at as usize] = saved;
                }
                _ => need_spare.push(at),
            }
        }
        // Spare handles come second, so that none takes an id that a later object could have kept.
        for at in need_spare {
            let handle = spare.find(|&handle| !taken.contains(handle));
            self.handles[at as usize] = handle.expect("new ids never run out");
            taken.insert(self.handles[at as usize]);
        }
        taken
    }

    /// Chooses the handles and the freelist for a save that replaces the world. Both are as saved wherever they can be.
    fn restore_handles(&mut self, load: Load<'_>, matching: &Matching<'_>) {
        let index = load.archive.index();
        let saved_free: Vec<u64> = index.free.iter().map(|handle| handle.to_native()).collect();
        // A world that has every object under its saved handle, and nothing outside, needs no choices.
        if self.handles == self.saved && self.outside.is_empty() && index.unsaved.is_empty() {
            self.exact = true;
            self.free = saved_free;
            return;
        }
        // Spare ids start above all that the saved world had, so that no saved reference can mean one.
        let saved_ids = self.saved.len() + saved_free.len() + index.unsaved.len();
        let new = (saved_ids as u32..).map(|id| bits(allocator::handle(id, 1)));
        let taken = self.hand_out(matching.remaining().map(|(at, _)| at), |_| true, new);

        let unsaved = index.unsaved.iter().map(|handle| handle.to_native());
        let spent = self.saved.iter().copied().chain(unsaved);
        // If the ids are those of the saved world and none has fallen vacant, its freelist serves. Otherwise the vacant
        // ids must be added to it.
        self.free =
            if taken.end() <= saved_ids && spent.clone().all(|handle| taken.contains(handle)) {
                let free = saved_free.iter().copied();
                free.filter(|handle| !taken.contains(*handle)).collect()
            } else {
                allocator::complete_freelist(&saved_free, &taken, saved_ids.max(taken.end()), spent)
            };
        self.exact = self.handles == self.saved && self.free == saved_free;
    }

    /// Chooses the handles for a part, from the pool that it shares with the others. Its root gets no entity.
    fn take_handles(&mut self, load: Load<'_>, matching: &Matching<'_>, id_pool: &IdPool) {
        let objects = matching.remaining().map(|(at, _)| at);
        let objects = objects.filter(|&at| Some(at) != matching.root);
        let taken = self.hand_out(objects, |handle| id_pool.may_keep(handle), id_pool.unused());
        // Only a level is laid over a world, and needs a freelist for it.
        if !load.world.is_empty() {
            let spent = load.world.iter().map(|it| bits(it.entity()));
            let ids = id_pool.ids.max(taken.end());
            self.free = allocator::complete_freelist(&id_pool.free, &taken, ids, spent);
        }
    }
}
