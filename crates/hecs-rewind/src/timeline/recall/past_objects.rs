//! Matches the world's entities with those of a past frame, and selects the objects that a recall concerns.

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, EntityBuilder, World};
use hecs_rewind_format::PathKey;

use super::revivals::ReplacedHandles;
use crate::column::{bits, entity};
use crate::identity::{Identity, Root};
use crate::registry::ROOT;
use crate::snapshot::Snapshot;
use crate::snapshot::restore::TableRow;
use crate::timeline::shared_handles::SharedHandles;
use crate::{Error, Registry, Scene, Timeless};

/// The objects of a past frame, indexed so that each can be matched with an entity of the world. A recall makes one,
/// and uses it only before the world changes.
pub(super) struct PastObjects<'a> {
    registry: &'a Registry,
    world: &'a World,
    past: &'a Snapshot,
    shared: &'a SharedHandles,
    /// From a handle that an earlier recall has replaced, to the one that replaced it.
    later: AHashMap<Entity, Entity>,
    /// The reverse of `later`.
    earlier: AHashMap<Entity, Entity>,
    /// From the frame's handle to the world's, for entities that an earlier recall brought across a fork or a load.
    adopted: AHashMap<Entity, Entity>,
    /// The reverse of `adopted`.
    adopted_as: AHashMap<Entity, Entity>,
    /// The table and row of each of the frame's entities, apart from timeless ones and the scene's root.
    table_rows: AHashMap<Entity, TableRow>,
    /// The frame's handle for each path.
    by_path: AHashMap<PathKey, Entity>,
}

/// The objects that a recall concerns: the chosen ones, and all that are or were below them.
#[derive(Default)]
pub(super) struct Selection {
    /// Those that the frame has: each one's handle there, and its entity in the world if it is alive.
    pub returning: Vec<(Entity, Option<Entity>)>,
    /// The world's entities that the frame lacks. They are despawned.
    pub unborn: Vec<Entity>,
}

/// Names an object in one way only, so that the walk down both hierarchies visits it once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ObjectId {
    /// The frame has it, under this handle.
    Then(Entity),
    /// Only the world has it.
    OnlyNow(Entity),
}

impl<'a> PastObjects<'a> {
    pub fn new(
        registry: &'a Registry,
        world: &'a World,
        past: &'a Snapshot,
        shared: &'a SharedHandles,
        replaced: ReplacedHandles,
    ) -> Self {
        let ReplacedHandles {
            on_this_line: later,
            from_elsewhere: adopted,
        } = replaced;
        let mut table_rows = AHashMap::default();
        let mut by_path = AHashMap::default();
        for (at, table) in (0..).zip(&past.tables) {
            if table.layout.timeless || table.column(ROOT).is_some() {
                continue;
            }
            let handles = table.handles.iter().copied().map(entity);
            table_rows.extend(
                handles
                    .clone()
                    .zip((0..).map(|row| TableRow { table: at, row })),
            );
            let identities = table.identities().unwrap_or_default();
            by_path.extend(
                identities
                    .iter()
                    .map(|identity| identity.path.key())
                    .zip(handles),
            );
        }
        let earlier = later.iter().map(|(old, new)| (*new, *old)).collect();
        Self {
            registry,
            world,
            past,
            shared,
            later,
            earlier,
            adopted_as: adopted.iter().map(|(then, now)| (*now, *then)).collect(),
            adopted,
            table_rows,
            by_path,
        }
    }

    pub fn table_row(&self, then: Entity) -> TableRow {
        self.table_rows[&then]
    }

    /// The last handle that an entity of the frame has had in this line of play, dead or alive. It is `None` if the
    /// frame's handle is reused here, and no recall has brought the entity over.
    pub fn latest(&self, then: Entity) -> Option<Entity> {
        let first = self
            .adopted
            .get(&then)
            .copied()
            .or(Some(then).filter(|handle| self.shared.includes(bits(*handle))));
        // It may have been revived several times. The limit ends the walk even if the replacements form a circle.
        std::iter::successors(first, |handle| self.later.get(handle).copied())
            .take(self.later.len() + 1)
            .last()
    }

    /// The world's entity for one of the frame's, if it is alive. Across a fork or a load, only its path can show that.
    pub fn living(&self, then: Entity) -> Option<Entity> {
        let by_path = || {
            let table_row = self.table_rows.get(&then)?;
            let identity =
                &self.past.tables[table_row.table as usize].identities()?[table_row.row as usize];
            Scene::new(self.registry).find(self.world, &identity.path)
        };
        self.latest(then)
            .filter(|it| self.world.contains(*it))
            .or_else(by_path)
    }

    /// The frame's handle for a handle of the world, whose entity may have died since.
    fn then(&self, now: Entity) -> Option<Entity> {
        let chain = |map| {
            std::iter::successors(Some(now), move |handle| AHashMap::get(map, handle).copied())
                .take(self.later.len() + 1)
        };
        // The frame may lie before or after the recalls that replaced this handle.
        let mut handles = chain(&self.earlier).chain(chain(&self.later));
        let by_path = || {
            self.by_path
                .get(&self.world.get::<&Identity>(now).ok()?.path.key())
                .copied()
        };
        let as_then = |handle| {
            self.adopted_as
                .get(&handle)
                .copied()
                .or(Some(handle).filter(|handle| self.shared.includes(bits(*handle))))
        };
        handles
            .find_map(|handle| as_then(handle).filter(|then| self.table_rows.contains_key(then)))
            .or_else(by_path)
    }

    fn identify(&self, now: Entity) -> ObjectId {
        self.then(now)
            .map_or(ObjectId::OnlyNow(now), ObjectId::Then)
    }

    /// Whether it is one of the entities that no recall touches.
    fn is_outside_time(&self, now: Entity) -> bool {
        self.world
            .entity(now)
            .is_ok_and(|entity| entity.has::<Timeless>() || entity.has::<Root>())
    }

    /// Identifies an object that the game has asked for, or says why it cannot be recalled.
    fn choose(&self, chosen: Entity) -> Result<ObjectId, Error> {
        let refuse = |reason| {
            Err(Error::CannotRecall {
                entity: chosen,
                reason,
            })
        };
        let was_timeless = || {
            self.past
                .ordered()
                .any(|table| table.layout.timeless && table.handles.contains(&bits(chosen)))
        };
        match self.identify(chosen) {
            _ if self.is_outside_time(chosen) => refuse("it is timeless, or is the scene's root"),
            ObjectId::Then(then) => Ok(ObjectId::Then(then)),
            ObjectId::OnlyNow(_) if !self.world.contains(chosen) => {
                // It means nothing in the world, so the game may have given the frame's own handle.
                if self.table_rows.contains_key(&chosen) {
                    Ok(ObjectId::Then(chosen))
                } else {
                    refuse("it is alive neither now nor in that frame")
                }
            }
            // It may have existed then under another handle, so it must not be despawned as unborn.
            ObjectId::OnlyNow(_) if !self.shared.survivors.are_all() => {
                refuse("it has no path, and a load or a clear lies between")
            }
            ObjectId::OnlyNow(_) if was_timeless() => refuse("it was timeless in that frame"),
            only_now => Ok(only_now),
        }
    }

    /// The chosen objects, and all that are or were below them.
    pub fn select(&self, chosen: &[Entity]) -> Result<Selection, Error> {
        // A stack, reversed so that the chosen objects are taken in the game's order.
        let mut pending = chosen
            .iter()
            .rev()
            .map(|it| self.choose(*it))
            .collect::<Result<Vec<_>, _>>()?;
        let children_then = self.children_then();
        let scene = Scene::new(self.registry);
        let children_now = scene.child_lists(self.world);
        let mut selection = Selection::default();
        let mut visited = AHashSet::new();
        while let Some(object) = pending.pop() {
            let now = match object {
                ObjectId::Then(then) => self.living(then),
                ObjectId::OnlyNow(now) => Some(now),
            };
            if !visited.insert(object) || now.is_some_and(|now| self.is_outside_time(now)) {
                continue;
            }
            match object {
                ObjectId::Then(then) => {
                    selection.returning.push((then, now));
                    if let Some(children) = children_then.get(&then) {
                        pending.extend(children.iter().copied().map(ObjectId::Then));
                    }
                }
                ObjectId::OnlyNow(now) => selection.unborn.push(now),
            }
            let live_children = now.into_iter().flat_map(&children_now);
            pending.extend(live_children.map(|child| self.identify(child)));
        }
        Ok(selection)
    }

    /// By parent: its children in the frame.
    fn children_then(&self) -> AHashMap<Entity, Vec<Entity>> {
        let parents = self.registry.parents();
        let mut children = AHashMap::<_, Vec<_>>::default();
        let Some((at, component)) = self.registry.component_of(parents.component.0) else {
            return children;
        };
        // A game's own parent component can be read only from an entity. So each value is put on one in a scratch
        // world.
        let mut scratch = World::new();
        let mut builder = EntityBuilder::new();
        let holder = scratch.spawn(());
        for table in self.past.ordered() {
            let Some(parent_column) = table.column(at) else {
                continue;
            };
            for (row, child) in table.handles.iter().copied().map(entity).enumerate() {
                if !self.table_rows.contains_key(&child) {
                    continue;
                }
                component.access.add(&mut builder, parent_column, row);
                scratch
                    .insert(holder, builder.build())
                    .expect("it stays alive");
                if let Some(parent) = parents.of(&scratch, holder) {
                    children.entry(parent).or_default().push(child);
                }
            }
        }
        children
    }
}
