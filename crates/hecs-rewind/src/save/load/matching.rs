//! Decides which objects the world will have, and which live entity each of them is.

use std::ops::Range;

use ahash::{AHashMap, AHashSet};
use hecs::{Entity, Without};
use hecs_rewind_format::index::{Kind, Role};
use hecs_rewind_format::{FormatError, Label, Path, PathKey};

use super::claims::{Claims, Clues, Who};
use super::columns::SavedColumns;
use super::paths::{Mover, Moves, Paths, Undisplacer, is_displaced};
use super::{Load, Mode, Shown};
use crate::column::bits;
use crate::identity::{Identity, Placement, Root, same_arc};
use crate::registry::TIMELESS;
use crate::save::Conflict;
use crate::scene::Inherited;
use crate::snapshot::allocator::IdSet;
use crate::{AlwaysSaved, Error, Report, Timeless};

type Unsaved<'a> = Without<&'a Timeless, &'a AlwaysSaved>;

#[derive(Clone, Copy)]
pub(super) struct Object {
    pub kind: Kind,
    /// Its position in today's baseline.
    pub slot: Option<u32>,
    pub live: Option<Entity>,
    /// Whether the live entity has just the identity that the level gave it.
    pub is_as_placed: bool,
    /// A saved object that the load leaves out.
    pub dropped: bool,
}

impl Object {
    fn new(kind: Kind) -> Self {
        Self {
            kind,
            slot: None,
            live: None,
            is_as_placed: false,
            dropped: false,
        }
    }

    /// Whether it has a path that comes from the save alone.
    fn is_unmatched(&self) -> bool {
        matches!(self.kind, Kind::Placed | Kind::Spawned) && self.slot.is_none() && !self.dropped
    }
}

/// Consecutive objects that have consecutive slots, or none.
pub(super) struct Span {
    pub objects: Range<u32>,
    /// That of the first.
    pub slot: Option<u32>,
}

pub(super) struct Matching<'a> {
    /// The save's objects, and then those that only the level has.
    pub objects: Vec<Object>,
    /// The objects that are not dropped, ascending.
    pub spans: Vec<Span>,
    pub paths: Paths<'a>,
    /// The object of each slot.
    pub by_slot: Vec<Option<u32>>,
    /// [`Claims::found`], until the report takes it.
    pub found: Vec<Option<Path>>,
    pub root: Option<u32>,
    /// The live entities that the load leaves alone.
    pub outside: Vec<u64>,
    /// The save's placed objects that today's level does not have, each with its object unless it was destroyed.
    pub inherited: Vec<(Option<u32>, Inherited)>,
}

impl<'a> Matching<'a> {
    /// `needs_root` says that there is something for a root to hold, even if there is no scene.
    pub fn new(
        load: Load<'a>,
        saved: &SavedColumns<'a>,
        needs_root: bool,
        report: &mut Report,
    ) -> Result<Self, Error> {
        let index = load.archive.index();
        let mut paths = Paths::new(load.archive);
        let claims = load.claims(saved, &mut paths, report)?;
        let objects = index.kinds.iter().map(|kind| Object::new(kind.to_native()));
        let (by_slot, outside, inherited) = (
            vec![None; load.level.baseline.identities().len()],
            Vec::new(),
            Vec::new(),
        );
        let mut matching = Self {
            objects: objects.collect(),
            spans: Vec::new(),
            found: Vec::new(),
            paths,
            by_slot,
            root: None,
            outside,
            inherited,
        };
        let mut is_claimed = vec![false; matching.by_slot.len()];
        for (claim, slot) in claims
            .all
            .iter()
            .filter_map(|claim| Some((claim, claim.slot?)))
        {
            is_claimed[slot as usize] = true;
            if let Who::Object(object) = claim.who {
                (
                    matching.objects[object as usize].slot,
                    matching.by_slot[slot as usize],
                ) = (Some(slot), Some(object));
            }
        }
        if matching.objects.iter().any(Object::is_unmatched) {
            matching.drop_retired(load, saved, report);
            matching.renumber(load, report);
        }
        matching.list_inherited(load, &claims);
        matching.found = claims.found;
        matching.find_live(load, &is_claimed);
        if let Mode::Frame(earlier) = load.mode {
            matching.keep_shown(load, earlier);
        }

        let live_root = Root::find(load.world);
        matching.root = (0..)
            .zip(&matching.objects)
            .find(|(_, object)| object.kind == Kind::Root)
            .map(|(at, _)| at);
        // No save could hold such a root, and a run cannot do without its own.
        let timeless = saved.get(Role::Component, &load.registry.components()[TIMELESS].name);
        if timeless
            .zip(matching.root)
            .is_some_and(|(column, root)| column.owners.iter().any(|it| it == root))
        {
            return Err(FormatError::invalid("its scene root is timeless").into());
        }
        if matching.root.is_none()
            && (needs_root || live_root.is_some() || !matching.inherited.is_empty())
        {
            matching.root = Some(matching.objects.len() as u32);
            matching.objects.push(Object::new(Kind::Root));
        }
        matching
            .root
            .inspect(|&root| matching.objects[root as usize].live = live_root);
        matching
            .outside
            .retain(|handle| live_root.map(bits) != Some(*handle));
        matching.list_spans();
        Ok(matching)
    }

    /// For a load of no object at all.
    pub fn none(load: Load<'a>) -> Self {
        let objects = vec![
            Object {
                dropped: true,
                ..Object::new(Kind::Anonymous)
            };
            load.archive.index().ids.len()
        ];
        let (spans, found, by_slot, root, outside, inherited) = Default::default();
        Self {
            objects,
            spans,
            found,
            paths: Paths::new(load.archive),
            by_slot,
            root,
            outside,
            inherited,
        }
    }

    pub fn present(&self) -> impl Iterator<Item = (u32, &Object)> {
        (0..)
            .zip(&self.objects)
            .filter(|(_, object)| !object.dropped)
    }

    fn list_spans(&mut self) {
        let follows = |a: &Object, b: &Object| {
            a.dropped == b.dropped && a.slot.map(|slot| slot + 1) == b.slot
        };
        let mut end = 0;
        for run in self.objects.chunk_by(follows) {
            let objects = end..end + run.len() as u32;
            end = objects.end;
            self.spans.extend((!run[0].dropped).then_some(Span {
                objects,
                slot: run[0].slot,
            }));
        }
    }

    fn unmatched(&self) -> Vec<u32> {
        (0..)
            .zip(&self.objects)
            .filter(|(_, object)| object.is_unmatched())
            .map(|(at, _)| at)
            .collect()
    }

    fn drop_retired(&mut self, load: Load<'_>, saved: &SavedColumns<'_>, report: &mut Report) {
        let (index, retired) = (load.archive.index(), &load.registry.updates().retired);
        let is_discarded: Vec<bool> = index
            .columns
            .iter()
            .map(|it| saved.name_now(Role::Prefab, &it.name).is_none())
            .collect();
        // A path is retired if moving the retired ones elsewhere moves it.
        let elsewhere = Path::from_parts(None, crate::save::anonymous(), 0);
        let mut mover = Mover::new(
            retired
                .iter()
                .map(|path| (path.key(), elsewhere.clone()))
                .collect(),
        );
        let any_displaced = self.paths.have_moved()
            || (0..index.labels.len() as u32).any(|at| is_displaced(load.archive.label(at)));
        let mut undisplacer = Undisplacer::default();
        for at in self.unmatched() {
            let column = index
                .instance_of(at)
                .map(|instance| index.instances[instance].column.to_native() as usize);
            let path = (!retired.is_empty() && self.objects[at as usize].kind == Kind::Placed)
                .then(|| self.paths.object(at));
            let path = path.map(|path| {
                if any_displaced {
                    undisplacer.apply(&path)
                } else {
                    path
                }
            });
            if column.is_some_and(|column| is_discarded[column])
                || path.is_some_and(|path| mover.apply(&path) != path)
            {
                self.objects[at as usize].dropped = true;
                report
                    .retired
                    .push(load.archive.path(&index.segments[at as usize]));
            } else if self.paths.have_moved() {
                let moved_to = self.paths.object(at);
                if is_displaced(moved_to.label())
                    && moved_to.label()
                        != load
                            .archive
                            .label(index.segments[at as usize].label.to_native())
                {
                    report.conflicts.push(Conflict::PathTaken {
                        path: undisplacer.apply(&moved_to),
                        moved_to,
                    });
                }
            }
        }
    }

    /// Gives a new number to each saved object whose path the level now uses for another. From then on it is spawned.
    fn renumber(&mut self, load: Load<'_>, report: &mut Report) {
        let (index, baseline) = (load.archive.index(), &load.level.baseline);
        let unmatched = if baseline.slots.is_empty() {
            Vec::new()
        } else {
            self.unmatched()
        };
        let clashing = unmatched
            .iter()
            .filter(|&&at| baseline.slots.contains_key(&self.paths.key(at)));
        let mut clashing: Vec<Path> = clashing.map(|&at| self.paths.object(at)).collect();
        let keys: AHashSet<PathKey> = clashing.iter().map(Path::key).collect();
        clashing.retain(|path| {
            path.parent()
                .is_none_or(|parent| !keys.contains(&parent.key()))
        });
        if clashing.is_empty() {
            return;
        }
        let family = |path: &Path| -> (Option<PathKey>, Label) {
            (path.parent().map(Path::key), path.label().clone())
        };
        let mut last: AHashMap<_, u32> = clashing.iter().map(|path| (family(path), 0)).collect();
        let known = baseline
            .identities()
            .iter()
            .map(|identity| &identity.path)
            .chain(self.paths.all_shared())
            .cloned();
        for path in known.chain((0..index.ids.len() as u32).map(|at| self.paths.object(at))) {
            last.entry(family(&path))
                .and_modify(|last| *last = path.number().max(*last));
        }
        let mut moves = Moves::default();
        for path in clashing {
            let number = last.get_mut(&family(&path)).expect("it was listed above");
            *number = number.wrapping_add(1);
            let moved_to = Path::from_parts(path.parent(), path.label().clone(), *number);
            moves.insert(path.key(), moved_to.clone());
            report
                .conflicts
                .push(Conflict::PathTaken { path, moved_to });
        }
        let before: Vec<PathKey> = unmatched.iter().map(|&at| self.paths.key(at)).collect();
        self.paths
            .renumber(moves, |at| self.objects[at as usize].is_unmatched());
        for (at, _) in unmatched
            .into_iter()
            .zip(before)
            .filter(|(at, before)| self.paths.key(*at) != *before)
        {
            self.objects[at as usize].kind = Kind::Spawned;
        }
    }

    fn list_inherited(&mut self, load: Load<'_>, claims: &Claims<'_>) {
        for (position, claim) in claims
            .all
            .iter()
            .enumerate()
            .filter(|(_, claim)| claim.slot.is_none())
        {
            let object = match claim.who {
                Who::Object(at)
                    if self.objects[at as usize].dropped
                        || self.objects[at as usize].kind != Kind::Placed =>
                {
                    continue;
                }
                Who::Destroyed(_)
                    if load
                        .level
                        .baseline
                        .slots
                        .contains_key(&claim.path_key(&self.paths)) =>
                {
                    continue;
                }
                Who::Object(at) => Some(at),
                Who::Destroyed(_) => None,
            };
            let Clues { key, prefab } = claims.clues(position);
            let (path, prefab) = (claim.path(&self.paths), prefab.map(str::to_owned));
            self.inherited.push((
                object,
                Inherited {
                    path,
                    key,
                    prefab,
                    given: Vec::new(),
                },
            ));
        }
    }

    /// Finds the live entity of each object that has one, and adds the objects that are new in the level.
    fn find_live(&mut self, load: Load<'_>, is_claimed: &[bool]) {
        let placed = load.level.baseline.identities();
        let mut by_slot = vec![None; is_claimed.len()];
        // Spawned objects are replaced. But one that has turned timeless would not be removed, and so be there twice.
        let mut by_path: AHashMap<PathKey, Entity> = AHashMap::default();
        for (entity, identity, is_unsaved) in
            &mut load
                .world
                .query::<(Entity, &Identity, hecs::Satisfies<Unsaved<'_>>)>()
        {
            match identity.placement {
                Placement::Placed(slot)
                    if placed
                        .get(slot as usize)
                        .is_some_and(|it| it.path == identity.path) =>
                {
                    let Identity {
                        origin, counters, ..
                    } = &placed[slot as usize];
                    let is_as_placed =
                        same_arc(&identity.origin, origin) && identity.counters.same(counters);
                    by_slot[slot as usize] = Some((entity, is_unsaved, is_as_placed));
                }
                Placement::Spawned if !is_unsaved => {}
                _ => _ = by_path.insert(identity.path.key(), entity),
            }
        }
        let mut unsaved: AHashSet<Entity> = load
            .world
            .query::<Entity>()
            .with::<Unsaved<'_>>()
            .iter()
            .collect();
        for (at, object) in (0..).zip(&mut self.objects) {
            object.live = match object.slot {
                Some(slot) => {
                    object.is_as_placed = matches!(by_slot[slot as usize], Some((_, _, true)));
                    by_slot[slot as usize].map(|(entity, ..)| entity)
                }
                None if object.is_unmatched() && !by_path.is_empty() => {
                    by_path.remove(&self.paths.key(at))
                }
                None => None,
            };
            object
                .live
                .filter(|_| !unsaved.is_empty())
                .inspect(|live| _ = unsaved.remove(live));
        }
        for (slot, live) in by_slot
            .into_iter()
            .enumerate()
            .filter(|(slot, _)| !is_claimed[*slot])
        {
            if live.is_none_or(|(_, is_unsaved, _)| !is_unsaved) {
                self.by_slot[slot] = Some(self.objects.len() as u32);
                let is_as_placed = matches!(live, Some((_, _, true)));
                let (slot, live) = (Some(slot as u32), live.map(|(entity, ..)| entity));
                self.objects.push(Object {
                    slot,
                    live,
                    is_as_placed,
                    ..Object::new(Kind::Placed)
                });
            }
        }
        self.outside = unsaved.into_iter().map(bits).collect();
        self.outside.sort_unstable();
    }

    /// Gives each object that would be respawned the entity that it had in the frame shown before.
    fn keep_shown(&mut self, load: Load<'_>, earlier: &Shown) {
        let index = load.archive.index();
        let live = self
            .objects
            .iter()
            .filter_map(|object| object.live)
            .map(bits);
        let taken: IdSet = live.chain(self.outside.iter().copied()).collect();
        for (at, object) in self.objects.iter_mut().enumerate().take(index.ids.len()) {
            if object.live.is_some() || object.dropped || object.kind == Kind::Root {
                continue;
            }
            let shown = earlier
                .entity(index.handle(at))
                .filter(|&entity| !taken.contains(bits(entity)));
            // The game may have put another entity under that handle since.
            object.live = shown.filter(|&entity| match load.world.get::<&Identity>(entity) {
                Ok(identity) => {
                    object.kind == Kind::Anonymous
                        || identity.path.key() == self.paths.key(at as u32)
                }
                Err(_) => load.world.contains(entity) && !load.world.satisfies::<&Root>(entity),
            });
        }
    }
}
