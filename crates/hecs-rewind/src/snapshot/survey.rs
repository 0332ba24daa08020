use hecs::{Entity, World};

use crate::column::{bits, trim};
use crate::identity::Root;

/// Every handle of a world, live and free, read in one pass.
#[derive(Default)]
pub(crate) struct Survey {
    handles: Vec<u64>,
    /// Where each archetype's handles start, and where the last one's end.
    starts: Vec<usize>,
    pub free: Vec<u64>,
    pub signs: Signs,
}

/// What can be seen of whether a world has been cleared. hecs leaves no certain mark.
#[derive(Clone, Copy, Default)]
pub(crate) struct Signs {
    ids: usize,
    /// Whether any id has been used twice.
    worn: bool,
    root: Option<(Entity, u64)>,
    era: Option<u64>,
}

impl Survey {
    pub fn take(&mut self, world: &mut World) {
        world.flush();
        self.read(world);
    }

    /// Like [`take`](Self::take), but misses entities that are reserved and not yet flushed.
    pub fn read(&mut self, world: &World) {
        self.starts.clear();
        self.starts.push(0);
        let mut count = 0;
        self.starts.extend(world.archetypes().map(|archetype| {
            count += archetype.len() as usize;
            count
        }));
        self.handles.resize(count, 0);
        trim(&mut self.handles);
        let mut slots = self.handles.iter_mut();
        let seen = world.query::<Entity>().iter().fold(0, |seen, entity| {
            if let Some(slot) = slots.next() {
                *slot = bits(entity);
            }
            seen | bits(entity)
        });
        self.free.clear();
        self.free.extend(world.freelist().map(bits));
        trim(&mut self.free);
        trim(&mut self.starts);
        let seen = self.free.iter().fold(seen, |seen, handle| seen | handle);
        let root = world
            .query::<(Entity, &Root)>()
            .iter()
            .next()
            .map(|(entity, root)| ((entity, root.token), root.era));
        let (root, era) = (root.map(|it| it.0), root.and_then(|it| it.1));
        self.signs = Signs {
            era,
            ids: count + self.free.len(),
            worn: seen >> 32 > 1,
            root,
        };
    }

    /// The handles of the archetype at `position`, by row.
    pub fn of(&self, position: usize) -> &[u64] {
        &self.handles[self.starts[position]..self.starts[position + 1]]
    }

    pub fn live(&self) -> &[u64] {
        &self.handles
    }

    pub fn ids(&self) -> usize {
        self.signs.ids
    }

    pub fn bytes(&self) -> usize {
        8 * (self.handles.capacity() + self.starts.capacity() + self.free.capacity())
    }

    /// Whether a campaign has entered or left a level since the world showed `earlier`.
    pub fn has_changed_levels_since(&self, earlier: Signs) -> bool {
        match self.signs.era {
            Some(now) => earlier.era != Some(now),
            // A cleared world does not show whether its levels were left first.
            None => earlier.era.is_some_and(crate::identity::Era::has_ended),
        }
    }

    /// Whether the world was cleared, or replaced by another, since it showed `earlier`. If so, a handle that it had
    /// then and has now belongs to two different entities.
    pub fn was_cleared_since(&self, earlier: Signs) -> bool {
        if let Some((root, token)) = earlier.root {
            if self.signs.root.is_some_and(|now| now.1 == token) {
                return false;
            }
            // Despawning the root moves its id's generation on. Clearing does not.
            let now = self
                .handles
                .iter()
                .chain(&self.free)
                .find(|handle| **handle as u32 == root.id());
            if now.is_none_or(|now| *now <= bits(root)) {
                return true;
            }
        }
        self.signs.ids < earlier.ids || earlier.worn && !self.signs.worn
    }
}
