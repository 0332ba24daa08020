//! Ties each object to a live entity if it has one, and gives it a handle. [`Links`] then maps references to those.

mod id_pool;
mod links;
mod live;
mod shown;
mod successors;

use hecs::Entity;
use hecs_rewind_format::index::Kind;

pub(crate) use id_pool::IdPool;
pub(super) use links::{Dead, Links, Source};
pub(super) use live::Live;
pub(crate) use shown::ShownEntities;
pub(super) use shown::{share_identity, share_root};

use super::{Load, Mode};
use crate::allocator::{self, ById, IdSet};
use crate::column::bits;
use crate::identity::{Identity, Root};
use crate::save::matching::Matching;

/// The lists are by object.
#[derive(Default)]
pub(super) struct Binding {
    pub live: Vec<Option<Entity>>,
    /// Whether the live entity has just the identity that the level gave it.
    pub is_as_placed: Vec<bool>,
    /// The handles as they were in the save.
    pub saved: Vec<u64>,
    /// The handles as they will be. An object that gets no entity has 0.
    pub of: Vec<u64>,
    /// Those of the live entities that are objects.
    pub kept: IdSet,
    /// The live entities that the load leaves alone.
    pub outside: Vec<u64>,
    pub free: Vec<u64>,
    pub exact: bool,
}

impl Binding {
    pub fn new(load: Load<'_>, matching: &Matching<'_>, live: Live) -> Self {
        let index = load.archive.index();
        let mut binding = Self::find_entities(matching, live);
        binding.saved = (0..index.ids.len()).map(|it| index.handle(it)).collect();
        if let Mode::Frame(earlier) = load.mode {
            binding.keep_shown(load, matching, earlier);
        }
        binding.of = binding.live.iter().map(|it| it.map_or(0, bits)).collect();
        binding.kept = binding.of.iter().copied().filter(|it| *it != 0).collect();
        match load.mode {
            Mode::Part(part) => binding.take_handles(load, matching, part.id_pool),
            Mode::Whole | Mode::Frame(_) => binding.restore_handles(load, matching),
        }
        binding
    }

    /// The handles after the load: those of the entities outside, then of the objects, and then the freelist.
    fn future(&self) -> ById {
        let objects = self.of.iter().filter(|handle| **handle != 0);
        let all: Vec<u64> = self
            .outside
            .iter()
            .chain(objects)
            .chain(&self.free)
            .copied()
            .collect();
        ById::new(&all)
    }

    fn find_entities(matching: &Matching<'_>, mut found: Live) -> Self {
        let mut is_as_placed = vec![false; matching.objects.len()];
        let live = (0..)
            .zip(&matching.objects)
            .map(|(at, object)| match object.slot {
                Some(slot) => found.by_slot[slot as usize].map(|placed| {
                    is_as_placed[at as usize] = placed.is_as_placed;
                    placed.entity
                }),
                None if Some(at) == matching.root => found.root,
                None if object.is_unmatched() && !found.by_path.is_empty() => {
                    found.by_path.remove(&matching.path(at)?.key())
                }
                None => None,
            });
        let live: Vec<Option<Entity>> = live.collect();
        if !found.unsaved.is_empty() {
            live.iter()
                .flatten()
                .for_each(|it| _ = found.unsaved.remove(it));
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
        let taken: IdSet = live.chain(self.outside.iter().copied()).collect();
        for (at, object) in matching
            .present()
            .filter(|(at, _)| *at < matching.saved_count())
        {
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
        let mut homeless = Vec::new();
        for at in objects.filter(|&at| self.live[at as usize].is_none()) {
            match self.saved.get(at as usize) {
                Some(&saved) if !taken.contains(saved) && may_keep(saved) => {
                    taken.insert(saved);
                    self.of[at as usize] = saved;
                }
                _ => homeless.push(at),
            }
        }
        for at in homeless {
            let handle = spare.find(|&handle| !taken.contains(handle));
            self.of[at as usize] = handle.expect("new ids never run out");
            taken.insert(self.of[at as usize]);
        }
        taken
    }

    /// For a save that replaces the world, freelist and all.
    fn restore_handles(&mut self, load: Load<'_>, matching: &Matching<'_>) {
        let index = load.archive.index();
        let saved_free: Vec<u64> = index.free.iter().map(|handle| handle.to_native()).collect();
        // A world that has every object under its saved handle, and nothing outside, needs no choices.
        if self.of == self.saved && self.outside.is_empty() && index.unsaved.is_empty() {
            (self.exact, self.free) = (true, saved_free);
            return;
        }
        let saved_ids = self.saved.len() + saved_free.len() + index.unsaved.len();
        let new = (saved_ids as u32..).map(|id| bits(allocator::handle(id, 1)));
        let taken = self.hand_out(matching.present().map(|(at, _)| at), |_| true, new);

        let unsaved = index.unsaved.iter().map(|handle| handle.to_native());
        let spent = self.saved.iter().copied().chain(unsaved);
        self.free = if taken.end() <= saved_ids && spent.clone().all(|it| taken.contains(it)) {
            let free = saved_free.iter().copied();
            free.filter(|handle| !taken.contains(*handle)).collect()
        } else {
            allocator::complete_freelist(&saved_free, &taken, saved_ids.max(taken.end()), spent)
        };
        self.exact = self.of == self.saved && self.free == saved_free;
    }

    /// For a part, which will share a world with others. It brings no root of its own.
    fn take_handles(&mut self, load: Load<'_>, matching: &Matching<'_>, id_pool: &IdPool) {
        let objects = matching.present().map(|(at, _)| at);
        let objects = objects.filter(|&at| Some(at) != matching.root);
        let taken = self.hand_out(objects, |it| id_pool.may_keep(it), id_pool.unused());
        // Only a level is laid over a world, and needs a freelist for it.
        if !load.world.is_empty() {
            let spent = load.world.iter().map(|it| bits(it.entity()));
            let ids = id_pool.ids.max(taken.end());
            self.free = allocator::complete_freelist(&id_pool.free, &taken, ids, spent);
        }
    }
}
