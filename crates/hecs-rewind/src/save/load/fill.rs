//! Copies the values into the tables, except where the world has them already.
//!
//! Most of a level is as it was built. Leaving such a column out of its table saves cloning it only to drop it again.
//! A restore needs every column only of the tables in which it revives or reshapes an entity.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use hecs::Archetype;

use super::Load;
use super::identities::copy_placed;
use super::matching::Matching;
use super::pieces::{Piece, Pieces, Store};
use super::runs::overlaps;
use crate::Timeless;
use crate::column::Column;
use crate::registry::IDENTITY;
use crate::snapshot::allocator::ById;
use crate::snapshot::restore::Plan;
use crate::snapshot::{Snapshot, Survey};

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
    fn new(load: &Load<'w>, survey: &Survey) -> Self {
        let mut end = 0;
        let archetypes = load.world.archetypes().map(|archetype| {
            end += archetype.len() as usize;
            (end - archetype.len() as usize, archetype)
        });
        let mut live = Vec::with_capacity(survey.entities());
        survey
            .occupied()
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
    /// `members` has the objects of each table, and `handles` the handle of each object.
    pub(super) fn fill(
        &self,
        snapshot: &mut Snapshot,
        matching: &Matching<'_>,
        (members, handles): (&[Vec<Range<u32>>], &[u64]),
        components: &[Pieces<'_>],
        (plan, survey): (&Plan, &Survey),
    ) {
        // Such a hook can write to the entities that stay.
        let may_change = !plan.remove.is_empty() && !self.registry.hooks().before_remove.is_empty();
        let mut needs_all = vec![may_change; members.len()];
        let spots = plan
            .revive
            .iter()
            .map(|revival| &revival.spot)
            .chain(&plan.reshape);
        spots.for_each(|spot| needs_all[spot.table as usize] = true);

        let mut homes = Homes::new(self, survey);
        for ((table, runs), needs_all) in snapshot.tables.iter_mut().zip(members).zip(needs_all) {
            let homes = if needs_all || runs.is_empty() {
                None
            } else {
                homes.of(runs, handles)
            };
            let is_live = |at: usize| {
                homes
                    .as_ref()
                    .is_some_and(|homes| self.holds(matching, at, &components[at], homes))
            };
            let layout =
                Arc::get_mut(&mut table.layout).expect("a load does not share its layouts");
            layout.components = layout
                .components
                .iter()
                .copied()
                .filter(|&at| !is_live(at))
                .collect();
            let columns = layout
                .components
                .iter()
                .map(|&at| self.copy(at, &components[at], runs));
            table.columns = columns.collect();
        }
    }

    /// Whether the entities have these values now.
    fn holds(
        &self,
        matching: &Matching<'_>,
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
                            let objects = &matching.objects
                                [piece.objects.start as usize..piece.objects.end as usize];
                            objects.iter().all(|object| object.is_as_placed)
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
