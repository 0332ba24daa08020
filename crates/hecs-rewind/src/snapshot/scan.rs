//! A world's archetypes and handles, as they were last read.
//!
//! A timeline keeps its survey from frame to frame. So reading a world anew also shows what has stayed the same, and
//! that need not be looked up or compared a second time.

use std::any::TypeId;
use std::ops::Range;

use hecs::{Archetype, Entity, World};

use super::{Snapshot, differing_rows};
use crate::allocator::generation;
use crate::column::{Column, Rows, bits, trim};
use crate::identity::{EraMark, Root};
use crate::{Timeless, frame};

/// Every handle of a world, live and free.
#[derive(Default)]
pub(crate) struct WorldScan {
    /// In the world's order.
    pub archetypes: Vec<ScannedArchetype>,
    /// The types of one archetype after another.
    types: Vec<TypeId>,
    pub free: Vec<u64>,
    pub signs: ClearEvidence,
}

/// One archetype.
pub(crate) struct ScannedArchetype {
    /// By row.
    pub handles: Vec<u64>,
    /// Stays the same for as long as this position has an archetype of these types.
    pub mark: u64,
    /// The snapshot's table for it, once [`WorldScan::find_tables`] has found one.
    pub table: Option<u32>,
    pub is_timeless: bool,
    /// How many of its ids have been used twice.
    worn_rows: usize,
    types: Range<usize>,
    /// Where hecs keeps its ids.
    address: usize,
    /// The stamp of a recorded column that has the same handles, but perhaps in the ascending rows in `changed`.
    twin: Option<u64>,
    changed: Vec<u32>,
}

/// What can be seen of whether a world has been cleared. hecs leaves no certain mark.
#[derive(Clone, Default)]
pub(crate) struct ClearEvidence {
    ids: usize,
    /// Whether any id has been used twice.
    worn: bool,
    root: Option<(Entity, u64)>,
    era: Option<EraMark>,
}

impl ClearEvidence {
    pub fn has_campaign(&self) -> bool {
        self.era.is_some()
    }

    pub fn has_scene(&self) -> bool {
        self.root.is_some()
    }
}

fn is_worn(handle: u64) -> bool {
    generation(handle) > 1
}

impl ScannedArchetype {
    /// The ascending rows in which it differs from recorded handles, with those that only one of them has.
    pub fn differing_rows(&self, recorded: &Rows<u64>) -> Vec<u32> {
        match self.twin {
            Some(stamp) if recorded.notes().has_stamp(stamp) => {
                let differs =
                    |row: &u32| self.handles.get(*row as usize) != recorded.get(*row as usize);
                self.changed.iter().copied().filter(differs).collect()
            }
            _ => differing_rows(&self.handles, recorded),
        }
    }

    /// The same for its table. With none, that is every row.
    pub fn rows_unlike_table(&self, snapshot: &Snapshot) -> Vec<u32> {
        match self.table {
            Some(table) => self.differing_rows(&snapshot.tables[table as usize].handles),
            None => (0..self.handles.len() as u32).collect(),
        }
    }

    /// Notes that `recorded` has just these handles.
    pub fn note_twin(&mut self, recorded: &Rows<u64>) {
        (self.twin, self.changed) = (Some(recorded.notes().stamp()), Vec::new());
    }

    /// Follows what was done to the archetype.
    pub fn swap_with_last(&mut self, row: usize) {
        let last = self.handles.len() - 1;
        self.handles.swap(row, last);
        (self.twin, self.changed) = (None, Vec::new());
    }

    fn resize(&mut self, len: usize) {
        let gone = self.handles.iter().skip(len);
        self.worn_rows -= gone.filter(|&&handle| is_worn(handle)).count();
        // No handle is 0, so a new row counts as changed.
        self.handles.resize(len, 0);
        trim(&mut self.handles);
    }

    fn read(&mut self, len: usize, entities: Option<impl Iterator<Item = Entity>>) {
        let (old_len, known) = (self.handles.len(), self.changed.len());
        // A first reading has nothing to compare with.
        if old_len == 0 && self.twin.is_none() {
            self.handles.reserve_exact(len);
            self.handles
                .extend(entities.into_iter().flatten().map(bits));
            self.worn_rows = self.handles.iter().filter(|it| is_worn(**it)).count();
            return;
        }
        if len != old_len {
            self.resize(len);
        }
        if let Some(mut entities) = entities {
            let mut next = 0;
            while let Some((skipped, handle)) =
                first_difference(&self.handles[next..], &mut entities)
            {
                let row = next + skipped;
                let old = std::mem::replace(&mut self.handles[row], handle);
                self.worn_rows =
                    self.worn_rows + usize::from(is_worn(handle)) - usize::from(is_worn(old));
                self.changed.extend(self.twin.map(|_| row as u32));
                next = row + 1;
            }
        }
        if self.twin.is_some() {
            self.changed.extend(len as u32..old_len as u32);
        }
        if known > 0 && self.changed.len() > known {
            self.changed.sort();
            self.changed.dedup();
        }
    }
}

/// The first row in which the entities are not the known ones, and its handle. Every entity goes through this loop in
/// every frame.
#[inline]
fn first_difference(
    known: &[u64],
    entities: &mut impl Iterator<Item = Entity>,
) -> Option<(usize, u64)> {
    for (row, (&known, entity)) in known.iter().zip(entities).enumerate() {
        if known != bits(entity) {
            return Some((row, bits(entity)));
        }
    }
    None
}

impl WorldScan {
    pub fn take(&mut self, world: &mut World) {
        world.flush();
        self.read(world);
    }

    /// Like [`take`](Self::take), but misses entities that are reserved and not yet flushed.
    pub fn read(&mut self, world: &World) {
        self.archetypes.truncate(self.known_archetypes(world));
        self.types
            .truncate(self.archetypes.last().map_or(0, |last| last.types.end));
        self.read_again(world, |_| true);
    }

    /// Like [`read`](Self::read), for the very world that was last read. Of the archetypes that are as long as they
    /// were, it reads only those whose position `may_differ`.
    pub fn read_again(&mut self, world: &World, may_differ: impl Fn(usize) -> bool) {
        world
            .archetypes()
            .skip(self.archetypes.len())
            .for_each(|archetype| self.add(archetype));
        let mut query = world.query::<Entity>();
        let mut batches = query.iter_batched(u32::MAX);
        let (mut ids, mut worn) = (0, false);
        for (position, (seen, archetype)) in self
            .archetypes
            .iter_mut()
            .zip(world.archetypes())
            .enumerate()
        {
            let len = archetype.len() as usize;
            let entities = if len > 0 { batches.next() } else { None };
            if len != seen.handles.len() || len > 0 && may_differ(position) {
                seen.read(len, entities);
            }
            seen.address = archetype.ids().as_ptr().addr();
            (ids, worn) = (ids + len, worn | (seen.worn_rows > 0));
        }
        self.free.clear();
        self.free.extend(world.freelist().map(bits));
        trim(&mut self.free);
        trim(&mut self.archetypes);
        trim(&mut self.types);
        let root = world
            .query::<(Entity, &Root)>()
            .iter()
            .next()
            .map(|(entity, root)| ((entity, root.token), root.era.clone()));
        let (root, era) = root.unzip();
        self.signs = ClearEvidence {
            era: era.flatten(),
            ids: ids + self.free.len(),
            worn: worn || self.free.iter().any(|&handle| is_worn(handle)),
            root,
        };
    }

    /// How many archetypes at the start of the world are those that were seen there before.
    ///
    /// hecs does not tell one world from another, and an archetype's types lie far from it in memory. So those of
    /// the empty archetypes are read only if anything else suggests another world.
    fn known_archetypes(&self, world: &World) -> usize {
        let pairs = || self.archetypes.iter().zip(world.archetypes());
        let has_same_types = |(seen, archetype): (&ScannedArchetype, &Archetype)| {
            archetype
                .component_types()
                .eq(self.types(seen).iter().copied())
        };
        let looks_the_same = |(seen, archetype): (&ScannedArchetype, &Archetype)| {
            seen.address == archetype.ids().as_ptr().addr()
                && seen.types.len() == archetype.component_types().len()
                && (archetype.is_empty() || has_same_types((seen, archetype)))
        };
        if world.archetypes().len() == self.archetypes.len() && pairs().all(looks_the_same) {
            return self.archetypes.len();
        }
        pairs().take_while(|&pair| has_same_types(pair)).count()
    }

    fn add(&mut self, archetype: &Archetype) {
        let start = self.types.len();
        self.types.extend(archetype.component_types());
        self.archetypes.push(ScannedArchetype {
            handles: Vec::new(),
            mark: frame::unique(),
            table: None,
            is_timeless: archetype.has::<Timeless>(),
            worn_rows: 0,
            types: start..self.types.len(),
            address: 0,
            twin: None,
            changed: Vec::new(),
        });
    }

    /// Looks for a table for each archetype that has none yet.
    pub fn find_tables(&mut self, snapshot: &Snapshot) {
        for (position, seen) in self
            .archetypes
            .iter_mut()
            .enumerate()
            .filter(|(_, seen)| seen.table.is_none())
        {
            seen.table = snapshot.table_of(position, &self.types[seen.types.clone()]);
        }
    }

    /// Compares each archetype with its table now, so that asking again, even after more changes, costs only those.
    pub fn compare_with(&mut self, snapshot: &Snapshot) {
        for seen in self
            .archetypes
            .iter_mut()
            .filter(|seen| !seen.handles.is_empty())
        {
            if let Some(table) = seen.table {
                let recorded = &snapshot.tables[table as usize].handles;
                (seen.changed, seen.twin) = (
                    seen.differing_rows(recorded),
                    Some(recorded.notes().stamp()),
                );
            }
        }
    }

    /// The component types of one of its archetypes, in hecs' order.
    pub fn types(&self, seen: &ScannedArchetype) -> &[TypeId] {
        &self.types[seen.types.clone()]
    }

    /// The handles of the archetype at `position`, by row.
    pub fn of(&self, position: usize) -> &[u64] {
        &self.archetypes[position].handles
    }

    /// The archetypes that have rows, with their positions.
    pub fn occupied(&self) -> impl Iterator<Item = (usize, &ScannedArchetype)> {
        self.archetypes
            .iter()
            .enumerate()
            .filter(|(_, seen)| !seen.handles.is_empty())
    }

    /// The live handles, in query order.
    pub fn live(&self) -> impl Iterator<Item = u64> {
        self.archetypes
            .iter()
            .flat_map(|seen| seen.handles.iter().copied())
    }

    pub fn entities(&self) -> usize {
        self.signs.ids - self.free.len()
    }

    pub fn ids(&self) -> usize {
        self.signs.ids
    }

    pub fn bytes(&self) -> usize {
        let rows =
            |seen: &ScannedArchetype| 8 * seen.handles.capacity() + 4 * seen.changed.capacity();
        self.archetypes.capacity() * size_of::<ScannedArchetype>()
            + self.archetypes.iter().map(rows).sum::<usize>()
            + self.types.capacity() * size_of::<TypeId>()
            + 8 * self.free.capacity()
    }

    /// Whether a campaign has entered or left a level since the world showed `earlier`.
    pub fn has_changed_levels_since(&self, earlier: &ClearEvidence) -> bool {
        match &self.signs.era {
            Some(now) => earlier.era.as_ref() != Some(now),
            // A cleared world does not show whether its levels were left first.
            None => earlier.era.as_ref().is_some_and(EraMark::has_ended),
        }
    }

    /// Whether the world was cleared, or replaced by another, since it showed `earlier`. If so, a handle that it had
    /// then and has now belongs to two different entities.
    ///
    /// Only a clear takes a generation back, unless the game `may_spawn_at` old handles.
    pub fn was_cleared_since(&self, earlier: &ClearEvidence, may_spawn_at: bool) -> bool {
        if let Some((root, token)) = earlier.root {
            if self.signs.root.is_some_and(|now| now.1 == token) {
                return false;
            }
            // Despawning the root moves its id's generation on. Clearing does not.
            let now = self
                .live()
                .chain(self.free.iter().copied())
                .find(|&handle| handle as u32 == root.id());
            if now.is_none_or(|now| now <= bits(root)) {
                return true;
            }
        }
        self.signs.ids < earlier.ids || earlier.worn && !self.signs.worn && !may_spawn_at
    }
}
