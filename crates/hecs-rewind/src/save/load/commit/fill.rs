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
use crate::column::Column;
use crate::registry::IDENTITY;
use crate::save::load::Load;
use crate::save::load::bind::Binding;
use crate::save::load::decode::{Piece, Pieces, Store, copy_placed};
use crate::save::runs::overlaps;
use crate::snapshot::restore::Scope;
use crate::snapshot::{Layout, Snapshot, WorldScan};

/// Consecutive objects whose entities are consecutive rows of an archetype.
struct Home<'w> {
    objects: Range<u32>,
    archetype: &'w Archetype,
    row: usize,
}

/// Finds the archetype and the row of a live entity.
struct Homes<'w> {
    /// In query order.
    live: Vec<u64>,
    /// Each with the position of its first entity among those.
    archetypes: Vec<(usize, &'w Archetype)>,
    positions: OnceCell<ById>,
    /// Where the last run ended, and the next one probably starts.
    next: usize,
}

impl<'w> Homes<'w> {
    fn new(load: &Load<'w>, scan: &WorldScan) -> Self {
        let mut end = 0;
        let archetypes = load.world.archetypes().map(|archetype| {
            end += archetype.len() as usize;
            (end - archetype.len() as usize, archetype)
        });
        let mut live = Vec::with_capacity(scan.entities());
        scan.occupied()
            .for_each(|(_, seen)| live.extend_from_slice(&seen.handles));
        Self {
            live,
            archetypes: archetypes.collect(),
            positions: OnceCell::new(),
            next: 0,
        }
    }

    /// `handles` is by object. Gives nothing if one is timeless, since a restore maps the references of those.
    fn of(&mut self, runs: &[Range<u32>], handles: &[u64]) -> Option<Vec<Home<'w>>> {
        let (live, mut homes) = (&self.live[..], Vec::new());
        for mut objects in runs.iter().cloned() {
            while let wanted @ [first, ..] = &handles[objects.start as usize..objects.end as usize]
            {
                if live.get(self.next) != Some(first) {
                    self.next =
                        self.positions.get_or_init(|| ById::new(live)).get(*first)? as usize;
                }
                let (start, archetype) =
                    self.archetypes[self.archetypes.partition_point(|it| it.0 <= self.next) - 1];
                let rows = &live[self.next..start + archetype.len() as usize];
                let len = rows
                    .iter()
                    .zip(wanted)
                    .take_while(|(live, wanted)| live == wanted)
                    .count();
                let end = objects.start + len as u32;
                homes.push(Home {
                    objects: objects.start..end,
                    archetype,
                    row: self.next - start,
                });
                (objects.start, self.next) = (end, self.next + len);
            }
        }
        homes
            .iter()
            .all(|home| !home.archetype.has::<Timeless>())
            .then_some(homes)
    }
}

impl Pieces<'_> {
    fn within(&self, objects: Range<u32>) -> impl Iterator<Item = (&Store<'_>, Piece)> {
        let pieces = overlaps(&self.pieces, |piece| piece.objects.clone(), objects);
        pieces.map(|(piece, objects)| (&self.stores[piece.store as usize], piece.part(objects)))
    }
}

impl Load<'_> {
    /// The snapshot for a restore, but for its resources.
    pub(super) fn fill(
        &self,
        groups: Vec<Group>,
        binding: &Binding,
        components: &[Pieces<'_>],
        scan: &WorldScan,
    ) -> Snapshot {
        let staying = || binding.live.iter().flatten().count() + binding.outside.len();
        // Such a hook can write to the entities that stay.
        let may_change =
            !self.registry.hooks().before_remove.is_empty() && scan.entities() > staying();
        let (mut homes, mut snapshot) = (Homes::new(self, scan), Snapshot::default());
        for group in groups {
            let objects = || {
                group
                    .objects
                    .iter()
                    .map(|run| run.start as usize..run.end as usize)
            };
            let is_alive = objects().all(|run| binding.live[run].iter().all(Option::is_some));
            let homes = (is_alive && !may_change && !group.objects.is_empty())
                .then(|| homes.of(&group.objects, &binding.of))
                .flatten()
                .filter(|homes| self.have_components(homes, &group.components));
            let is_held = |&at: &usize| {
                homes
                    .as_ref()
                    .is_some_and(|it| self.holds(binding, at, &components[at], it))
            };
            let (held, needed): (Vec<usize>, Vec<usize>) =
                group.components.iter().partition(|it| is_held(it));

            let others = [&held[..], &group.others].concat();
            let layout = Layout::of_save(self.registry, needed, &others, group.undeclared);
            let table = snapshot.add_table(self.registry, layout);
            let table = &mut snapshot.tables[table];
            let handles: Vec<&[u64]> = objects().map(|run| &binding.of[run]).collect();
            table.handles = handles.concat().into();
            let columns = table.layout.components.iter();
            table.columns = columns
                .map(|&at| self.copy(at, &components[at], &group.objects))
                .collect();
        }
        snapshot.order = (0..snapshot.tables.len() as u32).collect::<Vec<_>>().into();
        snapshot.free = binding.free.clone().into();
        snapshot
    }

    /// Whether the entities have just these of the components that a load manages, so that none must be reshaped.
    fn have_components(&self, homes: &[Home<'_>], components: &[usize]) -> bool {
        let mut archetypes = homes.chunk_by(|a, b| std::ptr::eq(a.archetype, b.archetype));
        archetypes.all(|homes| {
            let types = homes[0].archetype.component_types();
            Scope::Load.has_just(self.registry, types, components)
        })
    }

    /// Whether the entities have these values now.
    fn holds(
        &self,
        binding: &Binding,
        component: usize,
        values: &Pieces<'_>,
        homes: &[Home<'_>],
    ) -> bool {
        let access = &self.registry.components()[component].access;
        homes.iter().all(
            |Home {
                 objects,
                 archetype,
                 row,
             }| {
                values.within(objects.clone()).all(|(store, piece)| {
                    let first = row + (piece.objects.start - objects.start) as usize;
                    let rows = first..first + piece.objects.len();
                    match store {
                        Store::Level(_) if component == IDENTITY => {
                            let objects = piece.objects.start as usize..piece.objects.end as usize;
                            !binding.is_as_placed[objects].contains(&false)
                        }
                        Store::Level(column) => {
                            access.holds(archetype, rows, *column, piece.row as usize)
                        }
                        Store::Owned(column) => {
                            access.holds(archetype, rows, &**column, piece.row as usize)
                        }
                        Store::Array(..) => false,
                    }
                })
            },
        )
    }

    fn copy(&self, component: usize, values: &Pieces<'_>, runs: &[Range<u32>]) -> Box<dyn Column> {
        let mut copy = self.registry.components()[component].access.empty();
        copy.reserve(runs.iter().map(Range::len).sum());
        for (store, piece) in runs
            .iter()
            .flat_map(|objects| values.within(objects.clone()))
        {
            match store {
                Store::Level(column) if component == IDENTITY => {
                    copy_placed(copy.rows_mut(), column.rows(), piece.rows());
                }
                Store::Level(column) => copy.extend_from(*column, piece.rows()),
                Store::Owned(column) => copy.extend_from(&**column, piece.rows()),
                Store::Array(codec, saved) => {
                    codec.extend_from_array(&mut *copy, *saved, piece.rows())
                }
            }
        }
        copy
    }
}
