//! Sends some objects back in time, while the rest of the world stays.
//!
//! `past_objects` matches the world's entities with those of the frame, and `revivals` remembers the handles that
//! recalls have replaced. Throughout, `then` is a handle in the frame and `now` is one in the world.
//!
//! It uses `allocator`, `column`, `identity`, `registry`, `scene` and the restore in `snapshot`. It changes the game's
//! world and runs its prefabs, hooks and clones. It leaves the kept frames alone, and does no I/O.

mod past_objects;
mod revivals;

use crate::snapshot::ScannedWorld;
use ahash::{AHashMap, AHashSet};
use hecs::{Entity, World};

use self::past_objects::{PastObjects, Selection};
pub(super) use self::revivals::RevivalLog;
use super::Timeline;
use super::ring::Survivors;
use super::shared_handles::SharedHandles;
use crate::allocator::{self, successor};
use crate::column::{bits, entity};
use crate::registry::{ScratchWorld, is_bookkeeping};
use crate::snapshot::restore::{Lost, Plan, Recall, Restore, Revival, Scope, TableRow};
use crate::snapshot::{Snapshot, WorldScan, interrupted};
use crate::{Context, Error, Frame};

/// What a recall did. See [`Timeline::recall`] for an example.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recalled {
    /// The living entities that got their earlier values.
    pub restored: Vec<Entity>,
    /// Those that came back to life, under their handles now.
    pub revived: Vec<Entity>,
    /// Those that were despawned, because they did not exist yet.
    pub removed: Vec<Entity>,
    /// The frame's handle and the new one for each revived entity whose id has been used since. Registered references
    /// have followed it.
    pub moved: Vec<(Entity, Entity)>,
    /// Each recalled entity that refers to one which is not alive, and the handle that it holds for that.
    pub dangling: Vec<(Entity, Entity)>,
    /// Revived entities that lack components which they had.
    pub lost: Vec<Lost>,
    /// Timeless entities whose parent went. They have none until it returns.
    pub orphaned: Vec<Entity>,
}

impl Timeline {
    /// Gives some objects the registered components that they had in a kept frame. Resources and all other objects stay
    /// as they are.
    ///
    /// It takes in all objects that are below them now or were then. Hooks, prefabs and
    /// [`supply`](crate::RegistryBuilder::supply) run as for a seek. The change is like any of the game's own: the next
    /// [`record`](Self::record) keeps it, and a seek undoes it. A call copies the whole frame.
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
    /// assert_eq!(timeline.recall(&mut world, &[boulder], before)?.restored, [boulder]);
    /// assert_eq!([*world.get::<&u32>(hero)?, *world.get::<&u32>(boulder)?], [9, 0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # What becomes of each object
    ///
    /// | The object | Becomes | Listed in |
    /// |---|---|---|
    /// | Is alive | What it was. It keeps its unregistered components. | `restored` |
    /// | Has died | Alive, under its old handle | `revived` |
    /// | Has died, and its id has been used since | Alive, under a new handle. Registered references follow. | `revived`, `moved` |
    /// | Did not exist yet | Despawned | `removed` |
    /// | Refers to an entity that is dead now | It holds a dead handle | `dangling` |
    ///
    /// - Across a fork or a load, objects are known by their paths.
    /// - A timeless object cannot be recalled. If its parent goes, it is listed in `orphaned`, as after a seek.
    /// - After a load with history, an object with no path that had been revived under a new handle counts as born at
    ///   the moment of that revival.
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

    /// Like [`recall`](Self::recall), with whatever prefabs and hooks need. Resources do not go back, but those that
    /// can hold a reference must be lent mutably if an object is revived under a new handle.
    ///
    /// # Errors
    /// [`Error::CannotRecall`] if one of the objects has no past there, and the errors of
    /// [`seek_with`](Self::seek_with).
    pub fn recall_with(
        &mut self,
        world: &mut World,
        objects: &[Entity],
        frame: Frame,
        context: &Context<'_>,
    ) -> Result<Recalled, Error> {
        let mut past = self.copy_of(frame)?;
        // Resources do not go back, so this checks only what the hooks need.
        self.registry.check_resources(context, true, |_| false)?;
        interrupted::check(world)?;
        let scanned = self.scan_same_level(world)?;
        let was_cleared = self.was_cleared(&scanned);
        let shared = self.shared_handles_with_world(&scanned, frame)?;

        // Find whom the recall concerns, and the handles under which the dead ones come back.
        let replaced = self
            .revivals
            .replaced_handles(&self.ring, self.position, frame);
        let past_objects = PastObjects::new(&self.registry, &scanned, &past, &shared, replaced);
        let Selection { returning, unborn } = past_objects.select(objects)?;
        let handles = RevivalHandles::choose(&past_objects, &returning, &self.recorder.scan);
        // A resource that refers to an object must follow it to a new handle.
        self.registry.check_resources(context, true, |storage| {
            storage.may_refer && !handles.follow.is_empty()
        })?;

        // Pair each row of the frame with the entity that gets its values.
        let mut rows: Vec<(TableRow, Entity)> = returning
            .iter()
            .map(|(then, now)| {
                (
                    past_objects.table_row(*then),
                    now.unwrap_or_else(|| handles.by_past_handle[then]),
                )
            })
            .collect();
        rows.sort_unstable();

        // The references in those rows are the frame's handles, and must become the world's.
        let links = links_of(&past, &rows, |then| {
            match handles.by_past_handle.get(&then) {
                _ if allocator::is_never_live(then) => then,
                Some(new) => *new,
                // A dead target keeps its last handle. If its handle is reused, the reference gets a placeholder.
                None => past_objects
                    .living(then)
                    .or(past_objects.latest(then))
                    .unwrap_or_else(allocator::placeholder),
            }
        });
        relink(&mut past, &rows, &links);

        let (restored, revived): (Vec<_>, Vec<_>) = rows
            .iter()
            .partition(|(_, entity)| scanned.contains(*entity));
        let mut plan = plan_for(&revived, unborn, &self.recorder.scan);
        let restore = Restore {
            registry: &self.registry,
            snapshot: &past,
            scope: Scope::Seek,
            known_types: &self.recorder.known_types,
            context,
        };
        // This is the last step that can fail, and the world has not changed so far.
        let mut scratch = ScratchWorld::default();
        restore.build_prefabs(&mut plan, &mut scratch)?;

        // A recall can change `Still` entities. Counting it as a load makes the next record or seek look at them.
        self.registry.count_load();
        for (&old, &new) in &handles.follow {
            self.revivals.add(old, new, None);
        }
        for &(then, new) in &handles.adopted {
            self.revivals.add(then, new, Some(frame));
        }
        let recall = Recall {
            living: &restored,
            free: handles.free,
            follow: handles.follow,
        };
        let (lost, orphaned) = restore.recall(world, &mut scratch.world, &plan, recall);
        // A revival can take a generation back, which the next scan would take for a clear.
        let scanned = self.recorder.scan.take(world);
        self.keep_clear_evidence(&scanned);
        self.was_told_of_clear = was_cleared;

        let entities =
            |list: &[(TableRow, Entity)]| list.iter().map(|(_, entity)| *entity).collect();
        let moved = returning.iter().filter_map(|&(then, _)| {
            let new = *handles.by_past_handle.get(&then)?;
            (new != then).then_some((then, new))
        });
        Ok(Recalled {
            restored: entities(&restored),
            revived: entities(&revived),
            removed: plan.remove,
            moved: moved.collect(),
            dangling: dangling(&past, &rows, world),
            lost,
            orphaned,
        })
    }

    /// The handles that mean the same entity in `frame` and in the world as it is now.
    fn shared_handles_with_world(
        &self,
        world: &ScannedWorld<'_>,
        frame: Frame,
    ) -> Result<SharedHandles, Error> {
        let lineage = self.lineage(frame)?;
        let ancestor = match lineage.last_on_the_line() {
            // For a later frame the world is like a fork at the current one: both may have spawned entities since.
            Some(last) if last > self.position => Some(self.ancestor_at(&lineage, self.position)),
            _ => self.common_ancestor(frame, &lineage),
        };
        let mut shared = self.shared_handles_through(ancestor, lineage.epoch(frame.number()));
        if self.was_cleared(world) {
            shared.survivors = Survivors::NONE;
        }
        Ok(shared)
    }
}

/// The handles under which a recall revives the dead objects, and what follows from that choice.
struct RevivalHandles {
    /// From each dead object's handle in the frame to the one that it is revived under.
    by_past_handle: AHashMap<Entity, Entity>,
    /// From an object's last handle in the world to its new one, where they differ. References follow these.
    follow: AHashMap<Entity, Entity>,
    /// The frame's handle and the new one, for each object that has had no handle in this line of play.
    adopted: Vec<(Entity, Entity)>,
    /// The world's freelist, less the ids that were taken.
    free: Vec<u64>,
}

impl RevivalHandles {
    /// Takes their ids from the free ones of the scanned world.
    fn choose(
        past_objects: &PastObjects<'_>,
        returning: &[(Entity, Option<Entity>)],
        scan: &WorldScan,
    ) -> Self {
        let mut free = scan.free.clone();
        let by_past_handle = give_handles(past_objects, returning, &mut free, scan.ids());
        let mut follow = AHashMap::default();
        let mut adopted = Vec::new();
        for (&then, &new) in &by_past_handle {
            match past_objects.latest(then) {
                Some(last) if last == new => {}
                Some(last) => _ = follow.insert(last, new),
                None => adopted.push((then, new)),
            }
        }
        Self {
            by_past_handle,
            follow,
            adopted,
            free,
        }
    }
}

/// The plan that revives these rows, removes the `unborn` and leaves timeless entities alone.
fn plan_for(revived: &[(TableRow, Entity)], unborn: Vec<Entity>, scan: &WorldScan) -> Plan {
    let timeless = scan
        .occupied()
        .filter(|(_, archetype)| archetype.is_timeless)
        .flat_map(|(_, archetype)| archetype.handles.clone());
    let revive = revived.iter().map(|&(table_row, entity)| Revival {
        table_row,
        entity,
        in_scratch: None,
    });
    Plan {
        remove: unborn,
        outside: timeless.collect(),
        revive: revive.collect(),
        ..Plan::default()
    }
}

/// Maps each dead object's handle in the frame to the one that it is revived under. It takes their ids from `free`, or
/// else from beyond the world's `ids`.
///
/// An object gets its last handle back only if no entity has had that id since. Otherwise its next death would make
/// hecs give out a handle for the second time.
fn give_handles(
    past_objects: &PastObjects<'_>,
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
    // The freelist holds the handle that each id gets next. So it has the successor just if the id was not used since.
    let as_before = dead().filter_map(|then| {
        let last = past_objects.latest(then)?;
        unclaimed
            .remove(&successor(bits(last)))
            .then_some((then, last))
    });
    let mut handles: AHashMap<Entity, Entity> = as_before.collect();
    free.retain(|it| unclaimed.contains(it));
    // The others get handles as a spawn would: from the end of the freelist, and then new ids.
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

/// The components whose references [`visit_references`] visits.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Components {
    All,
    /// All but the library's bookkeeping.
    OfTheGame,
}

/// Visits the references in one row of the frame.
fn visit_references(
    past: &Snapshot,
    table_row: TableRow,
    components: Components,
    visit: &mut dyn FnMut(Entity),
) {
    let table = &past.tables[table_row.table as usize];
    for (&component, column) in table.layout.components.iter().zip(&table.columns) {
        if components == Components::All || !is_bookkeeping(component) {
            column.visit_entities(table_row.row as usize, visit);
        }
    }
}

/// Maps each reference in these rows that must change to its new handle. `now` is asked once for each distinct
/// reference.
fn links_of(
    past: &Snapshot,
    rows: &[(TableRow, Entity)],
    now: impl Fn(Entity) -> Entity,
) -> AHashMap<Entity, Entity> {
    let mut links = AHashMap::default();
    for (table_row, _) in rows {
        visit_references(past, *table_row, Components::All, &mut |then| {
            _ = links.entry(then).or_insert_with(|| now(then))
        });
    }
    links.retain(|then, now| then != now);
    links
}

/// Applies `links` to the copy of the frame. `rows` must ascend.
///
/// A column can only be mapped whole, so the other rows of these tables change too. The recall does not read those.
fn relink(past: &mut Snapshot, rows: &[(TableRow, Entity)], links: &AHashMap<Entity, Entity>) {
    if links.is_empty() {
        return;
    }
    for of_table in rows.chunk_by(|(a, _), (b, _)| a.table == b.table) {
        let (table_row, _) = of_table[0];
        for column in &mut past.tables[table_row.table as usize].columns {
            column.map_entities(&mut |_, then| links.get(&then).copied().unwrap_or(then));
        }
    }
}

/// Each recalled entity that refers to one which is not alive, with that reference.
fn dangling(past: &Snapshot, rows: &[(TableRow, Entity)], world: &World) -> Vec<(Entity, Entity)> {
    let mut dangling = Vec::new();
    for &(table_row, holder) in rows {
        visit_references(past, table_row, Components::OfTheGame, &mut |target| {
            if target != Entity::DANGLING && !world.contains(target) {
                dangling.push((holder, target));
            }
        });
    }
    dangling.sort_unstable();
    dangling.dedup();
    dangling
}
