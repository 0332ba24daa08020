//! Chooses the handle of each object, and the freelist.

use super::Load;
use super::matching::Matching;
use crate::column::bits;
use crate::snapshot::allocator::{self, IdSet};

pub(super) struct Handles {
    /// As they were in the save, by object.
    pub saved: Vec<u64>,
    /// As they will be, by object. A dropped object has 0.
    pub of: Vec<u64>,
    /// Those of the live entities that are objects.
    pub kept: IdSet,
    pub free: Vec<u64>,
    pub exact: bool,
}

impl Handles {
    /// Live objects keep their handles. The others get their saved ones if those ids are to be had, and else new ones.
    pub fn assign(load: Load<'_>, matching: &Matching<'_>) -> Self {
        let index = load.archive.index();
        let saved: Vec<u64> = (0..index.ids.len())
            .map(|object| index.handle(object))
            .collect();
        let saved_free: Vec<u64> = index.free.iter().map(|handle| handle.to_native()).collect();
        let saved_ids = saved.len() + saved_free.len() + index.unsaved.len();

        let mut of: Vec<u64> = matching
            .objects
            .iter()
            .map(|object| object.live.map_or(0, bits))
            .collect();
        let live = of.iter().copied().filter(|handle| *handle != 0);
        let kept: IdSet = live.clone().collect();
        // A world that has every object under its saved handle, and nothing outside, needs no choices.
        if load.mode.part().is_none()
            && of == saved
            && matching.outside.is_empty()
            && index.unsaved.is_empty()
        {
            return Self {
                exact: true,
                saved,
                of,
                kept,
                free: saved_free,
            };
        }
        let mut taken: IdSet = live.chain(matching.outside.iter().copied()).collect();
        if load.mode.part().is_some() {
            let free = Self::assign_new(load, matching, &mut of, taken);
            return Self {
                exact: false,
                saved,
                of,
                kept,
                free,
            };
        }
        let mut fresh = saved_ids as u32..;
        for (at, _) in matching
            .present()
            .filter(|(_, object)| object.live.is_none())
        {
            let handle = saved
                .get(at as usize)
                .copied()
                .filter(|handle| !taken.contains(*handle))
                .unwrap_or_else(|| {
                    let id = fresh
                        .find(|&id| !taken.contains(id.into()))
                        .expect("the range has no end");
                    bits(allocator::handle(id, 1))
                });
            taken.insert(handle);
            of[at as usize] = handle;
        }

        let unsaved = index.unsaved.iter().map(|handle| handle.to_native());
        let spent = saved.iter().copied().chain(unsaved);
        let free = if taken.end() <= saved_ids && spent.clone().all(|handle| taken.contains(handle))
        {
            saved_free
                .iter()
                .copied()
                .filter(|handle| !taken.contains(*handle))
                .collect()
        } else {
            allocator::complete_freelist(&saved_free, &taken, saved_ids.max(taken.end()), spent)
        };
        Self {
            exact: of == saved && free == saved_free,
            saved,
            of,
            kept,
            free,
        }
    }

    /// A part takes handles as spawning would, so that none can equal one that the game still holds. Returns the
    /// freelist.
    fn assign_new(
        load: Load<'_>,
        matching: &Matching<'_>,
        of: &mut [u64],
        mut taken: IdSet,
    ) -> Vec<u64> {
        let mut free: Vec<u64> = load.world.freelist().map(bits).collect();
        let mut ids = load.world.len() as usize + free.len();
        for (at, _) in matching
            .present()
            .filter(|(_, object)| object.live.is_none())
        {
            of[at as usize] = free.pop().unwrap_or_else(|| {
                ids += 1;
                bits(allocator::handle(ids as u32 - 1, 1))
            });
            taken.insert(of[at as usize]);
        }
        allocator::complete_freelist(
            &free,
            &taken,
            ids,
            load.world.iter().map(|it| bits(it.entity())),
        )
    }
}
