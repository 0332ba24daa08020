//! Copies the values into the tables, except where the world has them already.
//!
//! Most of a level is as it was built. Leaving such a column out of its table saves cloning it only to drop it again.
//! A restore needs every column only of the tables in which it revives or reshapes an entity.

use std::cell::OnceCell;
use std::ops::Range;

use hecs::Archetype;

use super::tables::Group;
use crate::Timeless;
use crate::allocator::ById;
use crate::column::AnyColumn;
use crate::registry::IDENTITY;
use crate::save::load::Load;
use crate::save::load::bind::Binding;
use crate::save::load::decode::{ComponentValues, Store, ValueRange, copy_placed};
use crate::save::ranges::overlaps;
use crate::snapshot::restore::Scope;
use crate::snapshot::{Layout, Snapshot, WorldScan};

/// Consecutive objects whose live entities are consecutive rows of one archetype.
struct LiveRange<'w> {
    objects: Range<u32>,
    archetype: &'w Archetype,
    /// That of the first object.
    row: usize,
}

/// Finds the archetypes and rows of live entities. It is quickest when asked in query order.
struct LiveRows<'w> {
    /// The handles of all entities, in query order.
    live: Vec<u64>,
    /// Each archetype, after the position of its first entity in `live`.
    archetypes: Vec<(usize, &'w Archetype)>,
    /// Finds a handle in `live`. It is built only if the objects come in another order.
    positions: OnceCell<ById>,
    /// The position at which the last range ended, and the next one probably starts.
    next: usize,
}

impl<'w> LiveRows<'w> {
    fn new(load: &Load<'w>, scan: &WorldScan) -> Self {
        let mut end = 0;
        let archetypes = load.world.archetypes().map(|archetype| {
            end += archetype.len() as usize;
            (end - archetype.len() as usize, archetype)
        });
        let mut live = Vec::with_capacity(scan.entities());
        for (_, scanned) in scan.occupied() {
            live.extend_from_slice(&scanned.handles);
        }
        Self {
            live,
            archetypes: archetypes.collect(),
            positions: OnceCell::new(),
            next: 0,
        }
    }

    /// Where the entities of these objects are. `handles` is by object.
    ///
    /// It gives nothing if one is timeless, since a restore maps the references of those.
    fn locate(&mut self, ranges: &[Range<u32>], handles: &[u64]) -> Option<Vec<LiveRange<'w>>> {
        let live = &self.live[..];
        let mut locations = Vec::new();
        for mut objects in ranges.iter().cloned() {
            while let wanted @ [first, ..] = &handles[objects.start as usize..objects.end as usize]
            {
                if live.get(self.next) != Some(first) {
                    self.next =
                        self.positions.get_or_init(|| ById::new(live)).get(*first)? as usize;
                }
                // An empty archetype starts where the next one does, so it is the last with such a start that has the row.
                let after = self
                    .archetypes
                    .partition_point(|(start, _)| *start <= self.next);
                let (start, archetype) = self.archetypes[after - 1];
                let rows = &live[self.next..start + archetype.len() as usize];
                // The range goes on for as long as the archetype has the wanted handles in order. The first is known to
                // fit.
                let len = rows
                    .iter()
                    .zip(wanted)
                    .take_while(|(live, wanted)| live == wanted)
                    .count();
                let end = objects.start + len as u32;
                locations.push(LiveRange {
                    objects: objects.start..end,
                    archetype,
                    row: self.next - start,
                });
                objects.start = end;
                self.next += len;
            }
        }
        locations
            .iter()
            .all(|location| !location.archetype.has::<Timeless>())
            .then_some(locations)
    }
}

impl ComponentValues<'_> {
    /// The values of some objects, each range with its store. The ranges must have been sorted by object.
    fn within(&self, objects: Range<u32>) -> impl Iterator<Item = (&Store<'_>, ValueRange)> {
        let ranges = overlaps(&self.ranges, |range| range.objects.clone(), objects);
        ranges.map(|(range, objects)| {
            (
                &self.stores[range.store as usize],
                range.narrowed_to(objects),
            )
        })
    }
}

impl Load<'_> {
    /// Makes the snapshot for the restore, with one table for each group. The caller adds the resources.
    pub(super) fn fill(
        &self,
        groups: Vec<Group>,
        binding: &Binding,
        components: &[ComponentValues<'_>],
        scan: &WorldScan,
    ) -> Snapshot {
        let staying = || binding.live.iter().flatten().count() + binding.outside.len();
        // A `before_remove` hook runs if any entity goes, and can write to those that stay. Their values must then be
        // restored.
        let may_change =
            !self.registry.hooks().before_remove.is_empty() && scan.entities() > staying();
        let mut live_rows = LiveRows::new(self, scan);
        let mut snapshot = Snapshot::default();
        for group in groups {
            let locations = if may_change {
                None
            } else {
                self.locate_if_in_shape(&group, binding, &mut live_rows)
            };
            let is_held = |&at: &usize| {
                locations
                    .as_ref()
                    .is_some_and(|locations| self.holds(binding, at, &components[at], locations))
            };
            let (held, needed): (Vec<usize>, Vec<usize>) =
                group.components.iter().partition(|at| is_held(at));

            // The components that are right already count as types that the restore leaves alone.
            let others = [&held[..], &group.others].concat();
            let layout = Layout::of_save(self.registry, needed, &others, group.undeclared);
            let table = snapshot.add_table(self.registry, layout);
            let table = &mut snapshot.tables[table];
            let handles: Vec<&[u64]> = group
                .object_indices()
                .map(|range| &binding.handles[range])
                .collect();
            table.handles = handles.concat().into();
            let columns = table.layout.components.iter();
            table.columns = columns
                .map(|&at| self.copy(at, &components[at], &group.objects))
                .collect();
        }
        // The groups were in the order of their archetypes already.
        snapshot.order = (0..snapshot.tables.len() as u32).collect::<Vec<_>>().into();
        snapshot.free = binding.free.clone().into();
        snapshot
    }

    /// Where a group's entities are, if all are alive and have the right components. Only then can its table do without
    /// some columns.
    fn locate_if_in_shape<'w>(
        &self,
        group: &Group,
        binding: &Binding,
        live_rows: &mut LiveRows<'w>,
    ) -> Option<Vec<LiveRange<'w>>> {
        let is_alive = group
            .object_indices()
            .all(|range| binding.live[range].iter().all(Option::is_some));
        if !is_alive || group.objects.is_empty() {
            return None;
        }
        let locations = live_rows.locate(&group.objects, &binding.handles)?;
        self.have_components(&locations, &group.components)
            .then_some(locations)
    }

    /// Whether the entities have just these of the components that a load manages, so that none must be reshaped.
    fn have_components(&self, locations: &[LiveRange<'_>], components: &[usize]) -> bool {
        let mut archetypes = locations.chunk_by(|a, b| std::ptr::eq(a.archetype, b.archetype));
        archetypes.all(|locations| {
            let types = locations[0].archetype.component_types();
            Scope::Load.has_just(self.registry, types, components)
        })
    }

    /// Whether the live entities have these values already.
    fn holds(
        &self,
        binding: &Binding,
        component: usize,
        values: &ComponentValues<'_>,
        locations: &[LiveRange<'_>],
    ) -> bool {
        let access = &self.registry.components()[component].access;
        locations.iter().all(|location| {
            let LiveRange {
                objects,
                archetype,
                row,
            } = location;
            values.within(objects.clone()).all(|(store, range)| {
                let first = row + (range.objects.start - objects.start) as usize;
                let rows = first..first + range.objects.len();
                match store {
                    // The baseline's identities lack their placements, so they never compare equal. The binding has
                    // checked the rest.
                    Store::Level(_) if component == IDENTITY => {
                        let objects = range.objects.start as usize..range.objects.end as usize;
                        !binding.is_as_placed[objects].contains(&false)
                    }
                    Store::Level(column) => {
                        access.holds(archetype, rows, *column, range.row as usize)
                    }
                    Store::Owned(column) => {
                        access.holds(archetype, rows, &**column, range.row as usize)
                    }
                    // The saved bytes would have to be copied into a column before they could be compared.
                    Store::Array(..) => false,
                }
            })
        })
    }

    /// Makes one column of a table, with the values of these objects.
    fn copy(
        &self,
        component: usize,
        values: &ComponentValues<'_>,
        ranges: &[Range<u32>],
    ) -> Box<dyn AnyColumn> {
        let mut copy = self.registry.components()[component].access.empty();
        copy.reserve(ranges.iter().map(Range::len).sum());
        for (store, range) in ranges
            .iter()
            .flat_map(|objects| values.within(objects.clone()))
        {
            match store {
                Store::Level(column) if component == IDENTITY => {
                    copy_placed(copy.rows_mut(), column.rows(), range.rows());
                }
                Store::Level(column) => copy.extend_from(*column, range.rows()),
                Store::Owned(column) => copy.extend_from(&**column, range.rows()),
                Store::Array(codec, saved) => {
                    codec.extend_from_array(&mut *copy, *saved, range.rows())
                }
            }
        }
        copy
    }
}
