//! Says which entity of the world is which of a past frame, and whom a recall concerns.

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, EntityBuilder, World};
use hecs_rewind_format::PathKey;

use super::revivals::InForce;
use crate::column::{bits, entity};
use crate::identity::{Identity, Root};
use crate::registry::ROOT;
use crate::snapshot::Snapshot;
use crate::snapshot::restore::Spot;
use crate::timeline::kinship::Kinship;
use crate::{Error, Registry, Scene, Timeless};

/// The objects of a past frame, beside those of the world.
pub(super) struct Cast<'a> {
    registry: &'a Registry,
    world: &'a World,
    past: &'a Snapshot,
    kinship: &'a Kinship,
    /// The handles that earlier recalls have replaced, in both directions.
    later: AHashMap<Entity, Entity>,
    earlier: AHashMap<Entity, Entity>,
    /// The handles that they have given to this frame's entities from across a fork or a load, in both directions.
    adopted: AHashMap<Entity, Entity>,
    adopted_as: AHashMap<Entity, Entity>,
    /// The frame's objects that have values.
    spots: AHashMap<Entity, Spot>,
    by_path: AHashMap<PathKey, Entity>,
}

/// What a recall does.
#[derive(Default)]
pub(super) struct Selection {
    /// By their handles in the frame, each with its living entity if it has one.
    pub returning: Vec<(Entity, Option<Entity>)>,
    /// Those that did not exist yet.
    pub unborn: Vec<Entity>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Member {
    Then(Entity),
    OnlyNow(Entity),
}

impl<'a> Cast<'a> {
    pub fn new(
        registry: &'a Registry,
        world: &'a World,
        past: &'a Snapshot,
        kinship: &'a Kinship,
        InForce {
            on_this_line: later,
            from_elsewhere: adopted,
        }: InForce,
    ) -> Self {
        let (mut spots, mut by_path) = (AHashMap::default(), AHashMap::default());
        let tables = (0..)
            .zip(&past.tables)
            .filter(|(_, it)| !it.layout.timeless && it.column(ROOT).is_none());
        for (at, table) in tables {
            let handles = table.handles.iter().copied().map(entity);
            spots.extend(
                handles
                    .clone()
                    .zip((0..).map(|row| Spot { table: at, row })),
            );
            by_path.extend(
                table
                    .identities()
                    .unwrap_or_default()
                    .iter()
                    .map(|it| it.path.key())
                    .zip(handles),
            );
        }
        let earlier = later.iter().map(|(old, new)| (*new, *old)).collect();
        Self {
            registry,
            world,
            past,
            kinship,
            later,
            earlier,
            adopted_as: adopted.iter().map(|(then, now)| (*now, *then)).collect(),
            adopted,
            spots,
            by_path,
        }
    }

    pub fn spot(&self, then: Entity) -> Spot {
        self.spots[&then]
    }

    /// The last handle that an entity of the frame has had in this line of play, dead or alive.
    pub fn latest(&self, then: Entity) -> Option<Entity> {
        let first = self
            .adopted
            .get(&then)
            .copied()
            .or(Some(then).filter(|it| self.kinship.includes(bits(*it))));
        std::iter::successors(first, |it| self.later.get(it).copied())
            .take(self.later.len() + 1)
            .last()
    }

    /// The living entity of one of the frame's. Across a fork or a load, only its path shows that.
    pub fn living(&self, then: Entity) -> Option<Entity> {
        let by_path = || {
            let spot = self.spots.get(&then)?;
            let identity = &self.past.tables[spot.table as usize].identities()?[spot.row as usize];
            Scene::new(self.registry).find(self.world, &identity.path)
        };
        self.latest(then)
            .filter(|it| self.world.contains(*it))
            .or_else(by_path)
    }

    /// The frame's handle for an entity, which may have died since.
    fn then(&self, now: Entity) -> Option<Entity> {
        let chain = |map| {
            std::iter::successors(Some(now), move |it| AHashMap::get(map, it).copied())
                .take(self.later.len() + 1)
        };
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
                .or(Some(handle).filter(|it| self.kinship.includes(bits(*it))))
        };
        handles
            .find_map(|it| as_then(it).filter(|then| self.spots.contains_key(then)))
            .or_else(by_path)
    }

    fn member(&self, now: Entity) -> Member {
        self.then(now).map_or(Member::OnlyNow(now), Member::Then)
    }

    fn is_outside_time(&self, now: Entity) -> bool {
        self.world
            .entity(now)
            .is_ok_and(|it| it.has::<Timeless>() || it.has::<Root>())
    }

    fn choose(&self, chosen: Entity) -> Result<Member, Error> {
        let refuse = |reason| {
            Err(Error::CannotRecall {
                entity: chosen,
                reason,
            })
        };
        let was_timeless = || {
            self.past
                .ordered()
                .any(|it| it.layout.timeless && it.handles.contains(&bits(chosen)))
        };
        match self.member(chosen) {
            _ if self.is_outside_time(chosen) => refuse("it is timeless, or is the scene's root"),
            Member::Then(then) => Ok(Member::Then(then)),
            Member::OnlyNow(_) if !self.world.contains(chosen) => {
                match self.spots.contains_key(&chosen) {
                    true => Ok(Member::Then(chosen)),
                    false => refuse("it is alive neither now nor in that frame"),
                }
            }
            Member::OnlyNow(_) if !self.kinship.survivors.are_all() => {
                refuse("it has no path, and a load or a clear lies between")
            }
            Member::OnlyNow(_) if was_timeless() => refuse("it was timeless in that frame"),
            only_now => Ok(only_now),
        }
    }

    /// The chosen objects, and all that are or were below them.
    pub fn select(&self, chosen: &[Entity]) -> Result<Selection, Error> {
        let mut pending = chosen
            .iter()
            .rev()
            .map(|it| self.choose(*it))
            .collect::<Result<Vec<_>, _>>()?;
        let (children_then, scene) = (self.children_then(), Scene::new(self.registry));
        let children_now = scene.child_lists(self.world);
        let (mut selection, mut seen) = (Selection::default(), AHashSet::new());
        while let Some(member) = pending.pop() {
            let now = match member {
                Member::Then(then) => self.living(then),
                Member::OnlyNow(now) => Some(now),
            };
            if !seen.insert(member) || now.is_some_and(|it| self.is_outside_time(it)) {
                continue;
            }
            match member {
                Member::Then(then) => {
                    selection.returning.push((then, now));
                    pending.extend(
                        children_then
                            .get(&then)
                            .into_iter()
                            .flatten()
                            .map(|it| Member::Then(*it)),
                    );
                }
                Member::OnlyNow(now) => selection.unborn.push(now),
            }
            pending.extend(
                now.into_iter()
                    .flat_map(&children_now)
                    .map(|it| self.member(it)),
            );
        }
        Ok(selection)
    }

    /// A game's own parent component can be read only from an entity, so each is given to one in a world of its own.
    fn children_then(&self) -> AHashMap<Entity, Vec<Entity>> {
        let (parents, mut children) = (self.registry.parents(), AHashMap::<_, Vec<_>>::default());
        let Some((at, component)) = self.registry.component_of(parents.component.0) else {
            return children;
        };
        let (mut scratch, mut builder) = (World::new(), EntityBuilder::new());
        let holder = scratch.spawn(());
        for (table, links) in self
            .past
            .ordered()
            .filter_map(|table| Some((table, table.column(at)?)))
        {
            for (row, child) in table
                .handles
                .iter()
                .copied()
                .map(entity)
                .enumerate()
                .filter(|(_, it)| self.spots.contains_key(it))
            {
                component.access.add(&mut builder, links, row);
                scratch
                    .insert(holder, builder.build())
                    .expect("it stays alive");
                parents
                    .of(&scratch, holder)
                    .inspect(|parent| children.entry(*parent).or_default().push(child));
            }
        }
        children
    }
}
