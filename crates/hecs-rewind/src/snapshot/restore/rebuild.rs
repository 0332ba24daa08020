//! Takes back archetypes and ids, neither of which a hecs world ever gives up, by moving everything to a new world.
//!
//! An archetype left over from an abandoned future would sit at the wrong place in query order when it is next used.
//! Leftover ids would have to go on the freelist, from which `reserve_entities` hands them out in another order.

use std::any::TypeId;
use std::panic::resume_unwind;

use ahash::{AHashMap, AHashSet};
use hecs::{Archetype, ColumnBatchBuilder, ColumnBatchType, Entity, TypeInfo, World};

use super::arrange::RowRange;
use super::{Restore, SMALLEST_BATCH, Scope};
use crate::Registry;
use crate::allocator;
use crate::column::entity;
use crate::registry::ComponentType;
use crate::snapshot::{Table, WorldScan, interrupted};

/// What hecs needs to know of an undeclared type in order to make an empty archetype with it.
#[derive(Default)]
pub(crate) struct KnownTypes {
    known: AHashMap<TypeId, TypeInfo>,
    wanted: AHashSet<TypeId>,
}

impl KnownTypes {
    pub fn look_out_for(&mut self, types: impl Iterator<Item = TypeId>) {
        self.wanted
            .extend(types.filter(|id| !self.known.contains_key(id)));
    }

    /// hecs shows type information only on an entity that is being moved. Moving the last row changes no order.
    pub fn learn(&mut self, world: &mut World, scan: &WorldScan) {
        while !self.wanted.is_empty() {
            let mut archetypes = world
                .archetypes()
                .enumerate()
                .filter(|(_, archetype)| !archetype.is_empty());
            let found = archetypes
                .find(|(_, archetype)| self.wanted.iter().any(|id| archetype.has_dynamic(*id)));
            let Some(&last) = found.and_then(|(position, _)| scan.of(position).last()) else {
                return;
            };
            drop(archetypes);
            for info in allocator::types_of_last(world, entity(last)) {
                self.wanted.remove(&info.id());
                self.known.insert(info.id(), info);
            }
            allocator::set_free(world, &scan.free);
        }
    }

    pub(super) fn batch(
        &self,
        registry: &Registry,
        types: impl Iterator<Item = TypeId>,
        len: u32,
    ) -> Option<ColumnBatchBuilder> {
        let mut batch = ColumnBatchType::new();
        for id in types {
            let declared = registry.position(id).map(|at| registry.declared()[at].info);
            batch.add_dynamic(declared.or_else(|| self.known.get(&id).copied())?);
        }
        Some(batch.into_batch(len))
    }
}

enum Wanted {
    /// The archetype at this position.
    Existing(usize),
    Missing(ColumnBatchBuilder),
}

/// How to make the new world.
pub(super) struct Rebuild {
    wanted: Vec<Wanted>,
    /// By archetype: the table that its plain columns will be copied from, so that they need no overwriting first.
    sources: Vec<Option<u32>>,
}

impl Rebuild {
    pub fn writes_plain_columns_of(&self, archetype: u32) -> bool {
        self.sources[archetype as usize].is_some()
    }
}

impl Restore<'_, '_> {
    /// Gives nothing if the world has the snapshot's archetypes in their order, and no spare ids, or if neither
    /// matters. It needs a fresh survey.
    pub(super) fn plan_rebuild(
        &self,
        scan: &WorldScan,
        runs: &[RowRange],
        has_spare_ids: bool,
    ) -> Option<Rebuild> {
        if self.has_loose_order() {
            return None;
        }
        let wanted = self.wanted_archetypes(scan, runs);
        (has_spare_ids || !is_in_order(scan, &wanted)).then(|| Rebuild {
            wanted,
            sources: vec![None; scan.archetypes.len()],
        })
    }

    /// Leaves it to the rebuild to write the plain columns of each archetype that it copies and that is just one table.
    pub(super) fn defer_plain_columns(
        &self,
        world: &World,
        runs: &[RowRange],
        rebuild: &mut Rebuild,
    ) {
        let archetypes: Vec<_> = world.archetypes().collect();
        for run in runs.iter().filter(|run| {
            run.len as usize == self.snapshot.tables[run.table as usize].handles.len()
        }) {
            let archetype = archetypes[run.archetype as usize];
            if run.len == archetype.len() && self.column_copiers(archetype).is_some() {
                rebuild.sources[run.archetype as usize] = Some(run.table);
            }
        }
    }

    /// Leaves the world no ids but the live and the listed free ones. It needs a fresh survey, and returns whether that
    /// is still fresh.
    pub(super) fn rebuild(
        &self,
        world: &mut World,
        scan: &WorldScan,
        Rebuild { wanted, sources }: Rebuild,
    ) -> bool {
        let mut old = std::mem::take(world);
        let mut moved = vec![false; old.archetypes().len()];
        let keeps_positions = wanted.len() == moved.len()
            && (0..)
                .zip(&wanted)
                .all(|(at, it)| matches!(it, Wanted::Existing(position) if *position == at));
        let others: Vec<usize> = old
            .archetypes()
            .enumerate()
            .filter(|(_, it)| !it.is_empty())
            .map(|(at, _)| at)
            .collect();
        for wanted in wanted
            .into_iter()
            .chain(others.into_iter().map(Wanted::Existing))
        {
            match wanted {
                Wanted::Missing(batch) => {
                    allocator::spawn_batch_as(world, &[], batch.build().expect("it has no rows"))
                }
                Wanted::Existing(position) if std::mem::replace(&mut moved[position], true) => {}
                Wanted::Existing(position) => {
                    let source =
                        sources[position].map(|table| &self.snapshot.tables[table as usize]);
                    let handles = scan.of(position);
                    let done = interrupted::attempt(|| {
                        self.move_archetype(&mut old, position, handles, source, world)
                    });
                    if let Err(panic) = done {
                        move_the_rest(&mut old, world);
                        resume_unwind(panic);
                    }
                }
            }
        }
        allocator::set_free(world, &scan.free);
        keeps_positions && world.archetypes().len() == moved.len()
    }

    fn wanted_archetypes(&self, scan: &WorldScan, runs: &[RowRange]) -> Vec<Wanted> {
        let mut homes = vec![None; self.snapshot.tables.len()];
        runs.iter()
            .rev()
            .for_each(|run| homes[run.table as usize] = Some(run.archetype as usize));
        let mut existing = vec![None; self.snapshot.tables.len()];
        for (position, seen) in scan.archetypes.iter().enumerate() {
            seen.table
                .inspect(|&table| existing[table as usize] = Some(position));
        }
        let mut seen = vec![false; scan.archetypes.len()];
        let wanted = self
            .snapshot
            .order
            .iter()
            .map(|&table| table as usize)
            .filter_map(|table| {
                let layout = &self.snapshot.tables[table].layout;
                // After a load, entities can have more unregistered components than they had when they were saved.
                let may_differ = !layout.is_complete() || self.scope == Scope::Load;
                match existing[table].or(homes[table].filter(|_| may_differ)) {
                    Some(position) => (!std::mem::replace(&mut seen[position], true))
                        .then_some(Wanted::Existing(position)),
                    None => self.empty_archetype(table).map(Wanted::Missing),
                }
            });
        wanted.collect()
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
            .map(|component| component.filter(|(_, it)| it.access.can_copy()))
            .collect()
    }

    /// The same, if a copy is as good as a move, and the archetype is long enough to make it the faster way.
    fn column_copiers(&self, archetype: &Archetype) -> Option<Vec<(usize, &ComponentType)>> {
        if (archetype.len() as usize) < SMALLEST_BATCH {
            return None;
        }
        let owns_nothing = |(at, _): &(usize, _)| !self.registry.declared()[*at].needs_drop;
        self.copiers(archetype)
            .filter(|copiers| copiers.iter().all(owns_nothing))
    }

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
        let Some(copiers) = self
            .column_copiers(archetype)
            .or(handles.is_empty().then(Vec::new))
        else {
            return handles
                .into_iter()
                .for_each(|handle| allocator::put_back(new, old, handle, handle));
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

/// Saves what no later restore could bring back, such as timeless entities. A move runs none of a game's code.
fn move_the_rest(old: &mut World, new: &mut World) {
    let rest: Vec<Entity> = old
        .query_mut::<Entity>()
        .into_iter()
        .filter(|&entity| !new.contains(entity))
        .collect();
    rest.into_iter()
        .for_each(|handle| allocator::put_back(new, old, handle, handle));
}

/// Timeless archetypes do not count: they would call for a new world on every seek.
fn is_in_order(scan: &WorldScan, wanted: &[Wanted]) -> bool {
    let archetypes = &scan.archetypes;
    let mut is_wanted = vec![false; archetypes.len()];
    let mut last = 0;
    for wanted in wanted {
        match *wanted {
            Wanted::Existing(position) if archetypes[position].is_timeless => {}
            Wanted::Existing(position) if position >= last => {
                (last, is_wanted[position]) = (position, true)
            }
            _ => return false,
        }
    }
    // The archetype of no components is in every world from the start.
    let mut others = archetypes.iter().zip(is_wanted).skip(1);
    others.all(|(seen, is_wanted)| is_wanted || seen.is_timeless || !seen.handles.is_empty())
}

/// Reverses the order of the archetypes, and leaves the world many ids that were never used, or none.
///
/// In loose order a real rollback changes both only now and then, when the replay differs from the first play.
pub(crate) fn upset_order(world: &mut World, has_spare_ids: bool) {
    const SPARE_IDS: usize = 256;
    let mut scan = WorldScan::default();
    scan.take(world);
    let mut old = std::mem::take(world);
    for handle in scan.archetypes.iter().rev().flat_map(|seen| &seen.handles) {
        allocator::put_back(world, &mut old, entity(*handle), entity(*handle));
    }
    let ids = scan.ids();
    let spare = allocator::unused(0..ids)
        .zip(&scan.free)
        .take_while(|(unused, free)| unused == *free);
    let spare = spare.count();
    let (used_ids, wanted) = (ids - spare, if has_spare_ids { SPARE_IDS } else { 0 });
    let free: Vec<u64> = allocator::unused(used_ids..used_ids + wanted)
        .chain(scan.free.split_off(spare))
        .collect();
    allocator::set_free(world, &free);
}
