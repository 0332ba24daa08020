//! Sends some objects back in time, while the rest of the world stays.

mod cast;
mod revivals;

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};

use self::cast::{Cast, Selection};
pub(super) use self::revivals::Revivals;
use super::Timeline;
use super::kinship::Kinship;
use super::ring::Survivors;
use crate::allocator::{self, successor};
use crate::column::{bits, entity};
use crate::registry::{ScratchWorld, is_bookkeeping};
use crate::snapshot::restore::{Lost, Plan, Recall, Restore, Revival, Scope, Spot};
use crate::snapshot::{Snapshot, interrupted};
use crate::{Context, Error, Frame};

/// What a [recall](Timeline::recall) did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recalled {
    /// The living entities that got their earlier values.
    pub restored: Vec<Entity>,
    /// Those that came back to life, under their handles now.
    pub revived: Vec<Entity>,
    /// Those that were despawned, because they did not exist yet.
    pub removed: Vec<Entity>,
    /// The frame's handle and the new one for each revived entity whose id has been used since. Registered references have
    /// followed it.
    pub moved: Vec<(Entity, Entity)>,
    /// Each recalled entity that refers to one which is not alive, and the handle that it holds for that.
    pub dangling: Vec<(Entity, Entity)>,
    /// Revived entities that lack components which they had.
    pub lost: Vec<Lost>,
    /// Timeless entities whose parent went. They have none until it returns.
    pub orphaned: Vec<Entity>,
}

impl Timeline {
    /// Makes some objects what they were in a kept frame, and leaves the rest of the world as it is.
    ///
    /// It takes in all that are below them now or were then. One that has died is revived, as by a seek, and one that did not
    /// exist yet is despawned. The change is the game's own: the next [`record`](Self::record) keeps it, and a seek undoes it.
    ///
    /// ```
    /// use hecs_rewind::{Capacity, Registry, Timeline};
    ///
    /// let mut timeline = Timeline::new(&Registry::builder().component::<u32>("x").build()?, Capacity::frames(60));
    /// let mut world = hecs::World::new();
    /// let [hero, boulder] = [0_u32, 0].map(|x| world.spawn((x,)));
    /// let before = timeline.record(&mut world);
    /// world.query_mut::<&mut u32>().into_iter().for_each(|x| *x += 9);
    ///
    /// timeline.recall(&mut world, &[boulder], before)?;
    /// assert_eq!([*world.get::<&u32>(hero)?, *world.get::<&u32>(boulder)?], [9, 0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// As for [`recall_with`](Self::recall_with).
    pub fn recall(
        &mut self,
        world: &mut World,
        objects: &[Entity],
        frame: Frame,
    ) -> Result<Recalled, Error> {
        self.recall_with(world, objects, frame, &Context::new())
    }

    /// Like [`recall`](Self::recall), with whatever prefabs and hooks need. Resources do not go back, but those that can hold
    /// a reference must be lent mutably if an object is revived under a new handle.
    ///
    /// # Errors
    /// [`Error::CannotRecall`] if one of the objects has no past there, and the errors of [`seek_with`](Self::seek_with).
    pub fn recall_with(
        &mut self,
        world: &mut World,
        objects: &[Entity],
        frame: Frame,
        context: &Context<'_>,
    ) -> Result<Recalled, Error> {
        let mut past = self.copy_of(frame)?;
        self.registry.check_resources(context, true, |_| false)?;
        interrupted::check(world)?;
        self.recorder.scan.take(world);
        if self.recorder.scan.has_changed_levels_since(&self.signs) {
            return Err(Error::LevelChanged);
        }
        let was_cleared = self.was_cleared();
        let kinship = self.kinship_of_world(frame, was_cleared)?;

        let cast = Cast::new(
            &self.registry,
            world,
            &past,
            &kinship,
            self.revivals.in_force(&self.ring, self.position, frame),
        );
        let Selection { returning, unborn } = cast.select(objects)?;
        let mut free = self.recorder.scan.free.clone();
        let new_handles = give_handles(&cast, &returning, &mut free, self.recorder.scan.ids());
        let follow: AHashMap<Entity, Entity> = new_handles
            .iter()
            .filter_map(|(then, new)| Some((cast.latest(*then).filter(|old| old != new)?, *new)))
            .collect();
        self.registry.check_resources(context, true, |storage| {
            storage.may_refer && !follow.is_empty()
        })?;

        let adopted: Vec<(Entity, Entity)> = new_handles
            .iter()
            .map(|(then, new)| (*then, *new))
            .filter(|it| cast.latest(it.0).is_none())
            .collect();

        let mut targets: Vec<(Spot, Entity)> = returning
            .iter()
            .map(|(then, now)| (cast.spot(*then), now.unwrap_or_else(|| new_handles[then])))
            .collect();
        targets.sort_unstable();
        let links = links_of(&past, &targets, |then| match new_handles.get(&then) {
            _ if allocator::is_never_live(then) => then,
            Some(new) => *new,
            None => cast
                .living(then)
                .or(cast.latest(then))
                .unwrap_or_else(allocator::placeholder),
        });
        relink(&mut past, &targets, &links);

        let (restored, revived): (Vec<_>, Vec<_>) = targets
            .iter()
            .partition(|(_, entity)| world.contains(*entity));
        let revive = revived.iter().map(|&(spot, entity)| Revival {
            spot,
            entity,
            staged: None,
        });
        let mut plan = Plan {
            remove: unborn,
            outside: self
                .recorder
                .scan
                .occupied()
                .filter(|(_, it)| it.is_timeless)
                .flat_map(|(_, it)| it.handles.clone())
                .collect(),
            revive: revive.collect(),
            ..Plan::default()
        };
        let restore = Restore {
            registry: &self.registry,
            snapshot: &past,
            scope: Scope::Seek,
            known_types: &self.recorder.known_types,
            context,
        };
        let mut stage = ScratchWorld::default();
        restore.stage_prefabs(&mut plan, &mut stage)?;

        // No promise of a game's covers what follows.
        self.registry.count_load();
        follow
            .iter()
            .for_each(|(old, new)| self.revivals.add(*old, *new, None));
        adopted
            .into_iter()
            .for_each(|(then, new)| self.revivals.add(then, new, Some(frame)));
        let (lost, orphaned) = restore.recall(
            world,
            &mut stage.world,
            &plan,
            Recall {
                living: &restored,
                free,
                follow,
            },
        );
        // A revival can look like a clear.
        self.recorder.scan.take(world);
        (self.signs, self.was_told_of_clear) = (self.recorder.scan.signs.clone(), was_cleared);

        let entities = |list: &[(Spot, Entity)]| list.iter().map(|it| it.1).collect();
        let moved = returning.iter().filter_map(|(then, _)| {
            Some((*then, *new_handles.get(then).filter(|new| *new != then)?))
        });
        Ok(Recalled {
            restored: entities(&restored),
            revived: entities(&revived),
            removed: plan.remove,
            moved: moved.collect(),
            dangling: dangling(&past, &targets, world),
            lost,
            orphaned,
        })
    }

    /// The world may have spawned others since the current frame than a later frame has.
    fn kinship_of_world(&self, frame: Frame, was_cleared: bool) -> Result<Kinship, Error> {
        let lineage = self.lineage(frame)?;
        let parting = match lineage.last_on_the_line() {
            Some(last) if last > self.position => Some(self.parting_at(&lineage, self.position)),
            _ => self.parting_from(frame, &lineage),
        };
        let kinship = self.kinship_through(parting, lineage.epoch(frame.number()));
        Ok(if was_cleared {
            Kinship {
                survivors: Survivors::NONE,
                ..kinship
            }
        } else {
            kinship
        })
    }
}

/// By its handle in the frame: the one that each dead object is revived under. It takes their ids from `free`.
///
/// An object gets its last handle back only if nobody has had that id since. Otherwise its next death would make hecs give out
/// a handle for the second time.
fn give_handles(
    cast: &Cast<'_>,
    returning: &[(Entity, Option<Entity>)],
    free: &mut Vec<u64>,
    ids: usize,
) -> AHashMap<Entity, Entity> {
    let dead = || {
        returning
            .iter()
            .filter(|(_, now)| now.is_none())
            .map(|(then, _)| *then)
    };
    let mut unclaimed: AHashSet<u64> = free.iter().copied().collect();
    let as_before = dead().filter_map(|then| {
        Some((
            then,
            cast.latest(then)
                .filter(|last| unclaimed.remove(&successor(bits(*last))))?,
        ))
    });
    let mut handles: AHashMap<Entity, Entity> = as_before.collect();
    free.retain(|it| unclaimed.contains(it));
    let mut new_ids = (ids as u32..).map(|id| allocator::handle(id, 1));
    for then in dead() {
        handles.entry(then).or_insert_with(|| {
            free.pop()
                .map(entity)
                .or_else(|| new_ids.next())
                .expect("new ids never run out")
        });
    }
    handles
}

/// Visits the references in one row. With `only_own`, those of the library's records are left out.
fn visit_references(past: &Snapshot, spot: Spot, only_own: bool, visit: &mut dyn FnMut(Entity)) {
    let table = &past.tables[spot.table as usize];
    let columns = table
        .layout
        .components
        .iter()
        .zip(&table.columns)
        .filter(|(at, _)| !only_own || !is_bookkeeping(**at));
    columns.for_each(|(_, column)| column.visit_entities(spot.row as usize, visit));
}

/// What each reference of these rows is to become.
fn links_of(
    past: &Snapshot,
    rows: &[(Spot, Entity)],
    now: impl Fn(Entity) -> Entity,
) -> AHashMap<Entity, Entity> {
    let mut links = AHashMap::default();
    for (spot, _) in rows {
        visit_references(past, *spot, false, &mut |then| {
            _ = links.entry(then).or_insert_with(|| now(then))
        });
    }
    links.retain(|then, now| then != now);
    links
}

/// `rows` ascend. The other rows of their tables are changed too, and are not used.
fn relink(past: &mut Snapshot, rows: &[(Spot, Entity)], links: &AHashMap<Entity, Entity>) {
    for of_table in rows
        .chunk_by(|a, b| a.0.table == b.0.table)
        .filter(|_| !links.is_empty())
    {
        for column in &mut past.tables[of_table[0].0.table as usize].columns {
            column.map_entities(&mut |_, then| links.get(&then).copied().unwrap_or(then));
        }
    }
}

fn dangling(past: &Snapshot, rows: &[(Spot, Entity)], world: &World) -> Vec<(Entity, Entity)> {
    let mut dangling = Vec::new();
    for &(spot, holder) in rows {
        visit_references(past, spot, true, &mut |target| {
            dangling.extend(
                (target != Entity::DANGLING && !world.contains(target)).then_some((holder, target)),
            );
        });
    }
    dangling.sort_unstable();
    dangling.dedup();
    dangling
}
