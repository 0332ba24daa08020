//! A world's archetypes and handles, as they were last read.
//!
//! A timeline keeps its scan from frame to frame. So reading a world anew also shows what has stayed the same, and
//! that need not be looked up or compared a second time. A scan is *fresh* while no entity has come, gone or moved
//! since it was read, which a [`ScannedWorld`](super::ScannedWorld) proves.

use std::any::TypeId;
use std::ops::Range;

use hecs::{Archetype, Entity, World};

use super::Snapshot;
use super::handles::differing_rows;
use crate::allocator::generation;
use crate::column::{AnyColumn, Rows, bits, trim};
use crate::identity::{EraMark, Root};
use crate::{Timeless, frame};

/// Every handle of a world, live and free.
#[derive(Default)]
pub(crate) struct WorldScan {
    /// In the world's order.
    pub archetypes: Vec<ScannedArchetype>,
    /// The component types of all archetypes, in one list. Each archetype knows its range.
    types: Vec<TypeId>,
    /// hecs' freelist.
    pub free: Vec<u64>,
    /// Compared with that of an earlier scan, it tells whether the world was cleared in between.
    pub clear_evidence: ClearEvidence,
}

/// What a [`WorldScan`] knows of one archetype.
pub(crate) struct ScannedArchetype {
    /// By row.
    pub handles: Vec<u64>,
    /// A unique number, which stays the same for as long as this position has an archetype of these types.
    pub serial: u64,
    /// The snapshot's table for it, once [`WorldScan::find_tables`] has found one.
    pub table: Option<u32>,
    pub is_timeless: bool,
    /// How many of its handles are [recycled](is_recycled).
    recycled_rows: usize,
    /// Its range of the scan's `types`.
    types: Range<usize>,
    /// Where hecs keeps its ids. It is only compared, as a hint that this is still the same world.
    address: usize,
    /// The stamp of the recorded handles that it was last matched with. While a column has that stamp, it can differ
    /// from `handles` only in the rows of `changed`.
    matched_stamp: Option<u64>,
    /// Ascending. It is kept only while there is a `matched_stamp`.
    changed: Vec<u32>,
}

/// The signs of whether a world has been cleared, which show when two scans are compared. hecs leaves no certain mark.
#[derive(Clone, Default)]
pub(crate) struct ClearEvidence {
    /// How many ids the world has. In play that number never falls.
    ids: usize,
    /// Whether any handle, live or free, is [recycled](is_recycled).
    has_recycled: bool,
    /// The scene's root and its token.
    root: Option<(Entity, u64)>,
    /// Set by a campaign, which replaces it when it enters or leaves a level.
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

/// Whether an earlier entity has had the handle's id. hecs counts generations from 1.
fn is_recycled(handle: u64) -> bool {
    generation(handle) > 1
}

impl ScannedArchetype {
    /// The ascending rows in which it differs from recorded handles, including the rows that only one side has.
    pub fn differing_rows(&self, recorded: &Rows<u64>) -> Vec<u32> {
        match self.matched_stamp {
            Some(stamp) if recorded.notes().has_stamp(stamp) => {
                // A row that has changed may since have changed back.
                let differs =
                    |row: &u32| self.handles.get(*row as usize) != recorded.get(*row as usize);
                self.changed.iter().copied().filter(differs).collect()
            }
            _ => differing_rows(&self.handles, recorded),
        }
    }

    /// The rows in which it differs from its table. If it has no table, that is every row.
    pub fn rows_unlike_table(&self, snapshot: &Snapshot) -> Vec<u32> {
        match self.table {
            Some(table) => self.differing_rows(&snapshot.tables[table as usize].handles),
            None => (0..self.handles.len() as u32).collect(),
        }
    }

    /// Notes that `recorded` has exactly these handles, so that the next comparison need look only at later changes.
    pub fn note_match(&mut self, recorded: &Rows<u64>) {
        self.matched_stamp = Some(recorded.notes().stamp());
        self.changed = Vec::new();
    }

    /// Keeps the scan fresh after the same swap was made in the world.
    pub fn swap_with_last(&mut self, row: usize) {
        let last = self.handles.len() - 1;
        self.handles.swap(row, last);
        self.matched_stamp = None;
        self.changed = Vec::new();
    }

    fn resize(&mut self, len: usize) {
        let gone = self.handles.iter().skip(len);
        self.recycled_rows -= gone.filter(|&&handle| is_recycled(handle)).count();
        // No handle is 0, so a new row counts as changed.
        self.handles.resize(len, 0);
        trim(&mut self.handles);
    }

    /// Reads the archetype's `len` entities, and notes the rows that have changed. An empty archetype has no iterator.
    fn read(&mut self, len: usize, entities: Option<impl Iterator<Item = Entity>>) {
        let old_len = self.handles.len();
        let changed_before = self.changed.len();
        // A first reading has nothing to compare with.
        if old_len == 0 && self.matched_stamp.is_none() {
            self.handles.reserve_exact(len);
            self.handles
                .extend(entities.into_iter().flatten().map(bits));
            self.recycled_rows = self
                .handles
                .iter()
                .filter(|&&handle| is_recycled(handle))
                .count();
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
                self.recycled_rows = self.recycled_rows + usize::from(is_recycled(handle))
                    - usize::from(is_recycled(old));
                if self.matched_stamp.is_some() {
                    self.changed.push(row as u32);
                }
                next = row + 1;
            }
        }
        if self.matched_stamp.is_some() {
            // The rows that it has lost, if any.
            self.changed.extend(len as u32..old_len as u32);
        }
        // One reading adds its rows in order, so only the rows of several need merging.
        if changed_before > 0 && self.changed.len() > changed_before {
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

/// The archetype at a position that a fresh scan gave.
#[inline]
pub(super) fn archetype_at(world: &World, position: usize) -> &Archetype {
    world.archetypes().nth(position).expect("the scan is fresh")
}

impl WorldScan {
    /// Like [`take`](Self::take), but misses entities that are reserved and not yet flushed.
    pub fn read(&mut self, world: &World) {
        self.archetypes.truncate(self.known_archetypes(world));
        self.types
            .truncate(self.archetypes.last().map_or(0, |last| last.types.end));
        self.read_again(world, |_| true);
    }

    /// Like [`read`](Self::read), for the very world that was last read. An archetype that is as long as it was is read
    /// only if `may_differ` says so of its position.
    pub fn read_again(&mut self, world: &World, may_differ: impl Fn(usize) -> bool) {
        for archetype in world.archetypes().skip(self.archetypes.len()) {
            self.add(archetype);
        }
        // An archetype shows only its ids. The generations take a query, which gives one batch for each archetype that
        // has rows.
        let mut query = world.query::<Entity>();
        let mut batches = query.iter_batched(u32::MAX);
        let mut live_ids = 0;
        let mut has_recycled = false;
        for (position, (scanned, archetype)) in self
            .archetypes
            .iter_mut()
            .zip(world.archetypes())
            .enumerate()
        {
            let len = archetype.len() as usize;
            let entities = if len > 0 { batches.next() } else { None };
            if len != scanned.handles.len() || len > 0 && may_differ(position) {
                scanned.read(len, entities);
            }
            scanned.address = archetype.ids().as_ptr().addr();
            live_ids += len;
            has_recycled |= scanned.recycled_rows > 0;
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
        self.clear_evidence = ClearEvidence {
            era: era.flatten(),
            ids: live_ids + self.free.len(),
            has_recycled: has_recycled || self.free.iter().any(|&handle| is_recycled(handle)),
            root,
        };
    }

    /// How many archetypes at the start of the world are those that the last scan found there.
    ///
    /// hecs does not tell one world from another, and an archetype's types lie far from it in memory. So the types of
    /// the empty archetypes are read only if anything else suggests another world.
    fn known_archetypes(&self, world: &World) -> usize {
        let pairs = || self.archetypes.iter().zip(world.archetypes());
        let has_same_types = |scanned: &ScannedArchetype, archetype: &Archetype| {
            archetype
                .component_types()
                .eq(self.types(scanned).iter().copied())
        };
        let looks_the_same = |scanned: &ScannedArchetype, archetype: &Archetype| {
            scanned.address == archetype.ids().as_ptr().addr()
                && scanned.types.len() == archetype.component_types().len()
                && (archetype.is_empty() || has_same_types(scanned, archetype))
        };
        if world.archetypes().len() == self.archetypes.len()
            && pairs().all(|(scanned, archetype)| looks_the_same(scanned, archetype))
        {
            return self.archetypes.len();
        }
        pairs()
            .take_while(|(scanned, archetype)| has_same_types(scanned, archetype))
            .count()
    }

    /// Appends an archetype, with no rows read yet.
    fn add(&mut self, archetype: &Archetype) {
        let start = self.types.len();
        self.types.extend(archetype.component_types());
        self.archetypes.push(ScannedArchetype {
            handles: Vec::new(),
            serial: frame::unique(),
            table: None,
            is_timeless: archetype.has::<Timeless>(),
            recycled_rows: 0,
            types: start..self.types.len(),
            address: 0,
            matched_stamp: None,
            changed: Vec::new(),
        });
    }

    /// Looks for a table for each archetype that has none yet.
    pub fn find_tables(&mut self, snapshot: &Snapshot) {
        for (position, scanned) in self.archetypes.iter_mut().enumerate() {
            if scanned.table.is_none() {
                scanned.table = snapshot.table_of(position, &self.types[scanned.types.clone()]);
            }
        }
    }

    /// Compares each archetype with its table now. Later calls of [`ScannedArchetype::differing_rows`] then look only
    /// at the rows found here, and at those that have changed since.
    pub fn compare_with(&mut self, snapshot: &Snapshot) {
        for scanned in &mut self.archetypes {
            if !scanned.handles.is_empty()
                && let Some(table) = scanned.table
            {
                let recorded = &snapshot.tables[table as usize].handles;
                scanned.changed = scanned.differing_rows(recorded);
                scanned.matched_stamp = Some(recorded.notes().stamp());
            }
        }
    }

    /// The component types of one of its archetypes, in hecs' order.
    pub fn types(&self, scanned: &ScannedArchetype) -> &[TypeId] {
        &self.types[scanned.types.clone()]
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
            .filter(|(_, scanned)| !scanned.handles.is_empty())
    }

    /// The live handles, in query order.
    pub fn live(&self) -> impl Iterator<Item = u64> {
        self.archetypes
            .iter()
            .flat_map(|scanned| scanned.handles.iter().copied())
    }

    /// How many entities are alive.
    pub fn entities(&self) -> usize {
        self.clear_evidence.ids - self.free.len()
    }

    /// How many ids the world has, live and free.
    pub fn ids(&self) -> usize {
        self.clear_evidence.ids
    }

    pub fn bytes(&self) -> usize {
        let rows = |scanned: &ScannedArchetype| {
            8 * scanned.handles.capacity() + 4 * scanned.changed.capacity()
        };
        self.archetypes.capacity() * size_of::<ScannedArchetype>()
            + self.archetypes.iter().map(rows).sum::<usize>()
            + self.types.capacity() * size_of::<TypeId>()
            + 8 * self.free.capacity()
    }

    /// Whether a campaign has entered or left a level since the world showed `earlier`.
    pub fn has_changed_levels_since(&self, earlier: &ClearEvidence) -> bool {
        match &self.clear_evidence.era {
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
            // The same scene is still there.
            if self
                .clear_evidence
                .root
                .is_some_and(|(_, token_now)| token_now == token)
            {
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
        let has_lost_ids = self.clear_evidence.ids < earlier.ids;
        let has_lost_generations = earlier.has_recycled && !self.clear_evidence.has_recycled;
        has_lost_ids || has_lost_generations && !may_spawn_at
    }
}
