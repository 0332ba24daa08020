//! Takes back archetypes and ids, neither of which a hecs world ever gives up, by moving everything to a new world.
//!
//! An archetype left over from an abandoned future would sit at the wrong place in query order when it is next used.
//! Leftover ids would have to go on the freelist, from which `reserve_entities` hands them out in another order.
//!
//! Values that own memory are moved entity by entity, and the others are copied by column. In loose order a seek skips
//! all this, and puts the spare ids at the far end of the freelist.

use crate::snapshot::ScannedWorld;
use std::panic::resume_unwind;

use hecs::{Archetype, ColumnBatchBuilder, Entity, World};

use super::arrange::RowRange;
use super::{Restore, SMALLEST_BATCH, Scope};
use crate::allocator;
use crate::column::entity;
use crate::registry::ComponentType;
use crate::snapshot::{Table, WorldScan, interrupted};

/// One archetype that the new world must have.
enum WantedArchetype {
    /// The old world has it, at this position.
    Existing(usize),
    /// The old world lacks it. Spawning this batch of no rows makes it.
    Missing(ColumnBatchBuilder),
}

/// How to make the new world.
pub(super) struct Rebuild {
    /// The snapshot's archetypes, in its order.
    wanted: Vec<WantedArchetype>,
    /// By archetype: the table that its plain columns will be copied from, so that they need no overwriting first.
    sources: Vec<Option<u32>>,
}

impl Rebuild {
    /// Whether the plain columns of the archetype at this position get their values from the rebuild.
    pub fn writes_plain_columns_of(&self, archetype: u32) -> bool {
        self.sources[archetype as usize].is_some()
    }
}

impl Restore<'_, '_> {
    /// Gives nothing if the world has the snapshot's archetypes in their order, and no spare ids, or if neither
    /// matters.
    ///
    /// `world_ids` counts all ids that hecs has made. The scan sees only those that are live or on the freelist.
    pub(super) fn plan_rebuild(
        &self,
        scan: &WorldScan,
        ranges: &[RowRange],
        world_ids: usize,
    ) -> Option<Rebuild> {
        if self.has_loose_order() {
            return None;
        }
        let wanted = self.wanted_archetypes(scan, ranges);
        let has_spare_ids = world_ids > scan.ids();
        (has_spare_ids || !is_in_order(scan, &wanted)).then(|| Rebuild {
            wanted,
            sources: vec![None; scan.archetypes.len()],
        })
    }

    /// Leaves it to the rebuild to write the plain columns of each archetype that it copies and that is just one table.
    pub(super) fn defer_plain_columns(
        &self,
        world: &World,
        ranges: &[RowRange],
        rebuild: &mut Rebuild,
    ) {
        let archetypes: Vec<_> = world.archetypes().collect();
        for range in ranges {
            let archetype = archetypes[range.archetype as usize];
            let table = &self.snapshot.tables[range.table as usize];
            let is_just_the_table =
                range.len as usize == table.handles.len() && range.len == archetype.len();
            if is_just_the_table && self.column_copiers(archetype).is_some() {
                rebuild.sources[range.archetype as usize] = Some(range.table);
            }
        }
    }

    /// Moves everything to a new world, which has no ids but the live and the listed free ones. Returns whether the
    /// scan describes that one too.
    pub(super) fn rebuild(
        &self,
        world: ScannedWorld<'_>,
        scan: &WorldScan,
        rebuild: Rebuild,
    ) -> bool {
        let Rebuild { wanted, sources } = rebuild;
        let world = world.into_world();
        let mut old = std::mem::take(world);
        let mut is_moved = vec![false; old.archetypes().len()];
        let stays = |at: usize| matches!(wanted[at], WantedArchetype::Existing(from) if from == at);
        let keeps_positions = wanted.len() == is_moved.len() && (0..wanted.len()).all(stays);
        // After the wanted archetypes come any others that have entities, such as timeless ones.
        let occupied: Vec<usize> = old
            .archetypes()
            .enumerate()
            .filter(|(_, archetype)| !archetype.is_empty())
            .map(|(position, _)| position)
            .collect();
        for archetype in wanted
            .into_iter()
            .chain(occupied.into_iter().map(WantedArchetype::Existing))
        {
            let position = match archetype {
                WantedArchetype::Existing(position) => position,
                WantedArchetype::Missing(batch) => {
                    allocator::spawn_batch_as(world, &[], batch.build().expect("it has no rows"));
                    continue;
                }
            };
            if std::mem::replace(&mut is_moved[position], true) {
                continue;
            }
            let source = sources[position].map(|table| &self.snapshot.tables[table as usize]);
            let handles = scan.of(position);
            // Copying a column runs the game's `Clone`.
            let moved = interrupted::attempt(|| {
                self.move_archetype(&mut old, position, handles, source, world)
            });
            if let Err(panic) = moved {
                move_the_rest(&mut old, world);
                resume_unwind(panic);
            }
        }
        allocator::set_free(world, &scan.free);
        keeps_positions && world.archetypes().len() == is_moved.len()
    }

    /// The archetype for each of the snapshot's tables, in its order, and each once.
    fn wanted_archetypes(&self, scan: &WorldScan, ranges: &[RowRange]) -> Vec<WantedArchetype> {
        // By table: the archetype that has its first entities. The ranges are read backwards, so that the first wins.
        let mut by_entities = vec![None; self.snapshot.tables.len()];
        for range in ranges.iter().rev() {
            by_entities[range.table as usize] = Some(range.archetype as usize);
        }
        // By table: the archetype that has its types.
        let mut by_types = vec![None; self.snapshot.tables.len()];
        for (position, scanned) in scan.archetypes.iter().enumerate() {
            if let Some(table) = scanned.table {
                by_types[table as usize] = Some(position);
            }
        }
        let mut is_listed = vec![false; scan.archetypes.len()];
        let mut wanted = Vec::new();
        for &table in self.snapshot.order.iter() {
            let table = table as usize;
            let layout = &self.snapshot.tables[table].layout;
            // After a load, entities can have more unregistered components than they had when they were saved.
            let may_differ = !layout.is_complete() || self.scope == Scope::Load;
            match by_types[table].or(by_entities[table].filter(|_| may_differ)) {
                Some(position) if is_listed[position] => {}
                Some(position) => {
                    is_listed[position] = true;
                    wanted.push(WantedArchetype::Existing(position));
                }
                None => wanted.extend(self.empty_archetype(table).map(WantedArchetype::Missing)),
            }
        }
        wanted
    }

    /// A batch of no rows that makes the table's archetype, if the world is to have one for it.
    pub(super) fn empty_archetype(&self, table: usize) -> Option<ColumnBatchBuilder> {
        let layout = &self.snapshot.tables[table].layout;
        if layout.timeless || !self.snapshot.is_first_of_its_types(table) {
            return None;
        }
        let types = layout.types.iter().copied();
        self.known_types.batch(self.registry, types, 0)
    }

    /// The archetype's components, if all of them can be copied.
    pub(super) fn copiers(&self, archetype: &Archetype) -> Option<Vec<(usize, &ComponentType)>> {
        let components = archetype
            .component_types()
            .map(|id| self.registry.component_of(id));
        components
            .map(|found| found.filter(|(_, component)| component.access.can_copy()))
            .collect()
    }

    /// Like [`copiers`](Self::copiers), but only if a copy is as good as a move, and the archetype is long enough to
    /// make it the faster way.
    fn column_copiers(&self, archetype: &Archetype) -> Option<Vec<(usize, &ComponentType)>> {
        if (archetype.len() as usize) < SMALLEST_BATCH {
            return None;
        }
        let owns_nothing = |(at, _): &(usize, _)| !self.registry.declared()[*at].needs_drop;
        self.copiers(archetype)
            .filter(|copiers| copiers.iter().all(owns_nothing))
    }

    /// Puts the entities of one archetype into the new world. Plain columns are copied from `source`, if there is one.
    ///
    /// hecs can move values only entity by entity. So those that own nothing are copied, which goes by column.
    fn move_archetype(
        &self,
        old: &mut World,
        position: usize,
        handles: &[u64],
        source: Option<&Table>,
        new: &mut World,
    ) {
        let handles: Vec<Entity> = handles.iter().copied().map(entity).collect();
        let archetype = old
            .archetypes()
            .nth(position)
            .expect("the position is the old world's");
        let copiers = match self.column_copiers(archetype) {
            Some(copiers) => copiers,
            // With no entity to move, only a batch of no rows can make the archetype.
            None if handles.is_empty() => Vec::new(),
            None => {
                for handle in handles {
                    allocator::put_back(new, old, handle, handle);
                }
                return;
            }
        };
        if let Some(batch) =
            self.known_types
                .batch(self.registry, archetype.component_types(), archetype.len())
        {
            for (at, component) in copiers {
                component
                    .access
                    .copy(archetype, source.and_then(|table| table.column(at)), &batch);
            }
            allocator::spawn_batch_as(
                new,
                &handles,
                batch.build().expect("every column was filled"),
            );
        }
    }
}

/// After a panic, rescues what no later restore could bring back, such as timeless entities. A move runs none of a
/// game's code.
fn move_the_rest(old: &mut World, new: &mut World) {
    let rest: Vec<Entity> = old
        .query_mut::<Entity>()
        .into_iter()
        .filter(|&entity| !new.contains(entity))
        .collect();
    for handle in rest {
        allocator::put_back(new, old, handle, handle);
    }
}

/// Whether the world has all wanted archetypes in their order, and no empty one besides.
///
/// Timeless archetypes do not count: they would call for a new world on every seek.
fn is_in_order(scan: &WorldScan, wanted: &[WantedArchetype]) -> bool {
    let archetypes = &scan.archetypes;
    let mut is_wanted = vec![false; archetypes.len()];
    let mut last = 0;
    for wanted in wanted {
        match *wanted {
            WantedArchetype::Existing(position) if archetypes[position].is_timeless => {}
            WantedArchetype::Existing(position) if position >= last => {
                last = position;
                is_wanted[position] = true;
            }
            _ => return false,
        }
    }
    // The archetype of no components is in every world from the start.
    let mut others = archetypes.iter().zip(is_wanted).skip(1);
    others
        .all(|(scanned, is_wanted)| is_wanted || scanned.is_timeless || !scanned.handles.is_empty())
}
